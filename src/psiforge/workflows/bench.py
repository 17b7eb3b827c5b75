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


def bench(
    models: ModelSource | Sequence[ModelSource] = (), encoding: str = "tuned", seconds: float = 0.5
) -> dict[str, Any]:
    """Latency for one case and in bulk, on every runtime that is present, beside the solver's.

    By default the models are the shipped one and the six architectures. An architecture's name
    stands for an untrained model with that `encoding`. Each figure is timed for `seconds`.
    """
    check_choice("encoding", encoding, tuple(ENCODINGS))
    if not (isinstance(seconds, Real) and 0 < seconds <= 600):
        raise InputError(f"seconds = {seconds!r} must be above 0, up to 600.")
    given = list(models) if isinstance(models, list | tuple) else [models]
    sources: list[Any] = given or [shipped.DEFAULT, *ARCHITECTURES]
    trained = {s: Model(model_files(s)) for s in sources if s not in ARCHITECTURES}

    # Torch takes seconds to import, so bad input is refused before it is.
    from psiforge._src.deploy.format.packaging import untrained
    from psiforge._src.deploy.runtimes.benchmark import time_runtimes
    from psiforge._src.surrogates.models.surrogate import ModelConfig

    space = Space.load("iid")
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
            paper = MILLISECONDS.get(files.card["architecture"], {}).get(row["runtime"])
            rows.append(
                {"model": without_credentials(source)} | row | {"paper_us": paper and 1e3 * paper}
            )
    return {"rows": rows}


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
    """What users call. `predict` gets only cases that its guard passes, so that it never solves."""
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
