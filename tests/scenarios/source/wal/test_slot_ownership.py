"""A slot belongs to one node of one database, and a node's number to one source."""

import json
import re

import pytest

from lib import NODE, wait_until
from sources import finish_segment, ids, insert, insert_many, last_line, numbered, recycle

SLOTS = "SELECT slot_name, restart_lsn FROM pg_replication_slots ORDER BY 1"
ROWS = "SELECT id FROM t ORDER BY 1"


@pytest.fixture
def db(cluster):
    return numbered(cluster)


def own_slot(refused):
    """The flag that a refusal offers."""
    return re.search(r"of its own with (--slot \w+)", last_line(refused))[1].split()


def test_source_that_is_made_read_only_drains(cluster, db, walcap, tmp_path):
    output = tmp_path / "changes"
    walcap.init()
    run = walcap.start("--output", output)
    walcap.wait_until_streaming(run)
    for first in range(0, 3000, 500):
        insert_many(db, first, 500)
    cluster.admin.sql(f"ALTER DATABASE {db.name} SET default_transaction_read_only = on")
    cluster.admin.rows(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s AND pid <> %s",
        db.name,
        db.session.pid,
    )
    run.wait_for_log("trying again")
    walcap.command("position", "--wait", "--wait-timeout", "30s")
    run.stop()
    walcap.drain("--output", output)
    assert ids(output.read_bytes()) == list(range(3000))
    walcap.command("preflight", "--output", output)
    walcap.command("drop")
    assert db.rows(SLOTS) == []


@pytest.mark.parametrize("state", ["in the cluster", "on another server"])
def test_node_with_another_state_leaves_the_slot_alone(cluster, db, new_cluster, new_walcap, state):
    home = db if state == "in the cluster" else new_cluster().admin
    owner = new_walcap(db, home)
    owner.init()
    db.sql("CHECKPOINT")
    insert(db, 1, 2)
    before = db.rows(SLOTS)

    stranger = new_walcap(db, cluster.admin)
    assert "--state" in last_line(stranger.drain(expect=1))
    for command in ("init", "reset", "drop", "slot drop", "slot create", "preflight"):
        stranger.command(command, expect=1)
    assert db.rows(SLOTS) == before
    assert ids(owner.drain()) == [1, 2]


@pytest.mark.parametrize("first_runs", [False, True], ids=["stopped", "running"])
@pytest.mark.parametrize("named", [[], ["--slot", "shared"]], ids=["default", "named"])
def test_one_number_in_two_databases(cluster, db, new_walcap, first_runs, named):
    other = numbered(cluster)
    first, second = new_walcap(db), new_walcap(other)
    first.slot = named[1] if named else first.slot
    first.init(*named)
    if first_runs:
        run = first.start()
        first.wait_until_streaming(run)
    insert(db, 1)

    refused = second.drain(*named, expect=1, timeout=30)
    assert f"belongs to node {NODE} of database {db.name}" in last_line(refused)
    assert db.name in last_line(second.command("drop", *named, expect=1))
    assert db.name in last_line(second.call("slot", "drop", "--slot", first.slot, expect=1))
    second.init(*own_slot(refused))
    insert(other, 2)
    assert ids(second.drain()) == [2]
    second.command("drop")

    if first_runs:
        run.wait_for_rows(1)
    assert ids(run.stop() if first_runs else first.drain()) == [1]
    assert [name for name, _ in db.rows(SLOTS)] == [first.slot]


@pytest.mark.parametrize("command", ["run", "reset", "drop"])
def test_stored_nodes_that_name_one_slot_are_parted(new_cluster, new_walcap, command):
    """As the first release left them: the second database's node has taken the slot over."""
    cluster = new_cluster()
    one, two = numbered(cluster), numbered(cluster)
    first, second = new_walcap(one), new_walcap(two)
    first.init()
    second.init("--slot", "meanwhile")
    insert(one, 1)
    insert(two, 2)
    cluster.admin.sql("SELECT pg_drop_replication_slot('meanwhile')")
    two.rows("UPDATE bus_push_capture SET slot_name = %s", first.slot)
    finish_segment(cluster)
    held = cluster.restart_lsn(first.slot)

    if command == "run":
        assert ids(second.drain()) == [2]
    else:
        second.command(command)
    assert cluster.restart_lsn(first.slot) == held
    recycle(cluster)
    assert ids(first.drain()) == [1]
    if command != "drop":
        insert(two, 3)
        recycle(cluster)
        assert ids(second.drain()) == [3]


@pytest.mark.parametrize("then", ["init", "drop"])
def test_slot_of_a_start_that_was_killed_is_free(cluster, db, walcap, then):
    early = db.connect()
    early.sql("BEGIN", "INSERT INTO t VALUES (1)")
    db.sql("CHECKPOINT")
    init = walcap.spawn("init", *walcap.node_flags)
    init.wait_for_log("waiting")
    init.wait_until(lambda: cluster.restart_lsn(walcap.slot), "a slot that keeps WAL")
    init.kill()
    early.sql("COMMIT", "CHECKPOINT")

    walcap.command(then)
    if then == "drop":
        assert db.rows(SLOTS) == []
    else:
        insert(db, 2)
        assert ids(walcap.drain()) == [2]


@pytest.mark.since(9.6)
def test_slot_that_was_just_made_by_hand_is_adopted_when_it_is_named(db, walcap):
    walcap.call("slot", "create", "--slot", "mine")
    walcap.init("--slot", "mine")
    insert(db, 1)
    assert ids(walcap.drain()) == [1]


def test_first_run_that_waits_while_the_source_enters_a_new_segment(cluster, db, walcap):
    early = db.connect()
    early.sql("BEGIN", "INSERT INTO t VALUES (1)")
    db.sql("CHECKPOINT")
    run = walcap.start()
    run.wait_for_log("waiting")
    finish_segment(cluster)
    finish_segment(cluster)
    early.sql("COMMIT")
    run.wait_for_log("captures database")
    insert(db, 2)
    run.wait_for_rows(1)
    assert ids(run.stop()) == [2]


@pytest.mark.once
def test_one_number_of_two_sources_in_one_state(cluster, db, new_walcap):
    first = new_walcap(db, cluster.admin)
    first.init()
    insert(db, 1)
    second = new_walcap(numbered(cluster), cluster.admin)
    for command in ("init", "run", "reset", "drop"):
        assert db.name in last_line(second.command(command, expect=1))
    assert ids(first.drain()) == [1]


def published(cluster, table, node):
    """A database with one published table, and the flags of a pglogical that reads it."""
    source = cluster.create_database()
    source.sql(
        f"CREATE TABLE {table}(id int PRIMARY KEY)",
        f"CREATE PUBLICATION p FOR TABLE {table}",
        f"SELECT pg_create_logical_replication_slot('{table}', 'pgoutput')",
    )
    flags = ["--source", source.dsn, "--slot", table, "--publication-name", "p", "--until", "now"]
    return source, ["pglogical", "--node", node, *flags]


@pytest.mark.once
@pytest.mark.since(10)
@pytest.mark.parametrize("place", ["--target", "--state"])
def test_one_number_of_two_logical_sources(cluster, new_walcap, place):
    walcap = new_walcap()
    shared = cluster.create_database()
    shared.sql("CREATE TABLE a(id int PRIMARY KEY)", "CREATE TABLE b(id int PRIMARY KEY)")
    (a, read_a), (b, read_b) = published(cluster, "a", 1), published(cluster, "b", 1)
    b.sql("INSERT INTO b VALUES (1)")
    a.sql("INSERT INTO a VALUES (2)")
    walcap.call(*read_a, place, shared.dsn)
    assert "choose another --node" in last_line(walcap.call(*read_b, place, shared.dsn, expect=1))

    read_b[2] = 2
    run = walcap.call(*read_b, place, shared.dsn)
    assert (shared.rows("TABLE b") == [(1,)]) if place == "--target" else (ids(run) == [1])


@pytest.mark.once
def test_fetch_does_not_take_the_number_of_another_sources_node(cluster, db, walcap, new_walcap):
    target = cluster.create_database()
    walcap.init()
    insert(db, 1)
    walcap.drain("--snapshot", "--target", target.dsn)

    other = cluster.create_database()
    other.sql("CREATE TABLE u AS SELECT 7 id")
    flags = ["--target", target.dsn, "--table-handling", "truncate-if-exists"]
    refused = new_walcap(other).command("fetch", *flags, expect=1)
    assert "choose another --node" in last_line(refused)
    new_walcap(other, node=2).command("fetch", *flags)

    insert(db, 2)
    walcap.drain("--target", target.dsn)
    assert (target.rows(ROWS), target.rows("TABLE u")) == ([(1,), (2,)], [(7,)])


def health(walcap, expect):
    report = walcap.call("slot", "health", "--json", "--sample", "0", expect=expect)
    return {slot["slot"]: slot["verdict"] for slot in json.loads(report.text)["slots"]}


@pytest.mark.once
def test_health_without_a_node_covers_the_cluster(cluster, db, walcap, new_cluster, new_walcap):
    walcap.init()
    walcap.wait_until_streaming(walcap.start())
    assert health(walcap, 0) == {walcap.slot: "ok"}

    new_walcap(numbered(cluster), node=2).init("--slot", "by_any_name")
    new_walcap(numbered(cluster), new_cluster().admin, 3).init()
    expected = {walcap.slot: "ok", "by_any_name": "critical", "walcap_3": "critical"}
    assert health(walcap, 2) == expected
    assert health(new_walcap(cluster.admin), 2) == expected
    walcap.command("slot health", "--sample", "0")


@pytest.mark.once
def test_position_of_a_node_that_has_died(db, walcap):
    walcap.init()
    run = walcap.start()
    walcap.wait_until_streaming(run)
    run.kill()
    wait_until(lambda: not db.value("SELECT bool_or(active) FROM pg_replication_slots"))
    insert_many(db, 0, 2000)
    db.sql("UPDATE bus_push_capture SET updated_at = now() - interval '27 s'")

    (node,) = json.loads(walcap.command("position", "--json", "--stale-after", "1h").text)
    assert node["seconds_behind"] >= 27
    assert node["running"] is False
    assert re.search(r"up to .*\(not running\)", walcap.command("position").text)

    wait = walcap.spawn("position", "--wait", "--stale-after", "1h", *walcap.node_flags)
    wait.wait_for_log(f"node {NODE} is not running")
    run = walcap.start()
    wait.wait()
    assert ids(run.stop()) == list(range(2000))
