"""A network's weights as a model's files."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

import safetensors.torch
import torch

from psiforge._base.arrays import Floats
from psiforge._src.deploy.format.card import Card
from psiforge._src.deploy.format.definition import on_cpu
from psiforge._src.deploy.format.files import ANSWERS, WEIGHTS, ModelFiles
from psiforge._src.deploy.format.reference_outputs import (
    BUILD_CASES,
    STORED_CASES,
    ReferenceOutputs,
)
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.targets import DEFAULT_TARGET
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.problems.problem import CaseSet
from psiforge._src.surrogates.checks.evidence import Evidence
from psiforge._src.surrogates.evaluation.derived import derived_errors
from psiforge._src.surrogates.models import ARCHITECTURES, architecture_name
from psiforge._src.surrogates.models.surrogate import ModelConfig, Surrogate, parameter_count
from psiforge._src.surrogates.models.user_classes import check_architecture, fingerprint
from psiforge._src.surrogates.training.recipe import Recipe

DERIVED_CASES = 100

_SCORED_TRAINING_CASES = 5_000


def package(
    surrogate: Surrogate, recipe: Recipe, data: CaseSet, facts: dict[str, Any]
) -> ModelFiles:
    """The files of a model of that data, with a checked ONNX graph. `facts` go on the card."""
    config, spec = surrogate.config, surrogate.spec
    card = {
        "psiforge": version("psiforge"),
        "problem": spec.problem.name,
        "task": config.task.name,
        "architecture": architecture_name(config.architecture),
        "code": None,
        "width": config.width,
        "parameter_count": parameter_count(surrogate),
        "recipe": {"name": recipe.name} | asdict(recipe),
        **{name: getattr(spec, name) for name in ("inputs", "fixed", "trained_range", "grid")},
    }
    examples = config.task.rows(spec, cases := data.examples(BUILD_CASES))
    outputs = ReferenceOutputs.of(on_cpu(surrogate).results, examples[:STORED_CASES], spec)
    content = {
        WEIGHTS: safetensors.torch.save(surrogate.state_dict()),
        ANSWERS: outputs.to_bytes(examples, cases=cases.values),
    }
    files = ModelFiles(Card.of(card | facts), content)
    return DEFAULT_TARGET.export(files, lambda: surrogate, "float32")


def scored_model(
    config: ModelConfig,
    state: dict[str, Any],
    recipe: Recipe,
    dataset: Dataset,
    facts: dict[str, Any],
) -> Model:
    """The model of a training's final state, with its history and its scores on each split."""
    surrogate = config.build(state["weights"])
    network = on_cpu(surrogate)
    surrogate.check.calibrate(Evidence(config.spec, config.task, network, dataset, recipe.subset))
    model = Model(package(surrogate, recipe, dataset, facts))
    trained = min(recipe.subset or _SCORED_TRAINING_CASES, _SCORED_TRAINING_CASES)
    model.card.scores = {
        split: model.score(dataset, split, trained if split == "train" else None)
        for split in dataset.summary().splits
    }
    labelled = islice(_labelled(dataset, "validation"), DERIVED_CASES)
    predict = partial(model.predict, tolerance=None)
    model.card.derived_errors = derived_errors(predict, dataset.problem, labelled)
    model.card.history = state["history"]
    return model


def _labelled(dataset: Dataset, split: str) -> Iterator[tuple[Case, Floats]]:
    for cases, psi in dataset.read(split):
        yield from zip(cases, psi, strict=True)


def checked_fingerprint(config: ModelConfig, data: CaseSet) -> str | None:
    """The fingerprint of a user's own class, which is refused unless it trains and exports."""
    if architecture_name(config.architecture) in ARCHITECTURES:
        return None
    surrogate = config.initial(seed=0).eval()
    check_architecture(surrogate)
    untrained(config, data)
    return fingerprint(surrogate)


def untrained(config: ModelConfig, data: CaseSet) -> ModelFiles:
    """A model with random weights, which takes as long to run as a trained one."""
    surrogate, random = config.initial(0).eval(), torch.Generator().manual_seed(0)
    for weights in surrogate.parameters():  # some start at zero, which would hide the others
        weights.data += 0.01 * torch.randn(weights.shape, generator=random)
    facts = {"dataset": data.problem.stored()}
    return package(surrogate, Recipe.of("", 1, encoding=config.encoding), data, facts)
