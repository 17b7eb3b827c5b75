"""psiforge bench."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from numbers import Real
from typing import Any

import numpy as np

from psiforge._base.checks import check_choice
from psiforge._base.errors import InputError
from psiforge._base.processes.privacy import without_credentials
from psiforge._base.progress import announce
from psiforge._base.records import Record
from psiforge._src.deploy import shipped
from psiforge._src.deploy.loading import ModelSource, model_files
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.runtimes.latency import timed_row
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.solver.settings import DEFAULT_GRID, PREDICT_TOLERANCE
from psiforge._src.factory.solver.solve import solve, solve_many
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.models import ARCHITECTURES, find_architecture
from psiforge._src.surrogates.reports.paper import MILLISECONDS, SOLVER_MILLISECONDS

Row = dict[str, Any]


class Timing(Record):
    """How long a call took for each of its cases. It is a dict whose keys also read as attributes.

    Attributes:
        median_us: The median over the calls [µs].
        p99_us: Their 99th percentile [µs].
        worst_us: The slowest [µs].
        calls: How many calls were timed.
    """

    median_us: float
    p99_us: float
    worst_us: float
    calls: int


class BenchRow(Record):
    """The times of one model on one runtime. It is a dict whose keys also read as attributes.

    Attributes:
        model: The model as it was given, or "solver".
        runtime: What was timed: a runtime such as "onnx", or a call such as "predict".
        device: Where it ran: "one CPU core", or a GPU's name.
        one: The Timing of one case, from an array on the host to a flux map on the host.
        bulk: The Timing for each case of a batch.
        fields_per_second_on_device: On a GPU, the rate without transfers to and from the host.
        paper_us: The paper's time for one case [µs], or None if it has no such figure.
    """

    model: str
    runtime: str
    device: str
    one: Timing
    bulk: Timing
    fields_per_second_on_device: float | None = None
    paper_us: float | None


class BenchResult(Record):
    """What `bench` returns. It is a dict whose keys also read as attributes.

    Attributes:
        rows: A BenchRow for the solver, and then one for each model on each runtime.
    """

    rows: list[BenchRow]


def bench(
    models: ModelSource | Sequence[ModelSource] = (), encoding: str = "tuned", seconds: float = 0.5
) -> BenchResult:
    """Time models on every runtime that is present, beside the solver, as `psiforge bench` does.

    Each runtime is first checked against the model's stored answers.

    Args:
        models: One model or a list, each as `load` takes it. An architecture's name stands for an
            untrained model of it. By default they are "wide" and all six architectures.
        encoding: The encoding of those untrained models: "tuned", "lean" or "paper".
        seconds: How long to time each figure [s], up to 600.

    Returns:
        A BenchResult, with times in µs for each case.

    Raises:
        InputError: A model cannot be found, or an argument is invalid.
        ExportError: A runtime does not reproduce the model's stored answers.
    """
    space = Space.load("iid")
    check_choice("encoding", encoding, space.problem.encodings)
    if not (isinstance(seconds, Real) and 0 < seconds <= 600):
        raise InputError(f"seconds = {seconds!r} must be above 0, up to 600.")
    given = list(models) if isinstance(models, list | tuple) else [models]
    sources: list[Any] = given or [shipped.DEFAULT, *ARCHITECTURES]
    trained = {s: Model(model_files(s)) for s in sources if s not in ARCHITECTURES}

    # Torch takes seconds to import, so bad input is refused before it is.
    from psiforge._src.deploy.format.packaging import untrained
    from psiforge._src.deploy.runtimes.benchmark import time_runtimes
    from psiforge._src.surrogates.models.surrogate import ModelConfig

    rows = [_time_solver(space.draw(ENCODINGS["tuned"].bulk_cases, 0), seconds)]
    for source in sources:
        announce(f"Timing {source}")
        if model := trained.get(source):
            files = model.files
            cases = files.examples(ENCODINGS[files.encoding].bulk_cases)
            timed = [*_time_calls(model, cases, seconds), *time_runtimes(files, seconds)]
        else:
            spec = InputSpec.of(space, DEFAULT_GRID, encoding)
            config = ModelConfig.for_budget(find_architecture(source), None, encoding, spec)
            files = untrained(config, space)
            timed = time_runtimes(files, seconds)
        for row in timed:
            paper = MILLISECONDS.get(files.card.architecture, {}).get(row["runtime"])
            rows.append(
                {"model": without_credentials(source)} | row | {"paper_us": paper and 1e3 * paper}
            )
    return BenchResult.of({"rows": rows})


def _time_solver(cases: CaseTable, seconds: float) -> Row:
    each = cycle(list(cases))
    row = timed_row(
        "solve",
        lambda: solve(next(each)),
        lambda: solve_many(cases, threads=1),
        len(cases),
        seconds,
    )
    return {"model": "solver"} | row | {"paper_us": 1e3 * SOLVER_MILLISECONDS}


def _time_calls(model: Model, cases: CaseTable, seconds: float) -> Iterator[Row]:
    """Time the calls that users make. `predict` gets only cases that it need not solve."""
    rows = model.inputs(cases)
    out = np.empty((len(cases), *model.grid), np.float32)
    one = rows[:1], out[:1]
    yield timed_row(
        "flux", lambda: model.flux(*one), lambda: model.flux(rows, out), len(rows), seconds
    )
    passed = cases[model.flux(cases).ok]
    if len(passed):
        for name, tolerance in (("predict", PREDICT_TOLERANCE), ("predict, unguarded", None)):
            calls = (
                partial(model.predict, passed[0], tolerance),
                partial(model.predict_many, passed, tolerance),
            )
            yield timed_row(name, *calls, len(passed), seconds)
