from typing import NamedTuple

import numpy as np
import pytest
import torch

import psiforge as pf
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.surrogates.evaluation.metrics import case_errors
from psiforge._src.surrogates.inputs.features import Features
from psiforge._src.surrogates.inputs.parametric import ParametricTensors
from psiforge._src.surrogates.models import ARCHITECTURES
from tests.helpers import SMALL_GRID, config, distance, example


def row(**changes):
    return torch.tensor([list((EXAMPLE | changes).values())], dtype=torch.float32)


@pytest.fixture(params=ARCHITECTURES)
def surrogate(request):
    """With random weights, since these properties are built in and not learnt."""
    torch.manual_seed(0)
    surrogate = config(request.param, budget=10_000).initial(0).eval()
    for weights in surrogate.parameters():
        torch.nn.init.normal_(weights, std=0.05)
    return surrogate


@torch.no_grad()
def test_flux_vanishes_exactly_where_the_solvers_does(surrogate):
    psi = surrogate(row(delta=-0.8))[0][0].numpy()
    np.testing.assert_array_equal(psi != 0, pf.solve(example(delta=-0.8), SMALL_GRID).inside)


@torch.no_grad()
def test_flux_scales_exactly_with_current_and_size(surrogate):
    (psi, in_range), (scaled, still_in_range) = (
        surrogate.unchecked(row()),
        surrogate.unchecked(row(R0=5, a=1.6, Ip=-3e6)),
    )
    torch.testing.assert_close(scaled, -8 * psi)
    assert in_range.item() is still_in_range.item() is True


def test_every_weight_gets_a_gradient(surrogate):
    surrogate.train()(row())[0].square().sum().backward()
    assert all(weights.grad.abs().sum() > 0 for weights in surrogate.parameters())


@torch.no_grad()
def test_flux_has_no_jump_at_the_edge_of_the_trained_range(surrogate):
    inside, flag = surrogate.unchecked(row(kappa=1.0))
    outside, other_flag = surrogate.unchecked(row(kappa=0.999))
    assert (flag.item(), other_flag.item()) == (True, False)
    assert distance(outside.numpy(), inside.numpy()) < 1e-3
    torch.testing.assert_close(surrogate.train()(row(kappa=1.0))[0], inside)


@torch.no_grad()
def test_untrained_spectral_model_is_the_thin_ellipse_with_uniform_current():
    ellipse = pf.Case(
        pf.MillerBoundary(50, 0.01, 1.7, 0), pf.TabulatedProfiles([1, 1], [0, 0]), 1.5e6
    )
    psi = config("spectral").initial(0)(row(R0=50, a=0.01, delta=0))[0][0].numpy()
    assert distance(psi, pf.solve(ellipse, SMALL_GRID).psi) < 1e-3


def test_encoding_takes_shapes_and_profiles_from_any_source():
    class Ellipse(NamedTuple):
        epsilon = torch.tensor([[0.32]])
        kappa = torch.tensor([[1.7]])

        def chords(self, y):
            return 0 * y[None], torch.sqrt(1 - y * y)[None]

        def profiles(self, x):
            return 8e4 * (1 - x[None] ** 2) ** 2, 2e4 * x[None] ** 2 * (1 - x**2) ** 2

    values = EXAMPLE | {"delta": 0, "beta0": 0.8, "hollow": 1}
    family = ParametricTensors(
        {name: torch.tensor([[float(value)]]) for name, value in values.items()}, {}
    )
    torch.testing.assert_close(Features(8, 10)(Ellipse()), Features(8, 10)(family))


def test_optional_parameters_are_inputs_only_if_they_varied():
    space = Space.from_dict({"base": "iid", "beta0": [0.2, 0.9], "hollow": 1})
    surrogate = config("spectral", space=space).initial(0)
    spec = surrogate.spec
    assert (spec.inputs[9:], spec.fixed) == (["beta0"], {"hollow": 1})
    assert spec.trained_range["epsilon"] == pytest.approx([0.2, 0.5])
    rows = torch.cat([row(beta0=0.5), row(beta0=0.1)])
    assert surrogate.unchecked(rows)[1].tolist() == [True, False]
    assert spec.contains(rows.numpy()).tolist() == [True, False]


@torch.no_grad()
def test_paper_encoding_gives_the_network_the_nine_parameters_and_the_true_grid():
    surrogate, seen = config("mlp", "paper", 10_000).initial(0), []
    surrogate.network.register_forward_hook(lambda _, inputs, out: seen.extend([*inputs, out]))
    psi, in_range = surrogate.unchecked(torch.cat([row(), row(R0=5, a=1.6)]))
    (features, coordinates, output), eq = seen, pf.solve(example(), SMALL_GRID)
    assert (features.shape, in_range.tolist()) == ((2, 9), [True, False])
    np.testing.assert_allclose(coordinates[0, :, 0, 0] * 0.75 + 1.25, eq.R, atol=1e-6)
    np.testing.assert_allclose(coordinates[0, 0, :, 1] * 1.25, eq.Z, atol=1e-6)
    np.testing.assert_array_equal(psi[0], np.where(eq.inside, output[0], 0))


def test_errors_count_only_points_inside_the_plasma():
    label, predicted = np.array([[[0, 3.0], [-4, 0]]]), np.array([[[0, 3.5], [-4, 0]]])
    assert case_errors(predicted, label)[:, 0] == pytest.approx([0.5 / 7, 0.5 / 5, 0.5 / 2])
