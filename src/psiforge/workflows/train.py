"""psiforge train. Torch and Ray take seconds to import, so bad input is refused before they are."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from psiforge._base.checks import check_whole
from psiforge._base.cluster.connection import ray_cluster
from psiforge._base.cluster.tasks import require_seen, require_shared
from psiforge._base.progress import progress_bar
from psiforge._base.records import Record
from psiforge._base.storage.folders import claimed
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import output_folder
from psiforge._src.deploy.format.files import CARD, ModelFiles
from psiforge._src.deploy.loading import ModelSource
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.registry.names import checked_name, default_name
from psiforge._src.deploy.training_request import TrainingRequest
from psiforge._src.factory.dataset.combined import Datasets, open_datasets
from psiforge._src.factory.dataset.manifest import MANIFEST
from psiforge._src.surrogates.evaluation.metrics import Score
from psiforge._src.surrogates.models import registered_name

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.architecture import Architecture

_CHECKPOINTS = "_checkpoints"


class TrainResult(Record):
    """What `train` returns. It also reads as a dictionary.

    Attributes:
        path: The model's folder.
        uri: Its version in the registry, as models:/NAME/VERSION.
        run_id: The id of its run in MLflow.
        champion: Whether it has the alias of the best version of its name.
        parameter_count: How many weights the network has.
        workers: How many workers trained it.
        device: What they trained on: cpu or cuda.
        scores: Its Score on each split.
    """

    path: str
    uri: str
    run_id: str
    champion: bool
    parameter_count: int
    workers: int
    device: str
    scores: dict[str, Score]


def train(
    architecture: "str | type[Architecture]",
    data: Datasets,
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
    init: ModelSource | None = None,
    loss: Callable[..., Any] | str | None = None,
    task: str = "forward",
    name: str | None = None,
) -> TrainResult:
    """Train a model with Ray Train, write its folder, and register it in MLflow.

    A setting left at None comes from the recipe. The same call after an interruption continues
    from a checkpoint.

    Args:
        architecture: spectral, mlp, cnn, fno, kan or transformer; or a subclass of Architecture,
            or its package:Class.
        data: A dataset or its folder, or a list of them to train on together.
        out: The model's folder. By default it is in the workspace.
        recipe: tuned, or paper.
        workers: How many. By default there is one for each GPU, or two on CPUs.
        epochs: The passes over the training cases.
        batch_size: The cases of one step, over all workers.
        seed: Chooses the first weights and the order of the cases.
        encoding: tuned, lean or paper. A machine's dataset has its own: machine, or for a
            reconstruction, sensors.
        optimiser: soap or adam.
        learning_rate: Its peak. With `init`, the default is a quarter of the recipe's.
        parameters: About how many weights the network should have.
        init: A model of the same architecture to start from, as `load` takes it. It gives the
            size and the encoding.
        loss: A function of (predicted, label) or of (predicted, label, context), or its
            package:name. It returns a tensor of one number, or of one for each case. The fields
            are tensors [Wb/rad], and the context is a LossContext.
        task: What the network is to do. The forward task is from a case to its flux map, and
            reconstruction is from a machine's magnetic measurements to it.
        name: The model's name in the registry. By default it is the architecture's, after that of
            the data unless they are of the paper's iid space, as in exl50u-spectral. A finished
            training is registered under a new name without being repeated.

    Returns:
        The model's `path`, its `uri` in the registry, and its `scores` on each split.

    Raises:
        InputError: If a setting is not allowed, or the folder holds other work.
        TrainingError: If the training diverges.

    Example:
        >>> import psiforge as pf
        >>> data = pf.generate("exl50u", 200, grid=(33, 41), out="data")
        >>> trained = pf.train("spectral", data, "model", workers=1, epochs=5, init="wide")
        >>> pf.load(trained.uri).card.training_cases
        120
    """
    settings = {
        "encoding": encoding,
        "optimiser": optimiser,
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "seed": seed,
    }
    request = TrainingRequest(
        architecture, open_datasets(data), task, recipe, settings, parameters, init, loss
    )
    if workers is not None:
        check_whole("workers", workers, 1, request.recipe.batch_size)
    network = request.architecture_name
    usual = default_name(network, request.dataset.identity, task)
    name = usual if name is None else checked_name(name)
    folder = output_folder(out, "models", registered_name(network), request.identity)
    with claimed(folder, request.plan):
        if not (folder / CARD).is_file():
            from psiforge._src.deploy.registry.permissions import check_registration

            check_registration([name])
            _train_into(folder, request, workers)
        (folder / _CHECKPOINTS).delete()

        # This comes last, so that a failure of MLflow loses no model.
        from psiforge._src.deploy.registry.versions import register
        from psiforge._src.surrogates.tracking.errors import failing_plainly

        model = Model(ModelFiles.read(folder))
        with failing_plainly(folder):
            registration = register(model, request.dataset, name=name)
    return TrainResult(
        path=str(folder),
        uri=registration.uri,
        run_id=registration.run_id,
        champion=registration.champion,
        parameter_count=model.card.parameter_count,
        workers=model.card.workers,
        device=model.card.device,
        scores=model.card.scores,
    )


def _train_into(folder: Location, request: TrainingRequest, workers: int | None) -> None:
    from psiforge._src.deploy.format.packaging import scored_model
    from psiforge._src.surrogates.distributed.trainer import (
        choose_workers,
        send_with_tasks,
        train_on_ray,
    )

    config, recipe, dataset = request.config, request.recipe, request.dataset
    custom = request.customisation()
    with ray_cluster():
        scaling = choose_workers(workers)
        for part in dataset.parts:
            require_seen(part.folder / MANIFEST)
        require_shared(folder)
        send_with_tasks(config.architecture.__module__)
        if custom.loss:
            send_with_tasks(custom.loss.module)
        with progress_bar("Training", recipe.epochs, "epochs") as bar:

            def show(epoch: int, entry: dict[str, float]) -> None:
                bar.set_postfix_str(f"validation error {entry['validation_error']:.4%}", False)
                bar.update(epoch - bar.n)

            checkpoints = folder / _CHECKPOINTS
            state = train_on_ray(config, recipe, dataset, scaling, checkpoints, show, custom=custom)
    facts = {"workers": scaling.num_workers, "device": "cuda" if scaling.use_gpu else "cpu"}
    scored_model(config, state, recipe, dataset, facts | request.facts()).files.write(folder)
