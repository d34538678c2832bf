"""Running SQL in one database of a throw-away cluster."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psycopg2

from .installs import bindir_of, clean_environment, default_version

if TYPE_CHECKING:
    from .cluster import Cluster

# A pg_lsn comes as walcap spells positions, without the leading zeros that 19 gives it.
LSN = psycopg2.extensions.new_type(
    (3220,), "PG_LSN", lambda text, _: text and re.sub(r"/0+(?=.)", "/", text)
)


class Session:
    """One connection in autocommit mode: say BEGIN to hold a transaction open."""

    def __init__(self, dsn: str) -> None:
        self.connection = psycopg2.connect(dsn, client_encoding="UTF8")
        self.connection.autocommit = True
        psycopg2.extensions.register_type(LSN, self.connection)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    @property
    def pid(self) -> int:
        return int(self.connection.get_backend_pid())

    def sql(self, *statements: str) -> None:
        """Send each argument on its own. Several statements in one make one transaction."""
        for statement in statements:
            self.rows(statement)

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Run a query with %s placeholders and return its rows, if any."""
        with self.connection.cursor() as cursor:
            cursor.execute(query, parameters or None)
            return list(cursor.fetchall()) if cursor.description is not None else []

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.rows(query, *parameters)
        return rows[0][0] if rows else None


class Database:
    """A database, with one superuser session of its own that survives cluster.restart()."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster = cluster
        self.name = name
        self._session: Session | None = None

    @property
    def dsn(self) -> str:
        return f"host=127.0.0.1 port={self.cluster.port} user=postgres dbname={self.name}"

    @property
    def environment(self) -> dict[str, str]:
        """The libpq variables that lead here."""
        port = str(self.cluster.port)
        return dict(PGHOST="127.0.0.1", PGPORT=port, PGUSER="postgres", PGDATABASE=self.name)

    @property
    def session(self) -> Session:
        if self._session is None or self._session.connection.closed:
            self._session = self.connect()
        return self._session

    def connect(self) -> Session:
        """A further session, which is closed when the cluster stops."""
        session = Session(self.dsn)
        self.cluster.sessions.add(session)
        return session

    def sql(self, *statements: str) -> None:
        self.session.sql(*statements)

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.session.rows(query, *parameters)

    def value(self, query: str, *parameters: object) -> Any:
        return self.session.value(query, *parameters)

    def script(self, script: str | Path, *, strict: bool = True, timeout: float = 120) -> None:
        """Run text or a file through psql, each statement on its own. Strict stops at an error."""
        psql = bindir_of(default_version()) / "psql"
        result = subprocess.run(
            [str(psql), "-Xq", f"-vON_ERROR_STOP={int(strict)}"],
            input=script.read_bytes() if isinstance(script, Path) else script.encode(),
            env=clean_environment() | self.environment | {"PGCLIENTENCODING": "UTF8"},
            cwd=self.cluster.directory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            timeout=timeout,
            check=False,
        )
        if strict and result.returncode:
            raise RuntimeError(result.stderr.decode(errors="replace"))

    def drop(self) -> None:
        """Drop the database, whatever still holds on to it."""
        for (gid,) in self.rows("SELECT gid FROM pg_prepared_xacts WHERE database = %s", self.name):
            self.rows("ROLLBACK PREPARED %s", gid)
        self.session.close()
        admin = self.cluster.admin
        admin.rows(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", self.name
        )
        admin.sql(f"DROP DATABASE {self.name}")
