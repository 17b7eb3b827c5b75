"""An equilibrium whose parallel current includes its own bootstrap current."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError, NoEquilibriumError, SolveError
from psiforge._src.factory.equilibrium.bootstrap import KineticProfiles
from psiforge._src.factory.equilibrium.boundary import Boundary
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.profiles import on_nodes
from psiforge._src.factory.solver.settings import DEFAULT_TOLERANCE
from psiforge._src.factory.solver.solve import solve

_MOST_STEPS = 60
# More current within a surface lowers the bootstrap current there, so whole steps would overshoot.
_STEP = 0.6
_SETTLED = 0.2  # times the tolerance: the last change of the current density, over its peak
_LEAST_DRIVEN = 0.01  # of Ip; with none, the axis would have no current
_PLACES = np.linspace(0, 1, 401)


@dataclass(frozen=True, eq=False)
class BootstrapEquilibrium(Equilibrium):
    """An Equilibrium whose ⟨j·B⟩ is the sum of a driven current and its own bootstrap current.

    `solve_with_bootstrap` returns one. Its `case` has that sum as `j_parallel`.

    Attributes:
        case: The problem that this solves.
        psi: ψ [Wb/rad], as float32.
        error_estimate: The estimated relative L2 error of `psi`.
        source: "solver".
        profile_scale: The factor by which the solver scaled the sum, which is very near to 1.
        known_map: The solver's own interpolant of ψ, and `settled_case` its p′ and FF′.
        j_bootstrap: The bootstrap part of ⟨j·B⟩ / B0 [A/m²], at the nodes that were given.
        j_driven: The rest of it: the given profile, scaled to meet Ip.
        bootstrap_fraction: The share of Ip that the bootstrap part carries.
    """

    j_bootstrap: Doubles = field(kw_only=True)
    j_driven: Doubles = field(kw_only=True)
    bootstrap_fraction: float = field(kw_only=True)


def solve_with_bootstrap(
    boundary: Boundary | ArrayLike,
    *,
    n_e: ArrayLike,
    T_e: ArrayLike,
    j_driven: ArrayLike,
    Ip: float,
    B0: float,
    n_i: ArrayLike | None = None,
    T_i: ArrayLike | None = None,
    Z_eff: ArrayLike = 1.0,
    fast_pressure: ArrayLike | None = None,
    psi_norm: ArrayLike | None = None,
    rho_tor: ArrayLike | None = None,
    grid: tuple[int, int] | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    start: Equilibrium | None = None,
) -> BootstrapEquilibrium:
    """Solve for the equilibrium of given densities and temperatures, with its bootstrap current.

    The pressure is n_e T_e + n_i T_i, plus `fast_pressure`. ⟨j·B⟩ is Redl's bootstrap current on
    the result's own flux surfaces, plus `j_driven` times the factor that meets Ip. The values lie
    at even steps of ψ̂, unless `psi_norm` or `rho_tor` says where.

    Args:
        boundary: A boundary, or its points [m], as in `Case.from_profiles`.
        n_e: The electron density [m⁻³], from the axis to the edge, or one number.
        T_e: The electron temperature [eV].
        j_driven: The shape of the ohmic and driven ⟨j·B⟩, in any unit. It must not be 0 on the
            axis, where there is no bootstrap current.
        Ip: The whole plasma current [A].
        B0: The vacuum toroidal field at the centre of the boundary's box [T].
        n_i: The density of all thermal ions [m⁻³]. By default it is `n_e`, with no dilution.
        T_i: The ion temperature [eV]. By default it is `T_e`.
        Z_eff: The effective charge, as a profile or one number.
        fast_pressure: The pressure of fast ions [Pa], which drives no bootstrap current here.
        psi_norm: The normalised poloidal flux at each value, rising from 0 to 1.
        rho_tor: The root of the normalised toroidal flux at each value.
        grid: The result's points in R and Z, as in `solve`.
        tolerance: The largest estimated relative L2 error of ψ to accept.
        start: An equilibrium to start from, such as that of the time before.

    Returns:
        The equilibrium, with its `j_bootstrap`, `j_driven` and `bootstrap_fraction`.

    Raises:
        InputError: An argument is invalid.
        SolveError: No solution was found, or the bootstrap current alone exceeds Ip.

    Example:
        >>> import numpy as np
        >>> import psiforge as pf
        >>> rho = np.linspace(0, 1, 51)
        >>> eq = pf.solve_with_bootstrap(
        ...     pf.MillerBoundary(R0=1.7, a=0.6, kappa=1.8, delta=0.4),
        ...     n_e=6e19 * (1 - 0.7 * rho**2),
        ...     T_e=4e3 * (1.02 - rho**2),
        ...     j_driven=(1 - rho**2) ** 2,
        ...     rho_tor=rho,
        ...     Ip=1e6,
        ...     B0=2.0,
        ... )
        >>> round(eq.bootstrap_fraction, 2)
        0.59
    """
    given = {"n_e": n_e, "T_e": T_e, "n_i": n_i, "T_i": T_i, "Z_eff": Z_eff}
    kinetic = KineticProfiles.checked(given, psi_norm, rho_tor)
    nodes, fast = kinetic.nodes, 0 * kinetic.nodes if fast_pressure is None else fast_pressure
    lists = {"j_driven": j_driven, "fast_pressure": fast}
    shape, fast, _ = on_nodes(lists, kinetic.coordinate, nodes, cell_centred=True)
    if not shape[0] * shape.sum() > 0:
        raise InputError(
            f"j_driven is {shape[0]:g} on the axis, where there is no bootstrap current. Give it "
            "some current there, in the direction of its total."
        )
    held: dict[str, Any] = {"pressure": kinetic.pressure + fast, "Ip": Ip, "B0": B0}
    held[kinetic.coordinate] = nodes
    # A broad current holds more pressure than a peaked one, and so is the safer first guess.
    current = 1.3 - nodes**2
    case = Case.from_profiles(boundary, j_parallel=current, **held)
    eq, fraction, share = start, 0.0, 0.5
    if isinstance(start, Equilibrium) and start.fixed_case.B0 is not None:
        current = start.profiles(kinetic.levels(start.functions, nodes))["j_parallel"]
        share = 0.0
    for step in range(_MOST_STEPS):
        case = Case.from_profiles(case.boundary, j_parallel=current, **held)
        try:
            eq = solve(case, grid, tolerance, start=eq)
        except SolveError as error:
            if not step:
                raise
            if fraction > 1 - _LEAST_DRIVEN:
                break
            raise type(error)(
                f"A bootstrap fraction of {fraction:.2f} may leave the core too little current. "
                f"Give j_driven more weight there, or raise Ip. {error}"
            ) from None
        current = current * (eq.profile_scale or 1)
        bootstrap = kinetic.bootstrap_current(eq.functions)
        fraction, unit = _carried(eq, kinetic, bootstrap, shape) / _carried(eq, kinetic, current)[0]
        # An early fraction may be too high, and must not empty the core of current at once.
        share = max(1 - fraction, share / 2, _LEAST_DRIVEN)
        driven = shape * share / unit
        wanted = (bootstrap + driven) / (fraction + share)
        change = abs(wanted - current).max() / abs(wanted).max()
        if change < _SETTLED * tolerance:
            break
        current = current + _STEP * (wanted - current)
    if fraction > 1 - _LEAST_DRIVEN:
        raise NoEquilibriumError(
            f"The bootstrap current alone would carry about {fraction:.0%} of Ip = {Ip:g} A. "
            "Raise Ip, or lower the density or the temperature."
        )
    if change >= _SETTLED * tolerance:
        raise SolveError(
            f"After {_MOST_STEPS} steps the bootstrap current still changes by {change:.1e} of the "
            "peak current density. Give smoother profiles, or a larger tolerance."
        )
    assert eq
    solved = {each.name: getattr(eq, each.name) for each in fields(Equilibrium)}
    parts = {"j_bootstrap": bootstrap, "j_driven": driven, "bootstrap_fraction": float(fraction)}
    return BootstrapEquilibrium(**solved, **parts)


def _carried(eq: Equilibrium, kinetic: KineticProfiles, *currents: Doubles) -> Doubles:
    """∫ j dV / F² of one or two parallel currents. Each one's part of Ip is in proportion."""
    table = eq.functions.table(kinetic.levels(eq.functions, _PLACES))
    densities = kinetic.joined(currents[0], currents[-1])(_PLACES)
    return np.trapezoid(densities / table["F"] ** 2, table["volume"])
