"""Output folders, which each belong to one plan, and the versions of what they hold."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from factory.errors import InputError
from factory.locks import LOCK, locked
from factory.storage import PARTIAL, Location

PLAN = "_plan.json"

_REMEDY = "Nothing was changed. Choose another folder."


def check_folder(folder: Location, plan: dict[str, Any]) -> None:
    """Refuse an output folder unless it is new, empty, or holds the work of this same plan."""
    folder.check_lasting()
    absent = _absent(folder)
    existing = absent[-1].parent if absent else folder
    if existing.is_file():
        raise InputError(f"{existing} is a file, not a folder. {_REMEDY}")
    names = _content(folder)
    if PLAN in names:
        _check_plan(folder, json.loads(json.dumps(plan)))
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
            folder.delete_partial_files()
            if not (folder / PLAN).is_file():
                (folder / PLAN).write_json(plan)
            try:
                yield
            except InputError:
                if _content(folder) == [PLAN]:
                    (folder / PLAN).delete()
                raise
    finally:
        with suppress(OSError):  # at the first that is not empty
            for each in created:
                os.rmdir(each.path)


def read_versioned(file: Location, kind: str, version: int) -> dict[str, Any]:
    """A manifest or card, if this release can read its format."""
    content = file.read_json()
    if not isinstance(content, dict) or content.get("kind") != kind:
        raise InputError(f"{file} does not describe a psiforge {kind}.")
    if content.get("format_version") != version:
        raise InputError(
            f"{file} has format version {content.get('format_version')}, and this psiforge reads "
            f"version {version}. Upgrade psiforge to open a newer {kind}."
        )
    return content


def _absent(folder: Location) -> list[Location]:
    """A local folder that does not exist, and each of its parents that does not."""
    is_there = not folder.is_local or os.path.exists(folder.path)
    return [] if is_there else [folder, *_absent(folder.parent)]


def _content(folder: Location) -> list[str]:
    return [name for name in folder.names() if not name.startswith((PARTIAL, LOCK))]


def _check_plan(folder: Location, plan: dict[str, Any]) -> None:
    stored = (folder / PLAN).read_json()
    for key, value in plan.items():
        if stored.get(key) == value:
            continue
        if key == "format_version":
            read_versioned(folder / PLAN, plan["kind"], value)
        detail = f"{key} = {stored.get(key)}, not {value}"
        detail = f"another {key}" if isinstance(value, dict) else detail
        raise InputError(f"{folder} holds work made with {detail}. {_REMEDY}")
