"""What GPU runtimes share: pinned buffers, and one CUDA graph from the host and back."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from psiforge._base.arrays import Flags, Floats
from psiforge._base.errors import InputError
from psiforge._src.deploy.runtimes.runtime import Runtime, UnavailableError
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.training.replay import WARM_UP_CALLS, record

CHUNK = 32  # with more, copying the fields to the host takes nearly all the time

Launch = Callable[[], tuple[Tensor, Tensor]]  # queues work, and returns where its results will be


def require_gpu(runtime: str) -> None:
    if not torch.cuda.is_available():
        raise UnavailableError(
            f"The runtime {runtime} needs an NVIDIA GPU, and torch {torch.__version__} sees none. "
            "To run this model on the CPU, load it with runtime='onnx'."
        )


def check_rows(rows: object, width: int, device: torch.device) -> None:
    """Refuse all but a float32 tensor on that device, with one or more rows of that width."""
    if isinstance(rows, Tensor):
        right_kind = (rows.dtype, rows.device, rows.layout) == (
            torch.float32,
            device,
            torch.strided,
        )
        if right_kind and rows.shape[1:] == (width,) and len(rows):
            return
        found = f"{rows.dtype} of shape {tuple(rows.shape)} on {rows.device}"
    else:
        found = f"a {type(rows).__name__}"
    raise InputError(
        f"rows is {found}. It must be a dense float32 tensor of shape (n, {width}) on {device}, "
        f"such as torch.tensor(model.inputs(cases), device='{device}')."
    )


def recorded(work: Callable[[], object]) -> Callable[[], None]:
    """A function that does the same work on the GPU, in one launch, and waits for it."""
    for _ in range(WARM_UP_CALLS):
        work()
    graph = record(work)

    def replay() -> None:  # it also keeps `work` alive, and so the buffers that the graph uses
        (graph.replay if graph else work)()
        torch.cuda.current_stream().synchronize()

    return replay


class CudaRuntime(Runtime):
    def __init__(self, spec: InputSpec) -> None:
        super().__init__(spec, CHUNK)
        self.device, self._lock = torch.cuda.get_device_name(), threading.Lock()
        self._gpu = torch.device("cuda", torch.cuda.current_device())
        self._round_trip = cache(self._record_round_trip)

    def bind(self, rows: Tensor) -> Launch:
        """The model, as a function of whatever this buffer on the GPU holds at each launch.

        `rows` is float32, with a column for each of the model's inputs. The launch keeps it alive.
        """
        check_rows(rows, len(self.spec.inputs), self._gpu)
        return self._bind(rows)

    @abstractmethod
    def _bind(self, rows: Tensor) -> Launch:
        """As `bind`, for a tensor of the right type, shape and device."""

    def results(self, rows: Floats, out: Floats | None = None) -> Sequence[np.ndarray]:
        with self._lock:  # all calls share the buffers
            return super().results(rows, out)

    def _run(self, rows: Floats) -> tuple[Floats, Flags]:
        count = len(rows)
        given, replay, psi, in_range = self._round_trip(1 if count == 1 else CHUNK)
        given[:count] = rows
        replay()
        return psi[:count], in_range[:count]

    def _record_round_trip(self, size: int) -> tuple[Floats, Callable[[], None], Floats, Flags]:
        given = torch.ones(size, len(self.spec.inputs)).pin_memory()
        psi = torch.empty(size, *self.spec.grid).pin_memory()
        in_range = torch.empty(size, dtype=torch.bool).pin_memory()
        rows = given.to(self._gpu)
        launch = self.bind(rows)

        def there_and_back() -> None:
            rows.copy_(given, non_blocking=True)
            for on_host, on_device in zip((psi, in_range), launch(), strict=True):
                on_host.copy_(on_device, non_blocking=True)

        return given.numpy(), recorded(there_and_back), psi.numpy(), in_range.numpy()
