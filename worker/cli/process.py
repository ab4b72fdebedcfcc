"""Setting up the process for a command that runs the engine."""

import ctypes
import gc
import os
import platform
import select
import signal
import socket
import sys
import threading
from typing import Any

import structlog
from numba.core import event

STOP_PATIENCE_S = 25
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def start(log_level: str = "info", heap_array_bytes: int = 2 << 20) -> None:
    """Arrays up to `heap_array_bytes` reuse memory, which is quicker than new pages but leaves holes."""
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper(fmt="iso"), renderer],
        wrapper_class=structlog.make_filtering_bound_logger(log_level),
        logger_factory=lambda: structlog.PrintLogger(sys.stderr),
    )
    event.register("numba:compile", _CompileNotice())
    gc.freeze()
    if platform.libc_ver()[0] == "glibc":
        # Left to itself, it learns to put large arrays on the heap, where they leave holes when they are outgrown.
        for parameter, value in ((_M_MMAP_THRESHOLD, heap_array_bytes), (_M_TRIM_THRESHOLD, 16 * heap_array_bytes)):
            ctypes.CDLL(None).mallopt(parameter, value)


def exit_on_sigterm() -> None:
    """For as long as there is nothing to save. A container's first process ignores a signal that has no handler."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))


def stop_on_signals() -> threading.Event:
    """SIGTERM or SIGINT asks for a clean stop. A second one, or a stop that takes too long, ends the process at once.

    A thread hears the signals, since Python's handlers do not run while the main thread waits for a broker.
    """
    stop, (heard, told) = threading.Event(), socket.socketpair()

    def listen() -> None:
        with heard, told:
            heard.recv(1)
            stop.set()
            select.select([heard], [], [], STOP_PATIENCE_S)
            print("prequent: stopped without waiting for Kafka. What was not committed is done again.", file=sys.stderr)
            os._exit(1)

    told.setblocking(False)
    signal.set_wakeup_fd(told.fileno())
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda *_: None)
    threading.Thread(target=listen, daemon=True).start()
    return stop


class _CompileNotice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, _event: Any) -> None:
        if not self.told:
            self.told = True
            structlog.get_logger().info("compiling, which takes a minute or so and happens once")

    def on_end(self, _event: Any) -> None:
        pass
