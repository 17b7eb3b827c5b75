"""Training a shipped model anew, on a GPU if there is one. It needs no Ray or MLflow."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from psiforge._base.progress import progress_bar
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.packaging import DERIVED_CASES, package
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.shipped import FOLDERS
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.generate import generate_dataset
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.dataset.splits import SPLITS, split_of
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.solver.settings import DEFAULT_GRID
from psiforge._src.factory.solver.solve import solve_many
from psiforge._src.surrogates.evaluation.derived import derived_errors
from psiforge._src.surrogates.evaluation.metrics import Score, SplitErrors, case_errors
from psiforge._src.surrogates.models.surrogate import ModelConfig
from psiforge._src.surrogates.training.checkpoint import load_state, save_state
from psiforge._src.surrogates.training.loop import Customisation, Training
from psiforge._src.surrogates.training.recipe import Recipe

_WINDOW_BYTES = 4 << 30  # so that all the cases stay on the device
_SCORED_CASES, _FRESH_SEED = 5_000, 2027


def dataset_in(folder: Path, plan: DatasetConfig) -> Dataset:
    return generate_dataset(plan, Location.of(folder), without_ray=True)


def stage(
    folder: Path,
    config: ModelConfig,
    recipe: Recipe,
    data: Callable[[], Dataset],
    earlier: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Train, unless the folder already has the result."""
    file = Location.of(folder / "state.safetensors")
    if not file.is_file():
        dataset, device = data(), torch.device("cuda" if torch.cuda.is_available() else "cpu")
        torch.set_flush_denormal(True)  # a CPU is many times slower on such tiny numbers
        custom = Customisation(earlier["weights"] if earlier else None)
        training = Training(config, recipe, dataset, device, _WINDOW_BYTES, custom=custom)
        with progress_bar("Training", recipe.epochs, "epochs") as bar:
            for entry in training.epochs():
                bar.set_postfix_str(f"validation error {entry['validation_error']:.4%}", False)
                bar.update()
        facts = {"workers": 1, "device": device.type, "dataset": dataset.identity}
        weights = training.state()["weights"]
        result = {"weights": weights, "facts": facts, "history": training.history}
        save_state(result, file)
    return load_state(file)


def scored_cases(plan: DatasetConfig, name: str) -> CaseTable:
    """The start of one of the training data's splits, or a fresh draw of another space."""
    if name not in SPLITS:
        return Space.load(name).draw(_SCORED_CASES, _FRESH_SEED)
    ids = np.flatnonzero(split_of(plan.source.splits, plan.count, np.arange(plan.count)) == name)
    return plan.source.take(plan.count, plan.seed, ids[:_SCORED_CASES])[1]


def score(model: Model, plan: DatasetConfig, name: str) -> Score:
    cases = scored_cases(plan, name)
    labels = solve_many(cases, tolerance=plan.settings.tolerance)
    errors = case_errors(model.predict_many(cases, None).psi, labels.psi)[:, labels.ok]
    return SplitErrors(name, cases[labels.ok], errors[None], int((~labels.ok).sum())).summary(0)


def ship(
    name: str,
    config: ModelConfig,
    recipe: Recipe,
    result: dict[str, Any],
    plan: DatasetConfig,
    other_spaces: tuple[str, ...] = (),
) -> None:
    """The lean encoding knows no grid, so a coarse one can train a model for the default one."""
    space = plan.source
    assert isinstance(space, Space)
    config = replace(config, spec=replace(config.spec, grid=list(DEFAULT_GRID)))
    files = package(config.build(result["weights"]), recipe, space, result["facts"])
    model = Model(files)
    files.card.scores = {part: score(model, plan, part) for part in (*SPLITS, *other_spaces)}
    fresh = space.draw(DERIVED_CASES, plan.seed + 1)
    labelled = zip(fresh, solve_many(fresh).psi, strict=True)
    predict = partial(model.predict, tolerance=None)
    files.card.derived_errors = derived_errors(predict, space.problem, labelled)
    files.card.history = result["history"]
    files.write(Location.of(FOLDERS[name]))
    for part, scores in files.card.scores.items():
        print(f"{part}: mean relative L2 {scores.rel_l2.mean:.4%}")
