"""A model's results for many cases."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from factory.arrays import Doubles, Flags, Floats
from factory.equilibrium.batch import Batch, boxes_of, currents_of
from factory.equilibrium.case import Case
from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.table import Table
from factory.errors import InputError
from factory.mesh.fitting import find_peaks


class PredictedBatch(Batch):
    """All but `psi` and `ok` are worked out on first use, which a control loop is spared."""

    def __init__(
        self,
        read_cases: Callable[[], Sequence[Case]],
        psi: Floats,
        ok: Flags,
        estimate: Callable[[], float | Doubles],
    ) -> None:
        self._read_cases, self._estimate, self.psi, self.ok = read_cases, estimate, psi, ok
        self._solved: dict[int, tuple[Batch, int]] = {}  # where the solver's answers came from
        if np.count_nonzero(ok) < len(ok):
            psi[~ok] = np.nan

    @cached_property
    def cases(self) -> Sequence[Case]:  # type: ignore[override]
        return self._read_cases()

    @cached_property
    def status(self) -> np.ndarray:  # type: ignore[override]
        return np.where(self.ok, "ok", "out of range")

    @cached_property
    def error_estimate(self) -> Doubles:  # type: ignore[override]
        return np.where(self.ok, self._estimate(), np.nan)

    @cached_property
    def source(self) -> np.ndarray:  # type: ignore[override]
        return np.full(len(self), "surrogate")

    @cached_property
    def axes(self) -> Doubles:
        signs, (R, Z, width, height) = np.sign(currents_of(self.cases)), boxes_of(self.cases)
        value, x, y = find_peaks(np.ascontiguousarray(self.psi), signs)
        cases = self.cases
        symmetric = (
            cases.symmetric if isinstance(cases, Table) else [c.boundary.symmetric for c in cases]
        )
        axes = np.array([signs * value, R + width * x, Z + height * np.where(symmetric, 0, y)])
        for index, (batch, row) in self._solved.items():
            axes[:, index] = batch.axes[:, row]
        return np.where(self.ok, axes, np.nan)

    def take_from(self, solved: Batch, indices: list[int]) -> None:
        """Replace those cases' results by the solver's."""
        for name in ("psi", "status", "error_estimate", "source", "ok"):
            getattr(self, name)[indices] = getattr(solved, name)
        self._solved = {index: (solved, row) for row, index in enumerate(indices)}

    def __getitem__(self, index: int) -> Equilibrium:
        index = range(len(self))[index]
        if index in self._solved:
            batch, row = self._solved[index]
            return batch[row]
        if not self.ok[index]:
            raise InputError(
                f"Case {index} is outside the model's trained range. Call predict to solve it."
            )
        estimate = float(self.error_estimate[index])
        # A copy, since the next call may overwrite an `out` buffer.
        return Equilibrium(self.cases[index], self.psi[index].copy(), estimate, "surrogate")
