"""A role that may not act as a replica meets the target's cascades and policies."""

import re

import pytest

from applying import QUEUE
from engines import on

pytestmark = [pytest.mark.once, pytest.mark.since(15)]

REMEDIES = {
    "grant": r"GRANT SET [^;]*",
    "drop": r"ALTER TABLE \S+ DROP CONSTRAINT \w+",
    "bypass": r"ALTER ROLE \S+ BYPASSRLS",
    "disable": r"ALTER TABLE \S+ DISABLE ROW LEVEL SECURITY",
}
AS_REPLICA = "SET LOCAL session_replication_role = replica;"


def follow(node, message, remedy):
    node.target.sql("RESET ROLE", *re.findall(REMEDIES[remedy], message))
    node.drain()
    node.require_same()


def prepare(node, action):
    node.as_plain_role()
    node.on_both(
        "CREATE TABLE o(id int, k int, PRIMARY KEY (id, k)) PARTITION BY LIST (k)",
        "CREATE TABLE o1 PARTITION OF o FOR VALUES IN (1); CREATE TABLE o2 PARTITION OF o DEFAULT",
        "CREATE TABLE l(id int PRIMARY KEY, o int, k int,"
        f" CONSTRAINT up FOREIGN KEY (o, k) REFERENCES o ON DELETE {action} ON UPDATE CASCADE)",
        "CREATE TABLE n(id int PRIMARY KEY, l int REFERENCES l ON DELETE CASCADE)",
    )
    node.db.sql(
        "INSERT INTO o VALUES (1, 1), (2, 1); INSERT INTO l VALUES (1, 1, 1), (2, 2, 1)",
        "INSERT INTO n VALUES (1, 1), (2, 2)",
        "DELETE FROM o WHERE id = 2",
    )


@on("postgresql")
@pytest.mark.parametrize(
    "action, change, remedy",
    [
        ("CASCADE", "UPDATE o SET k = 2", "drop"),
        ("CASCADE", AS_REPLICA + "DELETE FROM o; INSERT INTO o VALUES (1, 1)", "grant"),
        ("CASCADE", AS_REPLICA + "UPDATE o SET id = 5", "grant"),
        ("SET NULL", AS_REPLICA + "DELETE FROM o; UPDATE l SET k = k WHERE id = 2", "grant"),
    ],
    ids=["moved", "inserted again", "new key", "another row"],
)
def test_a_cascade_that_the_source_did_not_make_stops_the_run(node, action, change, remedy):
    prepare(node, action)
    node.drain()
    kept = [node.db.rows(f"SELECT * FROM {table} ORDER BY 1") for table in "ln"]
    node.db.sql(change)
    for flags in ((), QUEUE):
        message = node.stop_of(*flags)
        assert "would cascade to rows of public.l" in message
        assert [node.target.dump(table) for table in "ln"] == kept
    follow(node, message, remedy)


@on("postgresql")
def test_a_key_that_the_source_has_dropped_does_not_cascade(node):
    prepare(node, "SET NULL")
    node.drain()
    node.db.sql("ALTER TABLE l DROP CONSTRAINT up; DELETE FROM o")
    node.drain()
    node.require_same()


@on("postgresql")
def test_a_queued_delete_does_not_cascade(node):
    prepare(node, "CASCADE")
    node.drain()
    node.target.sql("CREATE TABLE pin(l int REFERENCES l); INSERT INTO pin VALUES (1)")
    node.db.sql(AS_REPLICA + "DELETE FROM l")
    node.drain(*QUEUE)
    node.target.sql("DROP TABLE pin")
    assert node.dlq("retry", expect=1).text == "0 applied, 1 still queued\n"
    node.target.sql(re.search(REMEDIES["drop"], str(node.queued()))[0])
    node.dlq("retry")
    node.require_same()


@on("postgresql")
@pytest.mark.parametrize("remedy", ["bypass", "disable"])
def test_a_policy_that_hides_a_row_is_named(node, remedy):
    node.as_plain_role()
    node.on_both("CREATE TABLE t(id int PRIMARY KEY)")
    node.db.sql("INSERT INTO t VALUES (1), (2)")
    node.drain()
    node.target.sql(
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        "CREATE POLICY few ON t USING (id = 1)",
    )
    node.db.sql("DELETE FROM t")
    message = node.stop_of()
    assert "row-level security may hide that row" in message
    follow(node, message, remedy)


@on("postgresql")
def test_cascades_that_the_source_made_too_pass(node):
    node.as_plain_role()
    node.on_both(
        "CREATE TABLE who(id int PRIMARY KEY, boss int REFERENCES who ON DELETE SET NULL)",
        "CREATE TABLE doc(id int PRIMARY KEY, owner int REFERENCES who ON DELETE CASCADE,"
        " author int REFERENCES who ON DELETE SET NULL ON UPDATE CASCADE,"
        " editor int REFERENCES who ON DELETE SET NULL ON UPDATE CASCADE) PARTITION BY HASH (id)",
        "CREATE TABLE doc0 PARTITION OF doc FOR VALUES WITH (MODULUS 2, REMAINDER 0)",
        "CREATE TABLE doc1 PARTITION OF doc FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
    )
    node.db.sql(
        "INSERT INTO who VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, NULL), (6, NULL)",
        "INSERT INTO doc VALUES (1, 4, 1, 6), (2, 4, 6, 2), (3, 2, 3, 3)",
        "INSERT INTO doc VALUES (4, 4, 5, 6), (5, 3, 6, 3)",
    )
    node.drain()
    node.db.sql(
        "DELETE FROM who WHERE id < 3",
        "UPDATE who SET id = 50 WHERE id = 5",
        "DELETE FROM who WHERE id = 3; UPDATE doc SET owner = 6",
    )
    node.drain()
    node.require_same("who", "doc0", "doc1")

    # The source clears one key at a time, and the target refuses the row in between.
    node.db.sql("UPDATE doc SET author = 4, editor = 4", "DELETE FROM who WHERE id = 4")
    node.target.sql("RESET ROLE", re.search(REMEDIES["grant"], node.stop_of())[0])
    node.drain()
    node.require_same("who", "doc0", "doc1")
