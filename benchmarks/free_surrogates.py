"""A machine's surrogates: their cost, accuracy, speed, flag and response to each coil.

It generates and trains whatever the folder does not hold yet, with the default settings.
"""

import argparse
import copy
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

import psiforge as pf
from psiforge._base.arrays import Doubles
from psiforge._src.deploy.responses import MachineFlux
from psiforge._src.deploy.runtimes.latency import latency
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.solver.free.shaping import distances_from
from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE
from psiforge._src.surrogates.evaluation.metrics import relative_l2

_FLAGGED_CASES, _RESPONSE_CASES, _ROUNDS = 2000, 20, 7
_MOVE = 3e-3  # [m]: of the boundary, in each half of a central difference
_FINE = 1e-4  # the solver's tolerance in those


@contextmanager
def timed(work: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    print(f"{work}: {time.perf_counter() - started:.0f} s on {os.process_cpu_count()} cores")


def machine_parser(description: str) -> argparse.ArgumentParser:
    """A parser of the options that `dataset_in` needs."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("machine", help="its file, or example")
    parser.add_argument("folder", type=Path, help="holds the data and the models")
    parser.add_argument("--count", type=int, default=100_000)
    return parser


def dataset_in(options: argparse.Namespace) -> pf.Dataset:
    if not (folder := options.folder / "data").is_dir():
        with timed(f"generating {options.count:,} cases"):
            pf.generate(options.machine, options.count, out=folder)
    return pf.Dataset.open(folder)


def show_scores(name: str, model: pf.Model, data: pf.Dataset) -> None:
    score, card = model.score(data, "test"), model.card
    assert score.boundary
    assert score.in_plasma
    print(
        f"{name}: {card.parameter_count:,} parameters, {card.recipe.epochs} epochs of",
        f"{card.training_cases:,} cases, in {sum(e['seconds'] for e in card.history):.0f} s on",
        f"{card.workers} x {card.device}. On {score.count:,} test cases, median and 99th centile:",
        f"relative L2 {score.rel_l2.median:.3%} and {score.rel_l2.p99:.2%};",
        f"boundary {1e3 * score.boundary.median:.2f} and {1e3 * score.boundary.p99:.1f} mm;",
        f"largest error in the plasma {score.in_plasma.median:.2%} and {score.in_plasma.p99:.1%}",
        flush=True,
    )


def show_speed(model: pf.Model) -> None:
    """The two models take turns, so that a busy machine slows both."""

    def call_of(each: pf.Model) -> Callable[[], object]:
        row, out = each.files.example_rows(1), np.empty((1, *each.grid), np.float32)
        return lambda: each.flux(row, out)

    calls = call_of(model), call_of(pf.load("wide"))
    times = [[latency(call, 0.2)["median_us"] for call in calls] for _ in range(_ROUNDS)]
    ours, wide = np.median(times, axis=0)
    print(f"flux of one case: {ours:.1f} µs, which is {ours / wide:.2f} of wide's {wide:.1f} µs")


def changed_currents(cases: CaseTable) -> Iterator[tuple[str, CaseTable]]:
    """The cases, and then copies whose currents are ever less like those of training."""
    random, own = np.random.default_rng(2028), cases.vector("currents")
    Ip = cases.column("Ip")[:, None]
    ratios, noise = own / Ip, random.normal(size=own.shape)
    lost = np.arange(own.shape[1]) == random.integers(own.shape[1], size=(len(own), 1))
    changes = {
        "as they are": own,
        "each off by 1%": own * (1 + 0.01 * noise),
        "each off by 10%": own * (1 + 0.1 * noise),
        "one circuit off": own * ~lost,
        "all 30% weaker": 0.7 * own,
        "all 50% stronger": 1.5 * own,
        "each from another case": Ip * random.permuted(ratios, axis=0),
        "anywhere in range": Ip * random.uniform(ratios.min(0), ratios.max(0), own.shape),
        "reversed": -own,
        "none": 0 * own,
    }
    for name, currents in changes.items():
        table = type(cases)(cases.values.copy())
        table.vector("currents")[:] = currents
        yield name, table


def show_flag(model: pf.Model, cases: CaseTable) -> None:
    for name, table in changed_currents(cases):
        answers, solved = model.flux(table), pf.solve_many(table, model.grid)
        errors = relative_l2(answers.psi, solved.psi)[answers.ok & solved.ok]
        print(
            f"currents {name}: of {len(table):,}, {answers.ok.sum()} are accepted;",
            f"{(errors > PREDICT_TOLERANCE).sum()} of those miss the tolerance",
            f"(worst {errors.max(initial=0):.2%}); {(~solved.ok).sum()} have no solution,",
            f"and {(answers.ok & ~solved.ok).sum()} of those are accepted",
            flush=True,
        )


def solver_figures(eq: pf.FreeBoundaryEquilibrium, points: Doubles) -> dict[str, Doubles]:
    """The flux and the shape, as a Response names them. The gaps' points lie outside."""
    outline = np.column_stack(eq.boundary.points(per_arc=4))
    return {
        "psi": eq.psi.astype(np.float64),
        "axis": np.array([eq.R_axis, eq.Z_axis]),
        "x_points": np.r_[eq.x_points, [[np.nan] * 2]][0],
        "gaps": distances_from(outline, points),
    }


def response_errors(model: pf.Model, case: pf.FreeBoundaryCase) -> Iterator[dict[str, float]]:
    """For each circuit, the relative L2 differences from the solver's central differences."""
    eq = pf.solve(case, model.grid, _FINE)
    outline, axis = np.column_stack(eq.boundary.points()), np.array([eq.R_axis, eq.Z_axis])
    points = axis + 1.05 * (outline[:: max(len(outline) // 32, 1)] - axis)
    module = model.torch()
    assert isinstance(module, MachineFlux)
    response = module.response(case, points)
    for n, name in enumerate(response.circuits):
        step, ends = _MOVE / abs(response.gaps[n]).max(), []
        for change in (step, -step):
            currents = {**case.currents, name: case.currents[name] + change}
            moved = pf.solve(copy.replace(case, currents=currents), model.grid, _FINE, start=eq)
            ends.append(solver_figures(moved, points))
        right = {key: (ends[0][key] - ends[1][key]) / (2 * step) for key in ends[0]}
        ours = {key: response[key][n] for key in right} | {"x_points": response.x_points[n, 0]}
        pairs = {key: (ours[key], right[key]) for key in right}
        pairs["psi in the plasma"] = ours["psi"][eq.inside], right["psi"][eq.inside]
        if eq.limited:
            del pairs["x_points"]
        yield {key: np.linalg.norm(a - b) / np.linalg.norm(b) for key, (a, b) in pairs.items()}


def show_response(model: pf.Model, cases: CaseTable) -> None:
    found: list[dict[str, float]] = []
    for case in cases[model.flux(cases).ok][:_RESPONSE_CASES]:
        with suppress(pf.SolveError):  # a neighbour may hold no plasma
            found += response_errors(model, case)
    for key in dict.fromkeys(key for each in found for key in each):
        errors = np.array([each[key] for each in found if key in each])
        print(
            f"response of {key}, over {len(errors)} pairs of a case and a circuit:",
            f"median {np.median(errors):.2%}, 90th centile {np.quantile(errors, 0.9):.1%},",
            f"and {np.mean(errors <= 0.03):.0%} are within 3%",
        )


def main() -> None:
    parser = machine_parser(__doc__)
    parser.add_argument("--architectures", nargs="+", default=["spectral"])
    parser.add_argument("--epochs", type=int, help="by default, each architecture's own")
    options = parser.parse_args()
    data = dataset_in(options)
    rows = np.concatenate([cases.values for cases, _ in data.read("test")])
    cases = data.problem.table(rows[:_FLAGGED_CASES])
    for name in options.architectures:
        if not (options.folder / name / "card.json").is_file():
            with timed(f"training {name}"):
                pf.train(name, data, options.folder / name, epochs=options.epochs)
        model = pf.load(options.folder / name)
        show_scores(name, model, data)
        show_speed(model)
        if name == options.architectures[0]:
            show_flag(model, cases)
            show_response(model, cases)


if __name__ == "__main__":
    main()
