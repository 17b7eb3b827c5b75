"""What a machine's magnetic sensors read at one time."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.values import checked_currents, numbers


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    """The signals of a machine's magnetic sensors, and its currents, at one time.

    Args:
        machine: The machine whose sensors these are.
        flux_loops: ψ [Wb/rad] at each flux loop, in the machine's order.
        probes: The field [T] along each probe, in the machine's order.
        currents: Amperes a turn, by the circuit's name. A circuit that is left out carries none.
        Ip: The plasma current [A].

    Raises:
        InputError: A circuit is unknown, or the signals are not one finite number a sensor.

    Example:
        >>> import numpy as np
        >>> import psiforge as pf
        >>> pf.Measurements(pf.Machine.example(), np.zeros(30), np.zeros(40), {"CS1": 0}, Ip=0)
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
        vars(self).update(
            flux_loops=numbers("flux_loops", self.flux_loops, len(machine.flux_loops)),
            probes=numbers("probes", self.probes, len(machine.probes)),
            currents=MappingProxyType(checked_currents(self.currents, machine.circuits)),
            Ip=float(numbers("Ip", self.Ip, 1)[0]),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        signals = self.flux_loops, self.probes
        return Measurements, (self.machine, *signals, dict(self.currents), self.Ip)

    def __repr__(self) -> str:
        return (
            f"<Measurements of {self.machine.name!r}: {len(self.flux_loops)} flux loops, "
            f"{len(self.probes)} probes, Ip={self.Ip:g} A>"
        )
