"""The training loop on Ray Train: NCCL with a worker a GPU, or gloo with a worker a core."""

import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ray
import ray.cloudpickle
import ray.train
from ray.train.torch import TorchTrainer
from ray.train.v2._internal.callbacks import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError
from ray.train.v2.api.config import FailureConfig
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from psiforge._base.cluster.autoscaling import grow_to
from psiforge._base.cluster.connection import job_ends_with_command, last_line
from psiforge._base.errors import InputError, ServiceError, TrainingError
from psiforge._base.processes.privacy import environment
from psiforge._base.processes.signals import keeping_handler
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.distributed.hardware import usable_gpus
from psiforge._src.surrogates.distributed.rendezvous import PrivateTorchConfig
from psiforge._src.surrogates.distributed.worker import TrainingJob, work
from psiforge._src.surrogates.models.surrogate import ModelConfig
from psiforge._src.surrogates.training.checkpoint import load_state
from psiforge._src.surrogates.training.history import last_epoch
from psiforge._src.surrogates.training.loop import Customisation
from psiforge._src.surrogates.training.recipe import Recipe

Watch = Callable[[int, dict[str, float]], object]  # takes an epoch and its entry

CHECKPOINT = "state.safetensors"

_INSTALLED = ("psiforge", "torch")
_CPU_WORKERS = 2  # by default; with more, the optimiser's step, which is not shared out, dominates
_SETTINGS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",  # or the end of a run would wait 2 s for a poll
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # one more process, whose news we don't use
}


class _Trainer(TorchTrainer):
    """Leaves out two processes that take seconds to start.

    One serves Ray Data, and our workers read their own data. The other frees the cores of a
    controller that has died, which is needed only in a job that then goes on.
    """

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]
        unused = DatasetsCallback, *[PlacementGroupCleanerCallback] * job_ends_with_command()
        return [each for each in callbacks if not isinstance(each, unused)]


def choose_workers(workers: int | None) -> ray.train.ScalingConfig:
    """Refuses more workers than the cluster has room for, since Ray would wait for ever."""
    gpus = usable_gpus(workers or 1)
    kind, available = ("GPU", gpus) if gpus else ("CPU", grow_to("CPU", workers or _CPU_WORKERS))
    workers = workers or gpus or max(min(available, _CPU_WORKERS), 1)
    if workers > available:
        raise InputError(
            f"workers = {workers} needs as many {kind}s, and Ray has {available}. Ask for fewer."
        )
    return ray.train.ScalingConfig(num_workers=workers, use_gpu=gpus > 0)


def send_with_tasks(module: str) -> None:
    """Let a user's package travel with the job, so that workers need not have it installed."""
    package = module.partition(".")[0]
    if package in sys.modules and package not in (*_INSTALLED, *sys.stdlib_module_names):
        ray.cloudpickle.register_pickle_by_value(sys.modules[package])


def train_on_ray(
    config: ModelConfig,
    recipe: Recipe,
    dataset: Dataset,
    scaling: ray.train.ScalingConfig,
    checkpoints: Location,
    watch: Watch = lambda epoch, entry: None,
    *,
    checkpoint_seconds: float = 30,
    prepared: Any = None,
    use_ema: bool = False,
    stop: Queue | None = None,
    retries: int = 2,
    custom: Customisation | None = None,
) -> dict[str, Any]:
    """Train, or go on from the checkpoint in that folder. Returns Training.state().

    Workers that die are replaced, until that has failed so many more times without progress.
    Anything that is put into `stop` ends the run after its epoch.
    """
    file = checkpoints / CHECKPOINT
    if file.is_file():
        state = load_state(file)
        announce(f"Going on from the checkpoint after epoch {last_epoch(state['history']):,}.")
        if last_epoch(state["history"]) == recipe.epochs:
            return state
    job = TrainingJob(
        config, recipe, dataset, file, checkpoint_seconds, prepared, use_ema, stop, custom
    )
    failures, saved = 0, None
    while error := _attempt(job, scaling, watch):
        if isinstance(getattr(error, "controller_failure", None), WorkerGroupStartupTimeoutError):
            announce(f"Waiting for room on the cluster for {scaling.num_workers} workers.")
            continue
        causes = list(getattr(error, "worker_failures", {0: error}).values())
        for cause in causes:
            if isinstance(cause, InputError | TrainingError | ServiceError):
                raise cause from None  # it would only happen again
        before, saved = saved, file.info().mtime_ns
        failures = 1 if saved != before else failures + 1
        if failures > retries:
            raise ChildProcessError(f"A training worker failed: {last_line(causes[0])}") from error
        announce("A training worker failed. New ones go on from the last checkpoint.")
    return load_state(file)


def _attempt(job: TrainingJob, scaling: ray.train.ScalingConfig, watch: Watch) -> Exception | None:
    """Ray's own retries and checkpoints are not used: it would repeat a user's error, and a kill
    or a full disk can leave its list of checkpoints half-written.

    Nor does Ray get the user's store, where it would create every folder from the bucket down.
    """
    with (
        tempfile.TemporaryDirectory(prefix="pf-train-") as unused,
        environment(_SETTINGS),
        _watched(watch) as progress,
        keeping_handler(signal.SIGINT),
    ):
        no_retries = FailureConfig(controller_failure_limit=0)
        trainer = _Trainer(
            lambda: work(job, progress),  # the controller would unpickle a train_loop_config
            torch_config=PrivateTorchConfig(),  # type: ignore[arg-type]
            scaling_config=scaling,
            run_config=ray.train.RunConfig("run", unused, failure_config=no_retries),
        )
        try:
            trainer.fit()
        except SystemExit:  # Ray Train's answer to Ctrl-C, as if all had gone well
            raise KeyboardInterrupt from None
        except ray.train.TrainingFailedError as error:
            return error
    return None


@contextmanager
def local_queue() -> Iterator[Queue]:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    queue = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})  # others may be lost
    try:
        yield queue
    finally:
        queue.shutdown()


@contextmanager
def _watched(watch: Watch) -> Iterator[Queue]:
    def relay(progress: Queue) -> None:
        while message := progress.get():
            watch(*message)

    with local_queue() as progress:
        (thread := threading.Thread(target=relay, args=[progress], daemon=True)).start()
        try:
            yield progress
        finally:
            progress.put(None)
            thread.join()
