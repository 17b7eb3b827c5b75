"""Seeded draws over all that is valid, and files damaged at random."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import COLUMNS, EXPONENTS, LIMITS
from tests.helpers import distance
from tests.plasmas import lopsided

GRID = (41, 41)


def any_cases(count, seed):
    """Each parameter is at an end of its range in a tenth of the cases."""
    random = np.random.default_rng(seed)

    def between(low, high, logarithmic=True):
        share = np.clip(random.uniform(-0.05, 1.05, count), 0, 1)
        values = low * (high / low) ** share if logarithmic else low + share * (high - low)
        return np.clip(values, low, high)

    columns = {name: between(*LIMITS[name][:2]) for name in ("R0", "kappa", "Ip", *EXPONENTS)}
    columns |= {name: between(*LIMITS[name][:2], False) for name in ("delta", "beta0")}
    columns["a"] = np.maximum(columns["R0"] * between(1e-3, 0.9999, False), LIMITS["a"].low)
    columns["Ip"] *= random.choice([-1, 1], count)
    return columns | {"hollow": random.random(count) < 0.2}


def test_any_valid_case_is_solved_accurately_or_given_a_status():
    columns = any_cases(150, 21)
    batch = pf.solve_many(columns, GRID)
    assert 0.5 < batch.ok.mean() < 1
    assert np.isnan(batch.psi[~batch.ok]).all()
    errors = []
    for eq in map(batch.__getitem__, np.flatnonzero(batch.ok)):
        assert np.isfinite([*eq.psi.ravel(), eq.psi_axis, eq.R_axis, eq.li3, eq.beta_p]).all()
        assert 0 <= (eq.psi / eq.psi_axis).min() < (eq.psi / eq.psi_axis).max() < 1.002
        with suppress(pf.SolveError):
            errors.append(distance(eq.psi, pf.solve(eq.case, GRID, 3e-5).psi))
    assert len(errors) > 30
    assert max(errors) < 1.5e-3


def test_any_valid_case_is_predicted_within_the_tolerance_or_given_a_status():
    batch = pf.load().predict_many(any_cases(80, 22))
    assert np.isfinite(batch.psi[batch.ok]).all()
    answered = batch.source == "surrogate"
    assert answered.sum() >= 3
    solved = pf.solve_many(batch.cases[answered])
    assert max(map(distance, batch.psi[answered], solved.psi, strict=False)) < 5e-3


@pytest.mark.parametrize(
    "row",
    [
        (0.079, 0.039, 0.143, -1.0, 1e6, 46.632, 0.5, 9.42, 28.096, 0.802),
        (100.0, 46.982, 9.704, 0.832, 1e6, 10.255, 24.412, 16.343, 15.513, 1.864),
        (0.015, 0.008, 5.971, 0.31, 1e6, 50.0, 8.771, 9.887, 44.963, 0.0),
    ],
)
def test_extreme_case_whose_coarse_grids_agree_is_still_right(row):
    case = pf.Case.parametric(**dict(zip(COLUMNS, row, strict=False)))
    assert distance(pf.solve(case).psi, pf.solve(case, tolerance=2e-4).psi) < 1e-3


def damaged(text, random):
    numbers = list(re.finditer(r"-?\d+\.\d+E[+-]\d+|\d+", text))
    number = numbers[random.choice([random.integers(30), random.integers(len(numbers))])]
    start, end = np.sort(random.integers(len(text), size=2))
    odd = random.choice(
        ["nan", "inf", "0", "-1", "1e30", "1e-300", "1e999", "99999999999", "*****"]
    )
    return [
        f"{text[: number.start()]} {odd} {text[number.end() :]}",
        text[:start] + chr(random.integers(1, 256)) + text[start + 1 :],
        text[:start] + text[end:],
        text[:end] + text[start:],
        text[:start],
        text[:start] + re.sub(r"\d\.\d+", "0.0", text[start:end]) + text[end:],
        text[:start] + text[start:end].replace("E-", "E+") + text[end:],
    ][max(random.integers(-3, 7), 0)]


@pytest.mark.filterwarnings("error")
def test_fuzzed_geqdsk_gives_a_finite_equilibrium_or_a_clear_error(tmp_path):
    file, random, count, read = tmp_path / "g", np.random.default_rng(23), 300, 0
    pf.solve(replace(lopsided(), B0=2.0)).write_geqdsk(file, grid=(33, 33))
    text = file.read_text()
    for _ in range(count):
        file.write_text(damaged(text, random))
        with suppress(pf.InputError, pf.SolveError):
            measured = pf.read_geqdsk(file)
            assert np.isfinite([*measured.psi.ravel(), measured.psi_axis, measured.volume]).all()
            read += 1
            assert np.isfinite(pf.solve(measured.case, GRID).q(0.5))
    assert 0.1 * count < read < 0.8 * count
