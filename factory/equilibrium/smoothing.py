"""The simplest curve that lies within the noise of a closed path's points.

It is a periodic cubic B-spline, fitted by least squares, with a triple knot at each corner.
Akaike's criterion chooses the knots and the corners. Points are complex numbers, R + i Z.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from psiforge._base.arrays import Doubles, Integers
from psiforge._src.factory.equilibrium.boundary import CORNER, turns_between
from psiforge._src.factory.equilibrium.roughness import Noise

INDEPENDENT_POINTS = 200  # More points add nothing, since close ones share their rounding error.

_TRIAL_POINTS = 400  # enough to choose a curve by
_SPANS = (6, 8, 11, 14, 18, 23, 30, 40, 54, 72)
_SPANS_A_POINT = 1 / 3  # More spans for each point would follow single points.
_MOST_CORNERS = 12
_KNOT_COST, _RADIAN_COST = 2.0, 4.0  # in χ²
_SLIDING = 0.03  # the weight of a miss along the curve, which only steadies the iteration
_SAMPLES = 256  # The result has at least so many points.


class _Guide(NamedTuple):
    """A lightly smoothed copy of the path, with a value for each point."""

    points: np.ndarray  # as they were given
    places: Doubles  # along the copy, from 0 up to 1
    turns: Doubles  # between the chords that reach ahead and back [rad]
    reach: float  # of those chords, as a share of the perimeter


class _Fit(NamedTuple):
    curve: BSpline  # of period 1
    knots: Doubles  # of one period
    misfit: float  # the points' mean square distance from the curve [m²]


def smoothed(points: np.ndarray, noise: Noise) -> tuple[np.ndarray, float]:
    """Points of the fitted curve, its corners among them, and the given ones' rms distance [m]."""
    guide = _guide(points, noise)
    variance = noise.scatter**2 / min(len(points), INDEPENDENT_POINTS)

    def best_with(corners: list[float]) -> tuple[float, _Fit]:
        fits = (_fit(guide, _knots(guide, corners, spans)) for spans in _SPANS)
        trials = ((fit.misfit / variance + _complexity(fit), fit) for fit in fits)
        return min(trials, key=lambda trial: trial[0])

    corners = _possible_corners(guide)
    score, fit = best_with(corners)
    for corner in corners[::-1]:
        others = [other for other in corners if other != corner]
        rival_score, rival = best_with(others)
        # A tight bend can mimic a corner, so it must win clearly.
        if rival_score < score - _KNOT_COST or _turn_at(fit.curve, corner) < CORNER:
            corners, score, fit = others, rival_score, rival
    if len(points) > len(guide.points):
        closer = _refined(fit.curve, fit.knots, points, 2)
        fit = closer if _complexity(closer) < _complexity(fit) + _KNOT_COST else fit
    return _points_of(fit), float(np.sqrt(fit.misfit))


def _points_of(fit: _Fit) -> np.ndarray:
    return fit.curve(_subdivided(fit.knots, _SAMPLES))


def _complexity(fit: _Fit) -> float:
    """The penalty on a fit, for its knots and for how far it turns in all.

    A corner costs no more than another knot, since X-points are common. Turning back and forth is
    charged for, since a loop or a wave can come closer to any points.
    """
    points = _points_of(fit)
    turning = turns_between(np.roll(points, -1) - points).sum()
    return _KNOT_COST * len(np.unique(fit.knots)) + _RADIAN_COST * turning


def _guide(points: np.ndarray, noise: Noise) -> _Guide:
    kept = slice(None, None, -(-len(points) // _TRIAL_POINTS))
    path = gaussian_filter1d(points, noise.window, mode="wrap")[kept]
    lengths = abs(np.roll(path, -1) - path)
    places = (np.cumsum(lengths) - lengths) / lengths.sum()
    reach = max(20 * noise.scatter, 1.2 * float(np.median(lengths))) / lengths.sum()
    reach = min(max(reach, 0.01), 0.05)
    back, ahead = (np.interp(places + step, places, path, period=1) for step in (-reach, reach))
    return _Guide(points[kept], places, abs(np.angle((ahead - path) * (path - back).conj())), reach)


def _near(guide: _Guide, place: float, reaches: float) -> np.ndarray:
    return abs((guide.places - place + 0.5) % 1 - 0.5) < reaches * guide.reach


def _possible_corners(guide: _Guide) -> list[float]:
    """The places of the sharpest turns, the sharpest first."""
    corners, turns = list[float](), guide.turns.copy()
    while turns.max() > CORNER and len(corners) < _MOST_CORNERS:
        corners.append(float(guide.places[turns.argmax()]))
        turns[_near(guide, corners[-1], 2)] = 0
    return corners


def _knots(guide: _Guide, corners: list[float], spans: int) -> Doubles:
    """Knots for about so many spans, shorter at bends, and each with points of its own."""
    lengths = np.diff(guide.places, append=1)
    curvature = (guide.turns + np.roll(guide.turns, -1)) / (2 * guide.reach)
    shares = np.minimum(spans * lengths * (1 + curvature / (2 * np.pi)) / 2, _SPANS_A_POINT)
    for corner in corners:  # a tip is an extrapolation, which short spans would throw far
        shares[_near(guide, corner, 2.5)] = 1e-3
    places, effort = np.r_[guide.places, guide.places + 1, 2], np.cumsum(np.r_[0, shares, shares])
    starts = sorted(corners) or [0.0]
    knots = [*corners, *corners]
    for start, stop in zip(starts, [*starts[1:], starts[0] + 1], strict=True):
        first, last = np.interp([start, stop], places, effort)
        count = max(round(last - first), 1)
        knots += [start, *np.interp(np.linspace(first, last, count + 1)[1:-1], effort, places) % 1]
    return np.sort(knots)


def _fit(guide: _Guide, knots: Doubles) -> _Fit:
    basis = _basis(knots, guide.places)
    coefficients = _least_squares(basis.T @ basis, basis.T @ guide.points)
    return _refined(_curve(knots, coefficients), knots, guide.points, 3)


def _refined(curve: BSpline, knots: Doubles, points: np.ndarray, rounds: int) -> _Fit:
    """Gauss-Newton steps on the points' distances from the curve, in which corners can move."""
    for _ in range(rounds):
        places, tangents, misses = _feet(curve, knots, points)
        basis = _basis(knots, places)
        turned = np.hstack([basis, 1j * basis]) * tangents.conj()[:, None]
        rows = np.vstack([turned.imag, _SLIDING**0.5 * turned.real])
        step = _least_squares(rows.T @ rows, turned.imag.T @ misses.imag).reshape(2, -1)
        curve = _curve(knots, curve.c[: len(knots)] + step[0] + 1j * step[1])
    return _Fit(curve, knots, float(np.mean(_feet(curve, knots, points)[2].imag ** 2)))


def _least_squares(matrix: Doubles, right: np.ndarray) -> np.ndarray:
    """Solves normal equations, which are singular if a span has lost its points."""
    return np.linalg.solve(matrix + 1e-9 * np.eye(len(matrix)), right)


def _feet(
    curve: BSpline, knots: Doubles, points: np.ndarray
) -> tuple[Doubles, np.ndarray, np.ndarray]:
    """Each point's nearest place, the unit tangent there, and its miss along + i across that."""
    places = _subdivided(knots, 2 * _SAMPLES)
    places = places + np.diff(places, append=places[0] + 1) / 2  # a corner has no tangent
    samples = curve(places)
    tree = KDTree(samples.view(np.float64).reshape(-1, 2), balanced_tree=False)
    nearest: Integers = tree.query(np.column_stack([points.real, points.imag]))[1]
    places = places[nearest]
    slopes = curve(places, 1)
    places = (places + ((points - samples[nearest]) / slopes).real.clip(-2e-3, 2e-3)) % 1
    tangents = np.exp(1j * np.angle(curve(places, 1)))
    return places, tangents, (points - curve(places)) * tangents.conj()


def _curve(knots: Doubles, coefficients: np.ndarray) -> BSpline:
    periods, which = np.divmod(np.arange(-3, len(knots) + 4), len(knots))
    wrapped = coefficients.take(np.arange(len(knots) + 3), axis=0, mode="wrap")
    return BSpline.construct_fast(knots[which] + periods, wrapped, 3, "periodic")


def _basis(knots: Doubles, places: Doubles) -> Doubles:
    return _curve(knots, np.eye(len(knots)))(places)


def _subdivided(knots: Doubles, count: int) -> Doubles:
    """Divide each span evenly, into at least `count` places in all."""
    starts = np.unique(knots)
    shares = np.linspace(0, 1, count // len(starts) + 1, endpoint=False)
    return (starts[:, None] + np.diff(starts, append=starts[0] + 1)[:, None] * shares).ravel()


def _turn_at(curve: BSpline, place: float) -> float:
    before, after = curve([place - 1e-9, place + 1e-9], 1)
    return abs(np.angle(after * before.conjugate()))
