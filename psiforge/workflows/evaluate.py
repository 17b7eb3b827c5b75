"""psiforge evaluate."""

from typing import Any

from deploy.loading import load
from deploy.model import Model
from factory.dataset.reader import Dataset
from factory.storage import PathLike


def evaluate(
    model: PathLike | Model, data: PathLike | Dataset, split: str = "test"
) -> dict[str, Any]:
    """The network's errors on a split: rel_l1, rel_l2 and mae, each with mean, median, p99 and max.

    Relative errors are fractions. `count` cases were scored, and `unlabelled` had no field.
    """
    dataset = Dataset.open(data)
    return load(model).score(dataset, split)
