"""Clusters that add nodes on demand.

Ray does not say how far a cluster can grow. So we ask for what we need, and watch the autoscaler's
reports until the cluster has it, or no more nodes are on their way.
"""

import json
import re
from typing import NamedTuple

from psiforge._base.cluster.connection import is_ray_client
from psiforge._base.progress import announce
from psiforge._base.waiting import wait_until

_POLL_SECONDS = 0.2
_FIRST_REPORT_SECONDS = 30
_IDLE_REPORTS = 3  # the first two after a request may have been made before it was seen
_FIXED_NODE_TYPE = re.compile(r"node_[0-9a-f]{56}")  # of a node that no autoscaler has started


class _Report(NamedTuple):
    """What Ray's monitor last reported. A cluster of a fixed size has a monitor too."""

    version: float
    scales: bool
    is_adding: bool
    refused: str = ""  # holds the ids of the placement groups that it cannot make room for


def available(resource: str) -> int:
    """How many CPUs or GPUs the cluster has now, busy or not."""
    import ray

    return int(ray.cluster_resources().get(resource, 0))


def has_autoscaler() -> bool:
    """Whether the cluster adds nodes when work waits for them."""
    if not available("CPU") and not available("GPU"):  # A new head may not have reported yet.
        wait_until(_latest_report, _POLL_SECONDS, _FIRST_REPORT_SECONDS)
    report = _latest_report()
    return bool(report and report.scales)


def grow_to(resource: str, count: int) -> int:
    """Wait for an autoscaler to bring the cluster to so many CPUs or GPUs, if it can.

    Returns how many the cluster then has.
    """
    import ray

    if available(resource) < count and has_autoscaler():
        announce(f"Asking the cluster's autoscaler for {count:,} {resource}{'s' * (count > 1)}.")
        demand = ray.util.placement_group([{resource: 1}] * count)
        try:
            _await_nodes(resource, count, demand.id.hex())
        finally:
            ray.util.remove_placement_group(demand)
    return available(resource)


def _await_nodes(resource: str, count: int, demand: str) -> None:
    """Wait until the cluster has grown, or its autoscaler refuses the demand or stays idle."""
    idle: set[float] = set()

    def is_settled() -> bool:
        nonlocal idle
        if available(resource) >= count or not (report := _latest_report()):
            return True
        idle = set() if report.is_adding else idle | {report.version}
        return demand in report.refused or len(idle) > _IDLE_REPORTS

    wait_until(is_settled, _POLL_SECONDS)


def _latest_report() -> _Report | None:
    import ray

    if is_ray_client():  # A client cannot reach the cluster's records itself.
        return ray.get(ray.remote(num_cpus=0)(_read_report).remote())
    return _read_report()


def _read_report() -> _Report | None:
    """Ask both of Ray's autoscalers. KubeRay and `ray up` run the second, `ray start` the first."""
    return _report_of_second() or _report_of_first()


def _report_of_first() -> _Report | None:
    from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
    from ray.experimental.internal_kv import _internal_kv_get

    status = json.loads(_internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}")
    if not (nodes := status.get("autoscaler_report")):
        return None
    types = nodes["node_type_mapping"].values()
    return _Report(
        status["time"],
        scales=not all(map(_FIXED_NODE_TYPE.fullmatch, types)),
        is_adding=bool(nodes["pending_launches"] or nodes["pending_nodes"])
        or len(types) > sum(nodes["active_nodes"].values()),
    )


def _report_of_second() -> _Report | None:
    from ray.core.generated import autoscaler_pb2
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    encoded = internal_kv_get_gcs_client().get_cluster_status()
    status = autoscaler_pb2.GetClusterStatusReply.FromString(encoded)  # type: ignore[attr-defined]
    state = status.autoscaling_state
    if not state.last_seen_cluster_resource_state_version:
        return None
    return _Report(
        state.last_seen_cluster_resource_state_version,
        scales=any(node.instance_id for node in status.cluster_resource_state.node_states),
        is_adding=bool(state.pending_instance_requests or state.pending_instances),
        refused=" ".join(each.details for each in state.infeasible_gang_resource_requests),
    )
