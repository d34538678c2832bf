"""Each way out that a stop at a schema change names is taken, and leaves the target right."""

import re
import shlex

import pytest

from engines import on
from format.test_sql_format import flags_for, pipe
from publishing import FETCH_NAMES, NAMES, QUOTED, drain
from replicas import dump, replica, target

__all__ = ["replica", "target"]
pytestmark = [pytest.mark.once, pytest.mark.since("12"), pytest.mark.slow]

PARTITIONED = "CREATE TABLE p (id int) PARTITION BY LIST (id)"
PARTITION = "CREATE TABLE p1 PARTITION OF p DEFAULT"


def stop_at(replica, *statements):
    replica.walcap.init()
    replica.source.sql(*statements)
    return replica.drain(expect=1).log


@pytest.mark.parametrize(
    ("remedy", "rows"),
    [("rename that table", [(1,)]), ("DROP TABLE", [(1,)]), ("--on-ddl ignore", [(1,), (9,)])],
)
@on("postgresql", "sqlite")
def test_a_new_table_whose_name_has_rows(replica, remedy, rows):
    replica.target.sql("CREATE TABLE t (id int)", "INSERT INTO t VALUES (9)")
    log = stop_at(replica, "CREATE TABLE t AS SELECT 1 AS id")
    assert remedy in log
    if remedy == "DROP TABLE":
        replica.obey(log)
    elif remedy == "rename that table":
        replica.run("ALTER TABLE t RENAME TO mine")
    replica.drain(*remedy.split() * remedy.startswith("--"))
    assert replica.target.dump("t") == rows


@on("sqlite")
def test_two_tables_of_one_name(replica):
    replica.source.sql("CREATE TABLE t AS SELECT 1 AS a")
    replica.drain("--snapshot")
    replica.source.sql(
        "CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 2 AS a; INSERT INTO t VALUES (3)"
    )
    assert "--exclude-table" in replica.drain(expect=1).log
    replica.drain("--exclude-table", "s.t")
    assert replica.target.dump("t") == [(1,), (3,)]


@pytest.mark.parametrize(
    ("remedy", "statements"),
    [
        ("partition it as on the source", f"DROP TABLE p; {PARTITIONED}"),
        ("rename that table", "ALTER TABLE p RENAME TO mine"),
    ],
)
@on("postgresql")
def test_a_parent_that_is_an_ordinary_table(replica, remedy, statements):
    replica.target.sql("CREATE TABLE p (id int)")
    assert remedy in stop_at(replica, PARTITIONED, PARTITION, "INSERT INTO p VALUES (1)")
    replica.run(statements)
    replica.drain()
    assert replica.target.dump("p") == [(1,)]


@on("postgresql", "sqlite")
def test_a_parent_that_has_rows_of_the_target(replica):
    replica.target.sql("CREATE TABLE p (id int)", "INSERT INTO p VALUES (9)")
    log = stop_at(replica, PARTITIONED, PARTITION, "INSERT INTO p VALUES (1)")
    assert "so rename it" in log and "DROP TABLE" not in log
    replica.run("ALTER TABLE p RENAME TO mine")
    replica.drain()
    assert (replica.target.dump("p1"), replica.target.dump("mine")) == ([(1,)], [(9,)])


@on("postgresql")
def test_a_dropped_table_that_is_partitioned_on_the_target(replica):
    replica.target.sql(PARTITIONED, PARTITION)
    replica.source.sql("CREATE TABLE p AS SELECT 1 AS id")
    replica.drain("--snapshot")
    replica.source.sql("DROP TABLE p; CREATE TABLE later AS SELECT 2 AS id")
    (log,) = replica.drain_obeying()
    assert "whose partitions would go with it" in log
    replica.require_equal()


@on("postgresql")
@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_a_materialized_view_is_left_out_and_refreshed(replica):
    replica.source.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE MATERIALIZED VIEW m AS TABLE t")
    dump(replica.source, replica.target, "--schema-only")
    log = replica.drain("--snapshot", "--copy-schema", "tables", expect=1).log
    assert "--exclude-table and refresh it" in log
    replica.drain("--snapshot", "--exclude-table", "m")
    replica.run("REFRESH MATERIALIZED VIEW m")
    replica.require_equal()


@on("postgresql")
def test_a_row_type_that_the_target_lacks(replica):
    view = "CREATE VIEW v AS SELECT 1 AS a"
    log = stop_at(replica, view, "CREATE TABLE t AS SELECT v AS whole FROM v")
    assert "make the table or view of that name there first" in log
    replica.run(view)
    replica.drain()
    replica.require_equal()


@on("mariadb")
def test_a_default_that_the_target_cannot_hold(replica):
    table = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)"
    log = stop_at(replica, table, "ALTER TABLE t ADD till date DEFAULT 'infinity'")
    replica.run(re.search(r"with (ALTER TABLE .*;)$", log, re.MULTILINE)[1])
    replica.drain()
    assert replica.target.dump("t") == [(1, "infinity")]


@on("postgresql")
def test_statements_that_are_too_long_for_the_message(replica):
    columns = ", ".join(f"ADD {'long_' * 10}{n} int" for n in range(200))
    replica.source.sql("CREATE TABLE t AS SELECT 1 AS id")
    replica.drain("--snapshot")
    replica.source.sql(f"ALTER TABLE t {columns}")
    (log,) = replica.drain_obeying("--on-ddl", "stop")
    assert "the statements that are logged above" in log
    replica.require_equal()


@on("sqlite")
def test_the_sql_format_is_given_its_recopy(replica):
    flags = flags_for(replica.target)
    replica.walcap.init()
    replica.source.sql("CREATE TABLE a AS SELECT 1 AS id", "ALTER TABLE a RENAME TO b")
    log = replica.walcap.drain(*flags, "--table", "b", expect=1).log
    recopy = shlex.split(re.search(r"again with (--recopy \S+),", log)[1])
    replica.run("CREATE TABLE b (id INTEGER)")
    pipe(replica.walcap.drain(*flags, "--table", "b", *recopy).stdout, replica.target)
    assert replica.target.dump("b") == [(1,)]


@on("mariadb")
def test_columns_that_exchange_names_behind_a_logical_slot(replica):
    flags = ("--target", replica.target.uri)
    replica.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 2, 3)"
    )
    replica.walcap.call("fetch", *flags, *FETCH_NAMES)
    replica.source.sql(
        "ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b",
        "INSERT INTO t VALUES (4, 5, 6)",
        "ALTER TABLE t DROP a; INSERT INTO t VALUES (7, 8)",
    )
    log = drain(replica.walcap, *flags, expect=1).log
    assert "with --on-ddl ignore and its position as --until" in log
    replica.obey(log)
    position = re.search(r"transaction \d+ at (\w+/\w+)", log)[1]
    replica.walcap.call("pglogical", *NAMES, *flags, "--on-ddl", "ignore", "--until", position)
    drain(replica.walcap, *flags)
    replica.require_equal()


@on("sqlite")
def test_a_logical_slot_needs_none_for_a_table_that_joins(replica):
    flags = ("--target", replica.target.uri, "--table", "kept*")
    replica.source.sql(
        "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE kept (LIKE a INCLUDING ALL)"
    )
    replica.source.sql(f"CREATE PUBLICATION {QUOTED} FOR ALL TABLES")
    replica.walcap.call("fetch", *flags, *FETCH_NAMES)
    replica.source.sql(
        "INSERT INTO a VALUES (1); INSERT INTO kept VALUES (2)",
        "ALTER TABLE a RENAME TO kept_too; INSERT INTO kept_too VALUES (3)",
    )
    drain(replica.walcap, *flags)
    replica.source.sql("INSERT INTO kept_too VALUES (4)")
    drain(replica.walcap, *flags)
    replica.require_equal()
