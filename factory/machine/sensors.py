"""Flux loops and magnetic probes, and what they measure."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from psiforge._base.arrays import Doubles, Integers
from psiforge._base.compiled import entry_point
from psiforge._base.errors import InputError
from psiforge._src.factory.machine.greens import add_loop
from psiforge._src.factory.machine.values import checked_names, lengths, numbers, table, within

MOST_SENSORS = 2000  # of each kind
_PROBE_POINTS = 5  # Gauss's nodes along a probe that has a length, and across one with a width


@dataclass(frozen=True, eq=False)
class Sensors:
    """Named sensors of one kind."""

    kind: ClassVar[str]
    required: ClassVar[tuple[str, ...]] = ("R", "Z")

    names: tuple[str, ...]
    R: Doubles  # [m]
    Z: Doubles

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def from_list(cls, rows: Any) -> Self:
        """Check the sensors of a machine file. One with no name is called by its number."""
        if not isinstance(rows, list | tuple):
            raise InputError(f"The {cls.kind}s must be a list, with a table for each.")
        given = [row.get("name") if isinstance(row, dict) else None for row in rows]
        named = [f"{cls.kind} {n}" if name is None else name for n, name in enumerate(given, 1)]
        names = checked_names(f"{cls.kind}s", named, MOST_SENSORS)
        keys = cls._keys()
        columns = np.zeros((len(keys), len(rows)))
        for n, row in enumerate(rows):
            with within(f"{cls.kind} {names[n]!r}"):
                table(row, ["name", *keys], cls.required)
                columns[:, n] = [_number(key, row.get(key, 0)) for key in keys]
        columns.flags.writeable = False
        return cls(names, *columns)

    def to_list(self) -> list[dict[str, Any]]:
        keys = [key for key in self._keys() if key in self.required or getattr(self, key).any()]
        return [
            {"name": name} | {key: float(getattr(self, key)[n]) for key in keys}
            for n, name in enumerate(self.names)
        ]

    @classmethod
    def _keys(cls) -> list[str]:
        return [field.name for field in fields(cls)[1:]]


def _number(key: str, given: Any) -> float:
    if key == "angle_deg":
        return float(numbers(key, given, 1)[0])
    return float(lengths(key, given, 1, signed=key == "Z")[0])


@dataclass(frozen=True, eq=False)
class FluxLoops(Sensors):
    """Toroidal loops, each of which measures ψ [Wb/rad]."""

    kind = "flux loop"


@dataclass(frozen=True, eq=False)
class Probes(Sensors):
    """Pick-up coils, each of which measures the mean poloidal field [T] in its direction."""

    kind = "probe"
    required = ("R", "Z", "angle_deg")

    angle_deg: Doubles  # of the measured direction, from +R towards +Z
    length: Doubles  # along that direction [m]
    width: Doubles  # across it, in the poloidal plane, as a saddle loop has [m]


class Samples(NamedTuple):
    """The points at which sensors sample the field. A signal is a weighted sum over its points."""

    R: Doubles  # [m]
    Z: Doubles
    weights: Doubles  # (3, points), of ψ, B_R and B_Z
    sensor: Integers  # to which each point belongs, counting the loops first
    sensor_count: int

    @classmethod
    def of(cls, loops: FluxLoops, probes: Probes) -> Self:
        points, sensor = list(loops.R + 1j * loops.Z), list(range(len(loops)))
        weights = [(1.0, 0.0, 0.0)] * len(loops)
        rule = list(zip(*np.polynomial.legendre.leggauss(_PROBE_POINTS), strict=True))
        for n, direction in enumerate(np.exp(1j * np.radians(probes.angle_deg))):
            for u, along in rule if probes.length[n] else [(0, 2)]:
                for v, across in rule if probes.width[n] else [(0, 2)]:
                    offset = (u * probes.length[n] + 1j * v * probes.width[n]) / 2
                    points.append(probes.R[n] + 1j * probes.Z[n] + direction * offset)
                    weight = direction * along * across / 4
                    weights.append((0.0, weight.real, weight.imag))
                    sensor.append(len(loops) + n)
        return cls(
            np.real(points).copy(),
            np.imag(points).copy(),
            np.reshape(weights, (-1, 3)).T.copy(),
            np.array(sensor, np.int64),
            len(loops) + len(probes),
        )

    def signals(self, response: Callable[[Doubles, Doubles], Doubles]) -> Doubles:
        """Each sensor's signal, from a function that gives ψ, B_R and B_Z at points."""
        sampled = (self.weights * response(self.R, self.Z)).sum(axis=0)
        return np.bincount(self.sensor, sampled, self.sensor_count).astype(np.float64)


@entry_point
def loop_signals(samples: Samples, loop_R: Doubles, loop_Z: Doubles, core: float) -> Doubles:
    """The signals (loops, sensors) of 1 A in each thin loop."""
    signals = np.zeros((len(loop_R), samples.sensor_count))
    ones, response = np.ones(len(samples.R)), np.empty((3, len(samples.R)))
    for loop in range(len(loop_R)):
        response.fill(0.0)
        add_loop(samples.R, samples.Z, ones, loop_R[loop], loop_Z[loop], 1.0, core, response)
        for part in range(3):
            for n in range(len(samples.R)):
                signals[loop, samples.sensor[n]] += samples.weights[part, n] * response[part, n]
    return signals
