"""Reading machines from each format, and real machines against their own codes' results."""

import copy
import gzip
import json
import re

import h5py
import imas
import numpy as np
import pytest
from scipy.io import netcdf_file

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.io.geqdsk.sections import parse
from psiforge._src.factory.machine.greens import flattened, loop_flux
from psiforge._src.factory.machine.limiter import encloses
from tests.references import tokamaker_diiid

WALL = [3.0, 4.0, 4.0, 3.0], [-1.0, -1.0, 1.0, 1.0]
TOML = """
limiter = {R = [3, 4, 4, 3], Z = [-1, -1, 1, 1]}
probes = [{name = "side", R = 2.9, Z = 0, angle_deg = 90}]
[circuits.pair]
R = 2
Z = [1, -1]
turns = [10, -10]
limits = [-5e3, 5e3]
"""
MHDIN = """ *** a title
 &IN3 RF = 2*1.0 5.0  ZF = 1 -1 0  WF = 3*0.2  HF = 3*0.1  AF(2) = 45  AF2 = 0 0 135
 FCID = 2 2 1  FCTURN = 1 -1 8  TURNFC = 2*50
 RE = 0.5  ZE = 0  WE = 0.1  HE = 2  ECID = 1
 XMP2 = 2*2.9  YMP2 = 0 0.5  AMP2 = 90 0  SMP2 = 0.1 -0.2  MPNAM2 = 2*'B '
 /
"""


def coil(name, turns, **geometry):
    return {"name": name, "element": [{"turns_with_sign": turns, "geometry": geometry}]}


def point(r, z):
    return {"r": r, "z": z}


ROOT2, EIGHTH = 2**0.5, np.pi / 4
IMAS = {
    "pf_active": {
        # The first two are one parallelogram, and the next two one square.
        "coil": [
            coil("a", 2.0, geometry_type=1, outline=point([1.0, 2, 2, 1], [0.0, 1, 2, 1])),
            coil(
                "b",
                2.0,
                oblique=point(1.0, 0.0)
                | {"length_alpha": ROOT2, "length_beta": 1.0, "alpha": EIGHTH, "beta": 0.0},
            ),
            coil("c", 3.0, rectangle=point(5.0, 0.0) | {"width": 0.2, "height": 0.2}),
            coil(
                "d",
                3.0,
                thick_line={
                    "first_point": point(5.0, -0.1),
                    "second_point": point(5.0, 0.1),
                    "thickness": 0.2,
                },
            ),
            coil("e", 1.0, outline=point([5.0, 5.1, 5.0], [2.0, 2.0, 2.2])),
        ],
        "supply": [{"current_limit_min": -1e3, "current_limit_max": 2e3}],
        "circuit": [
            {
                "name": "opposed",
                "connections": [[1, 0, 0, 1, 0, 0], [0, 0, 0, -1, -1, 0], [-1, 0, 0, 0, 1, 0]],
            }
        ],
    },
    "wall": {"description_2d": [{"limiter": {"unit": [{"outline": point(*WALL)}]}}]},
    "magnetics": {
        "flux_loop": [
            {"name": "full", "position": [point(2.9, 0.0)]},
            {"name": "saddle", "position": [point(2.9, 0.0), point(2.9, 0.3)]},
        ],
        "b_field_pol_probe": [{"position": point(2.9, 0.0), "poloidal_angle": 6 * EIGHTH}],
    },
}


def read(folder, name, text, **options):
    (folder / name).write_text(text)
    return pf.read_machine(folder / name, **options)


def test_toml_as_windows_saves_it_is_read_and_written_again(tmp_path):
    machine = read(tmp_path, "small.toml", "\ufeff" + TOML.replace("\n", "\r\n"))
    pair = machine.circuits["pair"]
    assert (machine.name, pair.R.tolist(), pair.limits) == ("small", [2, 2], (-5e3, 5e3))
    machine.write(tmp_path / "copy.json")
    assert pf.read_machine(tmp_path / "copy.json").to_dict() == machine.to_dict()


def test_mhdin_gives_groups_turns_shears_and_saddle_loops(tmp_path):
    machine = read(tmp_path, "mhdin.dat", MHDIN, limiter=np.transpose(WALL))
    first, second = machine.circuits["F1"], machine.circuits["F2"]
    assert list(machine.circuits) == ["F1", "F2", "E1"]
    assert (first.turns.tolist(), second.turns.tolist()) == ([8], [1, -1])
    assert first.corners[0, 2] == pytest.approx(5.05 + 0.05j)
    assert second.corners[1, 2] == pytest.approx(1.1 - 0.85j)
    assert machine.probes.names == ("B", "B (2)")
    pasted = MHDIN.replace("  ", " \xa0").replace("\n", "\r")
    assert read(tmp_path, "pasted", pasted, limiter=WALL) == machine
    assert (machine.probes.length.tolist(), machine.probes.width.tolist()) == ([0.1, 0], [0, 0.2])


def test_imas_gives_shapes_wiring_and_sensors(tmp_path, capsys):
    machine = read(tmp_path, "machine.json", json.dumps(IMAS))
    assert list(machine.circuits) == ["opposed", "a", "b", "e"]
    opposed, outline, oblique, triangle = machine.coil_flux(4.0, 0.5)
    assert abs(opposed) < 1e-9 * outline
    assert machine.circuits["opposed"].turns.tolist() == [3, -3]
    assert machine.circuits["opposed"].limits == (-1e3, 2e3)
    assert oblique == pytest.approx(outline, rel=1e-6)
    midpoints = [5.05, 5.05, 5.0], [2.0, 2.1, 2.1]  # a rule that is exact for second moments
    assert triangle == pytest.approx(loop_flux(4.0, 0.5, *midpoints, 1 / 3)[0], rel=1e-4)
    assert machine.probes.angle_deg == pytest.approx([90])
    assert machine.flux_loops.names == ("full",)
    assert "such as 'saddle', were left out" in capsys.readouterr().err


def test_coils_in_parallel_stay_apart(tmp_path, capsys):
    content = copy.deepcopy(IMAS)
    content["pf_active"]["circuit"][0]["connections"] = [[1, 1, 1, 0, 0, 0], [-1, -1, -1, 0, 0, 0]]
    assert list(read(tmp_path, "machine.json", json.dumps(content)).circuits) == list("abcde")
    assert "opposed is not one supply with coils in series" in capsys.readouterr().err


def leaves(tree, path=()):
    if isinstance(tree, dict) or (isinstance(tree, list) and isinstance(tree[0], dict)):
        for key, part in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(part, (*path, key))
    else:
        yield path, tree


def test_every_layout_of_imas_gives_the_same_machine(tmp_path):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(json.dumps(IMAS).encode()))
    structures = {name: imas.IDSFactory().new(name) for name in IMAS}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for path, value in leaves(IMAS):
            file["/".join(map(str, path))] = value
            node = structures[path[0]]
            for key in path[1:-1]:
                if isinstance(key, int):
                    node.resize(max(len(node), key + 1), keep=True)
                node = node[key]
            node[path[-1]] = value
    with imas.DBEntry(tmp_path / "a.nc", "w") as entry:
        for structure in structures.values():
            structure.ids_properties.homogeneous_time = 2
            entry.put(structure)
    expected = read(tmp_path, "a.json", json.dumps(IMAS))
    for name in ("a.json.gz", "a.h5", "a.nc"):
        assert pf.read_machine(tmp_path / name) == expected
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
        with pytest.raises(pf.InputError, match=r"a whole|unpacked"):
            pf.read_machine(tmp_path / name)


MISTAKES = {
    "it has no limiter. Give its points": ("mhdin.dat", MHDIN),
    "FCID names an unknown circuit": ("mhdin.dat", MHDIN.replace("2 2 1", "3 3 1")),
    "ZF has 2 values, and must have 3": ("mhdin.dat", MHDIN.replace("1 -1 0", "1 -1")),
    "namelists cannot be read": ("mhdin.dat", MHDIN[:-4]),
    "the limit is 1,000,000": ("mhdin.dat", MHDIN.replace("2*50", "999999999*50")),
    "and the limit is 1,000,000": ("mhdin.dat", MHDIN.replace("AF(2)", "AF(999999999)")),
    "it is not a machine's file": ("cases.csv", "R0,a\n1,2\n"),
    "No value for circuits": ("a.json", "{}"),
    "it must hold one object": ("a.json", "[]"),
    "no pf_active.coil": ("a.json", json.dumps({"wall": IMAS["wall"]})),
    "connects unknown parts": ("a.json", json.dumps(IMAS).replace('"supply"', '"other"')),
    "coil[2].element[0].geometry.rectangle.width has no value": (
        "a.json",
        json.dumps(IMAS).replace('"width": 0.2', '"width": -9e40'),
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake_in_a_file_is_named_with_the_file(message, tmp_path):
    name, text = MISTAKES[message]
    with pytest.raises(pf.InputError, match=f"{re.escape(name)}: .*{re.escape(message)}"):
        read(tmp_path, name, text)


def plasma_loops(path):
    """R, Z [m] and the current [A] of each cell in EFIT's plasma, and its nodes' ψ in our sign."""
    file = parse(path.read_text())
    R, Z = file.box.lines(*file.psirz.shape)
    area, (R, Z) = (R[1] - R[0]) * (Z[1] - Z[0]), flattened(R[:, None], Z)
    on_axis, at_edge = file.levels[:2]
    psi = file.psirz.ravel()
    level, nodes = (psi - on_axis) / (at_edge - on_axis), np.linspace(0, 1, len(file.pprime))
    J = R * np.interp(level, nodes, file.pprime) + np.interp(level, nodes, file.ffprim) / (MU0 * R)
    inside = encloses(file.boundary.copy(), R, Z)
    return (R[inside], Z[inside], -area * J[inside]), (R[~inside], Z[~inside], -psi[~inside])


@pytest.mark.parametrize(
    ("name", "time", "tolerance"),
    [("diiid", "186610.02500", 2e-3), ("nstxu", "204202.00409", 5e-3)],
)
def test_efits_currents_give_its_own_signals(shared, name, time, tolerance):
    folder = shared / "magnetics" / name
    machine = pf.read_machine(folder / "mhdin.dat", limiter=folder / f"g{time}")
    with netcdf_file(folder / f"m{time}", mmap=False) as file:
        fit = {key: values[0] for key, values in file.variables.items()}
    (R, Z, plasma), _ = plasma_loops(folder / f"g{time}")
    currents = np.r_[fit["ccbrsp"], fit["cecurr"]]
    signals = machine.coil_signals @ currents + machine.signals_of(R, Z) @ plasma
    loops, probes = np.split(signals, [len(machine.flux_loops)])
    if name == "diiid":  # Its loops are differences from one of them.
        loops -= np.mean(loops - fit["csilop"])
    assert abs(loops - fit["csilop"]).max() < tolerance * abs(fit["csilop"]).max()
    assert abs(probes - fit["cmpr2"]).max() < tolerance * abs(fit["cmpr2"]).max()


def test_tokamakers_diiid_gives_efits_flux_round_the_plasma(shared):
    machine, currents = tokamaker_diiid(shared)
    plasma, (R, Z, psi) = plasma_loops(shared / "free_boundary" / "diiid" / "g192185.02440")
    ours = [currents[name] for name in machine.circuits] @ machine.coil_flux(R, Z)
    error = (ours + loop_flux(R, Z, *plasma) - psi)[machine.contains(R, Z)]
    assert abs(error).max() < 0.01 * np.ptp(psi)


def test_thick_elements_barely_change_the_references_flux(shared):
    folder = shared / "free_boundary" / "mastu"
    machine, case = pf.read_machine(folder / "machine.json"), np.load(folder / "lsn_example.npz")
    R, Z = flattened(case["R"][::4, None], case["Z"][::4])
    inside = machine.contains(R, Z) & (case["psi"][::4, ::4].ravel() > case["psi_boundary"])
    R, Z, circuits = R[inside], Z[inside], machine.circuits.values()
    thin = [loop_flux(R, Z, circuit.R, circuit.Z, circuit.turns) for circuit in circuits]
    change = case["currents"] @ (machine.coil_flux(R, Z) - thin)
    assert 0 < abs(change).max() < 3e-4 * (case["psi_axis"] - case["psi_boundary"])


def test_real_imas_machines_are_wired_and_oriented(shared):
    sparc = pf.read_machine(next((shared / "free_boundary" / "sparc").glob("*.json")))
    assert len(sparc.circuits) == 19
    assert sparc.circuits["CS1U"].turns.sum() == 280 + 135
    assert (sparc.circuits["VSC"].turns == np.sign(sparc.circuits["VSC"].Z)).all()
    vest = pf.read_machine(shared / "imas" / "vest_39915.json.gz")
    assert (len(vest.circuits), len(vest.flux_loops), len(vest.probes)) == (10, 11, 64)
    assert vest.probes.angle_deg[0] == pytest.approx(90)  # It is named for B_z.


def test_limiter_comes_from_imas_or_from_a_padded_geqdsk(shared, real_files):
    diiid, nstxu = (shared / "magnetics" / name / "mhdin.dat" for name in ("diiid", "nstxu"))
    walls = [pf.read_machine(diiid, diiid.with_name(n)) for n in ("186610.h5", "g186610.02400")]
    np.testing.assert_allclose(walls[0].limiter, walls[1].limiter, atol=1e-6)
    inner = pf.read_machine(nstxu, real_files["nstxu_204118_efit"]).limiter[0].min()
    assert inner == pytest.approx(0.315, abs=1e-3)
