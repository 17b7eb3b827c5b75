"""Made-up measurements of the example machine, and files that hold them."""

from functools import cache

import numpy as np

import psiforge as pf


@cache
def plasma():
    return pf.solve(pf.FreeBoundaryCase.example())


def changed(given, values, sigma=None):
    """The same measurements with other values."""
    return pf.MeasurementSeries(
        given.machine, [values], sigma, None, given.F_vacuum, given.settings
    )[0]


def noisy(given, random, level=0.5):
    sigma = level * given.standard_deviations
    return changed(given, random.normal(given.values, sigma), sigma)


def discharge(sizes=(0, 0.8, 0.9, 1)):
    """The example's plasma at several currents, with a time every 0.1 s."""
    signals = plasma().signals()
    rows, times = np.outer(sizes, signals.values), np.arange(len(sizes)) / 10
    return pf.MeasurementSeries(signals.machine, rows, time=times, F_vacuum=signals.F_vacuum)


def write_table(path, series, separator=","):
    rows = np.c_[series.time, series.F_vacuum, series.values].tolist()
    lines = [["time", "F_vacuum", *series.names], *rows]
    path.write_text("".join(separator.join(map(str, line)) + "\n" for line in lines))
    return path


def real_slices(shared, name):
    """Each k-file of a real machine, with its measurements."""
    folder = shared / "magnetics" / name
    machine = pf.read_machine(folder / "mhdin.dat", limiter=min(folder.glob("g*")))
    return {file: pf.read_measurements(file, machine) for file in sorted(folder.glob("k*"))}
