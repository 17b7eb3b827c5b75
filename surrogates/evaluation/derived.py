"""A model's errors in q and l_i, which depend on derivatives of ψ and so exceed its error in ψ."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Floats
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
    """Relative errors against the equilibria that the labels stand for, and their `count`.

    A case whose label has no q is left out. One whose predicted flux has none errs by 100%.
    """
    errors = []
    for case, label in labelled:
        right = _quantities(partial(problem.reference, label=label), case)
        if np.isfinite(right).all():
            errors.append(np.nan_to_num(abs(_quantities(predict, case) / right - 1), nan=1))
    columns = zip(_NAMES, np.transpose(errors), strict=False)
    return {"count": len(errors)} | {name: statistics(values) for name, values in columns}


def _quantities(answer: Callable[[Case], Equilibrium], case: Case) -> Doubles:
    """Those that `_NAMES` lists, or NaN if the case's equilibrium has none."""
    with suppress(SolveError, InputError), np.errstate(all="ignore"):
        eq = answer(with_field(case))
        return np.r_[eq.q([0, 0.5, 0.95]), eq.li3]
    return np.full(len(_NAMES), np.nan)


def with_field(case: Any) -> Any:
    """The case with a toroidal field of the usual size."""
    is_free = isinstance(case, FreeBoundaryCase)
    R, _, a, height = case.machine.box if is_free else case.boundary.box
    B0 = _CYLINDRICAL_Q * MU0 * case.Ip * R / (np.pi * (a * a + height * height))
    return replace(case, F_vacuum=R * B0) if is_free else replace(case, B0=B0)
