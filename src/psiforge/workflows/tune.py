"""psiforge tune. Torch and Ray take seconds to import, so a bad file is refused before they are."""

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from psiforge._base.cluster.autoscaling import available, grow_to
from psiforge._base.cluster.connection import is_ray_client, ray_cluster
from psiforge._base.cluster.tasks import require_seen, require_shared
from psiforge._base.errors import InputError
from psiforge._base.storage.folders import PLAN, claimed, plan_identity
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import output_folder
from psiforge._src.deploy.registry.names import PAPERS_SPACE, default_name
from psiforge._src.factory.dataset.manifest import MANIFEST
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.models import registered_name
from psiforge._src.tune.data import StudyData
from psiforge._src.tune.placement import Placement, TrialResources
from psiforge._src.tune.report.result import TuneResult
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
    task: str | None = None,
) -> TuneResult:
    """Run a scaling study or a search, with Ray Tune and Optuna, and register its winners.

    The arguments after `out` replace the study's keys of their names. The same call after an
    interruption continues, and repeats no finished trial.

    Args:
        study: A preset (quick, data-scaling, model-scaling or search), or a TOML file.
        out: The study's folder. By default it is in the workspace.
        architectures: The networks to tune, as `train` takes them.
        data: A dataset or its folder, to train, validate and test on.
        ood: A second dataset to test the winners on, outside the range of `data`. By default a
            study of the paper's iid space has the paper's ood set, and any other study has none.
        trials: How many trials each point gets.
        samples: The length of a trial, or of its first round, as its cases times its epochs.
        seeds: How often each point is tuned anew.
        workers: The workers of a trial. With several it is a Ray Train run.
        gpus: The GPUs of a trial: 0, a share of one, or one for each worker.
        task: What the networks are to do, as `train` takes it.

    Returns:
        The `winners` with their errors, the `power_laws` through them, and the paths of the
        `report` and of the `table` of trials.

    Raises:
        InputError: If a setting is not allowed, or the folder holds other work.
        TrainingError: If no trial completes.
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
        task=task,
    )
    return TuneResult.of(_run(plan, out) | {"seconds": time.perf_counter() - started})


def _run(study: Study, out: PathLike | Location | None) -> dict[str, Any]:
    from psiforge._src.tune.job import Networks
    from psiforge._src.tune.runner import run_study

    networks = Networks(study)
    plan = study.to_dict() | {"code": networks.fingerprints}
    if (ood := study.omitted_ood) and _was_started(out, study.name, plan | {"ood": ood.plan}):
        # Release 0.1.0 gave every study the paper's ood set. One that it started keeps that set.
        return _run(copy.replace(study, ood=ood, omitted_ood=None), out)
    folder = output_folder(out, "studies", study.name, plan)
    with claimed(folder, plan):
        return run_study(networks, folder, _job(networks, folder))


def _was_started(out: PathLike | Location | None, name: str, plan: dict[str, Any]) -> bool:
    file = output_folder(out, "studies", name, plan) / PLAN
    return file.is_file() and plan_identity(file.read_json()) == plan_identity(plan)


@contextmanager
def _job(networks: "Networks", folder: Location) -> Iterator["Job"]:
    """Start the cluster and get the data. A finished study needs neither."""
    from psiforge._src.deploy.registry.permissions import check_registration
    from psiforge._src.surrogates.distributed.trainer import send_with_tasks
    from psiforge._src.tune.job import Job

    study = networks.study
    if is_ray_client():  # Tune would move to the head, away from our table and dashboards
        raise InputError(
            "A study cannot run through a ray:// address. Submit it as a job, with "
            "`ray job submit -- psiforge tune ...`, or run it on a node with RAY_ADDRESS=HEAD:6379."
        )
    # The names of other data's models are known, and checked, once those data exist.
    is_papers = study.data.preset == PAPERS_SPACE
    check_registration(map(registered_name, study.architectures) if is_papers else ())
    with ray_cluster(dashboard=True):
        placement = _placement(study.resources)
        require_shared(folder)
        data, ood = _dataset(study.data), _dataset(study.ood) if study.ood else None
        if not is_papers:
            names, task = study.architectures, study.task.name
            check_registration([default_name(each, data.identity, task) for each in names])
        for architecture in networks.classes.values():
            send_with_tasks(architecture.__module__)
        yield Job(networks, data, ood, folder, placement)


def _dataset(data: StudyData) -> Dataset:
    """The dataset, generated if need be, once it is known that every node can read it."""
    dataset = data.dataset
    if not isinstance(dataset, Dataset):
        dataset = generate_planned(dataset, data.name)
    dataset.check_sizes()
    require_seen(dataset.folder / MANIFEST)
    return dataset


def _placement(asked: TrialResources) -> Placement:
    from psiforge._src.surrogates.distributed.hardware import usable_gpus

    gpus = 0 if asked.gpus == 0 else usable_gpus(asked.workers)
    return asked.placed(available("CPU") if gpus else grow_to("CPU", asked.workers), gpus)
