"""Each command through Python, the command line and a Ray job, on small and large inputs."""

import argparse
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
from benchmarks.servers import ray_head
from psiforge.cli import main as in_this_process

_STUDY = """
architectures = "spectral"
trials = 2
samples = 60_000
data = "data"
ood = "data"
"""


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _start_up(folder: Path) -> None:
    def run(code: str, **environment: str) -> float:
        command = [sys.executable, "-c", code]
        return _seconds(partial(subprocess.run, command, check=True, env=os.environ | environment))

    first = "import psiforge as pf; pf.solve(pf.read_cases('1.csv')[0])"
    print(f"python alone {run(''):.2f} s, import psiforge {run('import psiforge'):.2f} s")
    print(f"the first solve ever: {run(first, NUMBA_CACHE_DIR=str(folder / 'cache')):.1f} s")


def _lines(folder: Path, files: list[Path]) -> list[str]:
    """Each writes to OUT, or to the workspace."""
    data, model = f"--data {folder}/data", folder / "model"
    lines = [
        f"{command} {folder}/{count}.csv --out OUT.parquet"
        for count in (1, 1_000, 100_000)
        for command in ("solve", "predict wide")
    ]
    lines += [f"generate iid --count {count} --seed 7" for count in (1, 1_000, 100_000)]
    lines += ["generate ood --count 1000 --seed 7 --grid 256x256"]
    lines += [f"train spectral {data} --epochs 50", f"evaluate {model} {data}"]
    lines += [f"deploy {model} --target {each}" for each in ("onnx", "torchscript", "tensorrt")]
    lines += [f"compare {model} wide {data}", f"tune {folder}/study.toml"]
    if files:
        names = [shlex.quote(str(file)) for file in files]
        lines += [f"solve {names[0]} --out OUT.geqdsk", f"validate {' '.join(names)}"]
    return lines


def _in_python(line: str) -> None:
    with open(os.devnull, "w") as silence, redirect_stderr(silence), redirect_stdout(silence):
        if in_this_process(shlex.split(line)):
            raise RuntimeError(line)


def _in_new_workspace(line: str, home: Path, run: Callable[[str], float]) -> float:
    seconds = run(line.replace("OUT", str(home / "out")))
    shutil.rmtree(home, ignore_errors=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="G-EQDSK files of real machines")
    files = [file.absolute() for file in parser.parse_args().files]
    with tempfile.TemporaryDirectory() as name, chdir(name):
        folder, home = Path(name), Path(name) / "home"
        os.environ["PSIFORGE_HOME"] = str(home)
        for count in (1, 1_000, 100_000):
            write_cases(folder / f"{count}.csv", count)
        (folder / "study.toml").write_text(_STUDY)
        _start_up(folder)
        pf.train("spectral", pf.generate("iid", 10_000, out="data"), "model", epochs=10)
        started = time.perf_counter()
        with pf.ui():
            print(f"ui, until it serves: {time.perf_counter() - started:.1f} s")
        lines, columns = _lines(folder, files), []
        for run in (lambda line: _seconds(partial(_in_python, line)), lambda x: measure(x).seconds):
            columns.append([_in_new_workspace(line, home, run) for line in lines])
        with ray_head() as cluster:
            as_job = partial(measure, cluster=cluster)
            columns.append([_in_new_workspace(x, home, lambda x: as_job(x).seconds) for x in lines])
            print(
                f"--help: {measure('--help').seconds:.2f} s; a job {as_job('--help').seconds:.1f} s"
            )
    print(f"{'seconds':64}{'Python':>8}{'command':>8}{'job':>8}")
    for line, *seconds in zip(lines, *columns, strict=True):
        print(f"{line.replace(f'{folder}/', ''):64.63}" + "".join(f"{s:8.2f}" for s in seconds))


if __name__ == "__main__":
    main()
