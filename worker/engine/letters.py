"""Dead letters, and the originals that early labels keep in case they become one."""

from typing import NamedTuple

import msgspec
import numpy as np

from learners.arrays import span
from learners.compiled import Array
from learners.steps import PARK
from schemas.config import Config
from schemas.errors import BadRecordError
from schemas.events import Faults
from schemas.outputs import DeadLetter
from worker.engine.join import PARKED, Joined
from worker.engine.merge import LABELS, SIDES, Merged, Records
from worker.engine.rows import Rows
from worker.engine.tape import byte_rows

_UNMATCHED = BadRecordError("unmatched", "no event with this id came within join.timeout and join.grace")


class Original(NamedTuple):
    key: bytes | None
    value: bytes | None
    partition: int
    offset: int


def dead_letter(config: Config, side: int, original: Original, fault: BadRecordError) -> DeadLetter:
    key, value = original[:2] if config.dead_letters.include_record else (None, None)
    return DeadLetter(key, value, fault.reason, fault.detail, config.input_topics[side], *original[2:])


class Letters:
    def __init__(self, config: Config, number: int, rows: Rows) -> None:
        self._config, self._number, self._rows = config, number, rows

    def keep_early(self, labels: Records, verdicts: Array, steps: Array, new_rows: int) -> None:
        early = [self._original(labels, at) for at in np.flatnonzero(verdicts == PARKED).tolist()]
        if not self._config.dead_letters.include_record:
            early = [each._replace(key=None, value=None) for each in early]
        packed, lengths = byte_rows(list(map(msgspec.msgpack.encode, early))), np.zeros(new_rows, np.int64)
        lengths[steps["row"][steps["kind"] == PARK] - (self._rows.end - new_rows)] = np.diff(packed.bounds)
        self._rows.parts["originals"].extend(lengths, packed.items)

    def of_batch(self, merged: Merged, faults: tuple[Faults, Faults], joined: Joined) -> list[DeadLetter]:
        """In merged order, so that batch sizes do not show in them."""
        originals, found = self._rows.parts["originals"].rows, []
        for place, position in zip(self._rows.places(joined.orphans[:, 0]), joined.orphans[:, 1], strict=True):
            original = msgspec.msgpack.decode(originals.items[span(originals, place)].data, type=Original)
            found.append((position - 0.5, dead_letter(self._config, LABELS, original, _UNMATCHED)))
        for side in filter(faults.__getitem__, SIDES):
            positions = merged.positions(side)
            for at, fault in faults[side].items():
                found.append(
                    (positions[at], dead_letter(self._config, side, self._original(merged.inputs[side], at), fault))
                )
        return [letter for _, letter in sorted(found, key=lambda pair: pair[0])]

    def _original(self, records: Records, at: int) -> Original:
        partition = self._number if records.partitions is None else int(records.partitions[at])
        return Original(records.keys[at].as_py(), records.values[at].as_py(), partition, int(records.offsets[at]))
