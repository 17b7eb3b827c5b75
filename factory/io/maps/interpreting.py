"""What a file holds, as an equilibrium in our convention."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.limits import LIMITS
from psiforge._src.factory.equilibrium.profiles import (
    ContradictedProfiles,
    Profiles,
    TabulatedProfiles,
)
from psiforge._src.factory.io.maps.current import current_at_edge, plasma_current, unit_of
from psiforge._src.factory.io.maps.plasma import find_plasma
from psiforge._src.factory.io.maps.sources import Sources, confirmed_sources
from psiforge._src.factory.io.maps.stored import StoredEquilibrium


@dataclass(frozen=True, eq=False)
class FileEquilibrium(Equilibrium):
    """An equilibrium that was read from a file, with notes on what was not taken as it stood."""

    notes: list[str] = field(default_factory=list)
    stated_q: Doubles = field(default_factory=lambda: np.zeros(0), repr=False)  # at even ψ̂
    time: float = math.nan  # [s]


def interpret(file: StoredEquilibrium, phi: int) -> FileEquilibrium:
    """Find the plasma, the units and the signs. `phi` is 1 if the file's φ runs anticlockwise."""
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
    Ip = direction * current
    case = Case(flux_map.boundary, profiles, Ip, B0_or_none, edge_pressure, limiter=file.limiter)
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
    if nodes[-1] == 1:  # Nodes that reach the edge are already the wanted ones.
        return values
    place = (wanted - nodes[0]) / (nodes[1] - nodes[0])
    middle = np.clip(np.rint(place).astype(int), 1, len(nodes) - 2)
    before, at, after, t = values[middle - 1], values[middle], values[middle + 1], place - middle
    return at + t * (after - before) / 2 + t * t * (after + before - 2 * at) / 2


def _at_edge(
    file: StoredEquilibrium, sources: Sources, psi_axis: float, notes: list[str]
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
