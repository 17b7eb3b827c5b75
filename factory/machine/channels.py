"""The layout of a row of measurements, and the errors that its channels have by default.

A row is Ip, the circuits' currents, the flux loops and then the probes, in the machine's order.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.limits import LIMITS
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.values import distinct

_OF_VALUE = 0.02  # of a channel's own value
_OF_KIND = 0.01  # of the median signal of a sensor's kind
_OF_PLASMA = 0.003  # of the current with which a circuit makes signals as large as the plasma's


class Channels(NamedTuple):
    """The channels of one machine. The slices are places in a row, whose first is that of Ip."""

    names: tuple[str, ...]
    currents: slice
    flux_loops: slice
    probes: slice
    sensors: slice  # the loops and the probes


@lru_cache(16)
def channels_of(machine: Machine) -> Channels:
    names = distinct(["Ip", *machine.circuits, *machine.flux_loops.names, *machine.probes.names])
    loops = 1 + len(machine.circuits)
    probes, end = loops + len(machine.flux_loops), len(names)
    parts = (1, loops), (loops, probes), (probes, end), (loops, end)
    return Channels(tuple(names), *(slice(*part) for part in parts))


@lru_cache(16)
def plasma_equivalents(machine: Machine) -> Doubles:
    """What each channel reads when it sees as much as one ampere of plasma makes it see.

    For a sensor that is the typical signal of its kind. For a circuit it is the current that makes
    signals of the same size.
    """
    channels, box = channels_of(machine), machine.box
    sizes = np.ones(len(channels.names))
    ring = np.abs(machine.signals_of(box.R, box.Z, box.half_width / 4)[:, 0])
    loops = len(machine.flux_loops)
    for part, signals in ((channels.flux_loops, ring[:loops]), (channels.probes, ring[loops:])):
        sizes[part] = np.median(signals) if len(signals) else 1
    if len(ring):
        strengths = np.sqrt(((machine.coil_signals.T / sizes[channels.sensors]) ** 2).mean(1))
        sizes[channels.currents] = 1 / np.maximum(strengths, 1e-3)
    return sizes


def default_sigma(machine: Machine, values: Doubles) -> Doubles:
    """Standard deviations for rows (..., channels) that come with none. NaN stays NaN.

    Each is 2% of the value, added in squares to a floor that keeps a signal near 0 from counting
    as exact. They stand for errors of calibration and of the machine's drawing, as well as noise.
    """
    channels, sizes = channels_of(machine), plasma_equivalents(machine)
    magnitudes, floors = np.abs(values), np.empty(np.shape(values))
    current = np.fmax(magnitudes[..., :1], LIMITS["Ip"].low)
    for part in (channels.flux_loops, channels.probes):
        if part.stop > part.start:
            typical = np.fmax(_median(magnitudes[..., part]), LIMITS["Ip"].low * sizes[part.start])
            floors[..., part] = _OF_KIND * typical
            if part is channels.probes:  # They tell the plasma's size when Ip is not measured.
                current = np.where(np.isnan(values[..., :1]), typical / sizes[part.start], current)
    first = slice(channels.currents.stop)
    floors[..., first] = _OF_PLASMA * current * sizes[first]
    return np.hypot(_OF_VALUE * magnitudes, floors)


def _median(magnitudes: Doubles) -> Doubles:
    """Along the last axis, which is kept. NaN is passed over much sooner than by np.nanmedian."""
    middle = np.maximum((magnitudes >= 0).sum(-1, keepdims=True) - 1, 0) // 2
    return np.take_along_axis(np.sort(magnitudes), middle, -1)
