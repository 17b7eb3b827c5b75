"""The machine that a space or a file of cases names, and free-boundary cases in such a file."""

from typing import Any

from psiforge._base.checks import check_keys
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.limits import EXPONENTS
from psiforge._src.factory.equilibrium.profiles import PowerProfiles, Profiles, TabulatedProfiles
from psiforge._src.factory.machine.machine import Machine

EXAMPLE_MACHINE = "example"

_SCALARS = ("Ip", "F_vacuum", "edge_pressure")
_TABULATED, _POWERS = ("pprime", "ffprime", "psi_norm"), (*EXPONENTS, "beta0", "hollow")


def open_machine(source: Machine | Location | str, limiter: Any = None) -> Machine:
    """A Machine as it is, the example by its name, or that of a file, perhaps with a limiter."""
    from psiforge._src.factory.io.machines.reading import read_machine  # its parsers are optional

    machine = Machine.example() if source == EXAMPLE_MACHINE else source
    if not isinstance(machine, Machine):
        return read_machine(machine, limiter)
    if limiter is not None:
        raise InputError(
            f"The machine {machine.name!r} has a limiter. Give another only with a machine's file."
        )
    return machine


def take_machine(content: dict[str, Any], file: Location) -> Machine:
    """Remove `machine` and `limiter` from a file's content, and read what they name."""
    machine, limiter = content.pop("machine"), content.pop("limiter", None)
    if not isinstance(machine, str):
        raise InputError(f'machine = {machine!r:.40} must be a path in quotes, or "example".')
    return open_machine(
        machine if machine == EXAMPLE_MACHINE else file.parent.locate(machine),
        file.parent.locate(limiter) if isinstance(limiter, str) else limiter,
    )


def free_boundary_cases(document: dict[str, Any], file: Location) -> list[FreeBoundaryCase]:
    """One case, or those under `cases`, which take what they leave out from the keys above."""
    shared = dict(document)
    machine, entries = take_machine(shared, file), shared.pop("cases", [{}])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError("cases must be a list of tables, each with the keys of one case.")
    cases = []
    for number, entry in enumerate(entries, 1):
        try:
            cases.append(_case(machine, shared, entry))
        except InputError as error:
            raise InputError(f"case {number}: {error}") from None
    return cases


def case_document(case: FreeBoundaryCase, machine: str) -> dict[str, Any]:
    """The content of a file with one case of tabulated profiles, whose machine has that path."""
    scalars = {name: value for name in _SCALARS if (value := getattr(case, name))}
    profiles = {name: getattr(case.profiles, name).tolist() for name in _TABULATED}
    return {"machine": machine, **scalars, "currents": dict(case.currents), **profiles}


def _case(machine: Machine, shared: dict[str, Any], own: dict[str, Any]) -> FreeBoundaryCase:
    given = shared | own
    check_keys(given, ("currents", *_SCALARS, *_TABULATED, *_POWERS), ("currents", "Ip"))
    currents = given.pop("currents")
    if isinstance(currents, dict) and isinstance(shared.get("currents"), dict):
        currents = shared["currents"] | currents
    scalars = {name: given.pop(name) for name in _SCALARS if name in given}
    return FreeBoundaryCase(machine, currents, _profiles(given), **scalars)


def _profiles(given: dict[str, Any]) -> Profiles:
    if given.keys() <= set(_TABULATED) and given:
        check_keys(given, _TABULATED, _TABULATED[:2])
        return TabulatedProfiles(**given)
    if given.keys() <= set(_POWERS) and given:
        check_keys(given, _POWERS, EXPONENTS)
        return PowerProfiles(**given)
    raise InputError(
        f"Give the profiles either as the lists pprime and ffprime, or as {', '.join(EXPONENTS)}."
    )
