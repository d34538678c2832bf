"""The same node goes on from a promoted standby."""

import re
import shlex
import shutil
import subprocess

import pytest

from remedies import reset_as_printed
from sources import (
    finish_segment,
    ids,
    insert,
    keep_wal,
    last_line,
    numbered,
    recycle,
    start_archiving,
    wait_for_id,
    wait_for_slot,
)


def fail_over(primary, standby, walcap):
    """Promote the standby with what it has, and point walcap at it."""
    primary.crash()
    if not standby.running:
        standby.start()
    standby.promote()
    walcap.source = standby.database(walcap.source.name)
    return walcap.source


def timelines(events):
    return [event["timeline"] for event in events if event["op"] == "begin"]


@pytest.mark.short
@pytest.mark.parametrize("from_dir", [False, True], ids=["spool", "wal-dir"])
def test_follows_the_history(version, new_cluster, new_walcap, from_dir):
    primary = new_cluster(keep_wal(version))
    db = numbered(primary)
    walcap = new_walcap(db)
    walcap.init()
    with primary.standby() as standby:
        insert(db, 1)
        assert ids(walcap.drain()) == [1]
        insert(db, 2)
        db.sql("BEGIN", "INSERT INTO t VALUES (5)", "PREPARE TRANSACTION 'across'")
        primary.switch_wal()
        insert(db, 3)
        db.sql("BEGIN", "INSERT INTO t VALUES (9)")
        standby.wait_for_replay(primary)
        db = fail_over(primary, standby, walcap)
        insert(db, 4)
        db.sql("COMMIT PREPARED 'across'")

        elsewhere = ["--wal-dir", standby.wal_dir, "--work-dir", "other"]
        process = walcap.start(*(elsewhere if from_dir else []))
        wait_for_id(process, 5)
        wait_for_slot(process, walcap, standby.switch_wal(), timeout=10)
        assert ids(process.stop()) == [2, 3, 4, 5]
        assert timelines(process.events) == [1, 1, 2, 2]
        # Only the first run's --work-dir shows that the new primary has all that was delivered.
        assert bool(re.search("warning: .*timeline 2.*--state", process.log)) == from_dir
        assert db.value("SELECT position FROM bus_push_capture").startswith("00000002")


@pytest.mark.short
@pytest.mark.threads
@pytest.mark.parametrize("attributes", ["read-write", "any"])
def test_multi_host_dsn_finds_the_new_primary(
    version, new_cluster, new_walcap, tmp_path, attributes
):
    primary = new_cluster(keep_wal(version))
    db = numbered(primary)
    walcap = new_walcap(db)
    output = tmp_path / "changes"
    output.touch()
    with primary.standby() as standby:
        walcap.init()
        ports = f"port={primary.port},{standby.port}"
        hosts = f"host=127.0.0.1,127.0.0.1 {ports} target_session_attrs={attributes}"
        process = walcap.start("--source", hosts, "--output", output)
        insert(db, 1, 2)
        process.wait_until(lambda: ids(output.read_bytes()) == [1, 2])
        standby.wait_for_replay(primary)
        primary.crash()
        process.wait_for_log("read-only|standby")
        assert not standby.admin.rows("SELECT FROM pg_replication_slots")
        insert(fail_over(primary, standby, walcap), 3)
        process.wait_until(lambda: 3 in ids(output.read_bytes()))
        process.stop()
    assert ids(output.read_bytes()) == [1, 2, 3]


@pytest.mark.short
def test_wal_that_the_new_primary_lacks_comes_from_the_archive(new_cluster, new_walcap):
    primary = new_cluster()
    archive = start_archiving(primary)
    db = numbered(primary)
    walcap = new_walcap(db)
    walcap.init()
    insert(db, 1)
    needed = finish_segment(primary)
    with primary.standby() as standby:
        standby.wait_for_replay(primary)
        insert(fail_over(primary, standby, walcap), 2)
        recycle(standby)

        refused = walcap.drain(expect=1)
        assert needed in last_line(refused)
        assert "walcap reset" in last_line(refused)
        assert ids(walcap.drain("--wal-dir", archive)) == [1, 2]


@pytest.mark.since(9.6)
def test_slot_on_the_standby_keeps_the_wal(new_cluster, new_walcap):
    primary = new_cluster()
    db = numbered(primary)
    walcap = new_walcap(db)
    with primary.standby() as standby:
        standby.admin.rows("SELECT pg_create_physical_replication_slot(%s, true)", walcap.slot)
        walcap.init()
        insert(db, 1)
        standby.wait_for_replay(primary)
        insert(fail_over(primary, standby, walcap), 2)
        recycle(standby)
        assert ids(walcap.drain()) == [1, 2]


@pytest.mark.short
@pytest.mark.parametrize("witness", ["state", "file", "work-dir"])
def test_stops_at_commits_that_the_new_timeline_lacks(
    version, cluster, new_cluster, new_walcap, tmp_path, witness
):
    primary = new_cluster(keep_wal(version))
    db = numbered(primary)
    walcap = new_walcap(db, cluster.admin if witness == "state" else None)
    walcap.init()
    output = tmp_path / "changes"
    flags = ["--output", output] if witness == "file" else []
    with primary.standby() as standby:
        insert(db, 1)
        walcap.drain(*flags)
        standby.wait_for_replay(primary)
        standby.stop()
        insert(db, 2)
        lost = walcap.drain("--peek").events[-1]
        walcap.drain(*flags)
        before = output.read_bytes() if flags else b""
        db = fail_over(primary, standby, walcap)

        for number in (3, 4):
            refused = walcap.drain(*flags, expect=1)
            assert lost["lsn"] in last_line(refused)
            assert (output.read_bytes() if flags else refused.stdout) == before
            insert(db, number)

        if flags:
            remedy = re.search("truncate -s [^,]*", last_line(refused))[0]
            subprocess.run(shlex.split(remedy), check=True)
            walcap.drain(*flags)
            assert ids(output.read_bytes()) == [1, 3, 4]
        else:
            assert "walcap reset" in last_line(refused)
            walcap.command("reset")
            insert(db, 5)
            assert ids(walcap.drain()) == [5]


def test_state_elsewhere_ahead_by_no_commit_goes_on(version, cluster, new_cluster, new_walcap):
    primary = new_cluster(keep_wal(version))
    db = numbered(primary)
    walcap = new_walcap(db, cluster.admin)
    walcap.init()
    with primary.standby() as standby:
        insert(db, 1)
        standby.wait_for_replay(primary)
        standby.stop()
        primary.flush()
        assert ids(walcap.drain()) == [1]
        insert(fail_over(primary, standby, walcap), 2)
        assert ids(walcap.drain()) == [2]


def test_rollback_of_a_prepared_transaction_that_the_new_timeline_lacks(
    version, cluster, new_cluster, new_walcap
):
    primary = new_cluster(keep_wal(version))
    db = numbered(primary)
    walcap = new_walcap(db, cluster.admin)
    with primary.standby() as standby:
        walcap.init()
        db.sql("BEGIN", "INSERT INTO t VALUES (1)", "PREPARE TRANSACTION 'torn'")
        standby.wait_for_replay(primary)
        standby.stop()
        db.sql("ROLLBACK PREPARED 'torn'")
        walcap.drain()
        fail_over(primary, standby, walcap).sql("COMMIT PREPARED 'torn'")
        # The node has let go of the transaction's rows, so going on would lose them.
        assert "walcap reset" in last_line(walcap.drain(expect=1))


@pytest.mark.once
def test_a_target_that_is_ahead_of_the_new_primary_is_named(cluster, new_cluster, new_walcap):
    primary, target = new_cluster(), cluster.create_database()
    db = primary.create_database()
    db.sql("CREATE TABLE keyless(n int)")
    walcap = new_walcap(db)
    walcap.drain("--snapshot", "--target", target.dsn)
    with primary.standby() as standby:
        standby.wait_for_replay(primary)
        standby.promote()
        db.sql("INSERT INTO keyless SELECT generate_series(1, 1000)")
        walcap.drain("--target", target.dsn)
        shutil.rmtree(walcap.work_dir)  # so that only the target knows
        walcap.source = standby.database(db.name)
        stopped = walcap.drain("--target", target.dsn, expect=1)
        assert "delivered after that: transactions up to 0/" in stopped.log
        assert "--whole-rows" not in reset_as_printed(walcap, stopped).log
