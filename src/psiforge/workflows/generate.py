"""psiforge generate."""

import os
from collections.abc import Iterable
from typing import Any

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import listed, output_folder
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.generate import generate_dataset
from psiforge._src.factory.dataset.presets import PRESETS
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.source import CaseList
from psiforge._src.factory.dataset.space import MOST_REFERENCE_CASES, Space
from psiforge._src.factory.equilibrium.arguments import as_cases
from psiforge._src.factory.io.case_files import case_of_geqdsk, read_cases
from psiforge._src.factory.io.geqdsk.reading import looks_like_geqdsk
from psiforge._src.factory.problems import rows_of
from psiforge._src.factory.problems.shapes import space_around
from psiforge._src.factory.solver.settings import DEFAULT_GRID


def generate(
    space: PathLike | Iterable[PathLike] | None = None,
    count: int | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float | None = None,
    *,
    cases: Any = None,
) -> Dataset:
    """Solve a sample of a space, or a table of cases, into a folder of Parquet shards, on Ray.

    The same call after an interruption solves only what is missing.

    Args:
        space: A preset's name, a TOML file, or some G-EQDSK files whose surroundings are sampled.
        count: How many cases to draw from the space.
        seed: Chooses the sample, or for a table its splits.
        out: The dataset's folder. By default it is in the workspace.
        grid: The points of each field, in R and Z.
        tolerance: The solver's, on the relative L2 error. By default it is 3e-5 for the paper's
            family, and 1e-4 for other shapes.
        cases: In place of `space` and `count`: a file of cases, or whatever `solve_many` takes.
            A row's `id` in the dataset is then its place in that table.

    Returns:
        The finished dataset.

    Raises:
        InputError: If the space or a case is not valid, or the folder holds other data.

    Example:
        >>> import psiforge as pf
        >>> pf.generate("iid", 100, grid=(33, 41), out="data").summary().splits
        {'train': 60, 'validation': 20, 'test': 20}
    """
    if cases is not None and not space and count is None:
        is_file = isinstance(cases, str | os.PathLike)
        table = rows_of(read_cases(cases) if is_file else as_cases(cases), solved=True)[1]
        config = DatasetConfig.of(CaseList(table), len(table), seed, grid, tolerance)
        return generate_planned(config, Location.of(cases).stem if is_file else "cases", out)
    if cases is not None or not space or count is None:
        raise InputError(
            "Give either a space and a count, as in `psiforge generate iid --count 10000`, or only "
            "a table of cases, as in `psiforge generate --cases cases.csv`."
        )
    sources = [os.fspath(source) for source in listed(space, "files", MOST_REFERENCE_CASES)]
    config = DatasetConfig.of(_space_of(sources), count, seed, grid, tolerance)
    return generate_planned(config, Location.of(min(sources)).stem, out)


def generate_planned(config: DatasetConfig, name: str, out: PathLike | None = None) -> Dataset:
    """Generate into `out`, or into a folder of the workspace whose name starts with `name`."""
    return generate_dataset(config, output_folder(out, "datasets", name, config.to_dict()))


def _space_of(sources: list[str]) -> Space:
    first = sources[0]
    if len(sources) == 1 and (first in PRESETS or not looks_like_geqdsk(Location.of(first))):
        return Space.load(first)
    files = map(Location.of, sorted(sources))
    return Space.from_dict(space_around({str(file): case_of_geqdsk(file) for file in files}))
