"""How far one map of a machine's whole flux is from another, within the plasma and at its edge."""

import math
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.errors import InputError, SolveError
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.solver.free.locating import locate
from psiforge._src.factory.solver.free.shaping import distances_from


def largest_errors(cases: MachineTable, psi: Floats, labels: Floats) -> Doubles:
    """The largest |Δψ| in each label's plasma, over the flux between its axis and its edge."""
    found = locate(cases.machine, labels, cases.column("Ip"))
    largest = np.where(found.inside, abs(psi - labels), 0).max((1, 2))
    return np.nan_to_num(largest / abs(found.psi_axis - found.psi_boundary), nan=1)


def boundary_distances(cases: MachineTable, psi: Floats, labels: Floats) -> Doubles:
    """The mean distance [m] between the boundaries of each map and its label.

    Where either has none, it counts as half the width of the machine's box.
    """
    distances = np.full(len(cases), cases.machine.box.half_width)
    for n, (case, *fields) in enumerate(zip(cases, psi, labels, strict=True)):
        with suppress(SolveError, InputError):
            pair = (FreeBoundaryEquilibrium(case, each, math.nan, "file") for each in fields)
            distances[n] = np.fmin(boundary_distance(*(x.edge_points for x in pair)), distances[n])
    return distances


def boundary_distance(one: ArrayLike, other: ArrayLike) -> float:
    """The mean distance [m] between two closed paths, each given as its R and its Z.

    A path may repeat its first point last.
    """
    first, second = (np.ascontiguousarray(np.transpose(path)) for path in (one, other))
    return (_mean_distance(first, second) + _mean_distance(second, first)) / 2


def _mean_distance(path: Doubles, other: Doubles) -> float:
    """The distance from one closed path to another, averaged over the first's length."""
    spans = np.hypot(*(np.roll(path, 1, 0) - np.roll(path, -1, 0)).T)
    return float(spans @ distances_from(other, path) / spans.sum())
