"""Real machines and their equilibria, from a folder that is not part of this project."""

import json
from functools import cache

import numpy as np

import psiforge as pf
from psiforge._src.factory.io.machines.shapes import as_circuit, polygon


@cache
def tokamaker_diiid(shared):
    """DIII-D as TokaMaker's example has it, and the currents [A a turn] of shot 192185."""
    folder = shared / "free_boundary" / "diiid"
    geometry = json.loads((folder / "DIIID_geom.json").read_text())
    circuits = {
        name: as_circuit(
            [
                polygon(np.array(part["pts"]) @ [1, 1j]) | {"turns": part["nturns"]}
                for part in (parts if isinstance(parts, list) else [parts])
            ]
        )
        for name, parts in geometry["coils"].items()
    }
    R, Z = np.transpose(geometry["limiter"])
    machine = pf.Machine(circuits, {"R": R, "Z": Z}, name="diiid")
    return machine, json.loads((folder / "coil_currents.json").read_text())
