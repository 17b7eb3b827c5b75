"""Files of real machines, which are not part of this project."""

import numpy as np
import pytest

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import MU0
from tests.files import boundary_gap, exported, least_rise_outside, reread, source_error
from tests.helpers import distance

# What reading must say of those that contradict themselves.
INCONSISTENT = {
    "adx_udn_accome": "times the file's p′",
    "aug_31114_unknown": "FF′ has the wrong sign and is 2π too small",
    "ltx_103955_unknown": "taken from F",
    "sparc_1300_efit": "p′ is 2π too small",
    "sparc_1517": "p′ is 2π too small",
}
NOTED = INCONSISTENT | {
    "compassu_baseline_fiesta": "at ψ̂ = (i + ½)/n",
    "iter_hybrid_chease02": "give cocos=02",
    "mastu_freegsnke": "at ψ̂ = i/n",
    "sparc_lsn_freegs": "at ψ̂ = i/n",
}


@pytest.fixture(scope="module")
def measured(real_files, harder_files):
    return {name: pf.read_geqdsk(file) for name, file in (real_files | harder_files).items()}


@pytest.fixture(scope="module")
def solved(measured):
    return {name: pf.solve(eq.case) for name, eq in measured.items()}


@pytest.fixture(scope="module")
def errors(measured, solved):
    return {
        name: distance(solved[name].psi_at(eq.R[:, None], eq.Z), eq.psi)
        for name, eq in measured.items()
    }


def test_each_is_read_in_our_convention(measured):
    for name, eq in measured.items():
        assert eq.psi_axis * eq.case.Ip > 0, name
        assert NOTED[name] in " ".join(eq.notes) if name in NOTED else not eq.notes, name
        R, Z = eq.case.boundary.points(per_arc=4)
        loop = np.trapezoid(eq.B_R(R, Z), R) + np.trapezoid(eq.B_Z(R, Z), Z)
        assert -loop / MU0 == pytest.approx(eq.case.Ip, rel=0.03 if "step" in name else 0.01), name


def test_solving_again_gives_the_files_own_map_and_q(measured, solved, errors):
    for name, eq in measured.items():
        stated = np.interp([0.5, 0.95], np.linspace(0, 1, len(eq.stated_q)), eq.stated_q)
        for each in (eq, solved[name]):
            assert each.q([0.5, 0.95]) == pytest.approx(stated, rel=0.02), name
        assert solved[name].li3 == pytest.approx(eq.li3, rel=0.015), name
    assert max(errors.values()) <= 0.007
    assert np.median([e for name, e in errors.items() if name not in INCONSISTENT]) <= 0.0015


def test_a_capped_map_is_read(measured):
    eq = measured["step_scene"]
    assert (eq.case.Ip, eq.psi_axis, eq.q(0.5)) == pytest.approx((21e6, 2.203, 4.30), rel=2e-3)


def test_a_rough_map_keeps_its_current_and_q_on_the_axis(measured, errors):
    eq = measured["step_spp001_jetto"]
    assert eq.case.Ip == pytest.approx(21.228e6, rel=1e-4)
    assert eq.q([0, 0.002]) == pytest.approx(2.53, rel=0.02)
    assert errors["step_spp001_jetto"] < 1.5e-3


def test_profiles_on_other_nodes_give_the_map_back(measured, errors):
    eq = measured["mastu_freegsnke"]
    assert (eq.li3, eq.R_axis) == pytest.approx((0.713, 0.9465), rel=1e-3)
    assert errors["mastu_freegsnke"] < 3e-4
    assert errors["sparc_lsn_freegs"] < 2.5e-3
    assert errors["compassu_baseline_fiesta"] < 1e-3


def test_round_trip_holds_current_inductance_and_boundary(measured, solved, tmp_path):
    for name, eq in solved.items():
        back = reread(exported(eq, tmp_path, (129, 129)), tmp_path)
        assert back.case.Ip == pytest.approx(measured[name].case.Ip), name
        assert back.li3 == pytest.approx(eq.li3, rel=2e-3), name
        assert boundary_gap(eq, back) < 2e-3, name


@pytest.mark.parametrize("name", ["diiid_145419_efit", "iter_hybrid_chease02", "sparc_1517"])
def test_export_of_a_measured_pedestal_has_its_source(solved, name, tmp_path):
    file = exported(solved[name], tmp_path)
    assert source_error(file) < 0.1
    assert least_rise_outside(file) > 0


def test_many_points_on_a_diverted_surface_make_one_closed_curve(measured):
    eq = measured["diiid_153298_efit"]
    for level in (0.81, 0.999, 1):
        R, Z = eq.flux_surface(level, points=2000)
        assert (R[0], Z[0]) == (R[-1], Z[-1])
        assert np.hypot(np.diff(R), np.diff(Z)).max() < 0.01
        np.testing.assert_allclose(eq.psi_at(R, Z) / eq.psi_axis, 1 - level, atol=5e-4)


def test_two_codes_agree_on_one_discharge(measured):
    efit, chease = measured["diiid_153298_efit"], measured["diiid_153298_chease"]
    assert distance(chease.psi_at(efit.R[:, None], efit.Z), efit.psi) < 0.004
    assert (chease.beta_N, chease.li3) == pytest.approx((efit.beta_N, efit.li3), rel=0.01)
