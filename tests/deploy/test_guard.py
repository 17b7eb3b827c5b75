import numpy as np
import pytest

import psiforge as pf
from benchmarks.truth import fresh_cases
from factory.equilibrium.arguments import as_cases
from factory.solver.guard import estimate_errors
from surrogates.metrics import relative_l2
from tests.helpers import SMALL_GRID, example, untrained

SQUARE = pf.Case(pf.PointBoundary([1, 2, 2, 1], [0, 0, 1, 1]), example().profiles, 1e6)


def estimated(case, psi):
    return estimate_errors(as_cases(case).values, psi[None].astype(np.float32))[0]


@pytest.mark.parametrize("grid", [(101, 161), (64, 96), (257, 130)])
@pytest.mark.parametrize("changes", [{}, {"Ip": -2e5, "a": 1.0, "beta0": 0.3, "hollow": True}])
def test_true_flux_passes(grid, changes):
    case = example(**changes)
    assert estimated(case, pf.solve(case, grid, 1e-5).psi) < 1.5e-3


@pytest.mark.parametrize(
    "changes",
    [{"Ip": 1.51e6}, {"kappa": 1.72}, {"a": 0.43}, {"n_p": 2.05}, {"m_f": 2.3}, {"beta0": 0.7}],
)
def test_flux_of_a_neighbouring_case_is_estimated_from_above(changes):
    right, wrong = pf.solve(example()).psi, pf.solve(example(**changes)).psi
    error = relative_l2(wrong[None], right[None])[0]
    assert error < estimated(example(), wrong) < 4 * error


@pytest.mark.parametrize("factor", [0, -1, np.nan, np.inf, 1e30, 1e-30])
def test_senseless_flux_never_passes(factor):
    with np.errstate(invalid="ignore"):
        assert not estimated(example(), pf.solve(example()).psi * factor) < 0.5


@pytest.mark.parametrize(("space", "least"), [("iid", 0.9), ("ood", 0.3)])
def test_answers_meet_the_tolerance_in_and_out_of_range(model, space, least):
    cases = fresh_cases(space, 3000, 31)
    truth, batch = pf.solve_many(cases, SMALL_GRID), model.predict_many(cases, 1e-2)
    errors = relative_l2(batch.psi, truth.psi)[truth.ok]
    assert (errors.max() < 2e-2, (errors > 1e-2).mean() <= 1e-3) == (True, True)
    assert (batch.source == "surrogate").mean() > least
    assert relative_l2(model.predict_many(cases, None).psi, truth.psi)[truth.ok].max() > 2e-2


def test_shipped_model_meets_a_tight_tolerance_on_the_hardest_profiles():
    cases = fresh_cases("wide", 1500, 32)
    truth, batch = pf.solve_many(cases, tolerance=1e-4), pf.load().predict_many(cases, 1e-3)
    assert relative_l2(batch.psi, truth.psi)[truth.ok].max() < 2e-3
    assert 0.3 < (batch.source == "surrogate").mean() < 1


def test_estimate_alone_decides_outside_the_trained_range(model):
    near, far = example(kappa=2.55), example(kappa=8, n_p=1, n_f=1, m_p=9)
    assert not model.flux([near, far]).ok.any()
    assert [model.predict(case, 1e-2).source for case in (near, far)] == ["surrogate", "solver"]


@pytest.mark.parametrize("case", [example(beta0=0, n_f=5), example(hollow=True), SQUARE])
def test_solver_answers_what_the_inputs_cannot_describe(model, case):
    eq = model.predict(case, 1e-2)
    assert eq.source == "solver"
    np.testing.assert_array_equal(eq.psi, pf.solve(case, SMALL_GRID).psi)
    assert not model.flux([case]).ok[0]


def test_paper_encoding_is_trusted_only_in_range_and_as_far_as_its_worst_validation_case():
    model = pf.Model(untrained("spectral", "paper"))
    model.runtime = lambda rows, out: (pf.solve_many(rows, SMALL_GRID).psi, rows[:, 2] < 2.5)
    model.card["scores"] = {"validation": {"rel_l2": {"max": 0.02}}}
    trials = [(example(), 0.03), (example(), 0.01), (example(kappa=2.6), 0.03)]
    assert [model.predict(*trial).source for trial in trials] == ["surrogate", "solver", "solver"]
