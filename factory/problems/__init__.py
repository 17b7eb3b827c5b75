"""The kinds of case that datasets hold and models learn."""

from collections.abc import Iterable, Sequence
from typing import Any

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.free_case import AnyCase, FreeBoundaryCase
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.problems.free_boundary import FreeBoundary
from psiforge._src.factory.problems.imported import Imported
from psiforge._src.factory.problems.parametric import Parametric
from psiforge._src.factory.problems.problem import Problem
from psiforge._src.factory.problems.shapes import Shapes

# Each problem's rows can hold the cases of those before it.
_SOLVED: tuple[Problem, ...] = (Parametric(), Shapes())
PROBLEMS: dict[str, Problem] = {each.name: each for each in (*_SOLVED, *map(Imported, _SOLVED))}
DEFAULT_PROBLEM = _SOLVED[0]


def stored_problem(name: object, machine: dict[str, Any] | None = None) -> Problem:
    """The problem that a manifest or a card names, with the machine that it holds, if any."""
    if name == FreeBoundary.name:
        if machine is None:
            raise InputError(f"The {name} problem has lost its machine. Copy the folder again.")
        return FreeBoundary(Machine.from_dict(machine))
    if not isinstance(name, str) or name not in PROBLEMS:
        raise InputError(
            f"This psiforge does not know the problem {name!r}, only {', '.join(PROBLEMS)} and "
            f"{FreeBoundary.name}. Upgrade psiforge."
        )
    return PROBLEMS[name]


def problem_of(tables: Iterable[type[CaseTable]], solved: bool) -> Problem:
    """The narrowest problem that holds such rows. It is `solved` if the labels are our solver's."""
    kinds = list(dict.fromkeys(tables))
    if machines := [kind.machine for kind in kinds if issubclass(kind, MachineTable)]:
        if len(kinds) > 1:
            other = f"another machine, {machines[1].name!r}" if machines[1:] else "fixed boundaries"
            raise InputError(
                f"Cases of the machine {machines[0].name!r} can't be joined with those of {other}. "
                "Use them apart."
            )
        if not solved:
            raise InputError(
                "Free-boundary cases can't take flux maps of your own. For our solver's, call "
                "generate(cases=...). For yours, give each map's boundary in a Case."
            )
        return FreeBoundary(machines[0])
    rows = _SOLVED[max([each.table for each in _SOLVED].index(table) for table in kinds)]
    return rows if solved else Imported(rows)


def table_for(case: AnyCase) -> type[CaseTable]:
    """The most general kind of table for cases such as this one."""
    return MachineTable.of(case.machine) if isinstance(case, FreeBoundaryCase) else Shapes.table


def rows_of(cases: Sequence[AnyCase], solved: bool) -> tuple[Problem, CaseTable]:
    """Some cases as the rows of a dataset, with its problem. Refuses a case that no row holds."""
    if not len(cases):
        raise InputError("There are no cases. Give at least one.")
    problem = problem_of(
        [type(cases)] if isinstance(cases, CaseTable) else map(table_for, cases), solved
    )
    table, representable = problem.table.encoding(cases)
    if not representable.all():
        which = f"Case {representable.argmin()}" if len(cases) > 1 else "The case"
        raise InputError(
            f"{which} does not fit a dataset, which takes only {problem.requirement({})}."
        )
    return problem, table
