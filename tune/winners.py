"""Making a study's winners into registered models. No other part of it reads a test split."""

from operator import attrgetter

import safetensors.torch
import torch

from psiforge._base.cluster.tasks import map_unordered
from psiforge._base.progress import progress_bar
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.files import CARD, WEIGHTS, ModelFiles
from psiforge._src.deploy.format.packaging import scored_model
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.registry.versions import register
from psiforge._src.surrogates.training.history import last_epoch
from psiforge._src.tune.job import Job
from psiforge._src.tune.loggers.mlflow import MlflowRuns
from psiforge._src.tune.trials import COMPLETE, Trial, TrialStore
from psiforge._src.tune.worker import HISTORY

_SCORES = {"iid": "test", "ood": "ood"}  # the table's name for each of the card's splits


def best_trials(trials: list[Trial], objectives: list[str]) -> list[Trial]:
    """The complete trials that no other beats in every objective, and of equal ones the first.

    That is one trial for a single objective, and the Pareto front for two.
    """
    scores = attrgetter(*objectives, "number")
    front: list[Trial] = []
    for trial in sorted((each for each in trials if each.state == COMPLETE), key=scores):
        if not front or getattr(trial, objectives[-1]) < getattr(front[-1], objectives[-1]):
            front.append(trial)
    return front


def winner_folder(folder: Location, trial: Trial) -> Location:
    return folder / "winners" / trial.name


def register_best(
    job: Job, winners: list[Trial], trial_store: TrialStore, runs: MlflowRuns
) -> None:
    """Export, score and register the winners. One whose card exists is not scored again."""
    with progress_bar("Scoring the winners", len(winners), "models") as bar:
        largest_first = sorted(winners, key=lambda trial: -trial.training_seconds)
        for trial, _ in map_unordered(_write_model, (job,), largest_first):
            model = Model(ModelFiles.read(winner_folder(job.folder, trial)))
            for name, split in _SCORES.items():
                if score := model.card.scores.get(split):
                    setattr(trial, f"{name}_rel_l1", score.rel_l1.mean)
                    setattr(trial, f"{name}_rel_l2", score.rel_l2.mean)
            trial.model = register(model, job.data, runs.run_of(trial)).uri
            trial.winner = True
            trial_store.record(trial)
            bar.update()


def _write_model(job: Job, trial: Trial) -> None:
    folder, scratch = winner_folder(job.folder, trial), job.scratch(trial)
    if (folder / CARD).is_file():
        return
    torch.set_num_threads(1)
    weights = safetensors.torch.load((scratch / WEIGHTS).read_bytes())
    history = (scratch / HISTORY).read_json()
    state, recipe = {"weights": weights, "history": history}, trial.recipe(last_epoch(history))
    model = scored_model(job.config(trial), state, recipe, job.data, job.facts(trial))
    if job.ood:
        model.card.scores["ood"] = model.score(job.ood, "test")
    model.files.write(folder)
