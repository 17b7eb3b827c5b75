"""Made-up boundaries and profiles. docs/machines.md describes what they cover."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.boundary import bezier_weights
from psiforge._src.factory.equilibrium.chords import CHORD_ROWS, CHORDS
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.problems.problem import Uniform
from psiforge._src.factory.problems.synthetic_profiles import (
    Pair,
    made_up_profiles,
    mean_of,
    waves,
    wiggled,
    within,
)

_SHAPE_WAVES = 8
_FINE_WAVES, _FIT_WIGGLE, _ARC_POINTS = 20, 0.2, 200
_BOUNDARY_WIGGLE, _PROFILE_WIGGLE = 0.16, 0.5  # of the first wave, at a spread of 1


def synthetic_shapes(
    drawn: dict[str, Doubles], reference_cases: Doubles, uniform: Uniform
) -> ShapeTable:
    """Cases from a column for each of a space's ranges, near its reference cases if it has any."""
    R, spread = drawn["R0"], drawn["spread"]
    if len(reference_cases):
        left, right, pressure, field = _between(reference_cases, uniform)
        middle, half = (right + left) / 2, (right - left) / 2
    else:
        share = drawn["variety"]
        first, second = np.array(_boundary(drawn, uniform)), np.array(_arcs(drawn, uniform))
        middle, half = first + share * (second - first)
        pressure, field = made_up_profiles(drawn["beta0"], drawn["epsilon"], uniform)
        # These waves crowd towards the axis and the edge, as the knots of a fit do.
        knots, size = np.linspace(0, np.pi, CHORDS), _FIT_WIGGLE * share * uniform()
        ripple = size * waves(knots, _FINE_WAVES, uniform, 0.9)
        pressure = pressure + drawn["beta0"] * ripple
        field = (
            field
            + size * waves(knots, _FINE_WAVES, uniform, 0.9)
            - uniform() * drawn["beta0"] * ripple
        )
    size, angles = _BOUNDARY_WIGGLE * spread, np.arccos(CHORD_ROWS)
    middle = middle + size * waves(angles, _SHAPE_WAVES, uniform)
    half = half * np.exp(size * waves(angles, _SHAPE_WAVES, uniform))
    left, right = middle - half, middle + half
    low, high = left.min(1, keepdims=True), right.max(1, keepdims=True)
    ends = [2 * (side - low) / (high - low) - 1 for side in (left, right)]

    size = _PROFILE_WIGGLE * spread
    pressure, field = wiggled(pressure, field, size, uniform)
    if len(reference_cases):  # the pressure's share changes most between a machine's discharges
        shift = within(-1, 1, uniform) * size * pressure
        pressure, field = pressure + shift, field - shift
    zero = np.zeros_like(R)
    scalars = [R, zero, drawn["epsilon"] * R, drawn["kappa"], drawn["Ip"], zero + np.nan, zero]
    sign = np.sign(drawn["Ip"])  # ψ has it too, and so has the p′ of a peaked pressure
    return ShapeTable(np.hstack([*scalars, *ends, sign * pressure / R, sign * field * MU0 * R]))


def reference_vectors(table: ShapeTable) -> Doubles:
    """(n, 4, CHORDS): the ends, and the two parts of J with a mean of 1 between them."""
    parts = table.current_parts()
    ends = np.stack([table.vector("left"), table.vector("right")], axis=1)
    return np.concatenate([ends, parts / mean_of(parts.sum(1))[:, None]], axis=1)


def _between(reference_cases: Doubles, uniform: Uniform) -> Doubles:
    """Each vector of a blend of two references. Half of the cases start from one alone."""
    one, other = (
        reference_cases[(uniform()[:, 0] * len(reference_cases)).astype(int)] for _ in range(2)
    )
    share = np.maximum(2 * uniform() - 1, 0)[:, None]
    return (one + share * (other - one)).swapaxes(0, 1)


def _boundary(drawn: dict[str, Doubles], uniform: Uniform) -> Pair:
    """The middle and the half-length of each chord: a lopsided Miller shape, whose top and bottom
    may each be drawn out towards an X-point."""
    y = CHORD_ROWS
    delta, lopsidedness = drawn["delta"], within(-0.35, 0.35, uniform) * uniform()
    shear = (delta + lopsidedness * y) * y
    squareness = within(-0.35, 0.35, uniform) * uniform()
    half = np.cos(np.clip(0.9 * shear, -1.1, 1.1)) * np.exp(squareness * y * y)
    square = half**2 * (1 - y * y)
    for end, depth in ((0, 1 + y), (-1, 1 - y)):
        # An X-point's legs meet at about a right angle, which fixes how fast the chords grow.
        slope = np.hypot(drawn["kappa"], 2 * delta) * within(0.7, 1.35, uniform)
        reach = 1 / np.maximum(slope**2 / (2.4 * half[:, [end]] ** 2) - 1, 0.4)
        kind, near = uniform(), 10 ** within(-2.5, 0.3, uniform)
        gap = np.where(kind < 0.3, 0, np.where(kind < 0.7, near, 1e3))  # to the X-point
        square *= (depth + gap) / (depth + gap + reach) * (1 + gap + reach) / (1 + gap)
    return -y * np.sin(shear), np.sqrt(square)


def _arcs(drawn: dict[str, Doubles], uniform: Uniform) -> Pair:
    """The same, for four cubic Bézier arcs between the outermost points. Their curvature jumps
    where they meet, and each has its own squareness."""
    weights = bezier_weights(np.linspace(0, 1, _ARC_POINTS))
    waists = {side: within(-0.3, 0.3, uniform) * uniform() for side in (-1, 1)}
    paths: dict[int, list[Doubles]] = {-1: [], 1: []}
    for end in (-1, 1):
        tip = -np.clip(drawn["delta"] + within(-0.35, 0.35, uniform), -0.85, 0.92)
        cornered, lean = uniform() < 0.45, within(-0.25, 0.25, uniform) - 0.55 * tip
        for side, waist in waists.items():
            # The tangent's angle from the horizontal, in metres; an X-point's two add up to 90°.
            angle = cornered * (np.pi / 4 - side * lean + within(-0.15, 0.15, uniform))
            run, rise = abs(side - tip), abs(end - waist)
            slope = np.tan(np.clip(angle, 0, 1.5)) / drawn["kappa"]
            handle = within(0.3, 0.7, uniform) * np.minimum(run, 0.7 * rise / (slope + 1e-9))
            climb = within(0.35, 0.7, uniform) * (rise - slope * handle)
            flank, top = np.full_like(tip, side), np.full_like(tip, end)
            xs = flank, flank, tip + side * handle, tip
            ys = waist, waist + end * climb, end * (1 - slope * handle), top
            arc = [sum(w * c for w, c in zip(weights, each, strict=True)) for each in (xs, ys)]
            paths[side].append(np.array(arc)[..., ::end])
    left, right = (
        np.array([np.interp(CHORD_ROWS, y, x) for x, y in zip(*np.dstack(path), strict=True)])
        for path in paths.values()
    )
    return (right + left) / 2, (right - left) / 2
