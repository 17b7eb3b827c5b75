"""psiforge generate."""

import os
from collections.abc import Iterable

from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.generate import generate_dataset
from psiforge._src.factory.dataset.presets import PRESETS
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.space import MOST_REFERENCE_CASES, Space
from psiforge._src.factory.io.case_files import case_of_geqdsk
from psiforge._src.factory.io.geqdsk.reading import looks_like_geqdsk
from psiforge._src.factory.solver.settings import DEFAULT_GRID, LABEL_TOLERANCES, Settings
from psiforge.workflows.outputs import listed, output_folder


def generate(
    space: PathLike | Iterable[PathLike],
    count: int,
    seed: int = 0,
    out: PathLike | None = None,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float | None = None,
) -> Dataset:
    """Solve `count` cases of a space into a folder of Parquet shards.

    The space is a preset, a TOML file, or the surroundings of some G-EQDSK files. The same call
    after an interruption solves only what is missing.
    """
    sources = [os.fspath(source) for source in listed(space, "files", MOST_REFERENCE_CASES)]
    if len(sources) > 1 or (
        sources[0] not in PRESETS and looks_like_geqdsk(Location.of(sources[0]))
    ):
        files = map(Location.of, sorted(sources))
        drawn = Space.around({str(file): case_of_geqdsk(file) for file in files})
    else:
        drawn = Space.load(sources[0])
    tolerance = LABEL_TOLERANCES[drawn.family] if tolerance is None else tolerance
    plan = DatasetConfig(drawn, count, seed, Settings(grid, tolerance))
    return generate_planned(plan, Location.of(min(sources)).stem, out)


def generate_planned(plan: DatasetConfig, name: str, out: PathLike | None = None) -> Dataset:
    return generate_dataset(plan, output_folder(out, "datasets", name, plan.to_dict()))
