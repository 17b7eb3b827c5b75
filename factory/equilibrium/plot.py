"""Pictures of flux maps."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from psiforge._base.arrays import Doubles, Floats
from psiforge._src.factory.equilibrium.quantities import Quantities
from psiforge._src.factory.machine.plot import draw_machine, new_axes

if TYPE_CHECKING:
    from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
    from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium


def draw_map(
    ax: Axes, eq: Quantities, values: Floats | Doubles, levels: Doubles, colours: str, label: str
) -> None:
    """Draw filled contours of values on an equilibrium's grid, cut off at its boundary."""
    edge = Polygon(np.c_[eq.boundary.points()], fill=False, linewidth=1.2, zorder=3)
    ax.add_patch(edge)
    filled = ax.contourf(
        eq.R, eq.Z, np.clip(values.T, levels[0], levels[-1]), levels=levels, cmap=colours
    )
    filled.set_clip_path(edge)
    ax.figure.colorbar(filled, ax=ax, label=label, ticks=MaxNLocator(6))
    ax.use_sticky_edges = False
    ax.margins(0.04)
    ax.set(aspect="equal", xlabel="R [m]", ylabel="Z [m]")


def draw_flux(eq: Quantities, ax: Axes | None = None) -> Axes:
    """Draw ψ and the magnetic axis, on a new pyplot figure unless axes are given."""
    ax = ax or new_axes()
    levels = np.sort(np.linspace(eq.psi_boundary, eq.psi_axis, 13))
    draw_map(
        ax,
        eq,
        eq.psi,
        levels,
        "viridis" if eq.psi_axis > eq.psi_boundary else "viridis_r",
        "ψ [Wb/rad]",
    )
    ax.plot(eq.R_axis, eq.Z_axis, "k+")
    ax.set_title(eq.source)
    return ax


def draw_in_machine(eq: "FreeBoundaryEquilibrium", ax: Axes | None = None) -> Axes:
    """Draw the plasma's flux, the open flux surfaces within the limiter, and the machine."""
    machine, depth = eq.case.machine, eq.psi_axis - eq.psi_boundary
    ax = draw_flux(eq, ax or new_axes((6, 7)))
    wall = Polygon(machine.limiter.T, transform=ax.transData)
    outer = eq.psi_boundary - depth * np.arange(1, 25) / 12
    for levels, colour, width in ((np.sort(outer), "0.7", 0.5), ([eq.psi_boundary], "C3", 1.2)):
        style: dict[str, Any] = {"colors": colour, "linewidths": width, "linestyles": "solid"}
        ax.contour(eq.R, eq.Z, eq.psi.T, levels, **style).set_clip_path(wall)
    ax.plot(*eq.x_points.T, "x", color="C3", zorder=4)
    return draw_machine(machine, ax)


def png_bytes(figure: Figure, dpi: int = 110) -> bytes:
    """The figure as the content of a PNG file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def flux_picture(panels: Sequence[tuple[str, "Equilibrium | None"]]) -> bytes:
    """A PNG of titled flux maps. A panel with no equilibrium shows just its title."""
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    figure = Figure((4 * columns, 4.6 * rows), layout="constrained")
    for n, (title, eq) in enumerate(panels):
        ax = figure.add_subplot(rows, columns, n + 1)
        if eq is None:
            ax.set_axis_off()
        else:
            eq.plot(ax)
        ax.set_title(title)
    return png_bytes(figure)
