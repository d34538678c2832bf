"""The real Debezium, as its embedded engine: the judge of --format debezium, and a peer."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .database import Database
from .installs import ROOT
from .maven import classpath

VERSION = "3.6.1.Final"
ARTIFACTS = [f"io.debezium:debezium-{x}:{VERSION}" for x in ("embedded", "connector-postgres")]
OWN_CLOCK = re.compile(rb'("op":"\w"),"ts_ms":\d+(,"ts_us":\d+,"ts_ns":\d+)?')


def without_clock(lines: bytes) -> bytes:
    """Without the time at which each event was made."""
    return OWN_CLOCK.sub(rb"\1", lines)


class Debezium:
    """Writes walcap's lines to `output`. Its files are in `directory`, which must exist."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.classpath = f"{classpath(*ARTIFACTS)}:{directory}"
        source = ROOT / "tools/debezium/Capture.java"
        subprocess.run(["javac", "-cp", self.classpath, "-d", directory, source], check=True)

    def command(
        self,
        db: Database,
        output: Path,
        end: int | str,
        properties: Mapping[str, object],
        *java_options: str,
    ) -> list[str]:
        """Runs until `end`: a number of events, or the topic of the last one."""
        settings = {
            "name": "peer",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            "header.converter.schemas.enable": "false",  # as Kafka Connect writes headers
            "plugin.name": "pgoutput",
            "publication.autocreate.mode": "disabled",
            "database.hostname": "127.0.0.1",
            "database.port": db.cluster.port,
            "database.user": "postgres",
            "database.dbname": db.name,
            "topic.prefix": "walcap",
            **properties,
        }
        path = self.directory / f"{output.name}.properties"
        text = "".join(f"{name}={value}\n" for name, value in settings.items())
        path.write_text(text.replace("\\", "\\\\"))
        java = ["java", "-Duser.timezone=UTC", *java_options, "-cp", self.classpath]
        return [*java, "Capture", str(path), str(output), str(end)]
