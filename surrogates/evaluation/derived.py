"""A model's errors in q and l_i, which depend on derivatives of ψ and so exceed its error in ψ."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.errors import InputError, SolveError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.problems.problem import Problem
from psiforge._src.surrogates.evaluation.metrics import statistics

_NAMES = ("q_axis", "q_50", "q_95", "li3")
_CYLINDRICAL_Q = 4  # the relative error of q hardly depends on the field, so any usual one serves


def derived_errors(
    predict: Callable[[Case], Equilibrium],
    problem: Problem,
    labelled: Iterable[tuple[Case, Floats]],
) -> dict[str, Any]:
    """Relative errors against the equilibria that the labels stand for, and their `count`."""
    errors = []
    for case, label in labelled:
        with suppress(SolveError, InputError), np.errstate(all="ignore"):
            case = with_field(case)
            pair = predict(case), problem.reference(case, label)
            ours, right = (np.r_[eq.q([0, 0.5, 0.95]), eq.li3] for eq in pair)
            errors.append(np.nan_to_num(abs(ours / right - 1), nan=1))
    columns = zip(_NAMES, np.transpose(errors), strict=False)
    return {"count": len(errors)} | {name: statistics(values) for name, values in columns}


def with_field(case: Any) -> Any:
    """The case with a toroidal field of the usual size."""
    is_free = isinstance(case, FreeBoundaryCase)
    R, _, a, height = case.machine.box if is_free else case.boundary.box
    B0 = _CYLINDRICAL_Q * MU0 * case.Ip * R / (np.pi * (a * a + height * height))
    return replace(case, F_vacuum=R * B0) if is_free else replace(case, B0=B0)
