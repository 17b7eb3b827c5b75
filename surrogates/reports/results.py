"""What `compare` and `validate` return. Every error is a fraction."""

from psiforge._base.records import Record
from psiforge._src.surrogates.evaluation.metrics import Score


class ModelScores(Record):
    """One model's part of a comparison. It also reads as a dictionary.

    Attributes:
        label: The name that it was given by. A Model object is called by its architecture.
        seed: The seed of its training.
        parameter_count: Its number of weights.
        training_cases: How many cases it was trained on.
        scores: Its errors on each dataset, as `evaluate` gives them, or None where it has none.
        unscored: For each dataset on which it has no score, the reason.
    """

    label: str
    seed: int
    parameter_count: int
    training_cases: int
    scores: dict[str, Score | None]
    unscored: dict[str, str]


class CompareResult(Record):
    """What `compare` returns. It also reads as a dictionary.

    Attributes:
        path: The HTML report.
        run_id: Its run in MLflow.
        models: The scores of each model, in the order given.
        flags: A sentence for each model that trained on the cases or the range of its test.
        notes: A sentence for each model for which that could not be checked.
    """

    path: str
    run_id: str
    models: list[ModelScores]
    flags: list[str]
    notes: list[str]


class ValidatedFile(Record):
    """One file's part of a validation. It also reads as a dictionary.

    A figure that could not be measured is None.

    Attributes:
        file: The file, as it was given.
        name: Its name, with as many folders as tell it from the other files. A slice of an
            IMAS file has its time too.
        status: "ok" or "failed".
        error: Why it failed.
        solver_vs_file: The relative L2 difference of the solver's ψ from the file's.
        surrogate_vs_solver: That of the network's from the solver's.
        surrogate_vs_file: That of the network's from the file's.
        profile_scale: The factor by which the solver scaled p′ and FF′ to meet the file's current.
        guard_passes: Whether `predict` accepts the network's answer.
        answered_by: Who answers in `predict`: "surrogate" or "solver". It is None if neither does.
        li3: The internal inductance of the "file", the "solver" and the "surrogate".
        q95: The safety factor of each at ψ̂ = 0.95.
        notes: What the reader found odd in the file, and why a figure is missing.
    """

    file: str
    name: str
    status: str
    error: str | None
    solver_vs_file: float | None
    surrogate_vs_solver: float | None
    surrogate_vs_file: float | None
    profile_scale: float | None
    guard_passes: bool | None
    answered_by: str | None
    li3: dict[str, float] | None
    q95: dict[str, float] | None
    notes: list[str]


class ErrorSummary(Record):
    """A relative L2 difference, over the files that have it. It also reads as a dictionary.

    Attributes:
        median: Its median over the files.
        max: Its largest value.
    """

    median: float
    max: float


class ValidateResult(Record):
    """What `validate` returns. It also reads as a dictionary.

    Attributes:
        path: The HTML report.
        run_id: Its run in MLflow.
        files: The result for each file, in the order given.
        statuses: How many files are "ok", and how many "failed".
        solver_vs_file: The `median` and the `max` of the solver's difference from the file. Like
            the next two, it is absent if no file has that difference.
        surrogate_vs_solver: Those of the network's difference from the solver.
        surrogate_vs_file: Those of the network's difference from the file.
    """

    path: str
    run_id: str
    files: list[ValidatedFile]
    statuses: dict[str, int]
    solver_vs_file: ErrorSummary | None = None
    surrogate_vs_solver: ErrorSummary | None = None
    surrogate_vs_file: ErrorSummary | None = None
