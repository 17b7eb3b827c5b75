import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import psiforge as pf
from tests.helpers import SMALL_GRID, distance, example

LOOSE = 0.05  # the test model is trained for seconds
SQUARE = pf.Case(pf.PointBoundary([1, 2, 2, 1], [0, 0, 1, 1]), example().profiles, 1e6)


def test_network_answers_in_range_and_is_close_to_the_solver(model):
    case = example(R0=6.25, a=2.0, Ip=-1.5e7)  # size and current are never out of range
    eq, solved = model.predict(case, LOOSE), pf.solve(case, SMALL_GRID)
    assert eq.source == "surrogate"
    assert 0 < distance(eq.psi, solved.psi) < 3e-3
    assert (eq.psi_axis, eq.R_axis) == pytest.approx((solved.psi_axis, solved.R_axis), rel=5e-3)
    assert eq.psi_at(6.0, 1.0) == pytest.approx(solved.psi_at(6.0, 1.0), rel=5e-3)


def test_solver_answers_when_the_network_is_not_accurate_enough(model):
    eq = model.predict(example(), tolerance=1e-5)
    assert (eq.source, eq.error_estimate <= 1e-5) == ("solver", True)


def test_no_tolerance_means_the_network_alone(model):
    eq = model.predict(example(kappa=2.6), tolerance=None)
    assert (eq.source, np.isnan(eq.error_estimate)) == ("surrogate", True)
    with pytest.raises(pf.InputError, match=r"beta0 = 0\.8"):
        model.predict(example(beta0=0.5), tolerance=None)


def test_batch_keeps_its_order_across_network_and_solver(model):
    cases = [example(kappa=9, n_p=1), example(), SQUARE, example(delta=0.1)]
    batch = model.predict_many(cases, LOOSE)
    assert batch.source.tolist() == ["solver", "surrogate", "solver", "surrogate"]
    for index, case in enumerate(cases):
        alone = model.predict(case, LOOSE)
        np.testing.assert_allclose(batch.psi[index], alone.psi, atol=1e-6)
        assert batch.psi_axis[index] == pytest.approx(alone.psi_axis, rel=1e-5)
    assert np.isnan(model.flux(cases).psi).all(axis=(1, 2)).tolist() == [True, False, True, False]


def test_evaluate_agrees_with_errors_computed_apart(model, dataset):
    rows = pq.read_table(dataset.folder.path, filters=[("split", "=", "test")]).to_pandas()
    fields = model.predict_many(rows, tolerance=None).psi
    errors = [*map(distance, fields.reshape(len(rows), -1), rows.psi, strict=False)]
    scores = pf.evaluate(model, dataset)
    expected = [np.mean(errors), np.median(errors), np.percentile(errors, 99), max(errors)]
    assert [scores["rel_l2"][name] for name in ("mean", "median", "p99", "max")] == pytest.approx(
        expected, rel=1e-4
    )
    assert (scores["count"], scores["unlabelled"]) == (1000, 0)
    assert scores["rel_l2"]["mean"] < 2e-3


def test_altered_file_is_refused(trained, tmp_path):
    graph = shutil.copytree(trained["path"], tmp_path / "model") / "model.onnx"
    graph.write_bytes(graph.read_bytes()[:-1])
    with pytest.raises(pf.InputError, match=r"model\.onnx is not the file"):
        pf.load(graph.parent)
