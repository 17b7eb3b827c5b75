"""Reading a machine's file."""

from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.io.text_files import naming
from psiforge._src.factory.machine.machine import Machine


def read_machine(path: PathLike) -> Machine:
    """Read our own machine file."""
    file = Location.of(path)
    with naming(file):
        return Machine.from_dict(file.read_json())
