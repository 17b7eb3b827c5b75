"""A workspace that has been moved or copied, or whose path has characters that URIs act on."""

import shutil
import sqlite3
from pathlib import Path

import optuna
import pytest

import psiforge as pf
from psiforge._base.storage import relocation
from psiforge._base.storage.workspace import optuna_uri, sqlite_uri, tracking_uri
from psiforge._src.surrogates.tracking import runs
from tests.helpers import as_new_version

ODD = "50%20 a?b=c#d @e :f'g\"é[1]*"
VERSION = "models:/wide/1"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A workspace with one version, which was made in a folder with such characters."""
    folder = tmp_path_factory.mktemp("original") / ODD
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PSIFORGE_HOME")
        patch.chdir(folder)
        assert pf.deploy("wide")["uri"] == VERSION
        optuna.create_study(storage=optuna_uri(), study_name="kept")
    return folder / "psiforge-runs"


@pytest.fixture
def copy_to(original, tmp_path, monkeypatch):
    """Makes a copy the workspace."""

    def copy(name):
        monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / name))
        return Path(shutil.copytree(original, tmp_path / name))

    return copy


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_databases_lie_in_the_workspace_whatever_its_path(original):
    assert [path.name for path in original.parent.parent.iterdir()] == [ODD]
    assert list(original.parent.iterdir()) == [original]
    assert {path.name for path in original.glob("*.db")} == {"mlflow.db", "optuna.db"}


def test_moved_workspace_loads_its_models_and_writes_in_its_new_place(copy_to, monkeypatch):
    first = copy_to("first")
    pf.load(VERSION)
    moved = first.rename(first.with_name(f"moved {ODD}"))
    monkeypatch.setenv("PSIFORGE_HOME", str(moved))
    assert pf.load(VERSION).files.hashes == pf.load("wide").files.hashes
    new = as_new_version(pf.load("wide"), "new")
    assert pf.load(pf.deploy(new)["uri"]).files.hashes == new.files.hashes
    assert list(moved.parent.iterdir()) == [moved]
    assert len(list(moved.glob("artifacts/*/artifacts/model/card.json"))) == 2
    assert optuna.get_all_study_names(optuna_uri()) == ["kept"]


def test_copy_neither_reads_nor_changes_the_original(original, copy_to):
    before, copy = contents(original), copy_to("copy")
    run_id = runs.log_report("report", {}, {}, {"page.html": b"new"}, None)
    pf.deploy(VERSION)
    assert (copy / "artifacts" / run_id / "artifacts" / "page.html").read_bytes() == b"new"
    assert contents(original) == before
    shutil.rmtree(copy / "artifacts")
    with pytest.raises(pf.InputError, match=r"files are not in .*/copy/artifacts"):
        pf.load(VERSION)


def test_copy_that_is_named_by_its_database_follows_too(copy_to, monkeypatch):
    copy = copy_to("copy")
    monkeypatch.delenv("PSIFORGE_HOME")
    monkeypatch.chdir(copy.parent)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(copy / "mlflow.db"))
    source = runs.connect().get_model_version_download_uri("wide", "1")
    assert source.startswith(copy.as_uri())


def test_read_only_copy_is_read_where_it_lies(original, copy_to, monkeypatch):
    def read_only(file):  # root may write a file of any mode
        return sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)

    copy = copy_to("copy")
    monkeypatch.setattr(relocation, "_open", read_only)
    pf.load(VERSION)
    assert (copy / "mlflow.db").read_bytes() == (original / "mlflow.db").read_bytes()
    next(copy.glob("artifacts/*/artifacts/model/model.onnx")).write_bytes(b"damaged")
    with pytest.raises(pf.InputError, match="not the file that its card describes"):
        pf.load(VERSION)


def test_experiment_that_keeps_its_files_elsewhere_is_left_alone(copy_to, tmp_path):
    copy_to("copy")
    client, elsewhere = runs.connect(), (tmp_path / "data" / "artifacts").as_uri()
    empty = client.create_experiment("the user's own", elsewhere)
    used = client.create_experiment("ours, with files", elsewhere, relocation.EXPERIMENT_TAGS)
    runs.log_file(client, client.create_run(used).info.run_id, b"kept", "file")
    for experiment in (empty, used):
        assert runs.connect().get_experiment(experiment).artifact_location == elsewhere


@pytest.mark.parametrize(("name", "stray"), [("a%20b", "a b/mlflow.db"), ("a?b", "a")])
def test_database_that_the_first_release_put_elsewhere_is_found(copy_to, tmp_path, name, stray):
    folder, stray = copy_to(name), tmp_path / stray
    relocation.follow_move(folder / "mlflow.db")
    stray.parent.mkdir(exist_ok=True)
    (folder / "mlflow.db").rename(stray)
    assert pf.load(VERSION).grid == (101, 161)
    assert stray.is_file()


def test_neighbours_database_is_not_taken_for_a_stray_one(copy_to, tmp_path, monkeypatch):
    copy_to("a b")
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "a%20b"))
    with pytest.raises(pf.InputError, match="The registry has no"):
        pf.load(VERSION)


def test_path_that_is_not_utf8_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PSIFORGE_HOME", f"{tmp_path}/caf\udce9")
    with pytest.raises(pf.InputError, match="not in UTF-8"):
        tracking_uri()
