"""psiforge validate."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from statistics import median

from psiforge._base.errors import InputError, SolveError
from psiforge._base.progress import progress_bar
from psiforge._base.storage.location import PathLike
from psiforge._base.storage.outputs import REPORT, listed, output_folder, report_file
from psiforge._src.deploy import shipped
from psiforge._src.deploy.format.files import WEIGHTS
from psiforge._src.deploy.loading import ModelSource, load
from psiforge._src.deploy.model import Model
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.io.equilibrium_files import (
    Entry,
    check_choices,
    entries_of,
    holds_equilibria,
)
from psiforge._src.factory.io.folders import files_in
from psiforge._src.factory.solver.solve import solve
from psiforge._src.surrogates.reports.formatting import as_typed, distinct_endings
from psiforge._src.surrogates.reports.results import ValidatedFile, ValidateResult
from psiforge._src.surrogates.reports.validation import PAIRS, FileComparison, render_validation

_MOST_FILES = 500
_TOLERANCE = 2e-4  # well below the errors that the solver's answer is to judge


def validate(
    files: PathLike | Iterable[PathLike],
    model: ModelSource = shipped.ANY_SHAPE,
    out: PathLike | None = None,
    cocos: int | None = None,
    time: float | None = None,
) -> ValidateResult:
    """Compare G-EQDSK or IMAS files with the solver and a model's network, in an HTML report.

    A file that fails gets its `error` in the result, and the rest go on. MLflow gets the report.

    Args:
        files: Files, or folders of them, with up to 500 equilibria. Each time of an IMAS file
            counts as a file of its own.
        model: A model for any shape, as `load` takes it. It may be one of imported maps, whose
            error is then `surrogate_vs_file`.
        out: The report, as an .html file. By default it is in the workspace.
        cocos: The files' convention of signs and units. By default it is found from each file.
        time: Of each IMAS file, only the equilibrium nearest to this time [s] is read.

    Returns:
        The report's `path`, and for each of the `files` the relative L2 differences between its
        map, the solver's and the network's.

    Raises:
        InputError: If the model takes only the paper's nine parameters, or coil currents.

    Example:
        >>> import psiforge as pf
        >>> case = pf.Case.parametric(
        ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
        ... )
        >>> pf.solve(case).write_geqdsk("g000001.00100")
        >>> (file,) = pf.validate("g000001.00100").files
        >>> file.answered_by, file.surrogate_vs_file < 0.005
        ('surrogate', True)
    """
    check_choices(cocos, time)
    paths = files_in(listed(files, "files", _MOST_FILES), holds_equilibria, "equilibria")
    counts = (1 for path in paths for _ in entries_of(path, cocos, time))
    if (count := sum(islice(counts, _MOST_FILES + 1))) > _MOST_FILES:
        raise InputError(f"This takes up to {_MOST_FILES} equilibria. Give fewer, or one time.")
    loaded = load(model)
    name = f"a {loaded.card.architecture} model" if isinstance(model, Model) else as_typed(model)
    problem = loaded.files.spec.problem
    if not problem.table.general:
        raise InputError(
            f"{name} takes only {problem.table.needs}. Give any-shape, or a model that was "
            "trained on a space of shapes or on imported files."
        )
    plan = {"files": [path.path for path in paths], "weights": loaded.files.hashes[WEIGHTS]}
    plan |= {} if time is None else {"time": str(time)}
    report = report_file(out or output_folder(None, "reports", "validate", plan) / REPORT, *paths)
    compared = []
    with progress_bar("Validating", count, "equilibria", delay=1) as bar:
        for path, ending in zip(paths, distinct_endings([p.label for p in paths]), strict=True):
            for entry in entries_of(path, cocos, time):
                compared.append(
                    _compared(entry, ending + entry.name.removeprefix(str(path)), loaded)
                )
                bar.update()
    # A file's name need not be UTF-8.
    page = render_validation(compared, name, bool(problem.solver)).encode(errors="replace")
    report.write_bytes(page)
    rows = [each.result for each in compared]
    errors = {key: [row[key] for row in rows if row[key] is not None] for key in PAIRS}
    overall = {key: {"median": median(e), "max": max(e)} for key, e in errors.items() if e}
    statuses = dict(Counter(row.status for row in rows))
    result = {"files": rows, "statuses": statuses} | overall

    # This comes last, so that a failure of MLflow loses no report.
    from psiforge._src.surrogates.tracking import runs

    parameters = {"weights_sha256": plan["weights"]} | statuses
    metrics = {f"{pair}_{key}": value for pair in overall for key, value in overall[pair].items()}
    stored = {REPORT: page, "validation.json": json.dumps(result, indent=1).encode()}
    run_id = runs.log_report("validate", parameters, metrics, stored, report)
    return ValidateResult.of(result | {"path": str(report), "run_id": run_id})


def _compared(entry: Entry, name: str, model: Model) -> FileComparison:
    blank = dict.fromkeys(ValidatedFile.__annotations__)
    result = ValidatedFile.of(
        blank | {"file": str(entry.file), "name": name, "status": "ok", "notes": []}
    )
    compared = FileComparison(result)
    try:
        compared.equilibria["file"] = stated = entry.read()
        result.notes += stated.notes
        _add_answers(compared, stated.case, model)
        compared.measure()
    except (InputError, SolveError, OSError) as error:
        result.status, result.error = "failed", str(error)
        result.notes = [note for note in result.notes if note != result.error]
    return compared


def _add_answers(compared: FileComparison, case: Case, model: Model) -> None:
    """Add the solver's and the network's equilibria. Raises if the file can't judge the model."""
    equilibria, result = compared.equilibria, compared.result
    try:
        equilibria["solver"] = solve(case, model.grid, _TOLERANCE)
    except SolveError as error:
        if model.files.spec.problem.solver:
            raise
        result.notes.append(str(error))  # a model of imported maps is judged by the file alone
    try:
        equilibria["surrogate"] = model.predict(case, tolerance=None)
    except InputError as error:
        if "solver" not in equilibria:
            raise
        result.notes.append(str(error))
    with suppress(InputError):  # a model of imported maps refuses what its guard does not accept
        result.answered_by = model.predict(case).source
    result.guard_passes = result.answered_by == "surrogate"
