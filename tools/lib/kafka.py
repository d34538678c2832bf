"""A throw-away Apache Kafka broker on loopback: one KRaft node, from Maven Central."""

from __future__ import annotations

import atexit
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .cluster import free_port
from .maven import classpath
from .waiting import wait_until

ARTIFACTS = ("org.apache.kafka:kafka_2.13:4.1.1", "org.slf4j:slf4j-simple:1.7.36")
CLUSTER_ID = "d2FsY2FwLXRlc3RzLTAwMQ"
USER, PASSWORD = "walcap", "open-sesame"

# For tests, which want a broker soon and not a fast one.
QUICK_START = ("-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")

ONE_NODE: dict[str, object] = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "log.cleaner.dedupe.buffer.size": 2 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "broker.heartbeat.interval.ms": 200,
    "broker.session.timeout.ms": 4000,
    "controller.quorum.election.timeout.ms": 100,
}


class Broker:
    """A running broker. Leaving `with`, or Python, removes it.

    `address` takes plain connections. `secure_address` takes TLS under `certificate`, and then SASL
    PLAIN or SCRAM-SHA-256 as USER.
    """

    def __init__(
        self,
        port: int | None = None,
        settings: Mapping[str, object] | None = None,
        java_options: tuple[str, ...] = QUICK_START,
    ) -> None:
        self.java = ["java", *java_options, "-XX:-UsePerfData", "-cp", classpath(*ARTIFACTS)]
        self.directory = Path(tempfile.mkdtemp(prefix="walcap-kafka-"))
        self.log = self.directory / "server.log"
        self.properties = self.directory / "server.properties"
        self.certificate = self.directory / "certificate.pem"
        self.address = f"127.0.0.1:{port or free_port()}"
        self.secure_address = f"127.0.0.1:{free_port()}"
        self.uri = f"kafka://{self.address}"
        self._server: subprocess.Popen[bytes] | None = None
        atexit.register(self.remove)

        chosen = ONE_NODE | self._listeners() | {"log.dirs": self.directory / "data"}
        chosen |= dict(settings or {})
        self.properties.write_text("".join(f"{name}={value}\n" for name, value in chosen.items()))
        storage = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID]
        storage += ["--add-scram", f"SCRAM-SHA-256=[name={USER},password={PASSWORD}]", "-c"]
        subprocess.run([*self.java, *storage, self.properties], check=True, capture_output=True)
        self.start()

    def __enter__(self) -> Broker:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def _listeners(self) -> dict[str, object]:
        keystore = self.directory / "keystore.pem"
        request = ["openssl", "req", "-x509", "-nodes", "-days", "30", "-subj", "/CN=127.0.0.1"]
        request += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        request += ["-addext", "subjectAltName=IP:127.0.0.1"]
        request += ["-keyout", str(keystore), "-out", str(self.certificate)]
        subprocess.run(request, check=True, capture_output=True)
        keystore.write_text(keystore.read_text() + self.certificate.read_text())

        controller = f"127.0.0.1:{free_port()}"
        clients = f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address}"
        login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
        return {
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{clients},CONTROLLER://{controller}",
            "advertised.listeners": clients,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{login} user_{USER}="{PASSWORD}";',
        }

    @property
    def running(self) -> bool:
        return self._server is not None and self._server.poll() is None

    def start(self) -> None:
        """Start, and wait until clients are served."""
        with self.log.open("wb") as log:
            self._server = subprocess.Popen(
                [*self.java, "kafka.Kafka", self.properties],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                start_new_session=True,
            )
        wait_until(self._has_started, "the broker to start", 180)

    def _has_started(self) -> bool:
        log = self.log.read_text(errors="replace")
        if not self.running:
            raise RuntimeError(f"the broker did not start:\n{log[-3000:]}")
        return "Kafka Server started" in log

    def send(self, number: signal.Signals) -> None:
        if self._server:
            self._server.send_signal(number)

    def crash(self) -> None:
        """Kill it, so that the next start recovers."""
        if self._server:
            self._server.kill()
            self._server.wait()

    def remove(self) -> None:
        self.crash()
        shutil.rmtree(self.directory, ignore_errors=True)
        atexit.unregister(self.remove)
