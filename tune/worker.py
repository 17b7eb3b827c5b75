"""A trial, in the Ray actor that runs it."""

import math
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue
from typing import Any

import ray
import ray.train
import safetensors.torch
import torch
from ray import tune

from psiforge._base.errors import InputError, ServiceError, TrainingError
from psiforge._base.storage.folders import PLAN
from psiforge._src.deploy.format.files import WEIGHTS
from psiforge._src.deploy.format.packaging import package
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.runtimes.latency import latency
from psiforge._src.surrogates.distributed.trainer import local_queue, train_on_ray
from psiforge._src.surrogates.distributed.worker import on_one_core
from psiforge._src.surrogates.models.surrogate import ModelConfig, parameter_count
from psiforge._src.surrogates.training.loop import Training
from psiforge._src.tune.job import Job
from psiforge._src.tune.trials import COMPLETE, DIVERGED, FAILED, INTERRUPTED, OUT_OF_MEMORY, Trial

HISTORY = "history.json"

Report = dict[str, Any]

_REPORTS = 16  # how often a trial reports, however many epochs it has
_LATENCY_SECONDS = 0.3
# In torch's, numpy's and Ray's messages, which may come wrapped in other exceptions.
_MEMORY_SIGNS = ("out of memory", "outofmemory", "memoryerror", "allocate memory", "low on memory")


class TrialWorker(tune.Trainable):
    """Runs one trial after another, so that torch is imported only once in each actor."""

    def setup(self, config: dict[str, Any], job: Job, prepared: dict[str, Any]) -> None:  # type: ignore[override]
        self._job, self._prepared = job, prepared
        self._reports = _reports(job, config["trial"], prepared)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._reports = _reports(self._job, new_config["trial"], self._prepared)
        return True

    def step(self) -> Report:
        try:
            return next(self._reports)
        except TrainingError as error:
            return {"done": True, "state": DIVERGED, "reason": str(error)}
        except (InputError, ServiceError) as error:  # no fault of the trial's settings
            return {"done": True, "state": INTERRUPTED, "reason": str(error)}
        except Exception as error:  # whatever a user's network raises, the study goes on
            return {"done": True} | failure(f"{type(error).__name__}: {error}")

    def cleanup(self) -> None:
        self._reports.close()


def failure(message: str) -> Report:
    """The state and the reason of a trial that failed with that message."""
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    signs = [line for line in lines if any(sign in line.lower() for sign in _MEMORY_SIGNS)]
    return {"state": OUT_OF_MEMORY if signs else FAILED, "reason": (signs or lines)[-1][:500]}


def _reports(job: Job, trial: Trial, prepared: dict[str, Any]) -> Generator[Report]:
    if not (job.folder / PLAN).is_file():  # as on a node that joined late
        raise InputError(f"A node cannot see {job.folder}. Choose a folder that all nodes share.")
    torch.set_num_threads(1)
    config, seconds = job.config(trial), 0.0
    report: Report = {"parameters": parameter_count(config.initial(0))}
    training = (_on_ray_train if job.placement.workers > 1 else _in_this_process)(
        job, trial, config, prepared[trial.encoding]
    )
    checks = {math.ceil(trial.epochs * step / _REPORTS) for step in range(1, _REPORTS + 1)}
    with closing(training):
        for epoch in range(1, trial.epochs + 1):
            entry = next(training)
            seconds += entry["seconds"]
            report |= {"epoch": epoch, "validation_error": entry["validation_error"]}
            report |= {"training_seconds": seconds}
            if epoch in checks and epoch < trial.epochs:
                yield dict(report)
        state = next(training)
    (job.scratch(trial) / WEIGHTS).write_bytes(safetensors.torch.save(state["weights"]))
    (job.scratch(trial) / HISTORY).write_json(state["history"])
    if job.networks.study.kind == "search":
        model = Model(
            package(config.build(state["weights"]), trial.recipe, job.data, job.facts(trial))
        )
        case = model.files.example_rows(1)
        report["latency_us"] = latency(lambda: model.flux(case), _LATENCY_SECONDS)["median_us"]
    yield report | {"done": True, "state": COMPLETE}


def _in_this_process(
    job: Job, trial: Trial, config: ModelConfig, prepared: Any
) -> Generator[Report]:
    """Train in this process. Yields each epoch's entry, and then the final state."""
    device = torch.device("cuda" if job.placement.gpus else "cpu")
    with on_one_core():
        training = Training(config, trial.recipe, job.data, device, prepared=ray.get(prepared))
        yield from training.epochs(use_ema=True)
    yield training.state()


def _on_ray_train(job: Job, trial: Trial, config: ModelConfig, prepared: Any) -> Generator[Report]:
    """Train on several workers, and yield what `_in_this_process` does.

    Closing the generator ends their run in good order. If Tune killed the run instead, its cores
    would stay reserved.
    """
    entries: SimpleQueue[Report | None] = SimpleQueue()
    placement = job.placement
    scaling = ray.train.ScalingConfig(num_workers=placement.workers, use_gpu=placement.gpus > 0)
    arguments = config, trial.recipe, job.data, scaling, job.scratch(trial) / "checkpoints"
    with local_queue() as stop, ThreadPoolExecutor(1) as pool:
        run = pool.submit(
            train_on_ray,
            *arguments,
            lambda epoch, entry: entries.put(entry),
            prepared=prepared,
            use_ema=True,
            stop=stop,
            retries=0,
        )
        run.add_done_callback(lambda _: entries.put(None))
        try:
            arrivals: Iterator[Any] = iter(entries.get, None)
            yield from arrivals
            yield run.result()
        finally:
            stop.put(True)
