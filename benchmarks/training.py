"""Samples a second of our loop and of a plain eager one, on a GPU if there is one, or on one core.

Both have the same model, loss, optimiser and batch size; only ours also validates in each epoch.
On a CPU ours is timed twice: on whole batches, as a trial of a study takes them, and on two halves
of each, as `train --workers 1` does to match two workers. With --data, this needs no Ray.
"""

import argparse
import time
from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

import psiforge as pf
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.models import ARCHITECTURES, find_architecture
from psiforge._src.surrogates.models.surrogate import ModelConfig, Surrogate
from psiforge._src.surrogates.training.loop import Training
from psiforge._src.surrogates.training.optimisers import build_optimiser
from psiforge._src.surrogates.training.recipe import Recipe
from psiforge._src.surrogates.training.samples import SampleSource, WorkerPartition

_EPOCHS = 3  # of which the quickest counts
_PLANNED_EPOCHS = 200  # of a run that is cut short, since a very short one is not traced
_PARTITIONS = {"cpu": {"ours": 1, "in halves": 2}, "cuda": {"ours": 2}}
_PAPERS_CASES = 60_000  # for the default batch sizes


def plain_epochs(
    model: Surrogate, recipe: Recipe, dataset: pf.Dataset, cases: int
) -> Iterator[dict[str, float]]:
    device, encoding = model.low.device, model.encoding
    source = SampleSource(dataset, model.config, encoding.sampled, torch.device("cpu"), 1 << 40)
    samples = WorkerPartition(source, "train", cases, 0, 1).window(0)
    loader = DataLoader(TensorDataset(*samples), recipe.batch_size, shuffle=True)
    optimiser = build_optimiser(recipe.optimiser, model.parameters())
    while True:
        started = time.perf_counter()
        for parameters, psi in loader:
            optimiser.zero_grad()
            predicted = encoding.sampled_flux(model.network, model.tensors(parameters.to(device)))
            loss = encoding.loss(predicted, psi.to(device)).mean()
            loss.backward()
            optimiser.step()
            loss.item()
        yield {"seconds": time.perf_counter() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a dataset's folder")
    parser.add_argument("--recipe", default="tuned")
    parser.add_argument("--compile", action="store_true", help="as a long run on a GPU would")
    parser.add_argument("--cases", type=int, help="train on only so many")
    options = parser.parse_args()
    dataset = pf.Dataset.open(options.data) if options.data else pf.generate("iid", 10_000)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    cases = options.cases or dataset.summary()["splits"]["train"]
    torch.set_num_threads(1)
    for name in ARCHITECTURES:
        epochs = 1_000_000 if options.compile else _PLANNED_EPOCHS
        recipe = Recipe.of(name, _PAPERS_CASES, options.recipe, epochs=epochs, subset=cases)
        spec = InputSpec.of(dataset, dataset.grid, recipe.encoding)
        config = ModelConfig.for_budget(find_architecture(name), None, recipe.encoding, spec)
        loops = {}
        for label, partitions in _PARTITIONS[device.type].items():
            training = Training(config, recipe, dataset, device, partitions=partitions)
            loops[label] = training.epochs()
        loops["plain"] = plain_epochs(deepcopy(training.surrogate), recipe, dataset, cases)
        # The loops take turns, so that other work on the machine slows them alike.
        turns = [[next(loop)["seconds"] for loop in loops.values()] for _ in range(_EPOCHS)]
        least = zip(loops, np.min(turns, axis=0), strict=True)
        rates = (f"{label} {cases / seconds:9,.0f} /s" for label, seconds in least)
        print(f"{name:12}", *rates, f"on {device}", sep="  ")


if __name__ == "__main__":
    main()
