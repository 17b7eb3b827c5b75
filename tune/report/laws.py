"""Power laws through errors, and where they level off."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from psiforge._base.arrays import Doubles

_KNEE_UNKNOWNS = 3  # the law's level and exponent, and the floor


class PowerLaw(NamedTuple):
    """error = level · (size / centre) ** -exponent. A margin is half of a 95% interval."""

    centre: float  # the sizes' geometric mean, at which the level and the exponent are independent
    level: float
    exponent: float
    level_margin: float | None  # of its natural logarithm
    exponent_margin: float | None

    def at[Size: (float, Doubles)](self, size: Size) -> Size:
        """The fitted error at that size."""
        return self.level * (size / self.centre) ** -self.exponent


def fit_power_law(sizes: Sequence[float], errors: Sequence[float]) -> PowerLaw | None:
    """Fit by least squares on the logarithms. That needs two sizes, and margins three points."""
    if len(set(sizes)) < 2:
        return None
    x = np.log(sizes)
    line = stats.linregress(x - x.mean(), np.log(errors))
    law = float(np.exp(x.mean())), float(np.exp(line.intercept)), float(-line.slope)
    if len(sizes) == 2:
        return PowerLaw(*law, None, None)
    spread = stats.t.ppf(0.975, len(sizes) - 2)
    return PowerLaw(*law, float(spread * line.intercept_stderr), float(spread * line.stderr))


class Knee(NamedTuple):
    """An error that follows a power law down to a floor, and stays there."""

    law: PowerLaw  # through the sizes below the knee
    floor: float  # the geometric mean of the errors beyond it
    size: float  # at which the law meets the floor


def fit_knee(sizes: Sequence[float], errors: Sequence[float]) -> Knee | None:
    """Find where a falling error levels off, unless a single power law fits about as well."""
    x, y = np.array(sizes, float), np.array(errors)
    knees = [knee for size in np.unique(x)[2:] if (knee := _split_at(size, x, y))]
    if not knees or len(x) <= _KNEE_UNKNOWNS:
        return None

    def misfit(law: PowerLaw, floor: float) -> float:
        return float(np.square(np.log(np.maximum(law.at(x), floor) / y)).sum())

    best, straight = min(knees, key=lambda knee: misfit(*knee[:2])), fit_power_law(sizes, errors)
    assert straight
    bent, freedom = misfit(*best[:2]), len(x) - _KNEE_UNKNOWNS
    # An F test of the knee's one further unknown. No training repeats to better than 1%.
    scatter = max(bent / freedom, 0.01**2)
    is_real = (misfit(straight, 0) - bent) / scatter > stats.f.ppf(0.99, 1, freedom)
    return best if is_real else None


def _split_at(first_flat: float, sizes: Doubles, errors: Doubles) -> Knee | None:
    falling = sizes < first_flat
    law = fit_power_law(sizes[falling].tolist(), errors[falling].tolist())
    floor = float(stats.gmean(errors[~falling]))
    if not law or not law.at(sizes.max()) < floor < law.at(sizes.min()):
        return None
    return Knee(law, floor, law.centre * (law.level / floor) ** (1 / law.exponent))


def size_that_reaches(
    target: float, sizes: Sequence[float], errors: Sequence[float]
) -> float | None:
    """The size from which on the error is at most the target, or None if the largest misses it.

    It is interpolated between the mean logarithms of two sizes' errors, and never extrapolated:
    if every size reaches the target, it is the smallest one.
    """
    x, y = np.array(sizes, float), np.log(errors)
    distinct = np.unique(x)
    excess = np.array([y[x == size].mean() for size in distinct]) - np.log(target)
    if not (excess > 0).any():
        return float(distinct[0])
    last = np.flatnonzero(excess > 0)[-1]
    if last + 1 == len(distinct):
        return None
    share = excess[last] / (excess[last] - excess[last + 1])
    return float(distinct[last] * (distinct[last + 1] / distinct[last]) ** share)
