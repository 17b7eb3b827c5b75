"""psiforge train. Torch and Ray take seconds to import, so bad input is refused before they are."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from psiforge._base.checks import check_whole
from psiforge._base.cluster.connection import ray_cluster
from psiforge._base.cluster.tasks import require_seen, require_shared
from psiforge._base.progress import progress_bar
from psiforge._base.storage.folders import claimed
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.deploy.format.files import CARD, ModelFiles
from psiforge._src.deploy.model import Model
from psiforge._src.factory.dataset.reader import MANIFEST, Dataset
from psiforge._src.surrogates.inputs.spec import InputSpec, best_encoding
from psiforge._src.surrogates.models import (
    ARCHITECTURES,
    architecture_name,
    find_architecture,
    registered_name,
)
from psiforge._src.surrogates.training.recipe import Recipe, checked_budget
from psiforge.workflows.outputs import output_folder

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.architecture import Architecture
    from psiforge._src.surrogates.models.surrogate import ModelConfig

_CHECKPOINTS = "_checkpoints"


def train(
    architecture: "str | type[Architecture]",
    data: PathLike | Dataset,
    out: PathLike | Location | None = None,
    recipe: str = "tuned",
    workers: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    *,
    encoding: str | None = None,
    optimiser: str | None = None,
    learning_rate: float | None = None,
    parameters: float | None = None,
) -> dict[str, Any]:
    """Train with Ray Train, write the model's folder, and register it in MLflow.

    A setting left at None comes from the recipe. `batch_size` is over all workers, and `parameters`
    is the budget of weights. The same call after an interruption continues from a checkpoint.
    """
    name = architecture_name(architecture)
    dataset = Dataset.open(data)
    for split in ("train", "validation"):
        dataset.shards_of(split)
    dataset.check_sizes()
    if recipe == "tuned":
        encoding = encoding or best_encoding(dataset.space)
    settings = Recipe.of(
        name,
        dataset.summary()["splits"]["train"],
        recipe,
        encoding=encoding,
        optimiser=optimiser,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
    )
    if workers is not None:
        check_whole("workers", workers, 1, settings.batch_size)
    budget = None if parameters is None else checked_budget(parameters)
    order = _Order(architecture, budget, settings, dataset)
    folder = output_folder(out, "models", registered_name(name), order.plan)
    with claimed(folder, order.plan):
        if not (folder / CARD).is_file():
            from psiforge._src.deploy.registry.permissions import check_registration

            check_registration([registered_name(name)])
            _train_into(folder, order, workers)
        (folder / _CHECKPOINTS).delete()

        from psiforge._src.deploy.registry.versions import (
            register,  # last, so that a failure of MLflow loses no model
        )
        from psiforge._src.surrogates.tracking.errors import failing_plainly

        model = Model(ModelFiles.read(folder))
        with failing_plainly(folder):
            registration = register(model, dataset)
    facts = {key: model.card[key] for key in ("parameter_count", "workers", "device", "scores")}
    return {"path": str(folder)} | asdict(registration) | facts


@dataclass(frozen=True)
class _Order:
    architecture: "str | type[Architecture]"
    budget: int | None
    recipe: Recipe
    dataset: Dataset

    @cached_property
    def config(self) -> "ModelConfig":
        from psiforge._src.surrogates.models.surrogate import ModelConfig

        encoding = self.recipe.encoding
        spec = InputSpec.of(self.dataset.space, self.dataset.grid, encoding)
        architecture = find_architecture(self.architecture)
        return ModelConfig.for_budget(architecture, self.budget, encoding, spec)

    @cached_property
    def plan(self) -> dict[str, Any]:
        """Everything that decides the weights."""
        name = architecture_name(self.architecture)
        plan: dict[str, Any] = {"kind": "model", "architecture": name}
        plan["dataset_hash"] = self.dataset.hash
        if name not in ARCHITECTURES:
            from psiforge._src.deploy.format.packaging import checked_fingerprint

            plan["code"] = checked_fingerprint(self.config, self.dataset.space)
        return plan | asdict(self.recipe) | {"parameters": self.budget}


def _train_into(folder: Location, order: _Order, workers: int | None) -> None:
    from psiforge._src.deploy.format.packaging import scored_model
    from psiforge._src.surrogates.distributed.trainer import (
        choose_workers,
        send_with_tasks,
        train_on_ray,
    )

    config, recipe, dataset = order.config, order.recipe, order.dataset
    with ray_cluster():
        scaling = choose_workers(workers)
        require_seen(dataset.folder / MANIFEST)
        require_shared(folder)
        send_with_tasks(config.architecture)
        with progress_bar("Training", recipe.epochs, "epochs") as bar:

            def show(epoch: int, entry: dict[str, float]) -> None:
                bar.set_postfix_str(f"validation error {entry['validation_error']:.4%}", False)
                bar.update(epoch - bar.n)

            state = train_on_ray(config, recipe, dataset, scaling, folder / _CHECKPOINTS, show)
    facts = {
        "code": order.plan.get("code"),
        "workers": scaling.num_workers,
        "device": "cuda" if scaling.use_gpu else "cpu",
        "dataset": dataset.identity,
    }
    scored_model(config, state, recipe, dataset, facts).files.write(folder)
