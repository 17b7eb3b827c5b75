"""An architecture from outside psiforge. From the folder above: psiforge train mypackage:Net."""

from torch import Tensor, nn

import psiforge as pf


def perceptron(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.SiLU(),
        nn.Linear(width, width),
        nn.SiLU(),
        nn.Linear(width, width),
    )


class Net(pf.Architecture):
    """A DeepONet: coefficients from the case, times basis functions of the position."""

    budget = 30_000

    def __init__(self, features: int, nodes: tuple[int, int], width: int) -> None:
        super().__init__(features, nodes, width)
        self.branch, self.trunk = perceptron(features, width), perceptron(2, width)

    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        return (self.branch(features)[:, None, None] * self.trunk(coordinates)).mean(3)
