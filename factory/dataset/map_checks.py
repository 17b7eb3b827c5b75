"""Whether a user's flux map follows our convention, within its own noise and rounding."""

from math import copysign

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.mesh.fitting import clip
from psiforge._src.factory.problems.noisy_maps import noise_of

_EDGE_FLUX = 0.05  # of the axis's: how far from 0 the node nearest to the boundary may be
_EMPTY_SHARE = 0.05  # of the nodes inside the boundary that may be exactly 0
_MOST_NOISE = 0.1  # of the axis's flux
_MOST_ASYMMETRY = 1e-3  # relative L2, which is a fifth of a prediction's default tolerance
_CHANCE = 8  # standard deviations, beyond which noise is no explanation


def checked_map(number: int, case: Case, given: np.ndarray) -> Floats:
    """The map with zeros outside its boundary. Raises InputError, which names it by its number."""
    mask = np.ones(given.shape, np.float32)
    clip(case.boundary.outline, case.boundary.symmetric, 1.0, mask)
    psi = np.where(inside := mask > 0, given, 0).astype(np.float32)
    if fault := _fault(case, psi.astype(np.float64) * copysign(1, case.Ip), inside):
        raise InputError(f"psi[{number}] {fault}")
    return psi


def _fault(case: Case, psi: Doubles, inside: Flags) -> str | None:
    """What is wrong with a map, whose values should be positive inside its boundary."""
    values = psi[inside]
    if not np.isfinite(values).all():
        return "has a NaN or an infinity inside its boundary. Leave that case out."
    lowest, highest, noise = values.min(), values.max(), noise_of(psi, inside)
    if _empty_share(values) > _EMPTY_SHARE:
        return (
            "is 0 in a part of its plasma. Element [i, j] must lie at the i-th R and the j-th Z "
            "of the boundary's bounding box."
        )
    if noise > _MOST_NOISE * max(highest, -lowest):
        return (
            f"jumps by over {_MOST_NOISE:.0%} of its peak from point to point. Check how it was "
            "reshaped: element [i, j] must lie at the i-th R and the j-th Z."
        )
    if highest <= -lowest:
        return (
            "lacks the sign of Ip. Subtract the flux on the boundary, and turn the sign if the "
            "axis then has the opposite one."
        )
    least = -_EDGE_FLUX - _CHANCE * noise / highest
    if not least <= (edge := lowest / highest) <= max(_EDGE_FLUX, 1.5 / min(psi.shape)):
        return (
            f"is {edge:.0%} of its peak next to the boundary, where it must be 0. Subtract the "
            "flux on the boundary, and give the map on the boundary's bounding box."
        )
    if case.boundary.symmetric and (share := _asymmetry(psi, inside, noise)):
        return (
            f"is up-down asymmetric by {share:.2%}, and its case's boundary is symmetric, so only "
            "its upper half would count. Check that it is not transposed, or give each case its "
            "outline as a PointBoundary. If that much is only error, give the mean of psi and "
            "psi[:, :, ::-1]."
        )
    return None


def _empty_share(values: Doubles) -> float:
    """The share of the values that are 0, beyond as many as rounding may have made so."""
    sizes = abs(values)
    smallest = sizes.min(initial=np.inf, where=sizes > 0)
    return float(np.mean(sizes == 0) - np.mean(sizes == smallest))


def _asymmetry(psi: Doubles, inside: Flags, noise: float) -> float:
    """The relative L2 size of a map's smooth odd part, or 0 if that is too small to matter.

    The odd part is projected on a few polynomials, which averages the noise out.
    """
    i, j = np.nonzero(inside & inside[:, ::-1])
    odd, size = (psi - psi[:, ::-1])[i, j] / 2, np.sqrt(np.sum(psi**2))
    allowed = _MOST_ASYMMETRY * size + _CHANCE * noise
    if np.sqrt(np.sum(odd**2)) <= allowed:
        return 0.0
    x, y = 2 * i / (psi.shape[0] - 1) - 1, 2 * j / (psi.shape[1] - 1) - 1
    even = psi[i, j] - odd
    shapes = [y * weight * term for weight in (1, even) for term in (1, x, y * y)]
    smooth = np.linalg.norm(odd @ np.linalg.qr(np.transpose(shapes)).Q)
    return float(smooth / size) if smooth > allowed else 0.0
