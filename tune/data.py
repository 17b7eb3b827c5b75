"""A study's datasets: folders that exist, or plans of ones to generate."""

from dataclasses import dataclass
from typing import Any

from psiforge._base.checks import as_whole, check_keys
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.presets import PRESETS
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.dataset.splits import split_sizes
from psiforge._src.factory.problems.problem import CaseSet
from psiforge._src.factory.solver.settings import DEFAULT_GRID

# As in psiforge run --preset paper.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "data": {"space": "iid", "count": 100_000, "seed": 0},
    "ood": {"space": "ood", "count": 10_000, "seed": 1},
}


@dataclass(frozen=True)
class DataSource:
    name: str
    cases: CaseSet
    plan: dict[str, Any]  # the settings that decide its rows
    sizes: dict[str, int]  # of its splits
    dataset: Dataset | DatasetConfig  # a config if it may still have to be generated

    @property
    def grid(self) -> tuple[int, int]:
        nR, nZ = self.plan["grid"]
        return nR, nZ

    @classmethod
    def of(cls, key: str, given: Any, beside: Location, grid: Any = DEFAULT_GRID) -> "DataSource":
        """`given` is the value of `data` or `ood`, whose paths start at the folder `beside`."""
        if isinstance(given, str | Location | Dataset):
            dataset = Dataset.open(_located(given, beside) if isinstance(given, str) else given)
            return cls(
                dataset.folder.name,
                dataset,
                dataset.manifest.plan(),
                dataset.summary().splits,
                dataset,
            )
        if not isinstance(given, dict):
            raise InputError(
                f"{key} = {given!r} must be a dataset's folder, or a table such as "
                '{space = "iid", count = 10000}.'
            )
        settings: dict[str, Any] = _DEFAULTS[key] | {"grid": grid}
        check_keys(given, (*settings, "tolerance"))
        settings |= given
        name = str(settings["space"])
        file = _located(name, beside)
        space = Space.load(name if name in PRESETS else file)
        count, seed = as_whole(settings["count"]), settings["seed"]
        config = DatasetConfig.of(space, count, seed, settings["grid"], given.get("tolerance"))
        return cls(file.stem, space, config.to_dict(), split_sizes(space.splits, count), config)

    def size_of(self, split: str) -> int:
        """Refuses a split without cases."""
        if size := self.sizes.get(split):
            return size
        raise InputError(f"The dataset {self.name} has no {split} cases, and a study needs some.")


def _located(path: str, beside: Location) -> Location:
    return Location.of(path) if "://" in path or path.startswith(("/", "~")) else beside / path
