"""Power laws through errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class PowerLaw(NamedTuple):
    """error = level · (size / centre) ** -exponent. A margin is half of a 95% interval."""

    centre: float  # the sizes' geometric mean, at which the level and the exponent are independent
    level: float
    exponent: float
    level_margin: float | None  # of its natural logarithm
    exponent_margin: float | None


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
