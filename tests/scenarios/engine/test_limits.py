"""Where a run ends and what it moves: --until, --max-changes, --peek, and decode's range."""

import gzip

import pytest

from lib import format_lsn, parse_lsn
from sources import finish_segment, ids, insert, numbered

short = pytest.mark.short


@pytest.fixture
def db(cluster):
    return numbered(cluster)


@pytest.fixture
def commits(db, walcap):
    """Rows 0, 1 and 2 wait in a transaction each. Holds the LSNs of their commits."""
    walcap.init("--catalog", "catalog")
    insert(db, 0, 1, 2)
    events = walcap.drain("--peek").events
    return [parse_lsn(event["lsn"]) for event in events if event["op"] == "commit"]


def footprint(walcap):
    db = walcap.source
    return db.cluster.restart_lsn(walcap.slot), db.rows("TABLE bus_push_capture")


def segment_and_offset(cluster, lsn):
    return f"{cluster.segment_name(lsn)}, {lsn % (16 << 20)}"


@short
def test_until_now_has_asynchronous_commits(db, walcap):
    walcap.init()
    db.sql("SET synchronous_commit = off")
    for number in range(3):
        insert(db, number)
        assert ids(walcap.drain()) == [number]


def test_until_now_does_not_wait_for_an_open_transaction(db, walcap):
    walcap.init()
    session = db.connect()
    session.sql("BEGIN", "INSERT INTO t VALUES (1)")
    assert walcap.drain(timeout=10).text == ""
    session.sql("COMMIT")
    assert ids(walcap.drain()) == [1]


def test_until_now_just_after_a_segment_switch(cluster, db, walcap):
    walcap.init()
    insert(db, 1)
    cluster.switch_wal()
    assert ids(walcap.drain(timeout=10)) == [1]


@short
def test_until_lsn_has_the_commits_that_end_at_or_before_it(walcap, commits):
    def until(lsn):
        return ids(walcap.command("run", "--until", format_lsn(lsn), timeout=10))

    assert until(commits[1] - 1) == [0]
    assert until(commits[1]) == [1]
    assert until(commits[0]) == []
    assert ids(walcap.drain()) == [2]


def test_until_segment_and_offset(cluster, walcap, commits):
    position = segment_and_offset(cluster, commits[1])
    assert ids(walcap.command("run", "--until", position)) == [0, 1]


def test_until_a_future_lsn_waits_for_it(cluster, db, walcap):
    walcap.init()
    cluster.switch_wal()
    run = walcap.start("--until", format_lsn(cluster.lsn() + (8 << 20)))
    insert(db, 1)
    run.wait_for_rows(1)
    cluster.switch_wal()
    insert(db, 2)
    assert (ids(run.wait()), ids(walcap.drain())) == ([1], [2])


@short
def test_max_changes_ends_with_the_transaction_that_reaches_it(db, walcap):
    walcap.init()
    db.sql(*(f"INSERT INTO t VALUES ({n}), ({n + 1})" for n in (0, 2, 4, 6)))
    assert ids(walcap.command("run", "--max-changes", 3)) == [0, 1, 2, 3]
    assert ids(walcap.command("run", "--max-changes", 2)) == [4, 5]
    assert ids(walcap.drain("--max-changes", 100)) == [6, 7]


def test_max_changes_counts_only_what_is_captured(db, walcap):
    db.sql("CREATE TABLE other(id int)")
    walcap.init()
    db.sql("INSERT INTO other VALUES (7), (8)")
    insert(db, 1, 2, 3)
    assert ids(walcap.command("run", "--max-changes", 2, "--table", "t")) == [1, 2]


@short
def test_peek_moves_nothing(cluster, walcap, commits):
    cluster.switch_wal()
    before = footprint(walcap)
    peeked = walcap.drain("--peek")
    assert ids(peeked) == [0, 1, 2]
    assert footprint(walcap) == before
    assert walcap.drain().text == peeked.text


def test_peek_binds_no_destination(walcap, commits, tmp_path):
    walcap.drain("--peek", "--output", "first", "--format", "test_decoding")
    walcap.drain("--output", "second")
    assert (tmp_path / "first").read_text().count("INSERT") == 3
    assert ids((tmp_path / "second").read_bytes()) == [0, 1, 2]


@pytest.mark.threads
def test_peek_beside_a_running_node(db, walcap):
    walcap.init()
    run = walcap.start()
    walcap.wait_until_streaming(run)
    peek = walcap.start("--peek")
    numbers = iter(range(1000))
    # Rows that the node has saved before the peek starts are not the peek's to see.
    peek.wait_until(lambda: insert(db, next(numbers)) or peek.rows, "a row")
    peek.stop()
    count = next(numbers)
    run.wait_for_rows(count)
    assert ids(run.stop()) == list(range(count))
    assert peek.text in run.text


def test_peek_without_a_node_follows_the_present_and_creates_nothing(db, walcap):
    peek = walcap.start("--peek")
    numbers = iter(range(1000))
    peek.wait_until(lambda: insert(db, next(numbers)) or peek.rows, "a row")
    peek.stop()
    assert db.rows("SELECT FROM pg_replication_slots") == []
    assert db.value("SELECT to_regclass('bus_push_capture')") is None


@pytest.fixture
def decode(cluster, new_walcap, commits, tmp_path):
    """Decodes a gzipped copy of the WAL, and knows of no server."""
    archive = tmp_path / "archive"
    archive.mkdir()
    first = cluster.admin.value("SELECT min(restart_lsn::text) FROM pg_replication_slots")
    names = cluster.segment_name(parse_lsn(first)), finish_segment(cluster)
    for segment in cluster.wal_dir.glob("0*"):
        if names[0] <= segment.name <= names[1]:
            (archive / f"{segment.name}.gz").write_bytes(gzip.compress(segment.read_bytes(), 1))
    flags = ("--catalog", "catalog", "--wal-dir", archive)
    return lambda *more, **options: new_walcap().call("decode", *flags, *more, **options)


@short
def test_decode_gives_what_run_gives(walcap, decode):
    for flags in (("--format", "json"), ("--format", "test_decoding")):
        assert decode(*flags).text == walcap.drain("--peek", *flags).text != ""


def test_decode_a_range(cluster, commits, decode, tmp_path):
    assert ids(decode("--from", format_lsn(commits[0] + 1))) == [1, 2]
    assert ids(decode("--until", format_lsn(commits[1]))) == [0, 1]
    ends = [segment_and_offset(cluster, lsn) for lsn in (commits[0] + 1, commits[2] - 1)]
    assert ids(decode("--from", ends[0], "--until", ends[1])) == [1]
    assert ids(decode("--max-changes", 1)) == [0]
    decode("--output", "decoded")
    assert ids((tmp_path / "decoded").read_bytes()) == [0, 1, 2]


def test_decode_says_when_the_wal_ends_before_until(commits, decode):
    assert ids(decode("--until", "FF/0", expect=1)) == [0, 1, 2]


def test_catalog_file_of_a_node_that_exists_starts_where_the_node_is(cluster, walcap, commits):
    walcap.drain("--max-changes", 1)
    walcap.init("--catalog", "later")
    assert ids(walcap.call("decode", "--catalog", "later", "--wal-dir", cluster.wal_dir)) == [1, 2]
