from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import psiforge as pf
from psiforge._src.factory.dataset.sampling import Range
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.dataset.splits import split_of
from psiforge._src.factory.equilibrium.limits import PARAMETERS
from tests.helpers import ROOT

IID = Space.load("iid")


@pytest.mark.parametrize("count", [1, 2, 7, 256, 1000])
def test_each_stratum_of_each_range_holds_one_case(count):
    cases = IID.draw(count, 5, np.arange(count))
    for name in PARAMETERS[:5]:
        low, high, *_ = IID.ranges[name]
        strata = np.floor((cases.column(name) - low) / (high - low) * count)
        assert sorted(strata) == list(range(count))


def test_exponents_are_whole_and_evenly_used():
    cases = Space.load("ood").draw(1600, 0, np.arange(1600))
    assert Counter(cases.column("m_f")) == dict.fromkeys(range(1, 17), 100)


def test_parameters_are_independent_of_each_other_and_of_the_id():
    ids = np.arange(20_000)
    columns = np.c_[IID.draw(len(ids), 1, ids).columns(PARAMETERS), ids]
    assert np.abs(np.corrcoef(columns.T) - np.eye(10)).max() < 0.03


def test_rows_depend_on_the_seed_and_not_on_how_they_are_asked_for():
    whole = IID.draw(100, 1, np.arange(100)).columns(PARAMETERS)
    np.testing.assert_array_equal(
        IID.draw(100, 1, np.array([70, 3])).columns(PARAMETERS), whole[[70, 3]]
    )
    assert not np.isin(IID.draw(100, 2, np.arange(100)).column("R0"), whole).any()


def test_splits_have_the_papers_shares():
    assert Counter(split_of(IID.splits, 1000, np.arange(1000))) == {
        "train": 600,
        "validation": 200,
        "test": 200,
    }
    assert set(split_of(Space.load("ood").splits, 10, np.arange(10))) == {"test"}


def test_a_users_space_fixes_ranges_and_inherits():
    space = Space.load(ROOT / "examples" / "space.toml")
    cases = space.draw(50, 0, np.arange(50))
    assert set(cases.column("Ip")) == {1e6}
    assert set(cases.column("n_p")) == {1, 2, 3, 4}
    assert len(set(cases.column("m_p"))) == len(set(cases.column("beta0"))) == 50
    assert space.ranges["kappa"] == IID.ranges["kappa"]
    assert Space.from_dict(space.to_dict()) == space


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": [0.3, 1.2]}, "a = 1.2 m must be smaller than R0 = 1 m"),
        ({"kappa": [2, 1]}, "is empty"),
        ({"kappa": [1, 2, 3]}, "one number, or a range"),
        ({"delta": [0, float("nan")]}, "delta = nan"),
        ({"Ip": [-1e6, 1e6]}, "through zero"),
        ({"elongation": 2}, "Unknown key 'elongation'"),
        ({"splits": {"train": 0.5}}, "add up to 1"),
        ({"splits": {"val": 1}}, "Unknown key 'val'"),
        ({"base": "iter"}, "iid, ood"),
    ],
)
def test_bad_spaces_are_named(changes, message):
    with pytest.raises(pf.InputError, match=message):
        Space.from_dict({"base": "iid"} | changes)


def test_skew_favours_the_low_end_and_is_stored_with_the_space():
    space = Space.from_dict({"base": "iid", "kappa": [1.0, 2.0], "skew": {"kappa": 2}})
    cases = space.draw(1000, 0, np.arange(1000))
    assert (cases.column("kappa") < 1.25).sum() == 500
    assert Space.from_dict(space.to_dict()) == space
    for skew, message in (({"kappa": 0}, "from 0.1 to 10"), ({"kapa": 2}, "Did you mean")):
        with pytest.raises(pf.InputError, match=message):
            Space.from_dict({"base": "iid", "skew": skew})


def released_space(name):
    """A preset, a space with the optional parameters, or one round a user's cases."""
    if name == "optional":
        extras = {"beta0": [0.2, 1.0], "B0": [1.0, 3.0], "hollow": [False, True]}
        return Space.from_dict({"base": "iid"} | extras)
    if name == "around":
        x = np.linspace(0, 1, 65)
        side = np.sin(np.pi * x)
        reference_cases = np.array(
            [[-side, side, k * (1 - x), (2 - k) * (1 - x)] for k in (0.5, 1.5)]
        )
        ranges = {"R0": [1.5, 1.8], "epsilon": [0.3, 0.4], "kappa": [1.5, 1.9], "Ip": [1e6, 2e6]}
        others = {"family": "shapes", "spread": [0, 0.6], "anchors": reference_cases.tolist()}
        return Space.from_dict(ranges | others)
    return Space.load(name)


@pytest.mark.parametrize("name", ["iid", "ood", "wide", "exl50u", "shapes", "optional", "around"])
def test_released_spaces_keep_their_rows(name):
    """The stored rows were drawn by release 0.1.0. Never change them."""
    stored = np.load(ROOT / "tests" / "stored" / "drawn_rows.npz")[name]
    rows = released_space(name).draw(1000, 7, np.arange(0, 1000, 50)).values
    np.testing.assert_allclose(rows, stored, rtol=1e-5, atol=1e-9)


def test_new_parameter_changes_no_other_draw():
    space = Space.load("shapes")
    wider = replace(space, ranges={"squareness": Range(0, 1, False)} | space.ranges)
    np.testing.assert_array_equal(wider.draw(20, 1).values, space.draw(20, 1).values)


@pytest.mark.parametrize("name", ["shapes", "around"])
def test_made_up_shapes_are_all_valid_rows(name):
    assert len(released_space(name).draw(3000, 11).checked()) == 3000
