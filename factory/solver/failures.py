"""Why a solve can fail, as a status and in words."""

import numpy as np

from factory.solver import refinement

_FAILURES = {
    refinement.UNRESOLVED: (
        "unresolved",
        "the finest grid does not resolve the current or the boundary. "
        "Loosen the tolerance, or broaden the profiles",
    ),
    refinement.STALLED: (
        "stalled",
        "the iteration does not settle, as when the current collapses into a narrow channel "
        "or changes sign. Broaden the profiles",
    ),
    refinement.DIVERGED: (
        "diverged",
        "the iteration diverges. Check that the profiles carry a net current",
    ),
    refinement.REVERSED: (
        "reversed",
        "ψ changes sign inside the boundary, so the flux surfaces are not nested. "
        "Reduce the reversed current at the edge",
    ),
    refinement.ROUNDED: ("rounding", "float32 leaves an error of about 2e-7. Ask for 1e-6 or more"),
}
STATUSES = np.array(["ok", *(_FAILURES[code][0] for code in sorted(_FAILURES))])


def explain(report: np.void, tolerance: float) -> str:
    cause = _FAILURES[int(report["status"])][1]
    return (
        f"No solution within the tolerance {tolerance:g}: {cause}. The last grid had "
        f"{report['cells']} cells across, and an error estimate of {report['error_estimate']:.1e}."
    )
