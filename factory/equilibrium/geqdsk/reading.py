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
from factory.equilibrium.geqdsk.sources import Sources, confirmed_sources
from factory.equilibrium.limits import LIMITS, MU0
from factory.equilibrium.profiles import ContradictedProfiles, Profiles, TabulatedProfiles
from factory.equilibrium.surfaces import LEVELS, Surfaces, T, cumulative, enclosed_current
from factory.errors import InputError
from factory.storage import Location, PathLike
from factory.text_files import naming, read_text

SUFFIXES = (".geqdsk", ".eqdsk")

_START = re.compile(rb"[^\r\n]*\b\d+[ \t]*[\r\n]+(\s*[+-]?\d*\.\d+([ED][+-]\d\d)?){5}", re.I)
_MOST_BYTES = 80_000_000  # the largest grid fills 68 MB
_SAME_CURRENT, _SAME_UNIT = 0.01, 0.3
_INNER = 45  # ψ̂ = 0.8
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
        sections = parse(read_text(file, _MOST_BYTES, padded=True))
        eq = _equilibrium(sections, stated.phi)
    label = re.search(r"COCOS\s*=?\s*(\d*[02468])\b", sections.title, re.I)
    if label and cocos is None:
        eq.notes.append(
            f"φ was taken as anticlockwise. If the title is right, give cocos={label[1]}."
        )
    return eq


def _equilibrium(file: Sections, phi: int) -> FileEquilibrium:
    notes: list[str] = []
    flux_map, nodal, sign = find_plasma(file, notes)
    at_edge = _current_at_edge(flux_map)
    stated, direction = abs(file.current), phi * math.copysign(1, file.current)
    units = _units_near(stated / at_edge) or _units_near(_unit_by_q(file, flux_map))
    flux_map = replace(flux_map, unit=direction * (units[0] if units else 1))
    sources = confirmed_sources(file, flux_map, nodal * flux_map.unit, sign * flux_map.unit)
    profiles: Profiles
    if units:
        current = _current(stated, at_edge * units[0], flux_map, sources, notes)
    else:
        current = at_edge
        notes.append(
            f"The file contradicts itself: it states a current of {stated:.4g} A, and its flux map "
            f"carries {at_edge:.4g} A if in Wb/rad. Neither that nor its q tells the map's unit."
        )
    if units and sources.confirmed:
        profiles = TabulatedProfiles(*_from_axis_to_edge(sources))
    else:
        profiles = ContradictedProfiles(notes[-1] if sources.confirmed else sources.notes[0])
    F_edge, edge_pressure = _at_edge(file, sources, flux_map.axis[0], notes)
    B0 = phi * F_edge / flux_map.boundary.box.R
    B0_or_none = B0 if abs(B0) >= LIMITS["B0"].low else None
    case = Case(flux_map.boundary, profiles, direction * current, B0_or_none, edge_pressure)
    R, Z = file.box.lines(*file.psirz.shape)
    psi = np.where(flux_map.contains(R[:, None], Z), nodal * flux_map.unit, 0).astype(np.float32)
    q = _at_even_levels(abs(file.qpsi), sources.psi_norm)
    notes += sources.notes
    return FileEquilibrium(case, psi, math.nan, "file", 1.0, flux_map, notes=notes, stated_q=q)


def _from_axis_to_edge(sources: Sources) -> tuple[Doubles, Doubles, Doubles]:
    """p′, FF′ and ψ̂, with a node added at each end that the file's stop short of."""
    nodes = np.unique(np.r_[0, sources.psi_norm, 1])
    pprime, ffprime = (_along(values, sources.psi_norm, nodes) for values in sources[:2])
    return pprime, ffprime, nodes


def _at_even_levels(values: Doubles, nodes: Doubles) -> Doubles:
    return _along(values, nodes, np.linspace(0, 1, len(nodes)))


def _along(values: Doubles, nodes: Doubles, wanted: Doubles) -> Doubles:
    """Parabolas through the nearest three of the even nodes, which also reach past the ends."""
    if nodes[-1] == 1:  # the usual ones, which need nothing
        return values
    place = (wanted - nodes[0]) / (nodes[1] - nodes[0])
    middle = np.clip(np.rint(place).astype(int), 1, len(nodes) - 2)
    before, at, after, t = values[middle - 1], values[middle], values[middle + 1], place - middle
    return at + t * (after - before) / 2 + t * t * (after + before - 2 * at) / 2


def _at_edge(
    file: Sections, sources: Sources, psi_axis: float, notes: list[str]
) -> tuple[float, float]:
    """F and the pressure on the boundary, which may lie past the file's last node. Adds notes."""
    pprime, ffprime, nodes = _from_axis_to_edge(sources)
    beyond = sources.confirmed * psi_axis * (1 - sources.psi_norm[-1])
    square = file.fpol[-1] ** 2 - 2 * beyond * ffprime[-2:].mean()
    F = math.copysign(math.sqrt(max(square, 0)), file.fpol[-1])
    if F * file.bcentr < 0:
        notes.append("The file's F and bcentr differ in sign. That of F was used.")
    rise = psi_axis * np.trapezoid(pprime, nodes)
    fits = math.isclose(rise, file.pres[0] - file.pres[-1], rel_tol=0.1, abs_tol=1)
    if sources.confirmed and not fits:
        notes.append("The file's p is not the integral of p′, so the pressure follows from p′.")
        return F, 0
    return F, max(float(file.pres[-1] - beyond * pprime[-2:].mean()), 0)


def _current_at_edge(flux_map: FluxMap) -> float:
    """By Ampère's law round the boundary, for a map that is positive inside."""
    R, Z = (values[:-1] for values in flux_map.boundary.points())
    current = float(enclosed_current(R, Z, *flux_map.derivatives(R, Z)[1:3]))
    if not current > 0:
        raise InputError("its flux map encloses no current.")
    return current


def _current(
    stated: float, at_edge: float, flux_map: FluxMap, sources: Sources, notes: list[str]
) -> float:
    """|Ip|: the header's, unless the map clearly carries another. Adds a note then.

    A map is at its roughest on the edge. The second witness is Ampère's law further in, with what
    the profiles carry outside that surface. The two differ by about as much as either may be off.
    """
    if abs(stated / at_edge - 1) < _SAME_CURRENT:
        return stated
    carried = at_edge
    if sources.confirmed:
        surfaces = Surfaces(flux_map)
        pprime, ffprime = (np.interp(LEVELS, sources.psi_norm, values) for values in sources[:2])
        density = (pprime + ffprime * surfaces.mean_inverse_R2 / MU0) * surfaces.volume_slope
        within = cumulative(density / (2 * np.pi))(T[[_INNER, -1]])
        carried = float(abs(surfaces.current[_INNER] + within[1] - within[0]))
    doubt = abs(carried - at_edge)
    if abs(stated - carried) < _SAME_CURRENT * carried + doubt:
        return stated
    if doubt < _SAME_CURRENT * carried:  # then the edge is smooth, and as good a witness
        carried = (carried + at_edge) / 2
    notes.append(
        f"The file states {stated:.4g} A, but its flux map carries {carried:.4g} A, as used."
    )
    return carried


def _units_near(ratio: float) -> list[float]:
    return [unit for unit in (1, 0.5 / np.pi) if abs(ratio / unit - 1) < _SAME_UNIT]


def _unit_by_q(file: Sections, flux_map: FluxMap) -> float:
    nodes, surfaces = np.linspace(0, 1, len(file.fpol)), Surfaces(flux_map)
    F, q = (np.interp(0.5, nodes, abs(values)) for values in (file.fpol, file.qpsi))
    geometry = surfaces.mean_inverse_R2[_MIDDLE] * surfaces.volume_slope[_MIDDLE]
    return F * geometry / (4 * np.pi**2 * flux_map.axis[0] * q)
