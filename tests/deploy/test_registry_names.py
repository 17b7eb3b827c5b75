"""What models are called, which of them is the champion, and how they are listed."""

import json
import re
import shutil
from copy import deepcopy
from fnmatch import fnmatchcase

import pytest

import psiforge as pf
from psiforge._base.storage.workspace import sqlite_uri
from psiforge._src.deploy.registry import pages
from psiforge._src.deploy.registry.champion import beats
from psiforge._src.deploy.registry.names import checked_name, default_name
from psiforge._src.deploy.registry.pictures import FLUX, pictures
from psiforge._src.factory.dataset.combined import open_datasets
from psiforge._src.factory.dataset.manifest import TrainingData
from psiforge._src.factory.dataset.space import Space
from psiforge._src.surrogates.tracking import runs
from psiforge.cli.main import main
from tests.helpers import ROOT, as_new_version

STORED = ROOT / "tests" / "stored"


def drawn(name, **space):
    return TrainingData(hash="f" * 64, name=name, space=Space.from_dict(space).to_dict())


def given(name, problem="imported-parametric"):
    return TrainingData(hash="abcd" * 16, name=name, problem=problem)


@pytest.mark.parametrize(
    ("data", "pattern"),
    [
        (drawn("any folder", base="iid"), "cnn"),
        (drawn(None, base="iid", splits={"train": 0.5, "validation": 0.5}), "cnn"),
        (drawn("data", base="exl50u"), "exl50u-cnn"),
        (drawn("mine", base="iid", kappa=[1, 2]), "mine-cnn"),
        (drawn("iid", base="iid", kappa=[1, 2]), "iid-????-cnn"),
        (drawn("mine-0123abcd", base="iid", kappa=[1, 2]), "mine-????-cnn"),
        (drawn(None, base="iid", kappa=[1, 2]), "parametric-????-cnn"),
        (given("scan", "parametric"), "scan-cnn"),
        (given("diiid"), "diiid-imported-cnn"),
        (given("iid"), "iid-abcd-imported-cnn"),
        (given("imported-0123abcd"), "imported-abcd-cnn"),
        (given("' OR 1 <b>/.."), "OR-1-b-abcd-imported-cnn"),
        (given("_ _"), "imported-abcd-cnn"),
        (given("x").replace(parts=[drawn("a", base="iid")] * 2), "iid-combined-cnn"),
        (
            given("x").replace(parts=[drawn("a", base="iid"), given("efit")]),
            "iid-efit-imported-combined-cnn",
        ),
    ],
)
def test_default_name_says_what_the_model_was_trained_on(data, pattern):
    assert fnmatchcase(checked_name(default_name("cnn", data)), pattern)


@pytest.mark.parametrize(
    "name", ["", "a b", "a/b", "..", "a@b", "x' OR '1", "<b>", "a\n", "-a", 7, "a" * 101, "Wide"]
)
def test_unsafe_name_is_refused_before_any_work(name, tmp_path):
    with pytest.raises(pf.InputError, match=r"^name "):
        pf.train("spectral", STORED / "v1" / "dataset", tmp_path / "out", name=name)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    """Three imported datasets of the same cases, whose labels are these multiples of ours."""
    cases, folder = Space.load("iid").draw(20, 0), tmp_path_factory.mktemp("archives")
    psi = pf.solve_many(cases, (9, 9)).psi
    return [pf.Dataset.from_arrays(cases, k * psi, folder / f"x{k}") for k in (1.03, 1.1, 0.9)]


def claiming(*parts):
    """A stored model whose card says that it was trained on those datasets, and the data."""
    model, data = pf.load(STORED / "v2" / "model"), open_datasets(parts)
    card = deepcopy(model.card).replace(dataset=data.identity, problem=data.problem.name)
    return as_new_version(model, str(data), card), data


def test_model_of_other_imported_maps_never_displaces_the_champion(archives):
    first, second, third = archives
    assert first.extent == second.extent
    for held, new in [([first], [second]), ([first, second], [first]), ([first], [second, third])]:
        with pytest.raises(pf.InputError, match="other imported data"):
            beats(*claiming(*new), claiming(*held)[0].files)


@pytest.mark.parametrize(("gains", "wins"), [((2, 2, 0.1), True), ((9, 0.9, 9), False)])
def test_model_of_more_data_must_win_on_each_of_the_champions_datasets(archives, gains, wins):
    model, data = claiming(*archives)
    true_score = model.score

    def score(part, split):
        result = true_score(part, split)
        result.rel_l2.mean /= gains[archives.index(part)]
        return result

    model.score = score
    assert beats(model, data, claiming(*archives[:2])[0].files) is wins


def test_page_of_imported_maps_never_calls_on_our_solver(archives, monkeypatch):
    model, data = claiming(archives[0])
    drawn_pairs = []
    monkeypatch.setattr(
        "psiforge._src.deploy.registry.pictures.comparison_picture",
        lambda rows: drawn_pairs.extend(rows.values()),
    )
    pictures(model, data)
    ((reference, _),) = drawn_pairs
    assert (reference.psi == next(data.read("validation"))[1][0]).all()
    assert FLUX not in pictures(model, None)
    assert "solver" not in pages.scores_section(model.card, {})


@pytest.mark.parametrize("variable", ["PSIFORGE_HOME", "MLFLOW_TRACKING_URI"])
def test_empty_registry_is_named_and_not_created(variable, tmp_path, monkeypatch, capsys):
    place = tmp_path / "absent"
    monkeypatch.setenv(variable, str(place) if variable == "PSIFORGE_HOME" else sqlite_uri(place))
    assert main(["models"]) == 0
    assert re.match(r"No models are registered in .*absent\. Train one", capsys.readouterr().out)
    assert pf.models().models == []
    assert not list(tmp_path.iterdir())


def test_version_of_the_first_release_is_listed_and_deployed(tmp_path, monkeypatch, capsys):
    runs.connect()
    shutil.copy(runs.tracking_database(), tmp_path / "mlflow.db")  # quicker than making one
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "old")
    client, folder = runs.connect(), STORED / "v1" / "model"
    card = json.loads((folder / "card.json").read_text())
    run_id = runs.log_run(client, "old", {}, [])
    runs.log_folder(client, run_id, str(folder), "model")
    source = f"{client.get_run(run_id).info.artifact_uri}/model"
    tags = {"weights_sha256": card["sha256"]["weights.safetensors"]}
    for name in ("old", "foreign"):
        client.create_registered_model(name)
    client.create_model_version("foreign", source)
    client.create_model_version("old", source, run_id, tags, description="A spectral network")
    client.create_model_version("old", f"{source}-gone", run_id, {"weights_sha256": "0"})
    client.set_registered_model_alias("old", "champion", "1")

    assert pf.deploy(folder).uri == "models:/old/1"
    assert "model.onnx" in client.get_model_version("old", "1").description
    assert main(["models", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["models"]
    assert "foreign" not in {row["name"] for row in rows}
    whole, gone = (row for row in rows if row["name"] == "old")
    assert (whole["space"], whole["training_cases"], whole["aliases"]) == ("iid", 36, ["champion"])
    assert whole["error"] == card["scores"]["test"]["rel_l2"]["mean"]
    assert (gone["version"], gone["error"]) == (2, None)
    assert main(["models"]) == 0
    assert re.search(r"old +1 +champion +iid +36 +9x9 +[\d.]+% +onnx", capsys.readouterr().out)
