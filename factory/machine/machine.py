"""A tokamak, as a free-boundary solver needs to know it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles, Flags
from psiforge._base.checks import check_grid
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.machine.circuit import Circuit
from psiforge._src.factory.machine.example import example_content
from psiforge._src.factory.machine.greens import flattened
from psiforge._src.factory.machine.grid_flux import grid_flux
from psiforge._src.factory.machine.limiter import box_round, checked_limiter, encloses
from psiforge._src.factory.machine.sensors import FluxLoops, Probes, Samples, loop_signals
from psiforge._src.factory.machine.values import checked_names, numbers, table, within

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from psiforge._base.storage.location import PathLike

FORMAT_VERSION = 1
MOST_CIRCUITS, MOST_ELEMENTS = 200, 10_000
_KEYS = ("format_version", "name", "circuits", "limiter", "flux_loops", "probes", "efit_area")


class Machine:
    """A tokamak's poloidal field coils, limiter and magnetic sensors. It cannot be changed.

    `read_machine` reads one from a file, and the arguments here are the keys of our own file.
    Lengths are in metres. Two machines are equal if they differ in nothing but `name`.

    Args:
        circuits: Up to 200 circuits by name, with 10,000 elements in all. Each is a mapping with
            its elements' centres `R` and `Z`, and optionally their sizes `dR` and `dZ` (0, a thin
            loop), their signed `turns` (1), the slopes `shear_Z` and `shear_R` of a parallelogram
            (0), and `limits`, the least and the greatest current in amperes a turn.
        limiter: A mapping with `R` and `Z` of 3 to 5,000 points, in order, either way round.
        flux_loops: Up to 2,000 mappings, each with a `name`, `R` and `Z`.
        probes: The same, with `angle_deg` from +R towards +Z. A probe averages over its `length`
            along that direction and its `width` across it, if it has them.
        name: What pictures and cards call the machine.
        efit_area: The area [m²] that EFIT's grid covers, which mhdin.dat gives. The constraints in
            a k-file are measured in its cells. It does not count in the machine's equality.

    Attributes:
        name: The machine's name.
        circuits: Each circuit by name, in the order of every vector of currents.
        limiter: R and Z [m] of its corners (2, n), anticlockwise, with none repeated.
        flux_loops: Their `names`, `R` and `Z`.
        probes: Their `names`, `R`, `Z`, `angle_deg`, `length` and `width`.
        box: The rectangle that flux maps cover: the limiter's, with a margin of 6%.
        grid: The points of a flux map along R and Z, unless others are asked for.
        digest: A hash of all but the machine's name.

    Raises:
        InputError: A coil is inside the limiter, the limiter is open or crosses itself, a length
            cannot be in metres, or a limit above is passed.

    Example:
        >>> import psiforge as pf
        >>> pf.Machine(
        ...     circuits={"vertical": {"R": 2.0, "Z": [-0.8, 0.8], "dR": 0.1, "dZ": 0.1}},
        ...     limiter={"R": [0.6, 1.6, 1.6, 0.6], "Z": [-0.6, -0.6, 0.6, 0.6]},
        ...     name="small",
        ... )
        <Machine 'small': 1 circuits, 0 flux loops, 0 probes>
    """

    name: str
    circuits: Mapping[str, Circuit]
    limiter: Doubles
    flux_loops: FluxLoops
    probes: Probes
    box: Box
    grid: tuple[int, int] = (65, 129)
    digest: str
    efit_area: float | None

    def __init__(
        self,
        circuits: Mapping[str, Mapping[str, Any]],
        limiter: Mapping[str, ArrayLike],
        flux_loops: Sequence[Mapping[str, Any]] = (),
        probes: Sequence[Mapping[str, Any]] = (),
        name: str = "machine",
        efit_area: float | None = None,
    ) -> None:
        corners = checked_limiter(limiter)
        vars(self).update(
            name=checked_names("machines", [name], 1)[0],
            circuits=_checked_circuits(circuits, corners),
            limiter=corners,
            flux_loops=FluxLoops.from_list(flux_loops),
            probes=Probes.from_list(probes),
            box=box_round(corners),
            efit_area=abs(float(numbers("efit_area", efit_area, 1)[0])) if efit_area else None,
        )
        # Pickles carry this text, so that a process checks each machine only once.
        vars(self)["_json"] = json.dumps(content := self.to_dict())
        geometry = json.dumps([content[key] for key in _KEYS[2:-1]])
        vars(self)["digest"] = hashlib.sha256(geometry.encode()).hexdigest()[:16]

    @staticmethod
    def example() -> Machine:
        """Make a made-up conventional tokamak, which is symmetric about its midplane.

        Returns:
            A machine of R0 = 1.7 m and a = 0.55 m, for currents near 1 MA at about 2 T. Its upper
            and lower coils are independent, so it holds limited, single and double null plasmas.
        """
        return _from_json(json.dumps(example_content()))

    @staticmethod
    def from_dict(content: Mapping[str, Any]) -> Machine:
        """Make a machine from the content of our own machine file.

        Args:
            content: What `to_dict` gives. The version and the name may be left out.

        Returns:
            The machine.
        """
        version = content.get("format_version", 1) if isinstance(content, Mapping) else 1
        if version != FORMAT_VERSION:
            raise InputError(
                f"The machine has format_version = {version!r:.60}, and this psiforge reads "
                f"only the number {FORMAT_VERSION}. Upgrade psiforge, if the file is newer."
            )
        given = table(content, _KEYS, ("circuits", "limiter"))
        return Machine(**{key: given[key] for key in _KEYS[1:] if key in given})

    def to_dict(self) -> dict[str, Any]:
        """Give the content of our own machine file, in types that JSON can hold."""
        R, Z = np.c_[self.limiter, self.limiter[:, 0]].tolist()
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "circuits": {name: circuit.to_dict() for name, circuit in self.circuits.items()},
            "limiter": {"R": R, "Z": Z},
            "flux_loops": self.flux_loops.to_list(),
            "probes": self.probes.to_list(),
        } | ({"efit_area": self.efit_area} if self.efit_area else {})

    def write(self, path: "PathLike") -> None:
        """Write our own machine file, which `read_machine` reads.

        Args:
            path: A path or a URI that ends in .json.
        """
        from psiforge._src.factory.io.machines.writing import write_machine

        write_machine(self, path)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the coils, the limiter and the sensors.

        Args:
            ax: The matplotlib axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        from psiforge._src.factory.machine.plot import draw_with_sensors

        return draw_with_sensors(self, ax)

    def contains(self, R: ArrayLike, Z: ArrayLike) -> Flags:
        """Tell which points are inside the limiter.

        Args:
            R: The points' major radii [m].
            Z: Their heights [m].

        Returns:
            A flag for each point.
        """
        return encloses(self.limiter, *flattened(R, Z)).reshape(np.broadcast(R, Z).shape)

    def coil_flux(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """Compute each circuit's flux for one ampere a turn, also inside a coil.

        Args:
            R: The points' major radii [m].
            Z: Their heights [m].

        Returns:
            ψ [Wb/rad], of the shape (circuits, *points).
        """
        return self._response(R, Z, slice(0, 1))[0]

    def coil_field(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """Compute each circuit's field for one ampere a turn, also inside a coil.

        Args:
            R: The points' major radii [m].
            Z: Their heights [m].

        Returns:
            B_R and B_Z [T], of the shape (2, circuits, *points).
        """
        return self._response(R, Z, slice(1, 3))

    def flux_table(self, grid: tuple[int, int]) -> Doubles:
        """Give `coil_flux` on an even grid over `box`. A process builds each table once.

        Args:
            grid: The numbers of points along R and Z.

        Returns:
            A read-only array of the shape (circuits, nR, nZ).
        """
        return _flux_table(self, check_grid(grid, 2, 4097))

    @cached_property
    def coil_signals(self) -> Doubles:
        """The signals (loops + probes, circuits) of one ampere a turn, in Wb/rad and T."""
        signals = [self._samples.signals(circuit.response) for circuit in self.circuits.values()]
        stacked = np.stack(signals, axis=1)
        stacked.flags.writeable = False
        return stacked

    def signals_of(self, R: ArrayLike, Z: ArrayLike, core: float = 0.0) -> Doubles:
        """Compute what the sensors measure of one ampere in a thin loop at each point.

        Args:
            R: The points' major radii [m].
            Z: Their heights [m].
            core: A radius [m] that softens the field next to each loop.

        Returns:
            The signals (loops + probes, points), in Wb/rad and T.
        """
        loop_R, loop_Z = flattened(R, Z)
        return np.ascontiguousarray(loop_signals(self._samples, loop_R, loop_Z, float(core)).T)

    @cached_property
    def _samples(self) -> Samples:
        return Samples.of(self.flux_loops, self.probes)

    def _response(self, R: ArrayLike, Z: ArrayLike, parts: slice) -> Doubles:
        points = flattened(R, Z)
        each = [circuit.response(*points)[parts].copy() for circuit in self.circuits.values()]
        return np.stack(each, axis=1).reshape(len(each[0]), len(each), *np.broadcast(R, Z).shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Machine) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Machine cannot be changed. Edit its to_dict(), and use from_dict.")

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_json, (vars(self)["_json"],)

    def __repr__(self) -> str:
        return (
            f"<Machine {self.name!r}: {len(self.circuits)} circuits, "
            f"{len(self.flux_loops)} flux loops, {len(self.probes)} probes>"
        )


@lru_cache(maxsize=8)
def _from_json(text: str) -> Machine:
    return Machine.from_dict(json.loads(text))


@lru_cache(maxsize=16)
def _flux_table(machine: Machine, grid: tuple[int, int]) -> Doubles:
    flux = grid_flux(machine.circuits.values(), machine.box, grid)
    flux.flags.writeable = False
    return flux


def _checked_circuits(given: Any, limiter: Doubles) -> Mapping[str, Circuit]:
    if not isinstance(given, Mapping) or not given:
        raise InputError("The circuits must be a table that gives at least one circuit by name.")
    circuits, elements = {}, 0
    for name in checked_names("circuits", list(given), MOST_CIRCUITS):
        with within(f"circuit {name!r}"):
            circuits[name] = circuit = Circuit.from_dict(given[name])
        if (elements := elements + len(circuit.R)) > MOST_ELEMENTS:
            raise InputError(
                f"The circuits have more than the limit of {MOST_ELEMENTS:,} elements. "
                "Describe a block of turns as one rectangle, with its number of turns."
            )
        for n in np.flatnonzero(encloses(limiter, *flattened(circuit.R, circuit.Z))):
            raise InputError(
                f"Element {n + 1} of circuit {name!r}, at R = {circuit.R[n]:g} m and "
                f"Z = {circuit.Z[n]:g} m, is inside the limiter, where the plasma may be. "
                "Move it, or draw the limiter round it."
            )
    return MappingProxyType(circuits)
