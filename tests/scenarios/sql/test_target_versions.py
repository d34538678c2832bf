"""Each version as a source, and as a PostgreSQL target of the same version."""

import pytest

from lib.targets import new_target
from publishing import FETCH_NAMES, NAMES

FLOATS = ("0.1", "(0.1,-1e+300)", "[-1234567:-1234566]={0.1,1.234567e+06}", '{"<(0.1,0),0.7>"}')


def test_rows_with_and_without_a_key_reach_a_target_of_this_version(walcap, db, cluster):
    db.sql(
        "CREATE TYPE mood AS ENUM ('a', 'b')",
        "CREATE TABLE keyed(id int PRIMARY KEY, m mood, f float4, t timestamp(3))",
        "CREATE TABLE twins(j json, n numeric(5,2)); ALTER TABLE twins REPLICA IDENTITY FULL",
        "INSERT INTO keyed SELECT g, 'a', 0.1, now() FROM generate_series(1, 50) g",
        "INSERT INTO twins SELECT '{}', g % 2 FROM generate_series(1, 50) g",
    )
    with new_target("postgresql", cluster=cluster) as target:
        walcap.drain("--snapshot", "--target", target.uri)
        db.sql(
            "UPDATE keyed SET id = -id, m = 'b' WHERE id < 9; DELETE FROM keyed WHERE id > 40",
            "UPDATE twins SET n = NULL WHERE ctid IN (SELECT ctid FROM twins LIMIT 7)",
            "INSERT INTO keyed SELECT g, 'b' FROM generate_series(100, 150) g",
        )
        walcap.drain("--target", target.uri)
        for table in ("keyed", "twins"):
            target.assert_matches(db, table)


@pytest.mark.short
@pytest.mark.parametrize("engine", ["postgresql", "sqlite"])
@pytest.mark.parametrize("reader", ["run", pytest.param("pglogical", marks=pytest.mark.since(10))])
def test_floats_have_one_text_in_the_copy_the_stream_and_verify(walcap, db, engine, reader):
    """Before 12 the server prints 0.1 as 0.100000000000000006, and a target may keep that text."""
    db.sql("CREATE TABLE t(n int, f float8, p point, a float4[], c circle[], note text)")
    db.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    insert = "INSERT INTO t VALUES (%s, %s, %s, %s, %s, '0.10')"
    db.rows(insert, 1, *FLOATS)
    with new_target(engine) as target:
        flags = ["--target", target.uri]
        if reader == "run":
            walcap.drain("--snapshot", *flags)
            flags += walcap.node_flags
        else:
            walcap.call("fetch", *flags, *FETCH_NAMES)
            flags += NAMES
        db.rows(insert, 2, *FLOATS)
        db.sql("UPDATE t SET n = n + 10")
        walcap.call(reader, *flags, "--until", "now")
        columns = "n, CAST(p AS text), CAST(a AS text), CAST(c AS text), note"
        assert target.rows(f"SELECT {columns} FROM t ORDER BY n") == [
            (n, *FLOATS[1:], "0.10") for n in (11, 12)
        ]
        walcap.call("verify", "--target", target.uri)
        db.sql("UPDATE t SET p = '(0.10000000000000002,-1e+300)' WHERE n = 11")
        walcap.call("verify", "--target", target.uri, expect=1)
