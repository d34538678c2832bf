"""Each remedy that a stop of the copy prints is run, and leaves the two sides equal."""

import re
import shlex

import pytest
from test_copy_moments import PLAIN, SWAP_TABLES, as_plain_role, new_copy

from holds import holds
from replicas import Replica
from sources import keep_wal

__all__ = ["holds", "new_copy"]
pytestmark = [pytest.mark.since(12), pytest.mark.once, pytest.mark.slow]

FETCH = ("fetch",)
STATE_TABLES = "SELECT tablename FROM pg_tables WHERE tablename ~ '^bus_push_'"

NEEDS_PG_DUMP = pytest.mark.before(19)


def flags_after(words, log):
    """The flags that the stop gives after those words."""
    return shlex.split(re.search(rf"{words} ((?:--[\w-]+(?: [^-\s,][^\s,]*)? ?)+)", log)[1])


@NEEDS_PG_DUMP
@pytest.mark.parametrize(("words", "own_rows"), [("replace them with", 0), ("add to them with", 1)])
def test_target_has_rows_already(new_copy, words, own_rows):
    copy = new_copy(PLAIN, prepared=True, command=FETCH)
    copy.target.sql("INSERT INTO p1 VALUES (9, 'mine')")
    copy.finish(*flags_after(words, copy.finish(expect=1).log))
    assert copy.target.value("SELECT count(*) FROM p1 WHERE id = 9") == own_rows
    copy.target.sql("DELETE FROM p1 WHERE id = 9")
    copy.require_equal()


@NEEDS_PG_DUMP
def test_row_that_was_there_has_a_key_of_the_source(new_copy):
    copy = new_copy(PLAIN, prepared=True)
    copy.target.sql("INSERT INTO p1 VALUES (1, 'mine')")
    stop = copy.finish("--table-handling", "none", expect=1).log
    copy.finish(*shlex.split(re.search(r"(--table-handling \S+) removes the rows", stop)[1]))
    copy.require_equal()


def test_table_of_another_shape(new_copy):
    copy = new_copy(PLAIN)
    copy.target.sql("CREATE TABLE p1(id int PRIMARY KEY, other int)")
    copy.finish(*flags_after("or let", copy.finish(expect=1).log))
    copy.require_equal()


def test_rows_of_the_user_beside_an_unfinished_copy(new_copy):
    copy = new_copy(PLAIN)
    copy.finish()
    # As after a kill between the commits of two ranges.
    copy.target.sql(
        "UPDATE bus_push_copy SET traits = replace(traits, 'done', 'pending')"
        " WHERE table_name = 'p1'",
        "INSERT INTO p1 VALUES (9, 'mine')",
    )
    copy.finish(*flags_after("replace them all, add", copy.finish(expect=1).log))
    copy.require_equal()


def test_target_has_the_copy_of_another_database(cluster, new_copy):
    copy = new_copy(PLAIN, command=("fetch", "--node", "7"))
    another = cluster.create_database()
    another.sql(PLAIN, "UPDATE p1 SET a = 'another'")
    copy.finish("--source", another.dsn)
    copy.finish(*flags_after("to replace it, add", copy.finish(expect=1).log))
    copy.require_equal()


def test_recopy_of_a_former_name(db, new_copy):
    copy = new_copy(PLAIN)
    copy.finish()
    db.sql("ALTER TABLE p1 RENAME TO p3")
    assert "give the name that the table has now" in copy.finish("--recopy", "p1", expect=1).log
    copy.finish("--recopy", "p3")
    copy.require_equal()


def test_tables_that_would_meet(db, cluster, new_copy, make_target):
    copy = new_copy(f"{PLAIN}; CREATE SCHEMA s; CREATE TABLE s.p1 AS SELECT 5 AS n", "sqlite")
    assert "leave one out with --exclude-table" in copy.finish(expect=1).log
    copy.finish("--exclude-table", "s.p1")
    second = make_target("sqlite", cluster=cluster)
    flags = ("--node", "8", "--table", "s.p1", "--target", second.uri)
    copy.walcap.call("run", "--snapshot", "--until", "now", *flags)
    assert second.rows("SELECT n FROM p1") == [(5,)]
    db.sql("DROP SCHEMA s CASCADE")
    copy.require_equal()


@pytest.mark.parametrize("remedy", ["grant", "exclude"])
def test_role_may_not_read(db, new_copy, remedy):
    schema = 'CREATE TABLE "Odd one" AS SELECT 1 AS n'
    role = f'"Reader {db.name}"'
    copy = new_copy(schema, command=FETCH)
    db.sql(f"CREATE ROLE {role} LOGIN", f"GRANT SELECT ON apart TO {role}")
    source = ("--source", f"{db.dsn} user='Reader {db.name}'")
    stop = copy.finish(*source, expect=1).log
    if remedy == "grant":
        db.sql(re.search(r"run (GRANT .*), with USAGE", stop)[1])
        copy.finish(*source)
    else:
        copy.finish(*source, *shlex.split(re.search(r"or add (.*)", stop)[1]))
        db.sql('DROP TABLE "Odd one"')
    copy.require_equal()


@NEEDS_PG_DUMP
@pytest.mark.parametrize("remedy", ["DEFERRABLE", "after the copy", "session_replication_role"])
def test_foreign_keys_form_a_cycle(new_copy, remedy):
    keys = [("p1", "p2"), ("p2", "p1")]
    adding = [f"ALTER TABLE {a} ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES {b}" for a, b in keys]
    tables = [f"CREATE TABLE {a}(id int PRIMARY KEY); INSERT INTO {a} VALUES (1)" for a, _ in keys]
    copy = new_copy(";".join(tables + adding), prepared=True)
    as_plain_role(copy)
    assert remedy in copy.finish(expect=1).log
    if remedy == "DEFERRABLE":
        copy.target.sql(*(f"ALTER TABLE {a} ALTER CONSTRAINT k DEFERRABLE" for a, _ in keys))
    elif remedy == "after the copy":
        copy.target.sql(*(f"ALTER TABLE {a} DROP CONSTRAINT k" for a, _ in keys))
    else:
        copy.target.sql(f"ALTER ROLE {copy.target.db.name} SUPERUSER")
    copy.finish()
    copy.require_equal()


def test_ddl_in_every_snapshot(db, new_copy):
    copy = new_copy(PLAIN)
    run = copy.start()
    for hold in copy.holds.of(run):
        if hold.table == "public.p2" and not hold.has_lock:
            db.sql("TRUNCATE p2; INSERT INTO p2 VALUES (3, 3)")
        hold.release()
    assert "run the same command again" in run.wait(expect=1).log
    copy.finish()
    copy.require_equal()


def test_rows_of_the_record_are_missing(db, new_copy):
    copy = new_copy(PLAIN)
    copy.finish()
    copy.target.sql("DELETE FROM bus_push_copy WHERE entry = 1")
    db.sql("INSERT INTO p1 VALUES (5)")
    stop = copy.finish(expect=1).log
    assert "remove the rest" in stop
    copy.target.sql("DELETE FROM bus_push_copy")
    copy.finish(*flags_after("copy again with", stop))
    copy.require_equal()


def test_fetch_for_a_node_whose_state_is_behind_its_target(db, walcap, new_copy):
    copy = new_copy(PLAIN)
    copy.finish()
    states = [name for (name,) in db.rows(STATE_TABLES)]
    db.sql(*(f"CREATE TEMP TABLE kept_{t} AS TABLE {t}" for t in states))
    db.sql(SWAP_TABLES)
    copy.finish()
    # As after a kill between the target's commit and the save.
    db.sql(*(f"DELETE FROM public.{t}; INSERT INTO {t} TABLE kept_{t}" for t in states))
    stop = walcap.command("fetch", *copy.destination, "--recopy", "p2", expect=1).log
    assert "give these flags to walcap run" in stop
    copy.finish("--recopy", "p2")
    copy.require_equal()


def test_copy_has_commits_that_a_failover_lost(cluster, new_cluster, new_walcap, make_target):
    primary = new_cluster(keep_wal(cluster.version))
    db = primary.create_database()
    db.sql(PLAIN)
    state = cluster.create_database()
    target = make_target("postgresql", cluster=cluster)
    walcap = new_walcap(db, state)
    with primary.standby() as standby:
        walcap.drain("--snapshot", "--target", target.uri)
        standby.wait_for_replay(primary)
        standby.promote()
        db.sql("INSERT INTO p1 SELECT generate_series(10, 999)")
        walcap.command("fetch", "--target", target.uri, "--recopy", "p1")
        moved = Replica(new_walcap(standby.database(db.name), state), target)
        moved.drain(*flags_after("copy again with", moved.drain(expect=1).log))
        moved.require_equal()
