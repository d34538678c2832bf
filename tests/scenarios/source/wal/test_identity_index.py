"""DROP INDEX CONCURRENTLY takes a table's key away while transactions still write with it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from engines import on
from lib import wait_until

TABLE = """CREATE TABLE t(id int NOT NULL, v int, w int); CREATE UNIQUE INDEX i ON t(id);
    CREATE INDEX ON t(w); ALTER TABLE t REPLICA IDENTITY USING INDEX i;
    INSERT INTO t SELECT g, 0, 0 FROM generate_series(1, 5) g"""
BEFORE = (
    "UPDATE t SET w = 1 WHERE id = 1; UPDATE t SET id = 12 WHERE id = 2; DELETE FROM t WHERE id = 3"
)


@contextmanager
def open_while_dropping(db):
    """A transaction that has written BEFORE, and commits at the end. The index is invalid."""
    with db.connect() as dropper, ThreadPoolExecutor() as pool, db.connect() as writer:
        writer.sql("BEGIN", BEFORE)
        dropping = pool.submit(dropper.sql, "DROP INDEX CONCURRENTLY i")
        waits = "SELECT FROM pg_locks WHERE pid = %s AND locktype = 'virtualxid' AND NOT granted"
        wait_until(lambda: db.rows(waits, dropper.pid), "the drop to wait for the transaction")
        yield writer
        writer.sql("COMMIT")
        dropping.result()


def keys(run):
    return [e.get("key", {}).get("id") for e in run.events if e["op"] in ("update", "delete")]


@pytest.mark.short
@pytest.mark.parametrize("restarts", [False, True], ids=["one-run", "two-runs"])
def test_rows_keep_the_key_that_they_were_written_with(db, walcap, restarts):
    db.sql(TABLE)
    walcap.init()
    with open_while_dropping(db) as writer:
        if restarts:
            assert keys(walcap.drain()) == []
        # A new lock has the backend notice. From then on it logs no key, even if that changes.
        writer.sql("CREATE TEMP TABLE s()", "UPDATE t SET v = 1 WHERE id = 4")
        writer.sql("UPDATE t SET id = 15 WHERE id = 5")
    db.sql("UPDATE t SET v = 2 WHERE id = 1")
    assert keys(walcap.drain()) == [1, 2, 3, 4, None, None]


@on("postgresql", "sqlite")
def test_target_gets_them(db, node):
    db.sql(TABLE)
    node.drain()
    with open_while_dropping(db) as writer:
        writer.sql("UPDATE t SET v = 1 WHERE id = 4")
    node.drain()
    node.require_same("t")


def test_plugin_agrees(db, compare):
    compare.check(f"{TABLE};")
    with open_while_dropping(db) as writer:
        writer.sql("UPDATE t SET v = 1 WHERE id = 4")
    compare.check()
