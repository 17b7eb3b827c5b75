"""Checked access to IMAS data, whose errors give the path of what is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.machine.values import distinct, lengths, numbers

# IMAS writes the last two for a number that is not set.
_EMPTY: tuple[object, ...] = (None, "", [], {}, -9e40, -999999999)


@dataclass(frozen=True)
class Node:
    """A structure, as nested dictionaries and lists, with its path in the file."""

    content: Any
    path: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.content, dict):
            raise InputError(f"{self.path} = {self.content!r:.60} must be a structure.")

    def has(self, key: str) -> bool:
        return self.content.get(key) not in _EMPTY

    def child(self, key: str) -> "Node":
        """The structure of that name, which is empty if the file lacks it."""
        return Node(self.content[key] if self.has(key) else {}, self._at(key))

    def items(self, key: str) -> list["Node"]:
        """The structures in the array of that name, if the file has one."""
        items = self.content[key] if self.has(key) else []
        if not isinstance(items, list):
            raise InputError(f"{self._at(key)} = {items!r:.60} must be a list of structures.")
        return [Node(item, f"{self._at(key)}[{n}]") for n, item in enumerate(items)]

    def number(self, key: str, default: float | None = None) -> float:
        if default is not None and not self.has(key):
            return default
        return float(numbers(self._at(key), self._needed(key), 1)[0])

    def matrix(self, key: str) -> Doubles:
        rows = self._needed(key)
        if not isinstance(rows, list) or not isinstance(rows[0], list):
            raise InputError(f"{self._at(key)} = {rows!r:.60} must be a list of rows.")
        return np.array([numbers(f"A row of {self._at(key)}", row, len(rows[0])) for row in rows])

    def point(self) -> complex:
        """Its r and z, as R + i Z [m]."""
        return complex(self.number("r"), self.number("z"))

    def points(self) -> np.ndarray:
        """Its vectors r and z, as R + i Z [m]."""
        R = lengths(self._at("r"), self._needed("r"))
        return R + 1j * lengths(self._at("z"), self._needed("z"), len(R), signed=True)

    def _needed(self, key: str) -> Any:
        if not self.has(key):
            raise InputError(f"{self._at(key)} has no value. Give it one.")
        return self.content[key]

    def _at(self, key: str) -> str:
        return f"{self.path}.{key}".lstrip(".")


def names_of(nodes: Sequence[Node], kind: str) -> list[str]:
    """A distinct name for each: its `name`, or else its `identifier`, or else its number."""
    given = [node.content.get("name") or node.content.get("identifier") or "" for node in nodes]
    return distinct([str(name).strip() or f"{kind} {n}" for n, name in enumerate(given, 1)])
