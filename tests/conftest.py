import pytest
from hypothesis import settings

from tests.registry import Registry

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def registry():
    with Registry() as running:
        yield running
