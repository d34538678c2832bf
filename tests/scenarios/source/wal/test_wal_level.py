"""WAL below wal_level=logical is never read as if it were whole, on a standby either."""

import re

import pytest

from remedies import printed, reset_as_printed
from sources import insert, last_line, numbered

pytestmark = pytest.mark.short

LOWER = "hot_standby"  # every version takes this name for replica
AS_ROLE = ("--source", "user=capture")  # who may not read pg_control


@pytest.fixture
def standby_of(new_cluster, new_walcap):
    """standby_of(level) gives a primary's database, and a node on its standby that says logical."""
    standbys = []

    def make(level):
        primary = new_cluster({"wal_level": level})
        db = numbered(primary)
        db.sql("CREATE TABLE u AS SELECT 1 id", "CREATE ROLE capture LOGIN REPLICATION")
        insert(db, 1)
        standbys.append(primary.standby({"wal_level": "logical"}))
        standbys[0].wait_for_replay(primary)
        return db, new_walcap(standbys[0].database(db.name), primary.admin)

    yield make
    for standby in standbys:
        standby.remove()


def mend(primary, stopped):
    primary.admin.sql(printed(r"ALTER SYSTEM SET wal_level = \w+", stopped))
    primary.restart()


def require_whole_changes(db, walcap, *flags):
    db.sql("TRUNCATE u", "DELETE FROM t WHERE id = 1")
    walcap.source.cluster.wait_for_replay(db.cluster)
    assert walcap.drain(*flags).rows == [("truncate", "u", None), ("delete", "t", {"id": 1})]


@pytest.mark.parametrize("flags", [(), AS_ROLE], ids=["superuser", "plain-role"])
def test_standby_of_a_lower_primary_is_refused_until_that_is_mended(standby_of, flags):
    db, walcap = standby_of(LOWER)
    standby = walcap.source.cluster
    insert(db, 2)
    standby.wait_for_replay(db.cluster)
    refused = walcap.drain(*flags, expect=1)
    assert "the wal_level of the source's primary is not logical" in last_line(refused)
    assert not standby.admin.rows("SELECT FROM pg_replication_slots")
    assert re.search(
        r"^FAILED +wal_level", walcap.command("preflight", *flags, expect=1).text, re.M
    )

    mend(db.cluster, refused)
    standby.wait_for_replay(db.cluster)
    assert re.search(r"^ok +wal_level", walcap.command("preflight", *flags).text, re.M)
    walcap.init(*flags)
    require_whole_changes(db, walcap, *flags)


def test_level_that_is_lowered_under_a_standby_stops_until_a_reset(standby_of):
    db, walcap = standby_of("logical")
    standby = walcap.source.cluster
    walcap.init()
    insert(db, 2)
    db.cluster.restart(wal_level=LOWER)
    db.sql("TRUNCATE u", "DELETE FROM t WHERE id = 2", "INSERT INTO u VALUES (1)")
    standby.wait_for_replay(db.cluster)
    refused = walcap.drain(expect=1)
    assert refused.text == ""
    assert "on the primary, run ALTER" in walcap.command("slot health", expect=2).text

    mend(db.cluster, refused)
    standby.wait_for_replay(db.cluster)
    stopped = walcap.drain(expect=1)
    assert stopped.rows == [("insert", "t", {"id": 2, "pad": None})]
    reset_as_printed(walcap, stopped)
    require_whole_changes(db, walcap)


@pytest.mark.parametrize(
    "change",
    ["TRUNCATE u", "DELETE FROM t WHERE id = 1", "UPDATE t SET pad = 'x'"],
    ids=["truncate", "delete", "update"],
)
def test_change_stops_a_node_that_could_not_learn_the_level(standby_of, change):
    """Here, because the standby has no commit of rows yet. An earlier release did not even look."""
    db, walcap = standby_of(LOWER)
    standby = walcap.source.cluster
    if db.cluster.major >= 17:  # whose checkpoints give the level away
        assert "is not logical" in last_line(walcap.init(*AS_ROLE, expect=1))
        return
    assert re.search(r"^warning +wal_level", walcap.command("preflight", *AS_ROLE).text, re.M)
    walcap.init(*AS_ROLE)
    db.sql(change)
    standby.wait_for_replay(db.cluster)
    stopped = walcap.drain(*AS_ROLE, expect=1)
    assert stopped.text == ""
    assert "wal_level was below logical" in last_line(stopped)
