"""psiforge solve."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from psiforge._base.storage.location import PathLike
from psiforge._src.factory.io.results.formats import output_for
from psiforge._src.factory.io.results.writing import FileResult, cases_for, write_results
from psiforge._src.factory.solver.settings import DEFAULT_GRID, DEFAULT_TOLERANCE, Settings
from psiforge._src.factory.solver.solve import solve_many

_NO_GRID = (9, 9)  # the smallest


def solve_file(
    cases: PathLike | Iterable[PathLike],
    out: PathLike,
    grid: tuple[int, int] | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = Settings.method,
    *,
    cocos: int | None = None,
    time: float | None = None,
    maps: bool = True,
    scalars: bool = True,
    out_cocos: int = 1,
    positive: bool = False,
    dictionary: int | str = 4,
) -> FileResult:
    """Solve files of cases into a file of results, as `psiforge solve` does.

    Every table is checked before any case is solved. Among several G-EQDSK or IMAS files, one that
    cannot be read gets a status. An existing output is replaced only once the new one is whole.

    Args:
        cases: The path or URI of any file that `read_cases` takes, or a folder, or a list of them.
        out: The path or URI of the results. A .csv, .tsv or .parquet table has a row for each case,
            with its scalars and the input's own columns. The others are .npz, .png, IMAS as .nc,
            and for one case .geqdsk.
        grid: The output's points in R and Z. By default it is (101, 161), for a machine
            (65, 129), and in a G-EQDSK or IMAS file 129 x 129 or finer.
        tolerance: The largest estimated relative L2 error of ψ to accept.
        method: "multigrid" or "sor", as in `solve`.
        cocos: The convention of the G-EQDSK files that are read; see `read_geqdsk`.
        time: Of each IMAS file, only the equilibrium nearest to this time [s] is read.
        maps: Whether a .parquet file gets the flux maps, which take most of its room.
        scalars: Whether a table gets q95, β, l_i and the other scalars.
        out_cocos: The convention of a G-EQDSK file that is written.
        positive: Whether such a file gets Ip and B0 as positive numbers.
        dictionary: The data dictionary of an IMAS file that is written: 4, 3 or a full version.

    Returns:
        A FileResult. A case that fails is written with its status, and counted in `statuses`.

    Raises:
        InputError: The file or an argument is invalid, or the output must not be replaced.
        SolveError: The only case failed, or all did and the output already exists.
        ServiceError: The disk or the store failed.

    Example:
        >>> import psiforge as pf
        >>> with open("cases.csv", "w") as file:
        ...     print("R0,a,kappa,delta,Ip,n_p,m_p,n_f,m_f", file=file)
        ...     print("1.25,0.4,1.7,0.3,1.5e6,2,2,2,2", file=file)
        >>> result = pf.solve_file("cases.csv", "results.csv")
        >>> result.path, result["statuses"]
        ('results.csv', {'ok': 1})
    """
    options = {"cocos": out_cocos, "positive": positive, "dictionary": dictionary}
    output = output_for(out, grid=grid, maps=maps, scalars=scalars, **options)
    settings = Settings(DEFAULT_GRID if grid is None else grid, tolerance, method)
    stream = cases_for(output, cases, cocos, time)
    if not output.has_maps and method == Settings.method and not stream.is_free:
        settings = replace(settings, grid=_NO_GRID)  # This method chooses its own mesh.
    elif grid is None:
        settings = replace(settings, grid=stream.grid)
    answer = partial(solve_many, **vars(settings), threads=1)
    return write_results(stream, answer, settings.grid, output)
