"""The p′ and FF′ that give a pressure and a current, and so depend on the flux that they make."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from factory.arrays import Doubles
from factory.equilibrium.case import Case
from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.limits import MU0
from factory.equilibrium.profiles import TABLE_NODES, TabulatedProfiles, TransportProfiles
from factory.equilibrium.surfaces import place_of, spline
from factory.errors import SolveError

_MOST_STEPS, _REMEMBERED = 40, 4
_ADVICE = "The pressure may be more than this Ip can hold. Check that it is in Pa."


def settle(case: Case, answer: Callable[[Case], Equilibrium], tolerance: float) -> Equilibrium:
    """Alternate between the flux of two sources, and the sources that this flux asks for."""
    profiles, R = case.profiles, case.boundary.box.R
    assert isinstance(profiles, TransportProfiles)
    as_currents = np.array([[R], [1 / (MU0 * R)]])
    sources = np.array([1 - TABLE_NODES, 1 - TABLE_NODES]) / as_currents
    history: list[tuple[Doubles, Doubles]] = []
    for step in range(_MOST_STEPS):
        try:
            eq = answer(replace(case, profiles=TabulatedProfiles(*sources)))
        except SolveError as error:
            raise SolveError(f"{error} {_ADVICE}") from None
        wanted, scale = _asked_for(eq, profiles)
        used = eq.functions.sources(TABLE_NODES)
        misfit = ((wanted - used) * as_currents).ravel()
        change = np.linalg.norm(misfit) / np.linalg.norm(wanted * as_currents)
        if step and change < max(tolerance, eq.error_estimate) / 2:
            settled = replace(case, profiles=TabulatedProfiles(*used))
            return replace(eq, case=case, profile_scale=scale, settled_case=settled)
        if step:  # the first sources were only a guess
            history = [*history[-_REMEMBERED:], (wanted, misfit)]
        sources = _extrapolated(history) if history else wanted
    raise SolveError(
        f"The pressure and {profiles.kind} do not settle on an equilibrium with this Ip: they "
        f"still change by {change:.1e}. {_ADVICE}"
    )


def _asked_for(eq: Equilibrium, profiles: TransportProfiles) -> tuple[Doubles, float]:
    """p′ and FF′, and the factor on the user's current profile that meets Ip."""
    from scipy.interpolate import CubicSpline  # slow to import

    functions, nodes = eq.functions, profiles.nodes
    levels = nodes if profiles.coordinate == "psi_norm" else functions.psi_norm_at(nodes)
    pprime = -CubicSpline(levels, profiles.pressure)(TABLE_NODES, 1) / eq.psi_axis
    scaled, fixed = CubicSpline(levels, profiles.current)(TABLE_NODES), 0 * pprime
    if profiles.kind == "j_tor":  # j ⟨1/R⟩ = p′ + FF′ ⟨1/R²⟩ / μ0
        surfaces = functions.surfaces
        means = np.c_[surfaces.mean(surfaces.inverse_R), surfaces.mean_inverse_R2]
        inverse_R, inverse_R2 = spline(means)(place_of(TABLE_NODES)).T
        scaled, fixed = MU0 * scaled * inverse_R / inverse_R2, -MU0 * pprime / inverse_R2
    # As the answer itself counts the current, or the two would disagree for ever.
    total = functions.currents_of(functions.sources(TABLE_NODES)).sum()
    rest = total - functions.currents_of(np.array([pprime, fixed])).sum()
    scale = float(rest / functions.currents_of(np.array([0 * scaled, scaled]))[1])
    return np.array([pprime, fixed + scale * scaled]), scale


def _extrapolated(history: list[tuple[Doubles, Doubles]]) -> Doubles:
    """Anderson's method: the blend of the last steps that leaves the least misfit."""
    wanted, misfits = (np.array(column) for column in zip(*history, strict=True))
    weights = np.linalg.lstsq(np.diff(misfits, axis=0).T, misfits[-1], rcond=1e-3)[0]
    return wanted[-1] - np.tensordot(weights, np.diff(wanted, axis=0), 1)
