"""What follows from a boundary's outline alone: its size, its corners, and the rays to it."""

import math

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point
from psiforge._src.factory.equilibrium.boundary import CORNER
from psiforge._src.factory.equilibrium.piecewise import interval_of
from psiforge._src.factory.mesh.fan import FOLD
from psiforge._src.factory.mesh.outline import arc_at, parameter_at

_GAUSS_NODES = (0.5 - math.sqrt(1 / 12), 0.5 + math.sqrt(1 / 12))
_SHORTEST = 1e-9  # of the box's half-width: a shorter chord has no direction


@entry_point
def sizes_of(outline: Doubles, R0: float, w: float, h: float) -> tuple[float, float, float]:
    """The area [m²], volume [m³] and perimeter [m] of a whole outline, in a box of those sizes."""
    area = volume = perimeter = 0.0
    for arc in range(outline.shape[1] // 3):
        for t in _GAUSS_NODES:
            (x, dx), (_, dy) = arc_at(outline[0], arc, t), arc_at(outline[1], arc, t)
            area += w * x * h * dy / 2
            volume += math.pi * w * x * (2 * R0 + w * x) * h * dy / 2
            perimeter += math.sqrt((w * dx) ** 2 + (h * dy) ** 2) / 2
    return area, volume, perimeter


@entry_point
def turns_sharply(outline: Doubles, elongation: float) -> bool:
    """Whether a whole outline has a corner between two of its chords."""
    arcs, run, rise = outline.shape[1] // 3, math.nan, math.nan
    for step in range(arcs + 2):  # the first chords come again, to close the curve
        k = 3 * (step if step < arcs else step - arcs)
        dx, dy = outline[0, k + 3] - outline[0, k], elongation * (outline[1, k + 3] - outline[1, k])
        length = math.sqrt(dx * dx + dy * dy)
        if length > _SHORTEST:
            if run * dx + rise * dy < math.cos(CORNER) * length:
                return True
            run, rise = dx / length, dy / length
    return False


@entry_point
def steps_to(outline: Doubles, x: float, y: float, angles: Doubles) -> tuple[Doubles, bool]:
    """The steps in x and y from a point to a whole outline, and whether it is all in view."""
    arcs = outline.shape[1] // 3
    furthest, steps, across = np.empty(arcs + 1), np.empty((2, len(angles))), np.empty(4)
    first = turned = math.atan2(outline[1, 0] - y, outline[0, 0] - x)
    furthest[0], visible = first, True
    for k in range(1, arcs + 1):
        angle = math.atan2(outline[1, 3 * k] - y, outline[0, 3 * k] - x)
        turned = angle + 2 * math.pi * np.rint((turned - angle) / (2 * math.pi))
        furthest[k] = max(furthest[k - 1], turned)
        visible &= furthest[k] - turned <= FOLD
    arc = 0
    for n in range(len(angles)):
        c, s = math.cos(angles[n]), math.sin(angles[n])
        arc = interval_of(furthest, first + (angles[n] - first) % (2 * math.pi), arc)
        for k in range(4):
            across[k] = c * (outline[1, 3 * arc + k] - y) - s * (outline[0, 3 * arc + k] - x)
        t = 0.0 if across[0] >= 0 else 1.0 if across[3] <= 0 else parameter_at(across, 0, 0.0)
        length = c * (arc_at(outline[0], arc, t)[0] - x) + s * (arc_at(outline[1], arc, t)[0] - y)
        steps[0, n], steps[1, n] = length * c, length * s
    return steps, visible
