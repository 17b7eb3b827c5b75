"""Models that reconstruct the flux from a machine's sensors."""

import pickle
import runpy
from copy import replace

import numpy as np
import pytest
import torch

import psiforge as pf
from benchmarks.sensor_surrogates import faulty_rows, linear_fit, with_dead_sensors
from psiforge._base.storage.location import Location
from psiforge._src.deploy.outputs.selection import Selection
from psiforge._src.deploy.registry.versions import register
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.deploy.targets.tensorrt_export import build_engine, choose_library
from psiforge._src.factory.dataset.space import Space
from psiforge._src.surrogates.encodings.completion import Completion
from psiforge._src.surrogates.inputs.noise import with_noise
from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge._src.surrogates.tasks import find_task
from psiforge._src.tune.job import Networks
from psiforge._src.tune.study import Study
from tests.c_programs import abuse, build, call, need
from tests.discharges import discharge, write_table
from tests.helpers import ROOT, distance, example
from tests.machine_models import finished_loop, request, small_dataset, small_model

MACHINE, TASK = pf.Machine.example(), "reconstruction"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    cases = Space.of_machine(MACHINE).draw(1500, 0)
    return small_dataset(tmp_path_factory.mktemp("machine") / "coils", cases)


@pytest.fixture(scope="module")
def model(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    small_model(data, task=TASK, epochs=25).files.write(Location.of(folder))
    return pf.load(folder)


@pytest.fixture(scope="module")
def labelled(model, data):
    """The test cases, their noisy measurements and their fields."""
    cases, labels = next(data.read("test"))
    return cases, with_noise(MACHINE, model.inputs(cases), np.random.default_rng(0)), labels


@pytest.fixture(scope="module")
def truth():
    return pf.solve(pf.FreeBoundaryCase.example())


def test_dead_channels_get_their_conditional_means():
    random = torch.Generator().manual_seed(0)
    rows = 30 * torch.randn(500, 8, generator=random) @ torch.randn(8, 40, generator=random)
    completion = Completion(40, 8)
    completion.fit(rows, torch.ones(40))
    dead = torch.arange(40) % 5 == 0
    covariance = (rows.T @ rows / len(rows) + torch.eye(40)).double()
    given = 1e6 * (rows[:9] + torch.randn(9, 40, generator=random))
    filled, weights = (
        given.clone(),
        covariance[~dead][:, ~dead].inverse() @ covariance[~dead][:, dead],
    )
    filled[:, dead] = (given[:, ~dead].double() @ weights).float()
    assert distance(completion(torch.where(dead, np.nan, given)), completion(filled)) < 2e-4


def test_it_beats_its_linear_fit_and_outlives_dead_sensors(model, data, labelled):
    cases, rows, labels = labelled

    def boundary(psi):
        return np.median(data.problem.errors(cases, psi, labels)[1])

    whole = boundary(model.runtime(rows)[0])
    assert whole < 0.9 * boundary(linear_fit(model)(rows))
    assert whole == pytest.approx(model.card.scores["test"].boundary.median, rel=0.3)
    assert 1e-3 < whole < 6e-3
    for name, given in with_dead_sensors(MACHINE, rows):
        assert boundary(model.runtime(given)[0]) < whole + (1e-3 if "five" in name else 2e-3)
        assert model.flux(given).ok.mean() > 0.9


def test_examples_keep_their_signals_so_that_none_is_solved_again(data):
    cases, _ = next(data.read("train"))
    np.testing.assert_array_equal(data.examples(9).known["probes"], cases.known["probes"][:9])


def test_flux_scales_with_the_signals_and_needs_no_rogowski_coil(model, truth):
    rows = np.array([1, -0.5, 1])[:, None] * truth.signals().values
    rows[2, 0] = np.nan
    batch = model.flux(rows)
    assert batch.ok.all()
    assert distance(batch.psi[1], -0.5 * batch.psi[0]) < 1e-5
    assert distance(batch.psi[2], batch.psi[0]) < 5e-3
    assert pickle.loads(pickle.dumps(batch))[1:].R_axis == pytest.approx(truth.R_axis, abs=0.02)


def test_flag_catches_what_the_flux_does_not_explain(model, labelled):
    rows = labelled[1]
    assert model.flux(rows).ok.mean() > 0.95
    for name, given in faulty_rows(MACHINE, rows):
        assert model.flux(given).ok.mean() < 0.35, name
    hopeless = np.array([0, np.nan, np.inf, 1e-6])[:, None] * rows[0]
    batch = model.flux(hopeless)
    assert set(batch.status) == {"unexplained"}
    assert np.isnan(batch.psi).all()
    with pytest.raises(pf.InputError, match="Call predict"):
        batch[0]


def test_a_discharge_is_answered_by_the_network_where_it_can(model, tmp_path):
    shot = write_table(tmp_path / "shot.csv", discharge())
    result = pf.reconstruct_file(shot, "example", tmp_path / "out.csv", model=model)
    assert (result.statuses, result.sources) == ({"no plasma": 1, "ok": 3}, {"surrogate": 3})


def test_predict_hands_flagged_times_to_the_solver(model, truth):
    good = replace(truth.signals(), F_vacuum=3.4)
    worst = int(abs(good.probes).argmax())
    stuck = replace(good, probes=np.where(np.arange(len(good.probes)) == worst, 0, good.probes))
    answer, solved = model.predict(good), model.predict(stuck)
    assert (answer.source, solved.source) == ("surrogate", "solver")
    assert answer.q(0.95) == pytest.approx(truth.q(0.95), rel=0.05)
    assert solved.faulty == (MACHINE.probes.names[worst],)
    assert solved.Z_axis == pytest.approx(truth.Z_axis, abs=5e-3)
    assert model.predict(stuck, None).source == "surrogate"
    batch = model.predict_many(np.array([good.values, stuck.values, 0 * good.values]))
    assert batch.source.tolist() == ["surrogate", "solver", "solver"]
    assert batch.status.tolist() == ["ok", "ok", "no plasma"]
    assert batch.psi.shape[1:] == model.grid


def test_what_it_cannot_take_is_refused(model, truth, tmp_path):
    with pytest.raises(pf.InputError, match="psiforge reconstruct as --model"):
        pf.predict_file(model, ROOT / "examples" / "case.toml", tmp_path / "out.parquet")
    content = MACHINE.to_dict()
    content["probes"][0]["Z"] += 0.01
    other = replace(truth.signals(), machine=pf.Machine.from_dict(content))
    for method in (model.predict, model.flux, model.predict_many):
        with pytest.raises(pf.InputError, match="sensors differ"):
            method(other)
    with pytest.raises(pf.InputError, match="takes Measurements, not a Case"):
        model.predict(example())
    with pytest.raises(pf.InputError, match="must have 2 × 82"):
        model.flux(np.ones((2, 80)))
    blind = pf.Machine.from_dict(content | {"probes": [], "flux_loops": []})
    for space, message in (
        (Space.load("iid"), "generate MACHINE"),
        (Space.of_machine(blind), "has 0 flux"),
    ):
        with pytest.raises(pf.InputError, match=message):
            find_task(TASK).encodings(space.problem)


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name != "spectral"])
def test_each_architecture_trains_on_it(data, name):
    asked = request(name, data, 3000, epochs=2, batch_size=64, task=TASK, subset=256)
    assert finished_loop(asked).history[-1]["validation_error"] < 0.1


def test_other_targets_and_torch_give_the_same(model, labelled):
    assert TARGETS["torchscript"].build(model.files).card["torchscript"].verified
    rows = dict(with_dead_sensors(MACHINE, labelled[1][:5]))["five dead at random"]
    assert distance(model.torch().flux(rows).numpy(), model.runtime(rows)[0]) < 1e-5


def test_tensorrt_builds_its_graph(tensorrt, model):
    assert build_engine(choose_library(), model.files.content["model.onnx"], "sensors")


def test_it_is_registered_compared_and_searched(model, data, tmp_path):
    uri = register(model, data).uri
    assert uri.startswith("models:/coils-spectral-reconstruction/")
    (scored,) = pf.compare([uri], data, tmp_path / "report.html").models
    assert scored.scores["coils"].boundary == pytest.approx(model.card.scores["test"].boundary)
    study = Study.load("search", data=data, task=TASK)
    assert study.to_dict() != Study.load("search", data=data).to_dict()
    assert Networks(study).config("spectral", None, "sensors").spec.inputs == model.card.inputs


SHAPE = "boundary,x_points,q95,li3,beta_p"


def test_flux_gives_a_reconstructions_shape_and_scalars(model, truth):
    signals = replace(truth.signals(), Ip=np.nan, F_vacuum=3.4)
    found, right = model.flux(signals, outputs=SHAPE), pf.solve(replace(truth.case, F_vacuum=3.4))
    assert found.ok.all()
    assert np.linalg.norm(found.x_points[0, 0] - truth.x_points[0]) < 0.03
    assert [found.q95[0], found.li3[0]] == pytest.approx([right.q(0.95), right.li3], rel=0.1)
    with pytest.raises(pf.InputError, match="case 0 has no F_vacuum"):
        model.flux(replace(signals, F_vacuum=None), outputs=SHAPE)


def test_loop_in_c_holds_the_last_good_shape_when_the_flag_drops(model, tmp_path, monkeypatch):
    need("cc")
    monkeypatch.setenv("CC", "no-such-compiler")  # the selftest checks it below
    files = TARGETS["c"].build(model.files, selection=Selection.of(SHAPE, None, False))
    files.write(Location.of(tmp_path))
    assert files.card.output_errors["boundary"]["median"] < 0.02
    abuse("clang", tmp_path, tmp_path)

    monkeypatch.setattr("sys.argv", ["discharge.py", str(tmp_path / "discharge.csv")])
    made = runpy.run_path(str(ROOT / "examples/discharge.py"))
    loop = build("cc", tmp_path, "-O1", "-I.", "model.c", ROOT / "examples/control_loop.c")
    rows = np.loadtxt(call(tmp_path, loop, "discharge.csv").splitlines()[1:], delimiter=",")
    flags, shapes, glitch = rows[:, 1] == 1, rows[:, 2:], made["GLITCH"]
    assert not flags[glitch].any()
    assert flags.mean() > 0.95
    assert (shapes[1:][~flags[1:]] == shapes[:-1][~flags[1:]]).all()
    assert abs(shapes[:, 1:3] - made["solved"].x_points[:, 0])[flags].max() < 0.04
