"""Errors and times on random H-modes, against the method on grids at a very fine resolution."""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np

import psiforge as pf
from psiforge._base.arrays import Doubles
from psiforge._src.deploy.runtimes.latency import latency
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.solver.failures import OK, REPORT
from psiforge._src.factory.solver.scaling import solve_on_grid
from psiforge._src.factory.solver.settings import Convergence, GridSchedule, Settings

_ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)


def _diverted(R0: float, a: float, kappa: float, delta: float) -> pf.PointBoundary:
    """A D whose lower end is drawn out into an X-point."""
    t = np.linspace(-np.pi / 2, 3 * np.pi / 2, 200, endpoint=False)
    y, depth = np.sin(t), 1 + np.sin(t)
    half = np.cos(t) * np.sqrt(1.5 * depth / (depth + 0.5))
    return pf.PointBoundary(
        R0 + a * (half * np.cos(delta * y) - y * np.sin(delta * y)), kappa * a * y
    )


def h_modes(count: int, seed: int) -> Iterator[pf.Case]:
    """Tanh pedestals 0.015 to 0.03 wide in ρ_tor, with a bootstrap current. Half are diverted."""
    between, rho = np.random.default_rng(seed).uniform, np.linspace(0, 1, 301)
    for n in range(count):
        shape = 1.7, between(0.45, 0.9), between(1.3, 2.1), between(-0.1, 0.5)
        width = between(0.015, 0.03)
        distance = (rho - 1) / width + between(1, 2.5)
        pedestal = between(0.1, 0.35) * (np.tanh(distance[-1]) - np.tanh(distance)) / 2
        yield pf.Case.from_profiles(
            _diverted(*shape) if n % 2 else pf.MillerBoundary(*shape),
            pressure=between(4e4, 1.2e5) * ((1 - rho**2) ** between(1.5, 2.5) + pedestal) + 200,
            j_tor=(1 - rho**2) ** between(1, 2) + 0.03 + between(0.2, 0.9) / np.cosh(distance) ** 2,
            rho_tor=rho,
            Ip=4e6 * shape[1] ** 2,
            B0=2.2,
        )


def on_fine_grid(case: pf.Case, cells: int) -> pf.Equilibrium:
    """The grid's answer at that resolution, iterated to the end. It shares no mesh with `solve`."""

    class Fixed(Settings):
        def plan(self, convergence: Convergence) -> GridSchedule:
            return GridSchedule(
                np.outer([cells // 4, cells, cells], [1, 1]), True, 0.5, 20.0, 0.0, 0.5
            )

    psi, reports = np.empty((1, 101, 161), np.float32), np.zeros(1, REPORT)
    flux_map, scale = solve_on_grid(case, Fixed(), psi, reports)
    assert reports[0]["status"] == OK
    return pf.Equilibrium(case, psi[0], 0.0, "solver", scale, flux_map)


def _shear(eq: pf.Equilibrium, level: float) -> float:
    """From three contour integrals of its own, and so not from the splines that `shear` uses."""
    levels, flux_map = level + 1e-3 * np.arange(-3, 2), eq.flux_map
    dR, dZ = flux_map.reach(_ANGLES)
    s, psi_R, psi_Z = flux_map.trace(flux_map.centre, dR, dZ, levels)
    _, _, w, h = eq.case.boundary.box
    rings = s * (dR**2 * h / w + dZ**2 * w / h) / abs(psi_R * dR + psi_Z * dZ)
    q = abs(eq.F(levels)) * (rings / (flux_map.centre[0] + s * dR)).mean(1)
    q = q[2:]  # a trace's first surfaces are less exact, since it comes to them in long steps
    flux = abs(eq.profiles(level)["toroidal_flux"])
    return float(flux * (q[2] - q[0]) / (2e-3 * np.pi * abs(eq.psi_axis) * q[1] ** 2))


def _poloidal_field(flux_map: FluxMap, R: Doubles, Z: Doubles) -> Doubles:
    return np.hypot(*flux_map.derivatives(R, Z)[1:3]) / R


def errors(eq: pf.Equilibrium, truth: pf.Equilibrium) -> dict[str, float]:
    """Relative errors. That of the shear is over 1 where the shear is smaller."""
    edge, (R, Z) = truth.flux_surface(0.99), eq.case.boundary.points(per_arc=8)
    field, right = (_poloidal_field(each.flux_map, *edge) for each in (eq, truth))
    loop = np.trapezoid(eq.B_R(R, Z), R) + np.trapezoid(eq.B_Z(R, Z), Z)
    shear = _shear(truth, 0.95)
    return {
        "psi": float(np.linalg.norm(eq.psi - truth.psi) / np.linalg.norm(truth.psi)),
        "current": abs(-float(loop) / (MU0 * eq.case.Ip) - 1),
        "B_p over its mean": abs(field - right).max() / right.mean(),
        "B_p at each point": abs(field / right - 1).max(),
        "shear": abs(float(eq.shear(0.95)) - shear) / max(abs(shear), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=60)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    found: dict[str, list[float]] = {}
    for case in h_modes(options.cases, options.seed):
        eq = pf.solve(case)
        assert eq.settled_case
        truth = on_fine_grid(eq.settled_case, 1024)
        for kind, each in (("from_profiles", case), ("p′ and FF′", eq.settled_case)):
            row = {name: 100 * error for name, error in errors(pf.solve(each), truth).items()}
            row["ms"] = latency(partial(pf.solve, each), 0.03)["median_us"] / 1e3
            for name, value in row.items():
                found.setdefault(f"{kind}: {name}", []).append(value)
    print(f"{'error [%], or time':36} {'median':>8} {'90%':>8} {'worst':>8}")
    for name, values in found.items():
        print(f"{name:36}", *(f"{value:8.3g}" for value in np.percentile(values, [50, 90, 100])))


if __name__ == "__main__":
    main()
