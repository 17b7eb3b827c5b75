"""The paper preset in miniature, and its report in a real browser."""

import json
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

import psiforge as pf
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.table import ParametricTable
from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge._src.surrogates.reports.charts import loss_curves
from psiforge._src.surrogates.reports.comparison import ComparedModel, Comparison, group_by_seed
from psiforge._src.surrogates.reports.coverage import extrapolations
from psiforge._src.surrogates.tracking import runs
from psiforge.cli.summaries import SUMMARIES
from tests.helpers import SMALL_GRID, example, trained_without_ray
from tests.pages import first_number, opened, rows

workflow = import_module("psiforge.workflows.run")


@pytest.fixture(scope="module")
def home(tmp_path_factory, cluster):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("paper")
        patch.setenv("PSIFORGE_HOME", str(folder))
        small = replace(workflow._PRESETS["paper"], counts={"iid": 1000, "ood": 200}, epochs=7)
        patch.setitem(workflow._PRESETS, "paper", small)
        yield folder


@pytest.fixture(scope="module")
def paper(home):
    """Stopped before its third model, and then run again."""

    def train(name, *arguments, **options):
        if name == list(ARCHITECTURES)[2]:
            raise KeyboardInterrupt
        return pf.train(name, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workflow, "train", train)
        with pytest.raises(KeyboardInterrupt):
            pf.run("paper")
    done = {path: path.stat().st_mtime_ns for path in home.glob("paper/tuned/*/card.json")}
    result = pf.run("paper")
    assert len(done) == 2
    assert done == {path: path.stat().st_mtime_ns for path in done}
    return result


def test_all_six_are_trained_by_two_workers_registered_and_scored(paper):
    models = paper["report"]["models"]
    assert [model["label"] for model in models] == list(ARCHITECTURES)
    for model in models:
        champion = pf.load(f"models:/{model['label']}@champion")
        history = champion.card["history"]
        assert champion.card["workers"] == 2 or champion.card["device"] == "cuda"
        assert history[-1]["validation_error"] < min(0.1, history[0]["validation_error"] / 2)
        assert model["scores"]["ood"] == pf.evaluate(champion, paper["datasets"]["ood"]["path"])
        assert f"{model['scores']['ood']['rel_l2']['mean']:.4%}" in SUMMARIES["run"](paper)
    assert paper["report"]["flags"] == []


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_is_deployed_to_every_target_and_found_in_mlflow(paper, tensorrt, name, tmp_path):
    results = [pf.deploy(f"models:/{name}@champion", target) for target in TARGETS]
    client = runs.connect()
    version = client.get_model_version_by_alias(name, "champion")
    libraries = "onnxruntime", "torch", "tensorrt", "psiforge"
    for result, library in zip(results, libraries, strict=True):
        tags = {
            key.partition(".")[2]: value
            for key, value in version.tags.items()
            if key.startswith(result["target"] + ".")
        }
        path = tags["artifact"].removeprefix(f"runs:/{version.run_id}/")
        stored = Path(client.download_artifacts(version.run_id, path, str(tmp_path))).read_bytes()
        assert stored == Path(result["artifact"]).read_bytes()
        assert (tags["precision"], library in tags["libraries"]) == ("float32", True)
        if library == "tensorrt" and not torch.cuda.is_available():
            assert (tags["verified"], "RTX" in tags["target_gpu"]) == ("false", True)
            assert (stored[:4], len(stored) > 40_000) == (b"vtrt", True)  # its magic word
        elif result["verified"] or (library == "psiforge" and shutil.which("cc")):
            assert float(tags["rel_l2_against_torch"]) < 1e-5 < float(tags["latency_us"])


def test_report_is_logged_to_mlflow(paper, tmp_path):
    report = paper["report"]
    stored = runs.connect().download_artifacts(report["run_id"], "report.html", str(tmp_path))
    assert Path(stored).read_bytes() == Path(report["path"]).read_bytes()


def test_report_shows_the_scores_beside_the_papers(paper, browser):
    page = opened(browser, paper["report"]["path"])
    table = {row[0]: row for row in rows(page, "accuracy")}
    for model in paper["report"]["models"]:
        scores = [
            model["scores"][s][m]["mean"] for s in ("iid", "ood") for m in ("rel_l2", "rel_l1")
        ]
        assert [*map(first_number, table[model["label"]][1:])] == pytest.approx(scores, rel=6e-3)
    (training,) = (row for row in rows(page, "training") if row[0] == "kan")
    assert [cell.partition("paper ")[2] for cell in table["kan"][1:] + training[1:]] == [
        *("0.253%", "0.22%", "67.2%", "", "0.252%", "0.218%", "", "~10,000", "66 h 48 min")
    ]
    widths = page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth)")
    assert (len(widths), min(widths) > 1000, page.locator("#flags").count()) == (10, True, 0)
    page.get_by_role("link", name="Worst cases").click()
    assert page.evaluate("scrollY") > 0
    worst = paper["report"]["models"][0]["scores"]["ood"]["rel_l2"]["max"]
    assert first_number(rows(page, "worst-2")[0][1]) == pytest.approx(worst, rel=6e-3)


def test_seeds_are_pooled_leaks_are_flagged_and_names_stay_text(home, browser, tmp_path):
    def generated(name, splits):
        space = tmp_path / "space.toml"
        space.write_text(f'base = "ood"\nsplits = {splits}')
        return pf.generate(space, 400, out=tmp_path / name, grid=SMALL_GRID, tolerance=1e-3)

    name = "<img src=x onerror=alert(1)> $a^$"
    wide = generated("wide", "{train = 0.5, validation = 0.5}")
    scored = generated(name, "{train = 0.25, test = 0.75}")
    models = [trained_without_ray(wide, epochs=3, encoding="lean", seed=seed) for seed in (1, 2)]
    report = pf.compare([*models, models[0]], scored, tmp_path / "report.html")
    assert json.loads(json.dumps(report)) == report

    page = opened(browser, report["path"])
    (row,) = rows(page, "accuracy")
    means = [model["scores"][name]["rel_l2"]["mean"] for model in report["models"]]
    shown = [*map(first_number, row[1].split("±"))]
    assert row[0].split("\n") == ["spectral (lean+soap)", "2 seeds"]
    assert shown == pytest.approx([np.mean(means), np.std(means, ddof=1)], rel=0.06)
    cases, ranges = page.locator("#flags li").all_inner_texts()
    assert f"trained on 100 of the 300 cases of {name}" in cases
    assert f"trained on the range of {name}" in ranges


@pytest.mark.parametrize(
    ("encoding", "loss"), [("tuned", "relative L2"), ("lean", "relative L2"), ("paper", "MSE")]
)
def test_loss_curve_names_the_loss(encoding, loss):
    model = pf.load()
    model.card.recipe.encoding = encoding
    groups = group_by_seed([ComparedModel(model, [], [])])
    assert loss_curves(Comparison(groups, [])).axes[0].get_ylabel().startswith(loss)


def test_shape_and_profile_extrapolation_are_told_apart():
    changes = [{}, {"R0": 2.5, "a": 0.8}, {"a": 0.2}, {"m_f": 9}, {"delta": 0.6, "beta0": 0.5}]
    cases = ParametricTable.from_rows([example(**change).parameters for change in changes])
    space = Space.load("iid")
    parts = extrapolations(space.problem.quantities(cases), space.extent)
    np.testing.assert_array_equal(list(parts.values()), np.eye(5))
