"""A small network that learns a quantile of some values."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

_WIDTH = 48
_EPOCHS, _FEWEST_STEPS, _BATCH, _RATE, _DECAY = 20, 300, 128, 5e-3, 0.1


def small_network(inputs: int) -> nn.Sequential:
    """An untrained network with two hidden layers. Its linear layers stand at the even places."""
    layers = nn.Sequential()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for sizes in pairwise([inputs, _WIDTH, _WIDTH]):
            layers.extend([nn.Linear(*sizes), nn.ReLU()])
        return layers.append(nn.Linear(_WIDTH, 1))


@torch.enable_grad()
def fitted_quantile(points: Tensor, values: Tensor, share: float) -> nn.Sequential:
    """A network whose outputs at rows of points exceed that share of the column of values."""
    network, random = small_network(points.shape[1]), torch.Generator().manual_seed(0)
    steps, middle = max(_EPOCHS * math.ceil(len(points) / _BATCH), _FEWEST_STEPS), values.median()
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for batch in torch.randint(len(points), (steps, _BATCH), generator=random):
        excess = values[batch] - middle - network(points[batch])
        optimiser.zero_grad()
        torch.maximum(share * excess, (share - 1) * excess).mean().backward()
        optimiser.step()
        schedule.step()
    network.requires_grad_(False)[-1].get_parameter("bias").add_(middle)
    return network
