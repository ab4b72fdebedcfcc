import os

import pytest
from hypothesis import settings

from tests.registry import Registry

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Child processes inherit these. Idle BLAS threads spin, and no broker lives long enough to repay Java's optimiser.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


@pytest.fixture
def registry():
    with Registry() as running:
        yield running
