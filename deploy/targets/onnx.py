"""The ONNX graph, which every model has from its training on."""

from functools import partial
from typing import TYPE_CHECKING

from psiforge._src.deploy.format.files import GRAPH, ModelFiles
from psiforge._src.deploy.format.migration import checked_graph
from psiforge._src.deploy.runtimes.onnx import OnnxRuntime
from psiforge._src.deploy.targets.target import Definition, Target, TimedRuntimes

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.surrogate import Surrogate


class Onnx(Target):
    """One graph, with the encoding, the decoding and the error check, for ONNX Runtime."""

    name, file = "onnx", GRAPH
    libraries = ("torch", "onnx", "onnxruntime")
    needs_deployment = False

    def export(self, files: ModelFiles, definition: Definition, precision: str) -> ModelFiles:
        if self.name in files.artifacts and self.precision(files) == precision:
            return files  # so a user's own class is not needed again
        from psiforge._src.deploy.targets.onnx_export import export_graph  # torch is slow to import

        graph = export_graph(surrogate := definition(), precision)
        return self.verified(self.added(files, {self.file: graph}, precision), surrogate)

    def open(self, files: ModelFiles, device: str = "cpu") -> OnnxRuntime:
        return OnnxRuntime(checked_graph(files), files.spec, files.encoding, device)

    def timed_runtimes(self, files: ModelFiles, surrogate: "Surrogate | None") -> TimedRuntimes:
        return {"onnx": partial(self.open, files), "onnx, GPU": partial(self.open, files, "cuda")}
