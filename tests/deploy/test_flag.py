"""The one validity flag: its estimate, its exports, and models that were stored without it."""

import json
import shutil
from dataclasses import replace

import numpy as np
import onnx_ir
import onnxruntime
import pytest
import torch

import psiforge as pf
from benchmarks.truth import fresh_cases
from psiforge._base.storage.location import Location
from psiforge._src.deploy.checks import COLUMNS
from psiforge._src.deploy.checks.graphs import stored_check
from psiforge._src.deploy.format.definition import restore
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.runtimes.torch import TorchRuntime
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.deploy.targets.torchscript_export import load_script
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.arguments import as_cases
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.problems import PROBLEMS
from psiforge._src.surrogates.checks import CHECKS
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.inputs.families import tensors_of
from psiforge._src.surrogates.inputs.spec import InputSpec
from tests.helpers import PEAKED, ROOT, example, python
from tests.plasmas import single_null

RELEASED = ROOT / "tests" / "stored" / "v1" / "model"
LEFT, RIGHT, PPRIME, FFPRIME = (slice(4 + 65 * n, 69 + 65 * n) for n in range(4))


@pytest.fixture(scope="module")
def wide():
    return pf.load()


@pytest.fixture(scope="module")
def any_shape():
    return pf.load("any-shape")


def exported(spec, encoding, rows, psi, in_range):
    graph = onnx_ir.to_proto(stored_check(spec, encoding)).SerializeToString()
    inputs = {"parameters": rows, "psi": psi, "in_range": in_range}
    return onnxruntime.InferenceSession(graph).run(None, inputs)


def estimated(case, psi, kind="plain"):
    spec = InputSpec(PROBLEMS["parametric"], COLUMNS["general"], {}, {}, list(psi.shape))
    rows = torch.tensor(as_cases(case).columns(spec.inputs)).float()
    check = CHECKS[kind](spec)
    return check.estimate(tensors_of(spec, rows), torch.tensor(psi[None]).float()).item()


@pytest.mark.parametrize("grid", [(101, 161), (64, 96), (257, 130), (33, 41)])
@pytest.mark.parametrize(
    ("kind", "changes"),
    [("plain", {}), ("general", {"Ip": -2e5, "a": 1.0, "beta0": 0.6, "hollow": True})],
)
def test_true_flux_passes(grid, kind, changes):
    case = example(**changes)
    assert estimated(case, pf.solve(case, grid, 1e-5).psi, kind) < 0.15 / min(grid)


@pytest.mark.parametrize(
    "changes",
    [{"Ip": 1.51e6}, {"kappa": 1.72}, {"a": 0.43}, {"n_p": 2.05}, {"m_f": 2.3}, {"beta0": 0.7}],
)
def test_flux_of_a_neighbouring_case_is_estimated_from_above(changes):
    right, wrong = pf.solve(example()).psi, pf.solve(example(**changes)).psi
    error = relative_l2(wrong[None], right[None])[0]
    assert error < estimated(example(), wrong) < 4 * error


@pytest.mark.parametrize("kind", ["plain", "general"])
@pytest.mark.parametrize("factor", [0, -1, np.nan, np.inf, 1e30, 1e-30])
def test_senseless_flux_never_passes(kind, factor):
    with np.errstate(invalid="ignore"):
        assert not estimated(example(), pf.solve(example()).psi * factor, kind) < 0.5


@pytest.mark.parametrize("fault", ["offset", "lower half", "noise"])
def test_faults_that_only_the_paper_encoding_can_make_are_seen(fault):
    right = pf.solve(example()).psi
    shape = {
        "offset": 1.0,
        "lower half": np.linspace(-1, 1, right.shape[1]).clip(max=0),
        "noise": np.random.default_rng(0).normal(size=right.shape),
    }[fault] * (right != 0)
    wrong = right + 0.01 * shape * np.linalg.norm(right) / np.linalg.norm(shape)
    assert estimated(example(), wrong, "general") > 5e-3


@pytest.mark.parametrize("grid", [(33, 41), (81, 90)])
@pytest.mark.parametrize(
    ("space", "encoding"),
    [
        ({"base": "iid"}, "tuned"),
        ({"base": "wide"}, "lean"),
        ({"base": "iid"}, "paper"),
        ({"base": "iid", "hollow": 1, "beta0": [0.5, 1.2]}, "tuned"),
        ({"base": "shapes"}, "lean"),
    ],
)
def test_exported_checks_equal_the_definition(space, encoding, grid):
    """If this fails, run python -m scripts.rebuild_checks."""
    spec = InputSpec.of(space := Space.from_dict(space), grid, encoding)
    cases = space.draw(12, 1)
    rows = cases.columns(spec.inputs).astype(np.float32)
    psi = pf.solve_many(cases, grid).psi * np.linspace(1, 1.01, 12, dtype="f")[:, None, None]
    in_range = np.arange(12) != 2
    flags, estimates = exported(spec, encoding, rows, psi, in_range)
    check = CHECKS[spec.check(encoding)](spec)
    right = check.estimate(tensors_of(spec, torch.tensor(rows)), torch.tensor(psi))[:, 0]
    np.testing.assert_allclose(estimates, right, rtol=1e-3, atol=1e-5)
    np.testing.assert_array_equal(flags, in_range & (estimates <= 5e-3))


def test_true_flux_with_a_pedestal_passes_on_a_coarse_grid():
    x = np.linspace(0, 1, 257)
    pprime = 2e5 * (1 - x + 2 / np.cosh((x - 0.97) / 0.025) ** 2)
    case = replace(single_null(), profiles=pf.TabulatedProfiles(pprime, 0.3 * (1 - x)))
    spec = InputSpec.of(Space.load("shapes"), (33, 41), "lean")
    rows = spec.problem.table.encoding([case])[0].columns(spec.inputs).astype(np.float32)
    psi = pf.solve(case, (33, 41)).psi[None]
    assert exported(spec, "lean", rows, psi, np.ones(1, bool))[1][0] < 3e-3


def test_peaked_case_is_not_good(wide):
    batch = wide.flux([PEAKED])
    assert batch.status.tolist() == ["inaccurate"]
    assert np.isnan(batch.psi).all()
    with pytest.raises(pf.InputError, match="within the tolerance"):
        batch[0]


def test_no_good_peaked_case_is_off_by_twice_the_tolerance(wide):
    peaked = {"n_p": [1, 1.5], "n_f": [1, 2], "m_p": [4, 14], "m_f": [4, 14]}
    cases = Space.from_dict({"base": "wide"} | peaked).draw(300, 41)
    batch = wide.flux(cases)
    truth = pf.solve_many(cases[batch.ok])
    assert 0.5 < batch.ok.mean() < 0.9
    assert truth.ok.all()
    assert relative_l2(batch.psi[batch.ok], truth.psi).max() < 1e-2


def test_usual_cases_stay_good(wide):
    assert wide.flux(fresh_cases("iid", 2000, 42)).ok.mean() >= 0.99


def senseless_rows(row):
    changes = [(place, value) for place in range(0, 264, 3) for value in (np.nan, np.inf, -np.inf)]
    changes += [
        (slice(PPRIME.start, None), 0),
        (slice(LEFT.start, RIGHT.stop), np.r_[row[RIGHT], row[LEFT]]),
        (slice(LEFT.start, RIGHT.stop), 0),
        (slice(LEFT.start, RIGHT.stop), 1.1 * np.r_[row[LEFT], row[RIGHT]]),
        (LEFT.start + 1, 0.9),  # the sides cross near the bottom
        (LEFT.start, -0.9),  # they do not meet there
        (2, -1.7),
        (3, 0),
    ]
    rows = np.tile(row, (len(changes), 1))
    for each, (place, value) in zip(rows, changes, strict=True):
        each[place] = value
    return rows


def test_senseless_rows_of_any_shape_are_never_good(any_shape):
    rows = senseless_rows(any_shape.inputs(single_null())[0])
    definition = restore(any_shape.files)
    assert not any_shape.flux(rows).ok.any()
    assert not definition(torch.tensor(rows))[1].any()
    for row in rows[::7].tolist() + rows[-8:].tolist():
        with pytest.raises(pf.InputError, match="row 0: "):
            any_shape.predict_many([row])


def test_dent_between_the_sampled_rows_is_not_overlooked(any_shape):
    rows = any_shape.inputs(single_null()).repeat(20, 0)
    rows[np.arange(20), RIGHT.start + 22 + np.arange(20)] -= 0.05
    assert not any_shape.flux(rows).ok.any()


def test_negative_pressure_is_never_good(any_shape):
    x = np.linspace(0, 1, 9)
    cases = [
        replace(single_null(), profiles=pf.TabulatedProfiles(sign * 1e3 * (1 - x), 1 - x))
        for sign in (1, 0, -1)
    ]
    assert any_shape.flux(cases).ok.tolist() == [True, True, False]
    for given in (cases, any_shape.inputs(cases)):
        assert any_shape.predict_many(given).status.tolist() == ["ok", "ok", "negative p"]


def test_profiles_that_oppose_each_other_are_not_turned_round(any_shape):
    x = np.linspace(0, 1, 9)
    cases = [
        replace(
            single_null(), profiles=pf.TabulatedProfiles(sign * (1 - x), -sign * 4e-7 * (1 - x))
        )
        for sign in (1, -1)
    ]
    assert any_shape.flux(cases).ok.tolist() == [True, False]


def test_any_shape_takes_its_own_rows(any_shape):
    cases = [single_null(), example(Ip=-1e6)]
    rows, expected = any_shape.inputs(cases), any_shape.flux(cases)
    batches = any_shape.flux(rows), any_shape.flux(rows.tolist()), any_shape.predict_many(rows)
    for batch in batches:
        assert batch.source.tolist() == ["surrogate"] * 2
        assert relative_l2(batch.psi, expected.psi).max() < 1e-4
        assert batch[1].R_axis == pytest.approx(expected.R_axis[1], rel=1e-3)
    assert any_shape.flux(np.array([*EXAMPLE.values()])).ok[0]
    with pytest.raises(pf.InputError, match=r"\(n, 264\), as model.inputs gives"):
        any_shape.flux(rows[:, 1:])


def test_runtime_that_gives_no_estimates_is_checked_on_the_cpu(wide):
    """As an engine of format 1 is, whose flag knows only the range."""
    model = pf.Model(wide.files, "onnx")
    unchecked = restore(wide.files).unchecked
    model._network.runtime = TorchRuntime(unchecked, wide.files.spec, "lean")
    rows = np.array([[*EXAMPLE.values()], PEAKED])
    assert model.flux(rows).error_estimate[0] == pytest.approx(
        wide.flux(rows).error_estimate[0], abs=1e-5
    )
    model._network._flags_are_checked = False
    assert model.flux(rows).ok.tolist() == [True, False]
    assert model.predict(example()).source == "surrogate"


def test_released_model_is_checked_without_torch():
    code = f"import sys, psiforge as pf; batch = pf.load({str(RELEASED)!r}).flux({EXAMPLE});"
    assert python("-c", code + "print(*batch.status, 'torch' in sys.modules)").split() == [
        "inaccurate",
        "False",
    ]


def test_released_model_of_an_absent_class_gets_the_check_when_it_is_deployed(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "old")
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | {"architecture": "absent:Net"}))
    deployed = pf.deploy(folder, out=tmp_path / "new")
    given = {"parameters": np.float32([[*EXAMPLE.values()]])}
    assert onnxruntime.InferenceSession(folder / "model.onnx").run(None, given)[1][0]
    for source in (deployed["path"], deployed["uri"]):
        graph = pf.load(source).files.content["model.onnx"]
        _, in_range = onnxruntime.InferenceSession(graph).run(None, given)
        assert not in_range[0]
    assert json.loads((tmp_path / "new" / "card.json").read_text())["format_version"] == 2


def test_released_model_gets_the_check_in_torchscript():
    files = TARGETS["torchscript"].build(ModelFiles.read(Location.of(RELEASED)), "float32")
    script = load_script(files.content["model.pt"])
    assert not script(torch.tensor([[*EXAMPLE.values()]]))[1][0]
