"""A case's profiles as the dimensionless Drive that the kernels take, and back in SI units."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.cubics import Cubics
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.profiles import TabulatedProfiles
from psiforge._src.factory.equilibrium.transport_profiles import TransportProfiles
from psiforge._src.factory.solver.aligned import drive
from psiforge._src.factory.solver.aligned.drive import Drive
from psiforge._src.factory.solver.aligned.safety_factor import held_part

# The largest dimensionless F is about this. Within these factors of it, FF′ starts as it is given.
_USUAL_FIELD, _AS_GIVEN = 0.3, (0.1, 30)


class Driver(ABC):
    """Turns one kind of profiles into a Drive."""

    drive: Drive
    fewest_surfaces: int
    last_step: float  # the iteration's, over the tolerance
    holds_pressure: bool
    _unit: float  # the case's profile scale, over the kernels'

    def __init__(self, case: Case) -> None:
        box = case.boundary.box
        self.case, self._density = case, case.Ip / (box.half_width * box.half_height)  # [A/m²]

    def profile_scale(self, scale: float) -> float:
        """The factor that the case's current profile got, from the kernels' scale."""
        return scale * self._unit

    def current(self, scale: float) -> float:
        """The plasma current over the case's Ip, from the kernels' scale."""
        return 1.0

    @abstractmethod
    def settled_case(self, table: Doubles, scale: float) -> Case | None:
        """The case with p′ and FF′ from the kernels' rows of ψ̂, P and F, unless it has them."""

    @abstractmethod
    def eased(self, share: float) -> Drive:
        """A drive that is easier to solve from a cold start. At a share of 1 it is the case's."""

    def _scaled(self, first: float, second: float) -> Drive:
        if first == second == 1:
            return self.drive
        return self.drive._replace(cubics=self.drive.cubics * np.array([[first], [second]]))


class _Sources(Driver):
    fewest_surfaces, last_step, holds_pressure = 24, 1e-2, False

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        cubics = case.profiles.cubics(case.boundary.box.R)
        # The sign is that of a positive pressure, unless FF′ carries nearly all the current.
        size = math.copysign(_sizes(cubics).max(), _means(cubics) @ [3, 1])
        self.drive = _drive(drive.SOURCES, cubics, (1 / size, 1 / size))
        self._unit = self._density / size

    def settled_case(self, table: Doubles, scale: float) -> None:
        return None

    def eased(self, share: float) -> Drive:
        # At a high β, FF′ can outweigh p′ on an axis that has not yet moved outwards.
        return self._scaled(1.0, share)


class _Transport(Driver):
    """A pressure that is held. Each subclass takes one kind of profile beside it."""

    # Optimisers and time steps need smooth answers, so nearly every case gets the same mesh,
    # and the iteration goes on until its end leaves no trace.
    fewest_surfaces, last_step, holds_pressure = 68, 1e-3, True
    kind: int
    needs_field = False  # whether the toroidal field enters even for profiles of ψ̂

    def __init__(self, case: Case, profiles: TransportProfiles) -> None:
        super().__init__(case)
        in_rho, per_pascal = profiles.coordinate == "rho_tor", 1 / (MU0 * case.Ip * self._density)
        field = (case.B0 or 0.0) if in_rho or self.needs_field else 0.0
        cubics, factor, last = self._prepare(profiles)
        self.drive = _drive(self.kind, cubics, (per_pascal, factor))._replace(
            in_rho=in_rho, edge_field=float(field**2 / (2 * MU0) * per_pascal), last=last
        )

    @abstractmethod
    def _prepare(self, profiles: TransportProfiles) -> tuple[Cubics, float, float]:
        """Set the unit. Returns both profiles, the second's factor, and how far out it is held."""

    def settled_case(self, table: Doubles, scale: float) -> Case:
        # Each end lies an eighth of a step in ψ̂ past its nearest cell.
        ends = 9 / 8 * table[:, [0, -1]] - table[:, [1, -2]] / 8
        psi_norm, pressure, field = np.hstack([ends[:, :1], table, ends[:, 1:]])
        psi_norm[[0, -1]], R, current = (0, 1), self.case.boundary.box.R, self.current(scale)
        density = current * self._density
        profiles = TabulatedProfiles(
            pressure * (density / R), field * (density * MU0 * R), psi_norm
        )
        return replace(self.case, profiles=profiles, Ip=current * self.case.Ip)

    def eased(self, share: float) -> Drive:
        return self._scaled(share, 1.0)


class _CurrentDensity(_Transport):
    kind = drive.CURRENT_DENSITY

    def _prepare(self, profiles: TransportProfiles) -> tuple[Cubics, float, float]:
        size = math.copysign(_sizes(profiles.given)[1], _means(profiles.given)[1])
        self._unit = self._density / size
        return profiles.given, 1 / size, 1.0


class _ParallelCurrent(_CurrentDensity):
    kind, needs_field = drive.PARALLEL_CURRENT, True


class _FieldSource(_Transport):
    kind = drive.FIELD_SOURCE

    def _prepare(self, profiles: TransportProfiles) -> tuple[Cubics, float, float]:
        # The search for the scale starts at 1, and so finds the nearest of several solutions.
        factor = 1 / (MU0 * self.case.boundary.box.R * self._density)
        usual = _USUAL_FIELD / abs(factor * _sizes(profiles.given)[1])
        self._unit = 1.0 if _AS_GIVEN[0] < usual < _AS_GIVEN[1] else usual
        return profiles.given, factor * self._unit, 1.0


class _SafetyFactor(_Transport):
    """The case's Ip is only the unit of the current, which the kernels' scale then gives."""

    kind, needs_field = drive.SAFETY_FACTOR, True

    def _prepare(self, profiles: TransportProfiles) -> tuple[Cubics, float, float]:
        assert self.case.B0
        factor = 2 * np.pi * MU0 * self.case.boundary.box.R * self._density / self.case.B0
        cubics, last = held_part(profiles, self.case.boundary)
        return cubics, math.copysign(factor, profiles.current[0]), last

    def profile_scale(self, scale: float) -> float:
        return 1.0

    def current(self, scale: float) -> float:
        return float(scale)


_TRANSPORT: dict[str, type[_CurrentDensity | _FieldSource | _SafetyFactor]] = {
    "j_tor": _CurrentDensity,
    "j_parallel": _ParallelCurrent,
    "ffprime": _FieldSource,
    "q": _SafetyFactor,
}


def driver_of(case: Case) -> Driver:
    if isinstance(case.profiles, TransportProfiles):
        return _TRANSPORT[case.profiles.kind](case, case.profiles)
    return _Sources(case)


def _sizes(cubics: Cubics) -> Doubles:
    """The largest magnitude of each function, roughly."""
    steps = np.diff(cubics.knots)[:, None]
    return (abs(cubics.coefficients[3]) + abs(cubics.coefficients[2]) * steps / 2).max(0) + 1e-300


def _means(cubics: Cubics) -> Doubles:
    """The mean of each function, roughly."""
    steps = np.diff(cubics.knots)
    return steps @ cubics.coefficients[3] + steps**2 @ cubics.coefficients[2] / 2


def _drive(kind: int, cubics: Cubics, factors: tuple[float, float]) -> Drive:
    scaled = np.ascontiguousarray((cubics.coefficients * factors).transpose(1, 2, 0))
    return Drive(kind, cubics.knots, scaled)
