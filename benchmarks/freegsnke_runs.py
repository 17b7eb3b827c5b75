"""FreeGSNKE's side of benchmarks.free_boundary. It imports nothing of ours, and reads no pickle.

FreeGSNKE needs an older numpy than psiforge does, so this runs in an environment of its own. It
answers each line of JSON on its input with one on its output; the first line is the machine.
"""

import contextlib
import json
import sys
import time
from typing import Any

import numpy as np
from freegsnke import GSstaticsolver, build_machine, equilibrium_update, inverse, jtor_update

_TOLERANCE, _REPEATS = 1e-6, 3


class FreeGsnke:
    def __init__(self, machine: dict[str, Any], R: list[float], Z: list[float]) -> None:
        wall = [{"R": r, "Z": z} for r, z in zip(*machine["limiter"].values(), strict=True)]
        coils = {name: _windings(circuit) for name, circuit in machine["circuits"].items()}
        self.tokamak = build_machine.tokamak(coils, limiter_data=wall, wall_data=wall)
        box = {"Rmin": R[0], "Rmax": R[-1], "Zmin": Z[0], "Zmax": Z[-1]}
        self.eq = equilibrium_update.Equilibrium(tokamak=self.tokamak, **box, nx=len(R), ny=len(Z))
        self.solver = GSstaticsolver.NKGSsolver(self.eq)
        self.guess = self.eq.plasma_psi.copy()

    def run(self, task: dict[str, Any]) -> dict[str, Any]:
        """Solve a case from its own first guess, and from the solution for nearby currents."""
        nearby = self._solve(task, task["nearby"], self.guess)["plasma_psi"]
        runs = {
            "cold": [self._solve(task, task["currents"], self.guess) for _ in range(_REPEATS)],
            "warm": [self._solve(task, task["currents"], nearby) for _ in range(_REPEATS)],
        }
        # The solenoid is held, and the other coils start from no current.
        currents = dict.fromkeys(task["currents"], 0.0) | task["fixed"]
        for name in currents:
            self.tokamak[name].control = name not in task["fixed"]
        shape = inverse.Inverse_optimizer(
            isoflux_set=np.array([task["points"]]),
            null_points=np.transpose(task["x_points"]).tolist() or None,
        )
        runs["inverse"] = [self._solve(task, currents, self.guess, shape)]
        return {kind: _median(repeats) for kind, repeats in runs.items()}

    def _solve(
        self, task: dict[str, Any], currents: dict[str, float], start: Any, shape: Any = None
    ) -> dict[str, Any]:
        eq = self.eq
        for name, current in currents.items():
            self.tokamak.set_coil_current(name, current)
        eq.plasma_psi, eq.solved = start.copy(), False
        profiles = jtor_update.ConstrainPaxisIp(
            eq, task["pressure_axis"], task["Ip"], task["F_vacuum"], *task["exponents"]
        )
        free = [name for name in currents if name not in task["fixed"]]
        # With its default of 1e-9 for all, or with P6 as free as the rest, it misses by far more.
        weights = np.array([1e-6 if name == "P6" else 1e-12 for name in free])
        started = time.process_time()
        self.solver.solve(eq, profiles, shape, _TOLERANCE, l2_reg=weights, suppress=True)
        ms = 1e3 * (time.process_time() - started)
        flux = {"psi": eq.psi(), "psi_boundary": eq.psi_bndry, "plasma_psi": eq.plasma_psi.copy()}
        return {"ms": ms, "converged": bool(self.solver.relative_change <= _TOLERANCE)} | flux


def _median(runs: list[dict[str, Any]]) -> dict[str, Any]:
    return sorted(runs, key=lambda run: run["ms"])[len(runs) // 2]


def _windings(circuit: dict[str, list[float]]) -> dict[str, Any]:
    """A circuit's elements, in one group for each number of turns."""
    R, Z, turns = (np.array(circuit[key]) for key in ("R", "Z", "turns"))
    common = {"dR": circuit["dR"][0], "dZ": circuit["dZ"][0], "resistivity": 1.55e-8}
    return {
        str(n): {"R": R[turns == each].tolist(), "Z": Z[turns == each].tolist()}
        | common
        | {"polarity": np.sign(each), "multiplier": abs(each)}
        for n, each in enumerate(np.unique(turns))
    }


def main() -> None:
    answers = sys.stdout
    with contextlib.redirect_stdout(None):  # It reports every step of building a machine.
        peer = FreeGsnke(**json.loads(sys.stdin.readline()))
        for line in sys.stdin:
            result = peer.run(json.loads(line))
            print(json.dumps(result, default=np.ndarray.tolist), file=answers, flush=True)


if __name__ == "__main__":
    main()
