"""The machine preset in miniature."""

import shlex
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from matplotlib.image import imread

import psiforge as pf
from psiforge.cli.main import main
from psiforge.cli.summaries import SUMMARIES

workflow = import_module("psiforge.workflows.run")


def test_recipe_that_takes_no_machine_is_refused_before_any_case_is_solved(tmp_path):
    with pytest.raises(pf.InputError, match="The recipe 'paper' must be one of: tuned"):
        pf.run("machine", tmp_path / "out", "paper")
    assert not (tmp_path / "out").exists()


def test_it_goes_from_coils_to_a_picture_and_a_command_that_works(cluster, tmp_path, monkeypatch):
    small = replace(
        workflow._PRESETS["machine"], counts={"example": 500}, epochs=2, sensor_epochs=2
    )
    monkeypatch.setitem(workflow._PRESETS, "machine", small)
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    result = pf.run("machine")
    assert result.iid.rel_l2.median < 0.3  # after two epochs
    assert result.deployment.verified
    assert result.reconstruction.uri.endswith("-spectral-reconstruction/1")
    assert result.reconstruction.scores["test"].boundary.median < 0.03
    assert result.controller.artifact.endswith("model.c")
    assert imread(result.picture).std() > 0.1

    (suggested,) = (line for line in SUMMARIES["run"](result).splitlines() if " predict " in line)
    assert main(shlex.split(suggested)[1:]) == 0
    assert imread("flux.png").std() > 0.1
    pf.predict_file(result.model.path, result.example, "flux.npz", tolerance=None)
    assert np.load("flux.npz")["R"][0] == pytest.approx(pf.Machine.example().box.lines(65, 129)[0])
    with pytest.raises(pf.InputError, match="coil currents, which a G-EQDSK file lacks"):
        pf.validate("g000001.00100", result.model.path)
