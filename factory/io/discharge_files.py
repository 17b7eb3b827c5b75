"""Writing a discharge's reconstructions, one time after another, in the format of a path."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from psiforge._base.errors import InputError, SolveError
from psiforge._base.storage.location import PARTIAL, Location
from psiforge._base.storage.outputs import REPORT
from psiforge._base.storage.protection import check_output_file
from psiforge._src.factory.equilibrium.reconstruction import Reconstruction
from psiforge._src.factory.io.geqdsk.reading import SUFFIXES
from psiforge._src.factory.io.imas import writing as imas
from psiforge._src.factory.io.results.tables import TEXT_SUFFIXES, write_rows
from psiforge._src.factory.solver.reconstruction.error_bars import ErrorBars

TABLE = "scalars.csv"  # in a folder of G-EQDSK files

_GEQDSK_NAME = re.compile(r"\d{5,}(_-?\d+\.\d{6}s)?\.geqdsk")
_TEXTS = ("status", "source", "topology", "faulty")
_QUANTITIES: dict[str, Callable[[Reconstruction], Any]] = {
    "source": lambda eq: eq.source,
    "Ip": lambda eq: eq.case.Ip,
    "chi_squared": lambda eq: eq.chi_squared,
    "degrees_of_freedom": lambda eq: eq.degrees_of_freedom,
    "topology": lambda eq: eq.topology,
    "R_axis": lambda eq: eq.R_axis,
    "Z_axis": lambda eq: eq.Z_axis,
    "psi_axis": lambda eq: eq.psi_axis,
    "psi_boundary": lambda eq: eq.psi_boundary,
    "R_x": lambda eq: math.nan if eq.limited or not len(eq.x_points) else eq.x_points[0, 0],
    "Z_x": lambda eq: math.nan if eq.limited or not len(eq.x_points) else eq.x_points[0, 1],
    "R0": lambda eq: eq.boundary.box.R,
    "a": lambda eq: eq.boundary.box.half_width,
    "elongation": lambda eq: eq.elongation,
    "triangularity": lambda eq: eq.triangularity,
    "volume": lambda eq: eq.volume,
    "q95": lambda eq: eq.q(0.95),
    "beta_p": lambda eq: eq.beta_p,
    "beta_N": lambda eq: eq.beta_N,
    "li1": lambda eq: eq.li1,
    "li3": lambda eq: eq.li3,
    "stored_energy": lambda eq: eq.stored_energy,
    "faulty": lambda eq: "; ".join(eq.faulty),
}
COLUMNS = ("time", "status", *_QUANTITIES, *(f"{name}_error" for name in ErrorBars._fields))


class Slice(NamedTuple):
    """One time of a discharge."""

    number: int  # counted from 0
    eq: Reconstruction | None
    scalars: dict[str, Any]  # one for each of COLUMNS

    @classmethod
    def of(
        cls, number: int, time: float, status: str, eq: Reconstruction | None, error_bars: bool
    ) -> "Slice":
        """A quantity that needs an unknown F_vacuum, or surfaces that do not nest, stays NaN."""
        scalars: dict[str, Any] = {name: "" if name in _TEXTS else math.nan for name in COLUMNS}
        scalars |= {"time": time, "status": status}
        for name, quantity in _QUANTITIES.items() if eq else ():
            with suppress(InputError, SolveError):
                value = quantity(eq)  # type: ignore[arg-type]
                scalars[name] = value if name in _TEXTS else float(value)
        if eq and error_bars:
            with suppress(InputError, SolveError):
                scalars |= {f"{name}_error": error for name, error in eq.error_bars.items()}
        return cls(number, eq, scalars)

    @property
    def is_whole(self) -> bool:
        """Whether it has an equilibrium with flux surfaces, as a file of equilibria needs."""
        return not math.isnan(self.scalars["li3"])


def is_folder_output(out: Location) -> bool:
    return out.is_folder() or not out.suffix


def needs_field(out: Location) -> bool:
    return is_folder_output(out) or out.suffix in SUFFIXES


def check_output(out: Location, inputs: Iterable[Location]) -> None:
    """Refuse a path of no known format, and one where writing would harm anything."""
    if is_folder_output(out):
        if out.is_file():
            raise InputError(f"{out} is a file, and G-EQDSK files need a folder. Choose another.")
        names = out.names() if out.is_folder() else []
        if others := [name for name in names if not _is_ours(name)]:
            raise InputError(f"{out} holds other files, such as {others[0]}. Give a new folder.")
        check_output_file(out / TABLE, *inputs)
    elif out.suffix in (known := (*TEXT_SUFFIXES, ".parquet", imas.SUFFIX, *SUFFIXES)):
        check_output_file(out, *inputs)
    else:
        raise InputError(f"The output {out} must be a folder, or end in {', '.join(known)}.")


def _is_ours(name: str) -> bool:
    """Whether an earlier run wrote a file of a folder, or was killed while it did."""
    return name in (TABLE, REPORT) or name.startswith(PARTIAL) or bool(_GEQDSK_NAME.fullmatch(name))


def write_slices(slices: Iterator[Slice], out: Location, cocos: int, dictionary: int | str) -> None:
    """Write the slices as they come. A file takes its name only when it is whole."""
    if is_folder_output(out):
        _write_folder(slices, out, cocos)
    elif out.suffix in SUFFIXES:
        for each in list(slices):
            if each.eq:
                each.eq.write_geqdsk(out, cocos)
    elif out.suffix == imas.SUFFIX:
        _write_imas(slices, out, dictionary)
    else:
        _write_table(slices, out)


def _write_folder(slices: Iterator[Slice], out: Location, cocos: int) -> None:
    stale = set(filter(_GEQDSK_NAME.fullmatch, out.names() if out.is_folder() else ()))

    def written() -> Iterator[Slice]:
        for each in slices:
            if each.eq and each.is_whole and not math.isnan(each.scalars["q95"]):
                time = "" if math.isnan(each.scalars["time"]) else f"_{each.scalars['time']:.6f}s"
                each.eq.write_geqdsk(out / (name := f"{each.number:05}{time}.geqdsk"), cocos)
                stale.discard(name)
            yield each

    _write_table(written(), out / TABLE)
    for name in stale:  # An earlier run's would pass for this one's.
        (out / name).delete()
    out.delete_partial_files()


def _write_table(slices: Iterator[Slice], out: Location) -> None:
    schema = pa.schema([(name, "string" if name in _TEXTS else "double") for name in COLUMNS])
    write_rows((each.scalars for each in slices), schema, out)


def _write_imas(slices: Iterator[Slice], out: Location, dictionary: int | str) -> None:
    def time_of(each: Slice) -> float:
        return each.number if math.isnan(each.scalars["time"]) else each.scalars["time"]

    whole = ((time_of(each), each.eq) for each in slices if each.eq and each.is_whole)
    imas.write_slices(out, whole, dictionary)
