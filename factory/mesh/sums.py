"""Sums that kernels share."""

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import summing_kernel


@summing_kernel
def weighted_sum(weights: Doubles, values: Doubles) -> float:
    """Over the weights; any further values are left out."""
    total = 0.0
    for n in range(len(weights)):
        total += weights[n] * values[n]
    return total
