"""Queued changes stay right through runs that do not name the queue, and through DDL."""

import re
import shlex

import pytest

from applying import QUEUE
from engines import on


def queue_a_row(node):
    node.on_both("CREATE TABLE t(id int PRIMARY KEY, v varchar(20))")
    node.target.sql("INSERT INTO t VALUES (1, 'in the way')")
    node.db.sql("INSERT INTO t VALUES (1, 'old')")
    node.drain(*QUEUE, "--on-ddl", "ignore")
    assert len(node.queued()) == 1


@on("postgresql", "mariadb", "sqlite")
def test_a_run_without_the_flag_does_not_overtake_the_queue(node):
    queue_a_row(node)
    node.db.sql("UPDATE t SET v = 'new'")
    node.drain()
    node.target.sql("DELETE FROM t")
    node.dlq("retry")
    assert node.target.rows("SELECT v FROM t") == [("new",)]


@on("postgresql")
def test_without_the_flag_a_new_refusal_stops_and_a_copy_empties_the_queue(node):
    queue_a_row(node)
    node.target.sql("INSERT INTO t VALUES (2, 'in the way')")
    node.db.sql("UPDATE t SET v = 'new'; INSERT INTO t VALUES (2, 'two')")
    stop = node.stop_of()
    assert "insert of (id)=(2)" in stop
    node.drain(*shlex.split(re.search(r"table again, add ([^;]*)", stop)[1]))
    assert node.queued() == []
    node.require_same()


@on("postgresql")
def test_a_second_queue_is_refused_until_the_first_is_empty(node):
    queue_a_row(node)
    node.db.sql("UPDATE t SET v = 'new'")
    stop = node.stop_of("--dlq-table-name", "other")
    node.drain(*shlex.split(re.search(r"or give (.*)", stop)[1]))
    node.target.sql("DELETE FROM t")
    node.dlq("retry")
    node.drain("--dlq-table-name", "other")
    node.require_same()


ALTERATIONS = {
    "renaming": "ALTER TABLE t RENAME id TO number; ALTER TABLE t RENAME a TO c",
    "exchange": "ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a;"
    " ALTER TABLE t RENAME c TO b",
    "removal": "ALTER TABLE t DROP a",
    "replace": "ALTER TABLE t DROP a; ALTER TABLE t ADD a text",
    "addition": "ALTER TABLE t ADD c int NOT NULL DEFAULT 7; ALTER TABLE t ALTER c DROP DEFAULT",
    "widen": "ALTER TABLE t ALTER a TYPE text",
    "rewrite": "ALTER TABLE t ALTER a TYPE int USING length(a)",
    "labels": "ALTER TYPE mood RENAME VALUE 'sad' TO 'x'; ALTER TYPE mood RENAME VALUE 'so so' TO"
    " 'sad'; ALTER TYPE mood RENAME VALUE 'x' TO 'so so'",
}
KEYS = {
    "key": "ADD PRIMARY KEY (id, m)",
    "whole row": "REPLICA IDENTITY FULL",
}


@pytest.mark.since("11")
@on("postgresql")
@pytest.mark.parametrize("key", KEYS)
def test_queued_changes_follow_their_columns(node, key):
    """Each alteration has a schema, so that one run covers all."""
    db, target = node.db, node.target

    def in_each(side, script):
        for name, alteration in ALTERATIONS.items():
            side.sql(f"BEGIN; SET LOCAL search_path = {name}; {script or alteration}; COMMIT")

    for name in ALTERATIONS:
        db.sql(f"CREATE SCHEMA {name}")
    in_each(
        db,
        "CREATE TYPE mood AS ENUM ('sad', 'so so'); CREATE TABLE t(id int, m mood, ms mood[],"
        f" a varchar(9), b text, n int); ALTER TABLE t {KEYS[key]};"
        " INSERT INTO t VALUES (1, 'sad', NULL, 'a1', 'b1', 0), (2, 'sad', NULL, 'a2', 'b2', 0)",
    )
    node.drain()
    in_each(target, "ALTER TABLE t ADD CONSTRAINT picky CHECK (n = 0)")
    in_each(
        db,
        """UPDATE t SET n = 1 WHERE b = 'b1';
        INSERT INTO t VALUES (3, 'so so', '{{sad,NULL},{"so so",sad}}', 'a3', 'b3', 1),
            (4, 'sad', NULL, 'a4', 'b4', 1)""",
    )
    node.drain(*QUEUE)
    assert len(node.queued()) == 3 * len(ALTERATIONS)
    in_each(db, None)
    # These must find the queued changes of their rows, and wait behind them.
    in_each(db, "UPDATE t SET n = 2 WHERE n = 1 AND ms IS NULL")
    node.drain(*QUEUE)
    assert not [entry for entry in node.queued() if "no such row" in entry["error"]]
    in_each(target, "ALTER TABLE t DROP CONSTRAINT picky")
    node.dlq("retry")
    for name in ALTERATIONS:
        query = f"SELECT to_jsonb(t)::text FROM {name}.t ORDER BY 1"
        assert target.rows(query) == db.rows(query), name
