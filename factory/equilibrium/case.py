"""One fixed-boundary problem."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from psiforge._base.checks import check_keys
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Boundary, MillerBoundary
from psiforge._src.factory.equilibrium.limits import COLUMNS, DEFAULTS, PARAMETERS, check_value
from psiforge._src.factory.equilibrium.point_boundary import PointBoundary
from psiforge._src.factory.equilibrium.profiles import PowerProfiles, Profiles, TransportProfiles


@dataclass(frozen=True)
class Case:
    """Δ*ψ = -μ0 R J inside the boundary, with J = λ (R p′ + FF′ / (μ0 R)) and λ set by Ip."""

    boundary: Boundary
    profiles: Profiles
    Ip: float  # plasma current [A]
    B0: float | None = None  # vacuum toroidal field at the centre of the boundary's box [T]
    edge_pressure: float = 0.0  # [Pa]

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

    @classmethod
    def parametric(cls, **parameters: float) -> "Case":
        """The paper's family.

        Takes R0 [m], a [m], kappa, delta, Ip [A], n_p, m_p, n_f and m_f, and optionally
        beta0 (0.8), B0 [T] and hollow (False). See MillerBoundary and PowerProfiles.
        """
        check_keys(parameters, COLUMNS, PARAMETERS)
        p = DEFAULTS | parameters
        return cls(
            MillerBoundary(p["R0"], p["a"], p["kappa"], p["delta"]),
            PowerProfiles(p["n_p"], p["m_p"], p["n_f"], p["m_f"], p["beta0"], p["hollow"]),  # type: ignore[arg-type]
            p["Ip"],
            parameters.get("B0"),
        )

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
        """From what a transport code has. The boundary may be points, as (R, Z) or as rows.

        The pressure [Pa] is held fixed. One of `j_tor`, ⟨J_φ/R⟩ / ⟨1/R⟩ [A/m²], and `ffprime` is
        scaled to meet Ip. They lie at even ψ̂, unless `psi_norm` or `rho_tor` says where.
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
        """Whether it is of the paper's family."""
        return isinstance(self.boundary, MillerBoundary) and isinstance(
            self.profiles, PowerProfiles
        )

    @property
    def parameters(self) -> dict[str, float] | None:
        """The case as a row of a table, or None if it is not of the paper's family."""
        if self.is_parametric:
            row = (
                vars(self.boundary)
                | vars(self.profiles)
                | {"Ip": self.Ip, "B0": self.B0 or math.nan}
            )
            return {name: float(row[name]) for name in COLUMNS}
        return None
