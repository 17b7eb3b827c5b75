"""A file as an equilibrium in our convention."""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np

from factory.arrays import Doubles
from factory.equilibrium.case import Case
from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.geqdsk.cocos import Cocos
from factory.equilibrium.geqdsk.current import current_at_edge, plasma_current, unit_of
from factory.equilibrium.geqdsk.plasma import find_plasma
from factory.equilibrium.geqdsk.sections import Sections, parse
from factory.equilibrium.geqdsk.sources import Sources, confirmed_sources
from factory.equilibrium.limits import LIMITS
from factory.equilibrium.profiles import ContradictedProfiles, Profiles, TabulatedProfiles
from factory.storage import Location, PathLike
from factory.text_files import naming, read_text

SUFFIXES = (".geqdsk", ".eqdsk")

_START = re.compile(rb"[^\r\n]*\b\d+[ \t]*[\r\n]+(\s*[+-]?\d*\.\d+([ED][+-]\d\d)?){5}", re.I)
_MOST_BYTES = 80_000_000  # the largest grid fills 68 MB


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
    """Read a G-EQDSK file into an Equilibrium, whose `notes` say what was not taken as it stands.

    Signs and the factor 2π are settled from the data, which can't tell the direction of φ. That is
    anticlockwise seen from above, as in an odd COCOS, unless `cocos` is an even one.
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
    at_edge = current_at_edge(flux_map)
    stated, direction = abs(file.current), phi * math.copysign(1, file.current)
    per_radian = unit_of(file, flux_map, at_edge)
    flux_map = replace(flux_map, unit=direction * (per_radian or 1))
    sources = confirmed_sources(file, flux_map, nodal * flux_map.unit, sign * flux_map.unit)
    profiles: Profiles
    if per_radian:
        current = plasma_current(stated, at_edge * per_radian, flux_map, sources, notes)
    else:
        current = at_edge
        notes.append(
            f"The file contradicts itself: it states a current of {stated:.4g} A, and its flux map "
            f"carries {at_edge:.4g} A if in Wb/rad. Neither that nor its q tells the map's unit."
        )
    if per_radian and sources.confirmed:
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
