"""A table with rows becomes a partition of a new parent, and is taken out again."""

import pytest

from engines import on
from publishing import FETCH_NAMES, QUOTED, drain
from replicas import dump, replica, target

__all__ = ["replica", "target"]
pytestmark = [pytest.mark.since("11"), pytest.mark.slow]

TABLE = """CREATE DOMAIN amount AS int CHECK (VALUE >= 0);
    CREATE TABLE t (id int PRIMARY KEY, v amount); INSERT INTO t VALUES (1, 1), (2, 2)"""
PARENT = "CREATE TABLE {} (id int PRIMARY KEY, v amount) PARTITION BY RANGE (id)"
ATTACH = "ALTER TABLE {} ATTACH PARTITION {} FOR VALUES FROM (0) TO (10)"
NEW_ROWS = """CREATE TABLE t_new PARTITION OF t FOR VALUES FROM (10) TO (20);
    INSERT INTO t VALUES (11, 11); UPDATE t SET v = 5 WHERE id = 1"""
# Each list of statements is one transaction.
CONVERSIONS = {
    "rename first": [
        "ALTER TABLE t RENAME TO t_old",
        PARENT.format("t"),
        ATTACH.format("t", "t_old"),
    ],
    "rename last": [
        PARENT.format("p"),
        ATTACH.format("p", "t"),
        "ALTER TABLE t RENAME TO t_old; ALTER TABLE p RENAME TO t",
    ],
    "two levels": [
        "ALTER TABLE t RENAME TO t_old",
        PARENT.format("t"),
        PARENT.format("middle"),
        ATTACH.format("middle", "t_old"),
        ATTACH.format("t", "middle"),
    ],
}


def convert(replica, way):
    replica.source.sql(";".join(CONVERSIONS[way]), NEW_ROWS)


@pytest.mark.parametrize("is_dumped", [False, pytest.param(True, marks=pytest.mark.before(19))])
@on("postgresql")
def test_a_new_parent_gives_no_checks_of_domains(replica, is_dumped):
    replica.source.sql(TABLE)
    if is_dumped:
        dump(replica.source, replica.target, "--schema-only")
    replica.drain("--snapshot")
    replica.source.sql(PARENT.format("p"), ATTACH.format("p", "t"), "INSERT INTO p VALUES (3, 3)")
    replica.drain()
    replica.require_equal()


@on("postgresql")
@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_a_new_parent_passes_on_the_checks_of_its_own(replica):
    replica.source.sql(
        TABLE, PARENT.format("top"), "ALTER TABLE top ADD CONSTRAINT c CHECK (v < 9)"
    )
    dump(replica.source, replica.target, "--schema-only")
    replica.drain("--snapshot")
    steps = (
        PARENT.format("p"),
        ATTACH.format("p", "t"),
        "ALTER TABLE p ADD CONSTRAINT c CHECK (v < 9)",
    )
    replica.source.sql(";".join([*steps, ATTACH.format("top", "p")]))
    replica.drain()
    replica.require_equal()


@pytest.mark.parametrize("way", CONVERSIONS)
@on("postgresql", "sqlite", "mariadb")
def test_a_table_leaves_its_name_to_its_parent(replica, way):
    replica.source.sql(TABLE)
    replica.drain("--snapshot")
    convert(replica, way)
    replica.drain()
    replica.require_equal()


@on("postgresql", "sqlite")
def test_the_statements_of_a_stop_keep_the_rows(replica):
    replica.source.sql(TABLE)
    replica.drain("--snapshot")
    convert(replica, "rename first")
    assert replica.drain_obeying("--on-ddl", "stop")
    replica.require_equal()


@pytest.mark.parametrize("fate", ["DROP TABLE t", "ALTER TABLE t RENAME TO gone"])
@on("postgresql")
def test_a_partition_takes_the_name_of_its_former_parent(replica, fate):
    replica.source.sql(TABLE, ";".join(CONVERSIONS["rename first"]))
    replica.drain("--snapshot")
    replica.source.sql(
        f"ALTER TABLE t DETACH PARTITION t_old; {fate}; ALTER TABLE t_old RENAME TO t",
        "INSERT INTO t VALUES (30, 30)",
    )
    replica.drain()
    assert replica.target.dump("t") == [(1, 1), (2, 2), (30, 30)]


@on("postgresql")
def test_a_slot_that_tells_of_the_rename_late_is_followed(replica):
    flags = ("--target", replica.target.uri)
    replica.source.sql(TABLE)
    replica.walcap.call("fetch", *flags, *FETCH_NAMES)
    convert(replica, "rename first")
    drain(replica.walcap, *flags)
    replica.require_equal()


@on("postgresql")
def test_a_slot_that_may_not_resync_is_not_advised_to_drop_the_rows(replica):
    flags = ("--target", replica.target.uri)
    replica.source.sql(
        TABLE, f"CREATE PUBLICATION {QUOTED} FOR ALL TABLES WITH (publish = 'insert, update')"
    )
    replica.walcap.call("fetch", *flags, *FETCH_NAMES)
    convert(replica, "rename first")
    log = drain(replica.walcap, *flags, expect=1).log
    assert "DROP TABLE" not in log
    assert "rename it: to its new name if the source has renamed it" in log
    replica.run("ALTER TABLE t RENAME TO t_old")
    drain(replica.walcap, *flags)
    replica.require_equal()


@on("postgresql")
def test_bounds_change_within_one_transaction(replica):
    replica.walcap.init()
    replica.source.sql(
        "CREATE TABLE whole(id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE part PARTITION OF whole FOR VALUES FROM (0) TO (10)",
    )
    replica.drain()
    replica.source.sql(
        "ALTER TABLE whole DETACH PARTITION part;"
        " ALTER TABLE whole ATTACH PARTITION part FOR VALUES FROM (0) TO (20)",
        "INSERT INTO whole VALUES (15)",
    )
    replica.drain()
    assert replica.target.rows("TABLE whole") == [(15,)]
