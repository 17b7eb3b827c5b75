"""What each worker of a Ray Train run does."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
import torch
from ray.train.torch import get_device
from ray.util.queue import Queue
from torch import distributed

from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.models.surrogate import ModelConfig
from psiforge._src.surrogates.training.checkpoint import load_state, save_state
from psiforge._src.surrogates.training.history import last_epoch
from psiforge._src.surrogates.training.loop import Customisation, Training
from psiforge._src.surrogates.training.recipe import Recipe


@dataclass(frozen=True)
class TrainingJob:
    config: ModelConfig
    recipe: Recipe
    dataset: Dataset
    checkpoint: Location
    checkpoint_seconds: float
    prepared: Any  # a reference to Training's argument, or None
    use_ema: bool
    stop: Queue | None
    custom: Customisation | None


@contextmanager
def on_one_core() -> Iterator[None]:
    """Set up this thread for one training.

    A reused worker must do so for each, since ONNX Runtime's first session resets the processor.
    """
    torch.set_num_threads(1)  # results then don't depend on the machine's core count
    torch.set_flush_denormal(True)  # a CPU is many times slower on such tiny numbers
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@on_one_core()
def work(job: TrainingJob, progress: Queue) -> None:
    """Each epoch goes into the queue `progress`."""
    leader = distributed.get_rank() == 0
    prepared = job.prepared and ray.get(job.prepared)
    training = Training(
        job.config, job.recipe, job.dataset, get_device(), prepared=prepared, custom=job.custom
    )
    if job.checkpoint.is_file():
        training.resume(load_state(job.checkpoint))
    unsaved_seconds = 0.0
    for entry in training.epochs(job.use_ema):
        epoch = last_epoch(training.history)
        stop = job.stop is not None and _asked_to_stop(job.stop, leader)
        unsaved_seconds += entry["seconds"]
        # The first one shows early on that checkpoints can be written.
        due = unsaved_seconds >= job.checkpoint_seconds or epoch in (1, job.recipe.epochs)
        if leader and (due or stop):
            save_state(training.state(), job.checkpoint)
            unsaved_seconds = 0
        if leader:
            progress.put((epoch, entry))
        if stop:
            return


def _asked_to_stop(stop: Queue, leader: bool) -> bool:
    """Only the leader looks, so that all end after the same epoch."""
    asked = torch.tensor(leader and not stop.empty(), device=get_device())
    distributed.broadcast(asked, 0)
    return bool(asked)
