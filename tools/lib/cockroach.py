"""A proxy that makes a PostgreSQL server pass for CockroachDB, of which none can be installed."""

from __future__ import annotations

import contextlib
import re
import socket
import struct
import threading
from collections import deque

from .cluster import free_port

VERSION = b"CockroachDB CCL v26.2.0 (imitated by walcap's tests)"
UNSUPPORTED = re.compile(
    rb"session_replication_role|pg_advisory|pg_try_advisory|^COPY |SET CONSTRAINTS|DEFERRABLE"
    rb"|OVERRIDING SYSTEM|CREATE DOMAIN|AS RANGE|enable_seqscan|\bLISTEN\b|\bMERGE\b"
)


def raising(sqlstate: str, message: str) -> bytes:
    return f"DO $$BEGIN RAISE '{message}' USING ERRCODE = '{sqlstate}'; END$$".encode()


def framed(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


class CockroachProxy:
    """Answers version() as CockroachDB does, and refuses statements that it is known to lack.

    Each COMMIT of a transaction takes the next of `failures`: "40001" rolls back, "40003" commits
    though it reports an unknown outcome, "40003-lost" rolls back with that report, and None passes.
    """

    def __init__(self, server_port: int) -> None:
        self.server_port = server_port
        self.port = free_port()
        self.failures: deque[str | None] = deque()
        self.refused: list[bytes] = []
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

    def _rewrite(self, sql: bytes) -> bytes:
        if UNSUPPORTED.search(sql):
            self.refused.append(sql)
            return raising("0A000", "unimplemented in CockroachDB")
        if sql == b"COMMIT" and self.failures and (failure := self.failures.popleft()):
            end = b"COMMIT; " if failure == "40003" else b"ROLLBACK; "
            return end + raising(failure[:5], "restart transaction")
        return sql.replace(b"version()", b"'" + VERSION.replace(b"'", b"''") + b"'")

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
            server.sendall(struct.pack("!I", length) + requests.read(length - 4))
            threading.Thread(target=self._answer, args=(server, client), daemon=True).start()
            try:
                while kind := requests.read(1):
                    body = requests.read(struct.unpack("!I", requests.read(4))[0] - 4)
                    if kind in b"QP":
                        start = body.index(0) + 1 if kind == b"P" else 0
                        stop = body.index(0, start)
                        body = body[:start] + self._rewrite(body[start:stop]) + body[stop:]
                    server.sendall(framed(kind, body))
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
