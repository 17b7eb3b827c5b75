"""What `tune` returns. Every error is a mean over cases, as a fraction."""

from psiforge._base.records import Record


class Winner(Record):
    """The best trial at one point of a study. It also reads as a dictionary.

    Attributes:
        name: The trial's name.
        architecture: The name of its architecture.
        cases: How many cases it trained on.
        parameters: How many weights its network has.
        seed: The seed of its weights and of the order of its cases.
        encoding: The encoding that it used.
        optimiser: The optimiser that it used.
        learning_rate: The peak of its learning rate.
        batch_size: The cases of one step.
        validation_error: The relative L2 error by which it was chosen.
        latency_us: The time for one case in ONNX Runtime [µs]. Only a search measures it.
        model: Its version in the registry, as models:/NAME/VERSION.
        iid_rel_l1: Its mean relative L1 error on the test split of the study's data.
        iid_rel_l2: Its mean relative L2 error there.
        ood_rel_l1: Its mean relative L1 error on the study's ood set, if there is one.
        ood_rel_l2: Its mean relative L2 error there.
        path: Its model's folder.
    """

    name: str
    architecture: str
    cases: int
    parameters: int
    seed: int
    encoding: str
    optimiser: str
    learning_rate: float
    batch_size: int
    validation_error: float
    latency_us: float | None
    model: str
    iid_rel_l1: float
    iid_rel_l2: float
    ood_rel_l1: float | None
    ood_rel_l2: float | None
    path: str


class PowerLawFit(Record):
    """A fit of error = level · (size / centre) ** -exponent. It also reads as a dictionary."""

    axis: str  # what the size counts: cases, or parameters
    architecture: str
    error: str  # the field of a Winner that was fitted
    centre: float
    level: float
    exponent: float
    level_margin: float | None  # half the 95% interval of ln(level), given three winners
    exponent_margin: float | None


class PaperComparison(Record):
    """An error that arXiv 2608.23217 states, beside ours. It also reads as a dictionary."""

    axis: str  # what the size counts: cases, or parameters
    size: int
    architecture: str
    error: str  # the field of a Winner that it corresponds to
    value: float  # the paper's
    ours: float | None  # None if the study has no such point


class TuneResult(Record):
    """What `tune` returns. It also reads as a dictionary.

    Attributes:
        path: The study's folder.
        report: Its HTML report.
        table: Its Parquet file, with a row for each trial.
        name: Its name in MLflow, Optuna and TensorBoard.
        run_id: Its run in MLflow.
        budget: Its `trials` at each point, the `samples` of a trial, and its `seeds`.
        states: How many trials ended in each state.
        training_seconds: The time that all its trials spent on training [s].
        winners: The best trial at each point, or for a search the Pareto front.
        without_winner: The points at which no trial completed.
        power_laws: A fit for each curve and each test error.
        paper: The paper's values on the study's axes. It is empty for any other space.
        seconds: The duration of the call [s].
    """

    path: str
    report: str
    table: str
    name: str
    run_id: str
    budget: dict[str, int]
    states: dict[str, int]
    training_seconds: float
    winners: list[Winner]
    without_winner: list[str]
    power_laws: list[PowerLawFit]
    paper: list[PaperComparison]
    seconds: float
