"""An output harms nothing but the earlier output that it replaces."""

import json
import os
import shutil
import stat
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._base.storage.locks import locked_file
from psiforge._base.storage.protection import check_output_file
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge.cli.main import main
from tests.helpers import ROOT, example, python

STORED, GRID = ROOT / "tests" / "stored", (9, 9)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    shutil.copytree(STORED / "v1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "case.json").write_text(json.dumps(EXAMPLE | {"B0": 2.0}))
    monkeypatch.setattr(
        "psiforge._base.cluster.connection.start_embedded", lambda *_, **__: pytest.fail("a Ray")
    )
    monkeypatch.setattr("psiforge._src.surrogates.tracking.runs.log_report", lambda *_: "")
    with chdir(tmp_path):
        yield tmp_path


def snapshot():
    return {path: path.lstat().st_mtime_ns for path in Path().rglob("*")}


def validate(out):
    pf.solve(example(B0=2.0)).write_geqdsk(source := Path.cwd().parent / "g1", grid=(33, 33))
    pf.validate(source, out=out)


WRITERS = {
    ".parquet": lambda out: pf.solve_file("case.json", out, GRID),
    ".npz": lambda out: pf.predict_file("wide", "case.json", out),
    ".png": lambda out: pf.solve_file("case.json", out, GRID),
    ".geqdsk": lambda out: pf.solve(example(B0=2.0)).write_geqdsk(out, grid=(33, 33)),
    ".html": validate,
}


@pytest.mark.parametrize(
    "line",
    [
        "solve case.json --out model/answers.npz",
        "predict model case.json --out model/answers.npz",
        "solve case.json --out study/trials.parquet",
        "solve case.json --out study/figure.png",
        "solve case.json --out study/winners/flux.npz",
        "compare model --data dataset --out study/report.html",
        "solve case.json --out dataset/flux.png",
        "solve case.json --out dataset/new/flux.geqdsk",
        "solve case.json --out door/flux.npz",
        "solve case.json --out shortcut.npz",
        "validate case.json --out dataset/report.html",
        "generate iid --count 5 --out dataset/more",
        "train spectral --data dataset --out dataset/model",
        "deploy model --out door/deployed",
        f"tune {STORED / 'study.toml'} --out dataset/study",
        "run --out dataset/run",
    ],
)
def test_output_that_would_damage_stored_work_is_refused(line, capsys):
    os.symlink("dataset", "door")
    os.symlink("model/answers.npz", "shortcut.npz")
    before = snapshot()
    assert main(line.split()) == 2
    assert "would damage it" in capsys.readouterr().err
    assert snapshot() == before


@pytest.mark.parametrize("has_plan", [True, False])
def test_no_stored_file_can_be_replaced_by_an_export(has_plan):
    if not has_plan:
        for plan in Path().glob("*/_plan.json"):
            plan.unlink()
    eq = pf.solve(example(B0=2.0))
    for file in (file for file in Path().glob("*/**/*") if file.is_file()):
        with pytest.raises(pf.InputError, match="would damage it"):
            eq.write_geqdsk(file)


def test_every_name_that_a_model_or_a_study_uses_is_reserved():
    from psiforge._src.tune.job import SCRATCH
    from psiforge._src.tune.report.page import FIGURE, REPORT

    names = {
        "model": pf.load("model").files.content,
        "study": (FIGURE, REPORT, f"{SCRATCH}/flux.npz"),
    }
    for folder, own in names.items():
        for name in own:
            with pytest.raises(pf.InputError, match=f"is a {folder}"):
                check_output_file(Location.of(folder) / name)


def test_workspace_is_not_put_inside_a_dataset(monkeypatch):
    monkeypatch.delenv("PSIFORGE_HOME")
    with chdir("dataset"), pytest.raises(pf.InputError, match="set PSIFORGE_HOME"):
        pf.train("spectral", ".", "../new")


def test_harmless_outputs_are_allowed():
    Path("study.json").write_text("[1, 2]")  # the user's own
    for out in ("answers.npz", "model/flux.npz", "model/flux.npz", "study/flux.parquet"):
        assert pf.solve_file("case.json", out, GRID)["statuses"] == {"ok": 1}
    assert pf.evaluate("model", "dataset")["count"] == 12


def test_report_does_not_replace_a_file_that_it_is_about():
    WRITERS[".geqdsk"]("shot.html")
    with pytest.raises(pf.InputError, match="would replace the input"):
        pf.validate("shot.html", out="shot.html")


@pytest.mark.parametrize("suffix", WRITERS)
def test_replaced_file_keeps_its_protection_its_mode_and_its_links(suffix):
    Path("elsewhere").mkdir()
    (file := Path("elsewhere/earlier")).write_text("earlier")
    (link := Path(f"latest{suffix}")).symlink_to(file)
    file.chmod(0o444)
    with pytest.raises(pf.InputError, match="write-protected"):
        WRITERS[suffix](link)
    assert file.read_text() == "earlier"
    file.chmod(0o640)
    WRITERS[suffix](link)
    assert link.is_symlink()
    assert file.stat().st_size > 1000
    assert stat.S_IMODE(file.stat().st_mode) == 0o640
    assert os.listdir("elsewhere") == ["earlier"]


def test_draft_of_a_private_file_is_private_and_a_new_file_follows_the_umask():
    (file := Path("model/mine")).touch(0o600)
    with Location.of(file).writing() as stream:
        assert stat.S_IMODE(os.stat(stream.name).st_mode) == 0o600
    Path("usual").touch()
    Location.of("new").write_bytes(b"")
    assert Path("new").stat().st_mode == Path("usual").stat().st_mode


def test_replaced_file_shows_the_time_of_its_new_content():
    os.utime("case.json", (0, 0))
    (file := Location.of("case.json")).write_bytes(b"{}")
    assert file.info().mtime_ns == os.stat("case.json").st_mtime_ns > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_replaced_file_keeps_its_owner_and_group():
    (file := Path("theirs.parquet")).touch()
    os.chown(file, 1234, 5678)
    WRITERS[".parquet"](file)
    assert (file.stat().st_uid, file.stat().st_gid) == (1234, 5678)


def test_pipe_is_not_replaced():
    os.mkfifo("pipe")
    with pytest.raises(pf.InputError, match="not a regular file"):
        WRITERS[".geqdsk"]("pipe")
    assert Path("pipe").is_fifo()


def test_links_to_one_file_share_its_lock():
    os.symlink("model/flux.npz", "link.npz")
    with locked_file(Location.of("link.npz")), pytest.raises(pf.InputError, match="Another"):
        pf.solve_file("case.json", "model/flux.npz")


def test_parent_of_a_link_is_that_of_its_target():
    Path("far/inner").mkdir(parents=True)
    Path("far/case.json").write_text(json.dumps(EXAMPLE | {"kappa": 1.1}))
    Path("flux.npz").write_text("unrelated")
    os.symlink("far/inner", "link")
    pf.solve_file("link/../case.json", "link/../flux.npz", GRID)
    assert np.load("far/flux.npz")["kappa"].tolist() == [1.1]
    assert Path("flux.npz").read_text() == "unrelated"


@pytest.mark.parametrize("suffix", [".parquet", ".npz", ".png"])
def test_table_in_which_every_case_fails_replaces_nothing(suffix, capsys):
    Path("scan.json").write_text(json.dumps(EXAMPLE | {"kappa": [1.5, 1.6]}))
    line = f"solve scan.json --out flux{suffix} --grid 9x9 --tolerance 1e-9".split()
    assert main(line) == 1  # a new file gets the statuses
    before = Path(f"flux{suffix}").stat().st_ino, set(Path().iterdir())
    assert main(line) == 1
    assert f"flux{suffix} was left as it was" in capsys.readouterr().err
    assert (Path(f"flux{suffix}").stat().st_ino, set(Path().iterdir())) == before


def test_finished_draft_is_kept_if_it_cannot_take_its_name():
    with pytest.raises(OSError, match="finished file is kept as") as error:  # noqa: PT012, SIM117
        with Location.of("flux.parquet").writing() as stream:
            stream.write(b"hours of work")
            os.mkdir("flux.parquet")
    assert Path(str(error.value).split("kept as ")[1][:-1]).read_bytes() == b"hours of work"


def test_names_that_are_not_utf8_are_like_any_other():
    name = os.fsdecode("été".encode("latin-1"))
    Path(name).mkdir()
    pf.solve_file("case.json", "flux.parquet", GRID)
    os.rename("flux.parquet", f"{name}/{name}.parquet")
    line = "-m", "psiforge", "solve", f"{name}/{name}.parquet", "--out", f"{name}/{name}.geqdsk"
    assert "Wrote" in python(*line, env=os.environ | {"PYTHONIOENCODING": "utf-8:strict"})
    assert pf.validate(f"{name}/{name}.geqdsk", out=f"{name}.html")["statuses"] == {"ok": 1}
    with pytest.raises(pf.InputError, match="holds other data"):
        pf.generate("iid", 5, out=name)


@pytest.mark.parametrize("command", ["solve", "predict wide"])
def test_commands_name_the_columns_that_they_did_not_use(command, capsys):
    Path("a.csv").write_text(f"{','.join(EXAMPLE)},Bt\n{','.join(map(str, EXAMPLE.values()))},2\n")
    assert main([*command.split(), "a.csv", "--out", "flux.npz", "--json"]) == 0
    out, told = capsys.readouterr()
    assert json.loads(out)["unused_columns"] == ["Bt"]
    assert told == "a.csv: These columns name no parameter, and were not used: 'Bt'.\n"
