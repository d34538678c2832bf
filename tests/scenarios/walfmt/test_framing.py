"""Records in odd places, checked against the server's own decoder."""

import shutil

import pytest

from lib import Comparison
from sources import MB, SMALL_SEGMENTS, ids, insert, numbered

PAGE = 8192
RECORD_HEADER = 24


@pytest.fixture
def small(new_cluster, tmp_path):
    """A comparison on a quiet server with 1 MB segments."""
    cluster = new_cluster({"autovacuum": "off"}, initdb=SMALL_SEGMENTS)
    comparison = Comparison(tmp_path, numbered(cluster))
    with comparison.walcap:
        yield comparison


def check_both_ways(comparison, *arguments):
    """Compare what comes through the spool, and what comes from pg_wal."""
    wal_dir = comparison.database.cluster.wal_dir
    peek = comparison.walcap.drain("--peek", "--format", "test_decoding", "--wal-dir", wal_dir)
    output = comparison.check("", *arguments)
    assert peek.text == output
    return output


def pad(cluster, boundary, gap):
    """Write messages until the insert position is gap bytes before a multiple of boundary."""
    overhead = 55  # of a message of 256 bytes or more, with a prefix of one letter
    while (left := (-gap - cluster.lsn()) % boundary) != 0:
        length = left - overhead if 400 < left < 4000 else max(left // 2, 1000)
        cluster.admin.rows("SELECT pg_logical_emit_message(false, 'p', repeat('x', %s))", length)


@pytest.mark.short
@pytest.mark.since(11)
def test_switch_at_the_end_of_a_page_or_segment(small):
    db = small.database
    places = [(boundary, gap) for boundary in (PAGE, MB) for gap in (RECORD_HEADER, 16, 8, 32)]
    for number, (boundary, gap) in enumerate(places):
        pad(db.cluster, boundary, gap)
        db.cluster.switch_wal()
        insert(db, number)
    assert check_both_ways(small).count("INSERT") == len(places)


@pytest.mark.threads
@pytest.mark.since(11)
def test_record_larger_than_a_segment_and_the_spool(small):
    small.database.sql("SELECT pg_logical_emit_message(true, 'big', repeat('0123456', 1000000))")
    insert(small.database, 1)
    assert len(check_both_ways(small, "--spool-size", "2MB")) > 7000000


@pytest.mark.short
@pytest.mark.since(11)
def test_record_whose_tail_a_crash_lost(small):
    db, cluster = small.database, small.database.cluster
    insert(db, 1)
    kept = cluster.segment_name(cluster.lsn() + MB)
    db.connect().sql("BEGIN", f"SELECT pg_logical_emit_message(true, 'x', repeat('x', {3 * MB}))")
    cluster.flush()
    cluster.crash()
    for path in cluster.wal_dir.glob("0000*"):
        if path.name > kept:
            path.unlink()
    cluster.start()

    insert(db, 2)
    output = check_both_ways(small)
    assert output.count("INSERT") == 2
    assert "message" not in output


@pytest.mark.since(13)
@pytest.mark.before(19)  # 19 is installed without pg_resetwal
def test_xid_wraparound(new_cluster, tmp_path):
    cluster = new_cluster({"autovacuum": "off"})
    db = numbered(cluster)
    cluster.program("vacuumdb", "--all", "--freeze", "-h", cluster.directory, "-p", cluster.port)
    cluster.stop()
    first = 2**32 - 60
    cluster.program("pg_resetwal", "-x", first, "-u", first, cluster.data)
    last_statuses = cluster.data / "pg_xact/0FFF"
    last_statuses.write_bytes(bytes(32 * PAGE))
    shutil.chown(last_statuses, cluster.data.owner())
    cluster.start()

    comparison = Comparison(tmp_path, db)
    with comparison.walcap, db.connect() as across:
        db.sql("CREATE TABLE u(id int)")
        across.sql("BEGIN", "ALTER TABLE u ADD early int", "INSERT INTO u VALUES (1, 1)")
        insert(db, *range(30))
        assert "BEGIN 42949672" in comparison.check()
        for number in range(30, 60):
            across.sql("SAVEPOINT s", f"INSERT INTO u VALUES ({number})")
            across.sql("RELEASE s" if number % 3 else "ROLLBACK TO s")
            insert(db, number)
        assert db.value("SELECT txid_current()") > 2**32
        comparison.check()
        across.sql("ALTER TABLE u ADD late int", "INSERT INTO u VALUES (2, 2, 2)", "COMMIT")
        assert "late[integer]:2" in comparison.check()
        insert(db, 60)
        assert ids(comparison.walcap.drain()) == [60]
