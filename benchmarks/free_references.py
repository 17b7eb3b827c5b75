"""The free-boundary references, and the errors of a run against them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator
from scipy import ndimage
from scipy.interpolate import RectBivariateSpline

import psiforge as pf
from psiforge._base.arrays import Doubles
from psiforge._src.factory.solver.free.shaping import distances_from

TARGET_POINTS = 24  # of the boundary, that the peers' inverse solves are given
_FINE = 400, 800  # points of the map in which a boundary is traced


class Run(NamedTuple):
    """One timed solve. If it failed, its time is NaN."""

    ms: float
    psi_at: Callable[[Doubles, Doubles], Doubles]
    psi_boundary: float


FAILED = Run(np.nan, lambda R, Z: np.nan * R, np.nan)


class Reference:
    """A case with its converged flux, on the 65 × 129 nodes that FreeGSNKE is timed on."""

    def __init__(self, file: Path, machine: pf.Machine) -> None:
        self.name, self.stored = file.stem, dict(np.load(file))
        stored = self.stored
        currents = dict(zip(stored["circuits"].tolist(), stored["currents"].tolist(), strict=True))
        profiles = pf.TabulatedProfiles(stored["pprime"], stored["ffprime"])
        scalars = float(stored["Ip"]), float(stored["F_vacuum"])
        self.case = pf.FreeBoundaryCase(machine, currents, profiles, *scalars)
        # Each circuit is 1% off, one way or the other.
        factors = np.random.default_rng(0).choice([0.99, 1.01], len(currents))
        self.nearby = dict(zip(currents, (stored["currents"] * factors).tolist(), strict=True))
        self.fixed = {"Solenoid": currents["Solenoid"]}
        self.R, self.Z, self.psi = stored["R"][::2], stored["Z"][::2], stored["psi"][::2, ::2]
        self.shape = pf.solve(self.case).boundary  # the target of every inverse solve
        gaps = np.linalg.norm(stored["x_points"][..., None] - self.shape.points(), axis=1)
        self.x_points = stored["x_points"][gaps.min(axis=1) < 0.01]  # those on the boundary

    def target_points(self) -> Doubles:
        """R and Z [m] at even steps along the target, from its X-point or its touch of the wall."""
        rows = np.transpose(self.shape.points()).copy()
        if len(self.x_points):
            gaps = np.linalg.norm(rows - self.x_points[0], axis=1)
        else:
            gaps = distances_from(self.case.machine.limiter.T.copy(), rows)
        curve = np.roll(rows @ [1, 1j], -gaps.argmin())
        along = np.r_[0, abs(np.diff(curve)).cumsum()]
        points = np.interp(np.arange(TARGET_POINTS) * along[-1] / TARGET_POINTS, along, curve)
        return np.array([points.real, points.imag])

    def flux_error(self, run: Run) -> float:
        """Max |Δψ| over the nodes in the plasma, as a share of |ψ_axis - ψ_boundary|."""
        R, Z = np.meshgrid(self.R, self.Z, indexing="ij")
        edge, (R_axis, Z_axis) = self.stored["psi_boundary"], self.stored["axis"]
        between = (self.stored["x_points"][:, 1, None, None] - Z).prod(axis=0) < 0
        regions, _ = ndimage.label((self.psi > edge) & self.case.machine.contains(R, Z) & between)
        inside = regions == regions[abs(self.R - R_axis).argmin(), abs(self.Z - Z_axis).argmin()]
        error = abs(run.psi_at(R[inside], Z[inside]) - self.psi[inside]).max()
        return float(error / (self.stored["psi_axis"] - edge))

    def boundary_error(self, run: Run) -> float:
        """The mean distance [mm] from the target to the run's contour of its own ψ_boundary."""
        if np.isnan(run.ms):
            return np.nan
        box = self.case.machine.box
        R, Z = (
            self.R[abs(self.R - box.R) < box.half_width],
            self.Z[abs(self.Z - box.Z) < box.half_height],
        )
        spline = RectBivariateSpline(R, Z, run.psi_at(*np.meshgrid(R, Z, indexing="ij")))
        R, Z = np.linspace(R[0], R[-1], _FINE[0]), np.linspace(Z[0], Z[-1], _FINE[1])
        lines = contour_generator(R, Z, spline(R, Z).T).lines(run.psi_boundary)
        target = np.transpose(self.shape.points()).copy()
        # A contour may be open, so each is closed by running back along itself.
        each = [distances_from(np.r_[line, line[::-1]], target) for line in map(np.array, lines)]
        return float(1e3 * np.min(each, axis=0).mean())
