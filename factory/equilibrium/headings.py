"""Which of a table's columns give which parameters."""

import difflib
import re
from collections.abc import Iterable, Sequence

from factory.equilibrium.limits import COLUMNS, LIMITS, PARAMETERS
from factory.errors import InputError

_SPELLINGS = {name.lower().replace("_", ""): name for name in COLUMNS}
_UNITS = {name: limit.unit for name, limit in LIMITS.items()}
_HEADING = re.compile(r"(.*?)(?:[(\[](.*)[)\]])?", re.DOTALL)


def _read_heading(heading: object) -> tuple[str, str | None]:
    """'N_p ' gives ('np', None), and 'Ip [MA]' gives ('ip', 'MA')."""
    match = _HEADING.fullmatch(re.sub(r"[\s_#]", "", str(heading)))
    assert match
    return match[1].lower().replace("-", ""), match[2]


def count_known_headings(headings: Iterable[object]) -> int:
    return sum(_read_heading(heading)[0] in _SPELLINGS for heading in headings)


def match_headings(headings: Sequence[object]) -> dict[str, int]:
    """Each parameter's position among a table's headings, whatever their case and spacing."""
    found: dict[str, int] = {}
    others = {}
    for position, heading in enumerate(headings):
        spelling, unit = _read_heading(heading)
        name = _SPELLINGS.get(spelling)
        if name is None:
            others[spelling] = heading
        elif name in found:
            raise InputError(
                f"The columns {headings[found[name]]!r} and {heading!r} both give {name}. Keep one."
            )
        elif unit not in (None, "", "-", "1", ours := _UNITS.get(name)):
            raise InputError(
                f"The column {heading!r} is in {unit}. Convert it to {ours or 'a plain number'}."
            )
        else:
            found[name] = position
    # Other columns are ignored, unless that would silently swap a misspelt one for its default.
    for name in (name for name in COLUMNS if name not in found):
        if close := difflib.get_close_matches(
            name.lower().replace("_", ""), others, n=1, cutoff=0.85
        ):
            raise InputError(
                f"Unknown column {others[close[0]]!r}. Name it {name!r}, or remove it."
            )
    if missing := [name for name in PARAMETERS if name not in found]:
        raise InputError(
            f"No column for {', '.join(missing)} among {', '.join(map(str, headings))}. "
            f"These are needed: {', '.join(PARAMETERS)}."
        )
    return found
