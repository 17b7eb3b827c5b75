"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenbasis of the gradients' covariance.

Unlike the libraries' versions, this updates its state in place. So a step replays as one CUDA
graph, and a resumed run has the same memory layout, and with it the same rounding.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from psiforge._src.surrogates.training.replay import Replayed

BETAS, EPSILON = (0.95, 0.99), 1e-12
STEPS_PER_BASIS = 20
# Late in a long run the bases hardly turn, and on a GPU finding them takes as long as 50 steps.
_LATE, _LATE_STEPS_PER_BASIS = 50_000, 100
_LONGEST_AXIS = 10_000  # a longer one is not rotated, since its covariance would be too large

Bases = dict[int, Tensor]  # by the axis that each rotates


class Soap(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[nn.Parameter]) -> None:
        self._weights = [w for w in weights if w.requires_grad]
        super().__init__(self._weights, {"lr": 0.0, "steps": 0})
        for w in self._weights:
            axes = [
                axis for axis in range(w.dim()) if w.dim() > 1 and w.shape[axis] <= _LONGEST_AXIS
            ]
            # Both means are kept in the rotated frame, which saves a quarter of a step's products.
            self.state[w] = {name: w.new_zeros(w.shape) for name in ("momentum", "square")} | {
                name: {axis: w.new_zeros(w.shape[axis], w.shape[axis]) for axis in axes}
                for name in ("covariances", "bases")
            }
        self._directions = Replayed(self._absorb)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        steps, gradients = group["steps"], [w.grad for w in self._weights if w.grad is not None]
        group["steps"] += 1
        if steps == 0:
            for w, gradient in zip(self._weights, gradients, strict=True):
                _start(self.state[w], gradient)
            return
        rate = group["lr"] * math.sqrt(1 - BETAS[1] ** steps) / (1 - BETAS[0] ** steps)
        torch._foreach_add_([*self._weights], [*self._directions(*gradients)], alpha=-rate)
        if steps % (STEPS_PER_BASIS if steps < _LATE else _LATE_STEPS_PER_BASIS) == 0:
            for state in self.state.values():
                _refresh_bases(state)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for state in self.state.values():
            if "mean" in state:  # a checkpoint of release 0.1.0 has it along the weights' own axes
                state["momentum"] = _rotated(state.pop("mean"), state["bases"])

    def _absorb(self, *gradients: Tensor) -> Sequence[Tensor]:
        """Update the running means, and return the direction in which each weight should fall."""
        directions = []
        for w, gradient in zip(self._weights, gradients, strict=True):
            state = self.state[w]
            momentum, square = state["momentum"], state["square"]
            _add_to_covariances(state, gradient)
            rotated = _rotated(gradient, state["bases"])
            momentum.lerp_(rotated, 1 - BETAS[0])
            square.lerp_(rotated * rotated, 1 - BETAS[1])
            directions.append(_rotated_back(momentum / square.sqrt().add_(EPSILON), state["bases"]))
        return directions


def _rotated(values: Tensor, bases: Bases) -> Tensor:
    if not bases:
        return values
    shape = values.shape
    for axis, length in enumerate(shape):  # each turn moves the first axis to the end
        values = values.reshape(length, -1).t()
        if axis in bases:
            values = values.mm(bases[axis])
    return values.reshape(shape)


def _rotated_back(values: Tensor, bases: Bases) -> Tensor:
    return _rotated(values, {axis: basis.t() for axis, basis in bases.items()})


def _add_to_covariances(state: dict[str, Any], gradient: Tensor) -> None:
    for axis, covariance in state["covariances"].items():
        rows = gradient.movedim(axis, 0).flatten(1)
        covariance.addmm_(rows, rows.t(), beta=BETAS[1], alpha=1 - BETAS[1])


def _start(state: dict[str, Any], gradient: Tensor) -> None:
    _add_to_covariances(state, gradient)
    for axis, basis in state["bases"].items():
        # A diverged run is reported after its epoch, and must not fail here first.
        covariance = state["covariances"][axis].double().nan_to_num(0, 0, 0)
        basis.copy_(torch.linalg.eigh(covariance).eigenvectors.flip(1))


def _refresh_bases(state: dict[str, Any]) -> None:
    """One step of power iteration, with the largest eigenvalues first."""
    momentum = _rotated_back(state["momentum"], state["bases"])
    for axis, basis in state["bases"].items():
        product = state["covariances"][axis] @ basis
        order = (basis * product).sum(0).argsort(descending=True)
        state["square"].copy_(state["square"].index_select(axis, order))
        basis.copy_(torch.linalg.qr(product[:, order]).Q)
    state["momentum"].copy_(_rotated(momentum, state["bases"]))
