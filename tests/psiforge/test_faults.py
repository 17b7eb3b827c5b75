"""Full disks, rival commands and a broken MLflow, on one machine."""

import shutil
from contextlib import chdir

import numpy as np
import pytest

import psiforge as pf
from psiforge._base.processes.servers import free_port
from psiforge._base.storage.folders import claimed
from psiforge._base.storage.location import Location
from psiforge._base.storage.locks import locked_file
from psiforge._base.storage.workspace import results_home, tracking_uri, workspace
from psiforge.cli.main import main
from tests.helpers import ROOT, SMALL_GRID
from tests.machines import Machine, require

CASES = ROOT / "examples" / "cases.csv"


@pytest.fixture
def machine(tmp_path):
    require()
    machine = Machine(tmp_path / "alone")
    yield machine
    machine.shut_down()


def test_full_disk_is_named_and_leaves_nothing_that_passes_for_whole(machine, dataset):
    machine.run("mount -t tmpfs -o size=4M small /srv/work")
    shutil.copy(CASES, machine.disk)
    line = "psiforge generate iid --count 5000 --seed 3 --grid 33x41 --out data"
    log = machine.run(line, status=1, PSIFORGE_HOME="/srv/home")
    assert "No space left on device. Run the same command to continue." in log
    assert "not a whole dataset" in machine.run("psiforge evaluate wide --data data", status=2)

    machine.run("psiforge solve /srv/cases.csv --out flux.npz")
    before = machine.run("sha256sum flux.npz")
    log = machine.run("psiforge solve /srv/cases.csv --out flux.npz --grid 999x999", status=1)
    assert log == "psiforge: Cannot write flux.npz: No space left on device.\n"
    assert machine.run("sha256sum flux.npz") == before
    assert machine.run("find . -name '.*-*'") == ""

    machine.run("mount -o remount,size=100M /srv/work")
    assert dataset.hash in machine.run(f"{line} --json", PSIFORGE_HOME="/srv/home")


def test_model_survives_a_broken_mlflow_and_is_registered_later(dataset, tmp_path, monkeypatch):
    def train():
        return pf.train("spectral", dataset, tmp_path / "model", workers=1, epochs=1)

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hush@127.0.0.1:{free_port()}")
    with pytest.raises(OSError, match="MLflow at http://127"):
        train()
    assert not (tmp_path / "model" / "card.json").exists()
    monkeypatch.setattr(
        "psiforge._src.deploy.registry.permissions.check_registration", list
    )  # as if it failed later
    with pytest.raises(OSError, match=r"MLflow at http://127.*Nothing in .*model is lost") as error:
        train()
    assert "hush" not in str(error.value)
    assert pf.load(tmp_path / "model").score(dataset, "test", 10)["count"] == 10
    written = (tmp_path / "model" / "card.json").stat().st_mtime_ns
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "home"))
    assert train()["uri"] == "models:/spectral/1"
    assert (tmp_path / "model" / "card.json").stat().st_mtime_ns == written


def test_second_writer_of_a_file_is_refused_and_a_dead_ones_remains_are_cleared(tmp_path):
    out, other = tmp_path / "flux.npz", tmp_path / "other.npz"
    with Location.of(out).writing():
        [remains] = tmp_path.iterdir()
    out.rename(remains)
    with locked_file(Location.of(out)), pytest.raises(pf.InputError, match="Another command"):
        pf.solve_file(CASES, out)
    with Location.of(other).writing():
        pf.solve_file(CASES, out, SMALL_GRID)
    assert set(tmp_path.iterdir()) == {out, other}
    assert np.load(out)["ok"].all()


@pytest.mark.parametrize("name", ["flux.parquet", "磁" * 82 + ".parquet"], ids=["short", "longest"])
def test_file_that_is_being_written_is_not_found_by_its_suffix(tmp_path, name):
    file = Location.of(tmp_path / name)
    with locked_file(file), file.writing():
        assert (len(list(tmp_path.iterdir())), list(tmp_path.glob("*.parquet"))) == (2, [])
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_refused_input_leaves_a_folder_free_for_other_settings(tmp_path):
    folder = Location.of(tmp_path / "new")
    with pytest.raises(pf.InputError), claimed(folder, {"seed": 1}):
        raise pf.InputError
    assert not folder.is_folder()
    with claimed(folder, {"seed": 2}):
        assert (folder / "_plan.json").read_json() == {"seed": 2}


def test_nothing_lands_in_a_jobs_working_directory(tmp_path, monkeypatch):
    (copy := tmp_path / "runtime_resources" / "working_dir_files" / "_ray_pkg").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PSIFORGE_HOME")
    with chdir(copy):
        assert results_home() == str(tmp_path / "psiforge-runs")
        assert main(["solve", str(CASES), "--out", "flux.npz"]) == 2
        monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
        monkeypatch.setenv("PSIFORGE_HOME", "runs")
        for place in (workspace, tracking_uri):
            with pytest.raises(pf.InputError, match="deleted when the job ends"):
                place()
    assert not list(copy.iterdir())


def test_store_that_stays_away_is_tried_again_however_slow_its_failure_and_given_up_on(machine):
    code = (
        "from pyarrow import fs; from psiforge._base.storage import location, retry; "
        "retry._PATIENCE_SECONDS = retry._PAUSE_SECONDS = 0; "
        "store = fs.S3FileSystem(endpoint_override='http://127.0.0.1:9000', anonymous=True); "
        "location.Location(store, 'bucket/file', 's3://bucket/file').write_bytes(b'')"
    )
    log = machine.run(f'python -c "{code}"', status=1, AWS_EC2_METADATA_DISABLED="true")
    assert "s3://bucket/file does not answer. Trying again for 0 s." in log
    assert "ServiceError: The store of s3://bucket/file does not answer" in log


def test_absent_cluster_is_named(machine):
    line = "psiforge generate iid --count 10 --out data"
    log = machine.run(line, status=1, RAY_ADDRESS="127.0.0.1:6379")
    assert log.startswith("psiforge: Cannot join the Ray cluster at RAY_ADDRESS = 127.0.0.1:6379")
