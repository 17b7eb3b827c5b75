"""Files behind a URI. Every request waits out an outage."""

import io
import os
import posixpath
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import fs

from psiforge._base.storage.entry import Content, Entry
from psiforge._base.storage.retry import retried

_BLOCK_BYTES = 1 << 20
_DENIED = "AWS Error ACCESS_DENIED"


def look_up(filesystem: fs.FileSystem, path: str) -> fs.FileInfo:
    """What is at a path. A role for `team/*` may not ask about `team` itself, but may list it."""
    try:
        return filesystem.get_file_info(path)
    except OSError as error:
        if _DENIED not in str(error):
            raise
    content = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
    return fs.FileInfo(path, fs.FileType.Directory if content else fs.FileType.NotFound)


@dataclass(frozen=True)
class StoreEntry(Entry):
    """An object, or a prefix of objects, in any file system of pyarrow's."""

    filesystem: fs.FileSystem
    path: str
    label: str

    def __str__(self) -> str:
        return self.label

    def real_path(self) -> str:
        return self.path

    @retried
    def info(self) -> fs.FileInfo:
        return look_up(self.filesystem, self.path)

    def names(self) -> list[str]:
        return list(self.sizes())

    def all_names(self) -> list[str]:
        # GCS lists a folder only if it has a marker, but it does list the files below it.
        paths = (posixpath.relpath(info.path, self.path) for info in self._list(recursive=True))
        return list({path.partition("/")[0] for path in paths} - {"."})

    def sizes(self) -> dict[str, int | None]:
        return {info.base_name: info.size for info in self._list(recursive=False)}

    @retried
    def read_bytes(self, most: int | None, offset: int = 0) -> bytes:
        with self.filesystem.open_input_file(self.path) as file:
            if offset and not file.closed:
                file.seek(offset)
            if file.closed:  # GCS's client gives no other sign that a download has failed.
                raise ConnectionError("the download did not start")
            return bytes(file.read(most))

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Blocks(self), _BLOCK_BYTES)

    def obstacle(self) -> str | None:
        return None

    def write_bytes(self, content: Content, partial: str) -> None:
        self._upload(lambda stream: stream.write(content), partial)

    def new_draft(self, partial: str) -> BinaryIO:
        # An upload that breaks can't be continued, so the content must be at hand to send again.
        handle, path = tempfile.mkstemp(posixpath.splitext(self.path)[1], "psiforge-")
        return open(path, "wb", opener=lambda *_: handle)

    def publish(self, draft: str, partial: str) -> None:
        def send(stream: pa.NativeFile) -> None:
            with open(draft, "rb") as file:
                while block := file.read(_BLOCK_BYTES):
                    stream.write(block)

        self._upload(send, partial)
        os.unlink(draft)

    @retried
    def delete(self) -> None:
        is_folder = self.info().type == fs.FileType.Directory
        with suppress(FileNotFoundError):
            if is_folder:
                self._delete_folder()
            else:
                self.filesystem.delete_file(self.path)

    def _delete_folder(self) -> None:
        """Delete a prefix, object by object if the role may not delete in bulk, as on SeaweedFS."""
        try:
            self.filesystem.delete_dir(self.path)
        except OSError as error:
            if _DENIED not in str(error):
                raise
            for info in self._list(recursive=False):
                replace(self, path=info.path).delete()
            self.filesystem.delete_dir(self.path)

    @retried
    def _list(self, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return self.filesystem.get_file_info(selector)

    @retried
    def _upload(self, send: Callable[[pa.NativeFile], object], partial: str) -> None:
        """Upload under a temporary name, and then move the object, which makes it appear whole.

        A direct upload would not do, since pyarrow completes one that is interrupted.
        """
        try:
            with self.filesystem.open_output_stream(partial, compression=None) as stream:
                send(stream)
            self.filesystem.move(partial, self.path)
        except BaseException:
            with suppress(OSError):
                self.filesystem.delete_file(partial)
            raise


class _Blocks(io.RawIOBase):
    """An object that is read with a new request for each block, and so survives an outage."""

    def __init__(self, entry: StoreEntry) -> None:
        self._entry, self._size, self._position = entry, entry.info().size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), self._size - self._position)
        block = self._entry.read_bytes(wanted, self._position) if wanted > 0 else b""
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)
