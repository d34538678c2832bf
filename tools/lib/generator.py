"""A seeded workload of concurrent transactions that mix DML and DDL.

One thread drives all connections, so a seed gives the same interleaving each time. A statement
that would wait for a lock fails at once instead, as do those that no longer make sense; the
transaction then rolls back, wholly or to a savepoint.
"""

from __future__ import annotations

import itertools
import random
import re
from dataclasses import dataclass, field

import psycopg2

from .database import Database, Session
from .statements import Statements

CONNECTIONS = 4
# Schemas, types and labels are named NAME_vN, and a rename raises N.
VERSIONED_NAME = re.compile(rb"\b([a-z]+\d+)_v(\d+)\b")
# A syntax error or an internal error is a fault of the generator or of the server.
UNEXPECTED_ERRORS = ("42601", "XX", "08", "57")


@dataclass
class Rename:
    """A committed rename of a schema, type or label. Later commits end after lsn."""

    name: bytes
    version: int
    lsn: int


@dataclass
class Client:
    session: Session
    statements: Statements
    open: bool = False
    savepoints: list[str] = field(default_factory=list)


class Generator:
    """Call step() repeatedly, then finish(). `trace` holds what ran, for a failure's report."""

    def __init__(self, database: Database, seed: int, kind: type[Statements] = Statements) -> None:
        self.database = database
        self.kind = kind
        self.random = random.Random(seed)
        # The plugin is not consistent with itself where a transaction overlaps a rename.
        self.renames_overlap = seed % 2 == 1
        self.renames: list[Rename] = []
        self.prepared: list[str] = []
        self.trace: list[str] = []
        self.numbers = itertools.count(1)
        self.clients = [self._connect() for _ in range(CONNECTIONS + 1)]
        # It is never in a transaction, so can always run what must not be in one.
        self.idle = self.clients.pop()

    def _connect(self) -> Client:
        session = self.database.connect()
        session.sql("SET lock_timeout = '1ms'", "SET client_min_messages = error")
        major = self.database.cluster.major
        return Client(session, self.kind(session, major, self.random, self.numbers))

    def create_objects(self) -> None:
        for statement in self.idle.statements.first_objects():
            self._attempt(self.idle, statement)

    def step(self) -> None:
        client = self.random.choice(self.clients)
        actions = {
            self._change_rows: 50,
            self._change_schema: 16,
            self._end if client.open else self._begin: 14 if client.open else 30,
            self._savepoint: 10 * client.open,
            self._end_prepared: 8 * bool(self.prepared),
            self._maintain: 4,
            self._rename: 2 * self.kind.versions_names,
        }
        self.random.choices(list(actions), list(actions.values()))[0](client)

    def finish(self) -> None:
        """End every transaction."""
        for client in self.clients:
            if client.open:
                self._end(client)
        while self.prepared:
            self._end_prepared(self.idle)

    def commit_rows(self) -> None:
        """Try one change of rows, outside any transaction."""
        self._change_rows(self.idle)

    def commit_ddl(self) -> bool:
        """Commit one piece of DDL, unless all tries fail."""
        tries = (self.idle.statements.ddl() for _ in range(30))
        return any(statement and self._run(self.idle, statement) for statement in tries)

    def unblock_readers(self) -> None:
        """End the transactions whose locks would keep a reader waiting. The others stay open."""
        query = """SELECT DISTINCT pid FROM pg_locks WHERE mode = 'AccessExclusiveLock'
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
        holders = {pid for (pid,) in self.idle.session.rows(query)}
        for client in self.clients:
            if client.session.pid in holders:
                self._end(client)
        while self.prepared and (None,) in self.idle.session.rows(query):
            self._end_prepared(self.idle)

    def version_at(self, name: bytes, lsn: int) -> int:
        """The version of a name that held for the commit that ends at lsn."""
        return max((r.version for r in self.renames if r.name == name and r.lsn < lsn), default=0)

    def _run(self, client: Client, statement: str) -> bool:
        line = f"[{client.session.pid}] {statement};"
        try:
            client.session.sql(statement)
        except psycopg2.Error as error:
            self.trace.append(f"{line} -- failed: {str(error).splitlines()[0]}")
            if not error.pgcode or error.pgcode.startswith(UNEXPECTED_ERRORS):
                raise
            return False
        self.trace.append(line)
        return True

    def _attempt(self, client: Client, statement: str) -> None:
        if not statement:
            return
        # Without a savepoint, few transactions would live long among so many conflicts.
        if client.open and not client.savepoints and self.random.random() < 0.3:
            self._push_savepoint(client)
        if self._run(client, statement) or not client.open:
            return
        if client.savepoints:
            self._run(client, f"ROLLBACK TO {client.savepoints[-1]}")
        else:
            self._close(client, "ROLLBACK")

    def _change_rows(self, client: Client) -> None:
        self._attempt(client, client.statements.dml())

    def _change_schema(self, client: Client) -> None:
        for _ in range(self.random.choice([1, 1, 2, 3])):
            self._attempt(client, client.statements.ddl())
        if self.random.random() < 0.5:
            self._change_rows(client)

    def _maintain(self, _: Client) -> None:
        self._attempt(self.idle, self.idle.statements.maintenance())

    def _rename(self, _: Client) -> None:
        if not self.renames_overlap:
            self.finish()
        old, template = self.idle.statements.rename()
        name, version = old.rsplit("_v", 1)
        if self._run(self.idle, template.format(new=f"{name}_v{int(version) + 1}")):
            self.renames.append(
                Rename(name.encode(), int(version) + 1, self.database.cluster.lsn())
            )

    def _begin(self, client: Client) -> None:
        client.open = self._run(client, "BEGIN")

    def _close(self, client: Client, statement: str) -> bool:
        client.open, client.savepoints = False, []
        return self._run(client, statement)

    def _end(self, client: Client) -> None:
        ending = self.random.choices(["COMMIT", "ROLLBACK", "PREPARE"], [7, 1, 2])[0]
        if ending != "PREPARE":
            self._close(client, ending)
        elif self._close(client, f"PREPARE TRANSACTION '{(gid := f'g{next(self.numbers)}')}'"):
            self.prepared.append(gid)

    def _end_prepared(self, _: Client) -> None:
        gid = self.prepared.pop(self.random.randrange(len(self.prepared)))
        ending = self.random.choices(["COMMIT", "ROLLBACK"], [3, 1])[0]
        self._run(self.idle, f"{ending} PREPARED '{gid}'")

    def _push_savepoint(self, client: Client) -> None:
        client.savepoints.append(f"p{next(self.numbers)}")
        self._run(client, f"SAVEPOINT {client.savepoints[-1]}")

    def _savepoint(self, client: Client) -> None:
        if not client.savepoints or self.random.random() < 0.5:
            self._push_savepoint(client)
            return
        depth = self.random.randrange(len(client.savepoints))
        name = client.savepoints[depth]
        release = self.random.random() < 0.6
        self._run(client, f"RELEASE {name}" if release else f"ROLLBACK TO {name}")
        del client.savepoints[depth if release else depth + 1 :]
