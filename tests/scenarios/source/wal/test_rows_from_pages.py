"""Rows that the WAL leaves out are read from page images: at replica, and for --whole-rows."""

import random
import re

import pytest

from lib import parse_events, wait_until
from lib.generator import Generator
from lib.levels import first_difference
from sources import last_line

REPLICA = {"wal_level": "hot_standby", "autovacuum": "off"}  # every version takes this name
LARGE = "(SELECT string_agg(md5(({}) * 1000 + n || ''), '') FROM generate_series(1, 300) n)"
SLOTS = "SELECT FROM pg_replication_slots"
TABLES = f"""
    CREATE TABLE t(id int PRIMARY KEY, n int, note text, large text);
    CREATE TABLE child(id int PRIMARY KEY, t int REFERENCES t ON DELETE CASCADE);
    CREATE TABLE bare(a int, large text);
    CREATE TABLE by_index(a text NOT NULL, b int NOT NULL, c int);
    CREATE UNIQUE INDEX ab ON by_index(b, a);
    ALTER TABLE by_index REPLICA IDENTITY USING INDEX ab;
    INSERT INTO t SELECT i, i, repeat('x', 80), CASE WHEN i % 50 = 0 THEN {LARGE.format("i")} END
        FROM generate_series(1, 500) i;
    INSERT INTO child SELECT i, i FROM generate_series(1, 500) i;
    INSERT INTO bare SELECT i / 2, CASE WHEN i < 4 THEN {LARGE.format("i")} END
        FROM generate_series(1, 100) i;
    INSERT INTO by_index SELECT 'a' || i, i, i FROM generate_series(1, 100) i;
    CHECKPOINT;
"""
WORK = f"""
    UPDATE t SET n = n + 1 WHERE id <= 120;
    UPDATE t SET n = n + 1 WHERE id <= 120;
    UPDATE t SET large = {LARGE.format("id + 7")} WHERE id IN (49, 50);
    UPDATE t SET large = NULL WHERE id = 100;
    DELETE FROM child WHERE id = 3;
    UPDATE t SET id = -id WHERE id = 3;
    CHECKPOINT;
    BEGIN;
    DELETE FROM t WHERE id BETWEEN 140 AND 210;
    UPDATE t SET large = 'short' WHERE id = 250;
    SAVEPOINT s; DELETE FROM t WHERE id > 290; ROLLBACK TO s;
    UPDATE t SET note = 'after' WHERE id = 300;
    COMMIT;
    VACUUM t;
    COPY t FROM PROGRAM 'seq -f %g,1,copied,x 1000 1300' CSV;
    CHECKPOINT;
    COPY t FROM PROGRAM 'seq -f %g,1,copied,x 2000 2010' CSV;
    INSERT INTO t VALUES (1, 1), (9000, 1) ON CONFLICT (id) DO UPDATE SET n = -1;
    UPDATE bare SET a = a + 1 WHERE a < 10;
    DELETE FROM bare WHERE a IN (1, 30);
    UPDATE by_index SET c = 0 WHERE b < 5;
    UPDATE by_index SET a = 'new' WHERE b = 7;
    DELETE FROM by_index WHERE b = 8;
    ALTER TABLE t DROP COLUMN note;
    VACUUM FULL t;
    DELETE FROM t WHERE id IN (350, 351);
    ALTER TABLE t ALTER n TYPE bigint;
    UPDATE t SET n = 0 WHERE id = 400;
    TRUNCATE t, child;
    BEGIN;
    CREATE TABLE fresh(id int PRIMARY KEY); INSERT INTO fresh VALUES (1); TRUNCATE fresh;
    INSERT INTO fresh VALUES (2); UPDATE fresh SET id = 3;
    COMMIT;
"""
FULL = "".join(
    f"ALTER TABLE {t} REPLICA IDENTITY FULL;" for t in ("t", "child", "bare", "by_index")
)


def captured(cluster, new_walcap, before, *flags):
    db = cluster.create_database()
    db.script(before)
    walcap = new_walcap(db, cluster.admin, 1 + len(cluster.admin.rows(SLOTS)))
    walcap.init(*flags[:1])
    db.script(WORK)
    return walcap.drain(*flags).events


@pytest.mark.short
def test_replica_gives_the_changes_of_logical(cluster, new_cluster, new_walcap):
    expected = captured(cluster, new_walcap, TABLES)
    actual = captured(new_cluster(REPLICA), new_walcap, TABLES)
    assert len(expected) > 1000
    assert not first_difference(expected, actual)


@pytest.mark.parametrize("level", ["logical", pytest.param("replica", marks=pytest.mark.short)])
def test_whole_rows_are_those_of_identity_full(cluster, new_cluster, new_walcap, level):
    def rows(events):
        changes = (e for e in events if e["op"] != "schema" and e.get("table") != "fresh")
        return [{name: value for name, value in e.items() if name != "key"} for e in changes]

    expected = captured(cluster, new_walcap, TABLES + FULL)
    server = cluster if level == "logical" else new_cluster(REPLICA)
    # So little memory that every page goes through the file.
    actual = captured(server, new_walcap, TABLES, "--whole-rows", "--memory-limit", "1kB")
    assert not first_difference(rows(expected), rows(actual))
    deleted = [e["old"] for e in actual if e["op"] == "delete" and e["table"] == "t"]
    assert [len(old["large"]) for old in deleted if old["large"]] == [9600] * 3
    left_alone = next(e for e in actual if e["op"] == "update" and e["key"] == {"id": 50})
    assert left_alone["unchanged"] == ["large"]
    assert left_alone["old"] == {"id": 50, "n": 50, "note": "x" * 80}


def test_whole_rows_are_debeziums_before(db, walcap):
    db.sql("CREATE TABLE t(id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 10)")
    walcap.init("--whole-rows")
    db.sql("UPDATE t SET n = 11", "DELETE FROM t")
    events = walcap.drain("--whole-rows", "--format", "debezium").events
    values = (event["value"] for event in events if event["value"])
    befores = [value.get("payload", value)["before"] for value in values]
    assert befores == [{"id": 1, "n": 10}, {"id": 1, "n": 11}]

    db.sql("INSERT INTO t VALUES (2, 20)", "DELETE FROM t")
    delete = walcap.drain("--whole-rows", "--format", "wal2json", "--peek").events[-2]
    assert [column["value"] for column in delete["identity"]] == [2, 20]


@pytest.mark.since(10)
def test_server_fresh_from_initdb_needs_no_setting(new_cluster, new_walcap):
    defaults = {"wal_level": "replica", "max_replication_slots": 10, "max_prepared_transactions": 0}
    db = new_cluster(defaults).create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1)")
    walcap = new_walcap(db)
    assert re.search(r"^ok +wal_level +replica", walcap.command("preflight").text, re.M)
    process = walcap.start("--heartbeat", 0)
    wait_until(lambda: "captures database" in process.log, "the start")
    db.sql("UPDATE t SET n = 2")
    process.wait_for_rows(1)
    assert process.rows == [("update", "t", {"id": 1, "n": 2})]
    assert "WARNING" not in process.log.upper()

    # Its own progress is no news, though the record of it lacks the row.
    written = "SELECT xmin::text FROM bus_push_capture"
    wait_until(lambda: db.value(f"SELECT ({written}), pg_sleep(1.3)") == db.value(written), "rest")

    walcap.command("slot health", "--probe")
    db.sql("CHECKPOINT", "UPDATE t SET n = 3", "CREATE TABLE wal()")
    redo = "SELECT restart_lsn = redo_lsn FROM pg_replication_slots, pg_control_checkpoint()"
    process.wait_until(lambda: db.value(redo), "the slot to reach the checkpoint")
    walcap.command("slot health", "--warn-retained", "1kB", "--critical-retained", "1kB")


@pytest.mark.since(13)
def test_cap_on_the_slot_must_allow_for_a_checkpoint(new_cluster, new_walcap):
    walcap = new_walcap(new_cluster(REPLICA | {"max_slot_wal_keep_size": "1GB"}).admin)
    assert re.search(r"^warning +wal_cap .* = '2048MB'", walcap.command("preflight").text, re.M)


def hot_table(cluster):
    db = cluster.create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY, n int)", "CHECKPOINT", "INSERT INTO t VALUES (1, 1)")
    return db


def test_page_is_looked_for_in_earlier_wal(new_cluster, new_walcap):
    """As when --whole-rows is added to a node whose slot has left the last checkpoint."""
    cluster = new_cluster()
    db = hot_table(cluster)
    for _ in range(3):
        cluster.flush()
        cluster.switch_wal()
    walcap = new_walcap(db)
    walcap.init()
    db.sql("UPDATE t SET n = 2")
    assert walcap.drain("--whole-rows").events[1]["old"] == {"id": 1, "n": 1}


def test_page_whose_image_is_gone_stops_the_run(new_cluster, new_walcap, tmp_path):
    cluster = new_cluster()
    db = hot_table(cluster)
    archive = tmp_path / "archive"
    archive.mkdir()
    segment = cluster.segment_name(cluster.switch_wal())
    (archive / segment).write_bytes((cluster.wal_dir / segment).read_bytes())
    cluster.flush()
    walcap = new_walcap(db)
    walcap.init()
    db.sql("UPDATE t SET n = 2", "CHECKPOINT", "CHECKPOINT")
    stopped = walcap.drain("--whole-rows", expect=1)
    assert stopped.text == ""
    assert re.search("has no image of that.*--wal-dir", last_line(stopped))
    assert walcap.drain("--whole-rows", "--wal-dir", archive).events[1]["old"] == {"id": 1, "n": 1}


def test_promoted_standby_goes_by_an_older_checkpoint(new_cluster, new_walcap):
    """It has made no restartpoint, and a slot keeps the WAL since its base backup."""
    primary = new_cluster(REPLICA)
    db = hot_table(primary)
    with primary.standby() as standby:
        new_walcap(db).init()
        db.sql("UPDATE t SET n = 2", "CHECKPOINT")
        assert new_walcap(db).drain().rows == [("update", "t", {"id": 1, "n": 2})]
        standby.wait_for_replay(primary)
        primary.stop()
        standby.promote()
        promoted = standby.database(db.name)
        promoted.sql("UPDATE t SET n = 3")
        assert new_walcap(promoted).drain().rows == [("update", "t", {"id": 1, "n": 3})]


@pytest.mark.since(12)
def test_heap_under_another_name(new_cluster, new_walcap):
    db = new_cluster(REPLICA).create_database()
    db.sql("CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler")
    db.sql("CREATE TABLE t(id int PRIMARY KEY) USING other", "INSERT INTO t VALUES (1)")
    walcap = new_walcap(db)
    walcap.init()
    db.sql("DELETE FROM t")
    assert walcap.drain().rows == [("delete", "t", {"id": 1})]


def test_pages_need_full_page_writes(new_cluster, new_walcap):
    db = hot_table(new_cluster(REPLICA | {"full_page_writes": "off"}))
    walcap = new_walcap(db)
    remedy = re.search(r"run: (ALTER SYSTEM.*)", last_line(walcap.init(expect=1)))[1]
    assert re.search(r"^FAILED +wal_level", walcap.command("preflight", expect=1).text, re.M)
    db.script(remedy.replace("CHECKPOINT", "SELECT pg_sleep(0.2); CHECKPOINT"))
    walcap.init()
    db.sql("DELETE FROM t")
    assert walcap.drain().rows == [("delete", "t", {"id": 1})]


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first, _, last = (metafunc.config.getoption("--seeds") or "1-2").partition("-")
        metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


def keeping_wal(cluster):
    return {"wal_keep_size": "1GB"} if cluster.major >= 13 else {"wal_keep_segments": 64}


def generate(db, seed, disturb):
    generator = Generator(db, seed)
    generator.create_objects()
    for _ in range(250):
        generator.step()
        disturb()
    generator.finish()


@pytest.mark.slow
def test_random_workload_with_kills_and_a_failover(new_cluster, new_walcap, seed, tmp_path):
    logical = new_cluster({"autovacuum": "off"}).create_database()
    twin = new_walcap(logical, logical.cluster.admin, 1)
    twin.init()
    generate(logical, seed, lambda: None)
    expected = twin.drain().events

    primary = new_cluster(REPLICA)
    db = primary.create_database()
    flags = ("--output", tmp_path / "changes", "--memory-limit", "64kB")
    chance = random.Random(seed)
    running = []

    def disturb():
        if chance.random() < 0.02:
            primary.admin.sql("CHECKPOINT")
        if chance.random() < 0.03:
            running.pop().kill() if running else running.append(walcap.start(*flags))

    with primary.standby(keeping_wal(primary)) as standby:
        walcap = new_walcap(db, primary.admin)
        walcap.init()
        generate(db, seed, disturb)
        for process in running:
            process.kill()
        standby.wait_for_replay(primary)
        primary.crash()
        standby.promote()
        promoted = standby.database(db.name)
        new_walcap(promoted, standby.admin).drain(*flags)
        output = (tmp_path / "changes").read_bytes()
        assert not (detail := first_difference(expected, parse_events(output))), detail
        assert output.count(b'"op":"insert"') >= 10
