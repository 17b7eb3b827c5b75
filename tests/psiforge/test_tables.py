"""Many files in, and a table of results out."""

import csv
import json
import shutil
from contextlib import chdir
from copy import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.io.results.tables import encode, write_encoded
from psiforge.cli.main import main
from tests.files import PLASMAS
from tests.helpers import example

ROW = ";".join(map(str, EXAMPLE.values()))
SCAN = f"""A scan
shot;{";".join(EXAMPLE)};B0;q95;=remark
007;{ROW};4;3,5;=HYPERLINK("x")
0145419;1,25;0,4;1,8;0,3;1e6;1;30;1;30;4;-1.5;"a; b"
# left out
1e5;{ROW};;;@SUM(1)
"""


@pytest.fixture(autouse=True)
def here(tmp_path):
    (tmp_path / "scan.csv").write_text(SCAN)
    with chdir(tmp_path):
        yield


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Two slices as EFIT names them, one cut short, two times of IMAS, and some notes."""
    folder, case = tmp_path_factory.mktemp("archive"), PLASMAS["single null"]()
    solved = [pf.solve(replace(case, Ip=Ip)) for Ip in (1e6, 1.1e6, 1.2e6, 1.3e6)]
    for name, eq in zip(("g012345.00100", "g012345.00300"), solved, strict=False):
        eq.write_geqdsk(folder / name, grid=(65, 65))
    (folder / "g012345.00200").write_bytes((folder / "g012345.00100").read_bytes()[:3000])
    pf.write_imas(folder / "later" / "=shot.nc", solved[2:], [0.5, 0.6], grid=(65, 65))
    (folder / "notes.txt").write_text("A ramp of Ip, with a fixed shape.")
    return folder, [eq.q95 for eq in solved]


def columns_of(name):
    with open(name, encoding="utf-8", newline="") as file:
        headings, *rows = csv.reader(file)
    return dict(zip(headings, map(list, zip(*rows, strict=True)), strict=True))


@pytest.mark.parametrize("command", ["solve", "predict wide"])
def test_csv_has_a_row_for_each_case_with_its_own_cells_as_harmless_text(command):
    assert main([*command.split(), "scan.csv", "--out", "out.csv"]) == 0
    table = columns_of("out.csv")
    assert table["shot"] == ["007", "0145419", "1e5"]
    assert table["input_q95"] == ["3,5", "-1.5", ""]
    assert table["'=remark"] == ['\'=HYPERLINK("x")', "a; b", "'@SUM(1)"]
    assert [status == "ok" for status in table["status"]] == [True, False, True]
    assert (table["kappa"][1], table["Ip"][1], table["li3"][1]) == ("1.8", "1000000", "")
    for name, value in pf.solve(example(B0=4)).scalars().items():
        assert float(table[name][0]) == pytest.approx(value, rel=1e-3, abs=1e-6), name
    assert (table["q95"][2], table["li3"][2]) == ("", table["li3"][0])  # It has no B0.
    assert list(pf.read_cases("out.csv")) == list(pf.read_cases("scan.csv"))


def test_text_that_is_not_utf8_gets_a_note(capsys):
    Path("scan.csv").write_text(SCAN.replace("a; b", "été"), "latin-1")
    assert pf.solve_file("scan.csv", "out.csv").count == 3
    assert "not UTF-8" in capsys.readouterr().err


def test_parquet_has_the_scalars_and_may_leave_out_the_maps_or_them():
    for name, options in (("all", []), ("small", ["--no-maps"]), ("maps", ["--no-scalars"])):
        assert main(["solve", "scan.csv", "--out", f"{name}.parquet", *options]) == 0
    whole, small, maps = (pq.read_table(f"{name}.parquet") for name in ("all", "small", "maps"))
    assert small.to_pydict() == whole.drop_columns("psi").to_pydict()
    assert "q95" not in maps.column_names
    assert maps["psi"] == whole["psi"]
    assert whole["=remark"].to_pylist()[2] == "@SUM(1)"
    assert whole["q95"].to_pylist() == [
        pytest.approx(pf.solve(example(B0=4)).q95, 1e-3),
        None,
        None,
    ]
    pf.solve_file("all.parquet", "again.csv")
    assert columns_of("again.csv")["shot"] == ["007", "0145419", "1e5"]
    with pytest.raises(pf.InputError, match="needs the flux maps"):
        pf.solve_file("scan.csv", "out.npz", maps=False)


@pytest.mark.parametrize("command", ["solve", "predict any-shape", "import"])
def test_folder_gives_a_row_for_each_time_and_a_status_for_a_damaged_file(archive, command, capsys):
    folder, q95 = archive
    assert main([*command.split(), str(folder), "--out", "out.csv", "--json"]) == 0
    printed, table = capsys.readouterr(), columns_of("out.csv")
    assert json.loads(printed.out)["statuses"] == {"ok": 4, "unreadable": 1}
    assert "passed over: notes.txt" in printed.err
    assert [Path(name).name for name in table["file"]][1::2] == ["g012345.00200", "=shot.nc"]
    assert table["time"] == ["0.1", "0.2", "0.3", "0.5", "0.6"]
    assert table["shot"] == ["012345"] * 3 + [""] * 2
    assert (table["status"][1], table["q95"].pop(1)) == ("unreadable", "")
    assert "the file ends in" in table["notes"][1]
    assert [*map(float, table["q95"])] == pytest.approx(q95, rel=3e-3)


def test_tables_and_files_go_together_into_each_format(archive):
    files = [archive[0] / "g012345.00200", "scan.csv", archive[0] / "later"]
    for suffix in ("csv", "parquet", "npz"):
        assert pf.solve_file(files, f"out.{suffix}", (33, 33), time=0.6).count == 5
    rows, arrays = pq.read_table("out.parquet").to_pydict(), np.load("out.npz")
    assert rows["id"] == [0, 1, 2, 3, 4]
    assert rows["input_shot"] == [None, "007", "0145419", "1e5", None]
    assert [psi is not None for psi in rows["psi"]] == [False, True, False, True, True]
    assert rows["q95"][4] == pytest.approx(archive[1][3], rel=3e-3)
    assert arrays["file"].tolist() == rows["file"][1:]
    assert columns_of("out.csv")["kappa"] == ["", "1.7", "1.8", "1.7", ""]


def test_imas_output_keeps_the_times_of_files_and_of_a_table(archive):
    assert main(["solve", str(archive[0]), "--out", "out.nc", "--dictionary", "3"]) == 0
    read = list(pf.read_equilibria("out.nc"))
    assert [eq.time for eq in read] == [0.1, 0.3, 0.5, 0.6]
    assert [eq.q95 for eq in read] == pytest.approx(archive[1], rel=3e-3)
    Path("ramp.csv").write_text(f"Time [s];{';'.join(EXAMPLE)}\n0,5;{ROW}\n0,75;{ROW}\n")
    pf.predict_file("wide", "ramp.csv", "ramp.nc")
    back = pf.read_imas("ramp.nc", 0.75)
    assert (back.case.B0, back.notes) == (None, [])
    assert back.li3 == pytest.approx(pf.solve(example()).li3, rel=2e-3)


def test_no_file_of_a_folder_is_lost_but_an_earlier_result(archive, capsys):
    shutil.copytree(archive[0], "shot", ignore=shutil.ignore_patterns("later"))
    for _ in range(2):
        assert pf.solve_file("shot", "shot/out.csv").count == 3
    with pytest.raises(pf.InputError, match="would replace the input"):
        pf.solve_file(".", "scan.csv")
    assert "name no parameter" not in capsys.readouterr().err  # It was refused unread.
    for write in (pf.solve_file, pf.import_dataset):
        shutil.copy("shot/g012345.00200", "g012345.00400")
        with pytest.raises(pf.InputError, match=r"No file .* the file ends in"):
            write(["shot/g012345.00200", "g012345.00400"], "shot/out.csv")
    assert len(columns_of("shot/out.csv")["id"]) == 3
    Path("empty").mkdir()
    with pytest.raises(pf.InputError, match="has no file that holds cases"):
        pf.solve_file("empty", "out.csv")


def test_free_boundaries_get_their_currents_and_topology():
    case = pf.FreeBoundaryCase.example()
    document = {"machine": "example", "Ip": case.Ip, "currents": dict(case.currents)}
    Path("free.json").write_text(json.dumps(document | vars(case.profiles)))
    pf.solve_file("free.json", "out.csv")
    table, eq, circuit = columns_of("out.csv"), pf.solve(case), next(iter(case.currents))
    assert table["topology"] == [eq.topology]
    assert float(table[f"current {circuit}"][0]) == case.currents[circuit]
    assert float(table["psi_boundary"][0]) == pytest.approx(eq.psi_boundary, rel=1e-3)
    with pytest.raises(pf.InputError, match="can't be joined"):
        pf.solve_file(["free.json", "scan.csv"], "out.csv")


@pytest.mark.parametrize("count", [1, 3, 200])
def test_parquet_files_are_joined_without_a_change(count):
    rng, out = np.random.default_rng(count), Location.of("joined.parquet")
    tables = [
        pa.table(
            {
                "id": [n] * (size := 1 + n % 5),
                "status": ["ok" if n % 3 else "failed"] * size,
                "psi": [rng.random(300, np.float32) for _ in range(size)],
            },
            metadata={"psiforge.grid": "15x20"},
        )
        for n in range(count)
    ]
    write_encoded((encode(table, out) for table in tables), out)
    joined, metadata = pq.read_table(out.path), pq.read_metadata(out.path)
    assert joined.to_pydict() == pa.concat_tables(tables).to_pydict()
    assert (metadata.num_rows, metadata.num_row_groups) == (len(joined), count)
    assert joined.schema.metadata == tables[0].schema.metadata
    last = pq.read_table(out.path, filters=[("id", "==", count - 1)])
    assert last.to_pydict() == tables[-1].to_pydict()
