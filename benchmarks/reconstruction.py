"""Reconstruction beside EFIT's answers and GSFit's speed, and how often its error bars hold.

python -m benchmarks.reconstruction --data FOLDER [--gsfit PYTHON] [--made-up COUNT]

FOLDER has a folder for each machine, with its mhdin.dat and EFIT's k-, g- and m-files. PYTHON is
that of an environment with benchmarks/requirements-gsfit.txt. Times are CPU times on one core.
"""

import argparse
import json
import subprocess
from copy import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import netcdf_file

import psiforge as pf
from benchmarks.timing import cpu_seconds
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.plasma_errors import boundary_distance

_REPEATS = 50
_NOISE_LEVELS = (0.1, 0.3, 1.0)  # of the default standard deviations


def _gsfit(python: str, eq: pf.Reconstruction) -> tuple[float, np.ndarray]:
    """Its time [ms] and boundary. It does not fit the coils, so it is given our fitted currents."""
    given, machine = eq.measurements, eq.case.machine
    task = {
        key: dict(zip(given.names, np.where(np.isnan(row), None, row).tolist(), strict=True))  # type: ignore[call-overload]
        for key, row in (("values", given.values), ("sigma", given.standard_deviations))
    }
    task |= {"machine": machine.to_dict(), "currents": dict(eq.case.currents)}
    text = json.dumps(task | {"box": machine.box, "F_vacuum": given.F_vacuum})
    command = [python, "-P", str(Path(__file__).with_name("gsfit_runs.py"))]
    answer = json.loads(
        subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    )
    return answer["ms"], np.array(answer["boundary"])


def against_efit(folder: Path, gsfit: str | None) -> None:
    files = sorted(folder.glob("k*"))
    machine = pf.read_machine(folder / "mhdin.dat", limiter=next(folder.glob("g*")))
    slices = [pf.read_measurements(file, machine) for file in files]
    for n, (file, given) in enumerate(zip(files, slices, strict=True)):
        assert isinstance(given, pf.Measurements)
        eq, theirs = pf.reconstruct(given), pf.read_geqdsk(folder / f"g{file.name[1:]}")
        assert isinstance(eq, pf.Reconstruction)
        with netcdf_file(folder / f"m{file.name[1:]}", mmap=False) as fit:
            chi_squared = fit.variables["cchisq"].data[0, -1]
        edge = np.array(theirs.boundary.points())
        axis = np.hypot(eq.R_axis - theirs.R_axis, eq.Z_axis - theirs.Z_axis)
        cold, warm = (
            1e3 * cpu_seconds(partial(pf.reconstruct, given, start), _REPEATS)
            for start in (None, pf.reconstruct(slices[n - 1 if n else 1]))
        )
        print(
            f"{file.name}: boundary {1e3 * boundary_distance(eq.boundary.points(), edge):.2f} mm, "
            f"axis {1e3 * axis:.2f} mm, χ² {eq.chi_squared:.1f} (EFIT {chi_squared:.1f}), "
            f"{cold:.2f} ms, and {warm:.2f} ms from the next slice"
        )
        plain = pf.reconstruct(replace(given, sigma=None, settings=pf.FitSettings()))
        miss = 1e3 * boundary_distance(plain.boundary.points(), edge)
        print(f"  With our defaults: boundary {miss:.1f} mm, and dropped {plain.dropped}")
        if gsfit and folder.name == "diiid":
            ms, outline = _gsfit(gsfit, eq)
            miss = 1e3 * boundary_distance(outline, edge)
            print(f"  GSFit: boundary {miss:.1f} mm, {ms:.0f} ms, or {ms / cold:.0f} times ours")


def _figures(eq: pf.FreeBoundaryEquilibrium) -> np.ndarray:
    return np.array([eq.R_axis, eq.Z_axis, eq.beta_p, eq.li1, eq.li3, eq.q(0.95)])


def coverage(count: int) -> None:
    """Made-up plasmas of the example machine, with Gaussian noise of a known size."""
    machine, random, scores = pf.Machine.example(), np.random.default_rng(0), []
    solved = pf.solve_many(Space.of_machine(machine, {"F_vacuum": 3.4}).draw(count, 2024))
    for n, truth in enumerate(solved[solved.ok]):
        assert isinstance(truth, pf.FreeBoundaryEquilibrium)
        exact = truth.signals()
        sigma = _NOISE_LEVELS[n % len(_NOISE_LEVELS)] * exact.standard_deviations
        noisy = pf.MeasurementSeries(
            machine, random.normal([exact.values], sigma), sigma, None, 3.4
        )
        if isinstance(eq := pf.reconstruct(noisy[0]), pf.Reconstruction):
            scores.append(abs(_figures(eq) - _figures(truth)) / list(eq.error_bars.values()))
            names = list(eq.error_bars)
    print(f"{len(scores)} of {solved.ok.sum()} made-up plasmas were reconstructed. Within")
    for bars in (1, 2):
        shares = zip(names, np.mean(np.array(scores) < bars, axis=0), strict=True)
        print(f"  {bars} σ:", ", ".join(f"{name} {share:.0%}" for name, share in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--gsfit")
    parser.add_argument("--made-up", type=int, default=0)
    options = parser.parse_args()
    for machine in sorted(options.data.glob("*/mhdin.dat")) if options.data else ():
        against_efit(machine.parent, options.gsfit)
    if options.made_up:
        coverage(options.made_up)


if __name__ == "__main__":
    main()
