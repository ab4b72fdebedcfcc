"""Setting up the process for a command that runs the engine."""

import ctypes
import gc
import platform
import signal
import sys
import threading
from typing import Any

import structlog
from numba.core import event

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def start(log_level: str = "info") -> None:
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper(fmt="iso"), renderer],
        wrapper_class=structlog.make_filtering_bound_logger(log_level),
        logger_factory=lambda: structlog.PrintLogger(sys.stderr),
    )
    event.register("numba:compile", _CompileNotice())
    # Batches allocate many short-lived objects with no cycles, and collecting after every 700 would walk them often.
    gc.freeze()
    gc.set_threshold(500_000, 10, 10)
    if platform.libc_ver()[0] == "glibc":
        # Left to itself, it learns to put large arrays on the heap, where they leave holes when they are outgrown.
        for parameter, value in ((_M_MMAP_THRESHOLD, 2 << 20), (_M_TRIM_THRESHOLD, 32 << 20)):
            ctypes.CDLL(None).mallopt(parameter, value)


def stop_on_signals() -> threading.Event:
    """The first SIGTERM or SIGINT asks for a clean stop. A second one ends the process at once."""
    stop, signals = threading.Event(), (signal.SIGTERM, signal.SIGINT)

    def on_signal(*_: object) -> None:
        stop.set()
        for each in signals:
            signal.signal(each, signal.SIG_DFL)

    for each in signals:
        signal.signal(each, on_signal)
    return stop


class _CompileNotice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, _event: Any) -> None:
        if not self.told:
            self.told = True
            structlog.get_logger().info("compiling, which takes up to a minute and happens once")

    def on_end(self, _event: Any) -> None:
        pass
