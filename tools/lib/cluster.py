"""A throw-away PostgreSQL server on loopback, of any version."""

from __future__ import annotations

import atexit
import hashlib
import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psycopg2

from .database import Database, Session
from .installs import CACHE, bindir_of, clean_environment, default_version, locked
from .waiting import wait_until

SERVER_USER = "postgres" if os.geteuid() == 0 else None
STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}
HBA = """\
local all all trust
local replication all trust
host all all 127.0.0.1/32 trust
host replication all 127.0.0.1/32 trust
"""
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "wal_level": "logical",
    "max_wal_senders": 10,
    "max_replication_slots": 20,
    "max_prepared_transactions": 20,
    "hot_standby": "on",
    "fsync": "off",
    "shared_buffers": "32MB",
    "wal_writer_delay": "10ms",
    "timezone": "GMT",  # built in: some conda-forge builds have no zone files
}
# The oldest are given up, long after their servers, to stay within the limit of open files.
RESERVATIONS: deque[socket.socket] = deque(maxlen=500)


def parse_lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def format_lsn(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def free_port() -> int:
    """A port below the ephemeral range, so that no client takes it during a restart.

    Its server binds it only later, so it stays reserved against other test processes: by an
    abstract socket of its name, which goes with this process.
    """
    while True:
        port = 10000 + secrets.randbelow(22000)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0walcap-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            reservation.close()
            continue
        RESERVATIONS.append(reservation)
        return port


class Cluster:
    """A running server that trusts loopback. Leaving `with`, or Python, removes it.

    `major` is the version as a number: `cluster.major >= 9.6`. `settings` override
    postgresql.conf, `initdb` holds further options for initdb, and `bindir` names the programs
    of a conda_environment(). Clusters with the same initdb options are copies of one template
    and share a system identifier: for another identifier, pass other options, such as ["-k"].
    `archive` is a tar file with a data directory to start from, named data.
    """

    def __init__(
        self,
        version: str | None = None,
        settings: Mapping[str, object] | None = None,
        *,
        initdb: Sequence[str] = (),
        bindir: Path | None = None,
        primary: Cluster | None = None,
        archive: Path | None = None,
    ) -> None:
        self.version = version or default_version()
        self.major = float(self.version)
        self.bindir = bindir or bindir_of(self.version)
        self.directory = Path(tempfile.mkdtemp(prefix="walcap-pg-"))
        self.data = self.directory / "data"
        self.wal_dir = self.data / ("pg_wal" if self.major >= 10 else "pg_xlog")
        self.log = self.directory / "server.log"
        self.port = free_port()
        self.settings = SETTINGS | dict(settings or {})
        self.sessions: weakref.WeakSet[Session] = weakref.WeakSet()
        self.admin = Database(self, "postgres")
        self._numbers = itertools.count(1)
        self._server: subprocess.Popen[bytes] | None = None
        atexit.register(self.remove)
        self.make_directory("")
        if primary:
            self._copy_primary(primary)
        elif archive:
            with archive.open("rb") as packed:
                subprocess.run(["tar", "-xJ"], stdin=packed, check=True, **self._process_options())
        else:
            self._copy_template(initdb)
        (self.data / "pg_hba.conf").write_text(HBA)
        self.start()

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        self.stop("immediate")
        shutil.rmtree(self.directory, ignore_errors=True)
        atexit.unregister(self.remove)

    # Programs and files

    def _process_options(self) -> dict[str, Any]:
        # A connection that the server makes by default, say for a subscription, leads to itself.
        itself = {"PGHOST": str(self.directory), "PGPORT": str(self.port)}
        return {"user": SERVER_USER, "cwd": self.directory, "env": clean_environment() | itself}

    def program(self, name: str, *arguments: object) -> str:
        """Run one of this version's programs as the server's user, and return its stdout."""
        command = [str(self.bindir / name), *map(str, arguments)]
        result = subprocess.run(
            command, capture_output=True, text=True, check=False, **self._process_options()
        )
        if result.returncode:
            raise RuntimeError(f"{name} failed: {result.stderr}")
        return str(result.stdout)

    def make_directory(self, name: str) -> Path:
        """A directory that the server may write to, for an archive or a tablespace."""
        path = self.directory / name
        path.mkdir(exist_ok=True)
        if SERVER_USER:
            shutil.chown(path, SERVER_USER)
        return path

    def _copy_template(self, options: Sequence[str]) -> None:
        built = (self.bindir / "postgres").stat().st_mtime
        key = hashlib.sha256(repr((self.bindir, built, list(options))).encode()).hexdigest()
        template = CACHE / "templates" / f"{self.version}-{key[:12]}"
        with locked(template):
            if not template.exists():
                fresh = self.directory / "template"
                self.program(
                    "initdb", "-NUpostgres", "-Atrust", "-EUTF8", "--locale=C", *options, fresh
                )
                partial = template.with_name(f"{template.name}.{os.getpid()}")
                subprocess.run(["mv", fresh, partial], check=True)
                partial.rename(template)
        subprocess.run(["cp", "-a", template, self.data], check=True)

    def _copy_primary(self, primary: Cluster) -> None:
        if not (self.bindir / "pg_basebackup").exists():
            self._copy_files(primary)
            return
        source = primary.admin.dsn
        self.program("pg_basebackup", "-d", source, "-D", self.data, "-R", "-cfast", "-Xfetch")

    def _copy_files(self, primary: Cluster) -> None:
        """A base backup through the server's low-level functions."""

        def copy(source: Path, target: Path, *options: str) -> None:
            target.mkdir(0o700)
            # Status 1 is for files that changed or went meanwhile, which recovery makes up for.
            packing = ["tar", "-cC", str(source), *options, "."]
            packed = subprocess.run(packing, capture_output=True, check=False)
            if packed.returncode > 1:
                raise RuntimeError(f"tar failed: {packed.stderr.decode()}")
            subprocess.run(["tar", "-xC", target], input=packed.stdout, check=True)

        left_out = ("pg_wal", "pg_replslot/*", "postmaster.*")
        with primary.admin.connect() as session:
            session.sql("SELECT pg_backup_start('standby', true)")
            copy(primary.data, self.data, *(f"--exclude=./{name}" for name in left_out))
            label = session.value("SELECT labelfile FROM pg_backup_stop(false)")
        # Like pg_basebackup, leave out the segments that the backup does not need.
        first = label.split("(file ")[1][:24]
        last = primary.segment_name(primary.lsn()) if label.count("FROM: primary") else "G"
        spare = (p.name for p in primary.wal_dir.glob("?" * 24) if not first <= p.name < last)
        copy(primary.wal_dir, self.wal_dir, *(f"--exclude={name}*" for name in spare))
        (self.data / "backup_label").write_text(label)
        (self.data / "standby.signal").touch()
        with (self.data / "postgresql.auto.conf").open("a") as settings:
            settings.write(f"primary_conninfo = '{primary.admin.dsn}'\n")
        if SERVER_USER:
            shutil.chown(self.data / "backup_label", SERVER_USER)
            shutil.chown(self.data / "standby.signal", SERVER_USER)

    def _write_settings(self) -> None:
        settings = {"port": self.port, "unix_socket_directories": self.directory} | self.settings
        # Recent minor releases load only the plugins that are listed; older ones lack the setting.
        if "output_plugin_libraries" in (self.data / "postgresql.conf").read_text():
            settings.setdefault("output_plugin_libraries", "pgoutput, test_decoding, wal2json")
        quoted = {name: str(value).replace("'", "''") for name, value in settings.items()}
        lines = (f"{name} = '{value}'\n" for name, value in quoted.items())
        (self.data / "postgresql.conf").write_text("".join(lines))

    # Starting and stopping

    @property
    def running(self) -> bool:
        return self._server is not None and self._server.poll() is None

    def start(self, **settings: object) -> None:
        """Start, with any changed settings, and wait until queries are answered."""
        self.settings |= settings
        self._write_settings()
        with self.log.open("ab") as log:
            self._server = subprocess.Popen(
                [self.bindir / "postgres", "-D", self.data],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._process_options(),
            )
        wait_until(self._answers, "the server to start", 120)

    def _answers(self) -> bool:
        if not self.running:
            raise RuntimeError(f"the server did not start:\n{self.log.read_text()[-2000:]}")
        try:
            Session(f"host={self.directory} port={self.port} user=postgres").close()
        except psycopg2.OperationalError:
            return False
        return True

    def stop(self, mode: str = "fast", timeout: float = 60) -> None:
        """Stop as `pg_ctl stop -m MODE` does; subprocess.TimeoutExpired if that takes too long."""
        if self._server:
            self._server.send_signal(STOP_SIGNALS[mode])
            self._server.wait(timeout)
        for session in self.sessions:
            session.close()

    def crash(self) -> None:
        """Stop without a checkpoint, so that the next start recovers."""
        self.stop("immediate")

    def restart(self, **settings: object) -> None:
        self.stop()
        self.start(**settings)

    def reload(self, **settings: object) -> None:
        """Have the server read changed settings and pg_hba.conf. It does so a moment later."""
        self.settings |= settings
        self._write_settings()
        self.admin.sql("SELECT pg_reload_conf()")

    def standby(self, settings: Mapping[str, object] | None = None) -> Cluster:
        """A hot standby that streams from this server. Use it in `with`."""
        merged = self.settings | dict(settings or {})
        return Cluster(self.version, merged, bindir=self.bindir, primary=self)

    def promote(self) -> None:
        self.program("pg_ctl", "promote", "-W", "-D", self.data)
        wait_until(lambda: not self.admin.value("SELECT pg_is_in_recovery()"), "the promotion")

    def wait_for_replay(self, primary: Cluster) -> None:
        """Wait until this standby has all that the primary has written so far."""
        target = primary.flush()
        wait_until(lambda: self._lsn("pg_last_wal_replay_lsn") >= target, "the standby's replay")

    # Databases, slots and WAL

    def create_database(self, name: str | None = None, options: str = "") -> Database:
        """A new database. Options are those of CREATE DATABASE."""
        name = name or f"db{next(self._numbers)}"
        # As before 15. Copying through the WAL would give each new node that much more to read.
        strategy = "STRATEGY FILE_COPY" if self.major >= 15 and "STRATEGY" not in options else ""
        self.admin.sql(f"CREATE DATABASE {name} TEMPLATE template0 {strategy} {options}")
        return Database(self, name)

    def database(self, name: str) -> Database:
        """A database that exists already, such as a standby's copy of one."""
        return Database(self, name)

    def drop_slots(self) -> None:
        def none_left() -> bool:
            self.admin.sql(
                "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
                " WHERE NOT active"
            )
            return not self.admin.rows("SELECT FROM pg_replication_slots")

        wait_until(none_left, "the slots to be released")

    def restart_lsn(self, slot: str) -> int | None:
        query = "SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = %s"
        text = self.admin.value(query, slot)
        return parse_lsn(text) if text else None

    def function(self, name: str) -> str:
        """This version's name for a WAL function, given the name that it has since 10."""
        if self.major >= 10:
            return name
        return name.replace("_wal", "_xlog").replace("_lsn", "_location")

    def _lsn(self, function: str) -> int:
        return parse_lsn(self.admin.value(f"SELECT {self.function(function)}()"))

    def lsn(self) -> int:
        """The insert position."""
        return self._lsn("pg_current_wal_insert_lsn")

    def flush(self) -> int:
        """Flush all WAL so far, by a commit in the admin database. Returns the write position."""
        self.admin.sql("CREATE TABLE flush(); DROP TABLE flush")
        return self._lsn("pg_current_wal_lsn")

    def switch_wal(self) -> int:
        """Finish the current segment, and return where its last record ends."""
        return self._lsn("pg_switch_wal")

    def segment_name(self, lsn: int) -> str:
        """The name of the file that holds lsn, as pg_walfile_name() gives it."""
        query = f"SELECT {self.function('pg_walfile_name')}(%s)"
        return str(self.admin.value(query, format_lsn(lsn)))
