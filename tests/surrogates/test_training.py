import os
import signal
import time
from copy import deepcopy
from dataclasses import replace

import pytest
import ray
import torch
from pytorch_optimizer import SOAP

import psiforge as pf
from psiforge._base.errors import TrainingError
from psiforge._base.storage.location import Location
from psiforge._src.surrogates.distributed.trainer import choose_workers, train_on_ray
from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge._src.surrogates.training import loop
from psiforge._src.surrogates.training.acceleration import quicker
from psiforge._src.surrogates.training.checkpoint import load_state, save_state
from psiforge._src.surrogates.training.loop import Customisation, Training
from psiforge._src.surrogates.training.optimisers import share_of_rate
from psiforge._src.surrogates.training.recipe import Recipe
from psiforge._src.surrogates.training.samples import Samples, SampleSource
from psiforge._src.surrogates.training.soap import BETAS, EPSILON, STEPS_PER_BASIS, Soap
from psiforge._src.surrogates.training.tracing import Traced
from tests.helpers import config

RECIPE = Recipe("tuned", "soap", 8, 125, 6e-3)  # an odd batch, so that the workers' shares differ
SMALL = config("spectral", budget=20_000)


def plain_loop(dataset, recipe=RECIPE, device="cpu", model=SMALL):
    torch.set_num_threads(1)
    return Training(model, recipe, dataset, torch.device(device))


def finished(training):
    list(training.epochs())
    return training.state()


def on_cpus(dataset, recipe, workers, folder, model=SMALL, **options):
    scaling = ray.train.ScalingConfig(num_workers=workers)
    return train_on_ray(model, recipe, dataset, scaling, Location.of(folder), **options)


def test_two_workers_outlive_a_kill_and_give_the_one_worker_result(dataset, tmp_path, capsys):
    killed = tmp_path / "killed"

    class Mortal(SMALL.architecture):
        epoch = 0

        def train(self, mode=True):
            self.epoch += mode
            if self.epoch == 4 and torch.distributed.get_rank() == 1 and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().train(mode)

    epochs, mortal = [], replace(SMALL, architecture=Mortal)
    options = {"checkpoint_seconds": 0, "watch": lambda epoch, entry: epochs.append(epoch)}
    two = on_cpus(dataset, RECIPE, 2, tmp_path / "checkpoints", mortal, **options)
    assert "A training worker failed" in capsys.readouterr().err
    assert (epochs.count(1), epochs.count(2), epochs[-1]) == (1, 1, RECIPE.epochs)
    one = finished(plain_loop(dataset))
    torch.testing.assert_close(two["weights"], one["weights"], rtol=0, atol=0)
    first, *_, last = two["history"]
    assert last["validation_loss"] < first["validation_loss"] / 3
    assert last["train_loss"] == pytest.approx(one["history"][-1]["train_loss"], rel=1e-5)


def test_two_traced_workers_give_the_one_worker_result(dataset, tmp_path):
    def rank_of_two(rank):
        torch.set_num_threads(1)
        store = torch.distributed.FileStore(str(tmp_path / "meeting"), 2)
        torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
        training = Training(model, recipe, dataset, torch.device("cpu"))
        assert isinstance(training._forward.module, Traced)
        return finished(training)["weights"]

    model, recipe = config("spectral", "lean", 3000), Recipe("lean", "soap", 2, 5, 6e-3, 0, 1000)
    task = ray.remote(num_cpus=0, max_calls=1)(rank_of_two)
    two, _ = ray.get([task.remote(0), task.remote(1)])
    one = finished(plain_loop(dataset, recipe, model=model))["weights"]
    torch.testing.assert_close(two, one, rtol=0, atol=0)


def test_ranks_on_unlike_processors_hold_the_same_weights(dataset, tmp_path):
    def rank_of_two(rank):
        torch.set_num_threads(1)
        store = torch.distributed.FileStore(str(tmp_path / "meeting"), 2)
        torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
        training = Training(SMALL, replace(RECIPE, epochs=2), dataset, torch.device("cpu"))
        list(training.epochs())
        return dict(training.surrogate.named_parameters())

    task = ray.remote(num_cpus=0, max_calls=1)(rank_of_two)
    # This variable makes MKL round as on an old processor.
    unlike = task.options(runtime_env={"env_vars": {"MKL_CBWR": "COMPATIBLE"}})
    first, second = ray.get([task.remote(0), unlike.remote(1)])
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_training_resumed_after_any_epoch_ends_with_the_same_weights(dataset, tmp_path):
    recipe, files = replace(RECIPE, epochs=4, batch_size=16, subset=500), []
    unbroken = plain_loop(dataset, recipe)
    for _ in unbroken.epochs():
        files.append(Location.of(tmp_path / str(len(files))))
        save_state(unbroken.state(), files[-1])
    for done, file in enumerate(files, 1):
        resumed = plain_loop(dataset, recipe)
        resumed.resume(load_state(file))
        assert len(list(resumed.epochs())) == recipe.epochs - done
        torch.testing.assert_close(
            resumed.state()["weights"], unbroken.state()["weights"], rtol=0, atol=0
        )


def test_soap_takes_the_steps_of_an_independent_implementation():
    torch.manual_seed(0)
    ours = [torch.randn(shape, dtype=torch.float64) for shape in ((5,), (6, 6), (4, 3, 3, 2))]
    theirs, start = deepcopy(ours), deepcopy(ours)
    soap = Soap(weights.requires_grad_() for weights in ours)
    soap.param_groups[0]["lr"] = 0.01
    peer = SOAP(
        theirs, 0.01, BETAS, weight_decay=0, precondition_frequency=STEPS_PER_BASIS, eps=EPSILON
    )
    for _ in range(3 * STEPS_PER_BASIS):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one) + 0.3
        soap.step()
        peer.step()
    for one, other, first in zip(ours, theirs, start, strict=True):
        assert (one - other).norm() < 1e-4 * (other - first).norm()


def test_soap_takes_up_a_checkpoint_whose_mean_is_not_rotated():
    torch.manual_seed(0)
    weights = torch.randn(4, 3, dtype=torch.float64, requires_grad=True)
    soap, mean = Soap([weights]), 0
    for step in range(STEPS_PER_BASIS + 5):
        weights.grad = torch.randn_like(weights)
        mean = BETAS[0] * mean + (1 - BETAS[0]) * weights.grad * (step > 0)
        soap.step()
    released = deepcopy(soap.state_dict())
    momentum = released["state"][0].pop("momentum")
    released["state"][0]["mean"] = mean
    (resumed := Soap([weights])).load_state_dict(released)
    torch.testing.assert_close(resumed.state[weights]["momentum"], momentum)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_traced_passes_give_the_gradients_of_plain_ones(dataset, name, monkeypatch):
    monkeypatch.setattr(loop, "_STEPS_WORTH_TRACING", 0)
    recipe = Recipe("lean", "soap", 1, 8, 6e-3, 0, 32)
    training = plain_loop(dataset, recipe, model=config(name, "lean", 5000))
    traced, weights = training._forward, list(training.surrogate.network.parameters())
    for step, shares in enumerate(training._batches(0)):
        expected = torch.autograd.grad(traced.loss(*shares[0]), weights)
        traced.set_gradients([shares[0]])
        for w, gradient in zip(weights, expected, strict=True):
            assert (w.grad - gradient).norm() <= 1e-4 * gradient.norm()
        training._step(step, shares)


def test_trace_does_not_keep_a_tensor_that_each_pass_adds_to():
    class Adding(torch.nn.Linear):
        def forward(self, parameters, psi):
            total = torch.zeros(2, 1)
            total[:1] += super().forward(parameters).sum()
            return (total - psi).square().sum()

    plain = Adding(3, 1)
    traced = Traced(plain)
    for _ in range(3):
        batch = torch.randn(2, 3), torch.randn(2, 1)
        ours, expected = (torch.autograd.grad(f(*batch) / 2, plain.weight) for f in (traced, plain))
        torch.testing.assert_close(ours, expected)


def test_fewer_validations_change_only_the_history(dataset):
    model, recipe = config("spectral", "lean", 3000), Recipe("lean", "soap", 5, 16, 6e-3, 0, 64)
    cpu, custom = torch.device("cpu"), Customisation(epochs_per_entry=2)
    often, seldom = (
        finished(Training(model, recipe, dataset, cpu, custom=each)) for each in (None, custom)
    )
    torch.testing.assert_close(often["weights"], seldom["weights"], rtol=0, atol=0)
    assert [entry["epoch"] for entry in seldom["history"]] == [2, 4, 5]
    mean = (often["history"][0]["train_loss"] + often["history"][1]["train_loss"]) / 2
    assert seldom["history"][0]["train_loss"] == pytest.approx(mean, rel=1e-5)


def test_seed_changes_the_result(dataset):
    losses = {
        finished(plain_loop(dataset, replace(RECIPE, epochs=1, seed=seed)))["history"][0][
            "train_loss"
        ]
        for seed in (0, 0, 1)
    }
    assert len(losses) == 2


def test_paper_recipe_has_the_papers_settings():
    recipes = {name: Recipe.of(name, 1000, "paper") for name in ("mlp", "cnn", "kan")}
    assert recipes == {
        "mlp": Recipe("paper", "adam", 200, 64, 1e-3),
        "cnn": Recipe("paper", "adam", 200, 64, 1e-4),
        "kan": Recipe("paper", "adam", 200, 16, 1e-3),
    }
    assert [share_of_rate("adam", epoch, 200) for epoch in (0, 149, 150, 199)] == [1, 1, 0.1, 0.1]
    assert Recipe.of("mlp", 1000, optimiser="adam").name == "tuned+adam"


def test_small_dataset_gets_small_batches_unless_the_user_says_otherwise():
    sizes = [Recipe.of("spectral", cases).batch_size for cases in (10, 3200, 60_000)]
    assert (sizes, Recipe.of("spectral", 10, batch_size=99).batch_size) == ([16, 100, 512], 99)


def test_paper_recipe_is_plain_adam_on_the_mean_squared_error(dataset):
    model, recipe = config("spectral", "paper", 20_000), Recipe("paper", "adam", 4, 3000, 1e-3)
    history = finished(plain_loop(dataset, recipe, model=model))["history"]
    cases, fields = zip(*dataset.read("train"), strict=True)
    parameters = torch.cat([torch.tensor(each.columns(model.spec.inputs)) for each in cases])
    psi, surrogate = torch.cat([*map(torch.tensor, fields)]), model.initial(0)
    adam, losses = torch.optim.Adam(surrogate.parameters(), 1e-3, (0.99, 0.99)), []
    for _ in history:
        adam.zero_grad()
        losses.append(torch.nn.functional.mse_loss(surrogate(parameters.float())[0], psi))
        losses[-1].backward()
        adam.step()
    expected = torch.stack(losses).tolist()
    assert [entry["train_loss"] for entry in history] == pytest.approx(expected, rel=1e-4)
    assert expected[-1] < 0.99 * expected[0]


def test_divergence_in_a_worker_is_one_plain_error(dataset, tmp_path):
    class Exploding(SMALL.architecture):
        def forward(self, features, coordinates):
            return super().forward(features, coordinates) * torch.inf

    with pytest.raises(TrainingError, match="diverged in epoch 1"):
        on_cpus(dataset, RECIPE, 1, tmp_path, replace(SMALL, architecture=Exploding))


def test_quicker_form_of_the_loss_is_taken_only_if_its_gradient_is_right():
    weights = torch.nn.Parameter(torch.ones(3))

    class Loss(torch.nn.Module):
        def __init__(self, pause=0.0, factor=1.0):
            super().__init__()
            self.weights, self.pause, self.factor = weights, pause, factor

        def forward(self, parameters, psi):
            time.sleep(self.pause)
            return self.factor * (self.weights * parameters - psi).square().sum()

    batch, plain, right = Samples(torch.ones(3), torch.zeros(3)), Loss(pause=0.02), Loss()
    assert quicker(plain, Loss(factor=1.001), batch) is plain
    assert quicker(plain, right, batch) is right
    assert weights.grad is None


def test_more_workers_than_exist_are_refused(cluster):
    with pytest.raises(pf.InputError, match="Ask for fewer"):
        choose_workers(4000)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_each_gpu_gets_a_worker(trained):
    assert (trained["device"], trained["workers"]) == ("cuda", torch.cuda.device_count())


def test_subset_trains_on_the_first_cases_and_prepared_data_change_nothing(dataset):
    model, recipe = config("spectral", budget=3000), Recipe("tuned", "soap", 2, 32, 6e-3, 0, 200)
    sampled, cpu = model.initial(0).encoding.sampled, torch.device("cpu")
    source, prepared = SampleSource(dataset, model, sampled, cpu), {}
    for split in ("train", "validation"):
        prepared |= {
            (split, s["file"]): source.of_shard(split, s) for s in dataset.shards_of(split)
        }
    prepared["train", dataset.shards_of("train")[0]["file"]][1][200:] = float("nan")
    plain, shared = (Training(model, recipe, dataset, cpu, prepared=p) for p in (None, prepared))
    errors = [
        [entry["validation_error"] for entry in epochs]
        for epochs in (plain.epochs(), shared.epochs(use_ema=True))
    ]
    assert errors[0][0] != errors[1][0]  # the running mean is validated, and the weights stay
    assert errors[0][1] == errors[1][1]
