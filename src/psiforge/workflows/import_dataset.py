"""psiforge import."""

from collections.abc import Callable, Iterable

from psiforge._base.storage.location import PathLike
from psiforge._base.storage.outputs import listed
from psiforge._src.factory.dataset.from_files import MOST_FILES, import_files
from psiforge._src.factory.dataset.reader import Dataset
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
) -> Dataset:
    """Make a dataset of G-EQDSK files, whose own flux maps are its labels.

    A file that can't be used is reported and left out, and the rest go on.

    Args:
        files: Files, or folders whose files are all taken, those of their subfolders too.
        out: The dataset's folder. By default it is in the workspace.
        split_by: What stays together in one split: a "file", a "shot" or a "folder". It may also
            be a function from a file's path to a label. Slices of one shot are nearly alike, so a
            test on slices of the training shots flatters a model.
        splits: The share of each split. By default 0.8 is for training, and 0.1 each for
            validation and testing.
        seed: Chooses the order of the cases, and with it the splits.
        grid: The points in R and Z, over each boundary's bounding box, at which maps are kept.
        cocos: As for `read_geqdsk`.

    Returns:
        The dataset. Its `summary().skipped` has the `file` and the `reason` of each one left out.

    Raises:
        InputError: If no file can be used, or the folder holds other data.
    """
    given = listed(files, "files", MOST_FILES)
    return import_files(given, out, grid, split_by, splits, seed, cocos)
