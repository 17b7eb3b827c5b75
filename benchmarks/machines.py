"""Real G-EQDSK files: our solver beside TokaMaker. It needs the peers' environment.

python -m benchmarks.machines FILE...
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import psiforge as pf
from benchmarks.peers import TokaMaker
from benchmarks.truth import Probe
from psiforge._src.deploy.runtimes.latency import latency

_SECONDS = 0.2


def _against_tokamaker(files: list[Path]) -> None:
    """Errors are against psiforge at a tolerance of 2e-5."""
    peer, rows = TokaMaker(), []
    for file in files:
        case = pf.read_geqdsk(file).case
        case = replace(case, Ip=abs(case.Ip))  # it takes no other sign
        probe, solve = Probe(case, pf.solve(case, tolerance=2e-5).psi_at), peer.prepare(case)
        started, error, ended = time.perf_counter(), solve(), time.perf_counter()
        ours = latency(partial(pf.solve, case), _SECONDS)["median_us"] / 1e3
        errors = probe.error_on_grid(pf.solve(case).psi), error(probe)
        rows.append([ours, errors[0], 1e3 * (ended - started), errors[1]])
    summary = "psiforge {:.2f} ms, error {:.1e}; TokaMaker {:.0f} ms, error {:.1e}, in the median."
    print(summary.format(*np.nanmedian(rows, 0)), f"It failed on {np.isnan(rows).sum()}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    _against_tokamaker(parser.parse_args().files)


if __name__ == "__main__":
    main()
