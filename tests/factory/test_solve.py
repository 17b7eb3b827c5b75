"""The solver's interface."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import psiforge as pf
from psiforge._src.factory.equilibrium.flux_map import GridMap
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from tests.helpers import distance, example, python

COLLAPSED = {"n_p": 1, "m_p": 30, "n_f": 1, "m_f": 30}
SQUARE = pf.PointBoundary([1, 2, 2, 1], [0, 0, 1, 1])


@pytest.mark.parametrize("grid", [(101, 161), (64, 48), (9, 9), (300, 301)])
def test_grid_covers_the_box_and_flux_is_zero_outside(grid):
    eq = pf.solve(example(), grid=grid)
    assert eq.psi.shape == grid
    assert [eq.R[0], eq.R[-1], eq.Z[0], eq.Z[-1]] == pytest.approx([0.85, 1.65, -0.68, 0.68])
    x, y = (eq.R[:, None] - 1.25) / 0.4, eq.Z / 0.68
    radius_squared = ((x + y * np.sin(0.3 * y)) / np.cos(0.3 * y)) ** 2 + y**2
    assert eq.inside[radius_squared < 1 - 1e-5].all()
    assert not eq.inside[radius_squared > 1 - 1e-12].any()
    assert (eq.psi[eq.inside] > 0).all()
    np.testing.assert_allclose(eq.psi_at(eq.R[:, None], eq.Z), eq.psi, atol=5e-6)


def test_psi_at_takes_scalars_and_points_anywhere():
    eq = pf.solve(example())
    assert eq.psi_at(eq.R_axis, 0) == pytest.approx(eq.psi_axis, rel=1e-6)
    np.testing.assert_array_equal(eq.psi_at([0.86, 9, np.inf, np.nan], 0.6), [0, 0, 0, np.nan])


@pytest.mark.parametrize("grid", [(101, 161), (80, 80)])
def test_interpolant_is_rebuilt_from_grid_values(grid):
    eq = pf.solve(example(Ip=-1e6), grid=grid, tolerance=1e-6)
    rebuilt = GridMap.through(eq.case.boundary, eq.psi, -1.0)
    R, Z = np.random.default_rng(0).uniform([0.85, -0.68], [1.65, 0.68], (2000, 2)).T
    assert distance(rebuilt(R, Z), eq.psi_at(R, Z)) < 2e-6
    assert rebuilt.axis == pytest.approx(eq.flux_map.axis, abs=1e-5)


def test_every_form_of_input_gives_the_single_solve():
    rows = [EXAMPLE | {"kappa": kappa} for kappa in np.linspace(1, 2, 70)]
    cases, frame = [pf.Case.parametric(**row) for row in rows], pd.DataFrame(rows)
    expected = pf.solve(cases[69])
    renamed = frame[frame.columns[::-1]].rename(columns=str.upper).assign(shot=1)
    forms = (
        cases,
        frame.to_numpy(),
        frame.to_dict("list"),
        renamed,
        pa.table(frame),
        frame.to_records(index=False),
    )
    for form in forms:
        batch = pf.solve_many(form)
        assert (batch.psi.shape, batch.psi.dtype) == ((70, 101, 161), np.float32)
        np.testing.assert_array_equal(batch.psi[69], expected.psi)
        np.testing.assert_array_equal(batch[-1].psi, expected.psi)
        np.testing.assert_allclose([batch.R[69], batch.Z[69, :101]], [expected.R, expected.Z[:101]])
        np.testing.assert_allclose(batch.axes[:, 69], expected.flux_map.axis)


def test_batch_may_mix_any_cases_or_be_empty():
    square = pf.Case(SQUARE, example().profiles, 1e6)
    batch = pf.solve_many([example(), square])
    np.testing.assert_array_equal(batch.psi[1], pf.solve(square).psi)
    assert batch.Z_axis == pytest.approx([0, 0.5], abs=1e-4)
    assert pf.solve_many([]).psi.shape == (0, 101, 161)


def test_failure_raises_alone_and_is_a_status_in_a_batch():
    with pytest.raises(pf.SolveError, match=r"tolerance 0\.001.*profiles"):
        pf.solve(example(**COLLAPSED))
    batch = pf.solve_many([example(), example(**COLLAPSED)])
    assert batch.ok.tolist() == [True, False]
    assert np.isnan([*batch.psi[1].ravel(), batch.psi_axis[1], batch.error_estimate[1]]).all()
    with pytest.raises(pf.SolveError, match="Case 1"):
        batch[1]


def test_finest_grid_is_spent_only_on_a_case_that_it_may_save():
    narrow = {"n_p": 1, "n_f": 1, "m_f": 12}
    hopeless = example(R0=1.465, a=0.537, kappa=1.733, delta=0.73, m_p=15, **narrow)
    hard = example(R0=1.159, a=0.211, kappa=2.735, delta=-0.68, m_p=14, **narrow)
    collapsed = example(n_p=1, m_p=20, n_f=1, m_f=20)
    batch = pf.solve_many([hopeless, hard, collapsed])
    assert batch.status.tolist() == ["stalled", "ok", "stalled"]
    assert batch.reports["cells"][0] <= 640
    assert batch.reports["cells"][1] == 1024
    assert batch.reports["cells"][2] <= 256


def test_tolerance_below_rounding_names_the_cause():
    with pytest.raises(pf.SolveError, match="float32"):
        pf.solve(example(), tolerance=1e-12)


def test_flux_that_changes_sign_is_refused():
    profiles = pf.TabulatedProfiles([1e5] * 2, [-0.27] * 2)  # the current reverses inboard
    with pytest.raises(pf.SolveError, match="changes sign inside"):
        pf.solve(pf.Case(SQUARE, profiles, 1e6))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: example(a=1.3), "a = 1.3 m must be smaller than R0 = 1.25 m"),
        (lambda: example(kappa=np.nan), "kappa = nan must be from"),
        (lambda: example(Ip=0), "Ip = 0 A"),
        (lambda: example(Ip=1.5), "1.5 MA is 1.5e6"),
        (lambda: example(delta="0.3"), "must be a number"),
        (lambda: example(kapa=2), "Did you mean 'kappa'"),
        (lambda: pf.Case.parametric(R0=1), "No value for a, kappa"),
        (lambda: pf.solve(example(), grid=(3, 10**6)), "from 9 to 2,049"),
        (lambda: pf.solve(example(), tolerance=0), "between 0 and 1"),
        (lambda: pf.solve(example(), method="newton"), "multigrid, sor"),
        (lambda: pf.solve(EXAMPLE), "takes a Case"),
        (lambda: pf.solve_many(np.ones((4, 8))), r"must be \(n, 9\)"),
        (lambda: pf.solve_many(EXAMPLE | {"a": [0.4, 2]}), "row 1: a = 2 m"),
        (lambda: pf.solve_many(EXAMPLE | {"hollow": [0.5]}), "row 0: hollow"),
        (lambda: pf.solve_many(EXAMPLE | {"a": [0.4] * 2, "R0": [1] * 3}), "equally long"),
        (lambda: pf.PointBoundary([1, 2, 1, 3], [0, 0, 1, 1]), "crosses itself"),
        (lambda: pf.PointBoundary([1, 2, 3], [0, 0, 0]), "no area"),
        (lambda: pf.PointBoundary([-1, 2, 1], [0, 0, 1]), "R > 0"),
        (lambda: pf.TabulatedProfiles([0, 0], [0, 0]), "no current"),
        (lambda: pf.TabulatedProfiles([1, np.nan], [0, 0]), r"pprime\[1\]"),
        (lambda: pf.TabulatedProfiles([1, 1], [0, 0], [1, 0]), "rise strictly"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(pf.InputError, match=message):
        make()


def test_plot_draws_on_labelled_axes():
    ax = pf.solve(example(Ip=-1e6)).plot()
    assert (ax.get_xlabel(), ax.get_title()) == ("R [m]", "solver")
    assert ax.collections[0].levels[0] < 0


def test_new_process_solves_from_the_disk_cache_without_heavy_imports():
    pf.solve(example())
    printed = python(
        "-c",
        "import sys, psiforge as pf;"
        "from psiforge._src.factory.solver.refinement import solve_all;"
        f"pf.solve(pf.Case.parametric(**{EXAMPLE}));"
        "print(len(solve_all.stats.cache_hits), len(solve_all.stats.cache_misses),"
        "*{'torch', 'ray', 'mlflow'} & set(sys.modules))",
    )
    assert printed.split() == ["1", "0"]
