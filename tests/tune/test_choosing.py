"""Optuna, ASHA and the fits, on made-up errors."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import optuna
import pytest

from benchmarks.search import searched
from psiforge._base.storage.location import Location
from psiforge._src.tune.halving import PointHalving
from psiforge._src.tune.job import Networks
from psiforge._src.tune.optuna_store import open_store
from psiforge._src.tune.report.findings import Findings
from psiforge._src.tune.report.laws import fit_power_law
from psiforge._src.tune.report.tables import paper_table
from psiforge._src.tune.search import PointSearch, PointsInTurn
from psiforge._src.tune.study import Study, StudyPoint
from psiforge._src.tune.trials import TEST_ERRORS, Trial, TrialStore
from psiforge._src.tune.winners import best_trials

POINT = StudyPoint("cnn", 6000, None, 0)
TRIAL = Trial(
    "large", 0, "cnn", 6000, 0, 100_000, "tuned", "soap", 1e-2, 64, epochs=8, name="earlier"
)


def verdict(halving, error, **changes):
    trial = replace(TRIAL, name=repr(changes), **changes)
    run = SimpleNamespace(trial_id=trial.name, config={"trial": trial})
    halving.on_trial_add(None, run)
    return halving.on_trial_result(None, run, {"epoch": 2, "validation_error": error})


def test_trial_is_stopped_only_within_its_own_bracket():
    halving = PointHalving([])
    assert verdict(halving, 1e-3) == "CONTINUE"
    assert verdict(halving, 1e-1, point="few cases") == "CONTINUE"
    assert verdict(halving, 1e-1, number=1, budget=10_000) == "CONTINUE"
    assert verdict(halving, 2e-3, number=2) == "STOP"


def test_trial_of_several_rounds_is_judged_from_its_first():
    halving, long = PointHalving([]), {"epochs": 8 * 255, "rounds": 8}
    assert verdict(halving, 1e-3, **long) == "CONTINUE"
    assert verdict(halving, 2e-3, number=1, **long) == "STOP"


def test_resumed_halving_remembers_the_bracket():
    earlier = replace(TRIAL, state="complete", checked_epochs=[2, 8], validation_errors=[1e-3, 0])
    assert verdict(PointHalving([earlier]), 2e-3, number=1) == "STOP"


def test_resumed_trial_is_not_stopped_by_one_that_it_had_beaten():
    beaten = replace(TRIAL, state="stopped", checked_epochs=[2, 4], validation_errors=[1e-3, 1e-3])
    assert verdict(PointHalving([beaten]), 2e-3, number=1) == "CONTINUE"


def opened(folder, storage):
    study, trial_store = Study.load("quick", trials=6), TrialStore(Location.of(folder))
    search = PointSearch(study, POINT, "name", storage, trial_store.at(POINT))
    return (
        trial_store,
        search,
        PointsInTurn({POINT: search}, trial_store, study.trials, lambda: 100),
    )


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("store_survives", [True, False])
def test_only_an_interrupted_trials_settings_are_tried_again(store_survives, tmp_path):
    storage = optuna.storages.InMemoryStorage()
    trial_store, search, turns = opened(tmp_path, storage)
    for key, state in enumerate(["complete", "stopped", "diverged"]):
        trial = turns.suggest(str(key))["trial"]
        trial.state, trial.validation_error = state, 0.1 / (key + 1)
        trial_store.record(trial)
        search.finish(str(key), turns.running.pop(str(key))[1])
    turns.suggest("cut short")

    storage = storage if store_survives else optuna.storages.InMemoryStorage()
    trial_store, search, turns = opened(tmp_path, storage)
    states = [trial.state.name for trial in search.optuna.trials]
    assert states == ["COMPLETE", "PRUNED", "FAIL", "FAIL"]
    assert turns.remaining == 3
    for key in "abc":
        turns.suggest(key)
        del turns.running[key]
    rates = [trial.learning_rate for trial in trial_store.trials]
    assert (rates[3] == rates[4], len(set(rates))) == (True, 6)
    assert [trial.number for trial in trial_store.trials] == list(range(7))


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_large_cluster_searches_as_well_as_two_cores():
    two, many = (
        np.mean([np.log10(searched(seed, slots).best) for seed in range(60)]) for slots in (2, 1000)
    )
    assert many < two + 0.3  # with all trials at once, it is about two + 0.65


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_points_and_random_trials_wait_for_nothing_but_a_slot(tmp_path):
    study, storage = Study.load("quick", trials=6), optuna.storages.InMemoryStorage()
    points = [POINT._replace(seed=seed) for seed in range(3)]
    for slots, expected in ((5, [0, 1, 2, 0, 1]), (100, [0, 1, 2] * 4)):
        trial_store = TrialStore(Location.of(tmp_path / str(slots)))
        searches = {p: PointSearch(study, p, f"{slots} {p.name}", storage, []) for p in points}
        turns = PointsInTurn(searches, trial_store, study.trials, lambda slots=slots: slots)
        for key in range(20):
            turns.suggest(str(key))
        assert [trial.seed for trial in trial_store.trials] == expected


def test_winners_are_the_complete_trials_that_none_beats():
    scores = [(3, 1), (2, 5), (1, 9), (1, 9), (2, 6), (3, 5), (1, 10)]
    trials = [
        replace(TRIAL, number=number, state="complete", validation_error=error, latency_us=latency)
        for number, (error, latency) in enumerate(scores)
    ]
    trials.append(replace(TRIAL, number=7, state="stopped", validation_error=0.1))
    front = best_trials(trials, ["validation_error", "latency_us"])
    assert [trial.number for trial in front] == [2, 1, 0]
    assert [trial.number for trial in best_trials(trials, ["validation_error"])] == [2]


def test_commands_that_create_optunas_database_together_all_open_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path))
    together = threading.Barrier(4)

    def create(name):
        together.wait()
        optuna.create_study(storage=open_store(), study_name=name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, "abcd"))
    assert sorted(optuna.get_all_study_names(open_store())) == list("abcd")


def test_report_quotes_the_paper_only_at_points_that_were_run(tmp_path):
    networks = Networks(Study.load("quick", architectures=["cnn"]))
    point = StudyPoint("cnn", 6000, 10_000, 0)
    errors = dict.fromkeys(TEST_ERRORS, 1e-3)
    winner = replace(
        TRIAL, point=point.name, budget=10_000, parameters=9_900, winner=True, **errors
    )
    table = paper_table(Findings(networks, [winner], Location.of(tmp_path), "study"))
    assert [row[2].text for row in table.rows] == ["0.3035%", "0.3245%", "4.31%", "4.22%"]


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
