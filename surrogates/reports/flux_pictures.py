"""Pictures that set a surrogate beside the solver."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.plot import draw_flux, draw_map, png_bytes
from surrogates.metrics import relative_l2


def comparison_picture(rows: Mapping[str, tuple[Equilibrium, Equilibrium]]) -> bytes:
    """A PNG with a row of solver, surrogate and difference for each labelled pair."""
    figure = Figure((11, 4.2 * len(rows)), layout="constrained")
    panels = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for panel, (label, (solved, predicted)) in zip(panels, rows.items(), strict=True):
        left, middle, right = panel.subplots(1, 3)
        draw_flux(solved, left)
        draw_flux(predicted, middle)
        difference = 100 * (predicted.psi - solved.psi) / np.float32(abs(solved.psi_axis))
        levels = np.abs(difference).max() * np.linspace(-1, 1, 22)
        draw_map(right, solved, difference, levels, "RdBu_r", "% of ψ on the axis")
        right.set_title("surrogate - solver")
        error = relative_l2(predicted.psi[None], solved.psi[None])[0]
        panel.suptitle(f"{label}: relative L2 error {error:.3%}")
    return png_bytes(figure)
