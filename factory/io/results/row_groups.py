"""Joining Parquet files without decoding them.

pyarrow encodes a file on one thread, and that takes longer than solving its cases. So each thread
encodes its own rows as a small file. Their pages are then copied one after another, under a footer
that lists every row group at its new place. A footer is a struct in Thrift's compact protocol.
"""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import pyarrow as pa

_MAGIC = b"PAR1"
# Thrift's types of field. The two below BYTE are true and false, which take no further room.
_BYTE, _INTEGERS, _DOUBLE, _BINARY, _LIST, _STRUCT = 3, (4, 5, 6), 7, 8, 9, 12
_ROW_COUNT, _ROW_GROUPS = 3, 4  # fields of the footer

type _Offsets = dict[int, _Offsets | None]

# The fields of a RowGroup that are places in the file, and those that lead to more: its first
# page, and in each ColumnChunk the metadata's data, index and dictionary pages.
_OFFSETS: _Offsets = {5: None, 1: {3: {9: None, 10: None, 11: None}}}


def write_joined(files: Iterable[pa.Buffer], stream: BinaryIO) -> None:
    """Write one or more files of one schema, which have no page indices or Bloom filters."""
    stream.write(_MAGIC)
    groups, group_count, row_count, shift = bytearray(), 0, 0, 0
    for file in files:
        content = memoryview(file)
        pages_end = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
        footer = _Reader(bytes(content[pages_end:-8]))
        for field, kind in footer.fields():
            if field == _ROW_COUNT:
                head = footer.data[: footer.at]
                row_count += footer.number() // 2  # The lowest bit is the sign.
            elif field == _ROW_GROUPS:
                for _ in range(count := footer.list_header()[0]):
                    groups += footer.shifted_struct(shift)
                group_count, tail = group_count + count, footer.data[footer.at :]
                break
            else:
                footer.skip(kind, {})
        shift += stream.write(content[len(_MAGIC) : pages_end])
    # The row groups are the next field, and a list whose length follows in full.
    counts = _varint(2 * row_count) + bytes([0x10 | _LIST, 0xF0 | _STRUCT]) + _varint(group_count)
    length = stream.write(head + counts + groups + tail)
    stream.write(length.to_bytes(4, "little") + _MAGIC)


class _Reader:
    """A place in some bytes of Thrift's compact protocol."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0
        self._offsets: list[tuple[int, int, int]] = []  # the start, the end and the value of each

    def number(self) -> int:
        value = bits = 0
        while True:
            byte, self.at = self.data[self.at], self.at + 1
            value, bits = value | (byte & 0x7F) << bits, bits + 7
            if byte < 0x80:
                return value

    def fields(self) -> Iterator[tuple[int, int]]:
        """The number and the type of each field of a struct. The caller takes each one's value."""
        field = 0
        while True:
            header, self.at = self.data[self.at], self.at + 1
            if not header:
                return
            field = field + (header >> 4) if header >> 4 else self.number() // 2
            yield field, header & 0xF

    def list_header(self) -> tuple[int, int]:
        """The length of a list, and the type of its items."""
        header, self.at = self.data[self.at], self.at + 1
        return (self.number() if header >= 0xF0 else header >> 4), header & 0xF

    def skip(self, kind: int, offsets: _Offsets) -> None:
        """Pass over a value, and note where its `offsets` stand."""
        if kind in _INTEGERS:
            self.number()
        elif kind == _STRUCT:
            for field, inner in self.fields():
                if (below := offsets.get(field, {})) is None:
                    start, value = self.at, self.number()
                    self._offsets.append((start, self.at, value))
                else:
                    self.skip(inner, below)
        elif kind == _LIST:
            count, inner = self.list_header()
            for _ in range(count):
                self.skip(max(inner, _BYTE), offsets)  # In a list, true and false take a byte.
        elif kind >= _BYTE:
            length = self.number() if kind == _BINARY else {_BYTE: 1, _DOUBLE: 8}[kind]
            self.at += length

    def shifted_struct(self, shift: int) -> bytes:
        """Take a RowGroup, as it would be if its pages lay so many bytes further on."""
        done, self._offsets, pieces = self.at, [], []
        self.skip(_STRUCT, _OFFSETS)
        for start, end, value in self._offsets:
            pieces += [self.data[done:start], _varint(value + 2 * shift)]
            done = end
        return b"".join([*pieces, self.data[done : self.at]])


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
