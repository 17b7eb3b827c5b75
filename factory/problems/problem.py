"""What every problem provides. docs/code_layout.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.solver.settings import DEFAULT_GRID
from psiforge._src.factory.solver.solve import solve, solve_many

Extent = dict[str, list[float]]  # the lowest and the highest value of each named quantity
Uniform = Callable[[], Doubles]  # each call gives a new column of numbers between 0 and 1


@dataclass(frozen=True)
class Solver:
    """How a problem's cases are solved."""

    label_tolerance: float  # a dataset's default: labels must be finer than the models they judge
    one: Callable[..., Equilibrium] = solve
    many: Callable[..., Batch] = solve_many


class Draws(NamedTuple):
    """The random numbers of some rows of a dataset."""

    ranges: Extent  # the space's
    columns: Iterator[dict[str, Doubles]]  # from each range: a Latin hypercube's, and then spares
    uniform: Uniform


class Sampler(ABC):
    """How a space's ranges become a problem's cases."""

    splits: ClassVar[dict[str, float]] = {}  # its spaces' default, if not the paper's

    @abstractmethod
    def ranges(self, given: dict[str, Any], has_references: bool) -> dict[str, list[Any]]:
        """The two ends of each range that a space gives. Raises InputError for a bad one."""

    @abstractmethod
    def extent(self, ranges: Extent) -> Extent:
        """The extent of the cases that are drawn from these ranges, as far as they decide it."""

    @abstractmethod
    def cases(self, draws: Draws, references: Doubles) -> CaseTable:
        """A case for each row of the draws, near a space's reference cases if it has any."""


class Problem(ABC):
    """A kind of case, with the physics that its labels follow.

    Datasets, models and reports ask a problem what they need, and never which one it is.
    """

    name: str  # in manifests and cards
    description: str  # of its cases, to follow "for"
    table: type[CaseTable]  # the schema of its rows
    encodings: tuple[str, ...]  # that a network for it may have; the first is the default
    kind: ClassVar[str] = "fixed-boundary"  # of its equilibria
    error_measure: ClassVar[str] = "Relative L2 error"  # what the solver's estimate is of
    format_version: ClassVar[int] = 1  # the oldest format of dataset that can hold its rows
    grid: tuple[int, int] = DEFAULT_GRID  # the points of its labels, unless a user chooses
    metrics: ClassVar[tuple[str, ...]] = ()  # the errors that its models have beside those of ψ
    sampler: Sampler | None = None
    solver: ClassVar[Solver | None] = None  # None where only the user has the labels' physics

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and (other.name, other.table) == (self.name, self.table)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<Problem {self.name}>"

    @abstractmethod
    def quantities(self, cases: CaseTable) -> dict[str, Doubles]:
        """A column for each quantity by which an extent of such cases is stated."""

    @abstractmethod
    def inputs(
        self, extent: Extent, kept: Sequence[str] = ()
    ) -> tuple[list[str], dict[str, float]]:
        """The columns that a model of such cases takes, and the value of each that did not vary.

        Those that are `kept` are inputs even so.
        """

    @abstractmethod
    def bounded(self, inputs: Sequence[str], scaled: bool) -> list[str]:
        """The quantities that a model's range limits. If `scaled`, size and current scale out."""

    @abstractmethod
    def error_check(self, extent: Extent, scaled: bool) -> str:
        """The name of the check, in surrogates/checks, that estimates a field's error."""

    @abstractmethod
    def requirement(self, fixed: dict[str, float]) -> str:
        """What a case must be for a model to take it, to follow "takes only"."""

    def needs_solution(self, case: Case) -> bool:
        """Whether a case must be solved before it can be written as a row."""
        return False

    def adapt(  # noqa: B027
        self, cases: Sequence[Case], rows: CaseTable, held: Flags, psi: Floats, estimates: Doubles
    ) -> None:
        """Fit fields, and their estimated errors, to cases that their rows only nearly hold.

        Both arrays are changed in place. A row that is not `held` stands for no case at all.
        """

    def reference(self, case: Case, label: Floats) -> Equilibrium:
        """The equilibrium that a label stands for, by which a model's q and l_i are judged."""
        assert self.solver
        return self.solver.one(case, (9, 9), 1e-4)  # it has its own mesh, so any grid serves

    def stored(self) -> dict[str, Any]:
        """What a manifest must hold beside the problem's name, for `stored_problem`."""
        return {}

    def describe_fields(self, grid: tuple[int, int]) -> str:
        """The paragraph of a dataset's card that says what `psi` is, and where its points lie."""
        height = "Z0 + " * ("Z0" in self.table.scalars)
        return (
            "`psi` is the poloidal flux in Wb/rad. It has the sign of Ip inside the plasma and is "
            f"0 outside.\nReshape it to {grid}: element [i, j] lies at `linspace(R0 - a, R0 + a, "
            f"{grid[0]})[i]` and\n`{height}linspace(-kappa * a, kappa * a, {grid[1]})[j]`."
        )

    def errors(self, cases: CaseTable, psi: Floats, labels: Floats) -> list[Doubles]:
        """A column for each of `metrics`: how far those fields' plasmas are from the labels'."""
        return []

    def symbols(self) -> dict[str, str]:
        """What a report should call those of its quantities that have a better name."""
        return {}

    def extent_of(self, cases: CaseTable) -> Extent:
        """The extent of some cases."""
        columns = self.quantities(cases).items()
        return {name: [float(each.min()), float(each.max())] for name, each in columns}


def union(extents: Sequence[Extent]) -> Extent:
    """The smallest extent that covers all of them, in the quantities that they share."""
    return {
        name: [min(each[name][0] for each in extents), max(each[name][1] for each in extents)]
        for name in extents[0]
        if all(name in each for each in extents)
    }


class CaseSet(Protocol):
    """Cases that a model can be built for: a dataset, or a space that one will be drawn from."""

    @property
    def problem(self) -> Problem: ...

    @property
    def extent(self) -> Extent:
        """The range of the training cases."""

    def examples(self, count: int) -> CaseTable:
        """So many cases within that range, on which a model's artifacts are checked."""
