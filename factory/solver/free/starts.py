"""Where the free-boundary iteration starts, which decides the equilibrium that it finds."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Records
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.solver.free.level import Mesh, cells

# Offsets in R and Z from the middle of the vessel, in its half-widths, in the order of trying.
# Of two plasmas that the same currents hold, the inner one is stable against a radial shift.
_OFFSETS = (
    (-0.15, 0.0),
    (-0.4, 0.0),
    (0.15, 0.0),
    (-0.1, -0.25),
    (-0.1, 0.25),
    (-0.1, -0.8),
    (-0.1, 0.8),
)
_HALF_SIZES = 0.7, 1.05  # of the first current, in the same unit
_SAMPLES = 201


class Start(NamedTuple):
    """Fluxes of plasmas to start from, with a row for each case. With no rows, a start is cold."""

    grid: Grid
    own: Floats  # u of the plasma alone
    plasmas: Records  # of which only the axes matter


@lru_cache(16)
def start_boxes(machine: Machine) -> tuple[Box, ...]:
    """The boxes of the elliptical currents from which a cold solve starts."""
    R, Z = machine.box.lines(_SAMPLES, _SAMPLES)
    within = machine.contains(R[:, None], Z)
    height = float(within.sum(0) @ Z / within.sum())
    chord = R[within[:, abs(Z - height).argmin()]]
    middle, half = (chord[0] + chord[-1]) / 2, (chord[-1] - chord[0]) / 2
    width, tall = _HALF_SIZES[0] * half, min(_HALF_SIZES[1] * half, 0.8 * machine.box.half_height)
    boxes = [Box(middle + x * half, height + y * half, width, tall) for x, y in _OFFSETS]
    return tuple(box for box in boxes if machine.contains(box.R, box.Z))


def ellipses(mesh: Mesh, boxes: tuple[Box, ...]) -> Doubles:
    """The boxes in cells: a row of i, j and the two half-sizes for each."""
    R, Z, width, height = np.reshape(boxes, (-1, 4)).T
    steps = mesh.R[1] - mesh.R[0], mesh.Z[1] - mesh.Z[0]
    return np.stack([*cells(mesh, R, Z), width / steps[0], height / steps[1]], axis=1)


@lru_cache(16)
def vertical_field_shares(machine: Machine) -> Doubles:
    """Each circuit's vertical field at the first start, over Shafranov's for the same current."""
    R, Z, width, height = start_boxes(machine)[0]
    needed = -MU0 / (4 * math.pi * R) * (math.log(8 * R / math.sqrt(width * height)) - 0.5)
    return machine.coil_field(R, Z)[1] / needed
