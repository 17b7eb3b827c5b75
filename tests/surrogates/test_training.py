import threading
import time
from contextlib import suppress

import psutil
import pytest
import ray
import torch

import psiforge as pf
from factory.storage import Location
from surrogates.checkpoint import load_state, save_state
from surrogates.domain import Domain
from surrogates.ray_train import choose_workers, train_on_ray
from surrogates.recipe import Recipe
from surrogates.samples import join, read_shard
from surrogates.training import Training

RECIPE = Recipe(epochs=8, batch_size=125)  # odd, so that the workers' shares differ


def plain_loop(dataset, recipe=RECIPE, device="cpu"):
    torch.set_num_threads(1)
    domain = Domain.of(dataset.space, dataset.grid)
    samples = [
        join(read_shard(dataset, split, domain, shard) for shard in dataset.shards_of(split))
        for split in ("train", "validation")
    ]
    return Training("spectral", domain, recipe, *samples, torch.device(device))


def finished(training):
    list(training.epochs())
    return training.state()


def on_cpus(dataset, recipe, workers, folder):
    scaling = ray.train.ScalingConfig(num_workers=workers)
    return train_on_ray("spectral", dataset, recipe, scaling, Location.of(folder))


def test_two_workers_give_the_one_worker_result(dataset, tmp_path):
    one, two = (on_cpus(dataset, RECIPE, workers, tmp_path / str(workers)) for workers in (1, 2))
    assert two["history"][-1]["validation_loss"] < two["history"][0]["validation_loss"] / 3
    torch.testing.assert_close(two["weights"], one["weights"], rtol=0, atol=0)
    assert two["history"][-1]["train_loss"] == pytest.approx(
        one["history"][-1]["train_loss"], rel=1e-5
    )


def test_resumed_training_ends_with_the_same_weights(dataset, tmp_path):
    first, second = plain_loop(dataset), plain_loop(dataset)
    next(first.epochs())
    save_state(first.state(), tmp_path)
    second.resume(load_state(tmp_path))
    assert len(list(second.epochs())) == RECIPE.epochs - 1
    torch.testing.assert_close(
        second.state()["weights"], finished(first)["weights"], rtol=0, atol=0
    )


def test_killed_worker_is_replaced_and_goes_on_from_its_checkpoint(dataset, tmp_path):
    recipe, killed = Recipe(epochs=16, batch_size=16), []  # a checkpoint every 10 epochs

    def kill_a_worker():
        deadline = time.monotonic() + 300
        while not list(tmp_path.glob("run/checkpoint_*/*")) and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(1)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # others may end while we look
                if "RayTrainWorker" in " ".join(child.cmdline()):
                    child.kill()
                    killed.append(child)
                    return

    threading.Thread(target=kill_a_worker, daemon=True).start()
    state = on_cpus(dataset, recipe, 2, tmp_path)
    assert killed
    torch.testing.assert_close(
        state["weights"], finished(plain_loop(dataset, recipe))["weights"], rtol=0, atol=0
    )


def test_seed_changes_the_result(dataset):
    losses = {
        finished(plain_loop(dataset, Recipe(epochs=1, seed=seed)))["history"][0]["train_loss"]
        for seed in (0, 0, 1)
    }
    assert len(losses) == 2


def test_more_workers_than_exist_are_refused(cluster):
    with pytest.raises(pf.InputError, match="Ask for fewer"):
        choose_workers(4000)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_loop_learns_on_a_gpu(dataset):
    state = finished(plain_loop(dataset, Recipe(epochs=30, batch_size=128), "cuda"))
    assert state["history"][-1]["validation_loss"] < 3e-3


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_each_gpu_gets_a_worker(trained):
    assert (trained["device"], trained["workers"]) == ("cuda", torch.cuda.device_count())
