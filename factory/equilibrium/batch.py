"""Many solved cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.table import CaseTable


def grid_line(centre: Doubles, half: Doubles, points: int) -> Doubles:
    """A row of evenly spaced coordinates across each of many boxes."""
    return centre[:, None] + half[:, None] * np.linspace(-1, 1, points)


def boxes_of(cases: Sequence[Case]) -> Doubles:
    """The fields of each case's Box, as four rows."""
    if isinstance(cases, CaseTable):
        return cases.boxes
    return np.array([case.boundary.box for case in cases]).T


def currents_of(cases: Sequence[Case]) -> Doubles:
    if isinstance(cases, CaseTable):
        return cases.column("Ip")
    return np.array([case.Ip for case in cases])


class Batch(ABC):
    """Results in the order of the cases. Where a case is not ok, its numbers are NaN."""

    cases: Sequence[Case]
    psi: Floats  # (n, nR, nZ) [Wb/rad]
    status: np.ndarray  # "ok", or why there is no field
    error_estimate: Doubles  # relative L2
    source: np.ndarray  # "solver" or "surrogate"

    @abstractmethod
    def __getitem__(self, index: int) -> Equilibrium:
        """One case's equilibrium. Raises if the case is not ok."""

    def __len__(self) -> int:
        return len(self.psi)

    def __iter__(self) -> Iterator[Equilibrium]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} cases, {self.ok.sum()} ok>"

    @cached_property
    def ok(self) -> Flags:
        return np.asarray(self.status == "ok")

    @cached_property
    def R(self) -> Doubles:
        """(n, nR) [m]"""
        centre, _, half, _ = boxes_of(self.cases)
        return grid_line(centre, half, self.psi.shape[1])

    @cached_property
    def Z(self) -> Doubles:
        """(n, nZ) [m]"""
        _, centre, _, half = boxes_of(self.cases)
        return grid_line(centre, half, self.psi.shape[2])

    @property
    @abstractmethod
    def axes(self) -> Doubles:
        """(3, n): ψ [Wb/rad], R and Z [m] on the magnetic axes."""

    @property
    def psi_axis(self) -> Doubles:
        return self.axes[0, :]

    @property
    def R_axis(self) -> Doubles:
        return self.axes[1, :]

    @property
    def Z_axis(self) -> Doubles:
        return self.axes[2, :]
