"""A Ray Train back end whose rendezvous listens on its node's address alone.

Torch's own listens on every interface, even when Ray is confined to loopback.
"""

import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
from ray.train.backend import Backend
from ray.train.torch import TorchConfig
from torch import distributed

_servers: list[distributed.TCPStore] = []  # keeps rank 0's alive


def _serve() -> tuple[str, int]:
    host = ray.util.get_node_ip_address()
    listener = socket.create_server((host, 0), family=socket.getaddrinfo(host, 0)[0][0])
    port = listener.getsockname()[1]
    _servers.append(
        distributed.TCPStore(
            host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
        )
    )
    return host, port


def _join(address: tuple[str, int], backend: str, rank: int, workers: int, seconds: int) -> None:
    timeout = timedelta(seconds=seconds)
    store = distributed.TCPStore(*address, timeout=timeout)
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=workers, timeout=timeout
    )


class _Backend(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see the node's other GPUs

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        address, workers = worker_group.execute_single(0, _serve), len(worker_group)
        backend, seconds = backend_config.backend, backend_config.timeout_s
        ray.get(
            [
                worker_group.execute_single_async(
                    rank, _join, address, backend, rank, workers, seconds
                )
                for rank in range(workers)
            ]
        )


@dataclass
class PrivateTorchConfig(TorchConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _Backend
