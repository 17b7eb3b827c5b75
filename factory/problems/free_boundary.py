"""The plasmas of one machine, given by the currents in its coils."""

import math
from collections.abc import Sequence
from typing import Any

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.equilibrium.arguments import select
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.plasma_errors import boundary_distances, largest_errors
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.problems.machine_sampler import MachineSampler
from psiforge._src.factory.problems.problem import Extent, Problem, Solver


class FreeBoundary(Problem):
    """Cases of one machine. A label is the whole flux that `solve` finds from a cold start."""

    name = "free-boundary"
    kind = "free-boundary"
    error_measure = "Largest error in the plasma, over the flux from its axis to its edge"
    format_version = 3
    encodings = ("machine",)
    metrics = ("in_plasma", "boundary")
    # The estimate is cautious: such a label typically errs by 3e-4, or 1e-4 in relative L2.
    solver = Solver(label_tolerance=5e-3)

    machine: Machine
    table: type[MachineTable]

    def __init__(self, machine: Machine) -> None:
        self.machine, self.table, self.grid = machine, MachineTable.of(machine), machine.grid
        self.description = f"the coil currents and profiles of the machine {machine.name!r}"
        self.sampler = MachineSampler(machine)
        self._ratios = [f"{name}/Ip" for name in self.table.names[self.table.span("currents")]]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.machine,)

    def quantities(self, cases: CaseTable) -> dict[str, Doubles]:
        Ip = cases.column("Ip")
        return {"Ip": Ip} | dict(zip(self._ratios, cases.vector("currents").T / Ip, strict=True))

    def inputs(
        self, extent: Extent, kept: Sequence[str] = ()
    ) -> tuple[list[str], dict[str, float]]:
        return ["Ip", *self.table.names[len(self.table.scalars) :]], {}

    def bounded(self, inputs: Sequence[str], scaled: bool) -> list[str]:
        return self._ratios if scaled else ["Ip", *self._ratios]

    def error_check(self, extent: Extent, scaled: bool) -> str:
        return "machine"

    def requirement(self, fixed: dict[str, float]) -> str:
        return (
            f"free-boundary cases of the machine {self.machine.name!r} that have no `start`, and "
            "whose p′ and FF′ have no feature narrower than about 0.02 in ψ̂"
        )

    def adapt(
        self, cases: Sequence[Case], rows: CaseTable, held: Flags, psi: Floats, estimates: Doubles
    ) -> None:
        assert isinstance(rows, MachineTable)
        estimates[held] += rows[held].sampling_errors(select(list(cases), held))

    def reference(self, case: Any, label: Floats) -> Equilibrium:
        from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium

        return FreeBoundaryEquilibrium(case, label, math.nan, "solver")

    def errors(self, cases: CaseTable, psi: Floats, labels: Floats) -> list[Doubles]:
        assert isinstance(cases, MachineTable)
        return [largest_errors(cases, psi, labels), boundary_distances(cases, psi, labels)]

    def symbols(self) -> dict[str, str]:
        return {
            key: f"{name} / Ip"
            for key, name in zip(self._ratios, self.machine.circuits, strict=True)
        }

    def stored(self) -> dict[str, Any]:
        return {"machine": self.machine.to_dict()}

    def describe_fields(self, grid: tuple[int, int]) -> str:
        (low, high), (bottom, top) = self.machine.box.lines(2, 2)
        return (
            "`psi` is the whole poloidal flux of the coils and the plasma, in Wb/rad.\n"
            f"Reshape it to {grid}: element [i, j] lies at `linspace({low:.9g}, {high:.9g}, "
            f"{grid[0]})[i]` and\n`linspace({bottom:.9g}, {top:.9g}, {grid[1]})[j]`, in metres.\n"
            "`currents` [A a turn], `flux_loops` [Wb/rad] and `probes` [T] are in the order of\n"
            "the `machine` in `_manifest.json`."
        )
