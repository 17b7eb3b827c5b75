"""What a machine's sensors read of its coils and of the currents at a mesh's nodes."""

from functools import lru_cache

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Integers
from psiforge._base.compiled import entry_point
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver.free.level import Mesh, mesh_of


def signals_of(
    machine: Machine, mesh: Mesh, shares: Floats, Ip: Doubles, currents: Doubles
) -> Doubles:
    """(case, loops + probes), from rows of the nodes' shares of Ip and of the coils' currents."""
    own = _summed(*_responses(machine, mesh.grid.nx, mesh.grid.ny), shares)
    return Ip[:, None] * own + np.vecdot(currents[:, None], machine.coil_signals)


@lru_cache(8)
def _responses(machine: Machine, nx: int, ny: int) -> tuple[Integers, Floats]:
    """The nodes that may carry current, and (node, sensor) signals of one ampere at each."""
    mesh = mesh_of(machine, nx, ny)
    near = mesh.vessel.near.reshape(len(mesh.Z), -1)
    near = np.any([np.roll(near, step, axis) for step in (-1, 1) for axis in (0, 1)], axis=0)
    rows, columns = np.nonzero(near & (mesh.R > 0))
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
