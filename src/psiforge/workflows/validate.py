"""psiforge validate."""

import json
from collections import Counter
from collections.abc import Iterable
from statistics import median
from typing import Any

from psiforge._base.errors import InputError, SolveError
from psiforge._base.processes.privacy import without_credentials
from psiforge._base.progress import progress_bar
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import REPORT, listed, output_folder, report_file
from psiforge._src.deploy import shipped
from psiforge._src.deploy.format.files import WEIGHTS
from psiforge._src.deploy.loading import ModelSource, load
from psiforge._src.deploy.model import Model
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.geqdsk.reading import read_geqdsk
from psiforge._src.factory.solver.solve import solve
from psiforge._src.surrogates.reports.validation import LINKS, Chain, render

_MOST_FILES = 500
_TOLERANCE = 2e-4  # well below the errors that the solver's answer is to judge


def validate(
    files: PathLike | Iterable[PathLike],
    model: ModelSource = shipped.ANY_SHAPE,
    out: PathLike | None = None,
    cocos: int | None = None,
) -> dict[str, Any]:
    """Compare each G-EQDSK file with the solver and with a model's network, in an HTML report.

    A file that fails gets its `error` in the result, and the rest go on. MLflow gets the report.
    """
    paths, loaded = [Location.of(path) for path in listed(files, "files", _MOST_FILES)], load(model)
    name = without_credentials(model)
    Cocos.of(1 if cocos is None else cocos)
    if not loaded.files.spec.problem.table.general:
        raise InputError(
            f"{name} takes only the nine parameters. Give any-shape, or a model that was trained "
            "on a space of shapes."
        )
    plan = {"files": [path.path for path in paths], "weights": loaded.files.hashes[WEIGHTS]}
    file = report_file(out or output_folder(None, "reports", "validate", plan) / REPORT, *paths)
    chains = []
    with progress_bar("Validating", len(paths), "files", delay=1) as bar:
        for path in paths:
            chains.append(_chain(path, loaded, cocos))
            bar.update()
    page = render(chains, name).encode(errors="replace")  # a file's name need not be UTF-8
    file.write_bytes(page)
    rows = [chain.summary() for chain in chains]
    errors = {link: [row[link] for row in rows if row[link] is not None] for link in LINKS}
    overall = {link: {"median": median(e), "max": max(e)} for link, e in errors.items() if e}
    statuses = dict(Counter(row["status"] for row in rows))
    result = {"files": rows, "statuses": statuses} | overall

    from psiforge._src.surrogates.tracking import (
        runs,  # last, so that a failure of MLflow loses no report
    )

    parameters = {"weights_sha256": plan["weights"]} | statuses
    metrics = {f"{link}_{key}": value for link in overall for key, value in overall[link].items()}
    stored = {REPORT: page, "validation.json": json.dumps(result, indent=1).encode()}
    run_id = runs.log_report("validate", parameters, metrics, stored, file)
    return result | {"path": str(file), "run_id": run_id}


def _chain(path: Location, model: Model, cocos: int | None) -> Chain:
    chain = Chain(str(path))
    try:
        chain.stages["file"] = measured = read_geqdsk(path, cocos)
        chain.notes += measured.notes
        chain.stages["solver"] = solve(measured.case, model.grid, _TOLERANCE)
        chain.facts["guard_passes"] = model.predict(measured.case).source == "surrogate"
        try:
            chain.stages["surrogate"] = model.predict(measured.case, tolerance=None)
        except InputError as error:
            chain.notes.append(str(error))
        chain.measure()
    except (InputError, SolveError, OSError) as error:
        chain.error = str(error)
        chain.notes = [note for note in chain.notes if note != chain.error]
    return chain
