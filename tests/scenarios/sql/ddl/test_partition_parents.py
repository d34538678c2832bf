"""Events are of partitions, so only the source knows their bounds and their parents' columns."""

import pytest

from engines import on
from replicas import carried_tables, replica, target

__all__ = ["replica", "target"]
pytestmark = [pytest.mark.since(12), pytest.mark.slow]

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
@pytest.mark.short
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


WHILE_VACANT = {
    "not_null": "ALTER TABLE p ALTER v SET NOT NULL, ALTER w DROP NOT NULL",
    "columns": "ALTER TABLE p RENAME v TO u; ALTER TABLE p ALTER w TYPE text",
    "no_primary": "ALTER TABLE p DROP CONSTRAINT p_pkey",
    "other_primary": "ALTER TABLE p DROP CONSTRAINT p_pkey, ADD PRIMARY KEY (id, v)",
    "renamed_key": "ALTER TABLE p RENAME id TO k",
    "namesake": """ALTER TABLE p RENAME TO idle;
        CREATE TABLE p(id bigint, v int NOT NULL, w int) PARTITION BY RANGE (id)""",
    "new_root": """ALTER TABLE p RENAME v TO u;
        CREATE TABLE root(LIKE p INCLUDING ALL) PARTITION BY RANGE (id);
        ALTER TABLE root ATTACH PARTITION p DEFAULT""",
}


@on("postgresql")
@pytest.mark.parametrize(
    ("change", "way"),
    [
        pytest.param(change, way, marks=[pytest.mark.long] * ((row + column) % 3 != 0))
        for row, change in enumerate(WHILE_VACANT)
        for column, way in enumerate(["created", "attached", "copied"])
    ],
)
def test_a_parent_catches_up_with_its_next_partition(replica, change, way):
    replica.source.sql(
        "CREATE TABLE p(id int PRIMARY KEY, v int, w int NOT NULL) PARTITION BY RANGE (id)",
        "CREATE TABLE a PARTITION OF p DEFAULT",
    )
    replica.drain("--snapshot")
    replica.source.sql("ALTER TABLE p DETACH PARTITION a")
    replica.drain("--snapshot")
    replica.source.sql(WHILE_VACANT[change])
    if way == "attached":
        replica.source.sql("CREATE TABLE b(LIKE p)", "ALTER TABLE p ATTACH PARTITION b DEFAULT")
    else:
        replica.source.sql("CREATE TABLE b PARTITION OF p DEFAULT")
    replica.source.sql("INSERT INTO p VALUES (1, 2, 3)")
    replica.drain("--snapshot", *(["--recopy", "*"] if way == "copied" else []))
    replica.require_tables(carried_tables(replica.source))


@on("postgresql")
def test_a_copy_keeps_the_columns_of_a_parent_that_was_made_ahead(replica):
    replica.source.sql(
        "CREATE TABLE p(id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE a PARTITION OF p DEFAULT; INSERT INTO p VALUES (1)",
    )
    replica.target.sql("CREATE TABLE p(id bigint, own int DEFAULT 7) PARTITION BY RANGE (id)")
    replica.drain("--snapshot")
    assert replica.target.rows("SELECT id, own FROM p") == [(1, 7)]
