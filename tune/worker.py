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
from psiforge._src.surrogates.training.history import last_epoch
from psiforge._src.surrogates.training.loop import Customisation, Training
from psiforge._src.tune.job import Job
from psiforge._src.tune.rounds import has_settled
from psiforge._src.tune.trials import COMPLETE, DIVERGED, FAILED, INTERRUPTED, OUT_OF_MEMORY, Trial

HISTORY = "history.json"

Report = dict[str, Any]

_REPORTS, _MOST_ENTRIES = 16, 64  # how often a round reports and validates, however long it is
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
    config = job.config(trial)
    run = _TrialRun(job, trial, config, prepared[trial.encoding])
    yield from run.reports()
    (job.scratch(trial) / WEIGHTS).write_bytes(safetensors.torch.save(run.weights))
    (job.scratch(trial) / HISTORY).write_json(run.best_history)
    report = run.report | {"validation_error": min(run.errors)}
    if trial.rounds > 1:
        report["settled"] = has_settled(run.errors)
    if job.networks.study.kind == "search":
        recipe = trial.recipe(last_epoch(run.best_history))
        model = Model(package(config.build(run.weights), recipe, job.data, job.facts(trial)))
        case = model.files.example_rows(1)
        report["latency_us"] = latency(lambda: model.flux(case), _LATENCY_SECONDS)["median_us"]
    yield report | {"done": True, "state": COMPLETE}


class _TrialRun:
    """A trial's rounds of training. It keeps the weights and the history of the best one."""

    def __init__(self, job: Job, trial: Trial, config: ModelConfig, prepared: Any) -> None:
        self._job, self._trial, self._config, self._prepared = job, trial, config, prepared
        self._history: list[dict[str, float]] = []
        self.best_history: list[dict[str, float]] = []
        self.weights: dict[str, torch.Tensor] = {}
        self.errors: list[float] = []  # after each round
        self.report: Report = {"parameters": parameter_count(config.initial(0))}

    def reports(self) -> Generator[Report]:
        """Train, and yield all reports but the last, which is left in `report`."""
        for epochs in self._trial.round_epochs:
            if self.errors:
                yield dict(self.report)
            weights = yield from self._round(epochs)
            self.errors.append(self.report["validation_error"])
            if self.errors[-1] == min(self.errors):
                self.weights, self.best_history = weights, list(self._history)
            if has_settled(self.errors):
                return

    def _round(self, epochs: int) -> Generator[Report, None, dict[str, torch.Tensor]]:
        """Yields the reports within a round, and returns its weights."""
        stride, before = math.ceil(epochs / _MOST_ENTRIES), self.report.get("epoch", 0)
        entries = math.ceil(epochs / stride)
        checks = {math.ceil(entries * step / _REPORTS) for step in range(1, _REPORTS + 1)}
        custom = Customisation(self.weights, epochs_per_entry=stride)
        train = _on_ray_train if self._job.placement.workers > 1 else _in_this_process
        training = train(self._job, self._trial, self._config, epochs, custom, self._prepared)
        with closing(training):
            for number in range(1, entries + 1):
                self._note(next(training), before + min(number * stride, epochs))
                if number in checks and number < entries:
                    yield dict(self.report)
            return next(training)["weights"]

    def _note(self, entry: dict[str, float], epoch: int) -> None:
        is_next = epoch == len(self._history) + 1
        self._history.append(entry if is_next else entry | {"epoch": epoch})
        error = entry["validation_error"]
        self.report |= {"epoch": epoch, "validation_error": error, "latest_error": error}
        self.report["training_seconds"] = sum(each["seconds"] for each in self._history)


def _in_this_process(
    job: Job, trial: Trial, config: ModelConfig, epochs: int, custom: Customisation, prepared: Any
) -> Generator[Report]:
    """Train in this process. Yields each entry of the history, and then the final state."""
    device = torch.device("cuda" if job.placement.gpus else "cpu")
    arguments = config, trial.recipe(epochs), job.data, device
    with on_one_core():
        training = Training(*arguments, prepared=ray.get(prepared), custom=custom, partitions=1)
        yield from training.epochs(use_ema=True)
    yield training.state()


def _on_ray_train(
    job: Job, trial: Trial, config: ModelConfig, epochs: int, custom: Customisation, prepared: Any
) -> Generator[Report]:
    """Train on several workers, and yield what `_in_this_process` does.

    Closing the generator ends their run in good order. If Tune killed the run instead, its cores
    would stay reserved.
    """
    entries: SimpleQueue[Report | None] = SimpleQueue()
    placement = job.placement
    scaling = ray.train.ScalingConfig(num_workers=placement.workers, use_gpu=placement.gpus > 0)
    checkpoints = job.scratch(trial) / f"checkpoints-{epochs}"  # each round has its own length
    arguments = config, trial.recipe(epochs), job.data, scaling, checkpoints
    with local_queue() as stop, ThreadPoolExecutor(1) as pool:
        run = pool.submit(
            train_on_ray,
            *arguments,
            lambda epoch, entry: entries.put(entry),
            prepared=prepared,
            use_ema=True,
            stop=stop,
            retries=0,
            custom=custom,
        )
        run.add_done_callback(lambda _: entries.put(None))
        try:
            arrivals: Iterator[Any] = iter(entries.get, None)
            yield from arrivals
            yield run.result()
        finally:
            stop.put(True)
