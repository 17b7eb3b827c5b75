"""One free-boundary problem."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_keys
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.limits import check_value
from psiforge._src.factory.equilibrium.profiles import PowerProfiles, Profiles
from psiforge._src.factory.equilibrium.transport_profiles import TransportProfiles
from psiforge._src.factory.machine.machine import Machine

if TYPE_CHECKING:
    from psiforge._src.factory.equilibrium.equilibrium import Equilibrium

_MOST_CURRENT = 1e9  # [A]
_EXAMPLE_CURRENTS = {
    "CS1": -3110,
    "CS2U": 690,
    "CS2L": 10,
    "PF1U": 3650,
    "PF1L": 5500,
    "PF2U": 270,
    "PF2L": 2150,
    "PF3U": -4280,
    "PF3L": -5820,
    "PF4U": -4810,
    "PF4L": -5070,
}


@dataclass(frozen=True)
class FreeBoundaryCase:
    """One free-boundary problem: a machine, its coils' currents, two profiles and a plasma current.

    Its solution has Δ*ψ = -μ0 R J in all of space, with J = λ (R p′ + FF′ / (μ0 R)) inside the last
    closed flux surface. The factor λ is set by Ip. A case cannot be changed, but
    `copy.replace(case, Ip=7e5)` makes another.

    Args:
        machine: The coils and the limiter.
        currents: The current of every circuit [A a turn], by its name. A positive current runs the
            same way as a positive Ip.
        profiles: TabulatedProfiles, or PowerProfiles, whose R0 is the centre of `machine.box`.
        Ip: The plasma current [A], of either sign.
        F_vacuum: R B_φ outside the plasma [T m]. It has no effect on ψ, but q, β_t and G-EQDSK
            files need it.
        edge_pressure: The pressure on the boundary [Pa].
        start: An equilibrium to start from, which chooses among the plasmas that these currents
            hold. `solve_inverse` sets it where a cold start would find another plasma.

    Raises:
        InputError: A circuit is unknown or has no current, or a value is outside its limits.

    Example:
        >>> import copy
        >>> import psiforge as pf
        >>> case = pf.FreeBoundaryCase.example()
        >>> copy.replace(case, Ip=9e5).Ip
        900000.0
    """

    machine: Machine
    currents: Mapping[str, float]
    profiles: Profiles
    Ip: float
    F_vacuum: float | None = None
    edge_pressure: float = 0.0
    start: "Equilibrium | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.machine, Machine):
            raise InputError(
                f"machine is a {type(self.machine).__name__}, and must be a Machine. Get one from "
                "read_machine or Machine.example."
            )
        if not isinstance(self.profiles, Profiles) or isinstance(self.profiles, TransportProfiles):
            raise InputError(
                "A FreeBoundaryCase takes TabulatedProfiles or PowerProfiles. For a pressure and a "
                "current profile, call solve_inverse, whose result's case has their p′ and FF′."
            )
        names = list(self.machine.circuits)
        object.__setattr__(self, "currents", checked_currents(self.currents, names, names))
        check_value("Ip", self.Ip)
        check_value("edge_pressure", self.edge_pressure)
        if self.F_vacuum is not None:
            check_value("F_vacuum", self.F_vacuum)

    @classmethod
    def example(cls) -> "FreeBoundaryCase":
        """Make a lower single null of 1 MA at 2 T, in `Machine.example()`.

        Returns:
            The case.
        """
        profiles = PowerProfiles(1.5, 1.5, 1.5, 1.5, beta0=0.4)
        return cls(Machine.example(), _EXAMPLE_CURRENTS, profiles, Ip=1e6, F_vacuum=3.4)

    @property
    def current_vector(self) -> Doubles:
        """The circuits' currents [A a turn], in the machine's order."""
        return np.fromiter(self.currents.values(), np.float64)


type AnyCase = Case | FreeBoundaryCase


def machine_of(cases: Sequence[Any]) -> Machine | None:
    """The one machine of some free-boundary cases, or None if their boundaries are all fixed."""
    if not isinstance(cases, list):  # a table
        return getattr(cases, "machine", None)
    machines = [getattr(case, "machine", None) for case in cases]
    for n, machine in enumerate(machines):
        if machine != machines[0]:
            raise InputError(
                f"Case {n} is not of the same machine as case 0. Solve each machine's cases, and "
                "those with a fixed boundary, in a call of their own."
            )
    return machines[0] if machines else None


def checked_currents(given: object, names: list[str], required: list[str]) -> Mapping[str, float]:
    """A read-only copy of a user's currents, in the order of the circuits' names."""
    if not hasattr(given, "items"):
        raise InputError(
            f"The currents are a {type(given).__name__}. Give a dict from each circuit's name to "
            f"its amperes a turn. The circuits are {', '.join(names)}."
        )
    currents = {str(name): value for name, value in given.items()}
    check_keys(currents, names, required)
    for name, value in currents.items():
        if not isinstance(value, float | Real) or not math.fabs(value) <= _MOST_CURRENT:
            raise InputError(
                f"The current of {name} = {value!r} must be a number of amperes a turn, up to "
                f"{_MOST_CURRENT:g} of either sign."
            )
    return Currents({name: float(currents[name]) for name in names if name in currents})


class Currents(Mapping[str, float]):
    """Currents by their circuits' names. Unlike a dict's read-only view, this pickles."""

    def __init__(self, values: dict[str, float]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __or__(self, changes: Mapping[str, float]) -> dict[str, float]:
        return {**self, **changes}

    def __repr__(self) -> str:
        return repr(self._values)
