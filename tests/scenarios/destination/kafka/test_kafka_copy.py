"""A copy into Kafka that DDL or a kill disturbs leaves topics that a consumer can apply."""

import pytest

from holds import holds
from kafka_topics import MARKS, topics
from replicas import postgresql_tables

__all__ = ["holds", "topics"]
pytestmark = [*MARKS, pytest.mark.since(12)]


def require_equal(walcap, topics):
    target = walcap.source.cluster.create_database()
    walcap.call(*topics.source(target), "--until", "now", timeout=120)
    assert postgresql_tables(target) == postgresql_tables(walcap.source)


def start_copy(walcap, topics, holds, *flags):
    flags += ("--snapshot", "--until", "now", *topics.sink())
    return walcap.spawn("run", *walcap.node_flags, *flags, env=holds.environment())


def test_a_table_is_altered_after_a_kill_and_before_its_first_message(db, walcap, topics, holds):
    db.sql("CREATE TABLE old(id int PRIMARY KEY)")
    walcap.drain("--snapshot", *topics.sink())
    db.sql("INSERT INTO old VALUES (1)")
    walcap.drain(*topics.sink())
    db.sql("CREATE TABLE new(id int PRIMARY KEY); INSERT INTO new VALUES (1)")
    run = start_copy(walcap, topics, holds, "--recopy", "*")
    for _ in holds.of(run):
        run.kill()
    db.sql("ALTER TABLE new ADD v int DEFAULT 7")
    walcap.drain(*topics.sink())
    require_equal(walcap, topics)


@pytest.mark.parametrize("rows", [1, 20000], ids=["one chunk", "several chunks"])
def test_a_label_is_renamed_just_before_its_rows_are_read(db, walcap, topics, holds, rows):
    db.sql("CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t(id int PRIMARY KEY, m mood)")
    db.sql(f"INSERT INTO t SELECT generate_series(1, {rows}), 'sad'")
    run = start_copy(walcap, topics, holds)
    renames = ["ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'"]
    for hold in holds.of(run):
        if hold.has_lock and renames:
            db.sql(renames.pop())
        hold.release()
    run.wait()
    assert not renames
    require_equal(walcap, topics)


def test_a_new_label_is_a_new_columns_default_between_two_copies(db, walcap, topics):
    db.sql("CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t(id int PRIMARY KEY, m mood)")
    db.sql("INSERT INTO t VALUES (1, 'sad')")
    walcap.drain("--snapshot", *topics.sink())
    db.sql("ALTER TYPE mood ADD VALUE 'glad'", "ALTER TABLE t ADD n mood DEFAULT 'glad'")
    walcap.drain("--snapshot", "--recopy", "t", *topics.sink())
    require_equal(walcap, topics)
