"""The kinds of case that datasets hold and models learn."""

from collections.abc import Iterable, Sequence

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.imported import Imported
from psiforge._src.factory.problems.parametric import Parametric
from psiforge._src.factory.problems.problem import Problem
from psiforge._src.factory.problems.shapes import Shapes

# Each problem's rows can hold the cases of those before it.
_SOLVED: tuple[Problem, ...] = (Parametric(), Shapes())
PROBLEMS: dict[str, Problem] = {each.name: each for each in (*_SOLVED, *map(Imported, _SOLVED))}
DEFAULT_PROBLEM = _SOLVED[0]


def stored_problem(name: object) -> Problem:
    """The problem that a manifest or a card names."""
    if not isinstance(name, str) or name not in PROBLEMS:
        raise InputError(
            f"This psiforge does not know the problem {name!r}, only {', '.join(PROBLEMS)}. "
            "Upgrade psiforge."
        )
    return PROBLEMS[name]


def problem_of(tables: Iterable[type[CaseTable]], solved: bool) -> Problem:
    """The narrowest problem that holds such rows. It is `solved` if the labels are our solver's."""
    rows = _SOLVED[max([each.table for each in _SOLVED].index(table) for table in tables)]
    return rows if solved else Imported(rows)


def rows_of(cases: Sequence[Case], solved: bool) -> tuple[Problem, CaseTable]:
    """Some cases as the rows of a dataset, with its problem. Refuses a case that no row holds."""
    if not len(cases):
        raise InputError("There are no cases. Give at least one.")
    problem = problem_of([type(cases) if isinstance(cases, CaseTable) else Shapes.table], solved)
    table, representable = problem.table.encoding(cases)
    if not representable.all():
        which = f"Case {representable.argmin()}" if len(cases) > 1 else "The case"
        raise InputError(
            f"{which} does not fit a dataset, which takes only {problem.requirement({})}."
        )
    return problem, table
