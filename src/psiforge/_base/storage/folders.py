"""Output folders, which each belong to one plan, and the versions of what they hold."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from psiforge._base.errors import InputError
from psiforge._base.storage.location import PARTIAL, Location
from psiforge._base.storage.locks import LOCK, locked
from psiforge._base.storage.protection import PLAN, check_outside_work

_VERSION = "format_version"
_REMEDY = "Nothing was changed. Choose another folder."


def check_folder(folder: Location, plan: dict[str, Any]) -> None:
    """Refuse an output folder unless it is new, empty, or holds the work of this same plan."""
    folder.check_lasting()
    absent = _absent(folder)
    existing = absent[-1].parent if absent else folder
    if existing.is_file():
        raise InputError(f"{existing} is a file, not a folder. {_REMEDY}")
    check_outside_work(folder)
    names = _content(folder)
    if PLAN in names:
        _check_plan(folder, plan)
    elif names:
        raise InputError(f"{folder} holds other data, such as {names[0]}. {_REMEDY}")


@contextmanager
def claimed(folder: Location, plan: dict[str, Any]) -> Iterator[None]:
    """Keep other commands out of a folder, and mark it so that the same one can continue there.

    Input that is refused before any work is stored leaves the folder as it was.
    """
    check_folder(folder, plan)
    created = _absent(folder)
    try:
        with locked(folder, folder / LOCK):
            check_folder(folder, plan)  # a rival may have come and gone
            if not (folder / PLAN).is_file():
                (folder / PLAN).write_json(plan)
            elif _VERSION in plan and (folder / PLAN).read_json()[_VERSION] != plan[_VERSION]:
                raise InputError(
                    f"{folder} has an older format, which this psiforge reads but cannot add to. "
                    f"{_REMEDY}"
                )
            folder.delete_partial_files()
            try:
                yield
            except InputError:
                if _content(folder) == [PLAN]:
                    (folder / PLAN).delete()
                raise
    finally:
        with suppress(OSError):  # Removing stops at the first folder that is not empty.
            for each in created:
                os.rmdir(each.path)


def read_versioned(file: Location, kind: str, newest: int) -> dict[str, Any]:
    """Read a manifest or a card, and refuse one of another kind or of a newer format."""
    content = file.read_json()
    if not isinstance(content, dict) or content.get("kind") != kind:
        raise InputError(f"{file} does not describe a psiforge {kind}.")
    version = content.get(_VERSION)
    if type(version) is not int or version < 1:
        raise InputError(f"{file} is damaged: {_VERSION} = {version!r} must be 1 or more.")
    if version > newest:
        raise InputError(
            f"{file} has format version {version}, and this psiforge reads up to "
            f"version {newest}. Upgrade psiforge to open a newer {kind}."
        )
    return content


def plan_identity(plan: Any) -> Any:
    """A plan as JSON holds it, and with each format version set to 1.

    The same work then has the same identity in every release.
    """
    return json.loads(
        json.dumps(plan),
        object_hook=lambda part: part | {_VERSION: 1} if _VERSION in part else part,
    )


def _absent(folder: Location) -> list[Location]:
    """List a local folder and its parents, from the inside out, as far as they do not exist."""
    is_there = not folder.is_local or os.path.exists(folder.path)
    return [] if is_there else [folder, *_absent(folder.parent)]


def _content(folder: Location) -> list[str]:
    """The names in a folder, but for locks and drafts. It never looks emptier than it is."""

    def lasting(names: list[str]) -> list[str]:
        return [name for name in names if not name.startswith((PARTIAL, LOCK))]

    names = lasting(folder.names())
    return lasting(folder.all_names()) if names in ([], [PLAN]) else names


def _check_plan(folder: Location, plan: dict[str, Any]) -> None:
    stored = plan_identity((folder / PLAN).read_json())
    if not isinstance(stored, dict):
        raise InputError(f"{folder} holds other data, such as {PLAN}. {_REMEDY}")
    if _VERSION in plan and stored.get("kind") == plan["kind"]:
        read_versioned(folder / PLAN, plan["kind"], plan[_VERSION])
    for key, value in plan_identity(plan).items():
        if stored.get(key) == value:
            continue
        detail = f"{key} = {stored.get(key)}, not {value}"
        detail = f"another {key}" if isinstance(value, dict) else detail
        raise InputError(f"{folder} holds work made with {detail}. {_REMEDY}")
