"""The text of model.h, model.c and selftest.c."""

import hashlib
import math
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from psiforge._base.version import __version__
from psiforge._src.deploy.compiler.c_code import CCode, literal
from psiforge._src.deploy.compiler.code import LANES
from psiforge._src.deploy.compiler.kernels import write_program
from psiforge._src.deploy.format.files import WEIGHTS, ModelFiles
from psiforge._src.deploy.outputs import labels
from psiforge._src.deploy.outputs.checking import tolerance_of
from psiforge._src.deploy.outputs.output_graph import FLAG, OutputGraph, takes_shortcut
from psiforge._src.deploy.outputs.selection import OUTPUTS, Selection
from psiforge._src.deploy.registry.names import name_of
from psiforge._src.deploy.targets.c.names import comment, identifier

if TYPE_CHECKING:
    from psiforge._src.deploy.outputs.verification import Reference

STACK_BYTES = 16_384  # a bound for an optimised build, several times what gcc and clang take

_TESTED_CASES, _TESTED_VALUES = 4, 20_000  # at most, and of each output of a case
_SLACK = 10  # on a derived output's tolerance, for another processor's rounding
_NUDGE = np.float32(1 + 1e-6)


def _floats(values: Iterable[float]) -> str:
    words = [literal(value) + "," for value in np.ravel(np.asarray(values, np.float32)).tolist()]
    return "\n".join("  " + " ".join(words[n : n + 6]) for n in range(0, len(words), 6))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(str(__package__)),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"comment": comment, "floats": _floats, "literal": literal}


class Sources:
    """The files for a graph. By default the C's names end in a digest, so that no two clash."""

    def __init__(
        self, files: ModelFiles, selection: Selection, graph: OutputGraph, name: str | None = None
    ) -> None:
        self._files, self._selection, self._graph = files, selection, graph
        self._title = name_of(files) if "space" in files.card.dataset else files.name
        digest = hashlib.sha256(f"{files.hashes[WEIGHTS]} {selection}".encode()).hexdigest()
        usual = f"{identifier('pf ' + self._title)}_{digest[:6]}"
        self._prefix = usual if name is None else identifier(name)
        buffers = {output: f"((float *)&out->{output})" for output in graph.outputs}
        parameters = f"const float *parameters, {self._prefix}_outputs *out, float *w, "
        parameters += f"float *{FLAG}, const float *constants"
        self._code = CCode(parameters, buffers)
        self._program = write_program(self._code, graph.outputs | {FLAG: graph.flag})

    @property
    def facts(self) -> dict[str, Any]:
        """For the artifact's record."""
        return {
            "prefix": self._prefix,
            "stack_bytes": STACK_BYTES,
            "workspace_bytes": 4 * (self._program.work_size + LANES),
            "constant_bytes": 4 * self._program.constants.size,
        }

    def of_model(self) -> dict[str, bytes]:
        """model.h and model.c."""
        files, selection, graph = self._files, self._selection, self._graph
        spec, names = files.spec, list(graph.inputs)
        for n, circuit in enumerate(spec.machine.circuits if spec.machine else (), 1):
            names[n] = circuit if names[n] == circuit else f"{names[n]} ({circuit})"
        errors, units = files.card.output_errors or {}, labels.output_units(selection)
        errors = errors.get("scalars_alone", {}) if takes_shortcut(files, selection) else errors
        outputs = [
            (name, "".join(f"[{n}]" for n in node.shape), _meaning(name, errors), units[name])
            for name, node in graph.outputs.items()
        ]
        inputs = list(zip(names, labels.input_units(spec, graph.inputs), strict=True))
        header = self._render(
            "model.h",
            inputs=inputs,
            outputs=outputs,
            card=files.card,
            spec=spec,
            grid=labels.grid_of(spec),
            places=labels.fixed_places(spec, selection),
        )
        steps, constants = "\n".join(self._code.lines), self._program.constants
        return header | self._render(
            "model.c", steps=steps, calls=self._code.kernels, constants=constants
        )

    def selftest(self, reference: "Reference") -> dict[str, bytes]:
        """selftest.c, with one bad case if there is any, and good ones that no rounding turns."""
        *_, flags = nudged = reference.in_torch(reference.rows * _NUDGE)
        firm = reference.sure & (flags == reference.flags)
        for name, errors in reference.errors_of(nudged).items():
            firm &= (errors <= tolerance_of(name)) | (name == "psi")
        good, bad = np.flatnonzero(firm & flags), np.flatnonzero(firm & ~flags)
        cases = np.r_[good[: _TESTED_CASES - 1], bad, good[_TESTED_CASES - 1 :]][:_TESTED_CASES]
        outputs = []
        for name, values in reference.outputs.items():
            flat = values[cases].reshape(len(cases), -1)
            step = math.ceil(flat.shape[1] / _TESTED_VALUES)
            allowed = tolerance_of(name) * (1 if name == "psi" else _SLACK)
            sizes = reference.sizes(name)[cases] / math.sqrt(step)
            outputs.append((name, flat[:, ::step], step, allowed * sizes))
        rows, flags = reference.rows[cases], flags[cases].astype(int).tolist()
        return self._render("selftest.c", rows=rows, flags=flags, outputs=outputs)

    def _render(self, file: str, **values: Any) -> dict[str, bytes]:
        known = {"title": self._title, "version": __version__, "lanes": LANES, **self.facts}
        text = _TEMPLATES.get_template(f"{file}.jinja").render(known | values)
        return {file: text.encode("ascii")}


def _meaning(name: str, errors: dict[str, Any]) -> str:
    if name not in OUTPUTS:
        return f"The derivatives of {name.removesuffix('_jacobian')} by each input."
    text = OUTPUTS[name].meaning
    if error := errors.get(name):
        scale, unit = (1e3, " mm") if OUTPUTS[name].unit == "m" else (100, "%")
        median, p99 = (f"{scale * float(error[key]):.2g}{unit}" for key in ("median", "p99"))
        text += f" Against the solver, its median error is {median}, and 99% are within {p99}."
    return "\n     ".join(textwrap.wrap(text, 90))
