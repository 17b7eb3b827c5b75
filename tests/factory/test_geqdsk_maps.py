"""Our exports, altered into what other codes write: other nodes, fills, noise and few digits."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

import psiforge as pf
from tests.files import PLASMAS, boundary_gap, exported, normalised, reread, rounded, with_pedestal
from tests.helpers import distance, example
from tests.plasmas import Solovev

NEAR_AXIS = [0, 0.002, 0.01, 0.05]


@pytest.fixture(scope="module")
def eq():
    return pf.solve(replace(PLASMAS["single null"](), edge_pressure=500), tolerance=1e-5)


@pytest.fixture(scope="module")
def file(eq, tmp_path_factory):
    return exported(eq, tmp_path_factory.mktemp("export"), (65, 97))


def solved_again(back, eq):
    return distance(pf.solve(back.case, tolerance=1e-4).psi_at(eq.R[:, None], eq.Z), eq.psi)


def noisy(file, size, seed):
    noise = np.random.default_rng(seed).standard_normal(file.psirz.shape)
    return file.psirz + size * file.levels[0] * noise


@pytest.mark.parametrize("count", [33, 65, 200])
@pytest.mark.parametrize(("first", "note"), [(0, "i/n"), (0.5, "(i + ½)/n")])
def test_the_map_tells_where_the_profiles_lie(eq, count, first, note, tmp_path):
    file, at = exported(eq, tmp_path, (count, 65)), eq.profiles((np.arange(count) + first) / count)
    profiles = {"pprime": -at["pprime"], "ffprim": -at["ffprime"], "pres": at["pressure"]}
    back = reread(file, tmp_path, fpol=at["F"], qpsi=at["q"], **profiles)
    assert [note in each for each in back.notes] == [True]
    assert solved_again(back, eq) < 3e-4
    assert pytest.approx(eq.case.B0, rel=1e-5) == back.case.B0
    assert back.case.edge_pressure == pytest.approx(500, abs=10)
    inner = np.linspace(0, 1, count) < 0.9
    np.testing.assert_allclose(back.stated_q[inner], file.qpsi[inner], rtol=2e-3)


# Each takes ψ̂, and gives what a code writes in its place.
FILLS = {
    **{f"cap at {top}": lambda x, top=top: np.minimum(x, top) for top in (1, 1.02, 1.2, 1.8)},
    **{
        f"fill of {level}": lambda x, level=level: np.where(x < 1, x, level)
        for level in (0, 0.5, 1.2, -1e30, np.nan)
    },
    "fill two nodes out": lambda x: np.where(binary_dilation(x < 1, iterations=2), x, 0.3),
    "cap within a fill": lambda x: np.where(x < 1.4, np.minimum(x, 1.03), 0),
    "fill under noise": lambda x: (
        np.minimum(x, 1) + 1e-5 * np.cos(np.arange(x.size) ** 2.0).reshape(x.shape)
    ),
}


@pytest.mark.parametrize("points", [slice(None), slice(0)], ids=["boundary", "no boundary"])
@pytest.mark.parametrize("fill", FILLS.values(), ids=FILLS)
def test_a_fill_outside_changes_nothing(eq, file, fill, points, tmp_path):
    psi = file.levels[0] * (1 - fill(normalised(file))) + 0.7
    levels = [level + 0.7 for level in file.levels]
    back = reread(file, tmp_path, psirz=psi, levels=levels, boundary=file.boundary[:, points])
    assert back.notes == []
    assert back.psi_axis == pytest.approx(eq.psi_axis, rel=1e-3)
    assert back.q([0.5, 0.95]) == pytest.approx(eq.q([0.5, 0.95]), rel=3e-3)
    assert solved_again(back, eq) < 1e-3


def test_a_map_that_is_all_fill_is_refused(file, tmp_path):
    with pytest.raises(pf.InputError, match="psirz, is blank"):
        reread(file, tmp_path, psirz=0 * file.psirz)


def test_a_rough_edge_does_not_overrule_a_right_current(eq, file, tmp_path):
    x = normalised(file)
    steeper = x + 0.04 * np.exp(-(((x - 1) / 0.08) ** 2)) * (x - 1)
    back = reread(file, tmp_path, psirz=file.levels[0] * (1 - steeper))
    assert back.profiles(1.0)["current"] > 1.02 * eq.case.Ip
    assert back.case.Ip == eq.case.Ip
    assert back.notes == []


@pytest.mark.parametrize("factor", [0.98, 1.02, 1.1])
def test_the_map_overrules_a_wrong_current(eq, file, factor, tmp_path):
    back = reread(file, tmp_path, current=factor * file.current)
    assert back.case.Ip == pytest.approx(eq.case.Ip, rel=2e-3)


@pytest.mark.parametrize("share", [1e-3, 1e-2, 1])
@pytest.mark.parametrize("count", [65, 257])
def test_few_digits_of_F_leave_the_stated_ffprime(eq, share, count, tmp_path):
    weak = pf.TabulatedProfiles(eq.case.profiles.pprime, share * eq.case.profiles.ffprime)
    file = exported(pf.solve(replace(eq.case, profiles=weak)), tmp_path, (count, 33))
    back = reread(file, tmp_path, fpol=rounded(file.fpol), pres=rounded(file.pres))
    np.testing.assert_allclose(back.case.profiles.ffprime, -file.ffprim)


@pytest.mark.parametrize("grid", [(65, 65), (129, 129), (257, 200)], ids=str)
@pytest.mark.parametrize("flaw", ["noise", "five digits", "dent"])
def test_flaws_of_the_map_leave_q_and_shear_near_the_axis(eq, grid, flaw, tmp_path):
    file = exported(eq, tmp_path, grid)
    x, depth = normalised(file), file.levels[0]
    psi = {
        "noise": noisy(file, 1e-5, grid[0]),
        "five digits": rounded(file.psirz),
        "dent": file.psirz - 5e-5 * depth * (x <= np.sort(x.ravel())[3]),
    }[flaw]
    back = reread(file, tmp_path, psirz=psi)
    assert back.q(NEAR_AXIS) == pytest.approx(eq.q(NEAR_AXIS), rel=4e-3)
    assert back.shear(NEAR_AXIS) == pytest.approx(eq.shear(NEAR_AXIS), abs=5e-3)


def test_an_exact_map_keeps_its_q_on_the_axis(tmp_path):
    exact = Solovev()
    file = exported(pf.solve(exact.case), tmp_path, (65, 65))
    R, Z = file.box.lines(65, 65)
    back = reread(file, tmp_path, psirz=-exact.psi(R[:, None], Z))
    shell = exact.shell(0, lambda R, Z: exact.F(R, Z) / R**2)
    assert back.q(0) == pytest.approx(shell / (4 * np.pi**2 * exact.psi_axis), rel=3e-4)


@pytest.mark.parametrize("points", [slice(None), slice(0)], ids=["boundary", "no boundary"])
@pytest.mark.parametrize("strength", [-3, 3])
def test_a_coil_is_not_taken_for_the_axis(eq, file, strength, points, tmp_path):
    R, Z = file.box.lines(*file.psirz.shape)
    coil = np.exp(-((R[:, None] - R[-7]) ** 2 + (Z - Z[8]) ** 2) / 0.05**2)
    psi = file.psirz + strength * file.levels[0] * coil
    header = {"axis": (R[-7], Z[8]), "levels": [psi[-7, 8], 0]}
    back = reread(file, tmp_path, psirz=psi, boundary=file.boundary[:, points], **header)
    assert (back.R_axis, back.Z_axis) == pytest.approx((eq.R_axis, eq.Z_axis), abs=1e-3)
    assert solved_again(back, eq) < 1e-3


def test_a_file_of_five_digits_gives_the_same_plasma(tmp_path):
    eq = pf.solve(with_pedestal(example(B0=3)), tolerance=1e-5)
    file = exported(eq, tmp_path, (129, 129))
    names = "psirz", "fpol", "pres", "pprime", "ffprim", "boundary"
    back = reread(file, tmp_path, **{name: rounded(getattr(file, name)) for name in names})
    assert back.notes == []
    assert boundary_gap(eq, back) < 2e-3
    assert solved_again(back, eq) < 1e-3
