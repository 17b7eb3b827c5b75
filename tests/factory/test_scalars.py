"""The scalars of one equilibrium, and of every kind of batch."""

import math
from dataclasses import replace

import numpy as np
import pytest

import psiforge as pf
from psiforge._src.factory.dataset.space import Space
from tests.helpers import example
from tests.plasmas import single_null

NEED_B0 = {"B0", "beta_t", "beta_N", "q_axis", "q_min", "q95", "toroidal_flux"}


def assert_rows_are_those_of_the_equilibria(batch):
    rows = batch.scalars().to_pylist()
    assert len(rows) == len(batch)
    for n, row in enumerate(rows):
        expected = batch[n].scalars() if batch.ok[n] else dict.fromkeys(row, math.nan)
        assert row == pytest.approx(expected, rel=2e-5, abs=1e-8, nan_ok=True)
    return rows


def test_scalars_are_the_attributes_and_nan_without_a_field():
    eq, bare = pf.solve(example(B0=3)), pf.solve(example()).scalars()
    row = eq.scalars()
    assert row == {name: getattr(eq, name) for name in bare}
    assert {name for name, value in bare.items() if math.isnan(value)} == NEED_B0
    assert [row["q_axis"], row["q95"]] == pytest.approx(eq.q([0, 0.95]))
    assert row["toroidal_flux"] == pytest.approx(eq.profiles(1)["toroidal_flux"])


def test_the_least_q_lies_off_the_axis_if_the_shear_is_reversed():
    x = np.linspace(0, 1, 41)
    q = 1.5 + 6 * (x**2 - 0.4) ** 2
    case = pf.Case.from_profiles(
        example().boundary, pressure=4e4 * (1 - x**2), q=q, rho_tor=x, B0=3
    )
    eq = pf.solve(case)
    assert (eq.q_min, eq.q_axis) == pytest.approx((1.5, q[0]), rel=2e-3)


def test_a_solved_batch_has_a_row_for_every_kind_of_case():
    usual = example(B0=3)
    cases = [
        *(usual, example(), example(Ip=-1e6, B0=-2, delta=-0.4), replace(usual, edge_pressure=5e4)),
        *(example(B0=0.1, beta0=1.5), single_null()),
        replace(usual, profiles=pf.TabulatedProfiles([-1e5, 0], [3, 0])),
    ]
    batch = pf.solve_many(cases)
    rows = assert_rows_are_those_of_the_equilibria(batch)
    assert not batch.ok[-1]
    assert rows[3]["stored_energy"] > 1.2 * rows[0]["stored_energy"]
    assert math.isnan(rows[4]["q95"])  # The plasma would expel so weak a field.
    assert rows[4]["li3"] > 0
    assert batch[:0].scalars().schema == batch.scalars().schema


@pytest.mark.parametrize("answer", ["solver", "flux", "predict_many", "unguarded"])
def test_a_table_of_cases_gives_the_scalars_of_its_equilibria(answer):
    cases = Space.load("iid").draw(9, 0)
    cases.values[:, cases.names.index("B0")] = 3
    cases.values[4, cases.names.index("kappa")] = 4  # beyond the model's range
    model = pf.load("wide")
    calls = {
        "solver": pf.solve_many,
        "unguarded": lambda rows: model.predict_many(rows, tolerance=None),
    }
    batch = (calls.get(answer) or getattr(model, answer))(cases)
    assert_rows_are_those_of_the_equilibria(batch)
    assert_rows_are_those_of_the_equilibria(batch[[7, 4, 2]])


def test_a_batch_of_free_boundaries_has_scalars():
    case = pf.FreeBoundaryCase.example()
    rows = assert_rows_are_those_of_the_equilibria(pf.solve_many([case, replace(case, Ip=-1e6)]))
    assert rows[0]["psi_boundary"] == pytest.approx(pf.solve(case).psi_boundary)
    assert rows[0]["B0"] * rows[0]["major_radius"] == pytest.approx(case.F_vacuum)
