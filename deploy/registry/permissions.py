"""Finding out before a training whether its model can be registered."""

import tempfile
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from psiforge._src.surrogates.tracking import runs
from psiforge._src.surrogates.tracking.errors import (
    failing_plainly,
    needing_permission,
    using_artifact_store,
)

_TAG = "mlflow.psiforge.version"  # of the release that last wrote there; MLflow's pages hide it


@failing_plainly()
def check_registration(names: Iterable[str]) -> None:
    """Raise now what registering models under these names would raise after their training.

    MLflow can't be asked what it would allow, so this tries each kind of write. Setting a tag
    takes the same permission as adding a run or a version.
    """
    client, ours = runs.connect(), version("psiforge")
    experiment = runs.experiment(client)
    with runs.writing_to_experiment():
        client.set_experiment_tag(experiment, _TAG, ours)
    _write_and_delete(client, client.get_experiment(experiment).artifact_location)
    for name in names:
        remedy = "Ask its owner to let you edit it, use another name, or unset MLFLOW_TRACKING_URI."
        with needing_permission(f"the registered model {name}", remedy):
            try:
                client.set_registered_model_tag(name, _TAG, ours)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise


def _write_and_delete(client: MlflowClient, location: str) -> None:
    with tempfile.NamedTemporaryFile(prefix="psiforge-check-") as file:
        with using_artifact_store(location):
            store = get_artifact_repository(location, client.tracking_uri)
            store.log_artifact(file.name)
        with suppress(Exception):  # registering deletes nothing, so this need not be allowed
            store.delete_artifacts(Path(file.name).name)
