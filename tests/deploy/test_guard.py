from dataclasses import replace

import numpy as np
import pytest

import psiforge as pf
from benchmarks.truth import fresh_cases
from psiforge._src.factory.equilibrium.profiles import Profiles
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from tests.helpers import SMALL_GRID, distance, example
from tests.plasmas import single_null

X = np.linspace(0, 1, 40)
SQUARE = pf.Case(pf.PointBoundary([1, 2, 2, 1], [0, 0, 1, 1]), example().profiles, 1e6)


@pytest.fixture(scope="module")
def any_shape():
    return pf.load("any-shape")


def from_profiles(pressure=5e4):
    given = {"pressure": pressure * (1 - X) ** 2, "j_tor": 1.1 - X, "Ip": 1e6, "B0": 2.0}
    return pf.Case.from_profiles(single_null().boundary, **given)


def quantities(eq):
    levels = np.linspace(0, 0.95, 8)
    scalars = eq.psi_axis, eq.R_axis, eq.li3, eq.beta_p, eq.beta_N, eq.B_Z(eq.R[80], eq.Z[80])
    return np.r_[eq.q(levels), eq.shear(levels), eq.pressure(levels), scalars]


@pytest.mark.parametrize(("space", "least"), [("iid", 0.9), ("ood", 0.3)])
def test_answers_meet_the_tolerance_in_and_out_of_range(model, space, least):
    cases = fresh_cases(space, 3000, 31)
    truth, batch = pf.solve_many(cases, SMALL_GRID), model.predict_many(cases, 1e-2)
    errors = relative_l2(batch.psi, truth.psi)[truth.ok]
    assert errors.max() < 2e-2
    assert (errors > 1e-2).mean() <= 3e-3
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


@pytest.mark.parametrize(
    ("name", "case"), [("wide", example(n_p=1.3, m_p=6, B0=2.0)), ("any-shape", single_null())]
)
def test_guarded_answer_has_the_networks_field_and_the_solvers_quantities(name, case, tmp_path):
    model, solved = pf.load(name), pf.solve(case)
    for eq in (model.predict(case), model.predict_many([case])[0]):
        assert eq.source == "surrogate"
        np.testing.assert_array_equal(eq.psi, model.flux([case]).psi[0])
        np.testing.assert_array_equal(quantities(eq), quantities(solved))
    for label, each in {"ours": eq, "solved": solved}.items():
        each.write_geqdsk(tmp_path / label, grid=(33, 33))
    ours, right = ((tmp_path / label).read_text().splitlines()[1:] for label in ("ours", "solved"))
    assert ours == right


def test_guarded_field_needs_no_solve(monkeypatch):
    monkeypatch.setattr("psiforge._src.factory.solver.solve.solve_case", None)
    eq = pf.load().predict(example())
    assert (eq.psi.shape, eq.R.shape, eq.inside.any()) == ((101, 161), (101,), True)
    assert pf.load().predict(example(), None).li3 > 0
    with pytest.raises(TypeError):  # which shows that a solve would have been noticed
        _ = eq.li3


@pytest.mark.parametrize("tolerance", [5e-3, None])
def test_batch_equals_single_answers_to_cases_from_profiles(any_shape, tolerance):
    cases = [from_profiles(), single_null(), from_profiles(2e4)]
    batch = any_shape.predict_many(cases, tolerance)
    assert batch.source.tolist() == ["surrogate"] * 3
    for case, eq in zip(cases, batch, strict=True):
        alone = any_shape.predict(case, tolerance)
        assert eq.case is alone.case is case
        assert distance(eq.psi, alone.psi) < 1e-5
        assert quantities(eq) == pytest.approx(quantities(alone), rel=2e-3, abs=5e-3)
        assert eq.profile_scale == alone.profile_scale
    assert batch[0].profile_scale == pf.solve(cases[0]).profile_scale
    assert batch[0].settled_case is not None
    assert batch.psi_axis == pytest.approx([eq.psi_axis for eq in batch], rel=1e-4)


@pytest.mark.parametrize("tolerance", [5e-3, None])
def test_case_from_profiles_with_no_solution_gets_a_status(any_shape, tolerance):
    batch = any_shape.predict_many([from_profiles(), from_profiles(5e8)], tolerance)
    assert batch.ok.tolist() == [True, False]
    assert np.isnan(batch.psi[1]).all()
    with pytest.raises(pf.SolveError):
        batch[-1]


def test_flux_takes_a_case_from_profiles_only_through_its_row(any_shape):
    case = from_profiles()
    assert not any_shape.flux(case).ok[0]
    assert distance(any_shape.flux(any_shape.inputs(case)).psi[0], pf.solve(case).psi) < 5e-3


@pytest.mark.parametrize("count", [2, 3, 4, 7, 64, 255, 256, 300])
def test_profile_of_any_length_is_answered(any_shape, count):
    class Short(Profiles):
        def table(self, R):
            x = np.linspace(0, 1, count)
            return np.array([1.2 - x**2, (1 - x) ** 2])

    eq = any_shape.predict(replace(single_null(), profiles=Short()))
    x = np.linspace(0, 1, 2 if count == 2 else 9)  # two values make a line
    R = eq.case.boundary.box.R
    same = pf.TabulatedProfiles((1.2 - x**2) / R, (1 - x) ** 2 * 4e-7 * np.pi * R)
    assert eq.source == "surrogate"
    assert distance(eq.psi, pf.solve(replace(eq.case, profiles=same)).psi) < 5e-3


def test_current_between_the_nodes_of_a_row_is_not_overlooked(any_shape):
    x = np.linspace(0, 1, 1025)
    spike = 10 * np.exp(-(((x - 0.5123) / 0.004) ** 2))
    case = replace(single_null(), profiles=pf.TabulatedProfiles(2e5 * (1.2 - x + spike), 0 * x))
    assert any_shape.flux(any_shape.inputs(case)).ok[0]
    assert not any_shape.flux(case).ok[0]
    assert any_shape.predict_many([case]).source[0] == "solver"
