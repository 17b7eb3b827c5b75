"""Many free-boundary cases of one machine, as rows of a fixed length."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.free_case import AnyCase, FreeBoundaryCase
from psiforge._src.factory.equilibrium.limits import LIMITS
from psiforge._src.factory.equilibrium.profile_table import (
    PROFILE_NODES,
    ProfileTable,
    sample_profiles,
)
from psiforge._src.factory.machine.machine import Machine

# The share of a case's current that a row may misplace. The flux then errs by about as much.
MOST_SAMPLING_ERROR = 2e-3


class MachineTable(ProfileTable[FreeBoundaryCase]):
    """Ip, the circuits' currents [A a turn], p′ and FF′.

    The columns depend on the machine, so each machine has its own subclass, which `of` gives.
    A current's column has its circuit's number, since a circuit's name may be any text.
    """

    machine: ClassVar[Machine]
    scalars, vectors = ("Ip", "F_vacuum", "edge_pressure"), ("currents", "pprime", "ffprime")
    toroidal_field = "F_vacuum"
    symmetric, smooth, general = False, False, False
    needs = "coil currents, which a G-EQDSK file lacks"
    results: ClassVar = {
        "psi_boundary": float,
        "topology": str,
        "x_points": list,
        "flux_loops": list,
        "probes": list,
    }

    @staticmethod
    @cache
    def of(machine: Machine) -> type["MachineTable"]:
        """The class of that machine's tables. Equal machines have the same one."""
        lengths = len(machine.circuits), len(PROFILE_NODES), len(PROFILE_NODES)
        runs = zip(MachineTable.vectors, lengths, strict=True)
        names = (*MachineTable.scalars, *(f"{v}_{n}" for v, count in runs for n in range(count)))
        attributes = {"machine": machine, "names": names, "__module__": __name__}
        return type("MachineTable", (MachineTable,), attributes)

    def __reduce__(self) -> tuple[Any, ...]:
        return _table_of, (self.machine, self.values)  # no module holds the subclass

    @classmethod
    def encoding(cls, cases: Sequence[AnyCase]) -> tuple["MachineTable", Flags]:
        """No row holds a case of other coils or none, a `start`, or too fine a profile."""
        if isinstance(cases, cls):
            return cases, np.ones(len(cases), np.bool_)
        table, held = cls(np.ones((len(cases), len(cls.names)))), np.zeros(len(cases), np.bool_)
        currents, pprime, ffprime = map(table.vector, cls.vectors)
        for n, case in enumerate(cases):
            if (
                isinstance(case, FreeBoundaryCase)
                and case.machine == cls.machine
                and case.start is None
            ):
                scalars = case.Ip, case.F_vacuum or math.nan, case.edge_pressure
                table.values[n, : len(scalars)], currents[n] = scalars, case.current_vector
                sample_profiles(case.profiles, cls.machine.box.R, pprime[n], ffprime[n])
                held[n] = table[n : n + 1].sampling_errors([case])[0] <= MOST_SAMPLING_ERROR
        return table, held

    @classmethod
    def other_rows(cls, names: Sequence[str]) -> str:
        return f" For a machine it must be (n, {len(names)}), as model.inputs gives."

    @classmethod
    def results_of(cls, batch: Any) -> dict[str, np.ndarray]:
        flux_loops, probes = np.split(batch.signals, [len(cls.machine.flux_loops)], axis=1)
        return {
            "psi_boundary": batch.psi_boundary,
            "topology": batch.topology,
            "x_points": batch.x_points.reshape(-1, 4),
            "flux_loops": flux_loops,
            "probes": probes,
        }

    def checked(self) -> Self:
        vectors, size = self.values[:, len(self.scalars) :], abs(self.column("Ip"))
        valid = np.isfinite(vectors).all(1) & self.current_parts().any((1, 2))
        valid &= (LIMITS["Ip"].low <= size) & (size <= LIMITS["Ip"].high)
        for row in np.flatnonzero(~valid).tolist():
            try:
                self.case(row)  # a case words the complaint
            except InputError as error:
                raise InputError(f"row {row}: {error}") from None
        return self

    @property
    def currents(self) -> Doubles:
        """(n, circuits): the currents [A a turn], in the machine's order."""
        return self.vector("currents")

    @property
    def boxes(self) -> Doubles:
        return np.array(self.machine.box)[:, None].repeat(len(self), 1)

    def outlines(self) -> Doubles:
        raise InputError("A free-boundary case has a boundary only once it is solved. Call solve.")

    def case(self, index: int) -> FreeBoundaryCase:
        Ip, F_vacuum, edge_pressure = self.values[index, : len(self.scalars)].tolist()
        currents = dict(zip(self.machine.circuits, self.currents[index].tolist(), strict=True))
        F_vacuum = None if math.isnan(F_vacuum) else F_vacuum
        profiles = self.profiles(index)
        return FreeBoundaryCase(self.machine, currents, profiles, Ip, F_vacuum, edge_pressure)


def _table_of(machine: Machine, values: Doubles) -> MachineTable:
    return MachineTable.of(machine)(values)
