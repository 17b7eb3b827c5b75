from copy import deepcopy
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pytest

import psiforge as pf
from psiforge._base.storage.workspace import tracking_uri
from psiforge._src.deploy.registry.versions import add_scores, register
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.surrogates.tracking import runs
from tests.helpers import TRAINED, as_new_version, python, trained_without_ray


def test_run_holds_parameters_curves_hash_and_scores(trained, dataset):
    client = runs.connect()
    run = client.get_run(trained["run_id"])
    assert run.info.status == "FINISHED"
    assert (run.data.params["dataset_hash"], run.data.params["epochs"]) == (dataset.hash, "50")
    assert run.data.metrics["test_rel_l2_mean"] == trained["scores"]["test"]["rel_l2"]["mean"]
    curve = client.get_metric_history(trained["run_id"], "validation_loss")
    assert [point.step for point in curve] == list(range(1, 51))
    # The sparse nodes that training sees stand for the whole grid.
    assert curve[-1].value == pytest.approx(run.data.metrics["validation_rel_l2_mean"], rel=0.1)


def test_champion_loads_in_a_new_process(model, tmp_path):
    code = "import psiforge as pf; model = pf.load('models:/spectral@champion');"
    code += f"print(float(model.flux({EXAMPLE}).psi.max()))"
    assert float(python("-c", code, cwd=tmp_path)) == model.flux(EXAMPLE).psi.max()
    assert not list(tmp_path.iterdir())


def test_worse_model_is_registered_but_not_champion(trained, model, dataset):
    worse = register(trained_without_ray(dataset, epochs=1), dataset)
    assert (worse.champion, worse.uri == trained["uri"]) == (False, False)
    assert pf.load("models:/spectral@champion").files.hashes == model.files.hashes
    assert pf.load(worse.uri).card["recipe"]["epochs"] == 1

    name, version = worse.uri.split("/")[1:]
    runs.connect().set_registered_model_alias(name, "champion", version)
    again = pf.train("spectral", dataset, trained["path"], **TRAINED)
    assert again == trained  # no new version, and the better model takes the alias


@pytest.mark.parametrize(
    "change", [{"R0": [1.0, 9.0]}, {"kappa": [1.5, 1.6]}, {"skew": {"kappa": 2}}]
)
def test_alias_never_passes_to_a_model_of_another_space(trained, model, dataset, change, capsys):
    """Even though it is given the champion's name, and its scores are better."""
    card = deepcopy(model.card)
    card["dataset"]["space"] |= change
    card["scores"]["validation"]["rel_l2"]["mean"] /= 2
    rival = register(as_new_version(model, repr(change), card), dataset, name="spectral")
    assert rival.uri != trained["uri"]
    assert not rival.champion
    assert "stays the champion. It was trained on another space" in capsys.readouterr().err
    assert pf.load("models:/spectral@champion").files.hashes == model.files.hashes


def test_alias_passes_to_a_better_model_of_the_same_space_with_other_splits(
    trained, model, dataset
):
    card = deepcopy(model.card)
    card["dataset"]["space"]["splits"] = {"train": 0.8, "validation": 0.1, "test": 0.1}
    card["scores"]["validation"]["rel_l2"]["mean"] /= 2
    better = register(as_new_version(model, "other splits", card), dataset)
    name, version = trained["uri"].split("/")[1:]
    runs.connect().set_registered_model_alias(name, "champion", version)  # for other tests
    assert better.champion


def test_finished_training_is_registered_again_under_a_new_name(trained, dataset):
    card = Path(trained.path, "card.json")
    written = card.stat().st_mtime_ns
    for _ in range(2):
        again = pf.train("spectral", dataset, trained.path, name="Ω_1.b-2", **TRAINED)
        assert (again.uri, again.champion) == ("models:/Ω_1.b-2/1", True)
    assert card.stat().st_mtime_ns == written
    client = runs.connect()
    assert client.get_run(again.run_id).info.run_name == "v1 Ω_1.b-2"
    page = client.get_model_version("Ω_1.b-2", "1").description
    client.update_model_version("Ω_1.b-2", "1", f"Ours.\n\n{page}\nUsed in campaign 7.")

    assert pf.deploy("models:/Ω_1.b-2@champion").uri == again.uri
    page = client.get_model_version("Ω_1.b-2", "1").description
    assert page.startswith("Ours.")
    assert page.endswith("Used in campaign 7.")
    assert page.count("#### Artifacts") == page.count("path=deploy/onnx/model.onnx") == 1
    (row,) = [each for each in pf.models().models if each.uri == again.uri]
    assert (row.aliases, row.space, row.training_cases) == (["champion"], "iid", 3000)
    assert row.error == trained.scores["test"].rel_l2.mean
    client.delete_registered_model("Ω_1.b-2")  # other tests deploy these weights by their folder


def test_deployment_is_stored_with_its_version(trained, tmp_path):
    assert pf.deploy(trained["uri"], "onnx", tmp_path / "out")["uri"] == trained["uri"]
    client = runs.connect()
    tags = client.get_model_version(*trained["uri"].split("/")[1:]).tags
    assert float(tags["onnx.rel_l2_against_torch"]) < 1e-5
    stored = client.download_artifacts(trained["run_id"], "deploy/onnx", str(tmp_path))
    assert pf.load(stored).files.content["model.onnx"] == (tmp_path / "out/model.onnx").read_bytes()


def test_deployed_model_that_was_not_registered_becomes_a_version_but_no_champion(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path))
    assert [pf.deploy(each).uri for each in ("wide", pf.load())] == ["models:/wide/1"] * 2
    assert not runs.connect().get_registered_model("wide").aliases
    card = pf.load().card
    add_scores("models:/wide/1", card, {"later": card.scores["test"]})
    page = runs.connect().get_model_version("wide", "1").description
    assert page.count("relative L2, later") == page.count("relative L2, test") == 1
    assert len(page) < 4_000  # a server's database holds 5,000, and more artifacts may come
    with pytest.raises(pf.InputError, match=r"no models:/spectral@champion\. .* include wide\."):
        pf.load("models:/spectral@champion")
    with pytest.raises(pf.InputError, match="has no tensorrt artifact"):
        pf.load("models:/wide/1", runtime="tensorrt")


def test_mlflow_runs_the_version_without_our_code(trained, model, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    rows = np.array([list(EXAMPLE.values())], np.float32)
    psi = mlflow.pyfunc.load_model(trained["uri"]).predict({"parameters": rows})["psi"]
    np.testing.assert_allclose(psi, model.flux(rows).psi, atol=1e-6)


@pytest.mark.parametrize(
    "uri",
    [
        "models:/spectral@nobody",
        "models:/spectral/999",
        "models:/other@champion",
        "models:/spectral",
    ],
)
def test_unknown_version_is_named(trained, uri):
    with pytest.raises(pf.InputError, match=uri):
        pf.load(uri)
