"""Which of a table's columns give which parameters."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.limits import COLUMNS, LIMITS, PARAMETERS

_OWN_NAMES = frozenset(COLUMNS)
_NAMES = {name.lower().replace("_", ""): name for name in COLUMNS}
# A spreadsheet that saves in a Western code page writes β as ß. Δ is the Shafranov shift, not δ.
_LETTERS = {"kappa": "κΚ", "delta": "δ", "beta": "βΒß"}
_GREEK = {ord(letter): name for name, letters in _LETTERS.items() for letter in letters}
_DECORATION = re.compile(r"[\s_#${}\\\u200b\ufeff]")
_BRACKETS = re.compile(r"(.*?)(?:[(\[](.*)[)\]])?", re.DOTALL)
_AFTER_NAME = re.compile(r"(r0|a|ip|b0)(?:/|,|:|\.|in)?(.+)")
_UNREADABLE_BETA = re.compile(r"(\?|\ufffd+|î2)0")

_NO_UNIT = ("", "-", "–", "1")
_SI = {
    "m": ("m", "metre", "metres", "meter", "meters"),
    "A": ("a", "amp", "amps", "ampere", "amperes"),
    "T": ("t", "tesla"),
}
_NOT_SI = {"m": ("cm", "mm", "ft", "inch"), "A": ("ka", "ma"), "T": ("mt", "g", "kg", "gauss")}


class Columns(NamedTuple):
    """What a table's headings say."""

    positions: dict[str, int]  # of each parameter that is given
    unused: dict[int, str]  # the other headings, by their positions
    capital_a: bool  # whether `a` comes from a column A, which also stands for the aspect ratio

    def check_minor_radius(self, a: Doubles) -> None:
        """Refuse a column A whose values could be aspect ratios, which all exceed 1."""
        if self.capital_a and (a > 1).any():
            raise InputError(
                f"The column 'A' holds {a[a > 1][0]:g}, which may be the aspect ratio. Give the "
                "minor radius, R0 / A, in a column 'a'. If A is the minor radius, name it 'a'."
            )


class _Heading(NamedTuple):
    spelling: str  # in lower case, with Greek letters spelt out, and without a unit in brackets
    name: str | None  # the parameter, if it is one
    unit: str = ""
    is_sure: bool = True  # A doubtful heading gives way to a sure one for the same parameter.


@lru_cache(1024)
def _read_heading(heading: str) -> _Heading:
    """Parse a heading: 'N_p ' is n_p, 'β₀' is beta0, and 'Ip [MA]' and 'Ip/MA' are Ip in MA."""
    text = _DECORATION.sub("", unicodedata.normalize("NFKC", heading))
    match = _BRACKETS.fullmatch(text)
    assert match
    written, unit = match[1].translate(_GREEK).replace("-", ""), match[2] or ""
    spelling = written.lower()
    if name := _NAMES.get(spelling):
        return _Heading(spelling, name, unit, written != "A" or unit not in _NO_UNIT)
    if not unit and (parts := _AFTER_NAME.fullmatch(spelling)):
        si = LIMITS[name := _NAMES[parts[1]]].unit
        if parts[2] in _SI[si] + _NOT_SI[si]:
            return _Heading(spelling, name, written[-len(parts[2]) :], is_sure=False)
    return _Heading(spelling, None)


def count_parameters(headings: Iterable[object]) -> int:
    """How many of the nine parameters these headings name."""
    return len({_read_heading(str(heading)).name for heading in headings}.intersection(PARAMETERS))


def match_headings(headings: Sequence[object]) -> Columns:
    """Find the parameters among a table's headings, whatever their case, spacing and alphabet."""
    texts = [str(heading) for heading in headings]
    if "\N{GREEK CAPITAL LETTER KAPPA}" in "".join(texts):  # all in capitals, so Δ is δ after all
        texts = [text.replace("Δ", "δ") for text in texts]
    read = [_read_heading(text) for text in texts]
    sure = {each.name for each in read if each.is_sure}
    positions: dict[str, int] = {}
    unused = {}
    for position, (heading, (_, name, unit, is_sure)) in enumerate(
        zip(headings, read, strict=True)
    ):
        if name is None or (name in sure and not is_sure):
            unused[position] = str(heading)
        elif name in positions:
            raise InputError(
                f"The columns {headings[positions[name]]!r} and {heading!r} both give {name}. "
                "Keep one."
            )
        else:
            _check_unit(heading, name, unit)
            positions[name] = position
    _check_complete(positions, {read[at].spelling: unused[at] for at in unused}, headings)
    minor = read[positions["a"]]
    return Columns(positions, unused, minor.spelling == "a" and not minor.is_sure)


def spelt_out(values: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """The same mapping, with kappa, delta and beta0 for their Greek spellings."""
    if _OWN_NAMES.issuperset(values):
        return values
    keys: dict[Any, Any] = {}
    for key in values:
        heading = _read_heading(str(key))
        name = key if str(key).isascii() or heading.unit else heading.name or key
        if keys.setdefault(name, key) != key:
            raise InputError(f"The keys {keys[name]!r} and {key!r} both give {name}. Keep one.")
    return {name: values[key] for name, key in keys.items()}


def unused_note(headings: Iterable[str]) -> str:
    """The sentence that tells a user which columns were not used."""
    return f"These columns name no parameter, and were not used: {', '.join(map(repr, headings))}."


def _check_unit(heading: object, name: str, unit: str) -> None:
    si = LIMITS[name].unit if name in LIMITS else ""
    if unit.lower() not in _NO_UNIT + _SI.get(si, ()):
        raise InputError(
            f"The column {heading!r} is in {unit}. Convert it to {si or 'a plain number'}."
        )


def _check_complete(
    found: dict[str, int], others: dict[str, str], headings: Sequence[object]
) -> None:
    """Refuse a missing parameter, and a misspelt one that would silently get its default."""
    for spelling, name in _NAMES.items():
        if name not in found:
            close = difflib.get_close_matches(spelling, others, n=1, cutoff=0.85)
            if name == "beta0":
                close += filter(_UNREADABLE_BETA.fullmatch, others)
            if close:
                raise InputError(
                    f"Unknown column {others[close[0]]!r}. Name it {name!r}, or remove it."
                )
    if missing := [name for name in PARAMETERS if name not in found]:
        raise InputError(
            f"No column for {', '.join(missing)} among {', '.join(map(str, headings))}. "
            f"These are needed: {', '.join(PARAMETERS)}."
        )
