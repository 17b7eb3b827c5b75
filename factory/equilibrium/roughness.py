"""Telling rounded or noisy points from a clean curve's. Points are complex numbers, R + i Z."""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles

_FEWEST_POINTS = 24  # With fewer, noise cannot be told from the corners of a polygon.
# Equilibrium codes' own points stay below these two limits, and such roughness does q no harm.
_ROUGH_SLOPE = 0.015  # scatter over spacing
_DENT, _FEWEST_DENTS = math.radians(15), 6
_STRAIGHT = 1e-3  # [rad]; a point on a polygon's side turns by less
_CLEAR_SLOPE = 1 / 14  # with more scatter over spacing, the path's length and turns mean little
_MEDIAN_OF_NORMAL = 0.6745  # the median magnitude of a standard normal variable


class Noise(NamedTuple):
    scatter: float  # the points' standard deviation across the curve [m]
    window: float  # in points, of a Gaussian mean that shows the curve's direction


def is_rough(points: np.ndarray) -> bool:
    """Whether most of a closed path wobbles from point to point, or a part of it zigzags."""
    if len(points) < _FEWEST_POINTS:
        return False
    scatter, spacing, turns = _local_scatter(points, 1)
    # A few points of a clean curve seem to scatter too, by the cube of their spacing.
    allowed = _ROUGH_SLOPE + (8.5 / len(points)) ** 3
    bends = abs(turns) > _STRAIGHT
    if 2 * np.count_nonzero(bends & (scatter > allowed * spacing)) > len(points):
        return True
    if np.count_nonzero(turns < -_DENT) < _FEWEST_DENTS:
        return False
    turns, places = turns[bends], np.cumsum(spacing)[bends]
    dents = (turns[1:-1] < -_DENT) & (turns[:-2] > _DENT) & (turns[2:] > _DENT)
    narrow = places[2:] - places[:-2] < 2 * spacing.sum() / _FEWEST_POINTS
    return bool(np.count_nonzero(dents & narrow) >= _FEWEST_DENTS)


def measure_noise(points: np.ndarray) -> Noise:
    """The noise of a rough path, from points far enough apart to have errors of their own."""
    stride, widest = max(len(points) // 256, 1), len(points) // _FEWEST_POINTS
    while True:
        local, spacing, _ = _local_scatter(points, stride)
        # The upper quartile counts where half of the path is clean, as a straight side is.
        scatter = max(np.median(local), np.quantile(local, 0.75) / 2.5, 1e-4 * spacing.mean())
        if (slope := scatter / np.median(spacing)) < _CLEAR_SLOPE or stride == widest:
            # Over the window, the path runs some six times as far as it scatters.
            return Noise(float(scatter), min(stride * max(6 * slope, 0.2), widest / 5))
        stride = min(math.ceil(1.4 * stride), widest)


def _local_scatter(points: np.ndarray, stride: int) -> tuple[Doubles, Doubles, Doubles]:
    """At each point: an estimate whose median is the scatter, the spacing, and the signed turn.

    The estimate is how far the curvature there lies off the line through its neighbours', over
    what a unit of noise would make of that. So it is zero on a circle, whatever the spacing.
    """

    def pair(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values[:-stride], values[stride:]

    earlier, later = pair(
        points.take(np.arange(-2 * stride, len(points) + 2 * stride), mode="wrap")
    )
    entering, leaving = pair(later - earlier)
    lengths = np.maximum(abs(later - earlier), 1e-12)
    turns, (before, after) = np.angle(leaving * entering.conj()), pair(lengths)
    spacing = (before + after) / 2
    curvature = turns / spacing
    back, here, ahead = slice(-2 * stride), slice(stride, -stride), slice(2 * stride, None)
    share = after[here] / (2 * spacing[here])
    miss = curvature[here] - share * curvature[back] - (1 - share) * curvature[ahead]
    # These are the weights of the five points in that miss.
    first, last = 1 / (before * spacing), 1 / (after * spacing)
    both = first + last
    weights = (
        share * first[back],
        first[here] + share * both[back],
        both[here] + share * last[back] + (1 - share) * first[ahead],
        last[here] + (1 - share) * both[ahead],
        (1 - share) * last[ahead],
    )
    gain = np.sqrt(sum(weight * weight for weight in weights))
    return abs(miss) / (_MEDIAN_OF_NORMAL * gain), spacing[here], turns[here]
