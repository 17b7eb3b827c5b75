"""Fields that are known only by their values on a grid over each case's box."""

from collections.abc import Sequence
from math import copysign

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._src.factory.equilibrium.batch import boxes_of, currents_of
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_map import FluxMap, GridMap
from psiforge._src.factory.equilibrium.free_case import machine_of
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.mesh.fitting import find_peaks


def regridded(cases: Sequence[Case], psi: Floats, grid: tuple[int, int]) -> Floats:
    """The cases' fields on that grid, by the interpolant that an equilibrium uses."""
    if psi.shape[1:] == grid:
        return psi
    if machine_of(cases):
        return _whole_flux_on(psi, grid)
    fields = np.empty((len(psi), *grid), np.float32)
    for case, given, field in zip(cases, psi, fields, strict=True):
        field[...] = on_grid(GridMap.through(case.boundary, given, copysign(1, case.Ip)), grid)
    return fields


def _whole_flux_on(psi: Floats, grid: tuple[int, int]) -> Floats:
    """Maps that are smooth over all their box, on another grid, by cubic splines."""
    from scipy.interpolate import CubicSpline  # slow to import

    along_R, along_Z = (
        CubicSpline(np.linspace(0, 1, given), np.eye(given))(np.linspace(0, 1, wanted))
        for given, wanted in zip(psi.shape[1:], grid, strict=True)
    )
    return (along_R @ psi @ along_Z.T).astype(np.float32)


def on_grid(flux_map: FluxMap, grid: tuple[int, int]) -> Floats:
    """ψ [Wb/rad] on a grid over the boundary's box, and 0 outside the boundary."""
    R, Z = flux_map.boundary.box.lines(*grid)
    return flux_map(R[:, None], Z).astype(np.float32)


def axes_of_fields(cases: Sequence[Case], psi: Floats) -> Doubles:
    """(3, n): ψ [Wb/rad], R and Z [m] at each field's peak."""
    if machine := machine_of(cases):
        from psiforge._src.factory.solver.free.locating import locate  # slow to import

        found = locate(machine, psi, currents_of(cases))
        return np.array([found.psi_axis, found.R_axis, found.Z_axis])
    signs, (R, Z, width, height) = np.sign(currents_of(cases)), boxes_of(cases)
    value, x, y = find_peaks(np.ascontiguousarray(psi), signs)
    symmetric = (
        cases.symmetric if isinstance(cases, CaseTable) else [c.boundary.symmetric for c in cases]
    )
    return np.array([signs * value, R + width * x, Z + height * np.where(symmetric, 0, y)])
