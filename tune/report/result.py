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
        settled: Whether that error had settled, or was still falling in its last allowed round.
            It is None in a study of one round.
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
    settled: bool | None
    latency_us: float | None
    model: str
    iid_rel_l1: float
    iid_rel_l2: float
    ood_rel_l1: float | None
    ood_rel_l2: float | None
    path: str


class PowerLawFit(Record):
    """A fit of error = level · (size / centre) ** -exponent. It also reads as a dictionary.

    Attributes:
        axis: What the size counts: "cases" or "parameters".
        architecture: The architecture whose winners were fitted.
        error: The field of a Winner that was fitted.
        centre: The geometric mean of the fitted winners' sizes.
        level: The fitted error at that size.
        exponent: How fast the error falls with the size.
        level_margin: Half the 95% interval of ln(level). It is None with only two winners.
        exponent_margin: Half the 95% interval of the exponent, or None likewise.
        knee: The number of cases at which the error levels off, or None if it doesn't. With a knee,
            only the winners with fewer cases are fitted.
        floor: The error beyond the knee, or None likewise.
    """

    axis: str
    architecture: str
    error: str
    centre: float
    level: float
    exponent: float
    level_margin: float | None
    exponent_margin: float | None
    knee: float | None
    floor: float | None


class PaperMatch(Record):
    """How few cases give the error that arXiv 2608.23217 has with 60,000.

    It also reads as a dictionary.

    Attributes:
        architecture: Our architecture.
        error: The field of a Winner that is compared.
        paper_architecture: The same architecture if the paper has it, and otherwise its best.
        paper_value: That one's error.
        cases: Interpolated between the study's points. It is the study's fewest cases if those are
            enough, and None if its most are too few.
    """

    architecture: str
    error: str
    paper_architecture: str
    paper_value: float
    cases: float | None


class PaperComparison(Record):
    """An error that arXiv 2608.23217 states, beside ours. It also reads as a dictionary.

    Attributes:
        axis: What the size counts: "cases" or "parameters".
        size: How many of those the paper's model had.
        architecture: Its architecture.
        error: The field of a Winner that the value corresponds to.
        value: The paper's error.
        ours: Ours, as a mean over seeds. It is None if the study has no such point.
    """

    axis: str
    size: int
    architecture: str
    error: str
    value: float
    ours: float | None


class TuneResult(Record):
    """What `tune` returns. It also reads as a dictionary.

    Attributes:
        path: The study's folder.
        report: Its HTML report.
        table: Its Parquet file, with a row for each trial.
        name: Its name in MLflow, Optuna and TensorBoard.
        run_id: Its run in MLflow.
        budget: Its `trials` at each point, the `samples` of a trial's first round, its most
            `rounds`, and its `seeds`.
        states: How many trials ended in each state.
        training_seconds: The time that all its trials spent on training [s].
        winners: The best trial at each point, or for a search the Pareto front.
        without_winner: The points at which no trial completed.
        power_laws: A fit for each curve and each test error.
        matches: How few cases match the paper's 60,000, for each curve over cases.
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
    matches: list[PaperMatch]
    paper: list[PaperComparison]
    seconds: float
