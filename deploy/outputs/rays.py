"""The flux along rays from the axis, as a polynomial in the share s of each ray's length."""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Operand, Tensor, tensor

SAMPLES = 12

_TERMS = 10


def shares(last: float) -> Doubles:
    """Where a ray is sampled. The places crowd at both ends, as a polynomial needs."""
    return (
        last
        * np.sin(np.pi / 2 * np.arange(2, SAMPLES + 2) / (SAMPLES + 1.5)) ** 2
        / (np.sin(np.pi / 2 * (SAMPLES + 1) / (SAMPLES + 1.5)) ** 2)
    )


class Rays:
    """ψ̂ = s² h(s), fitted to its values (places, rays) at those shares."""

    def __init__(self, places: Doubles, values: Tensor) -> None:
        self._places, self._values = places, values
        to_terms, to_powers = _fit(tuple(places.tolist()))
        terms = to_powers @ (to_terms @ values)
        self._terms = [terms[k] for k in range(_TERMS)]

    def at(self, s: Tensor) -> tuple[Tensor, Tensor]:
        """ψ̂ and its slope."""
        t, h, slope = 2 * s - 1, self._terms[-1], tensor(0)
        for term in self._terms[-2::-1]:
            h, slope = h * t + term, slope * t + h
        return s * s * h, 2 * s * (h + s * slope)

    def crossing(self, levels: Operand, steps: int) -> Tensor:
        """The shares at which ψ̂ has those levels. Newton's method starts between the samples."""
        below, square, ends = tensor(0), tensor(0), np.r_[0, self._places**2]
        for k, width in enumerate(np.diff(ends)):
            above = self._values[k]
            scale = 1 / f.maximum(above - below, 1e-6)
            square, below = square + width * ((levels - below) * scale).clip(0, 1), above
        s = f.sqrt(square)
        for _ in range(steps):
            value, slope = self.at(s := f.frozen(s))
            s = s + ((levels - value) / f.maximum(slope, 1e-2)).clip(-0.04, 0.04)
        return s


@cache
def _fit(places: tuple[float, ...]) -> tuple[Doubles, Doubles]:
    """From values to Chebyshev's terms of h, and on to powers. One matrix would round worse."""
    s = np.array(places)[:, None]
    to_terms = np.linalg.pinv(s * s * chebyshev.chebvander(2 * s[:, 0] - 1, _TERMS - 1))
    to_powers = np.zeros((_TERMS, _TERMS))
    for degree, unit in enumerate(np.eye(_TERMS)):
        to_powers[: degree + 1, degree] = chebyshev.cheb2poly(unit)
    return to_terms, to_powers
