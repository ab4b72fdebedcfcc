"""Every measure, total and rolling, against scikit-learn."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from learners.arrays import ragged
from learners.metrics.measures import add_counts, measures
from learners.metrics.scoreboard import Scoreboard
from learners.steps import ASSUME, CLAIM, CONFIRM, CORRECT, HOLD, LEARN, PARK, PREDICT, RETRACT, SKIP, STEP
from tests.learners.streams import fingerprint, reloaded

ROWS = 3000
MS_PER_TRIPLE = 10
every_task = pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
every_window = pytest.mark.parametrize("window", [(600, None), (None, 1800)], ids=["rows", "duration"])


@dataclass
class Predicted:
    """Rows with the memos that they stored. They are scored in order, three at a time."""

    task: str
    labels: np.ndarray
    guesses: np.ndarray
    """(rows, 3): the model's, then the baselines'."""
    probabilities: np.ndarray
    """(rows, classes)"""

    def __getitem__(self, rows):
        return Predicted(self.task, self.labels[rows], self.guesses[rows], self.probabilities[rows])

    def steps(self, kind=LEARN):
        steps = np.zeros(len(self.labels), STEP)
        steps["kind"], steps["row"], steps["label"] = kind, np.arange(len(steps)), self.labels
        steps["time"] = steps["row"] // 3 * MS_PER_TRIPLE
        return steps

    @property
    def end_ms(self):
        return int(self.steps()["time"][-1])

    def board(self, window=(600, None)):
        return self.score(Scoreboard(self.task, *window), self.steps())

    def score(self, board, steps):
        rows, classes = self.probabilities.shape
        score = self.probabilities[:, 1] if self.task == "binary" else self.probabilities.max(axis=1, initial=0)
        memos = np.column_stack([self.guesses[:, 0], np.ones(rows), score])
        if self.task == "multiclass":
            memos = np.column_stack([memos, self.probabilities])
        tables = (ragged(np.full(rows, table.shape[1]), table.ravel()) for table in (memos, self.guesses[:, 1:]))
        board.score(steps, steps["row"].copy(), *tables, classes)
        return board

    def expected(self, predictor):
        labels, guesses = self.labels, self.guesses[:, predictor]
        if self.task == "regression":
            return {
                "mae": metrics.mean_absolute_error(labels, guesses),
                "rmse": metrics.root_mean_squared_error(labels, guesses),
                "r2": metrics.r2_score(labels - labels[0], guesses - labels[0]),
            }
        average = "binary" if self.task == "binary" else "macro"
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(labels, guesses, average=average)
        found = {
            "accuracy": metrics.accuracy_score(labels, guesses),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, guesses),
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "kappa": metrics.cohen_kappa_score(labels, guesses),
        }
        if predictor == 0:
            found["log_loss"] = metrics.log_loss(labels, self.probabilities, labels=range(self.probabilities.shape[1]))
        return found | self.expected_ranking() if predictor == 0 and self.task == "binary" else found

    def expected_ranking(self):
        return {
            "roc_auc": metrics.roc_auc_score(self.labels, self.probabilities[:, 1]),
            "pr_auc": metrics.average_precision_score(self.labels, self.probabilities[:, 1]),
        }


def predicted(task):
    random = np.random.default_rng(8)
    if task == "regression":
        labels = random.normal(10, 3, ROWS)
        return Predicted(task, labels, labels[:, None] + random.normal(0, [1, 2, 4], (ROWS, 3)), np.empty((ROWS, 0)))
    classes = 2 if task == "binary" else 5
    labels = np.minimum(*random.integers(classes, size=(2, ROWS)))
    probabilities = softmax(random.normal(size=(ROWS, classes)) + 1.5 * np.eye(classes)[labels], axis=1)
    guesses = np.column_stack([probabilities.argmax(axis=1), random.integers(classes, size=(ROWS, 2))])
    return Predicted(task, labels, guesses.astype(float), probabilities)


def scored(labels, scores):
    scores = np.asarray(scores, float)
    guesses = np.tile(scores > 0.5, (3, 1)).T.astype(float)
    return Predicted("binary", np.asarray(labels, int), guesses, np.column_stack([1 - scores, scores]))


def total_measures(rows):
    return measures(rows.board().total()[0], rows.task == "binary")


def assert_close(found, expected, tolerance=1e-9):
    for name, value in expected.items():
        close = pytest.approx(value, abs=0.002) if name.endswith("auc") else pytest.approx(value, rel=tolerance, abs=0)
        assert found[name] == close, name


def assert_describes(counts, rows, tolerance=1e-9):
    assert [each.rows for each in counts] == [len(rows.labels)] * 3
    for predictor, each in enumerate(counts):
        found, expected = measures(each, rows.task == "binary"), rows.expected(predictor)
        assert found.keys() == expected.keys()
        assert_close(found, expected, tolerance)


@every_task
@pytest.mark.parametrize(
    ("window", "covered"), [((700, None), 700), ((5000, None), ROWS), ((None, 1800), 540), ((None, 60_000), ROWS)]
)
def test_totals_and_windows_match_scikit_learn(task, window, covered):
    rows = predicted(task)[: ROWS - 3]
    board = rows.board(window)
    assert_describes(board.total(), rows)
    assert_describes(board.rolling(rows.end_ms), rows[-covered:])


@every_task
def test_a_duration_empties_as_time_passes(task):
    rows = predicted(task)
    board = rows.board((None, 1800))
    assert_describes(board.rolling(10_500 + 29), rows[rows.steps()["time"] >= 8730])
    assert [measures(counts, task == "binary") for counts in board.rolling(rows.end_ms + 1800)] == [{}] * 3


SHAPES = {
    "spread": lambda signal: expit(signal),
    "near-one-half": lambda signal: 0.5 + 0.01 * signal,
    "very-near-one-half": lambda signal: 0.5 + 0.001 * signal,
    "small": lambda signal: expit(signal - 7),
    "confident": lambda signal: expit(8 * signal),
    "saturated": lambda signal: expit(300 * signal),
    "ties": lambda signal: expit(signal).round(1),
    "zero-or-one": lambda signal: signal > 1,
    "constant": lambda signal: np.full(len(signal), 0.3),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("positive_share", [0.5, 0.005])
def test_aucs_hold_however_the_scores_lie(shape, positive_share):
    random = np.random.default_rng(9)
    labels = random.random(40_000) < positive_share
    rows = scored(labels, SHAPES[shape](random.normal(size=40_000) + 2 * labels - 1))
    assert_close(total_measures(rows), rows.expected_ranking())


def test_a_certain_mistake_has_scikit_learns_finite_log_loss():
    rows = scored([0, 1, 1, 0], [1, 0, 1, 0])
    assert_close(total_measures(rows), rows.expected(0))


@pytest.mark.parametrize(
    ("labels", "scores", "undefined"),
    [
        ([0, 0], [0.1, 0.2], {"balanced_accuracy", "precision", "recall", "f1", "kappa", "roc_auc", "pr_auc"}),
        ([0, 0], [0.1, 0.9], {"balanced_accuracy", "recall", "roc_auc", "pr_auc"}),
        ([1, 1], [0.8, 0.9], {"balanced_accuracy", "kappa", "roc_auc"}),
        ([0, 1], [0.1, 0.2], {"precision"}),
    ],
)
def test_an_undefined_measure_is_none(labels, scores, undefined):
    assert {name for name, value in total_measures(scored(labels, scores)).items() if value is None} == undefined


@pytest.mark.parametrize("label", [0, 0.1, 1e12 / 3, 1e100])
def test_constant_labels_have_no_r2(label):
    rows = replace(predicted("regression"), labels=np.full(ROWS, label))
    assert total_measures(rows)["r2"] is None
    assert measures(add_counts([rows[:7].board().total()[0], rows.board().total()[0]]), False)["r2"] is None


@every_task
def test_only_labelled_predictions_are_scored(task):
    rows = predicted(task)
    rows.guesses[:10, 0] = np.nan
    board = Scoreboard(task, 600, None)
    for kind in (PREDICT, HOLD, CONFIRM, SKIP, PARK, CLAIM):
        rows.score(board, rows.steps(kind))
    assert measures(board.total()[0], task == "binary") == {}
    assert_describes(rows.score(board, rows.steps(ASSUME)).total(), rows[10:])


@pytest.mark.filterwarnings("ignore:Precision is ill-defined")
def test_a_class_that_came_after_the_prediction_had_no_probability():
    rows = predicted("multiclass")
    board, steps = rows.board(), rows.steps()[:1]
    steps["label"] = 5
    memo = np.concatenate([[rows.guesses[0, 0], 1, rows.probabilities[0].max()], rows.probabilities[0]])
    board.score(
        steps, steps["row"].copy(), ragged(np.array([8]), memo), ragged(np.array([2]), rows.guesses[0, 1:].copy()), 6
    )
    both = rows[np.append(np.arange(ROWS), 0)]
    both.labels[-1], both.probabilities = 5, np.pad(both.probabilities, ((0, 0), (0, 1)))
    assert_describes(board.total(), both)


def corrected_board(right, wrong_labels, window):
    """Score the wrong labels, and correct each 300 or 1,000 rows later."""
    first = replace(right, labels=wrong_labels).steps(ASSUME)
    wrong = np.flatnonzero(wrong_labels != right.labels)
    retractions = first[wrong]
    retractions["kind"] = RETRACT
    steps = np.concatenate([first, retractions, right.steps(CORRECT)[wrong]])
    due = steps["row"] + np.where(steps["kind"] == ASSUME, 0, np.where(steps["row"] % 2, 300, 1000))
    return right.score(
        Scoreboard(right.task, *window), steps[np.argsort(2 * due + (steps["kind"] != ASSUME), kind="stable")]
    )


@every_task
@every_window
def test_corrections_give_what_the_right_labels_would_have(task, window):
    rows = predicted(task)[: ROWS - 3]
    wrong_labels = np.where(np.random.default_rng(10).random(ROWS - 3) < 0.3, 0, rows.labels)
    board = corrected_board(rows, wrong_labels, window)
    assert_describes(board.total(), rows)
    assert_describes(board.rolling(rows.end_ms), rows[-(window[0] or 540) :])


@every_window
@pytest.mark.parametrize("wild", [[1e15 / 3], [1e100], [1e100, -1e70 / 3, 1e40]])
def test_corrected_wild_labels_leave_nothing_behind(window, wild):
    rows = predicted("regression")[: ROWS - 3]
    wrong_labels = rows.labels.copy()
    wrong_labels[-100 : len(wild) - 100] = wild
    board = corrected_board(rows, wrong_labels, window)
    assert_describes(board.total(), rows)
    assert_describes(board.rolling(rows.end_ms), rows[-(window[0] or 540) :])


@every_window
@pytest.mark.parametrize(("factor", "offset"), [(1, 1e9), (1, -1.7e12), (1, 1e15), (1e-100, 0), (1e98, 0)])
def test_labels_on_any_scale(window, factor, offset):
    rows = predicted("regression")[: ROWS - 3]
    rows.labels, rows.guesses = rows.labels * factor + offset, rows.guesses * factor + offset
    board = rows.board(window)
    assert_describes(board.total(), rows)
    assert_describes(board.rolling(rows.end_ms), rows[-(window[0] or 540) :])


@pytest.mark.parametrize(("task", "offset"), [("binary", 0), ("multiclass", 0), ("regression", 0), ("regression", 1e9)])
def test_parts_add_up_to_the_whole(task, offset):
    rows = predicted(task)
    rows.labels, rows.guesses = rows.labels + offset, rows.guesses + offset
    rows = rows[np.argsort(rows.labels)]
    parts = [rows[part].board().total() for part in (slice(0), slice(1), slice(1, 900), slice(900, None))]
    assert_describes([add_counts(each) for each in zip(*parts, strict=True)], rows, 1e-6 if offset else 1e-9)
    assert measures(add_counts([parts[0][0]] * 2), task == "binary") == {}


@every_task
@every_window
def test_batches_and_reloads_equal_an_unbroken_run(task, window):
    rows, board = predicted(task), Scoreboard(task, *window)
    for steps in np.split(rows.steps(), [1, 2, 599, 600, 1777]):
        board = reloaded(rows.score(board, steps), Scoreboard(task, *window))
    assert fingerprint(board.save()) == fingerprint(rows.board(window).save())


@every_task
@pytest.mark.parametrize("window", [(1000, None), (None, 60_000)], ids=["rows", "duration"])
def test_another_window_starts_empty_and_keeps_the_totals(task, window):
    rows = predicted(task)
    board = rows.score(Scoreboard(task, None, 1800), rows.steps()[:2400])
    board.resize(*window, rows[:2400].end_ms)
    rows.score(board, np.concatenate([rows.steps(RETRACT)[:1], rows.steps(CORRECT)[:1], rows.steps()[2400:]]))
    assert_describes(board.total(), rows)
    assert_describes(board.rolling(rows.end_ms), rows[2400:])
