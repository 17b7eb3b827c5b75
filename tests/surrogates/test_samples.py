import weakref

import numpy as np
import pytest
import torch

import psiforge as pf
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.training.loop import Training
from psiforge._src.surrogates.training.recipe import Recipe
from psiforge._src.surrogates.training.samples import SampleSource, WorkerPartition
from tests.helpers import config

WHOLE = (slice(None), slice(None))


@pytest.fixture(scope="module")
def sharded(cluster, workspace):
    """Small shards, since a shard has a fixed size in bytes."""
    return pf.generate("iid", 900, out=workspace / "sharded", grid=(257, 257), tolerance=1e-3)


def partitions_of(dataset, count, window_bytes):
    source = SampleSource(
        dataset, config("spectral", budget=3000), WHOLE, torch.device("cpu"), window_bytes
    )
    return [WorkerPartition(source, "train", 540, partition, count) for partition in range(count)]


@pytest.mark.parametrize("window_bytes", [1, 1 << 30])
def test_partitions_together_give_each_training_case_once_with_its_field(sharded, window_bytes):
    expected = {
        np.float32(R0): psi.sum()
        for cases, fields in sharded.read("train")
        for R0, psi in zip(cases.column("R0"), fields, strict=True)
    }
    seen = [
        (batch.parameters[0, 0].numpy()[()], batch.psi[0].numpy().sum())
        for partition in partitions_of(sharded, 3, window_bytes)
        for batch in partition.batches(180, 1, np.random.default_rng(0))
    ]
    assert (len(seen), dict(seen)) == (540, expected)


def test_a_partition_reads_only_its_own_shards(sharded, monkeypatch):
    files, read = [], Dataset.read

    def recording(self, split, shards):
        files[-1].extend(shard["file"] for shard in shards)
        return read(self, split, shards)

    monkeypatch.setattr(Dataset, "read", recording)
    for partition in partitions_of(sharded, 2, 1 << 30):
        files.append([])
        for epoch in range(2):
            list(partition.batches(9, 30, np.random.default_rng(epoch)))
    shards = len(sharded.shards_of("train"))
    assert shards >= 3
    assert sum(map(len, files)) <= shards + 1  # the one at the seam is read by both


def test_streamed_data_train_about_as_well_as_held_data(sharded):
    model, errors = config("spectral", budget=20_000, grid=sharded.grid), []
    for window_bytes in (1 << 30, 1):
        recipe = Recipe("tuned", "soap", 8, 16, 6e-3)
        training = Training(model, recipe, sharded, torch.device("cpu"), window_bytes)
        errors.append(list(training.epochs())[-1]["validation_error"])
    assert errors[0] != errors[1] < 1.5 * errors[0] < 0.05


def test_streaming_decodes_once_and_holds_one_window_at_a_time(sharded, monkeypatch):
    windows, decoded, load, read = [], [], WorkerPartition._arrays, SampleSource.read

    def recording(self, index):
        assert not any(window() is not None for window in windows)
        arrays = load(self, index)
        windows.append(weakref.ref(arrays[1]))
        return arrays

    monkeypatch.setattr(WorkerPartition, "_arrays", recording)
    monkeypatch.setattr(SampleSource, "read", lambda *given: decoded.append(1) or read(*given))
    partition, shards = partitions_of(sharded, 1, 1)[0], len(sharded.shards_of("train"))
    first, second = (
        [batch.psi.sum() for batch in partition.batches(18, 30, np.random.default_rng(0))]
        for _ in range(2)
    )
    assert (len(first), len(windows), len(decoded)) == (18, 2 * shards, shards)
    assert first == second
