"""A study's datasets: folders that exist, or plans of ones to generate."""

from dataclasses import dataclass
from typing import Any, Self

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.space import PRESET_NAMES, Space
from psiforge._src.factory.dataset.splits import split_sizes
from psiforge._src.factory.problems.problem import CaseSet
from psiforge._src.tune.study_file import GivenDataset

# The paper's two datasets, as psiforge run --preset paper generates them.
PAPERS_IID = {"space": "iid", "count": 100_000, "seed": 0}
PAPERS_OOD = {"space": "ood", "count": 10_000, "seed": 1}


@dataclass(frozen=True)
class StudyData:
    """A dataset as a study knows it before any work starts."""

    name: str
    cases: CaseSet
    preset: str | None  # the named space that its cases are drawn from, if any
    plan: dict[str, Any]  # the settings that decide its rows
    sizes: dict[str, int]  # of its splits
    dataset: Dataset | DatasetConfig  # a config if it may still have to be generated

    @classmethod
    def of(cls, given: GivenDataset, defaults: dict[str, Any], beside: Location) -> Self:
        """From the value of `data` or `ood`, whose paths start at the folder `beside`."""
        if isinstance(given, str | Dataset):
            dataset = Dataset.open(beside.locate(given) if isinstance(given, str) else given)
            preset = dataset.space.preset if dataset.space else None
            plan, sizes = dataset.manifest.plan(), dataset.summary().splits
            return cls(dataset.folder.name, dataset, preset, plan, sizes, dataset)
        settings = defaults | given.model_dump(exclude_none=True)
        file = beside.locate(name := settings.pop("space"))
        space = Space.load(name if name in PRESET_NAMES else file)
        config = DatasetConfig.of(space, **settings)
        sizes = split_sizes(space.splits, config.count)
        return cls(file.stem, space, space.preset, config.to_dict(), sizes, config)

    @property
    def grid(self) -> tuple[int, int]:
        """The points of each field, in R and Z."""
        nR, nZ = self.plan["grid"]
        return nR, nZ

    def size_of(self, split: str) -> int:
        """The number of cases in a split. Raises InputError if it has none."""
        if size := self.sizes.get(split):
            return size
        raise InputError(f"The dataset {self.name} has no {split} cases, and a study needs some.")
