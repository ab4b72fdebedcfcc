"""One partition's step from records to predictions, and its way back from a snapshot and segments."""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from learners.compiled import Array
from learners.steps import ASSUME, LEARN
from schemas.config import Config
from schemas.errors import BadRecordError
from schemas.events import Faults
from schemas.outputs import DeadLetter, Notice
from worker.engine.blobs import as_rows
from worker.engine.choice import import_learners
from worker.engine.classes import Classes
from worker.engine.columns import Columns
from worker.engine.decoding import EventDecoder, Ids, LabelDecoder
from worker.engine.guard import Guard, GuardState
from worker.engine.identity import check_unchanged, identity_of
from worker.engine.join import ACCEPTED, BAD, CONFLICT, MOST_TIMEOUTS, Batch, Join
from worker.engine.judge import Finding
from worker.engine.letters import Letters
from worker.engine.merge import FEATURES, LABELS, SIDES, Backlog, Merged, Merger
from worker.engine.panel import Panel
from worker.engine.predictions import Predictions, predictions_of
from worker.engine.rekeying import Router, Unbundler
from worker.engine.rows import Rows
from worker.engine.shelf import Disk
from worker.engine.stored import Checkpoint, Segment, Snapshot, Supply

Place = tuple[str, int]
"""A topic and a partition."""

DOUBT_MARGIN_MS = 300_000
"""Producers take up to this long to learn that a topic has more partitions."""

_CONFLICT = BadRecordError("conflict", "an event with this id and other features is still alive")


class Output(NamedTuple):
    predictions: Predictions
    dead_letters: list[DeadLetter]
    records: int
    """How many were merged."""
    value_bytes: int
    segment: Segment
    """Shares memory with the partition: encode it before the next step."""
    notices: list[Notice]


class Partition:
    def __init__(self, config: Config, number: int, disk: Disk | None = None, snapshot: Snapshot | None = None) -> None:
        """With a snapshot, go on with `rows.recover`, `load` for each segment, and `resume`."""
        import_learners(config.models, config.task)
        self.config, self.number, self.supply = config, number, Supply()
        self.merger = Unbundler() if config.join.repartition else Merger()
        self.router = Router(config) if config.join.repartition and number == 0 else None
        self.columns, self.classes = Columns(config.features), Classes(config)
        self.guards = (Guard("features", config.features, number), Guard("labels", config.labels, number))
        self.rows = Rows(disk)
        self.join = Join(self.rows, config.join.timeout_ms, config.join.life_ms)
        self.panel = Panel(config.task, self.rows)
        self._decode_events = EventDecoder(config.features, config.registry)
        self._decode_labels = LabelDecoder(config.labels, config.registry)
        self._letters, self._identity = Letters(config, number, self.rows), identity_of(config)
        self._stored_identity = snapshot.settings if snapshot else {}
        self._publisher: str | None = None
        if snapshot:
            check_unchanged(snapshot.settings, self._identity)
            self._load_checkpoint(snapshot.checkpoint)
            self.panel.load(snapshot.panel, config)
        else:
            self.resume()

    @property
    def inputs(self) -> dict[Place, Backlog]:
        """All that it reads, the router's sources included."""
        places = [(topic, self.number) for topic in self.config.shared_topics]
        if self.router:
            counts = zip(self.config.input_topics, self.supply.partitions, strict=True)
            places += [(topic, number) for topic, count in counts for number in range(count)]
        return dict(
            zip(places, [*self.merger.inputs, *(self.router.merger.inputs if self.router else ())], strict=True)
        )

    @property
    def timekeeper(self) -> Merger | None:
        """What takes clock ticks. A partition that reads bundles gets its time from them."""
        return self.router.merger if self.router else self.merger if isinstance(self.merger, Merger) else None

    @property
    def pending(self) -> int:
        """Events that have no outcome yet."""
        return self.join["predicted"] - self.join["labelled"] - self.join["unlabelled"] - self.join["silenced"]

    def step(self, wall_ms: int, limit: int | None = None, unsaved_ms: int = 0) -> Output | None:
        """Work off what can be merged now. None if there is nothing but up to `unsaved_ms` of uneventful ticks."""
        if not self.merger.ready and not self._has_moved(unsaved_ms):
            return None
        self.rows.spill()
        merged = self.merger.take(wall_ms, limit or self.config.batch_records, self.join.deadline_ms(MOST_TIMEOUTS))
        if not len(merged.sides) and not self._has_moved(unsaved_ms):
            return None
        batch, ids, faults = self._decode(merged)
        self._doubt(merged)
        first_new, handover = self.rows.end, self._handover()
        joined = self.join.run(merged, batch, self.panel.judges_on_expiry)
        new_rows = self.rows.end - first_new
        published = self.panel.run(joined.steps, self.columns, self.classes, new_rows, self.join["alive_from"])
        notices = [self._notice(finding, joined.steps) for finding in handover + published.findings]
        self._publisher = self.panel.publisher.name

        verdicts = [batch.verdicts[merged.sides == side] for side in SIDES]
        faults[FEATURES].update(dict.fromkeys(np.flatnonzero(verdicts[FEATURES] == CONFLICT).tolist(), _CONFLICT))
        for side in SIDES:
            self.guards[side].note(len(verdicts[side]), faults[side])
        self._letters.keep_early(merged.inputs[LABELS], verdicts[LABELS], joined.steps, new_rows)
        dead_letters = self._letters.of_batch(merged, faults, joined)
        new = verdicts[FEATURES] == ACCEPTED
        predictions = predictions_of(self.number, merged.inputs[FEATURES], ids, new, published, self.classes)
        segment = Segment(first_new, new_rows, self.rows.newest(new_rows), joined.steps, self._checkpoint(whole=False))
        self.rows.give_back(joined.steps)
        self.rows.expire_before(self.join["alive_from"])
        value_bytes = sum(records.values.nbytes for records in merged.inputs)
        return Output(predictions, dead_letters, len(merged.sides), value_bytes, segment, notices)

    def snapshot(self) -> Snapshot:
        """Shares memory with the partition: encode it before the next step."""
        self.reconfigured = False
        self.rows.release_disk()
        return Snapshot(self._identity, self._checkpoint(whole=True), self.panel.save())

    def load(self, segment: Segment, settled_before: int = 0) -> None:
        """Take in a stored segment and, if it has a checkpoint, teach its steps again.

        The rows before `settled_before` came from disk with these steps applied.
        """
        steps = segment.steps[segment.steps["row"] >= settled_before] if settled_before else segment.steps
        self.rows.restore(segment.first_row, segment.rows, segment.parts, steps)
        if segment.checkpoint:
            self._load_checkpoint(segment.checkpoint)
            self.panel.replay(segment.steps, self.columns, self.classes, self.join["alive_from"])
            # A replay without a model that has been removed since could end another way.
            self.panel.judge.crown(self._publisher)
        self.rows.expire_before(self.join["alive_from"])
        self.rows.spill()

    def resume(self) -> None:
        """Change from the stored settings to the configured ones."""
        self._stored_columns, self._stored_classes = len(self.columns), self.classes.spellings.copy()
        self.classes.configured(self.config.labels.constant, "labels.constant")
        self.join.default = self.classes.configured(self.config.join.default_label, "join.default_label")
        self.panel.configure(self.config, self.columns, self.classes, self.merger.now_ms)
        for guard, name in zip(self.guards, ("features", "labels"), strict=True):
            if self._stored_identity.get(name) != self._identity[name]:
                guard.state = GuardState(reasons=guard.state.reasons)
        self.stored_offsets = self._offsets
        """Where the inputs stood at the last segment or snapshot."""
        self.reconfigured = self._stored_identity != self._identity
        """Whether a snapshot must come before any segment, since segments are replayed under its settings."""

    def resupply(self, **changes: Any) -> None:
        """Note a change in the inputs. The router gets an input for each source partition that is new."""
        before, self.supply, self.reconfigured = self.supply.partitions, replace(self.supply, **changes), True
        features, labels = self.supply.partitions
        for place in [*range(before[FEATURES], features), *range(features + before[LABELS], features + labels)]:
            if self.router:
                self.router.merger.insert_input(place)

    @property
    def _offsets(self) -> tuple[int, ...]:
        return self.merger.offsets + (self.router.merger.offsets if self.router else ())

    def _has_moved(self, unsaved_ms: int) -> bool:
        now = self.merger.now_ms
        time_matters = len(self.rows) > 0 and (now >= self.join.deadline_ms() or now - self.join["now"] > unsaved_ms)
        return time_matters or self._offsets != self.stored_offsets

    def _decode(self, merged: Merged) -> tuple[Batch, Ids, tuple[Faults, Faults]]:
        events = self._decode_events(merged.inputs[FEATURES].keys, merged.inputs[FEATURES].values)
        labels = self._decode_labels(merged.inputs[LABELS].keys, merged.inputs[LABELS].values)
        batch = Batch(
            event_ids=as_rows(events.id_texts),
            features=self.columns.flatten(events.data, events.features, events.faults),
            label_ids=as_rows(labels.id_texts),
            labels=self.classes.encode(labels.labels, labels.faults),
            weights=labels.weights,
            verdicts=np.zeros(len(merged.sides), np.uint8),
        )
        faults = (events.faults, labels.faults)
        for side in SIDES:
            if faults[side]:
                batch.verdicts[merged.positions(side)[list(faults[side])]] = BAD
        return batch, events.ids, faults

    def _doubt(self, merged: Merged) -> None:
        if doubted := np.count_nonzero(merged.inputs[FEATURES].offsets < self.supply.doubted_to):
            self.doubt_until(int(merged.times[merged.positions(FEATURES)[doubted - 1]]))

    def doubt_until(self, time_ms: int) -> None:
        """Give no default label to the rows admitted up to then, or shortly after."""
        self.join.doubt(time_ms + DOUBT_MARGIN_MS + 1)

    def _handover(self) -> list[Finding]:
        """A change of publisher that the configuration has made."""
        name = self.panel.publisher.name
        return (
            []
            if self._publisher in (None, name)
            else [Finding(0, self.join["now"], "promotion", name, self._publisher)]
        )

    def _notice(self, finding: Finding, steps: Array) -> Notice:
        origin_ms, later = self.merger.save().origin_ms, steps["kind"][finding.steps_before :]
        return Notice(
            event=finding.event,
            partition=self.number,
            model=finding.model,
            previous_model=finding.previous_model,
            stream_time_ms=None if origin_ms is None else origin_ms + finding.time_ms,
            labelled=self.join["labelled"] - int(np.isin(later, (LEARN, ASSUME)).sum()),
        )

    def _checkpoint(self, whole: bool) -> Checkpoint:
        spellings = self.classes.spellings.copy()
        checkpoint = Checkpoint(
            merge=self.merger.save(),
            router=self.router.merger.save() if self.router else None,
            supply=self.supply,
            join=self.join.save(),
            guards=(self.guards[FEATURES].state, self.guards[LABELS].state),
            columns=self.columns.names(0 if whole else self._stored_columns),
            classes=spellings if whole or spellings != self._stored_classes else None,
            publisher=self._publisher,
        )
        self.stored_offsets, self._stored_columns, self._stored_classes = self._offsets, len(self.columns), spellings
        return checkpoint

    def _load_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.merger.load(checkpoint.merge)
        if self.router and checkpoint.router:
            self.router.merger.load(checkpoint.router)
        self.supply, self._publisher = checkpoint.supply, checkpoint.publisher
        self.join.load(checkpoint.join)
        self.guards[FEATURES].state, self.guards[LABELS].state = checkpoint.guards
        self.columns.restore(checkpoint.columns)
        if checkpoint.classes is not None:
            self.classes.restore(checkpoint.classes)
