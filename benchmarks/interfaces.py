"""Each command through Python, the command line and a Ray job, on small and large inputs."""

import argparse
import io
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import psiforge as pf
from benchmarks.commands import measure, write_cases
from benchmarks.pedestals import h_modes
from benchmarks.servers import ray_head
from benchmarks.timing import wall_seconds
from psiforge._base.processes.privacy import environment
from psiforge._base.storage.workspace import workspace
from psiforge.cli.main import main as in_this_process

_COUNTS, _FILES = [1, 1_000, 100_000], 100
_STUDY = """
architectures = "spectral"
trials = 2
samples = 60_000
data = "data"
ood = "data"
"""


def _start_up(folder: Path) -> None:
    def run(code: str, **settings: str) -> float:
        command = [sys.executable, "-c", code]
        return wall_seconds(partial(subprocess.run, command, check=True, env=os.environ | settings))

    first = "import psiforge as pf; pf.solve(pf.read_cases('1.csv')[0])"
    print(f"python alone {run(''):.2f} s, import psiforge {run('import psiforge'):.2f} s")
    print(f"the first solve ever: {run(first, NUMBA_CACHE_DIR=str(folder / 'cache')):.1f} s")


def _paper_jobs(folder: Path, files: list[Path], counts: list[int]) -> list[str]:
    """The paper's family, from a table of cases to a study."""
    write_cases(folder / "1.csv", 1)
    (folder / "study.toml").write_text(_STUDY)
    _start_up(folder)
    pf.train("spectral", pf.generate("iid", 10_000, out="data"), "model", epochs=10)
    started = time.perf_counter()
    with pf.ui():
        print(f"ui, until it serves: {time.perf_counter() - started:.1f} s")
    data, model = f"--data {folder}/data", folder / "model"
    lines = [f"generate iid --count {count} --seed 7" for count in counts]
    lines += ["generate ood --count 1000 --seed 7 --grid 256x256"]
    lines += [f"train spectral {data} --epochs 50", f"evaluate {model} {data}"]
    lines += [f"deploy {model} --target {each}" for each in ("onnx", "torchscript", "tensorrt")]
    return [*lines, f"compare {model} wide {data}", f"tune {folder}/study.toml"]


def _table_jobs(folder: Path, files: list[Path], counts: list[int]) -> list[str]:
    """Tables of cases, into tables of scalars or of flux maps."""
    for count in counts:
        write_cases(folder / f"{count}.csv", count)
    lines = [
        f"{command} {folder}/{count}.csv --out OUT.{output}"
        for command in ("solve", "predict wide")
        for output in ("csv", "parquet", "parquet --no-scalars")
        for count in counts
    ]
    for line in lines[:: len(counts)]:
        _in_python(line)  # This imports the libraries, and loads the kernels.
    outputs = ("import --out OUT.csv", "solve --out OUT.csv", "solve --out OUT.nc") if files else ()
    return lines + [f"{each} {shlex.join(map(str, files))}" for each in outputs]


def _file_jobs(folder: Path, files: list[Path], counts: list[int]) -> list[str]:
    """G-EQDSK and IMAS files of made-up H-modes, and the real ones that were given."""
    equilibria = [pf.solve(case) for case in h_modes(_FILES, 8191)]
    for n, eq in enumerate(equilibria):
        eq.write_geqdsk(folder / f"shots/g{n:06}.01000")
    pf.write_imas(folder / "shot.nc", equilibria, [0.1 * n for n in range(_FILES)])
    one, shots, shot = folder / "shots/g000001.01000", folder / "shots", folder / "shot.nc"
    lines = [f"solve {one} --out OUT.geqdsk", f"solve {one} --out OUT.nc"]
    lines += [f"solve {each} --out OUT.csv" for each in (shots, shot)]
    lines += [f"predict any-shape {shots} --out OUT.csv", f"import {shots} --out OUT"]
    if files:
        lines += [f"validate {shlex.join(map(str, files))}"]
    return lines


def _machine_jobs(folder: Path, files: list[Path], counts: list[int]) -> list[str]:
    """The example machine's datasets and reconstructions, and models in C."""
    discharge = Path(__file__).parents[1] / "examples/discharge.py"
    subprocess.run([sys.executable, discharge, folder / "discharge.csv"], check=True)
    rows = (folder / "discharge.csv").read_text().splitlines()
    (folder / "slice.csv").write_text("\n".join(rows[:2]))
    lines = [f"generate example --count {count} --seed 7" for count in (1, 10_000)]
    for signals in ("slice.csv", "discharge.csv", "discharge.csv --no-error-bars"):
        lines += [f"reconstruct {folder}/{signals} --machine example --out OUT.csv"]
    return lines + [f"deploy wide --target c --outputs {each}" for each in ("psi", "q95,li3")]


# Each makes its inputs, and gives commands that write to OUT or to the workspace.
_JOBS = {"tables": _table_jobs, "files": _file_jobs, "machine": _machine_jobs, "paper": _paper_jobs}


def _in_python(line: str) -> float:
    """Once all is imported. MLflow remembers a database, so each call needs another."""
    log = io.StringIO()
    with tempfile.TemporaryDirectory() as home, environment({"PSIFORGE_HOME": home}):
        started = time.perf_counter()
        with redirect_stderr(log), redirect_stdout(log):
            if in_this_process(shlex.split(line.replace("OUT", f"{home}/out"))):
                raise RuntimeError(log.getvalue())
        return time.perf_counter() - started


def _as_command(line: str, cluster: dict[str, str] | None = None) -> float:
    seconds = measure(line.replace("OUT", str(workspace() / "out")), cluster).seconds
    shutil.rmtree(workspace(), ignore_errors=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="G-EQDSK files of real machines")
    parser.add_argument("--jobs", nargs="+", choices=_JOBS, default=list(_JOBS))
    parser.add_argument("--counts", nargs="+", type=int, default=_COUNTS, help="of a table's cases")
    parser.add_argument("--no-ray", action="store_true", help="leave the Ray jobs out")
    options = parser.parse_args()
    files = [file.absolute() for file in options.files]
    with tempfile.TemporaryDirectory() as name, chdir(folder := Path(name)):
        os.environ["PSIFORGE_HOME"] = str(folder / "home")
        lines = [
            line for kind in options.jobs for line in _JOBS[kind](folder, files, options.counts)
        ]
        _column("Python", lines, _in_python)
        _column("Command line", ["--help", *lines], _as_command)
        if options.no_ray:
            return
        with ray_head() as cluster:
            _column("Ray job", ["--help", *lines], partial(_as_command, cluster=cluster))


def _column(interface: str, lines: list[str], run: Callable[[str], float]) -> None:
    """Print each line's time, and the CPU time that this process and its children spent on it."""
    for line in lines:
        before, seconds = os.times(), run(line)
        busy, shown = sum(os.times()[:4]) - sum(before[:4]), line.replace(f"{Path.cwd()}/", "")
        print(f"{interface:13}{seconds:7.2f} s {busy:7.2f} s of CPU  {shown:.70}", flush=True)


if __name__ == "__main__":
    main()
