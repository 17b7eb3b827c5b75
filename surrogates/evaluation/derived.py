"""A model's errors in q and l_i, which depend on derivatives of ψ and so exceed its error in ψ."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from psiforge._base.errors import InputError, SolveError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.solver.solve import solve
from psiforge._src.surrogates.evaluation.metrics import statistics

_NAMES = ("q_axis", "q_50", "q_95", "li3")
_CYLINDRICAL_Q = 4  # the relative error of q hardly depends on the field, so any usual one serves
_TOLERANCE = 1e-4


def derived_errors(
    predict: Callable[[Case], Equilibrium], cases: Iterable[Case]
) -> dict[str, object]:
    """Relative errors against the solver, over the cases that it solves."""
    errors = []
    for case in cases:
        R, _, a, height = case.boundary.box
        B0 = _CYLINDRICAL_Q * MU0 * case.Ip * R / (np.pi * (a * a + height * height))
        with suppress(SolveError, InputError), np.errstate(all="ignore"):
            case = replace(case, B0=B0)
            pair = predict(case), solve(case, (9, 9), _TOLERANCE)
            ours, right = (np.r_[eq.q([0, 0.5, 0.95]), eq.li3] for eq in pair)
            errors.append(np.nan_to_num(abs(ours / right - 1), nan=1))
    columns = zip(_NAMES, np.transpose(errors), strict=False)
    return {"count": len(errors)} | {name: statistics(values) for name, values in columns}
