"""How far out a given q can be held, and how its values are joined near a separatrix."""

from functools import lru_cache

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.boundary import CORNER, Boundary
from psiforge._src.factory.equilibrium.cubics import Cubics
from psiforge._src.factory.equilibrium.transport_profiles import TransportProfiles, joined

# q is infinite on a separatrix, and each code makes up its own values beyond about this ψ̂.
TRUSTED = 0.995
_TIP = 0.1  # the length, over the minor radius, within which a turn counts as a corner
_PARTS = 4  # of each interval, on which cubics follow a logarithm well


def held_part(profiles: TransportProfiles, boundary: Boundary) -> tuple[Cubics, float]:
    """The pressure and q, and the place beyond which the current density is continued instead."""
    nodes, q, given = profiles.nodes, profiles.current, profiles.given
    if not _is_pointed(boundary):
        return given, float(nodes[-1])
    count = np.count_nonzero(_psi_norm(profiles) <= TRUSTED)
    if count < 2:
        return given, 0.9
    nodes, q, last = nodes[:count], q[:count], float(nodes[count - 1])
    steps = np.arange(_PARTS * (len(given.knots) - 1) + 1) / _PARTS
    knots = np.interp(steps, np.arange(len(given.knots)), given.knots)
    # q grows as the logarithm of the distance from the separatrix, and as this function does.
    reached = np.arctanh(np.minimum(knots, 1 - (1 - last) / 8))
    fine = joined(profiles.coordinate, np.arctanh(nodes), q, q).at(reached)[0]
    return joined(profiles.coordinate, knots, given.at(knots)[0], fine), last


@lru_cache(maxsize=4)
def _is_pointed(boundary: Boundary) -> bool:
    """Whether the boundary has a corner, or the rounded one of a surface just inside an X-point."""
    R, Z = boundary.points(per_arc=2)
    edges = np.diff(R + 1j * Z) / boundary.box.half_width
    edges = np.tile(edges[abs(edges) > 1e-9], 2)
    headings, walked = np.unwrap(np.angle(edges)), np.cumsum(abs(edges)) - abs(edges) / 2
    return bool((np.interp(walked + _TIP, walked, headings) - headings).max() > CORNER)


def _psi_norm(profiles: TransportProfiles) -> Doubles:
    """ψ̂ at the nodes, roughly. It follows from ρ_tor, since dψ goes as dρ² / q."""
    if profiles.coordinate == "psi_norm":
        return profiles.nodes
    q = np.concatenate([profiles.current[:1], profiles.current, profiles.current[-1:]])
    squares = np.concatenate([[0], profiles.nodes**2, [1]])
    flux = np.cumsum((squares[1:] - squares[:-1]) / (q[1:] + q[:-1]))
    return flux[:-1] / flux[-1]
