"""psiforge predict."""

from collections.abc import Iterable

from psiforge._base.errors import InputError
from psiforge._base.storage.location import PathLike
from psiforge._src.deploy.loading import load
from psiforge._src.deploy.model import Model
from psiforge._src.factory.io.results.formats import output_for
from psiforge._src.factory.io.results.writing import FileResult, cases_for, write_results
from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE, check_tolerance
from psiforge._src.surrogates.tasks import DEFAULT_TASK


def predict_file(
    model: PathLike | Model,
    cases: PathLike | Iterable[PathLike],
    out: PathLike,
    tolerance: float | None = PREDICT_TOLERANCE,
    *,
    cocos: int | None = None,
    time: float | None = None,
    maps: bool = True,
    scalars: bool = True,
    out_cocos: int = 1,
    positive: bool = False,
    dictionary: int | str = 4,
) -> FileResult:
    """Answer files of cases with a model, as `psiforge predict` does.

    The solver answers each case that the network may miss by more than the tolerance, and the
    output's column `source` says which did.

    Args:
        model: A Model, or whatever `load` takes.
        cases: The path or URI of any file that `read_cases` takes, or a folder, or a list of them.
        out: The path or URI of the results. A .csv, .tsv or .parquet table has a row for each case,
            with its scalars and the input's own columns. The others are .npz, .png, IMAS as .nc,
            and for one case .geqdsk.
        tolerance: The largest estimated relative L2 error to accept from the network. With None,
            the network answers every case.
        cocos: The convention of the G-EQDSK files that are read; see `read_geqdsk`.
        time: Of each IMAS file, only the equilibrium nearest to this time [s] is read.
        maps: Whether a .parquet file gets the flux maps, which take most of its room.
        scalars: Whether a table gets q95, β, l_i and the other scalars.
        out_cocos: The convention of a G-EQDSK file that is written.
        positive: Whether such a file gets Ip and B0 as positive numbers.
        dictionary: The data dictionary of an IMAS file that is written: 4, 3 or a full version.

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
    options = {"cocos": out_cocos, "positive": positive, "dictionary": dictionary}
    output = output_for(out, maps=maps, scalars=scalars, **options)
    stream = cases_for(output, cases, cocos, time)
    if (loaded := load(model)).card.task != DEFAULT_TASK.name:
        raise InputError(
            f"This model's task is {loaded.card.task}, so it takes measurements and not cases. "
            "Give it to psiforge reconstruct as --model."
        )
    return write_results(
        stream, lambda part: loaded.predict_many(part, tolerance), loaded.grid, output
    )
