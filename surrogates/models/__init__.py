"""One file an architecture. Their names are known without importing torch."""

import pkgutil
from typing import TYPE_CHECKING

from factory.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from surrogates.models.architecture import Architecture

ARCHITECTURES = {"spectral": "surrogates.models.spectral:Spectral"}


def check_architecture(name: str) -> None:
    if name not in ARCHITECTURES:
        raise InputError(f"The architecture {name!r} must be one of: {', '.join(ARCHITECTURES)}.")


def build_architecture(name: str, bounds: "Tensor") -> "Architecture":
    check_architecture(name)
    return pkgutil.resolve_name(ARCHITECTURES[name])(bounds)
