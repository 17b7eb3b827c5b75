"""The cases and the tolerances on which outputs are checked. Reading this imports no torch."""

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._src.deploy.format.reference_outputs import TOLERANCES
from psiforge._src.deploy.outputs.selection import JACOBIAN
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.surrogates.inputs.spec import InputSpec

_DERIVED, _DERIVATIVES = 1e-4, 1e-2  # a search and a difference each magnify ψ's rounding
_CYLINDRICAL_Q = 6  # about; a weak field would leave a plasma of high pressure with none


def tolerance_of(name: str) -> float:
    """Of an output's relative L2 difference from torch's."""
    if name == "psi":
        return TOLERANCES["float32"]
    return _DERIVATIVES if name.endswith(JACOBIAN.format("")) else _DERIVED


def with_usual_field(spec: InputSpec, rows: Floats) -> Floats:
    """The rows with a last column of B0 [T], or for a machine of F_vacuum [T m]."""
    column = dict(zip(spec.inputs, rows.T, strict=True))
    machine, current = spec.machine, np.fmax(abs(column["Ip"]), 1e5)
    R, a = (machine.box.R, machine.box.half_width) if machine else (column["R0"], column["a"])
    B0 = _CYLINDRICAL_Q * MU0 * current * R / (2 * np.pi * a * a)
    return np.c_[rows, B0 * R if machine else B0].astype(np.float32)
