"""A stand-in for CockroachDB's changefeeds, which keeps their documented promises and no more.

Each row comes at least once. Its first delivery comes after that of its key's earlier versions,
but in any order with other keys. Repeats come at any time, even after their time was resolved.
After a resolved timestamp no new row comes with that timestamp or an earlier one.
"""

from __future__ import annotations

import http.client
import json
import random
import ssl
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

# Transfers keep the sum of the balances, so a reader can tell a part of a transaction.
SCHEMA = (
    "CREATE TABLE account (id bigint PRIMARY KEY, balance bigint NOT NULL, owner varchar(200))",
    "CREATE TABLE note (body text, n integer, shelf varchar(20), PRIMARY KEY (shelf, n))",
)
COLUMNS = {"account": ("id", "balance", "owner"), "note": ("body", "n", "shelf")}
OPENING_BALANCE = 1000
WORDS = ("plain", "it's", 'say "so"', "back\\slash", "two\nlines", "żółć 🐘", "", None)
START_NANOS = 1_700_000_000 * 10**9

Stamp = tuple[int, int]
Key = tuple[Any, ...]


def stamp_text(stamp: Stamp) -> str:
    return f"{stamp[0]}.{stamp[1]:010}"


def file_name(stamp: Stamp, table: str | None, number: int = 0, layout: str = "daily") -> str:
    """Of a file of that table's rows, or with None of a marker."""
    moment = time.gmtime(stamp[0] // 10**9)
    folder = {"daily": "%Y-%m-%d/", "hourly": "%Y-%m-%d/%H/", "flat": ""}[layout]
    start = time.strftime(f"{folder}%Y%m%d%H%M%S", moment) + f"{stamp[0] % 10**9:09}{stamp[1]:010}"
    if table is None:
        return f"{start}.RESOLVED"
    return f"{start}-56087568dba1e6b8-1-72-{number:08x}-{table}-1.ndjson"


def encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


@dataclass(frozen=True)
class Row:
    stamp: Stamp
    table: str
    key: Key
    after: Mapping[str, Any] | None

    def envelope(self, **more: object) -> dict[str, object]:
        return {"after": self.after, **more, "updated": stamp_text(self.stamp)}


@dataclass(frozen=True)
class Resolved:
    stamp: Stamp

    def envelope(self) -> dict[str, object]:
        return {"resolved": stamp_text(self.stamp)}


class Changefeed:
    """A seeded history of SCHEMA's tables, from an initial scan on, and one way to deliver it.

    `history` is in timestamp order, and `messages` as delivered; it ends with a Resolved.
    """

    def __init__(
        self,
        seed: int,
        transactions: int,
        accounts: int = 50,
        resolve_every: int = 100,
        repeats: float = 0.2,
    ) -> None:
        self._random = random.Random(seed)
        self.total = accounts * OPENING_BALANCE
        self.history = list(self._live(transactions, accounts))
        self.messages = list(self._deliver(resolve_every, repeats))

    def _live(self, transactions: int, accounts: int) -> Iterator[Row]:
        chance = self._random
        stamp = (START_NANOS, 0)
        balances = [OPENING_BALANCE] * accounts

        def account(number: int) -> Row:
            after = {"balance": balances[number], "id": number, "owner": chance.choice(WORDS)}
            return Row(stamp, "account", (number,), after)

        yield from map(account, range(accounts))
        for _ in range(transactions):
            same_nanos = chance.random() < 0.2
            later = stamp[0] + chance.randrange(1, 10**12)
            stamp = (stamp[0], stamp[1] + 2) if same_nanos else (later, 0)
            amount = chance.randrange(1, 100)
            for number, sign in zip(chance.sample(range(accounts), 2), (1, -1), strict=True):
                balances[number] += sign * amount
                yield account(number)
            shelf, n = chance.choice("ab"), chance.randrange(accounts)
            note = {"body": chance.choice(WORDS), "n": n, "shelf": shelf}
            yield Row(stamp, "note", (shelf, n), note if chance.random() < 0.7 else None)

    def _deliver(self, resolve_every: int, repeats: float) -> Iterator[Row | Resolved]:
        chance, history = self._random, self.history
        due = []
        key_due: dict[tuple[str, Key], float] = defaultdict(float)
        for index, row in enumerate(history):
            key = (row.table, row.key)
            key_due[key] = max(key_due[key], index + chance.expovariate(3 / resolve_every))
            due.append((key_due[key], index))
        order = [index for _, index in sorted(due)]

        sent = [False] * len(history)
        oldest_unsent = 0
        for count, index in enumerate(order, 1):
            yield history[index]
            sent[index] = True
            if chance.random() < repeats:
                reach = count if chance.random() < 0.2 else min(count, resolve_every)
                yield history[order[count - chance.randint(1, reach)]]
            if count % resolve_every == 0 and count < len(order):
                while sent[oldest_unsent]:
                    oldest_unsent += 1
                whole = oldest_unsent
                while whole and history[whole - 1].stamp == history[oldest_unsent].stamp:
                    whole -= 1
                if whole:
                    yield Resolved(history[whole - 1].stamp)
        yield Resolved((history[-1].stamp[0] + 1, 0))

    def rows_at(self, table: str, until: Stamp | None = None) -> set[tuple[Any, ...]]:
        """What `SELECT * FROM table` gives as of that timestamp, or at the end."""
        latest = {
            row.key: row.after
            for row in self.history
            if row.table == table and (until is None or row.stamp <= until)
        }
        return {tuple(row[name] for name in COLUMNS[table]) for row in latest.values() if row}

    def _runs(self) -> Iterator[tuple[list[Row], Resolved]]:
        rows: list[Row] = []
        for message in self.messages:
            if isinstance(message, Row):
                rows.append(message)
            else:
                yield rows, message
                rows = []

    def bodies(self, batch: int = 20) -> Iterator[bytes]:
        """The requests of a webhook sink."""
        for rows, resolved in self._runs():
            for at in range(0, len(rows), batch):
                payload = [r.envelope(key=r.key, topic=r.table) for r in rows[at : at + batch]]
                yield encode({"payload": payload, "length": len(payload)})
            yield encode(resolved.envelope())

    def files(self, batch: int = 20, layout: str = "daily") -> Iterator[tuple[str, bytes]]:
        """The names and contents that a cloud-storage sink writes, in the order of writing."""
        frontier, number = (START_NANOS - 1, 0), 0
        for rows, resolved in self._runs():
            for table in COLUMNS:
                lines = [encode(r.envelope(key=r.key)) + b"\n" for r in rows if r.table == table]
                for at in range(0, len(lines), batch):
                    number += 1
                    name = file_name((frontier[0], frontier[1] + 1), table, number, layout)
                    yield name, b"".join(lines[at : at + batch])
            if resolved.stamp > frontier:
                frontier = resolved.stamp
                yield file_name(frontier, None, layout=layout), encode(resolved.envelope())

    def records(self, partitions: int) -> Iterator[tuple[str, int, bytes | None, bytes]]:
        """The topic, partition, key and value of each message of a Kafka sink."""
        for message in self.messages:
            value = encode(message.envelope())
            if isinstance(message, Row):
                key = encode(message.key)
                yield message.table, zlib.crc32(key) % partitions, key, value
            else:
                yield from ((t, p, None, value) for t in COLUMNS for p in range(partitions))


class WebhookClient:
    """Posts to `walcap start` on loopback. Only with `authority` is its certificate checked."""

    def __init__(self, port: int, path: str, tls: bool = True, authority: str = "") -> None:
        self.path = path
        self.token = ""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if authority:
            context.load_verify_locations(authority)
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self.connection = (
            http.client.HTTPSConnection("127.0.0.1", port, timeout=60, context=context)
            if tls
            else http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        )

    def send(
        self,
        body: bytes | None,
        path: str | None = None,
        method: str = "POST",
        headers: Mapping[str, str] | None = None,
    ) -> tuple[int, str]:
        """The reply's code and text; 0 and the cause where there was none."""
        authorization = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            self.connection.request(
                method, path or self.path, body, authorization | dict(headers or {})
            )
            reply = self.connection.getresponse()
            return reply.status, reply.read().decode().strip()
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            return 0, repr(error)

    def deliver(self, body: bytes, timeout: float = 60) -> None:
        """Send until it is acknowledged, as a changefeed does."""
        deadline = time.monotonic() + timeout
        while (reply := self.send(body))[0] != 200:
            if reply[0] not in (0, 503) or time.monotonic() > deadline:
                raise AssertionError(f"the webhook answered {reply}")
            time.sleep(0.02)
