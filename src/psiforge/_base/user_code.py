"""Finding a user's own class or function by its name."""

import os
import pkgutil
import sys
from typing import Any

from psiforge._base.errors import InputError


def imported(name: str, kind: str) -> Any:
    """The object at package:name. `kind` says what it is, for the error."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # as `python -m` would have
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the {kind} {name}: {error}. Give it as package:name, and install that "
            "package or run from the folder above it."
        ) from None
