"""The reconstruction's iteration on one grid: fit the current on a flux, and find its flux.

It is the free-boundary solver's, except that each step fits the profiles and the coils anew. So it
is the whole flux that is iterated. Fluxes are u = ψ / (μ0 I), for a current I that is about Ip.
"""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Integers, Records
from psiforge._base.compiled import allocating_kernel, entry_point, kernel
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.mesh.products import ROWS, multiply
from psiforge._src.factory.solver.anderson import accelerate, shorten
from psiforge._src.factory.solver.free.current import add_sharpened, flood_plasma, write_means
from psiforge._src.factory.solver.free.edge import find_plasma
from psiforge._src.factory.solver.free.iteration import (
    FEWEST_NODES,
    WARM_UP_STEPS,
    Workspace,
    find_in_whole,
    flux_of_currents,
    make_workspace,
    place_ring,
    set_coils,
    size_of,
)
from psiforge._src.factory.solver.free.level import Level
from psiforge._src.factory.solver.free.poisson import Extent
from psiforge._src.factory.solver.free.transfer import transfer
from psiforge._src.factory.solver.reconstruction import least_squares
from psiforge._src.factory.solver.reconstruction.least_squares import System, make_system

# The units of these two unknowns matter only where singular values are dropped. They are EFIT's.
OFFSET_UNIT, SHIFT_UNIT = 1e-3, 1e-3  # [Wb/rad], [m]


class Terms(NamedTuple):
    """A basis as the kernels take it. Each term is a current density [A/m²] of one unknown."""

    tables: Doubles  # (term, ψ̂)
    cubics: Doubles  # their second integrals
    pressure_count: int  # The first so many go as R, and the others as 1 / R.
    prior: Doubles  # (term, row), with a last term of zeros for the vertical shift
    expected: Doubles
    is_relative: bool
    cutoff: float


class WeightedData(NamedTuple):
    """One time's measurements. The rows are those of `least_squares`."""

    weights: Doubles  # 1 over each row's standard deviation, or 0
    target: Doubles  # the weighted values, less what the held circuits add
    design: Doubles  # the weighted rows of the free circuits and the loops' common error
    free: Integers  # the circuits that are fitted
    currents: Doubles  # of all circuits [A a turn]; only the held ones count
    degrees_of_freedom: float  # about how many more rows there are than unknowns


class IterationOptions(NamedTuple):
    """How to iterate."""

    Ip: float  # the unit of current [A]
    shifts: bool  # whether the vertical shift is fitted
    goal: float
    most_steps: int
    nudge: Doubles  # added to the unknowns of each fit, for the error bars; or empty
    longest_step: float  # over the flux between the axis and the edge


class Outcome(NamedTuple):
    """Where an iteration ended. Its error is NaN if it lost the plasma."""

    own: Floats
    whole: Floats
    shares: Floats  # each node's current, over the unit
    error: float
    steps: int
    unknowns: Doubles  # in the order that `least_squares` gives
    residuals: Doubles  # of each row, in standard deviations
    freedoms: Doubles  # the variance that each row's residual should have
    factor: Doubles  # Cholesky's, of the last fit's normal equations


class _Scratch(NamedTuple):
    """Arrays beside the free-boundary solver's own."""

    means: Floats  # (term, node)
    densities: Floats  # (term, node), and then the change by a shift; in whole blocks
    signals: Floats  # (2, those terms, sensor): the sums, and those of one row of nodes
    columns: Integers  # (row, 2): the first and the last that the flood reached
    circuits: Doubles  # their currents over the unit
    expected: Doubles  # the prior's values, times its weight


@allocating_kernel
def _make_scratch(level: Level, sensors: Floats, terms: Terms) -> _Scratch:
    count, nodes = len(terms.tables), level.mesh.grid.end
    padded = (count // ROWS + 1) * ROWS
    return _Scratch(
        np.empty((count, nodes), np.float32),
        np.zeros((padded, nodes), np.float32),
        np.empty((2, padded, sensors.shape[1]), np.float32),
        np.empty((len(level.mesh.Z), 2), np.int64),
        np.empty(len(level.coils)),
        np.empty(len(terms.expected)),
    )


@kernel
def _flood_area(grid: Grid, work: Workspace, count: int, columns: Integers) -> float:
    """Note the columns that each row of the flood spans, and return its area in cells."""
    area, spans, pitch = 0.0, work.flood.spans, np.uint32(grid.pitch)
    for row in range(len(columns)):
        columns[row, 0], columns[row, 1] = grid.pitch, 0
    for n in range(count):
        node = np.uint32(work.flood.queue[n])
        row = int(np.int64(node // pitch))
        column = int(np.int64(node)) - row * grid.pitch
        columns[row, 0], columns[row, 1] = (
            min(columns[row, 0], column),
            max(columns[row, 1], column),
        )
        area += spans[n, 2] * spans[n, 1] * min(max(spans[n, 0] + spans[n, 1] / 2, 0), spans[n, 1])
    return area


@kernel
def _fill_densities(level: Level, terms: Terms, extent: Extent, scratch: _Scratch) -> None:
    """Write each term's current density, from its means at the nodes."""
    pitch = level.mesh.grid.pitch
    first, stop = extent.first_row * pitch, extent.row_stop * pitch
    for term in range(len(terms.tables)):
        rows = scratch.densities[term, first:stop]
        for k in range(len(rows)):
            rows[k] = 0
        inverse = term >= terms.pressure_count
        add_sharpened(scratch.means[term], level.mesh.r, first, pitch, inverse, rows)


@kernel
def _sum_terms(
    densities: Floats, weights: Doubles, scale: float, pitch: int, extent: Extent, out: Floats
) -> None:
    """Write the weighted sum of the terms' densities, times the scale."""
    first, stop = extent.first_row * pitch, extent.row_stop * pitch
    for k in range(len(out)):
        out[k] = 0
    rows = out[first:stop]
    for term in range(len(weights)):
        weight, density = np.float32(weights[term] * scale), densities[term, first:stop]
        for k in range(len(rows)):
            rows[k] += weight * density[k]


@kernel
def _fill_shift(level: Level, extent: Extent, density: Floats, out: Floats) -> None:
    """Write how a current density changes as it rises by one unit of shift."""
    pitch, Z = level.mesh.grid.pitch, level.mesh.Z
    first, stop = extent.first_row * pitch, extent.row_stop * pitch
    rows, here = out[first:stop], density[first:]
    below, above = density[first - pitch :], density[first + pitch :]
    factor = np.float32(SHIFT_UNIT / (2 * (Z[1] - Z[0])))
    for k in range(len(rows)):
        rows[k] = factor * (below[k] - above[k]) if here[k] != 0 else np.float32(0)


@kernel
def _sum_signals(sensors: Floats, pitch: int, extent: Extent, scratch: _Scratch) -> None:
    """Each term's signals. One row of nodes at a time stays in the cache, and skips the vacuum."""
    total, part, columns = scratch.signals[0], scratch.signals[1], scratch.columns
    for term in range(len(total)):
        for k in range(total.shape[1]):
            total[term, k] = 0
    for row in range(extent.first_row, extent.row_stop):
        first = min(columns[row - 1, 0], columns[row, 0] - 1, columns[row + 1, 0])
        last = max(columns[row - 1, 1], columns[row, 1] + 1, columns[row + 1, 1])
        multiply(scratch.densities, sensors, part, row * pitch + first, row * pitch + last + 1)
        for term in range(len(total)):
            sums, added = total[term], part[term]
            for k in range(len(sums)):
                sums[k] += added[k]


@kernel
def _fit(
    terms: Terms,
    data: WeightedData,
    options: IterationOptions,
    cell: float,
    area: float,
    scratch: _Scratch,
    system: System,
) -> None:
    """Fit the unknowns to the terms' signals, which are for cells of 1 m²."""
    first, weights = len(data.design), data.weights
    size, start = first + len(terms.tables) + options.shifts, 1 + len(data.currents)
    count = len(weights) - 1 - start
    for n in range(first, size):
        line, signals = system.design[n], scratch.signals[0, n - first]
        line[0] = cell * signals[count] * weights[0]
        for k in range(count):
            line[start + k] = cell * signals[k] * weights[start + k]
    least_squares.form_normal(system, first, size)
    unit, trust = options.Ip / (cell * area) if terms.is_relative else 1.0, 1.0
    for _ in range(2):
        for row in range(len(scratch.expected)):
            scratch.expected[row] = trust * terms.expected[row]
        least_squares.solve(system, size, terms.prior, scratch.expected, trust / unit)
        # Where the data miss by more than their errors, a prior on the plasma counts for more.
        trust = math.sqrt(least_squares.misfit(system, size) / data.degrees_of_freedom)
        if not (terms.is_relative and trust > 1):
            break
    least_squares.add_scaled(1.0, options.nudge, len(options.nudge), system.unknowns)
    if terms.cutoff > 0:
        least_squares.truncate(system, size, terms.cutoff)


@kernel
def _step(
    level: Level,
    sensors: Floats,
    terms: Terms,
    data: WeightedData,
    options: IterationOptions,
    work: Workspace,
    scratch: _Scratch,
    system: System,
    plasma: np.void,
    is_first: bool,
) -> bool:
    """Fit the current on the whole flux, and write its flux. Returns whether there is a plasma."""
    mesh, grid, count = level.mesh, level.mesh.grid, len(terms.tables)
    if not find_plasma(grid, mesh.vessel, work.whole, work.wall_errors, work.marks, plasma):
        return False
    near, intervals = mesh.vessel.near, len(terms.cubics)
    extent, nodes = flood_plasma(grid, near, work.whole, intervals, plasma, work.flood)
    if (
        min(extent.row_stop - extent.first_row, extent.column_stop - extent.first_column)
        < FEWEST_NODES
    ):
        return False
    write_means(terms.cubics, work.flood, nodes, count, scratch.means)
    _fill_densities(level, terms, extent, scratch)
    cell = (mesh.R[1] - mesh.R[0]) * (mesh.Z[1] - mesh.Z[0])
    area, weights = (
        _flood_area(grid, work, nodes, scratch.columns),
        system.unknowns[len(data.design) :],
    )
    # The current that is shifted is that of the last fit's profiles, so the first takes two fits.
    for _ in range(1 + (is_first and options.shifts)):
        if options.shifts:
            _sum_terms(scratch.densities, weights[:count], 1.0, grid.pitch, extent, work.currents)
            _fill_shift(level, extent, work.currents, scratch.densities[count])
        _sum_signals(sensors, grid.pitch, extent, scratch)
        _fit(terms, data, options, cell, area, scratch, system)
    _sum_terms(scratch.densities, weights, cell / options.Ip, grid.pitch, extent, work.currents)
    flux_of_currents(level, work, extent, work.own)
    _set_circuits(level, data, system.unknowns, options.Ip, work, scratch.circuits)
    return True


@kernel
def _set_circuits(
    level: Level,
    data: WeightedData,
    unknowns: Doubles,
    Ip: float,
    work: Workspace,
    circuits: Doubles,
) -> None:
    """Sum the coils' flux, with the fitted circuits' currents taken from the unknowns."""
    for n in range(len(circuits)):
        circuits[n] = data.currents[n] / Ip
    for n in range(len(data.free)):
        circuits[data.free[n]] = unknowns[n] / Ip
    set_coils(level, circuits, work)


class InitialGuess(NamedTuple):
    """A flux to start from. If it has no nodes, a ring of current stands for it."""

    grid: Grid
    flux: Floats
    ring: Doubles  # i and j of the axis and the ring's half-sizes, in cells of the grid
    is_whole: bool  # If not, the flux of the coils is added.
    unknowns: Doubles  # of the circuits, and perhaps of the rest


@allocating_kernel
def _initialise(
    level: Level,
    start: InitialGuess,
    data: WeightedData,
    Ip: float,
    work: Workspace,
    plasma: np.void,
) -> None:
    """Write the whole flux that the iteration starts from, and its axis."""
    grid, (i, j, width, height) = level.mesh.grid, start.ring
    i, j = i * grid.nx / start.grid.nx, j * grid.ny / start.grid.ny
    if not len(start.flux):
        place_ring(level, i, j, width, height, work, plasma)
    elif grid.nx == start.grid.nx and grid.ny == start.grid.ny:
        for k in range(grid.end):
            work.own[k] = start.flux[k]
    else:
        transfer(start.grid, start.flux, grid, work.own)
    plasma["i_axis"], plasma["j_axis"] = i, j
    _set_circuits(level, data, start.unknowns, Ip, work, np.empty(len(level.coils)))
    for k in range(grid.end):
        work.whole[k] = work.own[k] if start.is_whole else work.own[k] + work.vacuum[k]


@entry_point
def iterate(
    level: Level,
    sensors: Floats,
    terms: Terms,
    data: WeightedData,
    options: IterationOptions,
    start: InitialGuess,
    plasmas: Records,
) -> Outcome:
    """Iterate until the flux changes by less than the goal, and fill in the first of `plasmas`."""
    work, scratch, plasma = make_workspace(level), _make_scratch(level, sensors, terms), plasmas[0]
    system = make_system(data.design, data.target, len(terms.tables) + 1)
    _initialise(level, start, data, options.Ip, work, plasma)
    is_known = len(start.unknowns) == len(system.unknowns)
    if is_known:
        least_squares.add_scaled(1.0, start.unknowns, len(start.unknowns), system.unknowns)
    own, vacuum, whole, update = work.own, work.vacuum, work.whole, work.update
    recalled, smallest, error, steps = 0, math.inf, math.nan, 0
    while steps < options.most_steps:
        is_first, error = not (steps or is_known), math.nan
        if not _step(level, sensors, terms, data, options, work, scratch, system, plasma, is_first):
            break
        for k in range(len(update)):
            update[k] = own[k] + vacuum[k] - whole[k]
        residual, steps = size_of(update, plasma), steps + 1
        if not math.isfinite(residual):
            break
        if residual > 2 * smallest:  # The history has misled.
            recalled, smallest = 0, math.inf
        smallest = min(smallest, residual)
        accelerate(work.history, recalled, update)
        length, recalled = size_of(update, plasma), recalled + 1
        if length > options.longest_step:  # A broad current's axis would be thrown about.
            shorten(work.history, recalled - 1, options.longest_step / length, update)
        for k in range(len(update)):
            whole[k] += update[k]
        error = max(length, residual)
        # Until the history knows the slow modes, a small step may hide a large error.
        if error < (options.goal if recalled > WARM_UP_STEPS else options.goal / 10):
            break
    if math.isnan(error) or not find_in_whole(level, work, plasma):
        error = math.nan
    size = len(system.unknowns) - 1 + options.shifts
    least_squares.misfit(system, size)
    freedoms = least_squares.freedoms(system, 0 if len(options.nudge) else size)
    fit = system.unknowns, system.residuals, freedoms, system.factor
    return Outcome(own, whole, work.currents, error, steps, *fit)


@entry_point
def fit_moments(
    data: WeightedData, design: Doubles, totals: Doubles
) -> tuple[Doubles, Doubles, Doubles, float]:
    """Fit currents of fixed shapes, which carry those totals.

    Returns the unknowns, the residuals, their freedoms, and the variance of the whole current.
    """
    first, count = len(data.design), len(design)
    system, prior = make_system(data.design, data.target, count), np.zeros((count, count))
    for n in range(count):
        for row in range(len(data.weights)):
            system.design[first + n, row] = design[n, row] * data.weights[row]
    least_squares.form_normal(system, first, first + count)
    for n in range(1, count):  # This keeps the shapes that no sensor sees from growing.
        prior[n, n] = 1e-3 * math.sqrt(system.normal[first + n, first + n])
    least_squares.solve(system, first + count, prior, np.zeros(count), 1.0)
    least_squares.misfit(system, first + count)
    freedoms = least_squares.freedoms(system, first + count)
    whitened = np.zeros(first + count)
    least_squares.add_scaled(1.0, totals, count, whitened[first:])
    least_squares.whiten(system.factor, first + count, whitened)
    variance = least_squares.inner(whitened, whitened, first + count)
    return system.unknowns, system.residuals, freedoms, variance
