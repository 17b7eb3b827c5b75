"""The noise and the dead channels that a network which reconstructs is trained to expect."""

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._src.factory.machine.channels import default_sigma
from psiforge._src.factory.machine.machine import Machine

MOST_MISFIT = 0.04  # the share of the signals that a good answer may leave unexplained

_OF_DEFAULT = 0.5  # of the errors that a fit assumes, which are meant to be generous
_LEVELS = 0.3, 3.0  # of the usual noise, in training
_MOST_DEAD = 0.4  # of the channels


def deviations(machine: Machine, rows: Floats | Doubles) -> Floats:
    """The usual noise of each channel: 1% of its value, with a floor."""
    return (_OF_DEFAULT * default_sigma(machine, np.asarray(rows, np.float64))).astype(np.float32)


def with_noise(
    machine: Machine, rows: Floats, random: np.random.Generator, level: float | Floats = 1.0
) -> Floats:
    """Exact rows of measurements, with Gaussian noise of so many times the usual size."""
    noise = random.standard_normal(rows.shape, np.float32) * deviations(machine, rows)
    return (rows + level * noise).astype(np.float32, copy=False)


def with_faults(machine: Machine, rows: Floats, random: np.random.Generator) -> Floats:
    """Exact rows with a random level of noise in each, and some dead channels in most."""
    low, high = _LEVELS
    level, share = random.random((2, len(rows), 1), np.float32)
    noisy = with_noise(machine, rows, random, low * (high / low) ** level)
    noisy[random.random(rows.shape, np.float32) < _MOST_DEAD * share**2] = np.nan
    return noisy
