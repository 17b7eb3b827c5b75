"""psiforge run: the whole job."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from deploy.files import CARD
from deploy.loading import load
from deploy.model import Model
from factory.cluster import ray_cluster
from factory.dataset.generate import generate_dataset
from factory.dataset.plan import DatasetPlan
from factory.dataset.reader import Dataset
from factory.dataset.space import Space
from factory.equilibrium.limits import EXAMPLE
from factory.errors import InputError
from factory.progress import announce
from factory.solver.settings import LABEL_TOLERANCE, Settings
from factory.solver.solve import solve
from factory.storage import Location, PathLike, check_folder, claim_folder
from factory.workspace import workspace
from psiforge.workflows.deploy import deploy
from psiforge.workflows.train import train

# The best mean relative L2 errors in arXiv 2608.23217: its Table 4, and its section 4.2.
PAPER = {
    "iid": {"rel_l2": 0.00242, "architecture": "transformer"},
    "ood": {"rel_l2": 0.040, "architecture": "fno"},
}


@dataclass(frozen=True)
class _Preset:
    counts: dict[str, int]  # of each space
    epochs: int


_PRESETS = {"quick": _Preset({"iid": 25_000, "ood": 2_500}, epochs=150)}


def run(preset: str = "quick", out: PathLike | None = None) -> dict[str, Any]:
    """Generate, train, register, evaluate, deploy and report. Run again, it skips what is done.

    `iid` and `ood` in the result are the test errors, as `evaluate` gives them.
    """
    started = time.perf_counter()
    if preset not in _PRESETS:
        raise InputError(f"The preset {preset!r} must be one of: {', '.join(_PRESETS)}.")
    sizes, folder = _PRESETS[preset], Location.of(workspace() / preset if out is None else out)
    plans = {
        space: DatasetPlan(Space.load(space), count, seed, Settings(tolerance=LABEL_TOLERANCE))
        for seed, (space, count) in enumerate(sizes.counts.items())
    }
    for space, plan in plans.items():
        check_folder(folder / space, plan.to_dict())
    claim_folder(folder, {"kind": "run", "preset": preset} | vars(sizes))

    with ExitStack() as stack:
        if not (folder / "model" / CARD).is_file():
            stack.enter_context(ray_cluster())  # one cluster for all the steps
        announce("1/4 Solving the datasets")
        datasets = {space: generate_dataset(plan, folder / space) for space, plan in plans.items()}
        announce("2/4 Training and registering the surrogate")
        trained = train("spectral", datasets["iid"], folder / "model", epochs=sizes.epochs)
    announce("3/4 Deploying it")
    deployed = deploy(trained["uri"], "onnx", folder / "onnx")
    announce("4/4 Evaluating the deployed graph")
    model = load(folder / "onnx")
    scores = {space: model.score(dataset, "test") for space, dataset in datasets.items()}
    _report(model, datasets, scores, trained["run_id"], folder / "comparison.png")
    (folder / "case.json").write_json(EXAMPLE)
    return scores | {
        "paper": PAPER,
        "datasets": {space: dataset.summary() for space, dataset in datasets.items()},
        "model": trained,
        "deployment": deployed,
        "picture": str(folder / "comparison.png"),
        "example": str(folder / "case.json"),
        "seconds": time.perf_counter() - started,
    }


def _report(
    model: Model,
    datasets: dict[str, Dataset],
    scores: dict[str, Any],
    run_id: str,
    picture: Location,
) -> None:
    """Draw each test set's first case, and add the picture and the scores to the training run."""
    from surrogates import tracking  # MLflow and matplotlib are slow to import
    from surrogates.report import comparison_picture

    cases = {space: next(dataset.read("test"))[0][0] for space, dataset in datasets.items()}
    pairs = {
        f"First {space} test case": (
            solve(case, tolerance=LABEL_TOLERANCE),
            model.predict(case, tolerance=None),
        )
        for space, case in cases.items()
    }
    png = comparison_picture(pairs)
    picture.write_bytes(png)
    client = tracking.connect()
    tracking.log_scores(client, run_id, {"ood": scores["ood"]})
    tracking.log_picture(client, run_id, png, "comparison.png")
