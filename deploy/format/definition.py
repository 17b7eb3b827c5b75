"""A stored model's torch definition."""

from copy import deepcopy

import safetensors.torch
from torch import Tensor, nn

from psiforge._base.errors import InputError
from psiforge._src.deploy.format.files import WEIGHTS, ModelFiles
from psiforge._src.deploy.runtimes.torch import TorchRuntime
from psiforge._src.surrogates.models import ARCHITECTURES, find_architecture
from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.surrogate import ModelConfig, Surrogate


def restore(files: ModelFiles, architecture: str | type[Architecture] | None = None) -> Surrogate:
    """A user's own class must be given again, since a card must not choose what is imported."""
    name = files.card.architecture
    if architecture is None and name not in ARCHITECTURES:
        raise InputError(
            f"This needs the model's class, which is never imported on a card's word. If you trust "
            f"it, add --architecture {name}, or in Python architecture={name!r}."
        )
    found = find_architecture(architecture or name)
    config = ModelConfig(found, files.card.width, files.encoding, files.spec, files.task)
    try:
        surrogate = config.build(safetensors.torch.load(files.content[WEIGHTS]))
    except RuntimeError:
        raise InputError(
            f"The weights do not fit {found.__name__}. Give {name} as it was in training."
        ) from None
    files.answers.require(on_cpu(surrogate), "float32", f"{found.__name__} in torch", InputError)
    return surrogate.requires_grad_(False)


def on_cpu(surrogate: Surrogate) -> TorchRuntime:
    spec, encoding = surrogate.spec, surrogate.config.encoding
    return TorchRuntime(surrogate.with_estimates, spec, encoding, gives_estimates=True)


class _Half(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network.half()

    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        return self.network(features.half(), coordinates.half()).float()


def in_precision(surrogate: Surrogate, precision: str) -> Surrogate:
    """Only the network is rounded: float16 can't hold a current in amperes."""
    if precision == "float16":
        surrogate = deepcopy(surrogate)
        surrogate.add_module("network", _Half(surrogate.network).eval())
    return surrogate
