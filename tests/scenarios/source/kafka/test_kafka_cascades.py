"""InnoDB's cascades through topics of several partitions."""

import re
import secrets

import pytest

import cascading
from binlogs import only
from cascading import BOTH, TABLES, Workload
from engines import on
from kafka_topics import MARKS, topics
from lib import wait_until

__all__ = ["topics"]
pytestmark = [*MARKS, pytest.mark.slow]

STATE = ("--state", "sqlite:state")


def copy_to(topics, source):
    source.walcap.call("fetch", "--source", source.db.uri, *topics.sink(), *STATE)


def is_equal(source, target, tables):
    try:
        source.assert_equals(target, *tables)
    except AssertionError:
        return False
    return True


@only("mariadb")
@on("postgresql")
def test_a_workload_ends_equal_in_a_group(source, target, topics):
    walcap, apply = source.walcap, topics.source(target.uri)
    cascading.create(source.db)
    workload = Workload(source.db, 3)
    workload.run(15)
    copy_to(topics, source)
    workload.run(12)
    source.sql(
        "INSERT INTO org VALUES (50, 'Zürich', NULL)",
        "INSERT INTO tag VALUES (-1, 'ZURICH')",
        "DELETE FROM org WHERE id = 50",
    )
    source.drain(*topics.sink(), *STATE)
    log = walcap.call(*apply, "--until", "now", expect=1).log
    apply += [re.search(r"with (--\S+) URI", log)[1], source.db.uri]
    walcap.call(*apply, "--until", "now")
    source.assert_equals(target, *TABLES)

    group = [walcap.spawn(*apply) for _ in range(2)]
    producer = source.follow(*topics.sink(), *STATE)
    producer.wait_for_log("reading the binlog")
    workload.run(5)
    producer.kill()
    source.drain(*topics.sink(), *STATE)
    wait_until(lambda: is_equal(source, target, TABLES), "equal tables", 120)
    for process in group:
        process.stop()


@only("mariadb")
@on("postgresql")
def test_a_consumer_that_cannot_follow_says_so(source, target, topics):
    walcap, schema = source.walcap, source.db.name
    source.sql(
        "CREATE TABLE p (id int PRIMARY KEY)",
        f"CREATE TABLE c (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id) {BOTH})",
        f"CREATE TABLE g (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES c (id) {BOTH})",
        *(f"INSERT INTO {table} VALUES (1), (2), (3)" for table in "pcg"),
    )
    copy_to(topics, source)
    role = f"plain_{secrets.token_hex(4)}"
    target.sql(f"CREATE ROLE {role} LOGIN", f"ALTER DATABASE {target.db.name} OWNER TO {role}")
    apply = [*topics.source(target.uri.replace("postgres@", f"{role}@")), "--until", "now"]
    walcap.call(*apply)
    target.sql(f"ALTER TABLE {schema}.g ADD FOREIGN KEY (id) REFERENCES {schema}.c {BOTH}")

    source.sql("UPDATE p SET id = 4 WHERE id = 1")
    source.drain(*topics.sink(), *STATE)
    assert "would do so out of order" in walcap.call(*apply, expect=1).log
    target.sql(f"ALTER TABLE {schema}.g DROP CONSTRAINT g_id_fkey")
    walcap.call(*apply)
    source.assert_equals(target, "p", "c", "g")

    source.sql("DELETE FROM p WHERE id = 2")
    source.drain(*topics.sink(), *STATE)
    log = walcap.call(*apply, "--exclude-table", "c", expect=1).log
    assert "it goes on to g by way of that table" in log
    # The topic of g is not read, so its rows stay.
    apply[apply.index("--topic") + 1] = f"^{topics.prefix}[.].*[.][pc]$"
    walcap.call(*apply)
    source.assert_equals(target, "p", "c")
    assert len(target.dump("g", schema)) == 3


@only("mariadb")
@on("postgresql")
def test_names_and_values_that_postgresql_spells_otherwise(source, target, topics):
    long, one, two = "c" * 64, "1" * 32, "a" * 32
    source.sql(
        "SET sql_mode = ''",
        "CREATE TABLE p (ID binary(16) PRIMARY KEY, Day date, g point)",
        f"CREATE TABLE c (id int PRIMARY KEY, {long} datetime, p binary(16),"
        f" FOREIGN KEY (p) REFERENCES p (ID) {BOTH})",
        f"INSERT INTO p VALUES (x'{one}', '2020-01-01', NULL), (x'{two}', 0, POINT(1, 2))",
        f"INSERT INTO c VALUES (1, 0, x'{one}'), (2, 0, x'{two}')",
    )
    target.sql(
        "CREATE EXTENSION postgis", "CREATE TABLE p (id uuid PRIMARY KEY, day date, g geometry)"
    )
    copy_to(topics, source)
    source.sql(f"DELETE FROM p WHERE ID = x'{one}'", "UPDATE p SET g = POINT(3, 4)")
    source.drain(*topics.sink(), *STATE)
    source.walcap.call(*topics.source(target.uri), "--target-schema", "public", "--until", "now")
    assert target.rows("SELECT replace(id::text, '-', ''), day::text, ST_AsText(g) FROM p") == [
        (two, "-infinity", "POINT(3 4)")
    ]
    assert target.rows("SELECT id, at::text FROM c c(id, at)") == [(2, "-infinity")]
