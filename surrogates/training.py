"""The one training loop. It is data-parallel if torch's process group has been set up."""

import math
import time
from collections.abc import Iterator
from typing import Any

import torch
from pytorch_optimizer import SOAP
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from surrogates.domain import Domain
from surrogates.metrics import relative_l2
from surrogates.recipe import Recipe
from surrogates.samples import Samples, sampled_nodes
from surrogates.surrogate import Surrogate

_WARM_UP_STEPS = 300
_VALIDATION_CASES = 2048  # enough for a loss curve; the card's score uses them all


class _Loss(nn.Module):
    """The sum of relative L2 errors, on the sampled nodes."""

    def __init__(self, surrogate: Surrogate) -> None:
        super().__init__()
        self.surrogate = surrogate
        self.columns, self.rows = sampled_nodes(surrogate.domain.grid)

    def forward(self, parameters: Tensor, psi: Tensor) -> Tensor:
        model = self.surrogate
        predicted = model.flux(model.plasmas(parameters), model.x[self.columns], model.y[self.rows])
        return relative_l2(predicted, psi).sum()


class Training:
    """Iterate over `epochs()` to train. Every rank holds the same weights throughout."""

    def __init__(
        self,
        architecture: str,
        domain: Domain,
        recipe: Recipe,
        train: Samples,
        validation: Samples,
        device: torch.device,
    ) -> None:
        self.recipe, self.device = recipe, device
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(recipe.seed)
            self.surrogate = Surrogate(architecture, domain).to(device)
        self.history: list[dict[str, float]] = []
        self._train = [torch.tensor(array, device=device) for array in train]
        self._validation = [
            torch.tensor(array[:_VALIDATION_CASES], device=device) for array in validation
        ]
        self._loss = _Loss(self.surrogate)
        self._optimiser = SOAP(
            self.surrogate.parameters(),
            betas=(0.95, 0.99),
            weight_decay=0,
            precondition_frequency=20,
            eps=1e-12,
        )
        parallel = distributed.is_initialized() and distributed.get_world_size() > 1
        self._rank, self._workers = (
            (distributed.get_rank(), distributed.get_world_size()) if parallel else (0, 1)
        )
        self._parallel = (
            DistributedDataParallel(self._loss, broadcast_buffers=False) if parallel else None
        )
        self.steps_per_epoch = math.ceil(len(train.psi) / recipe.batch_size)

    def epochs(self) -> Iterator[dict[str, float]]:
        """Run the remaining epochs, and yield each one's entry in the history."""
        for epoch in range(len(self.history), self.recipe.epochs):
            started = time.perf_counter()
            # Seeded by the epoch, so that a resumed run sees the same order.
            generator = torch.Generator().manual_seed(self.recipe.seed * 1_000_003 + epoch)
            order = torch.randperm(len(self._train[0]), generator=generator).to(self.device)
            total = torch.zeros((), device=self.device)
            for step, batch in enumerate(
                order.split(self.recipe.batch_size), epoch * self.steps_per_epoch
            ):
                total += self._step(step, batch)
            if self._parallel:
                distributed.all_reduce(total)
            with torch.no_grad():
                validation = float(self._loss(*self._validation)) / len(self._validation[0])
            if not math.isfinite(validation):
                raise FloatingPointError(f"Training diverged in epoch {epoch + 1}.")
            seconds = time.perf_counter() - started
            self.history.append(
                {
                    "train_loss": float(total) / len(order),
                    "validation_loss": validation,
                    "seconds": seconds,
                }
            )
            yield self.history[-1]

    def _step(self, step: int, batch: Tensor) -> Tensor:
        steps = self.steps_per_epoch * self.recipe.epochs
        share_of_rate = min((step + 1) / min(_WARM_UP_STEPS, steps / 4), 1) * (1 - step / steps)
        for group in self._optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * share_of_rate
        self._optimiser.zero_grad()
        # SOAP magnifies rounding, so a lone CPU worker sums two halves exactly as two workers do.
        shares = max(self._workers, 2) if self.device.type == "cpu" else self._workers
        total = torch.zeros((), device=self.device)
        for share in batch.tensor_split(shares)[self._rank :: self._workers]:
            loss = (self._parallel or self._loss)(*(tensor[share] for tensor in self._train))
            (loss * (self._workers / len(batch))).backward()  # DDP takes the mean over workers
            total += loss.detach()
        self._optimiser.step()
        return total

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.surrogate.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "history": self.history,
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.surrogate.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.history = state["history"]
