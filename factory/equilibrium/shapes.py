"""Many cases of any shape and profiles, as rows of a fixed length."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from factory.arrays import Doubles, Flags
from factory.compiled import entry_point
from factory.equilibrium.boundary import Box
from factory.equilibrium.case import Case
from factory.equilibrium.chords import CHORDS, ChordBoundary, chord_outlines, find_chords
from factory.equilibrium.limits import MU0
from factory.equilibrium.profiles import TABLE_NODES, TabulatedProfiles, TransportProfiles
from factory.equilibrium.table import Table

PROFILE_NODES = np.sin(np.linspace(0, math.pi / 2, CHORDS)) ** 2  # ψ̂; dense at the pedestal
SCALARS = ("R0", "Z0", "a", "kappa", "Ip", "B0", "edge_pressure")  # R0 to kappa give the box
VECTORS = ("left", "right", "pprime", "ffprime")


class ShapeTable(Table):
    names = (*SCALARS, *(f"{name}_{n}" for name in VECTORS for n in range(CHORDS)))
    scalars, vectors, symmetric = SCALARS, VECTORS, False

    @classmethod
    def encoding(cls, cases: Sequence[Case]) -> tuple["ShapeTable", Flags]:
        if isinstance(cases, ShapeTable):
            return cases, np.ones(len(cases), np.bool_)
        values, faithful = np.ones((len(cases), len(cls.names))), np.zeros(len(cases), np.bool_)
        for n, case in enumerate(cases):
            (R, Z, width, height), B0 = case.boundary.box, case.B0 or math.nan
            values[n, : len(SCALARS)] = R, Z, width, height / width, case.Ip, B0, case.edge_pressure
            left, right, pprime, ffprime = values[n, len(SCALARS) :].reshape(len(VECTORS), CHORDS)
            if not isinstance(case.profiles, TransportProfiles):  # those depend on the answer
                _sample(case.profiles.table(R), R, pprime, ffprime)
                faithful[n] = find_chords(case.boundary.whole_outline, left, right)
        return cls(values), faithful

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
