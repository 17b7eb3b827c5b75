"""The one training loop. It is data-parallel if torch's process group has been set up."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.distributed.distributed_c10d import _get_default_group
from torch.nn.parallel import DistributedDataParallel

from psiforge._base.errors import InputError, TrainingError
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.models import ARCHITECTURES, architecture_name
from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.surrogate import ModelConfig, Surrogate
from psiforge._src.surrogates.training.acceleration import accelerated, cases_per_pass
from psiforge._src.surrogates.training.averaging import RunningMean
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
from psiforge._src.surrogates.training.tracing import Traced

_FITTED_CASES, _FITTED_BYTES = 8192, 160 << 20
_TRAINED_PER_VALIDATED, _FEWEST_VALIDATED = 16, 256  # cases, in all but the last entry
_BROADCAST_BYTES = 256 << 20  # of weights in one message
_STEPS_WORTH_TRACING, _STEPS_WORTH_COMPILING = 400, 100_000


class _Loss(nn.Module):
    """The sum of the cases' losses, each times `weight`."""

    def __init__(self, surrogate: Surrogate, own: UserLoss | None, weight: float) -> None:
        super().__init__()
        self.surrogate, self._own, self._weight = surrogate, own, weight

    @property
    def is_traceable(self) -> bool:
        """A user's own network or loss may do something else at each step."""
        return not self._own and architecture_name(type(self.surrogate.network)) in ARCHITECTURES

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
        return self.of_cases(self.surrogate.network, parameters, psi)[1].sum() * self._weight


@dataclass(frozen=True)
class Customisation:
    """What a user may add to a recipe."""

    initial_weights: dict[str, Tensor] | None = None  # of a model to start from
    loss: UserLoss | None = None  # in place of the encoding's
    epochs_per_entry: int = 1  # with more, few cases don't spend their time on validation


class Training:
    """Iterate over `epochs()` to train. Every rank holds the same weights throughout.

    The cases are cut into `partitions` parts, or one for each worker if that is more. On a CPU, a
    lone worker with two partitions sums them exactly as two workers do, and one with a single
    partition is a tenth quicker.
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
        partitions: int = 2,
    ) -> None:
        self.recipe, self.device = recipe, device
        self.history: list[dict[str, float]] = []
        torch.backends.cudnn.allow_tf32 = False  # its rounding costs accuracy
        self.surrogate = config.initial(recipe.seed).to(device)
        self._workers = distributed.get_world_size() if distributed.is_initialized() else 1
        self._rank = distributed.get_rank() if self._workers > 1 else 0
        sampled, custom = self.surrogate.encoding.sampled, custom or Customisation()
        source = SampleSource(dataset, config, sampled, device, window_bytes, prepared or {})
        self._epochs_per_entry = custom.epochs_per_entry
        self._open(source, max(self._workers, partitions))
        batch = next(self._batches(0))[0]  # which refuses data with no fields
        if custom.initial_weights:
            self.surrogate.start_from(custom.initial_weights)
        elif 0 in self._shares:  # the other workers get the result in _prepare_passes
            first = self._fitted_samples(source)
            self.surrogate.encoding.fit(self.surrogate.tensors(first.parameters), first.psi)
        # DDP takes the mean of the workers' gradients.
        self._loss = _Loss(self.surrogate, custom.loss, self._workers / self._batch_size)
        self._prepare_passes(batch)
        self._optimiser = build_optimiser(recipe.optimiser, self.surrogate.parameters())

    def _open(self, source: SampleSource, partitions: int) -> None:
        counts = source.dataset.summary().splits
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
        self._partitions = partitions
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
        elif not on_gpu and steps >= _STEPS_WORTH_TRACING and self._loss.is_traceable:
            self._forward = Traced(self._loss)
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
        mean = RunningMean(network) if use_ema else None
        stride = self._epochs_per_entry
        for first in range(len(self.history) * stride, self.recipe.epochs, stride):
            epochs = range(first, min(first + stride, self.recipe.epochs))
            started, done = time.perf_counter(), epochs.stop
            total = self._train_for(epochs, mean)
            is_last = done == self.recipe.epochs
            judged = mean.network() if mean and not is_last else network
            cases = VALIDATION_CASES if is_last else self._interim_cases(len(epochs))
            sums = torch.cat([total, self._validation_sums(judged, cases)])
            sums = torch.cat([sums, sums.new_tensor([time.perf_counter() - started])])
            if self._workers > 1:
                distributed.all_reduce(sums)
            train, validation, error, cases, seconds = sums.tolist()
            if not cases:
                raise InputError("No validation case has a field. Generate a larger dataset.")
            if not math.isfinite(validation):
                raise TrainingError(
                    f"Training diverged in epoch {done}. "
                    f"Try a learning rate below {self.recipe.learning_rate:g}."
                )
            self.history.append(
                {
                    "train_loss": train / (len(epochs) * self.steps_per_epoch * self._workers),
                    "validation_loss": validation / cases,
                    "validation_error": error / cases,
                    "seconds": seconds / self._workers,
                }
                | ({"epoch": done} if stride > 1 else {})
            )
            yield self.history[-1]

    def _train_for(self, epochs: Sequence[int], mean: RunningMean[Architecture] | None) -> Tensor:
        """Returns the sum of the steps' losses."""
        self.surrogate.train()
        total = torch.zeros(1, device=self.device)
        for epoch in epochs:
            for step, shares in enumerate(self._batches(epoch), epoch * self.steps_per_epoch):
                total += self._step(step, shares)
                if mean:
                    mean.update()
        return total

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
                w.grad = w.grad + gradient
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
        passes, forward = Samples(parameters, psi).split(self._cases_per_pass), self._forward
        if isinstance(forward, Traced):
            return [forward.set_gradients(passes)]
        self._optimiser.zero_grad()
        total = torch.zeros((), device=self.device)
        for part in passes:
            with ExitStack() as stack:
                if isinstance(forward, DistributedDataParallel) and part is not passes[-1]:
                    stack.enter_context(forward.no_sync())
                loss = forward(*part)
                loss.backward()
            total += loss.detach()
        return [total]

    def _interim_cases(self, epochs: int) -> int:
        """How many cases to validate after so many epochs, so that this takes little time."""
        trained = epochs * self.steps_per_epoch * self._batch_size
        return max(trained // _TRAINED_PER_VALIDATED, _FEWEST_VALIDATED)

    @torch.no_grad()
    def _validation_sums(self, network: Architecture, most: int) -> Tensor:
        """Of the loss, of the relative L2 error, and of the cases, which number up to `most`."""
        network.eval()
        sums = torch.zeros(3, device=self.device)
        for partition in self._validation:
            for window in partition.windows(math.ceil(most / self._partitions)):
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
