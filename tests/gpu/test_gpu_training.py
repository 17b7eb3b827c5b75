import runpy
from dataclasses import replace

import pytest
import torch

import psiforge as pf
from psiforge._src.deploy.format.packaging import scored_model
from psiforge._src.deploy.training_request import TrainingRequest
from psiforge._src.factory.dataset.space import Space
from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge._src.surrogates.training import loop as training
from psiforge._src.surrogates.training import replay
from psiforge._src.surrogates.training.recipe import Recipe
from tests.helpers import ROOT, config, example

pytestmark = pytest.mark.gpu


def losses(model, recipe, cases):
    loop = training.Training(model, recipe, cases, torch.device("cuda"))
    return [entry["validation_loss"] for entry in loop.epochs()], loop


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_loop_learns_as_a_cuda_graph(cases, name):
    history, loop = losses(config(name), Recipe.of(name, 3000, epochs=20), cases)
    assert history[-1] < 6e-3
    assert loop._gradient._graph
    assert loop._optimiser._directions._graph


@pytest.mark.parametrize("optimiser", ["soap", "adam"])
def test_replayed_steps_equal_plain_ones(cases, optimiser, monkeypatch):
    model, recipe = (
        config("spectral"),
        Recipe.of("spectral", 3000, optimiser=optimiser, epochs=3),
    )
    replayed, _ = losses(model, recipe, cases)
    monkeypatch.setattr(replay, "record", lambda work: None)
    assert losses(model, recipe, cases)[0] == pytest.approx(replayed, rel=1e-3)


def test_compiled_loop_learns(cases, monkeypatch):
    monkeypatch.setattr(training, "_STEPS_WORTH_COMPILING", 0)
    history, _ = losses(config("spectral"), Recipe.of("spectral", 3000, epochs=20), cases)
    assert history[-1] < 4e-3


def test_network_that_cannot_be_recorded_still_learns(cases):
    model = config("spectral")

    class Waiting(model.architecture):
        def forward(self, features, coordinates):
            return super().forward(features, coordinates) * features.new_ones(()).item()

    recipe = Recipe.of("spectral", 3000, epochs=20)
    history, loop = losses(replace(model, architecture=Waiting), recipe, cases)
    assert (history[-1] < 4e-3, loop._gradient._graph) == (True, None)


def test_running_mean_is_validated_beside_the_replayed_steps(cases):
    model, recipe = config("spectral"), Recipe.of("spectral", 3000, epochs=6)
    plain, _ = losses(model, recipe, cases)
    loop = training.Training(model, recipe, cases, torch.device("cuda"))
    averaged = [entry["validation_loss"] for entry in loop.epochs(use_ema=True)]
    assert averaged[-1] == pytest.approx(plain[-1], rel=1e-2)
    assert averaged[2] < plain[2]


def test_own_maps_are_fine_tuned_with_a_users_loss_and_checked_on_the_gpu(gpu):
    given = Space.load("iid").draw(1500, 1)
    data = pf.Dataset.from_arrays(given, 1.03 * pf.solve_many(given, (65, 65), 1e-4).psi)
    loss = runpy.run_path(str(ROOT / "examples" / "mypackage" / "losses.py"))["with_residual"]
    settings = {"encoding": None, "learning_rate": None, "epochs": 40}
    asked = TrainingRequest("spectral", data, "forward", "tuned", settings, None, "wide", loss)
    loop = training.Training(
        asked.config, asked.recipe, data, torch.device("cuda"), custom=asked.customisation()
    )
    list(loop.epochs())
    model = scored_model(asked.config, loop.state(), asked.recipe, data, asked.facts())
    assert model.card.scores["test"].rel_l2.mean < 1e-3
    batch = pf.Model(model.files, "cuda").predict_many([example(), example(kappa=2.8)])
    assert batch.status.tolist() == ["ok", "out of range"]
