"""What every architecture provides."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class Architecture(nn.Module, ABC):
    """A network for the smooth factor g of surrogates.encoding."""

    bounds: Tensor  # (2, features): see surrogates.encoding.feature_bounds

    def __init__(self, bounds: Tensor) -> None:
        super().__init__()
        self.register_buffer("bounds", bounds, persistent=False)

    @abstractmethod
    def forward(self, features: Tensor, x: Tensor, y: Tensor, middle: Tensor) -> Tensor:
        """g at every pair of x and y, with the shape (n, len(x), len(y)).

        `features` is (n, features). `middle`, (n, len(y)), is the x of each row's midpoint.
        """
