"""psiforge reconstruct: its outputs and its report."""

import csv
import json
import math
from copy import replace

import numpy as np
import pytest
from pyarrow import parquet

import psiforge as pf
from psiforge._base.storage.location import PARTIAL
from psiforge._src.factory.io.measurements.reading import MeasurementStream
from psiforge.cli.main import main
from tests import pages
from tests.discharges import discharge, plasma, write_table

HOSTILE = "=<script>$x^$"


def table_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_folder_gets_geqdsk_files_a_table_and_a_report(tmp_path, browser, capsys):
    content, series = pf.Machine.example().to_dict(), discharge((0, 0.9, 1))
    content["probes"][-1]["name"] = HOSTILE
    (machine := pf.Machine.from_dict(content)).write(tmp_path / "machine.json")
    values = series.values * np.where(np.arange(82) == 81, -1, 1)
    shot = write_table(tmp_path / "shot.csv", replace(series, machine=machine, values=values))
    plasma().write_geqdsk(other := tmp_path / "g000001.00200")
    (out := tmp_path / "out").mkdir()
    (out / "00007_0.700000s.geqdsk").write_text("of an earlier run")
    (out / f"{PARTIAL}0-0").write_text("of a run that was killed")
    words = [shot, "--machine", tmp_path / "machine.json", "--out", out, "--compare", other]
    assert main(["reconstruct", *map(str, words), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["statuses"], result["faulty"]) == ({"no plasma": 1, "ok": 2}, {HOSTILE: 2})
    assert result["boundary_distance"] < 1e-3
    names = ["00001_0.100000s.geqdsk", "00002_0.200000s.geqdsk", "report.html", "scalars.csv"]
    assert sorted(file.name for file in out.iterdir()) == names
    empty, _, last = table_of(out / "scalars.csv")
    assert (empty["status"], empty["q95"], last["faulty"]) == ("no plasma", "", f"'{HOSTILE}")
    assert pf.read_geqdsk(out / names[1]).q(0.95) == pytest.approx(float(last["q95"]), rel=3e-3)
    assert abs(float(last["q95"]) - plasma().q(0.95)) < float(last["q95_error"]) < 0.2
    page = pages.opened(browser, out / "report.html")
    assert page.locator("img").count() == 3
    assert pages.rows(page, "channels")[0][::3] == [HOSTILE, "2"]
    assert pages.rows(page, "differences")[0][0] == other.name


def test_imas_file_holds_each_time_with_a_plasma(tmp_path):
    imas, shot = pytest.importorskip("imas"), write_table(tmp_path / "shot.csv", discharge())
    plasma().write_imas(other := tmp_path / "other.nc", time=0.3, dictionary=3)
    result = pf.reconstruct_file(
        shot, "example", tmp_path / "all.nc", compare=other, error_bars=False
    )
    assert result.boundary_distance < 5e-3
    pf.solve(replace(plasma().fixed_case, B0=None)).write_imas(tmp_path / "one.nc", time=1.5)
    with imas.DBEntry(str(tmp_path / "all.nc"), "r") as entry:
        (stored := entry.get("equilibrium")).validate()
    np.testing.assert_allclose(stored.time, [0.1, 0.2, 0.3])
    currents = [float(each.global_quantities.ip) for each in stored.time_slice]
    np.testing.assert_allclose(currents, [8e5, 9e5, 1e6], rtol=1e-3)
    last, truth = stored.time_slice[-1], plasma()
    # In COCOS 17 the flux is in webers, and falls outwards for a positive current.
    np.testing.assert_allclose(last.profiles_2d[0].psi, 2 * math.pi * truth.psi, atol=0.06)
    profiles = last.profiles_1d
    pressure = -np.trapezoid(profiles.dpressure_dpsi, profiles.psi)
    assert pressure == pytest.approx(profiles.pressure[0], rel=0.01)
    assert float(last.global_quantities.q_95) == pytest.approx(truth.q(0.95), rel=0.01)
    assert min(last.boundary.outline.z) == pytest.approx(truth.x_points[0, 1], abs=3e-3)
    with imas.DBEntry(str(tmp_path / "one.nc"), "r") as entry:
        assert list(entry.get("equilibrium").time) == [1.5]


def test_long_table_streams_in_blocks_and_keeps_its_order(tmp_path):
    series = discharge([0] * 299 + [1])
    shot = write_table(tmp_path / "shot.tsv", replace(series, F_vacuum=None), "\t")
    assert max(map(len, MeasurementStream(shot, series.machine).blocks())) < 150
    pf.reconstruct_file(shot, "example", tmp_path / "out.parquet", F_vacuum=3.4)
    table = parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert table["time"] == series.time.tolist()
    assert table["q95"][-1] == pytest.approx(plasma().q(0.95), rel=0.01)


def test_nothing_is_lost_to_a_mistake(tmp_path):
    shot = write_table(tmp_path / "shot.csv", replace(discharge(), F_vacuum=None))
    mistakes = {
        "would replace the input": shot,
        "holds other files": tmp_path,
        "must be a folder, or end in": tmp_path / "out.txt",
        "takes one of these 4 times": tmp_path / "out.geqdsk",
        "need the toroidal field": tmp_path / "folder",
    }
    for message, out in mistakes.items():
        with pytest.raises(pf.InputError, match=message):
            pf.reconstruct_file(shot, "example", out)
    with pytest.raises(pf.InputError, match="takes cases, and not measurements"):
        pf.reconstruct_file(shot, "example", tmp_path / "out.csv", model="wide")
    (kept := tmp_path / "kept.csv").write_text("an earlier result")
    with pytest.raises(pf.SolveError, match="2 no plasma"):
        pf.reconstruct_file(write_table(shot, discharge((0, 0))), "example", kept)
    assert kept.read_text() == "an earlier result"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["kept.csv", "shot.csv"]
