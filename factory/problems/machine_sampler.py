"""Drawing plasmas that a machine can hold. docs/free_boundary.md describes the space.

Currents that are drawn blindly seldom hold a plasma. So shapes and profiles are drawn, and the
currents are fitted to them, with a pull towards random ones that makes every circuit vary.
"""

import math
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from psiforge._base.arrays import Doubles, Integers
from psiforge._base.checks import check_keys, ends_of
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.limits import MU0, check_value
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.problems.plasma_shapes import (
    DETAILS,
    TOPOLOGIES,
    chamber_of,
    target_shapes,
)
from psiforge._src.factory.problems.problem import Draws, Extent, Sampler, Uniform
from psiforge._src.factory.problems.synthetic_profiles import machine_profiles
from psiforge._src.factory.problems.well_posed import cold_start_misses, stiffnesses
from psiforge._src.factory.solver.free.current_fit import (
    CurrentFit,
    TargetPlasmas,
    fit_currents,
    limits_of,
)

_POLOIDAL_FIELD = 0.35  # [T] round the main chamber, at the highest default current
_PULL = 0.025  # the miss in minor radii that counts as much as Ip ampere-turns off the random ones
_STRAY_FIELD = 0.15  # of the plasma's own, that one circuit's random current makes at most
_MOST_AMPERE_TURNS = 3.5  # over Ip, of the random current of a solenoid, which has little field
_MOST_MISS = 0.06  # of the boundary in the mean, in minor radii
_SAME_AXIS = 0.05  # in minor radii, between a fitted plasma and the one that a cold start finds
_MOST_DRAWS, _MOST_FITS, _DRAWS_OF_A_TOPOLOGY = 200, 12, 25  # for each case
_FAIR_SAMPLE = 32  # cases


class MachineSampler(Sampler):
    """Each range has a default that follows from the machine's limiter."""

    splits: ClassVar = {"train": 0.96, "validation": 0.02, "test": 0.02}

    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def ranges(self, given: dict[str, Any], has_references: bool) -> dict[str, list[Any]]:
        defaults = default_ranges(self._machine)
        check_keys([*given, *["anchors"] * has_references], [*defaults, "F_vacuum"])
        ranges = defaults | {name: ends_of(name, ends) for name, ends in given.items()}
        for name, ends in ranges.items():
            for end in ends:
                check_value(name, end)
        if not any(min(ranges[name]) for name in TOPOLOGIES):
            raise InputError(f"One of the weights {', '.join(TOPOLOGIES)} must be above 0.")
        return ranges

    def extent(self, ranges: Extent) -> Extent:
        return {"Ip": ranges["Ip"]}

    def cases(self, draws: Draws, references: Doubles) -> MachineTable:
        """A case keeps its Ip and its profiles, and gets new shapes until the coils hold one."""
        drawn = next(draws.columns)
        table = self._with_profiles(drawn, draws.uniform)
        misses = self._fit_currents(table, drawn, draws)
        if len(table) >= _FAIR_SAMPLE and np.median(misses) > _MOST_MISS:
            raise InputError(self._refusal(misses))
        return table

    def _with_profiles(self, drawn: dict[str, Doubles], uniform: Uniform) -> MachineTable:
        """Rows with all but their currents. The profiles carry Ip to within a small factor."""
        column, R = {name: each[:, None] for name, each in drawn.items()}, self._machine.box.R

        def numbers() -> Doubles:
            return uniform()[:, None]

        epsilon = np.minimum(column["a"] / column["R0"], 1)
        pressure, field = machine_profiles(column["beta0"], epsilon, numbers, column["edge"])
        density = column["Ip"] / (math.pi * column["kappa"] * column["a"] ** 2)
        scalars = [name for name in MachineTable.scalars if name in drawn]
        table = MachineTable.of(self._machine).from_array(
            np.hstack([column[name] for name in scalars]), scalars
        )
        table.vector("pprime")[:] = density * pressure / R
        table.vector("ffprime")[:] = density * field * MU0 * R
        return table

    def _fit_currents(
        self, table: MachineTable, drawn: dict[str, Doubles], draws: Draws
    ) -> Doubles:
        """Write each row's currents, and return its miss: infinite if no fit gave it any.

        Every round takes the same random numbers for all rows, so no row depends on another.
        """
        machine, profiles, Ip = self._machine, table.profile_tables(), table.column("Ip")
        scales, uniform = current_scales(machine), draws.uniform
        strays = 2 * np.column_stack([uniform() for _ in scales]) - 1
        preferred = strays * scales * (Ip * drawn["spread"])[:, None]
        misses, fits = np.full(len(table), np.inf), np.zeros(len(table), np.int64)
        ranks = misses.copy()
        topology, is_due = np.zeros(len(table), np.int64), np.ones(len(table), np.bool_)
        for attempt in range(1, _MOST_DRAWS + 1):
            if not len(rows := np.flatnonzero((ranks > _MOST_MISS) & (fits < _MOST_FITS))):
                break
            # A topology stays while shapes are refused for their size, or limited ones would win.
            topology = np.where(is_due, _topologies(drawn, uniform()), topology)
            is_due[:] = attempt % _DRAWS_OF_A_TOPOLOGY == 0
            drawn = drawn | {name: uniform() for name in DETAILS}
            wanted = {name: each[rows] for name, each in drawn.items()}
            shapes = target_shapes(machine, wanted, topology[rows], draws.ranges)
            if len(rows := rows[shapes.fits]):
                targets = shapes.points[shapes.fits], shapes.x_points[shapes.fits]
                wanted = {name: each[rows] for name, each in drawn.items()}
                plasmas = TargetPlasmas(*targets, profiles[rows], Ip[rows])
                currents, miss, rank = self._fit(plasmas, preferred[rows], wanted)
                is_better = rank < ranks[rows]
                better = rows[is_better]
                ranks[better] = rank[is_better]
                table.currents[better], misses[better] = currents[is_better], miss[is_better]
                fits[rows] += 1
                is_due[rows] |= fits[rows] % 4 == 0
            drawn = next(draws.columns)
        return misses

    def _fit(
        self, plasmas: TargetPlasmas, preferred: Doubles, drawn: dict[str, Doubles]
    ) -> tuple[Doubles, Doubles, Doubles]:
        """The currents, the misses, and ranks that are within _MOST_MISS only for good draws.

        A plasma that its currents do not decide is kept only for want of another.
        """
        machine = self._machine
        fit = fit_currents(machine, plasmas, limits_of(machine), preferred, _PULL)
        misses = fit.miss / drawn["a"]
        good = (misses <= _MOST_MISS) & (
            abs(stiffnesses(machine, plasmas, fit)) >= drawn["stiffness"]
        )
        if good.any():
            some = (
                TargetPlasmas._make(each[good] for each in plasmas),
                CurrentFit._make(each[good] for each in fit),
            )
            good[good] = cold_start_misses(machine, *some) < _SAME_AXIS * drawn["a"][good]
        return fit.currents, misses, misses + _MOST_MISS * ~good

    def _refusal(self, misses: Doubles) -> str:
        defaults = default_ranges(self._machine)
        usual = ", ".join(f"{name} = {defaults[name]}" for name in ("R0", "Z0", "a", "kappa", "Ip"))
        return (
            f"The machine {self._machine.name!r} holds only {np.mean(misses <= _MOST_MISS):.0%} of "
            "the plasmas in this space. The others cross its limiter, or its coils can't shape "
            f"them within their limits. Change the space's ranges, which by default are {usual}."
        )


def default_ranges(machine: Machine) -> dict[str, list[Any]]:
    """The ranges that suit the machine. They are rounded, so that all processors agree on them."""
    R, Z, radius, half_height = chamber_of(machine)
    tallest = min(half_height / radius + 0.1, 2.8)
    sizes = {
        "R0": [R - 0.15 * radius, R + 0.15 * radius],
        "Z0": [Z - 0.25 * radius, Z + 0.25 * radius],
        "a": [0.72 * radius, 0.99 * radius],
        "kappa": [min(1.3, 0.85 * tallest), tallest],
    }
    current = float(f"{_POLOIDAL_FIELD * 2 * math.pi * radius / MU0:.1g}")
    return (
        {name: [round(end, 3) + 0.0 for end in ends] for name, ends in sizes.items()}
        | {"delta": [-0.45, 0.75], "Ip": [0.4 * current, current], "beta0": [0.02, 0.9]}
        | {"edge": [0.0, 1.0], "spread": [1.0, 1.0], "stiffness": [0.07, 0.07]}
        | {name: [1.0, 1.0] for name in TOPOLOGIES}
    )


@lru_cache(maxsize=8)
def current_scales(machine: Machine) -> Doubles:
    """The largest random current of each circuit [A a turn], for each ampere of Ip."""
    R, Z, radius, half_height = chamber_of(machine)
    angles = np.linspace(0, 2 * math.pi, 32, endpoint=False)
    fields = machine.coil_field(
        R + 0.8 * radius * np.cos(angles), Z + 0.7 * half_height * np.sin(angles)
    )
    by_field = np.sqrt((fields**2).sum(0).mean(1)) / (_STRAY_FIELD * MU0 / (2 * math.pi * radius))
    turns = np.array([abs(circuit.turns).sum() for circuit in machine.circuits.values()])
    inverse = np.maximum(by_field, turns / _MOST_AMPERE_TURNS)
    return np.divide(1, inverse, out=np.zeros_like(inverse), where=inverse > 0)


def _topologies(drawn: dict[str, Doubles], uniform: Doubles) -> Integers:
    """Each case's place in TOPOLOGIES, by the weights that were drawn."""
    ends = np.cumsum([drawn[name] for name in TOPOLOGIES], axis=0)
    return np.asarray((ends <= uniform * ends[-1]).sum(0))
