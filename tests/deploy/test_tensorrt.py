"""All of TensorRT that needs no GPU. TensorRT for RTX builds real plans without one."""

import logging
import re
import sys

import numpy as np
import pytest
import torch

import psiforge as pf
from psiforge._src.deploy.runtimes.cuda import check_rows
from psiforge._src.deploy.runtimes.tensorrt import check_layout, smallest_profile
from psiforge._src.deploy.runtimes.tensorrt_library import (
    RTX,
    STANDARD,
    check_gpu,
    deserialized,
    installed,
    started,
)
from psiforge._src.deploy.targets.tensorrt_export import build_engine
from tests.helpers import example

CPU = torch.device("cpu")


@pytest.fixture
def trt(tensorrt):
    return installed(RTX)


def build_wide(trt):
    files = pf.load().files
    return build_engine(trt, files.content["model.onnx"], files.encoding)


def test_missing_tensorrt_gives_the_install_command(monkeypatch, tmp_path):
    for name in ("tensorrt", "tensorrt_rtx"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(pf.InputError, match=r"pip install '\.\[tensorrt\]'"):
        pf.deploy("wide", "tensorrt", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_engine_is_opened_only_on_request_and_never_unchecked(tensorrt, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    result = pf.deploy("wide", "tensorrt", tmp_path, precision="float16")
    assert (result["verified"], result["precision"], result["latency"]) == (False, "float16", None)
    for source in (tmp_path, pf.deploy("wide", "tensorrt")["uri"]):
        assert pf.load(source).predict(example()).source == "surrogate"
        with pytest.raises(pf.InputError, match="needs an NVIDIA GPU"):
            pf.load(source, runtime="tensorrt")


def test_plan_has_no_tf32_and_profiles_that_need_little_memory(trt, caplog):
    with caplog.at_level(logging.DEBUG, "psiforge._src.deploy.runtimes.tensorrt_library"):
        plan = build_wide(trt)
    assert set(re.findall(rb"\btf32=(\d)", plan)) == {b"0"}
    largest, one_row, chunk = map(int, re.findall(r"Total Activation Memory: (\d+)", caplog.text))
    assert one_row <= chunk < largest / 10


def test_rows_run_in_the_smallest_profile_that_takes_them():
    chosen = [smallest_profile([4096, 1, 32], count) for count in (1, 2, 32, 33, 4096)]
    assert chosen == [1, 2, 2, 0, 0]
    assert smallest_profile([4096, 1], 32) == 0  # an engine may have only these two
    with pytest.raises(pf.InputError, match=r"4,097 cases.* at most 4,096"):
        smallest_profile([4096, 1, 32], 4097)


@pytest.mark.parametrize(
    ("rows", "found"),
    [
        (np.ones((2, 9), np.float32), "ndarray"),
        (torch.ones(2, 9).double(), "float64"),
        (torch.ones(2, 9, device="meta"), "on meta"),
        (torch.ones(2, 8), r"\(2, 8\)"),
        (torch.ones(9), r"\(9,\)"),
        (torch.ones(0, 9), r"\(0, 9\)"),
        (torch.ones(2, 9).to_sparse(), "dense"),
    ],
)
def test_buffer_of_another_type_shape_or_device_is_refused(rows, found):
    check_rows(torch.ones(2, 9), 9, CPU)
    with pytest.raises(pf.InputError, match=found):
        check_rows(rows, 9, CPU)


def test_buffer_with_gaps_or_off_its_alignment_is_refused():
    memory = torch.ones(200)
    rows = memory[-memory.data_ptr() % 256 // 4 :][:81].view(9, 9)
    check_layout(rows)
    for view in (rows.T, rows[::2], rows[:1].expand(9, 9)):
        with pytest.raises(pf.InputError, match="strides"):
            check_layout(view)
    with pytest.raises(pf.InputError, match="36 bytes past a multiple of 256"):
        check_layout(rows[1:])


def test_builder_that_cannot_start_names_the_package_for_older_drivers(trt, monkeypatch):
    def builder(logger):  # as TensorRT's does; that of TensorRT for RTX needs no driver
        logger.log(trt.ILogger.ERROR, "CUDA initialization failure with error: 35.")
        raise TypeError("pybind11::init(): factory function returned nullptr")

    monkeypatch.setattr(trt, "Builder", builder)
    monkeypatch.setattr(trt, "__name__", STANDARD)
    with pytest.raises(pf.InputError, match=r"error: 35.*pip install tensorrt-cu12"):
        build_wide(trt)


def test_engine_that_does_not_load_says_why(trt):
    # A machine with no driver gives the same error as one with an old driver.
    remedy = "Deploy it" if torch.cuda.is_available() else "pip install tensorrt-rtx-cu12"
    plan = b"no plan" if torch.cuda.is_available() else build_wide(trt)
    with pytest.raises(pf.InputError, match=f"does not load.*{remedy}"):
        deserialized(trt, started(trt, trt.Runtime), plan)


def test_rtx_engine_is_for_the_gpus_that_its_library_names(trt):
    for name in trt.ComputeCapability.__members__:
        if name.startswith("SM") and name != "SM75":  # Turing needs an engine of its own
            check_gpu(RTX, "card", divmod(int(name[2:]), 10))
    for gpu, capability in (("T4", (7, 5)), ("H100", (9, 0)), ("B200", (10, 0))):
        check_gpu(STANDARD, gpu, capability)
        with pytest.raises(pf.InputError, match=rf"not on the {gpu}.*'\.\[tensorrt\]'"):
            check_gpu(RTX, gpu, capability)
