"""Each Python call, on small and large inputs, beside a peer or its physical limit."""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from freeqdsk import geqdsk

import psiforge as pf
from benchmarks.truth import fresh_cases
from psiforge._base.storage.location import Location
from psiforge._src.deploy.runtimes.latency import latency
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.generate import generate_dataset
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.limits import PARAMETERS
from psiforge._src.factory.solver.settings import Settings

Call = Callable[[], object]

_SEED, _SECONDS, _ROUNDS = 8191, 0.3, 3
_GRIDS = (33, 64, 129, 256, 513)


def _milliseconds(call: Call) -> float:
    started = time.perf_counter()
    call()
    if (seconds := time.perf_counter() - started) > 5:
        return 1e3 * seconds
    return latency(call, _SECONDS)["median_us"] / 1e3


def _row(
    label: str, call: Call, peer: str = "", theirs: Call | None = None, cases: int = 1
) -> None:
    beside = f"{_milliseconds(theirs) / cases:9.4f}  {peer}" if theirs else ""
    print(f"{label:46}{_milliseconds(call) / cases:9.4f}{beside}", flush=True)


def _grids() -> None:
    case = fresh_cases("iid", 1, _SEED)[0]
    for points in _GRIDS:
        grid = points, points
        fill = partial(np.full, grid, 1, np.float32)
        _row(f"solve, {points}²", partial(pf.solve, case, grid), "filling the result", fill)
        _row(f"solve, {points}², plain SOR", partial(pf.solve, case, grid, method="sor"))
    for tolerance in (1e-4, 1e-5, 1e-6):
        cells = pf.solve_many(case, tolerance=tolerance).reports["cells"][0]
        _row(
            f"solve to {tolerance:g}, on {cells}² cells",
            partial(pf.solve, case, tolerance=tolerance),
        )


def _batches() -> None:
    model = pf.load()
    for space, count in (("iid", 1), ("iid", 1_000), ("ood", 1_000), ("iid", 100_000)):
        rows, name = fresh_cases(space, count, _SEED).columns(PARAMETERS), f"{count:,} {space}"
        fill = "filling the result", partial(np.full, (count, *model.grid), 1, np.float32)
        for function in (pf.solve_many, model.predict_many, model.flux):
            _row(f"{function.__name__}, {name}", partial(function, rows), *fill, count)


def _solving_seconds(space: str, size: int, threads: int, count: int) -> float:
    cases = fresh_cases(space, size, _SEED)
    started = time.perf_counter()
    for _ in range(count):
        pf.solve_many(cases, threads=threads)
    return time.perf_counter() - started


def _two_cores() -> None:
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for space, size in (("iid", 2_000), ("ood", 2_000), ("ood", 10_000)):
            seconds, shares = partial(_solving_seconds, space, size), []
            for _ in range(_ROUNDS + 1):
                shares.append(max(pool.map(seconds, (1, 1), (1, 1))) / seconds(2, 2))
            share = np.median(shares[1:])
            print(f"solve_many, {size:,} {space}: 2 threads reach {share:.0%} of 2 processes")


def _with_freeqdsk(file: Path) -> geqdsk.GEQDSKFile:
    with file.open() as stream, warnings.catch_warnings(action="ignore"):
        return geqdsk.read(stream)


def _written_by_freeqdsk(content: geqdsk.GEQDSKFile, file: Path) -> None:
    with file.open("w") as stream:
        geqdsk.write(content, stream)


def _all_quantities(eq: pf.Equilibrium) -> object:
    fresh = replace(eq, known_map=eq.flux_map)  # with nothing worked out yet
    return fresh.profiles(), fresh.li3, fresh.beta_N


def _real_files(files: list[Path], folder: Path) -> None:
    model, times = pf.load("any-shape"), dict[str, list[float]]()
    for file in files:
        eq = pf.solve(case := pf.read_geqdsk(file).case)
        eq.write_geqdsk(out := folder / "out.geqdsk")
        model.predict(case)  # or its compilation would pass for a slow call
        calls: dict[str, Call] = {
            "solve": partial(pf.solve, case),
            "any-shape, flux": partial(model.flux, case),
            "any-shape, predict": partial(model.predict, case),
            "all quantities": partial(_all_quantities, eq),
            "write_geqdsk": partial(eq.write_geqdsk, out),
            "freeqdsk, writing": partial(_written_by_freeqdsk, _with_freeqdsk(out), out),
            "read_geqdsk": partial(pf.read_geqdsk, file),
        }
        for name, call in calls.items():
            times.setdefault(name, []).append(_milliseconds(call))
        with suppress(ValueError, EOFError):  # it refuses some
            ratio = _milliseconds(partial(_with_freeqdsk, file)) / times["read_geqdsk"][-1]
            times.setdefault("freeqdsk's reading over ours", []).append(ratio)
    for name, values in times.items():
        spread = f"from {min(values):.3f} to {max(values):.3f}, over {len(values)} files"
        print(f"{name:46}{np.median(values):9.4f}  {spread}")


def _stored(folder: Path) -> None:
    plan = DatasetConfig(Space.load("ood"), 2_000, _SEED, Settings())
    data, model = generate_dataset(plan, Location.of(folder / "data"), True), pf.load()
    plain = "plain pyarrow, reading", partial(pq.read_table, folder / "data")
    _row("Dataset.read, with hashes", lambda: sum(1 for _ in data.read("test")), *plain, plan.count)
    _row("evaluate", partial(pf.evaluate, model, data), *plain, plan.count)
    _row("load, with its check", pf.load)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="G-EQDSK files of real machines")
    files = parser.parse_args().files
    print(f"{'ms a case':46}{'ours':>9}{'beside':>9}")
    with tempfile.TemporaryDirectory() as folder:
        _grids()
        _real_files(files, Path(folder))
        _stored(Path(folder))
        _two_cores()
        _batches()


if __name__ == "__main__":
    main()
