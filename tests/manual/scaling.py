"""How the tests make a user's job small."""

from importlib import import_module

import torch

from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.surrogates.training.loop import Training
from psiforge._src.surrogates.training.recipe import Recipe
from psiforge._src.tune.study import Study

MOST_CASES, MOST_EPOCHS = 200, 2


def scale_down(monkeypatch):
    """Cap the size of every dataset, training and study, whichever call or command asks for it.

    Datasets and studies run on the suite's Ray. A training's loop runs in this process, since Ray
    Train's workers take far longer to start than so short a loop takes to run.
    """
    dataset_of, recipe_of, study_of = DatasetConfig.of, Recipe.of, Study._of

    def dataset(source, count, *others, **named):
        return dataset_of(source, min(count, MOST_CASES), *others, **named)

    def recipe(*arguments, **named):
        epochs = min(recipe_of(*arguments, **named).epochs, MOST_EPOCHS)
        return recipe_of(*arguments, **named | {"epochs": epochs})

    def study(file, content, own):
        one_trial = {
            "architectures": content.architectures[-1:],
            "cases": [MOST_CASES // 2],
            "parameters": [],
            "samples": MOST_CASES // 2 * MOST_EPOCHS,
            "trials": 1,
            "rounds": 1,
            "seeds": 1,
        }
        return study_of(file, content.model_copy(update=one_trial), own)

    def train_here(config, recipe, dataset, *_, custom):
        loop = Training(config, recipe, dataset, torch.device("cpu"), custom=custom)
        list(loop.epochs())
        return loop.state()

    monkeypatch.setattr(DatasetConfig, "of", dataset)
    monkeypatch.setattr(Recipe, "of", recipe)
    monkeypatch.setattr(Study, "_of", study)
    trainer = import_module("psiforge._src.surrogates.distributed.trainer")
    monkeypatch.setattr(trainer, "train_on_ray", train_here)
