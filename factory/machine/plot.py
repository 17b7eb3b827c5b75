"""Pictures of a machine's cross-section."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Polygon

from psiforge._src.factory.machine.machine import Machine

_COPPER = "#b8642c"
_MOST_LABELS = 30  # more names than this hide the picture


def new_axes(size: tuple[float, float] | None = None) -> Axes:
    """The axes of a new pyplot figure of that size [in]."""
    from matplotlib import pyplot  # it picks a GUI back end, which files don't need

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def draw_machine(machine: Machine, ax: Axes) -> Axes:
    """Draw the coils and the limiter."""
    corners = np.concatenate([circuit.corners for circuit in machine.circuits.values()])
    outlines = list(np.stack([corners.real, corners.imag], axis=-1))
    ax.add_collection(PolyCollection(outlines, color=_COPPER, linewidth=0.5, zorder=3))
    thin = corners[corners[:, 0] == corners[:, 2], 0]
    ax.plot(thin.real, thin.imag, ".", color=_COPPER, markersize=3, zorder=3)
    ax.add_patch(Polygon(machine.limiter.T, fill=False, color="0.2", linewidth=1.5, zorder=3))
    ax.use_sticky_edges = False
    ax.autoscale_view()
    ax.set(aspect="equal", xlabel="R [m]", ylabel="Z [m]")
    return ax


def draw_with_sensors(machine: Machine, ax: Axes | None = None) -> Axes:
    """Draw the machine with its sensors and names, on a new pyplot figure unless axes are given."""
    ax = ax or new_axes((5.5, 7))
    draw_machine(machine, ax)
    loops, probes = machine.flux_loops, machine.probes
    if loops:
        ax.plot(loops.R, loops.Z, "o", color="C0", mfc="none", markersize=3.5, label="flux loops")
    if probes:
        half = 0.02 * machine.box.half_height * np.exp(1j * np.radians(probes.angle_deg))
        ends = (probes.R + 1j * probes.Z)[:, None] + half[:, None] * [-1, 1, np.nan]
        ax.plot(ends.real.ravel(), ends.imag.ravel(), color="C2", linewidth=1.5, label="probes")
    if loops or probes:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
    if len(machine.circuits) <= _MOST_LABELS:
        _name_circuits(machine, ax)
    ax.margins(0.15, 0.05)
    ax.set_title(machine.name, parse_math=False)
    return ax


def _name_circuits(machine: Machine, ax: Axes) -> None:
    """Write each name beside the circuit's highest elements, on the side away from the plasma."""
    for name, circuit in machine.circuits.items():
        centres = circuit.R + 1j * circuit.Z
        corners = circuit.corners[abs(centres - centres[circuit.Z.argmax()]) < 0.4]
        outside = corners.real.mean() > machine.box.R
        ax.annotate(
            name,
            (corners.real.max() if outside else corners.real.min(), corners.imag.mean()),
            xytext=(3 if outside else -3, 0),
            textcoords="offset points",
            ha="left" if outside else "right",
            va="center",
            fontsize="x-small",
            parse_math=False,
        )
