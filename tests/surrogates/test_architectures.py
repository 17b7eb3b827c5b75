"""What makes each architecture the one that its name says."""

import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline
from torch import nn

from psiforge._src.deploy.format.packaging import untrained
from psiforge._src.factory.dataset.space import Space
from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge._src.surrogates.models.fno import FourierConvolution
from psiforge._src.surrogates.models.kan import SplineEdges
from psiforge._src.surrogates.models.layers import Pointwise
from psiforge._src.surrogates.models.surrogate import parameter_count
from psiforge._src.surrogates.models.transformer import linear_attention
from tests.helpers import config


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def network_and_inputs(name):
    surrogate = config(name, budget=10_000).initial(0)
    encoding = surrogate.encoding
    inputs = torch.randn(3, encoding.feature_count), torch.randn(3, *encoding.nodes, 2)
    return surrogate.network, *inputs


@pytest.mark.parametrize("encoding", ["tuned", "paper"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_budget_is_met(name, encoding):
    budgets = {None: 1e4 if name == "kan" else 1e5}
    budgets |= {int(budget): budget for budget in (1e4, 1.2e4, 1.5e4, 3e4, 3e5, 1e6)}
    for asked, expected in budgets.items():
        surrogate = config(name, encoding, asked, grid=(101, 161)).initial(0)
        assert parameter_count(surrogate) == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize(("columns", "rows", "modes"), [(8, 6, 2), (21, 33, 6)])
def test_fourier_layer_equals_one_made_with_an_fft(columns, rows, modes):
    layer, v = FourierConvolution(3, 4, (columns, rows), modes), torch.randn(columns, rows, 2, 3)
    weights = torch.complex(*layer.weights.unflatten(0, (modes, -1)).chunk(2, dim=3))
    kept = torch.arange(1 - modes, modes)
    spectrum = torch.zeros(columns // 2 + 1, rows, 2, 4, dtype=torch.complex64)
    spectrum[:modes, kept] = torch.fft.rfft2(v, dim=(1, 0))[:modes, kept] @ weights
    expected = torch.fft.irfft2(spectrum, (rows, columns), dim=(1, 0))
    torch.testing.assert_close(layer(v), expected, atol=2e-5, rtol=0)


def test_splines_are_cubic_b_splines_and_sum_to_one():
    x = torch.cat([3 * torch.randn(200, 1), torch.tensor([[-1e4], [1e4]])])
    splines = SplineEdges(1, 1).splines(x)[:, :, 0].T
    knots = np.arange(-3, 7) / 3
    expected = BSpline.design_matrix(torch.sigmoid(x[:, 0]).double(), knots, 3).toarray()
    np.testing.assert_allclose(splines, expected, atol=1e-6)
    np.testing.assert_allclose(splines.sum(1), 1, atol=1e-6)


def test_kan_layer_is_a_sum_of_functions_of_one_input_each():
    layer, (a, b, c, d) = SplineEdges(2, 3), torch.randn(4)
    ab, cd, ad, cb = layer(torch.tensor([[a, b], [c, d], [a, d], [c, b]]))
    torch.testing.assert_close(ab + cd, ad + cb)
    assert (ab - ad).abs().min() > 1e-4


def test_linear_attention_equals_its_quadratic_form():
    query, key, value = torch.randn(2, 7, 5), torch.randn(2, 11, 5), torch.randn(2, 11, 4)
    weights = (nn.functional.elu(query) + 1) @ (nn.functional.elu(key) + 1).mT
    expected = weights / weights.sum(2, keepdim=True) @ value
    torch.testing.assert_close(linear_attention(query, key, value), expected)


def test_mlp_has_six_layers():
    network = network_and_inputs("mlp")[0]
    assert sum(isinstance(module, nn.Linear) for module in network.modules()) == 6


def test_unet_carries_fine_detail_past_its_coarse_levels():
    network, features, coordinates = network_and_inputs("cnn")
    sizes = []

    def silence(_, __, image):
        sizes.append(image.shape[2:])
        return 0 * image

    for block in network.down[1:]:
        block.register_forward_hook(silence)
    assert (network(features, coordinates) != network(-features, coordinates)).all()
    assert sizes[:2] == [(4, 3), (2, 2)]


@pytest.mark.parametrize(
    ("name", "reached"), [("mlp", 1), ("kan", 1), ("cnn", 48), ("fno", 48), ("transformer", 48)]
)
def test_how_many_nodes_one_node_reaches(name, reached):
    network, features, coordinates = network_and_inputs(name)
    jacobian = torch.autograd.functional.jacobian(lambda c: network(features, c)[0], coordinates)
    assert jacobian[:, :, 0, 3, 3].any(2).sum() == reached
    assert not jacobian[:, :, 1:].any()  # nothing passes between cases


def test_pointwise_layer_is_the_same_in_training():
    layer, values = Pointwise(5, 7), torch.randn(2, 3, 4, 5)
    torch.testing.assert_close(layer.train()(values), layer.eval()(values))


@pytest.mark.parametrize("name", ["cnn", "fno", "spectral"])
def test_grid_networks_export_on_the_papers_grid(name):
    files = untrained(config(name, "paper", 10_000, grid=(101, 161)), Space.load("iid"))
    assert files.card["onnx"]["rel_l2_against_torch"] < 1e-5
