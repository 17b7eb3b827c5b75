"""A Ray Train back end whose workers meet through a file when they share a node.

Torch's own rendezvous listens on every interface and queries DNS, even with Ray on loopback.
Ray Train's controller loads this module, and starts seconds sooner for not importing torch.
"""

import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import ray
from ray.train.backend import Backend, BackendConfig
from ray.train.v2._internal.util import TrainingFramework

_TIMEOUT_SECONDS = 1800  # of an exchange between workers
_LEAVING_SECONDS = 30


def _node() -> tuple[str, str]:
    context = ray.get_runtime_context()
    return context.get_node_id(), context.get_temp_dir()


def _use_rays_interface() -> None:
    """gloo would go by the host's name, which many systems map to loopback."""
    address = ray.util.get_node_ip_address()
    for name, links in psutil.net_if_addrs().items():
        if any(link.address == address for link in links):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)


def _join(file: str, backend: str, rank: int, workers: int) -> None:
    from torch import distributed

    distributed.init_process_group(
        backend,
        store=distributed.FileStore(file, workers),
        rank=rank,
        world_size=workers,
        timeout=timedelta(seconds=_TIMEOUT_SECONDS),
    )


def _leave() -> None:
    from torch import distributed

    if distributed.is_initialized():
        distributed.destroy_process_group()


class _Backend(Backend):
    share_cuda_visible_devices = True  # NCCL must see all the GPUs of its node

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        nodes, workers = set(worker_group.execute(_node)), len(worker_group)
        backend = backend_config.backend
        if len(nodes) > 1:
            from ray.train.torch import TorchConfig

            worker_group.execute(_use_rays_interface)
            config = TorchConfig(backend, timeout_s=_TIMEOUT_SECONDS)
            config.backend_cls().on_start(worker_group, config)
            return
        file = os.path.join(nodes.pop()[1], f"rendezvous-{uuid.uuid4().hex}")
        start = worker_group.execute_single_async
        ray.get([start(rank, _join, file, backend, rank, workers) for rank in range(workers)])

    def on_shutdown(self, worker_group: Any, backend_config: Any) -> None:
        with suppress(ray.exceptions.GetTimeoutError):  # a worker may be waiting for a dead one
            ray.get(worker_group.execute_async(_leave), timeout=_LEAVING_SECONDS)


@dataclass
class PrivateTorchConfig(BackendConfig):
    """Stands in for TorchConfig, whose module imports torch."""

    backend: str | None = None  # TorchTrainer chooses gloo or nccl

    @property
    def backend_cls(self) -> type[_Backend]:
        return _Backend

    @property
    def train_func_context(self) -> Any:
        from ray.train.torch import TorchConfig

        return TorchConfig().train_func_context

    @property
    def framework(self) -> TrainingFramework:
        return TrainingFramework.TORCH
