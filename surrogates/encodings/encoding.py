"""What every encoding provides."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.layers import Module


class Encoding(Module, ABC):
    """All that lies round a network: from cases to its features, and from its values to ψ."""

    feature_count: int
    nodes: tuple[int, int]  # of the grid that the network works on
    sampled: tuple[slice, slice]  # the part of the output grid that training sees
    x: Tensor  # the output grid
    y: Tensor

    def __init__(self, spec: InputSpec, architecture: type[Architecture]) -> None:
        super().__init__()
        x, y = (torch.linspace(-1, 1, points, dtype=torch.float64) for points in spec.grid)
        self.constants(x=x, y=y)

    @property
    def fitted(self) -> tuple[slice, slice]:
        """The part of the output grid that `fit` sees."""
        return self.sampled

    def fit(self, tensors: CaseTensors, psi: Tensor) -> None:
        """Adapt to some training cases, with that part of their fields, before training starts."""

    def observed(self, rows: Tensor, random: np.random.Generator) -> Tensor:
        """Exact rows as training is to see them, with any noise that users' rows would have."""
        return rows

    @abstractmethod
    def forward(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        """ψ [Wb/rad] on the output grid: (n, len(x), len(y))."""

    @abstractmethod
    def sampled_flux(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        """ψ on the sampled nodes, for cases within the trained range."""

    @abstractmethod
    def flux_at(self, network: Architecture, tensors: CaseTensors, x: Tensor, y: Tensor) -> Tensor:
        """ψ at any points, which like the result are (n, points)."""

    @abstractmethod
    def loss(self, predicted: Tensor, label: Tensor) -> Tensor:
        """(n,): what training minimises."""
