"""psiforge solve."""

from typing import Any

from psiforge._base.storage.location import PathLike
from psiforge._src.factory.io.case_files import stream_cases
from psiforge._src.factory.io.result_files import geqdsk_options, output_file, write_results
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
) -> dict[str, Any]:
    """Solve a file of cases, or a G-EQDSK file, into a .parquet, .npz, .geqdsk or .png file.

    `grid` is the output's points in R and Z. By default it is (101, 161), and in a G-EQDSK file
    that of Equilibrium.write_geqdsk. `cocos` is for reading such a file, and `out_cocos` and
    `positive` for writing one.
    """
    geqdsk = geqdsk_options(out, out_cocos, positive, grid)
    settings = Settings(DEFAULT_GRID if grid is None else grid, tolerance, method)
    target, table = output_file(out, cases), stream_cases(cases, cocos)
    return write_results(
        table,
        lambda chunk: solve_many(chunk, **vars(settings), threads=1),
        settings.grid,
        target,
        geqdsk,
    )
