"""Trains the shipped model of the paper's family anew."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from deploy.shipped.rebuilding import dataset_in, ship, stage
from factory.dataset.plan import DatasetPlan
from factory.dataset.reader import Dataset
from factory.dataset.space import Space
from factory.equilibrium.limits import EXPONENTS
from factory.solver.settings import LABEL_TOLERANCE, Settings
from factory.storage import Location
from factory.workspace import workspace
from surrogates.domain import Domain
from surrogates.models.spectral import Spectral
from surrogates.recipe import Recipe
from surrogates.surrogate import Blueprint

PLAN = DatasetPlan(Space.load("wide"), 400_000, 0, Settings((65, 65), LABEL_TOLERANCE))
_BLUEPRINT = Blueprint(Spectral, 128, "lean", Domain.of(PLAN.space, PLAN.settings.grid, "lean"))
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
_COMMON_PLAN = replace(PLAN, space=Space.from_dict(_COMMON), count=200_000)
_SECOND_RECIPE = replace(_RECIPE, epochs=60, batch_size=512, learning_rate=4e-4)


def _mixture(folder: Path) -> Dataset:
    """The wide cases and the common ones, as one dataset."""
    wide, common = dataset_in(folder / "data", PLAN), dataset_in(folder / "common", _COMMON_PLAN)
    shards = [
        shard | {"file": f"{Path(part.folder.path).name}/{shard['file']}"}
        for part in (wide, common)
        for shard in part.manifest["shards"]
    ]
    shards.sort(key=lambda shard: shard["sha256"])  # so that each lane gets both kinds
    count = PLAN.count + _COMMON_PLAN.count
    return Dataset(Location.of(folder), wide.manifest | {"shards": shards, "count": count})


def main() -> None:
    folder = workspace() / "wide"
    data = partial(dataset_in, folder / "data", PLAN)
    first = stage(folder / "first", _BLUEPRINT, _RECIPE, data)
    second = stage(folder / "second", _BLUEPRINT, _SECOND_RECIPE, partial(_mixture, folder), first)
    stages = second["facts"] | asdict(_SECOND_RECIPE) | {"common": _COMMON}
    second["facts"] = first["facts"] | {"second_stage": stages}
    second["history"] = first["history"] + second["history"]
    ship("wide", _BLUEPRINT, _RECIPE, second, PLAN, ("iid", "ood"))


if __name__ == "__main__":
    main()
