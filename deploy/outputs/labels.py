"""The names and units of a model's inputs and outputs, and its grid, for an artifact to carry."""

import json
from collections.abc import Sequence
from typing import Any

from psiforge._src.deploy.outputs.selection import JACOBIAN, OUTPUTS, Selection
from psiforge._src.deploy.outputs.wall import GAPS, along
from psiforge._src.factory.equilibrium.limits import LIMITS
from psiforge._src.surrogates.inputs.spec import InputSpec, SensorSpec

_VECTORS = {
    "currents": "A/turn",
    "pprime": "Pa/(Wb/rad)",
    "ffprime": "(T m)^2/(Wb/rad)",
    "left": "half-widths",
    "right": "half-widths",
}


def input_units(spec: InputSpec, inputs: Sequence[str]) -> list[str]:
    """Of the model's own inputs, and of any that follow them. 1 stands for no unit."""
    units = [LIMITS[name].unit or "1" if name in LIMITS else "1" for name in inputs]
    for n, name in enumerate(inputs):
        units[n] = _VECTORS.get(name.rpartition("_")[0], units[n])
    if isinstance(spec, SensorSpec):
        machine = spec.machine
        sensors = ["Wb/rad"] * len(machine.flux_loops) + ["T"] * len(machine.probes)
        units[1 : len(spec.inputs)] = [_VECTORS["currents"]] * len(machine.circuits) + sensors
    return units


def output_units(selection: Selection) -> dict[str, str]:
    units = {name: OUTPUTS[name].unit for name in selection.names}
    slopes = {
        JACOBIAN.format(name): f"{unit} per unit of each input" for name, unit in units.items()
    }
    return units | slopes if selection.jacobian else units


def grid_of(spec: InputSpec) -> dict[str, Any]:
    """The map's points, and the ends of R and of Z [m], as numbers or in terms of the inputs."""
    if spec.machine is None:
        return {"points": spec.grid, "R": ["R0 - a", "R0 + a"], "Z": ["-kappa a", "kappa a"]}
    R, Z, width, height = map(float, spec.machine.box)
    return {"points": spec.grid, "R": [R - width, R + width], "Z": [Z - height, Z + height]}


def fixed_places(spec: InputSpec, selection: Selection) -> dict[str, list[list[float]]]:
    """R and Z [m] of the points that some outputs belong to."""
    places = {"points": list(map(list, selection.points))} if selection.points else {}
    if spec.machine and "gaps" in selection.names:
        places["gap_points"] = along(spec.machine.limiter.T, GAPS).tolist()
    return places


def metadata(spec: InputSpec, selection: Selection) -> dict[str, str]:
    """Each value is JSON."""
    inputs, units = [*spec.inputs, *selection.field_input(spec)], output_units(selection)
    content: dict[str, Any] = {"inputs": inputs, "input_units": input_units(spec, inputs)}
    content |= {"outputs": list(units), "output_units": list(units.values()), "grid": grid_of(spec)}
    content |= {"circuits": list(spec.machine.circuits)} if spec.machine else {}
    return {
        key: json.dumps(each) for key, each in (content | fixed_places(spec, selection)).items()
    }
