"""The one training loop. It is data-parallel if torch's process group has been set up."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.distributed.distributed_c10d import _get_default_group
from torch.nn.parallel import DistributedDataParallel

from psiforge._base.errors import InputError, TrainingError
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.surrogate import ModelConfig, Surrogate
from psiforge._src.surrogates.training.acceleration import accelerated, cases_per_pass
from psiforge._src.surrogates.training.averaging import running_mean
from psiforge._src.surrogates.training.losses import LossContext, UserLoss
from psiforge._src.surrogates.training.optimisers import build_optimiser, share_of_rate
from psiforge._src.surrogates.training.recipe import Recipe
from psiforge._src.surrogates.training.replay import Replayed
from psiforge._src.surrogates.training.samples import (
    VALIDATION_CASES,
    Prepared,
    Samples,
    SampleSource,
    WorkerPartition,
)

_FITTED_CASES, _FITTED_BYTES = 8192, 160 << 20
_BROADCAST_BYTES = 256 << 20  # of weights in one message
_STEPS_WORTH_COMPILING = 100_000


class _Loss(nn.Module):
    """The sum of the cases' losses."""

    def __init__(self, surrogate: Surrogate, own: UserLoss | None) -> None:
        super().__init__()
        self.surrogate, self._own = surrogate, own

    def of_cases(
        self, network: Architecture, parameters: Tensor, psi: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The fields on the sampled nodes, and each case's loss."""
        model, cases = self.surrogate, self.surrogate.tensors(parameters)
        predicted = model.encoding.sampled_flux(network, cases)
        if self._own:
            return predicted, self._own(predicted, psi, LossContext.of(model.encoding, cases))
        return predicted, model.encoding.loss(predicted, psi)

    def forward(self, parameters: Tensor, psi: Tensor) -> Tensor:
        return self.of_cases(self.surrogate.network, parameters, psi)[1].sum()


@dataclass(frozen=True)
class Customisation:
    """What a user may add to a recipe."""

    initial_weights: dict[str, Tensor] | None = None  # of a model to start from
    loss: UserLoss | None = None  # in place of the encoding's


class Training:
    """Iterate over `epochs()` to train. Every rank holds the same weights throughout.

    A lone worker takes two partitions, and on a CPU sums them exactly as two workers do.
    """

    def __init__(
        self,
        config: ModelConfig,
        recipe: Recipe,
        dataset: Dataset,
        device: torch.device,
        window_bytes: int | None = None,
        prepared: Prepared | None = None,
        custom: Customisation | None = None,
    ) -> None:
        self.recipe, self.device = recipe, device
        self.history: list[dict[str, float]] = []
        torch.backends.cudnn.allow_tf32 = False  # its rounding costs accuracy
        self.surrogate = config.initial(recipe.seed).to(device)
        self._workers = distributed.get_world_size() if distributed.is_initialized() else 1
        self._rank = distributed.get_rank() if self._workers > 1 else 0
        sampled, custom = self.surrogate.encoding.sampled, custom or Customisation()
        source = SampleSource(dataset, config, sampled, device, window_bytes, prepared or {})
        self._open(source)
        batch = next(self._batches(0))[0]  # which refuses data with no fields
        if custom.initial_weights:
            self.surrogate.start_from(custom.initial_weights)
        elif 0 in self._shares:  # the other workers get the result in _prepare_passes
            first = self._fitted_samples(source)
            self.surrogate.encoding.fit(self.surrogate.tensors(first.parameters), first.psi)
        self._loss = _Loss(self.surrogate, custom.loss)
        self._prepare_passes(batch)
        self._optimiser = build_optimiser(recipe.optimiser, self.surrogate.parameters())

    def _open(self, source: SampleSource) -> None:
        partitions, counts = max(self._workers, 2), source.dataset.summary().splits
        counts["train"] = self.recipe.subset or counts["train"]
        self._batch_size = max(min(self.recipe.batch_size, counts["train"]), partitions)
        self._shares = {
            partition: len(range(partition, self._batch_size, partitions))
            for partition in range(self._rank, partitions, self._workers)
        }
        self._train, self._validation = (
            [
                WorkerPartition(source, split, cases, partition, partitions)
                for partition in self._shares
            ]
            for split, cases in (
                ("train", counts["train"]),
                ("validation", min(counts["validation"], VALIDATION_CASES)),
            )
        )
        self.steps_per_epoch = math.ceil(counts["train"] / self._batch_size)

    def _fitted_samples(self, source: SampleSource) -> Samples:
        """The first training cases, on the nodes that the encoding adapts to."""
        nodes = self.surrogate.encoding.fitted
        if nodes == source.sampled:
            return self._train[0].window(0).take(slice(_FITTED_CASES))
        count = min(self.recipe.subset or _FITTED_CASES, _FITTED_CASES)
        again = replace(source, sampled=nodes, window_bytes=_FITTED_BYTES, prepared={})
        return WorkerPartition(again, "train", count, 0, 1).window(0)

    def _prepare_passes(self, batch: Samples) -> None:
        self._cases_per_pass = cases_per_pass(self._loss, batch)
        self._forward: nn.Module = self._loss
        on_gpu, steps = self.device.type == "cuda", self.steps_per_epoch * self.recipe.epochs
        if on_gpu and steps >= _STEPS_WORTH_COMPILING:
            self._forward = accelerated(self._loss, batch.split(self._cases_per_pass)[0])
        # DDP's hooks are Python, which a CUDA graph would leave out.
        alone = on_gpu and self._workers == 1
        self._gradient = Replayed(self._fresh_gradient) if alone else self._fresh_gradient
        if self._workers > 1:
            for fitted in self.surrogate.encoding.state_dict().values():
                distributed.broadcast(fitted, 0)
            self._forward = DistributedDataParallel(self._forward, broadcast_buffers=False)

    def epochs(self, use_ema: bool = False) -> Iterator[dict[str, float]]:
        """Run the remaining epochs, and yield their entries in the history, alike on all ranks.

        With `use_ema`, all but the last validate a running mean of the weights.
        """
        network = self.surrogate.network
        mean = running_mean(network) if use_ema else None
        for epoch in range(len(self.history), self.recipe.epochs):
            started = time.perf_counter()
            self.surrogate.train()
            total = torch.zeros(1, device=self.device)
            for step, shares in enumerate(self._batches(epoch), epoch * self.steps_per_epoch):
                total += self._step(step, shares)
                if mean:
                    mean.update_parameters(network)
            judged = mean.module if mean and epoch + 1 < self.recipe.epochs else network
            sums = torch.cat([total, self._validation_sums(cast(Architecture, judged))])
            sums = torch.cat([sums, sums.new_tensor([time.perf_counter() - started])])
            if self._workers > 1:
                distributed.all_reduce(sums)
            train, validation, error, cases, seconds = sums.tolist()
            if not cases:
                raise InputError("No validation case has a field. Generate a larger dataset.")
            if not math.isfinite(validation):
                raise TrainingError(
                    f"Training diverged in epoch {epoch + 1}. "
                    f"Try a learning rate below {self.recipe.learning_rate:g}."
                )
            self.history.append(
                {
                    "train_loss": train / (self.steps_per_epoch * self._batch_size),
                    "validation_loss": validation / cases,
                    "validation_error": error / cases,
                    "seconds": seconds / self._workers,
                }
            )
            yield self.history[-1]

    def _batches(self, epoch: int) -> Iterator[Sequence[Samples]]:
        """This worker's shares of each batch, in an order that a resumed run sees too."""
        streams = [
            self._stream(partition, size, np.random.default_rng([self.recipe.seed, epoch, index]))
            for partition, (index, size) in zip(self._train, self._shares.items(), strict=True)
        ]
        for shares in zip(*streams, strict=True):
            if self.device.type == "cpu":
                yield shares
            else:
                yield [Samples(*map(torch.cat, zip(*shares, strict=True)))]

    def _stream(
        self, partition: WorkerPartition, size: int, random: np.random.Generator
    ) -> Iterator[Samples]:
        for rows, psi in partition.batches(self.steps_per_epoch, size, random):
            yield Samples(self.surrogate.encoding.observed(rows, random), psi)

    def _step(self, step: int, shares: Sequence[Samples]) -> Tensor:
        share = share_of_rate(
            self.recipe.optimiser, step, self.steps_per_epoch * self.recipe.epochs
        )
        for group in self._optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * share
        weights = self._optimiser.param_groups[0]["params"]
        total = torch.zeros((), device=self.device)
        earlier: list[tuple[Any, Tensor]] = []
        for samples in shares:
            # SOAP magnifies rounding, so each share is summed apart, as its own worker would.
            if samples is not shares[0]:
                earlier = [(w, w.grad) for w in weights if w.grad is not None]
            total += self._gradient(*samples)[0]
            for w, gradient in earlier:
                w.grad += gradient
        self._update(weights)
        return total

    def _update(self, weights: list[Tensor]) -> None:
        """Only rank 0 runs the optimiser, and the others take its weights.

        Processors of different types round differently, and SOAP would magnify that.
        """
        if self._rank == 0:
            self._optimiser.step()
        if self._workers > 1:
            everyone, values = _get_default_group(), [w.detach() for w in weights]
            distributed._broadcast_coalesced(everyone, values, _BROADCAST_BYTES, 0)

    def _fresh_gradient(self, parameters: Tensor, psi: Tensor) -> Sequence[Tensor]:
        """Sets each weight's `grad`, and returns the loss."""
        self._optimiser.zero_grad()
        passes, forward = Samples(parameters, psi).split(self._cases_per_pass), self._forward
        total = torch.zeros((), device=self.device)
        for part in passes:
            with ExitStack() as stack:
                if isinstance(forward, DistributedDataParallel) and part is not passes[-1]:
                    stack.enter_context(forward.no_sync())
                loss = forward(*part)
                (loss * (self._workers / self._batch_size)).backward()  # DDP takes the mean
            total += loss.detach()
        return [total]

    @torch.no_grad()
    def _validation_sums(self, network: Architecture) -> Tensor:
        """Of the loss, of the relative L2 error, and of the cases."""
        network.eval()
        sums = torch.zeros(3, device=self.device)
        for window in (window for partition in self._validation for window in partition.windows()):
            rows = self.surrogate.encoding.observed(window.parameters, np.random.default_rng(0))
            for parameters, psi in Samples(rows, window.psi).split(self._cases_per_pass):
                predicted, loss = self._loss.of_cases(network, parameters, psi)
                sums += torch.stack([loss, relative_l2(predicted, psi), loss**0]).sum(1)
        return sums

    def state(self) -> dict[str, Any]:
        """What `resume` takes. Of several workers, only rank 0 has the optimiser's."""
        return {
            "weights": self.surrogate.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "history": self.history,
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.surrogate.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.history = state["history"]
