"""What every architecture provides. docs/architectures.md shows how to add one."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor

from psiforge._src.surrogates.models.layers import Module


class Architecture(Module, ABC):
    """A network from a case's features and a grid's coordinates to a value at each node.

    It is built from the number of features, the grid's columns and rows, and a width. The width is
    chosen to meet the parameter budget, so the network should grow with it, in small steps.
    """

    budget: ClassVar[int] = 100_000  # parameters, unless the user asks for another number
    mapped_nodes: ClassVar[tuple[int, int]] = (8, 6)  # its grid in the tuned encoding
    gains: ClassVar[tuple[float, float]] = (8, 5)  # that encoding's, on features and coordinates

    def __init__(self, features: int, nodes: tuple[int, int], width: int) -> None:
        super().__init__()

    @abstractmethod
    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        """(n, *nodes) from features (n, features) and coordinates (n, *nodes, 2).

        The inputs are centred, and they and the output are of order one.
        """
