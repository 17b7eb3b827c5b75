"""psiforge predict."""

from psiforge._base.errors import InputError
from psiforge._base.storage.location import PathLike
from psiforge._src.deploy.loading import load
from psiforge._src.deploy.model import Model
from psiforge._src.factory.io.case_files import stream_cases
from psiforge._src.factory.io.result_files import (
    FileResult,
    geqdsk_options,
    output_file,
    write_results,
)
from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE, check_tolerance
from psiforge._src.surrogates.tasks import DEFAULT_TASK


def predict_file(
    model: PathLike | Model,
    cases: PathLike,
    out: PathLike,
    tolerance: float | None = PREDICT_TOLERANCE,
    *,
    cocos: int | None = None,
    out_cocos: int = 1,
    positive: bool = False,
) -> FileResult:
    """Answer a file of cases with a model, as `psiforge predict` does.

    The solver answers each case that the network may miss by more than the tolerance, and the
    output's column `source` says which did.

    Args:
        model: A Model, or whatever `load` takes.
        cases: The path or URI of any file that `read_cases` takes.
        out: The path or URI of a .parquet, .npz or .png file, or for one case a .geqdsk file.
        tolerance: The largest estimated relative L2 error to accept from the network. With None,
            the network answers every case.
        cocos: The convention of a G-EQDSK file that is read; see `read_geqdsk`.
        out_cocos: The convention of a G-EQDSK file that is written.
        positive: Whether such a file gets Ip and B0 as positive numbers.

    Returns:
        A FileResult, whose `sources` counts the answers of the network and of the solver.

    Raises:
        InputError: The model, the file or an argument is invalid, or the output must not be
            replaced.
        SolveError: The only case failed, or all did and the output already exists.
        ServiceError: The disk, the store or the registry failed.

    Example:
        >>> import psiforge as pf
        >>> with open("cases.csv", "w") as file:
        ...     print("R0,a,kappa,delta,Ip,n_p,m_p,n_f,m_f", file=file)
        ...     print("1.25,0.4,1.7,0.3,1.5e6,2,2,2,2", file=file)
        >>> pf.predict_file("wide", "cases.csv", "flux.npz").sources
        {'surrogate': 1}
    """
    if tolerance is not None:
        check_tolerance(tolerance)
    geqdsk = geqdsk_options(out, out_cocos, positive)
    target, table = output_file(out, cases), stream_cases(cases, cocos)
    if (loaded := load(model)).card.task != DEFAULT_TASK.name:
        raise InputError(
            f"This model's task is {loaded.card.task}, so it takes measurements and not cases. "
            "Give it to psiforge reconstruct as --model."
        )
    return write_results(
        table,
        lambda chunk: loaded.predict_many(chunk, tolerance),
        loaded.grid,
        target,
        geqdsk,
    )
