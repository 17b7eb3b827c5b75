"""What each trial gets of the cluster, and how many run at once."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

from psiforge._base.cluster.autoscaling import available, has_autoscaler
from psiforge._base.errors import InputError

_RECOUNT_SECONDS = 1


@dataclass(frozen=True)
class Placement:
    """What each trial gets."""

    workers: int  # with more than one, a trial is a Ray Train run
    gpus: float  # of a trial

    @property
    def bundle(self) -> dict[str, float]:
        """The resources that Tune reserves for a trial."""
        # Such a trial only waits for its workers. If it held a core, two cores would deadlock.
        if self.workers > 1:
            return {"CPU": 0, "memory": 2**20}
        return {"CPU": 1, "GPU": self.gpus}

    def slots(self, cores: int, gpus: int) -> int:
        """How many trials run at once on a cluster of that size."""
        if self.gpus > 1:
            return gpus // self.workers
        shares = gpus * int(1 / self.gpus) if self.gpus else cores  # a share can't span two GPUs
        return min(cores // self.workers, shares)


class ClusterSlots:
    """Call it for the number of trials to give the cluster, which follows the cluster's size."""

    def __init__(self, placement: Placement) -> None:
        self._placement, self._scales = placement, has_autoscaler()
        self._counted, self._slots = -math.inf, 1

    def __call__(self) -> int:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            fitting = self._placement.slots(available("CPU"), available("GPU"))
            # An autoscaler adds nodes only for trials that wait.
            waiting = 1 + fitting // 4 if self._scales else 0
            self._counted, self._slots = time.monotonic(), max(fitting + waiting, 1)
        return self._slots


class TrialResources:
    """The workers and GPUs that a study asks for each trial. None leaves it to the cluster."""

    def __init__(self, workers: int | None, gpus: float | None) -> None:
        self.gpus, self.workers = gpus, workers or max(int(gpus or 0), 1)
        if gpus and max(gpus, self.workers) > 1 and gpus != self.workers:
            raise InputError(
                f"gpus = {gpus:g} does not fit workers = {workers}. Several workers take a GPU "
                "each, so give only one of the two."
            )

    def placed(self, cores: int, gpus: int) -> Placement:
        """Fit them to a cluster of that size. Ray would wait for ever for more than it has."""
        wanted = self.gpus if self.gpus is not None else self.workers if gpus else 0
        needs: Mapping[str, tuple[float, int]] = {
            "GPUs": (wanted, gpus),
            "CPUs": (0 if wanted > 1 else self.workers, cores),
        }
        for kind, (needed, most) in needs.items():
            if needed > most:
                key = f"gpus = {self.gpus:g}" if self.gpus else f"workers = {self.workers}"
                raise InputError(
                    f"{key} needs more {kind} than the {most} that Ray has. Ask for fewer."
                )
        return Placement(self.workers, wanted)
