"""Many solved cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from operator import index as as_integer
from typing import TYPE_CHECKING, SupportsIndex, overload

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats, Integers
from psiforge._base.errors import InputError, SolveError
from psiforge._base.processes.threads import map_ahead, usable_cores
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_case import machine_of
from psiforge._src.factory.equilibrium.scalars import SCALARS
from psiforge._src.factory.equilibrium.table import CaseTable

if TYPE_CHECKING:
    import pyarrow as pa

_CHUNK = 64  # cases whose scalars one thread takes at a time


def grid_line(centre: Doubles, half: Doubles, points: int) -> Doubles:
    """A row of evenly spaced coordinates across each of many boxes."""
    return centre[:, None] + half[:, None] * np.linspace(-1, 1, points)


def boxes_of(cases: Sequence[Case]) -> Doubles:
    """The fields of each case's Box, as four rows."""
    if isinstance(cases, CaseTable):
        return cases.boxes
    if machine := machine_of(cases):
        return np.array([machine.box] * len(cases)).T
    return np.array([case.boundary.box for case in cases]).reshape(-1, 4).T


def currents_of(cases: Sequence[Case]) -> Doubles:
    """The plasma current of each case [A]."""
    if isinstance(cases, CaseTable):
        return cases.column("Ip")
    return np.array([case.Ip for case in cases])


def cases_at(cases: Sequence[Case], rows: Integers) -> Sequence[Case]:
    """The cases in those rows, as a table if they were one."""
    return cases[rows] if isinstance(cases, CaseTable) else [cases[row] for row in rows.tolist()]


class Batch(ABC):
    """The results for many cases, as arrays with a row for each case, in the cases' order.

    `solve_many`, and a model's `predict_many` and `flux`, return one. Where a case is not ok, its
    numbers are NaN. `batch[i]` is that case's Equilibrium, and raises the cause if it has none. A
    slice, a list of indices or a mask gives a Batch with copies of those rows. A batch pickles.

    Attributes:
        cases: The cases, as a sequence of Case.
        psi: ψ [Wb/rad], as float32 of shape (n, nR, nZ). It is 0 outside each boundary.
        status: "ok" for each case, or a word or two on why it has no flux map.
        error_estimate: The estimated relative L2 error of each flux map.
        source: What answered each case: "solver" or "surrogate".

    Example:
        >>> import psiforge as pf
        >>> batch = pf.solve_many(
        ...     [[1.25, 0.4, kappa, 0.3, 1.5e6, 2, 2, 2, 2] for kappa in (1.2, 1.5, 1.8)]
        ... )
        >>> batch[batch.ok][1:]
        <Batch of 2 cases, 2 ok>
        >>> round(batch[-1].elongation, 3)
        1.8
    """

    cases: Sequence[Case]
    psi: Floats
    status: np.ndarray
    error_estimate: Doubles
    source: np.ndarray

    @abstractmethod
    def _equilibrium_at(self, index: int) -> Equilibrium:
        """The equilibrium in a row from 0 to n - 1. Raises the cause if its case is not ok."""

    def _select(self, rows: Integers) -> "Batch":
        return Selection(self, rows)

    @overload
    def __getitem__(self, index: int | np.integer) -> Equilibrium: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> "Batch": ...
    def __getitem__(
        self, index: SupportsIndex | slice | Sequence[int] | np.ndarray
    ) -> "Equilibrium | Batch":
        """One case's Equilibrium, or a Batch of those that a slice, indices or a mask select."""
        if isinstance(index, SupportsIndex) and not getattr(index, "ndim", 0):
            if not -len(self) <= (row := as_integer(index)) < len(self):
                raise IndexError(f"There is no case {row} in a batch of {len(self):,}.")
            return self._equilibrium_at(row % len(self))
        if (rows := np.arange(len(self))[index]).ndim != 1:
            raise IndexError("A batch takes an index, a slice, a flat list of indices or a mask.")
        return self._select(rows)

    def __len__(self) -> int:
        return len(self.psi)

    def __iter__(self) -> Iterator[Equilibrium]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} cases, {self.ok.sum()} ok>"

    def scalars(self) -> "pa.Table":
        """Work out every case's `Equilibrium.scalars`, on every core of this machine.

        Returns:
            An Arrow table with a row for each case, and a column of float64 for each scalar. The
            row of a case that is not ok is all NaN.

        Example:
            >>> import psiforge as pf
            >>> batch = pf.solve_many([[1.25, 0.4, 1.7, 0.3, Ip, 2, 2, 2, 2] for Ip in (1e6, 2e6)])
            >>> batch.scalars()["Ip"].to_pylist()
            [1000000.0, 2000000.0]
        """
        import pyarrow as pa  # slow to import

        columns, rows = np.full((len(SCALARS), len(self)), np.nan), np.flatnonzero(self.ok)
        size = max(1, min(_CHUNK, len(rows) // (2 * usable_cores())))

        def fill(chunk: Integers) -> None:
            columns[:, chunk] = self._scalars_at_once(chunk)
            for row in chunk[np.isnan(columns[0, chunk])].tolist():
                with suppress(InputError, SolveError):
                    columns[:, row] = list(self._equilibrium_at(row).scalars().values())

        list(map_ahead(fill, (rows[start : start + size] for start in range(0, len(rows), size))))
        return pa.table(dict(zip(SCALARS, columns, strict=True)))

    def _scalars_at_once(self, rows: Integers) -> Doubles:
        """(scalar, row), where there is a quicker way than by each Equilibrium, and else NaN."""
        return np.full((len(SCALARS), len(rows)), np.nan)

    @cached_property
    def ok(self) -> Flags:
        """Whether each case has a flux map, as booleans of shape (n,)."""
        return np.asarray(self.status == "ok")

    @cached_property
    def R(self) -> Doubles:
        """The major radii of each case's grid [m], of shape (n, nR)."""
        centre, _, half, _ = boxes_of(self.cases)
        return grid_line(centre, half, self.psi.shape[1])

    @cached_property
    def Z(self) -> Doubles:
        """The heights of each case's grid [m], of shape (n, nZ)."""
        _, centre, _, half = boxes_of(self.cases)
        return grid_line(centre, half, self.psi.shape[2])

    @property
    @abstractmethod
    def axes(self) -> Doubles:
        """`psi_axis`, `R_axis` and `Z_axis`, as the rows of one array of shape (3, n)."""

    @property
    def psi_axis(self) -> Doubles:
        """ψ on each magnetic axis [Wb/rad], of shape (n,)."""
        return self.axes[0, :]

    @property
    def R_axis(self) -> Doubles:
        """The major radius of each magnetic axis [m], of shape (n,)."""
        return self.axes[1, :]

    @property
    def Z_axis(self) -> Doubles:
        """The height of each magnetic axis [m], of shape (n,)."""
        return self.axes[2, :]


class Selection(Batch):
    """Some rows of another batch, which works out their equilibria and axes on demand."""

    def __init__(self, whole: Batch, rows: Integers) -> None:
        self._whole, self._rows, self.cases = whole, rows, cases_at(whole.cases, rows)
        self.psi, self.status, self.source = whole.psi[rows], whole.status[rows], whole.source[rows]
        self.error_estimate = whole.error_estimate[rows]

    def _equilibrium_at(self, index: int) -> Equilibrium:
        return self._whole[int(self._rows[index])]

    def _scalars_at_once(self, rows: Integers) -> Doubles:
        return self._whole._scalars_at_once(self._rows[rows])

    @property
    def axes(self) -> Doubles:
        return self._whole.axes[:, self._rows]
