"""The error of a network whose labels follow no equation that we know, estimated from its data.

The estimate is the sum of two parts. The first is a log-linear fit to the errors on the validation
cases, raised until it covers 95% of those that were left out of the fit. The second is zero among
the training cases, and grows quickly beyond the distance from them at which validation cases lay.
"""

import math

import torch
from torch import Tensor

from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE
from psiforge._src.surrogates.checks.check import ErrorCheck
from psiforge._src.surrogates.checks.evidence import Evidence
from psiforge._src.surrogates.inputs.families import own_features
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors

_LANDMARKS = 512  # training cases that stand for all of them
_COVERED, _NEAR = 0.95, 0.98  # shares of the validation cases
_LEAST_SPREAD = 0.02  # of a feature, so that one which hardly varied does not count for everything
_LEAST_REACH = 0.5  # in standard deviations, for validation cases that repeat the training ones
_FEW_CASES, _FEW_CASES_FACTOR = 20, 2.0  # so few errors can't show their own tail
_PENALTIES = (1.0, 10.0, 100.0, 1e3, 1e9)  # of the ridge regression


class FittedCheck(ErrorCheck):
    """The check of a model of imported maps. Until it is calibrated, it accepts no case."""

    centre: Tensor
    scale: Tensor
    slopes: Tensor  # of the error's logarithm, by each standardised feature
    intercept: Tensor
    landmarks: Tensor  # (features, _LANDMARKS), standardised
    reach: Tensor  # the distance from the nearest landmark within which validation cases lay

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.features = own_features(spec)
        count = self.features.count + 2
        stored = {
            "centre": torch.zeros(count),
            "scale": torch.ones(count),
            "slopes": torch.zeros(count, 1),
            "intercept": torch.zeros(1),
            "landmarks": torch.zeros(count, _LANDMARKS),
            "reach": torch.ones(1),
        }
        for name, values in stored.items():
            self.register_buffer(name, values)

    def estimate(self, cases: CaseTensors, psi: Tensor) -> Tensor:
        points = self._standardised(cases)
        distance = self._distance(points) / self.reach
        # This alone reaches the default tolerance at 1.4 times the validation cases' distance.
        unfamiliar = 2 * PREDICT_TOLERANCE * distance * torch.relu(distance - 1)
        return torch.exp(points @ self.slopes + self.intercept) + unfamiliar

    @torch.no_grad()
    def calibrate(self, evidence: Evidence) -> None:
        trained, (validation, errors) = evidence.training_cases(), evidence.validation_errors()
        raw = self._raw(trained)
        self.centre.copy_(raw.mean(0))
        self.scale.copy_((raw.var(0, correction=0) + _LEAST_SPREAD**2).rsqrt())
        self.landmarks.copy_(_spread_out(self._standardised(trained), _LANDMARKS).T)
        points = self._standardised(validation)
        reach = self._distance(points).quantile(_NEAR, interpolation="higher")
        self.reach.fill_(max(float(reach), _LEAST_REACH))
        slopes, intercept = _upper_fit(points.double(), errors.double().clamp(min=1e-8).log())
        self.slopes.copy_(slopes[:, None])
        self.intercept.fill_(intercept)

    def _raw(self, cases: CaseTensors) -> Tensor:
        """The features, with the size and the current that they leave out."""
        sizes = torch.cat([cases.column["R0"], cases.column["Ip"].abs()], dim=1)
        return torch.cat([self.features(cases), sizes.log()], dim=1)

    def _standardised(self, cases: CaseTensors) -> Tensor:
        return (self._raw(cases) - self.centre) * self.scale

    def _distance(self, points: Tensor) -> Tensor:
        """(n, 1): to the nearest landmark."""
        partial = self.landmarks.square().sum(0) - 2 * points @ self.landmarks
        squares = partial.amin(1, keepdim=True) + points.square().sum(1, keepdim=True)
        return squares.abs().sqrt()


def _spread_out(points: Tensor, count: int) -> Tensor:
    """So many of the points, each the furthest from those before it."""
    chosen, distances = [0], torch.full((len(points),), math.inf)
    while len(chosen) < count:
        distances = distances.minimum((points - points[chosen[-1]]).square().sum(1))
        chosen.append(int(distances.argmax()))
    return points[chosen]


def _upper_fit(points: Tensor, values: Tensor) -> tuple[Tensor, float]:
    """The slopes and the intercept of a plane that most values, and most fresh ones, lie below."""
    count, centre, mean = len(points), points.mean(0), values.mean()
    if count < _FEW_CASES:
        return torch.zeros_like(centre), float(values.max()) + math.log(_FEW_CASES_FACTOR)
    u, singular, directions = torch.linalg.svd(points - centre, full_matrices=False)
    along, fits = u.T @ (values - mean), []
    for penalty in _PENALTIES:
        kept = singular**2 / (singular**2 + penalty)
        leverage = u.square() @ kept + 1 / count
        left_out = (values - mean - u @ (kept * along)) / (1 - leverage)  # each as if not fitted
        slopes = directions.T @ (singular / (singular**2 + penalty) * along)
        fits.append((left_out, slopes))
    left_out, slopes = min(fits, key=lambda fit: float(fit[0].square().sum()))
    margin = left_out.quantile(_COVERED, interpolation="higher")
    return slopes, float(mean - centre @ slopes + margin)
