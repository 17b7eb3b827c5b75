"""B's range, Miller parameters, Mercier's criterion, X-points and pictures."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import MU0
from tests.helpers import example
from tests.plasmas import Solovev, lopsided, single_null


@pytest.fixture(scope="module")
def pair():
    exact = Solovev(1.0385)
    return exact, pf.solve(exact.case, tolerance=2e-6)


@pytest.fixture(scope="module")
def free():
    return pf.solve(pf.FreeBoundaryCase.example())


def slope_of(function, x, step=1e-4):
    return (function(x + step) - function(x - step)) / (2 * step)


def field_squared(exact, R, Z):
    return sum(part**2 for part in exact.poloidal_field(R, Z)) + (exact.F(R, Z) / R) ** 2


def exact_q(exact, level):
    flux_slope = exact.shell(np.sqrt(level), lambda R, Z: exact.F(R, Z) / (2 * np.pi * R**2))
    return flux_slope / (2 * np.pi * exact.psi_axis)


@pytest.mark.parametrize("level", [0, 0.01, 0.4, 0.9, 1])
def test_the_fields_range_and_inverse_square_are_exact(pair, level):
    (exact, eq), rho = pair, np.sqrt(level)
    B2, found = field_squared(exact, *exact.surface(rho)), eq.profiles(level)
    inverse = exact.shell(rho, lambda *_: 1 / B2) / exact.shell(rho, lambda *_: 1)
    expected = np.sqrt(B2.min()), np.sqrt(B2.max()), inverse
    assert (found["B_min"], found["B_max"], found["inverse_B2"]) == pytest.approx(expected, 3e-4)


@pytest.mark.parametrize("level", [0.02, 0.3, 0.9])
def test_miller_parameters_are_exact(pair, level):
    exact, eq = pair

    def shape(level):
        size, angle = exact.w * np.sqrt(level), np.linspace(0, np.pi, 400_001)
        R = np.sqrt(exact.R0**2 + 2 * size * np.cos(angle))
        Z = exact.E * size * np.sin(angle) / np.sqrt(R**2 + exact.b)
        r, R0 = (R[0] - R[-1]) / 2, (R[0] + R[-1]) / 2
        return np.array([r, R0, Z.max() / r, (R0 - R[Z.argmax()]) / r, exact_q(exact, level)])

    (r, R0, kappa, delta, q), slopes = shape(level), slope_of(shape, level, min(level / 20, 0.01))
    _, shift, kappa_slope, delta_slope, q_slope = slopes / slopes[0]
    B0 = exact.F(*exact.surface(np.sqrt(level)))[0] / R0
    beta_slope = -2 * MU0 * exact.pprime * exact.psi_axis / (slopes[0] * B0**2)
    volume, volume_slope = (
        exact.integral(lambda *_: 1, level),
        exact.shell(np.sqrt(level), lambda *_: 1),
    )
    drive = 2 * MU0 * exact.pprime * volume_slope / (4 * np.pi**2 * exact.psi_axis)
    expected = {
        "r": r,
        "R0": R0,
        "Z0": 0,
        "kappa": kappa,
        "delta": delta,
        "shift": shift,
        "dZ0_dr": 0,
        "s_kappa": r * kappa_slope / kappa,
        "s_delta": r * delta_slope / np.sqrt(1 - delta**2),
        "q": q,
        "s_hat": r * q_slope / q,
        "alpha": -(q**2) * R0 * beta_slope,
        "alpha_miller": drive * np.sqrt(volume / (2 * np.pi**2 * R0)),
        "B_unit": q * exact.psi_axis / (r * slopes[0]),
    }
    found = eq.miller(level)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=2e-3, abs=5e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_miller_parameters_are_those_of_pyrokinetics(sign):
    """Version 0.9.1 read our G-EQDSK file of this case. s_kappa and shift are from its surfaces."""
    local = pf.solve(example(Ip=sign * 1.5e6, B0=4)).miller(0.5)
    local |= {"Rmaj": local["R0"] / 0.4, "bunit_over_b0": local["B_unit"] / local["B0"]}
    theirs = {"r_over_a": 0.6398, "Rmaj": 3.2056, "kappa": 1.4417, "q": 1.5243, "s_hat": 0.9939}
    theirs |= {"beta_prime": -0.1061, "bunit_over_b0": 1.5677, "shift": -0.1730, "s_kappa": 0.0737}
    assert {name: local[name] for name in theirs} == pytest.approx(theirs, abs=5e-4)


def test_miller_takes_any_coordinate_and_refuses_the_ends():
    eq = pf.solve(replace(lopsided(), B0=2))
    local = eq.miller(r_over_a=[[0.7, 0.3]])
    np.testing.assert_allclose(local["r_over_a"], [[0.7, 0.3]], atol=2e-4)
    assert eq.miller(rho_tor=local["rho_tor"][0, 0])["r"] == pytest.approx(local["r"][0, 0], 1e-4)
    near = eq.miller(r_over_a=[0.69, 0.71])
    rise = np.diff(near["Z0"]) / np.diff(near["r"])
    assert local["dZ0_dr"][0, 0] == pytest.approx(rise[0], abs=1e-3)
    for level in (0, 1):
        with pytest.raises(pf.InputError, match="too near the axis or the boundary"):
            eq.miller(level)


@pytest.mark.parametrize("level", [0.05, 0.3, 0.6, 0.9])
def test_mercier_agrees_with_the_form_that_stellarator_codes_use(pair, level):
    """That form has the toroidal flux over 2π as its label, and the current density itself."""
    exact, eq = pair

    def rate(level):
        return exact_q(exact, level) * exact.psi_axis

    def B_p2(R, Z):
        return sum(part**2 for part in exact.poloidal_field(R, Z))

    def integral(function, level=level):
        return exact.shell(np.sqrt(level), lambda R, Z: function(R, Z)) / rate(level)

    R, Z = exact.surface(np.sqrt(level))
    B2, F, gradient2 = field_squared(exact, R, Z), exact.F(R, Z), R**2 * B_p2(R, Z)
    gradient2 *= exact_q(exact, level) ** 2
    j_B = MU0 * exact.J(R) * F / R + exact.ffprime * B_p2(R, Z) / F
    current_slope = MU0 * integral(lambda R, Z: exact.J(R) / (2 * np.pi * R)) / (2 * np.pi)
    iota_slope = slope_of(lambda x: 1 / exact_q(exact, x), level) / rate(level)
    well = slope_of(lambda x: integral(lambda *_: 1, x), level) / rate(level)
    drive = -MU0 * exact.pprime / exact_q(exact, level)
    a, b, c = (integral(lambda *_, f=f: f / gradient2) for f in (B2, j_B, j_B**2 / B2))
    of_shear = iota_slope**2 / (16 * np.pi**2)
    of_current = -iota_slope * (b - current_slope * a) / (2 * np.pi) ** 4
    of_rest = drive * (well - drive * integral(lambda *_: 1 / B2)) * a + b * b - a * c
    D_I = -(of_shear + of_current + of_rest / (2 * np.pi) ** 6) / (4 * of_shear)
    found = eq.profiles(level)
    assert -found["mercier"] / found["shear"] ** 2 == pytest.approx(D_I, rel=5e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_mercier_of_a_thin_circular_plasma_changes_sign_where_q_is_one(sign):
    x, B0 = np.linspace(0, 1, 41), 2.0
    q, circle = 0.7 + 0.9 * x**2, pf.MillerBoundary(R0=20, a=0.5, kappa=1, delta=0)
    given = {"pressure": 500 * (1 - x**2), "q": q, "rho_tor": x, "B0": B0, "Ip_sign": sign}
    found = pf.solve(pf.Case.from_profiles(circle, **given)).profiles(rho_tor=x[4:-4])
    expected = (2 * MU0 * -1000 * x**2 * (1 - q**2) / B0**2)[4:-4]
    of_pressure = found["mercier"] - found["shear"] ** 2 / 4
    np.testing.assert_allclose(of_pressure, expected, atol=0.03 * abs(expected).max())


def test_q_beside_an_x_point_is_that_of_a_direct_integral():
    eq = pf.solve(replace(lopsided(), B0=2), tolerance=2e-5)
    levels = np.array([0.99, 0.9928, 0.995])
    R, Z = eq.flux_surface(levels, points=4001)
    R_mid, Z_mid, steps = (
        (R[:, 1:] + R[:, :-1]) / 2,
        (Z[:, 1:] + Z[:, :-1]) / 2,
        np.diff(R + 1j * Z),
    )
    B_p = np.hypot(eq.B_R(R_mid, Z_mid), eq.B_Z(R_mid, Z_mid))
    direct = eq.F(levels) * (abs(steps) / (R_mid**2 * B_p)).sum(1) / (2 * np.pi)
    np.testing.assert_allclose(eq.q(levels), direct, rtol=3e-4)
    assert eq.q(0.998) == eq.q(1.0)


def test_the_x_points_of_a_fixed_boundary_are_its_corners():
    assert pf.solve(example()).x_points.shape == (0, 2)
    eq = pf.solve(lopsided())
    np.testing.assert_allclose(eq.x_points, [[1.7 + 0.6 * np.sin(0.3), -1.2]], atol=1e-9)
    assert np.isnan(eq.separatrix_gap)
    assert len(pf.solve(single_null()).x_points) == 1
    angle = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    lens = pf.PointBoundary(1.7 + 0.5 * np.cos(angle) * abs(np.cos(angle)), np.sin(angle))
    double = pf.solve(replace(lopsided(), boundary=lens))
    np.testing.assert_allclose(double.x_points, [[1.7, -1], [1.7, 1]], atol=1e-9)
    assert double.separatrix_gap == 0


def test_a_file_has_the_x_points_and_the_gap_of_its_plasma(free, tmp_path):
    free.write_geqdsk(file := tmp_path / "free.geqdsk")
    read, gap = pf.read_geqdsk(file), free.separatrix_gap
    np.testing.assert_allclose(read.x_points, free.x_points, atol=1e-3)
    assert read.separatrix_gap == pytest.approx(gap, rel=0.01)
    assert gap < -0.01  # The lower X-point bounds the plasma.
    edge = free.edge_towards(0)[0][0]
    upper = free.psi_at(*free.x_points[1])
    assert free.psi_at(edge - gap, free.Z_axis) == pytest.approx(upper, rel=1e-4)


def test_the_overview_lays_a_second_equilibrium_over_the_first(free):
    fixed = pf.solve(example(B0=4))
    figure = free.plot_overview(fixed, labels=("$machine", "_paper"))
    figure.canvas.draw()
    _, q, pressure, current = figure.axes
    assert [line.get_ydata()[0] for line in q.lines] == pytest.approx([free.q_axis, fixed.q_axis])
    assert pressure.lines[1].get_ydata()[0] == pytest.approx(fixed.pressure(0) / 1e3)
    assert current.lines[0].get_ydata()[0] == pytest.approx(free.profiles(0)["j_parallel"] / 1e6)
    assert [text.get_text() for text in figure.legends[0].texts] == ["$machine", "_paper"]
    bare = pf.solve(example()).plot_overview()
    assert [len(ax.lines) for ax in bare.axes[1:]] == [0, 1, 1]
    assert bare.axes[1].texts[0].get_text() == "q needs B0"
    pyplot.close("all")
    with pytest.raises(pf.InputError, match="other is a Case"):
        fixed.plot_overview(fixed.case)
