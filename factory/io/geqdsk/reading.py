"""Reading a G-EQDSK file."""

import re

import numpy as np

from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.geqdsk.sections import parse
from psiforge._src.factory.io.maps.interpreting import FileEquilibrium, interpret
from psiforge._src.factory.io.text_files import naming, read_text

SUFFIXES = (".geqdsk", ".eqdsk")

_START = re.compile(rb"[^\r\n]*\b\d+[ \t]*[\r\n]+(\s*[+-]?\d*\.\d+([ED][+-]\d\d)?){5}", re.I)
_MOST_BYTES = 80_000_000  # the largest grid fills 68 MB


def looks_like_geqdsk(file: Location) -> bool:
    """By its start, since these files have all sorts of names."""
    if file.suffix in SUFFIXES or not file.is_file():
        return file.suffix in SUFFIXES
    return bool(_START.match(file.read_bytes(1000).lstrip(b"\r\n")))


def read_geqdsk(path: PathLike | Location, cocos: int | None = None) -> FileEquilibrium:
    """Read a G-EQDSK file into an Equilibrium, whose `notes` say what was not taken as it stands.

    Signs and the factor 2π are found from the data, which can't tell the direction of φ. That is
    anticlockwise seen from above, as in an odd COCOS, unless `cocos` is an even one.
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
