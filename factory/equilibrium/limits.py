"""The parameters' names and allowed values."""

import math
from numbers import Real
from typing import NamedTuple

from psiforge._base.errors import InputError

MU0 = 4e-7 * math.pi  # [H/m]


class Limit(NamedTuple):
    """The range of one parameter, with its unit and the advice for a value outside it."""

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
    "elongation": Limit(0.1, 10),
    "triangularity": Limit(-0.9, 0.9),
    "squareness": Limit(-0.25, 0.4),
    "pressure_scale": Limit(0, 1e6, remedy="Give a factor: 1.5 raises the pressure by half."),
    "Ip": Limit(1e3, 1e9, "A", True, "Give the plasma current in amperes: 1.5 MA is 1.5e6."),
    "n_p": _EXPONENT,
    "m_p": _EXPONENT,
    "n_f": _EXPONENT,
    "m_f": _EXPONENT,
    "beta0": Limit(0, 2),
    "B0": Limit(1e-4, 1e3, "T", True, "Give the vacuum field in tesla, or leave it out."),
    "F_vacuum": Limit(1e-4, 1e4, "T m", True, "Give R B_φ in tesla metres, or leave it out."),
    "edge_pressure": Limit(0, 1e9, "Pa"),
    "max_distance": Limit(0, math.inf, "m"),
    "regularisation": Limit(1e-6, 1),
    "epsilon": Limit(1e-3, 0.99),  # a / R0
    "spread": Limit(0, 2),  # of a space of shapes
    "stiffness": Limit(0, 0.3),  # the least share of ∂²ψ/∂Z² that a machine's coils must make
    "variety": Limit(0, 1),
    "Z0": Limit(-100, 100, "m"),  # this and the rest are of a machine's space
    "edge": Limit(0, 2),
    **dict.fromkeys(("limited", "lower_null", "upper_null", "double_null"), Limit(0, 100)),
}
# A boundary of points has narrower limits on its size, by which centimetres are told from metres.
_METRES = "Give R and Z in metres, not in centimetres or millimetres."
_EXTENT = {
    "half-width": Limit(0.01, 5, "m", remedy=_METRES),
    "centre's R": Limit(0.01, 1000, "m", remedy="Give R in metres from the machine's axis."),
    "centre's Z": Limit(-100, 100, "m", remedy="Give Z in metres from the machine's midplane."),
    "elongation": LIMITS["kappa"]._replace(remedy="Give both R and Z in metres."),
    "aspect ratio": Limit(1, 10_000, remedy="Give R in metres from the machine's axis."),
}
PARAMETERS = ("R0", "a", "kappa", "delta", "Ip", "n_p", "m_p", "n_f", "m_f")
EXPONENTS = PARAMETERS[5:]
DEFAULTS = {"beta0": 0.8, "B0": math.nan, "hollow": 0.0}  # a NaN B0 is one not given
COLUMNS = (*PARAMETERS, *DEFAULTS)
EXAMPLE = dict(zip(PARAMETERS, (1.25, 0.4, 1.7, 0.3, 1.5e6, 2, 2, 2, 2), strict=True))


def check_value(name: str, value: object) -> None:
    """Refuse a value that is not a number, or lies outside that parameter's limits."""
    if not isinstance(value, (float, Real)) or isinstance(value, bool):
        raise InputError(f"{name} = {value!r} must be a number.")
    number = math.inf if isinstance(value, int) and abs(value) > 1e300 else float(value)
    _check_range(name, number, LIMITS[name])


def _check_range(name: str, number: float, limit: Limit) -> None:
    if not limit.low <= (abs(number) if limit.either_sign else number) <= limit.high:
        unit, sign = f" {limit.unit}".rstrip(), ", of either sign" if limit.either_sign else ""
        allowed = f"from {limit.low:g} to {limit.high:g}{unit}{sign}"
        raise InputError(f"{name} = {number:g}{unit} must be {allowed}. {limit.remedy}".rstrip())


def check_clearance(R0: float, a: float) -> None:
    if a >= R0:
        raise InputError(
            f"a = {a:g} m must be smaller than R0 = {R0:g} m, or the plasma would cross R = 0."
        )


def check_off_axis(inner: float) -> None:
    if inner <= 0:
        raise InputError(f"The boundary reaches R = {inner:g} m. It must stay at R > 0.")


def check_extent(inner: float, outer: float, bottom: float, top: float) -> None:
    """Refuse a boundary whose extremes of R and Z [m] are no tokamak's."""
    check_off_axis(inner)
    width, R = outer - inner, inner / 2 + outer / 2
    sizes = width / 2, R, bottom / 2 + top / 2, (top - bottom) / width, 2 * R / width
    for (name, limit), size in zip(_EXTENT.items(), sizes, strict=True):
        # Points miss a curve's extremes a little, so rounding lets a size at its limit pass.
        _check_range(f"The boundary's {name}", float(f"{size:.3g}"), limit)
