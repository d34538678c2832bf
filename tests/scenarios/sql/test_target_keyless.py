"""A table whose changes carry no key reaches a target, with nothing altered on the source."""

import pytest

from lib import Walcap

LARGE = "(SELECT string_agg(md5(({}) * 1000 + n || ''), '') FROM generate_series(1, 300) n)"
TABLES = """
    CREATE TABLE bare(a int, b text);
    CREATE TABLE indexed(a int NOT NULL UNIQUE, b text);
    CREATE TABLE partial(a int NOT NULL, b text);
    CREATE UNIQUE INDEX ON partial(a) WHERE b = 'only';
    CREATE TABLE nothing(a int PRIMARY KEY, b text);
    ALTER TABLE nothing REPLICA IDENTITY NOTHING;
    CREATE TABLE rekeyed(a int PRIMARY KEY, b text);
    INSERT INTO bare SELECT i / 2, CASE WHEN i > 4 THEN 'b' END FROM generate_series(1, 20) i;
    INSERT INTO partial SELECT i / 2, i FROM generate_series(1, 20) i;
    INSERT INTO indexed SELECT i, i FROM generate_series(1, 20) i;
    INSERT INTO nothing TABLE indexed;
    INSERT INTO rekeyed TABLE indexed;
"""
NAMES = ("bare", "indexed", "partial", "nothing")
WORK = "".join(
    f"""
    UPDATE {name} SET b = 'new' WHERE a = 1;
    UPDATE {name} SET a = -a WHERE ctid = (SELECT min(ctid::text)::tid FROM {name} WHERE a = 4);
    DELETE FROM {name} WHERE ctid = (SELECT min(ctid::text)::tid FROM {name} WHERE a = 5);
    """
    for name in NAMES
)


def require_equal(db, target, *names):
    for name in names:
        query = f"SELECT a, b FROM {name}"
        assert sorted(map(str, target.rows(query))) == sorted(map(str, db.rows(query))), name


@pytest.fixture(params=["logical", "hot_standby"])
def sides(request, new_cluster, tmp_path):
    cluster = new_cluster({"wal_level": request.param})
    db, target = cluster.create_database(), cluster.create_database()
    db.script(TABLES)
    with Walcap(tmp_path, db) as walcap:
        yield db, target, lambda *flags: walcap.drain("--target", target.dsn, *flags)


def test_rows_are_found_by_a_unique_index_or_all_their_values(sides):
    db, target, drain = sides
    assert "no key" not in drain("--snapshot").log
    db.cluster.switch_wal()
    target.sql("UPDATE indexed SET b = 'only the index can find it' WHERE a = 5")
    db.script(WORK + "CHECKPOINT;" + WORK)
    assert "resync" not in drain().log
    require_equal(db, target, *NAMES)
    assert db.value("SELECT count(*) FROM pg_class WHERE relreplident = 'f'") == 0


def test_row_that_the_wal_does_not_tell_apart_is_resynced(sides):
    """Its TOASTed value is nowhere in the WAL, and neither is a page that nothing has asked for."""
    db, target, drain = sides
    db.sql(f"INSERT INTO bare SELECT 50, {LARGE.format('i')} FROM generate_series(1, 3) i")
    drain("--snapshot")
    db.sql("DELETE FROM bare WHERE ctid = (SELECT min(ctid::text)::tid FROM bare WHERE a = 50)")
    assert "resync" not in drain().log
    require_equal(db, target, "bare")

    db.script("""
        UPDATE bare SET a = 51 WHERE b = (SELECT max(b) FROM bare WHERE a = 50);
        BEGIN;
        ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey;
        UPDATE rekeyed SET a = -a;
        ALTER TABLE rekeyed ADD PRIMARY KEY (a);
        COMMIT;
        DELETE FROM indexed;
    """)
    assert "which row of public.bare was updated" in drain().log
    require_equal(db, target, "bare", "rekeyed", "indexed")


@pytest.mark.threads
@pytest.mark.once
def test_running_node_resyncs_and_goes_on(migration):
    migration.change(
        f"CREATE TABLE bare(a int, b text); INSERT INTO bare VALUES (0, {LARGE.format(1)})"
    )
    running = migration.start()
    for _ in range(3):
        migration.source.sql("UPDATE bare SET a = a + 1")
        migration.walcap.command("position", "--wait")
    require_equal(migration.source, migration.target, "bare")
    running.stop()


def test_other_engines(db, walcap, target):
    db.script(TABLES)
    walcap.drain("--snapshot", "--target", target.uri)
    db.script(WORK)
    walcap.drain("--target", target.uri)
    walcap.call("verify", "--target", target.uri)
