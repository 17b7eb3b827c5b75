"""Whether the cluster's GPUs can train, which only the nodes that have them can tell."""

import torch

from psiforge._base.cluster.autoscaling import grow_to
from psiforge._base.cluster.tasks import on_gpu_nodes
from psiforge._base.progress import announce

_IN_USE = ("out of memory", "busy or unavailable")  # in torch's messages, of a GPU that works


def usable_gpus(wanted: int = 1) -> int:
    """How many GPUs the cluster has, once an autoscaler has been asked for so many.

    If torch cannot use those of some node, this says why in one line, and returns 0.
    """
    gpus = grow_to("GPU", wanted)
    for node, problem in on_gpu_nodes(_problem_with_gpu):
        if problem:
            announce(f"Only CPUs can train, since torch cannot use the GPU of {node}: {problem}")
            return 0
    return gpus


def _problem_with_gpu() -> str | None:
    """Only a kernel that runs shows that the build of torch, the driver and the card all fit."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except (AssertionError, RuntimeError) as error:  # the first is from a build without CUDA
        cause = str(error).strip().partition("\n")[0]
        return None if any(sign in cause for sign in _IN_USE) else cause
    return None
