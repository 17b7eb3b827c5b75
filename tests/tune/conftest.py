import json
import sys

import pytest

import psiforge as pf
from tests.helpers import SMALL_GRID

NETWORKS = """
import os, pathlib, time
import torch
import psiforge as pf

class Plain(pf.Architecture):
    def __init__(self, features, nodes, width):
        super().__init__(features, nodes, width)
        self.nodes, self.epoch = nodes, 0
        self.first = torch.nn.Linear(features, width)
        self.last = torch.nn.Linear(width, nodes[0] * nodes[1])
        self.size = round(sum(w.numel() for w in self.parameters()), -3)

    def forward(self, features, coordinates):
        return self.last(self.first(features).tanh()).unflatten(1, self.nodes) / 10

    def train(self, mode=True):
        self.epoch += mode
        if mode and self.epoch == 3:
            self.in_third_epoch()
        return super().train(mode)

class Gated(Plain):
    def in_third_epoch(self):
        while self.size == 8000 and pathlib.Path(GATE).exists():
            time.sleep(0.1)

class Flushing(Plain):
    def in_third_epoch(self):  # a search's worker has by then run its last trial in ONNX Runtime
        assert (torch.tensor(1e-30) * 1e-10).item() == 0, "denormal numbers are not flushed"

class Faulty(Plain):
    def in_third_epoch(self):
        if self.size == 3000:
            self.last.bias.data += float("nan")
        if self.size == 4000:
            torch.empty(1 << 58)
        if self.size == 5000:
            os.kill(os.getpid(), 9)
        if self.size == 6000:
            raise KeyError("<b>a slip</b>")
"""


@pytest.fixture(scope="session")
def ood(cluster, workspace):
    return pf.generate("ood", 200, seed=4, out=workspace / "study-ood", grid=SMALL_GRID)


@pytest.fixture
def study_file(dataset, ood, tmp_path, monkeypatch):
    """Writes a study, in a workspace of its own, beside a module of misbehaving networks."""
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "home"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "networks.py").write_text(f"GATE = {str(tmp_path / 'gate')!r}\n{NETWORKS}")

    def write(text, name="study"):
        folders = f"data = {json.dumps(dataset.folder.path)}\nood = {json.dumps(ood.folder.path)}\n"
        (file := tmp_path / f"{name}.toml").write_text(folders + text)
        return file

    yield write
    sys.modules.pop("networks", None)
