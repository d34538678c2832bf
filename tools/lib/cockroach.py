"""A proxy that makes a PostgreSQL server pass for CockroachDB, of which none can be installed.

It imitates what CockroachDB's documentation and source say of v26.2 with sql.schema.auto_unlock
turned off. A table's schema_locked is kept as its autovacuum_enabled.
"""

from __future__ import annotations

import contextlib
import re
import socket
import struct
import threading
from collections import deque
from typing import BinaryIO

from .cluster import free_port

VERSION = b"CockroachDB CCL v26.2.0 (imitated by walcap's tests)"
UNSUPPORTED = re.compile(
    rb"session_replication_role|pg_advisory|pg_try_advisory|^COPY |SET CONSTRAINTS|DEFERRABLE"
    rb"|OVERRIDING SYSTEM|CREATE DOMAIN|AS RANGE|enable_seqscan|\bLISTEN\b|\bMERGE\b"
    rb"|^ALTER TABLE \S+ DROP CONSTRAINT \"\w+_pkey\"$"
)
LONGEST_MESSAGE = 16 << 20
# CockroachDB's transactions conflict by key, and a scan would make PostgreSQL's conflict by table.
SETTINGS = b"default_transaction_isolation\0serializable\0enable_seqscan\0off\0jit\0off\0"
NAME = rb'(?:"(?:[^"]|"")+"|\w+)'
TABLE = rb"(%b\.%b)" % (NAME, NAME)
IS_DDL = re.compile(rb"(CREATE|ALTER|DROP) ")
ALTERED = re.compile(rb"(?:^ALTER TABLE|^DROP TABLE|INDEX .* ON|REFERENCES) %b" % TABLE)
DROP_INDEX = re.compile(rb"^DROP INDEX ((%b)\.%b)@" % (NAME, NAME))
COLUMN = re.compile(rb"^ALTER TABLE %b (?:ALTER|DROP) COLUMN (%b)(.*)" % (TABLE, NAME), re.DOTALL)
SPELLINGS = (
    (b"version()", b"'%b'" % VERSION.replace(b"'", b"''")),
    (b"format_type(", b"crdb_internal.format_type("),
    (b"unique_rowid()", b"crdb_internal.unique_rowid()"),
    (b"schema_locked", b"autovacuum_enabled"),
    (b" NOT VISIBLE", b""),
    (b"to_jsonb(a) ->> 'attishidden'", b"attname = 'walcap_rowid'"),
    (b"'pg_attrdef'::regclass", b"0"),  # pg_depend has no rows for defaults
    (b" SET transaction_timeout = 0;", b""),
    (b"; SET sql_safe_updates = off", b""),
)

# For each database that the proxy leads to.
FUNCTIONS = """
CREATE SCHEMA crdb_internal;
GRANT USAGE ON SCHEMA crdb_internal TO PUBLIC;
CREATE FUNCTION crdb_internal.unique_rowid() RETURNS int8 LANGUAGE sql
    AS 'SELECT (random() * 9e18)::int8';
CREATE FUNCTION crdb_internal.format_type(id oid, modifier int) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN typtype = 'e' THEN typname::text
        WHEN modifier < 0 AND typname IN ('bit', '_bit', '_bpchar')
        THEN pg_catalog.format_type(id, NULL) ELSE pg_catalog.format_type(id, modifier) END
    FROM pg_type WHERE oid = id $$;
CREATE FUNCTION crdb_internal.require_unlocked(name text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    IF (SELECT 'autovacuum_enabled=true' = ANY (reloptions) FROM pg_class
            WHERE oid = to_regclass(name)) THEN
        RAISE 'schema changes are disallowed on table % because it is locked', name
        USING ERRCODE = '57000';
    END IF; END $$;
CREATE FUNCTION crdb_internal.require_free(t regclass, c name, drops bool) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE n int2 = (SELECT attnum FROM pg_attribute WHERE attrelid = t AND attname = c); BEGIN
    IF EXISTS (SELECT 1 FROM pg_index WHERE indrelid = t AND n = ANY (indkey)
            AND (indisprimary OR NOT drops))
        OR NOT drops AND EXISTS (SELECT 1 FROM pg_constraint WHERE contype IN ('c', 'f')
            AND conrelid = t AND n = ANY (conkey)) THEN
        RAISE 'column % is part of an index or a constraint', c USING ERRCODE = '0A000';
    END IF; END $$;
"""


def literal(text: bytes) -> bytes:
    return b"'%b'" % text.replace(b"'", b"''")


def with_checks(ddl: bytes) -> bytes:
    """The statement, after those that fail where CockroachDB would refuse it."""
    tables = [] if b"SET (schema_locked" in ddl else ALTERED.findall(ddl)
    if index := DROP_INDEX.match(ddl):
        tables, ddl = [index[1]], b"DROP INDEX %b.%b" % (index[2], ddl[index.end() :])
    checks = [b"require_unlocked(%b)" % literal(table) for table in tables]
    if (column := COLUMN.match(ddl)) and (not column[3] or b" USING " in column[3]):
        name = column[2].strip(b'"').replace(b'""', b'"')
        drops = b"false" if column[3] else b"true"
        checks.append(b"require_free(%b, %b, %b)" % (literal(column[1]), literal(name), drops))
    if ddl.startswith(b"CREATE TABLE"):
        ddl += b" WITH (schema_locked = true)"
    return b"".join(b"SELECT crdb_internal.%b; " % check for check in checks) + ddl


def raising(sqlstate: str, message: str) -> bytes:
    return f"DO $$BEGIN RAISE '{message}' USING ERRCODE = '{sqlstate}'; END$$".encode()


def framed(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


class CockroachProxy:
    """Answers version() as CockroachDB does, runs SERIALIZABLE, and refuses what it is known to.

    The database needs FUNCTIONS. `longest_transaction` is the most bytes that one has been sent.

    Each COMMIT of a transaction takes the next of `failures`: "40001" rolls back, "40003" commits
    though it reports an unknown outcome, "40003-lost" rolls back with that report, and None passes.
    """

    def __init__(self, server_port: int) -> None:
        self.server_port = server_port
        self.port = free_port()
        self.failures: deque[str | None] = deque()
        self.refused: list[bytes] = []
        self.longest_message = LONGEST_MESSAGE
        self.longest_transaction = 0
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _rewrite(self, sql: bytes, in_transaction: bool) -> bytes:
        if UNSUPPORTED.search(sql):
            self.refused.append(sql)
            return raising("0A000", "unimplemented in CockroachDB")
        if sql == b"COMMIT" and self.failures and (failure := self.failures.popleft()):
            end = b"COMMIT; " if failure == "40003" else b"ROLLBACK; "
            return end + raising(failure[:5], "restart transaction")
        if size := re.fullmatch(rb"SET CLUSTER SETTING \S+message_size = '(\d+)MiB'", sql):
            self.longest_message = int(size[1]) << 20
            return b"SELECT"
        if IS_DDL.match(sql):
            sql = b"COMMIT; " * in_transaction + with_checks(sql)
        for theirs, ours in SPELLINGS:
            sql = sql.replace(theirs, ours)
        return sql

    def _relay(self, requests: BinaryIO, server: socket.socket) -> None:
        in_transaction, sent = False, 0
        while kind := requests.read(1):
            body = requests.read(struct.unpack("!I", requests.read(4))[0] - 4)
            sent = (sent + len(body)) * in_transaction
            self.longest_transaction = max(self.longest_transaction, sent)
            if len(body) > self.longest_message:
                error = raising("08P01", "message size bigger than maximum allowed message size")
                if kind == b"Q":
                    body = error + b"\0"
                else:  # an unnamed statement in its place, which fails
                    server.sendall(framed(b"P", b"\0%b\0\0\0" % error))
                    kind, body = b"B", bytes(8)
            elif kind in b"QP":
                start = body.index(0) + 1 if kind == b"P" else 0
                stop = body.index(0, start)
                sql = body[start:stop]
                body = body[:start] + self._rewrite(sql, in_transaction) + body[stop:]
                if sql.startswith(b"BEGIN"):
                    in_transaction = True
                elif sql in (b"COMMIT", b"ROLLBACK") or IS_DDL.match(sql):
                    in_transaction = False
            server.sendall(framed(kind, body))

    def _serve(self, client: socket.socket) -> None:
        with (
            contextlib.suppress(OSError, struct.error),
            client,
            client.makefile("rb") as requests,
            socket.create_connection(("127.0.0.1", self.server_port)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Before the startup packet come requests for encryption, which have 8 bytes.
            while (length := struct.unpack("!I", requests.read(4))[0]) == 8:
                requests.read(4)
                client.sendall(b"N")
            server.sendall(framed(b"", requests.read(length - 4)[:-1] + SETTINGS + b"\0"))
            threading.Thread(target=self._answer, args=(server, client), daemon=True).start()
            try:
                self._relay(requests, server)
            finally:
                server.shutdown(socket.SHUT_RDWR)

    def _answer(self, server: socket.socket, client: socket.socket) -> None:
        welcome = framed(b"R", bytes(4))
        with contextlib.suppress(OSError):
            data = server.recv(65536)
            data = data.replace(welcome, welcome + framed(b"S", b"crdb_version\0%b\0" % VERSION), 1)
            while data:
                client.sendall(data)
                data = server.recv(65536)
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
