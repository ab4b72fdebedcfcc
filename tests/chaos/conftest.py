from contextlib import ExitStack, closing

import pytest

from deploy.local_kafka import local_kafka
from tests.broker.conftest import QUICK
from tests.chaos.group import Group
from tests.chaos.proxy import Proxy

pytest.register_assert_rewrite("tests.chaos.results")

FRUGAL = {
    "broker.heartbeat.interval.ms": 500,
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 2**21,
    "log.index.size.max.bytes": 2**16,
}


@pytest.fixture(scope="module")
def proxy():
    with closing(Proxy()) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def broker(proxy):
    settings = QUICK | FRUGAL | {"advertised.listeners": f"PLAINTEXT://{proxy.address}"}
    with local_kafka(settings=settings) as broker:
        proxy.target_port = int(broker.address.rpartition(":")[2])
        yield broker


@pytest.fixture
def new_group(broker, proxy, tmp_path):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(closing(Group(proxy.address, tmp_path, **settings)))
    proxy.refusing = proxy.losing_replies = False
