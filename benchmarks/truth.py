"""Fresh cases, and the fields that errors are measured against."""

import argparse
import runpy
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import psiforge as pf
from psiforge._base.arrays import Doubles
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.table import CaseTable

Field = Callable[[Doubles, Doubles], Doubles]  # ψ at R, Z


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument(
        "--reference",
        type=Path,
        help="an independent solver: a Python file with Solution(parameters, degree).psi(R, Z). "
        "Without it, errors are measured against psiforge at a tolerance of 1e-6.",
    )


def fresh_cases(space: str, count: int, seed: int) -> CaseTable:
    return Space.load(space).draw(count, seed)


@cache
def _solution_class(reference: Path) -> Any:
    return runpy.run_path(str(reference))["Solution"]


def true_field(case: pf.Case, reference: Path | None, degree: int = 56) -> Field:
    if reference is None:
        return pf.solve(case, tolerance=1e-6).psi_at
    return _solution_class(reference)(case.parameters, degree).psi


class Probe:
    """Random points of a case's default grid, inside the plasma, with the true ψ at them."""

    def __init__(self, case: pf.Case, field: Field, count: int = 600) -> None:
        eq = pf.solve(case)
        self.field = field
        self.i, self.j = np.random.default_rng(0).permutation(np.argwhere(eq.inside))[:count].T
        self.R, self.Z = eq.R[self.i], eq.Z[self.j]
        self.psi = field(self.R, self.Z)

    def error_on_grid(self, psi: np.ndarray) -> float:
        return relative_error(psi[self.i, self.j], self.psi)


def relative_error(values: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))
