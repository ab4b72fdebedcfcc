"""Sampled records, run through the worker's own engine in memory."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from learners.contract import Shape
from learners.steps import STEP
from schemas.config import Config, Input
from schemas.errors import BadRecordError
from schemas.events import Faults
from schemas.settings import suggestion
from worker.check.findings import Finding
from worker.engine.blobs import Blobs, blobs
from worker.engine.choice import file_of
from worker.engine.columns import Columns
from worker.engine.decoding import EventDecoder
from worker.engine.guard import Guard
from worker.engine.merge import FEATURES, LABELS, SIDES, Records
from worker.engine.partition import Partition
from worker.engine.stored import Segment, Snapshot
from worker.kafka.sampling import Sample, ids_in
from worker.state.codec import pack, unpack
from worker.state.disk import SqliteDisk
from worker.terminal import some_of

MOST_NAMES = 8
_NAMES = ("features", "labels")


class RowCost(NamedTuple):
    size_bytes: float
    load_s: float


class Trial:
    def __init__(self, config: Config, events: Sample, labels: Sample) -> None:
        self._config, self._samples = config, (events, labels)
        self._mappings: tuple[Input, Input] = (config.features, config.labels)
        self.records = [sum(len(keys) for keys, *_ in sample.values()) for sample in self._samples]
        self.faults: tuple[Faults, Faults] = ({}, {})
        """By a record's place in its sample."""
        self.matched, self.columns = 0, set[tuple[bytes, bool]]()
        self._rows, self._row_bytes, self._load_s = 0, 0.0, math.inf
        # One time for all, and no limit on bad records, so that every record gets its verdict and nothing expires.
        lenient = replace(
            config,
            features=replace(config.features, max_bad_share=1),
            labels=replace(config.labels, max_bad_share=1),
            join=replace(config.join, repartition=False),
        )
        numbers, places = sorted({*events, *labels}), [0, 0]
        for group in [numbers] if config.join.repartition else [[number] for number in numbers]:
            partition = Partition(lenient, 0)
            for side, backlog in zip(SIDES, partition.merger.inputs, strict=True):
                keys, values = _pooled(self._samples[side], group)
                backlog.add(Records(keys, values, places[side] + np.arange(len(keys)), np.ones(len(keys), np.int64)))
                backlog.drained, places[side] = True, places[side] + len(keys)
            self._play(partition)

    @property
    def row_cost(self) -> RowCost | None:
        return RowCost(self._row_bytes / self._rows, self._load_s) if self._rows else None

    def decoding(self, side: int) -> Iterator[Finding]:
        mapping, count, faults, name = self._mappings[side], self.records[side], self.faults[side], _NAMES[side]
        if not count:
            yield Finding("warning", f'"{mapping.topic}" gave no records to try. Check again once it has some.')
            return
        Guard(name, mapping, min(self._samples[side])).note(count, faults)
        if len(faults) < count:
            yield Finding("ok", f'{count - len(faults):,} of {count:,} sampled records of "{mapping.topic}" are good.')
        examples = {fault.reason: fault.detail for fault in faults.values()}
        for reason, bad in Counter(fault.reason for fault in faults.values()).most_common():
            yield Finding(
                "stop" if len(faults) > mapping.max_bad_share * count else "warning",
                f'{bad:,} of {count:,} sampled records of "{mapping.topic}" would be dead letters ({reason}), one '
                f"because {examples[reason]}. Correct the producer, or the [{name}] settings.",
            )

    def features(self) -> Iterator[Finding]:
        if self.records[FEATURES] == len(self.faults[FEATURES]):
            return
        numbers, texts = (_names({each for each in self.columns if each[1] == kind}) for kind in (False, True))
        if self.columns:
            listed = [some_of(names, MOST_NAMES) or "none" for names in (numbers, texts)]
            yield Finding("ok", f"Numbers: {listed[0]}. Strings: {listed[1]}.")
        else:
            yield Finding("warning", "The events have no features. Correct features.values, select or ignore.")
        yield from self._unmet_settings()
        for name, table in self._config.models.items():
            if "from" in table and (absent := _names({*file_of(name, table)[0].columns} - self.columns)):
                yield Finding(
                    "warning",
                    f"The file of models.{name} has learned from features that the sample lacks, or has with another "
                    f"type: {some_of(absent, MOST_NAMES)}. Give [features] the settings that it was trained with.",
                )

    def matching(self) -> Iterator[Finding]:
        events, labels = (self.records[side] - len(self.faults[side]) for side in SIDES)
        if self.matched:
            yield Finding("ok", f"{self.matched:,} of {labels:,} sampled labels have their event in the sample.")
        elif events and labels:
            event_id, label_id = map(self._an_id, SIDES)
            yield Finding(
                "warning",
                f"None of {labels:,} sampled labels has its event in the sample, which is normal if labels come much "
                f"later. An event's id is {event_id!r} and a label's is {label_id!r}: if those are not of one kind, "
                "correct features.id or labels.id.",
            )

    def _an_id(self, side: int) -> str:
        ids = ids_in(self._samples[side], self._mappings[side], self._config.registry)
        return next(each for found in ids.values() for each in found).decode(errors="replace")[:80]

    def _play(self, partition: Partition) -> None:
        start = unpack(pack(partition.snapshot()), Snapshot) if not self._rows else None
        # Features come first on a tie, so the first step holds the events alone.
        events = len(partition.merger.inputs[FEATURES])
        segment, outputs = b"", []
        if events and (output := partition.step(1, events)):
            segment, outputs = pack(output.segment), [output]
        while output := partition.step(1):
            outputs.append(output)
        for letter in (letter for each in outputs for letter in each.dead_letters):
            side = LABELS if letter.topic == self._config.labels.topic else FEATURES
            self.faults[side][letter.offset] = BadRecordError(letter.reason, letter.detail)
        self.matched += partition.join["matched"]
        self.columns |= {*partition.columns.names()}
        if rows := partition.join["predicted"]:
            self._rows, self._row_bytes = self._rows + rows, self._row_bytes + _stored_bytes(partition, segment)
            for _ in range(3 if start else 0):  # The first try may have to load kernels.
                scratch, started = Partition(partition.config, 0, SqliteDisk(None), start), time.thread_time()
                scratch.load(replace(unpack(segment, Segment), checkpoint=None))
                scratch.rows.borrow(np.zeros(0, np.int64))
                self._load_s = min(self._load_s, (time.thread_time() - started) / rows)

    def _unmet_settings(self) -> Iterator[Finding]:
        """A misspelled name in `ignore` lets a model learn from what it must not."""
        mapping, sampled = self._config.features, self._samples[FEATURES]
        if not (mapping.select or mapping.ignore or mapping.categorical):
            return
        everything = Columns(replace(mapping, select=(), ignore=(), categorical=()))
        events = EventDecoder(mapping, self._config.registry)(*_pooled(sampled, sorted(sampled)))
        everything.flatten(events.data, events.features, events.faults)
        prefix, seen = mapping.prefix, _names({*everything.names()})
        for setting in ("select", "ignore", "categorical"):
            for name in getattr(mapping, setting):
                spellings = (f"{name}.", f"{name.removeprefix(prefix)}.")
                if name not in mapping.id_paths and not any(f"{each}.".startswith(spellings) for each in seen):
                    hint = suggestion(name, seen)
                    fix = hint if hint.endswith("?") else "Correct it, unless that feature is rare."
                    yield Finding("warning", f'features.{setting} names "{name}", which no sampled event has. {fix}')


def _stored_bytes(partition: Partition, events: bytes) -> float:
    """What these rows would take with a label's step each, and the notes of models that have met all their columns."""
    segment, texts = unpack(events, Segment), int(partition.columns.is_text.sum())
    shape = Shape(len(partition.columns) - texts, texts, len(partition.classes))
    notes = {each.notes: each.model.learner.notes(shape) for each in partition.panel.members}
    fixed = sum(array.nbytes for name, part in segment.parts.items() if name not in notes for array in part)
    return fixed + segment.rows * (2 * STEP.itemsize + sum(4 + 8 * count for count in notes.values() if count))


def _pooled(sample: Sample, numbers: list[int]) -> tuple[Blobs, Blobs]:
    columns = [sample[number] for number in numbers if number in sample]
    return blobs(key for each in columns for key in each[0]), blobs(value for each in columns for value in each[1])


def _names(columns: set[tuple[bytes, bool]]) -> list[str]:
    return sorted({name.decode(errors="replace") for name, _ in columns})
