import os
import runpy
import shutil
from pathlib import Path

import pytest

import psiforge as pf
from psiforge._base.cluster.connection import ray_cluster
from psiforge._base.compiled import _CompileNotice
from psiforge._base.processes.garbage import collect_rarely
from tests.helpers import ROOT, SMALL_GRID, TRAINED
from tests.manual.scaling import scale_down
from tests.scheduling import WORKER_NICENESS, schedule

collect_rarely()
_CompileNotice._said = True  # or it would land in the stderr of whichever test compiles first


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    schedule(items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = (
            "failed",
            f"Only GPU tests may skip in CI: {report.longrepr}",
        )
    return report


@pytest.fixture(scope="session", autouse=True)
def workspace(tmp_path_factory):
    """Keeps every test away from the user's workspace, cluster and server."""
    folder = tmp_path_factory.mktemp("work space")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSIFORGE_HOME", str(folder))
        patch.setenv("MPLBACKEND", "agg")
        patch.setenv("RAY_worker_niceness", WORKER_NICENESS)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture(scope="session")
def reference():
    """The Solution class of an independent spectral solver, which is not part of this project."""
    path = Path(
        os.environ.get("PSIFORGE_REFERENCE", ROOT.parent / "shared" / "reference_solver.py")
    )
    if not path.is_file():
        pytest.skip("no independent solver: set PSIFORGE_REFERENCE to its file")
    return runpy.run_path(str(path))["Solution"]


@pytest.fixture(scope="session")
def shared():
    """The folder of real machines' descriptions and equilibria. It is not part of this project."""
    folder = Path(os.environ.get("PSIFORGE_MACHINES", ROOT.parent / "shared"))
    if not (folder / "free_boundary").is_dir():
        pytest.skip("no real machines: set PSIFORGE_MACHINES to the folder above free_boundary")
    return folder


def _files_matching(pattern):
    folder = Path(os.environ.get("PSIFORGE_GEQDSK", ROOT.parent / "shared" / "geqdsk"))
    if not (files := {file.stem: file for file in sorted(folder.glob(pattern))}):
        pytest.skip(f"no real G-EQDSK files {pattern}: set PSIFORGE_GEQDSK to their folder")
    return files


@pytest.fixture(scope="session")
def real_files():
    """G-EQDSK files of real machines by their names. They are not part of this project."""
    return _files_matching("*.geqdsk")


@pytest.fixture(scope="session")
def harder_files():
    """More of them, with fills, rough maps or other nodes."""
    return _files_matching("harder/*.geqdsk")


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def tensorrt():
    pytest.importorskip("tensorrt_rtx", reason="tensorrt-rtx exists only for x86-64")


@pytest.fixture(scope="session")
def cluster(workspace):
    with ray_cluster():
        yield


@pytest.fixture
def scaled_down(cluster, monkeypatch):
    scale_down(monkeypatch)


@pytest.fixture(scope="session")
def dataset(cluster, workspace):
    return pf.generate("iid", 5000, seed=3, out=workspace / "data", grid=SMALL_GRID)


@pytest.fixture(scope="session")
def trained(dataset, workspace):
    """What `train` returns for a model that is good to a few tenths of a per cent."""
    return pf.train("spectral", dataset, workspace / "model", **TRAINED)


@pytest.fixture(scope="session")
def model(trained):
    return pf.load(trained["path"])
