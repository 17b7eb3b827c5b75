"""Models of imported maps, which are judged by those and never by our solver."""

import pickle
import runpy
from multiprocessing import get_context
from types import SimpleNamespace

import numpy as np
import pytest
import ray
import torch

import psiforge as pf
from psiforge._src.deploy.format.definition import restore
from psiforge._src.deploy.runtimes.onnx import SeparateCheck
from psiforge._src.factory.dataset.space import Space
from psiforge._src.surrogates.checks.fitted import FittedCheck
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.inputs.families import tensors_of
from psiforge._src.surrogates.training.losses import LossContext, UserLoss
from tests.helpers import PEAKED, ROOT, config, distance, example

IID = Space.load("iid")


@pytest.fixture(scope="module")
def made(cluster):
    return runpy.run_path(str(ROOT / "examples" / "own_data.py"))


@pytest.fixture(scope="module")
def own(made):
    return pf.load(made["trained"].path)


def test_forty_epochs_from_wide_learn_another_codes_maps(made, own):
    assert pf.evaluate("wide", made["data"]).rel_l2.mean > 0.015
    assert own.card.scores["test"].rel_l2.mean < 1e-3
    assert own.card.derived_errors["q_95"]["median"] < 3e-3
    assert (own.card.problem, own.card.training_cases) == ("imported-parametric", 1200)
    assert own.card.init.source == "wide"


def test_fresh_cases_are_answered_with_an_honest_estimate(made, own):
    answers = made["answers"]
    assert answers.ok.mean() > 0.9
    assert set(answers.source) == {"surrogate"}
    errors = relative_l2(answers.psi, made["other_code"](made["fresh"]))[answers.ok]
    assert np.mean(errors <= answers.error_estimate[answers.ok]) > 0.85
    assert np.quantile(errors, 0.99) < 5e-3


@pytest.mark.parametrize("changes", [{"kappa": 2.7}, {"R0": 2.5, "a": 0.8}, {"beta0": 0.5}])
def test_case_beyond_the_data_is_marked_and_never_solved(own, changes):
    case = example(**changes)
    for batch in (own.predict_many([example(), case]), own.flux([example(), case])):
        assert batch.status.tolist() == ["ok", "out of range"]
        assert np.isnan(batch.psi[1]).all()
    with pytest.raises(pf.InputError, match="our solver does not stand in"):
        own.predict(case)
    assert own.predict(case, tolerance=None).source == "surrogate"


def test_derived_quantities_are_those_of_the_users_maps(made, own):
    eq, ours = own.predict(example()), pf.solve(example())
    theirs = made["other_code"](np.array([[*example().parameters.values()][:9]]))[0]
    assert eq.psi_axis == pytest.approx(theirs.max(), rel=2e-3)
    assert eq.psi_axis > 1.025 * ours.psi_axis
    assert own.predict_many([example()]).psi_axis[0] == pytest.approx(eq.psi_axis, rel=1e-4)


def test_check_gives_one_verdict_in_torch_in_the_graph_and_beside_an_engine(own):
    rows = own.inputs(Space.load("ood").draw(40, 0)[:8]), own.files.example_rows(8)
    rows = np.concatenate([*rows, np.full((1, len(own.card.inputs)), np.nan, np.float32)])
    psi, flags, estimates = own.runtime.results(rows)
    assert flags.tolist() == [False] * 8 + [True] * 8 + [False]
    right = restore(own.files).with_estimates(torch.tensor(rows))
    apart = SeparateCheck(own.files.content["model.onnx"])(rows, psi, own.files.spec.contains(rows))
    for other in (right[1:], apart):
        np.testing.assert_array_equal(other[0], flags)
        np.testing.assert_allclose(other[1][:-1], estimates[:-1], rtol=1e-3)


def test_gap_between_two_clusters_of_data_is_not_vouched_for():
    spec = config("spectral", "lean", 3000).spec

    def cases(kappas, seed):
        rows = IID.draw(len(kappas), seed).columns(spec.inputs)
        rows = 0.02 * rows + 0.98 * IID.examples(1).columns(spec.inputs)
        rows[:, 2] = kappas
        return tensors_of(spec, torch.tensor(rows).float())

    check, clusters = FittedCheck(spec), np.resize([1.1, 1.12, 2.3, 2.32], 400)
    evidence = SimpleNamespace(
        training_cases=lambda: cases(clusters, 0),
        validation_errors=lambda: (cases(clusters, 1), torch.full((400,), 1e-3)),
    )
    check.calibrate(evidence)
    estimates = check.estimate(cases([1.11, 1.7, 2.31], 2), torch.zeros(3))[:, 0]
    assert (estimates < 5e-3).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"architecture": "mlp", "init": "wide"}, "architecture = mlp, but wide has spectral"),
        ({"init": "wide", "encoding": "tuned"}, "encoding = tuned, but wide has lean"),
        ({"init": "any-shape"}, "Start from a model of the data's kind"),
        ({"task": "inverse"}, "must be one of: forward"),
        ({"loss": "nowhere:loss"}, "Cannot import the loss"),
        ({"loss": lambda psi: psi}, r"function of \(predicted, label\)"),
        ({"loss": lambda psi, label: psi - label}, "one number, or one for each case"),
        ({"loss": lambda psi, label: label.sum()}, "no finite gradient"),
        ({"loss": lambda psi, label: (psi / label).mean()}, "no finite gradient"),
    ],
)
def test_what_cannot_train_is_refused_first(arguments, message):
    with pytest.raises(pf.InputError, match=message):
        pf.train(
            **{"architecture": "spectral", "data": ROOT / "tests/stored/v2/dataset"} | arguments
        )


def test_example_residual_tells_a_solution_from_another_field():
    losses = runpy.run_path(str(ROOT / "examples" / "mypackage" / "losses.py"))
    model, cases = config("spectral", budget=3000, grid=(101, 161)).initial(0), IID.draw(6, 0)
    label = torch.tensor(pf.solve_many(cases, tolerance=1e-5).psi[:, *model.encoding.sampled])
    tensors = model.tensors(torch.tensor(cases.columns(model.spec.inputs)).float())
    context = LossContext.of(model.encoding, tensors)
    assert losses["residual"](label, label, context).max() < 0.03
    assert losses["residual"](label**2, label, context).min() > 0.3
    prints = [UserLoss(f).fingerprint(label, context) for f in (losses["with_residual"],) * 2]
    losses["with_residual"].__globals__["WEIGHT"] = 0.02
    assert prints[0] == prints[1] != UserLoss(losses["with_residual"]).fingerprint(label, context)


def test_models_and_their_batches_travel_to_other_processes(own, cluster):
    wide, cases = pf.load(), np.array([[*example().parameters.values()][:9], PEAKED])
    with get_context("spawn").Pool(1) as pool:
        (eq,) = pool.map(wide.predict, [example()])
    assert (eq.source, eq.li3) == ("surrogate", wide.predict(example()).li3)
    assert distance(ray.get(ray.put(own)).flux(cases[0]).psi, own.flux(cases[0]).psi) == 0
    for batch in (wide.flux(cases), wide.predict_many(cases), own.predict_many(cases)):
        copy = pickle.loads(pickle.dumps(batch))
        assert copy.status.tolist() == batch.status.tolist()
        np.testing.assert_array_equal(copy.psi_axis, batch.psi_axis)
        assert copy[:1][0].psi_axis == batch[0].psi_axis
