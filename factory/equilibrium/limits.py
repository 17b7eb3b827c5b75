"""The parameters' names and allowed values."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from factory.errors import InputError

MU0 = 4e-7 * math.pi  # [H/m]

_SURELY_FITS = 1 << 30  # bytes


class Limit(NamedTuple):
    low: float
    high: float
    unit: str = ""
    either_sign: bool = False  # the limits hold for the magnitude
    remedy: str = ""


_EXPONENT = Limit(0.5, 50)
LIMITS = {
    "R0": Limit(1e-3, 100, "m", remedy="Give the major radius in metres."),
    "a": Limit(1e-4, 100, "m", remedy="Give the minor radius in metres."),
    "kappa": Limit(0.1, 10),
    "delta": Limit(-1, 1),
    "Ip": Limit(1e3, 1e9, "A", True, "Give the plasma current in amperes: 1.5 MA is 1.5e6."),
    "n_p": _EXPONENT,
    "m_p": _EXPONENT,
    "n_f": _EXPONENT,
    "m_f": _EXPONENT,
    "beta0": Limit(0, 2),
    "B0": Limit(1e-4, 1e3, "T", True, "Give the vacuum field in tesla, or leave it out."),
    "edge_pressure": Limit(0, 1e9, "Pa"),
    "epsilon": Limit(1e-3, 0.99),  # a / R0
    "spread": Limit(0, 2),  # of a space of shapes
    "variety": Limit(0, 1),
}
PARAMETERS = ("R0", "a", "kappa", "delta", "Ip", "n_p", "m_p", "n_f", "m_f")
EXPONENTS = PARAMETERS[5:]
DEFAULTS = {"beta0": 0.8, "B0": math.nan, "hollow": 0.0}  # a NaN B0 is one not given
COLUMNS = (*PARAMETERS, *DEFAULTS)
EXAMPLE = dict(zip(PARAMETERS, (1.25, 0.4, 1.7, 0.3, 1.5e6, 2, 2, 2, 2), strict=True))


def check_value(name: str, value: object) -> None:
    limit = LIMITS[name]
    if not isinstance(value, (float, Real)) or isinstance(value, bool):
        raise InputError(f"{name} = {value!r} must be a number.")
    number = math.inf if isinstance(value, int) and abs(value) > 1e300 else float(value)
    if not limit.low <= (abs(number) if limit.either_sign else number) <= limit.high:
        unit, sign = f" {limit.unit}".rstrip(), ", of either sign" if limit.either_sign else ""
        allowed = f"from {limit.low:g} to {limit.high:g}{unit}{sign}"
        raise InputError(f"{name} = {number:g}{unit} must be {allowed}. {limit.remedy}".rstrip())


def check_clearance(R0: float, a: float) -> None:
    if a >= R0:
        raise InputError(
            f"a = {a:g} m must be smaller than R0 = {R0:g} m, or the plasma would cross R = 0."
        )


def check_choice(kind: str, value: object, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise InputError(f"The {kind} {value!r} must be one of: {', '.join(allowed)}.")


def as_whole(value: Any) -> Any:
    """People write 1e5 for a count. Anything else is left for check_whole to refuse."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def check_whole(name: str, value: object, low: int, high: int) -> None:
    if (
        not isinstance(value, int | np.integer)
        or isinstance(value, bool)
        or not low <= value <= high
    ):
        raise InputError(f"{name} = {value!r} must be a whole number from {low:,} to {high:,}.")


def check_memory(count: int, grid: Sequence[int]) -> None:
    """Refuse a result that the system would kill the process for."""
    if (needed := 4 * count * grid[0] * grid[1]) > _SURELY_FITS:
        import psutil  # slow to import

        if needed > (present := psutil.virtual_memory().total):
            raise InputError(
                f"The fields of {count:,} cases take {needed / 1e9:,.0f} GB, and this machine has "
                f"{present / 1e9:,.0f}. Take fewer at a time, or write them to a .parquet file."
            )


def check_grid(grid: object, fewest: int, most: int) -> tuple[int, int]:
    if not isinstance(grid, tuple | list) or len(grid) != 2:
        raise InputError(f"grid = {grid!r} must be two numbers of points, such as (101, 161).")
    for points in grid:
        check_whole("grid size", points, fewest, most)
    return int(grid[0]), int(grid[1])
