"""One fixed-boundary problem."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.checks import explaining_keywords
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Boundary, MillerBoundary
from psiforge._src.factory.equilibrium.limits import COLUMNS, DEFAULTS, check_value
from psiforge._src.factory.equilibrium.point_boundary import PointBoundary
from psiforge._src.factory.equilibrium.profiles import PowerProfiles, Profiles, TransportProfiles


@dataclass(frozen=True)
class Case:
    """One fixed-boundary problem: a boundary, two source profiles and a plasma current.

    Its solution has Δ*ψ = -μ0 R J inside the boundary and ψ = 0 on it, with J = λ (R p′ + FF′ / (μ0
    R)). The factor λ is set by Ip. A case cannot be changed, but `copy.replace(case, Ip=2e6)` makes
    another. See also `parametric` and `from_profiles`.

    Args:
        boundary: A MillerBoundary or a PointBoundary.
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
        Ip: float,
        B0: float | None = None,
        j_tor: ArrayLike | None = None,
        ffprime: ArrayLike | None = None,
        psi_norm: ArrayLike | None = None,
        rho_tor: ArrayLike | None = None,
    ) -> "Case":
        """Make a case from what a transport code has: a pressure and a current profile.

        The pressure is held fixed. Give either `j_tor` or `ffprime`, which is scaled to meet Ip.
        The values lie at even steps of ψ̂, unless `psi_norm` or `rho_tor` says where.

        Args:
            boundary: A boundary, or its points [m], as the pair (R, Z) or as rows of R and Z.
            pressure: The pressure [Pa], from the axis to the edge.
            Ip: The plasma current [A].
            B0: The vacuum toroidal field at the centre of the boundary's box [T].
            j_tor: The current density ⟨J_φ/R⟩ / ⟨1/R⟩ [A/m²].
            ffprime: FF′ [T² m² per Wb/rad].
            psi_norm: The normalised poloidal flux at each value, rising from 0 to 1.
            rho_tor: The root of the normalised toroidal flux at each value. This needs B0.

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
        if (j_tor is None) == (ffprime is None):
            raise InputError("Give either j_tor or ffprime.")
        if rho_tor is not None and (psi_norm is not None or B0 is None):
            raise InputError("rho_tor needs B0, and stands in place of psi_norm.")
        current = ("ffprime", ffprime) if j_tor is None else ("j_tor", j_tor)
        nodes = ("psi_norm", psi_norm) if rho_tor is None else ("rho_tor", rho_tor)
        profiles = TransportProfiles(pressure, *current, *nodes)
        curve = boundary if isinstance(boundary, Boundary) else PointBoundary.of(boundary)
        return cls(curve, profiles, Ip, B0, max(float(profiles.pressure[-1]), 0))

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
