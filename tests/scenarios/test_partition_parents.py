"""Events are of partitions, so only the source knows their bounds and their parents' columns."""

import pytest

from engines import on
from replicas import carried_tables, replica, target

__all__ = ["replica", "target"]
pytestmark = pytest.mark.since(12)

BOUNDS = """SELECT relname, pg_get_expr(relpartbound, 0) FROM pg_class
    WHERE relispartition AND relkind IN ('r', 'p') ORDER BY 1"""


@on("postgresql")
@pytest.mark.parametrize("savepoint", ["", "SAVEPOINT s;"], ids=["plain", "subtransaction"])
def test_a_partition_is_attached_again_with_other_bounds(replica, savepoint):
    def attach(low):
        bounds = f"FOR VALUES FROM ({low}) TO ({low + 10})"
        return f"BEGIN; {savepoint} ALTER TABLE p ATTACH PARTITION a {bounds}; COMMIT"

    replica.walcap.init()
    replica.source.sql(
        "CREATE TABLE p(id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE a(id int PRIMARY KEY)",
        attach(0),
        "INSERT INTO p VALUES (1)",
        "ALTER TABLE p DETACH PARTITION a",
        "UPDATE a SET id = 11",
        attach(10),
        "INSERT INTO p VALUES (12)",
    )
    replica.drain()
    replica.require_equal()
    assert replica.target.rows(BOUNDS) == replica.source.rows(BOUNDS)


@on("postgresql")
def test_not_null_reaches_the_parents_that_have_it(replica):
    replica.walcap.init()
    replica.source.sql(
        "CREATE TABLE p(id int PRIMARY KEY, v int, w int) PARTITION BY RANGE (id)",
        "CREATE TABLE a PARTITION OF p FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE q PARTITION OF p DEFAULT PARTITION BY RANGE (id)",
        "CREATE TABLE b PARTITION OF q DEFAULT",
    )
    replica.drain()
    replica.source.sql("ALTER TABLE p ALTER v SET NOT NULL; ALTER TABLE b ALTER w SET NOT NULL")
    replica.drain()
    replica.require_equal()


@on("postgresql")
def test_a_parent_takes_the_name_of_one_without_partitions(replica):
    replica.walcap.init()
    replica.source.sql(
        "CREATE TABLE p(id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE q(id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE a PARTITION OF p DEFAULT; CREATE TABLE b PARTITION OF q DEFAULT",
    )
    replica.drain()
    replica.source.sql(
        "INSERT INTO p VALUES (1); ALTER TABLE q DETACH PARTITION b",
        "ALTER TABLE q RENAME TO idle; ALTER TABLE p RENAME TO q",
    )
    replica.drain()
    replica.require_tables(carried_tables(replica.source))
