"""A model's estimate of its own error."""

from collections.abc import Sequence

from psiforge._src.surrogates.checks.residual import ErrorCheck
from psiforge._src.surrogates.checks.shapes import ShapeErrorCheck


def error_check(kind: str, grid: Sequence[int]) -> ErrorCheck:
    """One of Domain.check's kinds, for fields on that grid."""
    return (ShapeErrorCheck if kind == "shapes" else ErrorCheck)(kind, grid)
