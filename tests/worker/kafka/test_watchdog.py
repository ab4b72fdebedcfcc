import subprocess
import sys

from tests.program import PATIENCE_S

HANGING = """
import ctypes, time
from worker.kafka.watchdog import exit_unless_done_in

with exit_unless_done_in(1):
    pass
time.sleep(1.2)
print("outlived the first", flush=True)
with exit_unless_done_in(0.1):
    ctypes.PyDLL(None).pause()
"""


def test_a_call_that_hangs_with_the_gil_ends_the_process_and_one_that_returns_does_not():
    ended = subprocess.run([sys.executable, "-c", HANGING], capture_output=True, text=True, timeout=PATIENCE_S)
    assert (ended.returncode, ended.stdout) == (1, "outlived the first\n")
    assert "line 10" in ended.stderr
