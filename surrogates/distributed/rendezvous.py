"""A Ray Train back end whose workers meet through a file when they share a node.

Torch's own rendezvous listens on every interface and queries DNS, even with Ray on loopback.
"""

import os
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import ray
from ray.train.torch import TorchConfig
from ray.train.torch.config import _TorchBackend
from torch import distributed


def _node() -> tuple[str, str]:
    context = ray.get_runtime_context()
    return context.get_node_id(), context.get_temp_dir()


def _use_rays_interface() -> None:
    """gloo would go by the host's name, which many systems map to loopback."""
    address = ray.util.get_node_ip_address()
    for name, links in psutil.net_if_addrs().items():
        if any(link.address == address for link in links):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)


def _join(file: str, config: TorchConfig, rank: int, workers: int) -> None:
    distributed.init_process_group(
        config.backend,
        store=distributed.FileStore(file, workers),
        rank=rank,
        world_size=workers,
        timeout=timedelta(seconds=config.timeout_s),
    )


class _Backend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        nodes, workers = set(worker_group.execute(_node)), len(worker_group)
        if len(nodes) > 1:
            worker_group.execute(_use_rays_interface)
            super().on_start(worker_group, backend_config)
            return
        file = os.path.join(nodes.pop()[1], f"rendezvous-{uuid.uuid4().hex}")
        start = worker_group.execute_single_async
        ray.get(
            [start(rank, _join, file, backend_config, rank, workers) for rank in range(workers)]
        )


@dataclass
class PrivateTorchConfig(TorchConfig):
    @property
    def backend_cls(self) -> type[_Backend]:
        return _Backend
