"""A picture of flux surfaces beside q, the pressure and the current density."""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.machine.plot import draw_machine

_STYLES: tuple[dict[str, Any], ...] = (
    {"color": "#0072b2", "linestyle": "solid"},
    {"color": "#d55e00", "linestyle": "dashed"},
)
_SURFACES = np.arange(1, 7) ** 2 / 49  # in ψ̂, which makes them about evenly spaced
_LEVELS = np.sin(np.linspace(0, np.pi / 2, 301)) ** 2
_LAST_Q = 0.995  # in ψ̂; further out, q may rise without limit
_AXIS_LABELS = {
    "rho_tor": r"$\rho_\mathrm{tor}$",
    "psi_norm": r"normalised flux $\hat\psi$",
    "q": "safety factor q",
    "pressure": "pressure [kPa]",
    "j_parallel": r"$\langle j \cdot B \rangle / B_0$ [MA/m²]",
    "j_tor": r"$j_\mathrm{tor}$ [MA/m²]",
}
_UNITS = {"q": 1, "pressure": 1e3, "j_parallel": 1e6, "j_tor": 1e6}


def draw_overview(
    eq: Equilibrium, other: Equilibrium | None, labels: tuple[str, str] | None
) -> Figure:
    """See `Equilibrium.plot_overview`."""
    from matplotlib import pyplot  # it picks a GUI back end, which files don't need

    if not isinstance(other, Equilibrium | None):
        raise InputError(f"other is a {type(other).__name__}, and must be an Equilibrium.")
    shown = [eq] if other is None else [eq, other]
    names = _names(shown, labels)
    has_field = all(each.fixed_case.B0 is not None for each in shown)
    across, current = ("rho_tor", "j_parallel") if has_field else ("psi_norm", "j_tor")
    keys = "q", "pressure", current
    figure = pyplot.figure(figsize=(9, 6.5), layout="constrained")
    cells = figure.add_gridspec(3, 2, width_ratios=(1, 1.15))
    section, panels = figure.add_subplot(cells[:, 0]), [figure.add_subplot(cells[0, 1])]
    panels += [figure.add_subplot(cells[row, 1], sharex=panels[0]) for row in (1, 2)]
    lines = []
    for each, style in zip(shown, _STYLES, strict=False):
        lines.append(_draw_section(section, each, style))
        for panel, key in zip(panels, keys, strict=True):
            with suppress(InputError):  # It has no B0, or its file's profiles are contradicted.
                table = each.profiles(_LEVELS[_LEVELS < _LAST_Q] if key == "q" else _LEVELS)
                panel.plot(table[across], table[key] / _UNITS[key], **style)
    for panel, key in zip(panels, keys, strict=True):
        _finish(panel, key, has_field)
    panels[-1].set(xlabel=_AXIS_LABELS[across], xlim=(0, 1))
    panels[-1].tick_params(labelbottom=True)
    figure.align_ylabels(panels)
    legend = figure.legend(lines, names, loc="outside upper center", ncols=2, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _names(shown: list[Equilibrium], labels: tuple[str, str] | None) -> list[str]:
    if labels is None:
        sources = [each.source for each in shown]
        return sources if len(set(sources)) == len(shown) else ["this", "other"]
    if isinstance(labels, str) or len(labels) < len(shown):
        raise InputError(f"labels = {labels!r} must be a list with a name for each equilibrium.")
    return [str(label) for label in labels[: len(shown)]]


def _draw_section(ax: Axes, eq: Equilibrium, style: dict[str, Any]) -> Any:
    """Draw the surfaces, the axis, the X-points and any wall. Returns the boundary's line."""
    if isinstance(case := eq.case, FreeBoundaryCase):
        draw_machine(case.machine, ax)
    elif case.limiter is not None:
        ax.fill(*case.limiter, fill=False, color="0.4", linewidth=1)
    with suppress(InputError):  # The boundary hides from the axis.
        R, Z = eq.flux_surface(_SURFACES)
        ax.plot(R.T, Z.T, linewidth=0.8, **style)
    ax.plot(eq.R_axis, eq.Z_axis, "+", color=style["color"])
    ax.plot(*eq.x_points.T, "x", color=style["color"])
    ax.set(aspect="equal", xlabel="R [m]", ylabel="Z [m]")
    return ax.plot(*eq.boundary.points(per_arc=2), linewidth=1.8, **style)[0]


def _finish(panel: Axes, key: str, has_field: bool) -> None:
    """Label a profile's axes, which reach to 0, or say why they are empty."""
    panel.set_ylabel(_AXIS_LABELS[key])
    panel.tick_params(labelbottom=False)
    if panel.lines:
        low, high = panel.get_ylim()
        panel.set_ylim(min(low, 0), max(high, 0))
        panel.grid(color="0.9")
    else:
        cause = "q needs B0" if key == "q" and not has_field else "no profiles that fit the flux"
        panel.text(0.5, 0.5, cause, ha="center", color="0.4", transform=panel.transAxes)
        panel.set_yticks([])
