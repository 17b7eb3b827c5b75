"""Profiles as a transport code has them: the pressure, with a current density, FF′ or q."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.cubics import Cubics
from psiforge._src.factory.equilibrium.profiles import ROUNDED_END, Unchangeable, on_nodes

type CurrentName = Literal["j_tor", "j_parallel", "ffprime", "q"]
type CoordinateName = Literal["psi_norm", "rho_tor"]

_Q_LIMITS = 0.1, 1000


def chosen_coordinate(
    psi_norm: ArrayLike | None, rho_tor: ArrayLike | None
) -> tuple[CoordinateName, ArrayLike | None]:
    """The name and the nodes of the coordinate that a user gave, if any."""
    if rho_tor is not None and psi_norm is not None:
        raise InputError("rho_tor stands in place of psi_norm. Give only one of them.")
    return ("psi_norm", psi_norm) if rho_tor is None else ("rho_tor", rho_tor)


def joined(coordinate: CoordinateName, nodes: Doubles, first: Doubles, second: Doubles) -> Cubics:
    """The splines through two functions of that coordinate."""
    # A smooth function of ρ_tor is flat on the axis. Any slope there would make p′ infinite.
    join = Cubics.even_through if coordinate == "rho_tor" else Cubics.through
    return join(nodes, first, second)


class TransportProfiles(Unchangeable):
    """The pressure [Pa], with a profile that sets the current. See Case.from_profiles."""

    kind: CurrentName  # the argument of `from_profiles` that `current` came from
    coordinate: CoordinateName  # and likewise for `nodes`
    pressure: Doubles
    current: Doubles
    nodes: Doubles

    def __init__(
        self,
        pressure: ArrayLike,
        kind: CurrentName,
        current: ArrayLike,
        coordinate: CoordinateName,
        nodes: ArrayLike | None,
    ) -> None:
        columns = {"pressure": pressure, kind: current}
        pressure, current, nodes = on_nodes(columns, coordinate, nodes, cell_centred=True)
        if pressure.min() < -0.02 * pressure.max():  # a fit may dip a little below 0
            raise InputError(f"The pressure falls to {pressure.min():g} Pa. Keep it above 0.")
        if kind == "q":
            _check_safety_factor(current)
        elif not current.any():
            raise InputError(f"{kind} is zero everywhere, so no scale of it can meet Ip.")
        vars(self).update(
            kind=kind, coordinate=coordinate, pressure=pressure, current=current, nodes=nodes
        )

    def __repr__(self) -> str:
        places = f"{len(self.nodes):,} values of {self.coordinate}"
        return f"<TransportProfiles: pressure and {self.kind} at {places}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.pressure, self.kind, self.current, self.coordinate, self.nodes)

    def table(self, R: float) -> Doubles:
        raise InputError("p′ follows from a pressure only with the flux. Solve the case first.")

    def check_field(self, B0: float | None) -> None:
        """Refuse to go without B0, if a profile or the coordinate has no meaning without it."""
        for name in (self.kind, self.coordinate):
            if B0 is None and name in ("j_parallel", "q", "rho_tor"):
                raise InputError(f"{name} needs B0. Give the vacuum toroidal field [T].")

    def scaled(self, pressure: float = 1.0, current: Doubles | float = 1.0) -> "TransportProfiles":
        """The same profiles, times those factors. The current's may have a value for each node."""
        return TransportProfiles(
            pressure * self.pressure, self.kind, current * self.current, self.coordinate, self.nodes
        )

    @cached_property
    def given(self) -> Cubics:
        """The pressure and the other profile, from 0 to 1 of their own coordinate."""
        nodes, values = self.nodes.copy(), np.array([self.pressure, self.current])
        if nodes[0] > ROUNDED_END:
            nodes, values = np.r_[0.0, nodes], np.c_[self._at_end(0), values]
        if nodes[-1] < 1 - ROUNDED_END:
            nodes, values = np.r_[nodes, 1.0], np.c_[values, self._at_end(1)]
        nodes[0], nodes[-1] = 0, 1
        return joined(self.coordinate, nodes, *values)

    @property
    def edge_pressure(self) -> float:
        """The pressure on the boundary [Pa]."""
        stated = self.nodes[-1] >= 1 - ROUNDED_END
        return max(float(self.pressure[-1] if stated else self._at_end(1)[0]), 0.0)

    def _at_end(self, end: int) -> Doubles:
        """Both profiles at 0 or at 1, where a cell-centred grid has no value."""
        values = np.array([self.pressure, self.current])
        continued = joined(self.coordinate, self.nodes, *values).at(np.array([end]))[:, 0]
        # A cubic overshoots after a pedestal that the grid barely resolves, and a chord does not.
        last, before = (-1, -2) if end else (0, 1)
        chord = (values[:, last] - values[:, before]) / (self.nodes[last] - self.nodes[before])
        furthest = values[:, last] + 2 * chord * (end - self.nodes[last])
        continued = np.median([values[:, last], continued, furthest], axis=0)
        keeps_sign = values.min(1) * values.max(1) >= 0
        return np.where(keeps_sign & (continued * values.sum(1) < 0), 0.0, continued)


def _check_safety_factor(q: Doubles) -> None:
    low, high = _Q_LIMITS
    sized = q * np.sign(np.median(q))
    if len(bad := np.flatnonzero((sized < low) | (sized > high))):
        raise InputError(
            f"q[{bad[0]}] = {q[bad[0]]:g}, but q must keep one sign, with a size from {low:g} to "
            f"{high:,}. If it is infinite on a separatrix, leave the last value out."
        )
