"""Conductors that carry one current."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.machine.elements import element_response
from psiforge._src.factory.machine.values import lengths, numbers, table

_STEEPEST = 1000.0


@dataclass(frozen=True, eq=False)
class Circuit:
    """Elements in series: rectangles, parallelograms, or thin loops where dR and dZ are 0."""

    R: Doubles  # of each element's centre [m]
    Z: Doubles
    dR: Doubles  # the extent along R of its top and its bottom [m]
    dZ: Doubles  # the extent along Z of its sides [m]
    turns: Doubles  # negative where the current runs backwards
    shear_Z: Doubles  # dZ/dR of its top and its bottom
    shear_R: Doubles  # dR/dZ of its sides
    limits: tuple[float, float] | None  # the least and the greatest current [A a turn]

    @classmethod
    def from_dict(cls, content: Any) -> Self:
        """Check a circuit of a machine file, in which one number may stand for every element's."""
        given = table(content, [field.name for field in fields(cls)], ("R", "Z"))
        count = max(len(numbers(key, given[key])) for key in ("R", "Z"))
        if count == 0:
            raise InputError("It has no elements. Give it some, or leave it out.")
        circuit = cls(
            R=lengths("R", given["R"], count),
            Z=lengths("Z", given["Z"], count, signed=True),
            dR=lengths("dR", given.get("dR", 0), count),
            dZ=lengths("dZ", given.get("dZ", 0), count),
            turns=numbers("turns", given.get("turns", 1), count),
            shear_Z=numbers("shear_Z", given.get("shear_Z", 0), count),
            shear_R=numbers("shear_R", given.get("shear_R", 0), count),
            limits=_checked_limits(given.get("limits")),
        )
        if (shear := max(abs(circuit.shear_Z).max(), abs(circuit.shear_R).max())) > _STEEPEST:
            raise InputError(f"A shear of {shear:g} is beyond the limit of {_STEEPEST:g}.")
        if (inner := circuit.corners.real.min()) < 0 or circuit.R.min() == 0:
            raise InputError(
                f"An element reaches R = {inner:g} m, and must lie at R > 0. "
                "R is its centre and dR its whole width, both in metres."
            )
        return circuit

    def to_dict(self) -> dict[str, Any]:
        shears = [key for key in ("shear_Z", "shear_R") if getattr(self, key).any()]
        keys = ["R", "Z", "dR", "dZ", "turns", *shears]
        content = {key: getattr(self, key).tolist() for key in keys}
        return content | ({"limits": list(self.limits)} if self.limits else {})

    @property
    def corners(self) -> np.ndarray:
        """R + i Z [m] of each element's four corners, anticlockwise."""
        centres, across, up = (each[:, None] for each in self._parallelograms())
        return centres + across * [-0.5, 0.5, 0.5, -0.5] + up * [-0.5, -0.5, 0.5, 0.5]

    def response(self, R: Doubles, Z: Doubles) -> Doubles:
        """ψ [Wb/rad], B_R and B_Z [T] at vectors of points [m], for 1 A a turn."""
        return element_response(R, Z, *self._parallelograms(), self.turns.copy())

    def _parallelograms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (
            self.R + 1j * self.Z,
            self.dR * (1 + 1j * self.shear_Z),
            self.dZ * (self.shear_R + 1j),
        )


def _checked_limits(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    ends = numbers("limits", given).tolist()
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InputError(
            f"limits = {given!r:.60} must be the least and the greatest current in amperes a "
            "turn, such as [-5000, 5000]."
        )
    return ends[0], ends[1]
