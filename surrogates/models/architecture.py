"""What every architecture provides. docs/networks.md shows how to add one."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor

from psiforge._src.surrogates.models.layers import Module


class Architecture(Module, ABC):
    """The base class of networks, from a case's features and coordinates to a value at each node.

    Subclass it to train a network of your own: define the constructor and `forward`, and give the
    class to `train`. psiforge scales the inputs, and turns the output into ψ.

    Args:
        features: How many numbers describe a case.
        nodes: The columns and the rows of the grid on which the network answers.
        width: Chosen by psiforge to meet the budget of parameters. So the network should grow with
            it, in small steps.

    Attributes:
        budget: How many parameters the network gets, unless the user asks for another number.
        mapped_nodes: Its `nodes` in the tuned encoding, whose grid follows the plasma's shape.
        gains: The factors by which that encoding multiplies the features and the coordinates.

    Example:
        >>> import torch
        >>> import psiforge as pf
        >>> class Net(pf.Architecture):
        ...     def __init__(self, features, nodes, width):
        ...         super().__init__(features, nodes, width)
        ...         self.branch = torch.nn.Linear(features, width)
        ...         self.trunk = torch.nn.Linear(2, width)
        ...
        ...     def forward(self, features, coordinates):
        ...         weights = self.branch(features).tanh()[:, None, None]
        ...         return (weights * self.trunk(coordinates).sin()).mean(3)
        >>> Net(9, (8, 6), 32)(torch.zeros(5, 9), torch.zeros(5, 8, 6, 2)).shape
        torch.Size([5, 8, 6])
    """

    budget: ClassVar[int] = 100_000
    mapped_nodes: ClassVar[tuple[int, int]] = (8, 6)
    gains: ClassVar[tuple[float, float]] = (8, 5)

    def __init__(self, features: int, nodes: tuple[int, int], width: int) -> None:
        super().__init__()

    @abstractmethod
    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        """Work out a value at each node, for a batch of n cases.

        Args:
            features: The cases, of shape (n, features). They are centred, and of order one.
            coordinates: The nodes' places, of shape (n, *nodes, 2), and scaled likewise.

        Returns:
            Values of order one, of shape (n, *nodes).
        """
