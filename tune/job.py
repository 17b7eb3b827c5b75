"""What the trials of a study share."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import Any

import ray
import torch

from psiforge._base.cluster.tasks import map_unordered
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.packaging import checked_fingerprint
from psiforge._src.factory.dataset.manifest import ShardInfo
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.problems.problem import CaseSet
from psiforge._src.surrogates.models import find_architecture
from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.surrogate import ModelConfig
from psiforge._src.surrogates.training.samples import VALIDATION_CASES, SampleSource
from psiforge._src.tune.placement import Placement
from psiforge._src.tune.study import Study, StudyPoint
from psiforge._src.tune.trials import Trial

SCRATCH = "_work"
_MOST_PREPARED_BYTES = 4 << 30  # each training reads any further cases by itself


class Networks:
    """A study's architectures. Refuses a size or a user's class that could not be trained."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.classes: dict[str, type[Architecture]] = {
            name: find_architecture(name) for name in study.architectures
        }
        self.fingerprints = {}
        sizes = [*study.ranges.get("parameters", study.parameters), study.fixed_parameters]
        for name in self.classes:
            for encoding in study.ranges["encoding"]:
                for budget in filter(None, sizes):
                    self.config(name, budget, encoding)
            plain = self.config(name, None, study.ranges["encoding"][0])
            self.fingerprints[name] = checked_fingerprint(plain, study.data.cases)

    @cached_property
    def curves(self) -> dict[str, list[StudyPoint]]:
        return self.study.curves({name: each.budget for name, each in self.classes.items()})

    @property
    def points(self) -> list[StudyPoint]:
        return list(dict.fromkeys(point for curve in self.curves.values() for point in curve))

    def config(
        self, name: str, budget: int | None, encoding: str, data: CaseSet | None = None
    ) -> ModelConfig:
        """For the study's cases, or their dataset, which may know their range better."""
        task, ours = self.study.task, self.study.data
        spec = task.input_spec(data or ours.cases, ours.grid, encoding)
        return ModelConfig.for_budget(self.classes[name], budget, encoding, spec, task)


@dataclass(frozen=True)
class Job:
    """What a running study's trials need: its networks, its data and their share of Ray."""

    networks: Networks
    data: Dataset
    ood: Dataset | None
    folder: Location
    placement: Placement

    def config(self, trial: Trial) -> ModelConfig:
        return self.networks.config(trial.architecture, trial.budget, trial.encoding, self.data)

    def scratch(self, trial: Trial) -> Location:
        """The folder of a trial's weights, until the study is done."""
        return self.folder / SCRATCH / trial.name

    def facts(self, trial: Trial) -> dict[str, Any]:
        """What the card of a trial's model says of its training."""
        return {
            "code": self.networks.fingerprints[trial.architecture],
            "workers": self.placement.workers,
            "device": "cuda" if self.placement.gpus else "cpu",
            "dataset": self.data.identity,
        }

    def prepare(self, encoding: str) -> Any:
        """Read what training needs once, into Ray's object store."""
        study = self.networks.study
        config = self.networks.config(study.architectures[0], None, encoding)
        sampled = config.initial(0).encoding.sampled
        source = SampleSource(self.data, config, sampled, torch.device("cpu"))
        most = min(study.most_cases, _MOST_PREPARED_BYTES // (4 * prod(source.field_shape)))
        wanted = self._first("train", most) + self._first("validation", VALIDATION_CASES)
        read = map_unordered(_of_shard, (source,), wanted)
        return ray.put({(split, shard["file"]): arrays for (split, shard), arrays in read})

    def _first(self, split: str, cases: int) -> list[tuple[str, ShardInfo]]:
        shards = self.data.shards_of(split)
        starts = accumulate((shard["splits"][split] for shard in shards), initial=0)
        return [
            (split, shard) for shard, start in zip(shards, starts, strict=False) if start < cases
        ]


def _of_shard(source: SampleSource, wanted: tuple[str, ShardInfo]) -> Any:
    return source.of_shard(*wanted)
