"""The outputs that a user may ask for. Reading this imports no part of the compiler."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_choice
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._src.factory.io.point_files import checked_points, read_points
from psiforge._src.surrogates.inputs.spec import InputSpec

JACOBIAN = "{}_jacobian"


class Output(NamedTuple):
    unit: str
    meaning: str


SCALARS = {
    "q95": Output("1", "The safety factor at 95% of the flux."),
    "q_axis": Output("1", "The safety factor on the axis."),
    "li3": Output("1", "The internal inductance l_i(3)."),
    "beta_p": Output("1", "The poloidal beta."),
    "beta_N": Output("% m T/MA", "The normalised beta."),
    "stored_energy": Output("J", "The thermal energy."),
    "volume": Output("m^3", "The plasma's volume."),
}
AT_POINTS = {
    "psi_at": Output("Wb/rad", "The flux at each fixed point."),
    "B_R": Output("T", "The radial field at each fixed point."),
    "B_Z": Output("T", "The vertical field at each fixed point."),
}
OUTPUTS = {
    "psi": Output("Wb/rad", "The flux map, by R and then by Z."),
    "psi_axis": Output("Wb/rad", "The flux on the magnetic axis."),
    "psi_boundary": Output("Wb/rad", "The flux on the boundary."),
    "axis": Output("m", "R and Z of the magnetic axis."),
    "x_points": Output("m", "R and Z of the innermost X-point and of the opposite one, or NaN."),
    "boundary": Output("m", "R and Z of the boundary, anticlockwise from its bottom."),
    "gaps": Output("m", "The boundary's distance from each of the gap points on the limiter."),
    **SCALARS,
    **AT_POINTS,
}
NEED_FIELD = frozenset(("q95", "q_axis", "beta_N"))

_OF_A_MACHINE = ("x_points", "gaps")


@dataclass(frozen=True)
class Selection:
    """What a model is to give beside its flag. By default that is the map alone."""

    names: tuple[str, ...] = ("psi",)
    points: tuple[tuple[float, float], ...] = ()  # R and Z [m]
    jacobian: bool = False

    @classmethod
    def of(cls, outputs: str | Sequence[str] | None, points: Any, jacobian: bool) -> "Selection":
        """From the arguments of `deploy` or `flux`. Raises InputError for a bad one."""
        names = re.findall(r"[^\s,]+", outputs) if isinstance(outputs, str) else outputs
        if names is not None and not (isinstance(names, list | tuple) and names):
            raise InputError(f"outputs = {outputs!r} must list some of: {', '.join(OUTPUTS)}.")
        for name in names or ():
            check_choice("output", name, tuple(OUTPUTS))
        if points is None:
            if at_points := [name for name in names or () if name in AT_POINTS]:
                raise InputError(f"The output {at_points[0]} needs points. Give their R and Z.")
            return cls(tuple(dict.fromkeys(names or ["psi"])), (), bool(jacobian))
        is_file = isinstance(points, str | PathLike | Location)
        places = read_points(Location.of(points)) if is_file else checked_points(points)
        names = [*(names or ()), *AT_POINTS]
        return cls(tuple(dict.fromkeys(names)), tuple(map(tuple, places.tolist())), bool(jacobian))

    @property
    def results(self) -> list[str]:
        """The names of the outputs, and then of their Jacobians."""
        return [*self.names, *map(JACOBIAN.format, self.names if self.jacobian else ())]

    @property
    def places(self) -> Doubles | None:
        return np.array(self.points) if self.points else None

    def field_input(self, spec: InputSpec) -> list[str]:
        """The name of the toroidal field, if it is needed. It follows the model's own inputs."""
        return ["F_vacuum" if spec.machine else "B0"] if NEED_FIELD & set(self.names) else []

    def check(self, spec: InputSpec) -> None:
        """Refuse what that model can't give."""
        if spec.machine is None:
            if unknown := [name for name in self.names if name in _OF_A_MACHINE]:
                raise InputError(
                    f"The output {unknown[0]} needs the model of a machine. This one's boundary is "
                    "fixed, and it knows no wall and no flux outside. Leave that output out."
                )
            return
        R, Z, width, height = spec.machine.box
        for number, point in enumerate(self.points, 1):
            if abs(point[0] - R) > width * (1 + 1e-9) or abs(point[1] - Z) > height * (1 + 1e-9):
                raise InputError(
                    f"Point {number}, at R = {point[0]:g} m and Z = {point[1]:g} m, lies beyond "
                    f"the model's grid. R must be from {R - width:.4g} to {R + width:.4g} m, and "
                    f"Z from {Z - height:.4g} to {Z + height:.4g} m."
                )


MAP = Selection()
FOUR_SCALARS = Selection(("q95", "li3", "beta_p", "stored_energy"))  # which benchmarks time
