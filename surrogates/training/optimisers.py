"""Each recipe's optimiser, and how its rate changes."""

from collections.abc import Iterable

import torch
from torch import nn

from psiforge._src.surrogates.training.soap import Soap

_WARM_UP_STEPS = 300
_STEP_AT = 150 / 200  # the paper's epochs


def build_optimiser(name: str, weights: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
    if name == "adam":
        return torch.optim.Adam(weights, betas=(0.99, 0.99), eps=1e-8, fused=True)
    return Soap(weights)


def share_of_rate(name: str, step: int, steps: int) -> float:
    """Adam's rate drops tenfold, once. SOAP's warms up, and falls in a line to zero."""
    if name == "adam":
        return 1.0 if step < _STEP_AT * steps else 0.1
    return min((step + 1) / min(_WARM_UP_STEPS, steps / 4), 1) * (1 - step / steps)
