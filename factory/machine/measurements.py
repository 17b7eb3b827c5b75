"""What a machine's magnetic sensors read, at one time or at many."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_keys
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.free_case import Currents
from psiforge._src.factory.machine.channels import channels_of, default_sigma
from psiforge._src.factory.machine.fit_settings import FitSettings
from psiforge._src.factory.machine.machine import Machine

_LARGEST = 1e12  # Beyond it a value is no reading, and its square would overflow float32.
_KINDS = ("currents", "flux_loops", "probes")
_DEFAULT_SETTINGS = FitSettings()


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    """The signals of a machine's magnetic sensors, and its currents, at one time.

    A channel is Ip, a circuit's current or a sensor. One that is NaN is left out of a fit.

    Args:
        machine: The machine whose sensors these are.
        flux_loops: ψ [Wb/rad] at each flux loop, in the machine's order or by name.
        probes: The field [T] along each probe, in the machine's order or by name.
        currents: The current of each circuit [A a turn], by its name. One that is not given is
            found from the sensors.
        Ip: The plasma current [A].
        sigma: The channels' standard deviations, in their own units: one for each of `names`, or a
            dict whose keys are channels' names, "currents", "flux_loops" or "probes". The default
            is 2% of the value, with a floor. A circuit with 0 is held at its measured current.
        time: When they were measured [s].
        F_vacuum: R B_φ outside the plasma [T m], which q and G-EQDSK files need.
        settings: How `reconstruct` is to fit them.

    Raises:
        InputError: A name is unknown, a value is infinite, or there are too few or too many.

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
    sigma: Any = None
    time: float | None = None
    F_vacuum: float | None = None
    settings: FitSettings = _DEFAULT_SETTINGS

    def __post_init__(self) -> None:
        machine = _checked_machine(self.machine)
        circuits = list(machine.circuits)
        if not hasattr(self.currents, "items"):
            raise InputError(
                f"The currents are a {type(self.currents).__name__}. Give a dict from each "
                f"circuit's name to its amperes a turn. The circuits are {', '.join(circuits)}."
            )
        currents = _by_name("currents", self.currents, circuits).tolist()
        _check_settings(machine, self.settings)
        vars(self).update(
            flux_loops=_by_name("flux_loops", self.flux_loops, machine.flux_loops.names),
            probes=_by_name("probes", self.probes, machine.probes.names),
            currents=Currents(dict(zip(circuits, currents, strict=True))),
            Ip=float(_readings("Ip", self.Ip, ())),
            sigma=_checked_sigma(machine, self.sigma, ()),
            time=_optional(_readings("time", self.time, ())),
            F_vacuum=_optional(_readings("F_vacuum", self.F_vacuum, ())) or None,
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The channels' names: "Ip", the circuits, the flux loops and then the probes."""
        return channels_of(self.machine).names

    @cached_property
    def values(self) -> Doubles:
        """The value of each of `names`, which is NaN if it is left out."""
        row = np.concatenate([[self.Ip, *self.currents.values()], self.flux_loops, self.probes])
        row.flags.writeable = False
        return row

    @property
    def left_out(self) -> tuple[str, ...]:
        """The names of the channels that have no value."""
        return tuple(self.names[n] for n in np.flatnonzero(np.isnan(self.values)))

    @property
    def standard_deviations(self) -> Doubles:
        """What a fit takes for each of `names`: `sigma` where it is given, or else the default."""
        return _completed(self.machine, self.values, self.sigma)

    def __repr__(self) -> str:
        missing = f", {count} left out" if (count := len(self.left_out)) else ""
        return (
            f"<Measurements of {self.machine.name!r}: {len(self.flux_loops)} flux loops, "
            f"{len(self.probes)} probes, Ip={self.Ip:g} A{missing}>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class MeasurementSeries(Sequence[Measurements]):
    """The measurements of one machine at many times, as columns.

    `series[n]` is the Measurements of one time, and a slice or an array of rows is a series.

    Args:
        machine: The machine whose sensors these are.
        values: A row for each time, with a column for each of `names`, and NaN where one is left
            out. The units are those of Measurements.
        sigma: The standard deviations, as Measurements takes them, or in the shape of `values`.
        time: The time of each row [s], or NaN.
        F_vacuum: R B_φ outside the plasma [T m], for each row or for all, or NaN.
        settings: How `reconstruct` is to fit them, for each row or for all.

    Raises:
        InputError: An array has the wrong shape, or a value is infinite.

    Example:
        >>> import psiforge as pf
        >>> signals = pf.solve(pf.FreeBoundaryCase.example()).signals()
        >>> pf.MeasurementSeries(signals.machine, [signals.values] * 3, time=[0.1, 0.2, 0.3])
        <MeasurementSeries of 'example': 3 times, 82 channels>
    """

    machine: Machine
    values: Doubles
    sigma: Any = None
    time: Any = None
    F_vacuum: Any = None
    settings: Any = _DEFAULT_SETTINGS

    def __post_init__(self) -> None:
        machine = _checked_machine(self.machine)
        rows = (len(self.values) if hasattr(self.values, "__len__") else 1,)
        given = self.settings
        settings = tuple(given) if isinstance(given, list | tuple) else (given,) * rows[0]
        if len(settings) != rows[0]:
            raise InputError(f"settings has {len(settings):,} items, and must have {rows[0]:,}.")
        for each in {id(each): each for each in settings}.values():
            _check_settings(machine, each)
        if np.ndim(values := _readings("values", self.values)) != 2:
            raise InputError("values must have a row for each time. Use Measurements for one.")
        vars(self).update(
            values=_readings("values", values, (*rows, len(self.names))),
            sigma=_checked_sigma(machine, self.sigma, rows),
            time=_readings("time", self.time, rows),
            F_vacuum=_readings("F_vacuum", self.F_vacuum, rows),
            settings=settings,
        )

    @classmethod
    def of(cls, slices: "Sequence[Measurements]") -> "MeasurementSeries":
        """Gather the measurements of some times.

        Args:
            slices: At least one Measurements, all of one machine.

        Returns:
            Their series, in the same order.

        Raises:
            InputError: There are none, or they are not all Measurements of one machine.
        """
        if isinstance(slices, MeasurementSeries):
            return slices
        if not isinstance(slices, list | tuple) or not slices:
            raise InputError(
                f"{slices!r:.60} must be Measurements, or a list or a series of them. "
                "read_measurements reads them from a file."
            )
        for n, each in enumerate(slices):
            if not isinstance(each, Measurements) or each.machine != slices[0].machine:
                raise InputError(f"Item {n} must be Measurements, of the same machine as the rest.")
        blank = np.full(len(slices[0].values), np.nan)
        return cls(
            slices[0].machine,
            np.array([each.values for each in slices]),
            np.array([blank if each.sigma is None else each.sigma for each in slices]),
            *([getattr(each, key) for each in slices] for key in ("time", "F_vacuum", "settings")),
        )

    @classmethod
    def joined(cls, parts: "Sequence[MeasurementSeries]") -> "MeasurementSeries":
        """Put some series one after another.

        Args:
            parts: At least one series, all of one machine.

        Returns:
            The series of all their times.

        Raises:
            InputError: They are not of one machine.
        """
        if len({part.machine for part in parts}) != 1:
            raise InputError("Give at least one series, and all of the same machine.")
        columns = [
            (p.values, p.values * np.nan if p.sigma is None else p.sigma, p.time, p.F_vacuum)
            for p in parts
        ]
        values, sigma, time, F_vacuum = map(np.concatenate, zip(*columns, strict=True))
        settings = [each for part in parts for each in part.settings]
        return cls(parts[0].machine, values, sigma, time, F_vacuum, settings)

    @property
    def names(self) -> tuple[str, ...]:
        """The channels' names: "Ip", the circuits, the flux loops and then the probes."""
        return channels_of(self.machine).names

    @property
    def standard_deviations(self) -> Doubles:
        """What a fit takes for each of `values`: `sigma` where it is given, or else the default."""
        return _completed(self.machine, self.values, self.sigma)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Measurements]:
        return (self[row] for row in range(len(self)))

    @overload
    def __getitem__(self, rows: int) -> Measurements: ...

    @overload
    def __getitem__(self, rows: slice | np.ndarray) -> "MeasurementSeries": ...

    def __getitem__(self, rows: int | slice | np.ndarray) -> "Measurements | MeasurementSeries":
        values, sigma = self.values[rows], None if self.sigma is None else self.sigma[rows]
        rest = sigma, self.time[rows], self.F_vacuum[rows]
        if values.ndim == 2:
            settings = [self.settings[row] for row in np.arange(len(self))[rows].tolist()]
            return MeasurementSeries(self.machine, values, *rest, settings)
        channels = channels_of(self.machine)
        sensors = values[channels.flux_loops], values[channels.probes]
        currents = dict(zip(self.machine.circuits, values[channels.currents].tolist(), strict=True))
        return Measurements(self.machine, *sensors, currents, values[0], *rest, self.settings[rows])

    def __repr__(self) -> str:
        return (
            f"<MeasurementSeries of {self.machine.name!r}: {len(self):,} times, "
            f"{len(self.names)} channels>"
        )


def _checked_machine(machine: object) -> Machine:
    if not isinstance(machine, Machine):
        raise InputError(f"machine = {machine!r:.60} must be a Machine. Use read_machine.")
    return machine


def _check_settings(machine: Machine, settings: object) -> None:
    if not isinstance(settings, FitSettings):
        raise InputError(f"settings = {settings!r:.60} must be FitSettings.")
    if settings.reference_loop is not None:
        check_keys([settings.reference_loop], machine.flux_loops.names)


def _optional(value: Doubles) -> float | None:
    return None if math.isnan(value) else float(value)


def _readings(name: str, given: Any, shape: tuple[int, ...] | None = None) -> Doubles:
    """A read-only copy of numbers, with NaN for None. It may be repeated to fill the shape."""
    try:
        values = np.array(given, np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} = {given!r:.60} must be numbers, with NaN for none.") from None
    if (wild := abs(values) > _LARGEST).any():
        raise InputError(f"{name} holds {values[wild][0]:g}. Give NaN where there is no value.")
    if shape is not None and values.shape != shape:
        if values.ndim and values.shape != shape[-1:]:
            found, wanted = (" × ".join(map(str, each or [1])) for each in (values.shape, shape))
            raise InputError(f"{name} has {found} values, and must have {wanted}.")
        values = np.broadcast_to(values, shape)
    values.flags.writeable = False
    return values


def _by_name(kind: str, given: Any, names: Sequence[str]) -> Doubles:
    """A value for each name, from a mapping that may lack some, or from a list of them all."""
    if hasattr(given, "items") and not isinstance(next(iter(given.keys()), ""), int):
        named = {str(name): value for name, value in given.items()}
        check_keys(named, dict.fromkeys(names))
        given = [named.get(name) for name in names]
    return _readings(kind, given, (len(names),))


def _checked_sigma(machine: Machine, given: Any, rows: tuple[int, ...]) -> Doubles | None:
    """Standard deviations in the shape of the values, with NaN where the default is to hold."""
    if given is None:
        return None
    channels = channels_of(machine)
    if isinstance(given, Mapping):
        check_keys(given, (*_KINDS, *channels.names))
        kinds = {kind: getattr(channels, kind) for kind in _KINDS if kind in given}
        named = {name: value for name, value in given.items() if name not in kinds}
        row = _by_name("sigma", named, channels.names).copy()
        for kind, part in kinds.items():
            common = _by_name(f"sigma of {kind}", given[kind], channels.names[part])
            row[part] = np.where(np.isnan(row[part]), common, row[part])
        given = row
    elif np.isscalar(given):
        raise InputError(
            f"sigma = {given!r:.60} cannot serve channels of different units. Give a dict such as "
            '{"flux_loops": 1e-3, "probes": 2e-3}, or a value for each channel.'
        )
    sigma = _readings("sigma", given, (*rows, len(channels.names)))
    wrong = sigma <= 0
    wrong[..., channels.currents] = sigma[..., channels.currents] < 0
    if wrong.any():
        raise InputError(
            f"sigma of {channels.names[np.nonzero(wrong)[-1][0]]} = {sigma[wrong][0]:g} must be "
            "positive. Only a circuit's may be 0. To leave a channel out, make its value NaN."
        )
    return sigma


def _completed(machine: Machine, values: Doubles, sigma: Doubles | None) -> Doubles:
    if sigma is None:
        return default_sigma(machine, values)
    if not (lacking := np.isnan(sigma) & ~np.isnan(values)).any():
        return sigma
    return np.where(lacking, default_sigma(machine, values), sigma)
