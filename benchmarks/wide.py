"""CPU microseconds an event on every path, beside what the path's bytes and its learners' arithmetic explain."""

import argparse
import io
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path

import msgspec
import pyarrow
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks import inputs
from benchmarks.cases import CASES, Case, Data
from benchmarks.contestants import CONTESTANTS
from benchmarks.figures import Figures, spread
from benchmarks.job import TIMEOUT, Child, Job, new_job
from benchmarks.learners.streams import compiled_model, prepare
from deploy.local_kafka import any_kafka
from worker import cli
from worker.cli import process

_READERS = {".csv": pyarrow.csv.read_csv, ".jsonl": pyarrow.json.read_json, ".parquet": pyarrow.parquet.read_table}
_FIRST_ROWS = 50
"""A model grows to its shape on these, which is not arithmetic."""


class Bench:
    """Rows with the same data share its topics and files. Costs are CPU seconds an event."""

    def __init__(self, address: str, stack: ExitStack, budget_s: float) -> None:
        self._address, self._stack, self._budget_s = address, stack, budget_s
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._topics, self._file = cache(self._fill), cache(self._write)

    def measure(self, case: Case) -> tuple[int, float, float, float]:
        """The events done, their cost, and the costs of their bytes and of the arithmetic."""
        data = case.data
        if case.command == "run":
            events, cost = self._run(case)
            return events, cost, self._client(data), _arithmetic(case, events)
        self._play(case._replace(data=data._replace(events=2000)))  # Imports, and loads the kernels.
        cost, path = self._play(case), self._file(data, case.suffix)
        reading = _cpu_s(partial(_READERS[case.suffix], path)) / data.events
        if case.command == "feed":
            return data.events, cost, reading + self._client(data), 0
        return data.events, cost, reading, _arithmetic(case, data.events)

    def _run(self, case: Case) -> tuple[int, float]:
        job, (learner, *challengers) = self._topics(case.data), case.learners
        settings = TIMEOUT + case.settings + "".join(f'models.{name}.learner = "{name}"\n' for name in challengers)
        if case.data.label_every > 1:
            settings += "join.default_label = false\n"
        if not case.repartition:
            job.deploy(settings, learner)
            budget_s = math.inf if case.learners == Case().learners else self._budget_s
            return _cost(job, job.start(), lambda: int(job.offsets()[0].sum()), case.data.events, budget_s)
        # The router runs ahead of the work, so progress is read from the metrics, and to the end.
        job.deploy(settings + 'join.repartition = true\nmetrics.interval = "1s"', learner)
        return _cost(job, job.start(), partial(job.reported(), "labelled"), case.data.events)

    def _client(self, data: Data) -> float:
        (job := self._topics(data)).deploy()
        records = data.events + math.ceil(data.events / data.label_every)
        return _cost(job, job.start(CONTESTANTS["client"]), job.committed, records)[1] * records / data.events

    def _play(self, case: Case) -> float:
        """In this process, so that starting the program does not count."""
        data = case.data
        arguments = [case.command, str(self._file(data, case.suffix)), "--delay", str(inputs.DELAY_ROWS)]
        with ExitStack() as stack, redirect_stdout(io.StringIO()):
            if case.command == "feed":
                arguments.append(str(stack.enter_context(new_job(self._address, data.partitions)).path))
            else:
                arguments += ["--learner", case.learners[0]]
            cpu_s = _cpu_s(partial(cli.prequent.main, arguments, standalone_mode=False))
            process.start("warning")
        return cpu_s / data.events

    def _fill(self, data: Data) -> Job:
        job = self._stack.enter_context(new_job(self._address, data.partitions, data.wire, data.task))
        job.fill(data.timeline(), data.events)
        return job

    def _write(self, data: Data, suffix: str) -> Path:
        path, stream = self._folder / f"{data.events}-{data.partitions}{suffix}", data.stream()
        columns = {f"feature_{at}": column for at, column in enumerate(stream.values.T)}
        table = pyarrow.table(columns | {"label": stream.labels.astype(int)})
        if suffix == ".jsonl":
            path.write_bytes(msgspec.json.Encoder().encode_lines(table.to_pylist()))
        else:
            (pyarrow.csv.write_csv if suffix == ".csv" else pyarrow.parquet.write_table)(table, path)
        return path


def _cost(
    job: Job, child: Child, progress: Callable[[], int], total: int, budget_s: float = math.inf
) -> tuple[int, float]:
    """From joining the group, so that a small input shows its fixed costs."""
    (first, *_, last), _ = child.work(progress, total, budget_s)
    job.retire()
    return last.done, (last.cpu_s - first.cpu_s) / last.done


def _arithmetic(case: Case, events: int) -> float:
    """A model's cost grows with what it has learned, so it gets as many rows as one partition's had."""
    rows, cpu_s = max(events // case.data.partitions, 2 * _FIRST_ROWS), 0.0
    stream = case.data._replace(events=rows).stream()
    for learner in case.learners:
        model = compiled_model({"learner": learner}, stream.task)
        prepare(model, stream.take(slice(_FIRST_ROWS)))()
        cpu_s += _cpu_s(prepare(model, stream.take(slice(_FIRST_ROWS, None))))
    return cpu_s / (rows - _FIRST_ROWS)


def _cpu_s(run: Callable[[], object]) -> float:
    before = time.process_time()
    run()
    return time.process_time() - before


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__, epilog=" ".join(CASES))
    parser.add_argument("rows", nargs="*", default=["*"], help="names from below, or patterns such as 'learner-*'")
    parser.add_argument("--budget", type=float, default=4, help="seconds after which a slow learner is stopped")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of events")
    options = parser.parse_args()
    if unknown := [pattern for pattern in options.rows if not any(fnmatch(name, pattern) for name in CASES)]:
        parser.error(f"no row is called {unknown[0]}; --help lists them")
    process.start("warning")
    figures, costs = Figures("CPU µs an event", "events", "cost", "bytes", "arithmetic", "ratio"), {}
    with any_kafka() as address, ExitStack() as stack:
        bench = Bench(address, stack, options.budget)
        for name, case in CASES.items():
            if any(fnmatch(name, pattern) for pattern in options.rows):
                data = case.data._replace(events=math.ceil(case.data.events * options.scale))
                rounds = [bench.measure(case._replace(data=data)) for _ in range(options.rounds)]
                events, costs[name], *explained = map(statistics.median, zip(*rounds, strict=True))
                cells = (f"{1e6 * each:,.2f}" for each in (costs[name], *explained))
                ratios = [cost / (moving + arithmetic) for _, cost, moving, arithmetic in rounds]
                figures.row(name, f"{events:,.0f}", *cells, spread(ratios, ".1f"))
    if costs.keys() >= {"partitions-1", "partitions-64"}:
        print(f"\n64 partitions cost {costs['partitions-64'] / costs['partitions-1']:.2f} times what 1 does.")


if __name__ == "__main__":
    main()
