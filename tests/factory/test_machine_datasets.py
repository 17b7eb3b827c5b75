"""Datasets and files of a machine's cases."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import psiforge as pf
from psiforge._src.factory.dataset.combined import open_datasets
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.io.machine_cases import case_document
from psiforge.cli.main import main

MACHINE = pf.Machine.example()


@pytest.fixture(scope="module")
def coils(cluster, tmp_path_factory):
    """A dataset from the command, of a machine's file and a file of ranges."""
    folder = tmp_path_factory.mktemp("coils")
    MACHINE.write(folder / "machine.json")
    (folder / "space.toml").write_text("F_vacuum = 3.4\nsplits = {train = 0.8, test = 0.2}")
    files = [str(folder / name) for name in ("machine.json", "space.toml")]
    assert main(["generate", *files, "--count=100", f"--out={folder / 'data'}"]) == 0
    return pf.Dataset.open(folder / "data")


@pytest.fixture(scope="module")
def cases():
    drawn = Space.of_machine(MACHINE, {"F_vacuum": 3.4}).draw(8, 2)
    return list(drawn[pf.solve_many(drawn).ok])[:3]


def test_plain_pyarrow_reads_rows_that_the_solver_reproduces(coils):
    rows = pq.read_table(coils.folder.path).to_pandas()
    machine = pf.Machine.from_dict(coils.manifest["machine"])
    nodes = np.sin(np.linspace(0, np.pi / 2, 65)) ** 2
    for _, row in rows[rows.status == "ok"].groupby("topology").head(1).iterrows():
        currents = dict(zip(machine.circuits, row.currents, strict=True))
        profiles = pf.TabulatedProfiles(row.pprime, row.ffprime, nodes)
        case = pf.FreeBoundaryCase(machine, currents, profiles, row.Ip, row.F_vacuum)
        eq = pf.solve(case, tolerance=coils.manifest["tolerance"])
        depth, signals = eq.psi_axis - eq.psi_boundary, eq.signals()
        assert abs(row.psi.reshape(65, 129) - eq.psi).max() < 1e-4 * depth
        assert row.psi_boundary == pytest.approx(eq.psi_boundary, abs=1e-4 * depth)
        assert (row.topology == "limited") == eq.limited
        assert row.flux_loops == pytest.approx(signals.flux_loops, abs=1e-4 * depth)
        assert row.probes == pytest.approx(signals.probes, abs=1e-4)
        if not eq.limited:
            gaps = np.linalg.norm(np.asarray(eq.x_points) - row.x_points[:2], axis=1)
            assert gaps.min() < 1e-3
    assert rows.topology.nunique() == 3


def test_extent_is_that_of_the_solved_training_rows(coils):
    ((cases, psi),) = coils.read("train")
    ratios = cases.currents[:, 4] / cases.column("Ip")
    assert coils.extent["currents_4/Ip"] == [ratios.min(), ratios.max()]
    inputs, field = coils[0]
    assert (inputs[0], len(inputs)) == (np.float32(cases[0].Ip), 1 + 11 + 2 * 65)
    assert (field == psi[0]).all()
    assert "free-boundary" in (coils.folder / "_README.md").read_bytes().decode()


def test_repair_gives_the_same_dataset_and_another_machine_is_refused(coils, tmp_path):
    folder = shutil.copytree(coils.folder.path, tmp_path / "copy")
    (folder / "shard-000000.parquet").unlink()
    within = coils.folder.parent.path + "/space.toml"
    again = pf.generate(["example", within], 100, out=folder)
    assert (again.hash, again.extent) == (coils.hash, coils.extent)
    content = MACHINE.to_dict()
    content["circuits"]["CS1"]["turns"] = 190
    with pytest.raises(pf.InputError, match="another machine"):
        pf.generate([pf.Machine.from_dict(content), within], 100, out=folder)


def test_list_of_cases_makes_a_dataset_that_joins_others_of_its_machine(coils, cases, dataset):
    unheld = pf.FreeBoundaryCase(
        MACHINE, dict.fromkeys(MACHINE.circuits, 0), cases[0].profiles, 1e6
    )
    own = pf.generate(cases=[*cases, unheld], grid=(33, 65))
    rows = pq.read_table(own.folder.path).to_pandas().sort_values("id")
    for column in ("psi", "topology", "probes", "psi_boundary"):
        assert rows[column].isna().tolist() == [False, False, False, True]

    parts = list(open_datasets([coils, own]).read("train"))
    assert sum(len(part) for part, _ in parts) > len(next(coils.read("train"))[0])
    for part, psi in parts:
        assert psi[0] == pytest.approx(pf.solve(part[0], (33, 65), 5e-3).psi, abs=2e-5)
    with pytest.raises(pf.InputError, match="can't be joined with those of fixed boundaries"):
        open_datasets([coils, dataset])


def test_file_of_cases_is_solved_into_each_format(cases, tmp_path):
    first, second = (case_document(case, "example") for case in cases[:2])
    (tmp_path / "one.json").write_text(json.dumps(first))
    result = pf.solve_file(tmp_path / "one.json", tmp_path / "one.geqdsk")
    assert result.psi_axis == pytest.approx(pf.solve(cases[0]).psi_axis)
    assert pf.read_geqdsk(tmp_path / "one.geqdsk").R_axis == pytest.approx(result.R_axis, abs=1e-3)

    shared = {key: first[key] for key in ("machine", "currents", "Ip")}
    tables = {key: second[key] for key in ("currents", "Ip", "pprime", "ffprime", "psi_norm")}
    powers = {"currents": {"CS1": 0}, "n_p": 2, "m_p": 2, "n_f": 2, "m_f": 2}
    (file := tmp_path / "two.json").write_text(json.dumps(shared | {"cases": [tables, powers]}))
    assert dict(pf.read_cases(file)[1].currents) == first["currents"] | {"CS1": 0}
    for suffix in ("parquet", "npz", "png"):
        pf.solve_file(file, tmp_path / f"two.{suffix}")
    arrays, rows = np.load(tmp_path / "two.npz"), pq.read_table(tmp_path / "two.parquet")
    assert arrays["psi"][0] == pytest.approx(pf.solve(cases[1]).psi, abs=1e-5)
    assert arrays["probes"][0].tolist() == rows["probes"][0].as_py()
    assert arrays["profile_pprime"][0, :65].tolist() == second["pprime"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('machine = "absent.json"', "no file .*absent.json"),
        ("machine = 3", "must be a path"),
        ('machine = "example"\nIp = 1e6', "case 1: No value for currents"),
        ('machine = "example"\nIp = 1e6\ncurrents = {}', "pprime and ffprime, or"),
        ('machine = "example"\nIp = 1e6\npprime = [1, 0]\nffprime = [1, 0]\ncurrents.X = 1', "'X'"),
        ("circuits = {}", "describes a machine"),
    ],
)
def test_bad_file_of_cases_names_its_fault(content, message, tmp_path):
    (tmp_path / "case.toml").write_text(content)
    with pytest.raises(pf.InputError, match=message):
        pf.read_cases(tmp_path / "case.toml")


def test_what_cannot_take_a_machine_says_so(cases, tmp_path):
    with pytest.raises(pf.InputError, match="can't take flux maps of your own"):
        pf.Dataset.from_arrays(cases, np.ones((3, 9, 9)), tmp_path / "maps")
    with pytest.raises(pf.InputError, match="only a machine's file takes a limiter"):
        pf.generate("iid", 10, limiter="g000001.00100")
    (tmp_path / "large.toml").write_text('machine = "example"\na = 0.9')
    with pytest.raises(pf.InputError, match="holds only 0%"):
        pf.generate(tmp_path / "large.toml", 10, out=tmp_path / "large")
    assert not (tmp_path / "large").exists()
