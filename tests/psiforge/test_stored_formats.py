"""tests/stored has a small dataset, model and study of each format version. Never change them."""

import json
import shutil

import pytest

import psiforge as pf
from psiforge._base.storage.folders import check_folder
from psiforge._base.storage.location import Location
from psiforge._base.storage.outputs import output_folder
from psiforge._src.deploy.format import files
from psiforge._src.factory.dataset import reader
from psiforge._src.factory.dataset.space import Space
from psiforge._src.tune import runner
from psiforge._src.tune.study import Study
from tests.helpers import ROOT, example

STORED = ROOT / "tests" / "stored"
CURRENT = {
    "dataset": reader.FORMAT_VERSION,
    "model": files.FORMAT_VERSION,
    "study": runner.FORMAT_VERSION,
}


def versions(kind):
    return range(1, CURRENT[kind] + 1)


def copy_of(kind, version, folder):
    return shutil.copytree(STORED / f"v{version}" / kind, folder / kind)


def test_stored_dataset_of_imported_maps_opens_whole():
    dataset = pf.Dataset.open(STORED / "v2" / "dataset")
    assert dataset.problem.name == "imported-parametric"
    for split, count in {"train": 16, "validation": 2, "test": 2}.items():
        ((cases, psi),) = dataset.read(split)
        assert len(cases) == count
        assert psi == pytest.approx(1.03 * pf.solve_many(cases, (9, 9), 1e-5).psi, abs=1e-4)


def test_stored_dataset_of_a_machine_opens_whole():
    dataset = pf.Dataset.open(STORED / "v3" / "dataset")
    ((cases, psi),) = dataset.read("test")
    assert (len(cases), cases[0].machine.name) == (2, "example")
    assert psi == pytest.approx(pf.solve_many(cases, (9, 9)).psi, abs=1e-3)
    assert dataset.space.ranges["a"][:2] == (0.454, 0.624)


def test_stored_dataset_of_a_space_opens_whole(tmp_path):
    dataset = pf.generate("iid", 60, out=copy_of("dataset", 1, tmp_path), grid=(9, 9))
    assert dataset.manifest == pf.Dataset.open(STORED / "v1" / "dataset").manifest
    for split, count in {"train": 36, "validation": 12, "test": 12}.items():
        ((cases, psi),) = dataset.read(split)
        assert len(cases) == count
        assert psi == pytest.approx(pf.solve_many(cases, (9, 9), 1e-5).psi, abs=1e-4)


@pytest.mark.parametrize("version", versions("model"))
def test_stored_model_gives_its_stored_scores_in_onnx_and_in_torch(version):
    model = pf.load(STORED / f"v{version}" / "model")
    score = pf.evaluate(model, STORED / "v1" / "dataset")
    assert score["rel_l2"] == pytest.approx(model.card["scores"]["test"]["rel_l2"], rel=1e-3)
    eq = model.predict(example(), tolerance=None)
    psi = model.torch()([1.25, 0.4, 1.7, 0.3, 1.5e6, 2, 2, 2, 2], eq.R[4], eq.Z[4])
    assert float(psi) == pytest.approx(eq.psi[4, 4], rel=1e-5)


@pytest.mark.parametrize("version", versions("model"))
def test_stored_model_that_is_poor_is_never_called_good(version, tmp_path):
    folder = copy_of("model", version, tmp_path)
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert pf.load(folder).flux(example()).status.tolist() == ["inaccurate"]
    assert before == {file: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("version", versions("study"))
def test_stored_study_opens_in_a_new_workspace(version, tmp_path, monkeypatch):
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "home"))
    folder = copy_of("study", version, tmp_path)
    table = (folder / "trials.parquet").read_bytes()
    result = pf.tune(STORED / "study.toml", folder)
    (winner,) = result["winners"]
    assert sum(result["states"].values()) == 2
    assert pf.load(winner["path"]).card["scores"]["test"]["rel_l2"]["mean"] == winner["iid_rel_l2"]
    assert (folder / "trials.parquet").read_bytes() == table
    assert (folder / "report.html").is_file()


@pytest.mark.parametrize("has_out", [True, False])
def test_released_study_of_other_data_keeps_its_ood_set(has_out, tmp_path, monkeypatch):
    """Release 0.1.0 gave this file the paper's ood set, and a folder of this name."""
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path))
    text = (STORED / "study.toml").read_text().replace('"iid"', '"exl50u"')
    (file := tmp_path / "old.toml").write_text(text.replace("ood = ", "# "))
    folder = shutil.copytree(STORED / "v1" / "study", tmp_path / "studies" / "old-4b80d461")
    plan = json.loads((folder / "_plan.json").read_text())
    plan["data"]["space"], plan["ood"]["count"] = Space.load("exl50u").to_dict(), 10_000
    (folder / "_plan.json").write_text(json.dumps(plan))
    result = pf.tune(file, folder if has_out else None)
    assert result.path == str(folder)
    assert result.winners[0].ood_rel_l2 > 0
    assert result.paper == []


@pytest.mark.parametrize(
    ("kind", "use"),
    [
        ("dataset", pf.Dataset.open),
        ("dataset", lambda folder: pf.generate("iid", 60, out=folder, grid=(9, 9))),
        ("model", pf.load),
        ("study", lambda folder: pf.tune(STORED / "study.toml", folder)),
    ],
)
def test_newer_format_is_named_and_left_alone(kind, use, tmp_path):
    folder = copy_of(kind, CURRENT[kind], tmp_path)
    for file in folder.glob("*.json"):
        if "format_version" in (content := json.loads(file.read_text())):
            file.write_text(json.dumps(content | {"format_version": 99}))
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    with pytest.raises(
        pf.InputError, match=f"version 99.* Upgrade psiforge to open a newer {kind}"
    ):
        use(folder)
    assert before == {path: path.stat().st_mtime_ns for path in folder.iterdir()}


def test_next_format_still_opens_todays_files(tmp_path, monkeypatch):
    def study_plan():
        return Study.load(STORED / "study.toml").to_dict()

    default = output_folder(None, "studies", "study", study_plan()).path
    monkeypatch.setattr(Space, "format_version", Space.format_version + 1)
    for module in (reader, files, runner):
        monkeypatch.setattr(module, "FORMAT_VERSION", module.FORMAT_VERSION + 1)
    assert output_folder(None, "studies", "study", study_plan()).path == default
    study = Location.of(STORED / "v1" / "study")
    check_folder(study, study_plan())
    assert runner._read_manifest(study)["finished"]
    for version in versions("model"):
        card = files.ModelFiles.read(Location.of(STORED / f"v{version}" / "model")).card
        assert card["format_version"] == version
    folder = copy_of("dataset", 1, tmp_path)
    assert pf.generate("iid", 60, out=folder, grid=(9, 9)).summary()["count"] == 60
    (folder / "_manifest.json").unlink()
    with pytest.raises(pf.InputError, match="older format"):  # its shards would be of two formats
        pf.generate("iid", 60, out=folder, grid=(9, 9))


@pytest.mark.parametrize("version", [0, "1", None, True])
def test_version_that_never_was_is_damage(tmp_path, version):
    file = copy_of("dataset", 1, tmp_path) / "_manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": version}))
    with pytest.raises(pf.InputError, match="is damaged"):
        pf.Dataset.open(file.parent)
