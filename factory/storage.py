"""Files and folders, local or behind a URI, that are never seen half-written."""

import json
import os
import posixpath
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyarrow import fs

from factory.errors import InputError

PathLike = str | os.PathLike[str]

_PLAN = "_plan.json"
_PARTIAL = ".partial-"  # readers of Parquet folders skip names that start with a dot


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str
    label: str  # for messages; a URI's credentials are not in it

    @classmethod
    def of(cls, where: "PathLike | Location") -> "Location":
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(text)), text)
        scheme = text.partition("://")[0]
        try:
            filesystem, path = fs.FileSystem.from_uri(text)
        except pa.ArrowException:
            raise InputError(
                f"Cannot open this {scheme}:// address. Give a path, or a URI that pyarrow knows."
            ) from None
        return cls(filesystem, path, f"{scheme}://{path}")

    def __str__(self) -> str:
        return self.label

    def __truediv__(self, name: str) -> "Location":
        return Location(
            self.filesystem, posixpath.join(self.path, name), posixpath.join(self.label, name)
        )

    @property
    def parent(self) -> "Location":
        return Location(
            self.filesystem, posixpath.dirname(self.path), posixpath.dirname(self.label) or "."
        )

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.path)[1].lower()

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def is_file(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type == fs.FileType.File)

    def is_folder(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type == fs.FileType.Directory)

    def names(self) -> list[str]:
        selector = fs.FileSelector(self.path, allow_not_found=True)
        return sorted(info.base_name for info in self.filesystem.get_file_info(selector))

    def read_bytes(self) -> bytes:
        if not self.is_file():
            raise InputError(f"There is no file {self}. Check the path.")
        with self.filesystem.open_input_file(self.path) as file:
            return bytes(file.read())

    def read_json(self) -> Any:
        try:
            return json.loads(self.read_bytes())
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{self} is not valid JSON: {error}.") from None

    @contextmanager
    def writing(self) -> Iterator[pa.NativeFile]:
        """A stream whose content takes this name only if the block completes."""
        self.filesystem.create_dir(self.parent.path)
        partial = self.parent / f"{_PARTIAL}{uuid.uuid4().hex}"
        try:
            with self.filesystem.open_output_stream(partial.path, compression=None) as stream:
                yield stream
            self.filesystem.move(partial.path, self.path)
        except BaseException:
            partial.delete()
            raise

    def write_bytes(self, content: bytes | memoryview | pa.Buffer) -> None:
        with self.writing() as stream:
            stream.write(content)

    def write_json(self, content: Any) -> None:
        self.write_bytes(json.dumps(content, indent=1).encode() + b"\n")

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            (self.filesystem.delete_dir if self.is_folder() else self.filesystem.delete_file)(
                self.path
            )

    def delete_partial_files(self) -> None:
        """Clear what killed writers left in this folder."""
        for name in self.names():
            if name.startswith(_PARTIAL):
                (self / name).delete()


def check_folder(folder: Location, plan: dict[str, Any]) -> None:
    """Refuse an output folder unless it is new, empty, or holds the work of this same plan."""
    remedy = "Nothing was changed. Choose another folder."
    existing = folder
    while folder.is_local and not os.path.exists(existing.path):
        existing = existing.parent
    if existing.is_file():
        raise InputError(f"{existing} is a file, not a folder. {remedy}")
    names = [name for name in folder.names() if not name.startswith(_PARTIAL)]
    if _PLAN in names:
        stored, plan = (folder / _PLAN).read_json(), json.loads(json.dumps(plan))
        differing = [key for key in plan if stored.get(key) != plan[key]]
        if differing:
            key = differing[0]
            detail = (
                f"another {key}"
                if isinstance(plan[key], dict)
                else f"{key} = {stored.get(key)}, not {plan[key]}"
            )
            raise InputError(f"{folder} holds work made with {detail}. {remedy}")
    elif names:
        raise InputError(f"{folder} holds other data, such as {names[0]}. {remedy}")


def claim_folder(folder: Location, plan: dict[str, Any]) -> None:
    """Mark a folder as this plan's, so that the same command can continue there."""
    check_folder(folder, plan)
    if not (folder / _PLAN).is_file():
        (folder / _PLAN).write_json(plan)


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
