"""Reading a G-EQDSK file."""

import re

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


def looks_like_geqdsk(file: Location) -> bool:
    """Whether a file is in G-EQDSK, by its suffix or else its start, since names vary widely."""
    if file.suffix in SUFFIXES or not file.is_file():
        return file.suffix in SUFFIXES
    return bool(_START.match(file.read_bytes(1000).lstrip(b"\r\n")))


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
        `notes`, sentences on what was not taken as the file has it, and `stated_q`, the file's q at
        even steps of ψ̂.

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
    return eq


def read_limiter(file: Location) -> Doubles:
    """Read R and Z [m] of a G-EQDSK file's limiter, which may have no points."""
    return parse_limiter(read_text(file, _MOST_BYTES, padded=True))
