"""Whether TORAX loads our exports, and how near its q and its volumes come to ours.

python -m benchmarks.torax_check PYTHON FILE...

PYTHON is that of an environment that has TORAX. Each FILE is solved again, and exported as IMAS and
as G-EQDSK. TORAX reads the second by its defaults, then with its integrals round the contours
corrected, and then also with ten times as many surfaces.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import psiforge as pf

_RUNS = Path(__file__).with_name("torax_runs.py")


def _differences(eq: pf.Equilibrium, theirs: list[list[float]]) -> str:
    """Relative differences, on the surfaces that enclose the same toroidal flux."""
    flux, volume, q = np.array(theirs)
    rho = np.sqrt(flux / abs(eq.toroidal_flux))
    ours = eq.profiles(rho_tor=rho)
    errors = q / ours["q"] - 1
    worst = abs(errors).argmax()
    return (
        f"q {np.median(abs(errors)):.3%} in the median, {errors[worst]:+.2%} at ρ = "
        f"{rho[worst]:.2f}; volume {volume[-1] / ours['volume'][-1] - 1:+.3%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--grid", type=int, help="the G-EQDSK files' points each way")
    options = parser.parse_args()
    exports: dict[Path, tuple[str, pf.Equilibrium]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for n, file in enumerate(options.files):
            eq = pf.solve(pf.read_cases(file)[0])
            imas, geqdsk = Path(folder, f"{n}.nc"), Path(folder, f"{n}.geqdsk")
            eq.write_imas(imas)
            eq.write_geqdsk(geqdsk, grid=options.grid and (options.grid,) * 2, positive=True)
            exports |= dict.fromkeys((imas, geqdsk), (file.stem, eq))
        output = subprocess.check_output([options.python, _RUNS, *exports])
    results = json.loads(output.splitlines()[-1])
    for (name, eq), readings in zip(exports.values(), results, strict=True):
        for kind, theirs in readings.items():
            print(f"{name:24}{kind:20}{_differences(eq, theirs)}")


if __name__ == "__main__":
    main()
