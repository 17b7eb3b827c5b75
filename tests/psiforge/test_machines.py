"""Any shape, from a user's files to a deployed surrogate, and the shipped model for it."""

import json
from dataclasses import replace
from importlib import import_module

import numpy as np
import pyarrow.parquet as pq
import pytest

import psiforge as pf
from psiforge._src.deploy import shipped
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.tracking import runs
from psiforge.cli.main import main
from psiforge.cli.summaries import SUMMARIES
from scripts.rebuild_any_shape import PLAN
from scripts.rebuilding import scored_cases
from tests.helpers import as_new_version, distance, example
from tests.pages import opened, rows
from tests.plasmas import ANGLE, lopsided, single_null


@pytest.fixture(scope="module")
def any_shape():
    return pf.load("any-shape")


@pytest.fixture
def shot(tmp_path):
    pf.solve(single_null()).write_geqdsk(tmp_path / "g<b>1.00200")
    return tmp_path / "g<b>1.00200"


def run(capsys, *words, status=0):
    assert main([*map(str, words), "--json"]) == status
    captured = capsys.readouterr()
    return json.loads(captured.out) if captured.out else captured.err


def test_a_row_holds_a_case_and_does_not_depend_on_its_neighbours():
    for case in (lopsided(), example(delta=-0.7)):
        table, representable = ShapeTable.encoding([case])
        assert representable.all()
        assert distance(pf.solve(table[0]).psi, pf.solve(case).psi) < 5e-4
    whole, part = (PLAN.source.draw(40, 1, ids) for ids in (None, np.array([7])))
    np.testing.assert_array_equal(whole.values[7], part.values[0])
    fields = pf.solve_many(whole).psi
    np.testing.assert_array_equal(fields[7], pf.solve_many(part).psi[0])
    assert distance(fields[7], pf.solve(part[0]).psi) < 1e-4


def test_card_is_true_and_the_guard_is_safe(any_shape):
    assert sum(file.stat().st_size for file in shipped.FOLDERS["any-shape"].iterdir()) <= 5e6
    cases = scored_cases(PLAN, "test")[:600]
    labels = pf.solve_many(cases, tolerance=2e-4)
    cases, psi = cases[labels.ok], labels.psi[labels.ok]
    errors = relative_l2(any_shape.predict_many(cases, None).psi, psi)
    claimed = any_shape.card["scores"]["test"]
    assert np.median(errors) == pytest.approx(claimed["rel_l2"]["median"], rel=0.15)
    passed = any_shape.predict_many(cases).source == "surrogate"
    assert passed.mean() > 0.75
    assert errors[passed].max() < 0.01
    assert not any_shape.flux(labels.cases[labels.status == "reversed"]).ok.any()
    assert 0 < any_shape.card["derived_errors"]["q_95"]["median"] < 0.01


def test_real_files_meet_the_target(any_shape, real_files):
    errors = []
    for file in real_files.values():
        case = pf.read_geqdsk(file).case
        eq, solved = any_shape.predict(case, tolerance=None), pf.solve(case, tolerance=1e-4)
        errors.append(distance(eq.psi, solved.psi))
        np.testing.assert_array_equal(eq.inside, solved.inside)
        assert (eq.q(0.95), eq.li3) == pytest.approx((solved.q(0.95), solved.li3), rel=0.02)
    assert (np.median(errors) <= 1e-3, max(errors) <= 5e-3) == (True, True)


def test_the_network_answers_most_real_files(any_shape, real_files):
    batch = any_shape.predict_many([pf.read_geqdsk(file).case for file in real_files.values()])
    assert (batch.source == "surrogate").mean() >= 0.85


def test_what_it_cannot_encode_or_vouch_for_goes_to_the_solver(any_shape):
    dent = 1 - 0.5 * np.exp(-((ANGLE - np.pi / 2) ** 2) / 0.1)
    heart = pf.PointBoundary(1.7 + 0.6 * np.cos(ANGLE), 0.8 * np.sin(ANGLE) * dent)
    cases = [
        replace(single_null(), boundary=heart),
        example(kappa=6),
        single_null(),
        example(Ip=-1e6),
    ]
    sources = ["solver", "solver", "surrogate", "surrogate"]
    assert [any_shape.predict(case).source for case in cases] == sources
    assert any_shape.predict_many(cases).source.tolist() == sources
    assert any_shape.flux(cases).ok.tolist() == [False, False, True, True]
    with pytest.raises(pf.InputError, match="more than twice"):
        any_shape.predict(cases[0], tolerance=None)


def test_it_builds_as_an_engine(any_shape, tensorrt):
    assert len(TARGETS["tensorrt"].build(any_shape.files, "float32").content["model.engine"]) > 1e6


def test_it_takes_a_transport_codes_profiles(any_shape):
    x = np.linspace(0, 1, 40)
    given = {"pressure": 5e4 * (1 - x) ** 2, "j_tor": 1.1 - x, "Ip": 1e6}
    case = pf.Case.from_profiles(single_null().boundary, **given)
    eq = any_shape.predict(case)
    assert (eq.source, eq.pressure(0)) == ("surrogate", pytest.approx(5e4, rel=2e-3))
    assert distance(eq.psi, pf.solve(case).psi) < 5e-3


def test_commands_read_and_write_geqdsk(shot, tmp_path, capsys):
    solved = run(capsys, "solve", shot, "--out", tmp_path / "a.geqdsk", "--out-cocos=12")
    assert solved["profile_scale"] == pytest.approx(1, abs=2e-3)
    predicted = run(
        capsys, "predict", "any-shape", tmp_path / "a.geqdsk", "--out", tmp_path / "b.parquet"
    )
    (row,) = pq.read_table(tmp_path / "b.parquet").to_pylist()
    assert (row["source"], row["Ip"], len(row["left"])) == ("surrogate", -1.2e6, 65)
    assert predicted["psi_axis"] == pytest.approx(-solved["psi_axis"], rel=5e-3)
    run(capsys, "solve", shot, "--out", tmp_path / "c.npz")
    assert np.load(tmp_path / "c.npz")["pprime"].shape == (1, 65)
    (tmp_path / "case.json").write_text(json.dumps(dict(list(example().parameters.items())[:9])))
    assert "a B0" in run(
        capsys, "solve", tmp_path / "case.json", "--out", tmp_path / "d.geqdsk", status=2
    )


def test_validate_reports_a_bad_file_and_goes_on(shot, tmp_path, browser, capsys):
    (tmp_path / "cut").write_text(shot.read_text()[:50_000])
    namesake = tmp_path / ("absent" * 30) / shot.name
    result = run(capsys, "validate", tmp_path / "cut", shot, namesake)
    cut, good, _ = result["files"]
    assert (result["statuses"], "psirz" in cut["error"]) == ({"failed": 2, "ok": 1}, True)
    assert 0 < good["solver_vs_file"] < 1e-3
    assert 0 < good["surrogate_vs_solver"] < 5e-3
    client = runs.connect()
    logged = client.get_run(result["run_id"]).data.metrics
    assert logged["surrogate_vs_file_max"] == good["surrogate_vs_file"]
    page = opened(browser, result["path"])
    names = ["cut", f"{tmp_path.name}/g<b>1.00200", f"{namesake.parent.name}/g<b>1.00200"]
    assert [row[0] for row in rows(page, "errors")] == names
    assert [line.split()[0] for line in SUMMARIES["validate"](result).splitlines()[1:4]] == names
    assert page.locator("img").evaluate("picture => picture.naturalWidth") > 500
    assert "only the nine parameters" in run(capsys, "validate", shot, "--model=wide", status=2)


def test_validate_judges_a_model_of_imported_maps_by_the_files(any_shape, shot, monkeypatch):
    model = as_new_version(any_shape, "", any_shape.card.replace(problem="imported-shapes"))
    pf.solve(example(kappa=4, B0=4)).write_geqdsk(tall := shot.with_name("tall"))
    result = pf.validate([shot, tall], model)
    answers = [(file.status, file.guard_passes, file.answered_by) for file in result.files]
    assert answers == [("ok", True, "surrogate"), ("ok", False, None)]
    assert "refuses" in SUMMARIES["validate"](result)

    def fail(*_):
        raise pf.SolveError("It did not converge.")

    monkeypatch.setattr(import_module("psiforge.workflows.validate"), "solve", fail)
    (unsolved,) = pf.validate(shot, model).files
    assert (unsolved.status, unsolved.solver_vs_file) == ("ok", None)
    assert unsolved.surrogate_vs_file == pytest.approx(result.files[0].surrogate_vs_file, rel=0.01)


def test_exl50u_space_has_the_published_ranges_and_solves():
    cases = Space.load("exl50u").draw(200, 0)
    ends = {"R0": (0.6, 0.8), "a": (0.4, 0.47), "kappa": (1.5, 2.1), "Ip": (4e5, 1e6)}
    for name, expected in ends.items():
        assert np.percentile(cases.column(name), [0, 100]) == pytest.approx(expected, rel=0.01)
    assert pf.solve_many(cases).ok.all()
