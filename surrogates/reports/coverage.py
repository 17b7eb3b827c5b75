"""Which cases lie in the range of a model's training data."""

from collections.abc import Iterable, Mapping

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._src.factory.equilibrium.limits import EXPONENTS
from psiforge._src.factory.problems.problem import Extent

SHAPE = ("epsilon", "kappa", "delta")
PROFILE = (*EXPONENTS, "beta0", "hollow")
SCALE = ("R0", "a", "Ip")

_SLACK = 1e-6  # rounding must not put the ends of a range outside it

Quantities = Mapping[str, Doubles]  # as a problem gives them


def shaping(quantities: Quantities) -> tuple[str, ...]:
    """The names that decide a plasma's shape, which in a machine are its coils' currents."""
    return SHAPE + tuple(name for name in quantities if name not in SHAPE + PROFILE + SCALE)


def known(quantities: Quantities, extent: Extent, names: Iterable[str]) -> tuple[str, ...]:
    """Those of the names that both the cases and the extent have."""
    return tuple(name for name in names if name in quantities and name in extent)


def within(quantities: Quantities, extent: Extent, names: Iterable[str]) -> Flags:
    """Whether each case lies in the extent, in those of the named quantities that are known."""
    inside = np.ones(len(next(iter(quantities.values()))), np.bool_)
    for name in known(quantities, extent, names):
        values, (low, high) = quantities[name], extent[name]
        inside &= (low - _SLACK * abs(low) <= values) & (values <= high + _SLACK * abs(high))
    return inside


def extrapolations(quantities: Quantities, extent: Extent) -> dict[str, Flags]:
    """Divide the cases by how they leave an extent."""
    kinds = shaping(quantities), PROFILE, SCALE
    shape, profile, scale = (within(quantities, extent, names) for names in kinds)
    return {
        "inside": shape & profile & scale,
        "size or current only": shape & profile & ~scale,
        "shape": ~shape & profile,
        "profile": shape & ~profile,
        "shape and profile": ~shape & ~profile,
    }
