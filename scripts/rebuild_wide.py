"""Trains the shipped model of the paper's family anew."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from psiforge._base.storage.workspace import workspace
from psiforge._src.factory.dataset.combined import CombinedDataset
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.limits import EXPONENTS
from psiforge._src.factory.solver.settings import LABEL_TOLERANCE, Settings
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.models.spectral import Spectral
from psiforge._src.surrogates.models.surrogate import ModelConfig
from psiforge._src.surrogates.training.recipe import Recipe
from scripts.rebuilding import dataset_in, ship, stage

_SPACE = Space.load("wide")
PLAN = DatasetConfig(_SPACE, 400_000, 0, Settings((65, 65), LABEL_TOLERANCE))
_CONFIG = ModelConfig(Spectral, 128, "lean", InputSpec.of(_SPACE, PLAN.settings.grid, "lean"))
_RECIPE = Recipe("lean", "soap", epochs=1500, batch_size=2048, learning_rate=2e-3)
# A second stage spends more of the network on the shapes and profiles that most tokamaks have.
_COMMON: dict[str, Any] = {
    "base": "wide",
    "a": [0.15, 0.55],
    "kappa": [1.0, 2.6],
    "delta": [-0.55, 0.55],
}
# Exponents go past the trained range's end, or derivatives there would be held from one side only.
_COMMON |= {"beta0": [0.5, 1.0]} | {name: [0.9, 9.0] for name in EXPONENTS}
_COMMON |= {"skew": dict.fromkeys(EXPONENTS, 2.5)}
_COMMON_PLAN = replace(PLAN, source=Space.from_dict(_COMMON), count=200_000)
_SECOND_RECIPE = replace(_RECIPE, epochs=60, batch_size=512, learning_rate=4e-4)


def _mixture(folder: Path) -> Dataset:
    """The wide cases and the common ones, as one dataset."""
    return CombinedDataset(
        [dataset_in(folder / "data", PLAN), dataset_in(folder / "common", _COMMON_PLAN)]
    )


def main() -> None:
    folder = workspace() / "wide"
    data = partial(dataset_in, folder / "data", PLAN)
    first = stage(folder / "first", _CONFIG, _RECIPE, data)
    second = stage(folder / "second", _CONFIG, _SECOND_RECIPE, partial(_mixture, folder), first)
    stages = second["facts"] | asdict(_SECOND_RECIPE) | {"common": _COMMON}
    second["facts"] = first["facts"] | {"second_stage": stages}
    second["history"] = first["history"] + second["history"]
    ship("wide", _CONFIG, _RECIPE, second, PLAN, ("iid", "ood"))


if __name__ == "__main__":
    main()
