"""The report's tables, as text."""

from collections.abc import Sequence

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.limits import PARAMETERS
from psiforge._src.surrogates.reports.comparison import (
    Comparison,
    ModelGroup,
    Trial,
    mean_and_spread,
)
from psiforge._src.surrogates.reports.coverage import extrapolations
from psiforge._src.surrogates.reports.formatting import Cell, percent
from psiforge._src.surrogates.reports.formatting import TextTable as Table

_WORST_CASES = 3


def _error(by_seed: Sequence[float] | Doubles, paper: float | None = None) -> Cell:
    mean, spread = mean_and_spread(by_seed)
    text = percent(mean) + ("" if spread is None else f" ± {percent(spread, 2)}")
    return Cell(text, f"paper {percent(paper)}" if paper else "")


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return (
        f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min {seconds} s"
    )


def accuracy_table(comparison: Comparison) -> Table:
    """The paper's Table 4, with test columns for each dataset."""
    heading = ["model", "parameters", "training time", "training L1", "training L2"]
    heading += [f"{trial.label} {norm}" for trial in comparison.trials for norm in ("L1", "L2")]
    return Table(heading, [_accuracy_row(c, comparison.trials) for c in comparison.contenders])


def _accuracy_row(contender: ModelGroup, trials: list[Trial]) -> list[Cell]:
    paper, cards = contender.paper, contender.cards
    l1, l2 = ([card["scores"]["train"][m]["mean"] for card in cards] for m in ("rel_l1", "rel_l2"))
    row = [
        Cell(contender.label, f"{len(cards)} seeds" if len(cards) > 1 else ""),
        Cell(
            f"{contender.card['parameter_count']:,}",
            f"paper ~{paper.parameters:,}" if paper else "",
        ),
        Cell(
            _duration(contender.seconds), f"paper {_duration(60 * paper.minutes)}" if paper else ""
        ),
        _error(l1, paper.train_l1 if paper else None),
        _error(l2, paper.train_l2 if paper else None),
    ]
    for trial in trials:
        theirs = {
            "rel_l1": paper.test_l1 if paper and trial.preset == "iid" else None,
            "rel_l2": paper.test_l2[trial.preset] if paper and trial.preset else None,
        }
        row += [_error(trial.errors(contender, m).mean(1), figure) for m, figure in theirs.items()]
    return row


def settings_table(comparison: Comparison) -> Table:
    keys = ("encoding", "optimiser", "epochs", "batch_size", "learning_rate")
    heading = ["model", *(key.replace("_", " ") for key in keys), "seed", "trained on", "workers"]
    rows = []
    for contender in comparison.contenders:
        card = contender.card
        cases = round(card["dataset"]["count"] * contender.space.splits["train"])
        texts = [
            contender.label,
            *(str(card["recipe"][key]) for key in keys),
            ", ".join(str(each["recipe"]["seed"]) for each in contender.cards),
            f"{cases:,} cases of {card['dataset']['hash'][:8]}",
            f"{card['workers']} × {card['device']}",
        ]
        rows.append([*map(Cell, texts)])
    return Table(heading, rows)


def extrapolation_table(comparison: Comparison, trial: Trial) -> Table:
    rows = []
    for contender in comparison.contenders:
        parts, errors = (
            extrapolations(trial.results.cases, contender.space),
            trial.errors(contender),
        )
        cells = [
            _error(errors[:, part].mean(1))._replace(note=f"{part.sum():,} cases")
            if part.any()
            else Cell("–")
            for part in parts.values()
        ]
        rows.append([Cell(contender.label), *cells])
    return Table(["model", *parts], rows)


def worst_table(comparison: Comparison, trial: Trial) -> Table:
    values, rows = trial.results.cases.columns(PARAMETERS), []
    for contender in comparison.contenders:
        errors = trial.errors(contender).max(0)
        for case in np.argsort(-errors)[:_WORST_CASES]:
            texts = [contender.label, percent(errors[case]), *(f"{v:.4g}" for v in values[case])]
            rows.append([*map(Cell, texts)])
    units = {"R0": "R0 [m]", "a": "a [m]", "Ip": "Ip [A]"}
    return Table(["model", "L2", *(units.get(name, name) for name in PARAMETERS)], rows)
