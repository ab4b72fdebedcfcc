import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from schemas.config import Config
from schemas.errors import PrequentError
from tests.program import wait_until
from worker.kafka import clients
from worker.kafka.redaction import Redaction

SECRET = "hunter2"
UNSIGNED = {
    "security.protocol": "SASL_PLAINTEXT",
    "sasl.mechanism": "OAUTHBEARER",
    "enable.sasl.oauthbearer.unsecure.jwt": True,
}


@pytest.fixture
def connect():
    """To a port of our own that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        servers = {"bootstrap.servers": f"127.0.0.1:{closed.getsockname()[1]}"}
        yield lambda kafka: clients.Clients(Config("binary", kafka=servers | kafka))


@pytest.mark.parametrize(
    "kafka",
    [
        UNSIGNED | {"sasl.oauthbearer.config": f"principal=me token={SECRET} more=1"},
        UNSIGNED | {"sasl.oauthbearer.config": f"principal=me lifeSeconds={SECRET}"},
        {"bootstrap.servers": f"sasl_ssl://me:{SECRET}@127.0.0.1:0"},
        {"security.protocol": "SSL", "ssl.key.pem": SECRET},
        {"sasl.pasword": SECRET},
        {"sasl.password": SECRET, "sasl.oauthbearer.client.secret": SECRET, "ssl.key.password": SECRET},
        {"sasl.oauthbearer.token.endpoint.url": f"https://me:{SECRET}@127.0.0.1:0/token"},
    ],
)
def test_neither_the_log_nor_the_message_quotes_a_secret(connect, monkeypatch, kafka):
    monkeypatch.setattr(clients, "CONNECT_TIMEOUT_S", 0.2)
    with capture_logs() as log, pytest.raises(PrequentError) as raised:
        connect(kafka | {"debug": "all"}).metadata()
    assert SECRET not in f"{raised.value} {log}"


def test_librdkafka_logs_at_its_own_level_but_for_the_other_clients_properties(connect):
    with capture_logs() as log:
        made = connect({"debug": "broker", "session.timeout.ms": 9000})
        made._connected = True  # Until then, failures go into the one message.

        def levels():
            made.admin.poll(0)
            return {(each["facility"], each["log_level"]) for each in log if each["event"] == "librdkafka"}

        wait_until(lambda: {("FAIL", "error"), ("CONNECT", "debug"), ("CONFWARN", "debug")} <= levels(), levels)


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=12))
def test_any_password_is_taken_out_whole(password):
    assert Redaction({"sasl.password": password})(f"bad: {password} (3 ms)") == "bad: [redacted] (3 ms)"
