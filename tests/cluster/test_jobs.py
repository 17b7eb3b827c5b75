"""Jobs on three machines that share no disk, with a real S3 server and a real MLflow server."""

import pytest
import safetensors.torch
import torch

from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.files import WEIGHTS
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.generate import generate_dataset
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.solver.settings import Settings
from psiforge._src.surrogates.training.loop import Training
from psiforge._src.surrogates.training.recipe import Recipe
from tests.cluster.site import BUCKET, SERVICES, result_in
from tests.helpers import ROOT, config
from tests.leaks import files_in, holders_of
from tests.machines import wait_until

PLAN = DatasetConfig(Space.load("iid"), 80_000, 5, Settings((17, 17), 1e-3))
GENERATE = f"generate iid --count 80000 --seed 5 --grid 17x17 --tolerance 1e-3 --out {BUCKET}/data"
TRAIN = f"train spectral --data {BUCKET}/data --epochs 10 --parameters 5000 --out {BUCKET}/model"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return generate_dataset(PLAN, Location.of(tmp_path_factory.mktemp("data")), without_ray=True)


@pytest.fixture(scope="module")
def generated(site):
    """After the deaths of a worker, a node and the driver; and the shards that preceded each."""
    finished = {}

    def note_more_shards():
        def shards():
            return {name: at for name, at in site.files("data").items() if name.startswith("shard")}

        count = len(shards())
        wait_until(lambda: len(shards()) > count)
        finished.update(shards() | finished)

    job = site.submit(GENERATE)
    note_more_shards()
    wait_until(lambda: site.workers[0].kill("ray::write_shard"))
    note_more_shards()
    assert site.workers[1].kill()
    note_more_shards()
    assert site.head.kill("bin/psiforge generate")
    job.output(status=1)
    site.join(site.workers[1])
    return site.result(GENERATE), finished


def waits_for_the_store(worker):
    """Whether its S3 client has given up on a checkpoint, so that our own patience is needed."""
    logs = worker.disk.glob("tmp/ray/session_2*/logs/worker-*.err")
    return any("state.safetensors does not answer" in log.read_text() for log in logs)


@pytest.fixture(scope="module")
def trained_there(site, generated):
    """After the driver's death, and then an outage of S3 and MLflow. With the jobs' logs."""
    logs, job = {}, site.submit(TRAIN)
    job.wait_for("Training: 0 of")
    logs["rival"] = site.user.run(f"psiforge {TRAIN}", status=2)
    wait_until(lambda: "state.safetensors" in site.files("model/_checkpoints"))
    assert all(worker.processes("ray::RayTrainWorker") for worker in site.workers)
    assert site.head.kill("bin/psiforge train")
    job.output(status=1)

    job = site.submit(f"{TRAIN} --json").wait_for("validation error")
    site.kill_services()
    deploying = site.submit("deploy wide --out /srv/deployed")
    logs["late"] = site.user.run(f"psiforge evaluate wide --data {BUCKET}/data", status=1)
    deploying.wait_for("MLflow does not answer")
    wait_until(lambda: any(map(waits_for_the_store, site.workers)))
    site.start_services()
    return logs | {"deploy": deploying.output(), "train": job.output()}


def test_generate_outlives_a_worker_a_node_and_its_driver(site, generated, undisturbed):
    result, finished = generated
    assert result["hash"] == undisturbed.hash
    assert 3 <= len(finished) < result["shards"]
    assert finished.items() <= site.files("data").items()


def test_training_spans_two_nodes_and_resumes_to_the_same_weights(site, trained_there, undisturbed):
    result = result_in(trained_there["train"])
    assert (result["workers"], result["path"]) == (2, f"{BUCKET}/model")
    assert "Going on from the checkpoint after epoch 1" in trained_there["train"]
    assert "Training: 1 of 10 epochs" not in trained_there["train"]
    assert "\r" not in trained_there["train"]
    site.user.run(f"psiforge deploy {result['uri']} --out /srv/fetched")
    torch.set_num_threads(1)
    model = config("spectral", budget=5000, grid=(17, 17))
    recipe = Recipe.of("spectral", 48_000, epochs=10)
    alone = Training(model, recipe, undisturbed, torch.device("cpu"))
    list(alone.epochs())
    fetched = safetensors.torch.load_file(site.user.disk / "fetched" / WEIGHTS)
    torch.testing.assert_close(fetched, alone.state()["weights"], rtol=0, atol=0)


def test_second_command_on_an_object_store_is_refused(trained_there):
    assert f"Another command is writing {BUCKET}/model" in trained_there["rival"]


def test_outage_is_waited_out_or_named(trained_there):
    assert "MLflow does not answer" in trained_there["deploy"]
    assert "stored with models:/wide/" in trained_there["deploy"]
    assert trained_there["late"].startswith(f"psiforge: Cannot reach {BUCKET}/data")
    assert not any("Traceback" in log for log in trained_there.values())


def test_study_lives_in_the_object_store(site, generated):
    data = f"--data {BUCKET}/data --ood {BUCKET}/data"
    result = site.result(f"tune cluster-study.toml {data}")
    assert result["path"].startswith(f"{BUCKET}/runs/studies/")
    assert (result["states"], len(result["winners"])) == ({"complete": 2}, 2)
    here = f"psiforge tune cluster-study.toml {data} --out {result['path']} --json"
    log = site.user.run(here, folder=ROOT / "examples", PSIFORGE_HOME="/srv/runs")
    assert result_in(log)["winners"] == result["winners"]
    assert (site.user.disk / "runs" / "optuna.db").is_file()


@pytest.mark.parametrize(
    ("out", "cause"),
    [("data", "is deleted when the job ends"), ("/srv/work/data", "does not share that disk")],
)
def test_job_whose_results_would_be_lost_fails_before_any_work(site, out, cause):
    log = site.submit(f"generate space.toml --count 100 --out {out}").output(status=1)
    assert (cause in log, "exit code 2" in log, "Solving" in log) == (True, True, False)
    assert not [file for each in site.machines for file in each.disk.glob("work/data")]


def test_cluster_refuses_a_job_without_its_token(site):
    log = site.submit("--help", RAY_AUTH_TOKEN="another").output(status=1)
    assert "Authentication" in log


def test_credentials_reach_no_log_manifest_or_tracking_store(site, trained_there):
    store = f"s3://{site.key}:{site.secret}@psiforge"
    tracking = f"http://user:{site.secret}@{SERVICES}:5000"
    line = f"psiforge compare {store}/model --data {store}/data --out {store}/report.html --json"
    result = result_in(site.user.run(line, MLFLOW_TRACKING_URI=tracking))
    assert result["path"] == f"{BUCKET}/report.html"
    site.user.run(f"psiforge evaluate {store}/absent --data {store}/data", status=2)
    site.user.run(f"psiforge evaluate wide {store}/data", status=2)
    holders = holders_of(site.secret, files_in(*(each.disk for each in site.machines)))
    assert holders == {str(site.user.disk / "s3.json")}
