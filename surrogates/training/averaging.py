"""A running mean of the weights.

Mid-run, a high learning rate adds noise that its decay will remove. Averaging removes it now, so
the mean's error predicts the final one. The current weights' error would favour the lowest rate.
"""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

_MEMORY = 0.1  # of the steps so far


def running_mean(module: nn.Module) -> AveragedModel:
    """A copy of the module, whose `update_parameters(module)` takes in each step's weights."""
    return AveragedModel(module, multi_avg_fn=_blend)


def _blend(means: Sequence[Tensor], weights: Sequence[Tensor], steps: Tensor | int) -> None:
    get_ema_multi_avg_fn(1 - 1 / (1 + _MEMORY * int(steps)))(means, weights, steps)
