import numpy as np
import pytest
from numpy.testing import assert_allclose

from learners.arrays import size_bytes
from learners.blend.auto import Auto
from learners.contract import Shape
from learners.linear.model import Linear
from learners.model import Model
from learners.steps import ASSUME, CORRECT, LEARN, MEMO_PREDICTION, MEMO_SCORE, RETRACT
from tests.learners.streams import Stream, easy_stream, tokens


def curved_stream(task, rows):
    values = np.random.default_rng(0).normal(size=(rows, 4))
    product = values[:, 0] * values[:, 1]
    return Stream(task, values, product if task == "regression" else product > 0)


def corrected_steps(stream, timeout, lateness):
    """Negatives get the default label, and so do half of the positives, until they are corrected."""
    steps = stream.steps(timeout)
    labelled = steps["kind"] == LEARN
    late = labelled & (steps["label"] == 1) & (np.random.default_rng(1).random(len(steps)) < 0.5)
    corrections = np.repeat(steps[late], 2)
    corrections["kind"], corrections["label"] = np.tile([[RETRACT, CORRECT], [0, 1]], late.sum())
    steps["label"][late] = 0
    steps["kind"][labelled & (steps["label"] == 0)] = ASSUME
    places = np.concatenate([np.arange(len(steps)), np.repeat(np.flatnonzero(late), 2) + 2 * lateness])
    return np.concatenate([steps, corrections])[np.argsort(places, kind="stable")]


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_learns_what_a_line_cannot(task):
    stream = curved_stream(task, 3000)
    assert stream.skill(stream.play(Model(Auto(), task))) > 0.93


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_keeps_up_with_its_linear_member_on_a_wide_line(task):
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, 30))
    sums = values @ random.normal(size=30)
    stream = Stream(task, values, sums if task == "regression" else sums > 0)
    blend, line = (stream.skill(stream.play(Model(learner, task)), 1000) for learner in (Auto(), Linear()))
    assert blend > line - 0.01


@pytest.mark.parametrize(("make", "within"), [(easy_stream, 500), (curved_stream, 1200)])
def test_recovers_when_every_label_is_reversed(make, within):
    stream = make("binary", 5000 + within + 300)
    stream.labels[5000:] = 1 - stream.labels[5000:]
    assert stream.skill(stream.play(Model(Auto(), "binary"))) > 0.85


def test_a_member_that_only_echoes_the_last_labels_is_trusted_only_if_they_come_in_time():
    random = np.random.default_rng(0)
    labels = np.repeat(random.integers(2, size=300), 20)
    stream = Stream("binary", (labels + random.normal(size=6000))[:, None], labels)
    prompt, late = (stream.play(Model(Auto(), "binary"), stream.steps(delay)) for delay in (0, 100))
    assert stream.skill(prompt, 3000) > 0.85
    best_without_echo = np.mean((stream.values[-3000:, 0] > 0.5) == labels[-3000:])
    assert stream.skill(late, 3000) > best_without_echo - 0.04


def test_learns_how_two_strings_interact():
    words = np.random.default_rng(0).integers(6, size=(3000, 2))
    stream = Stream("binary", tokens(12)[words + np.array([0, 6])], words.sum(axis=1) % 2, texts=2)
    assert stream.skill(stream.play(Model(Auto(), "binary"))) > 0.98


def test_a_string_that_is_over_before_its_labels_come_does_no_harm():
    stream = curved_stream("regression", 3000)
    stream.labels += np.repeat(np.random.default_rng(1).normal(0, 0.5, 150), 20)
    dated = Stream("regression", np.column_stack([stream.values, np.repeat(tokens(150), 20)]), stream.labels, texts=1)
    without, with_date = (
        each.skill(each.play(Model(Auto(), "regression"), each.steps(30)), 1500) for each in (stream, dated)
    )
    assert with_date > without - 0.02


@pytest.mark.parametrize("separation", [0, 2, 6])
def test_scores_match_the_true_rate_when_half_of_the_positives_come_as_corrections(separation):
    random = np.random.default_rng(0)
    labels = random.random(40_000) < 0.01
    stream = Stream("binary", random.normal(size=(40_000, 2)) + separation * labels[:, None] * [1, 0], labels)
    memos = stream.play(Model(Auto(), "binary"), corrected_steps(stream, timeout=100, lateness=500))
    assert memos[10_000:, MEMO_SCORE].mean() == pytest.approx(labels[10_000:].mean(), rel=0.15)


def test_experts_are_judged_by_the_corrected_labels():
    """All is predicted before the labels that follow, so the experts' words are the same in both runs."""
    stream, losses = easy_stream("binary", 2200), []
    start, rest = stream.steps()[:4000], Stream("binary", stream.values, stream.labels)
    for steps in (rest.steps(2200), corrected_steps(rest, timeout=2200, lateness=0)):
        model = Model(Auto(), "binary")
        stream.play(model, start)
        stream.play(model, steps[steps["row"] >= 2000])
        losses.append(model.state.weighing.experts.losses)
    # Left standing, the 50 or so wrong labels would add about 100 to each.
    assert_allclose(losses[1], losses[0], atol=0.5)


def test_a_row_that_it_never_predicted_teaches_the_members_but_moves_no_weight():
    stream, model = easy_stream("binary"), Model(Auto(), "binary")
    steps = stream.steps()
    stream.play(model, steps[steps["kind"] == LEARN])
    assert not model.state.weighing.experts.losses.any()
    memos = stream.play(model, steps[steps["kind"] != LEARN])
    assert np.mean(memos[:, MEMO_PREDICTION] == stream.labels) > 0.95


@pytest.mark.parametrize("shape", [Shape(300, 0, 10), Shape(200, 20, 2), Shape(100, 10, 100)])
def test_fits_the_default_budget(shape):
    assert size_bytes(Auto().allocate(shape)) < Auto().max_megabytes * 1e6
