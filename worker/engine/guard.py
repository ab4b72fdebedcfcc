"""Stopping when most of an input is bad, which means a wrong setting rather than a few wrong records (rule 10)."""

from bisect import bisect_right
from collections import Counter

from msgspec import Struct

from schemas.config import Input
from schemas.errors import BadRecordError, PrequentError
from schemas.events import Faults

RECENT = 1000
AT_LEAST = 100

_CURES = {
    "undecodable": "{input}.format",
    "empty": "{input}.topic",
    "bad_id": "{input}.id",
    "bad_label": "task, labels.value and labels.positive",
    "bad_weight": "labels.weight",
    "conflict": "features.id, which must be unique to an event",
    "too_large": "features.select or features.ignore",
    "too_many_features": "features.select or features.ignore",
    "too_many_classes": "task and labels.value",
}
_FIELDS = {"features": "features.id and features.values", "labels": "labels.id and labels.value"}


class GuardState(Struct):
    seen: int = 0
    recent_bad: list[int] = []
    """The serial numbers of the bad records among the recent ones."""
    reasons: dict[str, int] = {}
    """How many have been bad in all, by reason."""


class Guard:
    def __init__(self, name: str, mapping: Input, partition: int) -> None:
        self._name, self._mapping, self._partition = name, mapping, partition
        self._last_fault: BadRecordError | None = None
        self.state = GuardState()

    def note(self, records: int, faults: Faults) -> None:
        before, recent = self.state, self.state.recent_bad.copy()
        checks: dict[int, BadRecordError | None] = {AT_LEAST: None} if 0 < AT_LEAST - before.seen <= records else {}
        checks |= {before.seen + at + 1: fault for at, fault in faults.items()}
        for serial, fault in sorted(checks.items()):
            if fault:
                recent.append(serial)
                self._last_fault = fault
            bad, window = len(recent) - bisect_right(recent, serial - RECENT), min(serial, RECENT)
            if serial >= AT_LEAST and bad > self._mapping.max_bad_share * window:
                raise PrequentError(self._explain(bad, window, self._last_fault))
        seen, reasons = before.seen + records, before.reasons
        if faults:
            reasons = dict(Counter(reasons) + Counter(fault.reason for fault in faults.values()))
        self.state = GuardState(seen, recent[bisect_right(recent, seen - RECENT) :], reasons)

    def _explain(self, bad: int, window: int, fault: BadRecordError | None) -> str:
        source = f"{self._mapping.topic or f'the {self._name}'}, partition {self._partition}"
        cure = _CURES.get(fault.reason if fault else "", _FIELDS[self._name]).format(input=self._name)
        cause = f"the latest because {fault.detail}" if fault else "as their dead letters tell"
        return (
            f"{bad} of the last {window} records of {source} are bad, {cause}. Check {cure}. "
            f"If those records really are to be set aside, set {self._name}.max_bad_share = 1."
        )
