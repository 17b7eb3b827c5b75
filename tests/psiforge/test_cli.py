import json
import shlex
import shutil
import sys
from contextlib import chdir

import numpy as np
import pyarrow.parquet as pq
import pytest
from matplotlib.image import imread

import psiforge as pf
from psiforge._base.cluster import connection as cluster
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge.cli.main import main
from psiforge.cli.summaries import _table
from tests.helpers import ROOT, SMALL_GRID, example


@pytest.fixture
def here(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    with chdir(tmp_path):
        yield tmp_path


@pytest.fixture
def psiforge(here, capsys):
    """Run a command line, and return its status, output and complaints."""

    def run(line):
        capsys.readouterr()
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_solve_writes_each_format(psiforge):
    expected = pf.solve_many(pf.read_cases("cases.csv"))
    for suffix in ("parquet", "npz", "png"):
        assert "4 ok" in psiforge(f"solve cases.csv --out new/out.{suffix}")[1]
    rows, arrays = pq.read_table("new/out.parquet"), np.load("new/out.npz", allow_pickle=False)
    np.testing.assert_allclose(
        np.stack(rows["psi"].to_numpy()), expected.psi.reshape(4, -1), rtol=1e-6
    )
    for name in ("psi", "R", "Z", "psi_axis", "status"):
        np.testing.assert_array_equal(arrays[name], getattr(expected, name))
    assert imread("new/out.png").std() > 0.1
    assert list(pf.read_cases("new/out.parquet")) == list(expected.cases)


def test_long_table_keeps_its_order(psiforge, here):
    kappa = np.random.default_rng(0).uniform(1, 2, 300).tolist()
    (here / "scan.json").write_text(json.dumps(EXAMPLE | {"kappa": kappa}))
    psiforge("solve scan.json --out out.parquet")
    rows = pq.read_table("out.parquet")
    assert (rows["id"].to_pylist(), rows["kappa"].to_pylist()) == (list(range(300)), kappa)


def test_json_is_one_object_and_options_reach_the_solver(psiforge):
    status, out, _ = psiforge("solve case.toml --out out.npz --grid 41 65 --method sor --json")
    assert (status, json.loads(out)["psi_axis"]) == (
        0,
        pf.solve(example(), (41, 65), method="sor").psi_axis,
    )


@pytest.mark.parametrize(("option", "shape"), [("", (129, 129)), ("--grid 65x97", (65, 97))])
def test_grid_is_that_of_an_exported_file(psiforge, here, option, shape):
    (here / "case.json").write_text(json.dumps(EXAMPLE | {"B0": 2.0}))
    psiforge(f"solve case.json --out out.geqdsk {option}")
    assert pf.read_geqdsk("out.geqdsk").psi.shape == shape


@pytest.mark.parametrize("grid", [(17, 65), (65, 1025)])
def test_grid_that_no_export_takes_is_refused_before_solving(here, monkeypatch, grid):
    monkeypatch.setattr("psiforge.workflows.solve.solve_many", None)
    with pytest.raises(pf.InputError, match=r"G-EQDSK file, .* from 33 to 999"):
        pf.solve_file("case.toml", "out.geqdsk", grid)


def awkward_case(kind):
    """A dent in the top makes rows cross the boundary four times."""
    angle, x = np.linspace(0, 2 * np.pi, 200, endpoint=False), np.linspace(0, 1, 129)
    Z = 0.6 * np.sin(angle) + 0.4 * (kind == "bean") * np.cos(angle) ** 2
    spike = (kind == "spike") * np.exp(-(((x - 0.51) / 0.012) ** 2))
    profiles = pf.TabulatedProfiles(1e5 * (1 - x), 0.5 * (1 - x + spike))
    return pf.Case(pf.PointBoundary(1.7 + 0.6 * np.cos(angle), Z), profiles, 1e6, 2.0)


@pytest.mark.parametrize("command", ["solve", "predict any-shape"])
@pytest.mark.parametrize(
    ("kind", "absent"),
    [("plain", []), ("bean", ["left", "right"]), ("spike", ["pprime", "ffprime"])],
)
def test_results_hold_the_case_that_was_solved_and_no_other(psiforge, command, kind, absent):
    pf.solve(awkward_case(kind)).write_geqdsk("in.geqdsk")
    for suffix in ("parquet", "npz"):
        psiforge(f"{command} in.geqdsk --out out.{suffix}")
    row, arrays = pq.read_table("out.parquet").to_pylist()[0], np.load("out.npz")
    vectors = ["left", "right", "pprime", "ffprime"]
    assert [name for name in vectors if row[name] is None] == absent
    assert [name for name in vectors if np.isnan(arrays[name]).all()] == absent
    assert arrays["boundary_R"].tolist() == [row["boundary_R"]]
    boundary = pf.PointBoundary(row["boundary_R"], row["boundary_Z"])
    profiles = [row[f"profile_{name}"] for name in ("pprime", "ffprime", "psi_norm")]
    case = pf.Case(boundary, pf.TabulatedProfiles(*profiles), row["Ip"])
    psi = pf.solve(case, arrays["psi"].shape[1:]).psi.ravel()
    assert np.linalg.norm(row["psi"] - psi) < 0.01 * np.linalg.norm(psi)


def test_lone_failure_gives_its_cause_and_keeps_the_old_file(psiforge, here):
    (here / "out.parquet").write_text("earlier")
    before = sorted(here.iterdir())
    status, _, complaint = psiforge("solve case.toml --out out.parquet --tolerance 1e-9")
    assert (status, "float32" in complaint) == (1, True)
    assert ((here / "out.parquet").read_text(), sorted(here.iterdir())) == ("earlier", before)


def test_predict_marks_who_answered(psiforge, trained, here):
    with (here / "cases.csv").open("a") as file:
        file.write("1,0.9,8,0.9,1e6,2,2,2,2\n")
    assert (
        psiforge(f"predict {trained['uri']} cases.csv --out out.parquet --tolerance 0.05")[0] == 0
    )
    rows = pq.read_table("out.parquet")
    assert rows["source"].to_pylist() == ["surrogate"] * 4 + ["solver"]
    assert rows["psi_axis"].to_pylist() == pytest.approx(
        pf.solve_many(rows, SMALL_GRID).psi_axis, rel=0.02
    )


def test_evaluate_prints_a_table_or_json(psiforge, trained, dataset):
    line = f"evaluate '{trained['path']}' --data '{dataset.folder}' --split validation"
    scores = json.loads(psiforge(f"{line} --json")[1])
    assert scores == trained["scores"]["validation"]
    assert f"{scores['rel_l2']['p99']:.4%}" in psiforge(line)[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve wide.json --out out.npz", "smaller than R0"),
        ("solve nan.json --out out.npz", "kappa = nan"),
        ("solve zero.json --out out.npz", "Ip = 0"),
        ("solve key.json --out out.npz", "Unknown key 'q'"),
        ("solve absent.csv --out out.npz", "no file absent.csv"),
        ("solve case.toml --out out.xlsx", "must be a file that ends in"),
        ("solve case.toml --out out.npz --grid 101", "101x161"),
        ("solve case.toml --out out.npz --tolerance nan", "between 0 and 1"),
        ("solve mine.parquet --out ./mine.parquet", "would replace"),
        ("solve case.toml --out DATA/extra.parquet", "is a dataset"),
        ("generate idd --count 10 --out new", "nor a preset"),
        ("generate iid --count 0 --out new", "count = 0"),
        ("generate iid --count 10 --seed -1 --out new", "seed = -1"),
        ("generate iid --count 10 --out .", "holds other data"),
        ("generate iid --count 10 --out case.toml", "is a file"),
        ("generate iid --count 10 --out case.toml/new", "is a file"),
        ("generate iid --count 10 --out DATA", "count = 5000, not 10"),
        ("train unet --data DATA --out new", "must be one of: spectral"),
        ("train spectral --data absent --out new", "no dataset folder"),
        ("train spectral --data DATA --out .", "holds other data"),
        ("train spectral --data DATA --out DATA", "kind = dataset"),
        ("train spectral --data DATA --out MODEL", "epochs = 50, not"),
        ("train spectral --data DATA --out new --workers 0", "workers = 0"),
        ("train spectral --data DATA --out new --epochs 0", "epochs = 0"),
        ("train cnn --data DATA --recipe fast", "must be one of: tuned, paper"),
        ("train cnn --data DATA --encoding raw", "must be one of: tuned, lean, paper"),
        ("train cnn --data DATA --optimiser sgd", "must be one of: soap, adam"),
        ("train cnn --data DATA --learning-rate nan", "learning_rate = nan"),
        ("train cnn --data DATA --parameters many", "such as 1e5"),
        ("train cnn --data DATA --parameters 20", "Ask for its nearest size"),
        ("train absent:Net --data DATA", "Cannot import the architecture absent:Net"),
        ("train mypackage:Other --data DATA", "has no attribute 'Other'"),
        ("train mypackage:perceptron --data DATA", "subclass of psiforge.Architecture"),
        ("compare MODEL absent --data DATA", "no model at absent"),
        ("compare MODEL --data DATA absent", "no dataset folder"),
        ("compare MODEL --data DATA --out cases.csv", "ends in .html"),
        ("run --recipe fast", "must be one of: tuned, paper"),
        ("evaluate absent --data DATA", "no model at absent"),
        ("evaluate MODEL --data DATA --split val", "train, validation, test"),
        ("deploy MODEL --target coreml --out new", "must be one of: onnx"),
        ("deploy MODEL --precision int8 --out new", "must be one of: float32, float16"),
        ("deploy MODEL --target torchscript --architecture cnn --out new", "do not fit CNN"),
        ("bench unet", "no model at unet"),
        ("bench --seconds 0", "seconds = 0"),
        ("ui --port 70000", "port = 70000"),
        ("deploy MODEL --out .", "holds other data"),
        ("predict MODEL nan.json --out out.npz", "kappa = nan"),
        ("predict MODEL case.toml --out new/out.parquet --tolerance 2", "between 0 and 1"),
        ("run --preset slow", "must be one of: quick"),
        ("run --out .", "holds other data"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
    psiforge, here, trained, dataset, monkeypatch, line, message
):
    for name, change in {
        "wide": {"a": 1.25},
        "nan": {"kappa": np.nan},
        "zero": {"Ip": 0},
        "key": {"q": 1},
    }.items():
        (here / f"{name}.json").write_text(json.dumps(EXAMPLE | change))
    pf.solve_file("case.toml", "mine.parquet")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr(cluster, "start_embedded", lambda *_: pytest.fail("a cluster started"))
    before = {path: path.stat().st_mtime_ns for path in here.rglob("*")}
    status, out, complaint = psiforge(
        line.replace("DATA", shlex.quote(str(dataset.folder))).replace(
            "MODEL", shlex.quote(trained["path"])
        )
    )
    assert (status, out, complaint.count("\n")) == (2, "", 1)
    assert message in complaint
    assert before == {path: path.stat().st_mtime_ns for path in here.rglob("*")}


def test_table_keeps_users_text_and_long_rows_whole(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("FORCE_COLOR", "1")
    name = "[bold]shot :smile: [/x] " + "long " * 40 + "name"
    assert _table([["file", "error"], [name, "1%"], ["炉", "12.5%"]]).splitlines() == [
        f"{'file':{len(name)}}  error",
        f"{name}     1%",
        f"{'炉':{len(name) - 1}}  12.5%",  # that character takes two columns
    ]


def test_result_reads_as_a_record_and_as_a_dict(here):
    one, many = pf.solve_file("case.toml", "a.npz"), pf.predict_file("wide", "cases.csv", "b.npz")
    assert (one.psi_axis, one.statuses) == (one["psi_axis"], {"ok": 1})
    assert (many.count, many.psi_axis) == (4, None)
    assert list(many) == ["path", "unused_columns", "count", "statuses", "sources"]
    assert json.loads(json.dumps(many)) == many
