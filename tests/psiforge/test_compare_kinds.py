"""compare on each kind of model and dataset: names, pairs with no score, and flags."""

import json

import numpy as np
import pytest

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.deploy.format.card import InitialModel
from psiforge._src.deploy.format.files import ANSWERS, WEIGHTS, ModelFiles
from psiforge._src.factory.dataset.space import Space
from psiforge._src.surrogates.reports.fairness import check_fairness
from psiforge._src.surrogates.reports.formatting import as_typed, distinct_endings
from psiforge._src.surrogates.reports.tables import accuracy_tables, training_table
from psiforge.cli.summaries import SUMMARIES
from psiforge.workflows.compare import _compared, _scored
from tests.helpers import ROOT, as_new_version
from tests.pages import first_number, opened, rows

RELEASED = ROOT / "tests" / "stored" / "v1"
TEST_ONLY = {"test": 1.0}


def imported(cases, out, **options):
    """Maps that are 3% above our solver's."""
    batch = pf.solve_many(cases, (17, 21))
    return pf.Dataset.from_arrays(cases[batch.ok], 1.03 * batch.psi[batch.ok], out, **options)


def compared(models, datasets):
    return _scored(list(_compared(models).values()), datasets)


def fairness(models, datasets):
    return check_fairness(compared(models, datasets))


def variant(model, label, **changes):
    return as_new_version(model, label, model.card.replace(**changes))


@pytest.fixture(scope="module")
def wide():
    return pf.load("wide")


@pytest.fixture(scope="module")
def released():
    """Of the 60 cases of its dataset, it trained on the first 36."""
    return pf.load(RELEASED / "model")


@pytest.fixture(scope="module")
def all_sixty(tmp_path_factory):
    cases = Space.load("iid").draw(60, 0)
    return imported(cases, tmp_path_factory.mktemp("kinds") / "sixty", splits=TEST_ONLY)


def test_every_kind_is_scored_by_its_typed_name_or_gets_a_reason(all_sixty, browser, tmp_path):
    shapes = imported(Space.load("shapes").draw(6, 5), tmp_path / "a" / "x", splits=TEST_ONLY)
    untested = imported(Space.load("iid").draw(4, 5), tmp_path / "b" / "x", splits={"train": 1.0})
    folder = tmp_path / ("a_long_name_" * 12)
    pf.load(RELEASED / "model").files.write(Location.of(folder))
    names = ["wide", "any-shape", str(folder)]
    data = [all_sixty, shapes, untested]
    result = pf.compare([*names, RELEASED / "model"], data, tmp_path / "report.html")

    assert json.loads(json.dumps(result)) == result
    assert [model.label for model in result.models] == names
    wide, any_shape, _ = result.models
    assert wide.scores["sixty"] == pf.evaluate("wide", all_sixty)
    assert any_shape.scores["a/x"] == pf.evaluate("any-shape", shapes)
    assert wide.scores["sixty"].rel_l2.mean == pytest.approx(0.03 / 1.03, rel=0.05)
    assert (wide.scores["a/x"], wide.scores["b/x"]) == (None, None)
    assert "takes only parametric cases" in wide.unscored["a/x"]
    assert any_shape.unscored == {"b/x": "The dataset has no test cases."}
    assert f"wide on a/x: {wide.unscored['a/x']}" in SUMMARIES["compare"](result)

    page = opened(browser, result.path)
    row, _, last = rows(page, "accuracy")
    assert first_number(row[1]) == pytest.approx(wide.scores["sixty"].rel_l2.mean, rel=6e-3)
    assert row[3] == f"n/a\n{wide.unscored['a/x']}"
    assert last[0] == f"{folder}\nalso given as {RELEASED / 'model'}"
    assert rows(page, "training")[2][3] == "36 cases\nof iid"


def test_papers_figures_stand_only_beside_the_papers_spaces(released, all_sixty):
    def shown(data, **changes):
        comparison = compared([variant(released, "cnn", architecture="cnn", **changes)], [data])
        tables = [*accuracy_tables(comparison), training_table(comparison)]
        return ["paper" in str(table) for table in tables]

    iid = pf.Dataset.open(RELEASED / "dataset")
    narrow = released.card.dataset.replace(space=Space.load("exl50u").to_dict())
    assert shown(iid) == [True, True]
    assert shown(all_sixty) == shown(iid, dataset=narrow) == [False, False]


def test_flags_count_only_the_subset_that_was_trained_on(released, all_sixty):
    subset = variant(released, "subset", recipe=released.card.recipe.replace(subset=20))
    whole, part = fairness([released, subset], [all_sixty]).flags
    assert "model 1 of the list trained on 36 of the 60 cases of sixty" in whole
    assert "model 2 of the list trained on 20 of the 60 cases of sixty" in part


def test_cases_with_no_sampler_are_counted_only_if_their_dataset_is_given(
    wide, all_sixty, tmp_path
):
    own = imported(Space.load("iid").draw(60, 0)[:50], tmp_path / "own")
    other = imported(Space.load("iid").draw(20, 1), tmp_path / "other", splits=TEST_ONLY)
    stored = {ANSWERS: wide.files.answers.to_bytes(wide.inputs(own.examples(8)))}
    card = wide.card.replace(dataset=own.identity)
    model = pf.Model(ModelFiles(card, wide.files.content | stored))
    (flag,), (note,) = fairness([model], [all_sixty, other])
    assert "trained on at least 8 of the 60 cases of sixty" in flag
    assert "cases of other. To check that, add its training data, own, to the comparison" in note
    (flag,), notes = fairness([model], [all_sixty, own])
    assert "trained on 40 of the 60 cases of sixty" in flag
    assert notes == []


def test_shapes_that_were_trained_on_are_found(tmp_path):
    data = pf.load("any-shape").card.dataset
    cases = data.drawn_from().draw(data.count, data.seed, np.array([0, 150_000, 159_999]))
    (flag,) = fairness(["any-shape"], [imported(cases, tmp_path / "x", splits=TEST_ONLY)]).flags
    assert "any-shape trained on 2 of the 3 cases" in flag


def test_fine_tuned_model_has_seen_what_its_start_saw(wide, released, all_sixty):
    def started_from(start):
        init = InitialModel(source="start", weights_sha256=start.files.hashes[WEIGHTS])
        narrow = released.card.dataset.replace(space=Space.load("exl50u").to_dict(), hash="other")
        return variant(released, "tuned", init=init, dataset=narrow)

    tuned = started_from(released)
    flags, (note,) = fairness([tuned, wide], [all_sixty])
    assert flags == []
    assert "add the model that it started from, start," in note
    flag, _ = fairness([tuned, released], [all_sixty]).flags
    assert "or the model that it started from, trained on 36 of the 60 cases" in flag
    assert fairness([started_from(wide), wide], [all_sixty]) == ([], [])


def test_range_is_flagged_only_in_what_both_models_state(released, all_sixty):
    narrow = released.card.dataset.replace(space=Space.load("exl50u").to_dict())
    (flag,) = fairness(["any-shape", variant(released, "n", dataset=narrow)], [all_sixty]).flags
    assert "any-shape trained on the range of sixty: on the a / R0 and κ of 100.0%" in flag


def test_names_are_as_short_as_tells_them_apart_and_hold_no_secret():
    paths = ["g1", "a/g1", "x/b/out/g2", "x/c/out/g2", "y/g3", "y/g3"]
    assert distinct_endings(paths) == ["g1", "a/g1", "b/out/g2", "c/out/g2", "g3", "g3"]
    assert as_typed("s3://key:secret@bucket/model?token=secret") == "s3://bucket/model"
    assert as_typed("models:/fno@champion") == "models:/fno@champion"
