"""The calls of a control loop beside veqpy and our solver: on one core, in one run.

python -m benchmarks.control [G-EQDSK FILE...] [--reconstruction MODEL]
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import psiforge as pf
from benchmarks.peers import Veqpy
from benchmarks.solver import CXX_SPEED_UP
from benchmarks.timing import cpu_seconds, keep_to_one_core
from benchmarks.truth import fresh_cases
from psiforge._src.deploy.outputs.checking import with_usual_field
from psiforge._src.deploy.outputs.selection import FOUR_SCALARS, MAP, Selection
from psiforge._src.deploy.targets.c.building import built
from psiforge._src.factory.equilibrium.limits import PARAMETERS

_CASES, _SEED, _ROUNDS = 40, 4711, 5
_SHAPE = Selection(("boundary", "x_points", *FOUR_SCALARS.names))


def _in_c(model: pf.Model, selection: Selection) -> Callable[[int], np.ndarray]:
    rows = model.files.example_rows(1)
    row = (with_usual_field(model.files.spec, rows) if selection != MAP else rows)[0]
    return partial(built(model.files, selection).times, row)


def _beside_veqpy(reconstruction: str | None) -> None:
    """Each round times them all, and the quickest round counts, since a machine is never quiet."""
    wide, table, peer = pf.load(), fresh_cases("iid", _CASES, _SEED), Veqpy()
    solves = [peer.prepare(case) for case in table]
    in_c = {
        "wide in C, the map": _in_c(wide, MAP),
        "wide in C, four scalars": _in_c(wide, FOUR_SCALARS),
    }
    if reconstruction:
        in_c["a reconstruction in C"] = _in_c(pf.load(reconstruction), _SHAPE)
    row, out = table.columns(PARAMETERS)[:1], np.empty((1, *wide.grid), np.float32)
    whole = np.c_[row, 0.8, 4]
    in_python: dict[str, Callable[[], object]] = {
        "flux, the map": partial(wide.flux, row, out),
        "flux, four scalars": partial(wide.flux, whole, outputs=FOUR_SCALARS.names),
    }
    rounds = []
    for _ in range(_ROUNDS):
        times = {"veqpy, numba": np.mean([1e6 * cpu_seconds(solve, 3) for solve in solves])}
        times |= {name: np.median(timed(2000)) for name, timed in in_c.items()}
        rounds.append(
            times | {name: 1e6 * cpu_seconds(call, 2000) for name, call in in_python.items()}
        )
    best = {name: min(each[name] for each in rounds) for name in rounds[0]}
    print(f"{'':26}      µs  x veqpy C++")
    for name, each in best.items():
        print(f"{name:26}{each:8.1f}{best['veqpy, numba'] / CXX_SPEED_UP / each:13.1f}")


def _beside_the_solver(files: Sequence[Path]) -> None:
    model, times = pf.load("any-shape"), []
    for case in (pf.read_geqdsk(file).case for file in files):
        calls = partial(model.flux, case), partial(pf.solve, case)
        times.append([min(1e6 * cpu_seconds(call, 9) for _ in range(3)) for call in calls])
    flux, solve = np.transpose(times)
    print(f"any-shape from a Case: {np.median(flux):.0f} µs, {np.median(solve / flux):.1f} x solve")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--reconstruction", help="a model of that task")
    options = parser.parse_args()
    keep_to_one_core()
    _beside_veqpy(options.reconstruction)
    if options.files:
        _beside_the_solver(options.files)


if __name__ == "__main__":
    main()
