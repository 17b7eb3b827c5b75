"""Model folders as versions in MLflow's registry."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mlflow.artifacts
import mlflow.onnx
import numpy as np
import onnx
from mlflow import MlflowClient
from mlflow.entities import Dataset as LoggedDataset
from mlflow.entities import DatasetInput, InputTag
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec

from psiforge._base.errors import InputError
from psiforge._base.processes.privacy import environment, without_credentials
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location
from psiforge._base.storage.relocation import adopt_stray_databases, relocated
from psiforge._base.storage.workspace import store_exists, tracking_database
from psiforge._src.deploy.format.files import GRAPH, GRAPH_RECORD, WEIGHTS, ModelFiles
from psiforge._src.deploy.format.migration import upgraded
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.registry.pages import (
    DATASET,
    PICTURE,
    describe_dataset,
    describe_version,
    picture,
)
from psiforge._src.deploy.runtimes.runtime import INPUT, OUTPUTS
from psiforge._src.deploy.targets.target import Target
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.tracking import runs
from psiforge._src.surrogates.tracking.errors import failing_plainly, using_artifact_store

CHAMPION = "champion"

_ABOUT = "Tokamak flux maps. The champion has beaten each earlier one of its space, on equal data."
_URI = re.compile(r"models:/([\w.-]+)(?:@([\w-]+)|/(\d+))")
_NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


@dataclass(frozen=True)
class Registration:
    uri: str
    run_id: str
    champion: bool


@failing_plainly()
def download(uri: str, target: str | None = None) -> ModelFiles:
    """A version as it was trained, or as it was deployed in float32 for that target."""
    match = _URI.fullmatch(uri)
    if not match:
        raise InputError(f"{uri!r} must read models:/NAME@ALIAS or models:/NAME/VERSION.")
    name, alias, number = match.groups()
    missing = InputError(
        f"The registry has no {uri}. Train a model first, or set PSIFORGE_HOME or "
        "MLFLOW_TRACKING_URI to where it was registered."
    )
    adopt_stray_databases()
    if not store_exists():
        raise missing
    client = runs.connect()
    try:
        version = (
            client.get_model_version_by_alias(name, alias)
            if alias
            else client.get_model_version(name, number)
        )
    except MlflowException as error:
        if error.error_code in _NOT_FOUND:
            raise missing from None
        raise
    if target is None:
        return _files_at(client, client.get_model_version_download_uri(name, version.version))
    if f"{target}.artifact" not in version.tags:
        raise InputError(f"{uri} has no {target} artifact. Run psiforge deploy --target {target}.")
    _, run_id, *folder, _ = version.tags[f"{target}.artifact"].split("/")  # runs:/ID/FOLDER/FILE
    return _files_at(client, "/".join([str(client.get_run(run_id).info.artifact_uri), *folder]))


def register(model: Model, dataset: Dataset, run_id: str | None = None) -> Registration:
    """Add a version, unless these weights have one. The best of the champion's space takes over.

    Its training is logged as a new run, unless it has one already.
    """
    client, name = runs.connect(), model.files.name
    version = _version_of(client, model.files) or _add_version(client, model, dataset, run_id)
    holder = client.get_registered_model(name).aliases.get(CHAMPION)
    wins = str(holder) == str(version.version)
    if not wins and (holder is None or _beats(model, f"models:/{name}/{holder}", dataset)):
        client.set_registered_model_alias(name, CHAMPION, version.version)
        wins = True
    return Registration(f"models:/{name}/{version.version}", str(version.run_id), wins)


def attach_artifact(deployed: ModelFiles, target: Target, source: ModelFiles | None = None) -> str:
    """Store a deployed model with the version that has its weights, and return that one's URI.

    If there is none, the model that it was deployed from becomes one, with no alias.
    """
    client = runs.connect()
    version = _version_of(client, deployed) or _add_version(
        client, Model(upgraded(source or deployed).without_exports()), None
    )
    record = deployed.artifacts[target.name]
    path = f"deploy/{_label(target.name, record)}"
    if variant := target.variant(record):
        path += "/" + re.sub(r"\W+", "-", variant)
    with tempfile.TemporaryDirectory() as folder:
        deployed.write(Location.of(folder))
        runs.log_folder(client, str(version.run_id), folder, path)
    for key, value in _tags(target.name, record, f"runs:/{version.run_id}/{path}").items():
        client.set_model_version_tag(version.name, version.version, key, value)
    return f"models:/{version.name}/{version.version}"


def _label(target: str, record: dict[str, Any]) -> str:
    return target if record["precision"] == "float32" else f"{target}-{record['precision']}"


def _tags(target: str, record: dict[str, Any], folder: str) -> dict[str, str]:
    unknown, latency = "unknown until its first load", record["latency"]
    facts = {
        "artifact": f"{folder}/{record['file']}",
        "libraries": ", ".join(map(" ".join, record["libraries"].items())),
        **{key: str(record[key]) for key in ("target_gpu", "precision")},
        "verified": str(record["verified"]).lower(),
        "measured_on": record["measured_on"] or unknown,
        "rel_l2_against_torch": f"{record['rel_l2_against_torch']:.2e}" if latency else unknown,
        "latency_us": f"{latency['median_us']:.1f}" if latency else unknown,
    }
    return {f"{_label(target, record)}.{key}": value for key, value in facts.items()}


def _beats(model: Model, champion: str, dataset: Dataset) -> bool:
    """Whether the model serves the champion's users better.

    Only one of the same space can: a model that wins on its own cases may be far off on theirs.
    """
    try:
        holder = download(champion)
    except InputError as error:
        announce(f"{champion} can't be compared, so it stays the champion. {error}")
        return False
    spaces = [(card.problem, card.dataset.training_extent()) for card in (model.card, holder.card)]
    if spaces[0] != spaces[1] or model.files.spec.grid != holder.spec.grid:
        announce(f"{champion} was trained on another space or grid, so it stays the champion.")
        return False
    same_data = holder.card["dataset"]["hash"] == dataset.hash
    stored = holder.card["scores"]["validation"]
    theirs = stored if same_data else Model(holder).score(dataset, "validation")
    return bool(model.card["scores"]["validation"]["rel_l2"]["mean"] < theirs["rel_l2"]["mean"])


def _version_of(client: MlflowClient, files: ModelFiles) -> ModelVersion | None:
    found = client.search_model_versions(f"tags.weights_sha256 = '{files.hashes[WEIGHTS]}'")
    return found[0] if found else None


def _files_at(client: MlflowClient, source: str) -> ModelFiles:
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
        return ModelFiles.read(Location.of(path))


def _log_training(client: MlflowClient, model: Model) -> str:
    card = model.card
    parameters: dict[str, Any] = {
        key: card[key] for key in ("architecture", "parameter_count", "workers", "device")
    }
    parameters |= {
        "recipe" if key == "name" else key: value for key, value in card["recipe"].items()
    }
    parameters |= {f"dataset_{key}": card["dataset"][key] for key in ("hash", "count", "seed")}
    run_id = runs.log_run(client, model.files.name, parameters, card["history"])
    client.set_terminated(run_id)
    return run_id


def _add_version(
    client: MlflowClient, model: Model, dataset: Dataset | None, run_id: str | None = None
) -> ModelVersion:
    card, name = model.card, model.files.name
    run_id = run_id or _log_training(client, model)
    runs.log_scores(client, run_id, card["scores"])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        _save_for_mlflow(model, folder)
        runs.log_folder(client, run_id, str(folder), "model")
    _log_dataset(client, run_id, card, dataset)
    if png := picture(model):
        runs.log_file(client, run_id, png, PICTURE)
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name, description=_ABOUT)
    run = client.get_run(run_id).info
    tags = {"weights_sha256": model.files.hashes[WEIGHTS], "dataset_hash": card["dataset"]["hash"]}
    tags |= {
        f"{split}_rel_l2_mean": f"{score['rel_l2']['mean']:.3e}"
        for split, score in card["scores"].items()
    }
    tags |= _tags(GRAPH_RECORD, card.onnx, f"runs:/{run_id}/model")
    description = describe_version(card, run.experiment_id, run_id)
    return client.create_model_version(
        name, f"{run.artifact_uri}/model", run_id, tags, description=description
    )


def _log_dataset(
    client: MlflowClient, run_id: str, card: dict[str, Any], dataset: Dataset | None
) -> None:
    folder = None
    if dataset:
        folder = dataset.folder.path if dataset.folder.is_local else str(dataset.folder)
        name, source = folder.rstrip("/").rpartition("/")[2], json.dumps({"uri": folder})
        logged = LoggedDataset(name, dataset.hash[:32], "local", source)
        client.log_inputs(
            run_id, [DatasetInput(logged, [InputTag("mlflow.data.context", "training")])]
        )
    runs.log_file(client, run_id, describe_dataset(card, folder).encode(), DATASET)


def _save_for_mlflow(model: Model, folder: Path) -> None:
    """Our folder, with the files beside it that let MLflow's own tools run the graph."""
    single, flag = np.dtype(np.float32), np.dtype(np.bool_)
    signature = ModelSignature(
        Schema([TensorSpec(single, (-1, len(model.card["inputs"])), INPUT)]),
        Schema(
            [TensorSpec(single, (-1, *model.grid), OUTPUTS[0]), TensorSpec(flag, (-1,), OUTPUTS[1])]
        ),
    )
    mlflow.onnx.save_model(
        onnx.load_from_string(model.files.content[GRAPH]),
        str(folder),
        signature=signature,
        pip_requirements=[
            f"{name}=={model.card['onnx']['libraries'][name]}" for name in ("onnx", "onnxruntime")
        ],
        onnx_execution_providers=["CPUExecutionProvider"],
        save_as_external_data=False,
    )
    model.files.write(Location.of(folder))
