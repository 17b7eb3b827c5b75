"""A case's profiles as the dimensionless Drive that the kernels take, and back in SI units."""

import math
from abc import ABC, abstractmethod

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.profiles import Cubics, TabulatedProfiles, TransportProfiles
from psiforge._src.factory.solver.aligned import radial
from psiforge._src.factory.solver.aligned.radial import Drive

# The largest dimensionless F is about this. Within these factors of it, FF′ starts as it is given.
_USUAL_FIELD, _AS_GIVEN = 0.3, (0.1, 30)


class Driver(ABC):
    """Turns one kind of profiles into a Drive."""

    drive: Drive
    unit: float  # the case's profile scale, over the kernels'
    fewest_surfaces: int
    last_step: float  # the iteration's, over the tolerance
    holds_pressure: bool

    def __init__(self, case: Case) -> None:
        box = case.boundary.box
        self.case, self._density = case, case.Ip / (box.half_width * box.half_height)  # [A/m²]

    @abstractmethod
    def sources(self, table: Doubles) -> TabulatedProfiles | None:
        """p′ and FF′ from the kernels' rows of ψ̂, P and F, unless the case has them already."""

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
        self.drive = _drive(radial.SOURCES, cubics, (1 / size, 1 / size), 0.0)
        self.unit = self._density / size

    def sources(self, table: Doubles) -> None:
        return None

    def eased(self, share: float) -> Drive:
        # At a high β, FF′ can outweigh p′ on an axis that has not yet moved outwards.
        return self._scaled(1.0, share)


class _Transport(Driver):
    # Optimisers and time steps need smooth answers, so nearly every case gets the same mesh,
    # and the iteration goes on until its end leaves no trace.
    fewest_surfaces, last_step, holds_pressure = 68, 1e-3, True

    def __init__(self, case: Case, profiles: TransportProfiles) -> None:
        super().__init__(case)
        R, size = case.boundary.box.R, _sizes(profiles.given)[1]
        per_pascal = 1 / (MU0 * case.Ip * self._density)
        if profiles.kind == "j_tor":
            size = math.copysign(size, _means(profiles.given)[1])
            kind, factor, self.unit = radial.CURRENT_DENSITY, 1 / size, self._density / size
        else:
            # The search for the scale starts at 1, and so finds the nearest of several solutions.
            kind, factor = radial.FIELD_SOURCE, 1 / (MU0 * R * self._density)
            usual = _USUAL_FIELD / abs(factor * size)
            self.unit = 1.0 if _AS_GIVEN[0] < usual < _AS_GIVEN[1] else usual
            factor *= self.unit
        field = case.B0 if profiles.coordinate == "rho_tor" and case.B0 else 0.0
        edge_field = field**2 / (2 * MU0) * per_pascal
        self.drive = _drive(kind, profiles.given, (per_pascal, factor), edge_field)

    def sources(self, table: Doubles) -> TabulatedProfiles:
        # Each end lies an eighth of a step in ψ̂ past its nearest cell.
        ends = 9 / 8 * table[:, [0, -1]] - table[:, [1, -2]] / 8
        psi_norm, pressure, field = np.hstack([ends[:, :1], table, ends[:, 1:]])
        psi_norm[[0, -1]], R = (0, 1), self.case.boundary.box.R
        return TabulatedProfiles(
            pressure * self._density / R, field * self._density * MU0 * R, psi_norm
        )

    def eased(self, share: float) -> Drive:
        return self._scaled(share, 1.0)


def driver_of(case: Case) -> Driver:
    if isinstance(case.profiles, TransportProfiles):
        return _Transport(case, case.profiles)
    return _Sources(case)


def _sizes(cubics: Cubics) -> Doubles:
    """The largest magnitude of each function, roughly."""
    steps = np.diff(cubics.knots)[:, None]
    return (abs(cubics.coefficients[3]) + abs(cubics.coefficients[2]) * steps / 2).max(0) + 1e-300


def _means(cubics: Cubics) -> Doubles:
    """The mean of each function, roughly."""
    steps = np.diff(cubics.knots)
    return steps @ cubics.coefficients[3] + steps**2 @ cubics.coefficients[2] / 2


def _drive(kind: int, cubics: Cubics, factors: tuple[float, float], edge_field: float) -> Drive:
    scaled = np.ascontiguousarray((cubics.coefficients * factors).transpose(1, 2, 0))
    return Drive(kind, cubics.knots, scaled, float(edge_field))
