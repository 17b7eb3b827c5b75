"""psiforge tune. Torch and Ray take seconds to import, so a bad file is refused before they are."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from psiforge._base.cluster.autoscaling import available, grow_to
from psiforge._base.cluster.connection import is_ray_client, ray_cluster
from psiforge._base.cluster.tasks import require_seen, require_shared
from psiforge._base.errors import InputError
from psiforge._base.storage.folders import claimed
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import output_folder
from psiforge._src.factory.dataset.manifest import MANIFEST
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.models import registered_name
from psiforge._src.tune.placement import Placement, Request
from psiforge._src.tune.study import Study
from psiforge.workflows.generate import generate_planned

if TYPE_CHECKING:
    from psiforge._src.surrogates.models.architecture import Architecture
    from psiforge._src.tune.job import Job, Networks


def tune(
    study: PathLike,
    out: PathLike | None = None,
    *,
    architectures: "Sequence[str | type[Architecture]] | None" = None,
    data: PathLike | Dataset | None = None,
    ood: PathLike | Dataset | None = None,
    trials: int | None = None,
    samples: int | None = None,
    seeds: int | None = None,
    workers: int | None = None,
    gpus: float | None = None,
) -> dict[str, Any]:
    """Run a study: data-scaling, model-scaling, search, quick or a TOML file.

    The other arguments replace the study's keys of their names. The same call after an
    interruption continues, and repeats no finished trial.
    """
    started = time.perf_counter()
    plan = Study.load(
        study,
        architectures=architectures,
        data=data and Dataset.open(data),
        ood=ood and Dataset.open(ood),
        trials=trials,
        samples=samples,
        seeds=seeds,
        workers=workers,
        gpus=gpus,
    )
    return _run(plan, out) | {"seconds": time.perf_counter() - started}


def _run(study: Study, out: PathLike | Location | None) -> dict[str, Any]:
    from psiforge._src.tune.job import Networks
    from psiforge._src.tune.runner import run_study

    networks = Networks(study)
    plan = study.to_dict() | {"code": networks.fingerprints}
    folder = output_folder(out, "studies", study.name, plan)
    with claimed(folder, plan):
        return run_study(networks, folder, _job(networks, folder))


@contextmanager
def _job(networks: "Networks", folder: Location) -> Iterator["Job"]:
    """The cluster and the data, which a finished study does without."""
    from psiforge._src.deploy.registry.permissions import check_registration
    from psiforge._src.surrogates.distributed.trainer import send_with_tasks
    from psiforge._src.tune.job import Job

    study = networks.study
    if is_ray_client():  # Tune would move to the head, away from our table and dashboards
        raise InputError(
            "A study cannot run through a ray:// address. Submit it as a job, with "
            "`ray job submit -- psiforge tune ...`, or run it on a node with RAY_ADDRESS=HEAD:6379."
        )
    check_registration(map(registered_name, study.architectures))
    with ray_cluster(dashboard=True):
        placement = _placement(study.request)
        require_shared(folder)
        data, ood = (
            source.dataset
            if isinstance(source.dataset, Dataset)
            else generate_planned(source.dataset, source.name)
            for source in (study.data, study.ood)
        )
        for dataset in (data, ood):
            dataset.check_sizes()
            require_seen(dataset.folder / MANIFEST)
        for architecture in networks.classes.values():
            send_with_tasks(architecture.__module__)
        yield Job(networks, data, ood, folder, placement)


def _placement(request: Request) -> Placement:
    from psiforge._src.surrogates.distributed.hardware import usable_gpus

    gpus = 0 if request.gpus == 0 else usable_gpus(request.workers)
    return request.placed(available("CPU") if gpus else grow_to("CPU", request.workers), gpus)
