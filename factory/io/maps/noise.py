"""Taking the noise out of a file's map near its axis.

There ψ hardly changes from node to node, so its last digits would decide q and the shear. A
polynomial takes its place, as far out as it fits to within the noise. A clean map stays as it is.
"""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags

_DEGREE, _FEWEST_NODES, _MOST_NODES = 6, 60, 2000  # of the polynomial, and in its fit
_POWERS = np.array([(m, n) for m in range(_DEGREE + 1) for n in range(_DEGREE + 1 - m)]).T
_REACHES = 0.16 / 1.6 ** np.arange(9)  # in ψ̂, of the fits that are tried
_HARMLESS = 2e-4  # noise, over the rise of ψ in the first cell; q(0) moves by a few times this
_STEADY = 1.6  # the most by which the residual of a flaw grows, from one fit to the next but one
_GOOD_FIT = 1.3  # the residual over the noise


class _Fit(NamedTuple):
    near: Flags  # the nodes that it covers
    correction: Doubles  # to ψ̂ there, which fades towards its rim
    residual: float
    noise: float


def denoised(psi: Doubles, node: tuple[int, int]) -> Doubles:
    """Smooth a noisy ψ round its axis. `psi` is 0 at the edge, and peaks beside `node`."""
    lines = (1 - line / psi[node] for line in (psi[:, node[1]], psi[node[0]]))
    window = tuple(_span(line, n) for line, n in zip(lines, node, strict=True))
    levels = 1 - psi[window] / psi[node]
    # Third differences both ways leave next to nothing of a smooth map, and 20 times the noise.
    roughness = np.diff(np.diff(levels, 3, axis=0), 3, axis=1) / 20
    between, fits = (levels[1:-2, 1:-2] + levels[2:-1, 2:-1]) / 2, list[_Fit]()
    for reach in _REACHES:
        if (count := np.count_nonzero(levels < reach)) < _FEWEST_NODES:
            break
        noise = float(np.sqrt(np.mean(roughness[between < reach] ** 2)))
        if not noise > _HARMLESS * np.pi * reach / count:
            return psi
        fits.append(_fit(levels, reach, noise))
    # What a polynomial can't follow shrinks quickly with its reach. A flaw of the map does not.
    flaw = fits[-1].residual if len(fits) > 2 else 0
    if flaw and fits[-3].residual > _STEADY * flaw:
        flaw = 0
    for fit in fits:
        if fit.residual < _GOOD_FIT * max(fit.noise, flaw):
            smooth = psi.copy()
            smooth[window][fit.near] -= psi[node] * fit.correction
            return smooth
    return psi


def _span(levels: Doubles, node: int) -> slice:
    """The part of a line through the axis that holds the widest fit, with room for its tilt."""
    beyond = np.r_[True, levels > 1.5 * _REACHES[0], True]
    return slice(node - beyond[node::-1].argmax(), node + beyond[node + 1 :].argmax() + 1)


def _fit(levels: Doubles, reach: float, noise: float) -> _Fit:
    near = levels < reach
    values, places = levels[near], ((n - n.mean()) / np.ptp(n) * 2 for n in np.nonzero(near))
    across, up = (np.vander(place, _DEGREE + 1, increasing=True) for place in places)
    terms, stride = across[:, _POWERS[0]] * up[:, _POWERS[1]], len(values) // _MOST_NODES + 1
    design, count = terms[::stride], _POWERS.shape[1]
    normal = design.T @ design + 1e-12 * np.eye(count)  # a fit of few columns is singular
    fitted = terms @ np.linalg.solve(normal, design.T @ values[::stride])
    misses, outward = fitted - values, np.clip(2 * fitted / reach - 1, 0, 1)
    residual = float(np.sqrt(misses @ misses / (len(values) - count)))
    return _Fit(near, misses * np.cos(np.pi / 2 * outward) ** 2, residual, noise)
