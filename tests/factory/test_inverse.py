"""Finding the currents that hold a shape."""

from copy import replace

import numba
import numpy as np
import pytest
from scipy.optimize import lsq_linear
from scipy.spatial import KDTree

import psiforge as pf
from psiforge._src.factory.solver.free.least_squares import minimise_within
from tests.free_plasmas import PROFILES, TOPOLOGIES, X, flux_error, held, shape
from tests.references import tokamaker_diiid

MACHINE = pf.Machine.example()
WANTED = pf.Case(shape("single null"), PROFILES["smooth"], 1e6, 2.0)


def mean_gap(eq, boundary):
    """The mean distance of the boundary that was found from another, between dense points."""
    found, wanted = np.c_[eq.boundary.points(4)], np.c_[boundary.points(128)]
    return np.average(KDTree(wanted).query(found[1:])[0], weights=np.hypot(*np.diff(found.T)))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_shape_that_the_coils_can_hold_is_found_again(topology, sign):
    known = pf.solve(held(topology, "pedestal"))
    eq = pf.solve_inverse(MACHINE, replace(known.fixed_case, Ip=sign * 1e6))
    assert (eq.topology, eq.needs_start) == (topology, False)
    assert eq.distance < 5e-4
    assert flux_error(pf.solve(eq.case), eq) < 1e-6
    assert eq.q(0.95) == pytest.approx(known.q(0.95), rel=5e-3)


@pytest.mark.parametrize(
    ("machine", "file", "most"),
    [
        (None, "free_boundary/diiid/g192185.02440", 1e-3),
        ("sparc", "geqdsk/sparc_prd_chease.geqdsk", 1.5e-3),
        ("sparc", "geqdsk/harder/sparc_1517.geqdsk", 1e-3),
    ],
)
def test_real_plasma_is_held_by_its_own_machine(shared, machine, file, most):
    described = shared / "free_boundary" / "sparc" / "OS_SPARC_Device_Description.json"
    machine = pf.read_machine(described) if machine else tokamaker_diiid(shared)[0]
    real = pf.read_geqdsk(shared / file)
    eq = pf.solve_inverse(machine, real.case)
    assert eq.distance < most
    assert eq.distance == pytest.approx(mean_gap(eq, real.boundary), abs=1e-4)
    assert eq.q(0.95) == pytest.approx(real.q(0.95), rel=0.01)
    assert flux_error(pf.solve(eq.case), eq) < 1e-6


def test_limits_and_fixed_circuits_are_kept():
    free = pf.solve_inverse(MACHINE, WANTED)
    most = 0.8 * abs(free.case.currents["PF4L"])
    eq = pf.solve_inverse(
        MACHINE, WANTED, limits={"PF4L": (-most, most)}, fixed={"CS1": -2000}, max_distance=0.05
    )
    assert abs(eq.case.currents["PF4L"]) == pytest.approx(most)
    assert eq.case.currents["CS1"] == -2000
    assert free.distance < eq.distance < 1e-2


def test_x_point_off_the_boundary_lies_where_it_is_asked():
    asked = pf.solve_inverse(MACHINE, WANTED).x_points[0], (1.45, 1.2)
    eq = pf.solve_inverse(MACHINE, WANTED, x_points=asked, max_distance=0.05)
    np.testing.assert_allclose(eq.x_points[:2], asked, atol=3e-3)


def test_pressure_and_current_profile_are_kept():
    given = {"pressure": 4e4 * (1 - X) ** 2, "j_tor": 1e6 * (1.05 - X), "Ip": 1e6, "B0": 2.0}
    eq = pf.solve_inverse(MACHINE, pf.Case.from_profiles(shape("limited"), **given))
    assert eq.pressure(0.5) == pytest.approx(1e4, rel=0.01)


def test_miss_is_an_error_that_says_how_far():
    floating = replace(WANTED, boundary=pf.MillerBoundary(1.7, 0.4, 1.3, 0.1))
    with pytest.raises(pf.SolveError, match=r"miss the wanted shape by \d+"):
        pf.solve_inverse(MACHINE, floating)
    weak = dict.fromkeys(MACHINE.circuits, (-3500, 3500))
    with pytest.raises(pf.SolveError, match="limits"):
        pf.solve_inverse(MACHINE, WANTED, limits=weak)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"PF9": 1}}, "Unknown key 'PF9'"),
        ({"fixed": {"CS1": 1e5}}, "outside its limits"),
        ({"limits": {"CS1": (1, -1)}}, "the least and the greatest"),
        ({"x_points": [[1400, -1100]]}, "inside the limiter"),
        ({"x_points": [1, 2, 3]}, "rows of R and Z"),
        (
            {"case": replace(WANTED, boundary=pf.MillerBoundary(1.7, 0.8, 1, 0))},
            "beyond the limiter",
        ),
        ({"case": pf.FreeBoundaryCase.example()}, "fixed_case"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.solve_inverse(MACHINE, **{"case": WANTED} | options)


@numba.njit
def _minimised(normal, low, high, x):
    minimise_within(normal, low, high, x)


def test_bounded_least_squares_agrees_with_scipy():
    random = np.random.default_rng(1)
    for _ in range(50):
        A, b = random.normal(size=(20, 8)) @ random.normal(size=(8, 8)), 5 * random.normal(size=20)
        low, high, x = -random.random(8), random.random(8), np.zeros(8)
        _minimised(np.c_[A.T @ A, A.T @ b], low, high, x)
        np.testing.assert_allclose(x, lsq_linear(A, b, (low, high), "bvls").x, atol=1e-6)
