"""Made-up boundaries and profiles. docs/machines.md describes what they cover."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.boundary import bezier_weights
from psiforge._src.factory.equilibrium.chords import CHORD_ROWS, CHORDS
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.shapes import PROFILE_NODES, ShapeTable
from psiforge._src.factory.problems.problem import Uniform

Pair = tuple[Doubles, Doubles]

_SHAPE_WAVES, _PROFILE_WAVES = 8, 10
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
        pressure, field = _profiles(drawn, uniform)
        # These waves crowd towards the axis and the edge, as the knots of a fit do.
        knots, size = np.linspace(0, np.pi, CHORDS), _FIT_WIGGLE * share * uniform()
        ripple = size * _waves(knots, _FINE_WAVES, uniform, 0.9)
        pressure = pressure + drawn["beta0"] * ripple
        field = (
            field
            + size * _waves(knots, _FINE_WAVES, uniform, 0.9)
            - uniform() * drawn["beta0"] * ripple
        )
    size, angles = _BOUNDARY_WIGGLE * spread, np.arccos(CHORD_ROWS)
    middle = middle + size * _waves(angles, _SHAPE_WAVES, uniform)
    half = half * np.exp(size * _waves(angles, _SHAPE_WAVES, uniform))
    left, right = middle - half, middle + half
    low, high = left.min(1, keepdims=True), right.max(1, keepdims=True)
    ends = [2 * (side - low) / (high - low) - 1 for side in (left, right)]

    size, angles = _PROFILE_WIGGLE * spread, np.pi * PROFILE_NODES
    pressure = pressure * np.exp(size * _waves(angles, _PROFILE_WAVES, uniform))
    field = field * np.exp(size * _waves(angles, _PROFILE_WAVES, uniform))
    field = field + (uniform() < 0.5) * 0.2 * size * _waves(angles, _PROFILE_WAVES, uniform)
    if len(reference_cases):  # the pressure's share changes most between a machine's discharges
        shift = _within(-1, 1, uniform) * size * pressure
        pressure, field = pressure + shift, field - shift
    zero = np.zeros_like(R)
    scalars = [R, zero, drawn["epsilon"] * R, drawn["kappa"], drawn["Ip"], zero + np.nan, zero]
    sign = np.sign(drawn["Ip"])  # ψ has it too, and so has the p′ of a peaked pressure
    return ShapeTable(np.hstack([*scalars, *ends, sign * pressure / R, sign * field * MU0 * R]))


def reference_vectors(table: ShapeTable) -> Doubles:
    """(n, 4, CHORDS): the ends, and the two parts of J with a mean of 1 between them."""
    parts = table.current_parts()
    ends = np.stack([table.vector("left"), table.vector("right")], axis=1)
    return np.concatenate([ends, parts / _mean(parts.sum(1))[:, None]], axis=1)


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
    delta, lopsidedness = drawn["delta"], _within(-0.35, 0.35, uniform) * uniform()
    shear = (delta + lopsidedness * y) * y
    squareness = _within(-0.35, 0.35, uniform) * uniform()
    half = np.cos(np.clip(0.9 * shear, -1.1, 1.1)) * np.exp(squareness * y * y)
    square = half**2 * (1 - y * y)
    for end, depth in ((0, 1 + y), (-1, 1 - y)):
        # An X-point's legs meet at about a right angle, which fixes how fast the chords grow.
        slope = np.hypot(drawn["kappa"], 2 * delta) * _within(0.7, 1.35, uniform)
        reach = 1 / np.maximum(slope**2 / (2.4 * half[:, [end]] ** 2) - 1, 0.4)
        kind, near = uniform(), 10 ** _within(-2.5, 0.3, uniform)
        gap = np.where(kind < 0.3, 0, np.where(kind < 0.7, near, 1e3))  # to the X-point
        square *= (depth + gap) / (depth + gap + reach) * (1 + gap + reach) / (1 + gap)
    return -y * np.sin(shear), np.sqrt(square)


def _arcs(drawn: dict[str, Doubles], uniform: Uniform) -> Pair:
    """The same, for four cubic Bézier arcs between the outermost points. Their curvature jumps
    where they meet, and each has its own squareness."""
    weights = bezier_weights(np.linspace(0, 1, _ARC_POINTS))
    waists = {side: _within(-0.3, 0.3, uniform) * uniform() for side in (-1, 1)}
    paths: dict[int, list[Doubles]] = {-1: [], 1: []}
    for end in (-1, 1):
        tip = -np.clip(drawn["delta"] + _within(-0.35, 0.35, uniform), -0.85, 0.92)
        cornered, lean = uniform() < 0.45, _within(-0.25, 0.25, uniform) - 0.55 * tip
        for side, waist in waists.items():
            # The tangent's angle from the horizontal, in metres; an X-point's two add up to 90°.
            angle = cornered * (np.pi / 4 - side * lean + _within(-0.15, 0.15, uniform))
            run, rise = abs(side - tip), abs(end - waist)
            slope = np.tan(np.clip(angle, 0, 1.5)) / drawn["kappa"]
            handle = _within(0.3, 0.7, uniform) * np.minimum(run, 0.7 * rise / (slope + 1e-9))
            climb = _within(0.35, 0.7, uniform) * (rise - slope * handle)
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


def _profiles(drawn: dict[str, Doubles], uniform: Uniform) -> Pair:
    """R p′ and FF′ / (μ0 R). FF′ may make up for p′, and so change sign, as it does at high β."""
    pressure, current = _profile(uniform, 1.5), _profile(uniform, 0.5)
    # In a spherical tokamak, more would reverse the current on the inboard side.
    share = drawn["beta0"] * (1 - 0.5 * drawn["epsilon"] ** 2)
    compensated = np.clip(2 * uniform() - 0.3, 0, 1)
    offset = compensated * pressure + (1 - compensated) * current
    return share * pressure, current - share * offset


def _profile(uniform: Uniform, tallest_pedestal: float) -> Doubles:
    """A core that may be hollow, a value at the edge, and a pedestal. The mean is 1."""
    x = PROFILE_NODES
    core = (1 - x ** (4 ** _within(-0.1, 1, uniform))) ** (3.5 ** _within(-0.3, 1, uniform))
    hollow = (uniform() < 0.3) * uniform() * np.exp(-x / _within(0.05, 0.5, uniform))
    edge = (uniform() < 0.5) * 0.6 * uniform() ** 2
    distance = (x - _within(0.88, 1, uniform)) / (0.015 * 6 ** uniform())
    pedestal = (uniform() < 0.5) * tallest_pedestal * uniform() / np.cosh(distance) ** 2
    profile = core * (1 - hollow) + edge + pedestal
    return profile / _mean(profile)


def _waves(angles: Doubles, count: int, uniform: Uniform, decay: float = 1.5) -> Doubles:
    total = np.zeros(CHORDS)
    for k in range(1, count + 1):
        total = total + _within(-1, 1, uniform) * np.cos(k * angles) / k**decay
    return total


def _within(low: float, high: float, uniform: Uniform) -> Doubles:
    return low + (high - low) * uniform()


def _mean(profiles: Doubles) -> Doubles:
    return np.trapezoid(profiles, PROFILE_NODES)[:, None]
