"""The operations that differ between a disk and an object store."""

from abc import ABC, abstractmethod
from typing import BinaryIO

import pyarrow as pa
from pyarrow import fs

type Content = bytes | memoryview | pa.Buffer


class Entry(ABC):
    """A path, at which there may be a file, a folder or nothing.

    A file is written under a temporary path beside it, `partial`, and then takes its own.
    """

    @abstractmethod
    def real_path(self) -> str:
        """The path with every symbolic link followed."""

    @abstractmethod
    def info(self) -> fs.FileInfo:
        """The type, the size and the time of the last change of what is there."""

    @abstractmethod
    def names(self) -> list[str]:
        """The entries of this folder. A store may leave out the folders among them."""

    @abstractmethod
    def all_names(self) -> list[str]:
        """The entries with every folder. This may cost a listing of all that lies below."""

    @abstractmethod
    def sizes(self) -> dict[str, int | None]:
        """The bytes of each file in this folder, and None for a folder."""

    @abstractmethod
    def read_bytes(self, most: int | None) -> bytes:
        """The file's content, or at most that many bytes of it."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """A seekable stream of the file's content."""

    @abstractmethod
    def obstacle(self) -> str | None:
        """Why a new file must not take the place of what is there, if anything forbids it."""

    @abstractmethod
    def write_bytes(self, content: Content, partial: str) -> None:
        """Give the file this content, or leave it as it was."""

    @abstractmethod
    def new_draft(self, partial: str) -> BinaryIO:
        """An empty file on this machine. Its `name` is its path."""

    @abstractmethod
    def publish(self, draft: str, partial: str) -> None:
        """Move a finished draft into place. The draft remains if that fails."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the file, or the folder with all that it holds."""
