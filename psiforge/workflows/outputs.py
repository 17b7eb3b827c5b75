"""Where results go when the user does not say."""

import hashlib
import json
from typing import Any

from factory.storage import Location, PathLike
from factory.workspace import workspace


def output_folder(
    out: PathLike | Location | None, group: str, name: str, plan: dict[str, Any]
) -> Location:
    """By default, a name that is the same for the same plan, so that a command can continue."""
    digest = hashlib.sha256(json.dumps(plan).encode()).hexdigest()[:8]
    return Location.of(workspace() / group / f"{name}-{digest}" if out is None else out)
