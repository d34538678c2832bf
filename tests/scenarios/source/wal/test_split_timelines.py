"""Two servers with one timeline number, and different WAL at the same positions."""

import subprocess
from contextlib import ExitStack

import pytest

from sources import ids, insert, keep_wal, last_line, numbered

ROWS = "SELECT id FROM t ORDER BY 1"


@pytest.fixture
def primary(version, new_cluster):
    return new_cluster(keep_wal(version))


@pytest.fixture
def promote_two(primary):
    """promote_two(db) gives db on two standbys that were promoted at the same position."""
    with ExitStack() as stack:
        standbys = [stack.enter_context(primary.standby()) for _ in range(2)]

        def promote(db):
            for standby in standbys:
                standby.wait_for_replay(primary)
            primary.stop()
            for standby in standbys:
                standby.promote()
            return [standby.database(db.name) for standby in standbys]

        yield promote


@pytest.mark.parametrize("witness", ["state", "target", "work-dir"])
def test_second_promotion_is_told_from_the_first(
    cluster, primary, promote_two, new_walcap, witness
):
    db = numbered(primary)
    target = numbered(cluster)
    flags = ["--target", target.dsn] if witness == "target" else []
    walcap = new_walcap(db, cluster.admin if witness == "state" else None)
    walcap.init()
    insert(db, 1)
    walcap.drain(*flags)
    first, second = promote_two(db)
    insert(first, 2)
    insert(second, 3, *range(100, 200))

    walcap.source = first
    delivered = walcap.drain(*flags)
    assert (target.rows(ROWS) == [(1,), (2,)]) if flags else (ids(delivered) == [2])
    walcap.source = second
    for _ in range(2):
        refused = walcap.drain(*flags, expect=1)
        assert "promotion of two standbys" in last_line(refused)
        assert (ids(refused), len(target.rows(ROWS))) == ([], 2 if flags else 0)

    # Both ways on that it offers.
    walcap.source = first
    insert(first, 4)
    delivered = walcap.drain(*flags)
    assert (target.rows(ROWS) == first.rows(ROWS)) if flags else (ids(delivered) == [4])
    walcap.source = second
    walcap.call(*last_line(refused).rpartition("walcap ")[2].split(), *walcap.node_flags[2:])
    insert(second, 5)
    if flags:
        walcap.drain(*flags, "--snapshot", "--table-handling", "truncate-if-exists")
        assert target.rows(ROWS) == second.rows(ROWS)
    else:
        assert ids(walcap.drain()) == [5]


@pytest.mark.parametrize("written", [0, 100], ids=["behind", "grown past the node"])
def test_restored_backup_is_told_from_the_original(cluster, primary, new_walcap, written):
    db = numbered(primary)
    walcap = new_walcap(db, cluster.admin)
    walcap.init()
    primary.stop()
    backup = primary.directory / "backup"
    subprocess.run(["cp", "-a", primary.data, backup], check=True)
    primary.start()
    insert(db, 1)
    assert ids(walcap.drain()) == [1]

    primary.stop()
    primary.data.rename(primary.directory / "original")
    backup.rename(primary.data)
    primary.start()
    insert(db, *range(2, 2 + written))
    refused = walcap.drain(expect=1)
    assert "restore from a backup" in last_line(refused)
    walcap.call(*last_line(refused).rpartition("walcap ")[2].split(), *walcap.node_flags[2:])
    insert(db, 1000)
    assert ids(walcap.drain()) == [1000]
