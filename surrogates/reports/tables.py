"""The tables of a comparison, as text. Each has its results in its first columns."""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.surrogates.reports.comparison import Comparison, DatasetScores, ModelGroup
from psiforge._src.surrogates.reports.coverage import extrapolations
from psiforge._src.surrogates.reports.formatting import (
    Cell,
    TextTable,
    case_in_words,
    duration,
    percent,
    rounded,
)

_WORST_CASES = 3
_CENTILES = (50, 99)
_DATASETS_IN_A_TABLE = 3  # more would not fit a page of 800 pixels


def _error(by_seed: Sequence[float] | Doubles, note: str = "") -> Cell:
    """The mean over seeds, and below it their sample standard deviation."""
    spread = f"± {percent(float(np.std(by_seed, ddof=1)), 2)}" if len(by_seed) > 1 else ""
    return Cell(percent(float(np.mean(by_seed))), "\n".join(filter(None, (spread, note))))


def _paper(error: float | None) -> str:
    return f"paper {percent(error)}" if error else ""


def accuracy_tables(comparison: Comparison) -> list[TextTable]:
    """Each model's test errors on each dataset, a few datasets to a table."""
    return [
        TextTable(
            ["model", *["L2", "L1"] * len(datasets)],
            [
                [_name(group), *(cell for each in datasets for cell in _test_errors(group, each))]
                for group in comparison.groups
            ],
            [Cell(each.label, span=2) for each in datasets],
        )
        for datasets in batched(comparison.datasets, _DATASETS_IN_A_TABLE, strict=False)
    ]


def _name(group: ModelGroup) -> Cell:
    notes = [f"{len(group.members)} seeds"] if len(group.members) > 1 else []
    notes += [f"also given as {name}" for each in group.members for name in each.names[1:]]
    return Cell(group.label, "\n".join(notes))


def _test_errors(group: ModelGroup, scores: DatasetScores) -> list[Cell]:
    if refusal := scores.refusal(group):
        return [Cell("n/a", refusal, span=2)]
    paper, space = group.paper, scores.paper_space
    theirs = {
        "rel_l2": paper.test_l2[space] if paper and space else None,
        "rel_l1": paper.test_l1 if paper and space == "iid" else None,
    }
    return [_error(scores.errors(group, name).mean(1), _paper(theirs[name])) for name in theirs]


def plasma_table(comparison: Comparison, scores: DatasetScores) -> TextTable:
    """Each model's errors within and at a free boundary."""
    rows = []
    for group in comparison.scored_on(scores):
        inside, distance = (scores.errors(group, name) for name in ("in_plasma", "boundary"))
        cells = [Cell(f"{rounded(1e3 * each)} mm") for each in np.percentile(distance, _CENTILES)]
        cells += [Cell(percent(each)) for each in np.percentile(inside, _CENTILES)]
        rows.append([Cell(group.label), *cells])
    groups = [Cell("distance from the boundary", span=2), Cell("largest error inside", span=2)]
    return TextTable(["model", *["median", "99th percentile"] * 2], rows, groups)


def training_table(comparison: Comparison) -> TextTable:
    """Each model's errors on its own training cases, with its data, its size and its cost."""
    rows = []
    for group in comparison.groups:
        card, paper = group.card, comparison.paper_beside(group)
        scores = [each.scores["train"] for each in group.cards]
        start = f", starting from {card.init.source}" if card.init else ""
        rows.append(
            [
                Cell(group.label),
                _error([each.rel_l2.mean for each in scores], _paper(paper and paper.train_l2)),
                _error([each.rel_l1.mean for each in scores], _paper(paper and paper.train_l1)),
                Cell(f"{card.training_cases:,} cases", f"of {card.dataset.label}{start}"),
                Cell(f"{card.parameter_count:,}", f"paper ~{paper.parameters:,}" if paper else ""),
                Cell(
                    duration(group.seconds),
                    f"paper {duration(60 * paper.minutes)}" if paper else "",
                ),
            ]
        )
    heading = ["model", "training L2", "training L1", "trained on", "parameters", "time"]
    return TextTable(heading, rows)


def settings_table(comparison: Comparison) -> TextTable:
    """The recipe of each model."""
    rows = []
    for group in comparison.groups:
        card, recipe = group.card, group.card.recipe
        seeds = [str(each.recipe.seed) for each in group.cards]
        rows.append(
            [
                Cell(group.label, card.architecture),
                Cell(recipe.encoding),
                Cell(recipe.optimiser, f"loss {card.loss}" if card.loss else ""),
                Cell(f"{recipe.epochs:,}"),
                Cell(f"{recipe.batch_size:,}"),
                Cell(f"{recipe.learning_rate:.2g}"),
                Cell(seeds[0], f"and {', '.join(seeds[1:])}" if seeds[1:] else ""),
                Cell(f"{card.workers} × {card.device}"),
            ]
        )
    heading = ["model", "encoding", "optimiser", "epochs", "batch", "rate", "seed", "workers"]
    return TextTable(heading, rows)


def extrapolation_table(comparison: Comparison, scores: DatasetScores) -> TextTable:
    """Each model's error, by how a case leaves the range of its training data."""
    rows = []
    for group in comparison.scored_on(scores):
        parts = extrapolations(scores.quantities, group.card.dataset.training_extent())
        errors = scores.errors(group)
        cells = [
            _error(errors[:, part].mean(1), f"{part.sum():,} of {len(part):,}")
            if part.any()
            else Cell("")
            for part in parts.values()
        ]
        rows.append([Cell(group.label), *cells])
    return TextTable(["model", *parts], rows).without_empty_columns()


def worst_table(comparison: Comparison, scores: DatasetScores) -> TextTable:
    """The cases on which each model errs most."""
    rows = []
    for group in comparison.scored_on(scores):
        errors = scores.errors(group).max(0)
        for case in np.argsort(errors)[::-1][:_WORST_CASES]:
            words = case_in_words(scores.quantities, case, scores.symbols)
            rows.append([Cell(group.label), Cell(percent(errors[case])), Cell("", words)])
    return TextTable(["model", "L2", "case"], rows)
