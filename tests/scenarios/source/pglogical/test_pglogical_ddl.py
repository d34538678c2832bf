"""What pglogical makes of a table whose description has changed."""

import re
import shlex

import psycopg2
import pytest

from lib import parse_events
from publishing import FETCH_NAMES, NAMES, QUOTED, contents, drain, publish, start

pytestmark = pytest.mark.since(10)


@pytest.fixture
def target(walcap, db, cluster):
    """A copy of a table t, which is published."""
    made = cluster.create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY, a text, b varchar(5))")
    db.sql("INSERT INTO t VALUES (1, 'a1', 'b1')")
    walcap.call("fetch", "--target", made.dsn, *FETCH_NAMES)
    return made


STEPS = [
    "ALTER TABLE t ADD c int; INSERT INTO t VALUES (2, 'a2', 'b2', 2)",
    "ALTER TABLE t RENAME a TO renamed; UPDATE t SET c = 3 WHERE id = 2",
    "ALTER TABLE t DROP c, ADD d int; INSERT INTO t(id, d) VALUES (3, 3)",
    "ALTER TABLE t ALTER b TYPE varchar(20); INSERT INTO t(id, b) VALUES (4, 'more than five')",
    "INSERT INTO t VALUES (5); ALTER TABLE t RENAME d TO e; UPDATE t SET e = 5 WHERE id = 5",
    "CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE fresh(id int PRIMARY KEY, m mood);"
    " INSERT INTO fresh VALUES (1, 'glad')",
    "ALTER TABLE t RENAME TO u; DELETE FROM u WHERE id = 3",
]


@pytest.mark.short
@pytest.mark.parametrize("when", ["live", "between_runs"])
def test_target_follows_what_is_unambiguous(walcap, db, target, when, version):
    default = ["ALTER TABLE u ADD f text NOT NULL DEFAULT 'old'; INSERT INTO u VALUES (6)"]
    process = start(walcap, "--target", target.dsn) if when == "live" else None
    for step in STEPS + default * (float(version) >= 11):
        db.sql(step)
        if process:
            process.wait_until(lambda: same(target, db), f"the target to follow {step}")
        else:
            drain(walcap, "--target", target.dsn)
            assert contents(target) == contents(db), step


def same(target, db):
    """The target may be altered while it is read."""
    try:
        return contents(target) == contents(db)
    except psycopg2.Error:
        return False


def test_backlog_has_each_row_in_the_shape_of_its_time(walcap, db, target):
    db.sql("UPDATE t SET b = 'b'", *STEPS[:2], *STEPS[3:4])
    db.sql("ALTER TABLE t RENAME renamed TO again; INSERT INTO t VALUES (9, 'a9')")
    drain(walcap, "--target", target.dsn)
    assert contents(target) == contents(db)


DOUBTS = {
    "whether column x is new": [
        "ALTER TABLE t RENAME b TO x",
        "INSERT INTO t VALUES (2)",
        "ALTER TABLE t DROP x, ADD y int",
        "ALTER TABLE t DROP y",
    ],
    "column x may have got new values": [
        "ALTER TABLE t ADD x float8 DEFAULT random()",
        "INSERT INTO t VALUES (2)",
    ],
    "column b may have got new values": [
        "ALTER TABLE t ALTER b TYPE text USING 'other'",
        "INSERT INTO t VALUES (2)",
    ],
    "it has the name of an earlier table": [
        "CREATE TABLE u(LIKE t INCLUDING ALL); DROP TABLE t; ALTER TABLE u RENAME TO t",
        "INSERT INTO t VALUES (2)",
    ],
}


@pytest.mark.parametrize("doubt", DOUBTS, ids=["rename", "default", "type", "namesake"])
def test_doubt_stops_a_target_and_the_printed_flags_pass_it(walcap, db, target, doubt):
    before = contents(target)
    db.sql(*DOUBTS[doubt])
    refusal = drain(walcap, "--target", target.dsn, expect=1).log
    assert doubt in refusal
    assert contents(target) == before
    target.sql(DOUBTS[doubt][0])
    flags = shlex.split(re.search("pass it with (.*), or", refusal)[1])
    walcap.call("pglogical", *NAMES, "--target", target.dsn, *flags)
    drain(walcap, "--target", target.dsn)
    assert target.rows("SELECT FROM t WHERE id = 2")


def test_table_that_joins_the_publication_stops_a_target(walcap, db, cluster):
    db.sql("CREATE TABLE t(id int)", "CREATE TABLE late AS SELECT 1 id")
    publish(db, "TABLE t")
    target = cluster.create_database()
    drain(walcap, "--target", target.dsn)
    db.sql(f"ALTER PUBLICATION {QUOTED} ADD TABLE late", "INSERT INTO late VALUES (2)")
    assert "it has joined the publication" in drain(walcap, "--target", target.dsn, expect=1).log


def test_file_has_a_rename_as_one_column_and_types_that_are_gone(walcap, db):
    db.sql("CREATE TYPE mood AS ENUM ('glad')", "CREATE TABLE t(id int PRIMARY KEY, a int, m mood)")
    publish(db, "TABLE t")
    drain(walcap, "--output", "out")
    db.sql("ALTER TABLE t RENAME a TO b; INSERT INTO t VALUES (1, 2, 'glad')")
    db.sql("DROP TYPE mood CASCADE")
    drain(walcap, "--output", "out")
    _, schema, row, _ = parse_events((walcap.directory / "out").read_bytes())
    columns = [
        [(column["number"], column["name"], column["type"]) for column in schema[side]["columns"]]
        for side in ("before", "after")
    ]
    assert columns == [[(1, "id", "integer"), (2, x, "integer"), (3, "m", "mood")] for x in "ab"]
    assert row["new"] == {"id": 1, "b": 2, "m": "glad"}


@pytest.mark.since(15)
def test_unpublished_columns_are_named_and_never_dropped(walcap, db, cluster):
    table = "CREATE TABLE t(id int PRIMARY KEY, secret text, a int, b int)"
    target = cluster.create_database()
    db.sql(table)
    target.sql(table)
    publish(db, "TABLE t(id, a, b)")
    db.sql("INSERT INTO t VALUES (1, 's', 2, 3)")
    log = drain(walcap, "--target", target.dsn).log
    assert "column secret of table public.t is not published" in log
    db.sql(f"ALTER PUBLICATION {QUOTED} SET TABLE t(id, b)", "INSERT INTO t VALUES (2)")
    assert "column a has joined or left" in drain(walcap, "--target", target.dsn, expect=1).log
    assert target.rows("SELECT * FROM t") == [(1, None, 2, 3)]
