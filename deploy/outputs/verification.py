"""Checking an artifact that has chosen outputs, against torch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.errors import ExportError
from psiforge._src.deploy.compiler.graph import ordered
from psiforge._src.deploy.compiler.to_torch import TorchGraph
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.format.reference_outputs import BUILD_CASES, ReferenceOutputs
from psiforge._src.deploy.outputs.checking import tolerance_of, with_usual_field
from psiforge._src.deploy.outputs.output_graph import OutputGraph
from psiforge._src.deploy.outputs.selection import MAP, Selection
from psiforge._src.deploy.runtimes.latency import ONE_CORE, latency
from psiforge._src.deploy.runtimes.verification import TIMED_SECONDS

type Run = Callable[[Floats], Sequence[np.ndarray]]  # gives the outputs, and then the flags

_AGREEING = 90  # per cent of the cases; in a double null, rounding may choose the first X-point
_JACOBIAN_CASES, _FLOATS_AT_ONCE = 8, 4_000_000


def _lengths(values: np.ndarray) -> Doubles:
    return np.linalg.norm(values.reshape(len(values), -1).astype(np.float64), axis=1)


class Reference:
    """Cases with their right outputs.

    Args:
        files: The model.
        selection: Its outputs.
        answers: The torch definition's maps and flags, on cases that `rows_for` gives or on those
            that are stored.

    Raises:
        ExportError: If the compiler's reading of the graph misses those answers.
    """

    def __init__(self, files: ModelFiles, selection: Selection, answers: ReferenceOutputs) -> None:
        whole = OutputGraph.of(files, MAP)
        answers.require(partial(_in_torch, whole), "float32", "The compiled graph", ExportError)  # type: ignore[arg-type]
        self.graph, self.rows = OutputGraph.of(files, selection), answers.rows
        if selection.field_input(files.spec):
            self.rows = with_usual_field(files.spec, self.rows)
        *outputs, self.flags = self.in_torch(self.rows)
        self.outputs = dict(zip(self.graph.outputs, outputs, strict=True))
        self.outputs |= {"psi": answers.psi} if "psi" in self.outputs else {}
        self.sure: Flags = ~answers.borderline("float32")

    @staticmethod
    def rows_for(files: ModelFiles, selection: Selection) -> Floats:
        return files.example_rows(_JACOBIAN_CASES if selection.jacobian else BUILD_CASES)

    def in_torch(self, rows: Floats) -> list[np.ndarray]:
        return _in_torch(self.graph, rows)

    def sizes(self, name: str) -> Doubles:
        """An output's L2 norm for each case. Either part of a field may be 0, so both count."""
        parts = {name, name.replace("B_R", "B_Z"), name.replace("B_Z", "B_R")}
        return np.sum([_lengths(np.nan_to_num(self.outputs[x])) for x in parts], 0) + 1e-300

    @np.errstate(invalid="ignore", over="ignore")
    def errors_of(self, results: Sequence[np.ndarray]) -> dict[str, Doubles]:
        """Each output's relative L2 difference for each case. Of a bad case, only ψ counts."""
        errors = {}
        for (name, right), values in zip(self.outputs.items(), results[:-1], strict=True):
            same = (values == right) | (np.isnan(values) & np.isnan(right))
            apart = _lengths(np.where(same, 0, values - right)) / self.sizes(name)
            errors[name] = np.where(self.flags | (name == "psi"), np.nan_to_num(apart, nan=1), 0)
        return errors

    def measure(self, run: Run, file: str) -> dict[str, Any]:
        """The record of a file that has run, but for its latency. Raises ExportError if it errs."""
        results = [*map(np.concatenate, zip(run(self.rows[:1]), run(self.rows[1:]), strict=True))]
        if ((results[-1] != self.flags) & self.sure).any():
            raise ExportError(f"{file} flags other cases than torch does, so it is refused.")
        worst = {}
        for name, errors in self.errors_of(results).items():
            counted = errors if name == "psi" or not self.flags.any() else errors[self.flags]
            worst[name] = float(
                np.percentile(counted, 100 if name == "psi" else _AGREEING, method="lower")
            )
            if not worst[name] <= tolerance_of(name):
                raise ExportError(
                    f"{file} misses torch's {name} (relative L2 {worst[name]:.1e}, allowed "
                    f"{tolerance_of(name):g}), so it is refused. Build it again with the library "
                    "versions in requirements.txt, and with no option that reorders arithmetic."
                )
        return {
            "verified": True,
            "measured_on": ONE_CORE,
            "checked_cases": len(self.rows),
            "rel_l2_against_torch": worst.get("psi", max(worst.values())),
            "outputs_against_torch": worst,
        }

    def timed(self, run: Run, file: str) -> dict[str, Any]:
        """The same with its latency."""
        return self.measure(run, file) | {
            "latency": latency(lambda: run(self.rows[:1]), TIMED_SECONDS)
        }


def _in_torch(graph: OutputGraph, rows: Floats) -> list[np.ndarray]:
    module = TorchGraph(graph.row, list(graph.outputs.values()), graph.flag)
    widest = max(node.size for node in ordered([*graph.outputs.values(), graph.flag]))
    parts = map(module, torch.from_numpy(rows).split(max(_FLOATS_AT_ONCE // widest, 1)))
    return [torch.cat(each).numpy() for each in zip(*parts, strict=True)]
