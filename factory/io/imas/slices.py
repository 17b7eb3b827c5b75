"""One time of the IMAS structure `equilibrium`, as the numbers that any such file holds."""

import math
from typing import Any, NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.io.imas.stores import Store
from psiforge._src.factory.io.maps.stored import FEWEST_POINTS, MOST_POINTS, StoredEquilibrium

_UNSET = -9e40  # IMAS's value for a number that is not set
_RECTANGULAR, _TOTAL = 1, 0  # the type of an R-Z grid, and that of a map with all of the flux
_EVEN = 1e-3  # of a step: nodes that lie this near to even ones count as even
_EVEN_NODES = 513  # onto which other nodes are interpolated
_FEWEST_NODES, _MOST_NODES = 5, 100_000
_SAME_END, _SHORT = 2e-3, 0.1  # in ψ̂: how near to an end profiles reach it, and may stop


class Place(NamedTuple):
    """A structure in an open file, from which numbers are read as they are needed."""

    store: Store
    path: str

    def __truediv__(self, key: str | int) -> "Place":
        return Place(self.store, f"{self.path}/{key}")

    def items(self, key: str) -> list["Place"]:
        return [self / key / n for n in range(self.store.count((self / key).path))]

    def array(self, key: str, rank: int = 1) -> Doubles | None:
        """The numbers of that name, with NaN for those that are not set, or None if none is."""
        if (given := self.store.value(path := (self / key).path)) is None:
            return None
        try:
            values = np.array(given, np.float64, ndmin=min(rank, 1))
        except TypeError, ValueError, OverflowError:
            values = None
        if values is None or (values.size and values.ndim != rank):
            form = ("a number", "a list of numbers", "rows of numbers, all of one length")[rank]
            raise InputError(f"{path} = {given!r:.60} must be {form}.")
        values[values == _UNSET] = np.nan
        return None if np.isnan(values).all() else values

    def needed(self, key: str, rank: int = 1) -> Doubles:
        if (values := self.array(key, rank)) is None:
            raise InputError(f"{(self / key).path} has no value.")
        return self.finite(key, values)

    def finite(self, key: str, values: Doubles) -> Doubles:
        if not np.isfinite(values).all():
            wrong = values[~np.isfinite(values)][0]
            raise InputError(f"{(self / key).path} holds {wrong}. Write it again.")
        return values

    def number(self, key: str, default: float = math.nan) -> float:
        return default if (value := self.array(key, 0)) is None else float(value)


def stored_slice(at: Place, F_vacuum: float, notes: list[str]) -> StoredEquilibrium:
    """Read a time slice. `F_vacuum` is R B_φ outside the plasma [T m], or NaN. Adds notes."""
    box, psirz = _flux_map(at, notes)
    whole = at / "global_quantities"
    current = float(whole.needed("ip", 0))
    on_axis = whole.number("psi_axis", whole.number("psi_magnetic_axis"))
    profiles = _Profiles(at / "profiles_1d", on_axis, whole.number("psi_boundary"))
    pres, pprime = profiles.pair("pressure", "dpressure_dpsi", 0.0)
    fpol, ffprim = profiles.field(F_vacuum)
    qpsi = profiles.on_even_nodes("q", optional=True)
    return StoredEquilibrium(
        title="",
        box=box,
        rcentr=box.R,
        bcentr=(fpol[-1] if math.isnan(F_vacuum) else F_vacuum) / box.R,
        axis=(whole.number("magnetic_axis/r", box.R), whole.number("magnetic_axis/z", box.Z)),
        levels=2 * [profiles.on_axis, profiles.at_edge],
        current=current,
        fpol=fpol,
        pres=pres,
        ffprim=ffprim,
        pprime=pprime,
        psirz=psirz,
        qpsi=np.full_like(pres, np.nan) if qpsi is None else qpsi,
        boundary=_outline(at),
    )


def _flux_map(at: Place, notes: list[str]) -> tuple[Box, Doubles]:
    """The first map of the whole flux on a grid in R and Z, at even steps."""
    for each in (maps := at.items("profiles_2d")):
        if (
            each.number("grid_type/index", _RECTANGULAR) == _RECTANGULAR
            and each.number("type/index", _TOTAL) == _TOTAL
            and each.array("grid/dim1") is not None
        ):
            lines = [_grid_line(each, key) for key in ("grid/dim1", "grid/dim2")]
            if (psi := each.array("psi", 2)) is not None:
                return _on_even_grid(each, lines, psi, notes)
    found = "has no map of psi on a rectangular grid (grid_type 1)" if maps else "is empty"
    raise InputError(f"{at.path}/profiles_2d {found}. Have the code write one.")


def _grid_line(at: Place, key: str) -> Doubles:
    line, path = at.needed(key), (at / key).path
    if not FEWEST_POINTS <= len(line) <= MOST_POINTS:
        raise InputError(
            f"{path} has {len(line):,} points, and must have {FEWEST_POINTS} to {MOST_POINTS:,}."
        )
    if abs(line).max() >= 1e3 or not (np.diff(line) * (line[-1] - line[0]) > 0).all():
        raise InputError(f"{path} must be in metres, and rise or fall from point to point.")
    return line


def _on_even_grid(
    at: Place, lines: list[Doubles], psi: Doubles, notes: list[str]
) -> tuple[Box, Doubles]:
    if psi.shape != (shape := tuple(map(len, lines))):
        if psi.T.shape != shape:
            raise InputError(f"{at.path}/psi has the shape {psi.shape}, and its grid has {shape}.")
        notes.append("The file's flux map has R along its second index, and was transposed.")
        psi = psi.T
    for line in lines:
        order = np.argsort(line)
        psi, steps = psi[order], (line[order] - line.min()) / np.ptp(line)
        if not _is_even(steps):
            count = min(math.ceil(1 / np.diff(steps).min()) + 1, 2 * len(line), MOST_POINTS)
            psi = _spline(steps, at.finite("psi", psi))(np.linspace(0, 1, count))
        psi = psi.T
    centre = [float(line[0] + line[-1]) / 2 for line in lines]
    return Box(*centre, *(float(np.ptp(line)) / 2 for line in lines)), psi


def _outline(at: Place) -> Doubles:
    """R and Z [m] of the plasma's edge. Dictionary 3's `boundary` may lie inside the separatrix."""
    for part in (at / "boundary_separatrix/outline", at / "boundary/outline", at / "boundary/lcfs"):
        R, Z = part.array("r"), part.array("z")
        if R is not None and Z is not None:
            if len(R) != len(Z):
                raise InputError(f"{part.path} has {len(R):,} values of r, and {len(Z):,} of z.")
            return np.array([R, Z])[:, np.isfinite(R + Z)]
    return np.empty((2, 0))


class _Profiles:
    """A slice's profiles, which may lie on any values of ψ, at even steps from axis to edge."""

    def __init__(self, at: Place, on_axis: float, at_edge: float) -> None:
        if at.array("psi") is None and at.array("psi_norm") is not None:
            psi = at.finite("psi", on_axis + (at_edge - on_axis) * at.needed("psi_norm"))
        else:
            psi = at.needed("psi")
        steady = (np.diff(psi) * (psi[-1] - psi[0]) > 0).all()
        if not (steady and _FEWEST_NODES <= len(psi) <= _MOST_NODES):
            raise InputError(
                f"{at.path}/psi must have {_FEWEST_NODES} to {_MOST_NODES:,} values, which rise "
                "or fall from each to the next."
            )
        self._order = slice(None, None, -1 if (psi[-1] - psi[0]) * (at_edge - on_axis) < 0 else 1)
        self._at, psi = at, psi[self._order]
        self.on_axis, self.at_edge = _end(psi[0], on_axis, psi), _end(psi[-1], at_edge, psi)
        self._depth = self.at_edge - self.on_axis
        self._nodes = (psi - self.on_axis) / self._depth
        self._even = np.linspace(0, 1, len(psi) if _is_even(self._nodes) else _EVEN_NODES)

    def on_even_nodes(self, key: str, optional: bool = False) -> Doubles | None:
        """A profile, or None. An `optional` one may have gaps, as q has on a separatrix."""
        if (values := self._given(key, optional)) is None or _is_even(self._nodes):
            return values
        if (known := np.isfinite(values)).sum() < _FEWEST_NODES:
            return None
        return _spline(self._nodes[known], values[known])(self._even)

    def pair(self, key: str, slope_key: str, at_edge: float) -> tuple[Doubles, Doubles]:
        """A profile and its derivative by ψ. One that the file lacks follows from the other."""
        return self._completed(self._given(key), slope_key, at_edge, key)

    def field(self, F_vacuum: float) -> tuple[Doubles, Doubles]:
        """F and FF′. F is 0 if the file has no toroidal field."""
        F = self._given("f")
        half_square, slope = self._completed(
            None if F is None else F**2 / 2, "f_df_dpsi", F_vacuum**2 / 2, "f"
        )
        sign = np.sign(F_vacuum if F is None else F[-1])
        return np.nan_to_num(sign * np.sqrt(2 * half_square)), slope

    def _completed(
        self, values: Doubles | None, slope_key: str, at_edge: float, key: str
    ) -> tuple[Doubles, Doubles]:
        slope = self.on_even_nodes(slope_key)
        if values is not None:
            curve = _spline(self._nodes, values)
            return curve(self._even), curve(self._even, 1) / self._depth if slope is None else slope
        if slope is None:
            raise InputError(f"{self._at.path} has neither {key} nor {slope_key}.")
        rise = _spline(self._even, slope).antiderivative()(self._even) * self._depth
        return at_edge + rise - rise[-1], slope

    def _given(self, key: str, optional: bool = False) -> Doubles | None:
        if (values := self._at.array(key)) is None:
            return None
        if len(values) != len(self._nodes):
            raise InputError(
                f"{(self._at / key).path} has {len(values):,} values, and psi has "
                f"{len(self._nodes):,}."
            )
        return (values if optional else self._at.finite(key, values))[self._order]


def _end(last_node: float, stated: float, psi: Doubles) -> float:
    """ψ at one end of the plasma: that of the profiles' last node, unless they stop short of it."""
    return float(
        stated if _SAME_END < abs(stated - last_node) / np.ptp(psi) < _SHORT else last_node
    )


def _is_even(nodes: Doubles) -> bool:
    return bool(abs(nodes * (len(nodes) - 1) - np.arange(len(nodes))).max() < _EVEN)


def _spline(nodes: Doubles, values: Doubles) -> Any:
    from scipy.interpolate import CubicSpline  # slow to import

    return CubicSpline(nodes, values)
