"""Dividing a dataset's cases into those for training, for validation and for testing."""

from collections import Counter

import numpy as np

from psiforge._base.arrays import Integers

SPLITS = ("train", "validation", "test")
DEFAULT_SPLITS = {"train": 0.6, "validation": 0.2, "test": 0.2}  # the paper's


def split_sizes(shares: dict[str, float], count: int) -> dict[str, int]:
    """How many of `count` cases each split gets."""
    ends = np.round(np.cumsum(list(shares.values())) * count).astype(int)
    return dict(zip(shares, np.diff(ends, prepend=0).tolist(), strict=True))


def split_of(shares: dict[str, float], count: int, places: Integers) -> np.ndarray:
    """The split at each place. Splits are runs of cases, which come in a random order."""
    ends = np.cumsum(list(split_sizes(shares, count).values()))
    return np.array(list(shares))[np.searchsorted(ends, places, side="right")]


class GroupSplitter:
    """Assigns cases to splits as they arrive, and keeps each group of them, a shot, in one."""

    def __init__(self, shares: dict[str, float]) -> None:
        self._shares = {split: share for split, share in shares.items() if share}
        self._sizes, self._of_group = Counter[str](), dict[str, str]()

    def assign(self, group: str | None) -> str:
        """The split of the next case. A new group goes to the split furthest below its share."""
        split = min(self._shares, key=lambda each: self._sizes[each] / self._shares[each])
        if group is not None:
            split = self._of_group.setdefault(group, split)
        self._sizes[split] += 1
        return split
