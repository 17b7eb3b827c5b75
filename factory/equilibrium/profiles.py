"""The two source profiles, p′ and FF′. Both are scaled by one factor λ, which Ip sets."""

from abc import ABC, abstractmethod
from dataclasses import FrozenInstanceError, dataclass
from functools import cached_property
from operator import length_hint
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.cubics import Cubics, even_cubics
from psiforge._src.factory.equilibrium.limits import DEFAULTS, EXPONENTS, MU0, check_value

_POWER_NODES = np.linspace(0, 1, 257)
TABLE_NODES = np.linspace(0, 1, 1025)  # finer, for pedestals
ROUNDED_END = 1.1e-5  # a coordinate this near to 0 or 1 is taken as that
_MOST_NODES = 100_000
_LOG_NODES = np.log(np.maximum(_POWER_NODES, 1e-300))


class Profiles(ABC):
    """The shapes of p′ and FF′, as functions of the normalised flux ψ̂."""

    @abstractmethod
    def table(self, R: float) -> Doubles:
        """Tabulate the two parts of J / λ, which are R p′ and FF′ / (μ0 R).

        Args:
            R: The major radius of the boundary's centre [m].

        Returns:
            A row for each part, at even steps of ψ̂ from 0 to 1.
        """

    def cubics(self, R: float) -> Cubics:
        """Give the two parts of `table` as piecewise cubics, for use at any ψ̂.

        Args:
            R: The major radius of the boundary's centre [m].

        Returns:
            The knots in ψ̂, and the coefficients of the cubics between them.
        """
        return Cubics(*even_cubics(np.ascontiguousarray(self.table(R), np.float64)))


def power_profiles[Values: Any](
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
    """The paper's profiles, which are powers of the normalised flux ψ̂.

    J = λ [β0 (R/R0) (1 - ψ̂^n_p)^m_p + (1 - β0) (R0/R) (1 - ψ̂^n_f)^m_f], where Ip sets λ.

    Args:
        n_p: The inner exponent of p′. All four exponents run from 0.5 to 50.
        m_p: The outer exponent of p′.
        n_f: The inner exponent of FF′.
        m_f: The outer exponent of FF′.
        beta0: The weight β0 of the pressure's term, from 0 to 2.
        hollow: Whether FF′ has one more factor, ψ̂^n_f.

    Raises:
        InputError: A value is outside its limits.
    """

    n_p: float
    m_p: float
    n_f: float
    m_f: float
    beta0: float = DEFAULTS["beta0"]
    hollow: bool = False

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
    """Copy a user's values into a flat array, and refuse any that is not a finite number."""
    if (count := length_hint(values)) > _MOST_NODES:
        raise InputError(f"{name} has {count:,} values, and no list takes over {_MOST_NODES:,}.")
    try:
        vector = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a list of numbers: {error}.") from None
    if vector.ndim != 1:
        raise InputError(f"{name} has the shape {vector.shape}. It must be a flat list of numbers.")
    if bad := np.flatnonzero(~np.isfinite(vector)).tolist():
        raise InputError(f"{name}[{bad[0]}] = {vector[bad[0]]} must be a finite number.")
    return vector


def on_nodes(
    columns: dict[str, ArrayLike],
    coordinate: str,
    nodes: ArrayLike | None,
    cell_centred: bool = False,
) -> list[Doubles]:
    """Check profiles, and return read-only copies of each and then of their nodes.

    Nodes that may be cell-centred can stop short of 0 and of 1, by up to their own step there.
    """
    vectors = [finite_vector(name, values) for name, values in columns.items()]
    count = len(vectors[0])
    vectors.append(np.linspace(0, 1, count) if nodes is None else finite_vector(coordinate, nodes))
    if not 2 <= count <= _MOST_NODES or any(len(vector) != count for vector in vectors):
        lengths = ", ".join(str(len(vector)) for vector in vectors)
        raise InputError(
            f"{', '.join(columns)} and {coordinate} have {lengths} values. They need the same "
            f"number, from 2 to {_MOST_NODES:,}."
        )
    first, last, steps = vectors[-1][0], vectors[-1][-1], vectors[-1][1:] - vectors[-1][:-1]
    inner, outer = (steps[0], steps[-1]) if cell_centred else (0, 0)
    near = -ROUNDED_END <= first <= 1.01 * inner + ROUNDED_END
    if not (near and -ROUNDED_END <= 1 - last <= 1.01 * outer + ROUNDED_END and steps.min() > 0):
        ending = ", or stop within one step of each" if cell_centred else ""
        raise InputError(
            f"{coordinate} runs from {first:g} to {last:g}. It must rise strictly from 0 to 1"
            f"{ending}."
        )
    for vector in vectors:
        vector.flags.writeable = False
    return vectors


class Unchangeable(Profiles):
    """Profiles that refuse changes, which would not reach the splines that were made from them."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise FrozenInstanceError(f"{name} can't be changed. Make new profiles with other values.")


class TabulatedProfiles(Unchangeable):
    """p′ and FF′ as lists of values, which cubic splines join.

    The solver scales both by one factor to meet Ip, so `eq.profile_scale` is 1 if they already
    carry it. A larger p′ alone thus raises the pressure by little; `Equilibrium.edit` sets it.
    The arguments are kept as read-only copies, in attributes of the same names.

    Args:
        pprime: dp/dψ [Pa per Wb/rad]. For a pressure that peaks on the axis, it has Ip's sign.
        ffprime: F dF/dψ [T² m² per Wb/rad].
        psi_norm: ψ̂ at each value, rising from 0 on the axis to 1 on the boundary. By default its
            steps are even.

    Raises:
        InputError: The lists differ in length, are not finite, or are both zero everywhere.

    Example:
        >>> import numpy as np
        >>> import psiforge as pf
        >>> x = np.linspace(0, 1, 65)
        >>> pf.TabulatedProfiles(pprime=2e5 * (1 - x**2), ffprime=0.5 * (1 - x))
        <TabulatedProfiles: p′ and FF′ at 65 values of psi_norm>
    """

    pprime: Doubles
    ffprime: Doubles
    psi_norm: Doubles

    def __init__(
        self, pprime: ArrayLike, ffprime: ArrayLike, psi_norm: ArrayLike | None = None
    ) -> None:
        given = {"pprime": pprime, "ffprime": ffprime}
        vars(self).update(
            zip([*given, "psi_norm"], on_nodes(given, "psi_norm", psi_norm), strict=True)
        )
        if not (self.pprime.any() or self.ffprime.any()):
            raise InputError(
                "pprime and ffprime are both zero everywhere, so they can carry no current."
            )

    def __repr__(self) -> str:
        return f"<TabulatedProfiles: p′ and FF′ at {len(self.psi_norm):,} values of psi_norm>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The constructor makes the copy's arrays read-only too.
        return type(self), (self.pprime, self.ffprime, self.psi_norm)

    @cached_property
    def _spline(self) -> Cubics:
        return Cubics.through(self.psi_norm, self.pprime, self.ffprime)

    @cached_property
    def _resampled(self) -> Doubles:
        return self._spline.at(TABLE_NODES)

    def table(self, R: float) -> Doubles:
        return self._resampled * np.array([[R], [1 / (MU0 * R)]])

    def cubics(self, R: float) -> Cubics:
        knots, coefficients = self._spline
        return Cubics(knots.copy(), coefficients * np.array([R, 1 / (MU0 * R)]))


def tabulated(profiles: Profiles, R: float) -> TabulatedProfiles:
    """The same p′ and FF′, in a form that no longer depends on a boundary's centre R [m]."""
    if isinstance(profiles, TabulatedProfiles):
        return profiles
    return TabulatedProfiles(*profiles.table(R) * [[1 / R], [MU0 * R]])


class ContradictedProfiles(Profiles):
    """Stands in for a file's profiles if its flux map contradicts them. Using it says why."""

    def __init__(self, contradiction: str) -> None:
        self.contradiction = contradiction

    def __repr__(self) -> str:
        return "<ContradictedProfiles>"

    def table(self, R: float) -> Doubles:
        raise InputError(self.contradiction)
