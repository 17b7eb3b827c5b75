"""A model's graph, carried on to the outputs that were chosen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from psiforge._base.errors import InputError
from psiforge._src.deploy import shipped
from psiforge._src.deploy.compiler.derivatives import jacobians
from psiforge._src.deploy.compiler.from_onnx import translate
from psiforge._src.deploy.compiler.graph import Tensor, placeholder
from psiforge._src.deploy.compiler.savings import without_whole
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.format.migration import checked_graph
from psiforge._src.deploy.outputs import shortcut
from psiforge._src.deploy.outputs.quantities import Quantities
from psiforge._src.deploy.outputs.selection import JACOBIAN, SCALARS, Selection
from psiforge._src.deploy.registry.names import shipped_name
from psiforge._src.deploy.runtimes.runtime import ESTIMATE, IN_TRAINED_RANGE, INPUT, OUTPUTS

FLAG = OUTPUTS[1]

_MOST_DERIVATIVES = 2**24  # of the map, since float32 must hold their indices
_OF_THE_EDGE = {*SCALARS, "boundary", "gaps", "psi_boundary"}


class OutputGraph(NamedTuple):
    """Everything that a target needs to write. Its tensors are those of one case."""

    row: Tensor
    inputs: list[str]  # the names of the row's columns
    outputs: dict[str, Tensor]  # each Jacobian has a first axis for the inputs
    flag: Tensor
    estimate: Tensor  # of the map's error, or of the scalars' if there is no map

    @classmethod
    def of(
        cls, files: ModelFiles, selection: Selection, further: Sequence[str] = ()
    ) -> "OutputGraph":
        """`further` may name Z0 and edge_pressure as last inputs, which are otherwise 0."""
        spec = files.spec
        selection.check(spec)
        varied = [*spec.inputs, *selection.field_input(spec)]
        if selection.jacobian and len(varied) * math.prod(spec.grid) >= _MOST_DERIVATIVES:
            raise InputError(
                f"A Jacobian by {len(varied):,} inputs on a grid of {math.prod(spec.grid):,} "
                f"points is too large: their product must be below {_MOST_DERIVATIVES:,}. Train "
                "on a coarser grid, or take derivatives with model.torch()."
            )
        inputs, own = [*varied, *further], len(spec.inputs)
        row = placeholder(INPUT, len(inputs))
        wanted = [*OUTPUTS, ESTIMATE, IN_TRAINED_RANGE]
        results = translate(checked_graph(files), {INPUT: row[None, :own]}, wanted)
        psi, flag, estimate, in_trained_range = (each[0] for each in results)
        extras = {name: row[own + k] for k, name in enumerate(inputs[own:])}
        is_quick = takes_shortcut(files, selection)
        quantities = Quantities(spec, row, psi, extras, selection.places, is_quick)
        outputs = {name: getattr(quantities, name) for name in selection.names}

        if is_quick:
            assert isinstance(quantities.integrals, shortcut.Shortcut)
            estimate = quantities.integrals.error_estimate
            flag = in_trained_range * (estimate <= shortcut.TOLERANCE)
        elif outputs.keys() & _OF_THE_EDGE:
            flag *= quantities.axis_found * quantities.edge_found
            for name, passed in quantities.integrals.checks.items():
                flag *= passed if name in outputs else 1
        elif outputs.keys() & {"axis", "psi_axis", "x_points"}:
            flag *= quantities.axis_found
        for name in (each for each in outputs if each in SCALARS):
            flag *= abs(outputs[name]) < math.inf
        for name in selection.field_input(spec):
            flag *= (abs(extras[name]) > 0) * (abs(extras[name]) < math.inf)
        *found, flag, estimate = without_whole(psi, [*outputs.values(), flag, estimate])
        outputs = dict(zip(outputs, found, strict=True))
        if selection.jacobian:
            slopes = jacobians(list(outputs.values()), row, len(varied))
            outputs |= dict(zip(map(JACOBIAN.format, selection.names), slopes, strict=True))
        return cls(row, inputs, outputs, flag, estimate)


def takes_shortcut(files: ModelFiles, selection: Selection) -> bool:
    """Whether those outputs need no flux map."""
    return set(selection.names) <= SCALARS.keys() and shipped_name(files) == shipped.DEFAULT
