"""A graph as a torch module."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from psiforge._src.deploy.compiler.evaluation import Arrays, evaluate
from psiforge._src.deploy.compiler.graph import Shape, Tensor


class _Torch(Arrays):
    """Constants become a module's buffers as they are first met, so they follow it to a GPU."""

    library = torch

    def __init__(self, owner: nn.Module) -> None:
        self._owner, self._count = owner, 0

    def constant(self, values: np.ndarray) -> torch.Tensor:
        self._count += 1
        if not hasattr(self._owner, name := f"constant_{self._count}"):
            self._owner.register_buffer(name, torch.tensor(values))
        return getattr(self._owner, name)

    def reshape(self, array: torch.Tensor, shape: Shape) -> torch.Tensor:
        return array.reshape(-1, *shape)

    def compare(self, name: str, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        return self.call("eq" if name == "equal" else name, left, right).float()

    def columns(self, array: torch.Tensor, places: np.ndarray) -> torch.Tensor:
        return array.index_select(1, self.constant(places))

    def take(self, array: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        return array.gather(1, places.long())

    def zeros(self, array: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(array[:, 0])


class TorchGraph(nn.Module):
    """From rows of one input to the outputs, and then a flag as booleans."""

    def __init__(self, row: Tensor, outputs: Sequence[Tensor], flag: Tensor) -> None:
        super().__init__()
        self._name, self._results = row.data, [*outputs, flag]
        self(torch.ones(1, *row.shape))

    def forward(self, parameters: torch.Tensor) -> tuple[torch.Tensor, ...]:
        *outputs, flag = evaluate(self._results, {self._name: parameters}, _Torch(self))
        return *outputs, flag != 0
