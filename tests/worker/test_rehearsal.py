import subprocess
import sys

UNCOMPILED = """
import sys
from numba.core.dispatcher import Dispatcher
from schemas.config import Config, Features, Labels
from worker.kafka import runtime
from worker.rehearsal import rehearse

for wire in ("avro", "protobuf"):
    inputs = {"features": Features(format="json"), "labels": Labels(format=wire), "registry": {"url": "http://unasked"}}
    rehearse(Config("binary", models={"main": {"learner": "linear"}}, **inputs))
ours = [module for name, module in sys.modules.items() if name.startswith(("worker.", "learners.metrics"))]
kernels = {each for module in ours for each in vars(module).values() if isinstance(each, Dispatcher)}
print(len(kernels) > 10, [each.__name__ for each in kernels if not each.signatures])
"""


def test_no_kernel_is_left_to_compile_while_the_group_waits():
    assert subprocess.run([sys.executable, "-c", UNCOMPILED], capture_output=True, text=True).stdout == "True []\n"
