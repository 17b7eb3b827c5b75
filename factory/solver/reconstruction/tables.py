"""What a reconstruction keeps for one machine, and for one basis."""

from functools import lru_cache

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._src.factory.machine.channels import channels_of
from psiforge._src.factory.machine.fit_settings import Basis
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.mesh.products import LANES
from psiforge._src.factory.solver.free.current import twice_integrated
from psiforge._src.factory.solver.free.level import level_of
from psiforge._src.factory.solver.free.signals import node_responses
from psiforge._src.factory.solver.reconstruction.iteration import OFFSET_UNIT, Terms

PSI_NORM = np.linspace(0, 1, 129)  # at which the profiles are tabulated

_DEGREE = 3  # of the first guess's current


@lru_cache(64)
def terms_of(basis: Basis, R0: float) -> Terms:
    """Tabulate a basis for a machine whose box has its centre at R0 [m]."""
    expansion = basis.expansion(PSI_NORM, R0)
    units = expansion.units[:, None]
    tables = np.vstack([expansion.pressure_terms, expansion.current_terms]) * units
    prior = np.vstack([expansion.prior.T * units, np.zeros(len(expansion.prior))])
    return Terms(
        tables,
        twice_integrated.py_func(tables),  # type: ignore[attr-defined]
        len(expansion.pressure_terms),
        np.ascontiguousarray(prior),
        np.array(expansion.expected),
        expansion.is_relative,
        float(expansion.cutoff),
    )


@lru_cache(16)
def sensor_table(machine: Machine, rung: int) -> Floats:
    """(node, whole blocks): what the sensors and then Ip read of one ampere at each node."""
    grid, sensors = level_of(machine, rung).mesh.grid, len(machine.coil_signals)
    nodes, responses = node_responses(machine, grid.nx, grid.ny)
    table = np.zeros((grid.end, (sensors // LANES + 1) * LANES), np.float32)
    table[nodes, :sensors], table[:, sensors] = responses, 1
    return table


@lru_cache(16)
def coil_design(machine: Machine) -> Doubles:
    """(unknown, row): what the circuits' currents and the loops' common error add to each row."""
    channels, circuits = channels_of(machine), len(machine.circuits)
    design = np.zeros((circuits + 1, len(channels.names) + 1))
    design[:-1, channels.currents] = np.eye(circuits)
    design[:-1, channels.sensors] = machine.coil_signals.T
    design[-1, channels.flux_loops] = design[-1, -1] = OFFSET_UNIT
    return design


@lru_cache(16)
def moment_design(machine: Machine) -> tuple[Doubles, Doubles]:
    """Smooth currents that fill the vessel, whose sum can imitate any plasma from outside.

    Returns what each adds to each row, and its moments: its sum, and the sums times R² and Z.
    """
    from scipy.ndimage import distance_transform_edt  # slow to import

    mesh, channels = level_of(machine, 0).mesh, channels_of(machine)
    R, Z = (each.ravel() for each in np.meshgrid(mesh.R, mesh.Z))
    clearance = distance_transform_edt(mesh.vessel.within.reshape(len(mesh.Z), -1)).ravel()
    x, y = machine.box.coordinates(R, Z)
    powers = [x**i * y**j for i in range(_DEGREE + 1) for j in range(_DEGREE + 1 - i)]
    currents = np.array(powers) * clearance / clearance.sum()
    design = np.zeros((len(currents), len(channels.names) + 1))
    design[:, 0] = currents.sum(1)
    signals = currents @ sensor_table(machine, 0)
    design[:, channels.sensors] = signals[:, : len(machine.coil_signals)]
    return design, currents @ np.c_[np.ones_like(R), R**2, Z]
