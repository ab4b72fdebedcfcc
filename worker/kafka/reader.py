"""Reading partitions into their backlogs, and knowing when one is drained.

The reader is a consumer of its own, outside the group. So it can fetch one partition's state beside another's inputs,
and a rebalance does not disturb the partitions that stay.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import structlog
from confluent_kafka import OFFSET_BEGINNING, IsolationLevel, KafkaError, Message, TopicPartition

from schemas.config import Config
from schemas.errors import PrequentError
from worker.engine.blobs import blobs
from worker.engine.merge import Backlog, Records
from worker.engine.partition import Place
from worker.kafka.clients import Clients, stop_if_refused
from worker.kafka.gate import Gate
from worker.kafka.offsets import EndProbe
from worker.kafka.runs import is_end, runs_of

PROBE_EVERY_S = 0.5
FRESH_S = 3.0
"""An input counts as drained for this long after the request that showed where it ends."""
BACKLOG_BYTES = 32 * 1024 * 1024
"""Shared by all inputs. Past it, those with more than their share are paused, which discards what they had fetched."""
POLL_BYTES = BACKLOG_BYTES // 4
"""Less than a fast learner works off between two polls, or its inputs would be paused again and again."""
READ_RECORDS, READ_BYTES = 1000, 1 << 20
"""Few enough to stay in the processor's cache on their way through Python."""

_RECORD_OVERHEAD_BYTES = 16
_log = structlog.get_logger()


@dataclass
class Input:
    backlog: Backlog
    gate: Gate
    end: int = 0
    """The furthest that the partition is known to reach."""
    probed_end: int = 0
    probed_at: float = -math.inf
    written_end: int = 0
    written_at: float = math.inf
    """The oldest probe, of those that count uncommitted records too, whose end has not been read up to."""
    record_bytes: float = 0.0
    paused: bool = False
    lost: bool = False
    """Whether the broker no longer has the offset that is next."""

    @property
    def size_bytes(self) -> float:
        """One record counts for nothing, since the merge may need the next in order to judge its timestamp."""
        return max(len(self.backlog) + self.gate.held - 1, 0) * self.record_bytes


@dataclass
class StateFeed:
    take: Callable[[int, bytes, bytes | None], None]
    """Gets each record's offset, key and value."""
    read_to: int = 0
    bytes_read: int = 0
    answered: bool = False
    """Whether a fetch has succeeded, if only by finding the end."""


class Reader:
    def __init__(self, config: Config, clients: Clients, hidden_s: float) -> None:
        """Records may stay hidden behind a producer's open transaction for `hidden_s` before they count as lag."""
        self._config, self._hidden_s = config, hidden_s
        self._admin, self._consumer = clients.admin, clients.consumer()
        self.behind = False
        """Whether the last poll left records in the queue that an input is short of."""
        self._latest_record_bytes = 1.0
        self._sinks: dict[Place, Input | StateFeed] = {}
        self._watched: dict[Place, Input] = {}
        self._committed_ends = EndProbe(clients.admin, IsolationLevel.READ_COMMITTED, PROBE_EVERY_S)
        self._written_ends = EndProbe(clients.admin, IsolationLevel.READ_UNCOMMITTED, max(hidden_s / 4, PROBE_EVERY_S))

    def read_input(self, place: Place, backlog: Backlog) -> Input:
        sink = self._input(place, backlog)
        self._open(place, backlog.read_to, sink)
        self._committed_ends.restart()
        self._written_ends.restart()
        return sink

    def read_state(self, place: Place, offset: int, feed: StateFeed) -> None:
        """Not OFFSET_BEGINNING where 0 will do: librdkafka takes half a second to look it up for a new topic."""
        self.release(place)
        feed.read_to = max(offset, 0)
        self._open(place, offset, feed)

    def watch_end(self, place: Place) -> Input:
        """Probe a partition's end without reading it."""
        return self._watched.setdefault(place, self._input(place, Backlog()))

    def release(self, place: Place) -> None:
        self._watched.pop(place, None)
        if (sink := self._sinks.pop(place, None)) is not None and not (isinstance(sink, Input) and sink.paused):
            self._consumer.incremental_unassign([TopicPartition(*place)])

    def poll(self, limit: int, wait_s: float) -> None:
        """Take in what has arrived, waiting only if nothing has."""
        inputs = {place: sink for place, sink in self._sinks.items() if isinstance(sink, Input)}
        self._bound_backlogs(inputs)  # Before reading, so that what is being worked off does not count.
        done, done_bytes = 0, 0.0
        while done < limit and done_bytes < POLL_BYTES:
            if not wait_s and self._has_plenty():
                self.behind = False
                break
            wanted = min(limit - done, READ_RECORDS, int(READ_BYTES / self._latest_record_bytes) + 1)
            self.behind = self._read(wanted, 0 if done else wait_s) >= wanted
            if not self.behind:
                break
            done, done_bytes = done + wanted, done_bytes + wanted * self._latest_record_bytes
        self._update_inputs(inputs)

    def close(self) -> None:
        self._consumer.close()

    def _has_plenty(self) -> bool:
        """Then what was fetched is best left in the queue, which holds back fetching and discards nothing."""
        sinks = self._sinks.values()
        plenty = (isinstance(each, Input) and each.size_bytes > BACKLOG_BYTES / len(sinks) / 2 for each in sinks)
        return bool(sinks) and all(plenty)

    def _input(self, place: Place, backlog: Backlog) -> Input:
        return Input(backlog, Gate(self._config, place[0], backlog))

    def _open(self, place: Place, offset: int, sink: Input | StateFeed) -> None:
        self._sinks[place] = sink
        self._consumer.incremental_assign([TopicPartition(*place, offset)])

    def _read(self, limit: int, wait_s: float) -> int:
        messages = self._consumer.consume(limit, 0)
        if not messages and wait_s and (first := self._consumer.poll(wait_s)) is not None:
            messages = [first, *self._consumer.consume(limit, 0)]
        for run in runs_of(messages):
            self._deliver(run)
        return len(messages)

    def _deliver(self, run: list[Message]) -> None:
        """Records of one partition, or one error."""
        place, error = (run[0].topic() or "", run[0].partition() or 0), run[0].error()
        sink, last_offset = self._sinks.get(place), run[-1].offset() or 0
        if error is not None and error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE):
            self._out_of_range(place, sink)
        elif error is not None and not is_end(error):
            _on_error(place, error)
        elif isinstance(sink, StateFeed):
            sink.read_to, sink.answered = last_offset + (error is None), True
            for message in run if error is None else ():
                sink.take(message.offset() or 0, message.key() or b"", message.value())
                sink.bytes_read += len(message)
        elif sink and error is not None:
            # Transaction markers and aborted records take offsets, so only this tells that the end was reached.
            sink.gate.reach(last_offset)
            sink.end = max(sink.probed_end, last_offset)
        elif sink:
            records = _records(run)
            sink.gate.add(records)
            sink.record_bytes = _RECORD_OVERHEAD_BYTES + (records.keys.nbytes + records.values.nbytes) / len(run)
            self._latest_record_bytes = sink.record_bytes
            sink.end = max(sink.end, self._consumer.get_watermark_offsets(TopicPartition(*place), cached=True)[1])

    def _out_of_range(self, place: Place, sink: Input | StateFeed | None) -> None:
        if isinstance(sink, StateFeed):
            self.read_state(place, OFFSET_BEGINNING, sink)
        elif sink:
            sink.lost = True

    def _update_inputs(self, inputs: dict[Place, Input]) -> None:
        self._admin.poll(0)
        self._probe_ends(inputs)
        now = time.monotonic()
        for sink in inputs.values():
            sink.gate.let_through()
            hidden = sink.backlog.read_to < sink.written_end and now - sink.written_at > self._hidden_s
            at_end = sink.backlog.read_to >= sink.end and not sink.gate.held
            sink.backlog.drained = at_end and now - sink.probed_at < FRESH_S and not hidden

    def _bound_backlogs(self, inputs: dict[Place, Input]) -> None:
        sizes = {place: sink.size_bytes for place, sink in inputs.items()}
        full, share = sum(sizes.values()) > BACKLOG_BYTES, BACKLOG_BYTES / max(len(inputs), 1)
        resumed = [place for place, sink in inputs.items() if sink.paused and sizes[place] < share / 2]
        paused = [place for place, sink in inputs.items() if full and not sink.paused and sizes[place] > share]
        # Not `pause` and `resume`: once all were paused, librdkafka takes up to a second to notice a resume.
        if paused:
            self._consumer.incremental_unassign([TopicPartition(*place) for place in paused])
        if resumed:
            self._consumer.incremental_assign([TopicPartition(*each, inputs[each].gate.read_to) for each in resumed])
        for place in resumed + paused:
            inputs[place].paused = not inputs[place].paused

    def _probe_ends(self, inputs: dict[Place, Input]) -> None:
        """A consumer that hears nothing cannot tell a quiet partition from an unreachable one, so ask."""
        probed = inputs | self._watched
        for place, end, asked_at in self._committed_ends.answers(probed):
            sink = probed[place]
            sink.probed_end, sink.probed_at, sink.end = end, asked_at, max(sink.end, end)
        for place, end, asked_at in self._written_ends.answers(inputs):
            if inputs[place].backlog.read_to >= inputs[place].written_end:
                inputs[place].written_end, inputs[place].written_at = end, asked_at


def _records(run: list[Message]) -> Records:
    first, last = run[0].offset() or 0, run[-1].offset() or 0
    dense = last - first == len(run) - 1
    offsets = np.arange(first, last + 1) if dense else np.fromiter(map(Message.offset, run), np.int64, len(run))
    timestamps = np.fromiter(map(itemgetter(1), map(Message.timestamp, run)), np.int64, len(run))
    return Records(blobs(map(Message.key, run)), blobs(map(Message.value, run)), offsets, timestamps)


def _on_error(place: Place, error: KafkaError) -> None:
    source = f'"{place[0]}", partition {place[1]}'
    stop_if_refused(error, f"to read {source}")
    if error.fatal() or error.code() in (
        KafkaError._UNKNOWN_PARTITION,
        KafkaError._NOT_IMPLEMENTED,
        KafkaError._BAD_COMPRESSION,
    ):
        raise PrequentError(f"Cannot read {source}: {error.str()}.")
    _log.warning("read failed", topic=place[0], partition=place[1], error=error.str())
