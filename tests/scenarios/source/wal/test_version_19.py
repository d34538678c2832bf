"""What is new in PostgreSQL 19: REPACK, a wal_level that changes by itself, and a few objects.

Its new flag for an overwritten continuation is met in walfmt/test_framing.py.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lib import Cluster, Model, wait_until
from publishing import FETCH_NAMES, contents, drain
from remedies import printed_flag

pytestmark = [pytest.mark.short, pytest.mark.since(19)]

levels = pytest.mark.parametrize("level", ["logical", "replica"])
with_whole_rows = pytest.mark.parametrize("flags", [(), ("--whole-rows",)], ids=["keys", "whole"])

TABLE = """CREATE TABLE {0} (id int PRIMARY KEY, n int, big text STORAGE EXTERNAL);
    INSERT INTO {0} SELECT g, 0, repeat(md5(g::text), 100 * (g % 2) + 1)
    FROM generate_series(1, 200) g"""


def writes(first, table="t"):
    """Six changes. Rows with an odd id have a TOASTed value, and so must the first."""
    return f"""UPDATE {table} SET n = n + 1 WHERE id = {first};
        UPDATE {table} SET id = -id WHERE id = {first + 2};
        UPDATE {table} SET big = repeat('new', 2000) WHERE id = {first + 4};
        DELETE FROM {table} WHERE id IN ({first + 6}, {first + 7});
        INSERT INTO {table} VALUES ({first + 1000}, 0, repeat('more', 2000))"""


def ops_of(events):
    return [event["op"] for event in events if event["op"] not in ("begin", "commit")]


WRITES = ["update", "update", "update", "delete", "delete", "insert"]


def require_rebuilds(model, output, db, flags):
    model.replay(output.stdout)
    model.require_equal(Model(db))
    if flags:
        deletes = [event for event in output.events if event["op"] == "delete"]
        assert all(list(event["old"]) == ["id", "n", "big"] for event in deletes)


def repack_concurrently(db, script):
    """Commit script after REPACK has copied the rows, so that it must apply the changes too."""
    waits = "SELECT true FROM pg_locks WHERE relation = 't'::regclass AND NOT granted"
    with ThreadPoolExecutor(1) as pool, db.connect() as repacker, db.connect() as writer:
        # Having no xid yet, it does not hold up the start.
        writer.sql("BEGIN", "LOCK t IN ACCESS SHARE MODE")
        done = pool.submit(repacker.sql, "REPACK (CONCURRENTLY) t")
        try:
            wait_until(lambda: done.done() or db.value(waits), "REPACK to wait for its last lock")
            writer.sql(script)
        finally:
            writer.sql("COMMIT")
        done.result()


def wait_for_level(db, level):
    wait_until(lambda: db.value("SHOW effective_wal_level") == level, f"the level {level}")


@levels
@with_whole_rows
def test_repack_gives_no_event(new_cluster, new_walcap, level, flags):
    db = new_cluster({"wal_level": level}).create_database()
    db.sql(TABLE.format("t"))
    walcap = new_walcap(db, db.cluster.admin)
    walcap.init(*flags)
    model = Model(db)
    db.sql(writes(1), "REPACK t", writes(11), "REPACK t USING INDEX t_pkey", writes(21))
    repack_concurrently(db, writes(31))
    db.sql(writes(41))
    output = walcap.drain(*flags)
    assert ops_of(output.events) == WRITES * 5
    require_rebuilds(model, output, db, flags)

    # Rows that REPACK wrote, read by a process that did not see it do so.
    repack_concurrently(db, writes(51))
    require_rebuilds(model, walcap.drain(*flags), db, flags)
    db.sql(writes(61), "UPDATE t SET id = 2000 WHERE id = 51", "DELETE FROM t WHERE id = 55")
    require_rebuilds(model, walcap.drain(*flags), db, flags)


def test_repack_is_as_the_plugin_shows_it(audit):
    audit.check(TABLE.format("t") + ";")
    repack_concurrently(audit.database, writes(1))
    assert ops_of(audit.check(f"{writes(11)}; REPACK t; {writes(21)};")) == WRITES * 3


@with_whole_rows
def test_logical_slot_comes_and_goes_at_replica(new_cluster, new_walcap, flags):
    db = new_cluster({"wal_level": "replica"}).create_database()
    db.sql(*(TABLE.format(name) for name in ("t", "u", "emptied", "across")))
    walcap = new_walcap(db, db.cluster.admin)
    walcap.init(*flags)
    model = Model(db)
    run = walcap.start(*flags)
    walcap.wait_until_streaming(run)
    emptying = "TRUNCATE {0}; INSERT INTO {0} VALUES (1)"

    def change(first):
        db.sql(writes(first), emptying.format("emptied"), "CHECKPOINT")

    with ThreadPoolExecutor(1) as pool, db.connect() as maker, db.connect() as across:
        change(1)
        across.sql("BEGIN", writes(1, "u"), emptying.format("across"))
        # It raises the level, and then waits for the open transaction.
        made = pool.submit(maker.sql, "SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
        try:
            wait_for_level(db, "logical")
            change(11)
            across.sql(writes(11, "u"), emptying.format("across"))
        finally:
            across.sql("COMMIT")
        made.result()
        change(21)
        across.sql("BEGIN", writes(21, "u"), emptying.format("across"))
        db.sql("SELECT pg_drop_replication_slot('s')")
        wait_for_level(db, "replica")
        change(31)
        across.sql(writes(31, "u"), emptying.format("across"), "COMMIT")
        change(41)

    expected = [*WRITES, "truncate", "insert"] * 9
    run.wait_for_rows(len(expected))
    run.stop()
    assert ops_of(run.events) == expected
    require_rebuilds(model, run, db, flags)


def test_pglogical_at_replica(new_cluster, new_walcap):
    cluster = new_cluster({"wal_level": "replica"})
    db, copy = cluster.create_database(), cluster.create_database()
    db.sql(TABLE.format("t"), TABLE.format("u"))
    walcap = new_walcap(db)
    walcap.call("fetch", "--target", copy.dsn, *FETCH_NAMES)
    db.sql(writes(1), "TRUNCATE u")
    repack_concurrently(db, writes(11))
    drain(walcap, "--target", copy.dsn)
    assert contents(copy) == contents(db)


def test_regdatabase_has_the_name_of_its_time(db, walcap):
    admin = db.cluster.admin
    db.sql("CREATE TABLE t (d regdatabase)")
    walcap.init()
    admin.sql("CREATE DATABASE first")
    db.sql("INSERT INTO t VALUES ('first')")
    admin.sql("VACUUM FULL pg_database", 'ALTER DATABASE first RENAME TO "Second"')
    db.sql("INSERT INTO t TABLE t")
    assert [row["d"] for *_, row in walcap.drain().rows] == ["first", '"Second"']
    admin.sql("VACUUM FREEZE", 'DROP DATABASE "Second"')
    db.sql("INSERT INTO t TABLE t LIMIT 1")
    assert walcap.drain().rows[0][2]["d"] == db.value("SELECT d::text FROM t")


def test_new_clauses_reach_the_target(migration):
    migration.walcap.state = migration.source.cluster.admin  # out of the publication's reach
    migration.change("""CREATE TABLE a (id oid8 PRIMARY KEY); CREATE TABLE "B" (id int PRIMARY KEY);
        INSERT INTO a VALUES ('18446744073709551615');
        CREATE PUBLICATION most FOR ALL TABLES EXCEPT (TABLE a, "B"), ALL SEQUENCES;
        CREATE PUBLICATION counters FOR ALL SEQUENCES;
        CREATE EXTENSION postgres_fdw;
        CREATE FOREIGN DATA WRAPPER w CONNECTION postgres_fdw_connection;""")
    migration.drain()
    migration.require_equal()
    migration.change("""CREATE TABLE c (id int PRIMARY KEY); UPDATE a SET id = 1;
        ALTER PUBLICATION most SET ALL TABLES EXCEPT (TABLE c);""")
    migration.drain()
    migration.require_equal()


@pytest.mark.parametrize("upgrades", [True, False], ids=["to", "from"])
def test_lsns_verify_beside_an_older_version(db, new_walcap, upgrades):
    """19 prints 0/1 as 0/00000001."""
    with Cluster("18") as older:
        source, target = (older.create_database(), db)[:: 1 if upgrades else -1]
        source.sql("CREATE TABLE t (l pg_lsn PRIMARY KEY, several pg_lsn[])")
        source.sql("INSERT INTO t VALUES ('0/0', '{0/100,A/0}'), ('0/9', '{}'), ('0/10', NULL)")
        walcap, flags = new_walcap(source), ("--target", target.dsn)
        walcap.drain("--snapshot", *flags)
        source.sql("UPDATE t SET l = '1/1' WHERE l = '0/0'")
        walcap.drain(*flags)
        walcap.call("verify", *flags)
        target.sql("UPDATE t SET several[1] = '0/10' WHERE l = '1/1'")
        assert "1 differing" in walcap.call("verify", *flags, expect=1).text


def test_new_types_reach_an_older_version(db, walcap):
    with Cluster("18") as older:
        target = older.create_database()
        flags = ("--target", target.dsn)
        db.sql("CREATE TABLE early (id oid8)", "INSERT INTO early VALUES ('7')")
        walcap.drain("--snapshot", *flags)
        db.script("""CREATE TABLE t (id oid8 PRIMARY KEY, several oid8[]);
            INSERT INTO t VALUES ('18446744073709551615', '{1,2}');
            ALTER TABLE t ADD d regdatabase; UPDATE t SET d = 'template1'""")
        walcap.drain(*flags)
        for query in ("SELECT t::text FROM t", "SELECT id::text FROM early"):
            assert target.rows(query) == db.rows(query)
        walcap.call("verify", *flags)

        db.sql("CREATE DOMAIN big AS oid8", "ALTER TABLE t ADD b big", "UPDATE t SET b = '3'")
        walcap.drain(*flags, *printed_flag("--copy-schema", walcap.drain(*flags, expect=1)))
        assert target.rows("SELECT t::text FROM t") == db.rows("SELECT t::text FROM t")
