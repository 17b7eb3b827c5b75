"""The tables of a study's report, as text. Each has its results in its first columns."""

import math
from collections.abc import Sequence

from psiforge._src.surrogates.reports.formatting import Cell, TextTable, percent, rounded
from psiforge._src.tune.report.findings import Curve, Findings
from psiforge._src.tune.report.laws import PowerLaw
from psiforge._src.tune.trials import Trial


def _error_headings(findings: Findings) -> dict[str, str]:
    """The heading of each test error that the study measures, by its field in a Trial."""
    return {
        f"{prefix}_rel_l{norm}": f"{test} L{norm}"
        for prefix, test in findings.tests.items()
        for norm in (2, 1)
    }


def winners_table(findings: Findings) -> TextTable:
    """The test errors of each winner."""
    errors = _error_headings(findings)
    rows = [
        [
            Cell(trial.name, trial.model or ""),
            *(Cell(percent(getattr(trial, name))) for name in errors),
            *_measurements(trial),
        ]
        for trial in findings.winners
    ]
    heading = ["winner", *errors.values(), "validation L2", "latency", "parameters"]
    return TextTable(heading, rows).without_empty_columns()


def trials_table(findings: Findings) -> TextTable:
    """How each trial ended, with the settings that Optuna chose for it."""
    places = {point.name: place for place, point in enumerate(findings.networks.points)}
    rows = []
    for trial in sorted(findings.trials, key=lambda trial: places[trial.point]):
        error, latency, size = _measurements(trial)
        state = "winner" if trial.winner else trial.state
        rows.append(
            [
                Cell(trial.name, trial.reason or ""),
                error,
                latency,
                Cell(state, _progress(trial)),
                size,
                Cell(f"{trial.learning_rate:.2g}", trial.optimiser),
                Cell(str(trial.batch_size), trial.encoding),
                Cell(f"{trial.training_seconds:.0f} s"),
            ]
        )
    settings = ["parameters", "rate, optimiser", "batch, encoding"]
    heading = ["trial", "validation L2", "latency", "state", *settings, "time"]
    return TextTable(heading, rows).without_empty_columns()


def _progress(trial: Trial) -> str:
    if trial.settled is None:
        return f"{trial.last_epoch}/{trial.epochs} epochs"
    return f"{'settled' if trial.settled else 'still falling'} at epoch {trial.last_epoch:,}"


def _measurements(trial: Trial) -> list[Cell]:
    return [
        Cell("" if trial.validation_error is None else percent(trial.validation_error)),
        Cell(f"{trial.latency_us:,.0f} µs" if trial.latency_us else ""),
        Cell(f"{trial.parameters:,}" if trial.parameters else ""),
    ]


def laws_table(findings: Findings) -> TextTable:
    """The power laws of each curve that has winners of more than one size."""
    errors, rows = _error_headings(findings), []
    for curve in findings.curves:
        if laws := [law for name in errors if (law := curve.law(name))]:
            name = Cell(f"{curve.architecture}, over {curve.axis}")
            rows.append([name, *map(_law, laws)])
    return TextTable(["curve", *errors.values()], rows)


def _law(law: PowerLaw) -> Cell:
    exponent, level = f"{law.exponent:z.2f}", percent(law.level)
    if law.exponent_margin is not None and law.level_margin is not None:
        exponent += f" ± {law.exponent_margin:.2f}"
        level += f" ×/÷ {math.exp(law.level_margin):.3g}"
    return Cell(exponent, f"{level} at {_count(law.centre)}")


def _count(size: float) -> str:
    return f"{float(rounded(size)):,.0f}"


def _over_seeds(sizes: Sequence[float | None]) -> str:
    """The range of a size that was found for each seed apart."""
    found = [size for size in sizes if size]
    if len(found) < max(len(sizes), 2):
        return ""
    return f"{len(found)} seeds: {_count(min(found))} to {_count(max(found))}"


def knees_table(findings: Findings) -> TextTable:
    """Where each curve over cases levels off. It is empty if none does."""
    rows = []
    for curve in findings.curves:
        for name, heading in _error_headings(findings).items():
            if knee := curve.knee(name):
                apart = [each.knee(name) for each in curve.of_each_seed]
                size = Cell(_count(knee.size), _over_seeds([k.size if k else None for k in apart]))
                label = Cell(f"{curve.architecture}: {heading}")
                rows.append([label, size, Cell(percent(knee.floor))])
    return TextTable(["curve", "knee [cases]", "error beyond it"], rows)


def matches_table(findings: Findings) -> TextTable:
    """How few cases give each curve the error that the paper has with 60,000."""
    errors = _error_headings(findings)
    rows = [
        [
            Cell(f"{match.curve.architecture}: {errors[match.error]}"),
            _enough(match.cases(), [*map(match.cases, match.curve.of_each_seed)], match.curve),
            Cell(percent(match.paper_value), match.paper_architecture),
        ]
        for match in findings.matches
    ]
    return TextTable(["curve", "our cases", "the paper's error"], rows)


def _enough(cases: float | None, of_seeds: Sequence[float | None], curve: Curve) -> Cell:
    if cases is None:
        return Cell(f"not reached with {max(curve.sizes):,}")
    if cases == min(curve.sizes):
        return Cell(f"{cases:,.0f} or fewer")
    return Cell(_count(cases), _over_seeds(of_seeds))


def paper_table(findings: Findings) -> TextTable:
    """Our errors beside the paper's, at the points that both have."""
    errors = _error_headings(findings)
    rows = [
        [
            Cell(f"{each.architecture}, {each.size:,} {each.axis}: {errors[each.error]}"),
            *map(Cell, (percent(ours), percent(each.value, 4), rounded(each.value / ours, 2))),
        ]
        for each in findings.paper
        if (ours := findings.ours_beside(each))
    ]
    return TextTable(["point and error", "ours", "the paper's", "the paper's / ours"], rows)
