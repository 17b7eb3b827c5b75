"""Redl's bootstrap current, on given flux surfaces and self-consistently."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import psiforge as pf
from tests.plasmas import Solovev

RHO = np.linspace(0, 1, 61)
PEDESTAL = (np.tanh((0.95 - RHO) / 0.03) + np.tanh(0.05 / 0.03)) / 2
SPHERICAL = pf.MillerBoundary(R0=3.6, a=2, kappa=2.9, delta=0.55)


def spherical(heating=1.0):
    """The kinetic profiles of a plasma like STEP's."""
    T_e = heating * (240 + 3.2e3 * PEDESTAL + 1.04e4 * (1 - RHO**2) ** 1.5)
    n_e = 1e20 * (0.4 + 0.8 * PEDESTAL + 0.9 * (1 - RHO**2))
    return {"n_e": n_e, "T_e": T_e, "Z_eff": 2, "rho_tor": RHO}


def solved(heating=1.0, **changes):
    driven = np.exp(-((RHO / 0.35) ** 2)) + 0.6 * np.exp(-(((RHO - 0.6) / 0.25) ** 2))
    given = spherical(heating) | {"j_driven": driven, "Ip": 21e6, "B0": 3.2}
    return pf.solve_with_bootstrap(SPHERICAL, **given | changes)


@pytest.fixture(scope="module")
def eq():
    return pf.solve(Solovev(1.0385).case)


@pytest.mark.parametrize(
    ("n", "T", "Z_eff", "expected"),
    [
        (5e19, 8e3, 1, [163984, 174954, 112372, 87258]),
        (1e20, 1e3, 2.5, [35243, 58002, 21734, 1577]),
    ],
)
def test_the_current_is_that_of_tokamakers_formulae(eq, n, T, Z_eff, expected):
    """The values are from version 26.9, for collisionalities from 0.001 to 36."""
    x = np.linspace(0, 1, 11)
    kinetic = {"n_e": n * (1 - 0.7 * x), "T_e": T * (1.05 - x), "T_i": 0.8 * T * (1.1 - x**2)}
    current = eq.bootstrap_current(**kinetic, n_i=0.9 * kinetic["n_e"], Z_eff=Z_eff)
    np.testing.assert_allclose(current[[1, 5, 9, 10]], expected, rtol=2e-3)
    assert current[0] == 0


def test_the_current_has_ips_sign_on_any_grid(eq):
    centres = (RHO[1:] + RHO[:-1]) / 2
    levels = eq.profiles(rho_tor=centres)["psi_norm"]
    kinetic = {"n_e": 5e19, "T_e": 5e3 * (1.3 - levels) ** 2}
    by_rho = eq.bootstrap_current(**kinetic, rho_tor=centres)
    assert (by_rho > 0).all()
    np.testing.assert_allclose(eq.bootstrap_current(**kinetic, psi_norm=levels), by_rho, atol=200)
    for Ip, B0 in ((-1, 1), (1, -1)):
        other = pf.solve(replace(eq.case, Ip=Ip * eq.Ip, B0=B0 * eq.B0))
        found = other.bootstrap_current(**kinetic, rho_tor=centres)
        np.testing.assert_allclose(found, Ip * by_rho, rtol=1e-4)
    assert np.isfinite(eq.bootstrap_current(n_e=5e19 * (1 - RHO), T_e=5e3 * (1 - RHO))).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"T_e": 8 * (1.1 - RHO)}, "T_e peaks at 8.8.*in eV"),
        ({"n_e": 5.0}, "n_e peaks at 5.*in m⁻³"),
        ({"T_i": 1e3 * (0.9 - RHO)}, "T_i falls to -100 eV"),
        ({"Z_eff": 0.5}, "Z_eff = 0.5 must be from 1"),
        ({"n_i": [1e19, 2e19]}, "need the same number"),
        ({"psi_norm": RHO}, "Give only one"),
    ],
)
def test_profiles_in_the_wrong_unit_or_shape_are_named(eq, change, message):
    with pytest.raises(pf.InputError, match=message):
        eq.bootstrap_current(**spherical() | change)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_plasma_that_is_four_fifths_bootstrap_current_converges(sign):
    eq = pickle.loads(pickle.dumps(solved(Ip=sign * 21e6)))
    table, own = eq.profiles(rho_tor=RHO), eq.bootstrap_current(**spherical())
    assert eq.bootstrap_fraction == pytest.approx(0.8, abs=0.01)
    np.testing.assert_allclose(table["j_parallel"], own + eq.j_driven, atol=1e-3 * abs(own).max())
    np.testing.assert_allclose(eq.j_bootstrap, own)
    thermal = 2 * 1.602177e-19 * spherical()["n_e"] * spherical()["T_e"]
    np.testing.assert_allclose(table["pressure"], thermal, atol=1e-3 * thermal[0])
    driven = (
        np.trapezoid(eq.j_driven / table["F"] ** 2, table["volume"]) * 3.2**2 * 3.6 / (2 * np.pi)
    )
    assert driven / eq.Ip == pytest.approx(1 - eq.bootstrap_fraction, abs=2e-3)
    again = solved(1.01, Ip=eq.Ip, start=eq)
    assert again.bootstrap_fraction == pytest.approx(solved(1.01).bootstrap_fraction, abs=5e-4)


def test_fast_ions_add_pressure_and_no_bootstrap_drive():
    plain, fast = solved(0.6), solved(0.6, fast_pressure=1e5 * (1 - RHO**2) ** 2)
    assert fast.pressure(0) - plain.pressure(0) == pytest.approx(1e5, rel=0.01)
    assert fast.bootstrap_fraction == pytest.approx(plain.bootstrap_fraction, rel=0.05)


def test_too_much_bootstrap_current_or_an_empty_axis_is_refused():
    with pytest.raises(pf.SolveError, match=r"alone would carry about 1\d\d% of Ip"):
        solved(1.6)
    with pytest.raises(pf.InputError, match="j_driven is 0 on the axis"):
        solved(j_driven=RHO)
