"""Each way out that a node's stop prints is taken, and the node then delivers what it should."""

import fcntl
import re
import shlex
import subprocess

import pytest

from lib import NODE, wait_until
from sources import finish_segment, ids, insert, keep_wal, last_line, numbered, wait_for_id

pytestmark = pytest.mark.once
ROWS = "SELECT id FROM t ORDER BY 1"
SLOTS = "SELECT slot_name FROM pg_replication_slots ORDER BY 1"


@pytest.fixture
def db(cluster):
    return numbered(cluster)


def stop(walcap, *flags, **options):
    return last_line(walcap.drain(*flags, expect=1, **options))


def words(message, pattern):
    return shlex.split(re.search(pattern, message)[1])


def run_printed(walcap, message):
    """Runs the command that ends the message."""
    state = walcap.node_flags[2:] if "--node" in message.rpartition("walcap ")[2] else []
    return walcap.call(*words(message, r".*walcap (.*)"), *state)


def goes_on(walcap, *flags, before=()):
    insert(walcap.source, 100)
    assert ids(walcap.drain(*flags)) == [*before, 100]


@pytest.mark.parametrize("way", ["a slot of its own", "drop it"])
def test_slot_of_an_unknown_reader(cluster, db, walcap, way):
    db.rows("SELECT pg_create_physical_replication_slot(%s, true)", walcap.slot)
    message = stop(walcap)
    assert "for another reader" in message
    if way == "drop it":
        run_printed(walcap, message)
        walcap.init()
    else:
        walcap.init(*words(message, r"(--slot \w+),"))
        assert len(db.rows(SLOTS)) == 2
    goes_on(walcap)


@pytest.mark.parametrize("command", ["drop", "slot drop"])
def test_slot_that_no_known_node_has_is_dropped_by_name(db, walcap, command):
    db.rows("SELECT pg_create_physical_replication_slot(%s, true)", walcap.slot)
    run_printed(walcap, last_line(walcap.command(command, expect=1)))
    assert db.rows(SLOTS) == []


def test_slot_of_another_databases_node_is_dropped_by_force(cluster, db, walcap, new_walcap):
    walcap.init()
    command = ["slot", "drop", "--slot", walcap.slot]
    elsewhere = new_walcap(cluster.admin)
    elsewhere.call(*command, *words(last_line(elsewhere.call(*command, expect=1)), r"(--force)"))
    assert db.rows(SLOTS) == []


@pytest.mark.before(19)  # 19 is installed without pg_receivewal
def test_slot_that_a_replication_client_holds(cluster, db, walcap, tmp_path):
    walcap.init()
    insert(db, 1)
    (tmp_path / "wal").mkdir()
    receive = [cluster.bindir / "pg_receivewal", "-d", db.dsn, "-D", tmp_path / "wal"]
    with subprocess.Popen([*receive, "--slot", walcap.slot, "--no-loop"]) as client:
        try:
            wait_until(lambda: db.value("SELECT active FROM pg_replication_slots"))
            assert "stop the walcap or other client" in stop(walcap, "--no-loop")
        finally:
            client.kill()
    goes_on(walcap, before=[1])


def test_logical_slot_in_the_way(db, walcap):
    make = "SELECT pg_create_logical_replication_slot(%s, 'test_decoding')"
    db.rows(make, walcap.slot)
    slot = words(stop(walcap), r"(--slot \w+)$")
    walcap.init(*slot)
    insert(db, 1)
    db.rows("SELECT pg_drop_replication_slot(%s)", slot[1])
    db.rows(make, slot[1])
    run_printed(walcap, stop(walcap))
    goes_on(walcap, before=[1])


def test_state_that_was_not_named(cluster, db, new_walcap):
    new_walcap(db, cluster.admin).init()
    insert(db, 1)
    (home,) = words(stop(new_walcap(db)), r"name database (\w+), which has its state")
    goes_on(new_walcap(db, cluster.database(home)), before=[1])


def test_node_of_another_source(cluster, db, new_walcap):
    owner, stranger = new_walcap(db, cluster.admin), new_walcap(numbered(cluster), cluster.admin)
    owner.init()
    assert "choose another --node" in stop(stranger)
    second = new_walcap(stranger.source, cluster.admin, 2)
    second.init()
    goes_on(second)
    stranger.command("drop", *words(last_line(stranger.command("drop", expect=1)), "(--force)"))
    assert cluster.admin.rows("SELECT nodeid FROM bus_push_capture") == [(2,)]
    assert db.rows(SLOTS) == [(owner.slot,), (second.slot,)]


@pytest.mark.parametrize("what", ["database", "cluster"])
def test_source_that_was_replaced(cluster, db, new_cluster, new_walcap, what):
    walcap = new_walcap(db, cluster.admin)
    walcap.init()
    db.drop()
    host = cluster if what == "database" else new_cluster(initdb=["-k"])
    walcap.source = host.create_database(db.name)
    walcap.source.sql("CREATE TABLE t(id int PRIMARY KEY)")
    run_printed(walcap, stop(walcap))
    goes_on(walcap)


def test_rows_of_a_running_node_that_vanish(db, walcap):
    walcap.init()
    run = walcap.start()
    insert(db, 1)
    wait_for_id(run, 1)
    tables = ("capture", "catalog")
    db.sql("; ".join(f"CREATE TEMP TABLE {t} (LIKE bus_push_{t})" for t in tables))
    move = "WITH gone AS (DELETE FROM bus_push_{0} RETURNING *) INSERT INTO {0} TABLE gone"
    db.sql("; ".join(move.format(table) for table in tables))
    assert "restore its rows" in last_line(run.wait(expect=1))
    db.sql(*(f"INSERT INTO bus_push_{table} TABLE {table}" for table in tables))
    insert(db, 2)
    assert ids(walcap.drain()) in ([2], [1, 2])


def test_half_of_the_state(db, walcap):
    walcap.init()
    db.sql("DROP TABLE bus_push_catalog")
    (table,) = words(stop(walcap), r"drop (public\.\w+)")
    db.sql(f"DROP TABLE {table}")
    assert walcap.slot in walcap.call("slot", "list").text
    walcap.call("slot", "drop", "--slot", walcap.slot)
    walcap.init()
    goes_on(walcap)


@pytest.mark.parametrize("way", ["rename", "--state"])
def test_users_table_with_the_states_name(cluster, db, walcap, way):
    db.sql("CREATE TABLE bus_push_capture(n int)")
    assert way in stop(walcap)
    if way == "rename":
        db.sql("ALTER TABLE bus_push_capture RENAME TO mine")
    else:
        walcap.state = cluster.create_database()
    walcap.init()
    goes_on(walcap)


def test_role_that_may_not_write_the_state(db, walcap):
    walcap.init()
    db.sql("CREATE ROLE second LOGIN REPLICATION", "GRANT SELECT ON bus_push_capture TO second")
    db.sql(re.search("GRANT .*", stop(walcap, "--source", "user=second"))[0])
    goes_on(walcap, "--source", "user=second")


def test_paths_that_cannot_be_used(cluster, db, walcap, tmp_path):
    walcap.init()
    insert(db, 1)
    (tmp_path / "file").touch()
    assert "choose another --work-dir" in stop(walcap, "--work-dir", tmp_path / "file")
    assert "give its pg_wal" in stop(walcap, "--wal-dir", cluster.data)
    assert "leave out --slot" in stop(walcap, "--slot", "other")
    goes_on(walcap, "--work-dir", tmp_path / "dir", "--wal-dir", cluster.wal_dir, before=[1])


def test_output_that_is_locked(db, walcap, tmp_path):
    walcap.init()
    insert(db, 1)
    with (tmp_path / "theirs").open("w") as theirs:
        fcntl.flock(theirs, fcntl.LOCK_EX)
        assert "its own --output" in stop(walcap, "--output", theirs.name)
    walcap.drain("--output", tmp_path / "ours")
    assert ids((tmp_path / "ours").read_bytes()) == [1]


def test_output_that_is_removed(db, walcap, tmp_path):
    output = tmp_path / "changes"
    walcap.init()
    run = walcap.start("--output", output)
    insert(db, 1)
    walcap.command("position", "--wait")
    output.unlink()
    insert(db, 2)
    assert "run walcap again" in last_line(run.wait(expect=1))
    walcap.drain("--output", output)
    assert ids(output.read_bytes()) == [2]


def test_decode_from_before_its_catalog(cluster, db, walcap):
    walcap.init("--catalog", "catalog")
    insert(db, 1)
    finish_segment(cluster)
    decode = ["decode", "--catalog", "catalog", "--wal-dir", cluster.wal_dir]
    assert "leave out --from" in last_line(walcap.call(*decode, "--from", "0/1000028", expect=1))
    assert ids(walcap.call(*decode)) == [1]


@pytest.mark.parametrize("way", ["copy all again with ([^,]*)", "up to date, add (.*)"])
@pytest.mark.parametrize("gap", ["copy before the node", "reset"])
def test_target_that_is_older_than_the_node(cluster, db, walcap, gap, way):
    target = cluster.create_database()
    flags = ["--target", target.dsn]
    insert(db, 1)
    if gap == "reset":
        walcap.drain(*flags, "--snapshot")
    else:
        walcap.command("fetch", *flags)
    insert(db, 2)
    walcap.command("reset" if gap == "reset" else "init")
    insert(db, 3)
    message = stop(walcap, *flags)
    assert target.rows(ROWS) == [(1,)]
    if "up to date" in way:
        insert(target, 2)
    walcap.drain(*flags, *words(message, way))
    insert(db, 4)
    walcap.drain(*flags)
    assert target.rows(ROWS) == db.rows(ROWS)


def test_copy_with_commits_that_a_failover_lost(version, cluster, new_cluster, new_walcap):
    primary, target = new_cluster(keep_wal(version)), cluster.create_database()
    db = numbered(primary)
    walcap = new_walcap(db)
    with primary.standby() as standby:
        walcap.init()
        insert(db, 1)
        standby.wait_for_replay(primary)
        standby.stop()
        insert(db, 2)
        walcap.command("fetch", "--target", target.dsn)
        primary.crash()
        standby.start()
        standby.promote()
        walcap.source = standby.database(db.name)
        insert(walcap.source, 3)
        flags = words(stop(walcap, "--target", target.dsn), "copy again with (.*)")
        walcap.drain("--target", target.dsn, *flags)
        insert(walcap.source, 4)
        walcap.drain("--target", target.dsn)
    assert target.rows(ROWS) == [(1,), (3,), (4,)]


def test_record_of_a_copy_that_has_lost_a_row(cluster, db, walcap):
    target = cluster.create_database()
    db.sql("CREATE TABLE u AS SELECT 1 id")
    walcap.init()
    insert(db, 1)
    walcap.command("fetch", "--target", target.dsn)
    target.sql("DELETE FROM bus_push_copy WHERE entry = 1")
    insert(db, 2)
    flags = words(stop(walcap, "--target", target.dsn), "remove the rest, and copy again with (.*)")
    target.sql("DELETE FROM bus_push_copy")
    walcap.drain("--target", target.dsn, *flags)
    assert (target.rows(ROWS), target.rows("TABLE u")) == ([(1,), (2,)], [(1,)])


def test_number_that_another_source_has_on_the_target(cluster, db, walcap, new_walcap):
    target = numbered(cluster)
    walcap.drain("--target", target.dsn)
    second = new_walcap(numbered(cluster))
    second.init("--slot", "second")
    insert(second.source, 1)
    flag = words(stop(second, "--target", target.dsn), r"over with (.*)")
    second.drain("--target", target.dsn, *flag)
    assert target.rows(ROWS) == [(1,)]
    refusal = stop(walcap, "--target", target.dsn)
    assert f"node {NODE} is that of another source" in refusal
    walcap.call(*words(refusal, "goes with: walcap ([^;]*)"))
    assert db.rows("SELECT slot_name FROM pg_replication_slots") == [("second",)]


def test_inactive_slot_is_freed_as_health_says(db, walcap):
    walcap.init()
    report = walcap.command("slot health", "--sample", "0", expect=2).text
    run_printed(walcap, re.search("remedy: .*", report)[0])
    assert db.rows(SLOTS) == []
