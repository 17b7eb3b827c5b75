"""Derived quantities against an exact solution, and from a transport code's profiles."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import MU0
from tests.helpers import distance, example
from tests.plasmas import Solovev, lopsided

LEVELS = np.array([0, 1e-4, 0.01, 0.3, 0.7, 0.95, 1])
ASPECT_RATIOS = {1.5: 1.0385, 1.2: 1.1066}  # Solov'ev's w for each


def one(R, Z):
    return 1


@pytest.fixture(scope="module", params=["solver", "surrogate", "file", "tight"])
def pair(request, tmp_path_factory):
    """The exact solution, and an equilibrium that holds its ψ in each of the three ways."""
    exact = Solovev(ASPECT_RATIOS[1.2 if request.param == "tight" else 1.5])
    eq = pf.solve(exact.case, tolerance=2e-6)
    if request.param == "surrogate":
        eq = pf.Equilibrium(exact.case, eq.psi, 0, "surrogate")
    if request.param == "file":
        eq.write_geqdsk(file := tmp_path_factory.mktemp("exact") / "exact.geqdsk")
        eq = pf.read_geqdsk(file)
    return exact, eq


def test_surface_averages_are_exact_from_the_axis_to_the_edge(pair):
    exact, eq = pair

    def shells(function):
        return np.array([exact.shell(np.sqrt(level), function) for level in LEVELS])

    def B_p2(R, Z):
        return sum(part**2 for part in exact.poloidal_field(R, Z))

    def flux_density(R, Z):
        return exact.F(R, Z) / (2 * np.pi * R**2)

    def j_dot_B(R, Z):
        F = exact.F(R, Z)
        return exact.J(R) * F / R + exact.ffprime * B_p2(R, Z) / (MU0 * F)

    slope, flux = shells(one), np.array([exact.integral(flux_density, x) for x in LEVELS])
    rho, grad_psi2 = np.sqrt(flux / flux[-1]), shells(lambda R, Z: R**2 * B_p2(R, Z)) / slope
    expected = {
        "dV_dpsi": -slope / exact.psi_axis,
        "inverse_R": shells(lambda R, Z: 1 / R) / slope,
        "inverse_R2": shells(lambda R, Z: R**-2) / slope,
        "B2": shells(lambda R, Z: B_p2(R, Z) + (exact.F(R, Z) / R) ** 2) / slope,
        "q": shells(flux_density) / (2 * np.pi * exact.psi_axis),
        "j_tor": shells(lambda R, Z: exact.J(R) / R) / shells(lambda R, Z: 1 / R),
        "j_parallel": shells(j_dot_B) / (slope * exact.case.B0),
        "pressure": exact.pprime * exact.psi_axis * (1 - LEVELS),
        "volume": [exact.integral(one, level) for level in LEVELS],
        "rho_tor": rho,
    }
    found = eq.profiles(LEVELS)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=2e-3, atol=1e-6, err_msg=name)
    rho_slope = shells(flux_density)[1:] / (2 * rho[1:] * flux[-1] * exact.psi_axis)
    np.testing.assert_allclose(found["grad_rho2"][1:], rho_slope**2 * grad_psi2[1:], rtol=3e-3)
    assert found["grad_rho2"][0] == pytest.approx(found["grad_rho2"][1], rel=2e-3)
    np.testing.assert_allclose(eq.q(rho_tor=rho), expected["q"], rtol=2e-3)


def test_global_quantities_are_exact(pair):
    exact, eq = pair
    (R, Z), Ip = exact.surface(1), exact.case.Ip
    volume, centre, a = exact.integral(one), (R.max() + R.min()) / 2, np.ptp(R) / 2
    pressure = exact.integral(lambda R, Z: exact.pprime * exact.psi(R, Z)) / volume
    B_p2 = exact.integral(lambda R, Z: np.hypot(*exact.poloidal_field(R, Z)) ** 2)
    edge_field = MU0 * Ip / abs(R + 1j * Z - np.roll(R + 1j * Z, 1)).sum()
    beta_t = 2 * MU0 * pressure / exact.case.B0**2
    expected = {
        "volume": volume,
        "area": exact.integral(lambda R, Z: 1 / (2 * np.pi * R)),
        "stored_energy": 1.5 * pressure * volume,
        "beta_p": 2 * MU0 * pressure / edge_field**2,
        "beta_t": beta_t,
        "beta_N": 100 * beta_t * a * exact.case.B0 / (Ip / 1e6),
        "li1": B_p2 / volume / edge_field**2,
        "li3": 2 * B_p2 / (MU0**2 * Ip**2 * centre),
        "elongation": Z.max() / a,
        "shafranov_shift": exact.R0 - centre,
        "toroidal_flux": exact.integral(lambda R, Z: exact.F(R, Z) / (2 * np.pi * R**2)),
    }
    assert {name: getattr(eq, name) for name in expected} == pytest.approx(expected, rel=5e-4)


def test_fields_surfaces_shear_and_trapping_are_exact(pair):
    exact, eq = pair
    R, Z = exact.surface(0.8)
    found = eq.B_R(R, Z), eq.B_Z(R, Z), eq.B_phi(R, Z), eq.J_phi(R, Z)
    expected = *exact.poloidal_field(R, Z), exact.F(R, Z) / R, exact.J(R)
    assert max(map(distance, found, expected, strict=False)) < 2e-4
    np.testing.assert_allclose(exact.psi(*eq.flux_surface(0.64)), 0.36 * exact.psi_axis, rtol=2e-4)
    rho = eq.profiles(0.64)["rho_tor"] * np.exp([-0.01, 0.01])
    assert eq.shear(0.64) == pytest.approx(np.diff(np.log(eq.q(rho_tor=rho)))[0] / 0.02, rel=2e-3)

    def mean(function):
        return exact.shell(0.8, lambda *_: function) / exact.shell(0.8, one)

    B = np.sqrt(sum(part**2 for part in expected[:3]))
    passing = quad(lambda pitch: pitch / mean(np.sqrt(1 - pitch * B)), 0, 1 / B.max())[0]
    trapped = eq.profiles([0, 1e-4, 0.64])["trapped_fraction"]
    small = 1.46 * np.sqrt(0.01 * exact.w / exact.R0**2)
    assert trapped[2] == pytest.approx(1 - 0.75 * mean(B * B) * passing, rel=1e-3)
    assert (trapped[0], trapped[1]) == pytest.approx((0, small), rel=0.02)


def test_the_familys_shape_and_signs():
    eq, reversed_ = (pf.solve(example(Ip=sign * 1.5e6, B0=sign * 3)) for sign in (1, -1))
    assert (eq.elongation, eq.triangularity) == pytest.approx((1.7, np.sin(0.3)))
    assert eq.B_Z(1.6, 0) < 0 < eq.B_R(1.3, 0.3)  # round a current that runs anticlockwise
    for name in ("B_R", "B_phi", "J_phi"):
        np.testing.assert_allclose(getattr(reversed_, name)(), -getattr(eq, name)())
    assert (reversed_.q(0.95), reversed_.beta_N) == pytest.approx((eq.q(0.95), eq.beta_N))
    assert (np.isnan(eq.B_R(2, 0)), eq.J_phi(2, 0), eq.B_phi(2, 0)) == (True, 0, 3 * 1.25 / 2)


def test_bad_requests_are_named():
    eq = pf.solve(example())
    assert eq.li3 > 0 < eq.profiles()["inverse_R2"].min()
    for call in (lambda: eq.q(0.5), lambda: eq.beta_t, lambda: eq.profiles()["B2"]):
        with pytest.raises(pf.InputError, match="Give the case a B0"):
            call()
    with pytest.raises(pf.InputError, match="psi_norm = 95 must be from 0"):
        eq.pressure(95)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kind", ["j_tor", "ffprime"])
@pytest.mark.parametrize("coordinate", ["psi_norm", "rho_tor"])
def test_an_equilibrium_comes_back_from_its_own_profiles(kind, coordinate, sign):
    case = replace(lopsided(), Ip=sign * 1.2e6, B0=2.0, edge_pressure=300)
    eq, nodes = pf.solve(case, tolerance=1e-4), {coordinate: np.linspace(0, 1, 101)}
    own = eq.profiles(**nodes)
    given = {"pressure": own["pressure"], kind: own[kind] / 2, "Ip": case.Ip, "B0": 2.0}
    again = pf.solve(pf.Case.from_profiles(np.c_[case.boundary.points()], **given, **nodes))
    assert distance(again.psi, eq.psi) < 2e-3
    assert again.profile_scale == pytest.approx(2, rel=0.01)
    assert again.stored_energy == pytest.approx(eq.stored_energy, rel=3e-3)


def test_pressure_is_held_when_the_current_changes():
    x, boundary = np.linspace(0, 1, 60), lopsided().boundary
    pressure = 4e4 * (1 - x) ** 1.5 + 4e3 * (1 - np.tanh((x - 0.94) / 0.03))
    cases = [
        pf.Case.from_profiles(boundary, pressure=pressure, j_tor=1.1 - x, Ip=Ip)
        for Ip in (8e5, 2e6)
    ]
    batch = pf.solve_many(cases)
    for case, psi in zip(cases, batch.psi, strict=True):
        eq = pf.solve(case)
        np.testing.assert_allclose(eq.pressure(x), pressure, atol=50)
        np.testing.assert_allclose(
            eq.profiles(x)["j_tor"][:-2] / (1.1 - x[:-2]), eq.profile_scale, 5e-3
        )
        assert distance(psi, eq.psi) < 1e-5
    with pytest.raises(pf.SolveError, match="pressure"):
        pf.solve(pf.Case.from_profiles(boundary, pressure=1e3 * pressure, j_tor=1.1 - x, Ip=8e5))
    with pytest.raises(pf.InputError, match="one of j_parallel, j_tor, ffprime and q"):
        pf.Case.from_profiles(boundary, pressure=pressure, Ip=1e6)
