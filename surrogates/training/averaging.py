"""A running mean of the weights.

Mid-run, a high learning rate adds noise that its decay will remove. Averaging removes it now, so
the mean's error predicts the final one. The current weights' error would favour the lowest rate.
"""

from copy import deepcopy

import torch
from torch import nn

_MEMORY = 0.1  # of the steps so far


class RunningMean[Network: nn.Module]:
    """Follows a network's weights. torch's AveragedModel would take a tenth of a small step."""

    def __init__(self, network: Network) -> None:
        self._network, self._mean, self._steps = network, deepcopy(network), 0
        self._weights = [w.detach() for w in network.parameters()]
        self._means = [w.detach() for w in self._mean.parameters()]

    def update(self) -> None:
        """Take in the weights as they are after a step."""
        torch._foreach_lerp_(self._means, self._weights, 1 / (1 + _MEMORY * self._steps))
        self._steps += 1

    def network(self) -> Network:
        """A copy of the network, with the mean weights and the current buffers."""
        for ours, current in zip(self._mean.buffers(), self._network.buffers(), strict=True):
            ours.copy_(current)
        return self._mean
