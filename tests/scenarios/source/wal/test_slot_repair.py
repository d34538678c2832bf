"""Someone has tampered with the slot: walcap repairs it, or names the gap."""

import re

import pytest

from sources import ids, insert, last_line, numbered, recycle, saved_position, start_archiving


def drop(cluster, slot):
    cluster.admin.rows("SELECT pg_drop_replication_slot(%s)", slot)


def recreate(cluster, slot):
    drop(cluster, slot)
    cluster.admin.rows("SELECT pg_create_physical_replication_slot(%s)", slot)


def advance(cluster, slot):
    cluster.switch_wal()
    cluster.flush()
    cluster.admin.rows("SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())", slot)
    # Early releases of 12 work out what the slots keep only when one is dropped.
    cluster.admin.sql("SELECT pg_create_physical_replication_slot('other')")
    drop(cluster, "other")


def invalidate(cluster, slot):
    cluster.restart(max_slot_wal_keep_size=0)
    recycle(cluster)
    assert cluster.admin.value("SELECT wal_status FROM pg_replication_slots") == "lost"
    cluster.restart(max_slot_wal_keep_size=-1)


KEEPING_THE_WAL = [drop, recreate, pytest.param(advance, marks=pytest.mark.since(11))]
ALL = [*KEEPING_THE_WAL, pytest.param(invalidate, marks=pytest.mark.since(13))]


def behind_by_one(cluster, new_walcap):
    """A node that has delivered row 1, but not row 2."""
    db = numbered(cluster)
    walcap = new_walcap(db)
    walcap.init()
    insert(db, 1)
    assert ids(walcap.drain()) == [1]
    insert(db, 2)
    return db, walcap


@pytest.mark.short
@pytest.mark.parametrize("tamper", KEEPING_THE_WAL)
def test_repaired_while_the_server_has_the_wal(new_cluster, new_walcap, tamper):
    cluster = new_cluster()
    db, walcap = behind_by_one(cluster, new_walcap)
    with db.connect() as unfinished:
        unfinished.sql("BEGIN", "INSERT INTO t VALUES (3)")
        needed = cluster.lsn()
        tamper(cluster, walcap.slot)

        run = walcap.drain()
        assert ids(run) == [2]
        assert re.search(f"warning: .*{walcap.slot}", run.log)
        assert cluster.restart_lsn(walcap.slot) < needed
        recycle(cluster)
        unfinished.sql("COMMIT")
    run = walcap.drain()
    assert ids(run) == [3]
    assert "warning" not in run.log


@pytest.mark.short
@pytest.mark.parametrize("tamper", ALL)
def test_gap_is_named_and_the_archive_fills_it(new_cluster, new_walcap, tamper):
    cluster = new_cluster()
    archive = start_archiving(cluster)
    db, walcap = behind_by_one(cluster, new_walcap)
    position = saved_position(walcap)
    tamper(cluster, walcap.slot)
    recycle(cluster)
    insert(db, 3)

    for _ in range(2):
        refused = walcap.drain(expect=1)
        assert ids(refused) == []
        for part in (position.split(",")[0], "--wal-dir", f"walcap reset --node {walcap.node}"):
            assert part in last_line(refused)
        assert saved_position(walcap) == position

    assert ids(walcap.drain("--wal-dir", archive)) == [2, 3]
    insert(db, 4)
    recycle(cluster)
    assert ids(walcap.drain()) == [4]


@pytest.mark.short
def test_reset_says_what_it_gives_up(new_cluster, new_walcap):
    cluster = new_cluster()
    db, walcap = behind_by_one(cluster, new_walcap)
    position = saved_position(walcap)
    drop(cluster, walcap.slot)
    recycle(cluster)
    walcap.drain(expect=1)

    reset = walcap.command("reset")
    assert position in reset.log
    assert saved_position(walcap) in reset.log
    insert(db, 3)
    assert ids(walcap.drain()) == [3]


@pytest.mark.once
def test_skip_lsn_says_what_it_gives_up(cluster, new_walcap):
    db, walcap = behind_by_one(cluster, new_walcap)
    insert(db, 3)
    begin = walcap.drain("--peek").events[0]

    run = walcap.drain("--skip-lsn", begin["lsn"])
    assert ids(run) == [3]
    (warning,) = (line for line in run.log.splitlines() if "warning" in line)
    assert begin["lsn"] in warning
    assert str(begin["xid"]) in warning


@pytest.mark.once
def test_another_cluster_is_refused(cluster, new_cluster, new_walcap):
    db = numbered(cluster)
    walcap = new_walcap(db, cluster.admin)
    walcap.init()
    other = new_cluster(initdb=["-k"])

    refused = walcap.drain("--source", other.create_database(db.name).dsn, expect=1)
    assert "system identifier" in last_line(refused)
    assert not other.admin.rows("SELECT FROM pg_replication_slots")

    refused = walcap.drain("--wal-dir", other.wal_dir, expect=1)
    assert f"{other.wal_dir} holds another cluster's WAL" in last_line(refused)


@pytest.mark.short
@pytest.mark.since(9.6)
def test_a_new_slot_keeps_its_wal_through_a_crash(new_cluster, new_walcap):
    cluster = new_cluster()
    db = numbered(cluster)
    walcap = new_walcap(db)
    walcap.init()
    for number in (1, 2, 3):
        insert(db, number)
        cluster.switch_wal()
    cluster.crash()
    cluster.start()
    db.sql("CHECKPOINT")
    assert ids(walcap.drain()) == [1, 2, 3]
