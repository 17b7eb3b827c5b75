"""A model's estimate of its own error."""

from surrogates.checks.residual import ErrorCheck
from surrogates.checks.shapes import ShapeErrorCheck


def error_check(kind: str, sharpen: bool) -> ErrorCheck:
    """One of Domain.check's kinds. Sharpening takes time, and only a coarse grid needs it."""
    return (ShapeErrorCheck if kind == "shapes" else ErrorCheck)(kind, sharpen)
