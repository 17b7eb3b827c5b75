"""Time each feature through Python, the command line and a Ray job, on one case and on many."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np

import psiforge as pf
from benchmarks.servers import RAY, ray_head
from benchmarks.truth import fresh_cases
from factory.equilibrium.limits import PARAMETERS

_MANY = 10_000
_TRAIN = "train spectral --epochs 50"


def command(line: str, cluster: dict[str, str] | None = None) -> None:
    """With a cluster's environment, submit the command to it as a job."""
    program = (
        [RAY, "job", "submit", "--", "psiforge"] if cluster else [sys.executable, "-m", "psiforge"]
    )
    started = time.perf_counter()
    subprocess.run([*program, *line.split()], check=True, capture_output=True, env=cluster)
    print(f"{time.perf_counter() - started:9.2f} s   {'job: ' if cluster else ''}psiforge {line}")


def call(label: str, function: Callable[[], object], cases: int = 1) -> None:
    seconds = np.median(timeit.repeat(function, number=1, repeat=max(1000 // cases, 3)))
    print(f"{1e3 * seconds / cases:9.3f} ms  {label}")


def x_point_case() -> pf.Case:
    angle = np.linspace(0, 2 * np.pi, 120)
    R = 1.7 + 0.6 * np.sin(angle + 0.3 * np.cos(angle))
    Z = 2.2 * np.sin(angle / 2) - 1.2
    psi_norm = np.linspace(0, 1, 129)
    pedestal = np.exp(-(((psi_norm - 0.95) / 0.04) ** 2))
    profiles = pf.TabulatedProfiles(2e5 * (1 - psi_norm + pedestal), 0.5 * (1 - psi_norm) ** 2)
    return pf.Case(pf.PointBoundary(R, Z), profiles, Ip=1.2e6)


def main() -> None:
    cases = fresh_cases("iid", _MANY, 5)
    parameters, case = cases.columns(PARAMETERS), cases[0]
    for points in (33, 101, 513):
        call(f"solve, {points} x {points}", partial(pf.solve, case, (points, points)))
    call("solve, X-point and pedestal", partial(pf.solve, x_point_case()))
    for space in ("iid", "ood"):
        many = fresh_cases(space, _MANY, 5)
        for threads in (1, 2):
            call(
                f"solve_many, {space}, {threads} threads",
                partial(pf.solve_many, many, threads=threads),
                _MANY,
            )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["PSIFORGE_HOME"] = folder
        for name, rows in (("one", parameters[:1]), ("many", parameters)):
            np.savetxt(
                Path(f"{name}.csv"), rows, delimiter=",", header=",".join(PARAMETERS), comments=""
            )
        command("--help")
        command("generate iid --count 10000 --out data")
        for workers in (1, 2):
            command(f"{_TRAIN} --data data --workers {workers} --out model{workers}")
        command("evaluate model2 --data data")
        command("compare model2 --data data")
        for target in ("onnx", "torchscript", "tensorrt"):
            command(f"deploy model2 --target {target} --out {target}")
        model = pf.load("onnx")
        assert model.predict(case).psi_axis  # compiles the interpolant, which is not to be timed
        for name, loaded in (("trained", model), ("shipped", pf.load())):
            call(f"{name} model.predict_many", partial(loaded.predict_many, parameters), _MANY)
            call(f"{name} model.flux, many", partial(loaded.flux, parameters), _MANY)
        call("pf.load()", pf.load)
        for name in ("one", "many"):
            command(f"solve {name}.csv --out out.parquet")
            command(f"predict onnx {name}.csv --out out.parquet")
        with ray_head() as cluster:
            for count in (100, _MANY):
                command(f"generate iid --count {count} --out {folder}/job{count}", cluster)
            command(f"{_TRAIN} --data {folder}/data --out {folder}/job-model", cluster)
            command(f"deploy {folder}/model2 --target tensorrt --out {folder}/job-engine", cluster)
            command(f"compare {folder}/model2 --data {folder}/data", cluster)


if __name__ == "__main__":
    main()
