"""A PostgreSQL target of the same version as the source, for each version."""

from lib.targets import new_target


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
