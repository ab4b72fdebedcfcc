"""The Faust app: an agent that keeps the board, and the views of it, on an event loop in a thread of their own."""

import asyncio
import socket
import threading
import time
from collections.abc import AsyncIterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from typing import Any

import faust
from faust.app import BootStrategy

from schemas.config import Config
from schemas.errors import PrequentError
from worker.monitor.board import Board
from worker.monitor.summary import Summary, summarise
from worker.monitor.tail import Batch, Tail
from worker.monitor.views import add_views, is_loopback


class _FedByTail(BootStrategy):
    enable_kafka = False


class _App(faust.App):
    BootStrategy = _FedByTail

    async def on_first_start(self) -> None:
        """With no tables, it needs no data directory."""


class Monitor:
    def __init__(self, config: Config, host: str, port: int) -> None:
        self._board, self._host, self._port = Board(config), host, _claim(host, port)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._port}/"
        self._started, self._stop = threading.Event(), threading.Event()

    @contextmanager
    def serving(self) -> Iterator["Monitor"]:
        with closing(Tail(self._board.config)) as tail, ThreadPoolExecutor(1) as pool:
            self._run = pool.submit(asyncio.run, self._serve(tail))
            try:
                while not self._started.wait(0.05):
                    self.check()
                yield self
            finally:
                self._stop.set()
                self._run.result()

    def check(self) -> None:
        """Raise whatever has ended the app."""
        if self._run.done():
            self._run.result()

    def summary(self) -> Summary:
        """For other threads. Only the app's own may touch the board."""

        async def on_loop() -> Summary:
            return summarise(self._board, time.time_ns() // 1_000_000)

        self.check()
        answer = asyncio.run_coroutine_threadsafe(on_loop(), self._loop)
        either: list[Future[Any]] = [answer, self._run]
        wait(either, return_when=FIRST_COMPLETED)
        self.check()
        return answer.result()

    async def _serve(self, tail: Tail) -> None:
        self._loop, listening = asyncio.get_running_loop(), asyncio.Event()
        app = _App(f"{self._board.config.name}.monitor", web_bind=self._host, web_port=self._port, web_in_thread=False)
        batches: Any = app.channel(maxsize=2)

        async def keep_board(stream: AsyncIterable[Batch]) -> None:
            listening.set()
            async for batch in stream:
                self._board.take(batch)

        app.agent(batches)(keep_board)
        add_views(app, self._board, is_loopback(self._host))
        app.finalize()
        try:
            await app.start()
            app.flow_control.resume()
            await listening.wait()
            self._started.set()
            while not self._stop.is_set():
                await batches.put(await asyncio.to_thread(tail.poll))
        finally:
            await app.stop()


def _claim(host: str, port: int) -> int:
    """The port, or a free one for 0. Faust would tell neither which one it got nor plainly why it got none."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as server:
            return int(server.getsockname()[1])
    except OSError as error:
        raise PrequentError(
            f"Cannot serve the page on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
