"""The kinds of artifact that the torch definition becomes. Reading the table imports no torch."""

from psiforge._base.checks import check_choice
from psiforge._src.deploy.runtimes.backend import Backend, CompiledTorch
from psiforge._src.deploy.targets.c import C
from psiforge._src.deploy.targets.onnx import Onnx
from psiforge._src.deploy.targets.target import Target
from psiforge._src.deploy.targets.tensorrt import TensorRt
from psiforge._src.deploy.targets.torchscript import TorchScript

DEFAULT_TARGET = Onnx()
TARGETS: dict[str, Target] = {
    each.name: each for each in (DEFAULT_TARGET, TorchScript(), TensorRt(), C())
}
# What the argument `runtime` of `load` may name.
BACKENDS: dict[str, Backend] = {
    each.name: each for each in (*(t for t in TARGETS.values() if t.loadable), CompiledTorch())
}


def find_target(name: str) -> Target:
    """The target of that name. Raises InputError if there is none."""
    check_choice("target", name, tuple(TARGETS))
    return TARGETS[name]


def find_backend(name: str) -> Backend:
    """The runtime of that name. Raises InputError if there is none."""
    check_choice("runtime", name, tuple(BACKENDS))
    return BACKENDS[name]
