"""Several datasets, read as one."""

from collections.abc import Iterable, Iterator, Sequence

from psiforge._base.arrays import Floats
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import listed
from psiforge._src.factory.dataset.fields import regridded
from psiforge._src.factory.dataset.manifest import ShardInfo, TrainingData
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems import problem_of
from psiforge._src.factory.problems.problem import union

Datasets = PathLike | Location | Dataset | Iterable[PathLike | Location | Dataset]

MOST_DATASETS = 100


def open_datasets(data: Datasets) -> Dataset:
    """One dataset, or several as one. A dataset that is given twice counts once."""
    given = listed(data, "datasets", MOST_DATASETS)
    parts = list({each.hash: each for each in map(Dataset.open, given)}.values())
    return parts[0] if len(parts) == 1 else CombinedDataset(parts)


class CombinedDataset(Dataset):
    """Each part keeps its own splits. Its rows are put in the form that all the parts can take.

    That is the coarsest of their grids, and the widest of their problems. If any part's labels are
    imported, so are those of the whole.
    """

    def __init__(self, parts: Sequence[Dataset]) -> None:
        self._parts = parts
        self._places = {
            f"{number}/{shard['file']}": (part, shard, (place + 0.5) / len(part.manifest.shards))
            for number, part in enumerate(parts)
            for place, shard in enumerate(part.manifest.shards)
        }
        # The parts take turns, so that any run of shards is a fair sample of the whole.
        files = sorted(self._places, key=lambda file: self._places[file][2])
        solved = all(part.problem.solver for part in parts)
        trained = [part for part in parts if "train" in part.summary().splits] or parts
        problem = problem_of([part.problem.table for part in parts], solved)
        manifest = problem.stored() | {
            "count": sum(part.manifest.count for part in parts),
            "seed": parts[0].manifest.seed,
            "problem": problem.name,
            "extent": union([part.extent for part in trained]),
            "grid": [min(points) for points in zip(*(part.grid for part in parts), strict=True)],
            "shards": [self._places[file][1] | {"file": file} for file in files],
        }
        super().__init__(parts[0].folder, manifest)

    def __str__(self) -> str:
        return " + ".join(map(str, self._parts))

    @property
    def parts(self) -> Sequence[Dataset]:
        return self._parts

    @property
    def identity(self) -> TrainingData:
        parts = [part.identity for part in self._parts]
        return super().identity.replace(name="+".join(part.label for part in parts), parts=parts)

    def _read_shard(self, split: str, shard: ShardInfo) -> Iterator[tuple[CaseTable, Floats]]:
        part, own, _ = self._places[shard["file"]]
        for cases, psi in part.read(split, [own]):
            rows, held = self.problem.table.encoding(cases)
            yield rows[held], regridded(cases, psi, self.grid)[held]
