"""Boundaries of points: clean ones stay, rough ones are smoothed, and absurd ones are refused."""

from functools import cache

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

import psiforge as pf
from psiforge._src.factory.equilibrium.boundary import corners_among
from psiforge._src.factory.io.geqdsk.sections import parse

PSI_NORM = np.linspace(0, 1, 65)
PROFILES = pf.TabulatedProfiles(1e5 * (1 - PSI_NORM), 0.6 * (1 - PSI_NORM))
# Each takes an angle, and gives R + i Z.
SHAPES = {
    "limited": lambda t: 1.67 + 0.6 * np.cos(t + 0.45 * np.sin(t)) + 1.08j * np.sin(t),
    "bean": lambda t: 1.7 + 0.5 * np.cos(t) + 0.33 * np.sin(t) ** 2 + 0.9j * np.sin(t),
    "single null": lambda t: 1.7 + 0.6 * np.sin(t) + 1j * (2 * np.sin(t / 2) - 1.1),
    "double null": lambda t: 1.6 + 0.55 * np.sin(t) + 1j * (abs(t - np.pi) * 0.6 - 0.94),
}
CORNERS = {"limited": 0, "bean": 0, "single null": 1, "double null": 2}
L_SHAPE = np.array([1, 2, 2 + 0.5j, 1.5 + 0.5j, 1.5 + 1j, 1 + 1j])


def sampled(shape, count):
    return SHAPES[shape](np.linspace(0, 2 * np.pi, count, endpoint=False))


def subdivided(polygon, parts):
    return np.linspace(polygon, np.roll(polygon, -1), parts, endpoint=False).T.ravel()


def through(points):
    return pf.PointBoundary(points.real, points.imag)


def joints(boundary, per_arc=1):
    R, Z = boundary.points(per_arc)
    return R + 1j * Z


def distance(points, others):
    """From the worst of some points to the nearest of the others."""
    return KDTree(np.c_[others.real, others.imag]).query(np.c_[points.real, points.imag])[0].max()


def rounded(step):
    return lambda points: (points / step).round() * step


def noisy(scatter):
    return lambda points: (
        points + np.random.default_rng(5).normal(0, scatter, (len(points), 2)) @ [1, 1j]
    )


def quantities(boundary):
    eq = pf.solve(pf.Case(boundary, PROFILES, 1e6, 2.0))
    return [eq.q(0.0), eq.q(0.95), eq.li3], eq.shear(0.95)


@cache
def clean_quantities(shape):
    return quantities(through(sampled(shape, 400)))


SPOILT = {
    "80 to 1 cm": (80, rounded(0.01)),
    "400 to 1 cm": (400, rounded(0.01)),
    "5,000 to 1 cm": (5000, rounded(0.01)),
    "1,000 to 5 mm": (1000, rounded(0.005)),
    "5,000 to 1 mm": (5000, rounded(0.001)),
    "200 with noise": (200, noisy(0.003)),
    "3,000 with more noise than spacing": (3000, noisy(0.005)),
}


@pytest.mark.parametrize("how", SPOILT)
@pytest.mark.parametrize("shape", SHAPES)
def test_rough_points_give_the_clean_curves_values_and_corners(shape, how):
    count, spoil = SPOILT[how]
    boundary = through(spoil(sampled(shape, count)))
    (values, shear), (true_values, true_shear) = quantities(boundary), clean_quantities(shape)
    assert values == pytest.approx(true_values, rel=0.01)
    assert shear == pytest.approx(true_shear, rel=0.05)
    points = joints(boundary)
    assert distance(points, sampled(shape, 5000)) < 0.015
    assert len(corners_among(np.diff(points))) == CORNERS[shape]


def test_stair_steps_are_smoothed_however_they_are_listed():
    stairs = rounded(0.01)(sampled("limited", 5000))
    stairs = stairs[stairs != np.roll(stairs, 1)]
    for points in (stairs[::-1], np.roll(stairs, 123), subdivided(stairs, 3), stairs.repeat(2)):
        assert not through(points).has_corner


@pytest.mark.parametrize(
    "points",
    [
        *(sampled(shape, count) for shape in SHAPES for count in (12, 24, 32, 100, 5000)),
        *(subdivided(L_SHAPE, parts) for parts in (1, 2, 4, 5, 30)),
        subdivided(2 + np.exp(2j * np.pi * np.arange(8) / 8), 3),
        np.array([1 - 1j, 2, 1 + 1j]),
        2 + np.exp(2j * np.pi * np.arange(20) / 20) * np.tile([1, 0.7], 10),
        sampled("limited", 300) + 0.02 * np.exp(24j * np.pi * np.arange(300) / 300),
    ],
)
def test_clean_points_stay_on_the_curve(points):
    assert distance(points, joints(through(points))) < 1e-12


def test_real_files_own_points_stay_on_the_curve(real_files):
    for file in real_files.values():
        points = [1, 1j] @ parse(file.read_text()).boundary
        points = points[points.real > 0]
        assert distance(points, joints(through(points))) < 1e-6, file.name


@pytest.mark.parametrize(("shape", "ends"), [("bean", "periodic"), ("single null", "not-a-knot")])
def test_curve_is_the_cubic_spline_in_monotonic_arcs(shape, ends):
    angles = (np.arange(40) + np.r_[0, np.random.default_rng(1).uniform(-0.3, 0.3, 39)]) / 40
    path = SHAPES[shape](2 * np.pi * np.r_[angles, 0])
    lengths = np.r_[0, np.cumsum(abs(np.diff(path)))]
    spline = CubicSpline(lengths, path, bc_type=ends)(np.linspace(0, lengths[-1], 300_000))
    boundary = through(path)
    assert distance(joints(boundary, 3), spline) < 1e-5
    steps = np.diff(boundary.points(per_arc=8)).reshape(2, -1, 8)
    assert (steps.min(2) * steps.max(2)).min() > -1e-20


def test_clean_curve_is_a_smooth_function_of_its_points():
    points = sampled("single null", 60)
    push = noisy(1.0)(0 * points)
    slopes = [
        np.subtract(through(points + h * push).box, through(points).box) / h for h in (1e-5, 1e-7)
    ]
    assert slopes[0] == pytest.approx(slopes[1], abs=0.01)


ROUND = np.exp(2j * np.pi * np.arange(200) / 200)
DIII_D = sampled("limited", 200)
REFUSALS = [
    (100 * DIII_D, "half-width = 60 m .* in metres, not in centimetres"),
    (1000 * DIII_D, "in metres, not in centimetres or millimetres"),
    (46 + 8.5 * ROUND, "half-width = 8.5 m .* in metres"),
    (1e200 * DIII_D, "in metres"),
    (7e307 * DIII_D, "in metres"),
    (1e-200 * DIII_D, "in metres"),
    (1e-3 * DIII_D, "in metres"),
    (1e6 + DIII_D, "from the machine's axis"),
    (1e9j + DIII_D, "from the machine's midplane"),
    (900 + 0.02 * ROUND, "aspect ratio"),
    (DIII_D.real + 100j * DIII_D.imag, "elongation = 180 .* both R and Z"),
    (DIII_D.real + 1e-300j * DIII_D.imag, "elongation"),
    (np.tile(DIII_D, 2), "once round"),
    (np.random.default_rng(0).permutation(DIII_D), "in order"),
    (rounded(0.01)(0.46 + 0.085 * ROUND), "too rough .* more digits"),
    (noisy(0.03)(DIII_D), "too rough .* less noise"),
]


@pytest.mark.parametrize(("points", "message"), REFUSALS)
def test_refusal_names_the_cause_and_the_remedy(points, message):
    with pytest.raises(pf.InputError, match=message):
        through(points)


@pytest.mark.parametrize(("R0", "a"), [(0.46, 0.085), (9.1, 2.9), (20, 1), (100, 1), (100, 0.1)])
def test_machines_and_cylinders_are_allowed(R0, a):
    assert through(R0 + a * ROUND).box == pytest.approx((R0, 0, a, a), abs=1e-9)


def test_no_array_that_a_boundary_hands_out_can_change_it():
    boundary = through(DIII_D)
    before = joints(boundary)
    for array in (boundary.outline, boundary.whole_outline, *boundary.points()):
        array *= 2
    np.testing.assert_array_equal(joints(boundary), before)
