"""A table's cases, with those of its columns that are no parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.machine.values import distinct


class LabelledCases(NamedTuple):
    cases: Sequence[Case]
    labels: dict[str, pa.Array]  # text by its heading, with a cell for each case

    @property
    def is_garbled(self) -> bool:
        """Whether a label has the character that stands for bytes which could not be decoded."""
        return any(pc.match_substring(each, "\ufffd").true_count for each in self.labels.values())

    def column(self, name: str) -> pa.Array:
        """The cells under a heading, which are null if the table lacks it."""
        return self.labels[name] if name in self.labels else pa.nulls(len(self.cases), pa.string())

    def rows(self, chosen: slice) -> "LabelledCases":
        labels = {name: cells[chosen] for name, cells in self.labels.items()}
        return LabelledCases(self.cases[chosen], labels)


def label_names(unused: dict[int, str]) -> dict[int, str]:
    """A distinct name for each of those headings, by its position. They may be blank or repeat."""
    names = [text.strip().removeprefix("# ") or f"column {at + 1}" for at, text in unused.items()]
    return dict(zip(unused, distinct(names), strict=True))
