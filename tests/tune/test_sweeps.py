"""Small studies on a real Ray."""

import shutil
from itertools import pairwise

import optuna
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
import torch

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.surrogates.tracking import runs
from psiforge._src.tune.job import Job
from psiforge._src.tune.optuna_store import open_store
from psiforge._src.tune.trials import TrialStore
from psiforge._src.tune.winners import register_best
from psiforge.cli.summaries import SUMMARIES
from tests.leaks import files_in, holders_of
from tests.limited_store import limited_store
from tests.machines import wait_until
from tests.pages import heading, opened


def rows_of(result):
    return pq.read_table(result["table"]).to_pylist()


def test_failed_trials_are_recorded_and_the_study_goes_on(study_file, browser):
    text = 'architectures = "networks:Faulty"\nparameters = [3e3, 4e3, 5e3, 6e3, 7e3]\n'
    result = pf.tune(study_file(text + "cases = 300\nsamples = 1200\ntrials = 1", "<i>odd"))
    rows = rows_of(result)
    assert [row["state"] for row in rows[-5:]] == [
        *("diverged", "out of memory", "failed", "failed", "complete")
    ]
    assert "Its process died" in rows[-3]["reason"]
    assert len(result["without_winner"]) == 4
    assert "No trial completed at networks.Faulty-300-cases-3k" in SUMMARIES["tune"](result)
    page = opened(browser, result.report)
    assert heading(page, "winners")[1:5] == ["test L2", "test L1", "ood L2", "ood L1"]
    assert page.locator("h1").inner_text() == f"Study {result.name}"
    assert result.name.startswith("<i>odd")
    assert "KeyError: '<b>a slip</b>'" in page.locator("#trials").inner_text()
    assert page.locator("b, i").count() == 0
    assert page.locator("img").evaluate("picture => picture.naturalWidth") > 500


def test_trials_train_until_their_error_settles_and_keep_their_best_round(study_file):
    """With 16 cases the error soon stops falling, and with 2,000 it has no time to."""
    text = 'architectures = "spectral"\ncases = [16, 2000]\nfixed_parameters = 5000\n'
    text += "samples = 2000\nrounds = 4\ntrials = 1\nranges = {batch_size = 32, encoding = 'lean'}"
    result = pf.tune(study_file(text))
    assert [winner.settled for winner in result.winners] == [True, False]
    for row, winner in zip(rows_of(result), result.winners, strict=True):
        curve = dict(zip(row["checked_epochs"], row["validation_errors"], strict=True))
        ends = [2000 // row["cases"] * share for share in (1, 3, 7, 15)]
        errors = [curve[epoch] for epoch in ends if epoch in curve]
        *gains, last_gain = (1 - later / earlier for earlier, later in pairwise(errors))
        assert all(gain >= 0.1 for gain in gains)
        assert (last_gain < 0.1) == winner.settled
        card = pf.load(winner.path).card
        assert card.recipe.epochs == ends[errors.index(min(errors))]
        assert winner.validation_error == min(errors) == card.history[-1]["validation_error"]
        assert card.scores["validation"].rel_l2.mean == pytest.approx(min(errors), rel=0.03)
        assert winner.parameters == pytest.approx(5000, rel=0.15)
    assert "1 of 2 winners settled within 4 rounds" in SUMMARIES["tune"](result)


def test_data_that_fail_stop_the_study_and_cost_it_no_trial(study_file, dataset, monkeypatch):
    copy = shutil.copytree(dataset.folder.path, (file := study_file("")).with_name("copy"))

    def prepare(job, encoding):  # so that the trial itself meets the damage
        (copy / "shard-000000.parquet").write_text("gone")
        return ray.put({})

    monkeypatch.setattr(Job, "prepare", prepare)
    with pytest.raises(OSError, match=r"shard-000000\.parquet is missing or altered"):
        pf.tune(file, copy.with_name("out"), architectures=["spectral"], data=copy, trials=1)
    trial_store = TrialStore(Location.of(copy.with_name("out")))
    assert [trial.state for trial in trial_store.trials] == ["interrupted"]


def test_search_keeps_the_front_though_optuna_fails_to_store_results(
    study_file, dataset, browser, tmp_path, monkeypatch
):
    """It runs on imported maps, and so has no ood set."""

    def tell(*_, **__):
        raise optuna.exceptions.StorageInternalError("database is locked")

    monkeypatch.setattr(optuna.Study, "tell", tell)
    text = 'base = "search"\narchitectures = "networks:Flushing"\n'
    text += "cases = 600\nsamples = 3600\ntrials = 3\n"
    monkeypatch.setattr(
        "psiforge._src.tune.runner.ClusterSlots", lambda placement: lambda: 1
    )  # one worker
    cases = dataset.examples(800)
    pf.Dataset.from_arrays(cases, 1.03 * pf.solve_many(cases, dataset.grid).psi, tmp_path / "own")
    text += 'data = "own"\nranges = {parameters = [3e3, 2e5], batch_size = 32}'
    (file := study_file("")).write_text(text)
    result = pf.tune(file)
    done = [row for row in rows_of(result) if row["state"] == "complete"]
    (shown,) = open_store().get_all_studies()
    front = optuna.load_study(study_name=shown.study_name, storage=open_store()).best_trials
    assert {each.number for each in front} == {row["number"] for row in done if row["winner"]}
    assert {row["reason"] for row in rows_of(result)} == {None}
    assert len({row["parameters"] for row in done}) > 1
    for row in done:
        beaten = any(
            all(other[key] < row[key] for key in ("validation_error", "latency_us"))
            for other in done
        )
        assert row["winner"] != beaten
    summary, page = SUMMARIES["tune"](result), opened(browser, result.report)
    assert " µs" in summary
    assert "ood" not in summary + page.locator("body").inner_text()
    assert {winner.ood_rel_l2 for winner in result.winners} == {None}
    assert not (tmp_path / "home" / "datasets").exists()


def test_trials_on_ray_train_need_one_prefix_and_leave_no_key(study_file, tmp_path, monkeypatch):
    """They are also stopped by ASHA, and give their cores back."""
    text = 'architectures = "spectral"\nparameters = 5e3\nsamples = 60000\ntrials = 2\n'
    file, written = study_file(text + "ranges = {learning_rate = [1e-8, 1e-2]}"), {}
    with limited_store(tmp_path / "store") as store:

        def register_after_a_look(*arguments):  # while the study's scratch files are still there
            written.update(store.objects())
            register_best(*arguments)

        monkeypatch.setattr("psiforge._src.tune.runner.register_best", register_after_a_look)
        result = pf.tune(file, store.uri("team"), workers=2)
        kept = store.objects()
        winner = result["winners"][0]["path"].removeprefix("s3://psiforge/").partition("?")[0]
        assert pf.load(store.uri(winner)).card["workers"] == 2
        with pytest.raises(OSError, match="Cannot reach"):
            pf.tune(file, store.uri("others/study"))
    table = pq.read_table(pa.BufferReader(kept["psiforge/team/trials.parquet"]))
    assert table["state"].to_pylist() == ["complete", "stopped"]
    wait_until(lambda: ray.available_resources().get("CPU", 0) >= 2, seconds=60)
    run = runs.connect().get_run(result["run_id"])
    assert (run.info.status, run.data.params["samples"]) == ("FINISHED", "60000")

    assert any("/_work/" in name for name in written)
    assert not any("/_work/" in name for name in kept)
    local = files_in(tmp_path / "home", ray.get_runtime_context().get_temp_dir())
    assert any("experiment_state" in name for name in local)
    for files in (written, kept, local):
        assert not holders_of(store.secret, files)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_trials_share_a_gpu(study_file):
    text = 'architectures = "spectral"\ncases = [1000, 3000]\nsamples = 60000\ntrials = 1\n'
    result = pf.tune(study_file(text), gpus=0.5)
    first, second = rows_of(result)
    assert second["started"] < first["ended"]
    assert {pf.load(winner["path"]).card["device"] for winner in result["winners"]} == {"cuda"}
