"""The ONNX graph, which every model has from its training on."""

from functools import partial
from typing import TYPE_CHECKING

from psiforge._src.deploy.format.files import GRAPH, WHOLE_GRAPH, ModelFiles
from psiforge._src.deploy.format.migration import checked_graph
from psiforge._src.deploy.outputs.selection import MAP, Selection
from psiforge._src.deploy.runtimes.onnx import OnnxRuntime, open_session
from psiforge._src.deploy.runtimes.runtime import INPUT, OUTPUTS
from psiforge._src.deploy.targets.target import Definition, Target, TimedRuntimes

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.surrogate import Surrogate


class Onnx(Target):
    """One graph, with the encoding, the decoding and the error check, for ONNX Runtime."""

    name, file = "onnx", GRAPH
    libraries = ("torch", "onnx", "onnxruntime")
    needs_deployment = False

    def export(self, files: ModelFiles, definition: Definition, precision: str) -> ModelFiles:
        from psiforge._src.deploy.targets.onnx_metadata import with_metadata  # onnx is slow too

        # A graph that is there already spares a user from giving their own class again.
        if self.name in files.artifacts and self.precision(files) == precision:
            graph = with_metadata(files.graph, files.spec, MAP)
            return files.with_artifact(self.name, files.card.onnx, {self.file: graph})
        from psiforge._src.deploy.targets.onnx_export import export_graph  # torch is slow to import

        graph = with_metadata(export_graph(surrogate := definition(), precision), files.spec, MAP)
        return self.verified(self.added(files, {self.file: graph}, precision), surrogate)

    def export_outputs(
        self,
        files: ModelFiles,
        definition: Definition,
        selection: Selection,
        name: str | None = None,
    ) -> ModelFiles:
        from psiforge._src.deploy.compiler.to_onnx import onnx_model
        from psiforge._src.deploy.targets.onnx_metadata import with_metadata

        reference = self.reference(files, definition, selection)
        row, _, outputs, flag, _ = reference.graph
        graph = with_metadata(onnx_model(row, outputs, {OUTPUTS[1]: flag}), files.spec, selection)
        session = open_session(graph)
        content = {self.file: graph, WHOLE_GRAPH: files.graph}
        files = self.added(files, content, "float32", selection, map=files.card.onnx)
        measured = reference.timed(lambda rows: session.run(None, {INPUT: rows}), self.file)
        return files.with_artifact(self.name, files.card.onnx | measured)

    def open(self, files: ModelFiles, device: str = "cpu") -> OnnxRuntime:
        return OnnxRuntime(checked_graph(files), files.spec, files.encoding, device)

    def timed_runtimes(self, files: ModelFiles, surrogate: "Surrogate | None") -> TimedRuntimes:
        return {"onnx": partial(self.open, files), "onnx, GPU": partial(self.open, files, "cuda")}
