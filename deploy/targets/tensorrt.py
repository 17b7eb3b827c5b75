"""A TensorRT engine, which is built from the ONNX graph."""

from typing import TYPE_CHECKING

from psiforge._base.errors import InputError
from psiforge._base.progress import announce
from psiforge._src.deploy.format.card import Artifact
from psiforge._src.deploy.format.files import GRAPH, ModelFiles
from psiforge._src.deploy.outputs.selection import Selection
from psiforge._src.deploy.runtimes.runtime import Runtime, UnavailableError
from psiforge._src.deploy.targets.onnx import Onnx
from psiforge._src.deploy.targets.target import Definition, Target, TimedRuntimes
from psiforge._src.surrogates.encodings.traits import ENCODINGS

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.surrogate import Surrogate


class TensorRt(Target):
    """Native code for one kind of NVIDIA GPU. One built without that GPU is checked on loading."""

    name, file = "tensorrt", "model.engine"

    def export(self, files: ModelFiles, definition: Definition, precision: str) -> ModelFiles:
        import torch

        from psiforge._src.deploy.targets.tensorrt_export import choose_library

        choose_library()  # a missing library is reported before a graph is exported in vain
        files = self._with_engine(Onnx().export(files, definition, precision))
        try:
            return self.verified(files)
        except UnavailableError as error:
            if torch.cuda.is_available():
                announce(f"The engine was built, but could not be checked here. {error}")
            return files

    def export_outputs(
        self,
        files: ModelFiles,
        definition: Definition,
        selection: Selection,
        name: str | None = None,
    ) -> ModelFiles:
        """The graph is checked. Only the user's program runs the engine, which stays unverified."""
        from psiforge._src.deploy.targets.tensorrt_export import choose_library

        choose_library()
        return self._with_engine(Onnx().export_outputs(files, definition, selection), selection)

    def open(self, files: ModelFiles) -> Runtime:
        engine = self.stored(files)
        if files.artifacts[self.name].has_chosen_outputs:
            raise InputError(
                "This engine gives chosen outputs, and load runs one that gives the map. Deploy "
                "the model without outputs, or open model.engine with TensorRT itself."
            )
        from psiforge._src.deploy.runtimes.tensorrt import TensorRtRuntime

        return TensorRtRuntime(engine, files.artifacts[self.name]["library"], files.spec)

    def checks_error(self, files: ModelFiles) -> bool:
        return files.checked  # an engine of format 1 can't have the check joined to it

    def variant(self, record: Artifact) -> str:
        return "-".join([record.target_gpu, *(record.outputs or ())])

    def timed_runtimes(self, files: ModelFiles, surrogate: "Surrogate | None") -> TimedRuntimes:
        from psiforge._src.deploy.runtimes.cuda import require_gpu

        def build_and_open() -> Runtime:
            require_gpu(self.name)
            return self.open(self._with_engine(files))

        return {"tensorrt, GPU": build_and_open}

    def _with_engine(self, files: ModelFiles, selection: Selection | None = None) -> ModelFiles:
        from psiforge._src.deploy.targets import tensorrt_export as builder

        trt, graph = builder.choose_library(), files.card.onnx
        return self.added(
            files,
            {self.file: builder.build_engine(trt, files.content[GRAPH], files.encoding)},
            graph.precision,
            selection,
            libraries=graph.libraries | {trt.__name__: trt.__version__},
            library=trt.__name__,
            target_gpu=builder.target_gpu(trt),
            largest_batch=ENCODINGS[files.encoding].engine_cases,
        )
