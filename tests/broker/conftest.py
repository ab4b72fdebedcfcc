import os
import uuid

import pytest

from deploy.local_kafka import ADDRESS_VARIABLE, local_kafka
from tests.broker.certificates import self_signed
from tests.broker.deployment import Deployment

QUICK = {
    "group.min.session.timeout.ms": 1000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 250,
    "log.cleaner.backoff.ms": 250,
}


@pytest.fixture(scope="session")
def own_kafka(tmp_path_factory):
    """For the tests that stop the broker or need its access control, whatever the environment names."""
    # A broker that is fenced after SIGSTOP can strand the tests' own clients.
    settings = QUICK | {"broker.session.timeout.ms": 600_000}
    with local_kafka(settings=settings, identity=self_signed(tmp_path_factory.mktemp("tls") / "broker.pem")) as broker:
        yield broker


@pytest.fixture(scope="session")
def address(request):
    return os.environ.get(ADDRESS_VARIABLE) or request.getfixturevalue("own_kafka").address


@pytest.fixture
def deploy(address, tmp_path):
    """Makes deployments with names of their own, and ends their workers afterwards."""
    made = []

    def make(partitions=1, on=address, **settings):
        made.append(Deployment(on, f"test-{uuid.uuid4().hex[:10]}", tmp_path, partitions, settings))
        return made[-1]

    yield make
    for deployment in made:
        deployment.close()
