"""From a text file to tables of cases."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from psiforge._base.arrays import Doubles
from psiforge._base.storage.location import Location
from psiforge._src.factory.equilibrium.limits import PARAMETERS
from psiforge._src.factory.equilibrium.table import ParametricTable
from psiforge._src.factory.io.delimited.cells import could_be_a_case, parse_column
from psiforge._src.factory.io.delimited.comments import Comments
from psiforge._src.factory.io.delimited.header import TITLE_LINES, Header, find_header
from psiforge._src.factory.io.delimited.rows import numbered_rows
from psiforge._src.factory.io.delimited.totals import Totals, is_summary_label
from psiforge._src.factory.io.labelled import LabelledCases, label_names
from psiforge._src.factory.io.omissions import Omissions
from psiforge._src.factory.io.text_files import read_lines

_MOST_BYTES = 1_000_000_000  # some ten million cases
_PART_ROWS = 512  # few enough for their cells to stay in the processor's cache

Row = tuple[int, list[str]]  # its number, and its cells


def read_delimited(file: Location, omissions: Omissions) -> Iterator[LabelledCases]:
    """The checked cases of a file, a part at a time. `omissions` gets what is left out."""
    header = find_header(list(islice(read_lines(file, _MOST_BYTES), TITLE_LINES)))

    def body() -> Iterator[str]:
        return islice(read_lines(file, _MOST_BYTES), header.last_line, None)

    rows, totals = numbered_rows(body(), header, Comments(header, body, omissions)), Totals()
    unused = header.columns.unused
    omissions.columns += filter(str.strip, unused.values())
    unnamed = [at for at, heading in unused.items() if not heading.strip()]
    while part := list(islice(rows, _PART_ROWS)):
        for at in [at for at in unnamed if any(cells[at].strip() for _, cells in part)]:
            omissions.columns.append(f"(no heading, column {at + 1})")
            unnamed.remove(at)
        table, kept = _cases_of(part, header, totals, omissions)
        if table:
            own = {
                name: pa.array([cells[at].strip() or None for _, cells in kept], pa.string())
                for at, name in label_names(unused).items()
                if at not in unnamed
            }
            yield LabelledCases(table, own)


def _cases_of(
    part: list[Row], header: Header, totals: Totals, omissions: Omissions
) -> tuple[ParametricTable | None, list[Row]]:
    """The cases among some rows, and the rows that hold them."""
    positions = header.columns.positions
    required = {name: positions[name] for name in PARAMETERS}
    optional = {name: at for name, at in positions.items() if name not in required}
    if labels := _summary_labels(part, max(1, min(positions.values()))):
        # A summary that lacks some of the parameters can be nothing else.
        is_whole = [
            line not in labels or could_be_a_case(cells[at] for at in required.values())
            for line, cells in part
        ]
        part = _kept(part, is_whole, omissions)
    if not part:
        return None, []
    values, lines = _values(part, required), [line for line, _ in part]
    header.columns.check_minor_radius(values[:, PARAMETERS.index("a")])
    if not (is_case := totals.cases_among(values, lines, labels)).all():
        part, values = _kept(part, is_case, omissions), values[is_case]
    if optional and part:
        values = np.hstack([values, _values(part, optional)])
    table = ParametricTable.from_array(values, [*required, *optional]) if part else None
    return table and table.checked([line for line, _ in part]), part


def _values(part: list[Row], positions: dict[str, int]) -> Doubles:
    """A column for each of those parameters."""
    lines, rows = zip(*part, strict=True)
    columns = [
        parse_column(name, [row[at] for row in rows], lines) for name, at in positions.items()
    ]
    return np.array(columns).T


def _kept(part: list[Row], is_case: Iterable[bool], omissions: Omissions) -> list[Row]:
    """The rows that are cases. The others are recorded as summaries."""
    kept = []
    for row, keep in zip(part, is_case, strict=True):
        if keep:
            kept.append(row)
        else:
            omissions.add_row("a total or an average", row[0])
    return kept


def _summary_labels(part: list[Row], width: int) -> dict[int, str]:
    """Find labels such as Total in each row's first `width` cells, by the row's number."""
    return {
        line: cells[at]
        for at in range(width)
        for line, cells in part
        if is_summary_label(cells[at])
    }
