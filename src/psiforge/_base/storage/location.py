"""Files and folders, local or behind a URI, that are never seen half-written."""

import json
import os
import posixpath
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, urlencode

import pyarrow as pa
from pyarrow import fs

from psiforge._base.checks import unique_keys
from psiforge._base.errors import InputError, ServiceError
from psiforge._base.progress import announce
from psiforge._base.storage.disk import DiskEntry, absolute_path
from psiforge._base.storage.entry import Content, Entry
from psiforge._base.storage.object_store import StoreEntry, look_up
from psiforge._base.storage.retry import is_throttling
from psiforge._base.storage.workspace import check_lasting

PathLike = str | os.PathLike[str]

PARTIAL = ".partial-"  # readers of Parquet folders skip names that start with a dot
_PUBLIC_OPTIONS = ("endpoint_override", "scheme", "region")  # others may be secret
_GCS_RETRY_SECONDS = 10  # its client would otherwise try again for 15 minutes, and say nothing


@dataclass(frozen=True)
class Location:
    """A path on this machine or in an object store, with the name by which messages call it."""

    filesystem: fs.FileSystem = field(repr=False)
    path: str
    label: str  # for messages; a URI's credentials are not in it
    options: str = ""  # the part of a URI from its question mark on, without secrets

    @classmethod
    def of(cls, where: "PathLike | Location") -> "Location":
        """The location of a path or a URI. A store that cannot be reached is an error at once."""
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), absolute_path(os.path.expanduser(text)), text)
        scheme = text.partition("://")[0]
        if scheme in ("gs", "gcs") and "retry_limit_seconds=" not in text:
            text += f"{'&' if '?' in text else '?'}retry_limit_seconds={_GCS_RETRY_SECONDS}"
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
            look_up(filesystem, path)  # Later, a wrong address would pass for an outage.
        except OSError as error:
            if not is_throttling(error):
                raise ServiceError(
                    f"Cannot reach {location}: {error}. Check the store's address and the "
                    "credentials."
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
        """A hash of the file's name, for its lock and drafts, which `*.parquet` must not match."""
        return f"{zlib.crc32(os.fsencode(self.name)):08x}"

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def _entry(self) -> Entry:
        if self.is_local:
            return DiskEntry(self.path)
        return StoreEntry(self.filesystem, self.path, str(self))

    def at(self, path: str) -> "Location":
        """The location of another absolute path, on the same disk or in the same store."""
        scheme = "" if self.is_local else f"{self.label.partition('://')[0]}://"
        return replace(self, path=path, label=scheme + path)

    def locate(self, path: str) -> "Location":
        """A path or a URI that a file in this folder gives. A relative path starts here."""
        return Location.of(path) if "://" in path or path.startswith(("/", "~")) else self / path

    def resolved(self) -> "Location":
        """Where this leads once every symbolic link is followed. Messages keep the user's name."""
        return replace(self, path=self._entry.real_path())

    def is_same(self, other: "Location") -> bool:
        """Whether writing one would replace the other."""
        return self.is_local == other.is_local and self.resolved().path == other.resolved().path

    def info(self) -> fs.FileInfo:
        return self._entry.info()

    def is_file(self) -> bool:
        return bool(self.info().type == fs.FileType.File)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def sizes(self) -> dict[str, int | None]:
        """The bytes of each file in this folder, and None for a folder."""
        return self._entry.sizes()

    def names(self) -> list[str]:
        """The entries of this folder. A store may leave out the folders among them."""
        return sorted(self._entry.names())

    def all_names(self) -> list[str]:
        """The entries with every folder. This may cost a listing of all that lies below."""
        return sorted(self._entry.all_names())

    def open(self) -> BinaryIO:
        """A seekable stream of this file's content."""
        return self._entry.open()

    def read_bytes(self, most: int | None = None) -> bytes:
        if not self.is_file():
            raise InputError(f"There is no file {self}. Check the path.")
        return self._entry.read_bytes(most)

    def read_json(self) -> Any:
        content = self.read_bytes()
        try:
            return json.loads(content, object_pairs_hook=unique_keys)
        except ValueError as error:
            raise InputError(f"{self} is not valid JSON: {str(error).rstrip('.')}.") from None

    def check_lasting(self) -> None:
        """Refuse a path in a Ray job's working directory, which is deleted when the job ends."""
        if self.is_local:
            check_lasting(self.path, self.label)

    def obstacle(self) -> str | None:
        """Why a new file must not take the place of what is here, if anything forbids it."""
        return self._entry.obstacle()

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """A stream whose content takes this name only if the block completes.

        The content goes to a draft on this machine. If the finished draft cannot be put in place,
        it is kept, and the error says where.
        """
        with self._failing_plainly():
            partial = self._partial_path()
            stream = self._entry.new_draft(partial)
            try:
                with stream:
                    yield stream
            except BaseException:
                DiskEntry(stream.name).delete()
                raise
        kept = f"The finished file is kept as {stream.name}."
        try:
            with self._failing_plainly():
                self._entry.publish(stream.name, partial)
        except ServiceError as error:
            raise ServiceError(f"{error} {kept}") from None
        except KeyboardInterrupt:
            if os.path.exists(stream.name):
                announce(kept)
            raise

    def write_bytes(self, content: Content) -> None:
        with self._failing_plainly():
            self._entry.write_bytes(content, self._partial_path())

    def write_json(self, content: Any) -> None:
        self.write_bytes(json.dumps(content, indent=1).encode() + b"\n")

    def delete(self) -> None:
        self._entry.delete()

    def delete_partial_files(self, tag: str = "") -> None:
        """Clear what killed writers left in this folder, or only of the file with that tag."""
        for name in self.names():
            if name.startswith(PARTIAL + tag):
                (self / name).delete()

    def _partial_path(self) -> str:
        """A new temporary path beside the file that this one leads to, if it may be replaced."""
        self.check_lasting()
        if obstacle := self.obstacle():
            raise ServiceError(f"Cannot write {self}: {obstacle}.")
        target = self.resolved()
        return (target.parent / f"{PARTIAL}{target.tag}-{uuid.uuid4().hex[:12]}").path

    @contextmanager
    def _failing_plainly(self) -> Iterator[None]:
        """Turn the system's error into a ServiceError that names this file."""
        try:
            yield
        except ServiceError:
            raise
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise ServiceError(f"Cannot write {self}: {cause}.") from None
