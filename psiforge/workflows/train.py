"""psiforge train."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from deploy.files import CARD, ModelFiles
from deploy.model import Model
from factory.cluster import ray_cluster
from factory.dataset.reader import Dataset
from factory.equilibrium.limits import check_whole
from factory.storage import Location, PathLike, check_folder, claim_folder
from psiforge.workflows.outputs import output_folder
from surrogates.domain import Domain
from surrogates.models import check_architecture
from surrogates.recipe import Recipe

_CHECKPOINTS, _HISTORY = "_checkpoints", "history.json"


def train(
    architecture: str,
    data: PathLike | Dataset,
    out: PathLike | Location | None = None,
    recipe: str = Recipe.name,
    workers: int | None = None,
    epochs: int = Recipe.epochs,
    batch_size: int = Recipe.batch_size,
    seed: int = Recipe.seed,
) -> dict[str, Any]:
    """Train with Ray Train, write the model's folder, and register it in MLflow.

    `batch_size` is over all workers. The same call after an interruption continues from the last
    checkpoint.
    """
    check_architecture(architecture)
    settings, dataset = Recipe(recipe, epochs, batch_size, seed=seed), Dataset.open(data)
    if workers is not None:
        check_whole("workers", workers, 1, batch_size)
    for split in ("train", "validation"):
        dataset.shards_of(split)
    plan = {"kind": "model", "architecture": architecture, "dataset_hash": dataset.hash} | asdict(
        settings
    )
    folder = output_folder(out, "models", architecture, plan)
    check_folder(folder, plan)
    if not (folder / CARD).is_file():
        _train_into(folder, plan, dataset, settings, workers)
    (folder / _CHECKPOINTS).delete()

    from deploy.registry import register  # last, so that a failure of MLflow loses no model

    model = Model(ModelFiles.read(folder))
    registration = register(model, (folder / _HISTORY).read_json(), dataset)
    facts = {key: model.card[key] for key in ("workers", "device", "scores")}
    return {"path": str(folder)} | asdict(registration) | facts


def _train_into(
    folder: Location, plan: dict[str, Any], dataset: Dataset, recipe: Recipe, workers: int | None
) -> None:
    # Torch and Ray take seconds to import, so bad input is refused before they are.
    import safetensors.torch

    from deploy.onnx_export import with_onnx
    from surrogates.ray_train import choose_workers, train_on_ray

    with ray_cluster():
        scaling = choose_workers(workers)
        claim_folder(folder, plan)
        state = train_on_ray(plan["architecture"], dataset, recipe, scaling, folder / _CHECKPOINTS)
    card = {
        "psiforge": version("psiforge"),
        "architecture": plan["architecture"],
        "parameter_count": sum(tensor.numel() for tensor in state["weights"].values()),
        "recipe": asdict(recipe),
        "workers": scaling.num_workers,
        "device": "cuda" if scaling.use_gpu else "cpu",
        **asdict(Domain.of(dataset.space, dataset.grid)),
        "dataset": {"hash": dataset.hash}
        | {key: dataset.manifest[key] for key in ("count", "seed", "tolerance", "space")},
    }
    model = Model(with_onnx(ModelFiles(card, safetensors.torch.save(state["weights"]), b"")))
    held_out = [split for split in ("validation", "test") if split in dataset.summary()["splits"]]
    model.card["scores"] = {split: model.score(dataset, split) for split in held_out}
    (folder / _HISTORY).write_json(state["history"])
    model.files.write(folder)
