"""Parsing the text of a G-EQDSK file into its numbers, and printing them again."""

import math
import re
from copy import replace

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.io.maps.stored import FEWEST_POINTS, MOST_POINTS, StoredEquilibrium

# Fortran's columns may leave no space between two numbers, nor room for the E of an exponent.
# The usual exponent comes first, and nothing is matched twice: this is a third of a file's time.
_TOKEN = re.compile(
    r"\s*+([+-]?+\d*+\.\d*+"
    r"(?:[EeDd][+-]\d\d(?!\d)|[EeDd][+-]?\d+?(?=\d\.|\D|$)|[+-]\d{3}(?![\d.]))?|[+-]?\w+|\S)",
    re.ASCII,
)
_EXPONENT = re.compile(r"(?<=\d)(?:[dD]|(?=[+-]))")
_PROFILES = ("fpol", "pres", "ffprim", "pprime")
_HEADER, _WIDTH = 20, 16  # numbers in the header, and characters in a usual number


class _Numbers:
    """The numbers of a text, to be taken section by section."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens = text.replace("\xa0", " "), list[str]()
        self._read = self._taken = 0

    def peek(self, start: int, count: int) -> list[str]:
        """Look at tokens without taking them. Lines are split only as far as is needed."""
        while (lacking := start + count - len(self._tokens)) > 0 and self._read < len(self._text):
            end = self._text.find("\n", self._read + _WIDTH * lacking) + 1 or len(self._text)
            self._tokens += _TOKEN.findall(self._text[self._read : end].rstrip())
            self._read = end
        return self._tokens[start : start + count]

    def take(self, section: str, count: int, finite: bool = True) -> Doubles:
        tokens, self._taken = self.peek(self._taken, count), self._taken + count
        if len(tokens) < count:
            raise InputError(
                f"the file ends in its {section}, after {len(tokens):,} of {count:,} numbers. "
                "Copy it again."
            )
        try:
            values = np.fromiter(map(float, tokens), np.float64, count)
        except ValueError:
            values = np.array([_number(token, section) for token in tokens])
        if finite and not np.isfinite(values).all():
            raise InputError(
                f"its {section} holds {values[~np.isfinite(values)][0]}. Write it again."
            )
        return values


def _number(token: str, section: str) -> float:
    try:
        return float(_EXPONENT.sub("E", token, count=1))
    except ValueError:
        raise InputError(f"its {section} holds {token!r:.30}, which is not a number.") from None


def parse(text: str) -> StoredEquilibrium:
    """Read a file's sections. A damaged limiter counts as none, since the plasma needs none."""
    stored, numbers, count = _up_to_limiter(text)
    try:
        limiter = _limiter(numbers, count)
    except InputError:
        return stored
    return replace(stored, limiter=limiter) if limiter.shape[1] > 2 else stored


def parse_limiter(text: str) -> Doubles:
    """Read R and Z [m] of a file's limiter, which may have no points."""
    return _limiter(*_up_to_limiter(text)[1:])


def _limiter(numbers: _Numbers, count: float) -> Doubles:
    if count < 0 or count % 1:
        raise InputError(f"{count:g} stands where it should count its limiter's points.")
    points = numbers.take("limiter", 2 * int(count)).reshape(-1, 2).T
    return points[:, points.any(axis=0)]  # Some files pad it with zeros.


def _up_to_limiter(text: str) -> tuple[StoredEquilibrium, _Numbers, float]:
    """The equilibrium, the numbers that follow it, and the stated count of limiter points."""
    title, _, body = text.lstrip("\r\n").replace("\r", "\n").partition("\n")
    sizes = _grid_sizes(title)
    numbers = _Numbers(body)
    nr, nz = next((size for size in sizes if _counts_follow(numbers, *size)), sizes[0])
    header = numbers.take("header", _HEADER).tolist()
    width, height, rcentr, left, middle = header[:5]
    if not (0 < width < 1e3 and 0 < height < 1e3 and -width < left < 1e3 and abs(middle) < 1e3):
        raise InputError(
            f"its grid is {width:g} by {height:g} m, from R = {left:g} m, which no tokamak has."
        )
    fpol, pres, ffprim, pprime = (numbers.take(f"section {name}", nr) for name in _PROFILES)
    psirz = numbers.take("flux map, psirz", nr * nz, finite=False).reshape(nz, nr).T
    qpsi = numbers.take("section qpsi", nr, finite=False)
    count, limiter_count = numbers.take("counts of boundary and limiter points", 2)
    if count < 0 or count % 1:
        raise InputError(
            f"{count:g} stands where it should count its boundary points. Its first line gives "
            f"{nr} x {nz} grid points; check that, and that no line is missing."
        )
    boundary = numbers.take("boundary", 2 * int(count)).reshape(-1, 2).T
    box = Box(left + width / 2, middle, width / 2, height / 2)
    axis, levels = (header[5], header[6]), [header[n] for n in (7, 8, 11, 17)]
    facts = title, box, rcentr, header[9], axis, levels, header[10]
    stored = StoredEquilibrium(*facts, fpol, pres, ffprim, pprime, psirz, qpsi, boundary)
    return stored, numbers, limiter_count


def _grid_sizes(title: str) -> list[tuple[int, int]]:
    """The grid sizes that the first line may mean, with the likeliest first.

    Some codes add a number to that line, and sizes from 1000 up leave no space between the two.
    """
    tail = re.search(r"[\d\s]+$", title.rstrip()[-40:])
    words = tail[0].split() if tail else []
    pairs = [words[-2:], [title.rstrip()[-8:-4], title.rstrip()[-4:]], words[-3:-1]]
    sizes = [(int(p[0]), int(p[1])) for p in pairs if len(p) == 2 and all(map(_is_count, p))]
    if not sizes:
        raise InputError(
            "it is not a G-EQDSK file, whose first line ends with the grid's points in R and Z."
        )
    usable = [size for size in sizes if min(size) >= FEWEST_POINTS and max(size) <= MOST_POINTS]
    if not usable or (min(sizes[0]) > MOST_POINTS and len(words[-1]) != 8):
        raise InputError(
            "its first line asks for {:,} x {:,} grid points. ".format(*sizes[0])
            + f"Each must be from {FEWEST_POINTS} to {MOST_POINTS:,}."
        )
    return usable


def _is_count(word: str) -> bool:
    return word.strip().isdecimal()


def _counts_follow(numbers: _Numbers, nr: int, nz: int) -> bool:
    return any(map(_is_count, numbers.peek(_HEADER + 5 * nr + nr * nz, 1)))


def to_text(file: StoredEquilibrium) -> str:
    """Print a file in the strict format: (a48, 3i4), and then (5e16.9) and (2i5).

    Without a limiter of its own, it gets a rectangle just inside the grid's edge.
    """
    (R, Z, w, h), (R_axis, Z_axis), (on_axis, at_edge, *_) = file.box, file.axis, file.levels
    header = [2 * w, 2 * h, file.rcentr, R - w, Z, R_axis, Z_axis, on_axis, at_edge, file.bcentr]
    header += [file.current, on_axis, 0, R_axis, 0, Z_axis, 0, at_edge, 0, 0]
    limiter = np.array(
        file.box.position(*0.99 * np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]))
    )
    limiter = limiter if file.limiter is None else file.limiter
    blocks = [np.array(header), *(getattr(file, name) for name in _PROFILES)]
    lines = ["{:48}{:4}{:4}{:4}\n".format(file.title, 0, *file.psirz.shape)]
    lines += map(_block, [*blocks, file.psirz.T, file.qpsi])
    lines += [f"{file.boundary.shape[1]:5}{limiter.shape[1]:5}\n"]
    return "".join([*lines, _block(file.boundary.T), _block(limiter.T)])


def _block(values: Doubles) -> str:
    flat = np.where(abs(values) < 1e-99, 0.0, values).ravel()  # The exponent has only two digits.
    lines = ["%16.9E" * min(5, len(flat) - 5 * n) for n in range(math.ceil(len(flat) / 5))]
    return ("\n".join(lines) + "\n") % tuple(flat.tolist())
