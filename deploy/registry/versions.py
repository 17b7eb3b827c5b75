"""Adding models and their artifacts to MLflow's registry."""

import json
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mlflow.onnx
import numpy as np
import onnx
from mlflow import MlflowClient
from mlflow.entities import Dataset as LoggedDataset
from mlflow.entities import DatasetInput, InputTag, LifecycleStage
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NOTE

from psiforge._base.errors import InputError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.card import Card
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.format.migration import upgraded
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.registry import pages, tags
from psiforge._src.deploy.registry.champion import CHAMPION, beats
from psiforge._src.deploy.registry.names import data_label, name_of, shipped_name
from psiforge._src.deploy.registry.pictures import CURVES, pictures
from psiforge._src.deploy.registry.storage import (
    download,
    find_version,
    uri_of,
    versions_with_weights,
)
from psiforge._src.deploy.runtimes.runtime import INPUT, OUTPUTS
from psiforge._src.deploy.targets.target import Target
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.evaluation.metrics import Score
from psiforge._src.surrogates.tracking import runs

_LONGEST_FOLDER = 200


@dataclass(frozen=True)
class Registration:
    """Where a model stands in the registry."""

    uri: str
    run_id: str
    champion: bool


def register(
    model: Model, dataset: Dataset, run_id: str | None = None, name: str | None = None
) -> Registration:
    """Add a version, unless these weights have one of that name, and let it contest the alias.

    Args:
        model: The model.
        dataset: What it was trained on.
        run_id: The run of its training. By default that is logged as a new run.
        name: A checked name. By default it follows from the architecture and the data.
    """
    client, name = runs.connect(), name or name_of(model.files)
    known = [each for each in versions_with_weights(client, model.files) if each.name == name]
    version = known[0] if known else _add_version(client, name, model, dataset, run_id)
    holder = client.get_registered_model(name).aliases.get(CHAMPION)
    wins = str(holder) == str(version.version)
    if not wins and (holder is None or _displaces(model, dataset, f"models:/{name}/{holder}")):
        client.set_registered_model_alias(name, CHAMPION, version.version)
        wins = True
    if wins:
        _show_in_list(client, name, model.card)
    return Registration(uri_of(version), str(version.run_id), wins)


def attach_artifact(
    deployed: ModelFiles, target: Target, source: ModelFiles, uri: str | None = None
) -> str:
    """Store a deployed model with its version, and return that version's address.

    Args:
        deployed: The model with the artifact.
        target: The artifact's target.
        source: The model that it was built from. If no version has its weights, it becomes one,
            with no alias.
        uri: The address that it was loaded by, if any. Weights may have several versions.
    """
    client = runs.connect()
    version = _version_for(client, source, uri)
    record, run = deployed.artifacts[target.name], client.get_run(str(version.run_id)).info
    label = tags.artifact_label(target.name, record)
    path = f"deploy/{label}"
    if variant := target.variant(record):
        path += "/" + re.sub(r"\W+", "-", variant)[:_LONGEST_FOLDER]
    with tempfile.TemporaryDirectory() as folder:
        deployed.write(Location.of(folder))
        runs.log_folder(client, run.run_id, folder, path)
    for key, value in tags.artifact_tags(label, record, run.run_id, path).items():
        client.set_model_version_tag(version.name, version.version, key, value)
    version = client.get_model_version(version.name, version.version)  # with all its tags by now
    _update_page(client, version, pages.artifacts_section(run, version.tags))
    return uri_of(version)


def add_scores(uri: str, card: Card, scores: Mapping[str, Score]) -> None:
    """Show scores on further datasets, by their names, on a version's page and in its run."""
    client, version = runs.connect(), find_version(uri)
    _update_page(client, version, pages.scores_section(card, scores))
    run = client.get_run(str(version.run_id)).info
    if run.lifecycle_stage == LifecycleStage.ACTIVE:  # a version outlives its run
        runs.log_scores(client, run.run_id, scores)


def _version_for(client: MlflowClient, files: ModelFiles, uri: str | None) -> ModelVersion:
    known = versions_with_weights(client, files)
    if uri:  # an alias may have moved since, so only the name is taken from the address
        name = find_version(uri).name
        known = [each for each in known if each.name == name] or known
    elif own := shipped_name(files):
        known = [each for each in known if each.name == own]
    if known:
        return known[0]
    return _add_version(client, name_of(files), Model(upgraded(files).without_exports()), None)


def _displaces(model: Model, dataset: Dataset, champion: str) -> bool:
    try:
        return beats(model, dataset, download(champion))
    except InputError as error:
        announce(
            f"{champion} can't be compared, so it stays the champion. {error} Give the new model "
            "another name, or move the alias in MLflow."
        )
        return False


def _add_version(
    client: MlflowClient,
    name: str,
    model: Model,
    dataset: Dataset | None,
    run_id: str | None = None,
) -> ModelVersion:
    card, has_own_run = model.card, run_id is None
    run = client.get_run(run_id or _log_training(client, name, card)).info
    if not has_own_run:  # a study's trial has logged only its validation error
        runs.log_curves(client, run, card.history, runs.LOSSES)
    runs.log_scores(client, run.run_id, card.scores)
    _log_datasets(client, run.run_id, dataset)
    drawn = pictures(model, dataset)
    with tempfile.TemporaryDirectory() as scratch:
        _save_for_mlflow(model, Path(scratch) / pages.MODEL_FOLDER)
        folders = [_address(part) for part in dataset.parts] if dataset else []
        files = drawn | {pages.DATASET: pages.describe_dataset(card, folders).encode()}
        for file, content in files.items():
            (Path(scratch) / file).write_bytes(content)
        runs.log_folder(client, run.run_id, scratch)
    if CURVES in drawn:  # the run's own charts list the curves among dozens of scores
        client.set_tag(run.run_id, MLFLOW_RUN_NOTE, pages.loss_curves(run))
    _create_name(client, name, card)
    source = f"{run.artifact_uri}/{pages.MODEL_FOLDER}"
    version = client.create_model_version(name, source, run.run_id, tags.version_tags(model.files))
    # The page and the run's name have the version's number, which is known only now.
    page = pages.describe_version(card, uri_of(version), run, drawn)
    client.update_model_version(name, version.version, page)
    if has_own_run:
        client.update_run(run.run_id, name=f"v{version.version} {name}")
    return version


def _create_name(client: MlflowClient, name: str, card: Card) -> None:
    try:
        client.create_registered_model(name, tags.name_tags(card), pages.ABOUT_A_NAME)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _show_in_list(client: MlflowClient, name: str, card: Card) -> None:
    for key, value in tags.name_tags(card).items():
        client.set_registered_model_tag(name, key, value)


def _update_page(client: MlflowClient, version: ModelVersion, section: str) -> None:
    page = pages.with_section(version.description or "", section)
    client.update_model_version(version.name, version.version, page)


def _log_training(client: MlflowClient, name: str, card: Card) -> str:
    parameters: dict[str, Any] = {
        key: card[key] for key in ("architecture", "parameter_count", "workers", "device")
    }
    parameters |= {"recipe" if key == "name" else key: value for key, value in card.recipe.items()}
    parameters |= {f"dataset_{key}": card.dataset[key] for key in ("hash", "count", "seed")}
    optional = {"init": card.init and card.init.source, "loss": card.loss}
    parameters |= {"training_cases": card.training_cases}
    parameters |= {key: value for key, value in optional.items() if value}
    run_id = runs.log_run(client, name, parameters, card.history)
    client.set_terminated(run_id)
    return run_id


def _log_datasets(client: MlflowClient, run_id: str, dataset: Dataset | None) -> None:
    context = [InputTag("mlflow.data.context", "training")]
    for part in dataset.parts if dataset else ():
        source = json.dumps({"uri": _address(part)})
        logged = LoggedDataset(data_label(part.identity), part.hash[:32], "local", source)
        client.log_inputs(run_id, [DatasetInput(logged, context)])


def _address(dataset: Dataset) -> str:
    return dataset.folder.path if dataset.folder.is_local else str(dataset.folder)


def _save_for_mlflow(model: Model, folder: Path) -> None:
    """Our folder, with the files beside it that let MLflow's own tools run the graph."""
    single, flag = np.dtype(np.float32), np.dtype(np.bool_)
    signature = ModelSignature(
        Schema([TensorSpec(single, (-1, len(model.card.inputs)), INPUT)]),
        Schema(
            [TensorSpec(single, (-1, *model.grid), OUTPUTS[0]), TensorSpec(flag, (-1,), OUTPUTS[1])]
        ),
    )
    mlflow.onnx.save_model(
        onnx.load_from_string(model.files.without_exports().graph),
        str(folder),
        signature=signature,
        pip_requirements=[
            f"{name}=={model.card.onnx.libraries[name]}" for name in ("onnx", "onnxruntime")
        ],
        onnx_execution_providers=["CPUExecutionProvider"],
        save_as_external_data=False,
    )
    model.files.write(Location.of(folder))
