"""A one-node Apache Kafka on loopback, for the tests, the benchmarks and `make broker`."""

import argparse
import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

ADDRESS_VARIABLE = "PREQUENT_TEST_BROKER"
RESTRICTED_USER, RESTRICTED_PASSWORD = "restricted", "loopback-only"
"""On the SASL listeners, with no rights until it is given some. The plain listener allows everything."""

_POM = Path(__file__).with_name("pom.xml")
_JARS = _POM.parent.parent / ".kafka" / hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]
_START_TIMEOUT_S = 120
_LOGINS = "org.apache.kafka.common.security"
_PROTOCOLS = "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"


class LocalKafka:
    def __init__(
        self, directory: Path, port: int | None, settings: Mapping[str, object] | None, identity: Path | None
    ) -> None:
        """With an `identity`, a PEM file of a key and its certificate, it also takes SASL_SSL on `tls_address`."""
        free, self.sasl_address, self.tls_address, controller = (f"127.0.0.1:{each}" for each in _free_ports(4))
        self.address, self.identity = f"127.0.0.1:{port}" if port else free, identity
        self._log, self._properties = directory / "kafka.log", directory / "server.properties"
        self._process: subprocess.Popen[bytes] | None = None
        listeners = f"PLAINTEXT://{self.address},SASL_PLAINTEXT://{self.sasl_address},CONTROLLER://{controller}"
        user = f'user_{RESTRICTED_USER}="{RESTRICTED_PASSWORD}"'
        login = f"{_LOGINS}.plain.PlainLoginModule required {user};"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": (directory / "data").as_posix(),
            "listeners": listeners,
            "listener.security.protocol.map": _PROTOCOLS,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            **(settings or {}),
        }
        if identity:
            properties |= {
                "listeners": f"{listeners},SASL_SSL://{self.tls_address}",
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": identity.as_posix(),
                "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{_LOGINS}.scram.ScramLoginModule required;",
            }
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self._finish(self._java("kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "-c"))

    def start(self) -> None:
        self._process, deadline = self._java("kafka.Kafka"), time.monotonic() + _START_TIMEOUT_S
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200})
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(KafkaException):
                if admin.list_topics(timeout=1).brokers:
                    return
        self.kill()
        sys.exit(f"Kafka did not start:\n{self._log.read_text()[-2000:]}")

    def send_signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _java(self, *arguments: str) -> subprocess.Popen[bytes]:
        options = ["-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        command = [_tool("java"), *options, "-cp", str(_jars() / "*"), *arguments, str(self._properties)]
        with self._log.open("ab") as log:
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _finish(self, process: subprocess.Popen[bytes]) -> None:
        if process.wait():
            sys.exit(f"Kafka, which needs Java 17 or later, cannot run:\n{self._log.read_text()[-2000:]}")


@contextmanager
def local_kafka(
    port: int | None = None, settings: Mapping[str, object] | None = None, identity: Path | None = None
) -> Iterator[LocalKafka]:
    """A running broker, whose data is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="kafka-") as directory:
        broker = LocalKafka(Path(directory), port, settings, identity)
        try:
            broker.start()
            yield broker
        finally:
            broker.kill()


@contextmanager
def any_kafka() -> Iterator[str]:
    """The address of the broker that the environment names, or else of a local one."""
    with ExitStack() as stack:
        yield os.environ.get(ADDRESS_VARIABLE) or stack.enter_context(local_kafka()).address


def _jars() -> Path:
    if not _JARS.exists():
        partial = _JARS.with_suffix(f".{os.getpid()}")
        command = [_tool("mvn"), "-q", "-B", "-f", str(_POM), "dependency:copy-dependencies"]
        if subprocess.run([*command, f"-DoutputDirectory={partial}"], stdin=subprocess.DEVNULL).returncode:
            sys.exit("Maven could not fetch Kafka; its output is above.")
        partial.rename(_JARS)
    return _JARS


def _tool(name: str) -> str:
    return shutil.which(name) or sys.exit(
        f"Kafka needs Java 17 and Maven, and {name} is missing: run `sudo apt-get install default-jre-headless maven` "
        "or `brew install maven`."
    )


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--fetch-only", action="store_true", help="check for Java, fetch the jars and exit")
    arguments = parser.parse_args()
    if arguments.fetch_only:
        _tool("java"), _jars()
        return
    try:
        socket.create_server(("127.0.0.1", arguments.port)).close()
    except OSError as error:
        sys.exit(
            f"Cannot listen on port {arguments.port}: {error.strerror}. Choose another with `make broker PORT=...`."
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), local_kafka(arguments.port) as broker:
        print(f"Kafka is listening on {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
