"""psiforge solve."""

from dataclasses import replace

from psiforge._base.storage.location import PathLike
from psiforge._src.factory.io.case_files import stream_cases
from psiforge._src.factory.io.result_files import (
    FileResult,
    geqdsk_options,
    output_file,
    write_results,
)
from psiforge._src.factory.solver.settings import DEFAULT_GRID, DEFAULT_TOLERANCE, Settings
from psiforge._src.factory.solver.solve import solve_many


def solve_file(
    cases: PathLike,
    out: PathLike,
    grid: tuple[int, int] | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = Settings.method,
    *,
    cocos: int | None = None,
    out_cocos: int = 1,
    positive: bool = False,
) -> FileResult:
    """Solve a file of cases into a file of results, as `psiforge solve` does.

    The whole table is checked before any case is solved. An existing output is replaced only once
    the new one is whole.

    Args:
        cases: The path or URI of any file that `read_cases` takes.
        out: The path or URI of a .parquet, .npz or .png file, or for one case a .geqdsk file.
        grid: The output's points in R and Z. By default it is (101, 161), for a machine
            (65, 129), and in a G-EQDSK file 129 x 129 or finer.
        tolerance: The largest estimated relative L2 error of ψ to accept.
        method: "multigrid" or "sor", as in `solve`.
        cocos: The convention of a G-EQDSK file that is read; see `read_geqdsk`.
        out_cocos: The convention of a G-EQDSK file that is written.
        positive: Whether such a file gets Ip and B0 as positive numbers.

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
        >>> result = pf.solve_file("cases.csv", "flux.parquet")
        >>> result.path, result["statuses"]
        ('flux.parquet', {'ok': 1})
    """
    geqdsk = geqdsk_options(out, out_cocos, positive, grid)
    settings = Settings(DEFAULT_GRID if grid is None else grid, tolerance, method)
    target, table = output_file(out, cases), stream_cases(cases, cocos)
    settings = replace(settings, grid=table.grid) if grid is None else settings
    return write_results(
        table,
        lambda chunk: solve_many(chunk, **vars(settings), threads=1),
        settings.grid,
        target,
        geqdsk,
    )
