"""Trains the shipped model for any shape anew. It sees only made-up cases."""

from dataclasses import asdict, replace
from functools import partial

from psiforge._base.storage.workspace import workspace
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.solver.settings import Settings
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.models.spectral import Spectral
from psiforge._src.surrogates.models.surrogate import ModelConfig
from psiforge._src.surrogates.training.recipe import Recipe
from scripts.rebuilding import dataset_in, ship, stage

_SPACE = Space.load("shapes")
PLAN = DatasetConfig(_SPACE, 160_000, 1, Settings((41, 49), 3e-4))
_CONFIG = ModelConfig(Spectral, 192, "lean", InputSpec.of(_SPACE, PLAN.settings.grid, "lean"))
_RECIPE = Recipe("lean", "soap", epochs=70, batch_size=512, learning_rate=2.5e-3)
# The first stage has only the plainer kind of made-up case.
_PLAIN = Space.from_dict({"base": "shapes", "variety": 0})
_FIRST_PLAN = DatasetConfig(_PLAIN, 200_000, 0, Settings(PLAN.settings.grid, 1e-4))
_FIRST_RECIPE = replace(_RECIPE, epochs=100, learning_rate=4e-3)


def main() -> None:
    folder = workspace() / "any-shape"
    plain = partial(dataset_in, folder / "plain", _FIRST_PLAN)
    first = stage(folder / "first", _CONFIG, _FIRST_RECIPE, plain)
    varied = partial(dataset_in, folder / "varied", PLAN)
    second = stage(folder / "second", _CONFIG, _RECIPE, varied, first)
    second["facts"]["first_stage"] = first["facts"] | asdict(_FIRST_RECIPE)
    second["history"] = first["history"] + second["history"]
    ship("any-shape", _CONFIG, _RECIPE, second, PLAN)


if __name__ == "__main__":
    main()
