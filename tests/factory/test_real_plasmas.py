"""Pedestals, hollow currents, high β and contradictory input, judged by what users read off."""

from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from scipy.integrate import quad

import psiforge as pf
from benchmarks.pedestals import errors, h_modes, on_fine_grid
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.limits import MU0
from tests.helpers import distance
from tests.plasmas import ANGLE, D_SHAPE, RHO, lopsided, ring, transport


@pytest.mark.parametrize("case", list(h_modes(6, seed=5)))
def test_h_mode_agrees_with_a_fine_grid(case):
    settled = pf.solve(case).settled_case
    truth = on_fine_grid(settled, 512)
    for eq in map(pf.solve, (case, settled)):
        found = errors(eq, truth)
        assert found["psi"] < 1e-4
        assert found["current"] < 1e-3
        assert found["B_p over its mean"] < 5e-3
        assert found["shear"] < 0.02


def test_h_mode_has_the_profiles_that_it_was_given():
    for case in h_modes(4, seed=6):
        eq, given = pf.solve(case), case.profiles
        found, inner = eq.profiles(rho_tor=given.nodes), given.nodes < 0.99
        assert abs(found["pressure"] - given.pressure)[inner].max() < 2e-3 * given.pressure[0]
        current = eq.profile_scale * given.current
        assert abs(found["j_tor"] - current)[inner].max() < 0.01 * current.max()


def test_hollow_cylinder_has_the_exact_safety_factor():
    circle = pf.MillerBoundary(20, 1, 1, 0)
    eq = pf.solve(transport(circle, pressure=0 * RHO, j_tor=ring(RHO, 0.1), Ip=2e5, B0=5))

    def within(rho):
        return quad(lambda x: x * ring(x, 0.1), 0, rho)[0]

    rho = np.array([1e-3, 0.2, 0.4, 0.6, 0.9])
    exact = 2 * np.pi * 5 * rho**2 * within(1) / (MU0 * 20 * 2e5 * np.vectorize(within)(rho))
    assert eq.q(0) == pytest.approx(21.4, rel=2e-3)
    np.testing.assert_allclose(eq.q(rho_tor=rho), exact, rtol=5e-3)


@pytest.mark.parametrize("boundary", [pf.MillerBoundary(20, 1, 1, 0), D_SHAPE, lopsided().boundary])
@pytest.mark.parametrize(("place", "width"), [(0.55, 0.15), (0.35, 0.1), (0.75, 0.25)])
def test_current_of_three_per_cent_on_the_axis_solves(boundary, place, width):
    j = ring(RHO, 0.03, place, width)
    eq = pf.solve(transport(boundary, pressure=0 * RHO, j_tor=j, Ip=5e5))
    found = eq.profiles(rho_tor=RHO[:-4])
    np.testing.assert_allclose(found["j_tor"] / eq.profile_scale, j[:-4], rtol=0.01, atol=5e-3)
    assert eq.shear(rho_tor=place - width) < 0


def test_spherical_tokamak_with_reversed_shear_solves_at_a_high_beta():
    j = 0.35 * (1 - RHO**2) + np.exp(-(((RHO - 0.6) / 0.3) ** 2))
    shape, pressure = pf.MillerBoundary(3.6, 2, 2.9, 0.55), (1 - RHO**2) ** 1.5
    eq = pf.solve(transport(shape, pressure=1.2e6 * pressure, j_tor=j, Ip=2.1e7, B0=3.2))
    assert eq.beta_N > 4.4
    assert eq.shear(rho_tor=0.3) < 0
    assert distance(eq.psi, on_fine_grid(eq.settled_case, 256).psi) < 3e-4


@pytest.mark.parametrize("changed", ["pressure", "j_tor", "kappa"])
def test_slopes_do_not_depend_on_the_step(changed):
    def q_axis(x):
        changes = {
            "pressure": {"pressure": 6e4 * (1 + x) * (1 - RHO**2) ** 2},
            "j_tor": {"j_tor": (1.05 - RHO**2) ** (1 + x)},
            "kappa": {"boundary": pf.MillerBoundary(1.7, 0.6, 1.7 + x, 0.3)},
        }
        return pf.solve(transport(**changes[changed])).q(0)

    slopes = [(q_axis(step) - q_axis(0)) / step for step in (1e-2, 1e-3, 1e-4)]
    np.testing.assert_allclose(slopes, slopes[0], rtol=0.05)


def test_slow_ramp_into_an_h_mode_makes_no_jump():
    distance_in = (RHO - 0.96) / 0.02
    step, peak = (1 - np.tanh(distance_in)) / 2, np.cosh(distance_in) ** -2.0
    cases = (
        transport(pressure=6e4 * ((1 - RHO**2) ** 2 + x * step), j_tor=1.05 - RHO**2 + 3 * x * peak)
        for x in np.linspace(0, 0.2, 41)
    )
    values = np.array([(eq.q(0), eq.q(0.95), eq.li3) for eq in map(pf.solve, cases)])
    assert abs(np.diff(values / values[0], 3, axis=0)).max() < 2e-4


def test_files_own_profiles_give_it_back_and_more_pressure_is_refused(real_files):
    (path,) = (path for name, path in real_files.items() if "145419" in name)
    measured, x = pf.read_geqdsk(path), np.linspace(0, 1, 129)
    own, case = measured.profiles(x), measured.case

    def solved(factor):
        given = {"pressure": factor * own["pressure"], "ffprime": own["ffprime"], "psi_norm": x}
        return pf.solve(pf.Case.from_profiles(case.boundary, **given, Ip=case.Ip, B0=case.B0))

    assert solved(1).profile_scale == pytest.approx(1, abs=0.01)
    assert distance(solved(1).psi, pf.solve(case).psi) < 1e-3
    with pytest.raises(pf.InputError, match="reverses it"):
        solved(1.5)


def _waisted():
    y = np.sin(ANGLE)
    boundary = pf.PointBoundary(2 + np.cos(ANGLE) * (0.1 + y * y), 1.5 * y)
    return pf.Case(boundary, pf.TabulatedProfiles([1e5, 1e5], [0, 0]), 1e6, 2.0)


def _with_sources(pprime, ffprime, edge_pprime=0):
    return pf.Case(D_SHAPE, pf.TabulatedProfiles([pprime, edge_pprime], [ffprime, 0]), 1e6, 2.0)


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        (_waisted(), "doublet", "more than one magnetic axis"),
        (_with_sources(-1e5, 2), "negative p", "pressure would fall"),
        (_with_sources(-3e6, 1.5), "opposed", "opposite signs"),
        (_with_sources(-1e6, 7, edge_pprime=-1e6), "negative p", "p′ opposes both"),
        (transport(j_tor=ring(RHO, -0.3), pressure=0 * RHO), "no current", "one sign"),
        (transport(pressure=3e7 * (1 - RHO**2) ** 2, B0=50), "pressure", "more than this current"),
        (transport(B0=0.05, pressure=2e5 * (1 - RHO**2) ** 2), "weak field", "too weak"),
    ],
)
def test_failure_names_its_cause(case, status, words):
    assert pf.solve_many([case]).status.tolist() == [status]
    with pytest.raises(pf.SolveError, match=words):
        pf.solve(case)


def test_made_up_shapes_solve_with_either_sign_of_the_current():
    spaces = (Space.from_dict({"base": "shapes", "Ip": Ip}) for Ip in (1e6, -1e6))
    forward, backward = (pf.solve_many(list(space.draw(40, 5))) for space in spaces)
    assert forward.ok.mean() > 0.9
    assert backward.status.tolist() == forward.status.tolist()
    assert distance(backward.psi[forward.ok], -forward.psi[forward.ok]) < 1e-5


def test_profiles_can_not_be_changed_in_place():
    pprime = np.array([1e5, 0.0])
    profiles = pf.TabulatedProfiles(pprime, [1, 0])
    pprime *= 2
    for array in (profiles.pprime, profiles.psi_norm, transport().profiles.pressure):
        with pytest.raises(ValueError, match="read-only"):
            array *= 2
    with pytest.raises(FrozenInstanceError):
        profiles.pprime = pprime
    assert profiles.pprime[0] == 1e5


def test_estimate_is_honest_beside_a_corner_that_points_inwards():
    shape = pf.PointBoundary([1, 3, 3, 2, 2, 1], [0, 0, 1, 1, 2, 2])
    case = replace(lopsided(), boundary=shape)
    eq = pf.solve(case)
    assert distance(eq.psi, on_fine_grid(case, 1024).psi) < eq.error_estimate <= 1e-3
