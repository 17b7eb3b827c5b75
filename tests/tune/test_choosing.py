"""Optuna, ASHA and the fits, on made-up errors."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import optuna
import pytest

from factory.storage import Location
from tune.halving import PointHalving
from tune.report.laws import fit_power_law
from tune.search import PointSearch, PointsInTurn
from tune.study import Point, Study
from tune.trials import Ledger, Trial

POINT = Point("cnn", 6000, None, 0)
TRIAL = Trial("large", 0, "cnn", 6000, 0, 100_000, "tuned", "soap", 1e-2, 64, epochs=8)


def verdict(halving, error, **changes):
    trial = replace(TRIAL, **changes)
    run = SimpleNamespace(trial_id=trial.name, config={"trial": trial})
    halving.on_trial_add(None, run)
    return halving.on_trial_result(None, run, {"epoch": 2, "validation_error": error})


def test_trial_is_stopped_only_by_its_own_rivals():
    halving = PointHalving([])
    assert verdict(halving, 1e-3) == "CONTINUE"
    assert verdict(halving, 1e-1, point="few cases") == "CONTINUE"
    assert verdict(halving, 1e-1, number=1, budget=10_000) == "CONTINUE"
    assert verdict(halving, 2e-3, number=2) == "STOP"


def test_resumed_halving_remembers_the_rivals():
    earlier = replace(TRIAL, state="complete", checked_epochs=[2, 8], validation_errors=[1e-3, 0])
    assert verdict(PointHalving([earlier]), 2e-3, number=1) == "STOP"


def test_resumed_trial_is_not_stopped_by_one_that_it_had_beaten():
    beaten = replace(TRIAL, state="stopped", checked_epochs=[2, 4], validation_errors=[1e-3, 1e-3])
    assert verdict(PointHalving([beaten]), 2e-3, number=1) == "CONTINUE"


def opened(folder, storage):
    study, ledger = Study.load("quick", trials=6), Ledger(Location.of(folder))
    search = PointSearch(study, POINT, "name", storage, ledger.at(POINT))
    return ledger, search, PointsInTurn({POINT: search}, ledger, study.trials)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("store_survives", [True, False])
def test_only_an_interrupted_trials_settings_are_tried_again(store_survives, tmp_path):
    storage = optuna.storages.InMemoryStorage()
    ledger, search, turns = opened(tmp_path, storage)
    for key, state in enumerate(["complete", "stopped", "diverged"]):
        trial = turns.suggest(str(key))["trial"]
        trial.state, trial.validation_error = state, 0.1 / (key + 1)
        ledger.record(trial)
        search.finish(str(key), trial)
    turns.suggest("cut short")

    storage = storage if store_survives else optuna.storages.InMemoryStorage()
    ledger, search, turns = opened(tmp_path, storage)
    states = [trial.state.name for trial in search.optuna.trials]
    assert (states, search.winners()) == (["COMPLETE", "PRUNED", "FAIL", "FAIL"], [0])
    assert len(turns.turns) == 3
    for key in "abc":
        turns.suggest(key)
    rates = [trial.learning_rate for trial in ledger.trials]
    assert (rates[3] == rates[4], len(set(rates))) == (True, 6)
    assert [trial.number for trial in ledger.trials] == list(range(7))


def test_power_law_is_recovered_and_needs_points_for_its_margins():
    law = fit_power_law([100, 10_000], [0.1, 0.01])
    assert law == pytest.approx((1000, 10**-1.5, 0.5, None, None))
    assert fit_power_law([100, 100], [0.1, 0.2]) is None


def test_margins_hold_the_truth_nineteen_times_in_twenty():
    random, sizes = np.random.default_rng(0), np.array([1, 2, 4, 6]) * 1e4
    laws = [fit_power_law(sizes, sizes**-0.3 * random.lognormal(0, 0.1, 4)) for _ in range(1000)]
    exponents = [abs(law.exponent - 0.3) < law.exponent_margin for law in laws]
    levels = [abs(np.log(law.level * law.centre**0.3)) < law.level_margin for law in laws]
    assert (np.mean(exponents), np.mean(levels)) == pytest.approx((0.95, 0.95), abs=0.02)
