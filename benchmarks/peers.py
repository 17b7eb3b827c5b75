"""Other public solvers, set up for the nine-parameter family.

Each `prepare` does what need not be timed, and returns the call to time. That call returns a
function that measures its error.
"""

import io
from collections.abc import Callable
from contextlib import redirect_stdout

import numpy as np

import psiforge as pf
from benchmarks.truth import Probe, relative_error
from factory.arrays import Doubles
from factory.equilibrium.limits import MU0

Timed = Callable[[], Callable[[Probe], float]]


def _shapes(p: dict[str, float], psi_norm: Doubles) -> tuple[Doubles, Doubles]:
    return (1 - psi_norm ** p["n_p"]) ** p["m_p"], (1 - psi_norm ** p["n_f"]) ** p["m_f"]


class Veqpy:
    """veqpy's numba back end. It is timed up to its shape coefficients, without a flux map."""

    def __init__(self) -> None:
        import veqpy

        self.veqpy = veqpy
        topology = veqpy.KernelTopology(
            h_count=5, v_count=0, kappa_count=7, psin_count=8, F_count=0, c_counts=(), s_counts=(5, 5, 4, 3, 2),
            Nr=14, Nt=16, route="PF", coordinate="psin", nodes="uniform", constraint="ip", sample_count=51,
        )  # fmt: skip
        config = veqpy.KernelConfig(continuation="cold", max_residual=1e-4)
        self.kernel = veqpy.build(topology=topology, config=config)

    def prepare(self, case: pf.Case) -> Timed:
        p = case.parameters
        assert p
        pressure, field = _shapes(p, np.linspace(0, 1, 51))
        boundary = self.veqpy.KernelBoundary(
            a=p["a"], R0=p["R0"], Z0=0.0, B0=3.0, ka=p["kappa"], s_offsets=(p["delta"], 0, 0, 0, 0)
        )
        source = self.veqpy.KernelSource(
            pprime=-0.8 / (MU0 * p["R0"]) * pressure, ffprime=-0.2 * p["R0"] * field, Ip=p["Ip"]
        )

        def error(probe: Probe) -> float:
            """At its own nodes, which spares it any error of interpolation."""
            eq = self.kernel.build_equilibrium()
            psi = abs(eq.alpha2) * (1 - eq.psin)[:, None]
            weight = np.sqrt(np.abs(eq.J) * np.gradient(eq.rho)[:, None])  # of each node's area
            truth = probe.field(np.array(eq.R), np.array(eq.Z))
            return relative_error(weight * psi, weight * truth)

        def solve() -> Callable[[Probe], float]:
            return error if self.kernel.solve(boundary, source).success else lambda probe: np.nan

        return solve


class TokaMaker:
    """Cubic finite elements. Meshing is not timed; assembly and the iteration are."""

    def __init__(self) -> None:
        import OpenFUSIONToolkit.TokaMaker.meshing

        self.toolkit = OpenFUSIONToolkit
        self.solver = OpenFUSIONToolkit.TokaMaker.TokaMaker(OpenFUSIONToolkit.OFT_env(nthreads=1))

    def prepare(self, case: pf.Case) -> Timed:
        p, solver = case.parameters, self.solver
        assert p
        sides = 72
        tau = np.arange(sides) * 2 * np.pi / sides

        def curve(angle: Doubles) -> Doubles:
            return np.array(
                [
                    p["R0"] + p["a"] * np.cos(angle + p["delta"] * np.sin(angle)),
                    p["kappa"] * p["a"] * np.sin(angle),
                ]
            ).T

        # Corners just outside the curve make the polygon's area right, for a far smaller error.
        corners = (
            curve(tau)
            - (curve(tau - 2 * np.pi / sides) - 2 * curve(tau) + curve(tau + 2 * np.pi / sides))
            / 12
        )
        domain = self.toolkit.TokaMaker.meshing.gs_Domain()
        with redirect_stdout(io.StringIO()):
            domain.define_region("plasma", 0.3 * p["a"], "plasma")
            domain.add_polygon(corners, "plasma")
            points, cells, _ = domain.build_mesh()
        psi_norm = np.linspace(0, 1, 257)
        pressure, field = _shapes(p, psi_norm)
        # It can't be given β0, so it gets the axis pressure that β0 leads to.
        ours = pf.solve(case, tolerance=1e-5)
        assert ours.profile_scale
        axis_pressure = (
            ours.profile_scale * 0.8 / p["R0"] * ours.psi_axis * np.trapezoid(pressure, psi_norm)
        )
        solver.reset()

        def error(probe: Probe) -> float:
            psi = solver.get_field_eval("psi")
            values = np.array([psi.eval(point)[0] for point in np.c_[probe.R, probe.Z]])
            return relative_error(values, probe.psi)

        def solve() -> Callable[[Probe], float]:
            solver.setup_mesh(points, cells)
            solver.settings.free_boundary, solver.settings.pm = False, False
            solver.setup(order=3, F0=3.0 * p["R0"])
            solver.set_targets(Ip=p["Ip"], pax=axis_pressure)
            solver.set_profiles(
                ffp_prof={"type": "linterp", "x": psi_norm, "y": field},
                pp_prof={"type": "linterp", "x": psi_norm, "y": pressure},
            )
            solver.init_psi()
            try:
                solver.solve()
            except ValueError:
                return lambda probe: np.nan
            return error

        return solve
