"""Moving a flux between the solver's meshes and the maps that users hold."""

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Integers
from psiforge._base.compiled import allocating_kernel, entry_point, kernel
from psiforge._src.factory.mesh.grid import MARGIN, Grid
from psiforge._src.factory.mesh.interpolation import resample


@kernel
def _extend(u: Floats, end: int, step: int) -> None:
    """Fill the margin beyond a line's end with the parabola through its last three nodes."""
    for k in range(end + step, end + (MARGIN + 1) * step, step):
        u[k] = 3 * (u[k - step] - u[k - 2 * step]) + u[k - 3 * step]


@kernel
def pad(grid: Grid, values: Floats, scale: float, out: Floats) -> None:
    """Lay out scale * values[i, j] on a mesh of the same nodes, and fill its margins."""
    for j in range(grid.ny + 1):
        first = grid.origin + j * grid.pitch
        for i in range(grid.nx + 1):
            out[first + i] = np.float32(scale) * values[i, j]
        _extend(out, first, -1)
        _extend(out, first + grid.nx, 1)
    for first in range(grid.origin - MARGIN, grid.origin - MARGIN + grid.pitch):
        _extend(out, first, -grid.pitch)
        _extend(out, first + grid.ny * grid.pitch, grid.pitch)


@allocating_kernel
def transfer(source: Grid, u: Floats, target: Grid, out: Floats) -> None:
    """Interpolate from one mesh onto another over the same box."""
    values = np.empty((target.nx + 1, target.ny + 1), np.float32)
    resample(source, u, 1.0, 0, values)
    pad(target, values, 1.0, out)


@entry_point
def fill_maps(
    grid: Grid,
    own: Floats,
    units: Doubles,
    coils: Doubles,
    currents: Doubles,
    rows: Integers,
    out: Floats,
) -> None:
    """Write the whole flux [Wb/rad] of each case into its row of `out`, from `flux_table`'s coils.

    The coils' part is exact, since only the plasma's is interpolated.
    """
    vacuum, tables = np.empty(out[0].size), coils.reshape(len(coils), -1)
    for case in range(len(own)):
        resample(grid, own[case], units[case], 0, out[rows[case]])
        whole = out[rows[case]].reshape(-1)
        for k in range(len(whole)):
            vacuum[k] = whole[k]
        for circuit in range(len(tables)):
            table, current = tables[circuit], currents[case, circuit]
            for k in range(len(whole)):
                vacuum[k] += current * table[k]
        for k in range(len(whole)):
            whole[k] = vacuum[k]
