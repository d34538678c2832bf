"""A throw-away PgBouncer on loopback, before every database of one cluster."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping

import psycopg2

from .cluster import SERVER_USER, Cluster, free_port
from .database import Database, Session
from .waiting import wait_until


class PgBouncer:
    """Has PgBouncer's defaults, but for its address, trust and `settings`. Use it in `with`."""

    def __init__(self, cluster: Cluster, settings: Mapping[str, object] | None = None) -> None:
        self.port = free_port()
        self.directory = cluster.make_directory(f"pgbouncer-{self.port}")
        self.log = self.directory / "log"
        self._config = self.directory / "pgbouncer.ini"
        self._server = f"host=127.0.0.1 port={cluster.port}"
        self._databases = {"*": self._server}
        (self.directory / "users").write_text('"postgres" ""\n')
        self._settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "trust",
            "auth_file": self.directory / "users",
            "admin_users": "postgres",
            **(settings or {}),
        }
        self._write_config()
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                ["/usr/sbin/pgbouncer", self._config], stdout=log, stderr=log, user=SERVER_USER
            )
        wait_until(self._answers, "PgBouncer to start")

    def __enter__(self) -> PgBouncer:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def _write_config(self) -> None:
        sections: dict[str, Mapping[str, object]]
        sections = {"databases": self._databases, "pgbouncer": self._settings}
        with self._config.open("w") as file:
            for name, entries in sections.items():
                file.write(f"[{name}]\n")
                file.writelines(f"{key} = {value}\n" for key, value in entries.items())

    def _answers(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"PgBouncer did not start:\n{self.log.read_text()}")
        try:
            Session(self.uri("pgbouncer")).close()
        except psycopg2.OperationalError:
            return False
        return True

    def uri(self, database: Database | str) -> str:
        name = database if isinstance(database, str) else database.name
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def add_database(self, name: str, database: Database, options: str) -> str:
        """Adds an entry to [databases], and returns its URI."""
        self._databases[name] = f"{self._server} dbname={database.name} {options}"
        self._write_config()
        with Session(self.uri("pgbouncer")) as console:
            console.sql("RELOAD")
        return self.uri(name)
