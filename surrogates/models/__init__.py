"""One file an architecture. Their names are known without importing torch."""

import pkgutil
import re
from typing import TYPE_CHECKING

from psiforge._base.errors import InputError
from psiforge._base.user_code import imported

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.architecture import Architecture

ARCHITECTURES = {
    "spectral": "psiforge._src.surrogates.models.spectral:Spectral",
    "mlp": "psiforge._src.surrogates.models.mlp:MLP",
    "cnn": "psiforge._src.surrogates.models.cnn:CNN",
    "fno": "psiforge._src.surrogates.models.fno:FNO",
    "kan": "psiforge._src.surrogates.models.kan:KAN",
    "transformer": "psiforge._src.surrogates.models.transformer:Transformer",
}


def architecture_name(architecture: "str | type[Architecture]") -> str:
    """The name of one of our architectures, or package:Class for a user's own."""
    if isinstance(architecture, type):
        architecture = f"{architecture.__module__}:{architecture.__name__}"
    name = {path: ours for ours, path in ARCHITECTURES.items()}.get(text := str(architecture), text)
    if name not in ARCHITECTURES and not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        raise InputError(
            f"The architecture {name!r} must be one of: {', '.join(ARCHITECTURES)}; "
            "or a class of your own, as in mypackage:Net."
        )
    return name


def registered_name(name: str) -> str:
    """An architecture's name for MLflow and for folders, which take no colon."""
    return re.sub(r"[^\w.]", ".", name)


def find_architecture(architecture: "str | type[Architecture]") -> "type[Architecture]":
    """This imports what it is given, so never give it a name from a model's card unchecked."""
    from psiforge._src.surrogates.models.architecture import Architecture

    name = architecture_name(architecture)
    if isinstance(architecture, type):
        found: object = architecture
    elif name in ARCHITECTURES:
        found = pkgutil.resolve_name(ARCHITECTURES[name])
    else:
        found = imported(name, "architecture")
    if not (isinstance(found, type) and issubclass(found, Architecture)):
        raise InputError(f"{name} must be a subclass of psiforge.Architecture.")
    return found
