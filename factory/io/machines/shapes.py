"""Conductors' cross-sections as the elements of our machine file. A point is R + i Z [m]."""

from collections.abc import Sequence

import numpy as np

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.point_boundary import crosses_itself
from psiforge._src.factory.machine.limiter import TANGLED

Element = dict[str, float]


def parallelogram(centre: complex, one: complex, other: complex) -> Element:
    """The element that has those two sides."""
    across, up = (
        (one, other) if abs(one.real * other.imag) >= abs(other.real * one.imag) else (other, one)
    )
    return {
        "R": centre.real,
        "Z": centre.imag,
        "dR": abs(across.real),
        "dZ": abs(up.imag),
        "shear_Z": across.imag / across.real if across.real else 0.0,
        "shear_R": up.real / up.imag if up.imag else 0.0,
    }


def polygon(points: np.ndarray) -> Element:
    """A parallelogram as it is, and any other outline as one with its centroid and second moments.

    The flux of the two differs by the cube of their size over the distance.
    """
    points = points[points != np.roll(points, 1)]
    origin = points.sum() / max(len(points), 1)
    start, end = points - origin, np.roll(points, -1) - origin
    areas = (start.conj() * end).imag / 2  # of the triangles between the origin and each side
    if not areas.sum() or crosses_itself(points):
        raise InputError(TANGLED)
    if len(points) == 4 and abs(start[0] + start[2]) < 1e-6 * abs(start[0]):
        return parallelogram(origin, points[1] - points[0], points[2] - points[1])
    shares = areas / areas.sum()
    shift = shares @ (start + end) / 3
    corners = np.array([[each.real, each.imag] for each in (start, end, start + end)])
    moments = np.einsum("cin,cjn,n->ij", corners, corners, shares) / 12
    moments -= np.outer([shift.real, shift.imag], [shift.real, shift.imag])
    one, other = [1, 1j] @ np.linalg.cholesky(12 * moments)
    return parallelogram(origin + shift, one, other)


def as_circuit(elements: Sequence[Element]) -> dict[str, list[float]]:
    """The circuit of elements in series, as our machine file has it."""
    return {key: [element[key] for element in elements] for key in elements[0]}
