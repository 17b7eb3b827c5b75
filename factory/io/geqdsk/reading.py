"""Reading a G-EQDSK file."""

import math
import re
from copy import replace

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.geqdsk.sections import parse, parse_limiter
from psiforge._src.factory.io.maps.interpreting import FileEquilibrium, interpret
from psiforge._src.factory.io.text_files import naming, read_text

SUFFIXES = (".geqdsk", ".eqdsk")

_START = re.compile(rb"[^\r\n]*\b\d+[ \t]*[\r\n]+(\s*[+-]?\d*\.\d+([ED][+-]\d\d)?){5}", re.I)
_MOST_BYTES = 80_000_000  # the largest grid fills 68 MB
# EFIT's name for a slice has the shot, the milliseconds and perhaps the microseconds.
_EFIT_NAME = re.compile(r"g(\d{5,})\.(\d+)(?:_(\d{3})(?!\d))?")
_OUR_NAME, _SHOT_IN_TITLE = re.compile(r"_(-?\d+\.\d+)s\."), re.compile(rb"\s*[^\r\n#]*# *(\d+)")


def looks_like_geqdsk(file: Location) -> bool:
    """Whether a file is in G-EQDSK, by its name or else its start, since names vary widely."""
    if file.suffix in SUFFIXES or _EFIT_NAME.fullmatch(file.name):
        return True
    return file.is_file() and bool(_START.match(file.read_bytes(1000).lstrip(b"\r\n")))


def time_of(file: Location) -> float:
    """The time [s] in a name such as g145419.02100, or in one of ours. Otherwise it is NaN."""
    if found := _EFIT_NAME.match(file.name):
        return (1000 * int(found[2]) + int(found[3] or 0)) / 1e6
    return float(found[1]) if (found := _OUR_NAME.search(file.name)) else math.nan


def shot_of(file: Location) -> str | None:
    """The shot's number in a name such as g145419.02100, or else after a # in the title."""
    if named := _EFIT_NAME.match(file.name):
        return named[1]
    found = _SHOT_IN_TITLE.match(file.read_bytes(100)) if file.is_file() else None
    return found[1].decode() if found else None


def read_geqdsk(path: PathLike | Location, cocos: int | None = None) -> FileEquilibrium:
    """Read a G-EQDSK file into an Equilibrium.

    Its signs and the factor 2π are found from the data, and converted to psiforge's convention. The
    data cannot tell the direction of φ, which `cocos` gives.

    Args:
        path: A path or a URI. The file may have any name.
        cocos: The file's convention, from 1 to 8 or from 11 to 18. Only its parity matters. By
            default φ runs anticlockwise seen from above, as in an odd COCOS.

    Returns:
        An Equilibrium with the file's own flux map, whose `case` can be solved again. It also has
        `notes`, sentences on what was not taken as the file has it; `stated_q`, the file's q at
        even steps of ψ̂; and `time` [s], which is NaN unless the name is like g145419.02100.

    Raises:
        InputError: The file is missing, damaged or of another format, or holds no plasma.

    Example:
        >>> import psiforge as pf
        >>> case = pf.Case.parametric(
        ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
        ... )
        >>> pf.solve(case).write_geqdsk("example.geqdsk")
        >>> eq = pf.read_geqdsk("example.geqdsk")
        >>> print(eq.source, f"{eq.case.Ip:.3g} A", eq.notes)
        file 1.5e+06 A []
    """
    stated, file = Cocos.of(1 if cocos is None else cocos), Location.of(path)
    with naming(file), np.errstate(all="ignore"):
        sections = parse(read_text(file, _MOST_BYTES, padded=True))
        eq = interpret(sections, stated.phi)
    label = re.search(r"COCOS\s*=?\s*(\d*[02468])\b", sections.title, re.I)
    if label and cocos is None:
        eq.notes.append(
            f"φ was taken as anticlockwise. If the title is right, give cocos={label[1]}."
        )
    return replace(eq, time=time_of(file))


def read_limiter(file: Location) -> Doubles:
    """Read R and Z [m] of a G-EQDSK file's limiter, which may have no points."""
    return parse_limiter(read_text(file, _MOST_BYTES, padded=True))
