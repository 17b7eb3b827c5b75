"""Compiling the C that was just written, and running it in this process."""

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.errors import ExportError
from psiforge._src.deploy.compiler.onnx_file import UnsupportedError
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.outputs.output_graph import OutputGraph
from psiforge._src.deploy.outputs.selection import MAP, Selection
from psiforge._src.deploy.runtimes.latency import summary
from psiforge._src.deploy.runtimes.runtime import InPlaceRuntime, UnavailableError
from psiforge._src.deploy.targets.c.sources import Sources

_OPTIONS = ("-O3", "-march=native", "-fPIC")
_HARNESS = Path(__file__).with_name("harness.c")
_FEWEST_CALLS, _MOST_CALLS = 10, 1_000_000


class BuiltProgram:
    """A model's C as a function of rows, which gives the outputs and then the flags.

    It is built with the compiler that CC names, or else with the first of cc, gcc and clang. A
    selftest among the files is run too. Its workspace serves one thread.

    Raises:
        UnavailableError: If there is no compiler.
        ExportError: If the compiler or the selftest fails.
    """

    def __init__(self, content: Mapping[str, bytes], graph: OutputGraph) -> None:
        self._shapes, compiler = [node.shape for node in graph.outputs.values()], _find_compiler()
        self._ends = np.cumsum([node.size for node in graph.outputs.values()])
        with tempfile.TemporaryDirectory() as folder:
            for name, text in content.items():
                Path(folder, name).write_bytes(text)
            _call(folder, *compiler, *_OPTIONS, "-c", "model.c")
            _call(
                folder,
                *compiler,
                *_OPTIONS,
                "-shared",
                "-I.",
                "model.o",
                _HARNESS,
                "-lm",
                "-omodel.so",
            )
            self._library = ctypes.CDLL(f"{folder}/model.so")
            if "selftest.c" in content:
                _call(folder, *compiler, "model.o", "selftest.c", "-lm", "-oselftest")
                _call(folder, f"{folder}/selftest", str(_FEWEST_CALLS))
            version = _call(folder, *compiler, "-dumpversion").strip()
        self.compiler = {Path(compiler[0]).name: version}
        for function in (self._library.run_rows, self._library.time_calls):
            function.argtypes, function.restype = [ctypes.c_long, *[ctypes.c_void_p] * 3], None

    def fill(self, rows: Floats, outputs: Floats) -> np.ndarray:
        """Write a row of `outputs` for each case, and return the flags. Both are contiguous."""
        flags = np.empty(len(rows), np.bool_)
        self._library.run_rows(len(rows), *(each.ctypes.data for each in (rows, outputs, flags)))
        return flags

    def __call__(self, rows: Floats) -> list[np.ndarray]:
        outputs = np.empty((len(rows), self._ends[-1]), np.float32)
        flags = self.fill(np.ascontiguousarray(rows, np.float32), outputs)
        parts = zip(np.split(outputs, self._ends[:-1], axis=1), self._shapes, strict=True)
        return [*(part.reshape(len(rows), *shape) for part, shape in parts), flags]

    def times(self, row: Floats, calls: int) -> np.ndarray:
        """How long each of so many calls for one row takes, as a C program sees it [µs]."""
        arrays = np.array(row, np.float32), np.empty(self._ends[-1], np.float32), np.empty(calls)
        self._library.time_calls(calls, *(each.ctypes.data for each in arrays))
        return arrays[-1]

    def latency(self, rows: Floats, seconds: float) -> dict[str, float]:
        """Of the calls for the first row that fit that time."""
        calls = 1e6 * seconds / np.median(self.times(rows[0], _FEWEST_CALLS))
        return summary(self.times(rows[0], int(np.clip(calls, _FEWEST_CALLS, _MOST_CALLS))))


def built(files: ModelFiles, selection: Selection) -> BuiltProgram:
    """Write and compile a model's C. Raises UnavailableError if either can't be done."""
    _find_compiler()
    try:
        graph = OutputGraph.of(files, selection)
    except UnsupportedError as error:
        raise UnavailableError(str(error)) from None
    return BuiltProgram(Sources(files, selection, graph).of_model(), graph)


class CRuntime(InPlaceRuntime):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files.spec)
        self.program = built(files, MAP)

    def _fill(self, rows: Floats, psi: Floats) -> Sequence[np.ndarray]:
        return psi, self.program.fill(rows, psi)


def _find_compiler() -> list[str]:
    named = shlex.split(os.environ.get("CC", ""))
    for program, *options in [named] if named else [["cc"], ["gcc"], ["clang"]]:
        if found := shutil.which(program):
            return [os.path.abspath(found), *options]
    cause = f"CC names {named[0]}, which is no program" if named else "There is no C compiler"
    raise UnavailableError(f"{cause}. Build and run selftest.c where there is one.")


def _call(folder: str, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = (done.stderr or done.stdout).strip()[:500]
        raise ExportError(
            f"{Path(command[0]).name} failed on the model's C: {said} Set CC to another compiler "
            "for this machine."
        )
    return done.stdout
