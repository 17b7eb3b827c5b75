"""Trains the shipped model for any shape anew. It sees only made-up cases."""

from dataclasses import asdict, replace
from functools import partial

from deploy.shipped.rebuilding import dataset_in, ship, stage
from factory.dataset.plan import DatasetPlan
from factory.dataset.space import Space
from factory.solver.settings import Settings
from factory.workspace import workspace
from surrogates.domain import Domain
from surrogates.models.spectral import Spectral
from surrogates.recipe import Recipe
from surrogates.surrogate import Blueprint

PLAN = DatasetPlan(Space.load("shapes"), 160_000, 1, Settings((41, 49), 3e-4))
_BLUEPRINT = Blueprint(Spectral, 192, "lean", Domain.of(PLAN.space, PLAN.settings.grid, "lean"))
_RECIPE = Recipe("lean", "soap", epochs=70, batch_size=512, learning_rate=2.5e-3)
# The first stage has only the plainer kind of made-up case.
_PLAIN = Space.from_dict({"base": "shapes", "variety": 0})
_FIRST_PLAN = DatasetPlan(_PLAIN, 200_000, 0, Settings(PLAN.settings.grid, 1e-4))
_FIRST_RECIPE = replace(_RECIPE, epochs=100, learning_rate=4e-3)


def main() -> None:
    folder = workspace() / "any-shape"
    plain = partial(dataset_in, folder / "plain", _FIRST_PLAN)
    first = stage(folder / "first", _BLUEPRINT, _FIRST_RECIPE, plain)
    varied = partial(dataset_in, folder / "varied", PLAN)
    second = stage(folder / "second", _BLUEPRINT, _RECIPE, varied, first)
    second["facts"]["first_stage"] = first["facts"] | asdict(_FIRST_RECIPE)
    second["history"] = first["history"] + second["history"]
    ship("any-shape", _BLUEPRINT, _RECIPE, second, PLAN)


if __name__ == "__main__":
    main()
