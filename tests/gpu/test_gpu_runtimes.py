import gc
import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.jit._serialization import load as load_script

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.definition import restore
from psiforge._src.deploy.format.reference_outputs import ReferenceOutputs
from psiforge._src.deploy.runtimes.tensorrt import TensorRtRuntime
from psiforge._src.deploy.runtimes.tensorrt_library import RTX, installed
from psiforge._src.deploy.runtimes.torch import TorchCudaRuntime
from psiforge._src.deploy.runtimes.verification import UNVERIFIED
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.deploy.targets.tensorrt_export import build_engine
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.models import ARCHITECTURES
from tests.helpers import PEAKED, example, untrained

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("gpu")]


def assert_equals_onnx(runtime, files):
    """On one case, on full and partial chunks, and from several threads at once."""
    rows = files.example_rows(70)
    rows[5, 2] = 9
    answers = ReferenceOutputs.at(rows, pf.Model(files).runtime.results, files.spec)
    sure, trained = ~answers.borderline("float32"), files.spec.contains(rows)
    parts = [slice(1), slice(70), slice(3, 9), slice(5, 6)] * 5
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda part: runtime(rows[part]), parts))
    for part, (psi, in_range) in zip(parts, results, strict=True):
        np.testing.assert_array_equal(in_range[sure[part]], answers.in_range[part][sure[part]])
        assert relative_l2(psi, answers.psi[part])[trained[part]].max(initial=0) < 1e-5


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_torch_and_torchscript_equal_onnx(name):
    files = TARGETS["torchscript"].build(untrained(name), "float32")
    script = load_script(io.BytesIO(files.content["model.pt"]), map_location="cuda")
    for module in (restore(files), script):
        runtime = TorchCudaRuntime(module, files.spec)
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


def with_engine(files):
    try:
        files = TARGETS["tensorrt"].build(files, "float32")
    except pf.InputError as error:
        pytest.skip(str(error))
    if not files.card["tensorrt"]["verified"]:
        pytest.skip("this TensorRT's engines do not run on this GPU")
    return files


@pytest.fixture(scope="module")
def engine(gpu):
    return with_engine(pf.load().files)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_engine_is_verified_on_its_first_load(name, tmp_path):
    files = with_engine(untrained(name))
    files.card["tensorrt"] |= UNVERIFIED
    files.write(Location.of(tmp_path))
    assert_equals_onnx(pf.load(tmp_path, runtime="tensorrt").runtime, files)
    record = json.loads((tmp_path / "card.json").read_text())["tensorrt"]
    assert (record["verified"], record["measured_on"]) == (True, torch.cuda.get_device_name())


def test_launch_outlives_the_callers_tensor_and_model(engine):
    answers = engine.answers
    launch = pf.Model(engine, "tensorrt").runtime.bind(torch.tensor(answers.rows).cuda())
    gc.collect()
    # Torch would hand freed memory to these.
    others = [torch.full(answers.rows.shape, torch.nan, device="cuda") for _ in range(1000)]
    assert relative_l2(launch()[0].cpu().numpy(), answers.psi).max() < 1e-5
    assert torch.stack(others).isnan().all()


def test_tensor_that_an_engine_would_misread_is_refused(engine):
    runtime = pf.Model(engine, "tensorrt").runtime
    rows = torch.tensor(engine.answers.rows).cuda()
    wrong = rows.cpu(), rows.double(), rows[:, :-1], rows[::2], rows[1:], rows.repeat(2000, 1)
    for tensor in wrong:
        with pytest.raises(pf.InputError, match=r"^rows "):
            runtime.bind(tensor)


def test_context_takes_only_the_memory_of_its_own_profile(engine):
    runtime = pf.Model(engine, "tensorrt").runtime
    row = torch.tensor(engine.answers.rows[:1]).cuda()
    sizes = [len(runtime.bind(row.repeat(count, 1)).scratch) for count in (1, 32, 4096)]
    assert 10 * max(sizes[:2]) < sizes[2]


def test_rtx_engine_on_another_gpu_names_the_other_extra(tensorrt):
    if torch.cuda.get_device_capability()[0] not in (9, 10):
        pytest.skip("this needs a data-centre GPU from the H100 on")
    files = pf.load().files
    plan = build_engine(installed(RTX), files.content["model.onnx"], files.encoding)
    with pytest.raises(pf.InputError, match=r"\.\[tensorrt\]"):
        TensorRtRuntime(plan, RTX, files.spec)
