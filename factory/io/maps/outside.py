"""ψ past the boundary, for a file's grid.

At the distance d from the boundary, ψ̂ - 1 = g d + b d² / 2 + ..., with the slope g and the bend b
that ψ̂ has on the boundary. So differences across the boundary see no kink. Both are averaged over a
stretch about as long as d, which irons out their ripples, and keeps g above 0 behind an X-point.
"""

import math
from collections.abc import Callable

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.compiled import entry_point, kernel, summing_kernel
from psiforge._src.factory.equilibrium.flux_map import FluxMap

Source = Callable[[Doubles, Doubles], Doubles]  # -Δ*ψ, from R and ψ

_SAMPLES, _PIECES = 512, 16  # on the boundary, and of the fine polygon between two of those
_ROUNDED = 0.08  # of the half-width: from about here on, the distance is a smooth one
_WINDOW, _SPIKE = np.arange(-4, 5), 1.1  # of samples, and the most that g may be over their median
_CORNER = np.radians(20)  # the turn within one sample
_FALL = 15.0  # of a quartic, which takes over where the slope is small
_PAST_EDGE = 1e-7  # in ψ̂: the least that any node outside has


def continued(flux_map: FluxMap, source: Source, R: Doubles, Z: Doubles) -> tuple[Doubles, Flags]:
    """ψ [Wb/rad] at R[i], Z[j], and which nodes lie inside. Outside, ψ falls away smoothly."""
    R, Z = np.meshgrid(R, Z, indexing="ij")
    inside, psi, psi_axis = flux_map.contains(R, Z), np.empty_like(R), flux_map.axis[0]
    psi[inside] = flux_map.derivatives(R[inside], Z[inside])[0]
    box = flux_map.boundary.box
    centre, size = complex(box.R, box.Z), min(box.half_width, box.half_height)
    curve = _even_polygon(flux_map)
    step = abs(np.diff(curve)).sum() / (_SAMPLES * size)
    middles = curve[_PIECES // 2 :: _PIECES]
    places = (middles - centre) / size
    squares, bends = _slopes_and_bends(flux_map, curve, source(middles.real, 0 * middles.real))
    samples = [places.real, places.imag, squares * size**2, bends * size**2]
    nodes = (R[~inside] + 1j * Z[~inside] - centre) / size
    seen = _seen_from(nodes, (curve - centre) / size, np.array(samples, np.float32), step)
    d, smooth, square, bend = seen
    d = smooth + (d - smooth) * np.exp(-((smooth / _ROUNDED) ** 4))
    slope = np.sqrt(square)
    # A bend that would turn ψ back is cut short.
    rise = slope * d * (1 + np.tanh(bend * d / slope) / 2) + _FALL * d**4 / (1 + 2 * d) ** 3
    psi[~inside] = -psi_axis * np.maximum(rise, _PAST_EDGE)
    return psi, inside


def _slopes_and_bends(
    flux_map: FluxMap, curve: np.ndarray, source: Doubles
) -> tuple[Doubles, Doubles]:
    """g² and b at the samples. b comes from the equation, since a map's own is poor on its edge."""
    middles, psi_axis = curve[_PIECES // 2 :: _PIECES], flux_map.axis[0]
    edges = np.diff(curve)
    starts = edges[::_PIECES] + np.roll(edges, 1)[::_PIECES]  # the tangents between two samples
    turns = np.angle(np.roll(starts, -1) / starts)
    u, u_R, u_Z = flux_map.derivatives(middles.real, middles.imag)[:3] / -psi_axis
    step, slopes = abs(edges).sum() / _SAMPLES, np.hypot(u_R, u_Z)
    # An interpolant is at its worst in a corner, and a spike there would raise a hill outside.
    slopes = np.minimum(slopes, _SPIKE * _running_median(slopes))
    # A map may miss ripples of its boundary. Taking u to 0 there takes |k| u from the slope.
    waves = np.fft.rfft(u) * 2 * np.pi * np.fft.rfftfreq(_SAMPLES, step)
    slopes -= np.clip(np.fft.irfft(waves), -slopes / 5, slopes / 5)
    curvature = np.where(abs(turns) < _CORNER, turns, 0) / step
    return slopes**2, source / psi_axis + u_R / middles.real - curvature * slopes


def _running_median(values: Doubles) -> Doubles:
    return np.median(values.take(np.arange(len(values)) + _WINDOW[:, None], mode="wrap"), axis=0)


def _even_polygon(flux_map: FluxMap) -> np.ndarray:
    """R + i Z at even steps round the boundary, with the first point repeated last."""
    R, Z = flux_map.boundary.points(per_arc=32)
    path = R + 1j * Z
    length = np.r_[0, np.cumsum(abs(np.diff(path)))]
    return np.interp(np.linspace(0, length[-1], _SAMPLES * _PIECES + 1), length, path)


@entry_point
def _seen_from(nodes: np.ndarray, curve: np.ndarray, samples: Floats, step: float) -> Doubles:
    """(4, nodes): the distance from the curve, a smooth measure of that, and the means of g² and b.

    `samples` has the rows x, y, g² and b, at points that lie `step` apart.
    """
    found, squares = np.empty((4, len(nodes))), np.empty(_SAMPLES, np.float32)
    for n in range(len(nodes)):
        x, y = np.float32(nodes[n].real), np.float32(nodes[n].imag)
        for k in range(_SAMPLES):
            squares[k] = (samples[0, k] - x) ** 2 + (samples[1, k] - y) ** 2
        weight, square, bend = _weighted_sums(squares, samples[2], samples[3], np.float32(step**2))
        found[0, n] = _distance(nodes[n], curve, _least(squares))
        # Beside a straight line, the weights add up to 4 / (3 step (d² + step²)²).
        found[1, n] = math.sqrt(max(1 / math.sqrt(0.75 * step * weight) - step**2, 0.0))
        found[2, n], found[3, n] = square / weight, bend / weight
    return found


@summing_kernel
def _weighted_sums(
    squares: Floats, one: Floats, other: Floats, floor: np.float32
) -> tuple[np.float32, np.float32, np.float32]:
    """The sum of the samples' weights, and the weighted sums of two of their quantities.

    Weights go as the distance to the power -5. With a steeper law, ψ would turn back beside an
    X-point. With a gentler one, differences there would miss the source by more.
    """
    total = of_one = of_other = np.float32(0)
    for k in range(len(squares)):
        square = squares[k] + floor
        weight = np.float32(1) / (square * square * np.sqrt(square))
        total, of_one, of_other = (
            total + weight,
            of_one + weight * one[k],
            of_other + weight * other[k],
        )
    return total, of_one, of_other


@kernel
def _least(squares: Floats) -> int:
    """The index of the smallest of the squared distances."""
    # Positive floats sort as their bits do, and only integer minima vectorise.
    bits, least = squares.view(np.int32), np.int32(0x7FFFFFFF)
    for k in range(len(bits)):
        least = min(least, np.int32(bits[k] & -_SAMPLES | k))
    return int(least & (_SAMPLES - 1))


@kernel
def _distance(node: complex, curve: np.ndarray, sample: int) -> float:
    """A node's distance from the pieces of the curve on either side of a sample."""
    least = math.inf
    for piece in range(sample * _PIECES - _PIECES // 2, (sample + 1) * _PIECES + _PIECES // 2):
        start = piece & (_SAMPLES * _PIECES - 1)
        edge, offset = curve[start + 1] - curve[start], node - curve[start]
        share = (offset * edge.conjugate()).real / (edge.real**2 + edge.imag**2)
        miss = offset - min(max(share, 0.0), 1.0) * edge
        least = min(least, miss.real**2 + miss.imag**2)
    return math.sqrt(least)
