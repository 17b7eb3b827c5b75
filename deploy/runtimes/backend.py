"""The interface of whatever opens a stored model, such as each `runtime` of `load`."""

from abc import ABC, abstractmethod

from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.runtimes.runtime import Runtime


class Backend(ABC):
    """A way to run a stored model. Its module imports no slow library until `open` is called."""

    name: str
    needs_deployment = False  # whether it runs files that only `deploy` adds to a model

    @abstractmethod
    def open(self, files: ModelFiles) -> Runtime:
        """Start the model.

        Raises:
            InputError: If the model lacks the files, or this machine the library or the GPU.
        """

    def precision(self, files: ModelFiles) -> str:
        """The precision in which it runs that model's network."""
        return "float32"

    def checks_error(self, files: ModelFiles) -> bool:
        """Whether its flag `in_range` holds the error check, and not only the trained range."""
        return True


class CompiledTorch(Backend):
    """The torch definition, compiled for a GPU."""

    name = "cuda"

    def open(self, files: ModelFiles) -> Runtime:
        from psiforge._src.deploy.format.definition import restore  # torch is slow to import
        from psiforge._src.deploy.runtimes.torch import TorchCudaRuntime

        return TorchCudaRuntime(restore(files), files.spec, compiled=True)
