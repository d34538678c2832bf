"""A node goes on when wal_level changes between replica and logical, on a standby too."""

import re

import pytest

from remedies import printed
from sources import insert, last_line, numbered

pytestmark = pytest.mark.short

REPLICA = "hot_standby"  # every version takes this name for it
AS_ROLE = ("--source", "user=capture")  # who may not read pg_control


def change_all(db, number):
    """Returns the rows that it should give."""
    insert(db, number)
    db.sql(f"UPDATE t SET pad = 'x' WHERE id = {number}", f"DELETE FROM t WHERE id = {number}")
    db.sql("TRUNCATE u")
    return [
        ("insert", "t", {"id": number, "pad": None}),
        ("update", "t", {"id": number, "pad": "x"}),
        ("delete", "t", {"id": number}),
        ("truncate", "u", None),
    ]


def furnished(cluster):
    db = numbered(cluster)
    db.sql("CREATE TABLE u AS SELECT 1 id", "CREATE ROLE capture LOGIN REPLICATION")
    insert(db, 1)
    return db


def test_level_changes_either_way(new_cluster, new_walcap):
    cluster = new_cluster()
    db = furnished(cluster)
    walcap = new_walcap(db)
    walcap.init()
    expected = change_all(db, 2)
    cluster.restart(wal_level=REPLICA)
    expected += change_all(db, 3)
    db.sql("BEGIN; DELETE FROM t WHERE id = 1; PREPARE TRANSACTION 'across'")
    assert walcap.drain().rows == expected

    cluster.restart(wal_level="logical")
    expected = change_all(db, 4)
    assert walcap.drain().rows == expected
    db.sql("COMMIT PREPARED 'across'")
    assert walcap.drain().rows == [("delete", "t", {"id": 1})]

    # At logical the slot need not wait for a checkpoint.
    passed = cluster.flush()
    walcap.drain()
    assert cluster.restart_lsn(walcap.slot) >= passed


def test_standby_that_cannot_tell_the_level_of_its_primary(new_cluster, new_walcap):
    primary = new_cluster({"wal_level": REPLICA})
    db = furnished(primary)
    with primary.standby({"wal_level": "logical"}) as standby:
        standby.wait_for_replay(primary)
        walcap = new_walcap(standby.database(db.name), primary.admin)
        assert re.search(r"^ok +wal_level", walcap.command("preflight", *AS_ROLE).text, re.M)
        walcap.init(*AS_ROLE)
        expected = change_all(db, 2)
        standby.wait_for_replay(primary)
        assert walcap.drain(*AS_ROLE).rows == expected


@pytest.mark.once
def test_minimal_is_refused_with_its_remedy(new_cluster, new_walcap):
    cluster = new_cluster({"wal_level": "minimal", "max_wal_senders": 0})
    walcap = new_walcap(cluster.create_database())
    refused = walcap.init(expect=1)
    assert "wal_level is minimal" in last_line(refused)
    cluster.admin.sql(printed(r"ALTER SYSTEM SET wal_level = \w+", refused))
    cluster.restart(max_wal_senders=5)
    walcap.init()
