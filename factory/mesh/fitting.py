"""An interpolant for a field that is known only at the nodes inside a curve."""

import numpy as np

from factory.arrays import Doubles, Floats
from factory.compiled import entry_point
from factory.mesh.cuts import extend, make_region, pin_to_curve
from factory.mesh.grid import Grid, make_grid
from factory.mesh.peak import Peak, find_peak


@entry_point
def fit_nodes(outline: Doubles, symmetric: bool, values: Floats) -> tuple[Grid, Floats, Peak]:
    """values[i, j] covers the whole box, and needs a row on the midplane if it is symmetric."""
    grid = make_grid(values.shape[0] - 1, values.shape[1] - 1, symmetric, 0)
    region, u = make_region(grid, outline), np.zeros(grid.end, np.float32)
    for j in range(grid.rows):
        for i in range(grid.nx):
            node = grid.origin + j * grid.pitch + i
            u[node] = region.inside[node] * values[i, j + grid.skipped_rows]
    pin_to_curve(region, u)
    return grid, extend(region, u), find_peak(grid, u)
