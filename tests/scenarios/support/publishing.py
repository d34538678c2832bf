"""What the tests of logical slots share."""

import random
import threading
from contextlib import suppress

import psycopg2
from psycopg2.errors import ReadOnlySqlTransaction

PUBLICATION = 'it\'s "ours"'
NAMES = ["--publicationName", PUBLICATION, "--slotName", "s"]
FETCH_NAMES = [
    "--pglogical-publication-name",
    PUBLICATION,
    "--pglogical-replication-slot-name",
    "s",
]
RECREATE = "--pglogical-publication-and-slot-drop-and-recreate"
QUOTED = '"' + PUBLICATION.replace('"', '""') + '"'


def make_slot(db):
    db.sql("SELECT pg_create_logical_replication_slot('s', 'pgoutput')")


def publish(db, what="ALL TABLES"):
    db.sql(f"CREATE PUBLICATION {QUOTED} FOR {what}")
    make_slot(db)


def start(walcap, *flags):
    return walcap.spawn("pglogical", *NAMES, *flags)


def drain(walcap, *flags, **options):
    return walcap.call("pglogical", *NAMES, "--until", "now", *flags, **options)


def has_confirmed(db, lsn, slot="s"):
    query = (
        "SELECT confirmed_flush_lsn - '0/0' >= %s FROM pg_replication_slots WHERE slot_name = %s"
    )
    return db.value(query, lsn, slot)


def contents(db):
    """The users' tables, by name."""
    tables = db.rows(
        "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE tablename !~"
        " '^bus_push_' AND schemaname NOT IN ('pg_catalog', 'information_schema')"
    )
    return {name: sorted(db.rows(f"SELECT to_jsonb(t)::text FROM {name} t")) for (name,) in tables}


def create_bank(db, accounts=200):
    """journal has no key, so a change that is applied twice shows there."""
    db.sql(
        "CREATE TABLE account(id int PRIMARY KEY, balance int NOT NULL, note text)",
        f"INSERT INTO account SELECT g, 0, md5(g::text) FROM generate_series(1, {accounts}) g",
        "CREATE TABLE journal(number bigserial, amount int)",
        "ALTER TABLE journal REPLICA IDENTITY FULL",
    )


class Load:
    """Moves amounts between the bank's accounts, and goes on when the server is back."""

    def __init__(self, db):
        self.commits = 0
        self._dsn = db.dsn
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._work)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._thread.join()

    def _work(self):
        rng = random.Random(1)
        while not self._ending.wait(0.01):
            with suppress(
                psycopg2.OperationalError, psycopg2.InterfaceError, ReadOnlySqlTransaction
            ):
                connection = psycopg2.connect(self._dsn)
                connection.autocommit = True
                try:
                    self._transfer(connection.cursor(), rng)
                finally:
                    connection.close()

    def _transfer(self, cursor, rng):
        while not self._ending.wait(0.002):
            amount, payer, payee = (rng.randint(1, 200) for _ in range(3))
            cursor.execute(
                f"UPDATE account SET balance = balance - {amount} WHERE id = {payer};"
                f"UPDATE account SET balance = balance + {amount} WHERE id = {payee};"
                f"INSERT INTO journal(amount) VALUES ({amount})"
            )
            self.commits += 1
