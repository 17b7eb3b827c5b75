"""Trains the small network that gives the scalars of `wide` anew. It takes minutes on one core."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from psiforge._base.arrays import Floats
from psiforge._src.deploy.compiler.graph import placeholder, stack
from psiforge._src.deploy.compiler.native import NativeProgram
from psiforge._src.deploy.loading import load
from psiforge._src.deploy.outputs import shortcut
from psiforge._src.deploy.outputs.quantities import Quantities
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.solver.solve import solve_many
from psiforge._src.surrogates.training.optimisers import build_optimiser, share_of_rate

_CASES, _SEED, _AT_ONCE, _RAYS = 60_000, 18, 500, 64
_WIDTHS, _STEPS, _BATCH, _RATE = (80, 80, 80, 80), 20_000, 512, 4e-3
_COVERED, _ERROR_WEIGHT = 0.9, 2e-4  # the quantile of its errors that it learns, and its weight
_SMOOTHING = 1e-3  # the loss is the square of a smaller error, and the size of a larger one


def _examples() -> tuple[Floats, Floats]:
    """The features of cases that the solver solves, and the logarithms that are to be learned."""
    spec, space = (model := load()).files.spec, Space.load("wide")
    row, width = placeholder("row", len(spec.inputs) + math.prod(spec.grid)), len(spec.inputs)
    quantities = Quantities(spec, row[:width], row[width:].reshape(*spec.grid), {}, None)
    quantities.plasma.ray_count = _RAYS
    learned = {name: getattr(quantities.integrals, name) for name in shortcut.LEARNED}
    learned["pressure"] /= quantities.named["beta0"]
    results = {"seen": shortcut.features(quantities.named), "wanted": stack(learned.values())}
    program, cases, parts = NativeProgram(row, results), space.draw(_CASES, _SEED), []
    assert (cases.columns(["R0", "Ip"]) == [1, shortcut.CURRENT]).all()
    for start in range(0, _CASES, _AT_ONCE):
        psi = solve_many(some := cases[start : start + _AT_ONCE], tolerance=2e-4).psi
        outputs = [np.empty((len(some), *shape), np.float32) for shape in program.shapes.values()]
        program.fill(np.c_[model.inputs(some), psi.reshape(len(some), -1)], *outputs)
        parts.append(outputs)
    seen, wanted = map(np.concatenate, zip(*parts, strict=True))
    solved = (wanted > 0).all(1)
    return seen[solved], np.log(wanted[solved])


def _trained(seen: Tensor, wanted: Tensor) -> list[nn.Linear]:
    """The last layer has one more output, which is the logarithm of the others' error."""
    torch.manual_seed(_SEED)
    sizes = seen.shape[1], *_WIDTHS, wanted.shape[1] + 1
    layers = [nn.Linear(*pair) for pair in pairwise(sizes)]
    network = nn.Sequential(*(each for layer in layers for each in (layer, nn.SiLU())))[:-1]
    centre, spread = seen.mean(0), seen.std(0)
    offset = torch.cat([wanted.mean(0), torch.tensor([_SMOOTHING]).log()])
    seen, optimiser = (seen - centre) / spread, build_optimiser("soap", network.parameters())
    for step in range(_STEPS):
        batch = torch.randint(len(seen), (_BATCH,))
        values = network(seen[batch]) + offset
        errors = values[:, :-1] - wanted[batch]
        excess = errors.detach().abs().amax(1).clamp(min=1e-5).log() - values[:, -1]
        of_estimate = torch.maximum(_COVERED * excess, (_COVERED - 1) * excess).mean()
        loss = (errors.square() + _SMOOTHING**2).sqrt().mean() + _ERROR_WEIGHT * of_estimate
        optimiser.param_groups[0]["lr"] = _RATE * share_of_rate("soap", step, _STEPS)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    network.requires_grad_(False)
    layers[0].weight.div_(spread)
    layers[0].bias.sub_(layers[0].weight @ centre)
    layers[-1].bias.add_(offset)
    return layers


def main() -> None:
    layers = _trained(*map(torch.from_numpy, _examples()))
    np.savez(shortcut.FILE, *(np.vstack([each.weight.T, each.bias]) for each in layers))


if __name__ == "__main__":
    main()
