"""TorchScript, for programs that have torch or libtorch."""

from typing import TYPE_CHECKING

from psiforge._base.errors import ExportError
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.outputs.selection import Selection
from psiforge._src.deploy.runtimes.runtime import Runtime
from psiforge._src.deploy.targets.target import Definition, Target, TimedRuntimes

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.surrogate import Surrogate


class TorchScript(Target):
    """A traced module that checks itself in its first call, wherever it is loaded."""

    name, file = "torchscript", "model.pt"
    loadable = False  # opening TorchScript runs its code, so we open only what we just exported

    def export(self, files: ModelFiles, definition: Definition, precision: str) -> ModelFiles:
        import torch

        from psiforge._src.deploy.runtimes.torch import one_thread
        from psiforge._src.deploy.targets.torchscript_export import export_script

        surrogate = definition()
        with one_thread():
            script = export_script(surrogate, files.answers, precision)
            try:
                return self.verified(self.added(files, {self.file: script}, precision), surrogate)
            except torch.jit.Error as error:  # from the script's own check
                cause = str(error).splitlines()[-1]
                raise ExportError(f"The TorchScript is refused. {cause}") from None

    def export_outputs(
        self,
        files: ModelFiles,
        definition: Definition,
        selection: Selection,
        name: str | None = None,
    ) -> ModelFiles:
        import torch

        from psiforge._src.deploy.runtimes.torch import one_thread
        from psiforge._src.deploy.targets.torchscript_export import export_outputs, load_script

        reference = self.reference(files, definition, selection)
        module = load_script(script := export_outputs(reference.graph))
        files = self.added(files, {self.file: script}, "float32", selection)
        with one_thread():
            measured = reference.timed(
                lambda x: [*map(torch.Tensor.numpy, module(torch.tensor(x)))], self.file
            )
        return files.with_artifact(self.name, files.artifacts[self.name] | measured)

    def open(self, files: ModelFiles) -> Runtime:
        from psiforge._src.deploy.runtimes.torch import TorchRuntime
        from psiforge._src.deploy.targets.torchscript_export import load_script

        return TorchRuntime(load_script(self.stored(files)), files.spec, files.encoding)

    def timed_runtimes(self, files: ModelFiles, surrogate: "Surrogate | None") -> TimedRuntimes:
        from psiforge._src.deploy.runtimes.torch import TorchCudaRuntime
        from psiforge._src.deploy.targets.torchscript_export import export_script, load_script

        if surrogate is None:  # a stored script is never opened
            return {}
        script = export_script(surrogate, files.answers, "float32")
        return {
            "torchscript": lambda: self.open(self.added(files, {self.file: script}, "float32")),
            "torchscript, GPU": lambda: TorchCudaRuntime(load_script(script), files.spec),
        }
