"""The one definition of a surrogate's errors: per case, over the grid points inside the plasma."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from factory.arrays import Doubles, Floats
from factory.dataset.reader import Dataset
from factory.equilibrium.table import CaseTable
from factory.errors import InputError

Array = TypeVar("Array", bound=Any)  # numpy's or torch's

METRICS = ("rel_l1", "rel_l2", "mae")


def relative_l2(predicted: Array, label: Array) -> Array:
    """‖Δψ‖ / ‖ψ‖ of each field. Both are zero outside the plasma."""
    return (((predicted - label) ** 2).sum((1, 2)) / (label**2).sum((1, 2))) ** 0.5


def case_errors(predicted: Floats, label: Floats) -> Doubles:
    """(len(METRICS), n). MAE is in Wb/rad."""
    absolute = np.abs(predicted - label).sum((1, 2))
    inside = (label != 0).sum((1, 2))
    return np.array(
        [absolute / np.abs(label).sum((1, 2)), relative_l2(predicted, label), absolute / inside]
    )


def score(predict: Callable[[CaseTable], Floats], dataset: Dataset, split: str) -> dict[str, Any]:
    """Each metric's mean, median, 99th percentile and worst over a split, on the whole grid."""
    parts = [case_errors(predict(cases), psi) for cases, psi in dataset.read(split)]
    if not parts:
        raise InputError(
            f"No {split} case of {dataset.folder} has a field. Generate it with a looser tolerance."
        )
    errors = np.concatenate(parts, axis=1)
    scores = {
        name: {
            "mean": float(values.mean()),
            "median": float(np.median(values)),
            "p99": float(np.percentile(values, 99)),
            "max": float(values.max()),
        }
        for name, values in zip(METRICS, errors, strict=True)
    }
    count = errors.shape[1]
    return scores | {
        "split": split,
        "count": count,
        "unlabelled": dataset.summary()["splits"][split] - count,
    }
