"""Tables and settings at the limits of MySQL and SQLite."""

import pytest

from engines import on
from lib.mysql import MyServer
from lib.targets import MysqlTarget

pytestmark = pytest.mark.slow


def columns(count, kind):
    return ", ".join(f"c{n} {kind}" for n in range(count))


@on("mariadb", "mysql")
def test_many_varchars_fit_a_row(walcap, db, target):
    widths = {"short": (45, 50), "long": (65, 255), "many": (150, 50)}
    for name, (count, length) in widths.items():
        db.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, {columns(count, f'varchar({length})')})")
    walcap.drain("--snapshot", "--target", target.uri)
    for name, (count, length) in widths.items():
        values = ", ".join([f"repeat('😀', {length})"] * (count + 1))
        db.sql(
            f"ALTER TABLE {name} ADD more varchar({length})",
            f"INSERT INTO {name} VALUES (1, {values})",
        )
    walcap.drain("--target", target.uri)
    for name in widths:
        target.assert_matches(db, name)


@on("sqlite")
def test_a_row_is_found_by_hundreds_of_columns(walcap, db, target):
    for name in ("whole", "bare"):
        db.sql(f"CREATE TABLE {name} ({columns(300, 'text DEFAULT 1')})")
    db.sql("ALTER TABLE whole REPLICA IDENTITY FULL")
    walcap.drain("--snapshot", "--target", target.uri)
    for name in ("whole", "bare"):
        db.sql(
            f"INSERT INTO {name} (c299) VALUES ('a'), ('b'), ('c')",
            f"UPDATE {name} SET c0 = 'x' WHERE c299 = 'b'",
            f"DELETE FROM {name} WHERE c299 = 'c'",
        )
    walcap.drain("--target", target.uri)
    for name in ("whole", "bare"):
        target.assert_matches(db, name)


@on("sqlite")
def test_a_short_decimal_is_a_number(walcap, db, target):
    db.sql(
        "CREATE TABLE t (price numeric(5,2) PRIMARY KEY, a numeric(15,9), b numeric(18),"
        " c numeric(16,1))",
        "INSERT INTO t VALUES (9.99, 999999.999999999, 1e18 - 1, 1e15 - 0.1), (29.9, 1e-9, 0, 1)",
    )
    walcap.drain("--snapshot", "--target", target.uri)
    assert target.rows("SELECT max(price), typeof(c) FROM t") == [(29.9, "text")]
    db.sql("ALTER TABLE t ALTER price TYPE numeric(30,2)", "UPDATE t SET b = 1 WHERE price = 29.9")
    walcap.drain("--target", target.uri)
    assert target.value("SELECT price FROM t WHERE b = 1") == "29.90"
    target.assert_matches(db, "t")
    walcap.call("verify", "--target", target.uri)


def test_a_target_that_logs_statements(walcap, db):
    with MyServer("mariadb", {"binlog_format": "STATEMENT"}) as server:
        target = MysqlTarget("mariadb", server)
        db.sql("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
        walcap.drain("--snapshot", "--target", target.uri)
        db.sql("DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (3)")
        walcap.drain("--target", target.uri)
        target.assert_matches(db, "t")
