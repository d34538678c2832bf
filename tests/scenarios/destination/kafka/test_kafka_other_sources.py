"""fetch, pglogical and mylogical into Kafka, and from there to PostgreSQL."""

import json
import re
import shlex

import pytest

from binlogs import Source
from kafka_topics import MARKS, contents, topics
from lib.mysql import MyServer
from publishing import FETCH_NAMES, drain, publish

__all__ = ["topics"]
pytestmark = MARKS

TABLE = "CREATE TABLE item(id int PRIMARY KEY, v varchar(9))"
CHANGES = (
    "INSERT INTO item VALUES (3, 'c'), (4, 'd')",
    "UPDATE item SET id = id + 10 WHERE id IN (1, 3)",
    "ALTER TABLE item ADD n int",
    "UPDATE item SET n = id WHERE id > 2",
    "DELETE FROM item WHERE id = 4",
)


@pytest.mark.since(10)
def test_from_a_logical_slot(db, cluster, walcap, topics):
    db.sql(TABLE, "INSERT INTO item VALUES (1, 'a'), (2, 'b')")
    walcap.call("fetch", *FETCH_NAMES, *topics.sink())
    db.sql(*CHANGES)
    drain(walcap, *topics.sink())
    target = cluster.create_database()
    walcap.call(*topics.source(target), "--until", "now")
    assert contents(target) == contents(db)

    db.sql("ALTER TABLE item ALTER v TYPE text USING 'other'", "INSERT INTO item VALUES (5)")
    db.sql("CREATE TABLE later(id int PRIMARY KEY); INSERT INTO later VALUES (1)")
    drain(walcap, *topics.sink())
    db.sql("ALTER TABLE item RENAME n TO m", "DELETE FROM later")
    drain(walcap, *topics.sink())
    walcap.call(*topics.source(target), "--until", "now")
    assert contents(target) == contents(db)


def test_from_a_binlog(db, new_walcap, topics):
    walcap = new_walcap()
    with MyServer("mariadb") as server:
        source = Source(server.create_database(), walcap)
        source.sql(TABLE, "INSERT INTO item VALUES (1, 'a'), (2, 'b')", *CHANGES)
        for state in ("first", "again"):
            source.drain(*topics.sink(), "--state", f"sqlite:{state}")
    walcap.call(*topics.source(db), "--until", "now", "--target-schema", "public")
    assert db.rows("TABLE item ORDER BY id") == [(2, "b", None), (11, "a", 11), (13, "c", 13)]


def test_a_prepared_table_in_another_case_gets_no_twin(db, new_walcap, topics):
    walcap = new_walcap()
    with MyServer("mariadb") as server:
        source = Source(server.create_database(), walcap)
        source.sql(TABLE, "CREATE TABLE T (id int PRIMARY KEY)", "INSERT INTO T VALUES (1)")
        source.drain(*topics.sink(), "--state", "sqlite:state")
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    apply = (*topics.source(db), "--until", "now", "--target-schema", "public")
    log = walcap.call(*apply, expect=1).log
    walcap.call(*apply, *shlex.split(re.search(r"--rename '.*?'", log)[0]))
    assert db.rows("TABLE t") == [(1,)]
    assert not db.rows("SELECT FROM pg_tables WHERE tablename = 'T'")


@pytest.mark.parametrize("state", [["--state", "sqlite:state"], []], ids=["state", "no state"])
def test_a_binlog_goes_on_from_its_copy(db, new_walcap, topics, state):
    walcap = new_walcap()
    with MyServer("mariadb") as server:
        source = server.create_database()
        words = ["--source", source.uri, *topics.sink(), *state]
        follow = ["mylogical", *words, "--until", "now"]

        def assert_arrives():
            walcap.call(*topics.source(db), "--until", "now", "--target-schema", "public")
            rows = "SELECT * FROM item ORDER BY id"
            assert db.rows(rows) == list(source.rows(rows))

        source.sql(TABLE, "INSERT INTO item VALUES (1, 'a'), (2, 'b')")
        summary = json.loads(walcap.call("fetch", *words).text.splitlines()[-1])
        source.sql(*CHANGES)
        if not state:
            assert "cdc_cursor as --default-gtid-set" in walcap.call(*follow, expect=1).log
            walcap.call(*follow, "--default-gtid-set", summary["cdc_cursor"])
        walcap.call(*follow)
        assert_arrives()

        source.sql("UPDATE item SET n = 1", "ALTER IGNORE TABLE item ADD UNIQUE (n)")
        walcap.call(*follow)
        source.sql("ALTER TABLE item CHANGE n m double NOT NULL")
        walcap.call(*follow)
        source.sql("INSERT INTO item VALUES (20, 'z', 2)")
        walcap.call(*follow)
        assert_arrives()


@pytest.mark.since(10)
@pytest.mark.parametrize("fault", ["no slot", "wider"])
def test_a_slot_leaves_no_gap_in_the_topics(db, cluster, walcap, topics, fault):
    db.sql(TABLE, "INSERT INTO item VALUES (1, 'a'), (2, 'b')")
    words = [*topics.sink(), "--state", "sqlite:state"]
    if fault == "no slot":
        walcap.call("fetch", *topics.sink())
        db.sql("DELETE FROM item WHERE id = 1")
        publish(db)
    else:
        publish(db)
        drain(walcap, *words, "--exclude-table", "item")
    assert "--state" in drain(walcap, *topics.sink(), expect=1).log
    log = drain(walcap, *words, expect=1).log
    walcap.call("fetch", *words, *shlex.split(re.search(r"walcap fetch ([^;]*)", log)[1]))
    db.sql("INSERT INTO item VALUES (3, 'c')")
    drain(walcap, *words)
    target = cluster.create_database()
    walcap.call(*topics.source(target), "--until", "now")
    assert contents(target) == contents(db)


@pytest.mark.since(10)
def test_a_slot_that_has_fed_the_topics_goes_on(db, walcap, topics):
    db.sql(TABLE)
    publish(db, "TABLE item")
    db.sql("INSERT INTO item VALUES (1, 'a')")
    for _ in range(2):
        drain(walcap, *topics.sink())
    words = [*topics.sink(), "--state", "sqlite:state"]
    drain(walcap, *words, re.search(r"add (\S+) once", drain(walcap, *words, expect=1).log)[1])
    drain(walcap, *words)
