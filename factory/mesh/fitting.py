"""Fields that are given at a grid's nodes, as the interpolant takes them."""

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import entry_point
from psiforge._src.factory.mesh.cuts import extend, make_region, pin_to_curve
from psiforge._src.factory.mesh.grid import MARGIN, Grid, make_grid
from psiforge._src.factory.mesh.interpolation import clip_to_outline
from psiforge._src.factory.mesh.peak import Peak, find_peak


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


@entry_point
def find_peaks(fields: Floats, signs: Doubles) -> Doubles:
    """(3, n): the Peak of each sign * field[i, j], which is zero outside its curve."""
    grid = make_grid(fields.shape[2] - 1, fields.shape[1] - 1, False, 0)  # transposed, as stored
    u, peaks = np.zeros(grid.end, np.float32), np.empty((3, len(fields)))
    for n in range(len(fields)):
        for i in range(grid.rows):
            row, column, sign = (
                u[grid.origin + i * grid.pitch :],
                fields[n, i],
                np.float32(signs[n]),
            )
            for j in range(grid.nx):
                row[j] = sign * column[j]
        peaks[0, n], peaks[2, n], peaks[1, n] = find_peak(grid, u)
    return peaks


@entry_point
def lay_out(padded: Floats) -> tuple[Grid, Floats]:
    """padded[i, j] covers the whole box, and MARGIN more nodes on each side."""
    columns, rows = padded.shape
    grid = make_grid(columns - 1 - 2 * MARGIN, rows - 1 - 2 * MARGIN, False, 0)
    u, corner = np.zeros(grid.end, np.float32), grid.origin - MARGIN * (grid.pitch + 1)
    for i in range(columns):
        for j in range(rows):
            u[corner + j * grid.pitch + i] = padded[i, j]
    return grid, u


@entry_point
def clip(outline: Doubles, symmetric: bool, sign: float, values: Floats) -> None:
    clip_to_outline(outline, symmetric, sign, values)
