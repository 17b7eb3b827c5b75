"""Time, disk and memory of the commands that take a million cases, and the driver's limits."""

import json
import os
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest import mock

import ray

from benchmarks.commands import measure, write_cases
from psiforge._base.cluster.connection import ray_cluster
from psiforge._base.cluster.tasks import map_unordered
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.shard import ShardInfo

_SMALL_GRID, _EPOCHS, _CORES, _TASKS = "33x33", 3, 1000, 30_000


def _generate(space: str, count: int, options: str = "") -> dict[str, Any]:
    seconds, memory, result = measure(f"generate {space} --count {count} {options}")
    print(
        f"generate {count:>9,} {space} {options}: {seconds:5.1f} s, {1e6 * seconds / count:.0f} µs "
        f"a case, {result['bytes'] / 1e9:.2f} GB on disk, {memory:.2f} GB of memory, "
        f"{result['shards']} shards, {result['statuses']}"
    )
    return result


def _train(data: dict[str, Any]) -> str:
    seconds, memory, result = measure(f"train spectral --data {data['path']} --epochs {_EPOCHS}")
    history = json.loads((Path(result["path"]) / "card.json").read_text())["history"]
    epochs = ", ".join(f"{1e6 * e['seconds'] / data['splits']['train']:.1f}" for e in history)
    print(
        f"train on {data['count']:>9,}: {seconds:5.1f} s, {memory:.2f} GB of memory, "
        f"µs a case in each epoch: {epochs}"
    )
    return result["path"]


def _stream(model: str, count: int) -> None:
    write_cases(Path("cases.csv"), count)
    for command in (f"solve --grid {_SMALL_GRID}", f"predict {model} --tolerance none"):
        seconds, memory, _ = measure(f"{command} cases.csv --out out.parquet")
        print(f"{command.split()[0]} {count:>9,}: {seconds:5.1f} s, {memory:.2f} GB of memory")


def _no_work(info: ShardInfo, shard: int) -> ShardInfo:
    return info


def _driver(dataset: Dataset) -> None:
    """Tasks that only return a shard's entry, with the queue of a large cluster."""
    info = dataset.manifest["shards"][0]
    with ray_cluster(), mock.patch.object(ray, "cluster_resources", return_value={"CPU": _CORES}):
        list(map_unordered(_no_work, (info,), range(100)))
        started, processor = time.perf_counter(), time.process_time()
        count = sum(1 for _ in map_unordered(_no_work, (info,), range(_TASKS)))
        seconds, busy = time.perf_counter() - started, time.process_time() - processor
    print(
        f"driver: {count / seconds:,.0f} tasks a second, at {1e6 * busy / count:.0f} µs of CPU each"
    )
    started = time.perf_counter()
    size = len(json.dumps([info] * 100_000, indent=1))
    print(f"manifest of 100,000 shards: {size / 1e6:.0f} MB, {time.perf_counter() - started:.1f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["PSIFORGE_HOME"] = folder
        for space, count in (("iid", 100), ("iid", 10_000), ("iid", 100_000), ("ood", 10_000)):
            paper = _generate(space, count)
        for count in (110_000, 1_100_000):
            model = _train(_generate("iid", count, f"--grid {_SMALL_GRID}"))
        for count in (100_000, 1_000_000):
            _stream(model, count)
        _driver(Dataset.open(paper["path"]))


if __name__ == "__main__":
    main()
