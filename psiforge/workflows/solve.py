"""psiforge solve."""

from typing import Any

from factory.case_files import read_cases
from factory.result_files import output_file, write_results
from factory.solver.settings import DEFAULT_GRID, DEFAULT_TOLERANCE, Settings
from factory.solver.solve import solve_many
from factory.storage import PathLike


def solve_file(
    cases: PathLike,
    out: PathLike,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = Settings.method,
) -> dict[str, Any]:
    """Solve a TOML, JSON, CSV or Parquet file of cases into a .parquet, .npz or .png file."""
    settings = Settings(grid, tolerance, method)
    table, target = read_cases(cases), output_file(out, cases)
    return write_results(
        table, lambda chunk: solve_many(chunk, **vars(settings)), settings.grid, target
    )
