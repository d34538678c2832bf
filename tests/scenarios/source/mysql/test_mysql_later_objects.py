"""Cascades, resyncs and online schema changes, on a PostgreSQL target with objects and names."""

import pytest
from test_mysql_objects import PUBLIC, Owner, foreign_keys, indexes
from test_mysql_resync import resynced, run_gh_ost, run_pt_osc

from binlogs import only
from engines import on

pytestmark = [pytest.mark.slow, on("postgresql")]

LONG = "Name_" + "é" * 30  # PostgreSQL would cut it, and fold it unless it is quoted


def columns_of(target, table):
    sql = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0"
    return [name for (name,) in target.rows(f"{sql} AND NOT attisdropped ORDER BY attnum", table)]


@pytest.mark.parametrize("is_superuser", [False, True])
def test_a_table_that_is_rebuilt_or_new_ends_with_its_objects(source, target, is_superuser):
    tools = {
        "resync": lambda table: source.sql(
            f"ALTER TABLE {table} CHANGE v w bigint, ADD n int NOT NULL DEFAULT 7, DROP gone"
        ),
        "ghost": lambda table: run_gh_ost(source, table, is_atomic=True),
    }
    if source.kind == "mariadb":
        tools["percona"] = lambda table: run_pt_osc(source, table)
    create = (
        "CREATE TABLE {} (id int AUTO_INCREMENT PRIMARY KEY, v varchar(9) DEFAULT '1', gone int,"
        " d int DEFAULT 3 COMMENT 'kept', UNIQUE KEY v (v), KEY gone (gone), KEY d (d))"
    )
    source.log_metadata()
    for table in tools:
        source.sql(create.format(table), f"INSERT {table} (v) VALUES ('01'), ('2')")
    side = target if is_superuser else Owner(target)
    source.fetch(side, *PUBLIC)
    for table, tool in tools.items():
        tool(table)
        source.sql(f"INSERT {table} (id, w) VALUES (40, 5000000000)")
    source.sql(
        "CREATE TABLE late LIKE resync",
        "INSERT late (id) VALUES (40)",
        "ALTER TABLE late ADD CONSTRAINT up FOREIGN KEY (id) REFERENCES resync (id)",
    )
    assert set(tools) <= resynced(source.drain("--target", side.uri, *PUBLIC).log)
    source.verify(target, *PUBLIC)

    tables = [*tools, "late"]
    assert indexes(target) == {f"{x}_v": "UNIQUE btree (w)" for x in tables} | {
        f"{x}_d": "btree (d)" for x in tables
    }
    assert foreign_keys(target) == {"up": "FOREIGN KEY (id) REFERENCES resync(id)"}
    for table in tables:
        made = target.rows(f"INSERT INTO {table} DEFAULT VALUES RETURNING id, w, d, n")
        assert made == [(41, None, 3, 7)]
        assert (
            target.value(
                f"SELECT col_description('{table}'::regclass, attnum) FROM"
                f" pg_attribute WHERE attrelid = '{table}'::regclass AND attname = 'd'"
            )
            == "kept"
        )


@only("mariadb")
def test_the_indexes_for_cascades_give_way(source, target):
    source.sql("CREATE TABLE p (id int PRIMARY KEY, code char(10) UNIQUE)")
    source.fetch(target, *PUBLIC)
    source.sql(
        "CREATE TABLE c (id int PRIMARY KEY, p int, code char(10),"
        " CONSTRAINT of_p FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE,"
        " CONSTRAINT coded FOREIGN KEY (code) REFERENCES p (code) ON DELETE CASCADE)",
        "INSERT p VALUES (1, '2020-01-01'), (2, '2020-01-02')",
        "INSERT c SELECT id, id, code FROM p",
        "DELETE FROM p WHERE id = 1",
    )
    assert source.drain("--target", target.uri, *PUBLIC).log.count("indexing the target's c") == 2
    source.sql("ALTER TABLE c DROP FOREIGN KEY coded", "ALTER TABLE c MODIFY code date")
    source.drain("--target", target.uri, *PUBLIC)
    source.verify(target, *PUBLIC)
    assert sorted(indexes(target)) == ["c_coded", "c_of_p", "p_code"]


@only("mariadb")
@pytest.mark.parametrize("is_prepared", [False, True])
def test_cascades_and_resyncs_go_by_the_targets_names(source, target, is_prepared):
    parent, child, tied = (f"{letter}{LONG}" for letter in "PCT")
    tables = {
        parent: f"{LONG} int PRIMARY KEY, Rate real",
        child: f"ID int PRIMARY KEY, {LONG} int",
        tied: "ID int PRIMARY KEY",
    }
    side = Owner(target)
    for table, columns in tables.items():
        source.sql(f"CREATE TABLE {table} ({columns})")
        if is_prepared:
            target.sql(f"SET ROLE {side.role}", f"CREATE TABLE {table} ({columns})", "RESET ROLE")
    source.sql(
        f"ALTER TABLE {child} ADD CONSTRAINT up FOREIGN KEY ({LONG}) REFERENCES {parent} ({LONG})"
        " ON DELETE CASCADE ON UPDATE CASCADE",
        f"INSERT {parent} VALUES (1, 1), (2, 2), (3, 3)",
        f"INSERT {child} VALUES (1, 1), (2, 2), (3, 3)",
    )
    source.fetch(side, *PUBLIC)
    held = {name[0].upper(): target.name(name) for name in target.tables()}
    before = {name: columns_of(target, name) for name in held.values()}
    source.sql(
        f"DELETE FROM {parent} WHERE Rate = 1", f"UPDATE {parent} SET {LONG} = 7 WHERE Rate = 2"
    )
    assert not resynced(source.drain("--target", side.uri, *PUBLIC).log)
    assert target.rows(f"SELECT * FROM {held['C']} ORDER BY 1") == [(2, 7), (3, 3)]

    target.sql(
        f"ALTER TABLE {held['T']} ADD CONSTRAINT mine FOREIGN KEY"
        f' ("{before[held["T"]][0]}") REFERENCES {held["P"]}'
    )
    source.sql(
        f"ALTER TABLE {parent} MODIFY Rate decimal(3,1)",
        f"DELETE FROM {parent} WHERE Rate = 3",
        f"INSERT {parent} VALUES (8, 8)",
        f"INSERT {tied} VALUES (8)",
    )
    assert resynced(source.drain("--target", side.uri, *PUBLIC).log) == set(tables)
    source.verify(target, *PUBLIC)
    assert target.rows(f"SELECT * FROM {held['C']}") == [(2, 7)]
    assert {name: columns_of(target, name) for name in held.values()} == before
    assert sorted(foreign_keys(target)) == ["mine", "up"]


@only("mariadb")
def test_a_resync_without_a_stored_shape_keeps_the_targets_names(source, target):
    columns = f"(K{LONG} int PRIMARY KEY, {LONG} float, Other int NOT NULL)"
    source.sql(f"CREATE TABLE Log {columns}", "INSERT Log VALUES (1, 0.5, 1)")
    target.sql(f"CREATE TABLE Log {columns}", "INSERT INTO Log VALUES (1, 0.5, 1)")
    before = columns_of(target, "log")
    source.mark()
    source.sql(f"ALTER TABLE Log MODIFY {LONG} decimal(3,0), CHANGE OTHER Other bigint NOT NULL")
    assert resynced(source.drain("--target", target.uri, *PUBLIC).log) == {"Log"}
    source.verify(target, *PUBLIC)
    assert columns_of(target, "log") == before


def test_a_default_that_is_spelled_as_before_takes_its_columns_new_type(source, target):
    source.sql("CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, v float DEFAULT 0.1, own float)")
    source.fetch(target, *PUBLIC)
    target.sql(
        "ALTER TABLE t ALTER own SET DEFAULT 2", "INSERT INTO t DEFAULT VALUES", "DELETE FROM t"
    )
    source.sql(
        "ALTER TABLE t MODIFY id bigint AUTO_INCREMENT, MODIFY v double DEFAULT 0.1,"
        " MODIFY own double DEFAULT 3"
    )
    source.drain("--target", target.uri, *PUBLIC)
    # The counter does not move back, and the user's default stays.
    assert target.rows("INSERT INTO t DEFAULT VALUES RETURNING id, v, own") == [(2, 0.1, 2)]
