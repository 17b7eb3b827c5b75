"""Cases from a transport code: ⟨j·B⟩ or q as input, cell-centred grids, and a start."""

import copy
import pickle

import numpy as np
import pytest

import psiforge as pf
from benchmarks.modelling import own_case
from benchmarks.pedestals import h_modes
from psiforge._src.factory.equilibrium.limits import MU0
from tests.helpers import distance
from tests.plasmas import D_SHAPE, RHO, Solovev, ring, transport

INSIDE = np.linspace(0, 0.95, 40)
DIVERTED = pf.ShapedBoundary(1.7, 0.6, (1.6, 1.9), (0.3, 0.5), x_points="lower")
SPHERICAL = pf.ShapedBoundary(0.9, 0.65, 2.4, 0.5, x_points="both")
ORIGINALS = {
    "pedestal": next(h_modes(1, seed=11)),
    "diverted pedestal": list(h_modes(2, seed=11))[1],
    "reversed shear": transport(j_tor=ring(RHO, 0.3), pressure=3e4 * (1 - RHO**2) ** 2),
    "diverted reversed shear": transport(DIVERTED, j_tor=ring(RHO, 0.5), Ip=-1.2e6),
    "spherical": transport(SPHERICAL, pressure=2e4 * (1 - RHO**2) ** 2, Ip=9e5, B0=-0.5),
}


@pytest.mark.parametrize("coordinate", ["rho_tor", "psi_norm"])
@pytest.mark.parametrize("kind", ["j_parallel", "q"])
@pytest.mark.parametrize("name", ORIGINALS)
def test_equilibrium_comes_back_from_its_own_profiles(name, kind, coordinate):
    eq = pf.solve(ORIGINALS[name])
    back = pf.solve(own_case(eq, kind, **{coordinate: np.linspace(0, 1, 301)}))
    assert distance(back.psi, eq.psi) < 3e-4
    assert back.Ip * back.profile_scale == pytest.approx(eq.Ip, rel=2e-3)
    np.testing.assert_allclose(back.q(INSIDE), eq.q(INSIDE), rtol=5e-4)
    assert back.stored_energy == pytest.approx(eq.stored_energy, rel=1e-3)


def test_exact_safety_factor_gives_solovevs_flux_and_current():
    exact, levels = Solovev(), np.linspace(0, 1, 41)
    q = [exact.shell(x**0.5, lambda R, Z: exact.F(R, Z) / R**2) for x in levels]
    given = {"pressure": exact.pprime * exact.psi_axis * (1 - levels), "B0": exact.case.B0}
    q = np.array(q) / (4 * np.pi**2 * exact.psi_axis)
    eq = pf.solve(pf.Case.from_profiles(exact.case.boundary, q=q, **given))
    assert distance(eq.psi, exact.psi(eq.R[:, None], eq.Z)) < 1e-4
    assert eq.Ip == pytest.approx(exact.case.Ip, rel=3e-4)
    np.testing.assert_allclose(eq.profiles(INSIDE)["ffprime"], exact.ffprime, rtol=0.01)


def test_exact_parallel_current_gives_solovevs_flux():
    exact, levels = Solovev(), np.linspace(0, 1, 41)

    def parallel(R, Z):
        F = exact.F(R, Z)
        B2 = (F / R) ** 2 + np.square(exact.poloidal_field(R, Z)).sum(0)
        return F * exact.pprime + exact.ffprime / F * B2 / MU0

    means = [exact.shell(x**0.5, parallel) / exact.shell(x**0.5, lambda R, Z: 1) for x in levels]
    case = pf.Case.from_profiles(
        exact.case.boundary,
        pressure=exact.pprime * exact.psi_axis * (1 - levels),
        j_parallel=np.array(means) / exact.case.B0,
        Ip=exact.case.Ip,
        B0=exact.case.B0,
    )
    eq = pf.solve(case)
    assert distance(eq.psi, exact.psi(eq.R[:, None], eq.Z)) < 1e-4
    assert eq.profile_scale == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("kind", ["j_parallel", "j_tor", "q"])
def test_cell_centred_grid_gives_the_same_equilibrium(kind):
    eq = pf.solve(transport(pressure=6e4 * (1.1 - RHO**2) ** 2))
    back = pf.solve(own_case(eq, kind, rho_tor=(np.arange(25) + 0.5) / 25))
    assert distance(back.psi, eq.psi) < 1e-4
    assert back.Ip == pytest.approx(eq.Ip, rel=1e-3)
    assert back.case.edge_pressure == pytest.approx(600, rel=0.01)


def test_pedestal_that_cells_barely_resolve_keeps_a_positive_pressure():
    cells = (np.arange(25) + 0.5) / 25
    pressure = 4e4 * (1 - cells**2) + 1e4 * (1 - np.tanh((cells - 0.955) / 0.01))
    case = pf.Case.from_profiles(
        D_SHAPE, pressure=pressure, j_parallel=1.1 - cells**2, rho_tor=cells, Ip=1.2e6, B0=2
    )
    assert 0 <= case.edge_pressure <= pressure[-1]
    np.testing.assert_allclose(pf.solve(case).pressure(rho_tor=cells), pressure, atol=200)


@pytest.mark.parametrize("boundary", [D_SHAPE, DIVERTED])
def test_rounded_safety_factor_is_held(boundary):
    x = np.linspace(0, 1, 51)
    q = (1.1 + 2 * x**2 + 1.5 * x**10).round(3)
    eq = pf.solve(pf.Case.from_profiles(boundary, pressure=5e4 * (1 - x**2), q=q, rho_tor=x, B0=2))
    np.testing.assert_allclose(eq.q(rho_tor=x[:-1]), q[:-1], rtol=2e-3)


def test_safety_factor_on_a_separatrix_is_not_used():
    eq = pf.solve(transport(DIVERTED))
    case = own_case(eq, "q", psi_norm=np.linspace(0, 1, 65))
    wild = case.profiles.scaled(current=np.r_[np.ones(64), 20])
    assert pf.solve(copy.replace(case, profiles=wild)).Ip == pytest.approx(pf.solve(case).Ip, 1e-5)


def test_batch_and_prediction_have_the_current_that_q_gives():
    eq = pf.solve(transport())
    case = own_case(eq, "q", rho_tor=RHO)
    assert abs(case.Ip / eq.Ip - 1) > 0.01
    batch, model = pf.solve_many([case]), pf.load("any-shape")
    assert batch.psi_axis[0] == pytest.approx(eq.psi_axis, rel=1e-3)
    for found in (batch.scalars(), model.predict_many([case]).scalars()):
        assert found["Ip"][0].as_py() == pytest.approx(eq.Ip, rel=1e-3)
    assert model.predict(case).Ip == pytest.approx(eq.Ip, rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"q": 1 + RHO, "j_tor": None}, "Leave out Ip"),
        ({"q": 1 + RHO}, "You gave j_tor and q"),
        ({"Ip": None}, "Give Ip"),
        ({"Ip_sign": -1}, "only with q"),
        ({"q": RHO - 0.3, "j_tor": None, "Ip": None}, r"q\[0\] = -0.3"),
        ({"q": 1 + RHO, "j_tor": None, "Ip": None, "B0": None}, "q needs B0"),
        ({"j_parallel": 1 - RHO, "j_tor": None, "B0": None}, "j_parallel needs B0"),
        ({"rho_tor": 0.9 * RHO}, "runs from 0 to 0.9"),
    ],
)
def test_bad_profiles_are_refused(changes, message):
    with pytest.raises(pf.InputError, match=message):
        transport(**changes)


@pytest.mark.parametrize("kind", ["j_parallel", "q"])
def test_chain_of_starts_ends_where_a_cold_solve_does(kind):
    eq = pf.solve(transport(DIVERTED))
    first = own_case(eq, kind, rho_tor=RHO)
    for step in range(1, 13):
        profiles = first.profiles.scaled(1 + 0.08 * step, 1 + 0.01 * step * (1 - RHO**2))
        shape = pf.ShapedBoundary(1.7, 0.6, (1.6, 1.9 - 0.01 * step), (0.3, 0.5), x_points="lower")
        case = copy.replace(first, profiles=profiles, boundary=shape)
        eq = pf.solve(case, start=eq)
    cold = pf.solve(case)
    assert distance(eq.psi, cold.psi) < 3e-5
    assert eq.q95 == pytest.approx(cold.q95, rel=1e-4)
    assert eq.error_estimate <= 1e-3


def test_start_is_left_as_it_was_and_shares_its_jacobian():
    case = transport()
    first = pf.solve(case, start=pf.solve(case))
    near, far = (copy.replace(case, profiles=case.profiles.scaled(f)) for f in (1.01, 3))
    second = pf.solve(near, start=first)
    pf.solve(far, start=first)
    np.testing.assert_array_equal(pf.solve(near, start=first).psi, second.psi)
    assert np.shares_memory(first.known_map.factors[1], second.known_map.factors[1])
    assert len(pickle.dumps(second)) < 400_000
    assert distance(pf.solve(near, start=pickle.loads(pickle.dumps(first))).psi, second.psi) < 1e-5


def test_unrelated_start_changes_nothing():
    case = ORIGINALS["diverted pedestal"]
    cold = pf.solve(case)
    starts = ORIGINALS["spherical"], Solovev().case, pf.FreeBoundaryCase.example()
    for start in map(pf.solve, starts):
        assert distance(pf.solve(case, start=start).psi, cold.psi) < 1e-4
    with pytest.raises(pf.InputError, match="start must be an Equilibrium"):
        pf.solve(case, start=case)
