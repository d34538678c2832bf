"""A throw-away MariaDB or MySQL server on loopback."""

from __future__ import annotations

import atexit
import contextlib
import hashlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pymysql

from .cluster import free_port
from .installs import CACHE, clean_environment, conda_program, locked
from .waiting import wait_until

KINDS = ("mariadb", "mysql")
AS_ROOT = ["--user=root"] if os.geteuid() == 0 else []

# What shapes the files of a data directory, and keeps them small.
STORAGE: dict[str, dict[str, object]] = {
    "mariadb": {"innodb_log_file_size": "16M"},
    "mysql": {"innodb_redo_log_capacity": "16M", "innodb_doublewrite": "OFF"},
}
COMMON: dict[str, object] = {
    "bind_address": "127.0.0.1",
    "skip_name_resolve": "ON",
    "server_id": 1,
    "log_bin": "binlog",
    "binlog_format": "ROW",
    "binlog_row_metadata": "FULL",
    "character_set_server": "utf8mb4",
    "default_time_zone": "+00:00",
    "local_infile": "ON",
    "max_allowed_packet": "64M",
    "performance_schema": "OFF",
    "innodb_buffer_pool_size": "32M",
    "innodb_buffer_pool_load_at_startup": "OFF",
    "innodb_use_native_aio": "OFF",
    "innodb_flush_method": "fsync",
    "sync_binlog": 0,
}
VENDOR: dict[str, dict[str, object]] = {
    "mariadb": {"aria_pagecache_buffer_size": "4M", "key_buffer_size": "1M"},
    "mysql": {
        "gtid_mode": "ON",
        "enforce_gtid_consistency": "ON",
        "mysqlx": "OFF",
        "innodb_log_writer_threads": "OFF",  # they spin
    },
}


def as_options(settings: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items() if value is not None]


class MySession:
    """One connection in autocommit mode: say BEGIN to hold a transaction open.

    With raw, every value comes as the bytes that the server sent.
    """

    def __init__(self, port: int, database: str | None, *, raw: bool = False) -> None:
        options: dict[str, Any] = {"use_unicode": False, "conv": {}} if raw else {}
        self.connection = pymysql.connect(
            host="127.0.0.1",
            port=port,
            user="root",
            database=database,
            charset="utf8mb4",
            autocommit=True,
            local_infile=True,
            **options,
        )

    def __enter__(self) -> MySession:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.connection.open:
            self.connection.close()

    def sql(self, *statements: str) -> None:
        """Send each argument, which is one statement, on its own."""
        for statement in statements:
            self.rows(statement)

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Run a query with %s placeholders and return its rows, if any."""
        with self.connection.cursor() as cursor:
            cursor.execute(query, parameters or None)
            return list(cursor.fetchall())

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.rows(query, *parameters)
        return rows[0][0] if rows else None


class MyDatabase:
    """A database, with one session of root's that survives server.restart()."""

    def __init__(self, server: MyServer, name: str) -> None:
        self.server = server
        self.name = name
        self._session: MySession | None = None

    @property
    def uri(self) -> str:
        return self.uri_of("root")

    def uri_of(self, login: str) -> str:
        """For another user, given as NAME or NAME:PASSWORD."""
        return f"mysql://{login}@127.0.0.1:{self.server.port}/{self.name}"

    @property
    def session(self) -> MySession:
        if self._session is None or not self._session.connection.open:
            self._session = self.connect()
        return self._session

    def connect(self, *, raw: bool = False) -> MySession:
        """A further session, which is closed when the server stops."""
        session = MySession(self.server.port, self.name, raw=raw)
        self.server.sessions.add(session)
        return session

    def sql(self, *statements: str) -> None:
        self.session.sql(*statements)

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.session.rows(query, *parameters)

    def value(self, query: str, *parameters: object) -> Any:
        return self.session.value(query, *parameters)

    def drop(self) -> None:
        """Drop the database, whoever is still connected to it."""
        self.session.close()
        admin = self.server.admin
        users = "SELECT id FROM information_schema.processlist WHERE db = %s"
        for (number,) in admin.rows(users, self.name):
            with contextlib.suppress(pymysql.MySQLError):  # it may have left by itself
                admin.sql(f"KILL {number}")
        admin.sql(f"DROP DATABASE `{self.name}`")


class MyServer:
    """A running server whose root has no password. Leaving `with`, or Python, removes it.

    `kind` is "mariadb" (the distribution's) or "mysql" (conda-forge's, so mark the test `conda`).
    It writes the binlog that walcap needs. `settings` override that, and None leaves one out.
    """

    def __init__(self, kind: str = "mariadb", settings: Mapping[str, object] | None = None) -> None:
        self.kind = kind
        self.program = (
            conda_program("mysql", "mysql-server") / "mysqld"
            if kind == "mysql"
            else Path("/usr/sbin/mariadbd")
        )
        self.directory = Path(tempfile.mkdtemp(prefix="walcap-my-"))
        self.data = self.directory / "data"
        self.log = self.directory / "server.log"
        self.port = free_port()
        self.settings = COMMON | STORAGE[kind] | VENDOR[kind] | dict(settings or {})
        self.sessions: weakref.WeakSet[MySession] = weakref.WeakSet()
        self.admin = MyDatabase(self, "mysql")
        self._numbers = itertools.count(1)
        self._server: subprocess.Popen[bytes] | None = None
        atexit.register(self.remove)
        self._copy_template()
        self.start()

    def __enter__(self) -> MyServer:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        self.crash()
        shutil.rmtree(self.directory, ignore_errors=True)
        atexit.unregister(self.remove)

    def _initialize(self, data: Path) -> None:
        if self.kind == "mysql":
            command = [str(self.program), "--no-defaults", "--initialize-insecure"]
        else:
            command = ["mariadb-install-db", "--no-defaults", "--skip-test-db"]
            command += ["--auth-root-authentication-method=normal", "--skip-name-resolve"]
        command += [f"--datadir={data}", *AS_ROOT, *as_options(STORAGE[self.kind])]
        if self.kind == "mysql":
            # Without name lookups, root@localhost means the socket alone.
            script = self.directory / "init.sql"
            script.write_text("RENAME USER root@localhost TO root@'127.0.0.1';\n")
            command.append(f"--init-file={script}")
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise RuntimeError(f"{command[0]} failed: {result.stdout}{result.stderr}")
        (data / "auto.cnf").unlink(missing_ok=True)  # so that each copy has a UUID of its own

    def _copy_template(self) -> None:
        recipe = (self.program, self.program.stat().st_mtime, STORAGE[self.kind])
        key = hashlib.sha256(repr(recipe).encode()).hexdigest()
        template = CACHE / "templates" / f"{self.kind}-{key[:12]}"
        with locked(template):
            if not template.exists():
                fresh = self.directory / "template"
                self._initialize(fresh)
                partial = template.with_name(f"{template.name}.{os.getpid()}")
                subprocess.run(["mv", fresh, partial], check=True)
                partial.rename(template)
        subprocess.run(["cp", "-a", template, self.data], check=True)

    # Starting and stopping

    @property
    def running(self) -> bool:
        return self._server is not None and self._server.poll() is None

    def start(self, **settings: object) -> None:
        """Start, with any changed settings, and wait until queries are answered."""
        self.settings |= settings
        places = {
            "datadir": self.data,
            "tmpdir": self.directory,
            "socket": self.directory / "socket",
            "port": self.port,
        }
        with self.log.open("ab") as log:
            self._server = subprocess.Popen(
                [self.program, "--no-defaults", *AS_ROOT, *as_options(places | self.settings)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env=clean_environment(),
                start_new_session=True,
            )
        wait_until(self._answers, "the server to start", 120)

    def _answers(self) -> bool:
        if not self.running:
            raise RuntimeError(f"the server did not start:\n{self.log.read_text()[-2000:]}")
        try:
            MySession(self.port, None).close()
        except pymysql.OperationalError:
            return False
        return True

    def _end(self, how: signal.Signals) -> None:
        if self._server:
            self._server.send_signal(how)
            self._server.wait(120)
        for session in self.sessions:
            session.close()

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def crash(self) -> None:
        """Kill it, so that the next start recovers."""
        self._end(signal.SIGKILL)

    def restart(self, **settings: object) -> None:
        self.stop()
        self.start(**settings)

    # Databases and the binlog

    def create_database(self, name: str | None = None, options: str = "") -> MyDatabase:
        """A new database. Options are those of CREATE DATABASE."""
        name = name or f"db{next(self._numbers)}"
        self.admin.sql(f"CREATE DATABASE `{name}` {options}")
        return MyDatabase(self, name)

    def gtid_set(self) -> str:
        """All that has been committed so far."""
        name = "gtid_executed" if self.kind == "mysql" else "gtid_binlog_pos"
        return str(self.admin.value(f"SELECT @@GLOBAL.{name}")).replace("\n", "")

    def binlogs(self) -> list[Path]:
        """The files of the binlog, oldest first."""
        return [self.data / row[0] for row in self.admin.rows("SHOW BINARY LOGS")]
