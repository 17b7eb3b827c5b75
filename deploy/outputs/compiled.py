"""Chosen outputs in Python, from machine code that is made for them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.checks import check_memory
from psiforge._base.errors import InputError
from psiforge._src.deploy.compiler.native import NativeProgram
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.outputs.output_graph import OutputGraph
from psiforge._src.deploy.outputs.results import Outputs
from psiforge._src.deploy.outputs.selection import NEED_FIELD, Selection
from psiforge._src.factory.equilibrium.batch import boxes_of
from psiforge._src.factory.equilibrium.table import CaseTable

_FURTHER = ("Z0", "edge_pressure")  # what a case may have, and a row lacks


class CompiledOutputs:
    """One model's program for one selection."""

    def __init__(self, files: ModelFiles, selection: Selection) -> None:
        graph = OutputGraph.of(files, selection, _FURTHER)
        results = graph.outputs | {"ok": graph.flag, "error_estimate": graph.estimate}
        self._program = NativeProgram(graph.row, results)
        self._field = selection.field_input(files.spec)
        self._needing = [name for name in selection.names if name in NEED_FIELD]
        self.inputs = graph.inputs[: -len(_FURTHER)]

    def for_rows(self, rows: np.ndarray, further: Doubles | float = 0) -> Outputs:
        """For rows of the `inputs`. The outputs of a row that is not ok are left as they are."""
        whole, shapes = (
            np.empty((len(rows), len(self.inputs) + 2), np.float32),
            self._program.shapes,
        )
        whole[:, :-2], whole[:, -2:] = rows, further
        check_memory(len(rows), (sum(map(math.prod, shapes.values())), 1))
        results = {name: np.empty((len(rows), *shapes[name]), np.float32) for name in shapes}
        self._program.fill(whole, *results.values())
        return Outputs(results, ok=results["ok"] != 0)

    def for_cases(self, rows: Floats, cases: Sequence[Any]) -> Outputs:
        """For rows of the model's own inputs, and the cases that they were made of."""
        fields = _column(cases, self._field[0], math.nan) if self._field else None
        further = np.c_[boxes_of(cases)[1], _column(cases, "edge_pressure", 0)]
        return self.for_rows(self.with_field(rows, fields), further)

    def with_field(self, rows: np.ndarray, fields: Doubles | None) -> np.ndarray:
        """Rows of the model's own inputs, with each one's toroidal field if that is needed."""
        if not self._field:
            return rows
        whole = np.c_[rows, np.broadcast_to(math.nan if fields is None else fields, len(rows))]
        if (missing := np.isnan(whole[:, -1])).any():
            raise InputError(
                f"{self._needing[0]} needs the toroidal field, and case {missing.argmax()} has no "
                f"{self._field[0]}. Give it one, or give an array of model.inputs(cases) with "
                f"{self._field[0]} as a last column."
            )
        return whole


def _column(cases: Sequence[Any], name: str, absent: float) -> Doubles:
    if isinstance(cases, CaseTable):
        return cases.column(name) if name in cases.names else np.full(len(cases), absent)
    return np.array([getattr(case, name, None) or absent for case in cases], np.float64)
