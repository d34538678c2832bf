"""A command that has left out something that it was asked to carry does not exit 0."""

import os
import re
import shlex
import signal
import subprocess

import pytest

from format.test_sql_format import pipe
from lib import wait_until
from publishing import FETCH_NAMES, QUOTED, contents, drain, publish, start

pytestmark = pytest.mark.once
ITEM = "CREATE TABLE item(id int PRIMARY KEY); INSERT INTO item VALUES (1), (2)"
CUT_SHORT = "stopped by a signal before the end that was asked for"


@pytest.fixture
def other(cluster):
    return cluster.create_database()


def test_a_run_that_is_stopped_before_its_until_fails(walcap, db):
    walcap.init()
    db.sql(ITEM)
    run = walcap.start("--until", "FF/0")
    run.wait_for_rows(2)
    assert CUT_SHORT in run.stop(expect=1).log
    db.sql("INSERT INTO item VALUES (3)")
    assert walcap.drain().rows == [("insert", "item", {"id": 3})]


def test_pglogical_that_is_stopped_before_its_until_fails(walcap, db):
    publish(db)
    db.sql(ITEM)
    run = start(walcap, "--until", "FF/0")
    run.wait_for_rows(2)
    assert CUT_SHORT in run.stop(expect=1).log


def test_decode_that_is_stopped_fails(walcap, db, cluster):
    walcap.init("--catalog", "catalog")
    db.sql("CREATE TABLE item AS SELECT generate_series(1, 20000) AS id")
    cluster.switch_wal()
    flags = ["--catalog", "catalog", "--wal-dir", cluster.wal_dir]
    decode = walcap.spawn("decode", *flags, stdout=subprocess.PIPE)
    with decode.popen.stdout as output:
        assert output.read(1)
        decode.send(signal.SIGTERM)
        output.read()
    assert CUT_SHORT in decode.wait(expect=1).log


@pytest.mark.parametrize("command", ["fetch", "run"])
@pytest.mark.parametrize(
    ("handling", "rows"), [("none", [1, 2, 9]), ("truncate-if-exists", [1, 2])]
)
def test_a_copy_adds_to_rows_only_when_told_to(walcap, db, other, command, handling, rows):
    db.sql(ITEM)
    other.sql("CREATE TABLE item(id int PRIMARY KEY); INSERT INTO item VALUES (9)")
    snapshot = [*walcap.node_flags, "--snapshot", "--until", "now"] if command == "run" else []
    words = [command, *snapshot, "--target", other.dsn]
    refusal = walcap.call(*words, expect=1).log
    assert "public.item: the target has rows in it already" in refusal
    assert f"--table-handling {handling}" in refusal
    assert other.rows("TABLE item") == [(9,)]
    walcap.call(*words, "--table-handling", handling)
    assert other.rows("TABLE item ORDER BY 1") == [(n,) for n in rows]


@pytest.mark.since(13)
def test_fetch_refuses_a_table_that_its_publication_lacks(walcap, db, other):
    db.sql(
        ITEM,
        'CREATE TABLE "Left out"(id int PRIMARY KEY)',
        "CREATE TABLE sale(id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE sale_all PARTITION OF sale DEFAULT",
        f"CREATE PUBLICATION {QUOTED} FOR TABLE item, sale WITH (publish_via_partition_root)",
    )
    refusal = walcap.call("fetch", *FETCH_NAMES, "--target", other.dsn, expect=1).log
    assert not db.rows("SELECT FROM pg_replication_slots")
    db.sql(re.search("run on the source: (.*)", refusal)[1])
    walcap.call("fetch", *FETCH_NAMES, "--target", other.dsn)
    db.sql('INSERT INTO "Left out" VALUES (1); INSERT INTO sale VALUES (2)')
    drain(walcap, "--target", other.dsn)
    assert contents(other) == contents(db)


@pytest.mark.since(10)
def test_slot_changes_fails_when_another_reader_took_some(walcap, db):
    db.sql("SELECT pg_create_logical_replication_slot('s', 'test_decoding')")
    db.sql("CREATE TABLE item AS SELECT generate_series(1, 3) AS id")
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    filling = 0
    with pytest.raises(BlockingIOError):
        while True:
            filling += os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    changes = walcap.spawn("slot", "changes", "--slot", "s", stdout=writer)
    os.close(writer)
    peeked = "SELECT 1 FROM pg_stat_activity WHERE state = 'idle' AND query ~ 'slot_peek_changes'"
    wait_until(lambda: db.value(peeked), "the peek")
    db.sql("SELECT pg_logical_slot_get_changes('s', NULL, NULL)")
    with os.fdopen(reader, "rb") as output:
        assert b"INSERT" in output.read()[filling:]
    assert "something else reads from it" in changes.wait(expect=1).log


@pytest.mark.parametrize("variable", ["WALCAP_EXCLUDE_TABLES", "WALCAP_TABLES"])
def test_a_misspelt_choice_of_tables_delivers_nothing(walcap, db, variable):
    walcap.init()
    db.sql(ITEM)
    refused = walcap.drain(env={variable: "secret"}, expect=2)
    assert f"{variable} is not a setting" in refused.log
    assert refused.text == ""
    assert len(walcap.drain(env={"WALCAP_NODES": "1 2"}).rows) == 2


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE spare RENAME TO kept_too",
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
    ],
)
def test_statements_stop_where_only_a_copy_helps(walcap, db, make_target, change):
    target = make_target("sqlite")
    db.sql(
        "CREATE TYPE mood AS ENUM ('sad')",
        "CREATE TABLE kept(id int PRIMARY KEY, moods mood[]); INSERT INTO kept VALUES (1, '{sad}')",
        "CREATE TABLE spare(id int PRIMARY KEY); INSERT INTO spare VALUES (1)",
    )
    flags = ["--snapshot", "--table", "kept*", "--format", "sql", "-o", "dialect=sqlite"]
    pipe(walcap.drain(*flags).stdout, target)
    db.sql("INSERT INTO kept VALUES (2, '{sad}')", change)
    stopped = walcap.drain(*flags, expect=1)
    pipe(stopped.stdout, target)
    remedy = shlex.split(re.search(r"again with (--recopy \S+),", stopped.log)[1])
    pipe(walcap.drain(*flags, *remedy).stdout, target)
    for (table,) in db.rows("SELECT tablename FROM pg_tables WHERE tablename ~ '^kept'"):
        target.assert_matches(db, table)
