"""The training loop on Ray Train: NCCL with a worker a GPU, or gloo with a worker a core."""

import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
import ray.cloudpickle
import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device
from ray.util.queue import Queue
from torch import distributed

from factory.dataset.reader import Dataset
from factory.errors import InputError, TrainingError
from factory.privacy import environment
from factory.storage import Location
from surrogates.checkpoint import load_state, save_state
from surrogates.models import ARCHITECTURES, architecture_name
from surrogates.models.architecture import Architecture
from surrogates.recipe import Recipe
from surrogates.rendezvous import PrivateTorchConfig
from surrogates.surrogate import Blueprint
from surrogates.training import Training

Watch = Callable[[int, dict[str, float]], bool]  # takes an epoch and its entry; False stops the run

_CPU_WORKERS = 2  # by default; with more, the optimiser's step, which each repeats, dominates


@dataclass(frozen=True)
class _Job:
    blueprint: Blueprint
    recipe: Recipe
    dataset: Dataset
    checkpoint_seconds: float
    progress: Queue
    stop: Queue  # empty, for as long as the run is wanted
    prepared: Any  # a reference to Training's argument, or None
    foresight: bool


def cores_and_gpus() -> tuple[int, int]:
    """The cluster's. GPUs count only if torch can use them."""
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0)) if torch.backends.cuda.is_built() else 0
    return int(resources.get("CPU", 0)), gpus


def choose_workers(workers: int | None) -> ray.train.ScalingConfig:
    """Refuses more workers than the cluster has room for, since Ray would wait for ever."""
    cores, gpus = cores_and_gpus()
    kind, available = ("GPU", gpus) if gpus else ("CPU", cores)
    workers = workers or gpus or max(min(cores, _CPU_WORKERS), 1)
    if workers > available:
        raise InputError(
            f"workers = {workers} needs as many {kind}s, and Ray has {available}. Ask for fewer."
        )
    return ray.train.ScalingConfig(num_workers=workers, use_gpu=gpus > 0)


def send_with_tasks(architecture: type[Architecture]) -> None:
    """A user's code travels with the job, so that workers need not have it installed."""
    if architecture_name(architecture) not in ARCHITECTURES:
        package = architecture.__module__.partition(".")[0]
        ray.cloudpickle.register_pickle_by_value(sys.modules[package])


def use_one_core() -> None:
    torch.set_num_threads(1)  # results then don't depend on the machine's core count
    torch.set_flush_denormal(True)  # a CPU is many times slower on such tiny numbers


def train_on_ray(
    blueprint: Blueprint,
    recipe: Recipe,
    dataset: Dataset,
    scaling: ray.train.ScalingConfig,
    checkpoints: Location,
    watch: Watch = lambda epoch, entry: True,
    *,
    checkpoint_seconds: float = 30,
    prepared: Any = None,
    foresight: bool = False,
    retries: int = 2,
) -> dict[str, Any]:
    """Train, or go on from the last checkpoint in that folder. Returns Training.state()."""
    run = ray.train.RunConfig(
        name="run",  # Ray resumes a run whose name it finds
        storage_path=checkpoints.path,
        storage_filesystem=checkpoints.filesystem,
        failure_config=ray.train.FailureConfig(max_failures=retries),
        checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
    )
    # By default each checkpoint would wait 2 s for the controller's next poll.
    quick_polls = environment({"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2"})
    with quick_polls, _watched(watch) as (progress, stop), _plain_failures():
        job = _Job(
            blueprint, recipe, dataset, checkpoint_seconds, progress, stop, prepared, foresight
        )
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
    use_one_core()
    prepared = job.prepared and ray.get(job.prepared)
    training = Training(job.blueprint, job.recipe, job.dataset, get_device(), prepared=prepared)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            training.resume(load_state(folder))
    unsaved_seconds = 0.0
    for entry in training.epochs(job.foresight):
        epoch = len(training.history)
        if leader:
            job.progress.put((epoch, entry))
        stop = torch.tensor(leader and not job.stop.empty(), device=get_device())
        distributed.broadcast(stop, 0)
        unsaved_seconds += entry["seconds"]
        if unsaved_seconds >= job.checkpoint_seconds or epoch == job.recipe.epochs or stop:
            unsaved_seconds = 0
            with tempfile.TemporaryDirectory() as folder:
                if leader:
                    save_state(training.state(), folder)
                ray.train.report(
                    entry, ray.train.Checkpoint.from_directory(folder) if leader else None
                )
        if stop:
            return


@contextmanager
def _watched(watch: Watch) -> Iterator[tuple[Queue, Queue]]:
    progress, stop = (Queue(actor_options={"num_cpus": 0}) for _ in range(2))

    def relay() -> None:
        while message := progress.get():
            if not watch(*message):
                stop.put(True)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield progress, stop
    finally:
        progress.put(None)
        thread.join()
        progress.shutdown()
        stop.shutdown()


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
