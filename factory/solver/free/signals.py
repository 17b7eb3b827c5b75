"""What a machine's sensors read of its coils and of the currents at a mesh's nodes."""

import math
from functools import lru_cache

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Integers
from psiforge._base.compiled import entry_point
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.interpolation import TAP_POLYNOMIALS, TAPS
from psiforge._src.factory.solver.free.level import Mesh, mesh_of, widened

_MOST_CELLS = 96  # across; the currents of a finer mesh are gathered onto one of this size


def signals_of(
    machine: Machine, mesh: Mesh, shares: Floats, Ip: Doubles, currents: Doubles
) -> Doubles:
    """(case, loops + probes), from rows of the nodes' shares of Ip and of the coils' currents."""
    nx, ny = mesh.grid.nx, mesh.grid.ny
    if (ratio := max(nx, ny / 2) / _MOST_CELLS) > 1:
        nx, ny = math.ceil(nx / ratio), math.ceil(ny / ratio)
        by_row = shares.reshape(len(shares), len(mesh.Z), len(mesh.R))
        gathered = _gathering(mesh.grid.ny, ny) @ by_row @ _gathering(mesh.grid.nx, nx).T
        shares = gathered.reshape(len(shares), -1)
    own = _summed(*node_responses(machine, nx, ny), shares)
    return Ip[:, None] * own + np.vecdot(currents[:, None], machine.coil_signals)


@lru_cache(32)
def _gathering(fine: int, coarse: int) -> Floats:
    """(coarse node, fine node): the interpolant's weights, which keep a current's low moments."""
    places = np.clip(
        (np.arange(fine + 1 + 2 * MARGIN) - MARGIN) * coarse / fine, -1, coarse + 0.999
    )
    cell, t = np.divmod(places, 1)
    weights = np.zeros((coarse + 1 + 2 * MARGIN, len(places)), np.float32)
    nodes = cell.astype(int) + MARGIN - 2 + np.arange(TAPS)[:, None]
    weights[nodes, np.arange(len(places))] = np.polynomial.polynomial.polyval(t, TAP_POLYNOMIALS.T)
    return weights


@lru_cache(8)
def node_responses(machine: Machine, nx: int, ny: int) -> tuple[Integers, Floats]:
    """The nodes that may carry current, and (node, sensor) signals of one ampere at each."""
    mesh = mesh_of(machine, nx, ny)
    rows, columns = np.nonzero(
        widened(mesh, mesh.vessel.near, 1).reshape(len(mesh.Z), -1) & (mesh.R > 0)
    )
    R, Z, cell = mesh.R[columns], mesh.Z[rows], mesh.R[1] - mesh.R[0]
    sensors = np.concatenate(
        [each.R + 1j * each.Z for each in (machine.flux_loops, machine.probes)]
    )
    # A node stands for a cell of current, whose field stays finite at a sensor within it.
    close = abs(sensors[:, None] - (R + 1j * Z)) < 0.7 * cell
    responses = np.where(close, machine.signals_of(R, Z, cell / 3), machine.signals_of(R, Z))
    return rows * len(mesh.R) + columns, np.ascontiguousarray(responses.T, np.float32)


@entry_point
def _summed(nodes: Integers, responses: Floats, shares: Floats) -> Floats:
    sums = np.zeros((len(shares), responses.shape[1]), np.float32)
    for n in range(len(nodes)):
        response = responses[n]
        for case in range(len(shares)):
            share, total = shares[case, nodes[n]], sums[case]
            if share != 0:
                for sensor in range(len(response)):
                    total[sensor] += share * response[sensor]
    return sums
