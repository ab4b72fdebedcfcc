import pytest

from schemas.errors import PrequentError
from worker.health.listener import listen
from worker.health.status import Status, View


class Watched(Status):
    def __init__(self, state):
        self.now = 0
        super().__init__(60, lambda: self.now)
        self.show(View(state))

    def after(self, seconds):
        self.now += seconds
        return self.view().state


@pytest.mark.parametrize("state", ["starting", "compiling"])
def test_a_start_may_take_any_time(state):
    assert Watched(state).after(10_000) == state


def test_a_restore_may_take_any_time_while_the_loop_turns():
    status = Watched("restoring")
    for _ in range(100):
        assert status.after(59) == "restoring"
        status.show(View("restoring"))
    assert status.after(61) == "stuck"


def test_time_without_kafka_does_not_count_towards_being_stuck():
    status = Watched("running")
    status.note_kafka(answers=False)
    assert status.after(10_000) == "waiting"
    status.note_kafka(answers=True)
    assert status.after(59) == "running"
    status.note_kafka(answers=True)
    assert status.after(2) == "stuck"


@pytest.mark.parametrize("address", ["http", "65536", ":9464", "localhost", "::1:80", "-1", "http://localhost:1", "٣"])
def test_an_address_that_is_not_one(address):
    with pytest.raises(PrequentError, match="Give a port or HOST:PORT"):
        listen(address, "group", Status())
