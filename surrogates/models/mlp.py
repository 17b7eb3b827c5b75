"""The pointwise multilayer perceptron."""

from torch import Tensor, nn

from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.layers import Pointwise, at_every_node

_LAYERS = 6


class MLP(Architecture):
    """Six fully connected layers from the features and one node's coordinates to its value."""

    def __init__(self, features: int, nodes: tuple[int, int], width: int) -> None:
        super().__init__(features, nodes, width)
        self.layers = nn.Sequential()
        for inputs in [features + 2] + [width] * (_LAYERS - 2):
            self.layers.extend([Pointwise(inputs, width), nn.SiLU()])
        self.layers.append(nn.Linear(width, 1))

    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        return self.layers(at_every_node(features, coordinates)).squeeze(3)
