"""Trains the shipped model for any shape anew. It sees only made-up cases."""

from functools import partial

from deploy.shipped.rebuilding import dataset_in, ship, stage
from factory.dataset.plan import DatasetPlan
from factory.dataset.space import Space
from factory.solver.settings import LABEL_TOLERANCES, Settings
from factory.workspace import workspace
from surrogates.domain import Domain
from surrogates.models.spectral import Spectral
from surrogates.recipe import Recipe
from surrogates.surrogate import Blueprint

PLAN = DatasetPlan(Space.load("shapes"), 200_000, 0, Settings((41, 49), LABEL_TOLERANCES["shapes"]))
BLUEPRINT = Blueprint(Spectral, 192, "lean", Domain.of(PLAN.space, PLAN.settings.grid, "lean"))
_RECIPE = Recipe("lean", "soap", epochs=100, batch_size=512, learning_rate=4e-3)


def main() -> None:
    folder = workspace() / "any-shape"
    result = stage(folder / "first", BLUEPRINT, _RECIPE, partial(dataset_in, folder / "data", PLAN))
    ship("any-shape", BLUEPRINT, _RECIPE, result, PLAN)


if __name__ == "__main__":
    main()
