"""Small datasets and models of the example machine, made without Ray."""

import numpy as np
import torch

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.packaging import scored_model
from psiforge._src.deploy.training_request import TrainingRequest
from psiforge._src.factory.dataset.card import finish
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.shard import write_shard
from psiforge._src.factory.dataset.source import CaseList
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.surrogates.training.loop import Training

GRID = (33, 65)


def neighbours(count=600):
    """So few cases teach a network only the neighbours of one plasma."""
    case, random = pf.FreeBoundaryCase.example(), np.random.default_rng(0)
    cases = MachineTable.of(case.machine).encoding([case])[0].repeated(count)
    cases.currents[:] += random.normal(0, 150, cases.currents.shape)
    cases.vector("pprime")[:] *= random.uniform(0.8, 1.2, (count, 1))
    return cases


def small_dataset(folder, cases=None):
    count = len(cases := cases or neighbours())
    config, folder = DatasetConfig.of(CaseList(cases), count, 0, GRID), Location.of(folder)
    (folder / "_plan.json").write_json(config.to_dict())
    found = {
        "problem": config.source.problem.name,
        "extent": config.source.training_extent(count, 0),
        "shards": [write_shard(config, folder, shard) for shard in range(config.shard_count)],
    }
    return finish(folder, config.to_dict() | found)


def request(architecture, data, parameters=10_000, init=None, loss=None, **settings):
    settings = {"encoding": None, "learning_rate": None} | settings
    task = settings.pop("task", "forward")
    return TrainingRequest(architecture, data, task, "tuned", settings, parameters, init, loss)


def finished_loop(asked, device="cpu"):
    arguments = asked.config, asked.recipe, asked.dataset, torch.device(device)
    loop = Training(*arguments, custom=asked.customisation())
    list(loop.epochs())
    return loop


def small_model(data, device="cpu", task="forward", epochs=50):
    asked = request("spectral", data, epochs=epochs, batch_size=64, learning_rate=6e-3, task=task)
    state, facts = finished_loop(asked, device).state(), {"workers": 1, "device": device}
    return scored_model(asked.config, state, asked.recipe, data, facts | asked.facts())
