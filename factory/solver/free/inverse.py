"""The inverse problem for one plasma: the currents that hold a wanted boundary."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles, Integers
from psiforge._base.checks import check_keys
from psiforge._base.errors import InputError, SolveError
from psiforge._src.factory.equilibrium.boundary import corners_among
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase, checked_currents
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium
from psiforge._src.factory.equilibrium.limits import check_value
from psiforge._src.factory.equilibrium.profiles import tabulated
from psiforge._src.factory.equilibrium.table import as_numbers
from psiforge._src.factory.equilibrium.transport_profiles import TransportProfiles
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver.free.current_fit import TargetPlasmas, fit_currents, limits_of
from psiforge._src.factory.solver.free.edge import MOST_X_POINTS
from psiforge._src.factory.solver.free.level import level_of, positions
from psiforge._src.factory.solver.free.shaping import distances_from
from psiforge._src.factory.solver.free.solve import solve_free
from psiforge._src.factory.solver.free.starts import Start
from psiforge._src.factory.solver.settings import DEFAULT_TOLERANCE, Settings
from psiforge._src.factory.solver.solve import solve

_RAYS = 128  # at most, along which the result is compared with the boundary
_POINTS = 64  # of the boundary, which the fit takes
_MEAN, _LARGEST = 0.01, 0.1  # minor radii: the distances allowed by default
_SAME_AXIS = 0.005  # minor radii


@dataclass(frozen=True, eq=False)
class InverseEquilibrium(FreeBoundaryEquilibrium):
    """What `solve_inverse` returns: a free-boundary equilibrium, whose case has the currents.

    Attributes:
        distance: The mean distance between its boundary and the wanted one [m].
        max_distance: The largest such distance, or that of an X-point from where it was asked [m].
        needs_start: Whether its currents also hold another plasma, which a cold start would find.
            If so, this one is its case's `start`.
    """

    distance: float = math.nan
    max_distance: float = math.nan
    needs_start: bool = False


def solve_inverse(
    machine: Machine,
    case: Case,
    *,
    limits: Mapping[str, tuple[float, float]] | None = None,
    fixed: Mapping[str, float] | None = None,
    x_points: ArrayLike | None = None,
    max_distance: float | None = None,
    regularisation: float = 1e-3,
    grid: tuple[int, int] | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
) -> InverseEquilibrium:
    """Find the coil currents that hold a plasma of a given shape, profiles and current.

    The result is a forward solution for those currents, and its distances are measured on that.

    Args:
        machine: The coils and the limiter.
        case: The wanted plasma. Its boundary must touch the limiter or have an X-point.
        limits: The least and the greatest current of some circuits [A a turn], by name. They take
            the place of the machine's own.
        fixed: The currents of circuits that are not to change [A a turn], by name.
        x_points: Rows of R and Z [m] for up to four X-points, on the boundary or off it. By
            default they are the boundary's corners.
        max_distance: How far the boundary or an X-point may be from where it is wanted [m]. By
            default it is 10% of the minor radius, since files often round an X-point off, and the
            mean distance must be within 1%.
        regularisation: The distance, in minor radii, that counts as much as one circuit's carrying
            Ip in ampere-turns. More gives smaller currents and a looser shape.
        grid: The result's points in R and Z, as in `solve`.
        tolerance: The largest estimated error of ψ to accept, as in `solve`.

    Returns:
        The equilibrium. `eq.case.currents` has the currents, and `eq.distance` the mean miss [m].

    Raises:
        InputError: An argument is invalid, or the boundary does not fit in the limiter.
        SolveError: The coils cannot come within `max_distance`. The message says how near they do.

    Example:
        >>> import psiforge as pf
        >>> boundary = pf.MillerBoundary(R0=1.63, a=0.55, kappa=1.5, delta=0.2)
        >>> wanted = pf.Case(boundary, pf.PowerProfiles(2, 2, 2, 2, beta0=0.3), Ip=1e6, B0=2.0)
        >>> eq = pf.solve_inverse(pf.Machine.example(), wanted, fixed={"CS1": 0})
        >>> eq.limited, eq.distance < 0.005, eq.case.currents["CS1"]
        (True, True, 0.0)
    """
    if not isinstance(machine, Machine) or not isinstance(case, Case):
        raise InputError(
            f"solve_inverse takes a Machine and a Case, not a {type(machine).__name__} and a "
            f"{type(case).__name__}. An equilibrium's Case is its fixed_case."
        )
    settings, box = Settings(machine.grid if grid is None else grid, tolerance), case.boundary.box
    allowed = _LARGEST * box.half_width if max_distance is None else max_distance
    check_value("max_distance", allowed)
    check_value("regularisation", regularisation)
    bounds, curve = _bounds(machine, limits or {}, fixed or {}), np.array(case.boundary.points())
    _check_fit(machine, curve, 3 * _MEAN * box.half_width if max_distance is None else allowed)
    nulls = (
        curve.T[_corner_indices(curve)]
        if x_points is None
        else _checked_x_points(machine, x_points)
    )
    if isinstance(case.profiles, TransportProfiles):
        case = solve(case, (9, 9)).settled_case or case
    profiles = tabulated(case.profiles, box.R)
    tables, Ip = profiles.table(machine.box.R)[None], np.array([case.Ip], np.float64)
    shapes = TargetPlasmas(_even_points(curve)[None], nulls[None], tables, Ip)
    fit = fit_currents(machine, shapes, bounds, np.zeros_like(bounds[:1]), regularisation, 1, 3e-4)
    if np.isnan(fit.miss[0]):
        raise SolveError(
            "No currents within the limits were found to hold a plasma near this boundary. Widen "
            "the limits, free some circuits, or choose a shape that touches the limiter or has an "
            "X-point."
        )
    currents = dict(zip(machine.circuits, fit.currents[0].tolist(), strict=True))
    F_vacuum = case.B0 and case.B0 * box.R
    free = FreeBoundaryCase(machine, currents, profiles, case.Ip, F_vacuum, case.edge_pressure)
    mesh = level_of(machine, 1).mesh
    axis = np.ravel(positions(mesh, fit.plasmas["i_axis"], fit.plasmas["j_axis"]))
    start = Start(mesh.grid, fit.own, fit.plasmas)
    eq, needs_start = _forward(free, settings, start, axis, _SAME_AXIS * box.half_width)
    mean, largest = _distances(eq, curve, nulls[: 0 if x_points is None else None])
    usual = _MEAN * box.half_width if max_distance is None else allowed
    if not (largest <= allowed and mean <= usual):
        raise SolveError(_missed(free, bounds, (mean, largest), (usual, allowed)))
    known = {each.name: getattr(eq, each.name) for each in fields(eq)}
    if needs_start:
        known["case"] = replace(free, start=eq)
        warnings.warn(
            "These currents also hold another plasma, which a cold start finds, and this one may "
            "be radially unstable. Its case has a start, so that solve returns it again.",
            stacklevel=2,
        )
    return InverseEquilibrium(**known, distance=mean, max_distance=largest, needs_start=needs_start)


def _forward(
    case: FreeBoundaryCase, settings: Settings, start: Start, axis: Doubles, close: float
) -> tuple[FreeBoundaryEquilibrium, bool]:
    """The solution whose axis is near the fitted one, and whether a cold start misses it."""
    try:
        cold = solve_free(case, settings)
    except SolveError:
        return solve_free(case, settings, start), True
    if math.dist((cold.R_axis, cold.Z_axis), axis) < close:
        return cold, False
    warm = solve_free(case, settings, start)
    differs = math.dist((cold.R_axis, cold.Z_axis), (warm.R_axis, warm.Z_axis)) > close
    return warm if differs else cold, differs


def _bounds(machine: Machine, limits: object, fixed: object) -> Doubles:
    """The least and the greatest current of each circuit, as two rows."""
    names, bounds = list(machine.circuits), limits_of(machine)
    if not isinstance(limits, Mapping):
        raise InputError("limits must be a dict from a circuit's name to its (low, high) in A.")
    check_keys(limits, names)
    for name, given in limits.items():
        ends = as_numbers(f"The limits of {name}", given)
        if ends.shape != (2,) or not ends[0] <= ends[1]:
            raise InputError(
                f"The limits of {name} = {given!r:.60} must be the least and the greatest current "
                "in amperes a turn, such as (-5000, 5000)."
            )
        bounds[:, names.index(name)] = ends
    for name, current in checked_currents(fixed, names, []).items():
        low, high = bounds[:, names.index(name)]
        if not low <= current <= high:
            raise InputError(
                f"{name} is fixed at {current:g} A, outside its limits of {low:g} to {high:g} A. "
                "Give it other limits, or another current."
            )
        bounds[:, names.index(name)] = current
    return bounds


def _check_fit(machine: Machine, curve: Doubles, allowed: float) -> None:
    outside = curve[:, ~machine.contains(*curve)]
    beyond = distances_from(machine.limiter.T.copy(), outside.T.copy())
    off_grid = np.abs(machine.box.coordinates(*outside)).max(initial=0) >= 1
    if off_grid or (beyond > allowed).any():
        R, Z = outside[:, beyond.argmax()]
        raise InputError(
            f"The boundary reaches {beyond.max():.3g} m beyond the limiter, at R = {R:.3g} m and "
            f"Z = {Z:.3g} m. Move or shrink it until it fits."
        )


def _corner_indices(curve: Doubles) -> Integers:
    """Which points of a closed curve are its corners."""
    edges = np.diff(curve[0] + 1j * curve[1])
    starts = np.flatnonzero(abs(edges) > 1e-9 * abs(edges).sum())
    return starts[corners_among(edges[starts])][:MOST_X_POINTS]


def _checked_x_points(machine: Machine, given: ArrayLike) -> Doubles:
    points = np.atleast_2d(as_numbers("x_points", given))
    points = points if points.size else points.reshape(0, 2)
    if points.shape[1:] != (2,) or len(points) > MOST_X_POINTS:
        raise InputError(
            f"x_points has the shape {points.shape}. It must be up to {MOST_X_POINTS} rows of R "
            "and Z in metres."
        )
    for R, Z in points[~machine.contains(*points.T)]:
        raise InputError(f"The X-point at R = {R:g} m, Z = {Z:g} m must be inside the limiter.")
    return points


def _even_points(curve: Doubles) -> Doubles:
    """Points at even steps along a closed curve, among which its innermost is the first."""
    length = np.r_[0, np.cumsum(np.hypot(*np.diff(curve)))]
    steps = (length[curve[0].argmin()] + np.arange(_POINTS) / _POINTS * length[-1]) % length[-1]
    return np.array([np.interp(steps, length, each) for each in curve])


def _distances(eq: FreeBoundaryEquilibrium, curve: Doubles, nulls: Doubles) -> tuple[float, float]:
    """The mean and the largest distance from the wanted curve. X-points count in the largest."""
    wanted = curve.T[:-1].copy()
    stride = -(-len(wanted) // _RAYS)
    kept = np.r_[np.arange(0, len(wanted), stride), _corner_indices(curve)]
    aims = wanted[np.unique(kept)]
    angles = np.arctan2(aims[:, 1] - eq.Z_axis, aims[:, 0] - eq.R_axis)
    found = np.column_stack(eq.edge_towards(angles))
    gaps, steps = distances_from(wanted, found), np.hypot(*(np.roll(aims, -1, 0) - aims).T)
    misses = [np.hypot(*(eq.x_points - null).T).min(initial=math.inf) for null in nulls]
    tips = distances_from(wanted, eq.x_points[: 0 if eq.limited else 1].copy())  # rays may miss it
    largest = max(gaps.max(), distances_from(found, aims).max(), *tips, *misses)
    return float(gaps @ steps / steps.sum()), float(largest)


def _missed(
    case: FreeBoundaryCase,
    bounds: Doubles,
    missed: tuple[float, float],
    allowed: tuple[float, float],
) -> str:
    mean, largest = missed
    at_limit = np.isclose(case.current_vector, bounds).any(0) & (bounds[0] < bounds[1])
    names = ", ".join(name for name, held in zip(case.currents, at_limit, strict=True) if held)
    worst = f"up to {1e3 * largest:.3g} mm" if math.isfinite(largest) else "an X-point altogether"
    return (
        f"The coils miss the wanted shape by {1e3 * mean:.3g} mm in the mean and {worst}, where "
        f"{1e3 * allowed[0]:.3g} and {1e3 * allowed[1]:.3g} mm are allowed. "
        + (f"These circuits are at their limits: {names}. " if names else "")
        + "Check that the boundary touches the limiter or has an X-point, or give a max_distance "
        "to see the nearest plasma."
    )
