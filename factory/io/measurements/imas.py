"""Measurements in IMAS: magnetics, pf_active and tf."""

import math
from collections.abc import Sequence
from copy import replace
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.io.imas.nodes import Node, names_of
from psiforge._src.factory.io.machines.imas import poloidal_probes
from psiforge._src.factory.io.machines.imas_coils import coils_in_series
from psiforge._src.factory.machine.channels import channels_of
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.measurements import MeasurementSeries
from psiforge._src.factory.solver.reconstruction.problem import FitProblem

STRUCTURES = ("magnetics", "pf_active", "tf")
_EMPTY = 8e40  # IMAS writes -9e40 for a number that is not set

type Signal = tuple[Node, float]  # a structure with `data`, and the factor to our unit


def imas_series(tree: dict[str, Any], machine: Machine, notes: list[str]) -> MeasurementSeries:
    """The measurements at the times of `magnetics`. What is not used is added to the notes."""
    magnetics, active, field = (Node(tree).child(name) for name in STRUCTURES)
    loops = magnetics.items("flux_loop")
    probes = poloidal_probes(magnetics)
    by_loop = _matched(loops, "flux_loop", machine.flux_loops.names, notes)
    by_probe = _matched(probes, "probe", machine.probes.names, notes)
    sensors = [(loop.child("flux"), 0.5 / math.pi) for loop in by_loop]
    sensors += [(probe.child("field"), 1.0) for probe in by_probe]
    timed = [magnetics, *(signal for signal, _ in sensors)]
    times = next((found for each in timed if len(found := _array(each, "time"))), np.empty(0))
    if not (len(times) and any(len(_array(signal, "data")) for signal, _ in sensors)):
        raise InputError(
            f"its magnetics has no signals of the sensors of {machine.name!r}. Check their names."
        )
    methods = [method.child("ip") for method in magnetics.items("method")]
    Ip = _first_with_data([*magnetics.items("ip"), *methods])
    traces = [_trace((Ip, 1.0), magnetics, times)]
    traces += [_trace(signal, active, times) for signal in _currents(active, machine, notes)]
    traces += [_trace(signal, magnetics, times) for signal in sensors]
    values, sigma = np.transpose(traces, (1, 2, 0))
    names = "b_field_phi_vacuum_r", "b_field_tor_vacuum_r"
    F_vacuum = _trace((_first_with_data(list(map(field.child, names))), 1.0), field, times)[0]
    return _with_our_sign(MeasurementSeries(machine, values, sigma, times, F_vacuum))


def _array(node: Node, key: str) -> Doubles:
    try:
        values = np.array(node.content.get(key, ()), np.float64, ndmin=1)
    except TypeError, ValueError:
        values = np.empty((0, 0))
    if values.ndim != 1:
        raise InputError(f"{node.path}.{key} must be a list of numbers.")
    return np.where(abs(values) < _EMPTY, values, np.nan)


def _first_with_data(signals: Sequence[Node]) -> Node:
    return next((each for each in signals if len(_array(each, "data"))), Node({}))


def _trace(signal: Signal, structure: Node, times: Doubles) -> Doubles:
    """A signal and its error at those times, with NaN where it is not valid or not recorded."""
    (node, factor), trace = signal, np.full((2, len(times)), np.nan)
    data, own = _array(node, "data"), _array(node, "time")
    if not len(data) or node.number("validity", 0) < 0:
        return trace
    own = own if len(own) else _array(structure, "time")
    if len(own) != len(data):
        raise InputError(f"{node.path} has {len(data):,} values, and {len(own):,} times.")
    if not (is_same := np.array_equal(own, times)) and not (np.diff(own) > 0).all():
        raise InputError(f"The times of {node.path} must rise. Sort them.")
    if len(validity := _array(node, "validity_timed")) == len(data):
        data[(validity < 0) & (validity != -999999999)] = np.nan
    error = _array(node, "data_error_upper")
    error = np.where(error > 0, error, np.nan) if len(error) == len(data) else data * np.nan
    for row, values in zip(trace, (factor * data, abs(factor) * error), strict=True):
        row[:] = values if is_same else np.interp(times, own, values, np.nan, np.nan)
    return trace


def _places(nodes: Sequence[Node], kind: str) -> dict[str, int]:
    """Each node's place by its name, and by its identifier, in any case of letters."""
    identifiers = [str(node.content.get("identifier") or "").strip() for node in nodes]
    exact = {
        name: n for names in (identifiers, names_of(nodes, kind)) for n, name in enumerate(names)
    }
    return {name.casefold(): n for name, n in exact.items()} | exact


def _matched(nodes: list[Node], kind: str, names: Sequence[str], notes: list[str]) -> list[Node]:
    """The node of each name, which is empty if there is none. Nameless ones go by their order."""
    if len(nodes) == len(names) and not any(n.has("name") or n.has("identifier") for n in nodes):
        return nodes
    places = _places(nodes, kind)
    found = [places.get(name, places.get(name.casefold())) for name in names]
    if unused := [name for n, name in enumerate(names_of(nodes, kind)) if n not in found]:
        notes.append(
            f"{len(unused)} of its {kind.replace('_', ' ')}s, such as {unused[0]!r}, are not the "
            "machine's, and were not used."
        )
    return [Node({}) if n is None else nodes[n] for n in found]


def _currents(active: Node, machine: Machine, notes: list[str]) -> list[Signal]:
    """Each circuit's current: that of the circuit or the coil of its name, or of a coil in it."""
    coils, wirings = active.items("coil"), active.items("circuit")
    if not wirings:
        return [
            (coil.child("current"), 1)
            for coil in _matched(coils, "coil", [*machine.circuits], notes)
        ]
    signals = [(coil.child("current"), 1.0) for coil in coils]
    for wiring in wirings:
        members = sorted(coils_in_series(active, wiring).items(), key=lambda pair: -pair[1])
        choices = [(wiring.child("current"), 1.0), *((signals[n][0], way) for n, way in members)]
        signals.append(next((each for each in choices if len(_array(each[0], "data"))), choices[0]))
    places = _places(coils, "coil")
    places |= {name: len(coils) + n for name, n in _places(wirings, "circuit").items()}
    found = [places.get(name, places.get(name.casefold())) for name in machine.circuits]
    return [(Node({}), 1.0) if n is None else signals[n] for n in found]


def _with_our_sign(series: MeasurementSeries) -> MeasurementSeries:
    """Reverse the sign of the loops' flux if it then agrees better with the other channels.

    Data dictionary 3 counts it downwards, and 4 leaves the direction to each loop's drawing.
    """
    machine, loops = series.machine, channels_of(series.machine).flux_loops
    signs = np.ones(len(series.names))
    signs[loops] = -1
    strongest = series[int(np.nansum(series.values[:, loops] ** 2, axis=1).argmax())]

    def misfit(values: Doubles) -> float:
        problem = FitProblem(machine, values, strongest.standard_deviations, strongest.settings)
        return float(np.linalg.norm(problem.ring.residuals))

    is_reversed = misfit(signs * strongest.values) < misfit(strongest.values)
    return replace(series, values=signs * series.values) if is_reversed else series


def efit_inputs(tree: dict[str, Any]) -> list[dict[str, Any]]:
    """The namelists of each time, which EFIT keeps among its equilibrium's parameters."""
    parameters = Node(tree).child("equilibrium").child("code").content.get("parameters")
    slices = parameters.get("time_slice") if isinstance(parameters, dict) else None
    if not (isinstance(slices, list) and slices and all("in1" in Node(n).content for n in slices)):
        raise InputError("it has no magnetics, and no k-files among its equilibrium's parameters.")
    return slices
