"""The noise and the dead channels that a network which reconstructs is trained to expect."""

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._src.factory.machine.machine import Machine

MOST_MISFIT = 0.04  # the share of the signals that a good answer may leave unexplained

_LEVELS = 0.3, 3.0  # of the usual noise, in training
_MOST_DEAD = 0.4  # of the channels


def deviations(machine: Machine, rows: Floats) -> Floats:
    c, l = 1 + len(machine.circuits), len(machine.flux_loops)
    out = 0.01 * abs(rows)
    for part in (slice(c, c + l), slice(c + l, None)):
        out[:, part] = np.maximum(out[:, part], 0.3 * np.sqrt((out[:, part] ** 2).mean(1, keepdims=True)))
    turns = np.array([abs(each.turns).sum() for each in machine.circuits.values()], np.float32)
    out[:, 1:c] = np.maximum(out[:, 1:c], 1e-4 * abs(rows[:, :1]) / turns)
    return out


def with_noise(
    machine: Machine, rows: Floats, random: np.random.Generator, level: float | Floats = 1.0
) -> Floats:
    """Exact rows of measurements, with Gaussian noise of so many times the usual size."""
    noise = random.standard_normal(rows.shape, np.float32) * deviations(machine, rows)
    return (rows + level * noise).astype(np.float32, copy=False)


def with_faults(machine: Machine, rows: Floats, random: np.random.Generator) -> Floats:
    """The same with a level for each row, and some dead channels in most."""
    low, high = _LEVELS
    level, share = random.random((2, len(rows), 1), np.float32)
    noisy = with_noise(machine, rows, random, low * (high / low) ** level)
    noisy[random.random(rows.shape, np.float32) < _MOST_DEAD * share**2] = np.nan
    return noisy
