"""Writing our own machine file."""

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.protection import check_output_file
from psiforge._src.factory.machine.machine import Machine


def write_machine(machine: Machine, path: PathLike) -> None:
    file = Location.of(path)
    if file.suffix != ".json":
        raise InputError(f"The machine file {file} must end in .json.")
    check_output_file(file)
    file.write_json(machine.to_dict())
