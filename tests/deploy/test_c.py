"""The target c, as a control engineer builds it."""

import re
import shutil
from pathlib import Path

import pytest

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.outputs.output_graph import OutputGraph
from psiforge._src.deploy.outputs.selection import Selection
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.deploy.targets.c.sources import Sources
from psiforge.cli.summaries import summarise
from tests.c_programs import STRICT, abuse, build, call, need

NASTY = '9 */ #include "x" ??/\n\\ é'
TWO_MODELS = """
#include "%s/model.h"
#include "%s/model.h"
static %s_workspace one_work;
static %s_outputs one;
static %s_workspace other_work;
static %s_outputs other;
int main(void) {
  const float row[] = {1.25f, 0.4f, 1.7f, 0.3f, 1.5e6f, 2, 2, 2, 2, 0.8f, 4};
  const int good = %s_run(row, &one, &one_work) && %s_run(row, &other, &other_work);
  return !(good && one.psi[50][80] > 0.1f && other.q95 > 2 && other.q95 < 6);
}
"""


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    need("cc")
    return pf.deploy("wide", "c", tmp_path_factory.mktemp("c"))


def written(folder, outputs, name=None, files=None, **more):
    """A folder of C that no compiler has seen."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CC", "no-such-compiler")
        selection = Selection.of(outputs, more.get("points"), more.get("jacobian", False))
        files = TARGETS["c"].build(files or pf.load().files, selection=selection, name=name)
    files.write(Location.of(folder))
    return files.artifacts["c"]


def test_selftest_checks_the_stored_cases_and_prints_its_time(wide, tmp_path):
    sources = [f"{wide.path}/{name}" for name in ("model.c", "selftest.c")]
    call(tmp_path, "cc", *STRICT, "-O3", "-march=native", "-fstack-usage", "-c", sources[0])
    printed = call(tmp_path, build("cc", tmp_path, "model.o", sources[1]), "100")
    assert len(re.findall(r"\d us\b", printed)) == 1

    frames = [line.split("\t") for line in (tmp_path / "model.su").read_text().splitlines()]
    assert 2 * max(int(size) for _, size, _ in frames) < wide["stack_bytes"]
    symbols = [line.split()[-2:] for line in call(tmp_path, "nm", "model.o").splitlines()]
    allowed = {"sqrtf", "memcpy", "memset", "memmove", "__stack_chk_fail", "_GLOBAL_OFFSET_TABLE_"}
    assert {name for kind, name in symbols if kind == "U"} <= allowed
    assert [name for kind, name in symbols if kind in "TBbDdC"] == [f"{wide['prefix']}_run"]

    shutil.copy(f"{wide.path}/model.h", tmp_path)
    wrong = (
        Path(sources[1]).read_text().replace("1.25f", "1.26f").replace("  1.0f,", "  1.0001f,", 1)
    )
    (tmp_path / "wrong.c").write_text(wrong)
    assert "psi is off" in call(
        tmp_path, build("cc", tmp_path, "model.o", "wrong.c"), "1", status=1
    )


def test_artifact_is_checked_documented_and_registered(wide):
    assert (wide.verified, wide["checked_cases"]) == (True, 64)
    assert wide.rel_l2_against_torch < 1e-5
    assert "c" in next(row for row in pf.models().models if row.name == "wide").artifacts
    header = Path(wide.path, "model.h").read_text()
    assert all(part in header for part in ("4  Ip [A]", "[Wb/rad] */\n  float psi[101][161];"))
    assert pf.load(wide.path).card["c"]["outputs"] == ["psi"]


@pytest.fixture(scope="module")
def with_outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    written(folder, "psi,axis")
    return folder


@pytest.mark.parametrize(("compiler", "option"), [("gcc", "-march=native"), ("clang", "-O0")])
def test_nan_and_infinities_trip_no_sanitiser(compiler, option, with_outputs, tmp_path):
    abuse(compiler, with_outputs, tmp_path, option)


@pytest.fixture(scope="module")
def scalars(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scalars")
    return folder, written(folder, "q95,beta_p", jacobian=True)


@pytest.mark.parametrize(("compiler", "width"), [("gcc", 1), ("gcc", 16), ("clang", 8)])
def test_every_width_of_vector_gives_the_same(compiler, width, scalars, tmp_path):
    sources = [scalars[0] / name for name in ("model.c", "selftest.c")]
    options = "-Wno-psabi", f"-DPSIFORGE_WIDTH={width}"
    call(tmp_path, build(compiler, tmp_path, *options, *sources), "1")


def test_fast_math_is_refused(scalars, tmp_path):
    need("gcc")
    call(tmp_path, "gcc", "-ffast-math", "-fsyntax-only", scalars[0] / "model.c", status=1)


def test_with_no_compiler_it_is_written_and_marked_unverified(scalars):
    folder, record = scalars
    assert (record.verified, record.latency) == (False, None)
    result = record | {"artifact": str(folder / "model.c"), "uri": "models:/wide/1"}
    assert "unverified" in summarise("deploy", result)
    assert pf.load(folder).flux([1.25, 0.4, 1.7, 0.3, 1.5e6, 2, 2, 2, 2]).ok.all()


def test_two_models_link_into_one_program(wide, scalars, tmp_path):
    (folder, record), one = scalars, wide["prefix"]
    names = wide.path, folder, one, one, *[record["prefix"]] * 2, one, record["prefix"]
    (tmp_path / "main.c").write_text(TWO_MODELS % names)
    call(tmp_path, build("cc", tmp_path, "main.c", wide.artifact, folder / "model.c"))


def test_names_stay_within_their_comments_and_identifiers(tmp_path):
    files, selection = pf.load().files, Selection(("volume",))
    graph = OutputGraph.of(files, selection)._replace(inputs=[NASTY] * 10)
    card = files.card.replace(architecture=NASTY, dataset={"problem": files.card.problem})
    for name, text in (
        Sources(ModelFiles(card, files.content), selection, graph, NASTY).of_model().items()
    ):
        (tmp_path / name).write_bytes(text)
    need("cc")
    call(tmp_path, "cc", *STRICT, "-c", "model.c")
    assert "T model_9_include_x_run" in call(tmp_path, "nm", "model.o")


def test_name_may_be_that_of_the_short_names(tmp_path):
    written(tmp_path, "volume", "MODEL")
    call(tmp_path, build("cc", tmp_path, "model.c", "selftest.c"), "1")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"precision": "float16"}, "no float16 for the target c"),
        ({"name": "*/"}, "must have a letter"),
        ({"target": "onnx", "name": "a"}, "takes no name"),
        ({"target": "onnx", "outputs": "q95", "precision": "float16"}, "chosen outputs"),
        ({"outputs": "q95,li"}, "'li' must be one of: psi"),
        ({"outputs": "gaps"}, "needs the model of a machine"),
    ],
)
def test_bad_request_is_refused_before_anything_is_written(arguments, complaint, tmp_path):
    with pytest.raises(pf.InputError, match=complaint):
        pf.deploy("wide", **{"target": "c", "out": tmp_path / "new"} | arguments)
    assert not (tmp_path / "new").exists()
