"""The parameters' names and allowed values."""

import math
from numbers import Real
from typing import NamedTuple

from factory.errors import InputError

MU0 = 4e-7 * math.pi  # [H/m]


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
