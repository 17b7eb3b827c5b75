"""A network's weights as a model's files."""

from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import Any

import safetensors.torch
import torch

from psiforge._src.deploy.format.definition import on_cpu
from psiforge._src.deploy.format.files import ANSWERS, WEIGHTS, ModelFiles
from psiforge._src.deploy.format.reference_outputs import STORED_CASES, ReferenceOutputs
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.targets.artifacts import with_graph
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.sampling import draw_cases
from psiforge._src.factory.dataset.space import Space
from psiforge._src.surrogates.evaluation.derived import derived_errors
from psiforge._src.surrogates.models import ARCHITECTURES, architecture_name
from psiforge._src.surrogates.models.surrogate import ModelConfig, Surrogate, parameter_count
from psiforge._src.surrogates.models.user_classes import check_architecture, fingerprint
from psiforge._src.surrogates.training.recipe import Recipe

_SCORED_TRAINING_CASES, _DERIVED_CASES = 5_000, 100


def package(surrogate: Surrogate, recipe: Recipe, facts: dict[str, Any]) -> ModelFiles:
    """With a checked ONNX graph. `facts` go on the card, and must describe the `dataset`."""
    config, space = surrogate.config, Space.from_dict(facts["dataset"]["space"])
    card = {
        "psiforge": version("psiforge"),
        "architecture": architecture_name(config.architecture),
        "code": None,  # a fingerprint, for a class of the user's own
        "width": config.width,
        "parameter_count": parameter_count(surrogate),
        "recipe": {"name": recipe.name} | asdict(recipe),
        **asdict(config.spec),
    }
    answers = ReferenceOutputs.of(on_cpu(surrogate).results, space, config.spec, STORED_CASES)
    content = {WEIGHTS: safetensors.torch.save(surrogate.state_dict()), ANSWERS: answers.to_bytes()}
    return with_graph(ModelFiles(card | facts, content), surrogate)


def scored_model(
    config: ModelConfig,
    state: dict[str, Any],
    recipe: Recipe,
    dataset: Dataset,
    facts: dict[str, Any],
) -> Model:
    """From the final state of a training, with its history and its scores on each split."""
    model = Model(package(config.build(state["weights"]), recipe, facts))
    trained = min(recipe.subset or _SCORED_TRAINING_CASES, _SCORED_TRAINING_CASES)
    model.card["scores"] = {
        split: model.score(dataset, split, trained if split == "train" else None)
        for split in dataset.summary()["splits"]
    }
    model.card["derived_errors"] = score_derived(model)
    model.card["history"] = state["history"]
    return model


def score_derived(model: Model) -> dict[str, object]:
    """On fresh cases of the trained space."""
    cases = draw_cases(model.files.space, _DERIVED_CASES, model.card["dataset"]["seed"] + 1)
    return derived_errors(partial(model.predict, tolerance=None), cases)


def checked_fingerprint(config: ModelConfig, space: Space) -> str | None:
    """The fingerprint of a user's own class, which is refused unless it trains and exports."""
    if architecture_name(config.architecture) in ARCHITECTURES:
        return None
    surrogate = config.initial(seed=0).eval()
    check_architecture(surrogate)
    untrained(config, space)
    return fingerprint(surrogate)


def untrained(config: ModelConfig, space: Space) -> ModelFiles:
    """A model with random weights, which takes as long to run as a trained one."""
    surrogate, random = config.initial(0).eval(), torch.Generator().manual_seed(0)
    for weights in surrogate.parameters():  # some start at zero, which would hide the others
        weights.data += 0.01 * torch.randn(weights.shape, generator=random)
    recipe = Recipe.of("", 1, encoding=config.encoding)
    return package(surrogate, recipe, {"dataset": {"space": space.to_dict()}})
