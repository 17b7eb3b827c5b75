"""The jobs in examples/, as a new user would run them."""

import runpy
import sys

import numpy as np
import pytest
import torch
from matplotlib.image import imread
from torch.jit._serialization import load as load_script

import psiforge as pf
from tests.helpers import ROOT, distance


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "home"))
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.chdir(tmp_path)

    def running(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        return runpy.run_path(str(ROOT / "examples" / name))

    yield running
    sys.modules.pop("mypackage", None)


def test_q95_rises_with_elongation_and_triangularity(run):
    q95 = run("scan_q95.py")["q95"]
    assert (np.diff(q95, axis=1) > 0).all()
    assert (np.diff(q95[5:], axis=0) > 0).all()
    cylindrical = 2 * np.pi * 0.6**2 * 2.0 / (4e-7 * np.pi * 1.7 * 1.2e6)
    assert 1 < q95[5, 0] / cylindrical < 1.3  # a circle, raised by its toroidicity
    assert imread("q95.png").std() > 0.1


def test_operating_points_resemble_their_machines(run):
    made = run("operating_points.py")
    iter_like, step_like = made["iter_like"], made["step_like"]
    assert (iter_like.beta_N, iter_like.q_axis) == pytest.approx((1.8, 1.05), rel=1e-3)
    assert (iter_like.q95, iter_like.stored_energy) == pytest.approx((3.1, 350e6), rel=0.1)
    assert (step_like.beta_N, step_like.q_axis) == pytest.approx((4.4, 3.0), rel=1e-3)
    assert (step_like.q95, step_like.volume) == pytest.approx((8, 715), rel=0.1)


def test_one_real_file_gives_a_deployed_surrogate_for_its_machine(run, real_files, cluster):
    file = real_files["diiid_145419_efit"]
    made = run("own_machine.py", file)
    assert made["data"].summary()["statuses"]["ok"] > 1900
    assert made["report"]["surrogate_vs_solver"]["max"] < 1e-2
    model, case = pf.load(made["trained"]["uri"]), pf.read_geqdsk(file).case
    psi, in_range = load_script(made["deployed"]["artifact"])(torch.tensor(model.inputs(case)))
    assert (distance(psi.numpy(), model.flux(case).psi) < 1e-3, in_range.all()) == (True, True)
    assert model.card["derived_errors"]["li3"]["median"] < 0.02
    with pytest.raises(pf.InputError, match="Use lean"):
        pf.train("spectral", made["data"], recipe="paper")


def test_seventh_architecture_is_trained_and_compared(run, scaled_down, capsys):
    own, shipped = run("own_architecture.py")["report"]["models"]
    assert own["label"].startswith("models:/mypackage.Net/")
    assert shipped["label"] == "wide"
    assert f"{own['label']}: " in capsys.readouterr().out
