"""Time the solver and the shipped model beside their peers: on one core, on the same cases."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

import psiforge as pf
from benchmarks.peers import Timed, TokaMaker, Veqpy
from benchmarks.timing import output_for_results, wall_seconds
from benchmarks.truth import Probe, add_options, fresh_cases, true_field
from psiforge._src.factory.equilibrium.limits import PARAMETERS

# veqpy's C++ back end is this much quicker than its numba one at these settings. It was measured
# apart, since it needs a C++ toolchain and libraries that pip does not install.
CXX_SPEED_UP = 8.9
_ROUNDS = 5
# Made back to back. The first may also pay for the result's memory, which the second reuses.
_BATCH_CALLS = ("pf.solve_many, first", "pf.solve_many, second")


def _ours(method: str, case: pf.Case) -> Timed:
    def solve() -> Callable[[Probe], float]:
        eq = pf.solve(case, method=method)
        return lambda probe: probe.error_on_grid(eq.psi)

    return solve


def _shipped(model: pf.Model, out: np.ndarray, case: pf.Case) -> Timed:
    row = np.array([(case.parameters or {})[name] for name in PARAMETERS])

    def flux() -> Callable[[Probe], float]:
        batch = model.flux(row, out)
        return lambda probe: probe.error_on_grid(batch.psi[0])

    return flux


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--space", default="iid")
    add_options(parser)
    options = parser.parse_args()
    results = output_for_results()
    table = fresh_cases(options.space, options.cases, options.seed)
    table = table[pf.solve_many(table, tolerance=1e-6).ok]  # the others have nothing to judge by
    cases, parameters = list(table), table.columns(PARAMETERS)
    probes = [Probe(case, true_field(case, options.reference)) for case in cases]
    solvers: dict[str, Callable[[pf.Case], Timed]] = {
        "pf.solve": partial(_ours, "multigrid"),
        "pf.solve, plain SOR": partial(_ours, "sor"),
        "pf.load().flux": partial(_shipped, pf.load(), np.empty((1, 101, 161), np.float32)),
        "veqpy, numba": Veqpy().prepare,
        "TokaMaker": TokaMaker().prepare,
    }
    solve_all = partial(pf.solve_many, parameters, threads=1)
    batch_errors = [*map(Probe.error_on_grid, probes, solve_all().psi, strict=False)]
    errors = dict.fromkeys(_BATCH_CALLS, batch_errors)
    for name, prepare in solvers.items():
        errors[name] = [prepare(case)()(probe) for case, probe in zip(cases, probes, strict=True)]
    # Rounds alternate between the solvers, so that a busy moment can't favour one.
    seconds: dict[str, list[float]] = {name: [] for name in errors}
    for _ in range(_ROUNDS):
        for name in _BATCH_CALLS:
            seconds[name].append(wall_seconds(solve_all) / len(cases))
        for name, prepare in solvers.items():
            seconds[name].append(float(np.mean([wall_seconds(prepare(case)) for case in cases])))
    peer = np.median(seconds["veqpy, numba"])
    print(
        f"{'solver':22}ms a case  x veqpy numba  x veqpy C++  median error  worst error  failed",
        file=results,
    )
    for name, values in errors.items():
        mean = np.median(seconds[name])
        print(
            f"{name:22}{1e3 * mean:9.3f}{peer / mean:15.2f}{peer / mean / CXX_SPEED_UP:13.2f}"
            f"{np.nanmedian(values):14.1e}{np.nanmax(values):13.1e}{np.isnan(values).sum():8}",
            file=results,
            flush=True,
        )


if __name__ == "__main__":
    main()
