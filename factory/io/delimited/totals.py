"""A spreadsheet's rows of totals and averages, whose numbers may pass for a case's."""

import re
from collections.abc import Sequence

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._base.errors import InputError

_LABEL = re.compile(
    r"\W*(?:(?P<total>(?:.* |sub)?totals?|sums?|summe|gesamt|somme|totale|σ|∑|[合总総][计計])"
    r"|averages?|avg|mean|mittelwert|moyenne|平均值?)\W*",
    re.IGNORECASE,
)
_REMEDY = "Begin the row with '# ' to leave it out"


def is_summary_label(cell: str) -> bool:
    """Whether a cell says something like Total or Average."""
    return bool(_LABEL.fullmatch(cell))


class Totals:
    """Follows the sums of a table's nine parameters, a part of the table at a time."""

    def __init__(self) -> None:
        self._count, self._sum = 0, np.zeros(1)
        self._at_subtotal = self._sum

    @np.errstate(all="ignore")  # an infinite value is refused later, by its range
    def cases_among(self, values: Doubles, lines: Sequence[int], labels: dict[int, str]) -> Flags:
        """Which rows are not totals. Refuses a row that may be a case or a summary.

        `labels` has each label that is a summary's, by the number of its row.
        """
        is_case = np.ones(len(values), np.bool_)
        labelled = {index: labels[line] for index, line in enumerate(lines) if line in labels}
        for index, label in labelled.items():
            is_case[index] = not _is_total(label)
        own = np.where(is_case[:, None], values, 0)
        sums = self._sum + np.cumsum(own, 0)
        counts = self._count + np.cumsum(is_case)
        sums_above, counts_above = sums - own, counts - is_case
        for index, label in labelled.items():
            row, above, count = values[index], sums_above[index], counts_above[index]
            if is_case[index]:
                is_doubtful = count > 1 and _agree(row, above / count)
            else:
                is_doubtful = not (_agree(row, above) or _agree(row, above - self._at_subtotal))
                self._at_subtotal = above
            if is_doubtful:
                raise InputError(
                    f"row {lines[index]} is labelled {label!r:.40}, and may be a summary of other "
                    f"rows. {_REMEDY}, or give it another label if it is a case."
                )
        if (unlabelled := is_case & (counts_above > 1) & _agree(values, sums_above)).any():
            raise InputError(
                f"row {lines[int(unlabelled.argmax())]} is the total of the rows above it. "
                f"{_REMEDY}, or move it up if it is a case."
            )
        self._count, self._sum = counts[-1], sums[-1]
        return is_case


def _is_total(label: str) -> bool:
    match = _LABEL.fullmatch(label)
    return bool(match and match["total"])


def _agree(rows: Doubles, expected: Doubles) -> Flags:
    """Whether each row is within 1% of the expected one, since spreadsheets round numbers."""
    return np.asarray(np.isclose(rows, expected, rtol=0.01, atol=0.05).all(-1))
