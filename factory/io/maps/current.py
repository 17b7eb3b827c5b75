"""The current that a file's map carries, and what that tells of the map's unit."""

import numpy as np

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.levels import LEVELS, T, cumulative
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.surfaces import Surfaces
from psiforge._src.factory.io.maps.sources import Sources
from psiforge._src.factory.io.maps.stored import StoredEquilibrium

_SAME_CURRENT, _SAME_UNIT = 0.01, 0.3
_INNER, _MIDDLE = 45, 32  # the surfaces at ψ̂ = 0.8 and 0.5


def current_at_edge(flux_map: FluxMap) -> float:
    """The current by Ampère's law round the boundary, for a map that is positive inside."""
    current = flux_map.enclosed_current()
    if not current > 0:
        raise InputError("its flux map encloses no current.")
    return current


def plasma_current(
    stated: float, at_edge: float, flux_map: FluxMap, sources: Sources, notes: list[str]
) -> float:
    """Choose |Ip| [A]: the header's, unless the map clearly carries another, which adds a note.

    A map is at its roughest on the edge. So a second estimate takes Ampère's law further in, and
    adds what the profiles carry outside that surface. The two differ by about their errors.
    """
    if abs(stated / at_edge - 1) < _SAME_CURRENT:
        return stated
    carried, coarseness = _inner_current(flux_map, sources) if sources.confirmed else (at_edge, 0)
    doubt = abs(carried - at_edge) + coarseness
    if abs(stated - carried) < _SAME_CURRENT * carried + doubt:
        return stated
    if doubt < _SAME_CURRENT * carried:  # The edge is smooth, so its estimate is as good.
        carried = (carried + at_edge) / 2
    notes.append(
        f"The file states {stated:.4g} A, but its flux map carries {carried:.4g} A, as used."
    )
    return carried


def _inner_current(flux_map: FluxMap, sources: Sources) -> tuple[float, float]:
    """The second estimate of |Ip|, and how much it changes if every other node is left out.

    That change is large where a pedestal falls between the nodes of the profiles.
    """
    surfaces, table, currents = Surfaces(flux_map), np.array(sources[:3]), []
    for nodes in (table, table[:, ::2], table[:, 1::2]):
        pprime, ffprime = (np.interp(LEVELS, nodes[2], values) for values in nodes[:2])
        density = (pprime + ffprime * surfaces.mean_inverse_R2 / MU0) * surfaces.volume_slope
        within = cumulative(density / (2 * np.pi))(T[[_INNER, -1]])[0]
        currents.append(float(abs(surfaces.current[_INNER] + within[1] - within[0])))
    return currents[0], float(np.ptp(currents))


def unit_of(file: StoredEquilibrium, flux_map: FluxMap, at_edge: float) -> float | None:
    """The factor that turns the file's ψ into Wb/rad, found by Ampère's law or else from q."""
    units = _units_near(abs(file.current) / at_edge) or _units_near(_unit_by_q(file, flux_map))
    return units[0] if units else None


def _units_near(ratio: float) -> list[float]:
    return [unit for unit in (1, 0.5 / np.pi) if abs(ratio / unit - 1) < _SAME_UNIT]


def _unit_by_q(file: StoredEquilibrium, flux_map: FluxMap) -> float:
    nodes, surfaces = np.linspace(0, 1, len(file.fpol)), Surfaces(flux_map)
    F, q = (np.interp(0.5, nodes, abs(values)) for values in (file.fpol, file.qpsi))
    geometry = surfaces.mean_inverse_R2[_MIDDLE] * surfaces.volume_slope[_MIDDLE]
    return F * geometry / (4 * np.pi**2 * flux_map.axis[0] * q)
