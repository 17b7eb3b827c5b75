"""Reading a machine from a file of any format."""

import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.errors import InputError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.io.geqdsk.reading import looks_like_geqdsk, read_limiter
from psiforge._src.factory.io.imas.stores import (
    IMAS_SUFFIXES,
    JSON_SUFFIXES,
    read_json,
    read_structures,
)
from psiforge._src.factory.io.machines.efit import efit_content
from psiforge._src.factory.io.machines.imas import STRUCTURES, imas_content, imas_limiter
from psiforge._src.factory.io.namelists import namelist_text
from psiforge._src.factory.io.text_files import naming, read_text
from psiforge._src.factory.machine.limiter import checked_limiter
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.values import LONGEST_NAME

_NAMELIST = re.compile(r"^[ \t]*[&$]in3\b", re.I | re.M)


def read_machine(
    path: PathLike | Location, limiter: PathLike | Location | ArrayLike | None = None
) -> Machine:
    """Read a machine's coils, limiter and magnetic sensors from a file.

    Passive conductors are left out. A note names anything else that was not taken as the file has
    it, and goes to the logger "psiforge".

    Args:
        path: The path or URI of our own file (.json or .toml), whose keys are the arguments of
            `Machine`; of EFIT's mhdin.dat, by any name; or of IMAS data with `pf_active`, `wall`
            and `magnetics`, in OMAS's layouts (.json, .json.gz, .h5) or in netCDF (.nc).
        limiter: A limiter in place of the file's own, which mhdin.dat lacks. It is the pair (R, Z)
            or rows of R and Z [m], or the path of a G-EQDSK, IMAS or machine file that has one.

    Returns:
        The machine. It is named after the file, unless that gives a name.

    Raises:
        InputError: The file is missing or invalid. The message names the part that is wrong.

    Example:
        >>> import psiforge as pf
        >>> pf.Machine.example().write("machine.json")
        >>> pf.read_machine("machine.json")
        <Machine 'example': 11 circuits, 30 flux loops, 40 probes>
    """
    file, notes = Location.of(path), list[str]()
    given = None if limiter is None else _limiter_of(limiter)
    with naming(file):
        tree = _tree(file)
        content = imas_content(tree, notes) if _is_imas(tree) else tree
        wall = given or _own_limiter(tree)
        if "circuits" in content and wall is None:
            raise InputError(
                "it has no limiter. Give its points or a G-EQDSK file of the same machine, as "
                "`limiter=` in Python or `--limiter` in a command."
            )
        machine = Machine.from_dict({"name": _name(file)} | content | {"limiter": wall})
    for note in notes:
        announce(f"{file}: {note}")
    return machine


def _tree(file: Location) -> dict[str, Any]:
    """A file's content, in IMAS's layout or in ours."""
    if file.suffix in IMAS_SUFFIXES:
        return {"pf_active": {}} | read_structures(file, STRUCTURES)
    if file.suffix == ".toml":
        return tomllib.loads(read_text(file))
    if file.suffix in JSON_SUFFIXES:
        if not isinstance(tree := read_json(file), dict):
            raise InputError("it must hold one object, with the keys circuits and limiter.")
        return tree
    text = namelist_text(file)
    if not _NAMELIST.search(text):
        raise InputError(
            "it is not a machine's file. That is EFIT's mhdin.dat, with its namelist IN3, or a "
            "file whose name ends in .json, .toml, .json.gz, .h5 or .nc."
        )
    return efit_content(text)


def _is_imas(tree: dict[str, Any]) -> bool:
    return "circuits" not in tree and not tree.keys().isdisjoint(STRUCTURES)


def _name(file: Location) -> str:
    """The file's name, or that of its folder for mhdin.dat, which every machine has."""
    name = file.resolved().parent.name if file.stem == "mhdin" else file.name.partition(".")[0]
    return "".join(filter(str.isprintable, name))[:LONGEST_NAME] or "machine"


def _own_limiter(tree: dict[str, Any]) -> Any:
    if not _is_imas(tree):
        return tree.get("limiter")
    points = imas_limiter(tree)
    return {"R": points.real, "Z": points.imag} if len(points) else None


def _limiter_of(given: Any) -> Mapping[str, Any]:
    """The checked limiter of a file or of points, so that an error names the right source."""
    if not isinstance(given, str | os.PathLike | Location):
        return _checked(given if isinstance(given, Mapping) else _from_points(given))
    with naming(file := Location.of(given)):
        if not looks_like_geqdsk(file):
            wall = _own_limiter(_tree(file))
        else:  # Its polygon is closed by convention.
            points = read_limiter(file)
            wall = _from_points(np.c_[points, points[:, :1]]) if points.size else None
        if wall is None:
            raise InputError("it has no limiter. Give another file, or the limiter's points.")
        return _checked(wall)


def _from_points(points: Any) -> dict[str, Any]:
    try:
        R, Z = points if len(points) == 2 else np.transpose(points)
    except TypeError, ValueError:
        raise InputError(
            "The limiter must be a file's path, the pair (R, Z), or rows of R and Z."
        ) from None
    return {"R": R, "Z": Z}


def _checked(wall: Any) -> Mapping[str, Any]:
    checked_limiter(wall)
    return wall
