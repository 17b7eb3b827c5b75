"""Errors and times of a modeller's calls: solving again from q or ⟨j·B⟩, targets, and edits."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import psiforge as pf
from benchmarks.pedestals import h_modes

_INSIDE = np.linspace(0, 0.95, 40)


def own_case(eq: pf.Equilibrium, kind: str, **nodes: Any) -> pf.Case:
    """The case that an equilibrium's own pressure makes, with its j_parallel or its q."""
    found = eq.profiles(**nodes)
    given = {"pressure": found["pressure"], kind: found[kind], "B0": eq.B0}
    given |= {"Ip_sign": np.sign(eq.Ip)} if kind == "q" else {"Ip": eq.Ip}
    return pf.Case.from_profiles(eq.boundary, **given, **nodes)


def _timed(call: Callable[[], pf.Equilibrium]) -> tuple[pf.Equilibrium, float]:
    """The result, and the milliseconds of this thread that it took."""
    start = time.thread_time()
    return call(), 1e3 * (time.thread_time() - start)


def _figures(eq: pf.Equilibrium) -> Iterator[tuple[str, float]]:
    edge = "X-point" if eq.boundary.has_corner else "smooth"
    for kind, count in ("j_parallel", 101), ("q", 101), ("q", 301):
        case = own_case(eq, kind, rho_tor=np.linspace(0, 1, count))
        back, spent = _timed(partial(pf.solve, case))
        name = f"{kind} at {count} points, {edge}"
        yield (
            f"{name}: psi [%]",
            100 * float(np.linalg.norm(back.psi - eq.psi) / np.linalg.norm(eq.psi)),
        )
        yield f"{name}: q [%]", 100 * abs(back.q(_INSIDE) / eq.q(_INSIDE) - 1).max()
        yield f"{name}: Ip [%]", 100 * abs(back.Ip / (back.profile_scale or 1) / eq.Ip - 1)
        yield f"{name}: ms", spent
    targets = {"beta_N": 1.2 * eq.beta_N, "q_axis": 1.2 * eq.q_axis}
    met, spent = _timed(partial(pf.solve, eq.case, targets=targets))
    yield (
        "two targets: miss [%]",
        100 * max(abs(getattr(met, n) / v - 1) for n, v in targets.items()),
    )
    yield "two targets: ms", spent
    for hold in ("Ip", "q"):
        yield (
            f"edit at fixed {hold}: ms",
            _timed(partial(eq.edit, pressure_scale=1.3, hold=hold))[1],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="G-EQDSK files, which join the made-up H-modes")
    parser.add_argument("--cases", type=int, default=40)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    cases = [
        *h_modes(options.cases, options.seed),
        *(pf.read_geqdsk(f).case for f in options.files),
    ]
    list(_figures(pf.solve(cases[0])))  # which loads the kernels
    found = defaultdict(list)
    for case in cases:
        for name, value in _figures(pf.solve(case)):
            found[name].append(value)
    print(f"{'':46} {'cases':>5} {'median':>8} {'90%':>8} {'worst':>8}")
    for name, values in sorted(found.items()):
        figures = (f"{value:8.2g}" for value in np.percentile(values, [50, 90, 100]))
        print(f"{name:46} {len(values):5}", *figures)


if __name__ == "__main__":
    main()
