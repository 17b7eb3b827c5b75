"""Anderson acceleration of a fixed-point iteration u ← u + f(u)."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import allocating_kernel, kernel, summing_kernel

_DEPTH = 5


class History(NamedTuple):
    """Ring buffers of the differences between successive steps."""

    last_update: Floats
    update_changes: Floats  # (_DEPTH, nodes): of f
    image_changes: Floats  # (_DEPTH, nodes): of u + f
    gram: Doubles  # products of the update changes
    system: Doubles  # the normal equations, with their right-hand side as the last column


@allocating_kernel
def make_history(nodes: int) -> History:
    return History(
        np.empty(nodes, np.float32),
        np.empty((_DEPTH, nodes), np.float32),
        np.empty((_DEPTH, nodes), np.float32),
        np.empty((_DEPTH, _DEPTH), np.float64),
        np.empty((_DEPTH, _DEPTH + 1), np.float64),
    )


@summing_kernel
def dot(one: Floats, other: Floats) -> float:
    total = np.float32(0)
    for k in range(len(one)):
        total += one[k] * other[k]
    return np.float64(total)


@kernel
def solve_in_place(system: Doubles, size: int) -> None:
    """Turn the last column into the solution, by Gauss-Jordan elimination of the first rows.

    There is no pivoting, so the matrix must be positive definite.
    """
    for pivot in range(size):
        inverse = 1 / system[pivot, pivot]
        for column in range(pivot, system.shape[1]):
            system[pivot, column] *= inverse
        for row in range(size):
            if row != pivot:
                factor = system[row, pivot]
                for column in range(pivot, system.shape[1]):
                    system[row, column] -= factor * system[pivot, column]


@kernel
def accelerate(history: History, steps: int, update: Floats) -> None:
    """Turn f(u) into the step to take, given how many earlier steps the history is to recall."""
    size, newest = min(steps, _DEPTH), (steps - 1) % _DEPTH
    last, system = history.last_update, history.system
    if size:
        update_change, image_change = history.update_changes[newest], history.image_changes[newest]
        for k in range(len(update)):
            update_change[k] = update[k] - last[k]
            image_change[k] += update_change[k]
        for n in range(size):
            history.gram[n, newest] = history.gram[newest, n] = dot(
                history.update_changes[n], update_change
            )
        for n in range(size):
            for m in range(_DEPTH):
                system[n, m] = history.gram[n, m] if m < size else 0.0
            system[n, n] = (
                system[n, n] * (1 + 1e-5) + 1e-30
            )  # covers float32's rounding of the products
            system[n, _DEPTH] = dot(history.update_changes[n], update)
        solve_in_place(system, size)
    for k in range(len(update)):
        last[k] = update[k]
    for n in range(size):
        weight, image_change = np.float32(system[n, _DEPTH]), history.image_changes[n]
        for k in range(len(update)):
            update[k] -= weight * image_change[k]
    next_change = history.image_changes[steps % _DEPTH]
    for k in range(len(update)):
        next_change[k] = update[k]


@kernel
def shorten(history: History, steps: int, share: float, update: Floats) -> None:
    """Keep only a share of the step that `accelerate` has just given, after so many others."""
    next_change = history.image_changes[steps % _DEPTH]
    for k in range(len(update)):
        next_change[k] = update[k] = np.float32(share) * update[k]
