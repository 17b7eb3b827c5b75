"""A class from a package that neither the Ray workers nor later processes can import."""

import shutil
import sys

import pytest
import torch

import psiforge as pf
from psiforge._base.errors import ExportError
from psiforge._src.surrogates.models.user_classes import fingerprint
from tests.helpers import ROOT, command_json, config


@pytest.fixture
def package(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "mypackage", tmp_path / "code" / "mypackage")
    monkeypatch.syspath_prepend(tmp_path / "code")
    sys.modules.pop("mypackage", None)
    yield __import__("mypackage")
    for name in ("mypackage", "mypackage.losses"):
        sys.modules.pop(name, None)


def test_it_is_trained_registered_compared_and_deployed(package, dataset, trained, tmp_path):
    loss = "mypackage.losses:with_residual"
    own = pf.train("mypackage:Net", dataset, epochs=10, batch_size=64, workers=1, loss=loss)
    assert own["uri"] == "models:/mypackage.Net/1"
    assert own["parameter_count"] == pytest.approx(30_000, rel=0.15)
    assert own["scores"]["test"]["rel_l2"]["mean"] < 0.01
    card = pf.load(own.path).card
    assert card.loss == loss
    assert card.history[-1]["validation_loss"] > 1.02 * card.history[-1]["validation_error"]

    with pytest.raises(pf.InputError, match="add --architecture mypackage:Net"):
        pf.deploy(own["uri"], "torchscript")
    assert pf.deploy(own["uri"], "torchscript", architecture="mypackage:Net")["verified"]

    shutil.rmtree(tmp_path / "code")
    deployed = command_json("deploy", "models:/mypackage.Net@champion", cwd=tmp_path)
    assert deployed["uri"] == own["uri"]
    report = pf.compare([deployed["path"], trained["path"]], dataset)
    assert [model["label"] for model in report["models"]] == [deployed["path"], trained["path"]]
    assert report["models"][0]["scores"]["data"] == own["scores"]["test"]


def test_edited_code_is_not_taken_for_the_model_that_was_trained(package):
    class Edited(package.Net):
        def forward(self, features, coordinates):
            return super().forward(features, 2 * coordinates)

    prints = [fingerprint(config(c).initial(0)) for c in (package.Net, package.Net, Edited)]
    assert prints[0] == prints[1] != prints[2]


def test_faults_are_named_before_training(package, dataset, tmp_path):
    class Flat(package.Net):
        def forward(self, features, coordinates):
            return super().forward(features, coordinates).flatten(1)

    class Idle(package.Net):
        def forward(self, features, coordinates):
            return self.trunk(coordinates).mean(3)

    class Branching(package.Net):
        def forward(self, features, coordinates):
            values = super().forward(features, coordinates)
            return values if torch.rand(()) < values.sum() else -values

    faults = {
        Flat: (pf.InputError, r"shape \(3, 48\)"),
        Idle: (pf.InputError, r"never uses its weights branch\.0\.weight"),
        Branching: (ExportError, "Branching can't be exported to ONNX"),
    }
    for architecture, (error, message) in faults.items():
        with pytest.raises(error, match=message):
            pf.train(architecture, dataset, tmp_path / "model")
    assert not (tmp_path / "model").exists()
