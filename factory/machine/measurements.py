"""What a machine's magnetic sensors read at one time."""

from collections.abc import Mapping
from dataclasses import dataclass

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.free_case import checked_currents
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.values import numbers


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    """The signals of a machine's magnetic sensors, and its currents, at one time.

    Args:
        machine: The machine whose sensors these are.
        flux_loops: ψ [Wb/rad] at each flux loop, in the machine's order.
        probes: The field [T] along each probe, in the machine's order.
        currents: The current of every circuit [A a turn], by its name.
        Ip: The plasma current [A].

    Raises:
        InputError: A circuit is unknown or missing, or a sensor has no finite signal.

    Example:
        >>> import numpy as np
        >>> import psiforge as pf
        >>> machine = pf.Machine.example()
        >>> currents = dict.fromkeys(machine.circuits, 0)
        >>> pf.Measurements(machine, np.zeros(30), np.zeros(40), currents, Ip=0)
        <Measurements of 'example': 30 flux loops, 40 probes, Ip=0 A>
    """

    machine: Machine
    flux_loops: Doubles
    probes: Doubles
    currents: Mapping[str, float]
    Ip: float

    def __post_init__(self) -> None:
        if not isinstance(machine := self.machine, Machine):
            raise InputError(f"machine = {machine!r:.60} must be a Machine. Use read_machine.")
        circuits = list(machine.circuits)
        vars(self).update(
            flux_loops=numbers("flux_loops", self.flux_loops, len(machine.flux_loops)),
            probes=numbers("probes", self.probes, len(machine.probes)),
            currents=checked_currents(self.currents, circuits, circuits),
            Ip=float(numbers("Ip", self.Ip, 1)[0]),
        )

    def __repr__(self) -> str:
        return (
            f"<Measurements of {self.machine.name!r}: {len(self.flux_loops)} flux loops, "
            f"{len(self.probes)} probes, Ip={self.Ip:g} A>"
        )
