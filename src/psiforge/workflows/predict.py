"""psiforge predict."""

from typing import Any

from psiforge._base.storage.location import PathLike
from psiforge._src.deploy.loading import load
from psiforge._src.deploy.model import Model
from psiforge._src.factory.io.case_files import stream_cases
from psiforge._src.factory.io.result_files import geqdsk_options, output_file, write_results
from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE, check_tolerance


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
