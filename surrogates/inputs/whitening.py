"""Uncorrelated combinations of features, each of about the same spread."""

import torch
from torch import Tensor

from psiforge._src.surrogates.models.layers import Module


class Whitening(Module):
    """An affine map, which changes nothing until it is fitted."""

    matrix: Tensor
    offset: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.eye(count))
        self.register_buffer("offset", torch.zeros(count))

    def forward(self, features: Tensor) -> Tensor:
        return torch.addmm(self.offset, features, self.matrix)

    def fit(self, features: Tensor, units: Tensor, floor: float, spread: float = 1) -> None:
        """Take the principal components of `features @ units`, and give each that `spread`.

        One whose own spread is below `floor` is magnified only as if it had that much.
        """
        mean = features.mean(0)
        centred = (features - mean) @ units
        variances, directions = torch.linalg.eigh(centred.T @ centred / len(centred))
        matrix = spread * units @ directions / (variances.abs() + floor**2).sqrt()
        self.matrix.copy_(matrix)
        self.offset.copy_(-mean @ matrix)
