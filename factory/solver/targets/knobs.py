"""The change of a case by which each target is met."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.solver.transport_form import (
    is_given_by,
    profiles_of,
    with_scaled_pressure,
)

PRESSURE_TARGETS = ("beta_N", "beta_p", "beta_t", "stored_energy")
_INDUCTANCES = ("li3", "li1")
_TARGETS = (*PRESSURE_TARGETS, "q_axis", "q95", *_INDUCTANCES)
_NEED_FIELD = ("beta_N", "beta_t", "q_axis", "q95")


class Knob(ABC):
    """One way to change a case. Its setting is a logarithm, and 0 changes nothing."""

    longest_step = 1.0
    furthest: float  # the largest size of the setting

    @abstractmethod
    def turned(self, case: Case, setting: float) -> Case:
        """The changed case."""


class Pressure(Knob):
    """The pressure times exp(s)."""

    longest_step = furthest = 50.0  # β is nearly proportional to it

    def turned(self, case: Case, setting: float) -> Case:
        return with_scaled_pressure(case, math.exp(setting))


class PlasmaCurrent(Knob):
    """Ip times exp(s)."""

    furthest = 7.0

    def turned(self, case: Case, setting: float) -> Case:
        return replace(case, Ip=math.exp(setting) * case.Ip)


class Peaking(Knob):
    """The current density times exp(s (1 - x)ⁿ) at the same Ip, where x is ρ_tor² or ψ̂."""

    furthest = 8.0

    def __init__(self, power: int) -> None:
        self._power = power

    def turned(self, case: Case, setting: float) -> Case:
        profiles = profiles_of(case)
        x = profiles.nodes ** (2 if profiles.coordinate == "rho_tor" else 1)
        factor = math.exp(setting) ** (1 - x) ** self._power
        return replace(case, profiles=profiles.scaled(current=factor))


def knobs_for(targets: Mapping[str, float], case: Case) -> list[Knob]:
    """The knob for each target, in their order. Targets that can't go together are refused."""
    _check(targets, case)
    # The inductance answers to the whole profile, which leaves only the core to q on the axis.
    in_core = 8 if targets.keys() & _INDUCTANCES else 1
    knobs: dict[str, Knob] = {"q95": PlasmaCurrent(), "q_axis": Peaking(in_core)}
    knobs.update(dict.fromkeys(_INDUCTANCES, Peaking(1)))
    knobs.update(dict.fromkeys(PRESSURE_TARGETS, Pressure()))
    return [knobs[name] for name in targets]


def _check(targets: Mapping[str, float], case: Case) -> None:
    if not isinstance(targets, Mapping):
        raise InputError(f'targets = {targets!r} must be a dict, such as {{"beta_N": 1.8}}.')
    for name, value in targets.items():
        if name not in _TARGETS:
            raise InputError(f"{name!r} is no target. Choose from {', '.join(_TARGETS)}.")
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1e15:
            raise InputError(f"The target {name} = {value!r} must be a number above 0.")
        if name in _NEED_FIELD and case.B0 is None:
            raise InputError(f"The target {name} needs the toroidal field. Give the case a B0 [T].")
        if name not in PRESSURE_TARGETS and is_given_by(case, "q"):
            raise InputError(
                f"The target {name} changes the current, which this case's q sets. Change q "
                "itself, or give j_parallel and Ip in its place."
            )
    for rivals, changed in (PRESSURE_TARGETS, "pressure"), (_INDUCTANCES, "current's peaking"):
        if len(both := [name for name in rivals if name in targets]) > 1:
            raise InputError(
                f"The targets {' and '.join(both)} are met by the same change, that of the "
                f"{changed}. Give one of them."
            )
