import runpy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import psiforge as pf
from benchmarks.shipped import derivative_errors
from benchmarks.truth import Probe, fresh_cases
from psiforge._base.storage.location import Location
from psiforge._src.deploy import shipped
from psiforge._src.factory.equilibrium.limits import EXAMPLE, PARAMETERS
from scripts.rebuild_wide import PLAN
from scripts.rebuilding import score
from tests.helpers import ROOT, distance, example, python
from tests.plasmas import lopsided

ROW = np.array([list(EXAMPLE.values())])


@pytest.fixture(scope="module")
def wide():
    return pf.load()


def test_it_is_small_and_needs_no_torch_ray_or_mlflow(tmp_path):
    assert sum(file.stat().st_size for file in shipped.FOLDERS["wide"].iterdir()) <= 2_000_000
    code = (
        f"import sys, psiforge as pf; eq = pf.load().predict(pf.Case.parametric(**{EXAMPLE}));"
        "print(eq.source, round(eq.psi_axis, 3), *{'torch', 'ray', 'mlflow'} & set(sys.modules))"
    )
    assert python("-c", code, cwd=tmp_path).split() == ["surrogate", "0.297"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "target"), [("iid", 1e-4), ("ood", 5e-4), ("test", 1e-3)])
def test_scores_on_its_card_are_true(wide, name, target):
    measured, claimed = score(wide, PLAN, name)["rel_l2"], wide.card["scores"][name]["rel_l2"]
    assert measured == pytest.approx(claimed, rel=0.03)
    assert measured["mean"] <= target


@pytest.mark.parametrize(("space", "target"), [("iid", 1e-4), ("ood", 5e-4)])
def test_it_agrees_with_an_independent_solver(wide, reference, space, target):
    cases = fresh_cases(space, 12, 11)
    errors = [
        Probe(case, reference(case.parameters).psi).error_on_grid(psi)
        for case, psi in zip(cases, wide.predict_many(cases, None).psi, strict=True)
    ]
    assert np.median(errors) <= target


@pytest.mark.parametrize(
    "changes",
    [
        {"R0": 0.85, "a": 0.79, "kappa": 3, "delta": 0.9, "beta0": 0, "n_f": 16},
        {"R0": 90, "a": 4.5, "kappa": 0.5, "delta": -0.9, "beta0": 1, "Ip": -3e8, "m_p": 15.5},
        {"R0": 0.02, "a": 0.01, "Ip": -2e3, "n_p": 1.3, "m_f": 1},
    ],
)
def test_it_reaches_the_ends_of_its_range(wide, changes):
    case = example(**changes)
    solved = pf.solve(case).psi
    assert wide.flux([case]).status[0] != "out of range"
    assert distance(wide.predict(case, None).psi, solved) < 1e-2
    assert distance(wide.predict(case).psi, solved) < 5e-3


def test_a_folder_of_the_same_name_is_not_passed_over(wide, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert pf.load("wide").card == wide.card
    model.files.write(Location.of("wide"))
    assert pf.load("wide").grid == model.grid != pf.load().grid


def test_it_is_compared_like_any_other_model(tmp_path, cluster):
    data = pf.generate("ood", 100, seed=5, out=tmp_path / "ood")
    report = pf.compare(["wide"], data)
    assert report["models"][0]["scores"]["ood"] == pf.evaluate("wide", data)
    assert any("trained on the range" in flag for flag in report["flags"])


def test_flux_fills_the_buffer_and_marks_rows_instead_of_raising(wide):
    bad = [{"kappa": 3.1}, {"a": 2}, {"Ip": 1.5}, {"Ip": np.inf}, {"R0": -1.25, "a": -0.4}]
    bad += [{name: np.nan} for name in PARAMETERS]
    rows = np.array([list((EXAMPLE | change).values()) for change in [{}, *bad, {"Ip": -1e6}]])
    out = np.zeros((len(rows), *wide.grid), np.float32)
    for given in (
        rows,
        rows.astype(np.float32),
        rows.tolist(),
        dict(zip(PARAMETERS, rows.T, strict=True)),
    ):
        batch = wide.flux(given, out=out)
        assert batch.psi is out
        assert batch.ok.tolist() == [True, *[False] * len(bad), True]
        assert np.isnan(out[1:-1]).all()
        assert distance(out[0], pf.solve(example()).psi) < 2e-4
        np.testing.assert_allclose(out[-1], -out[0] / 1.5, atol=1e-6)
    assert [wide.flux(row).ok[0] for row in rows] == batch.ok.tolist()
    assert (batch.status[1], np.isnan(batch.psi_axis[1])) == ("out of range", True)


def test_results_outlive_the_next_call_and_changes_to_the_row(wide):
    row = ROW.copy()
    first = wide.flux(row)
    row[0, :3] = 2, 0.5, 9
    wide.flux(row)
    assert (first.ok[0], first.R[0, 0]) == (True, pytest.approx(0.85))
    assert first[0].psi_axis == pytest.approx(0.2972085, rel=3e-4)


def test_threads_do_not_see_each_others_cases(wide):
    rows = fresh_cases("iid", 400, 1).columns(PARAMETERS)
    with ThreadPoolExecutor(4) as pool:
        fields = list(pool.map(lambda row: wide.flux(row).psi[0], rows))
    np.testing.assert_allclose(fields, wide.flux(rows).psi, atol=2e-6)


def test_tenth_column_is_beta0(wide):
    expected = pf.solve(example(beta0=0.1)).psi
    for batch in (wide.flux(np.c_[ROW, 0.1]), wide.predict_many(np.c_[ROW, 0.1])):
        assert distance(batch.psi[0], expected) < 5e-4
        assert batch[0].case == example(beta0=0.1)


@pytest.mark.parametrize(
    "out", [np.zeros((1, 101, 161)), np.zeros((2, 101, 161), np.float32), [0.0]]
)
def test_wrong_buffer_is_refused(wide, out):
    with pytest.raises(pf.InputError, match=r"np.empty\(\(1, 101, 161\), np.float32\)"):
        wide.flux(ROW, out=out)


@pytest.mark.parametrize(
    "changes", [{}, {"R0": 1.1, "kappa": 2.2, "delta": -0.3, "m_p": 4, "n_f": 3}]
)
def test_derivatives_match_the_solvers_finite_differences(wide, changes):
    assert max(derivative_errors(wide.torch(), example(**changes))) < 0.01


@pytest.mark.parametrize("source", ["wide", "trained"])
def test_torch_gives_the_same_flux_at_points_and_finite_gradients_outside(source, model):
    model = pf.load() if source == "wide" else model
    eq, rows = model.predict(example(), None), torch.tensor(ROW.repeat(2, 0), requires_grad=True)
    psi = model.torch()(rows, eq.R[:, None], eq.Z)
    assert distance(psi[1].detach().numpy(), eq.psi) < 1e-5
    far = model.torch()(rows, [0.0, 1.25, 9.0], [0.0, 5.0, -0.68])
    (psi.sum() + far.sum()).backward()
    assert (far.abs().max().item(), rows.grad.isfinite().all().item()) == (0, True)


def test_shape_example_finds_the_shape():
    result = runpy.run_path(str(ROOT / "examples" / "optimise_shape.py"))
    assert list(result["found"].values()) == pytest.approx([1.27, 0.41, 1.9, 0.4], abs=3e-3)
    assert result["miss"] < 3e-4


def test_control_loop_example_holds_through_a_lost_measurement():
    assert "R = 1.306 m. Cycles held: 1." in python(ROOT / "examples" / "control_loop.py")


@pytest.mark.parametrize("name", ["wide", "any-shape"])
def test_batch_has_the_axes_of_its_equilibria(name):
    cases = [example(), example(Ip=-1e6, delta=-0.4), example(kappa=6.0), lopsided()]
    batch = pf.load(name).predict_many(cases)
    assert set(batch.source) == {"surrogate", "solver"}
    axes = np.transpose([eq.flux_map.axis for eq in batch])
    assert batch.axes == pytest.approx(axes, abs=2e-5)
