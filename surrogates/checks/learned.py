"""The error of a machine's network, estimated by a second, small network.

A residual would need the plasma's edge, whose search takes longer than the prediction. And it says
little where the plasma's position is nearly neutral. So the small network learns a high quantile
of the error, on disturbed training cases that the solver is asked to answer. A case that it can't
solve counts as wholly wrong. Beyond the validation cases' distance from the middle of the data, a
term that grows with the distance takes over.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE
from psiforge._src.surrogates.checks.check import ErrorCheck
from psiforge._src.surrogates.checks.disturbances import disturbed
from psiforge._src.surrogates.checks.evidence import Evidence
from psiforge._src.surrogates.inputs.machine import MachineFeatures, MachineTensors
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.inputs.whitening import Whitening

_COVERED = 0.9  # the share of errors that their estimates exceed
_NEAR = 0.995  # the share of validation cases whose distance costs nothing
_WIDTH = 48
_SIZE_LINES = 8  # of the grid, on which a field is measured
_TRIALS_A_CASE, _FEWEST_TRIALS, _MOST_TRIALS = 0.25, 256, 24_000  # for each training case
_EPOCHS, _BATCH, _RATE, _DECAY = 30, 128, 5e-3, 0.3
_HELD_OUT = 8  # one trial in so many sets the last bias, and teaches nothing else
_LEAST_SPREAD = 1e-3  # of a combination of features, beside that of one alone


class LearnedCheck(ErrorCheck):
    """Until it is calibrated, it accepts no case."""

    reach: Tensor  # the distance that costs nothing

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.features = MachineFeatures(spec)
        self.whitening = Whitening(self.features.count)
        self.layers = _small_network(self.features.count)
        for layer in self.layers[::2]:  # as buffers, they are stored but are no weights to train
            for name, weights in list(layer.named_parameters()):
                delattr(layer, name)
                layer.register_buffer(name, torch.zeros_like(weights))
        self.register_buffer("reach", torch.zeros(1))

    def estimate(self, cases: CaseTensors, psi: Tensor) -> Tensor:
        points = self.whitening(self.features(cases))
        beyond = torch.relu(torch.linalg.vector_norm(points, dim=1, keepdim=True) - self.reach)
        return self.layers(points).exp() / _size(cases, psi) + PREDICT_TOLERANCE * beyond

    def calibrate(self, evidence: Evidence) -> None:
        trained, random = evidence.training_cases(), torch.Generator().manual_seed(0)
        assert isinstance(trained, MachineTensors)
        features = self.features(trained).double()
        spreads = features.std(0, correction=0) + _LEAST_SPREAD * features.abs().mean(0).mean()
        self.whitening.fit(features, torch.diag(1 / spreads), _LEAST_SPREAD)
        validation = self.whitening(self.features(evidence.validation_errors()[0]))
        self.reach.fill_(validation.norm(dim=1).quantile(_NEAR, interpolation="higher"))

        count = min(max(int(_TRIALS_A_CASE * evidence.count), _FEWEST_TRIALS), _MOST_TRIALS)
        points, logarithms = [], []
        for rows in disturbed(trained, count, random).split(1024):
            cases, (psi, errors) = (
                type(trained).of(evidence.spec, rows),
                evidence.against_solver(rows),
            )
            points.append(self.whitening(self.features(cases)))
            logarithms.append((errors[:, None] * _size(cases, psi)).clamp(min=1e-20).log())
        network = _fitted_quantile(torch.cat(points), torch.cat(logarithms).float(), random)
        self.layers.load_state_dict(network.state_dict())


def _size(cases: CaseTensors, psi: Tensor) -> Tensor:
    """(n, 1): ‖ψ‖ / |Ip|. The coils' flux may nearly cancel the plasma's, but not its error."""
    some = psi[:, :: max(psi.shape[1] // _SIZE_LINES, 1)].flatten(1)
    return torch.linalg.vector_norm(some, dim=1, keepdim=True) / cases.column["Ip"].abs()


def _small_network(features: int) -> nn.Sequential:
    layers = nn.Sequential()
    for sizes in pairwise([features, _WIDTH, _WIDTH]):
        layers.extend([nn.Linear(*sizes), nn.ReLU()])
    return layers.append(nn.Linear(_WIDTH, 1))


@torch.enable_grad()
def _fitted_quantile(points: Tensor, values: Tensor, random: torch.Generator) -> nn.Sequential:
    """A network whose outputs exceed the share _COVERED of such values, also of fresh ones."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = _small_network(points.shape[1])
    held, middle = len(points) // _HELD_OUT, values.median()
    steps = _EPOCHS * math.ceil((len(points) - held) / _BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for batch in torch.randint(held, len(points), (steps, _BATCH), generator=random):
        excess = values[batch] - middle - network(points[batch])
        optimiser.zero_grad()
        torch.maximum(_COVERED * excess, (_COVERED - 1) * excess).mean().backward()
        optimiser.step()
        schedule.step()
    network.requires_grad_(False)
    excess = values[:held] - network(points[:held])
    network[-1].get_parameter("bias").add_(excess.quantile(_COVERED, interpolation="higher"))
    return network
