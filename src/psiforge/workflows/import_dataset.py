"""psiforge import."""

from collections.abc import Callable, Iterable

from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.dataset.from_files import import_files
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.io.results.file_scalars import is_table, tabulate_files
from psiforge._src.factory.io.results.writing import FileResult
from psiforge._src.factory.solver.settings import DEFAULT_GRID


def import_dataset(
    files: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    split_by: str | Callable[[str], object] = "file",
    splits: dict[str, float] | None = None,
    seed: int = 0,
    grid: tuple[int, int] = DEFAULT_GRID,
    cocos: int | None = None,
    time: float | None = None,
) -> Dataset | FileResult:
    """Make a dataset of G-EQDSK or IMAS files, or a table of their scalars, from their own maps.

    Each time of an IMAS file is a case. One that can't be used is reported, and the rest go on.

    Args:
        files: Files, or folders whose files are all taken, those of their subfolders too.
        out: The dataset's folder. By default it is in the workspace. If it ends in .csv, .tsv or
            .parquet, it is instead a table with a row of scalars for each equilibrium.
        split_by: What stays together in one split: a "file", a "shot" or a "folder"; with "time",
            nothing does. It may also be a function from a file's path to a label. Slices of one
            shot are nearly alike, so a test on slices of the training shots flatters a model.
        splits: The share of each split. By default 0.8 is for training, and 0.1 each for
            validation and testing.
        seed: Chooses the order of the cases, and with it the splits.
        grid: The points in R and Z, over each boundary's bounding box, at which maps are kept.
        cocos: As for `read_geqdsk`.
        time: Of each IMAS file, only the equilibrium nearest to this time [s] is read.

    Returns:
        The dataset. Its `summary().skipped` has the `file` and the `reason` of each one left out.
        For a table, the result is a FileResult, which counts the rows' statuses.

    Raises:
        InputError: If no file can be used, or the folder holds other data.
    """
    if out is not None and is_table(table := Location.of(out)):
        return tabulate_files(files, table, cocos, time)
    return import_files(files, out, grid, split_by, splits, seed, cocos, time)
