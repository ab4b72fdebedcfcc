"""What every registered learner must do, in every task that it serves."""

import runpy
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal

from learners.arrays import size_bytes
from learners.contract import Learner, Shape
from learners.model import RESERVED_CLASSES, Model
from learners.registry import LEARNERS
from learners.scaling import SCALE
from learners.steps import (
    ASSUME,
    CLAIM,
    CONFIRM,
    CORRECT,
    HOLD,
    LEARN,
    MEMO_LEARNED,
    MEMO_PREDICTION,
    MEMO_SCORE,
    PARK,
    PREDICT,
    RETRACT,
    SKIP,
)
from tests.learners.streams import CLASSES, Stream, easy_stream, fingerprint, reloaded, tokens, untidy_stream

# Each family's tests list the settings to check its learners under, and the checks that cannot apply, with the reason.
# A learner's name there stands for all of its cases, and a test's id for one.
FAMILIES = [runpy.run_path(str(path)) for path in sorted(Path(__file__).parent.glob("*/variants.py"))]
VARIANTS = {name: variants for family in FAMILIES for name, variants in family["VARIANTS"].items()}
NOT_APPLICABLE = {pair: why for family in FAMILIES for pair, why in family.get("NOT_APPLICABLE", {}).items()}
GOOD = 0.95


@dataclass(frozen=True)
class Case:
    name: str
    learner: Learner
    task: str

    def model(self, **changes):
        return Model(replace(self.learner, **changes), self.task)


def cases(*tasks):
    found = []
    for (name, kind), task in product(LEARNERS.items(), tasks):
        for variant in VARIANTS.get(name, [{}]):
            with suppress(ValueError):
                kind(**variant).check(task)
                found.append(
                    pytest.param(
                        Case(name, kind(**variant), task), id="-".join([name, *map(str, variant.values()), task])
                    )
                )
    return pytest.mark.parametrize("case", found)


every_case = cases(*CLASSES)
classifiers = cases("binary", "multiclass")
multiclass = cases("multiclass")
regressors = cases("regression")


@pytest.fixture(autouse=True)
def applicable(request, case):
    for name in (case.name, request.node.callspec.id):
        if why := NOT_APPLICABLE.get((name, request.function.__name__)):
            pytest.skip(why)


def assert_well_formed(stream, memos):
    memos = memos[memos[:, MEMO_LEARNED] > 0]
    assert len(memos) and np.isfinite(memos[:, MEMO_PREDICTION]).all()
    if stream.task != "regression":
        probabilities = stream.probabilities(memos)
        assert ((probabilities >= 0) & (probabilities <= 1)).all()
        assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-12)
        assert_array_equal(memos[:, MEMO_PREDICTION], probabilities.argmax(axis=1))
        if stream.task == "multiclass":
            assert_array_equal(memos[:, MEMO_SCORE], probabilities.max(axis=1))


def assert_learns(case, stream, at_least=GOOD, **changes):
    memos = stream.play(case.model(**changes))
    assert_well_formed(stream, memos)
    assert stream.skill(memos) >= at_least
    return memos


@every_case
def test_predicts_null_until_the_first_label(case):
    stream = easy_stream(case.task, 20)
    memos = stream.play(case.model(), stream.steps(delay=4))
    assert np.isnan(memos[:5, [MEMO_PREDICTION, MEMO_SCORE]]).all()
    assert memos[5, MEMO_PREDICTION] == stream.labels[0]
    assert memos[:, MEMO_LEARNED].tolist() == [0] * 5 + list(range(1, 16))


@every_case
def test_learns_an_easy_problem(case):
    assert_learns(case, easy_stream(case.task))


@every_case
def test_learns_an_easy_problem_without_scaling(case):
    assert_learns(case, easy_stream(case.task), scale=False)


@every_case
@pytest.mark.parametrize("kind", [PREDICT, RETRACT, HOLD, CONFIRM, SKIP, PARK, CLAIM])
def test_only_a_label_changes_the_model(case, kind):
    stream, model = untidy_stream(case.task), case.model()
    steps = stream.steps()
    # The last row tells the model of all columns and classes, though it has yet to learn some.
    stream.play(model, np.append(steps[:60], steps[-2]))
    before = fingerprint(model.save())
    steps["kind"] = kind
    stream.play(model, steps)
    assert fingerprint(model.save()) == before


@every_case
def test_a_default_label_teaches_like_a_real_one(case):
    stream = untidy_stream(case.task)
    steps = stream.steps()
    steps["kind"][steps["kind"] == LEARN] = ASSUME
    assert_array_equal(stream.play(case.model(), steps), stream.play(case.model()))


@every_case
def test_learns_from_corrections(case):
    stream = easy_stream(case.task)
    steps = stream.steps()
    steps["kind"][steps["kind"] == LEARN] = CORRECT
    assert stream.skill(stream.play(case.model(), steps)) >= GOOD


@every_case
@pytest.mark.parametrize("reload", [False, True], ids=["batches", "batches-and-reloads"])
@settings(max_examples=6)
@given(cuts=st.sets(st.integers(1, 399), min_size=1, max_size=8), delay=st.integers(0, 30))
def test_any_batching_equals_an_unbroken_run(case, reload, cuts, delay):
    stream, unbroken, model = untidy_stream(case.task), case.model(), case.model()
    steps, memos = stream.steps(delay), []
    for start, end in pairwise([0, *sorted(cuts), len(steps)]):
        memos.append(stream.play(model, steps[start:end]))
        model = reloaded(model, case.model()) if reload else model
    assert_array_equal(np.concatenate(memos), stream.play(unbroken, steps))
    assert fingerprint(model.save()) == fingerprint(unbroken.save())


@every_case
def test_one_step_at_a_time_equals_an_unbroken_run(case):
    stream, model = untidy_stream(case.task, 60), case.model()
    memos = [stream.play(model, step) for step in stream.steps().reshape(-1, 1)]
    assert_array_equal(np.concatenate(memos), stream.play(case.model()))


@every_case
def test_learns_features_that_come_late(case):
    stream = easy_stream(case.task, 2000)
    stream.values[:500] = np.nan
    stream.values = np.column_stack([np.random.default_rng(3).normal(size=2000), stream.values])
    assert_learns(case, stream)


@multiclass
def test_learns_classes_that_come_late(case):
    easy = easy_stream(case.task, 3000)
    kept = easy.labels <= np.arange(3000) // 600
    stream = Stream(case.task, easy.values[kept], 2 - easy.labels[kept])
    memos = assert_learns(case, stream)
    assert not stream.probabilities(memos)[: np.argmax(stream.labels == 0) + 1, 0].any()


@every_case
def test_learns_around_missing_values(case):
    stream, random = easy_stream(case.task, 2000), np.random.default_rng(3)
    stream.values[:-300][random.random((1700, 4)) < 0.2] = np.nan
    stream.values[:-300:50] = np.nan
    assert_learns(case, stream, 0.93)


@every_case
def test_rows_with_no_features_get_the_usual_label(case):
    stream = Stream(case.task, np.full((1000, 1), np.nan), np.arange(1000) % 10 > 0)
    memos = stream.play(case.model())
    assert_well_formed(stream, memos)
    assert memos[-100:, MEMO_PREDICTION].mean() == pytest.approx(0.9 if case.task == "regression" else 1, abs=0.02)


@every_case
def test_constant_columns_do_no_harm(case):
    stream = easy_stream(case.task)
    stream.values = np.column_stack([stream.values, np.tile([0, 0.1, -1e18], (1000, 1))])
    assert_learns(case, stream)


@every_case
def test_learns_columns_that_were_constant_at_first(case):
    stream = easy_stream(case.task, 3000)
    stream.values[:200] = 0
    assert_learns(case, stream, 0.93)


@regressors
def test_predicts_a_constant_label_exactly(case):
    stream = easy_stream(case.task, 100)
    stream.labels[:] = 0.1
    assert_array_equal(stream.play(case.model())[1:, MEMO_PREDICTION], 0.1)


@every_case
@pytest.mark.parametrize(
    ("factor", "offset"),
    [(1e-100, 0), (1e100, 0), (1, 1e9), (1e-3, -1e6), ([1e-100, 1e100, 1e-8, 1e3], [0, 0, 1, 1.7e12])],
    ids=["tiny", "huge", "offset", "small-on-offset", "mixed"],
)
def test_the_scale_of_a_feature_does_not_matter(case, factor, offset):
    stream = easy_stream(case.task)
    expected = stream.play(case.model())
    stream.values = stream.values * factor + offset
    assert_allclose(stream.play(case.model())[-300:], expected[-300:], atol=1e-3)


@regressors
@pytest.mark.parametrize(("factor", "offset"), [(1e-100, 0), (1e99, 0), (1, 1e9), (1e-3, -1e6)])
def test_the_scale_of_a_label_does_not_matter(case, factor, offset):
    stream = easy_stream(case.task)
    expected = stream.play(case.model())[:, MEMO_PREDICTION]
    stream.labels = stream.labels * factor + offset
    assert_allclose((stream.play(case.model())[:, MEMO_PREDICTION] - offset) / factor, expected, atol=1e-3)


@every_case
@pytest.mark.parametrize("row", [0, 1, 5, 600])
@pytest.mark.parametrize("columns", [0, slice(None)], ids=["one-column", "all-columns"])
def test_a_wild_feature_does_not_blind_it(case, row, columns):
    expected = (clean := easy_stream(case.task)).skill(clean.play(case.model()))
    for wild in (1e3, -1e12, 1.7e308, -1.7e308):
        stream = easy_stream(case.task)
        stream.values[row, columns] = wild
        assert_learns(case, stream, expected - 0.02)


@regressors
@pytest.mark.parametrize("row", [0, 1, 5, 600])
@pytest.mark.parametrize("wild", [1e3, -1e12, 1e100])
def test_a_wild_label_does_not_blind_it(case, row, wild):
    stream = easy_stream(case.task)
    stream.labels[row] = wild
    assert_learns(case, stream, 0.98)


@every_case
@pytest.mark.parametrize("scale", [True, False])
def test_predictions_are_well_formed_on_any_input(case, scale):
    stream, random = untidy_stream(case.task, 600), np.random.default_rng(3)
    stream.values[:, :4] *= 10.0 ** random.integers(-320, 278, (600, 4))
    stream.weights = random.choice([0, 1e-320, 1e-6, 1, 1e6], 600)
    if case.task == "regression":
        stream.labels *= 10.0 ** random.integers(-100, 99, 600)
    memos = stream.play(case.model(scale=scale))
    assert_well_formed(stream, memos)
    # Metrics square the errors.
    assert np.nanmax(np.abs(memos[:, MEMO_PREDICTION])) <= 1e150


@every_case
def test_learns_from_strings_alone(case):
    random = np.random.default_rng(3)
    words, noise = random.integers(6, size=2000), random.integers(6, 30, size=2000)
    labels = words % (CLASSES[case.task] or 6)
    assert_learns(case, Stream(case.task, tokens(30)[np.column_stack([words, noise])], labels, texts=2))


@every_case
def test_strings_that_never_repeat_do_no_harm(case):
    easy = easy_stream(case.task)
    assert_learns(case, Stream(case.task, np.column_stack([easy.values, tokens(1000)]), easy.labels, texts=1))


@every_case
def test_a_weight_of_zero_teaches_nothing(case):
    stream, weighted, without = untidy_stream(case.task), case.model(), case.model()
    steps = stream.steps()
    kept = steps[(steps["kind"] == PREDICT) | (steps["weight"] > 0)]
    assert_array_equal(stream.play(weighted, steps), stream.play(without, kept))
    assert fingerprint(weighted.save()) == fingerprint(without.save())


@every_case
@pytest.mark.parametrize("favoured", [0, 1])
@pytest.mark.parametrize(("light", "heavy"), [(0.1, 1), (1, 10), (1, 1e6)])
def test_the_heavier_of_two_labels_wins(case, favoured, light, heavy):
    labels = np.arange(1000) % 2
    stream = Stream(case.task, np.ones((1000, 1)), labels, weights=np.where(labels == favoured, heavy, light))
    assert stream.play(case.model())[-100:, MEMO_PREDICTION].mean() == pytest.approx(favoured, abs=0.2)


@every_case
def test_learns_when_every_weight_is_huge(case):
    stream = easy_stream(case.task)
    stream.weights[:] = 1e6
    assert_learns(case, stream, 0.93)


def budget_for(case, columns):
    shape = Shape(columns, 0, RESERVED_CLASSES if case.task == "multiclass" else CLASSES[case.task])
    return (size_bytes(case.learner.allocate(shape)) + columns * SCALE.itemsize + 1) / 1e6


@every_case
def test_ever_new_columns_stay_within_the_budget(case):
    stream, budget = easy_stream(case.task), budget_for(case, 12)
    stream.values = np.column_stack([stream.values, np.where(np.eye(1000), 1, np.nan)])
    model = case.model(max_megabytes=budget)
    memos = stream.play(model)
    assert model.size_bytes / 1e6 <= budget
    assert (model.shape.numbers, model.columns_over_budget) == (12, 1004 - 12)
    assert stream.skill(memos) >= GOOD


@every_case
def test_a_first_row_wider_than_the_budget_leaves_room_to_learn(case):
    stream, budget = easy_stream(case.task), budget_for(case, 12)
    stream.values = np.column_stack([stream.values, np.full((1000, 500), np.nan)])
    stream.values[0, 4:] = 1
    assert_learns(case, stream, max_megabytes=budget)


@multiclass
def test_ever_new_classes_stay_within_the_budget(case):
    stream, budget = easy_stream(case.task), budget_for(case, 4)
    stream.labels[100:600] = 3 + np.arange(500)
    model = case.model(max_megabytes=budget)
    assert_well_formed(stream, stream.play(model))
    assert model.size_bytes / 1e6 <= budget
    assert model.shape.classes >= RESERVED_CLASSES
    assert model.classes_over_budget == 503 - model.shape.classes
    assert model.learned == 1000 - model.classes_over_budget


@every_case
def test_a_larger_budget_admits_what_was_turned_away(case):
    stream = Stream(case.task, np.random.default_rng(3).normal(size=(20, 200)), np.arange(20) % 2)
    model = case.model(max_megabytes=budget_for(case, 12))
    stream.play(model)
    assert model.columns_over_budget > 0
    model.retune(case.learner)
    stream.play(model)
    assert (model.columns_over_budget, model.shape.numbers, model.learned) == (0, 200, 40)


@every_case
def test_a_budget_too_small_for_anything_is_refused(case):
    Model.check_budget(case.learner, case.task)
    with pytest.raises(ValueError, match="max_megabytes of at least"):
        Model.check_budget(replace(case.learner, max_megabytes=1e-6), case.task)


@classifiers
def test_probabilities_say_how_often_it_is_right(case):
    stream = easy_stream(case.task, 5000)
    stream.values += np.random.default_rng(3).normal(0, 4, stream.values.shape)
    memos = stream.play(case.model())
    confidence = stream.probabilities(memos)[-2000:].max(axis=1).mean()
    assert confidence == pytest.approx(stream.skill(memos, last=2000), abs=0.04)
