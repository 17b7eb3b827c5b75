"""The training loop on Ray Train: NCCL with a worker a GPU, or gloo with a worker a core."""

import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
import ray.cloudpickle
import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device
from ray.util.queue import Queue

from factory.dataset.reader import Dataset
from factory.errors import InputError, TrainingError
from factory.privacy import environment
from factory.progress import progress_bar
from factory.storage import Location
from surrogates.checkpoint import load_state, save_state
from surrogates.models import ARCHITECTURES, architecture_name
from surrogates.recipe import Recipe
from surrogates.rendezvous import PrivateTorchConfig
from surrogates.surrogate import Blueprint
from surrogates.training import Training

_CPU_WORKERS = 2  # by default; with more, the optimiser's step, which each repeats, dominates


@dataclass(frozen=True)
class _Job:
    blueprint: Blueprint
    recipe: Recipe
    dataset: Dataset
    checkpoint_seconds: float
    progress: Queue


def choose_workers(workers: int | None) -> ray.train.ScalingConfig:
    """Refuses more workers than the cluster has room for, since Ray would wait for ever."""
    resources = ray.cluster_resources()
    use_gpu = resources.get("GPU", 0) >= 1 and torch.backends.cuda.is_built()
    kind = "GPU" if use_gpu else "CPU"
    available = int(resources.get(kind, 0))
    workers = workers or max(available if use_gpu else min(available, _CPU_WORKERS), 1)
    if workers > available:
        raise InputError(
            f"workers = {workers} needs as many {kind}s, and Ray has {available}. Ask for fewer."
        )
    return ray.train.ScalingConfig(num_workers=workers, use_gpu=use_gpu)


def train_on_ray(
    blueprint: Blueprint,
    recipe: Recipe,
    dataset: Dataset,
    scaling: ray.train.ScalingConfig,
    checkpoints: Location,
    checkpoint_seconds: float = 30,
) -> dict[str, Any]:
    """Train, or go on from the last checkpoint in that folder. Returns Training.state()."""
    if architecture_name(blueprint.architecture) not in ARCHITECTURES:
        # The user's code travels with the job, so that workers need not have it installed.
        package = blueprint.architecture.__module__.partition(".")[0]
        ray.cloudpickle.register_pickle_by_value(sys.modules[package])
    run = ray.train.RunConfig(
        name="run",  # Ray resumes a run whose name it finds
        storage_path=checkpoints.path,
        storage_filesystem=checkpoints.filesystem,
        failure_config=ray.train.FailureConfig(max_failures=2),
        checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
    )
    # By default each checkpoint would wait 2 s for the controller's next poll.
    quick_polls = environment({"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2"})
    with quick_polls, _showing_progress(recipe.epochs) as progress, _plain_failures():
        job = _Job(blueprint, recipe, dataset, checkpoint_seconds, progress)
        result = TorchTrainer(
            _work,
            train_loop_config={"job": job},
            torch_config=PrivateTorchConfig(),
            scaling_config=scaling,
            run_config=run,
        ).fit()
    assert result.checkpoint
    with result.checkpoint.as_directory() as folder:
        return load_state(folder)


def _work(config: dict[str, _Job]) -> None:
    job, leader = config["job"], ray.train.get_context().get_world_rank() == 0
    torch.set_num_threads(1)  # results then don't depend on the machine's core count
    torch.set_flush_denormal(True)  # a CPU is many times slower on such tiny numbers
    training = Training(job.blueprint, job.recipe, job.dataset, get_device())
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            training.resume(load_state(folder))
    unsaved_seconds = 0.0
    for entry in training.epochs():
        epoch = len(training.history)
        if leader:
            job.progress.put((epoch, entry["validation_error"]))
        unsaved_seconds += entry["seconds"]
        if unsaved_seconds >= job.checkpoint_seconds or epoch == job.recipe.epochs:
            unsaved_seconds = 0
            with tempfile.TemporaryDirectory() as folder:
                if leader:
                    save_state(training.state(), folder)
                ray.train.report(
                    entry, ray.train.Checkpoint.from_directory(folder) if leader else None
                )


@contextmanager
def _showing_progress(epochs: int) -> Iterator[Queue]:
    queue = Queue(actor_options={"num_cpus": 0})

    def show() -> None:
        with progress_bar("Training", epochs, "epochs") as bar:
            while message := queue.get():
                bar.set_postfix_str(f"validation error {message[1]:.4%}", refresh=False)
                bar.update(message[0] - bar.n)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        queue.put(None)
        thread.join()
        queue.shutdown()


@contextmanager
def _plain_failures() -> Iterator[None]:
    """Raise what a loop in this process would have raised."""
    # Ray Train keeps the Ctrl-C handler for good, and its own exits as if all had gone well.
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit:
        raise KeyboardInterrupt from None
    except ray.train.WorkerGroupError as error:
        for cause in error.worker_failures.values():
            if isinstance(cause, InputError | TrainingError):
                raise cause from None  # the user's to fix, so without a worker's traceback
        raise
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)
