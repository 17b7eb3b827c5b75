"""A model's estimate of its own error."""

from collections.abc import Callable

from psiforge._src.surrogates.checks.check import ErrorCheck
from psiforge._src.surrogates.checks.fitted import FittedCheck
from psiforge._src.surrogates.checks.learned import LearnedCheck
from psiforge._src.surrogates.checks.misfit import MisfitCheck
from psiforge._src.surrogates.checks.residual import ResidualCheck
from psiforge._src.surrogates.checks.shapes import ShapeCheck
from psiforge._src.surrogates.inputs.spec import InputSpec

# By the names that `InputSpec.check` gives.
CHECKS: dict[str, Callable[[InputSpec], ErrorCheck]] = {
    "plain": lambda spec: ResidualCheck("plain", spec.grid),
    "general": lambda spec: ResidualCheck("general", spec.grid),
    "shapes": lambda spec: ShapeCheck("shapes", spec.grid),
    "fitted": FittedCheck,
    "machine": LearnedCheck,
    "misfit": MisfitCheck,
}
