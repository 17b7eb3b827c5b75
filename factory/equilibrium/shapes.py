"""Many cases of any shape and profiles, as rows of a fixed length."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Self

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._base.compiled import entry_point
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.chords import (
    CHORDS,
    ChordBoundary,
    chord_outlines,
    find_chords,
)
from psiforge._src.factory.equilibrium.limits import LIMITS, MU0, check_clearance, check_value
from psiforge._src.factory.equilibrium.profiles import (
    TABLE_NODES,
    TabulatedProfiles,
    TransportProfiles,
    finite_vector,
)
from psiforge._src.factory.equilibrium.table import CaseTable

PROFILE_NODES = np.sin(np.linspace(0, math.pi / 2, CHORDS)) ** 2  # ψ̂; dense at the pedestal
SCALARS = ("R0", "Z0", "a", "kappa", "Ip", "B0", "edge_pressure")  # R0 to kappa give the box
VECTORS = ("left", "right", "pprime", "ffprime")
# In half-widths: how far the sides may leave their box, and may cross or fail to meet at an end.
BOX_SLACK, SIDE_SLACK = 0.01, 1e-5

_LIMITED = ("R0", "a", "kappa", "Ip")
_FINE_TABLE, _MOMENTS = 257, 6


class ShapeTable(CaseTable):
    """Cases of any shape and profiles: a box, the ends of its chords, p′ and FF′."""

    names = (*SCALARS, *(f"{name}_{n}" for name in VECTORS for n in range(CHORDS)))
    scalars, vectors = SCALARS, VECTORS
    symmetric, smooth, general = False, False, True

    @classmethod
    def encoding(cls, cases: Sequence[Case]) -> tuple["ShapeTable", Flags]:
        if isinstance(cases, ShapeTable):
            return cases, np.ones(len(cases), np.bool_)
        values, representable = (
            np.ones((len(cases), len(cls.names))),
            np.zeros(len(cases), np.bool_),
        )
        for n, case in enumerate(cases):
            (R, Z, width, height), B0 = case.boundary.box, case.B0 or math.nan
            values[n, : len(SCALARS)] = R, Z, width, height / width, case.Ip, B0, case.edge_pressure
            left, right, pprime, ffprime = values[n, len(SCALARS) :].reshape(len(VECTORS), CHORDS)
            if not isinstance(case.profiles, TransportProfiles):  # those depend on the answer
                _sample(_fine_table(case), R, pprime, ffprime)
                representable[n] = find_chords(case.boundary.whole_outline, left, right)
        return cls(values), representable

    @classmethod
    def from_array(cls, array: np.ndarray, names: Sequence[str]) -> Self:
        """From the columns of those names. By default Z0 and the edge pressure are 0."""
        values = np.zeros((len(array), len(cls.names)))
        values[:, cls.names.index("B0")] = math.nan
        values[:, cls.positions(*names)] = array
        return cls(values)

    @classmethod
    def other_rows(cls, names: Sequence[str]) -> str:
        return f" Or it may be (n, {len(names)}), as model.inputs gives."

    def for_full_solve(self) -> Sequence[Case]:
        return list(self)  # a table gets the quicker solve that labels a dataset

    def checked(self) -> Self:
        (R0, a, _, _), vectors = self.columns(_LIMITED).T, self.values[:, len(SCALARS) :]
        valid = self._has_sides() & np.isfinite(vectors).all(1) & vectors[:, 2 * CHORDS :].any(1)
        valid &= a < R0
        for name in _LIMITED:
            low, high, _, either_sign, _ = LIMITS[name]
            sizes = abs(self.column(name)) if either_sign else self.column(name)
            valid &= (low <= sizes) & (sizes <= high)
        if not valid.all():
            row = int(valid.argmin())
            try:
                self[row : row + 1]._complain()
            except InputError as error:
                raise InputError(f"row {row}: {error}") from None
        return self

    def _has_sides(self) -> Flags:
        left, right = self.vector("left"), self.vector("right")
        with np.errstate(invalid="ignore"):
            widths = right - left
        meet = (abs(widths[:, [0, -1]]) <= SIDE_SLACK).all(1)
        boxed = (np.maximum(-left, right) <= 1 + BOX_SLACK).all(1)
        return (widths[:, 1:-1] > 0).all(1) & meet & boxed

    def _complain(self) -> None:
        """Say what is wrong with a table of one invalid row."""
        for name in _LIMITED:
            check_value(name, self.column(name)[0])
        check_clearance(self.column("R0")[0], self.column("a")[0])
        for name in VECTORS:
            finite_vector(name, self.vector(name)[0])
        if not self._has_sides()[0]:
            raise InputError(
                "left must stay below right, both within -1 to 1, and they must meet at their "
                "ends. Make rows with model.inputs."
            )
        raise InputError("pprime and ffprime are both zero, so they can carry no current.")

    def sampling_errors(self, cases: Sequence[Case]) -> Doubles:
        """The share of each case's current that its row misplaces, between the profiles' nodes."""
        errors = np.empty(len(self))
        for n, (case, kept) in enumerate(zip(cases, self.current_parts(), strict=True)):
            table = _fine_table(case)
            true = table @ _even_moments(table.shape[1])
            errors[n] = abs(kept @ _node_moments() - true).sum(0).max() / abs(true[:, 0].sum())
        return errors

    @property
    def boxes(self) -> Doubles:
        R0, Z0, a, kappa = self.values[:, :4].T
        return np.array([R0, Z0, a, kappa * a])

    def vector(self, name: str) -> Doubles:
        start = self.names.index(f"{name}_0")
        return self.values[:, start : start + CHORDS]

    def outlines(self) -> Doubles:
        return chord_outlines(self.vector("left"), self.vector("right"))

    def current_parts(self) -> Doubles:
        """(n, 2, CHORDS): R0 p′ and FF′ / (μ0 R0)."""
        R = self.values[:, :1]
        return np.stack([R * self.vector("pprime"), self.vector("ffprime") / (MU0 * R)], axis=1)

    def profile_tables(self) -> Doubles:
        nodes = self.current_parts()
        # Not a matrix product, whose rounding would depend on how many rows there are.
        return np.einsum("npk,kj->npj", nodes / abs(nodes).max((1, 2), keepdims=True), _spline())

    def case(self, index: int) -> Case:
        row = self[index : index + 1]
        left, right, pprime, ffprime = (row.vector(name)[0] for name in VECTORS)
        Ip, B0, edge_pressure = row.columns(SCALARS[4:])[0].tolist()
        boundary = ChordBoundary(Box(*row.boxes[:, 0].tolist()), left, right)
        profiles = TabulatedProfiles(pprime, ffprime, PROFILE_NODES)
        return Case(boundary, profiles, Ip, None if math.isnan(B0) else B0, edge_pressure)


def _fine_table(case: Case) -> Doubles:
    """The case's Profiles.table, with values so close that straight lines join them well."""
    table = case.profiles.table(case.boundary.box.R)
    if (count := table.shape[1]) >= _FINE_TABLE:
        return table
    from scipy.interpolate import CubicHermiteSpline  # slow to import

    nodes = np.linspace(0, 1, count)
    slopes = np.gradient(table, nodes, axis=1, edge_order=min(count - 1, 2))
    return np.ascontiguousarray(CubicHermiteSpline(nodes, table, slopes, axis=1)(TABLE_NODES))


def _moments(nodes: Doubles, weights: Doubles) -> Doubles:
    """(nodes, moments): a profile's lowest cosine moments, weighted by their effect on ψ."""
    orders = np.arange(_MOMENTS)
    return weights[:, None] * np.cos(np.pi * np.outer(nodes, orders)) / (1 + orders)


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
def _sample(table: Doubles, R: float, pprime: Doubles, ffprime: Doubles) -> None:
    intervals = table.shape[1] - 1
    for n in range(CHORDS):
        k = min(int(PROFILE_NODES[n] * intervals), intervals - 1)
        t = PROFILE_NODES[n] * intervals - k
        pprime[n] = (table[0, k] + t * (table[0, k + 1] - table[0, k])) / R
        ffprime[n] = (table[1, k] + t * (table[1, k + 1] - table[1, k])) * MU0 * R
