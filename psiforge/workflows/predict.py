"""psiforge predict."""

from typing import Any

from deploy.loading import load
from deploy.model import Model
from factory.case_files import stream_cases
from factory.result_files import geqdsk_options, output_file, write_results
from factory.solver.settings import PREDICT_TOLERANCE, check_tolerance
from factory.storage import PathLike


def predict_file(
    model: PathLike | Model,
    cases: PathLike,
    out: PathLike,
    tolerance: float | None = PREDICT_TOLERANCE,
    *,
    cocos: int | None = None,
    out_cocos: int = 1,
    positive: bool = False,
) -> dict[str, Any]:
    """As solve_file, with a model's network answering where it can; see Model.predict."""
    if tolerance is not None:
        check_tolerance(tolerance)
    geqdsk = geqdsk_options(out, out_cocos, positive)
    target, table = output_file(out, cases), stream_cases(cases, cocos)
    loaded = load(model)
    return write_results(
        table,
        lambda chunk: loaded.predict_many(chunk, tolerance),
        loaded.grid,
        target,
        geqdsk,
    )
