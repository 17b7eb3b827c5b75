import json
from copy import deepcopy

import numpy as np
import onnx
import pytest
import torch

import psiforge as pf
from psiforge._base.errors import ExportError
from psiforge._base.storage.location import Location
from psiforge._base.storage.protection import check_output_file
from psiforge._src.deploy.format.files import ANSWERS, ModelFiles
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.deploy.targets.onnx import Onnx
from psiforge._src.deploy.targets.torchscript_export import load_script
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.surrogates.models import ARCHITECTURES
from psiforge.cli.summaries import SUMMARIES
from tests.c_programs import need
from tests.helpers import ROOT, distance, python, untrained

ALONE = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np, onnxruntime, torch
stored = np.load("answers.npz")
from torch.jit._serialization import load
session, script = onnxruntime.InferenceSession("model.onnx"), load("model.pt")
for rows in ([0], [1, 2, 3] * 11):
    given, right = stored["parameters"][rows], stored["psi"][rows]
    for psi, ok in (session.run(None, {"parameters": given}), script(torch.tensor(given))):
        assert np.linalg.norm(np.asarray(psi) - right) < 1e-5 * np.linalg.norm(right)
        assert ok.tolist() == [row != 1 for row in rows]
peaked = np.float32([[1, 0.3, 1.7, 0.3, 1e6, 1, 12, 1, 12, 0.8]])
for _, ok in (session.run(None, {"parameters": peaked}), script(torch.tensor(peaked))):
    assert not ok[0]
print(*{"psiforge", "surrogates", "deploy", "factory"} & set(sys.modules), "alone")
"""


def with_wrong_answers(files, **changes):
    answers = files.answers._replace(**changes)
    return ModelFiles(files.card, files.content | {ANSWERS: answers.to_bytes(answers.rows)})


def test_artifacts_run_with_none_of_our_code(tmp_path):
    pf.deploy("wide", "torchscript", tmp_path)
    assert python("-c", ALONE, cwd=tmp_path).split() == ["alone"]
    assert not any(str(ROOT).encode() in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_architecture_has_an_opt_in_half_precision(name):
    files = TARGETS["torchscript"].build(untrained(name), "float16")
    assert 1e-6 < files.card["torchscript"]["rel_l2_against_torch"] < 1e-2
    assert files.card["onnx"]["precision"] == "float32"


def test_papers_encoding_becomes_c():
    need("cc")
    assert TARGETS["c"].build(untrained("cnn", "paper")).card["c"]["rel_l2_against_torch"] < 1e-5


def test_graphs_keep_to_the_onnx_versions_that_the_docs_give():
    """If these change, measure the oldest ONNX Runtime of docs/deployment.md again."""
    for files in (pf.load("wide").files, pf.load("any-shape").files, untrained("transformer")):
        graph = onnx.load_from_string(files.content["model.onnx"])
        assert graph.ir_version == 10
        assert {(each.domain, each.version) for each in graph.opset_import} == {("", 20)}


def test_half_precision_is_on_the_card_and_is_undone_by_the_next_deployment(tmp_path):
    half = pf.deploy("wide", "onnx", tmp_path / "half", precision="float16")
    record = json.loads((tmp_path / "half" / "card.json").read_text())["onnx"]
    assert (record["precision"], record["checked_cases"]) == ("float16", 64)
    error = distance(*(pf.load(source).flux(EXAMPLE).psi for source in (half["path"], "wide")))
    assert 1e-5 < error < record["rel_l2_against_torch"] < 1e-2
    assert pf.deploy(half["path"], out=tmp_path / "full")["rel_l2_against_torch"] < 1e-5


@pytest.mark.parametrize("fault", ["psi", "in_range"])
def test_model_that_misses_its_answers_is_refused_on_loading(fault, tmp_path):
    files = pf.load().files
    wrong = {"psi": files.answers.psi * np.float32(1 + 3e-5), "in_range": np.ones(4, bool)}
    with_wrong_answers(files, **{fault: wrong[fault]}).write(Location.of(tmp_path))
    with pytest.raises(pf.InputError, match="misses the right answers"):
        pf.load(tmp_path)


def test_flag_at_the_threshold_may_go_either_way():
    model = pf.load()
    answers, last = model.files.answers, np.arange(4) == 3
    turned = answers._replace(in_range=answers.in_range ^ last)
    assert turned.errors_of(model.runtime).max() == np.inf
    near = turned._replace(error_estimate=np.where(last, 5.001e-3, answers.error_estimate))
    assert near.errors_of(model.runtime).max() < 1e-5


def test_torchscript_checks_itself_wherever_it_is_loaded():
    files = TARGETS["torchscript"].build(pf.load().files, "float32")
    script = load_script(files.content["model.pt"])
    script.state_dict()["traced.network.coefficients.bias"].add_(1e-3)
    with pytest.raises(torch.jit.Error, match="misses its stored answers"):
        script(torch.tensor(files.answers.rows))


@pytest.mark.parametrize("target", ["onnx", "torchscript"])
def test_export_that_differs_from_torch_is_refused(target, monkeypatch):
    def altered(surrogate, precision):
        other = deepcopy(surrogate)
        other.network.coefficients.bias.data += 1e-3
        return other

    files = untrained("spectral")  # a graph of the right precision would not be exported again
    files = files.with_artifact("onnx", files.card.onnx | {"precision": "float16"})
    monkeypatch.setattr(f"psiforge._src.deploy.targets.{target}_export.in_precision", altered)
    with pytest.raises(ExportError, match="refused"):
        TARGETS[target].build(files, "float32")


class Sources(Onnx):
    """A target of several files, as a new one would be written."""

    name, file = "sources", "model.c"

    def export(self, files, definition, precision):
        content = {"model.c": b"/* code */", "model.h": b"/* header */"}
        return self.verified(self.added(files, content, precision))


def test_new_target_needs_only_its_class_and_an_entry(tmp_path, monkeypatch):
    monkeypatch.setitem(TARGETS, Sources.name, Sources())
    result = pf.deploy("wide", "sources", tmp_path)
    assert isinstance(result, pf.DeployResult)
    assert (result.artifact, result.verified) == (str(tmp_path / "model.c"), True)
    assert pf.load(tmp_path).files.content["model.h"] == b"/* header */"
    assert "model.h" not in pf.load(tmp_path).files.without_exports().content
    with pytest.raises(pf.InputError, match="would damage it"):
        check_output_file(Location.of(tmp_path / "model.h"))
    (tmp_path / "model.h").write_text("changed")
    with pytest.raises(pf.InputError, match=r"model\.h is not the file that its card describes"):
        pf.load(tmp_path)


def test_card_cannot_name_a_file_outside_its_folder(tmp_path):
    files = pf.load().files
    files.with_artifact("other", files.card.onnx | {"file": "../x"}).write(Location.of(tmp_path))
    with pytest.raises(pf.InputError, match="no file in its folder"):
        pf.load(tmp_path)


def test_bench_refuses_an_encoding_that_needs_a_machine():
    with pytest.raises(pf.InputError, match="'sensors' must be one of: tuned, lean, paper"):
        pf.bench("cnn", "sensors")


def test_bench_times_every_runtime_beside_the_solver_and_the_paper():
    result = pf.bench(["wide", "cnn"], seconds=0.01)
    rows = {(row["model"], row["runtime"]): row for row in result["rows"]}
    expected = {
        (model, name) for model in ("wide", "cnn") for name in ("torch", "torchscript", "onnx")
    }
    assert set(rows) >= expected | {("solver", "solve"), ("wide", "flux"), ("wide", "predict")}
    for times in (row[size] for row in rows.values() for size in ("one", "bulk")):
        assert 0 < times["median_us"] <= times["p99_us"] <= times["worst_us"]
    assert rows["cnn", "torch"]["paper_us"] == 26_800
    assert result.rows[0].one.median_us == rows["solver", "solve"]["one"]["median_us"]
    assert "cnn: torchscript" in SUMMARIES["bench"](json.loads(json.dumps(result)))
