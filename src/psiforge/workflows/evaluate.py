"""psiforge evaluate."""

from typing import Any

from psiforge._base.storage.location import PathLike
from psiforge._src.deploy.loading import load
from psiforge._src.deploy.model import Model
from psiforge._src.factory.dataset.reader import Dataset


def evaluate(
    model: PathLike | Model, data: PathLike | Dataset, split: str = "test"
) -> dict[str, Any]:
    """The network's errors on a split: rel_l1, rel_l2 and mae, each with mean, median, p99 and max.

    Relative errors are fractions. `count` cases were scored, and `unlabelled` had no field.
    """
    dataset = Dataset.open(data)
    return load(model).score(dataset, split)
