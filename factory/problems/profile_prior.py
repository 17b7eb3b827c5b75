"""What a reconstruction assumes of p′ and FF′: that they vary as the made-up profiles do."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.profile_table import PROFILE_NODES
from psiforge._src.factory.problems.synthetic_profiles import machine_profiles

_DRAWS, _TERMS = 2000, 6
_MOST_SHARE, _EPSILON = 0.9, 0.4
_WIDENING = 1.5  # of the standard deviations, for the terms that are cut off and for long tails
# The sensors alone are to settle how much current there is, and how much of it p′ carries.
_AMPLITUDE, _SHARE = 0.5, 1.0


def profile_prior(psi_norm: Doubles) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    """The principal components of R p′ and of FF′ / (μ0 R), and a Gaussian for their weights.

    The Gaussian is given as sums of the weights with unit variance, and the means of those sums.
    The unit of the profiles is the mean current density.
    """
    from scipy.interpolate import CubicSpline  # slow to import

    random = np.random.default_rng(0)

    def uniform() -> Doubles:
        return random.random((_DRAWS, 1))

    pressure, field = machine_profiles(
        _MOST_SHARE * uniform(), np.array(_EPSILON), uniform, uniform()
    )
    widths = np.gradient(PROFILE_NODES)
    terms, weights, duals = [], [], []
    for profiles in (pressure, field):
        scaled = profiles * np.sqrt(widths)
        vectors = np.linalg.eigh(scaled.T @ scaled)[1][:, : -_TERMS - 1 : -1]
        terms.append(CubicSpline(PROFILE_NODES, vectors.T / np.sqrt(widths), axis=1)(psi_norm))
        weights.append(scaled @ vectors)
        duals.append(vectors.T * np.sqrt(widths))
    shape = pressure.mean(0) / (pressure.mean(0) @ widths)
    traded, mean = np.r_[duals[0] @ shape, -duals[1] @ shape], np.hstack(weights).mean(0)
    covariance = _WIDENING**2 * np.cov(np.hstack(weights).T)
    covariance += _AMPLITUDE**2 * np.outer(mean, mean) + _SHARE**2 * np.outer(traded, traded)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    return terms[0], terms[1], whitening, whitening @ mean
