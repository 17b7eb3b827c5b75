"""Real G-EQDSK files: our solver beside TokaMaker, and what TORAX makes of our exports.

python -m benchmarks.machines FILE... (--torax PYTHON | --tokamaker)
"""

import argparse
import json
import subprocess
import tempfile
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
_TORAX = """
import json, sys
from torax._src.geometry.eqdsk import EQDSKConfig
config = EQDSKConfig(geometry_directory=sys.argv[1], geometry_file="x.geqdsk", cocos=1)
geo = config.build_geometry()
columns = geo.Phi_face, geo.volume_face, geo.psi_from_Ip_face
print(json.dumps([[float(x) for x in column] for column in columns]))
"""


def _against_torax(file: Path, python: str) -> str:
    """Relative differences; in q, on the surfaces that enclose the same toroidal flux."""
    eq = pf.solve(pf.read_geqdsk(file).case)
    with tempfile.TemporaryDirectory() as folder:
        eq.write_geqdsk(Path(folder) / "x.geqdsk", positive=True)
        output = subprocess.check_output([python, "-c", _TORAX, folder], stderr=subprocess.DEVNULL)
    flux, volume, psi = np.array(json.loads(output.splitlines()[-1]))
    rho = np.sqrt(flux / abs(eq.toroidal_flux))
    excess = volume[-1] / eq.profiles(0.99)["volume"] - 1  # its last surface
    # TORAX's q is dΦ/dψ, with the ψ that it integrates from the file's current.
    q = np.diff(flux) / np.diff(psi) / eq.q(rho_tor=(rho[1:] + rho[:-1]) / 2) - 1
    return f"volume {excess:+.3%}; q {np.median(abs(q)):.3%} median, {abs(q).max():.2%} worst"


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
    peer = parser.add_mutually_exclusive_group(required=True)
    peer.add_argument("--torax", help="the Python of an environment that has TORAX")
    peer.add_argument("--tokamaker", action="store_true", help="needs the peers' environment")
    options = parser.parse_args()
    if options.tokamaker:
        _against_tokamaker(options.files)
    for file in options.files if options.torax else ():
        print(f"{file.stem}: {_against_torax(file, options.torax)}")


if __name__ == "__main__":
    main()
