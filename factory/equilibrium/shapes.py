"""Many cases of any shape and profiles, as rows of a fixed length."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.chords import (
    CHORDS,
    ChordBoundary,
    chord_outlines,
    find_chords,
)
from psiforge._src.factory.equilibrium.free_case import AnyCase
from psiforge._src.factory.equilibrium.limits import LIMITS, check_clearance, check_value
from psiforge._src.factory.equilibrium.profile_table import ProfileTable, sample_profiles
from psiforge._src.factory.equilibrium.profiles import (
    finite_vector,
)
from psiforge._src.factory.equilibrium.transport_profiles import TransportProfiles

SCALARS = ("R0", "Z0", "a", "kappa", "Ip", "B0", "edge_pressure")  # R0 to kappa give the box
VECTORS = ("left", "right", "pprime", "ffprime")
# In half-widths: how far the sides may leave their box, and may cross or fail to meet at an end.
BOX_SLACK, SIDE_SLACK = 0.01, 1e-5

_LIMITED = ("R0", "a", "kappa", "Ip")


class ShapeTable(ProfileTable[Case]):
    """Cases of any shape and profiles: a box, the ends of its chords, p′ and FF′."""

    names = (*SCALARS, *(f"{name}_{n}" for name in VECTORS for n in range(CHORDS)))
    scalars, vectors = SCALARS, VECTORS
    toroidal_field = "B0"
    symmetric, smooth, general = False, False, True

    @classmethod
    def encoding(cls, cases: Sequence[AnyCase]) -> tuple["ShapeTable", Flags]:
        if isinstance(cases, ShapeTable):
            return cases, np.ones(len(cases), np.bool_)
        values, representable = (
            np.ones((len(cases), len(cls.names))),
            np.zeros(len(cases), np.bool_),
        )
        for n, case in enumerate(cases):
            if not isinstance(case, Case):  # its boundary is free
                continue
            (R, Z, width, height), B0 = case.boundary.box, case.B0 or math.nan
            values[n, : len(SCALARS)] = R, Z, width, height / width, case.Ip, B0, case.edge_pressure
            left, right, pprime, ffprime = values[n, len(SCALARS) :].reshape(len(VECTORS), CHORDS)
            if not isinstance(case.profiles, TransportProfiles):  # those depend on the answer
                sample_profiles(case.profiles, R, pprime, ffprime)
                representable[n] = find_chords(case.boundary.whole_outline, left, right)
        return cls(values), representable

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

    @property
    def boxes(self) -> Doubles:
        R0, Z0, a, kappa = self.values[:, :4].T
        return np.array([R0, Z0, a, kappa * a])

    def outlines(self) -> Doubles:
        return chord_outlines(self.vector("left"), self.vector("right"))

    def case(self, index: int) -> Case:
        row = self[index : index + 1]
        left, right = row.vector("left")[0], row.vector("right")[0]
        Ip, B0, edge_pressure = row.columns(SCALARS[4:])[0].tolist()
        boundary = ChordBoundary(Box(*row.boxes[:, 0].tolist()), left, right)
        profiles = self.profiles(index)
        return Case(boundary, profiles, Ip, None if math.isnan(B0) else B0, edge_pressure)
