"""What a partition concludes from its models' stored predictions: who publishes, at what threshold, and drift."""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from learners.arrays import Ragged, load, ragged, save
from learners.compiled import Array
from learners.metrics.contest import champions_over, open_contest
from learners.metrics.drift import empty_window, find_drifts
from learners.metrics.losses import losses_of, scores_of
from learners.metrics.threshold import Follower, start_following, thresholds_over
from learners.steps import MEMO_PREDICTION, MEMO_SCORE, PREDICT
from schemas.config import Decisions
from worker.engine.class_weights import unweigh
from worker.engine.stored import StoredJudge
from worker.engine.verdicts import Verdicts


class Finding(NamedTuple):
    steps_before: int
    time_ms: int
    event: Literal["drift", "promotion"]
    model: str
    previous_model: str | None = None


class Ruling(NamedTuple):
    champions: Array | None
    """For each PREDICT, the number of the model that publishes it. None where the champion publishes all."""
    thresholds: list[Array | float]
    """For each model, the threshold at each PREDICT. Empty where the models' own decisions stand."""
    findings: list[Finding]


@functools.cache
def compile_decisions() -> None:
    """These kernels may first be needed long after a start, when a consumer group would have to wait for them."""
    nothing, nowhere = np.zeros(0), np.zeros(0, np.int64)
    losses_of("multiclass", ragged(nowhere, nothing), nowhere, nothing)
    champions_over(open_contest(1, 0, bounded=True), np.zeros((1, 0)))
    thresholds_over(start_following("recall", 0.5, 1, 0.5), nothing, nothing)
    unweigh(np.zeros((0, 0)), nothing)


def decide(memos: Array, threshold: Array | float) -> None:
    """Make binary predictions follow a threshold."""
    scores = memos[:, MEMO_SCORE]
    memos[:, MEMO_PREDICTION] = np.where(np.isnan(scores), np.nan, scores > threshold)


class Judge:
    def __init__(self, task: str, names: Sequence[str], settings: Decisions, threshold: float | None) -> None:
        """`threshold` is the fixed one, or the one from which a target is followed."""
        self.frozen = False
        self._task, self._names, self._settings, self._threshold = task, list(names), settings, threshold
        self._window = empty_window(task != "regression")
        self._contest = open_contest(len(names), 0, task != "regression")
        self._followers: dict[str, Follower] = {}
        if target := settings.target:
            start = 0.5 if threshold is None else threshold
            self._followers = {name: start_following(*target, settings.memory, start) for name in names}

    @property
    def champion(self) -> int:
        return int(self._contest.champion[0])

    def crown(self, name: str | None) -> None:
        if self._settings.promote and name in self._names:
            self._contest.champion[0] = self._names.index(name)

    def threshold_of(self, name: str) -> float | None:
        return float(self._followers[name].threshold[0]) if self._followers else self._threshold

    def rule(self, steps: Array, places: Array, verdicts: Verdicts, memos: Sequence[Ragged]) -> Ruling:
        """What it remembers depends on the order of the verdicts and of the predictions, not on how they interleave."""
        champions, findings = self._compare(verdicts, memos)
        if champions is None and not self._followers:
            return Ruling(None, [] if self._threshold is None else [self._threshold] * len(memos), findings)
        predicts = np.flatnonzero(steps["kind"] == PREDICT)
        known = np.searchsorted(verdicts.steps_before, predicts, "right")
        thresholds: list[Array | float] = []
        for name, own in zip(self._names, memos, strict=True):
            if self.frozen or not self._followers:
                thresholds += [] if (fixed := self.threshold_of(name)) is None else [fixed]
            elif self._settings.alert_rate:
                scores = scores_of(own, places[predicts])
                thresholds.append(thresholds_over(self._followers[name], scores, np.zeros(len(scores)))[:-1])
            else:
                scores = scores_of(own, verdicts.places)
                thresholds.append(thresholds_over(self._followers[name], scores, verdicts.labels)[known])
        return Ruling(None if champions is None else champions[known], thresholds, findings)

    def save(self) -> StoredJudge:
        followers = {name: save(follower) for name, follower in self._followers.items()}
        return StoredJudge(
            self._names, self._settings, self._threshold, save(self._window), save(self._contest), followers
        )

    def take_over(self, stored: StoredJudge) -> None:
        """Keep whatever of an earlier judge still applies to these models and settings."""
        champion = stored.names[stored.contest["champion"][0]]
        if self._settings.promote and stored.names == self._names:
            self._contest = load(self._contest, stored.contest)
        elif stored.names[0] == self._names[0]:
            self.crown(champion)
        if champion == self._names[self.champion] and self._settings.drift:
            self._window = load(self._window, stored.window)
        if bool(stored.settings.alert_rate) == bool(self._settings.alert_rate):
            for name in self._followers.keys() & stored.followers.keys():
                self._followers[name] = load(self._followers[name], stored.followers[name])

    def _compare(self, verdicts: Verdicts, memos: Sequence[Ragged]) -> tuple[Array | None, list[Finding]]:
        """If the champion changed, who it was at first and after each verdict; and the findings, in order."""
        contested = self._settings.promote and len(memos) > 1
        if self.frozen or not memos or not len(verdicts.places) or not (contested or self._settings.drift):
            return None, []
        judged = memos if contested else memos[:1]
        losses = np.array([losses_of(self._task, own, verdicts.places, verdicts.labels) for own in judged])
        champions, errors, changes = np.zeros(losses.shape[1], np.int64), losses[0], []
        if contested:
            champions = champions_over(self._contest, losses)
            errors, changes = losses[champions[:-1], np.arange(len(errors))], list(np.flatnonzero(np.diff(champions)))
        findings = []
        drifts = find_drifts(self._window, errors) if self._settings.drift else ()
        for at, promoted in sorted([(at, False) for at in drifts] + [(at, True) for at in changes]):
            when, champion = (int(verdicts.steps_before[at]), int(verdicts.times[at])), self._names[champions[at]]
            if promoted:
                findings.append(Finding(*when, "promotion", self._names[champions[at + 1]], champion))
            else:
                findings.append(Finding(*when, "drift", champion))
        return champions if changes else None, findings
