"""Ending a process that hangs inside a library."""

import faulthandler
from collections.abc import Iterator
from contextlib import contextmanager

_STANDARD_ERROR = 2


@contextmanager
def exit_unless_done_in(seconds: float) -> Iterator[None]:
    """With the status 1 and each thread's stack. Unlike a Python thread, this works while the library holds the GIL."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=_STANDARD_ERROR)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
