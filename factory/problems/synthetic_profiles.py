"""Made-up profiles, with a row of values at the profile nodes for each case."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.chords import CHORDS
from psiforge._src.factory.equilibrium.profile_table import PROFILE_NODES
from psiforge._src.factory.problems.problem import Uniform

Pair = tuple[Doubles, Doubles]

_PROFILE_WAVES = 10
_MACHINE_WIGGLE = 0.4  # of the first wave, at most
_TRADE = 1.5  # the largest wave in the logarithm of p′ that FF′ makes up for


def made_up_profiles(
    beta0: Doubles, epsilon: Doubles, uniform: Uniform, edge: Doubles | float = 1.0
) -> Pair:
    """R p′ and FF′ / (μ0 R). FF′ may make up for p′, and so change sign, as it does at high β.

    `edge` scales the values at the edge and the pedestals.
    """
    pressure, current = _profile(uniform, 1.5, edge), _profile(uniform, 0.5, edge)
    # In a spherical tokamak, more would reverse the current on the inboard side.
    share = beta0 * (1 - 0.5 * epsilon**2)
    compensated = np.clip(2 * uniform() - 0.3, 0, 1)
    offset = compensated * pressure + (1 - compensated) * current
    return share * pressure, current - share * offset


def machine_profiles(beta0: Doubles, epsilon: Doubles, uniform: Uniform, edge: Doubles) -> Pair:
    """The made-up profiles of a machine's plasmas, with waves in each and between the two."""
    parts = made_up_profiles(beta0, epsilon, uniform, edge)
    pressure, field = wiggled(*parts, _MACHINE_WIGGLE * uniform() ** 2, uniform)
    # A kinetic fit knows the sum of the two parts far better than either.
    bumps = _TRADE * uniform() ** 3 * waves(np.pi * PROFILE_NODES, 4, uniform, decay=0.5)
    traded = pressure * np.expm1(np.minimum(bumps, 1))
    return pressure + traded, field - traded


def _profile(uniform: Uniform, tallest_pedestal: float, outer: Doubles | float) -> Doubles:
    """A core that may be hollow, a value at the edge, and a pedestal. The mean is 1."""
    x = PROFILE_NODES
    core = (1 - x ** (4 ** within(-0.1, 1, uniform))) ** (3.5 ** within(-0.3, 1, uniform))
    hollow = (uniform() < 0.3) * uniform() * np.exp(-x / within(0.05, 0.5, uniform))
    edge = (uniform() < 0.5) * 0.6 * uniform() ** 2
    distance = (x - within(0.88, 1, uniform)) / (0.015 * 6 ** uniform())
    pedestal = (uniform() < 0.5) * tallest_pedestal * uniform() / np.cosh(distance) ** 2
    profile = core * (1 - hollow) + outer * edge + outer * pedestal
    return profile / mean_of(profile)


def wiggled(pressure: Doubles, field: Doubles, size: Doubles, uniform: Uniform) -> Pair:
    """The two parts with smooth random waves, of which the first has that size."""
    angles = np.pi * PROFILE_NODES
    pressure = pressure * np.exp(size * waves(angles, _PROFILE_WAVES, uniform))
    field = field * np.exp(size * waves(angles, _PROFILE_WAVES, uniform))
    field = field + (uniform() < 0.5) * 0.2 * size * waves(angles, _PROFILE_WAVES, uniform)
    return pressure, field


def waves(angles: Doubles, count: int, uniform: Uniform, decay: float = 1.5) -> Doubles:
    """A sum of so many cosines of random sizes, which fall with that power of their order."""
    total = np.zeros(CHORDS)
    for k in range(1, count + 1):
        total = total + within(-1, 1, uniform) * np.cos(k * angles) / k**decay
    return total


def within(low: float, high: float, uniform: Uniform) -> Doubles:
    """A random number between the two ends, for each case."""
    return low + (high - low) * uniform()


def mean_of(profiles: Doubles) -> Doubles:
    """Each row's mean over ψ̂, as a column."""
    return np.trapezoid(profiles, PROFILE_NODES)[:, None]
