"""A whole model, from physical parameters to ψ. Every runtime is an export of this."""

from bisect import bisect_left
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from psiforge._base.errors import InputError
from psiforge._src.surrogates.checks import CHECKS
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.layers import Module
from psiforge._src.surrogates.tasks import DEFAULT_TASK
from psiforge._src.surrogates.tasks.task import Task

_WIDEST = 4096
_BUDGET_TOLERANCE = 0.15


@dataclass(frozen=True)
class ModelConfig:
    """All of a surrogate but its weights."""

    architecture: type[Architecture]
    width: int
    encoding: str
    spec: InputSpec
    task: Task = DEFAULT_TASK

    @classmethod
    def for_budget(
        cls,
        architecture: type[Architecture],
        budget: int | None,
        encoding: str,
        spec: InputSpec,
        task: Task = DEFAULT_TASK,
    ) -> "ModelConfig":
        """Choose the width whose parameter count is nearest to the budget, or to the class's."""
        layout, wanted = task.encoding(encoding, spec, architecture), budget or architecture.budget

        def count(width: int) -> int:
            with torch.random.fork_rng(devices=[]):
                return parameter_count(architecture(layout.feature_count, layout.nodes, width))

        limit = 2
        while count(limit) < wanted and limit < _WIDEST:
            limit *= 2
        above = bisect_left(range(limit), wanted, lo=2, key=count)
        width = min(above - 1, above, key=lambda width: abs(count(width) - wanted))
        if budget and abs(count(width) / budget - 1) > _BUDGET_TOLERANCE:
            raise InputError(
                f"{architecture.__name__} can't come within {_BUDGET_TOLERANCE:.0%} of "
                f"{budget:,} parameters. Ask for its nearest size, {count(width):,}."
            )
        return cls(architecture, width, encoding, spec, task)

    def initial(self, seed: int) -> "Surrogate":
        """The untrained model of that seed."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return Surrogate(self)

    def build(self, weights: dict[str, Tensor]) -> "Surrogate":
        """The model with those weights, ready to predict."""
        surrogate = self.initial(0)
        surrogate.load_state_dict(weights)
        return surrogate.eval()


def parameter_count(module: nn.Module) -> int:
    return sum(weights.numel() for weights in module.parameters())


class Surrogate(Module):
    """A network with its encoding, its error check, and the ends of its trained range."""

    low: Tensor
    high: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, self.spec = config, config.spec
        architecture = config.architecture
        self.encoding = config.task.encoding(config.encoding, self.spec, architecture)
        self.network = architecture(self.encoding.feature_count, self.encoding.nodes, config.width)
        self.check = CHECKS[self.spec.check(config.encoding)](self.spec)
        self.constants(low=self.spec.bounds[0], high=self.spec.bounds[1])

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Take another model's network and encoding. Its check belongs to its own data."""
        taken = {name: each for name, each in weights.items() if not name.startswith("check.")}
        self.load_state_dict(self.state_dict() | taken)

    def tensors(self, parameters: Tensor) -> CaseTensors:
        return self.config.task.tensors(self.spec, parameters)

    def forward(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """For rows of the model's inputs: ψ on its grid, and whether each is good.

        A good row is in the trained range, and its estimated error is within the tolerance.
        """
        return self.with_estimates(parameters)[:2]

    def with_estimates(self, parameters: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The same, and then each field's estimated relative L2 error."""
        psi, in_range = self.unchecked(parameters)
        good, estimates = self.check(self.tensors(parameters), psi, in_range)
        return psi, good, estimates

    def unchecked(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """ψ, and whether each row is in the trained range."""
        tensors = self.tensors(parameters)
        values = tensors.bounded(self.spec)
        in_range = ((values >= self.low) & (values <= self.high)).all(dim=1)
        return self.encoding(self.network, tensors), in_range
