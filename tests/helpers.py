import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch

import psiforge as pf
from psiforge._src.deploy.format import packaging
from psiforge._src.deploy.format.files import WEIGHTS, ModelFiles
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.models import find_architecture
from psiforge._src.surrogates.models.surrogate import ModelConfig
from psiforge._src.surrogates.training.loop import Training
from psiforge._src.surrogates.training.recipe import Recipe

ROOT = Path(__file__).parent.parent
SMALL_GRID = (33, 41)
PEAKED = [1, 0.3, 1.7, 0.3, 1e6, 1, 12, 1, 12]  # in the range of wide, which is far off there
TRAINED = {"epochs": 50, "batch_size": 128, "learning_rate": 6e-3, "parameters": 30_000}


def example(**changes):
    return pf.Case.parametric(**EXAMPLE | changes)


def config(architecture, encoding="tuned", budget=None, space=None, grid=SMALL_GRID):
    spec = InputSpec.of(space or Space.load("iid"), grid, encoding)
    return ModelConfig.for_budget(find_architecture(architecture), budget, encoding, spec)


def distance(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


def python(*arguments, **options):
    """Run a new interpreter, which must succeed, and return what it prints."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def command_json(*arguments, **options):
    return json.loads(python("-m", "psiforge", *arguments, "--json", **options))


@cache
def untrained(architecture, encoding="tuned"):
    return packaging.untrained(config(architecture, encoding), Space.load("iid"))


def as_new_version(model, label, card=None):
    """The same graph, which the registry takes for another model, by its weights' hash."""
    weights = model.files.content[WEIGHTS] + label.encode()
    return pf.Model(ModelFiles(card or model.card, model.files.content | {WEIGHTS: weights}))


def trained_without_ray(dataset, **changes):
    """A small model, for tests that need not wait for Ray Train to start."""
    recipe = Recipe.of("spectral", dataset.summary()["splits"]["train"], **changes)
    model = config("spectral", recipe.encoding, 10_000, dataset.space)
    training = Training(model, recipe, dataset, torch.device("cpu"))
    list(training.epochs())
    facts = {"workers": 1, "device": "cpu", "dataset": dataset.identity}
    return pf.Model(packaging.scored_model(model, training.state(), recipe, dataset, facts).files)
