"""A running mean of the weights.

Mid-run, a high learning rate adds noise that its decay will remove. Averaging removes it now, so
the mean's error foretells the final one. The current weights' error would favour the lowest rate.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

_MEMORY = 0.1  # of the steps so far


class RunningMean:
    def __init__(self, weights: Iterable[nn.Parameter]) -> None:
        self._weights = [w.data for w in weights]
        self._means = [w.clone() for w in self._weights]

    def update(self, step: int) -> None:
        torch._foreach_lerp_(self._means, self._weights, 1 / (1 + _MEMORY * step))

    @contextmanager
    def in_place(self) -> Iterator[None]:
        current = [w.clone() for w in self._weights]
        torch._foreach_copy_(self._weights, self._means)
        try:
            yield
        finally:
            torch._foreach_copy_(self._weights, current)
