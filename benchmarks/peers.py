"""Other public solvers, set up for our cases. veqpy gets only the nine-parameter family.

Each `prepare` does what need not be timed, and returns the call to time. That call returns a
function that measures its error.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import Delaunay

import psiforge as pf
from benchmarks.truth import Probe, relative_error
from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.limits import MU0

Timed = Callable[[], Callable[[Probe], float]]


def _shapes(p: dict[str, float], psi_norm: Doubles) -> tuple[Doubles, Doubles]:
    return (1 - psi_norm ** p["n_p"]) ** p["m_p"], (1 - psi_norm ** p["n_f"]) ** p["m_f"]


class Veqpy:
    """veqpy's numba back end. It is timed up to its shape coefficients, without a flux map."""

    def __init__(self, continuation: str = "cold") -> None:
        import veqpy

        self.veqpy = veqpy
        counts = {"h_count": 5, "v_count": 0, "kappa_count": 7, "psin_count": 8, "F_count": 0}
        topology = veqpy.KernelTopology(
            **counts,
            c_counts=(),
            s_counts=(5, 5, 4, 3, 2),
            Nr=14,
            Nt=16,
            route="PF",
            coordinate="psin",
            nodes="uniform",
            constraint="ip",
            sample_count=51,
        )
        config = veqpy.KernelConfig(continuation=continuation, max_residual=1e-4)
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


def _mesh(eq: pf.Equilibrium) -> tuple[Doubles, np.ndarray]:
    """Triangles of rings on the unit disc, sheared or stretched onto the plasma."""
    counts = (1, 6, 12, 18, 24, 30, 36, 96)
    # The outer polygon has the disc's area, which makes its error far smaller.
    radii = (0, 0.17, 0.34, 0.5, 0.65, 0.79, 0.91, 1 + (2 * np.pi / counts[-1]) ** 2 / 12)
    disc = np.concatenate(
        [r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in zip(radii, counts, strict=True)]
    )
    s, y = disc.real, disc.imag
    if p := eq.case.parameters:
        x = s * np.cos(p["delta"] * y) - y * np.sin(p["delta"] * y)
        points = np.c_[eq.case.boundary.box.position(x, y)]
    else:
        points = eq.flux_map.centre + abs(disc)[:, None] * np.c_[eq.flux_map.reach(np.angle(disc))]
    return points, Delaunay(np.c_[s, y]).simplices


class TokaMaker:
    """Cubic finite elements. Meshing is not timed; assembly and the iteration are."""

    def __init__(self) -> None:
        import OpenFUSIONToolkit.TokaMaker

        self.solver = OpenFUSIONToolkit.TokaMaker.TokaMaker(OpenFUSIONToolkit.OFT_env(nthreads=1))

    def profile_setter(self, ours: pf.Equilibrium) -> Callable[[], None]:
        """The call that gives it the profiles and the current of our equilibrium."""
        psi_norm = np.linspace(0, 1, 257)
        pressure, field = ours.functions.sources(psi_norm)
        # It scales the two profiles apart, so it gets the ratio of the currents that they carry.
        of_pressure, of_field = ours.functions.currents
        pressure, field = pressure / pressure[0], field / field[0]

        def set_profiles() -> None:
            self.solver.set_targets(Ip=ours.Ip, Ip_ratio=of_field / of_pressure)
            self.solver.set_profiles(
                ffp_prof={"type": "linterp", "x": psi_norm, "y": field},
                pp_prof={"type": "linterp", "x": psi_norm, "y": pressure},
            )

        return set_profiles

    def prepare(self, case: pf.Case) -> Timed:
        ours, solver = pf.solve(case, tolerance=1e-5 if case.parameters else 1e-4), self.solver
        (points, cells), set_profiles = _mesh(ours), self.profile_setter(ours)
        solver.reset()

        def error(probe: Probe) -> float:
            psi = solver.get_field_eval("psi")
            values = np.array([psi.eval(point)[0] for point in np.c_[probe.R, probe.Z]])
            return relative_error(values, probe.psi)

        def solve() -> Callable[[Probe], float]:
            solver.setup_mesh(points, cells)
            solver.settings.free_boundary, solver.settings.pm = False, False
            solver.settings.maxits = 200
            solver.setup(order=3, F0=3.0 * case.boundary.box.R)
            set_profiles()
            solver.init_psi()
            try:
                solver.solve()
            except ValueError:
                return lambda probe: np.nan
            return error

        return solve
