"""Exports the error checks anew. Run it after any change to surrogates/checks."""

import onnx
import torch
from onnxscript.optimizer import optimize
from torch import Tensor, nn

from psiforge._src.deploy.checks import COLUMNS, FILES
from psiforge._src.deploy.runtimes.runtime import ESTIMATE, INPUT, OUTPUTS
from psiforge._src.deploy.targets.onnx_export import export_module
from psiforge._src.factory.problems import PROBLEMS
from psiforge._src.surrogates.checks import CHECKS
from psiforge._src.surrogates.inputs.families import tensors_of
from psiforge._src.surrogates.inputs.spec import InputSpec

_GRID = (33, 41)  # a coarse one, so that the exports hold the sharpening too
_LARGEST_CONSTANT = 100_000


class _OfRows(nn.Module):
    def __init__(self, kind: str) -> None:
        super().__init__()
        problem = PROBLEMS["shapes" if kind == "shapes" else "parametric"]
        fixed = {"hollow": 0.0} if kind == "plain" else {}
        self.spec = InputSpec(problem, COLUMNS[kind], fixed, {}, list(_GRID))
        self.check = CHECKS[kind](self.spec)

    def forward(
        self, parameters: Tensor, psi: Tensor, in_range: Tensor, grid_x: Tensor, grid_y: Tensor
    ) -> tuple[Tensor, Tensor]:
        arguments = tensors_of(self.spec, parameters), psi, in_range
        lines = {"grid_x": grid_x, "grid_y": grid_y}
        return torch.func.functional_call(self.check, lines, arguments)


def main() -> None:
    cases, nR, nZ = (torch.export.Dim(name, min=2) for name in ("cases", "nR", "nZ"))
    same = {0: torch.export.Dim.DYNAMIC}
    for kind, file in FILES.items():
        inputs = {
            INPUT: (torch.ones(5, len(COLUMNS[kind])), {0: cases}),
            OUTPUTS[0]: (torch.ones(5, *_GRID), same | {1: nR, 2: nZ}),
            OUTPUTS[1]: (torch.ones(5, dtype=torch.bool), same),
            "grid_x": (torch.zeros(_GRID[0]), same),
            "grid_y": (torch.zeros(_GRID[1]), same),
        }
        graph = export_module(_OfRows(kind).eval(), inputs, ("good", ESTIMATE))
        # The exporter leaves large constants for each load to work out.
        folded = optimize(onnx.load_from_string(graph), input_size_limit=_LARGEST_CONSTANT)
        file.write_bytes(folded.SerializeToString())


if __name__ == "__main__":
    main()
