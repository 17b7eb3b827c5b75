"""CUDA graphs. Our kernels are so small that launching them takes longer than running them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

WARM_UP_CALLS = 3  # in which libraries choose their kernels and allocate, as no recording may


def record(work: Callable[[], object]) -> torch.cuda.CUDAGraph | None:
    """The kernels that `work` launches, or None if it can't be recorded."""
    graph = torch.cuda.CUDAGraph()
    try:
        # The outer context restores the stream, which a failed recording does not.
        with (
            torch.cuda.stream(torch.cuda.current_stream()),
            torch.cuda.graph(graph, capture_error_mode="thread_local"),
        ):
            work()
    except RuntimeError:  # a user's network may wait for the host
        return None
    return graph


class Replayed:
    """A function of tensors that, on a GPU, is soon recorded and from then on replayed.

    Its arguments must keep their shapes, and any other tensor that it uses must stay where it is.
    Each call overwrites the last one's results. A function that can't be recorded is just called.
    """

    def __init__(self, function: Callable[..., Sequence[Tensor]]) -> None:
        self._function, self._calls = function, 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *arguments: Tensor) -> Sequence[Tensor]:
        self._calls += 1
        if arguments[0].is_cuda and self._calls == WARM_UP_CALLS + 1:
            self._arguments = [argument.clone() for argument in arguments]
            self._graph = record(self._call_on_copies)
        if self._graph is None:
            return self._function(*arguments)
        torch._foreach_copy_(self._arguments, list(arguments))
        self._graph.replay()
        return self._results

    def _call_on_copies(self) -> None:
        self._results = self._function(*self._arguments)
