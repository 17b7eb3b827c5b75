"""The two source profiles, p′ and FF′. Both are scaled by one factor λ, which Ip sets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from factory.arrays import Doubles
from factory.equilibrium.limits import DEFAULTS, EXPONENTS, MU0, check_value
from factory.errors import InputError

Values = TypeVar("Values", bound=Any)  # numbers, or arrays that broadcast

_POWER_NODES = np.linspace(0, 1, 257)
_TABLE_NODES = np.linspace(0, 1, 1025)  # finer, for pedestals
_LOG_NODES = np.log(np.maximum(_POWER_NODES, 1e-300))


class Profiles(ABC):
    @abstractmethod
    def table(self, R: float) -> Doubles:
        """R p′ and FF′ / (μ0 R), the two parts of J / λ at the radius R, at evenly spaced ψ̂."""


def power_profiles(
    log_psi_norm: Values,
    n_p: Values,
    m_p: Values,
    n_f: Values,
    m_f: Values,
    beta0: Values,
    hollow: Values,
) -> tuple[Values, Values]:
    """The family's two profiles for ψ̂ < 1. Numba compiles this too, for single numbers."""
    # Clipped exponents keep denormal numbers, which are slow, out of the tables.
    of_pressure = np.exp(np.maximum(n_p * log_psi_norm, -40))
    of_field = np.exp(np.maximum(n_f * log_psi_norm, -40))
    pressure = np.exp(np.maximum(m_p * np.log(1 - of_pressure), -40))
    field = np.exp(np.maximum(m_f * np.log(1 - of_field), -40))
    return beta0 * pressure, (1 - beta0) * field * (hollow * of_field + (1 - hollow))


def power_tables(exponents: Doubles, beta0: Doubles, hollow: Doubles) -> Doubles:
    """The family's tables, for rows of (n_p, m_p, n_f, m_f)."""
    n_p, m_p, n_f, m_f = exponents.T[:, :, None]
    tables = np.zeros((len(exponents), 2, len(_POWER_NODES)))
    tables[:, 0, :-1], tables[:, 1, :-1] = power_profiles(
        _LOG_NODES[:-1], n_p, m_p, n_f, m_f, beta0[:, None], hollow[:, None]
    )
    return tables


@dataclass(frozen=True)
class PowerProfiles(Profiles):
    """J = λ [β0 (R/R0) (1 - ψ̂^n_p)^m_p + (1 - β0) (R0/R) (1 - ψ̂^n_f)^m_f]."""

    n_p: float
    m_p: float
    n_f: float
    m_f: float
    beta0: float = DEFAULTS["beta0"]
    hollow: bool = False  # whether FF′ has one more factor, ψ̂^n_f

    def __post_init__(self) -> None:
        for name in (*EXPONENTS, "beta0"):
            check_value(name, getattr(self, name))
        if self.hollow not in (False, True):
            raise InputError(f"hollow = {self.hollow!r} must be true or false (1 or 0).")

    def table(self, R: float) -> Doubles:
        row = np.array(
            [[self.n_p, self.m_p, self.n_f, self.m_f, self.beta0, self.hollow]], np.float64
        )
        return power_tables(row[:, :4], row[:, 4], row[:, 5])[0]


def finite_vector(name: str, values: ArrayLike) -> Doubles:
    try:
        vector = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a list of numbers: {error}.") from None
    if vector.ndim != 1:
        raise InputError(f"{name} has the shape {vector.shape}. It must be a flat list of numbers.")
    if bad := np.flatnonzero(~np.isfinite(vector)).tolist():
        raise InputError(f"{name}[{bad[0]}] = {vector[bad[0]]} must be a finite number.")
    return vector


class TabulatedProfiles(Profiles):
    """p′ [Pa per Wb/rad] and FF′ [T² m² per Wb/rad], joined by cubic splines.

    `psi_norm` rises from 0 on the axis to 1 on the boundary, evenly unless given.
    """

    def __init__(
        self, pprime: ArrayLike, ffprime: ArrayLike, psi_norm: ArrayLike | None = None
    ) -> None:
        from scipy.interpolate import CubicSpline  # slow to import, and seldom needed

        self.pprime, self.ffprime = (
            finite_vector("pprime", pprime),
            finite_vector("ffprime", ffprime),
        )
        count = len(self.pprime)
        self.psi_norm = (
            np.linspace(0, 1, count) if psi_norm is None else finite_vector("psi_norm", psi_norm)
        )
        if count < 2 or not count == len(self.ffprime) == len(self.psi_norm):
            raise InputError(
                f"pprime, ffprime and psi_norm have {count}, {len(self.ffprime)} and "
                f"{len(self.psi_norm)} values. They need the same number, at least 2."
            )
        ends = self.psi_norm[[0, -1]]
        if not np.allclose(ends, [0, 1], atol=1e-6) or (np.diff(self.psi_norm) <= 0).any():
            raise InputError(
                f"psi_norm runs from {ends[0]:g} to {ends[1]:g}. It must rise strictly from 0 to 1."
            )
        if not (self.pprime.any() or self.ffprime.any()):
            raise InputError(
                "pprime and ffprime are both zero everywhere, so they can carry no current."
            )
        self._resampled: Doubles = CubicSpline(self.psi_norm, [self.pprime, self.ffprime], axis=1)(
            _TABLE_NODES
        )

    def table(self, R: float) -> Doubles:
        return self._resampled * np.array([[R], [1 / (MU0 * R)]])
