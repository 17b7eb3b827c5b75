"""psiforge compare."""

from collections.abc import Iterable

from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import REPORT, listed, output_folder, report_file
from psiforge._src.deploy import shipped
from psiforge._src.deploy.format.files import WEIGHTS, ModelFiles
from psiforge._src.deploy.loading import ModelSource, load, model_files
from psiforge._src.deploy.model import Model
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.reports.comparison import (
    ComparedModel,
    Comparison,
    DatasetScores,
    group_by_seed,
)
from psiforge._src.surrogates.reports.fairness import check_fairness
from psiforge._src.surrogates.reports.formatting import as_typed, distinct_endings
from psiforge._src.surrogates.reports.results import CompareResult, ModelScores

_MOST_MODELS, _MOST_DATASETS = 100, 10


def compare(
    models: ModelSource | Iterable[ModelSource],
    data: PathLike | Dataset | Iterable[PathLike | Dataset],
    out: PathLike | Location | None = None,
) -> CompareResult:
    """Score models on the datasets' test splits, write an HTML report, and log it to MLflow.

    Models and datasets may be of any kind and grid. A model that does not take a dataset's cases
    gets no score there, and the rest go on. A model or a dataset that is given twice counts once.

    Args:
        models: Up to 100 of whatever `load` takes. The report calls them by these names.
        data: Up to 10 datasets, or their folders.
        out: The report, as an .html file. By default it is in the workspace.

    Returns:
        The report's `path`, the `scores` of each of the `models`, and `flags` that name the models
        that trained on the cases or the range that they are scored on.

    Raises:
        InputError: If a model or a dataset can't be opened, or no dataset has test cases.

    Example:
        >>> import psiforge as pf
        >>> cases = [[1.25, 0.4, 1.7, delta / 20, 1.5e6, 2, 2, 2, 2] for delta in range(10)]
        >>> data = pf.Dataset.from_arrays(cases, pf.solve_many(cases).psi, "solved")
        >>> (model,) = pf.compare(["wide"], data).models
        >>> model.label, model.scores["solved"].rel_l2.mean < 1e-3
        ('wide', True)
    """
    compared = _compared(listed(models, "models", _MOST_MODELS))
    opened = {d.hash: d for d in map(Dataset.open, listed(data, "datasets", _MOST_DATASETS))}
    plan = {"models": list(compared), "datasets": list(opened)}
    file = report_file(out or output_folder(None, "reports", "compare", plan) / REPORT)
    comparison = _scored(list(compared.values()), list(opened.values()))
    fairness = check_fairness(comparison)

    # Matplotlib is slow to import.
    from psiforge._src.surrogates.reports.page import render_comparison

    # A folder's name need not be UTF-8.
    page = render_comparison(comparison, fairness).encode(errors="replace")
    file.write_bytes(page)
    scores = _scores(comparison)

    # This comes last, so that a failure of MLflow loses no report.
    from psiforge._src.surrogates.tracking import runs

    run_id = runs.log_report("compare", _parameters(plan, scores), {}, {REPORT: page}, file)
    return CompareResult(path=str(file), run_id=run_id, models=scores, **fairness._asdict())


def _compared(sources: list[ModelSource]) -> dict[str, ComparedModel]:
    """Each distinct model, by the hash of its weights."""
    models: dict[str, Model] = {}
    names: dict[str, list[str]] = {}
    for source in sources:
        model = load(source)
        models.setdefault(weights := model.files.hashes[WEIGHTS], model)
        typed = names.setdefault(weights, [])
        if not isinstance(source, Model) and (name := as_typed(source)) not in typed:
            if typed:
                announce(f"{name} is the same model as {typed[0]}, and is scored once.")
            typed.append(name)
    known = [model.files for model in models.values()]
    if any(files.card.init for files in known):
        known += map(model_files, shipped.FOLDERS.values())
    by_weights = {files.hashes[WEIGHTS]: files for files in known}
    return {
        weights: ComparedModel(model, names[weights], _ancestors(model.files, by_weights))
        for weights, model in models.items()
    }


def _ancestors(files: ModelFiles, known: dict[str, ModelFiles]) -> list[ModelFiles]:
    """Follow a card's `init` by its hash. The path that it names may hold another model by now."""
    others = {key: each for key, each in known.items() if each is not files}
    if files.card.init and (parent := others.get(files.card.init.weights_sha256)):
        return [parent, *_ancestors(parent, others)]
    return []


def _scored(models: list[ComparedModel], datasets: list[Dataset]) -> Comparison:
    if not any("test" in dataset.summary().splits for dataset in datasets):
        datasets[0].shards_of("test")  # which words the refusal
    scores, labels = [], distinct_endings([dataset.folder.path for dataset in datasets])
    for label, dataset in zip(labels, datasets, strict=True):
        announce(f"Scoring on {label}")
        scores.append(DatasetScores.of(label, dataset, [each.model for each in models]))
    return Comparison(group_by_seed(models), scores)


def _scores(comparison: Comparison) -> list[ModelScores]:
    """The scores of each model, in the order given."""
    entries = {
        place: ModelScores(
            label=label,
            seed=card.recipe.seed,
            parameter_count=card.parameter_count,
            training_cases=card.training_cases,
            scores={
                each.label: None if place in each.refusals else each.results.summary(place)
                for each in comparison.datasets
            },
            unscored={
                each.label: each.refusals[place]
                for each in comparison.datasets
                if place in each.refusals
            },
        )
        for group in comparison.groups
        for label, place, card in zip(group.labels, group.places, group.cards, strict=True)
    }
    return [entries[place] for place in sorted(entries)]


def _parameters(plan: dict[str, list[str]], scores: list[ModelScores]) -> dict[str, str]:
    parameters = {f"dataset_{n}": digest for n, digest in enumerate(plan["datasets"], 1)}
    for n, (digest, entry) in enumerate(zip(plan["models"], scores, strict=True), 1):
        label = entry.label.encode(errors="replace").decode()  # MLflow stores only UTF-8
        parameters |= {f"model_{n}": label, f"model_{n}_weights_sha256": digest}
    return parameters
