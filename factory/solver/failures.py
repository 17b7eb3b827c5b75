"""What a solve reports, and why it can fail, as a status and in words."""

from typing import NamedTuple

import numpy as np

from psiforge._base.errors import NoEquilibriumError, SolveError

OK, UNRESOLVED, STALLED, DIVERGED, REVERSED, ROUNDED, NO_CURRENT, DOUBLET = range(8)
INCONSISTENT, HIDDEN, PRESSURE, UNMET, REVERSED_FFPRIME, NEGATIVE_PRESSURE = range(8, 14)
OPPOSED, WEAK_FIELD, WRONG_PPRIME = range(14, 17)
UNCONFINED, UNBALANCED = range(17, 19)

REPORT = np.dtype(
    [
        ("status", np.int64),
        ("cells", np.int64),  # across the last grid, or 0 if the solve used none
        ("error_estimate", np.float64),
        ("amplitude", np.float64),  # λ, for the profiles as the kernels had them
        ("u_axis", np.float64),
        ("x_axis", np.float64),
        ("y_axis", np.float64),
        ("detail", np.float64),  # the number that a failure's message gives
    ]
)


class _Failure(NamedTuple):
    status: str  # no longer than "out of range", whose array it may join
    cause: str
    error: type[SolveError] = SolveError


_FAILURES = {
    UNRESOLVED: _Failure(
        "unresolved",
        "the finest mesh does not resolve the current or the boundary, and its error estimate is "
        "{error_estimate:.1e}. Loosen the tolerance, or broaden the profiles",
    ),
    STALLED: _Failure(
        "stalled",
        "the iteration does not settle, as when the current collapses into a narrow channel "
        "or changes sign. Broaden the profiles",
    ),
    DIVERGED: _Failure(
        "diverged", "the iteration diverges. Check that the profiles carry a net current"
    ),
    REVERSED: _Failure(
        "reversed",
        "ψ changes sign inside the boundary, so the flux surfaces are not nested. "
        "Reduce the reversed current at the edge",
    ),
    ROUNDED: _Failure(
        "rounding",
        "float32 leaves an error of about 2e-7. Ask for 1e-6 or more, or with a free boundary 2e-5",
    ),
    NO_CURRENT: _Failure(
        "no current",
        "the current within some flux surface is zero or opposes Ip, so the surfaces are not "
        "nested. Give the current density one sign, on the axis too",
    ),
    DOUBLET: _Failure(
        "doublet",
        "ψ has more than one magnetic axis, so the flux surfaces are not nested. "
        "Widen the boundary's waist, or solve each lobe apart",
    ),
    INCONSISTENT: _Failure(
        "inconsistent",
        "the flux that was found breaks Ampère's law, or its surfaces do not fill the boundary in "
        "order. Check the boundary for steps, spikes and dents",
    ),
    HIDDEN: _Failure(
        "hidden",
        "a pressure and a current profile need flux surfaces, and so a boundary that can all be "
        "seen from the magnetic axis, with no sharp dent or spike. For this one, give p′ and FF′ "
        "as TabulatedProfiles",
        NoEquilibriumError,
    ),
    PRESSURE: _Failure(
        "pressure",
        "the pressure is more than this current can hold, since the same case solves with "
        "{detail:.2g} times as much. Check that it is in Pa, or raise the current",
    ),
    UNMET: _Failure(
        "no scale",
        "with this pressure, no scale of FF′ gives Ip. The nearest, {detail:.3g}, was not enough. "
        "Give j_tor in place of ffprime",
    ),
    REVERSED_FFPRIME: _Failure(
        "reversed FF′",
        "FF′ would have to be scaled by {detail:.3g} to meet Ip, which reverses it. Lower the "
        "pressure, or give j_tor. Or else check its sign: ψ has the sign of Ip here",
        NoEquilibriumError,
    ),
    NEGATIVE_PRESSURE: _Failure(
        "negative p",
        "the pressure would fall to {detail:.3g} Pa. Check the signs of p′ and FF′: ψ has the sign "
        "of Ip here, and so has the p′ of a pressure that peaks on the axis",
        NoEquilibriumError,
    ),
    OPPOSED: _Failure(
        "opposed",
        "p′ and FF′ have opposite signs, and would have to be scaled by {detail:.3g} to meet Ip, "
        "which reverses both. Check the sign of each: ψ has the sign of Ip here",
        NoEquilibriumError,
    ),
    WEAK_FIELD: _Failure(
        "weak field",
        "B0 is too weak for this plasma, which would expel it. Raise it",
        NoEquilibriumError,
    ),
    WRONG_PPRIME: _Failure(
        "negative p",
        "p′ opposes both Ip and FF′, so the pressure would be negative. Check its sign: ψ has the "
        "sign of Ip here, and so has the p′ of a pressure that peaks on the axis",
        NoEquilibriumError,
    ),
    UNCONFINED: _Failure(
        "no plasma",
        "these currents hold no plasma inside the limiter. Their vertical field is {detail:.2g} "
        "times that which would balance the hoop force of this Ip. Check their signs and that they "
        "are in amperes a turn, or find currents with solve_inverse",
    ),
    UNBALANCED: _Failure(
        "unbalanced",
        "the vertical field is about right for this Ip, but the plasma finds no place of balance "
        "inside the limiter, or has no single magnetic axis. Check the currents that shape it and "
        "set its height, or give start= an equilibrium nearby",
    ),
}
STATUSES = np.array(["ok", *(_FAILURES[code].status for code in sorted(_FAILURES))])


def failure_of(report: np.void, tolerance: float, prefix: str = "") -> SolveError:
    """The error to raise for a report that is not OK."""
    _, cause, error = _FAILURES[int(report["status"])]
    cause = cause.format(error_estimate=report["error_estimate"], detail=report["detail"])
    return error(f"{prefix}No solution within the tolerance {tolerance:g}: {cause}.")
