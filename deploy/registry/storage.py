"""Finding a version in MLflow's registry, and fetching its files."""

import posixpath
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import mlflow.artifacts
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from psiforge._base.errors import InputError
from psiforge._base.processes.privacy import environment, without_credentials
from psiforge._base.storage.location import Location
from psiforge._base.storage.relocation import registry_exists, relocated
from psiforge._base.storage.workspace import tracking_database
from psiforge._src.deploy.format.card import Card
from psiforge._src.deploy.format.files import CARD, WEIGHTS, ModelFiles, read_card
from psiforge._src.deploy.registry.tags import WEIGHTS_TAG, deployed_artifacts
from psiforge._src.surrogates.tracking import runs
from psiforge._src.surrogates.tracking.errors import failing_plainly, using_artifact_store

_URI = re.compile(r"models:/([^/@:]+)(?:@([\w-]+)|/(\d+))")
_NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")
_SUGGESTED_NAMES = 10


def uri_of(version: ModelVersion) -> str:
    """A version's address, as `load` takes it."""
    return f"models:/{version.name}/{version.version}"


def find_version(uri: str) -> ModelVersion:
    """The version that an address names. Raises InputError if there is none."""
    if not (match := _URI.fullmatch(uri)):
        raise InputError(f"{uri!r} must read models:/NAME@ALIAS or models:/NAME/VERSION.")
    name, alias, number = match.groups()
    remedy = (
        "Train a model first, or set PSIFORGE_HOME or MLFLOW_TRACKING_URI to where it was "
        "registered."
    )
    if registry_exists():
        client = runs.connect()
        try:
            if alias:
                return client.get_model_version_by_alias(name, alias)
            return client.get_model_version(name, number)
        except MlflowException as error:
            if error.error_code not in _NOT_FOUND:
                raise
        if found := client.search_registered_models(max_results=_SUGGESTED_NAMES):
            names = ", ".join(model.name for model in found)
            remedy = f"Its names include {names}. Run psiforge models for their versions."
    raise InputError(f"The registry has no {uri}. {remedy}")


def versions_with_weights(client: MlflowClient, files: ModelFiles) -> list[ModelVersion]:
    """The versions of any name that have a model's weights, with the latest first."""
    found = client.search_model_versions(f"tags.{WEIGHTS_TAG} = '{files.hashes[WEIGHTS]}'")
    return sorted(found, key=lambda version: -version.creation_timestamp)


@failing_plainly()
def download(uri: str, target: str | None = None) -> ModelFiles:
    """A version as it was trained, or as it was deployed in float32 for that target."""
    version, client = find_version(uri), runs.connect()
    if target is None:
        source = client.get_model_version_download_uri(version.name, version.version)
    elif target in (deployed := deployed_artifacts(version.tags)):
        run_id, path = deployed[target]
        source = f"{client.get_run(run_id).info.artifact_uri}/{posixpath.dirname(path)}"
    else:
        raise InputError(f"{uri} has no {target} artifact. Run psiforge deploy --target {target}.")
    with _fetched(client, source) as folder:
        return ModelFiles.read(folder)


def download_card(client: MlflowClient, version: ModelVersion) -> Card:
    """A version's card, without its other files."""
    source = client.get_model_version_download_uri(version.name, version.version)
    with _fetched(client, f"{source}/{CARD}") as file:
        return read_card(file)


@contextmanager
def _fetched(client: MlflowClient, source: str) -> Iterator[Location]:
    """A temporary local copy of a stored file or folder."""
    quiet = environment({"MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"})
    if database := tracking_database():
        source = relocated(database, source)
    with quiet, tempfile.TemporaryDirectory() as folder:
        try:
            with using_artifact_store(source):
                path = mlflow.artifacts.download_artifacts(
                    source, dst_path=folder, tracking_uri=client.tracking_uri
                )
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            raise InputError(
                f"The model's files are not in {without_credentials(source)}. Put them back, or "
                "load the model's own folder. Move a workspace only as a whole."
            ) from None
        yield Location.of(path)
