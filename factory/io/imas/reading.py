"""Reading equilibria from IMAS data."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import replace
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.io.imas.slices import Place, stored_slice
from psiforge._src.factory.io.imas.stores import Store, check_time, open_store
from psiforge._src.factory.io.machines.imas import imas_limiter
from psiforge._src.factory.io.maps.interpreting import FileEquilibrium, interpret
from psiforge._src.factory.io.text_files import naming

_SAME_TIME = 5.01e-4  # [s]; people give times in whole milliseconds
_LISTED_TIMES = 8


def read_imas(path: PathLike | Location, time: float | None = None) -> FileEquilibrium:
    """Read one time of an IMAS file's `equilibrium` into an Equilibrium.

    The file gets the same checks as in `read_geqdsk`. Its signs and the factor 2π are found from
    the data, so data dictionaries 3 and 4 are read alike. `read_equilibria` reads all the times.

    Args:
        path: The path or URI of IMAS netCDF (.nc), of OMAS's JSON (.json, .json.gz) or HDF5 (.h5),
            or of the ASCII back end's text (.ids). netCDF and HDF5 need the extra `imas`.
        time: The time [s] to which the slice is nearest. A file of one time needs none.

    Returns:
        An Equilibrium with the file's own flux map, whose `case` can be solved again. It also has
        `time`, that of the slice [s]; `notes`, sentences on what was not taken as the file has it;
        and `stated_q`, the file's q at even steps of ψ̂.

    Raises:
        InputError: The file is missing or damaged, has no such time, or has no plasma then.

    Example:
        >>> import psiforge as pf
        >>> case = pf.Case.parametric(
        ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
        ... )
        >>> pf.solve(case).write_imas("equilibrium.nc", time=2.4)
        >>> eq = pf.read_imas("equilibrium.nc", time=2.4)
        >>> print(eq.time, f"{eq.Ip:.3g} A", eq.notes)
        2.4 1.5e+06 A []
    """
    with open_slices(file := Location.of(path)) as slices:
        with naming(file):
            if time is None and len(slices.times) > 1:
                raise InputError(f"it holds {slices.described}. Choose one, with `time=`.")
            (number,) = slices.chosen(time)
        return slices.read(number, time)


class Slices:
    """The times of an open file's `equilibrium`, which are read one by one."""

    def __init__(self, file: Location, store: Store) -> None:
        self._file, self._root = file, Place(store, "equilibrium")
        if not (places := self._root.items("time_slice")):
            raise InputError("it has no equilibrium, with a time_slice.")
        self._places, times = places, self._root.array("time")
        is_shared = self._root.number("ids_properties/homogeneous_time", 1) == 1
        if times is None or len(times) != len(places) or not is_shared:
            times = np.array([each.number("time") for each in places])
        self.times: Doubles = times  # [s], and NaN where the file has none

    @property
    def described(self) -> str:
        """The times, in words."""
        if (count := len(self.times)) > _LISTED_TIMES:
            return f"{count:,} times, from {self.times.min():g} to {self.times.max():g} s"
        return f"the time{'s' * (count > 1)} {', '.join(f'{t:g}' for t in self.times)} s"

    @property
    def shot(self) -> str | None:
        """The pulse's number, if the file has one."""
        store = self._root.store
        for path in ("dataset_description/data_entry/pulse", "summary/pulse"):
            if (pulse := store.value(path)) is not None:
                return str(pulse)
        return None

    def chosen(self, time: float | None) -> list[int]:
        """The numbers of all the slices, or only of the one that is nearest to a time."""
        if time is None:
            return list(range(len(self.times)))
        check_time(time)
        known = np.sort(self.times[~np.isnan(self.times)])
        reach = np.maximum(np.diff(known)[[0, -1]] / 2 if len(known) > 1 else [0, 0], _SAME_TIME)
        if not len(known) or not known[0] - reach[0] <= time <= known[-1] + reach[1]:
            raise InputError(f"it has no equilibrium near {time:g} s. It holds {self.described}.")
        return [int(np.nanargmin(abs(self.times - time)))]

    def name_of(self, number: int) -> str:
        """What a message calls a slice."""
        if len(self.times) == 1:
            return str(self._file)
        time = self.times[number]
        return (
            f"{self._file}, slice {number}" if math.isnan(time) else f"{self._file} at {time:g} s"
        )

    def read(self, number: int, wanted: float | None = None) -> FileEquilibrium:
        """One slice. It gets a note if its time is not the `wanted` one."""
        time, notes = float(self.times[number]), list[str]()
        if wanted is not None and abs(time - wanted) > _SAME_TIME:
            notes.append(f"The file has no slice at {wanted:g} s, so that at {time:g} s was read.")
        with naming(self._file, self.name_of(number)), np.errstate(all="ignore"):
            stored = stored_slice(self._places[number], self._F_vacuum[number], notes)
            limiter, on_wall = self._wall
            eq = interpret(replace(stored, limiter=limiter), phi=1)  # as in both dictionaries
        return replace(eq, time=time, notes=notes + eq.notes + on_wall)

    @cached_property
    def _F_vacuum(self) -> Doubles:
        field, count = self._root / "vacuum_toroidal_field", len(self.times)
        if (b0 := field.array("b0")) is None or len(b0) not in (1, count):
            return np.full(count, np.nan)
        return np.broadcast_to(b0 * field.number("r0"), count)

    @cached_property
    def _wall(self) -> tuple[Doubles | None, list[str]]:
        """The limiter, and a note if it is unusable, which need not spoil the equilibrium."""
        try:
            points = imas_limiter(self._root.store.tree(["wall"]))
        except InputError as error:
            return None, [f"The file's wall was left out: {error}"]
        return np.array([points.real, points.imag]) if len(points) > 2 else None, []


@contextmanager
def open_slices(file: Location) -> Iterator[Slices]:
    with ExitStack() as opened:
        with naming(file):
            slices = Slices(file, opened.enter_context(open_store(file)))
        yield slices
