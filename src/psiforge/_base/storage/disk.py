"""Files on this machine, through `os`, since pyarrow's file system takes only UTF-8 names."""

import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import pyarrow as pa
from pyarrow import fs

from psiforge._base.storage.entry import Content, Entry

_ABSENT = (FileNotFoundError, NotADirectoryError)
_TYPES = {stat.S_IFREG: fs.FileType.File, stat.S_IFDIR: fs.FileType.Directory}
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def absolute_path(text: str) -> str:
    """The absolute path of the file that the system would open, with the user's own last name."""
    # After a symbolic link, ".." leads to the parent of the link's target.
    before, up, after = f"{text}/".rpartition("/../")
    if up:
        text = os.path.join(os.path.realpath(before + up), after.lstrip("/"))
    return os.path.abspath(text)


@dataclass(frozen=True)
class DiskEntry(Entry):
    """A file that replaces another takes over its permissions, and the links that lead to it."""

    path: str

    def real_path(self) -> str:
        return os.path.realpath(self.path)

    def info(self) -> fs.FileInfo:
        if (status := self._status()) is None:
            return fs.FileInfo("", fs.FileType.NotFound)
        kind = _TYPES.get(stat.S_IFMT(status.st_mode), fs.FileType.Unknown)
        size = status.st_size if kind == fs.FileType.File else None
        return fs.FileInfo("", kind, size=size, mtime_ns=status.st_mtime_ns)

    def names(self) -> list[str]:
        try:
            return os.listdir(self.path)
        except _ABSENT:
            return []

    def all_names(self) -> list[str]:
        return self.names()

    def sizes(self) -> dict[str, int | None]:
        return {name: DiskEntry(f"{self.path}/{name}").info().size for name in self.names()}

    def read_bytes(self, most: int | None) -> bytes:
        with open(self.path, "rb") as file:
            return file.read(-1 if most is None else most)

    def open(self) -> BinaryIO:
        return pa.OSFile(os.fsencode(self.path))  # Parquet reads such a file without a copy.

    def obstacle(self) -> str | None:
        if (status := self._status()) is None:
            return None
        if not stat.S_ISREG(status.st_mode):
            return "it is not a regular file"
        # A rename asks only the folder's permission, and access() lets root write anything.
        is_writable = status.st_mode & _WRITABLE and os.access(self.path, os.W_OK)
        return None if is_writable else "it is write-protected"

    def write_bytes(self, content: Content, partial: str) -> None:
        try:
            with self.new_draft(partial) as stream:
                stream.write(content)
            self.publish(partial, partial)
        except BaseException:
            with suppress(OSError):
                os.unlink(partial)
            raise

    def new_draft(self, partial: str) -> BinaryIO:
        os.makedirs(os.path.dirname(partial), exist_ok=True)
        # What replaces a file stays private until it has that file's permissions.
        mode = 0o600 if self._status() else 0o666
        return open(partial, "xb", opener=lambda path, flags: os.open(path, flags, mode))

    def publish(self, draft: str, partial: str) -> None:
        if old := self._status():
            _copy_permissions(self.path, old, draft)
        os.replace(draft, self.real_path())

    def delete(self) -> None:
        is_folder = os.path.isdir(self.path) and not os.path.islink(self.path)
        with suppress(*_ABSENT):
            (shutil.rmtree if is_folder else os.unlink)(self.path)

    def _status(self) -> os.stat_result | None:
        try:
            return os.stat(self.path)
        except _ABSENT:
            return None


def _copy_permissions(source: str, old: os.stat_result, draft: str) -> None:
    """Give the draft the old file's group, owner, mode and access list, as far as we may."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):  # only root gives a file away, and only members to a group
            os.chown(draft, owner, group)
    with suppress(OSError):  # some file systems have no modes, or the old file has just gone
        shutil.copystat(source, draft)
        os.utime(draft)
        if os.stat(draft).st_gid != old.st_gid:  # our own group gets only what everybody had
            others = old.st_mode & stat.S_IRWXO
            os.chmod(draft, old.st_mode & stat.S_IRWXU | others << 3 | others)
