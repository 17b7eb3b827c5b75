"""Time a transport step with its averages, and the scalars, beside TokaMaker and veqpy.

In each step the pressure's profile changes by about 1%, and a code starts from its last answer.
An error is the largest relative one of q from ψ̂ = 0.1 to 0.95, against a tolerance of 2e-6.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from copy import replace
from functools import partial
from typing import Any

import numpy as np

import psiforge as pf
from benchmarks.pedestals import h_modes
from benchmarks.peers import TokaMaker, Veqpy
from benchmarks.timing import output_for_results
from benchmarks.truth import fresh_cases
from psiforge._base.arrays import Doubles
from psiforge._src.deploy.runtimes.latency import latency

_STEPS, _B0 = 6, 3.0  # The peers are set up for this field [T].
_RHO = np.linspace(0, 1, 51)
_LEVELS = np.clip(_RHO**2, 1e-3, 0.995)  # TokaMaker traces neither the axis nor the boundary
_VEQPY_AVERAGES = ("q", "s", "jtor", "jtotal", "ftrap", "gm1", "gm2", "gm3", "gm4", "gm5", "gm7")

# A code gives each step's call, which returns ψ̂ and q, and then the call for the scalars.
type Calls = Iterator[Callable[[], Any]]


def _ours(makers: list[Callable[[], pf.Case]]) -> Calls:
    """Making the case counts, since a transport code must do so at each step."""
    eq = pf.solve(makers[0]())

    def step(make: Callable[[], pf.Case]) -> tuple[Doubles, Doubles]:
        nonlocal eq
        eq = pf.solve(make(), start=eq)
        table = eq.profiles(rho_tor=_RHO)
        return table["psi_norm"], table["q"]

    yield from (partial(step, make) for make in makers[1:])
    yield lambda: replace(eq).scalars()  # a copy, which has worked nothing out yet


def _from_sources(truths: list[pf.Equilibrium]) -> Calls:
    rows = [eq.case.parameters or {} for eq in truths]
    return _ours([partial(pf.Case.parametric, **row) for row in rows])


def _from_profiles(truths: list[pf.Equilibrium], nodes: Doubles = _RHO) -> Calls:
    makers: list[Callable[[], pf.Case]] = []
    for eq in truths:
        table = eq.profiles(rho_tor=nodes)
        given = {name: table[name] for name in ("pressure", "j_parallel")}
        given |= {"rho_tor": nodes, "Ip": eq.Ip, "B0": eq.B0}
        makers.append(partial(pf.Case.from_profiles, eq.boundary, **given))
    return _ours(makers)


def _veqpy(peer: Veqpy, truths: list[pf.Equilibrium]) -> Calls:
    """Its averages are on its own 14 surfaces."""
    peer.prepare(truths[0].case)()

    def step(solve: Callable[[], object]) -> tuple[Doubles, Doubles]:
        solve()
        eq = peer.kernel.build_equilibrium()
        averages = {name: getattr(eq, name) for name in _VEQPY_AVERAGES}
        return np.array(eq.psin), abs(averages["q"])

    yield from (partial(step, peer.prepare(eq.case)) for eq in truths[1:])
    yield lambda: ((eq := peer.kernel.build_equilibrium()).beta_t, eq.q)


def _tokamaker(peer: TokaMaker, truths: list[pf.Equilibrium]) -> Calls:
    peer.prepare(truths[0].case)()

    def step(set_profiles: Callable[[], None]) -> tuple[Doubles, Doubles]:
        set_profiles()
        peer.solver.solve()
        peer.solver.sauter_fc(_LEVELS.copy())
        return _LEVELS, abs(peer.solver.get_fsa(_LEVELS.copy())["q"])

    yield from (partial(step, peer.profile_setter(eq)) for eq in truths[1:])
    yield peer.solver.get_stats


def _measured(calls: Calls, truths: list[pf.Equilibrium]) -> list[float]:
    """The median step [ms], the scalars [ms], and the worst error of q."""
    times, errors = [], []
    for truth, step in zip(truths[1:], calls, strict=False):
        started = time.thread_time()
        levels, q = step()
        times.append(1e3 * (time.thread_time() - started))
        judged = (levels >= 0.1) & (levels <= 0.95)
        errors.append(abs(q[judged] / truth.q(levels[judged]) - 1).max())
    return [float(np.median(times)), latency(next(calls), 0.01)["median_us"] / 1e3, max(errors)]


def _smooth_steps(case: pf.Case) -> list[pf.Equilibrium]:
    row = (case.parameters or {}) | {"B0": _B0}
    steps = (row | {"m_p": row["m_p"] * 1.01**n} for n in range(_STEPS))
    return [pf.solve(pf.Case.parametric(**each), tolerance=2e-6) for each in steps]


def _h_mode_steps(case: pf.Case) -> list[pf.Equilibrium]:
    """A corner allows no tolerance as fine as the others'."""
    steps = (case.profiles.scaled(1.01**n) for n in range(_STEPS))  # type: ignore[attr-defined]
    return [pf.solve(replace(case, profiles=each), tolerance=5e-5) for each in steps]


def _batch_lines(seed: int) -> Iterator[str]:
    """The cores are chosen as `taskset` would choose them."""
    cores = os.sched_getaffinity(0)
    yield f"{'batch.scalars() [ms a case]':44} {'1 core':>9} {f'{len(cores)} cores':>9}"
    smooth = [replace(case, B0=_B0) for case in fresh_cases("iid", 1000, seed)]
    kinds = ("paper's family", smooth[:8]), ("paper's family", smooth)
    for kind, cases in (*kinds, ("H-modes", list(h_modes(40, seed)))):
        batch, times = pf.solve_many(cases), []
        batch[:2].scalars()
        for allowed in ({min(cores)}, cores):
            os.sched_setaffinity(0, allowed)
            clock = [time.perf_counter()]
            for _ in range(3):
                batch.scalars()
                clock.append(time.perf_counter())
            times.append(1e3 * np.diff(clock).min() / len(cases))
        yield f"{f'{len(cases):,} cases, {kind}':44} {times[0]:9.3g} {times[1]:9.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=12)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    results = output_for_results()
    smooth = [_smooth_steps(case) for case in fresh_cases("iid", options.cases, options.seed)]
    steep = [_h_mode_steps(case) for case in h_modes(options.cases, options.seed)]
    codes: dict[str, tuple[Callable[..., Calls], list[list[pf.Equilibrium]]]] = {
        "psiforge, from p′ and FF′": (_from_sources, smooth),
        "psiforge, from p and ⟨j·B⟩ on ρ_tor": (_from_profiles, smooth),
        "psiforge, the same for H-modes": (
            partial(_from_profiles, nodes=np.linspace(0, 1, 201)),
            steep,
        ),
        "veqpy (numba), from p′ and FF′": (partial(_veqpy, Veqpy("warm")), smooth),
        "TokaMaker, from p′ and FF′": (partial(_tokamaker, TokaMaker()), smooth),
    }
    print(f"{'median case':44} {'step [ms]':>9} {'scalars':>9} {'q error':>9}", file=results)
    for name, (code, plasmas) in codes.items():
        step, scalars, error = np.median([_measured(code(each), each) for each in plasmas], axis=0)
        print(f"{name:44} {step:9.3g} {scalars:9.3g} {error:9.1e}", file=results, flush=True)
    print("", *_batch_lines(options.seed), sep="\n", file=results, flush=True)


if __name__ == "__main__":
    main()
