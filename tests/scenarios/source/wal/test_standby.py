"""Capture from a hot standby, which logical decoding allows only from 16 on."""

import pytest

from sources import ids, insert, last_line, numbered, wait_for_id, wait_for_slot

pytestmark = pytest.mark.short


@pytest.fixture
def pair(new_cluster):
    """A database on a primary, and its copy on a standby."""
    primary = new_cluster()
    db = numbered(primary)
    with primary.standby() as standby:
        yield db, standby.database(db.name)


def test_captures_with_state_on_a_writable_server(pair, new_walcap):
    db, copy = pair
    primary, standby = db.cluster, copy.cluster
    assert "--state" in last_line(new_walcap(copy).init(expect=1))
    assert not copy.rows("SELECT FROM pg_replication_slots")

    walcap = new_walcap(copy, primary.admin)
    walcap.init()
    insert(db, 1)
    db.sql("ALTER TABLE t ADD more int", "INSERT INTO t VALUES (2, 'a', 7)")
    standby.wait_for_replay(primary)
    assert walcap.drain("--wal-dir", standby.wal_dir).rows == [
        ("insert", "t", {"id": 1, "pad": None}),
        ("insert", "t", {"id": 2, "pad": "a", "more": 7}),
    ]

    process = walcap.start()
    insert(db, 3)
    wait_for_id(process, 3)
    wait_for_slot(process, walcap, primary.switch_wal(), timeout=5)
    assert not db.rows("SELECT FROM pg_replication_slots")
    standby.stop("fast", timeout=2)
    insert(db, 4)
    standby.start()
    wait_for_id(process, 4)
    assert ids(process.stop()) == [3, 4]


def test_goes_on_when_its_standby_is_promoted(pair, cluster, new_walcap):
    db, copy = pair
    walcap = new_walcap(copy, cluster.admin)
    walcap.init()
    process = walcap.start()
    insert(db, 1)
    wait_for_id(process, 1)
    db.cluster.crash()
    copy.cluster.promote()
    insert(copy, 2)
    wait_for_id(process, 2)
    assert ids(process.stop()) == [1, 2]


def test_start_beside_an_open_transaction(pair, new_walcap):
    db, copy = pair
    with db.connect() as unfinished:
        unfinished.sql("BEGIN", "INSERT INTO t VALUES (1)")
        copy.cluster.wait_for_replay(db.cluster)
        walcap = new_walcap(copy, db.cluster.admin)
        walcap.init()
        unfinished.sql("INSERT INTO t VALUES (2)", "COMMIT")
    insert(db, 3)
    copy.cluster.wait_for_replay(db.cluster)
    assert ids(walcap.drain()) == [1, 2, 3]


def test_state_that_a_standby_only_replays_is_refused(pair, new_walcap):
    db, copy = pair
    new_walcap(db).init()
    insert(db, 1)
    copy.cluster.wait_for_replay(db.cluster)
    refused = new_walcap(copy).drain(expect=1)
    assert "on a standby" in last_line(refused)
    assert not refused.stdout
    assert not copy.rows("SELECT FROM pg_replication_slots")
