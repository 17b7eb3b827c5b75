"""The pictures on a version's page."""

import numpy as np
from matplotlib.figure import Figure

from psiforge._base.errors import SolveError
from psiforge._src.deploy.model import Model
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.plot import png_bytes
from psiforge._src.surrogates.reports.flux_pictures import comparison_picture
from psiforge._src.surrogates.training.history import epochs_of

FLUX, CURVES = "flux.png", "loss.png"

_DPI = 64  # the page does not shrink a picture to fit
_TRIED_CASES = 4  # one of which the solver will converge on


def pictures(model: Model, dataset: Dataset | None) -> dict[str, bytes]:
    """Those that can be drawn, as the content of PNG files by their names."""
    figures = {FLUX: _flux(model, dataset), CURVES: _loss_curves(model.card.history)}
    return {name: png_bytes(figure, _DPI) for name, figure in figures.items() if figure}


def _flux(model: Model, dataset: Dataset | None) -> Figure | None:
    """One case's reference, the network's answer and their difference."""
    reference, title = _reference(model, dataset)
    if reference is None:
        return None
    try:
        return comparison_picture({title: (reference, model.predict(reference.case, None))})
    except SolveError:  # a poor network's map of a machine may hold no plasma to draw
        return None


def _reference(model: Model, dataset: Dataset | None) -> tuple[Equilibrium | None, str]:
    """Our solver's answer to a case, or for imported data, which it can't stand in for, a label."""
    if solver := model.files.spec.problem.solver:
        solved = solver.many(model.files.examples(_TRIED_CASES), model.grid, solver.label_tolerance)
        converged = np.flatnonzero(solved.ok).tolist()
        return solved[converged[0]] if converged else None, "A case of the trained range"
    if dataset is None:
        return None, ""
    cases, labels = next(dataset.read("validation"))
    return dataset.problem.reference(cases[0], labels[0]), "The first validation case"


def _loss_curves(history: list[dict[str, float]]) -> Figure | None:
    if not history:
        return None
    figure = Figure((11, 3.2), layout="constrained")
    ax, epochs = figure.subplots(), epochs_of(history)
    for key, label in (("train_loss", "training"), ("validation_loss", "validation")):
        ax.plot(epochs, [entry[key] for entry in history], ".-", markersize=3, label=label)
    positive = all(entry["train_loss"] > 0 for entry in history)  # a user's own loss need not be
    ax.set(xlabel="epoch", ylabel="loss", yscale="log" if positive else "linear")
    ax.locator_params("x", integer=True)
    ax.legend(frameon=False)
    return figure
