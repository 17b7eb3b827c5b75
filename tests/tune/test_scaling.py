"""What a study says of its curve over cases, on made-up errors with known answers."""

import numpy as np
import pytest

from psiforge._base.storage.location import Location
from psiforge._src.tune.job import Networks
from psiforge._src.tune.report.findings import Findings
from psiforge._src.tune.report.laws import fit_knee, size_that_reaches
from psiforge._src.tune.report.page import REPORT, files_of
from psiforge._src.tune.rounds import has_settled, round_lengths, total_length
from psiforge._src.tune.study import Study
from psiforge._src.tune.trials import Trial
from tests.pages import opened

SIZES = np.repeat([64, 125, 250, 500, 1000, 2500, 10_000, 60_000], 3)


def levelling(sizes):
    """It falls as 1 / size, to a floor of 0.04% at 2,000."""
    return np.maximum(0.8 / sizes, 4e-4)


def test_knee_of_an_exact_curve_is_found():
    knee = fit_knee(SIZES, levelling(SIZES))
    assert (knee.law.exponent, knee.size, knee.floor) == pytest.approx((1, 2000, 4e-4))


def test_knee_is_found_through_the_scatter_of_seeds():
    random = np.random.default_rng(0)
    knees = [fit_knee(SIZES, levelling(SIZES) * random.lognormal(0, 0.1, 24)) for _ in range(60)]
    assert [knee.size for knee in knees] == pytest.approx([2000] * 60, rel=0.4)
    assert np.mean([abs(k.law.exponent - 1) < k.law.exponent_margin for k in knees]) > 0.85


@pytest.mark.parametrize("exponent", [0, 0.5, -0.2])
def test_curve_that_does_not_level_off_has_no_knee(exponent):
    random, line = np.random.default_rng(0), SIZES ** -float(exponent)
    assert fit_knee(SIZES, line) is None
    knees = [fit_knee(SIZES, line * random.lognormal(0, 0.1, 24)) for _ in range(60)]
    assert sum(knee is not None for knee in knees) <= 3


def test_three_winners_are_too_few_for_a_knee():
    assert fit_knee([100, 1000, 10_000], [0.1, 0.01, 0.01]) is None


@pytest.mark.parametrize(("target", "size"), [(2e-3, 400), (0.5, 64), (1e-4, None)])
def test_size_that_reaches_an_error_is_never_extrapolated(target, size):
    assert size_that_reaches(target, SIZES, levelling(SIZES)) == pytest.approx(size)


def test_lucky_small_size_does_not_count_as_reaching_an_error():
    assert size_that_reaches(0.1, [1, 10, 1000], [0.05, 1, 0.01]) == pytest.approx(100)


def test_rounds_double_until_one_gains_less_than_a_tenth():
    assert round_lengths(total_length(5, 4), 4) == [5, 10, 20, 40]
    curves = [1], [1, 0.89], [1, 0.5, 0.46], [1, 1.2]
    assert [has_settled(errors) for errors in curves] == [False, False, True, True]


def test_report_gives_the_knee_and_the_cases_that_match_the_paper(browser, tmp_path):
    networks, trials = Networks(Study.load("data-scaling")), []
    for point in networks.points:
        error = levelling(point.cases) * (1 / 1.1, 1, 1.1)[point.seed]
        errors = {"iid_rel_l1": error, "iid_rel_l2": error, "ood_rel_l1": 0.1, "ood_rel_l2": 0.1}
        settings = point.budget, "tuned", "soap", 8e-3, 256, 255
        facts = {"name": point.name, "winner": True, "settled": point.cases < 60_000} | errors
        trials.append(Trial(point.name, 0, "spectral", point.cases, point.seed, *settings, **facts))
    findings = Findings(networks, trials, Location.of(tmp_path), "made up")
    summary = findings.summary()
    assert [law["knee"] for law in summary["power_laws"]] == pytest.approx([2000, 2000, None, None])
    assert [each["cases"] for each in summary["matches"]] == pytest.approx([0.8 / 0.00242, None])
    (file := tmp_path / REPORT).write_bytes(files_of(findings)[REPORT])
    page = opened(browser, str(file))
    assert "2,000" in page.locator("#knees").inner_text()
    matches = page.locator("#matches").inner_text()
    assert "331" in matches
    assert "3 seeds: 301 to 364" in matches
    assert "not reached with 60,000" in matches
    assert page.locator("#unsettled").inner_text().count("60k-cases") == 3
