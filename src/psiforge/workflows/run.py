"""psiforge run: the whole job."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, ClassVar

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
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.io.machine_cases import EXAMPLE_MACHINE, case_document
from psiforge._src.factory.solver.settings import DEFAULT_TOLERANCE
from psiforge._src.factory.solver.solve import solve
from psiforge._src.surrogates.evaluation.metrics import Score
from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge._src.surrogates.reports.paper import best_of_paper
from psiforge._src.surrogates.reports.results import CompareResult
from psiforge._src.surrogates.tasks.reconstruction import Reconstruction
from psiforge._src.surrogates.training.recipe import RECIPES
from psiforge.workflows.compare import compare
from psiforge.workflows.deploy import DeployResult, deploy
from psiforge.workflows.train import TrainResult, train

_SEARCHED_CASES = 40  # for one of each topology to draw
_CONTROLLED = "boundary,x_points,q95,li3,beta_p"  # what examples/control_loop.c needs


class RunResult(Record):
    """What `run` returns. It is a dict whose keys also read as attributes.

    Attributes:
        iid: The best model's errors on the test cases of the space that it was trained on.
        ood: Its errors on those of the paper's other space, which is out of distribution. The
            preset "machine" has none.
        paper: For "iid" and "ood", the paper's best mean `rel_l2` and its `architecture`. It is
            empty for the preset "machine".
        datasets: The summary of each dataset, by the name of its space.
        model: What `train` returned for the model with the least validation error.
        deployment: What `deploy` returned for that model.
        reconstruction: With the preset "machine", what `train` returned for the network that
            reconstructs the flux from the sensors.
        controller: With the preset "machine", what `deploy` returned for that network as C.
        report: What `compare` returned for all the models.
        picture: The path of a PNG file that compares the best model with the solver.
        example: The path of a file with one case, to try `psiforge predict` on.
        seconds: How long this call took [s].
    """

    iid: Score
    ood: Score | None = None
    paper: dict[str, dict[str, float | str]]
    datasets: dict[str, DatasetSummary]
    model: TrainResult
    reconstruction: TrainResult | None = None
    deployment: DeployResult
    controller: DeployResult | None = None
    report: CompareResult
    picture: str
    example: str
    seconds: float


@dataclass(frozen=True)
class _Preset:
    """A job on the paper's spaces."""

    counts: dict[str, int]  # how many cases each space gets; the first is trained on
    architectures: tuple[str, ...]
    epochs: int | None = None  # by default, the recipe's
    batch_size: ClassVar[int | None] = None
    recipes: ClassVar[tuple[str, ...]] = tuple(RECIPES)  # those that can train on its data

    def paper(self) -> dict[str, Any]:
        """The paper's best error on each space."""
        return {space: best_of_paper(space) for space in self.counts}

    def pictured(self, datasets: dict[str, Dataset]) -> dict[str, Any]:
        """The cases that the picture shows, by their titles."""
        return {f"First {name} test case": _test_cases(data)[0] for name, data in datasets.items()}

    def example(self, datasets: dict[str, Dataset]) -> dict[str, Any]:
        """The content of a file with one case."""
        return EXAMPLE

    def further_steps(self, data: Dataset, folder: Location) -> dict[str, Any]:
        """Make the models of other tasks, and name the results as a RunResult does."""
        return {}


@dataclass(frozen=True)
class _MachinePreset(_Preset):
    """A job on the plasmas of the example machine."""

    sensor_epochs: int = 1  # of the network that reconstructs
    batch_size = 512  # the recipe's is for a larger dataset
    recipes = ("tuned",)

    def further_steps(self, data: Dataset, folder: Location) -> dict[str, Any]:
        announce(f"2/4 Training a {(task := Reconstruction.name)}, and writing it as C")
        trained = train("spectral", data, folder / task, epochs=self.sensor_epochs, task=task)
        return {
            task: trained,
            "controller": deploy(trained.uri, "c", folder / "c", outputs=_CONTROLLED),
        }

    def paper(self) -> dict[str, Any]:
        return {}

    def pictured(self, datasets: dict[str, Dataset]) -> dict[str, Any]:
        cases: Sequence[FreeBoundaryCase] = _test_cases(datasets[EXAMPLE_MACHINE])
        pictured: dict[str, Any] = {}
        for case in cases[:_SEARCHED_CASES]:
            pictured.setdefault(f"First {solve(case).topology} test case", case)
        return pictured

    def example(self, datasets: dict[str, Dataset]) -> dict[str, Any]:
        return case_document(_test_cases(datasets[EXAMPLE_MACHINE])[0], EXAMPLE_MACHINE)


def _test_cases(dataset: Dataset) -> CaseTable:
    return next(dataset.read("test"))[0]


_PRESETS = {
    "quick": _Preset({"iid": 25_000, "ood": 2_500}, ("spectral",), epochs=150),
    "paper": _Preset({"iid": 100_000, "ood": 10_000}, tuple(ARCHITECTURES)),
    "machine": _MachinePreset(
        {EXAMPLE_MACHINE: 40_000}, ("spectral",), epochs=100, sensor_epochs=25
    ),
}


def run(preset: str = "quick", out: PathLike | None = None, recipe: str = "tuned") -> RunResult:
    """Do the whole job, as `psiforge run` does: generate, train, register, deploy and report.

    The same call after an interruption skips what is done.

    Args:
        preset: "quick" trains one model on 25,000 cases, in a few minutes on two cores. "paper"
            solves the paper's 110,000 cases, and trains all six architectures. "machine"
            trains two models of the example machine's flux: from its coils, and from its sensors.
            It also writes the second as C.
        out: The path or URI of the results' folder. By default it is in the workspace.
        recipe: How to train: "tuned", or as the "paper" does. A machine has only the first.

    Returns:
        A RunResult, with the best model, its test errors and the paths of all that was made.

    Raises:
        InputError: An argument is invalid, or the folder holds other work.
        ServiceError: A disk, a store, Ray or MLflow failed. Finished work is kept.
        TrainingError: A training diverged.
    """
    started = time.perf_counter()
    check_choice("preset", preset, tuple(_PRESETS))
    check_choice("recipe", recipe, _PRESETS[preset].recipes)
    job, folder = _PRESETS[preset], folder_or_default(out, preset)
    with claimed(folder, {"kind": "run", "preset": preset} | vars(job)):
        results = _run(job, recipe, folder)
    return RunResult.of(results | {"seconds": time.perf_counter() - started})


def _run(job: _Preset, recipe: str, folder: Location) -> dict[str, Any]:
    datasets, trained, more = _generate_and_train(job, recipe, folder)
    errors = [model["scores"]["validation"]["rel_l2"]["mean"] for model in trained]
    best, results = errors.index(min(errors)), folder / recipe
    announce(f"3/4 Deploying {trained[best]['uri']}")
    deployed = deploy(trained[best]["uri"], "onnx", results / "onnx")
    announce("4/4 Evaluating and reporting")
    models = [load(results / name) for name in job.architectures]
    models[best] = load(results / "onnx")
    report = compare(models, datasets.values(), results / "report.html")
    scores, picture = report["models"][best]["scores"], results / "comparison.png"
    own, *others = datasets
    further = {space: Score.of(scores[space]) for space in others}
    _illustrate(models[best], job.pictured(datasets), further, trained[best], picture)
    (folder / "case.json").write_json(job.example(datasets))
    return (
        further
        | more
        | {
            "iid": scores[own],
            "paper": job.paper(),
            "datasets": {space: dataset.summary() for space, dataset in datasets.items()},
            "model": trained[best],
            "deployment": deployed,
            "report": report,
            "picture": str(picture),
            "example": str(folder / "case.json"),
        }
    )


def _generate_and_train(
    job: _Preset, recipe: str, folder: Location
) -> tuple[dict[str, Dataset], list[TrainResult], dict[str, Any]]:
    """Make the datasets, which all recipes share, and this recipe's models in its own folder."""
    configs = {
        space: DatasetConfig.of(Space.load(space), count, seed)
        for seed, (space, count) in enumerate(job.counts.items())
    }
    for space, config in configs.items():
        check_folder(folder / space, config.to_dict())
    outs, trained = {name: folder / recipe / name for name in job.architectures}, []
    with ExitStack() as stack:
        if not all((out / CARD).is_file() for out in outs.values()):
            # MLflow is slow to import.
            from psiforge._src.deploy.registry.permissions import check_registration

            check_registration(job.architectures)
            stack.enter_context(ray_cluster())  # one cluster for all the steps
        announce("1/4 Solving the datasets")
        datasets = {
            space: generate_dataset(config, folder / space) for space, config in configs.items()
        }
        data, schedule = next(iter(datasets.values())), (job.epochs, job.batch_size)
        for name, out in outs.items():
            announce(f"2/4 Training and registering {name}")
            trained.append(train(name, data, out, recipe, None, *schedule))
        return datasets, trained, job.further_steps(data, folder)


def _illustrate(
    model: Model,
    cases: dict[str, Any],
    scores: dict[str, Score],
    trained: TrainResult,
    picture: Location,
) -> None:
    """Draw the cases, and add the picture and any further scores to the training run."""
    # MLflow and matplotlib are slow to import.
    from psiforge._src.deploy.registry.versions import add_scores
    from psiforge._src.factory.equilibrium.plot import png_bytes
    from psiforge._src.surrogates.reports.flux_pictures import comparison_picture
    from psiforge._src.surrogates.tracking import runs

    tolerance = model.card.dataset.tolerance or DEFAULT_TOLERANCE
    pairs = {
        title: (solve(case, model.grid, tolerance), model.predict(case, tolerance=None))
        for title, case in cases.items()
    }
    png = png_bytes(comparison_picture(pairs))
    picture.write_bytes(png)
    with runs.failing_plainly(picture.parent):
        if scores:
            add_scores(trained.uri, model.card, scores)
        runs.log_file(runs.connect(), trained.run_id, png, "comparison.png")
