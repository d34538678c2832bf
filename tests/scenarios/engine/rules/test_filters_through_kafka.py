"""--where at the producer, and walcap kafka behind it."""

import pytest

from filtering import BIG
from kafka_topics import MARKS, Message, topics
from remedies import printed_flag

__all__ = ["topics"]
pytestmark = [*MARKS, pytest.mark.slow]
OPEN = "state = 'open'"


@pytest.fixture
def target(cluster):
    return cluster.create_database()


def apply(walcap, topics, target, *flags, **options):
    return walcap.call(*topics.source(target), "--until", "now", *flags, **options)


def test_rows_that_cross_the_condition_reach_a_target(walcap, db, target, topics):
    def require_equal():
        walcap.drain(*topics.sink())
        apply(walcap, topics, target)
        for table in ("t", "keyless"):
            assert sorted(target.rows(f"TABLE {table}")) == sorted(
                db.rows(f"SELECT * FROM {table} WHERE {OPEN}")
            )

    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, state text, body text)",
        "INSERT INTO t SELECT g, (ARRAY['open', 'shut'])[g % 2 + 1],"
        f" CASE WHEN g > 8 THEN {BIG} ELSE 'small' END FROM generate_series(1, 12) g",
        "CREATE TABLE keyless AS TABLE t",
    )
    walcap.drain(*topics.sink(), "--snapshot", "--where", f"*: {OPEN}")
    for change in (
        "SET state = CASE state WHEN 'open' THEN 'shut' ELSE 'open' END, id = id % 3 * 100 + id"
        " WHERE id <= 8",
        "SET state = 'shut' WHERE id = 10",
        "SET state = 'open' WHERE id = 9",
    ):
        db.sql(f"UPDATE t {change}; UPDATE keyless {change}")
        require_equal()


def test_an_insert_that_lacks_a_value_is_never_stored(walcap, db, target, topics):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, state text, body text)")
    db.sql(f"INSERT INTO t VALUES (1, 'shut', {BIG})")
    walcap.drain(*topics.sink(partitions=1), "--snapshot", "--where", f"t: {OPEN}")
    db.sql("UPDATE t SET state = 'open'")
    (line,) = (x for x in walcap.drain("--peek").stdout.splitlines() if b'"unchanged"' in x)
    line = line.replace(b'"seq"', b'"time":"2026-01-01T10:00:00Z","seq"')
    topics.write("t", [Message(0, 0, b'{"id":1}', line, {})])
    stopped = apply(walcap, topics, target, expect=1)
    assert "without column body" in stopped.log and not target.rows("TABLE t")
    apply(walcap, topics, target, *printed_flag("--exclude-table", stopped))
    walcap.drain(*topics.sink(partitions=1), *printed_flag("--recopy", stopped))
    apply(walcap, topics, target)
    assert target.rows("TABLE t") == db.rows("TABLE t")
