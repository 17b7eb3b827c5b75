"""The layout of a grid's nodes in one flat array.

Node (i, j) has the index origin + j * pitch + i. The pitch is odd, so the red nodes of a
chessboard are the even indices, and every sweep is one long loop that vectorises.
"""

from typing import NamedTuple

from psiforge._base.arrays import Floats
from psiforge._base.compiled import kernel

MARGIN = 3  # nodes that the widest stencil reaches past its centre
_BLOCK = 32  # loops over whole blocks have no scalar remainder


class Grid(NamedTuple):
    nx: int  # cells across the box
    ny: int  # cells up the whole box
    symmetric: bool  # whether only the upper half is stored
    skipped_rows: int  # rows of the whole box below the stored row j = 0
    rows: int  # stored rows that can hold plasma
    pitch: int
    origin: int  # index of node (0, 0)
    span: int  # indices from the origin that cover those rows
    end: int  # first index past the upper margin


@kernel
def make_grid(nx: int, ny: int, symmetric: bool, start: int) -> Grid:
    """A grid whose storage begins at the even index `start`."""
    skipped_rows = ny // 2 if symmetric else 0
    rows = ny - skipped_rows
    pitch = (nx + 1 + 2 * MARGIN) | 1
    origin = start + 2 * MARGIN * pitch + 4
    span = (rows * pitch + _BLOCK - 1) // _BLOCK * _BLOCK
    end = origin + span + (MARGIN + 1) * (pitch + 1) + _BLOCK
    return Grid(nx, ny, symmetric, skipped_rows, rows, pitch, origin, span, end)


@kernel
def active(grid: Grid) -> slice:
    """The indices that cover the plasma."""
    return slice(grid.origin, grid.origin + grid.span)


@kernel
def mirror(grid: Grid, values: Floats) -> None:
    """Fill the margin below the midplane of a symmetric grid."""
    if grid.symmetric:
        for j in range(1, MARGIN + 1):
            above = values[grid.origin + j * grid.pitch - MARGIN :]
            below = values[grid.origin - j * grid.pitch - MARGIN :]
            for i in range(grid.pitch):
                below[i] = above[i]
