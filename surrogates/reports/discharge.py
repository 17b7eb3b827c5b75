"""What the report of a discharge needs, gathered as its times go by, in bounded memory."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError, SolveError
from psiforge._src.factory.equilibrium.plasma_errors import boundary_distance
from psiforge._src.factory.io.discharge_files import Slice
from psiforge._src.factory.io.equilibrium_files import Entry
from psiforge._src.factory.machine.channels import channels_of
from psiforge._src.factory.machine.machine import Machine

_MOST_POINTS, _MOST_OUTLINES = 1000, 4  # Up to twice as many are kept.
_SAME_TIME = 5.01e-4  # [s]; EFIT's names give whole milliseconds


@dataclass
class Reference:
    """Another code's equilibrium, and ours of the same time once that has come."""

    name: str
    time: float  # [s], or NaN if it goes by its place among the files
    outline: Doubles  # R and Z [m]
    scalars: dict[str, float]
    ours: dict[str, float] = field(default_factory=dict)  # with `distance` and `place`
    our_outline: Doubles | None = None

    @classmethod
    def read(cls, entry: Entry) -> "Reference":
        eq, name = entry.read(), entry.file.name + entry.name.removeprefix(str(entry.file))
        scalars = {"Ip": eq.case.Ip, "R_axis": eq.R_axis, "Z_axis": eq.Z_axis}
        scalars |= {"elongation": eq.elongation}
        with suppress(InputError, SolveError):
            scalars |= {"beta_p": eq.beta_p, "li1": eq.li1}
            scalars["q95"] = float(eq.q(0.95))
        return cls(name, entry.time, np.array(eq.boundary.points()), scalars)


class _Thinned[Item]:
    """Evenly spaced items of a stream of any length: every one, then every second, and so on."""

    def __init__(self, most: int) -> None:
        self.items, self.stride, self._most, self._seen = list[Item](), 1, most, 0

    def add(self, item: Item) -> None:
        if self._seen % self.stride == 0:
            self.items.append(item)
        if len(self.items) > 2 * self._most:
            self.items, self.stride = self.items[::2], 2 * self.stride
        self._seen += 1


class Discharge:
    """Counts, traces, some boundaries, and each channel's residuals."""

    def __init__(self, machine: Machine, references: Sequence[Reference]) -> None:
        self.machine, self.references = machine, references
        self.names = channels_of(machine).names
        self.statuses, self.sources, self.faulty = Counter[str](), Counter[str](), Counter[str]()
        self.traces = _Thinned[dict[str, Any]](_MOST_POINTS)
        self.outlines = _Thinned[tuple[float, Doubles]](_MOST_OUTLINES)
        self.is_timed = True
        self._moments = np.zeros((3, len(self.names)))  # the count, the sum and that of squares
        self._times = np.array([each.time for each in references])

    def add(self, each: Slice) -> None:
        eq, scalars = each.eq, each.scalars
        self.is_timed &= not math.isnan(scalars["time"])
        place = each.number if math.isnan(scalars["time"]) else scalars["time"]
        self.statuses[scalars["status"]] += 1
        self.traces.add(scalars | {"place": place})
        if eq is None:
            return
        self.sources[eq.source] += 1
        self.faulty.update(eq.faulty)
        residuals = np.fromiter(eq.residuals.values(), np.float64)
        known = np.nan_to_num(residuals)
        self._moments += [~np.isnan(residuals), known, known**2]
        if not each.is_whole:
            return
        self.outlines.add((place, outline := np.array(eq.boundary.points())))
        gaps = abs(self._times - scalars["time"])
        is_paired = np.where(np.isnan(gaps), np.arange(len(gaps)) == each.number, gaps < _SAME_TIME)
        for n in np.flatnonzero(is_paired).tolist():
            reference = self.references[n]
            if not reference.ours or gaps[n] < abs(reference.ours["time"] - reference.time):
                distance = boundary_distance(outline, reference.outline)
                reference.ours = scalars | {"distance": distance, "place": place}
                reference.our_outline = outline

    @property
    def residuals(self) -> tuple[Doubles, Doubles]:
        """Each channel's mean and root mean square over the times, or NaN if it had no value."""
        count, total, squares = self._moments
        count = np.where(count, count, np.nan)
        return total / count, np.sqrt(squares / count)

    @property
    def paired(self) -> list[Reference]:
        return [each for each in self.references if each.ours]

    @property
    def boundary_distance(self) -> float | None:
        """The mean distance [m] from the other code's boundaries, if there are any."""
        distances = [each.ours["distance"] for each in self.paired]
        return float(np.mean(distances)) if distances else None
