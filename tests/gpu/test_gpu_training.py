from dataclasses import replace

import pytest
import torch

from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge._src.surrogates.training import loop as training
from psiforge._src.surrogates.training import replay
from psiforge._src.surrogates.training.recipe import Recipe
from tests.helpers import config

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
