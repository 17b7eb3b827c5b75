"""A user's own loss. docs/own_data.md describes it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from psiforge._base.errors import InputError
from psiforge._base.user_code import imported
from psiforge._src.surrogates.encodings.encoding import Encoding
from psiforge._src.surrogates.inputs.tensors import CaseTensors

_TABLE_NODES = 257


@dataclass(frozen=True)
class LossContext:
    """What a loss may know of a batch of n cases, beside their fields.

    Training sees an evenly spaced part of the grid, and only its upper half if the cases are
    symmetric. The fields that a loss gets are (n, len(R), len(Z)) on those nodes.

    Args:
        cases: The batch.
        x: The nodes' places across the boundary's box, from -1 to 1.
        y: Their places up the box.
    """

    cases: CaseTensors
    x: Tensor
    y: Tensor

    @classmethod
    def of(cls, encoding: Encoding, cases: CaseTensors) -> "LossContext":
        """The context of a batch.

        Args:
            encoding: The model's, which chooses the nodes.
            cases: The batch.
        """
        return cls(cases, encoding.x[encoding.sampled[0]], encoding.y[encoding.sampled[1]])

    @property
    def parameters(self) -> dict[str, Tensor]:
        """An (n, 1) column for each scalar input, among them R0 [m], a [m], kappa and Ip [A]."""
        return self.cases.column

    @property
    def R(self) -> Tensor:
        """The nodes' radii [m], in the shape (n, columns, 1)."""
        return (self.parameters["R0"] + self.parameters["a"] * self.x)[:, :, None]

    @property
    def Z(self) -> Tensor:
        """The nodes' heights above the box's centre [m], in the shape (n, 1, rows)."""
        return (self.parameters["kappa"] * self.parameters["a"] * self.y)[:, None]

    def current_density(self, psi_norm: Tensor) -> Tensor:
        """The toroidal current density that the profiles give, up to one factor for each case.

        Args:
            psi_norm: The normalised flux on the nodes, 0 on the axis and 1 on the boundary.

        Returns:
            R p′ + FF′ / (μ0 R) in the shape of `psi_norm`. Its gradient is not tracked.
        """
        levels = torch.linspace(0, 1, _TABLE_NODES, device=psi_norm.device)
        place = psi_norm.detach().clamp(0, 1).flatten(1) * (_TABLE_NODES - 1)
        below = place.long().clamp(0, _TABLE_NODES - 2)
        pressure, field = (
            torch.lerp(table.gather(1, below), table.gather(1, below + 1), place - below)
            for table in self.cases.profiles(levels)
        )
        r = self.R / self.parameters["R0"][:, :, None]
        return r * pressure.view_as(psi_norm) + field.view_as(psi_norm) / r


type LossFunction = Callable[..., Tensor]


class UserLoss:
    """A function of (predicted, label), or of those and a LossContext, or its package:name."""

    def __init__(self, function: LossFunction | str) -> None:
        self.function = imported(function, "loss") if isinstance(function, str) else function
        inner = self.function.func if isinstance(self.function, partial) else self.function
        named = inner if hasattr(inner, "__name__") else type(inner)
        self.module, self.name = named.__module__, f"{named.__module__}:{named.__name__}"
        try:
            signature = inspect.signature(getattr(self.function, "forward", self.function))
            needed = [each for each in signature.parameters.values() if each.default is each.empty]
            self._arguments = 3 if len(needed) > 2 else 2
            signature.bind(*range(self._arguments))
        except TypeError, ValueError:
            raise InputError(
                f"loss = {function!r} must be a function of (predicted, label), or of "
                "(predicted, label, context)."
            ) from None

    def __call__(self, predicted: Tensor, label: Tensor, context: LossContext) -> Tensor:
        """(n,): each case's loss. One number for the batch counts as that of each case."""
        return self._result(predicted, label, context).expand(len(label))

    def fingerprint(self, label: Tensor, context: LossContext) -> str:
        """Refuses a loss that can't train. The result changes with what the loss computes."""
        ripple = 1 + 0.05 * torch.sin(torch.arange(float(label.numel()))).view_as(label)
        predicted = (label * ripple).requires_grad_()
        try:
            loss = self._result(predicted, label, context)
        except Exception as error:  # whatever the user's code raises
            raise InputError(f"The loss {self.name} failed: {error!r}.") from error
        if not isinstance(loss, Tensor) or loss.shape not in ((), (len(label),)):
            raise InputError(
                f"The loss {self.name} returned {getattr(loss, 'shape', type(loss).__name__)} for "
                f"{len(label)} cases. It must return a tensor: one number, or one for each case."
            )
        slope = loss.requires_grad and torch.autograd.grad(loss.sum(), predicted, allow_unused=True)
        if not slope or slope[0] is None or not (slope[0].sum() + loss.sum()).isfinite():
            raise InputError(
                f"The loss {self.name} has no finite gradient by `predicted`. Compute it in torch, "
                "and mind that both fields are 0 outside the plasma."
            )
        return f"{self.name} {loss.detach().mean():.5g} {slope[0].norm():.5g}"

    def _result(self, *arguments: Tensor | LossContext) -> Tensor:
        return self.function(*arguments[: self._arguments])
