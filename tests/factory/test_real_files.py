"""Files of real machines, which are not part of this project."""

import numpy as np
import pytest

import psiforge as pf
from factory.equilibrium.limits import MU0
from tests.helpers import distance

# What reading must say of those that contradict themselves.
INCONSISTENT = {
    "adx_udn_accome": "times the file's p′",
    "aug_31114_unknown": "FF′ has the wrong sign and is 2π too small",
    "ltx_103955_unknown": "taken from F",
    "sparc_1300_efit": "p′ is 2π too small",
}
# This file's own q is 2.9% below the integral over its own map.
Q_MARGINS = {"compassu_baseline_fiesta": 0.035}


@pytest.fixture(scope="module")
def measured(real_files):
    return {name: pf.read_geqdsk(file) for name, file in real_files.items()}


def test_each_is_read_in_our_convention(measured):
    for name, eq in measured.items():
        assert eq.psi_axis * eq.case.Ip > 0, name
        assert INCONSISTENT[name] in " ".join(eq.notes) if name in INCONSISTENT else not eq.notes
        R, Z = eq.case.boundary.points(per_arc=4)
        loop = np.trapezoid(eq.B_R(R, Z), R) + np.trapezoid(eq.B_Z(R, Z), Z)
        assert -loop / MU0 == pytest.approx(eq.case.Ip, rel=0.01), name


def test_solving_again_gives_the_files_own_map_and_q(measured):
    errors = {}
    for name, eq in measured.items():
        solved = pf.solve(eq.case)
        errors[name] = distance(solved.psi_at(eq.R[:, None], eq.Z), eq.psi)
        stated = np.interp([0.5, 0.95], np.linspace(0, 1, len(eq.stated_q)), eq.stated_q)
        for each in (eq, solved):
            assert each.q([0.5, 0.95]) == pytest.approx(stated, rel=Q_MARGINS.get(name, 0.02)), name
        assert solved.li3 == pytest.approx(eq.li3, rel=0.025), name
    assert max(errors.values()) <= 0.01
    assert np.median([e for name, e in errors.items() if name not in INCONSISTENT]) <= 0.003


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
