import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import psiforge as pf
from deploy.answers import Answers, sample_rows
from deploy.artifacts import build
from deploy.definition import restore
from deploy.runtimes.torch import TorchCudaRuntime
from deploy.verification import UNVERIFIED
from factory.equilibrium.limits import EXAMPLE
from factory.storage import Location
from surrogates.metrics import relative_l2
from surrogates.models import ARCHITECTURES
from tests.helpers import PEAKED, example, untrained

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("gpu")]


def assert_equals_onnx(runtime, files):
    """On one case, on full and partial chunks, and from several threads at once."""
    rows = sample_rows(files.space, files.domain, 70)
    rows[5, 2] = 9
    answers = Answers.at(rows, pf.Model(files).runtime.results, files.domain)
    sure, trained = ~answers.borderline("float32"), files.domain.contains(rows)
    parts = [slice(1), slice(70), slice(3, 9), slice(5, 6)] * 5
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda part: runtime(rows[part]), parts))
    for part, (psi, in_range) in zip(parts, results, strict=True):
        np.testing.assert_array_equal(in_range[sure[part]], answers.in_range[part][sure[part]])
        assert relative_l2(psi, answers.psi[part])[trained[part]].max(initial=0) < 1e-5


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_torch_and_torchscript_equal_onnx(name):
    files = build(untrained(name), "torchscript", "float32")
    script = torch.jit.load(io.BytesIO(files.content["model.pt"]), map_location="cuda")
    for module in (restore(files), script):
        runtime = TorchCudaRuntime(module, files.domain)
        assert files.answers.errors_of(runtime).max() < 1e-5
        assert_equals_onnx(runtime, files)


def test_shipped_model_runs_compiled_and_guarded():
    model = pf.load(runtime="cuda")
    assert_equals_onnx(model.runtime, model.files)
    assert model.predict(example()).source == "surrogate"
    batch = model.flux(np.array([list(EXAMPLE.values()), PEAKED, [np.nan] * 9]))
    assert batch.status.tolist() == ["ok", "inaccurate", "out of range"]
    assert batch.error_estimate[0] < 1e-3


def test_derivatives_equal_those_on_a_cpu():
    flux, row = pf.load().torch(), torch.tensor([1.25, 0.4, 1.7, 0.3, 1.5e6, 2, 2, 2, 2])
    on_cpu = torch.func.jacrev(flux)(row, [1.1, 1.4], 0.2)
    on_gpu = torch.func.jacrev(flux.cuda())(row.cuda(), [1.1, 1.4], 0.2)
    torch.testing.assert_close(on_gpu.cpu(), on_cpu)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_engine_is_verified_on_its_first_load(name, tmp_path):
    try:
        files = build(untrained(name), "tensorrt", "float32")
    except pf.InputError as error:
        pytest.skip(str(error))
    if not files.card["tensorrt"]["verified"]:
        pytest.skip("this TensorRT's engines do not run on this GPU")
    files.card["tensorrt"] |= UNVERIFIED
    files.write(Location.of(tmp_path))
    assert_equals_onnx(pf.load(tmp_path).runtime, files)
    record = json.loads((tmp_path / "card.json").read_text())["tensorrt"]
    assert (record["verified"], record["measured_on"]) == (True, torch.cuda.get_device_name())
