"""Models of a machine's free boundaries, from training to the registry."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

import psiforge as pf
from benchmarks.free_surrogates import changed_currents, response_errors, solver_figures
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.packaging import checked_fingerprint
from psiforge._src.deploy.plasma_shape import ShapeNear
from psiforge._src.deploy.registry.versions import register
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.deploy.targets.tensorrt_export import build_engine, choose_library
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.io.machine_cases import case_document
from psiforge._src.factory.problems.plasma_shapes import TOPOLOGIES
from psiforge._src.surrogates.encodings.interpolation import interpolate
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge._src.tune.job import Networks
from psiforge._src.tune.study import Study
from psiforge.cli.summaries import SUMMARIES
from tests.helpers import ROOT, distance, example
from tests.machine_models import GRID, finished_loop, request, small_dataset, small_model


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return small_dataset(tmp_path_factory.mktemp("machine") / "coils")


@pytest.fixture(scope="module")
def model(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    small_model(data).files.write(Location.of(folder))
    return pf.load(folder)


@pytest.fixture(scope="module")
def cases(data):
    return next(data.read("test"))[0]


@pytest.fixture(scope="module")
def case(model, cases):
    """The test case that the model is surest of."""
    return replace(cases[int(np.nanargmin(model.flux(cases).error_estimate))], F_vacuum=3.4)


def test_scores_hold_the_error_of_the_boundary(model, data):
    score = pf.evaluate(model, data)
    assert score.rel_l2.median < 4e-3
    assert 1e-4 < score.boundary.median < 4e-3
    assert score.rel_l2.median < score.in_plasma.median < 2e-2
    assert "boundary [mm]" in SUMMARIES["evaluate"](score)
    assert model.card.derived_errors["q_95"]["median"] < 0.03


def test_errors_of_a_map_that_is_moved_by_one_row(data, cases):
    solved = pf.solve_many(cases, (65, 257))
    diverted = solved.ok & (solved.topology == "single null")
    psi, step = solved.psi[diverted], solved.Z[0, 1] - solved.Z[0, 0]
    moved = np.concatenate([psi[:, :, :1], psi[:, :, :-1]], axis=2)
    largest, distances = data.problem.errors(cases[diverted], moved, psi)
    # A boundary that moves up lies from itself by its width twice over, divided by its length.
    assert np.median(distances) == pytest.approx(0.45 * step, rel=0.15)
    assert 0.01 < np.median(largest) < 0.05
    assert np.max(data.problem.errors(cases[diverted], psi, psi)) < 1e-9


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name != "spectral"])
def test_each_architecture_trains_on_it(data, name):
    history = finished_loop(request(name, data, 3000, epochs=2, batch_size=32)).history
    assert history[-1]["validation_loss"] < history[0]["validation_loss"] < 0.5


def test_flux_scales_exactly_with_all_the_currents(model, case):
    currents = {name: -0.5 * each for name, each in case.currents.items()}
    mirrored = replace(case, currents=currents, Ip=-0.5 * case.Ip)
    batch = model.flux([case, mirrored])
    assert batch.ok.all()
    assert distance(batch.psi[1], -0.5 * batch.psi[0]) < 1e-5


def test_flag_accepts_few_wrong_maps_and_no_currents_without_a_plasma(model, cases):
    accepted, wrong = {}, 0
    for name, table in changed_currents(cases):
        answers = model.flux(table)
        accepted[name] = answers.ok.sum()
        solved = pf.solve_many(table[answers.ok], GRID, 5e-3)
        wrong += np.sum(~(relative_l2(answers.psi[answers.ok], solved.psi) <= 5e-3))
    assert accepted["as they are"] > 0.3 * len(cases)
    assert wrong <= 0.1 * sum(accepted.values())
    assert accepted["reversed"] + accepted["none"] + accepted["all 30% weaker"] == 0
    rows = np.tile(model.inputs(cases[:1]), (3, 1))
    rows[0, 0], rows[1, 3], rows[2, -130:] = 0, np.nan, 0
    assert model.flux(rows).status.tolist() == ["out of range", "out of range", "inaccurate"]


def test_predict_falls_back_on_the_solver(model, case):
    right, none = pf.solve(case, GRID), replace(case, currents=dict.fromkeys(case.currents, 0))
    guarded, alone = model.predict(case), model.predict(case, None)
    assert guarded.source == alone.source == "surrogate"
    np.testing.assert_array_equal(guarded.psi, alone.psi)
    assert pickle.loads(pickle.dumps(guarded)).q(0.95) == right.q(0.95) != alone.q(0.95)
    assert guarded.psi_boundary == right.psi_boundary
    assert alone.R_axis == pytest.approx(right.R_axis, abs=5e-3)
    assert model.predict(case, 1e-4).source == "solver"
    with pytest.raises(pf.SolveError):
        model.predict(none)
    batch = model.predict_many([case, none])
    assert batch.ok.tolist() == [True, False]
    assert batch[batch.ok].psi_boundary[0] == pytest.approx(right.psi_boundary, rel=1e-4)


@pytest.mark.parametrize("tolerance", [5e-3, None])
def test_file_of_results_has_the_plasma_and_the_signals(model, case, tolerance, tmp_path):
    (Location.of(tmp_path) / "case.json").write_json(case_document(case, "example"))
    result = pf.predict_file(model, tmp_path / "case.json", tmp_path / "out.parquet", tolerance)
    (row,), right = pq.read_table(tmp_path / "out.parquet").to_pylist(), pf.solve(case)
    assert result.sources == {"surrogate": 1}
    assert row["R_axis"] == pytest.approx(right.R_axis, abs=5e-3)
    assert distance(np.array(row["probes"]), right.signals().probes) < 0.01


def test_cases_of_another_kind_or_machine_are_refused(model, case, data):
    content = case.machine.to_dict()
    content["limiter"]["R"][0] += 0.01
    other = replace(case, machine=pf.Machine.from_dict(content))
    assert model.machine == case.machine
    for call in (model.predict, model.flux, model.predict_many, model.torch().response):
        with pytest.raises(pf.InputError, match="coils, limiter or sensors differ"):
            call(other)
    with pytest.raises(pf.InputError, match="was given a fixed boundary"):
        model.predict(example())
    with pytest.raises(pf.InputError, match="takes only fixed boundaries"):
        pf.evaluate("wide", data)


def test_interpolation_is_exact_for_polynomials_with_their_derivatives():
    def field(x, y):
        return x**5 * y**2 - y**4

    lines = torch.linspace(-1, 1, 9, dtype=torch.float64), torch.linspace(-1, 1, 12).double()
    x, y = torch.tensor([[[-1, 0.33, 0.99]], [[0.1, -0.97, 1]]], dtype=torch.float64)
    grid = field(lines[0][:, None], lines[1])[None]
    np.testing.assert_allclose(interpolate(grid, x, y), field(x, y), atol=1e-5)
    np.testing.assert_allclose(interpolate(grid, x, y, (1, 1)), 10 * x**4 * y, atol=1e-4)


@pytest.mark.parametrize(("topology", "Ip"), [("limited", 6e5), ("lower_null", -6e5)])
def test_shapes_derivatives_are_those_of_finite_differences(topology, Ip):
    others = dict.fromkeys(TOPOLOGIES, 0) | {topology: 1, "Ip": Ip}
    solved = pf.solve_many(Space.of_machine(pf.Machine.example(), others).draw(4, 0))
    eq = solved[solved.ok & (solved.limited == (topology == "limited"))][0]
    points = np.array([[2.4, 0.0], [2.2, 1.0], [1.0, -0.8], [1.3, -1.4]])
    change = 2e-3 * (eq.psi_axis - eq.psi_boundary) * np.cos(2 * eq.R[:, None] + 1.5 * eq.Z)
    maps = [
        pf.FreeBoundaryEquilibrium(eq.case, eq.psi + np.float32(k * change), 0, "")
        for k in (0, 1, -1)
    ]
    given = (torch.tensor(eq.psi).double(),), (torch.tensor(2 * change),)
    slopes = torch.func.jvp(ShapeNear(maps[0], points), *given)[1]
    above, below = (solver_figures(each, points) for each in maps[1:])
    assert distance(slopes.axis.numpy(), above["axis"] - below["axis"]) < 0.02
    assert distance(slopes.gaps.numpy(), above["gaps"] - below["gaps"]) < 0.02
    assert slopes.psi_boundary == pytest.approx(maps[1].psi_boundary - maps[2].psi_boundary, 0.02)
    if not eq.limited:
        assert distance(slopes.x_points[0].numpy(), above["x_points"] - below["x_points"]) < 0.02


def test_torch_module_agrees_with_itself(model, case):
    module, row, points = model.torch(), model.inputs(case)[0].astype(np.float64), [[2.3, 0.1]]
    response = module.response(case, points)
    given = torch.tensor(row, requires_grad=True)
    module.shape(given, points).gaps[0].backward()
    np.testing.assert_allclose(given.grad[1:][: len(response.circuits)], response.gaps[:, 0], 1e-4)
    R, Z = model.machine.box.lines(*GRID)
    np.testing.assert_allclose(module(row, R[:, None], Z)[1:-1, 1:-1], module.flux(row)[1:-1, 1:-1])
    assert module(row, 10.0, 0.0).isnan()


def test_response_is_near_the_solvers_and_refused_for_a_flagged_case(model, case):
    errors = list(response_errors(model, case))
    for name in ("psi", "gaps"):
        assert np.median([each[name] for each in errors]) < 0.15  # of so small a model
    with pytest.raises(pf.InputError, match="would mislead"):
        model.torch().response(copy.replace(case, Ip=3 * case.Ip))


def test_torchscript_reproduces_it(model):
    assert TARGETS["torchscript"].build(model.files).card["torchscript"].verified


def test_tensorrt_builds_its_graph(tensorrt, model):
    assert build_engine(choose_library(), model.files.content["model.onnx"], "machine")


def test_it_is_registered_and_compared(model, data, tmp_path):
    uri = register(model, data).uri
    assert uri.startswith("models:/coils-spectral/")
    result = pf.compare([uri, "wide"], data, tmp_path / "report.html")
    ours, wide = result.models
    assert ours.scores["coils"].boundary == pytest.approx(model.card.scores["test"].boundary)
    assert "only fixed boundaries" in wide.unscored["coils"]
    assert result.flags == result.notes == []
    page = (tmp_path / "report.html").read_text()
    assert "distance from the boundary" in page
    assert "PF1U\N{NO-BREAK SPACE}/\N{NO-BREAK SPACE}Ip" in page


def test_training_may_start_from_it_with_a_loss_of_ones_own(model, data):
    def weighted(predicted, label, context):
        return (context.R * (predicted - label).abs()).mean((1, 2))

    asked = request("spectral", data, None, model, weighted, epochs=1, learning_rate=1e-4)
    assert "weighted" in asked.plan["loss"]
    assert finished_loop(asked).history[0]["validation_error"] < 0.01


def test_network_of_ones_own_is_checked_and_exported(data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    assert checked_fingerprint(request("mypackage:Net", data).config, data)


def test_search_takes_the_encoding_of_its_data(data):
    study = Study.load("search", data=data)
    assert study.ranges["encoding"] == ["machine"]
    assert Networks(study).config("spectral", None, "machine").spec.machine == pf.Machine.example()
