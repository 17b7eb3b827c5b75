"""A machine in IMAS: pf_active, wall and magnetics."""

import math
from typing import Any

import numpy as np

from psiforge._base.errors import InputError
from psiforge._src.factory.io.imas.nodes import Node, names_of
from psiforge._src.factory.io.machines.imas_coils import imas_circuits

STRUCTURES = ("pf_active", "wall", "magnetics")
_FULL_LOOP = 1  # the type of a flux loop that measures the poloidal flux


def imas_content(tree: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """The content of our machine file, with no limiter. What is left out is added to the notes."""
    root = Node(tree)
    magnetics = root.child("magnetics")
    loops = magnetics.items("flux_loop")
    probes = poloidal_probes(magnetics)
    content = {"circuits": imas_circuits(root.child("pf_active"), notes)}
    sensors: dict[str, Any] = {}
    for key, nodes, convert in (("flux_loops", loops, _flux_loop), ("probes", probes, _probe)):
        found = dict(zip(names_of(nodes, key[:-1]), map(convert, nodes), strict=True))
        sensors[key] = [{"name": name} | sensor for name, sensor in found.items() if sensor]
        if unused := [name for name, sensor in found.items() if not sensor]:
            notes.append(
                f"{len(unused)} of its {key.replace('_', ' ')}, such as {unused[0]!r}, were left "
                "out. They have no position, or measure more than one poloidal flux or field."
            )
    return content | sensors


def poloidal_probes(magnetics: Node) -> list[Node]:
    """The probes of the poloidal field, which older data dictionaries call bpol_probe."""
    return magnetics.items("b_field_pol_probe") or magnetics.items("bpol_probe")


def _flux_loop(loop: Node) -> dict[str, float]:
    points = [position.point() for position in loop.items("position") if position.has("r")]
    is_full = loop.child("type").number("index", _FULL_LOOP) == _FULL_LOOP
    if not is_full or not points or max(abs(point - points[0]) for point in points) > 1e-3:
        return {}
    return {"R": points[0].real, "Z": points[0].imag}


def _probe(probe: Node) -> dict[str, float]:
    position, turned = probe.child("position"), probe.number("toroidal_angle", 0)
    if not position.has("r") or abs(math.sin(turned)) > 0.1:
        return {}
    point, clockwise = position.point(), probe.number("poloidal_angle")
    angle = math.remainder(-math.degrees(clockwise), 360)
    return {
        "R": point.real,
        "Z": point.imag,
        "angle_deg": angle,
        "length": probe.number("length", 0),
    }


def imas_limiter(tree: dict[str, Any]) -> np.ndarray:
    """R + i Z [m] of the first limiter that the wall describes, whose units must join up."""
    for description in Node(tree).child("wall").items("description_2d"):
        if units := description.child("limiter").items("unit"):
            path = units[0].child("outline").points()
            for unit in units[1:]:
                path = _joined(path, unit.child("outline").points(), unit.path)
            return np.r_[path, path[0]] if units[0].number("closed", 0) else path
    return np.empty(0, complex)


def _joined(path: np.ndarray, part: np.ndarray, name: str) -> np.ndarray:
    """A path, and the part that continues it, either way round."""
    part = part if abs(part[0] - path[-1]) <= abs(part[-1] - path[-1]) else part[::-1]
    joined = np.r_[path, part]
    if (gap := abs(part[0] - path[-1])) > 0.05 * np.ptp(joined.imag):
        raise InputError(
            f"the limiter is open: {name} lies {gap:.3g} m from the end of the unit before it. "
            "Give one closed contour as the limiter."
        )
    return joined
