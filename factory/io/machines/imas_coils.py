"""The circuits of IMAS's pf_active."""

import cmath
import math
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.io.imas.nodes import Node, names_of
from psiforge._src.factory.io.machines.shapes import Element, as_circuit, parallelogram, polygon
from psiforge._src.factory.machine.values import distinct, within

_SHAPES = {1: "outline", 2: "rectangle", 3: "oblique", 5: "annulus", 6: "thick_line"}


def imas_circuits(active: Node, notes: list[str]) -> dict[str, Any]:
    """Each circuit that is one supply with coils in series, and then each other coil by itself."""
    coils, supplies, wirings = (active.items(key) for key in ("coil", "supply", "circuit"))
    if not coils:
        raise InputError("it has no pf_active.coil, and so no coils. Give a machine's description.")
    coil_names, elements = names_of(coils, "coil"), [_elements(coil) for coil in coils]
    names, circuits, wired = list[str](), list[dict[str, Any]](), set[int]()
    for name, wiring in zip(names_of(wirings, "circuit"), wirings, strict=True):
        series = _series(_terminals(wiring, len(supplies), len(coils)), len(supplies))
        if series is None or not wired.isdisjoint(series[1]):
            notes.append(f"{name} is not one supply with coils in series, so its coils are apart.")
            continue
        supply, directions = series
        parts = []
        for coil, sign in directions.items():
            if sign < 0 and all(element["turns"] < 0 for element in elements[coil]):
                # In the data dictionary, a coil's direction belongs to the wiring alone.
                notes.append(
                    f"{coil_names[coil]} has negative turns and is also wired backwards in {name}. "
                    "That was taken as one reversal."
                )
                sign = 1
            parts += [element | {"turns": sign * element["turns"]} for element in elements[coil]]
        names.append(name)
        circuits.append(as_circuit(parts) | _limits(supplies[supply]))
        wired |= set(directions)
    apart = [coil for coil in range(len(coils)) if coil not in wired]
    names += [coil_names[coil] for coil in apart]
    circuits += [as_circuit(elements[coil]) for coil in apart]
    return dict(zip(distinct(names), circuits, strict=True))


def coils_in_series(active: Node, wiring: Node) -> dict[int, int]:
    """The direction of a circuit's current in each of its coils, if they are in series."""
    supplies, coils = len(active.items("supply")), len(active.items("coil"))
    series = wiring.has("connections") and _series(_terminals(wiring, supplies, coils), supplies)
    return series[1] if series else {}


def _limits(supply: Node) -> dict[str, Any]:
    keys = "current_limit_min", "current_limit_max"
    return {"limits": [supply.number(key) for key in keys]} if all(map(supply.has, keys)) else {}


def _terminals(wiring: Node, supplies: int, coils: int) -> Doubles:
    """The matrix (nodes, supplies + coils): 1 at each part's first side, and -1 at its second."""
    matrix, parts = wiring.matrix("connections"), supplies + coils
    if matrix.shape[1] == 2 * parts:  # data dictionary 3 has a column for each side
        return matrix[:, ::2] - matrix[:, 1::2]
    if matrix.shape[1] != parts:
        raise InputError(
            f"{wiring.path}.connections has {matrix.shape[1]} columns, so it connects unknown "
            f"parts. {supplies} supplies and {coils} coils need {parts}, or {2 * parts}."
        )
    return matrix


def _series(terminals: Doubles, supplies: int) -> tuple[int, dict[int, int]] | None:
    """The supply, and the direction of its current in each coil, if they form one closed chain."""
    parts = np.flatnonzero(terminals.any(axis=0))
    ends = terminals[terminals.any(axis=1)][:, parts]
    if (parts < supplies).sum() != 1 or len(parts) < 2:
        return None
    is_chain = ((ends != 0).sum(axis=1) == 2).all() and ((ends != 0).sum(axis=0) == 2).all()
    if not is_chain or ends.sum(axis=0).any():
        return None
    node, part, directions = int(ends[:, 0].argmax()), 0, {}
    while part := next(int(other) for other in np.flatnonzero(ends[node]) if other != part):
        directions[int(parts[part]) - supplies] = int(np.sign(ends[node, part]))
        node = next(int(other) for other in np.flatnonzero(ends[:, part]) if other != node)
    return (int(parts[0]), directions) if len(directions) == len(parts) - 1 else None


def _elements(coil: Node) -> list[Element]:
    if not (elements := coil.items("element")):
        raise InputError(f"{coil.path} has no element. Give it some, or remove the coil.")
    return [
        _cross_section(element.child("geometry")) | {"turns": element.number("turns_with_sign")}
        for element in elements
    ]


def _cross_section(geometry: Node) -> Element:
    filled = next((index for index, name in _SHAPES.items() if geometry.has(name)), 0)
    kind = _SHAPES.get(int(geometry.number("geometry_type", filled)))
    if kind is None:
        raise InputError(f"{geometry.path} must be one of: {', '.join(_SHAPES.values())}.")
    shape = geometry.child(kind)
    match kind:
        case "rectangle":
            return parallelogram(shape.point(), shape.number("width"), 1j * shape.number("height"))
        case "oblique":  # its reference point is a corner
            one = cmath.rect(shape.number("length_alpha"), shape.number("alpha"))
            other = 1j * cmath.rect(shape.number("length_beta"), shape.number("beta"))
            return parallelogram(shape.point() + (one + other) / 2, one, other)
        case "annulus":  # as the square with the same second moments
            radii = shape.number("radius_inner", 0), shape.number("radius_outer")
            side = math.sqrt(3) * math.hypot(*radii)
            return parallelogram(shape.point(), side, 1j * side)
        case "thick_line":
            first, second = (shape.child(key).point() for key in ("first_point", "second_point"))
            normal = 1j * cmath.rect(shape.number("thickness"), cmath.phase(second - first))
            return parallelogram((first + second) / 2, second - first, normal)
    points = shape.points()
    with within(shape.path):
        return polygon(points)
