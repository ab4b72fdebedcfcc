"""How long the sampled labels took, against how long a row lives."""

from collections.abc import Iterator

import numpy as np

from schemas.config import Config, Input
from schemas.durations import rough_duration
from worker.check.findings import Finding
from worker.engine.blobs import blobs
from worker.engine.decoding import IdDecoder
from worker.kafka.sampling import Sample


def check_delays(config: Config, events: Sample, labels: Sample) -> Iterator[Finding]:
    """Silent where no sampled label has its event in the sample."""
    happened, arrived = _first_times(events, config.features, config), _first_times(labels, config.labels, config)
    delays = np.array([time - happened[each] for each, time in arrived.items() if each in happened])
    if not len(delays):
        return
    life_ms, longest = config.join.life_ms, rough_duration(max(delays.max(), 0))
    if late := np.count_nonzero(delays > life_ms):
        yield Finding(
            "warning",
            f"{late:,} of {len(delays):,} came after their row had expired, the slowest after {longest}, and would be "
            "dead letters. Raise join.timeout or join.grace.",
        )
    if early := np.count_nonzero(delays < -life_ms):
        yield Finding(
            "warning",
            f"{early:,} of {len(delays):,} are stamped up to {rough_duration(-delays.min())} before their events, and "
            "would expire waiting for them. Correct the producers' timestamps, or raise join.timeout or join.grace.",
        )
    if not late and not early:
        yield Finding("ok", f"They came in time, the slowest after {longest}.")


def _first_times(records: Sample, mapping: Input, config: Config) -> dict[bytes, int]:
    decode, first = IdDecoder(mapping, config.registry), dict[bytes, int]()
    for keys, values, times in records.values():
        for each, time in zip(decode(blobs(keys), blobs(values)).to_pylist(), times, strict=True):
            if each and time >= 0:
                first[each] = min(time, first.get(each, time))
    return first
