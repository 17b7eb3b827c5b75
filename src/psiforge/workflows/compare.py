"""psiforge compare."""

from collections.abc import Iterable
from typing import Any

from psiforge._base.errors import InputError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import REPORT, listed, output_folder, report_file
from psiforge._src.deploy.format.files import WEIGHTS
from psiforge._src.deploy.loading import load
from psiforge._src.deploy.model import Model
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.evaluation.metrics import split_errors
from psiforge._src.surrogates.reports.comparison import Comparison, Trial, group_by_seed, numbered

_MOST_MODELS, _MOST_DATASETS = 100, 10


def compare(
    models: PathLike | Model | Iterable[PathLike | Model],
    data: PathLike | Dataset | Iterable[PathLike | Dataset],
    out: PathLike | Location | None = None,
) -> dict[str, Any]:
    """Score models on the datasets' test splits, write an HTML report, and log it to MLflow.

    Each entry of `models` in the result has `scores` by dataset, as `evaluate` gives them. `flags`
    names the models that trained on the cases or the range that they are scored on.
    """
    # A model or a dataset that is given twice counts once.
    loaded = {m.files.hashes[WEIGHTS]: m for m in map(load, listed(models, "models", _MOST_MODELS))}
    opened = {d.hash: d for d in map(Dataset.open, listed(data, "datasets", _MOST_DATASETS))}
    plan = {"models": list(loaded), "datasets": list(opened)}
    file = report_file(out or output_folder(None, "reports", "compare", plan) / REPORT)
    comparison = _scored(list(loaded.values()), list(opened.values()))

    from psiforge._src.surrogates.reports.page import render  # matplotlib is slow to import

    page = render(comparison).encode(errors="replace")  # a folder's name need not be UTF-8
    file.write_bytes(page)
    scores = _scores(comparison)

    from psiforge._src.surrogates.tracking import (
        runs,  # last, so that a failure of MLflow loses no report
    )

    run_id = runs.log_report("compare", _parameters(plan, scores), {}, {REPORT: page}, file)
    return {"path": str(file), "run_id": run_id, "models": scores, "flags": comparison.flags}


def _scored(models: list[Model], datasets: list[Dataset]) -> Comparison:
    spaces = [*(m.card.dataset.drawn_from() for m in models), *(d.space for d in datasets)]
    if not all(space and space.problem.table.symmetric for space in spaces):
        raise InputError(
            "compare is for the paper's family. For shapes, use evaluate and validate."
        )
    networks = [[model.errors for model in models] for _ in datasets]
    for dataset in datasets:
        dataset.shards_of("test")
    labels = numbered([dataset.folder.name for dataset in datasets])
    trials = []
    for label, dataset, predictors in zip(labels, datasets, networks, strict=True):
        announce(f"Scoring on {label}")
        trials.append(Trial(label, dataset, split_errors(predictors, dataset, "test")))
    return Comparison(
        group_by_seed([model.card for model in models]),
        trials,
        lambda place, case: models[place].predict(case, tolerance=None),
    )


def _scores(comparison: Comparison) -> list[dict[str, Any]]:
    """For each model, in the order given."""
    entries = {
        place: {
            "label": contender.label,
            "seed": card["recipe"]["seed"],
            "parameter_count": card["parameter_count"],
            "scores": {trial.label: trial.results.summary(place) for trial in comparison.trials},
        }
        for contender in comparison.contenders
        for place, card in zip(contender.places, contender.cards, strict=True)
    }
    return [entries[place] for place in sorted(entries)]


def _parameters(plan: dict[str, list[str]], scores: list[dict[str, Any]]) -> dict[str, str]:
    parameters = {f"dataset_{n}": digest for n, digest in enumerate(plan["datasets"], 1)}
    for n, (digest, entry) in enumerate(zip(plan["models"], scores, strict=True), 1):
        parameters |= {f"model_{n}": entry["label"], f"model_{n}_weights_sha256": digest}
    return parameters
