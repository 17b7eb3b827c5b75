"""Samples a second of our loop and of a plain eager one, on a GPU if there is one, or on one core.

Both have the same model, loss, optimiser and batch size; only ours also validates in each epoch.
With --data, this needs no Ray.
"""

import argparse
import time
from itertools import islice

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
_PAPERS_CASES = 60_000  # for the default batch sizes


def plain_seconds(model: Surrogate, recipe: Recipe, dataset: pf.Dataset, cases: int) -> float:
    device, encoding = model.low.device, model.encoding
    source = SampleSource(dataset, model.config, encoding.sampled, torch.device("cpu"), 1 << 40)
    samples = WorkerPartition(source, "train", cases, 0, 1).window(0)
    loader = DataLoader(TensorDataset(*samples), recipe.batch_size, shuffle=True)
    optimiser, seconds = build_optimiser(recipe.optimiser, model.parameters()), []
    for _ in range(_EPOCHS):
        started = time.perf_counter()
        for parameters, psi in loader:
            optimiser.zero_grad()
            predicted = encoding.sampled_flux(model.network, model.tensors(parameters.to(device)))
            loss = encoding.loss(predicted, psi.to(device)).mean()
            loss.backward()
            optimiser.step()
            loss.item()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a dataset's folder")
    parser.add_argument("--recipe", default="tuned")
    parser.add_argument("--compile", action="store_true", help="as a long run on a GPU would")
    options = parser.parse_args()
    dataset = pf.Dataset.open(options.data) if options.data else pf.generate("iid", 10_000)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    cases = dataset.summary()["splits"]["train"]
    torch.set_num_threads(1)
    for name in ARCHITECTURES:
        recipe = Recipe.of(
            name, _PAPERS_CASES, options.recipe, epochs=1_000_000 if options.compile else _EPOCHS
        )
        spec = InputSpec.of(dataset, dataset.grid, recipe.encoding)
        config = ModelConfig.for_budget(find_architecture(name), None, recipe.encoding, spec)
        training = Training(config, recipe, dataset, device)
        ours = min(entry["seconds"] for entry in islice(training.epochs(), _EPOCHS))
        plain = plain_seconds(training.surrogate.train(), recipe, dataset, cases)
        print(f"{name:12} {cases / ours:9,.0f} /s, plain {cases / plain:9,.0f} /s, on {device}")


if __name__ == "__main__":
    main()
