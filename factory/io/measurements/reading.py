"""Reading measurements from a file of any format."""

from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.io.measurements.kfile import EFIT_POINTS, kfile_measurements
from psiforge._src.factory.io.namelists import namelist_text, parse_namelists
from psiforge._src.factory.io.text_files import naming
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.measurements import Measurements


def read_measurements(path: PathLike | Location, machine: Machine) -> Measurements:
    """Read magnetic measurements from an EFIT k-file.

    Args:
        path: The file's path or URI.
        machine: The machine whose sensors they are.

    Returns:
        The measurements, with the file's weights and basis.

    Raises:
        InputError: The file is missing or invalid.
    """
    with naming(file := Location.of(path)):
        return kfile_measurements(parse_namelists(namelist_text(file)), machine, EFIT_POINTS)
