"""What every error check provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor

from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE
from psiforge._src.surrogates.checks.evidence import Evidence
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.models.layers import Module


def sampled_nodes(grid: Sequence[int], least: tuple[int, int]) -> tuple[list[slice], int]:
    """Even steps through a grid that keep at least so many lines each way, and the nodes' count."""
    steps = [max(points // lines, 1) for points, lines in zip(grid, least, strict=True)]
    count = math.prod(len(range(0, points, step)) for points, step in zip(grid, steps, strict=True))
    return [slice(None, None, step) for step in steps], count


class ErrorCheck(Module, ABC):
    """Estimates the error of a network's fields, in a time that does not depend on them."""

    tolerance = PREDICT_TOLERANCE  # the largest estimate of a good field

    def forward(self, cases: CaseTensors, psi: Tensor, in_range: Tensor) -> tuple[Tensor, Tensor]:
        """Which rows in range are within the tolerance, and every row's estimated error."""
        estimate = self.estimate(cases, psi).squeeze(1)
        return in_range & (estimate <= self.tolerance), estimate

    @abstractmethod
    def estimate(self, cases: CaseTensors, psi: Tensor) -> Tensor:
        """(n, 1): the relative L2 error of each field on its box. A NaN stands for a large one."""

    def calibrate(self, evidence: Evidence) -> None:
        """Adapt to a trained network. A check that follows from an equation has no need to."""
