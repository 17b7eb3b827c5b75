"""The rows of a machine's cases, and the plasmas that are drawn for it."""

import pickle
from collections import Counter
from copy import replace

import numpy as np
import pytest

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import ParametricTable
from psiforge._src.factory.problems import rows_of
from psiforge._src.factory.problems.well_posed import cold_start_misses, stiffnesses
from psiforge._src.factory.solver.free.current_fit import TargetPlasmas, fit_currents, limits_of
from tests.helpers import ROOT, example
from tests.references import tokamaker_diiid

MACHINE = pf.Machine.example()
SPACE = Space.of_machine(MACHINE)
TOPOLOGIES = ("limited", "single null", "double null")


@pytest.fixture(scope="module")
def case():
    return SPACE.draw(1, 0)[0]


def moved_machine():
    content = MACHINE.to_dict()
    content["circuits"]["CS1"]["R"] = 0.79
    return pf.Machine.from_dict(content | {"name": "moved"})


def check_yield(machine):
    batch = pf.solve_many(Space.of_machine(machine).draw(150, 7), tolerance=0.01)
    assert batch.ok.mean() >= 0.9
    counts = Counter(batch.topology)
    assert min(counts[name] for name in TOPOLOGIES) >= 15
    heights = batch.x_points[batch.topology == "single null", 0, 1]
    assert 0.25 < np.mean(heights > 0) < 0.75


def test_example_machine_holds_nine_in_ten_of_every_topology():
    check_yield(MACHINE)


def test_so_do_real_machines(shared):
    check_yield(pf.read_machine(shared / "free_boundary" / "mastu" / "machine.json"))
    check_yield(tokamaker_diiid(shared)[0])


def test_case_depends_only_on_the_seed_and_its_place():
    whole, places = SPACE.draw(60, 4), np.array([3, 41, 59])
    np.testing.assert_array_equal(SPACE.draw(60, 4, places).values, whole[places].values)
    assert not np.isin(SPACE.draw(60, 5, places).currents, whole.currents).any()


def test_currents_keep_to_their_limits_and_vary_in_every_direction():
    cases = SPACE.draw(100, 1)
    assert abs(cases.currents).max() <= 25e3
    ratios = cases.currents / cases.column("Ip")[:, None]
    assert np.linalg.eigvalsh(np.corrcoef(ratios.T)).min() > 1e-3


def test_space_narrows_the_plasmas():
    ranges = {"a": [0.5, 0.52], "kappa": [1.7, 1.8], "Ip": [-9e5, -8e5], "F_vacuum": 3.4}
    only_lower = {"limited": 0, "upper_null": 0, "double_null": 0, "edge": 0}
    batch = pf.solve_many(Space.of_machine(MACHINE, ranges | only_lower).draw(20, 0), threads=1)
    assert np.mean((batch.topology == "single null") & (batch.x_points[:, 0, 1] < 0)) >= 0.9
    assert (batch.cases.vector("pprime")[:, -1] == 0).all()
    assert (batch.psi_axis < batch.psi_boundary)[batch.ok].all()
    boxes = np.array([eq.boundary.box for eq in batch[batch.ok][:7]])
    assert np.median(boxes[:, 2]) == pytest.approx(0.51, abs=0.025)
    assert np.median(boxes[:, 3] / boxes[:, 2]) == pytest.approx(1.75, abs=0.1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"kapa": 2}, "Did you mean 'kappa'"),
        ({"Ip": [0.5, 1.0]}, "1.5 MA is 1.5e6"),
        ({"Ip": [-1e6, 1e6]}, "passes through zero"),
        ({"family": "shapes"}, "free-boundary"),
        (dict.fromkeys(("limited", "lower_null", "upper_null", "double_null"), 0), "above 0"),
        ({"a": [0.8, 0.9]}, r"holds only 0% .* a = \[0.454, 0.624\]"),
    ],
)
def test_bad_space_is_refused_with_its_cause(content, message):
    with pytest.raises(pf.InputError, match=message):
        Space.of_machine(MACHINE, content).draw(32, 0)


def test_space_file_finds_its_machine_beside_itself(tmp_path):
    moved_machine().write(tmp_path / "coils.json")
    (tmp_path / "space.toml").write_text('machine = "coils.json"\nkappa = [1.6, 1.9]')
    space = Space.load(tmp_path / "space.toml")
    assert space == Space.of_machine(moved_machine(), {"kappa": [1.6, 1.9]})
    assert space.problem == Space.load(tmp_path / "coils.json").problem != SPACE.problem
    assert pickle.loads(pickle.dumps(space)) == space
    with pytest.raises(pf.InputError, match="its machine is not 'example'"):
        Space.load("example", within=Location.of(tmp_path / "space.toml"))


def test_example_space_is_of_the_example_machine():
    assert Space.load(ROOT / "examples" / "machine_space.toml").problem == SPACE.problem


def test_rows_hold_the_profiles_of_real_files(case, real_files):
    for name in ("diiid_145419_efit", "diiid_153298_efit", "mast_29908_efit"):
        given = replace(case, profiles=pf.read_geqdsk(real_files[name]).case.profiles)
        table, held = MachineTable.of(MACHINE).encoding([given])
        assert held.all()
        true, kept = (each.profiles.table(1.7) for each in (given, table[0]))
        assert abs(kept - true).max() < 2e-3 * abs(true).max()


def test_rows_say_which_cases_they_cannot_hold(case):
    x = np.linspace(0, 1, 1025)
    spike = pf.TabulatedProfiles(1e5 * (1 - x + 5 * np.exp(-(((x - 0.512) / 0.004) ** 2))), 0 * x)
    others = [replace(case, profiles=spike), replace(case, machine=moved_machine()), example()]
    table, held = MachineTable.of(MACHINE).encoding([case, *others])
    assert held.tolist() == [True, False, False, False]
    assert not MachineTable.of(MACHINE).encoding([replace(case, start=pf.solve(case))])[1].any()
    assert dict(pickle.loads(pickle.dumps(table))[0].currents) == dict(case.currents)
    assert not ShapeTable.encoding([case])[1].any()
    assert not ParametricTable.encoding([case])[1].any()
    for other, message in zip(others, ("Case 1", "machine, 'moved'", "fixed bound"), strict=True):
        with pytest.raises(pf.InputError, match=message):
            rows_of([case, other], solved=True)


def test_fits_that_their_currents_do_not_decide_are_told_apart():
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    inner, outer = MACHINE.limiter[0].min(), MACHINE.limiter[0].max()
    ellipses = [(inner + 0.5, 0.5, 0.8), (inner + 0.5, 0.5, 0.42), (outer - 0.4, 0.4, 0.45)]
    points = np.array([[R + a * np.cos(angles), b * np.sin(angles)] for R, a, b in ellipses])
    tables = np.tile(np.linspace(1, 0, 65), (3, 2, 1))
    shapes = TargetPlasmas(points, np.full((3, 2, 2), np.nan), tables, np.full(3, 5e5))
    fit = fit_currents(MACHINE, shapes, limits_of(MACHINE), np.zeros((3, 11)), 1e-3)
    tall, flat, _ = stiffnesses(MACHINE, shapes, fit)
    assert tall < -0.2
    assert flat > 0.07
    assert (cold_start_misses(MACHINE, shapes, fit) < 0.01).tolist() == [True, True, False]
