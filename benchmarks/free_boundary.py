"""Free-boundary solves beside FreeGSNKE and TokaMaker, on one core, on the MAST-U-like references.

python -m benchmarks.free_boundary FOLDER [--freegsnke PYTHON] [--tokamaker]

FOLDER holds machine.json and the references' .npz files. A forward solve's error is max |Δψ| in
the plasma over |ψ_axis - ψ_boundary|, and an inverse solve's is the mean distance from its target.
"""

import argparse
import copy
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import psiforge as pf
from benchmarks.free_peers import FreeGsnke, TokaMaker
from benchmarks.free_references import FAILED, Reference, Run
from benchmarks.timing import keep_to_one_core
from psiforge._src.deploy.runtimes.latency import latency

_SECONDS = 0.3
_KINDS = {"cold": "{:.1e}", "warm": "{:.1e}", "inverse": "{:.2f} mm"}  # and how errors are shown


def _timed(solve: Callable[[], pf.Equilibrium]) -> Run:
    try:
        eq = solve()
    except pf.SolveError:
        return FAILED
    return Run(latency(solve, _SECONDS)["median_us"] / 1e3, eq.psi_at, eq.psi_boundary)


def _our_runs(reference: Reference) -> dict[str, Run]:
    case = reference.case
    nearby = pf.solve(copy.replace(case, currents=reference.nearby))
    target = pf.Case(reference.shape, case.profiles, case.Ip)
    return {
        "cold": _timed(partial(pf.solve, case)),
        "warm": _timed(partial(pf.solve, case, start=nearby)),
        "inverse": _timed(partial(pf.solve_inverse, case.machine, target, fixed=reference.fixed)),
    }


def _print_summary(results: dict[tuple[str, str], list[tuple[float, float]]]) -> None:
    """The ratio is the median of each case's own, over the cases that both codes solved."""
    print(
        "\n| solve | code | median ms | slowest ms | times ours | median error | worst error "
        "| failed |"
    )
    print("|---" * 8 + "|")
    for (kind, code), rows in sorted(
        results.items(), key=lambda row: list(_KINDS).index(row[0][0])
    ):
        ms, errors = np.transpose(rows)
        ratio = np.nanmedian(ms / np.array(results[kind, "psiforge"])[:, 0])
        median, worst = (_KINDS[kind].format(of(errors)) for of in (np.nanmedian, np.nanmax))
        print(
            f"| {kind} | {code} | {np.nanmedian(ms):,.2f} | {np.nanmax(ms):,.2f} "
            f"| {ratio:,.0f} | {median} | {worst} | {np.isnan(ms).sum()} of {len(ms)} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--freegsnke", help="the Python of an environment that has FreeGSNKE")
    parser.add_argument("--tokamaker", action="store_true", help="needs the peers' environment")
    options = parser.parse_args()
    keep_to_one_core()
    machine = pf.read_machine(options.folder / "machine.json")
    references = [Reference(file, machine) for file in sorted(options.folder.glob("*.npz"))]
    codes: dict[str, Callable[[Reference], dict[str, Run]]] = {"psiforge": _our_runs}
    if options.tokamaker:
        codes["TokaMaker"] = TokaMaker(machine).runs
    if options.freegsnke:
        codes["FreeGSNKE"] = FreeGsnke(options.freegsnke, references[0]).runs
    results = defaultdict(list)
    for reference in references:
        for code, runs in codes.items():
            parts = []
            for kind, run in runs(reference).items():
                measure = reference.boundary_error if kind == "inverse" else reference.flux_error
                results[kind, code].append((run.ms, error := measure(run)))
                parts.append(f"{kind} {run.ms:8.2f} ms, {_KINDS[kind].format(error)}")
            print(f"{reference.name:14} {code:10}", "; ".join(parts), flush=True)
    _print_summary(results)


if __name__ == "__main__":
    main()
