"""Files and folders, local or behind a URI, that are never seen half-written."""

import json
import os
import posixpath
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

import pyarrow as pa
from pyarrow import fs

from factory.errors import InputError, ServiceError
from factory.outages import is_outage, patient
from factory.workspace import check_lasting

PathLike = str | os.PathLike[str]

PARTIAL = ".partial-"  # readers of Parquet folders skip names that start with a dot
_PUBLIC_OPTIONS = ("endpoint_override", "scheme", "region")  # others may be secret


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem = field(repr=False)
    path: str
    label: str  # for messages; a URI's credentials are not in it
    options: str = ""  # of a URI, from its question mark on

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
        query = [pair for pair in parse_qsl(text.partition("?")[2]) if pair[0] in _PUBLIC_OPTIONS]
        options = f"?{urlencode(query, safe=':')}" if query else ""
        location = cls(filesystem, path, f"{scheme}://{path}", options)
        try:
            filesystem.get_file_info(path)  # so that a wrong address is not taken for an outage
        except OSError as error:
            raise ServiceError(
                f"Cannot reach {location}: {error}. Check the store's address and the credentials."
            ) from None
        return location

    def __str__(self) -> str:
        return self.label + self.options

    def __truediv__(self, name: str) -> "Location":
        path, label = (posixpath.join(each, name) for each in (self.path, self.label))
        return replace(self, path=path, label=label)

    @property
    def parent(self) -> "Location":
        path, label = map(posixpath.dirname, (self.path, self.label))
        return replace(self, path=path, label=label or ".")

    @property
    def name(self) -> str:
        return posixpath.basename(self.path.rstrip("/"))

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.name)[0]

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.path)[1].lower()

    @property
    def tag(self) -> str:
        """Stands for this file in the names of its lock and drafts, which `*.parquet` must miss."""
        return f"{zlib.crc32(os.fsencode(self.name)):08x}"

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @patient
    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def is_file(self) -> bool:
        return bool(self.info().type == fs.FileType.File)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    @patient
    def sizes(self) -> dict[str, int | None]:
        """The bytes of each file in this folder, and None for each folder."""
        selector = fs.FileSelector(self.path, allow_not_found=True)
        return {info.base_name: info.size for info in self.filesystem.get_file_info(selector)}

    def names(self) -> list[str]:
        return sorted(self.sizes())

    @patient
    def read_bytes(self, most: int | None = None) -> bytes:
        if not self.is_file():
            raise InputError(f"There is no file {self}. Check the path.")
        with self.filesystem.open_input_file(self.path) as file:
            return bytes(file.read(most))

    def read_json(self) -> Any:
        try:
            return json.loads(self.read_bytes())
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{self} is not valid JSON: {error}.") from None

    def check_lasting(self) -> None:
        if self.is_local:
            check_lasting(self.path, self.label)

    @contextmanager
    def writing(self) -> Iterator[pa.NativeFile]:
        """A stream whose content takes this name only if the block completes.

        An object store moves by a copy, which also appears all at once. A direct upload would not
        do, since pyarrow completes one that is interrupted.
        """
        self.check_lasting()
        partial = self.parent / f"{PARTIAL}{self.tag}-{uuid.uuid4().hex[:12]}"
        try:
            if self.is_local:
                self.filesystem.create_dir(self.parent.path)
            with self.filesystem.open_output_stream(partial.path, compression=None) as stream:
                yield stream
            self.filesystem.move(partial.path, self.path)
        except BaseException as error:
            with suppress(OSError):
                self.filesystem.delete_file(partial.path)
            if isinstance(error, OSError) and not is_outage(error):
                cause = os.strerror(error.errno) if error.errno else error
                raise ServiceError(f"Cannot write {self}: {cause}.") from None
            raise

    @patient
    def write_bytes(self, content: bytes | memoryview | pa.Buffer) -> None:
        with self.writing() as stream:
            stream.write(content)

    def write_json(self, content: Any) -> None:
        self.write_bytes(json.dumps(content, indent=1).encode() + b"\n")

    @patient
    def delete(self) -> None:
        with suppress(FileNotFoundError):
            (self.filesystem.delete_dir if self.is_folder() else self.filesystem.delete_file)(
                self.path
            )

    def delete_partial_files(self, tag: str = "") -> None:
        """Clear what killed writers left in this folder, or only of the file with that tag."""
        for name in self.names():
            if name.startswith(PARTIAL + tag):
                (self / name).delete()
