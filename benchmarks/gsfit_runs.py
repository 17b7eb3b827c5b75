"""GSFit's side of benchmarks.reconstruction. It imports nothing of ours.

It calls GSFit's compiled solver itself, so none of GSFit's database readers and writers is loaded,
and nothing goes to MDSplus. It answers each line of JSON on its input with one on its output.
"""

import json
import os
import sys
import time
from typing import Any

import numpy as np

os.environ["RAYON_NUM_THREADS"] = "1"
import gsfit_rs as gs
from gsfit_rs.imas import equilibrium_paths

_GRID, _TIMES = (65, 129), np.array([0.0, 1.0])
# These are GSFit's own defaults: two terms in each profile, and its limits of the iteration.
_P_PRIME, _FF_PRIME = np.array([[0.0, 4.467344e-5]]), np.array([[0.0, 177.734375009]])
_NUMERICS = 100, 0, 1, 5e-6, False, 0.1


def _fit(value: float | None, sigma: float | None, unit: float = 1.0) -> dict[str, Any]:
    return {
        "fit_settings_comment": "",
        "fit_settings_expected_value": unit * (sigma or 1),
        "fit_settings_include": value is not None,
        "fit_settings_weight": 1.0,
        "time": _TIMES,
        "measured": np.full(2, unit * (value or 0)),
    }


def _coils(machine: dict[str, Any], currents: dict[str, float]) -> Any:
    """Each element is nine filaments, and each number of turns in a circuit is a coil."""
    coils, thirds = gs.Coils(), np.array([-1, 0, 1]) / 3
    across, up = np.repeat(thirds, 3), np.tile(thirds, 3)
    for name, circuit in machine["circuits"].items():
        R, Z, dR, dZ, turns, shear_R, shear_Z = (
            np.array(circuit.get(key, np.zeros(len(circuit["R"]))))[:, None]
            for key in ("R", "Z", "dR", "dZ", "turns", "shear_R", "shear_Z")
        )
        r, z = R + dR * across + shear_R * dZ * up, Z + dZ * up + shear_Z * dR * across
        for n, each in enumerate(np.unique(turns)):
            parts = [(part + 0 * r)[turns[:, 0] == each].ravel() for part in (r, z, dR / 3, dZ / 3)]
            coils.add_pf_coil(f"{name}_{n}", *parts, _TIMES, np.full(2, currents[name] * each / 9))
    return coils


def run(task: dict[str, Any]) -> dict[str, Any]:
    """Reconstruct one time. Building the Green's tables is not timed."""
    machine, values, sigma = task["machine"], task["values"], task["sigma"]
    coils, passives = _coils(machine, task["currents"]), gs.Passives()
    probes, loops, wall, tf = gs.BpProbes(), gs.FluxLoops(), gs.Wall(), gs.Tf()
    for each in machine["probes"]:
        name, angle = each["name"], np.radians(each["angle_deg"])
        probes.add_sensor(name, angle, each["R"], each["Z"], **_fit(values[name], sigma[name]))
    for each in machine["flux_loops"]:
        name = each["name"]
        loops.add_sensor(name, each["R"], each["Z"], **_fit(values[name], sigma[name], 2 * np.pi))
    wall.add_limiter_unit("limiter", *map(np.array, machine["limiter"].values()))
    R, Z, width, height = task["box"]
    tf.set_r0(R)
    tf.set_b_field_phi_vacuum_r(_TIMES, np.full(2, task["F_vacuum"]))
    plasma = gs.Plasma(
        *(*_GRID, R - width, R + width, Z - height, Z + height, np.linspace(0, 1, 100)),
        *(gs.EfitPolynomial(2, _P_PRIME), gs.EfitPolynomial(2, _FF_PRIME)),
        *(values["Ip"], R, Z, 0.6 * width, 1.5, *_NUMERICS, np.array([0.5])),
    )
    others = gs.RogowskiCoils(), gs.Isoflux(), gs.IsofluxBoundary(), gs.Pressure()
    sensors = probes, loops, *others, gs.StationaryPoint()
    for each in (plasma, *sensors):
        each.greens_with_coils(coils)
        each.greens_with_passives(passives)
    for each in sensors:
        each.greens_with_plasma(plasma)
    started = time.process_time()
    gs.solve_grad_shafranov(plasma, wall, tf, coils, passives, *sensors, gs.Dialoop())
    ms, found = 1e3 * (time.process_time() - started), equilibrium_paths.time_slice[0]
    outline, get = found.boundary.outline, plasma.equilibrium_ids.get
    return {"ms": ms, "boundary": [get(outline.r), get(outline.z)]}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The solver prints each time that it has done.
    for line in sys.stdin:
        print(
            json.dumps(run(json.loads(line)), default=np.ndarray.tolist), file=answers, flush=True
        )


if __name__ == "__main__":
    main()
