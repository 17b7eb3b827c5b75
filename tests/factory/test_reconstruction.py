"""Fitting equilibria to magnetic measurements."""

import math
import pickle
from copy import replace

import numpy as np
import pytest
from scipy.io import netcdf_file

import psiforge as pf
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.plasma_errors import boundary_distance
from psiforge._src.factory.solver.reconstruction.solve import from_map, from_maps
from tests.discharges import changed, discharge, noisy, plasma, real_slices


def figures(eq):
    return np.array([eq.R_axis, eq.Z_axis, eq.beta_p, eq.li1, eq.li3, eq.q(0.95)])


def miss(eq, other):
    return boundary_distance(eq.boundary.points(), other.boundary.points())


@pytest.fixture(scope="module")
def polynomial():
    """A plasma whose profiles lie in a PolynomialBasis, with its exact signals."""
    x = np.linspace(0, 1, 33)
    profiles = pf.TabulatedProfiles(3e5 * (1 - x), 1.6 * (1 - x**2) - 0.9 * (x - x**2))
    truth = pf.solve(replace(pf.FreeBoundaryCase.example(), profiles=profiles), tolerance=2e-4)
    return truth, replace(truth.signals(), settings=pf.FitSettings(pf.PolynomialBasis(1, 2)))


@pytest.mark.parametrize("shifts", [True, False])
def test_exact_signals_give_back_a_plasma_of_the_basis(polynomial, shifts):
    truth, signals = polynomial
    eq = pf.reconstruct(replace(signals, settings=replace(signals.settings, vertical_shift=shifts)))
    assert miss(eq, truth) < 2e-4
    np.testing.assert_allclose(figures(eq), figures(truth), rtol=2e-3, atol=2e-4)
    np.testing.assert_allclose(eq.psi, truth.psi, atol=1e-3 * np.ptp(truth.psi))
    np.testing.assert_allclose(eq.case.current_vector, truth.case.current_vector, atol=5)
    assert eq.chi_squared < 0.01


def test_error_bars_are_the_scatter_that_noise_makes(polynomial):
    (truth, signals), random = polynomial, np.random.default_rng(0)
    fits = [pf.reconstruct(noisy(signals, random), truth) for _ in range(120)]
    scatter = np.sqrt(np.mean([(figures(eq) - figures(truth)) ** 2 for eq in fits], axis=0))
    bars = np.mean([list(eq.error_bars.values()) for eq in fits[:5]], axis=0)
    np.testing.assert_allclose(bars, scatter, rtol=0.25)
    chi_squared = np.mean([eq.chi_squared for eq in fits])
    assert chi_squared == pytest.approx(fits[0].degrees_of_freedom, rel=0.06)


def test_default_error_bars_cover_plasmas_of_every_kind():
    space, random = (
        Space.of_machine(pf.Machine.example(), {"F_vacuum": 3.4}),
        np.random.default_rng(1),
    )
    solved, scores = pf.solve_many(space.draw(60, 5), tolerance=5e-3, threads=1), []
    for truth in solved[solved.ok]:
        eq = pf.reconstruct(noisy(truth.signals(), random))
        scores.append(abs(figures(eq) - figures(truth)) / list(eq.error_bars.values()))
    assert 0.6 < np.mean(np.array(scores) < 1) < 0.8
    assert np.mean(np.array(scores) < 2) > 0.88


def test_defaults_find_the_boundary_for_either_sign_and_any_size():
    signals = plasma().signals()
    for factor in (1, -1, 0.03):
        eq = pf.reconstruct(changed(signals, factor * signals.values))
        assert miss(eq, plasma()) < 1e-3
        assert eq.case.Ip == pytest.approx(factor * 1e6, rel=1e-3)


@pytest.mark.parametrize("fault", ["sign", "ten deviations", "wild"])
def test_faulty_channel_is_named_and_left_out(fault):
    given = noisy(plasma().signals(), np.random.default_rng(2))
    clean = pf.reconstruct(given)
    assert clean.faulty == ()
    strong = [n for n in (0, *range(12, 82, 3)) if abs(given.values[n]) > 5 * given.sigma[n]]
    assert len(strong) > 20
    for n in strong:
        values = given.values.copy()
        steps = {
            "sign": -2 * values[n],
            "ten deviations": 10 * given.sigma[n],
            "wild": 1e4 * values[n],
        }
        values[n] += steps[fault]
        eq = pf.reconstruct(changed(given, values, given.sigma))
        assert eq.faulty == eq.dropped == (given.names[n],)
        assert abs(eq.residuals[given.names[n]]) > 6
        assert math.hypot(eq.R_axis - clean.R_axis, eq.Z_axis - clean.Z_axis) < 3e-3


def test_faulty_channels_may_be_kept_and_are_still_named():
    given = plasma().signals()
    values, sigma = given.values.copy(), given.standard_deviations
    values[[20, 60]] += [15, 10] * sigma[[20, 60]]
    kept = replace(changed(given, values, sigma), settings=pf.FitSettings(drop_above=math.inf))
    eq = pf.reconstruct(kept)
    assert (eq.faulty, eq.dropped) == ((given.names[20], given.names[60]), ())
    assert eq.chi_squared == pytest.approx(np.sum(np.square([*eq.residuals.values()])), rel=1e-3)


def test_missing_channels_are_found_from_the_others():
    signals = plasma().signals()
    probes = dict(zip(signals.machine.probes.names[5:], signals.probes[5:], strict=True))
    eq = pf.reconstruct(replace(signals, probes=probes, currents={"CS1": -3110}, Ip=None))
    assert eq.left_out == ("Ip", *list(signals.currents)[1:], *signals.machine.probes.names[:5])
    assert math.isnan(eq.residuals["Ip"])
    assert miss(eq, plasma()) < 1.5e-3
    np.testing.assert_allclose(eq.fitted[-40:-35], signals.probes[:5], atol=1e-3)


def test_common_error_of_the_loops_is_fitted_and_a_current_can_be_held():
    signals = plasma().signals()
    reference = signals.machine.flux_loops.names[0]
    given = replace(
        signals,
        flux_loops=signals.flux_loops + 0.02,
        sigma={"flux_loops": 1e-3, reference: 0.05, "CS1": 0},
        settings=pf.FitSettings(reference_loop=reference),
    )
    eq = pf.reconstruct(given)
    assert eq.case.currents["CS1"] == signals.currents["CS1"]
    assert eq.psi_boundary == pytest.approx(plasma().psi_boundary, abs=2e-3)
    assert eq.chi_squared < 1


def test_what_has_no_equilibrium_gets_a_status():
    signals, machine = plasma().signals(), plasma().case.machine
    vacuum = signals.values.copy()
    vacuum[0], vacuum[12:] = 0, machine.coil_signals @ vacuum[1:12]
    statuses = {
        "no plasma": changed(signals, vacuum),
        "few sensors": replace(signals, flux_loops=np.nan, probes=np.nan),
        "poor fit": replace(signals, flux_loops=2 * np.pi * signals.flux_loops),
    }
    for status, given in statuses.items():
        failed = pickle.loads(pickle.dumps(pf.reconstruct(given)))
        assert (failed.status, failed.ok) == (status, False)
        with pytest.raises(pf.NoEquilibriumError, match="no R_axis"):
            _ = failed.R_axis


def test_any_start_leads_to_the_same_answer():
    signals = plasma().signals()
    cold = pickle.loads(pickle.dumps(pf.reconstruct(signals)))
    other = pf.solve(Space.of_machine(signals.machine).draw(1, 0)[0])
    fixed = pf.solve(plasma().fixed_case)
    for start in (cold, other, fixed, cold.psi, np.nan * cold.psi, 0 * cold.psi):
        assert abs(pf.reconstruct(signals, start).R_axis - cold.R_axis) < 1e-4
    with pytest.raises(pf.InputError, match="must be an Equilibrium"):
        pf.reconstruct(signals, "last")


def test_series_gives_each_time_its_own_answer():
    batch = pf.reconstruct(series := discharge((0.8, 0, 1)))
    assert batch.status.tolist() == ["ok", "no plasma", "ok"]
    np.testing.assert_allclose(batch.Ip, [8e5, np.nan, 1e6], rtol=1e-3)
    assert batch[batch.ok][1].R_axis == batch.R_axis[2]
    assert batch.R_axis[2] == pytest.approx(pf.reconstruct(series[2]).R_axis, abs=1e-4)
    with pytest.raises(pf.NoEquilibriumError, match="Row 1: The sensors see no plasma"):
        batch[1]


def test_surrogates_map_is_kept_unless_it_is_flagged():
    truth, series = plasma(), discharge((1, 1))
    eq = from_map(series[0], truth.psi, 0.01)
    assert (eq.source, eq.psi is truth.psi) == ("surrogate", True)
    np.testing.assert_allclose(figures(eq), figures(truth), rtol=0.05, atol=1e-3)
    maps = np.array([truth.psi, np.roll(truth.psi, 2, axis=1)])
    batch = from_maps(series, maps, np.zeros(2), np.array([False, True]))
    assert batch.source.tolist() == ["surrogate", "solver"]
    np.testing.assert_allclose(batch.Z_axis, truth.Z_axis, atol=2e-3)


@pytest.mark.parametrize(("name", "most"), [("diiid", 1e-3), ("nstxu", 3e-3)])
def test_kfiles_give_efits_answers(shared, name, most):
    for file, given in real_slices(shared, name).items():
        eq, theirs = pf.reconstruct(given), pf.read_geqdsk(file.with_name(f"g{file.name[1:]}"))
        with netcdf_file(file.with_name(f"m{file.name[1:]}"), mmap=False) as fit:
            weights = np.r_[fit.variables["fwtsi"].data[0], fit.variables["fwtmp2"].data[0]]
            chi_squared = fit.variables["cchisq"].data[0, -1]
        np.testing.assert_allclose(np.nan_to_num(1 / given.sigma[-len(weights) :]), weights, 1e-5)
        assert miss(eq, theirs) < most
        assert math.hypot(eq.R_axis - theirs.R_axis, eq.Z_axis - theirs.Z_axis) < 2e-3
        assert eq.chi_squared == pytest.approx(chi_squared, rel=0.05)
