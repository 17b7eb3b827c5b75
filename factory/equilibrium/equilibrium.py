"""One solved case."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_functions import FluxFunctions
from psiforge._src.factory.equilibrium.flux_map import FluxMap, GridMap
from psiforge._src.factory.equilibrium.quantities import Quantities
from psiforge._src.factory.equilibrium.x_points import corners_of, midplane_radii, saddles_of
from psiforge._src.factory.io.geqdsk.sections import to_text
from psiforge._src.factory.io.maps.storing import Surroundings, stored_form

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from psiforge._base.storage.location import Location, PathLike


_FIGURES: dict[str, Callable[["Equilibrium"], str]] = {
    "psi_axis": lambda eq: f"{eq.psi_axis:.4g} Wb/rad",
    "q95": lambda eq: f"{eq.q(0.95):.3g}",
    "beta_p": lambda eq: f"{eq.beta_p:.3g}",
    "li3": lambda eq: f"{eq.li3:.3g}",
}


@dataclass(frozen=True, eq=False)
class Equilibrium(Quantities):
    """A flux map with its case, and every quantity that follows from the two.

    `solve`, `read_geqdsk` and a model's `predict` return one. It cannot be changed, and it pickles.
    Units are SI. ψ is 0 on the boundary, and has the sign of Ip inside it.

    ψ̂ runs from 0 on the magnetic axis to 1 on the boundary, and so does ρ_tor, the root of the
    normalised toroidal flux. R0 and a are the centre and the half-width of the boundary's box. A
    quantity that needs B0 raises InputError if the case has none.

    Attributes:
        case: The problem that this solves.
        psi: ψ [Wb/rad], as float32. `psi[i, j]` lies at `R[i]`, `Z[j]`, and is 0 outside.
        error_estimate: The estimated relative L2 error of `psi`. It is NaN for a file.
        source: What gave `psi`: "solver", "surrogate" or "file".
        profile_scale: The factor λ by which the solver scaled both profiles to meet Ip. For a case
            from `Case.from_profiles`, it is that of the current profile alone.
        known_map: The solver's or the file's own interpolant of ψ. Use `flux_map`.
        settled_case: For a case from `Case.from_profiles`, the same in terms of p′ and FF′.

    Example:
        >>> import psiforge as pf
        >>> case = pf.Case.parametric(
        ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
        ... )
        >>> eq = pf.solve(case)
        >>> print(f"q95 = {eq.q(0.95):.1f}, and the axis lies at R = {eq.R_axis:.1f} m")
        q95 = 4.1, and the axis lies at R = 1.3 m
        >>> eq.J_phi().shape
        (101, 161)
    """

    case: Case
    psi: Floats
    error_estimate: float
    source: str
    profile_scale: float | None = None
    known_map: FluxMap | None = None
    settled_case: Case | None = None

    def __init_subclass__(cls) -> None:
        # `dataclass` would give a subclass a repr of all its fields, unless it has its own.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        case, figures = self.fixed_case, []
        for name, figure in _FIGURES.items():
            # A figure may need a B0, profiles or nested surfaces that this equilibrium lacks.
            with suppress(Exception), np.errstate(all="ignore"):
                figures.append(f", {name}={figure(self)}")
        field = "" if case.B0 is None else f", B0={case.B0:.4g} T"
        return (
            f"<Equilibrium from the {self.source}, {' x '.join(map(str, self.psi.shape))} points: "
            f"{case.boundary.summary()}; Ip={self.Ip / 1e6:.4g} MA{field}{''.join(figures)}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, which is larger than the rest and is soon worked out again."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Ray hands out read-only arrays, for which numba would compile each kernel again.
        vars(self).update(deepcopy(state))

    @cached_property
    def flux_map(self) -> FluxMap:  # type: ignore[override]
        """The smooth interpolant of ψ, from which every quantity is worked out."""
        return self.known_map or GridMap.through(self.case.boundary, self.psi, np.sign(self.Ip))

    @cached_property
    def functions(self) -> FluxFunctions:  # type: ignore[override]
        """The functions of ψ̂ that lie behind `q`, `pressure` and `profiles`."""
        if self.settled_case:
            return FluxFunctions(self.settled_case, self.flux_map, 1.0)
        return FluxFunctions(self.case, self.flux_map, self.profile_scale)

    @property
    def R(self) -> Doubles:  # type: ignore[override]
        """The major radius of each row of `psi` [m], in even steps."""
        return (self.known_map or self.case.boundary).box.lines(*self.psi.shape)[0]

    @property
    def Z(self) -> Doubles:  # type: ignore[override]
        """The height of each column of `psi` [m], in even steps."""
        return (self.known_map or self.case.boundary).box.lines(*self.psi.shape)[1]

    @property
    def inside(self) -> Flags:
        """Which points of `psi` lie inside the boundary, as an array of booleans."""
        return self.psi.astype(np.bool_)

    def edit(
        self,
        *,
        pressure_scale: float = 1.0,
        elongation: float | None = None,
        triangularity: float | tuple[float, float] | None = None,
        hold: Literal["Ip", "q"] = "Ip",
        targets: Mapping[str, float] | None = None,
    ) -> "Equilibrium":
        """Solve again with another pressure or shape, and with the current or q as it was.

        Profiles keep their shapes against ρ_tor or, without B0, against ψ̂. The result always has
        a fixed boundary.

        Args:
            pressure_scale: The factor on the whole pressure profile.
            elongation: The boundary's new height over its width, which stays as it is.
            triangularity: The new mean triangularity, or the pair (upper, lower).
            hold: "Ip" keeps the current and the shape of ⟨j·B⟩, so that q changes. "q" keeps the
                whole q profile, so that Ip changes; it needs B0.
            targets: Values to reach after these changes, as in `solve`.

        Returns:
            The new equilibrium. Its `case` has the changed boundary and profiles.

        Raises:
            InputError: An argument is invalid.
            SolveError: The changed plasma has no equilibrium, or a target is out of reach.

        Example:
            >>> import psiforge as pf
            >>> case = pf.Case.parametric(
            ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
            ... )
            >>> eq = pf.solve(case)
            >>> print(f"{eq.edit(pressure_scale=1.5).beta_N / eq.beta_N:.1f}")
            1.5
        """
        from psiforge._src.factory.solver.editing import edited  # which imports this module

        return edited(self, pressure_scale, elongation, triangularity, hold, targets)

    @property
    def x_points(self) -> Doubles:
        """Rows of R and Z [m] for the X-points, with the innermost first.

        Those of a fixed boundary are its corners. A file's map may have more round the plasma,
        which count if they lie within its limiter and within ψ̂ = 1.25.
        """
        if surrounding := self._map_beyond_boundary:
            return saddles_of(surrounding, self.case.limiter)
        return corners_of(self.boundary)

    @property
    def separatrix_gap(self) -> float:
        """The gap dRsep [m] between the separatrices of the lower and the upper X-point.

        It is the lower one's R less the upper one's, on the outer side at the height of the axis.
        So it is negative for a lower single null, and 0 for a double null. It is NaN unless
        there is an X-point on each side, which here may also lie behind the limiter.
        """
        points, surrounding = self.x_points, self._map_beyond_boundary
        if surrounding:
            points = np.concatenate([points, saddles_of(surrounding, None)])
        below, above = (points[side * (points[:, 1] - self.Z_axis) > 0] for side in (-1, 1))
        if not (len(below) and len(above)):
            return math.nan
        if not surrounding:  # Both lie on the boundary.
            return 0.0
        lower, upper = midplane_radii(surrounding, np.array([below[0], above[0]]))
        return float(lower - upper)

    @property
    def _map_beyond_boundary(self) -> GridMap | None:
        """An interpolant that covers the plasma's surroundings too, as a file's does."""
        known = self.known_map
        return known if isinstance(known, GridMap) and known.box != self.boundary.box else None

    def write_geqdsk(
        self,
        path: "PathLike | Location",
        cocos: int = 1,
        grid: tuple[int, int] | None = None,
        positive: bool = False,
    ) -> None:
        """Write the equilibrium as a G-EQDSK file. Its case needs a B0.

        Args:
            path: A path or a URI. An existing file is replaced only once the new one is whole.
            cocos: The file's convention of signs and units, from 1 to 8 or from 11 to 18.
            grid: The file's points in R and Z, from 33 to 999. By default it is 129 x 129, or finer
                where a pedestal needs it.
            positive: Whether to write Ip and B0 as positive, for codes that take no other sign.

        Raises:
            InputError: The case has no B0, an argument is invalid, or the file is protected.
            ServiceError: The disk or the store failed.
        """
        from psiforge._base.storage.protection import write_output  # pyarrow is slow to import

        write_output(
            path, to_text(stored_form(self, self._surroundings(), cocos, grid, positive)).encode()
        )

    def write_imas(
        self,
        path: "PathLike | Location",
        time: float | None = None,
        *,
        dictionary: int | str = 4,
        grid: tuple[int, int] | None = None,
    ) -> None:
        """Write the equilibrium as IMAS netCDF, which needs the extra `imas`.

        `psiforge.write_imas` writes several times into one file.

        Args:
            path: A path or a URI that ends in .nc. An existing file is replaced only once the new
                one is whole.
            time: The time of the file's one slice [s]. By default it is 0, unless the equilibrium
                was read from a file that gives one.
            dictionary: The data dictionary: 4, 3, or a version such as "3.39.0".
            grid: The flux map's points in R and Z, as in `write_geqdsk`. A free boundary has those
                of `psi` by default.

        Raises:
            InputError: The extra is not installed, an argument is invalid, or the file is
                protected.
            ServiceError: The disk or the store failed.
        """
        from psiforge._src.factory.io.imas.writing import write_imas  # slow to import

        time = float(np.nan_to_num(getattr(self, "time", 0))) if time is None else time
        write_imas(path, [self], [time], dictionary=dictionary, grid=grid)

    def _surroundings(self) -> Surroundings:
        return Surroundings.made_up(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the flux surfaces, the boundary and the magnetic axis with matplotlib.

        Args:
            ax: The axes to draw on. By default they are those of a new pyplot figure.

        Returns:
            The axes.
        """
        from psiforge._src.factory.equilibrium.plot import draw_flux  # matplotlib is slow to import

        return draw_flux(self, ax)

    def plot_overview(
        self, other: "Equilibrium | None" = None, labels: tuple[str, str] | None = None
    ) -> "Figure":
        """Draw the flux surfaces beside q, the pressure and the current density, with matplotlib.

        The profiles run over ρ_tor, and the current is `j_parallel`. If an equilibrium has no B0,
        they run over ψ̂ and the current is `j_tor`.

        Args:
            other: A second equilibrium, to lay over this one in dashed lines.
            labels: Their names in the legend. By default each is named by its `source`.

        Returns:
            A new pyplot figure, which `savefig` writes to a file.
        """
        from psiforge._src.factory.equilibrium.overview import draw_overview  # slow to import

        return draw_overview(self, other, labels)
