"""One fixed-boundary problem."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.checks import explaining_keywords
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Boundary, Box, MillerBoundary
from psiforge._src.factory.equilibrium.limits import COLUMNS, DEFAULTS, MU0, check_value
from psiforge._src.factory.equilibrium.point_boundary import PointBoundary
from psiforge._src.factory.equilibrium.profiles import PowerProfiles, Profiles
from psiforge._src.factory.equilibrium.transport_profiles import (
    CurrentName,
    TransportProfiles,
    chosen_coordinate,
)


@dataclass(frozen=True)
class Case:
    """One fixed-boundary problem: a boundary, two source profiles and a plasma current.

    Its solution has Δ*ψ = -μ0 R J inside the boundary and ψ = 0 on it, with J = λ (R p′ + FF′ / (μ0
    R)). The factor λ is set by Ip. A case cannot be changed, but `copy.replace(case, Ip=2e6)` makes
    another. See also `parametric` and `from_profiles`.

    Args:
        boundary: A MillerBoundary, a ShapedBoundary or a PointBoundary.
        profiles: PowerProfiles or TabulatedProfiles.
        Ip: The plasma current [A], of either sign.
        B0: The vacuum toroidal field at the centre of the boundary's box [T]. It has no effect on
            ψ, but q, β_t and G-EQDSK files need it.
        edge_pressure: The pressure on the boundary [Pa].
        limiter: The wall round the plasma, as the pair (R, Z) [m]. It has no effect on ψ. A case
            that was read from a file has that file's, and exported files get it.

    Raises:
        InputError: A value is outside its limits.

    Example:
        >>> import psiforge as pf
        >>> boundary = pf.MillerBoundary(R0=1.7, a=0.6, kappa=1.8, delta=0.4)
        >>> profiles = pf.TabulatedProfiles(pprime=[2e5, 0], ffprime=[0.5, 0])
        >>> pf.solve(pf.Case(boundary, profiles, Ip=1.2e6, B0=2.0)).psi.shape
        (101, 161)
    """

    boundary: Boundary
    profiles: Profiles
    Ip: float
    B0: float | None = None
    edge_pressure: float = 0.0
    limiter: Doubles | None = field(default=None, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.boundary, Boundary) or not isinstance(self.profiles, Profiles):
            raise InputError(
                "A Case takes a MillerBoundary or PointBoundary, and PowerProfiles or "
                "TabulatedProfiles. For the nine parameters, call Case.parametric."
            )
        check_value("Ip", self.Ip)
        check_value("edge_pressure", self.edge_pressure)
        if self.B0 is not None:
            check_value("B0", self.B0)
        if isinstance(self.profiles, TransportProfiles):
            self.profiles.check_field(self.B0)
        if self.limiter is not None:
            object.__setattr__(self, "limiter", _wall_points(self.limiter))

    @classmethod
    @explaining_keywords
    def parametric(
        cls,
        *,
        R0: float,
        a: float,
        kappa: float,
        delta: float,
        Ip: float,
        n_p: float,
        m_p: float,
        n_f: float,
        m_f: float,
        beta0: float = DEFAULTS["beta0"],
        B0: float | None = None,
        hollow: bool | float = False,
    ) -> "Case":
        """Make a case of the paper's family, with a MillerBoundary and PowerProfiles.

        Args:
            R0: The major radius [m], from 0.001 to 100.
            a: The minor radius [m], below R0.
            kappa: The elongation, from 0.1 to 10.
            delta: δ, from -1 to 1. The geometric triangularity is sin δ.
            Ip: The plasma current [A], from 1e3 to 1e9, of either sign.
            n_p: The inner exponent of p′ ∝ (1 - ψ̂^n_p)^m_p. All four run from 0.5 to 50.
            m_p: The outer exponent of p′.
            n_f: The inner exponent of FF′ ∝ (1 - ψ̂^n_f)^m_f.
            m_f: The outer exponent of FF′.
            beta0: The weight of the pressure's term in the current density, from 0 to 2.
            B0: The vacuum toroidal field at R0 [T], which q needs.
            hollow: Whether FF′ has one more factor, ψ̂^n_f. It may be given as 1 or 0.

        Returns:
            The case.

        Raises:
            InputError: A name is unknown or missing, or a value is outside its limits.

        Example:
            >>> import psiforge as pf
            >>> case = pf.Case.parametric(
            ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2
            ... )
            >>> case.boundary
            MillerBoundary(R0=1.25, a=0.4, kappa=1.7, delta=0.3)
        """
        boundary = MillerBoundary(R0, a, kappa, delta)
        profiles = PowerProfiles(n_p, m_p, n_f, m_f, beta0, hollow)  # type: ignore[arg-type]
        return cls(boundary, profiles, Ip, B0)

    @classmethod
    def from_profiles(
        cls,
        boundary: Boundary | ArrayLike,
        *,
        pressure: ArrayLike,
        Ip: float | None = None,
        B0: float | None = None,
        j_parallel: ArrayLike | None = None,
        j_tor: ArrayLike | None = None,
        ffprime: ArrayLike | None = None,
        q: ArrayLike | None = None,
        Ip_sign: int = 1,
        psi_norm: ArrayLike | None = None,
        rho_tor: ArrayLike | None = None,
    ) -> "Case":
        """Make a case from what a transport code has: a pressure, and a current profile or q.

        The pressure is held fixed. Give one of `j_parallel`, `j_tor` and `ffprime`, which is scaled
        to meet Ip. Or give `q` and no Ip, which is then a result, `eq.Ip`; until it is solved, the
        case's own `Ip` is a rough estimate.

        The values lie at even steps of ψ̂, unless `psi_norm` or `rho_tor` says where. That grid may
        be cell-centred, and so stop short of 0 and 1 by up to one step.

        Args:
            boundary: A boundary, or its points [m], as the pair (R, Z) or as rows of R and Z.
            pressure: The pressure [Pa], from the axis to the edge.
            Ip: The plasma current [A].
            B0: The vacuum toroidal field at the centre of the boundary's box [T]. `j_parallel`, `q`
                and `rho_tor` need it.
            j_parallel: The parallel current density ⟨j·B⟩ / B0 [A/m²].
            j_tor: The toroidal current density ⟨J_φ/R⟩ / ⟨1/R⟩ [A/m²].
            ffprime: FF′ [T² m² per Wb/rad].
            q: The safety factor, whose sign is ignored. It is infinite on a separatrix. So if the
                boundary has an X-point, values beyond ψ̂ = 0.995 are not used, and the current
                density is continued from the last that is.
            Ip_sign: With `q`, the direction of the current: 1 or -1.
            psi_norm: The normalised poloidal flux at each value, rising from 0 to 1.
            rho_tor: The root of the normalised toroidal flux at each value.

        Returns:
            The case.

        Raises:
            InputError: The profiles differ in length, or an argument is missing or invalid.

        Example:
            >>> import numpy as np
            >>> import psiforge as pf
            >>> x = np.linspace(0, 1, 33)
            >>> boundary = pf.MillerBoundary(R0=1.7, a=0.6, kappa=1.8, delta=0.4)
            >>> case = pf.Case.from_profiles(
            ...     boundary, pressure=5e4 * (1 - x) ** 2, j_tor=1e6 * (1 - x), Ip=1e6, B0=2.0
            ... )
            >>> print(f"{pf.solve(case).pressure(0.5):.3g} Pa")
            1.25e+04 Pa
        """
        choices: dict[CurrentName, ArrayLike | None]
        choices = {"j_parallel": j_parallel, "j_tor": j_tor, "ffprime": ffprime, "q": q}
        given = [(name, values) for name, values in choices.items() if values is not None]
        if len(given) != 1:
            found = " and ".join(name for name, _ in given) or "none"
            raise InputError(f"Give one of j_parallel, j_tor, ffprime and q. You gave {found}.")
        if (q is None) == (Ip is None):
            raise InputError(
                f"{given[0][0]} is scaled to meet the plasma current. Give Ip [A]."
                if q is None
                else f"With q, the current is a result. Leave out Ip = {Ip!r}, and give Ip_sign=-1 "
                "if it is negative."
            )
        if Ip_sign not in ((1,) if q is None else (1, -1)):
            raise InputError(f"Ip_sign = {Ip_sign!r} must be 1 or -1, and goes only with q.")
        profiles = TransportProfiles(pressure, *given[0], *chosen_coordinate(psi_norm, rho_tor))
        curve = boundary if isinstance(boundary, Boundary) else PointBoundary.of(boundary)
        if Ip is None:
            Ip = Ip_sign * _rough_current(curve.box, profiles, B0)
        return cls(curve, profiles, Ip, B0, profiles.edge_pressure)

    @property
    def is_parametric(self) -> bool:
        """Whether the case is of the paper's family, with a MillerBoundary and PowerProfiles."""
        return isinstance(self.boundary, MillerBoundary) and isinstance(
            self.profiles, PowerProfiles
        )

    @property
    def parameters(self) -> dict[str, float] | None:
        """The parameters by name, or None outside the paper's family. A missing B0 is NaN."""
        if self.is_parametric:
            row = (
                vars(self.boundary)
                | vars(self.profiles)
                | {"Ip": self.Ip, "B0": self.B0 or math.nan}
            )
            return {name: float(row[name]) for name in COLUMNS}
        return None


def _wall_points(given: ArrayLike) -> Doubles:
    """A read-only copy of a limiter's R and Z, as two rows."""
    try:
        points = np.array(given, np.float64)
    except TypeError, ValueError:
        points = np.empty(0)
    if points.ndim != 2 or len(points) != 2 or points.shape[1] < 3 or not np.isfinite(points).all():
        raise InputError("limiter must be the pair (R, Z), with three or more finite points.")
    points.flags.writeable = False
    return points


def _rough_current(box: Box, profiles: TransportProfiles, B0: float | None) -> float:
    """The current [A] of an elliptical cylinder that has the given q near its edge."""
    profiles.check_field(B0)
    assert B0 is not None
    check_value("B0", B0)
    q = profiles.current[(9 * len(profiles.current) - 1) // 10]
    return float(abs(math.pi * (box.half_width**2 + box.half_height**2) * B0 / (MU0 * box.R * q)))
