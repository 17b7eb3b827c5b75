import pytest

import psiforge as pf
from psiforge._src.deploy.format.definition import restore
from psiforge._src.deploy.runtimes.torch import TorchCudaRuntime
from tests.machine_models import small_dataset, small_model

pytestmark = pytest.mark.gpu


def test_machines_model_trains_and_runs_on_the_gpu(gpu, tmp_path):
    data = small_dataset(tmp_path)
    model = small_model(data, "cuda")
    assert pf.evaluate(model, data).rel_l2.median < 4e-3
    runtime = TorchCudaRuntime(restore(model.files), model.files.spec)
    assert model.files.answers.errors_of(runtime).max() < 1e-5
