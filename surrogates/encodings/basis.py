"""The fields that a few numbers stand for: the principal components of some training fields.

Each component is held in a separable basis, as `across @ core @ up`. A dense one would take ten
times the memory, and reading that would be most of a prediction's time.
"""

import math

import torch
from torch import Tensor

from psiforge._src.surrogates.models.layers import Module

_RANKS = (20, 28)  # the separable basis's functions of R, and of Z
_SPREAD = 0.5  # the root mean square of the training fields' values


class Basis(Module):
    """A linear map from a network's values on its nodes to a field on the output grid."""

    across: Tensor  # (output columns, rank)
    up: Tensor  # (rank, output rows)
    mean: Tensor  # the core of the mean field, flattened
    to_core: Tensor  # (nodes, core)

    def __init__(self, grid: list[int], nodes: tuple[int, int], unit: float) -> None:
        """Until it is fitted, the values are the amplitudes of cosines, in that unit."""
        super().__init__()
        self._nodes = nodes
        across, up = (
            torch.cos(torch.outer(torch.linspace(0, math.pi, n), torch.arange(min(n, rank))))
            for n, rank in zip(grid, _RANKS, strict=True)
        )
        self._ranks = across.shape[1], up.shape[1]
        size = math.prod(self._ranks)
        self.register_buffer("across", across)
        self.register_buffer("up", up.T.contiguous())
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("to_core", unit * torch.eye(math.prod(nodes), size))

    def forward(self, values: Tensor, factors: Tensor) -> Tensor:
        """The fields, each times its entry in the column `factors`."""
        core = torch.addmm(self.mean, values.flatten(1), self.to_core) * factors
        return self.across @ (core.unflatten(1, self._ranks) @ self.up)

    def dense(self, columns: slice, rows: slice) -> Tensor:
        """(nodes + 1, columns, rows): each node's field on a part of the grid, and the mean."""
        cores = torch.cat([self.to_core, self.mean[None]]).unflatten(1, self._ranks)
        return self.across[columns] @ cores @ self.up[:, rows]

    def fit(self, fields: Tensor, weights: Tensor, places: tuple[Tensor, Tensor]) -> None:
        """Take the components that hold most of the fields' variation, in a weighted norm.

        They are mixed so that the values are as like the field's at the nodes as an orthogonal map
        allows. A network that works node by node then has a smooth function to learn.

        Args:
            fields: (n, *grid).
            weights: Of each point of the grid, all above 0.
            places: The columns and the rows of the grid that the nodes stand on.
        """
        across = _leading(fields.mT.flatten(0, 1), self._ranks[0])
        up = _leading(fields.flatten(0, 1), self._ranks[1])
        cores = (across.T.to(fields) @ fields @ up.to(fields)).flatten(1).double()
        mean = cores.mean(0)
        along_rows = torch.einsum("ij,jb,jd->ibd", weights.double(), up, up)
        products = torch.einsum("ia,ic,ibd->abcd", across, across, along_rows)
        root = torch.linalg.cholesky(products.reshape(len(mean), -1))
        coordinates = (cores - mean) @ root  # in which the weighted norm is the plain one
        directions = _leading(coordinates, len(self.to_core))
        components = torch.linalg.solve_triangular(root, directions.T, upper=False, left=False)
        at_nodes = across[places[0]] @ components.unflatten(1, self._ranks) @ up[places[1]].T
        amplitudes = coordinates @ directions
        sizes = amplitudes.square().mean(0).sqrt()
        left, _, right = torch.linalg.svd(sizes[:, None] * at_nodes.flatten(1), full_matrices=False)
        scale = sizes.square().mean().sqrt() / _SPREAD
        self.across.copy_(across)
        self.up.copy_(up.T)
        self.mean.copy_(mean)
        self.to_core.copy_(scale * (left @ right).T @ components)


def _leading(rows: Tensor, count: int) -> Tensor:
    """(length of a row, count): the orthonormal directions along which the rows are largest."""
    products = sum(part.T @ part for part in map(Tensor.double, rows.split(4096)))
    return torch.linalg.eigh(products).eigenvectors.flip(1)[:, :count]
