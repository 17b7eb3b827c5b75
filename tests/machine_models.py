"""Small datasets and models of the example machine, made without Ray."""

import torch

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.packaging import scored_model
from psiforge._src.deploy.training_request import TrainingRequest
from psiforge._src.factory.dataset.card import finish
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.shard import write_shard
from psiforge._src.factory.dataset.space import Space
from psiforge._src.surrogates.training.loop import Training

GRID = (33, 65)
# So few cases teach a network only a narrow space.
NARROW = {
    "R0": [1.68, 1.72],
    "Z0": [-0.03, 0.03],
    "a": [0.5, 0.53],
    "kappa": [1.6, 1.7],
    "delta": [0.3, 0.4],
    "beta0": [0.3, 0.5],
    "spread": [0.3, 0.3],
    "splits": {"train": 0.8, "validation": 0.15, "test": 0.05},
}


def small_dataset(folder, count=1000):
    space, folder = Space.of_machine(pf.Machine.example(), NARROW), Location.of(folder)
    config = DatasetConfig.of(space, count, 3, GRID, 5e-3)
    (folder / "_plan.json").write_json(config.to_dict())
    shards = [write_shard(config, folder, shard) for shard in range(config.shard_count)]
    extent = space.training_extent(count, 3) | shards[0]["extent"]
    found = {"problem": space.problem.name, "extent": extent, "shards": shards}
    return finish(folder, config.to_dict() | found)


def request(architecture, data, parameters=10_000, init=None, loss=None, **settings):
    settings = {"encoding": None, "learning_rate": None} | settings
    return TrainingRequest(architecture, data, "forward", "tuned", settings, parameters, init, loss)


def finished_loop(asked, device="cpu"):
    arguments = asked.config, asked.recipe, asked.dataset, torch.device(device)
    loop = Training(*arguments, custom=asked.customisation())
    list(loop.epochs())
    return loop


def small_model(data, device="cpu"):
    asked = request("spectral", data, epochs=80, batch_size=64, learning_rate=6e-3)
    state, facts = finished_loop(asked, device).state(), {"workers": 1, "device": device}
    return scored_model(asked.config, state, asked.recipe, data, facts | asked.facts())
