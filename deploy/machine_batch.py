"""A machine's model's results for many cases, with the columns that `solve_many` gives those."""

from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles, Integers
from psiforge._src.deploy.batch import GuardedBatch, PredictedBatch
from psiforge._src.factory.equilibrium.batch import Batch, Selection, currents_of
from psiforge._src.factory.equilibrium.machine_columns import MachineColumns
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver.free.locating import Located, locate


class _Plasmas(MachineColumns):
    def _select(self, rows: Integers) -> Batch:
        return _SomePlasmas(self, rows)

    @cached_property
    def signals(self) -> Doubles:
        """What the flux loops [Wb/rad] and then the probes [T] read, as (n, sensors)."""
        return self._column("signals")


class _SomePlasmas(_Plasmas, Selection):
    def _column(self, name: str) -> np.ndarray:
        return getattr(self._whole, name)[self._rows]


class MachineBatch(_Plasmas, PredictedBatch):
    """The plasmas that lie in the network's fields."""

    @property
    def _machine(self) -> Machine:
        return self._kind[0].table.machine  # type: ignore[attr-defined]

    @cached_property
    def _located(self) -> Located:
        return locate(self._machine, self.psi, currents_of(self.cases))

    def _column(self, name: str) -> np.ndarray:
        if name != "signals":
            return getattr(self._located, name)
        signals = np.full((len(self), len(self._machine.coil_signals)), np.nan)
        for row in np.flatnonzero(self._located.ok).tolist():
            read = self[row].signals()  # type: ignore[attr-defined]
            signals[row] = np.r_[read.flux_loops, read.probes]
        return signals


class GuardedMachineBatch(MachineBatch, GuardedBatch):
    """With the guard, the plasmas are the solver's, like all else that is derived from ψ."""

    @cached_property
    def _all_solved(self) -> Batch:
        return self._solve(np.ones(len(self), np.bool_), self.psi.shape[1:])

    def _column(self, name: str) -> np.ndarray:
        if self._tolerance is None or not len(self):
            return super()._column(name)
        return getattr(self._all_solved, name)
