"""What someone browsing MLflow sees of a model: its description and its pictures."""

import re
from typing import Any

import numpy as np

from psiforge._src.deploy.model import Model
from psiforge._src.factory.equilibrium.plot import png_bytes
from psiforge._src.factory.solver.settings import LABEL_TOLERANCE
from psiforge._src.factory.solver.solve import solve_many
from psiforge._src.surrogates.reports.flux_pictures import comparison_picture

PICTURE = "flux.png"
DATASET = "dataset.md"

_PICTURED_CASES = 2
_DPI = 70  # the page does not shrink a picture to fit


def picture(model: Model) -> bytes | None:
    """Solver, surrogate and difference, for cases of the trained range."""
    if not model.files.spec.problem.solver:
        return None
    cases = model.files.examples(_PICTURED_CASES)
    solved = solve_many(cases, model.grid, LABEL_TOLERANCE)
    pairs = {
        f"Case {index + 1}": (solved[index], model.predict(cases[index], tolerance=None))
        for index in np.flatnonzero(solved.ok).tolist()
    }
    return png_bytes(comparison_picture(pairs), _DPI) if pairs else None


def describe_dataset(card: dict[str, Any], folder: str | None) -> str:
    dataset = card["dataset"]
    space = {key: len(v) if key == "anchors" else v for key, v in (dataset["space"] or {}).items()}
    lines = [f"- {key}: {_text(str(value))}" for key, value in dataset.items() if key != "space"]
    lines += [f"- folder: {_text(folder)}"] if folder else []
    lines += [f"- {name}: {_text(str(ends))}" for name, ends in space.items()]
    return "# Training data\n\n" + "\n".join(lines) + "\n"


def describe_version(card: dict[str, Any], experiment_id: str, run_id: str) -> str:
    """Markdown, with links that are relative to wherever MLflow is served."""
    run, (nR, nZ) = f"#/experiments/{experiment_id}/runs/{run_id}", card["grid"]
    table = [["relative L2", "cases", "mean", "median", "99th percentile", "worst"]]
    table += [
        [
            _text(split),
            f"{score['count']:,}",
            *(f"{value:.4%}" for value in score["rel_l2"].values()),
        ]
        for split, score in card["scores"].items()
    ]
    heading, *rows = (f"| {'&emsp; | '.join(row)} |" for row in table)  # MLflow pads no cells
    derived = card.get("derived_errors", {})
    for name in (name for name in derived if name != "count"):
        errors = (f"{value:.3%}" for value in derived[name].values())
        rows.append(f"| error in {_text(name)} | {derived['count']} | {' | '.join(errors)} |")
    scores = "\n".join([heading, "|---" * len(table[0]) + "|", *rows])
    ranges = ", ".join(
        f"{name} {low:g} to {high:g}" for name, (low, high) in card["trained_range"].items()
    )
    inputs = dict.fromkeys(re.sub(r"_\d+$", "[...]", name) for name in card["inputs"])
    return f"""\
A {_text(card["architecture"])} network of {card["parameter_count"]:,} parameters. It gives ψ in \
Wb/rad on {nR} × {nZ} points from {_text(", ".join(inputs))}, in SI units.

Trained for {_text(ranges)}, by [this run]({run}) on [this dataset]({run}/artifacts/{DATASET}).

{scores}

![Solver, surrogate and their difference](get-artifact?path={PICTURE}&run_uuid={run_id})
"""


def _text(text: str) -> str:
    """Entities keep whatever Markdown or HTML would act on as plain text."""
    return re.sub(r"[^A-Za-z0-9 ,.-]", lambda match: f"&#{ord(match[0])};", text)
