"""Targets, edits of an equilibrium, and boundaries by their shape."""

import copy
import re

import numpy as np
import pytest

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from tests.helpers import distance
from tests.plasmas import RHO, single_null, transport

INSIDE = np.linspace(0, 0.95, 20)
CASES = {
    "transport": transport(),
    "tabulated": single_null(),
    "parametric": pf.Case.parametric(**EXAMPLE, B0=4),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "factors",
    [
        {"beta_N": 1.6},
        {"stored_energy": 0.3, "q_axis": 1.4},
        {"beta_p": 1.2, "li3": 0.85},
        {"q95": 1.3, "li1": 1.1, "q_axis": 1.1, "beta_t": 0.9},
    ],
)
def test_targets_are_met_by_a_case_that_gives_them_again(name, factors):
    before = pf.solve(CASES[name])
    targets = {key: factor * getattr(before, key) for key, factor in factors.items()}
    eq = pf.solve(CASES[name], targets=targets)
    for each in (eq, pf.solve(eq.case)):
        assert {key: getattr(each, key) for key in targets} == pytest.approx(targets, rel=1e-3)
    assert (eq.Ip == before.Ip) == ("q95" not in targets)


def test_targets_change_the_profiles_as_stated():
    case = transport()
    given, found = case.profiles, pf.solve(case, targets={"beta_N": 2, "q_axis": 1.3}).case.profiles
    assert np.ptp(found.pressure[:-1] / given.pressure[:-1]) < 1e-9
    logarithm = np.log(found.current / given.current)
    np.testing.assert_allclose(logarithm, logarithm[0] * (1 - RHO**2), atol=1e-9)


@pytest.mark.parametrize("peak", [1.0, 2e6, 1e12])
def test_pressure_of_any_size_serves_as_a_shape(peak):
    eq = pf.solve(transport(pressure=peak * (1 - RHO**2) ** 2), targets={"beta_p": 1.0})
    assert eq.beta_p == pytest.approx(1.0, rel=1e-3)


def test_pressure_target_keeps_a_given_safety_factor():
    case = transport(q=1.2 + 3 * RHO**2, j_tor=None, Ip=None)
    eq = pf.solve(case, targets={"beta_N": 3})
    assert eq.beta_N == pytest.approx(3, rel=1e-3)
    np.testing.assert_allclose(eq.q(rho_tor=INSIDE), 1.2 + 3 * INSIDE**2, rtol=5e-4)


def test_target_out_of_reach_says_how_near_it_came():
    with pytest.raises(pf.SolveError, match=r"q_axis = 0\.01 is out of reach") as failure:
        pf.solve(transport(), targets={"q_axis": 0.01})
    nearest = float(re.search(r"has q_axis = (\d\.\d+)", str(failure.value))[1])
    assert nearest < 0.5 * pf.solve(transport()).q_axis
    reached = pf.solve(transport(), targets={"q_axis": 1.01 * nearest})
    assert reached.q_axis == pytest.approx(1.01 * nearest, rel=1e-3)


@pytest.mark.parametrize(
    ("case", "targets", "message"),
    [
        (transport(), {"betaN": 2}, "Choose from beta_N"),
        (transport(), {"beta_N": np.nan}, "above 0"),
        (transport(), [1.8], "must be a dict"),
        (transport(), {"beta_N": 2, "beta_p": 1}, "Give one of them"),
        (transport(pressure=0 * RHO), {"beta_N": 2}, "pressure is zero"),
        (transport(q=1 + RHO, j_tor=None, Ip=None), {"q95": 3}, "Change q itself"),
        (pf.Case.parametric(**EXAMPLE), {"q95": 3}, "Give the case a B0"),
        (pf.FreeBoundaryCase.example(), {"q95": 3}, "solve_inverse"),
    ],
)
def test_bad_targets_are_refused(case, targets, message):
    with pytest.raises(pf.InputError, match=message):
        pf.solve(case, targets=targets)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("edit") / "g.geqdsk"
    wall = [[0.9, 2.6, 2.6, 0.9], [-1.6, -1.6, 1.6, 1.6]]
    pf.solve(copy.replace(single_null(), Ip=-1.2e6, limiter=wall)).write_geqdsk(path)
    return pf.read_geqdsk(path)


@pytest.mark.parametrize("hold", ["Ip", "q"])
def test_edit_without_a_change_gives_the_same_equilibrium(file, hold):
    same = file.edit(hold=hold)
    assert distance(same.psi, pf.solve(file.case).psi) < 3e-4
    assert same.Ip == pytest.approx(file.Ip, rel=2e-3)
    np.testing.assert_array_equal(same.case.limiter, file.case.limiter)


def test_edited_pressure_keeps_the_current_or_the_safety_factor(file):
    at_current, at_q = (file.edit(pressure_scale=1.5, hold=hold) for hold in ("Ip", "q"))
    for eq in (at_current, at_q):
        wanted = 1.5 * file.pressure(rho_tor=INSIDE)
        np.testing.assert_allclose(eq.pressure(rho_tor=INSIDE), wanted, rtol=3e-3)
    assert at_current.Ip == file.Ip
    assert at_current.beta_N / file.beta_N == pytest.approx(1.5, rel=0.03)
    np.testing.assert_allclose(at_q.q(rho_tor=INSIDE), file.q(rho_tor=INSIDE), rtol=3e-3)
    assert at_q.Ip / file.Ip > 1.003


def test_edited_shape_has_the_values_and_keeps_its_x_point(file):
    eq = file.edit(elongation=2.1, triangularity=-0.2, targets={"beta_N": 1.0})
    assert (eq.elongation, eq.triangularity) == pytest.approx((2.1, -0.2), abs=1e-3)
    assert eq.boundary.box[:3] == pytest.approx(file.boundary.box[:3], abs=1e-4)
    assert eq.boundary.has_corner
    edge = file.edit(triangularity=(0.1, 0.6)).profiles(1.0)
    halves = edge["upper_triangularity"], edge["lower_triangularity"]
    assert halves == pytest.approx((0.1, 0.6), abs=2e-3)


def test_results_of_a_scan_keep_no_jacobian():
    eq = pf.solve(transport(), targets={"beta_N": 2})
    for result in (eq, eq.edit(pressure_scale=1.1)):
        assert result.known_map.factors[1].size == 0


def test_edit_needs_no_toroidal_field_and_keeps_the_papers_boundary():
    eq = pf.solve(pf.Case.parametric(**EXAMPLE)).edit(pressure_scale=0.5, triangularity=0.5)
    assert eq.boundary == pf.MillerBoundary(1.25, 0.4, 1.7, np.arcsin(0.5))
    with pytest.raises(pf.InputError, match="B0"):
        eq.edit(hold="q")
    with pytest.raises(pf.InputError, match="pressure_scale = -1"):
        eq.edit(pressure_scale=-1)


def test_plain_shaped_boundary_is_millers():
    shaped, miller = pf.ShapedBoundary(1.7, 0.6, 1.7, np.sin(0.3)), transport().boundary
    assert distance(pf.solve(transport(shaped)).psi, pf.solve(transport(miller)).psi) < 1e-5


@pytest.mark.parametrize("seed", range(8))
def test_shaped_boundary_has_its_stated_extremes_and_right_angles(seed):
    between = np.random.default_rng(seed).uniform
    kappa, delta, zeta = between(1.2, 2.8, 2), between(-0.6, 0.7, 2), between(-0.1, 0.25, 2)
    nulls = [None, "upper", "lower", "both"][seed % 4]
    boundary = pf.ShapedBoundary(3, 1, kappa, delta, zeta, nulls, Z0=0.2)
    R, Z = boundary.points(per_arc=16)
    assert (R.min(), R.max(), Z[R.argmax()]) == pytest.approx((2, 4, 0.2), abs=1e-3)
    for half, (name, sign) in enumerate([("upper", 1), ("lower", -1)]):
        k = np.argmax(sign * Z)
        assert (R[k], Z[k]) == pytest.approx((3 - delta[half], 0.2 + sign * kappa[half]), abs=1e-3)
        before, after = np.diff((R + 1j * Z)[[k - 8, k, k + 8]])
        wanted = np.pi / 2 if nulls in (name, "both") else 0
        assert np.angle(after / before) == pytest.approx(wanted, abs=0.15)
    assert pf.solve(transport(boundary, Ip=3e6)).q95 > 1


def test_squareness_fills_the_box():
    areas = [pf.solve(transport(pf.ShapedBoundary(3, 1, squareness=s))).area for s in (0, 0.1)]
    assert areas[0] == pytest.approx(np.pi, rel=1e-5)
    # ∮ Z dR = π (J0(ζ) + J1(ζ)) for this curve.
    assert areas[1] == pytest.approx(np.pi * (0.997502 + 0.049938), rel=1e-5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"elongation": (1, 2, 3)}, r"pair \(upper, lower\)"),
        ({"triangularity": 1.2}, "from -0.9 to 0.9"),
        ({"x_points": True}, "lower"),
        ({"a": 4}, "smaller than R0"),
    ],
)
def test_bad_shapes_are_refused(given, message):
    with pytest.raises(pf.InputError, match=message):
        pf.ShapedBoundary(**{"R0": 3, "a": 1} | given)
