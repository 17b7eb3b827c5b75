"""The report's tables, as text."""

import math

from psiforge._src.surrogates.reports.tables import Cell, Table, percent
from psiforge._src.tune.report.findings import Findings
from psiforge._src.tune.report.laws import PowerLaw
from psiforge._src.tune.trials import TEST_ERRORS, Trial

_ERRORS = dict(zip(TEST_ERRORS, ("iid L1", "iid L2", "ood L1", "ood L2"), strict=True))
_SETTINGS = ["parameters", "learning rate", "batch", "encoding", "optimiser", "validation L2"]


def paper_table(findings: Findings) -> Table:
    rows = []
    for quote in findings.quotes:
        ours = findings.ours_beside(quote)
        texts = [quote.architecture, f"{quote.size:,} {quote.axis}", _ERRORS[quote.error]]
        texts += [percent(quote.value, 4)]
        texts += [percent(ours), f"{quote.value / ours:.1f}"] if ours else ["not run", ""]
        rows.append([*map(Cell, texts)])
    return Table(["architecture", "size", "error", "the paper", "ours", "times lower"], rows)


def laws_table(findings: Findings) -> Table:
    rows = [
        [Cell(curve.architecture), Cell(curve.axis), *(_law(curve.law(name)) for name in _ERRORS)]
        for curve in findings.curves
    ]
    return Table(["architecture", "size", *_ERRORS.values()], rows)


def _law(law: PowerLaw | None) -> Cell:
    if law is None:
        return Cell("one size")
    exponent, level = f"{law.exponent:.2f}", percent(law.level)
    if law.exponent_margin is not None and law.level_margin is not None:
        exponent += f" ± {law.exponent_margin:.2f}"
        level += f" ×/÷ {math.exp(law.level_margin):.2f}"
    return Cell(exponent, f"{level} at {law.centre:,.0f}")


def winners_table(findings: Findings) -> Table:
    rows = [
        [
            Cell(trial.name, trial.model or ""),
            *_settings(trial),
            *(Cell(percent(getattr(trial, name))) for name in _ERRORS),
        ]
        for trial in findings.winners
    ]
    return Table(["trial", *_SETTINGS, *_ERRORS.values()], rows)


def trials_table(findings: Findings) -> Table:
    places = {point.name: place for place, point in enumerate(findings.networks.points)}
    rows = [
        [
            Cell(trial.name, trial.reason or ""),
            Cell("winner" if trial.winner else trial.state),
            Cell(f"{trial.last_epoch} of {trial.epochs}"),
            *_settings(trial),
            Cell(f"{trial.training_seconds:.0f} s"),
        ]
        for trial in sorted(findings.trials, key=lambda trial: places[trial.point])
    ]
    return Table(["trial", "state", "epochs", *_SETTINGS, "training"], rows)


def _settings(trial: Trial) -> list[Cell]:
    latency = f"{trial.latency_us:,.0f} µs" if trial.latency_us else ""
    error = "" if trial.validation_error is None else percent(trial.validation_error)
    texts = f"{trial.learning_rate:.2g}", str(trial.batch_size), trial.encoding, trial.optimiser
    size = f"{trial.parameters:,}" if trial.parameters else ""
    return [Cell(size, latency), *map(Cell, texts), Cell(error)]
