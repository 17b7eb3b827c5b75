"""Trains the shipped model anew, on a GPU if there is one. It needs no Ray or MLflow."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from deploy.model import Model
from deploy.packaging import package
from deploy.shipped import FOLDERS
from factory.dataset.generate import generate_dataset
from factory.dataset.plan import DatasetPlan
from factory.dataset.reader import Dataset
from factory.dataset.sampling import draw_cases, split_of
from factory.dataset.space import SPLITS, Space
from factory.equilibrium.limits import EXPONENTS
from factory.equilibrium.table import CaseTable
from factory.progress import progress_bar
from factory.solver.settings import DEFAULT_GRID, LABEL_TOLERANCE, Settings
from factory.solver.solve import solve_many
from factory.storage import Location
from factory.workspace import workspace
from surrogates.checkpoint import load_state, save_state
from surrogates.domain import Domain
from surrogates.metrics import SplitErrors, case_errors
from surrogates.models.spectral import Spectral
from surrogates.recipe import Recipe
from surrogates.surrogate import Blueprint
from surrogates.training import Training

# The encoding knows no grid, so a coarse one can train a model for the default one.
_PLAN = DatasetPlan(Space.load("wide"), 400_000, 0, Settings((65, 65), LABEL_TOLERANCE))
_BLUEPRINT = Blueprint(Spectral, 128, "lean", Domain.of(_PLAN.space, _PLAN.settings.grid, "lean"))
_RECIPE = Recipe("lean", "soap", epochs=1500, batch_size=2048, learning_rate=2e-3)
# A second stage spends more of the network on the shapes and profiles that most tokamaks have.
_COMMON: dict[str, Any] = {
    "base": "wide",
    "a": [0.15, 0.55],
    "kappa": [1.0, 2.6],
    "delta": [-0.55, 0.55],
}
_COMMON |= {"beta0": [0.5, 1.0]} | {name: [1.0, 9.0] for name in EXPONENTS}
_COMMON_PLAN = replace(_PLAN, space=Space.from_dict(_COMMON), count=200_000)
_SECOND_RECIPE = replace(_RECIPE, epochs=50, batch_size=512, learning_rate=4e-4)
_WINDOW_BYTES = 4 << 30  # so that all the cases stay on the device
_SCORED_CASES, _FRESH_SEED = 5_000, 2027


def _dataset(plan: DatasetPlan, folder: Path) -> Dataset:
    return generate_dataset(plan, Location.of(folder), without_ray=True)


def _mixture(folder: Path) -> Dataset:
    """The wide cases and the common ones, as one dataset."""
    wide, common = _dataset(_PLAN, folder / "data"), _dataset(_COMMON_PLAN, folder / "common")
    shards = [
        shard | {"file": f"{Path(part.folder.path).name}/{shard['file']}"}
        for part in (wide, common)
        for shard in part.manifest["shards"]
    ]
    shards.sort(key=lambda shard: shard["sha256"])  # so that each lane gets both kinds
    count = _PLAN.count + _COMMON_PLAN.count
    return Dataset(Location.of(folder), wide.manifest | {"shards": shards, "count": count})


def _stage(
    folder: Path, recipe: Recipe, data: Callable[[], Dataset], earlier: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Train, unless the folder already has the result."""
    if not folder.is_dir():
        dataset, device = data(), torch.device("cuda" if torch.cuda.is_available() else "cpu")
        training = Training(_BLUEPRINT, recipe, dataset, device, _WINDOW_BYTES)
        if earlier:
            training.surrogate.load_state_dict(earlier["weights"])
        with progress_bar("Training", recipe.epochs, "epochs") as bar:
            for entry in training.epochs():
                bar.set_postfix_str(f"validation error {entry['validation_error']:.4%}", False)
                bar.update()
        facts = {"workers": 1, "device": device.type, "dataset": dataset.identity}
        (unfinished := folder.with_suffix(".partial")).mkdir(exist_ok=True)
        weights = training.state()["weights"]
        result = {"weights": weights, "facts": facts, "history": training.history}
        save_state(result, str(unfinished))
        unfinished.rename(folder)
    return load_state(str(folder))


def scored_cases(name: str) -> CaseTable:
    """The start of one of the training data's splits, or a fresh draw of another space."""
    if name not in SPLITS:
        return draw_cases(Space.load(name), _SCORED_CASES, _FRESH_SEED)
    ids = np.flatnonzero(split_of(_PLAN.space, _PLAN.count, np.arange(_PLAN.count)) == name)
    return draw_cases(_PLAN.space, _PLAN.count, _PLAN.seed, ids[:_SCORED_CASES])


def score(model: Model, name: str) -> dict[str, Any]:
    cases = scored_cases(name)
    labels = solve_many(cases, tolerance=LABEL_TOLERANCE)
    errors = case_errors(model.flux(cases).psi, labels.psi)[:, labels.ok]
    return SplitErrors(name, cases[labels.ok], errors[None], int((~labels.ok).sum())).summary(0)


def main() -> None:
    folder = workspace() / "wide"
    torch.set_flush_denormal(True)  # a CPU is many times slower on such tiny numbers
    first = _stage(folder / "first", _RECIPE, partial(_dataset, _PLAN, folder / "data"))
    second = _stage(folder / "second", _SECOND_RECIPE, partial(_mixture, folder), first)
    facts = first["facts"] | {
        "second_stage": second["facts"] | asdict(_SECOND_RECIPE) | {"common": _COMMON}
    }
    blueprint = replace(_BLUEPRINT, domain=replace(_BLUEPRINT.domain, grid=list(DEFAULT_GRID)))
    files = package(blueprint.build(second["weights"]), _RECIPE, facts)
    model = Model(files)
    files.card["scores"] = {name: score(model, name) for name in (*SPLITS, "iid", "ood")}
    files.card["history"] = first["history"] + second["history"]
    files.write(Location.of(FOLDERS["wide"]))
    for name, scores in files.card["scores"].items():
        print(f"{name}: mean relative L2 {scores['rel_l2']['mean']:.4%}")


if __name__ == "__main__":
    main()
