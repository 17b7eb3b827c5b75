"""The solver against exact solutions, conservation laws, symmetries and an independent code."""

import numpy as np
import pytest

import psiforge as pf
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.contour_map import ContourMap
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.solver.failures import REPORT
from psiforge._src.factory.solver.scaling import solve_on_grid
from psiforge._src.factory.solver.settings import GridSchedule
from tests.helpers import distance, example
from tests.plasmas import ANGLE, Solovev, lopsided


@pytest.mark.parametrize(("method", "bound"), [("multigrid", 5e-6), ("sor", 1e-4)])
def test_solovev_solution_is_reproduced(method, bound):
    exact = Solovev()
    eq = pf.solve(exact.case, method=method)
    assert distance(eq.psi, exact.psi(eq.R[:, None], eq.Z)) < bound
    assert eq.psi_axis == pytest.approx(exact.C * exact.w**2, rel=2 * bound)
    assert (eq.R_axis, eq.Z_axis) == pytest.approx((exact.R0, 0), abs=10 * bound)
    assert eq.profile_scale == pytest.approx(1, rel=10 * bound)


@pytest.mark.parametrize(("multigrid", "lowest", "highest"), [(False, 1.8, 2.2), (True, 4, 6.5)])
def test_error_falls_at_the_order_of_the_scheme(multigrid, lowest, highest):
    case = example(n_p=4, m_p=2)
    truth = pf.solve(case, tolerance=5e-7).psi

    def error_with(cells):
        class Fixed:  # an order of 20 makes the iteration run to the end
            def plan(self, convergence):
                ladder = np.outer([cells // 2, cells, 2 * cells], [1, 1])
                return GridSchedule(ladder, multigrid, 0.5, 20.0, 0.2, 0.5)

        psi, reports = np.empty((1, 101, 161), np.float32), np.zeros(1, REPORT)
        solve_on_grid(case, Fixed(), psi, reports)
        assert reports[0]["cells"] == cells
        return distance(psi[0], truth)

    assert lowest < np.log2(error_with(32) / error_with(64)) < highest


@pytest.mark.parametrize("case", [example(), example(Ip=-2e6, delta=-0.5, m_p=1), lopsided()])
def test_field_round_the_boundary_gives_the_current(case):
    eq = pf.solve(case, tolerance=2e-5)
    R, Z = case.boundary.points()
    fine = np.linspace(0, len(R) - 1, 8 * len(R))
    R, Z = (np.interp(fine, np.arange(len(R)), values) for values in (R, Z))
    # Round two shrunken loops, extrapolated to the boundary, past which ψ is given as zero.
    currents = []
    for shrink in (0.998, 0.996):
        r, z = eq.R_axis + shrink * (R - eq.R_axis), eq.Z_axis + shrink * (Z - eq.Z_axis)
        dr, dz, r, z, h = np.diff(r), np.diff(z), (r[1:] + r[:-1]) / 2, (z[1:] + z[:-1]) / 2, 1e-4
        psi_R = (eq.psi_at(r + h, z) - eq.psi_at(r - h, z)) / (2 * h)
        psi_Z = (eq.psi_at(r, z + h) - eq.psi_at(r, z - h)) / (2 * h)
        currents.append(-np.sum((psi_R * dz - psi_Z * dr) / r) / MU0)
    assert 2 * currents[0] - currents[1] == pytest.approx(case.Ip, rel=2e-4)


def test_mirrored_shape_gives_the_mirrored_flux():
    eq, mirrored = (pf.solve(lopsided(flip), tolerance=2e-5) for flip in (1, -1))
    assert distance(eq.psi[:, ::-1], eq.psi) > 0.1
    assert distance(mirrored.psi[:, ::-1], eq.psi) < 5e-6
    assert mirrored.Z_axis == pytest.approx(-eq.Z_axis, abs=1e-5)


def test_the_grid_and_the_flux_surfaces_agree():
    case = example(delta=-0.4, n_p=3, m_f=1)
    R, Z = 1.25 + 0.4 * np.cos(ANGLE - 0.4 * np.sin(ANGLE)), 0.68 * np.sin(ANGLE)
    x = np.linspace(0, 1, 200) ** 1.3
    profiles = pf.TabulatedProfiles(0.8 / 1.25 * (1 - x**3) ** 2, MU0 * 0.2 * 1.25 * (1 - x**2), x)
    general = pf.solve(pf.Case(pf.PointBoundary(R, Z), profiles, case.Ip), tolerance=2e-6)
    symmetric = pf.solve(case, tolerance=2e-6)
    assert isinstance(general.flux_map, ContourMap)
    assert symmetric.flux_map.grid.symmetric
    assert distance(general.psi, symmetric.psi) < 5e-6
    assert general.profile_scale == pytest.approx(symmetric.profile_scale, rel=1e-5)


@pytest.mark.parametrize("case", [example(), example(n_p=1, m_p=6, kappa=2.4), lopsided()])
def test_plain_sor_agrees_with_multigrid(case):
    plain, truth = pf.solve(case, method="sor"), pf.solve(case, tolerance=1e-5)
    assert (plain.flux_map.grid.nx, plain.flux_map.grid.ny) == (100, 160)
    assert distance(plain.psi, truth.psi) < 3 * plain.error_estimate < 2e-3


def test_flux_scales_with_current_and_size():
    eq, scaled = pf.solve(example()), pf.solve(example(R0=5.0, a=1.6, Ip=-4.5e6))
    assert distance(scaled.psi, -12 * eq.psi) < 1e-6
    assert scaled.psi_axis == pytest.approx(-12 * eq.psi_axis)


@pytest.mark.parametrize(
    "case",
    [
        example(hollow=True, beta0=0.5),
        example(n_p=1.5, m_f=2.7, beta0=0.2),
        pf.Case(pf.PointBoundary([1, 1.5, 2, 1.5], [0, -1, 0, 1]), example().profiles, 1e6),
    ],
)
def test_flux_satisfies_the_equation_by_differences_taken_apart(case):
    eq, p = pf.solve(case, tolerance=2e-5), case.profiles
    R, Z, h = eq.R_axis + np.linspace(-0.2, 0.2, 9)[:, None], np.linspace(-0.3, 0.3, 7), 4e-3
    psi, east, west = eq.psi_at(R, Z), eq.psi_at(R + h, Z), eq.psi_at(R - h, Z)
    operator = (east + west + eq.psi_at(R, Z + h) + eq.psi_at(R, Z - h) - 4 * psi) / h**2 - (
        east - west
    ) / (2 * h * R)
    x, r = np.maximum(1 - psi / eq.psi_axis, 0), R / case.boundary.box.R
    field = (1 - x**p.n_f) ** p.m_f * (x**p.n_f if p.hollow else 1)
    J = eq.profile_scale * (p.beta0 * r * (1 - x**p.n_p) ** p.m_p + (1 - p.beta0) / r * field)
    assert distance(operator, -MU0 * R * J) < 2e-3


def test_axis_matches_values_pinned_from_an_independent_solver():
    eq = pf.solve(example(), tolerance=1e-6)
    assert (eq.psi_axis, eq.R_axis, eq.Z_axis) == pytest.approx((0.2972085, 1.30431, 0), rel=3e-6)


def test_random_cases_match_an_independent_solver(reference):
    cases, errors = Space.load("iid").draw(24, 11, np.arange(24)), []
    for case in cases:
        eq = pf.solve(case)
        truth = reference(case.parameters, 48).psi(
            *np.meshgrid(eq.R[1::3], eq.Z[81::4], indexing="ij")
        )
        fields = eq.psi, pf.solve(case, tolerance=1e-5).psi
        errors.append([distance(psi[1::3, 81::4], truth) for psi in fields])
    assert (np.median(errors, axis=0) < [5e-5, 5e-6]).all()
    assert np.max(errors) < 1e-3


@pytest.mark.parametrize("space", ["iid", "ood"])
@pytest.mark.parametrize("tolerance", [1e-3, 3e-5])
def test_error_estimate_is_honest(space, tolerance):
    cases = Space.load(space).draw(1000, 12, np.arange(1000))
    batch, truth = pf.solve_many(cases, tolerance=tolerance), pf.solve_many(cases, tolerance=1e-6)
    assert batch.ok.mean() >= (1 if space == "iid" else 0.997)
    ratio = np.array([*map(distance, batch.psi, truth.psi, strict=False)]) / batch.error_estimate
    assert np.nanpercentile(ratio, 99) < 3
    assert np.nanmedian(ratio) > 1 / 3


def test_any_polygon_is_solved_refused_or_given_a_status():
    rng, solved = np.random.default_rng(14), 0
    for _ in range(40):
        corners = rng.integers(3, 12)
        points = rng.uniform(0.3, 1, corners) * np.exp(2j * np.pi * np.sort(rng.random(corners)))
        points = points.round(1)  # so that edges and corners land on grid lines
        try:
            boundary = pf.PointBoundary(2 + points.real, points.imag)
        except pf.InputError:
            continue
        batch = pf.solve_many(pf.Case(boundary, example().profiles, 1e6), tolerance=5e-3)
        if batch.ok[0]:
            solved += 1
            assert batch.psi.min() == 0
            assert batch.psi.max() == pytest.approx(batch.psi_axis[0], rel=0.02)
    assert solved > 30
