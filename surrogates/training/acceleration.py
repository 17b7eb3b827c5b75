"""Making a forward and backward pass quick, without changing its result."""

import time

import torch
from torch import Tensor, nn

from psiforge._src.surrogates.training.samples import Samples

_PASS_BYTES = {"cpu": 48 << 20, "cuda": 8 << 30}  # on a CPU, about what the caches hold
_WARM_UP_PASSES, _TIMED_PASSES = 3, 10
_AGREEMENT = 1e-4  # between gradients, which float32 alone reorders by less


def cases_per_pass(loss: nn.Module, samples: Samples) -> int:
    """How many cases to take at once, judging by what each keeps for the backward pass."""

    def kept_bytes(cases: int) -> int:
        sizes: list[int] = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: sizes.append(tensor.nbytes), lambda _: torch.empty(0)
        ):
            loss(*samples.take(torch.zeros(cases, dtype=torch.long)))
        return sum(sizes)

    return max(_PASS_BYTES[samples.psi.device.type] // max(kept_bytes(3) - kept_bytes(2), 1), 1)


def accelerated(loss: nn.Module, batch: Samples) -> nn.Module:
    """The loss as it is or compiled, whichever is quicker.

    Half precision and TF32 are not tried, since their rounding costs accuracy.
    """
    compiled = torch.compile(loss)
    assert isinstance(compiled, nn.Module)
    return quicker(loss, compiled, batch)


def quicker(plain: nn.Module, rival: nn.Module, batch: Samples) -> nn.Module:
    """The rival shares the weights, and must run and give the plain gradient."""
    least, expected = _trial(plain, batch)
    try:
        seconds, gradient = _trial(rival, batch)
    except RuntimeError:  # such as for want of a compiler
        return plain
    finally:
        plain.zero_grad()
    agrees = (gradient - expected).norm() <= _AGREEMENT * expected.norm()
    return rival if seconds < least and agrees else plain


def _trial(loss: nn.Module, batch: Samples) -> tuple[float, Tensor]:
    seconds = []
    for _ in range(_WARM_UP_PASSES + _TIMED_PASSES):
        started = time.perf_counter()
        loss.zero_grad()
        loss(*batch).backward()
        gradients = [w.grad.flatten() for w in loss.parameters() if w.grad is not None]
        gradient = torch.cat(gradients).cpu()  # which also waits for the GPU
        seconds.append(time.perf_counter() - started)
    return min(seconds[_WARM_UP_PASSES:]), gradient
