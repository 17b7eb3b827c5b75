"""Green's functions against closed forms, and the checks of a machine's description."""

import pickle
import re

import numpy as np
import pytest
from scipy.integrate import dblquad
from scipy.special import ellipe, ellipk

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.plot import png_bytes
from psiforge._src.factory.machine.greens import loop_field, loop_flux

SQUARE = {"R": [3, 4, 4, 3], "Z": [-1, -1, 1, 1]}
SHEARED = {"R": 1.0, "Z": 0.2, "dR": 0.3, "dZ": 0.2, "turns": -7, "shear_Z": 0.5, "shear_R": -0.3}


def textbook_flux(R, Z, loop_R, loop_Z):
    m = 4 * R * loop_R / ((R + loop_R) ** 2 + (Z - loop_Z) ** 2)
    return MU0 / (2 * np.pi) * np.sqrt(R * loop_R / m) * ((2 - m) * ellipk(m) - 2 * ellipe(m))


def test_thin_loops_have_the_textbook_flux_and_its_field():
    R, Z, h = np.array([0.05, 0.99, 1.3, 6.0]), np.array([0.1, 0.005, -0.4, 5.0]), 1e-6

    def flux(R, Z):
        return 2 * textbook_flux(R, Z, 1.0, 0.0) - textbook_flux(R, Z, 2.0, 0.5)

    loops = [1.0, 2.0], [0.0, 0.5], [2.0, -1.0]
    slopes = [flux(R, Z - h) - flux(R, Z + h), flux(R + h, Z) - flux(R - h, Z)]
    np.testing.assert_allclose(loop_flux(R, Z, *loops), flux(R, Z), rtol=1e-8)
    np.testing.assert_allclose(loop_field(R, Z, *loops), slopes / (2 * h * R), rtol=1e-4)


def test_field_is_finite_on_the_axis_and_on_the_wire():
    np.testing.assert_allclose(loop_field(0, 0, 2, 0, 1)[:, 0], [0, MU0 / 4], atol=1e-18)
    assert np.isfinite([*loop_flux(2, 0, 2, 0, 1), *loop_field(2, 0, 2, 0, 1)[:, 0]]).all()


@pytest.mark.parametrize(("R", "Z"), [(1.03, 0.22), (1.2, 0.3), (1.6, 0.0), (4.5, 1.0)])
def test_flux_of_a_parallelogram_is_right_inside_near_and_far(R, Z):
    def integrand(u, v):
        return textbook_flux(R, Z, 1 + 0.3 * u - 0.06 * v, 0.2 + 0.15 * u + 0.2 * v)

    exact = -7 * dblquad(integrand, -0.5, 0.5, -0.5, 0.5, epsabs=1e-13)[0]
    assert pf.Machine({"A": SHEARED}, SQUARE).coil_flux(R, Z)[0] == pytest.approx(exact, rel=2e-6)


def test_field_inside_a_conductor_obeys_amperes_law():
    offsets = 0.04 * np.exp(2j * np.pi * np.arange(32) / 32)
    field = pf.Machine({"A": SHEARED}, SQUARE).coil_field(1 + offsets.real, 0.2 + offsets.imag)
    clockwise = 2 * np.pi * np.mean(field[0, 0] * offsets.imag - field[1, 0] * offsets.real)
    share = np.pi * 0.04**2 / (0.3 * 0.2 * (1 + 0.5 * 0.3))
    assert clockwise == pytest.approx(-7 * MU0 * share, rel=1e-3)


def test_probes_average_the_field_over_their_length_or_width():
    probes = [
        {"R": 1.3, "Z": 0.1, "angle_deg": 30},
        {"R": 1.3, "Z": 0.1, "angle_deg": 90, "length": 0.2},
        {"R": 1.3, "Z": 0.1, "angle_deg": 0, "width": 0.2},
    ]
    machine = pf.Machine({"A": {"R": 1, "Z": 0}}, SQUARE, [{"R": 2, "Z": 1}], probes)
    along = loop_field(1.3, np.arange(0.0005, 0.2, 0.001), 1, 0, 1).mean(axis=1)
    tilted = [np.sqrt(3) / 2, 0.5] @ loop_field(1.3, 0.1, 1, 0, 1)[:, 0]
    expected = [textbook_flux(2, 1, 1, 0), tilted, along[1], along[0]]
    np.testing.assert_allclose(machine.coil_signals[:, 0], expected, rtol=1e-5)
    np.testing.assert_allclose(machine.signals_of(1, 0)[:, 0], expected, rtol=1e-5)
    assert 0 < machine.signals_of(2, 1, core=0.01)[0, 0] < machine.signals_of(2, 1)[0, 0] / 2


def test_example_is_symmetric_and_its_table_is_built_once():
    machine = pf.Machine.example()
    table, names = machine.flux_table((9, 13)), list(machine.circuits)
    twins = [names.index(name.translate(str.maketrans("UL", "LU"))) for name in names]
    np.testing.assert_allclose(table[twins, :, ::-1], table, rtol=1e-6)
    renamed = pickle.loads(pickle.dumps(pf.Machine.from_dict(machine.to_dict() | {"name": "b"})))
    assert (renamed.name, renamed) == ("b", machine)
    assert renamed.flux_table((9, 13)) is table
    assert machine.contains([1.7, 1.7, 2.3], [0, 1.4, 1]).tolist() == [True, False, False]


@pytest.mark.parametrize("grid", [(257, 200), (33, 400)])
def test_fine_table_is_as_exact_between_its_coarse_points_and_beside_a_conductor(grid):
    wall = {"R": [0.6, 1.6, 1.6, 0.9, 0.6], "Z": [-0.6, -0.6, 0.6, 0.6, 0.2]}
    block = {"R": [0.66, 2], "Z": 0.52, "dR": 0.05, "dZ": 0.08}
    machine = pf.Machine({"thin": {"R": 0.7, "Z": 0.5}, "thick": block}, wall)
    R, Z = machine.box.lines(*grid)
    np.testing.assert_allclose(machine.flux_table(grid), machine.coil_flux(R[:, None], Z), 1e-5)


def test_machine_cannot_be_changed_and_any_other_is_unequal():
    machine = pf.Machine.example()
    with pytest.raises(AttributeError, match="cannot be changed"):
        machine.name = "other"
    with pytest.raises(ValueError, match="read-only"):
        machine.circuits["CS1"].R[0] = 1
    content = machine.to_dict()
    content["circuits"]["CS1"]["turns"] = 201
    assert pf.Machine.from_dict(content) != machine


def test_limiter_is_made_anticlockwise_and_its_box_stays_off_the_axis():
    machine = pf.Machine({"A": SHEARED | {"Z": 3}}, {"R": [0.01, 0.01, 2, 2], "Z": [0, 1, 1, 0]})
    assert machine.limiter.tolist() == [[0.01, 2, 2, 0.01], [0, 0, 1, 1]]
    assert machine.box.lines(2, 2)[0].tolist() == pytest.approx([0.005, 2.0597])


ARC = np.exp(1j * np.linspace(-2, 2.6, 30))
MISTAKES = {
    "of circuit 'A', at R = 3.5 m and Z = 0 m, is inside": {"circuits": {"A": {"R": 3.5, "Z": 0}}},
    "limiter: It is open": {"limiter": {"R": 4 + ARC.imag, "Z": ARC.real}},
    "crosses itself": {"limiter": {"R": [3, 4, 3, 5], "Z": [-1, 1, 1, -1]}},
    "reaches 4000 m": {"limiter": {"R": [3e3, 4e3, 4e3, 3e3], "Z": [-1e3, -1e3, 1e3, 1e3]}},
    "'A': dR reaches 300 m": {"circuits": {"A": SHEARED | {"dR": 300}}},
    "must lie at R > 0": {"circuits": {"A": SHEARED | {"dR": 12}}},
    "Did you mean 'turns'": {"circuits": {"A": {"R": 1, "Z": 0, "turn": 2}}},
    "turns has 2 values, and must have 1": {"circuits": {"A": SHEARED | {"turns": [1, 2]}}},
    "Z holds nan": {"circuits": {"A": SHEARED | {"Z": np.nan}}},
    "R = '1' must be a number": {"circuits": {"A": SHEARED | {"R": "1"}}},
    "limits = [5, -5] must be": {"circuits": {"A": SHEARED | {"limits": [5, -5]}}},
    "printable": {"circuits": {"A\n": SHEARED}},
    "limit of 10,000 elements": {"circuits": {"A": {"R": [1] * 10_001, "Z": 0}}},
    "201 circuits, and the limit is 200": {"circuits": {str(n): SHEARED for n in range(201)}},
    "2,001 flux loops, and the limit is 2,000": {"flux_loops": [{"R": 1, "Z": 0}] * 2001},
    "2 flux loops have the name 'x'": {"flux_loops": [{"name": "x", "R": 1, "Z": 0}] * 2},
    "No value for angle_deg": {"probes": [{"R": 1, "Z": 0}]},
    "Upgrade psiforge": {"format_version": 2, "new": 1},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake_in_a_machine_is_named(message):
    with pytest.raises(pf.InputError, match=re.escape(message)):
        pf.Machine.from_dict({"circuits": {"A": SHEARED}, "limiter": SQUARE} | MISTAKES[message])


def test_measurements_need_the_machines_own_sensors_and_circuits():
    machine = pf.Machine({"A": SHEARED}, SQUARE, [{"R": 2, "Z": 1}])
    sent = pickle.loads(pickle.dumps(pf.Measurements(machine, [0.5], [], {"A": 2}, 1e6)))
    assert (sent.flux_loops.tolist(), dict(sent.currents), sent.Ip) == ([0.5], {"A": 2}, 1e6)
    with pytest.raises(pf.InputError, match="'B'"):
        pf.Measurements(machine, [0.5], [], {"B": 2}, 1e6)
    with pytest.raises(pf.InputError, match="flux_loops has 2 values, and must have 1"):
        pf.Measurements(machine, [0.5, 1], [], {"A": 2}, 1e6)


def test_picture_holds_every_coil_and_shows_names_as_text():
    name = r"$\nonsense$"  # matplotlib would fail on it as a formula
    ax = pf.Machine({name: SHEARED, "thin": {"R": 5, "Z": 2}}, SQUARE, name=name).plot()
    assert png_bytes(ax.figure, dpi=30).startswith(b"\x89PNG")
    assert [text.get_text() for text in ax.texts] == [name, "thin"]
    assert ax.get_xlim()[0] < 0.82
    assert ax.get_ylim()[1] > 2
