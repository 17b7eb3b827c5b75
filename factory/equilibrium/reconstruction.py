"""An equilibrium that was fitted to magnetic measurements."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.errors import InputError, NoEquilibriumError
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium
from psiforge._src.factory.equilibrium.limits import LIMITS, MU0
from psiforge._src.factory.equilibrium.profiles import TabulatedProfiles
from psiforge._src.factory.machine.channels import channels_of
from psiforge._src.factory.machine.measurements import Measurements
from psiforge._src.factory.solver.free.level import level_of
from psiforge._src.factory.solver.free.signals import signals_of
from psiforge._src.factory.solver.free.solution import MeshSolution
from psiforge._src.factory.solver.reconstruction.error_bars import ErrorBars, error_bars_of
from psiforge._src.factory.solver.reconstruction.fit import CAUSES, Fit
from psiforge._src.factory.solver.reconstruction.problem import FitProblem
from psiforge._src.factory.solver.reconstruction.tables import terms_of


@dataclass(frozen=True, eq=False)
class Reconstruction(FreeBoundaryEquilibrium):
    """A FreeBoundaryEquilibrium that was fitted to measurements, with how well it explains them.

    `reconstruct` returns one. Its `case` has the fitted profiles, currents and Ip.

    Attributes:
        case: The FreeBoundaryCase that was found.
        psi: The whole ψ [Wb/rad] over `case.machine.box`, as float32.
        error_estimate: For the solver, the flux's change in the last iteration, over the flux
            between the axis and the edge. For a surrogate, what its check estimates.
        source: What gave `psi`: "solver" or "surrogate".
        profile_scale: 1, since the profiles carry Ip as they are.
        known_map: Unused here, as is `settled_case`.
        known_solution: The solver's own flux and current, on its mesh.
        measurements: What it was fitted to.
        fit: The solver's own record of the fit.

    Example:
        >>> import psiforge as pf
        >>> eq = pf.reconstruct(pf.solve(pf.FreeBoundaryCase.example()).signals())
        >>> eq.status, eq.topology, eq.faulty
        ('ok', 'single null', ())
        >>> list(eq.error_bars)
        ['R_axis', 'Z_axis', 'beta_p', 'li1', 'li3', 'q95']
    """

    measurements: Measurements = field(kw_only=True)
    fit: Fit = field(kw_only=True)

    status = "ok"
    ok = True

    @property
    def chi_squared(self) -> float:
        """χ²: the sum of the squares of `residuals`, but for the channels in `dropped`."""
        return self.fit.chi_squared

    @property
    def degrees_of_freedom(self) -> float:
        """The χ² to expect if the standard deviations are right: the channels less the unknowns."""
        return self.fit.freedom

    @property
    def vertical_shift(self) -> float:
        """How far the current had to be moved up from where its flux surfaces put it [m]."""
        return self.fit.shift

    @property
    def faulty(self) -> tuple[str, ...]:
        """The names of the channels that contradict the others, with the worst first."""
        return tuple(self.measurements.names[n] for n in self.fit.faulty)

    @property
    def dropped(self) -> tuple[str, ...]:
        """Those of `faulty` that the fit left out."""
        return tuple(self.measurements.names[n] for n in self.fit.dropped)

    @property
    def left_out(self) -> tuple[str, ...]:
        """The names of the channels that had no value."""
        return self.measurements.left_out

    @cached_property
    def fitted(self) -> Doubles:
        """What each of `measurements.names` should read, also if it was left out."""
        machine, fit = self.case.machine, self.fit
        mesh, Ip = level_of(machine, fit.rung).mesh, np.array([fit.Ip])
        signals = signals_of(machine, mesh, fit.shares[None], Ip, fit.currents[None])[0]
        row = np.concatenate([Ip, fit.currents, signals])
        row[channels_of(machine).flux_loops] += fit.offset
        return row

    @cached_property
    def residuals(self) -> dict[str, float]:
        """Each channel's value less `fitted`, in standard deviations. It is NaN if it has none."""
        given, sigma = self.measurements, self.measurements.standard_deviations
        scaled = (given.values - self.fitted) / np.where(sigma == 0, np.inf, sigma)
        return dict(zip(given.names, scaled.tolist(), strict=True))

    @cached_property
    def error_bars(self) -> dict[str, float]:
        """One standard deviation of R_axis and Z_axis [m], beta_p, li1, li3 and q95.

        They are worked out on first use. That of q95 is NaN without an F_vacuum.
        """
        given = self.measurements
        sigma, dropped = given.standard_deviations, self.fit.dropped
        problem = FitProblem(given.machine, given.values, sigma, given.settings, dropped)
        deviations, q95 = error_bars_of(problem, self.fit), math.nan
        with suppress(InputError):
            q95 = float(self.q(0.95))
        sizes = ErrorBars(1, 1, 1, self.li1, self.li3, q95)
        return dict(zip(ErrorBars._fields, np.multiply(deviations, sizes).tolist(), strict=True))


def reconstruction_of(
    measurements: Measurements, fit: Fit, psi: Floats, estimate: float, source: str
) -> Reconstruction:
    """The equilibrium of a fit. A surrogate's keeps its own flux, and not that of the fit."""
    machine, F_vacuum = measurements.machine, measurements.F_vacuum
    terms, R0 = terms_of(measurements.settings.basis, machine.box.R), machine.box.R
    parts, count = fit.coefficients[:, None] * terms.tables, terms.pressure_count
    profiles = TabulatedProfiles(parts[:count].sum(0) / R0, parts[count:].sum(0) * MU0 * R0)
    currents = dict(zip(machine.circuits, fit.currents.tolist(), strict=True))
    if F_vacuum is not None and abs(F_vacuum) < LIMITS["F_vacuum"].low:
        F_vacuum = None
    case, solution = FreeBoundaryCase(machine, currents, profiles, fit.Ip, F_vacuum), None
    if source == "solver":
        mesh = level_of(machine, fit.rung).mesh
        solution = MeshSolution(case, mesh, fit.own, fit.whole, fit.shares, fit.plasmas)
    return Reconstruction(
        case, psi, estimate, source, 1.0, None, None, solution, measurements=measurements, fit=fit
    )


@dataclass(frozen=True)
class FailedReconstruction:
    """What `reconstruct` returns for measurements that have no equilibrium.

    Asking it for one of an equilibrium's quantities raises NoEquilibriumError, with `message`.

    Attributes:
        measurements: What could not be fitted.
        status: "no plasma", "few sensors", "stalled" or "poor fit".
    """

    measurements: Measurements
    status: str

    ok = False

    @property
    def message(self) -> str:
        """The cause, in a sentence or two."""
        return CAUSES[self.status]

    def __getattr__(self, name: str) -> Any:
        is_quantity = hasattr(Reconstruction, name) or name in Reconstruction.__dataclass_fields__
        if is_quantity and not name.startswith("_") and "status" in vars(self):
            raise NoEquilibriumError(f"There is no equilibrium, and so no {name}. {self.message}")
        raise AttributeError(name)
