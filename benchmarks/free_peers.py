"""Other public free-boundary solvers, set up for the references. Set-up is not timed.

Each `runs` gives a cold solve, a warm one from nearby currents, and an inverse solve. Both codes
hold Ip and the pressure on the axis, as the references did. They are charged CPU time,
since other work on the machine would lengthen their long solves more than our short ones.
"""

import contextlib
import json
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fclusterdata
from scipy.interpolate import RectBivariateSpline
from scipy.optimize import curve_fit

import psiforge as pf
from benchmarks.free_references import FAILED, Reference, Run


class FreeGsnke:
    """FreeGSNKE on 65 × 129 points at a tolerance of 1e-6, in a process of its own."""

    def __init__(self, python: str, first: Reference) -> None:
        script = Path(__file__).with_name("freegsnke_runs.py")
        self.process = subprocess.Popen(
            [python, "-P", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._send({"machine": first.case.machine.to_dict(), "R": first.R, "Z": first.Z})

    def runs(self, reference: Reference) -> dict[str, Run]:
        stored = reference.stored
        shape = stored["pprime"] / stored["pprime"][0]
        psi_norm = np.linspace(0, 1, len(shape))
        exponents, _ = curve_fit(lambda x, m, n: (1 - x**m) ** n, psi_norm, shape, (2, 1.5))
        self._send(
            {key: stored[key] for key in ("Ip", "F_vacuum", "pressure_axis")}
            | {"currents": dict(reference.case.currents), "exponents": exponents}
            | {"nearby": reference.nearby, "fixed": reference.fixed}
            | {"points": reference.target_points(), "x_points": reference.x_points}
        )
        assert self.process.stdout
        runs = {}
        for kind, run in json.loads(self.process.stdout.readline()).items():
            psi_at = RectBivariateSpline(reference.R, reference.Z, run["psi"]).ev
            runs[kind] = Run(run["ms"], psi_at, run["psi_boundary"]) if run["converged"] else FAILED
        return runs

    def _send(self, content: dict[str, Any]) -> None:
        print(json.dumps(content, default=np.ndarray.tolist), file=self.process.stdin, flush=True)


class TokaMaker:
    """Quadratic finite elements, with each block of turns as one rectangle.

    It is given the axis's place to start from, and holds its height with P6, or it would drift.
    """

    def __init__(self, machine: pf.Machine) -> None:
        from OpenFUSIONToolkit import OFT_env, TokaMaker
        from OpenFUSIONToolkit.TokaMaker.meshing import gs_Domain

        domain = gs_Domain()
        domain.define_region("air", 0.1, "boundary")
        domain.define_region("plasma", 0.03, "plasma")
        domain.add_polygon(machine.limiter.T.copy(), "plasma", parent_name="air")
        for name, circuit in machine.circuits.items():
            centres = np.c_[circuit.R, circuit.Z]
            blocks = fclusterdata(centres, 0.1, criterion="distance")
            for block in np.unique(blocks):
                chosen, label = blocks == block, f"{name}_{block}"
                turns = circuit.turns[chosen].sum()
                domain.define_region(label, 0.03, "coil", nTurns=turns, coil_set=name)
                # The rectangle has the centre and the second moments of the block.
                sides = np.sqrt(12 * centres[chosen].var(axis=0) + circuit.dR[0] ** 2)
                domain.add_rectangle(*centres[chosen].mean(axis=0), *sides, label, "air")
        self.solver = solver = TokaMaker.TokaMaker(OFT_env(nthreads=1))
        with contextlib.redirect_stdout(None):  # It warns of every short side of the limiter.
            solver.setup_mesh(*domain.build_mesh())
        solver.setup_regions(coil_dict=domain.get_coils())
        solver.settings.pm, solver.settings.maxits = False, 200
        solver.setup(order=2, F0=0.5)
        solver.set_coil_vsc({"P6": 1.0})
        self.solutions: list[Any] = []

    def runs(self, reference: Reference) -> dict[str, Run]:
        solver, stored = self.solver, reference.stored
        currents, psi_norm = dict(reference.case.currents), np.linspace(0, 1, len(stored["pprime"]))
        ffprime, pprime = (
            {"type": "linterp", "x": psi_norm[::5], "y": stored[key][::5] / stored[key][0]}
            for key in ("ffprime", "pprime")
        )
        solver.set_profiles(ffp_prof=ffprime, pp_prof=pprime)
        targets = {"Ip": float(stored["Ip"]), "pax": float(stored["pressure_axis"])}
        solver.set_targets(**targets, Z0=float(stored["axis"][1]))
        solver.set_isoflux_constraints(None)
        solver.set_saddle_constraints(None)
        runs = {"cold": self._solve(currents, stored["axis"])}
        self._solve(reference.nearby, stored["axis"])
        runs["warm"] = self._solve(currents)
        solver.set_targets(**targets)
        solver.set_isoflux_constraints(reference.target_points().T.copy())
        solver.set_saddle_constraints(reference.x_points if len(reference.x_points) else None)
        fixed = reference.fixed
        terms = [
            solver.coil_reg_term({name: 1}, fixed.get(name, 0), 1 if name in fixed else 1e-2)
            for name in currents
        ]
        solver.set_coil_reg(reg_terms=[*terms, solver.coil_reg_term({"#VSC": 1}, weight=1e2)])
        return runs | {"inverse": self._solve(dict.fromkeys(currents, 0.0), stored["axis"])}

    def _solve(self, currents: dict[str, float], axis: Any = None) -> Run:
        """From a first guess round that axis, or else from the last solution."""
        solver = self.solver
        solver.set_coil_currents(currents)
        started = time.process_time()
        try:
            if axis is not None:
                solver.init_psi(*axis, 0.45, 1.8, 0.2)
            solver.solve()
        except ValueError:
            return FAILED
        ms = 1e3 * (time.process_time() - started)
        self.solutions.append(solver.copy_eq())  # An interpolant does not keep its own alive.
        field = self.solutions[-1].get_field_eval("psi")
        psi_at = np.vectorize(lambda R, Z: field.eval(np.array([R, Z]))[0])
        return Run(ms, psi_at, solver.psi_bounds[0])
