"""A line of cells from the axis to the boundary, many times finer than the surfaces.

Ampère's law is integrated on it, so a pedestal is resolved here even where the surfaces' shapes
pass over it.
"""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, kernel
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.interpolation import TAPS, tap_weight
from psiforge._src.factory.solver.aligned.equation import continue_faces
from psiforge._src.factory.solver.aligned.mesh import Mesh, size_at

CELLS = 12  # between two surfaces; an even number, so that the boundary lies between cells


class Line(NamedTuple):
    """Each array has a value for each cell, from the axis outwards."""

    compliance: Doubles  # at a cell's outer end: the fall of u in one cell, over the current
    area: Doubles  # ∫ dA
    outer: Doubles  # ∫ r dA
    inner: Doubles  # ∫ dA / r
    pressure: Doubles  # the current that P carries
    field: Doubles  # the current that F carries
    first: Doubles  # what a search has sampled of the first profile
    second: Doubles  # and of the second
    label: Doubles  # at a cell's outer end: the profiles' coordinate
    enclosed: Doubles  # at a cell's outer end: the current within it
    measure: Doubles  # the current that a unit of the second profile carries
    growth: Doubles  # the share by which the enclosed current grows with the toroidal field
    toroidal: Doubles  # r B_φ, over its value on the boundary
    stretch: Doubles  # at a cell's outer end: the derivative of the surfaces' size
    weights: Doubles  # (end or centre, tap, cell of a face): interpolation from the faces
    faces: Doubles  # scratch
    memory: Doubles  # see drive.first_memory


@kernel
def _stretch(label: float) -> float:
    return size_at(label + 1e-4) - size_at(label - 1e-4)


@allocating_kernel
def make_line(mesh: Mesh, memory: Doubles) -> Line:
    count = CELLS * mesh.surfaces + CELLS // 2
    a, weights = np.ones((14, count + CELLS // 2)), np.empty((2, TAPS, CELLS))
    for k in range(count):
        a[11, k], a[13, k] = 0.0, _stretch((k + 1) / count)
    for tap in range(TAPS):
        for k in range(CELLS):
            weights[0, tap, k] = tap_weight(tap, (k + 1) / CELLS)[0]
            value, _, bend = tap_weight(tap, (k + 0.5) / CELLS)
            weights[1, tap, k] = value + bend / (24 * CELLS**2)  # the mean over the cell
    faces, n = np.zeros(mesh.surfaces + 1 + 2 * MARGIN), count
    return Line(
        *(a[0][:n], a[1][:n], a[2][:n], a[3][:n], a[4][:n]),
        *(a[5][:n], a[6][:n], a[7][:n], a[8][:n], a[9][:n]),
        *(a[10][:n], a[11][:n], a[12][:n], a[13][:n]),
        weights,
        faces,
        memory,
    )


@kernel
def _spread(faces: Doubles, weights: Doubles, out: Doubles) -> None:
    for start in range(0, len(out), CELLS):
        f, cells = faces[MARGIN - 2 + start // CELLS :], out[start : start + CELLS]
        a, b, c, d, e, g = f[0], f[1], f[2], f[3], f[4], f[5]
        w0, w1, w2, w3, w4, w5 = (
            weights[0],
            weights[1],
            weights[2],
            weights[3],
            weights[4],
            weights[5],
        )
        for k in range(len(cells)):
            cells[k] = a * w0[k] + b * w1[k] + c * w2[k] + d * w3[k] + e * w4[k] + g * w5[k]


@kernel
def fill_geometry(integrals: Doubles, line: Line) -> None:
    """Interpolate the faces' integrals to the cells."""
    faces, last = line.faces, len(line.faces) - 1 - MARGIN
    # ∮ g dθ is infinite at the boundary, where the surfaces crowd, but this product is not.
    for i in range(MARGIN + 1, last + 1):
        faces[i] = integrals[i, 0] * line.stretch[(i - MARGIN) * CELLS - 1]
    continue_faces(faces, -1.0)
    for k in range(last + 1, len(faces)):
        faces[k] = -faces[k]
    _spread(faces, line.weights[0], line.compliance)
    for k in range(len(line.area)):
        line.compliance[k] = line.stretch[k] / (CELLS * line.compliance[k])
    for column, cells in enumerate((line.area, line.outer, line.inner)):
        for i in range(MARGIN + 1, last + 1):
            faces[i] = integrals[i, 1 + column] / CELLS
        continue_faces(faces, -1.0)
        _spread(faces, line.weights[1], cells)


@kernel
def fill_depths(line: Line, depths: Doubles) -> float:
    """How far u lies below its value on the axis, at each cell's centre. Returns that value."""
    current = line.pressure[0] + line.field[0]
    before = current * line.compliance[0]
    depths[0], summed = before / 8, before / 12
    for k in range(1, len(depths)):
        current += line.pressure[k] + line.field[k]
        summed, fall = summed + before, current * line.compliance[k]
        depths[k], last, before = summed + (fall - before) / 24, before, fall
    return summed + last / 12
