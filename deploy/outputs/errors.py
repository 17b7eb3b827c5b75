"""How far a model's outputs are from the solver's, for its card."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError, SolveError
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.outputs.compiled import CompiledOutputs
from psiforge._src.deploy.outputs.output_graph import takes_shortcut
from psiforge._src.deploy.outputs.selection import SCALARS, Selection
from psiforge._src.deploy.outputs.wall import GAPS, along
from psiforge._src.factory.solver.free.shaping import distances_from
from psiforge._src.surrogates.evaluation.derived import with_field
from psiforge._src.surrogates.evaluation.metrics import statistics

CASES = 100

_OF_ANY, _OF_A_MACHINE = (
    (*SCALARS, "psi_axis", "axis"),
    ("psi_boundary", "x_points", "boundary", "gaps"),
)
_FRESH_SEED = 2029  # added to that of the training data


def with_output_errors(files: ModelFiles, selection: Selection) -> ModelFiles:
    """The model with `output_errors` on its card, if they are needed and there is a solver."""
    wanted = set(selection.names) & {*_OF_ANY, *_OF_A_MACHINE}
    if files.card.output_errors or not wanted or files.spec.problem.solver is None:
        return files
    return ModelFiles(files.card.replace(output_errors=output_errors(files)), files.content)


def output_errors(files: ModelFiles, count: int = CASES, tolerance: float = 1e-3) -> dict[str, Any]:
    """Each output's errors, over the cases that the model flags as good.

    A scalar's error is relative, a flux's is over that between the axis and the edge, and a place's
    is in metres. `tolerance` is the solver's.
    """
    spec, data = files.spec, files.card.dataset
    assert spec.problem.solver
    space = data.drawn_from()
    table = space.draw(count, (data.seed or 0) + _FRESH_SEED) if space else files.examples(count)
    table = table[np.sort(np.unique(table.values, axis=0, return_index=True, equal_nan=True)[1])]
    cases, names = list(map(with_field, table)), _OF_ANY + _OF_A_MACHINE * bool(spec.machine)
    rows, alone = files.task.scored_rows(spec, table), Selection(tuple(SCALARS))
    selections = [Selection(names), *[alone] * takes_shortcut(files, alone)]
    results = [CompiledOutputs(files, each).for_cases(rows, cases) for each in selections]
    errors: list[list[dict[str, float]]] = [[] for _ in results]
    for n in np.flatnonzero(np.any([each.ok for each in results], axis=0)).tolist():
        with suppress(SolveError, InputError):
            eq = spec.problem.solver.one(cases[n], (9, 9), tolerance)
            for ours, found in zip(results, errors, strict=True):
                if ours.ok[n]:
                    found.append(_errors({name: each[n] for name, each in ours.items()}, eq))
    of_map, *others = map(_summary, errors)
    origin = {"drawn": "anew" if space else "in training", "cases": len(table)}
    return origin | of_map | ({"scalars_alone": others[0]} if others else {})


def _summary(errors: Sequence[dict[str, float]]) -> dict[str, Any]:
    names = dict.fromkeys(name for each in errors for name in each)
    columns = {name: np.array([each[name] for each in errors if name in each]) for name in names}
    return {"count": len(errors)} | {name: statistics(each) for name, each in columns.items()}


def _errors(ours: dict[str, Any], eq: Any) -> dict[str, float]:
    right = {"q95": eq.q(0.95), "q_axis": eq.q(0)}
    right |= {name: getattr(eq, name) for name in SCALARS if name not in right}
    errors = {name: abs(ours[name] / each - 1) for name, each in right.items() if each}
    for name in (each for each in ("psi_axis", "psi_boundary") if each in ours):
        errors[name] = abs((ours[name] - getattr(eq, name)) / (eq.psi_axis - eq.psi_boundary))
    if "axis" in ours:
        errors["axis"] = np.linalg.norm(ours["axis"] - [eq.R_axis, eq.Z_axis])
    if "boundary" in ours:
        outline: Doubles = np.column_stack(eq.boundary.points(per_arc=4))
        errors["boundary"] = distances_from(outline, ours["boundary"].astype(np.float64)).mean()
        gaps = distances_from(outline, along(eq.case.machine.limiter.T, GAPS))
        errors["gaps"] = abs(ours["gaps"] - gaps).mean()
        if not eq.limited:  # near a double null, either of the two may be the first
            apart = np.linalg.norm(ours["x_points"] - eq.x_points[0], axis=1)
            errors["x_points"] = np.fmin.reduce(apart)
    return {name: float(each) for name, each in errors.items() if not np.isnan(each)}
