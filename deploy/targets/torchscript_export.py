"""The torch definition as TorchScript, which checks itself wherever it is loaded."""

import io
import warnings
import zipfile

import torch
from torch import Tensor, nn

# The latest torch still has these functions, but no longer names them in torch.jit.
from torch.jit._script import script as compile_script
from torch.jit._serialization import load, save
from torch.jit._trace import trace

from psiforge._src.deploy.compiler.to_torch import TorchGraph
from psiforge._src.deploy.format.definition import in_precision
from psiforge._src.deploy.format.reference_outputs import TOLERANCES, ReferenceOutputs
from psiforge._src.deploy.outputs.output_graph import OutputGraph
from psiforge._src.surrogates.models.surrogate import Surrogate


class SelfChecking(nn.Module):
    """TorchScript runs no code on loading, so the first call makes the check."""

    rows: Tensor
    psi: Tensor
    in_range: Tensor
    borderline: Tensor

    def __init__(self, traced: nn.Module, answers: ReferenceOutputs, precision: str) -> None:
        super().__init__()
        self.traced, self.tolerance, self.checked = traced, TOLERANCES[precision], False
        for name in ("rows", "psi", "in_range"):
            self.register_buffer(name, torch.tensor(getattr(answers, name)))
        self.register_buffer("borderline", torch.tensor(answers.borderline(precision)))

    def forward(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        if not self.checked:
            psi, in_range = self.traced(self.rows)
            close = (psi - self.psi).norm(2, [1, 2]) <= self.tolerance * self.psi.norm(2, [1, 2])
            if not bool((close & ((in_range == self.in_range) | self.borderline)).all()):
                raise RuntimeError("This model misses its stored answers here. Is TF32 on?")
            self.checked = True
        return self.traced(parameters)


def export_script(surrogate: Surrogate, answers: ReferenceOutputs, precision: str) -> bytes:
    """The content of model.pt, which holds the answers that it checks itself against."""
    surrogate, file = in_precision(surrogate, precision), io.BytesIO()
    # A trace keeps cuDNN's setting. Its warnings are about fixed sizes, which the checks vary.
    with (
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
        warnings.catch_warnings(action="ignore"),
    ):
        rows = torch.ones(5, len(surrogate.spec.inputs))
        traced = trace(surrogate.requires_grad_(False), rows, check_trace=False)
        save(compile_script(SelfChecking(traced, answers, precision)), file)
    return _without_sources(file)


def export_outputs(graph: OutputGraph) -> bytes:
    """The content of a model.pt that gives a graph's outputs, and then its flag."""
    module, file = TorchGraph(graph.row, list(graph.outputs.values()), graph.flag), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # that TorchScript is deprecated
        save(trace(module, torch.ones(2, graph.row.size), check_trace=False), file)
    return _without_sources(file)


def load_script(script: bytes) -> nn.Module:
    """Open a script that this process has exported. Loading any other would run unknown code."""
    with warnings.catch_warnings(action="ignore"):  # that TorchScript is deprecated
        return load(io.BytesIO(script))


def _without_sources(file: io.BytesIO) -> bytes:
    """The archive without its debug records, whose stack traces hold the user's paths."""
    stripped = io.BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(stripped, "w") as target:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                target.writestr(name, source.read(name))
    return stripped.getvalue()
