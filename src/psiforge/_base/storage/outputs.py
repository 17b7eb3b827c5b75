"""What a command is given, and where its results go when the user does not say."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from psiforge._base.errors import InputError
from psiforge._base.storage.folders import plan_identity
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.protection import check_output_file, check_outside_work
from psiforge._base.storage.workspace import results_home, workspace

REPORT = "report.html"


def output_folder(
    out: PathLike | Location | None, group: str, name: str, plan: dict[str, Any]
) -> Location:
    """`out`, or else a folder that is named after the plan, so that a command can continue."""
    digest = hashlib.sha256(json.dumps(plan_identity(plan)).encode()).hexdigest()[:8]
    return folder_or_default(out, f"{group}/{name}-{digest}")


def folder_or_default(out: PathLike | Location | None, default: str) -> Location:
    """`out`, or else the folder of that name among the default outputs."""
    _check_workspace()
    return Location.of(results_home()) / default if out is None else Location.of(out)


def listed(given: Any, kind: str, most: int) -> list[Any]:
    """One thing or several as a list, which must have from 1 to `most` of that kind."""
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not 1 <= len(items) <= most:
        raise InputError(f"This takes 1 to {most} {kind}, not {len(items)}.")
    return items


def report_file(out: PathLike | Location, *inputs: Location) -> Location:
    """Where a report goes, if writing it there harms nothing."""
    _check_workspace()
    file = Location.of(out)
    if file.suffix not in (".html", ".htm") or file.is_folder():
        raise InputError(f"The report {file} must be a file that ends in .html.")
    check_output_file(file, *inputs)
    return file


def _check_workspace() -> None:
    """Logs and databases go to the workspace, wherever the output goes."""
    remedy = "Run the command from another folder, or set PSIFORGE_HOME to one."
    check_outside_work(Location.of(workspace()) / "logs", remedy)
