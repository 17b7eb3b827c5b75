"""A model's graph as machine code, which `flux` runs."""

from collections.abc import Sequence

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._src.deploy.compiler.native import NativeProgram
from psiforge._src.deploy.compiler.onnx_file import UnsupportedError
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.format.reference_outputs import TOLERANCES
from psiforge._src.deploy.outputs.output_graph import OutputGraph
from psiforge._src.deploy.outputs.selection import MAP
from psiforge._src.deploy.runtimes.runtime import InPlaceRuntime


class NativeRuntime(InPlaceRuntime):
    gives_estimates = True

    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files.spec)
        graph = OutputGraph.of(files, MAP)
        results = graph.outputs | {"flag": graph.flag, "estimate": graph.estimate}
        self._program = NativeProgram(graph.row, results)

    def _fill(self, rows: Floats, psi: Floats) -> Sequence[np.ndarray]:
        flags, estimates = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
        self._program.fill(rows, psi, flags, estimates)
        return psi, flags.astype(np.bool_), estimates


def native_runtime(files: ModelFiles) -> NativeRuntime | None:
    """None if the compiler can't translate the graph, or misses the model's stored answers."""
    try:
        runtime = NativeRuntime(files)
    except UnsupportedError:
        return None
    return runtime if files.answers.errors_of(runtime).max() <= TOLERANCES["float32"] else None
