"""psiforge generate."""

from pathlib import Path

from factory.dataset.generate import generate_dataset
from factory.dataset.plan import DatasetPlan
from factory.dataset.reader import Dataset
from factory.dataset.space import Space
from factory.solver.settings import DEFAULT_GRID, LABEL_TOLERANCE, Settings
from factory.storage import PathLike
from psiforge.workflows.outputs import output_folder


def generate(
    space: PathLike,
    count: int,
    seed: int = 0,
    out: PathLike | None = None,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float = LABEL_TOLERANCE,
) -> Dataset:
    """Solve `count` cases of a space ("iid", "ood" or a TOML file) into a folder of Parquet shards.

    The same call after an interruption solves only what is missing.
    """
    plan = DatasetPlan(Space.load(space), count, seed, Settings(grid, tolerance))
    return generate_planned(plan, Path(space).stem, out)


def generate_planned(plan: DatasetPlan, name: str, out: PathLike | None = None) -> Dataset:
    return generate_dataset(plan, output_folder(out, "datasets", name, plan.to_dict()))
