"""psiforge run: the whole job."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from psiforge._base.checks import check_choice
from psiforge._base.cluster.connection import ray_cluster
from psiforge._base.progress import announce
from psiforge._base.records import Record
from psiforge._base.storage.folders import check_folder, claimed
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import folder_or_default
from psiforge._src.deploy.format.files import CARD
from psiforge._src.deploy.loading import load
from psiforge._src.deploy.model import Model
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.generate import generate_dataset
from psiforge._src.factory.dataset.reader import Dataset, DatasetSummary
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.solver.settings import LABEL_TOLERANCE, Settings
from psiforge._src.factory.solver.solve import solve
from psiforge._src.surrogates.evaluation.metrics import Score
from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge._src.surrogates.reports.paper import best_of_paper
from psiforge._src.surrogates.reports.results import CompareResult
from psiforge._src.surrogates.training.recipe import RECIPES
from psiforge.workflows.compare import compare
from psiforge.workflows.deploy import DeployResult, deploy
from psiforge.workflows.train import TrainResult, train


class RunResult(Record):
    """What `run` returns. It is a dict whose keys also read as attributes.

    Attributes:
        iid: The best model's errors on the test cases of the space that it was trained on.
        ood: Its errors on those of the paper's other space, which is out of distribution.
        paper: For "iid" and "ood", the paper's best mean `rel_l2` and its `architecture`.
        datasets: The summary of each of those two datasets.
        model: What `train` returned for the model with the least validation error.
        deployment: What `deploy` returned for that model.
        report: What `compare` returned for all the models.
        picture: The path of a PNG file that compares that model with the solver.
        example: The path of a file with one case, to try `psiforge predict` on.
        seconds: How long this call took [s].
    """

    iid: Score
    ood: Score
    paper: dict[str, dict[str, float | str]]
    datasets: dict[str, DatasetSummary]
    model: TrainResult
    deployment: DeployResult
    report: CompareResult
    picture: str
    example: str
    seconds: float


@dataclass(frozen=True)
class _Preset:
    counts: dict[str, int]  # how many cases each space gets
    architectures: tuple[str, ...]
    epochs: int | None = None  # by default, the recipe's


_PRESETS = {
    "quick": _Preset({"iid": 25_000, "ood": 2_500}, ("spectral",), epochs=150),
    "paper": _Preset({"iid": 100_000, "ood": 10_000}, tuple(ARCHITECTURES)),
}


def run(preset: str = "quick", out: PathLike | None = None, recipe: str = "tuned") -> RunResult:
    """Do the whole job, as `psiforge run` does: generate, train, register, deploy and report.

    The same call after an interruption skips what is done.

    Args:
        preset: "quick" trains one model on 25,000 cases, in a few minutes on two cores. "paper"
            solves the paper's 110,000 cases, and trains all six architectures.
        out: The path or URI of the results' folder. By default it is in the workspace.
        recipe: How to train: "tuned", or as the "paper" does.

    Returns:
        A RunResult, with the best model, its test errors and the paths of all that was made.

    Raises:
        InputError: An argument is invalid, or the folder holds other work.
        ServiceError: A disk, a store, Ray or MLflow failed. Finished work is kept.
        TrainingError: A training diverged.
    """
    started = time.perf_counter()
    check_choice("preset", preset, tuple(_PRESETS))
    check_choice("recipe", recipe, tuple(RECIPES))
    sizes, folder = _PRESETS[preset], folder_or_default(out, preset)
    with claimed(folder, {"kind": "run", "preset": preset} | vars(sizes)):
        results = _run(sizes, recipe, folder)
    return RunResult.of(results | {"seconds": time.perf_counter() - started})


def _run(sizes: _Preset, recipe: str, folder: Location) -> dict[str, Any]:
    datasets, trained = _generate_and_train(sizes, recipe, folder)
    errors = [model["scores"]["validation"]["rel_l2"]["mean"] for model in trained]
    best, results = errors.index(min(errors)), folder / recipe
    announce(f"3/4 Deploying {trained[best]['uri']}")
    deployed = deploy(trained[best]["uri"], "onnx", results / "onnx")
    announce("4/4 Evaluating and reporting")
    models = [load(results / name) for name in sizes.architectures]
    models[best] = load(results / "onnx")
    report = compare(models, datasets.values(), results / "report.html")
    scores, picture = report["models"][best]["scores"], results / "comparison.png"
    _illustrate(models[best], datasets, scores, trained[best], picture)
    (folder / "case.json").write_json(EXAMPLE)
    return scores | {
        "paper": {space: best_of_paper(space) for space in datasets},
        "datasets": {space: dataset.summary() for space, dataset in datasets.items()},
        "model": trained[best],
        "deployment": deployed,
        "report": report,
        "picture": str(picture),
        "example": str(folder / "case.json"),
    }


def _generate_and_train(
    sizes: _Preset, recipe: str, folder: Location
) -> tuple[dict[str, Dataset], list[TrainResult]]:
    """Make the datasets, which all recipes share, and this recipe's models in its own folder."""
    plans = {
        space: DatasetConfig(Space.load(space), count, seed, Settings(tolerance=LABEL_TOLERANCE))
        for seed, (space, count) in enumerate(sizes.counts.items())
    }
    for space, plan in plans.items():
        check_folder(folder / space, plan.to_dict())
    outs, trained = {name: folder / recipe / name for name in sizes.architectures}, []
    with ExitStack() as stack:
        if not all((out / CARD).is_file() for out in outs.values()):
            from psiforge._src.deploy.registry.permissions import (
                check_registration,  # MLflow is slow to import
            )

            check_registration(sizes.architectures)
            stack.enter_context(ray_cluster())  # one cluster for all the steps
        announce("1/4 Solving the datasets")
        datasets = {space: generate_dataset(plan, folder / space) for space, plan in plans.items()}
        for name, out in outs.items():
            announce(f"2/4 Training and registering {name}")
            trained.append(train(name, datasets["iid"], out, recipe, epochs=sizes.epochs))
    return datasets, trained


def _illustrate(
    model: Model,
    datasets: dict[str, Dataset],
    scores: dict[str, Any],
    trained: TrainResult,
    picture: Location,
) -> None:
    """Draw each test set's first case, and add the picture and the scores to the training run."""
    from psiforge._src.deploy.registry.versions import add_scores
    from psiforge._src.factory.equilibrium.plot import (
        png_bytes,  # MLflow and matplotlib are slow to import
    )
    from psiforge._src.surrogates.reports.flux_pictures import comparison_picture
    from psiforge._src.surrogates.tracking import runs

    cases = {space: next(dataset.read("test"))[0][0] for space, dataset in datasets.items()}
    pairs = {
        f"First {space} test case": (
            solve(case, tolerance=LABEL_TOLERANCE),
            model.predict(case, tolerance=None),
        )
        for space, case in cases.items()
    }
    png = png_bytes(comparison_picture(pairs))
    picture.write_bytes(png)
    with runs.failing_plainly(picture.parent):
        add_scores(trained.uri, model.card, {"ood": Score.of(scores["ood"])})
        runs.log_file(runs.connect(), trained.run_id, png, "comparison.png")
