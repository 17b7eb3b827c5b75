"""Equilibria in IMAS's formats, judged by IMAS-Python and by the G-EQDSK reader."""

import gzip
import json
import math
from copy import deepcopy, replace

import h5py
import imas
import numpy as np
import pytest

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.io.geqdsk.sections import parse
from psiforge._src.factory.io.imas.stores import read_structures
from psiforge.workflows.generate import _space_of
from tests.files import PLASMAS, boundary_gap, least_rise_outside

LEVELS = [0, 0.3, 0.6, 0.95]
SIGNS = [(1, 1), (-1, 1), (1, -1), (-1, -1)]
WALL = np.array([[0.5, 2.9, 2.9, 1.4, 0.5, 0.5], [-1.7, -1.7, 1.6, 1.8, 1.6, -1.7]])


@pytest.fixture(scope="module")
def solved():
    """One diverted plasma in a wall, with each pair of signs of Ip and B0."""
    case = replace(PLASMAS["single null"](), limiter=WALL)
    return [pf.solve(replace(case, Ip=i * case.Ip, B0=b * case.B0)) for i, b in SIGNS]


@pytest.fixture(scope="module")
def files(solved, tmp_path_factory):
    folder = tmp_path_factory.mktemp("imas")
    for version in (3, 4):
        pf.write_imas(folder / f"{version}.nc", solved, [1, 2, 2.4, 3], dictionary=version)
    return {version: folder / f"{version}.nc" for version in (3, 4)}


@pytest.fixture(scope="module")
def omas(files):
    """The first time as OMAS holds it."""
    tree = read_structures(Location.of(files[3]), ["equilibrium", "wall"])
    equilibrium = tree["equilibrium"]
    equilibrium |= {"time": [1.0], "time_slice": equilibrium["time_slice"][:1]}
    del equilibrium["vacuum_toroidal_field"]["b0"][1:]
    return tree


def structure(file):
    with imas.DBEntry(str(file), "r") as entry:
        return entry.get("equilibrium", autoconvert=False)


def assert_same(back, eq, tolerance=2e-3):
    assert back.Ip == pytest.approx(eq.Ip, rel=1e-6)
    for name in ("B0", "psi_axis", "li3", "beta_p"):
        assert getattr(back, name) == pytest.approx(getattr(eq, name), rel=tolerance), name
    assert back.q(LEVELS) == pytest.approx(eq.q(LEVELS), rel=3 * tolerance)
    assert boundary_gap(eq, back) < tolerance


def read_changed(omas, change, folder):
    tree = deepcopy(omas)
    change(tree["equilibrium"]["time_slice"][0])
    (folder / "changed.json").write_text(json.dumps(tree))
    return pf.read_imas(folder / "changed.json")


@pytest.mark.parametrize("version", [3, 4])
def test_each_time_comes_back_with_its_signs_and_its_wall(solved, files, version):
    structure(files[version]).validate()
    read = list(pf.read_equilibria(files[version]))
    assert [each.time for each in read] == [1, 2, 2.4, 3]
    for back, eq in zip(read, solved, strict=True):
        assert back.notes == []
        assert_same(back, eq)
        assert pf.solve(back.case).q(LEVELS) == pytest.approx(eq.q(LEVELS), rel=2e-3)
        np.testing.assert_array_equal(back.case.limiter, WALL)


def test_imas_python_turns_our_dictionary_3_into_our_dictionary_4(files):
    old, ours = imas.convert_ids(structure(files[3]), "4.1.1"), structure(files[4])
    for converted, written in zip(old.time_slice, ours.time_slice, strict=True):
        for name in ("psi", "dpressure_dpsi", "f_df_dpsi", "dvolume_dpsi", "dpsi_drho_tor", "q"):
            np.testing.assert_allclose(converted.profiles_1d[name], written.profiles_1d[name])
        np.testing.assert_allclose(converted.profiles_2d[0].psi, written.profiles_2d[0].psi)


def test_written_profiles_meet_the_dictionarys_own_identities(files):
    stored = structure(files[4])
    for each, b0 in zip(stored.time_slice, stored.vacuum_toroidal_field.b0, strict=True):
        names = [node.metadata.name for node in each.profiles_1d.iter_nonempty_()]
        p = {name: each.profiles_1d[name].value for name in names if name != "geometric_axis"}
        assert not [name for name in p if np.isnan(p[name]).any()]
        Ip, inner = each.global_quantities.ip.value, slice(2, 110)
        assert (p["psi"][0] - p["psi"][-1]) * Ip > 0  # COCOS 17
        close = lambda a, b: np.testing.assert_allclose(a[inner], b[inner], rtol=3e-3)  # noqa: B023, E731
        close(p["q"], -np.gradient(p["phi"], p["psi"]))
        close(p["phi"], np.pi * b0 * p["rho_tor"] ** 2)
        close(p["dpsi_drho_tor"], np.gradient(p["psi"], p["rho_tor"]))
        close(p["dvolume_dpsi"], np.gradient(p["volume"], p["psi"]))
        enclosed = -p["dvolume_drho_tor"] * p["dpsi_drho_tor"] * p["gm2"] / (4 * np.pi**2 * MU0)
        density = p["j_phi"] * p["gm9"] * p["dvolume_drho_tor"] / (2 * np.pi)
        assert enclosed[100] == pytest.approx(np.trapezoid(density[:101], p["rho_tor"][:101]), 1e-3)
        parallel = p["f"] * p["dpressure_dpsi"] + p["f_df_dpsi"] * p["gm5"] / (MU0 * p["f"])
        close(p["j_parallel"], 2 * np.pi * parallel / b0)


def test_time_is_the_nearest_and_never_a_guess(files, solved):
    assert pf.read_imas(files[4], time=2.4).notes == []
    near = pf.read_imas(files[4], time=2.1)
    assert (near.time, near.Ip) == (2, solved[1].Ip)
    assert "no slice at 2.1 s" in near.notes[0]
    for time, message in ((None, "times 1, 2, 2.4, 3 s"), (2400, "near 2400 s"), ("2", "seconds")):
        with pytest.raises(pf.InputError, match=message):
            pf.read_imas(files[4], time)


def test_omas_formats_and_the_ascii_back_end_give_what_netcdf_gives(omas, files, tmp_path):
    def put(group, node):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(value, dict) or (isinstance(value, list) and isinstance(value[0], dict)):
                put(group.create_group(str(key)), value)
            else:
                group[key] = value

    (tmp_path / "a.json.gz").write_bytes(gzip.compress(json.dumps(omas).encode(), 1))
    with h5py.File(tmp_path / "a.h5", "w") as root:
        put(root, omas)
    with imas.DBEntry(f"imas:ascii?path={tmp_path}", "w", dd_version="3.42.0") as entry:
        entry.put(structure(files[3]))
    expected = pf.read_imas(files[3], 1)
    for name in ("a.json.gz", "a.h5", "equilibrium.ids"):
        np.testing.assert_array_equal(pf.read_imas(tmp_path / name, 1).psi, expected.psi)
        (cut := tmp_path / f"cut{name}").write_bytes((tmp_path / name).read_bytes()[:50_000])
        with pytest.raises(pf.InputError, match=f"cut{name}: .*Copy it again"):
            pf.read_imas(cut, 1)


def without(*paths):
    def change(at):
        for *parents, name in (path.split("/") for path in paths):
            del (at[parents[0]] if parents else at)[name]

    return change


def from_the_edge(at):
    at["profiles_1d"] = {k: v[::-1] for k, v in at["profiles_1d"].items() if isinstance(v, list)}


def short_of_both_ends(at):
    at["profiles_1d"] = {k: v[6:-6:2] for k, v in at["profiles_1d"].items() if isinstance(v, list)}


def uneven_and_falling(at):
    grid, kept = at["profiles_2d"][0], np.r_[0:20:2, 20:129][::-1]
    grid["grid"]["dim2"] = np.array(grid["grid"]["dim2"])[kept].tolist()
    grid["psi"] = np.array(grid["psi"])[:, kept].tolist()


def wrapped_after_another_map(at):
    grid = at["profiles_2d"][0]
    grid["psi"] = {"__ndarray_tolist__": grid["psi"], "dtype": "float64"}
    at["profiles_2d"].insert(0, {"grid_type": {"index": 13}, "psi": [[0.0]]})


@pytest.mark.parametrize(
    "change",
    [
        without("profiles_1d/dpressure_dpsi", "profiles_1d/f_df_dpsi"),
        without("profiles_1d/pressure", "profiles_1d/f", "profiles_1d/q", "profiles_1d/psi"),
        without("global_quantities/magnetic_axis", "global_quantities/psi_boundary"),
        from_the_edge,
        short_of_both_ends,
        uneven_and_falling,
        wrapped_after_another_map,
    ],
)
def test_other_codes_choices_give_the_same_equilibrium(omas, solved, change, tmp_path):
    assert_same(read_changed(omas, change, tmp_path), solved[0], 4e-3)


def test_a_file_gets_the_checks_of_a_geqdsk_file(omas, solved, tmp_path):
    def per_radian(at):
        at["profiles_1d"]["dpressure_dpsi"] = [
            2 * math.pi * x for x in at["profiles_1d"]["dpressure_dpsi"]
        ]

    eq = read_changed(omas, per_radian, tmp_path)
    assert "p′ is 2π too large" in eq.notes[0]
    assert_same(eq, solved[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (without("global_quantities/ip"), "time_slice/0/global_quantities/ip has no value"),
        (without("profiles_2d"), "profiles_2d is empty"),
        (without("profiles_1d/f", "profiles_1d/f_df_dpsi"), "neither f nor f_df_dpsi"),
        (lambda at: at["profiles_2d"][0]["grid_type"].update(index=13), "rectangular grid"),
        (lambda at: at["profiles_2d"][0]["psi"].pop(), r"has the shape \(128, 129\)"),
        (lambda at: at["profiles_2d"][0]["psi"][3].pop(), "all of one length"),
        (lambda at: at["profiles_1d"]["pressure"].pop(), "128 values, and psi has 129"),
        (lambda at: at["profiles_1d"].update(f="abc"), "must be a list of numbers"),
        (lambda at: at["profiles_1d"].update(psi=[0.0] * 129), "rise or fall"),
    ],
)
def test_a_faulty_node_is_named(omas, change, message, tmp_path):
    with pytest.raises(pf.InputError, match=f"changed.json: .*{message}"):
        read_changed(omas, change, tmp_path)


def test_a_mistake_in_writing_keeps_the_old_file(solved, tmp_path):
    (file := tmp_path / "a.nc").write_text("earlier")
    for times, dictionary, message in (
        ([1, 1], 4, "rising order"),
        ([1, math.nan], 4, "number of seconds"),
        ([1], 4, "2 equilibria, and 1 times"),
        ([1, 2], 5, "must be 3, 4, or a version"),
    ):
        with pytest.raises(pf.InputError, match=message):
            pf.write_imas(file, solved[:2], times, dictionary=dictionary)
    with pytest.raises(pf.InputError, match="not a whole IMAS netCDF"):
        pf.read_imas(file)
    assert file.read_text() == "earlier"


def test_a_free_boundary_comes_back_with_its_machines_wall(tmp_path):
    eq = pf.solve(pf.FreeBoundaryCase.example())
    eq.write_imas(tmp_path / "free.nc", dictionary="3.39.0")
    back = pf.read_imas(tmp_path / "free.nc")
    assert (back.q95, back.li3) == pytest.approx((eq.q95, eq.li3), rel=0.01)
    eq.case.machine.write(tmp_path / "machine.json")
    assert pf.read_machine(tmp_path / "machine.json", tmp_path / "free.nc") == eq.case.machine
    np.testing.assert_array_equal(back.case.limiter[:, :-1], eq.case.machine.limiter)


def test_a_limiter_outlives_solving_and_editing_and_lies_on_the_grid(solved, tmp_path):
    solved[0].write_geqdsk(tmp_path / "first")
    case = replace((stored := pf.read_geqdsk(tmp_path / "first")).case, Ip=1e6)
    edited = stored.edit(pressure_scale=0.9, elongation=0.95 * stored.elongation)
    for eq in (edited, pf.solve_many([case])[0], pf.load("any-shape").predict(case)):
        eq.write_geqdsk(tmp_path / "second")
        file = parse((tmp_path / "second").read_text())
        np.testing.assert_array_equal(file.limiter, WALL)
        assert np.abs(file.box.coordinates(*WALL)).max() < 1
        assert least_rise_outside(file) > 0


def test_other_commands_take_imas_equilibria(files, tmp_path, monkeypatch):
    monkeypatch.setattr("psiforge._src.surrogates.tracking.runs.log_report", lambda *_: "")
    result = pf.validate(files[4], out=tmp_path / "report.html", time=2.4)
    assert [(row.name, row.status) for row in result.files] == [("4.nc at 2.4 s", "ok")]
    assert result.files[0].solver_vs_file < 1e-3
    whole = pf.import_dataset(files[4], tmp_path / "whole", grid=(33, 33))
    apart = pf.import_dataset(files[4], tmp_path / "apart", grid=(33, 33), split_by="time")
    assert (whole.summary().splits, len(apart.summary().splits)) == ({"train": 4}, 3)
    space = _space_of([files[4]], None)
    assert len(space.draw(3, 0)) == 3


def test_real_files_agree_with_their_own_q_and_with_our_solver(shared):
    folder = shared / "imas"
    names = ["D3D_standard_Lmode.json", "../magnetics/diiid/186610.h5", "vest_39915.json.gz"]
    read = list(pf.read_equilibria([folder / name for name in names]))
    assert all(eq.case.limiter is not None for eq in read)
    assert [eq.time for eq in read] == pytest.approx([0, 2.4, 0.316, 0.317, 0.318])
    for eq in read:
        stated = np.interp([0.5, 0.95], np.linspace(0, 1, len(eq.stated_q)), eq.stated_q)
        for each in (eq, pf.solve(eq.case)):
            assert each.q([0.5, 0.95]) == pytest.approx(stated, rel=0.02)


def test_a_real_file_that_contradicts_itself_gives_only_its_geometry(shared):
    eq = pf.read_imas(shared / "imas" / "ITER_134173_106_equilibrium.ids", time=432.9)
    assert (eq.Ip, eq.volume, eq.B0) == pytest.approx((-15.0e6, 810, -5.3), rel=0.01)
    with pytest.raises(pf.InputError, match="contradicts itself"):
        pf.solve(eq.case)
