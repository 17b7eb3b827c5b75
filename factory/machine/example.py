"""A made-up conventional tokamak, so that everything runs with no outside file."""

from typing import Any

import numpy as np

# The upper half of the limiter [m], from the outer midplane to the inner one.
_WALL = (
    (2.34, 0.20),
    (2.26, 0.52),
    (2.08, 0.86),
    (1.84, 1.14),
    (1.72, 1.36),
    (1.22, 1.36),
    (1.08, 1.10),
)
# Each coil above the midplane has a twin below it: R, Z, dR, dZ [m], turns, and the limit [A].
_PAIRS = {
    "CS2": (0.80, 0.90, 0.16, 0.76, 160, 25e3),
    "PF1": (1.12, 1.66, 0.22, 0.22, 60, 25e3),
    "PF2": (1.80, 1.66, 0.22, 0.18, 50, 25e3),
    "PF3": (2.42, 1.14, 0.18, 0.20, 40, 25e3),
    "PF4": (2.68, 0.48, 0.18, 0.22, 40, 25e3),
}
_CENTRAL = (0.80, 0.0, 0.16, 0.96, 200, 25e3)
_LOOPS, _PROBES = 30, 40
_CENTRE = 1.7  # [m] R of the point from which the wall is scaled up to carry the sensors


def example_content() -> dict[str, Any]:
    """The machine file's content. Its numbers are rounded, so that every processor agrees."""
    circuits = {"CS1": _circuit(*_CENTRAL)}
    for name, (R, Z, *rest) in _PAIRS.items():
        circuits |= {f"{name}U": _circuit(R, Z, *rest), f"{name}L": _circuit(R, -Z, *rest)}
    upper = np.array([complex(*point) for point in _WALL])
    wall = np.r_[upper, upper[::-1].conj()]
    loops, _ = _spread(_CENTRE + 1.12 * (wall - _CENTRE), _LOOPS)
    probes, angles = _spread(_CENTRE + 1.08 * (wall - _CENTRE), _PROBES)
    return {
        "name": "example",
        "circuits": circuits,
        "limiter": {"R": wall.real.tolist(), "Z": wall.imag.tolist()},
        "flux_loops": [_sensor(f"FL{n + 1:02}", point) for n, point in enumerate(loops)],
        "probes": [
            _sensor(f"BP{n + 1:02}", point) | {"angle_deg": round(float(angles[n]), 2)}
            for n, point in enumerate(probes)
        ],
    }


def _circuit(R: float, Z: float, dR: float, dZ: float, turns: float, most: float) -> dict[str, Any]:
    return {"R": R, "Z": Z, "dR": dR, "dZ": dZ, "turns": turns, "limits": [-most, most]}


def _sensor(name: str, point: complex) -> dict[str, Any]:
    return {"name": name, "R": round(float(point.real), 4), "Z": round(float(point.imag), 4)}


def _spread(corners: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Even steps round a polygon from its outer midplane, and its direction [°] at each."""
    path = np.r_[corners[0].real, corners, corners[0].real]
    distance = np.r_[0, np.cumsum(abs(np.diff(path)))]
    steps = (np.arange(count) + 0.5) * distance[-1] / count
    sides = np.diff(path)[np.searchsorted(distance, steps) - 1]
    return np.interp(steps, distance, path), np.angle(sides, deg=True)
