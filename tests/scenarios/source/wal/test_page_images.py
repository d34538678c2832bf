"""Changes of the catalog that come without a page image: after a promotion, and with
full_page_writes=off."""

from contextlib import contextmanager

import pytest

from lib import Model, format_lsn, wait_until
from remedies import reset_as_printed
from sources import finish_segment, keep_wal, last_line, recycle, start_archiving

pytestmark = pytest.mark.short

TABLE = "CREATE TABLE t(id int PRIMARY KEY, v int)"
CHANGES = "ALTER TABLE t RENAME v TO w; ALTER TABLE t ADD c int; INSERT INTO t VALUES (1, 2, 3)"
ROW = ("insert", "t", {"id": 1, "w": 2, "c": 3})
SEARCH = "looking for it in earlier WAL"


@pytest.fixture
def primary(version, new_cluster):
    """Nothing but the test causes page images here: no autovacuum, and no checksums."""
    initdb = ["--no-data-checksums"] * (float(version) >= 18)
    return new_cluster({"autovacuum": "off"}, initdb=initdb)


def turn_images_off(cluster):
    """Without a restart. The checkpointer logs the change a moment later."""
    if cluster.major >= 19:  # which is installed without pg_waldump
        cluster.admin.sql("CREATE EXTENSION IF NOT EXISTS pg_walinspect")
    start = format_lsn(cluster.flush())
    cluster.reload(full_page_writes="off")
    dump = ["pg_waldump" if cluster.major >= 10 else "pg_xlogdump", "-p", cluster.wal_dir]

    def is_logged():
        end = format_lsn(cluster.flush())
        if cluster.major >= 19:
            kinds = "SELECT record_type FROM pg_get_wal_records_info(%s, %s)"
            return ("FPW_CHANGE",) in cluster.admin.rows(kinds, start, end)
        return "FPW_CHANGE" in cluster.program(*dump, "-s", start, "-e", end)

    wait_until(is_logged, "the record that turns full_page_writes off")


@contextmanager
def standby_in_a_restartpoint(db):
    """A standby that has begun a restartpoint, which it spreads over many minutes."""
    primary = db.cluster
    slow = {
        "checkpoint_timeout": "1h",
        "checkpoint_completion_target": 0.9,
        "log_checkpoints": "on",
    }
    # A restartpoint begins after half of max_wal_size, and may take the other half.
    with primary.standby(slow | {"max_wal_size": "256MB", "shared_buffers": "64MB"}) as standby:
        primary.admin.sql("CREATE TABLE dirty AS SELECT generate_series(1, 300000)", "CHECKPOINT")
        while "restartpoint starting" not in standby.log.read_text():
            finish_segment(primary)
            standby.wait_for_replay(primary)
        yield standby


def promote(standby, walcap):
    db = walcap.source
    standby.wait_for_replay(db.cluster)
    db.cluster.crash()
    standby.promote()
    walcap.source = standby.database(db.name)
    return walcap.source


@pytest.mark.parametrize("made", ["after-the-start", "before-the-start"])
def test_promotion_during_a_restartpoint(version, primary, new_walcap, made):
    primary.restart(**keep_wal(version))
    db = primary.create_database()
    walcap = new_walcap(db)
    with standby_in_a_restartpoint(db) as standby:
        if made == "after-the-start":
            walcap.init()
        db.sql(TABLE)
        for _ in range(2):
            finish_segment(primary)
            db.sql("CHECKPOINT")
        walcap.drain()
        model = Model(db)
        db = promote(standby, walcap)
        db.sql(CHANGES)
        assert "restartpoint complete" not in standby.log.read_text()

        run = walcap.drain()
        assert run.rows == [ROW]
        assert (SEARCH in run.log) == (made == "before-the-start")
        model.replay(run.stdout)
        model.require_equal(Model(db))


def test_temporary_table_that_a_failover_leaves_behind(version, primary, new_walcap):
    primary.restart(**keep_wal(version))
    db = primary.create_database()
    db.sql(TABLE)
    walcap = new_walcap(db)
    with standby_in_a_restartpoint(db) as standby:
        walcap.init()
        owner = db.connect()
        owner.sql("CREATE TEMP TABLE leftover(id int)")
        schema = owner.value("SELECT pg_my_temp_schema()::regnamespace::text")
        for _ in range(2):
            finish_segment(primary)
            db.sql("CHECKPOINT")
        walcap.drain()
        db = promote(standby, walcap)
        # As autovacuum does, or the next session that gets that schema.
        db.sql(f"DROP TABLE {schema}.leftover", "INSERT INTO t VALUES (1, 2)")
        assert "restartpoint complete" not in standby.log.read_text()
        assert walcap.drain().rows == [("insert", "t", {"id": 1, "v": 2})]


def test_standby_whose_files_are_older_than_the_last_checkpoint(primary, new_walcap):
    db = primary.create_database()
    db.sql("CREATE TABLE gone(other text PRIMARY KEY, unrelated text)")
    with primary.standby() as standby:
        walcap = new_walcap(standby.database(db.name), primary.admin)
        walcap.init()
        db.sql("DROP TABLE gone", "VACUUM pg_attribute", TABLE, "CHECKPOINT")
        turn_images_off(primary)
        db.sql(CHANGES)
        standby.wait_for_replay(primary)
        assert walcap.drain().rows == [ROW]


def test_standby_files_are_brought_up_to_date_for_a_page_that_the_node_never_saw(
    primary, new_walcap
):
    db = primary.create_database()
    db.sql("CREATE TABLE gone(other text PRIMARY KEY, unrelated text)")
    with primary.standby() as standby:
        db.sql("DROP TABLE gone", "VACUUM pg_attribute", TABLE, "CHECKPOINT")
        walcap = new_walcap(db, primary.admin)
        walcap.init()
        turn_images_off(primary)
        db.sql(CHANGES)
        standby.wait_for_replay(primary)
        walcap.source = standby.database(db.name)
        assert walcap.drain().rows == [ROW]


def test_record_without_an_image_does_not_stand_for_its_page(primary, new_walcap):
    db = primary.create_database()
    db.sql(TABLE)
    recycle(primary)
    walcap = new_walcap(db, primary.admin)
    walcap.init()
    db.sql("CHECKPOINT", "VACUUM pg_attribute", "VACUUM pg_class")
    walcap.drain()
    turn_images_off(primary)
    walcap.drain()
    db.sql(CHANGES)
    assert walcap.drain().rows == [ROW]


@pytest.mark.parametrize("remedy", ["--wal-dir", "walcap reset"])
def test_row_whose_wal_is_gone_stops_until_a_remedy_is_taken(primary, new_walcap, remedy):
    archive = start_archiving(primary)
    db = primary.create_database()
    db.sql(TABLE)
    recycle(primary)
    walcap = new_walcap(db, primary.admin)
    walcap.init()
    # The node is behind, so the files that it reads are already past these changes.
    primary.restart(full_page_writes="off")
    db.sql(CHANGES, "CHECKPOINT")
    for _ in range(2):
        stopped = walcap.drain(expect=1)
        assert stopped.text == ""
        assert remedy in last_line(stopped)

    if remedy == "--wal-dir":
        assert walcap.drain("--wal-dir", archive).rows == [ROW]
    else:
        reset_as_printed(walcap, stopped)
    db.sql("ALTER TABLE t DROP w", "INSERT INTO t VALUES (4, 5)")
    assert walcap.drain().rows == [("insert", "t", {"id": 4, "c": 5})]
    assert not primary.admin.rows(
        "SELECT FROM bus_push_catalog WHERE get_byte(catalog_key, 0) = ascii('E')"
    )


@pytest.mark.once
def test_stored_pages_are_bounded(primary, new_walcap):
    db = primary.create_database()
    walcap = new_walcap(db, primary.admin)
    walcap.init()
    columns = ", ".join(f"c{n} int" for n in range(1000))
    db.sql("CREATE TABLE t(id int PRIMARY KEY, v int)")
    db.sql(*(f"CREATE TYPE wide{n} AS ({columns})" for n in range(150)))
    pages = "SELECT count(*) FROM bus_push_catalog WHERE get_byte(catalog_key, 0) = ascii('A')"
    walcap.drain()
    assert primary.admin.value(pages) > 2300
    db.sql("CHECKPOINT")
    walcap.drain()
    assert primary.admin.value(pages) <= 2048
    db.sql(CHANGES)
    assert walcap.drain().rows == [ROW]
