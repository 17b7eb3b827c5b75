"""A file as an equilibrium in our convention."""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np

from factory.arrays import Doubles
from factory.equilibrium.case import Case
from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.flux_map import FluxMap
from factory.equilibrium.geqdsk.cocos import Cocos
from factory.equilibrium.geqdsk.plasma import find_plasma
from factory.equilibrium.geqdsk.sections import Sections, parse
from factory.equilibrium.geqdsk.sources import confirmed_sources
from factory.equilibrium.limits import LIMITS
from factory.equilibrium.profiles import ContradictedProfiles, TabulatedProfiles
from factory.equilibrium.surfaces import LEVELS, Surfaces, enclosed_current
from factory.errors import InputError
from factory.storage import Location, PathLike
from factory.text_files import naming, read_text

SUFFIXES = (".geqdsk", ".eqdsk")

_START = re.compile(rb"[^\r\n]*\b\d+[ \t]*[\r\n]+(\s*[+-]?\d*\.\d+([ED][+-]\d\d)?){5}", re.I)
_MOST_BYTES = 80_000_000  # the largest grid fills 68 MB
_SAME_CURRENT, _SAME_UNIT = 0.01, 0.3
_MIDDLE = len(LEVELS) // 2  # ψ̂ = 0.5


@dataclass(frozen=True, eq=False)
class FileEquilibrium(Equilibrium):
    notes: list[str] = field(default_factory=list)  # on what was not taken as the file has it
    stated_q: Doubles = field(default_factory=lambda: np.zeros(0), repr=False)  # at even ψ̂


def looks_like_geqdsk(file: Location) -> bool:
    """By its start, since these files have all sorts of names."""
    if file.suffix in SUFFIXES or not file.is_file():
        return file.suffix in SUFFIXES
    return bool(_START.match(file.read_bytes(1000).lstrip(b"\r\n")))


def read_geqdsk(path: PathLike | Location, cocos: int | None = None) -> FileEquilibrium:
    """Signs and the factor 2π are settled from the data, which can't tell the direction of φ.

    That is anticlockwise seen from above, as in an odd COCOS, unless `cocos` is an even one.
    """
    stated, file = Cocos.of(1 if cocos is None else cocos), Location.of(path)
    with naming(file), np.errstate(all="ignore"):
        sections = parse(read_text(file, _MOST_BYTES))
        eq = _equilibrium(sections, stated.phi)
    label = re.search(r"COCOS\s*=?\s*(\d*[02468])\b", sections.title, re.I)
    if label and cocos is None:
        eq.notes.append(
            f"φ was taken as anticlockwise. If the title is right, give cocos={label[1]}."
        )
    return eq


def _equilibrium(file: Sections, phi: int) -> FileEquilibrium:
    notes: list[str] = []
    flux_map, sign = find_plasma(file, notes)
    per_radian, current, doubts = _unit_and_current(file, flux_map)
    notes += doubts
    Ip = phi * math.copysign(current, file.current)
    flux_map = replace(flux_map, unit=math.copysign(per_radian or 1, Ip))
    profiles, remarks = confirmed_sources(file, flux_map, sign * flux_map.unit)
    if per_radian is None and isinstance(profiles, TabulatedProfiles):
        profiles = ContradictedProfiles(doubts[0])
    B0 = phi * float(file.fpol[-1]) / flux_map.boundary.box.R
    if B0 * phi * file.bcentr < 0:
        notes.append("The file's F and bcentr differ in sign. That of F was used.")
    edge_pressure = max(float(file.pres[-1]), 0)
    if isinstance(profiles, TabulatedProfiles):
        rise = flux_map.axis[0] * np.trapezoid(profiles.pprime, profiles.psi_norm)
        if not math.isclose(rise, file.pres[0] - file.pres[-1], rel_tol=0.1, abs_tol=1):
            edge_pressure = 0
            notes.append("The file's p is not the integral of p′, so the pressure follows from p′.")
    B0_or_none = B0 if abs(B0) >= LIMITS["B0"].low else None
    case = Case(flux_map.boundary, profiles, Ip, B0_or_none, edge_pressure)
    R, Z = file.box.lines(*file.psirz.shape)
    psi = flux_map(R[:, None], Z).astype(np.float32)
    return FileEquilibrium(
        case, psi, math.nan, "file", 1.0, flux_map, notes=notes + remarks, stated_q=abs(file.qpsi)
    )


def _unit_and_current(file: Sections, flux_map: FluxMap) -> tuple[float | None, float, list[str]]:
    """What turns the map into Wb/rad, if anything tells, and |Ip|. The map is still as it came."""
    R, Z = (values[:-1] for values in flux_map.boundary.points())
    ampere = float(enclosed_current(R, Z, *flux_map.derivatives(R, Z)[1:3]))
    if not ampere > 0:
        raise InputError("its flux map encloses no current.")
    stated = abs(file.current)
    units = _units_near(stated / ampere) or _units_near(_unit_by_q(file, flux_map))
    if not units:
        note = (
            f"The file contradicts itself: it states a current of {stated:.4g} A, and its flux map "
            f"carries {ampere:.4g} A if in Wb/rad. Neither that nor its q tells the map's unit."
        )
        return None, ampere, [note]
    carried = ampere * units[0]
    if abs(stated / carried - 1) < _SAME_CURRENT:
        return units[0], stated, []
    note = f"The file states {stated:.4g} A, but its flux map carries {carried:.4g} A, as used."
    return units[0], carried, [note]


def _units_near(ratio: float) -> list[float]:
    return [unit for unit in (1, 0.5 / np.pi) if abs(ratio / unit - 1) < _SAME_UNIT]


def _unit_by_q(file: Sections, flux_map: FluxMap) -> float:
    nodes, surfaces = np.linspace(0, 1, len(file.fpol)), Surfaces(flux_map)
    F, q = (np.interp(0.5, nodes, abs(values)) for values in (file.fpol, file.qpsi))
    geometry = surfaces.mean_inverse_R2[_MIDDLE] * surfaces.volume_slope[_MIDDLE]
    return F * geometry / (4 * np.pi**2 * flux_map.axis[0] * q)
