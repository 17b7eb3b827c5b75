"""Rows that hold any p′ and FF′, by their values at fixed nodes."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import ClassVar, Self

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point
from psiforge._src.factory.equilibrium.chords import CHORDS
from psiforge._src.factory.equilibrium.free_case import AnyCase
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.profiles import TABLE_NODES, Profiles, TabulatedProfiles
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.mesh.sums import weighted_sum

PROFILE_NODES = np.sin(np.linspace(0, math.pi / 2, CHORDS)) ** 2  # ψ̂; dense at the pedestal

_FINE_TABLE, _MOMENTS = 257, 6


class ProfileTable[Kind](CaseTable[Kind]):
    """Cases with the vectors `pprime` and `ffprime`. R0 is the centre of each case's box."""

    toroidal_field: ClassVar[str]  # the scalar that sets it, which is NaN if a case has none

    @classmethod
    def from_array(cls, array: np.ndarray, names: Sequence[str]) -> Self:
        """From the columns of those names. The others are 0, and there is no toroidal field."""
        values = np.zeros((len(array), len(cls.names)))
        values[:, cls.names.index(cls.toroidal_field)] = math.nan
        values[:, cls.positions(*names)] = array
        return cls(values)

    def current_parts(self) -> Doubles:
        """(n, 2, CHORDS): R0 p′ and FF′ / (μ0 R0)."""
        R = self.boxes[0][:, None]
        return np.stack([R * self.vector("pprime"), self.vector("ffprime") / (MU0 * R)], axis=1)

    def profile_tables(self) -> Doubles:
        nodes = self.current_parts()
        # Not a matrix product, whose rounding would depend on how many rows there are.
        return np.einsum("npk,kj->npj", nodes / abs(nodes).max((1, 2), keepdims=True), _spline())

    def profiles(self, index: int) -> TabulatedProfiles:
        """The profiles of one row."""
        pprime, ffprime = self.vector("pprime")[index], self.vector("ffprime")[index]
        return TabulatedProfiles(pprime, ffprime, PROFILE_NODES)

    def sampling_errors(self, cases: Sequence[AnyCase]) -> Doubles:
        """The share of each case's current that its row misplaces, between the profiles' nodes."""
        errors, radii = np.empty(len(self)), self.boxes[0].tolist()
        pprime, ffprime = self.vector("pprime"), self.vector("ffprime")
        for n, (case, R) in enumerate(zip(cases, radii, strict=True)):
            table = _fine_table(case.profiles, R)
            moments = _even_moments(table.shape[1]), _node_moments()
            errors[n] = _misplaced(table, R, pprime[n], ffprime[n], *moments)
        return errors


def sample_profiles(profiles: Profiles, R: float, pprime: Doubles, ffprime: Doubles) -> None:
    """Fill a row's two vectors, for a box whose centre is at R [m]."""
    _sample(_fine_table(profiles, R), R, pprime, ffprime)


def _fine_table(profiles: Profiles, R: float) -> Doubles:
    """Profiles.table, with values so close that straight lines join them well."""
    table = profiles.table(R)
    if (count := table.shape[1]) >= _FINE_TABLE:
        return table
    from scipy.interpolate import CubicHermiteSpline  # slow to import

    nodes = np.linspace(0, 1, count)
    slopes = np.gradient(table, nodes, axis=1, edge_order=min(count - 1, 2))
    return np.ascontiguousarray(CubicHermiteSpline(nodes, table, slopes, axis=1)(TABLE_NODES))


def _moments(nodes: Doubles, weights: Doubles) -> Doubles:
    """(moments, nodes): a profile's lowest cosine moments, weighted by their effect on ψ."""
    orders = np.arange(_MOMENTS)[:, None]
    return weights * np.cos(np.pi * orders * nodes) / (1 + orders)


@lru_cache(maxsize=16)
def _even_moments(count: int) -> Doubles:
    return _moments(np.linspace(0, 1, count), np.r_[0.5, np.ones(count - 2), 0.5] / (count - 1))


@cache
def _node_moments() -> Doubles:
    """The nodes are Chebyshev's, so the rule of Clenshaw and Curtis integrates on them."""
    means = [0 if degree % 2 else 1 / (1 - degree**2) for degree in range(CHORDS)]
    basis = np.polynomial.chebyshev.chebvander(2 * PROFILE_NODES - 1, CHORDS - 1)
    return _moments(PROFILE_NODES, np.linalg.solve(basis.T, means).astype(np.float64))


@cache
def _spline() -> Doubles:
    from scipy.interpolate import CubicSpline  # slow to import

    return np.ascontiguousarray(CubicSpline(PROFILE_NODES, np.eye(CHORDS))(TABLE_NODES).T)


@entry_point
def _misplaced(
    table: Doubles, R: float, pprime: Doubles, ffprime: Doubles, of_table: Doubles, of_row: Doubles
) -> float:
    """The largest error of a row's moments, over the current. The last two give the moments."""
    largest = 0.0
    for k in range(_MOMENTS):
        of_p = weighted_sum(pprime, of_row[k]) * R - weighted_sum(table[0], of_table[k])
        of_f = weighted_sum(ffprime, of_row[k]) / (MU0 * R) - weighted_sum(table[1], of_table[k])
        largest = max(largest, abs(of_p) + abs(of_f))
    return largest / abs(weighted_sum(table[0], of_table[0]) + weighted_sum(table[1], of_table[0]))


@entry_point
def _sample(table: Doubles, R: float, pprime: Doubles, ffprime: Doubles) -> None:
    intervals = table.shape[1] - 1
    for n in range(CHORDS):
        k = min(int(PROFILE_NODES[n] * intervals), intervals - 1)
        t = PROFILE_NODES[n] * intervals - k
        pprime[n] = (table[0, k] + t * (table[0, k + 1] - table[0, k])) / R
        ffprime[n] = (table[1, k] + t * (table[1, k + 1] - table[1, k])) * MU0 * R
