"""The copy into a SQL target: `run --snapshot` and `fetch`."""

import json
import re
import threading

import pytest

from engines import on
from lib import wait_until

ITEMS = (
    "CREATE TABLE item(id int PRIMARY KEY, name text NOT NULL, price numeric(9,2))",
    "INSERT INTO item SELECT g, 'item ' || g, g / 4.0 FROM generate_series(1, 500) g",
)
LARGE = (
    "CREATE TABLE large(id int PRIMARY KEY, pad text) WITH (fillfactor = 10)",
    "INSERT INTO large SELECT g, repeat('x', 300) FROM generate_series(1, 5000) g",
)


@pytest.fixture
def other(cluster):
    return cluster.create_database()


def primary_key(db, table):
    query = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'p'"
    return db.value(f"{query} AND conrelid = %s::regclass", table)


def same(db, other, *tables):
    for table in tables:
        query = f"SELECT t::text FROM ONLY {table} t ORDER BY 1"
        assert other.rows(query) == db.rows(query), table


def copied(process):
    return sorted(re.findall(r"copied public\.(\w+):", process.log))


class Writer(threading.Thread):
    """Moves rows about until it is stopped. A keyless log shows any change applied twice."""

    def __init__(self, db):
        super().__init__()
        self.session = db.connect()
        self.ending = threading.Event()
        self.count = 0

    def run(self):
        while not self.ending.wait(0.002):
            self.count += 1
            self.session.sql(
                f"INSERT INTO log VALUES ({self.count});"
                f"UPDATE item SET price = price + 1 WHERE id = {self.count % 500};"
                f"UPDATE large SET id = -id WHERE abs(id) = {self.count * 37 % 5000}"
            )

    def __enter__(self):
        self.start()
        wait_until(lambda: self.count > 5, "the writer to start")
        return self

    def __exit__(self, *_):
        self.ending.set()
        self.join()


@on("postgresql", "cockroachdb", "mariadb", "mysql", "sqlite")
def test_copy_under_load_leaves_no_gap_or_overlap(db, walcap, target):
    db.sql(*ITEMS, *LARGE, "CREATE TABLE log(n int)")
    with Writer(db):
        walcap.init()
        assert copied(walcap.drain("--snapshot", "--target", target.uri)) == [
            "item",
            "large",
            "log",
        ]
    assert copied(walcap.drain("--snapshot", "--target", target.uri)) == []
    for table in ("item", "large", "log"):
        target.assert_matches(db, table)


@pytest.mark.short
@pytest.mark.threads
def test_large_table_goes_in_ranges_and_until_now_ends_consistent(db, other, walcap):
    db.sql(*ITEMS, *LARGE, "CREATE TABLE log(n int)", "CREATE INDEX ON item(name)")
    with Writer(db):
        log = walcap.drain("--snapshot", "--target", other.dsn, "-v").log
    assert "copying public.large in 4 ranges" in log
    assert "item_name_idx" in log
    assert primary_key(other, "large") == "PRIMARY KEY (id)"
    moved = other.value("SELECT sum(price) - sum(id / 4.0) FROM item")
    assert moved == other.value("SELECT count(*) FROM log WHERE n % 500 <> 0")
    walcap.drain("--target", other.dsn)
    same(db, other, "item", "large", "log")


def test_ddl_between_init_and_copy_is_not_replayed(db, other, walcap):
    db.sql(*ITEMS, "CREATE TABLE gone(id int PRIMARY KEY)")
    walcap.init()
    db.sql(
        "INSERT INTO gone VALUES (1); DROP TABLE gone",
        "ALTER TABLE item RENAME TO old; CREATE TABLE item(k text PRIMARY KEY)",
        "INSERT INTO item VALUES ('a'); ALTER TABLE old ALTER price TYPE int",
    )
    walcap.drain("--snapshot", "--target", other.dsn)
    db.sql("INSERT INTO item VALUES ('b'); DELETE FROM old WHERE id > 3")
    walcap.drain("--snapshot", "--target", other.dsn)
    same(db, other, "item", "old")
    assert other.value("SELECT to_regclass('gone')") is None


def test_transaction_open_during_the_snapshot_comes_once(db, other, walcap):
    db.sql("CREATE TABLE log(n int)")
    walcap.init()
    session = db.connect()
    session.sql("BEGIN; INSERT INTO log VALUES (1); SAVEPOINT s; INSERT INTO log VALUES (2)")
    db.sql("INSERT INTO log VALUES (3)")
    walcap.drain("--snapshot", "--target", other.dsn)
    assert other.rows("SELECT n FROM log") == [(3,)]
    session.sql("COMMIT")
    walcap.drain("--target", other.dsn)
    same(db, other, "log")


def test_commit_that_waits_for_a_standby_comes_once(new_cluster, new_walcap, other):
    source = new_cluster({"synchronous_standby_names": "absent", "synchronous_commit": "local"})
    db = source.create_database()
    db.sql("CREATE TABLE log(n int)")
    walcap = new_walcap(db)
    walcap.init()
    session = db.connect()
    commit = "SET synchronous_commit = on; INSERT INTO log VALUES (1)"
    waiter = threading.Thread(target=session.sql, args=(commit,))
    waiter.start()
    waiting = "FROM pg_stat_activity WHERE query LIKE 'SET sync%%' AND backend_xid IS NOT NULL"
    wait_until(lambda: db.value(f"SELECT count(*) {waiting}"), "the commit")
    process = walcap.start("--snapshot", "--target", other.dsn, "--until", "now")
    process.wait_for_log("which may be committing")
    source.reload(synchronous_standby_names="")
    waiter.join()
    process.wait()
    walcap.drain("--target", other.dsn)
    assert other.rows("SELECT n FROM log") == [(1,)]


def held_at(walcap, db, other, table, *flags):
    """Start a copy that waits for a lock on table, having copied the others."""
    session = db.connect()
    walcap.init()
    session.sql(f"BEGIN; LOCK {table}")
    # The lock's own transaction is idle, so the snapshot does not wait for it.
    process = walcap.start("--snapshot", "--target", other.dsn, "--until", "now", *flags)
    process.wait_for_log(f"waits for a lock on public.{table}")
    return process, session


def test_killed_copy_goes_on_without_repeating_tables(db, other, walcap):
    db.sql(*ITEMS, *LARGE, "ANALYZE large")
    process, session = held_at(walcap, db, other, "large")
    process.wait_for_log("copied public.item")
    assert "the copy is unfinished" in walcap.command("position").text
    assert primary_key(other, "large") is None
    process.kill()
    session.sql("UPDATE large SET pad = 'y' WHERE id < 9; UPDATE item SET price = 0; COMMIT")
    assert copied(walcap.drain("--target", other.dsn)) == ["large"]
    assert primary_key(other, "large") == "PRIMARY KEY (id)"
    same(db, other, "item", "large")


@pytest.mark.parametrize(
    "ddl",
    [
        "ALTER TABLE item ALTER price TYPE int USING price * 2",
        "TRUNCATE item; INSERT INTO item VALUES (7, 'x')",
        "ALTER TABLE item RENAME a TO c; ALTER TABLE item RENAME b TO a;"
        "ALTER TABLE item RENAME c TO b",
    ],
    ids=["rewrite", "truncate", "swap"],
)
def test_table_that_changes_under_the_snapshot_gets_a_new_one(db, other, walcap, ddl):
    db.sql(*ITEMS, "ALTER TABLE item ADD a int DEFAULT 1, ADD b int DEFAULT 2")
    process, session = held_at(walcap, db, other, "item")
    session.sql(f"{ddl}; COMMIT")
    assert "taking a new snapshot" in process.wait().log
    query = "SELECT id, name, price::text, a, b FROM item ORDER BY id"
    assert other.rows(query) == db.rows(query)


def test_half_committed_table_loses_only_rows_that_walcap_wrote(db, other, walcap):
    db.sql(*ITEMS)
    walcap.drain("--snapshot", "--target", other.dsn)
    other.sql(
        "DELETE FROM item WHERE id > 100",
        "UPDATE bus_push_copy SET traits = 'pending was-empty', row_count = 100 WHERE entry = 1",
        "INSERT INTO item VALUES (9000, 'not ours')",
    )
    assert "--recopy public.item" in walcap.drain("--target", other.dsn, expect=1).log
    assert other.value("SELECT count(*) FROM item") == 101
    other.sql("DELETE FROM item WHERE id = 9000")
    walcap.drain("--target", other.dsn)
    same(db, other, "item")


def test_tables_added_or_named_later_are_copied_alone(db, other, walcap):
    db.sql(*ITEMS, "CREATE TABLE log(n int)", "INSERT INTO log VALUES (1)")
    flags = ("--snapshot", "--target", other.dsn, "--table", "item", "--table", "new*")
    assert copied(walcap.drain(*flags)) == ["item"]
    db.sql("INSERT INTO log VALUES (2); CREATE TABLE new1 AS SELECT 1 AS n")
    assert copied(walcap.drain(*flags, "--table", "log")) == ["log"]
    same(db, other, "item", "log", "new1")

    other.sql("DELETE FROM item WHERE id < 5")
    db.sql("UPDATE item SET price = 1 WHERE id = 1; ALTER TABLE item ADD x int DEFAULT 4")
    assert copied(walcap.drain(*flags, "--table", "log", "--recopy", "item")) == ["item"]
    same(db, other, "item", "log")
    assert "matches no selected table" in walcap.drain(*flags, "--recopy", "no", expect=1).log

    # What it missed while it was left out cannot be added to what the target has.
    walcap.drain(*flags)
    db.sql("INSERT INTO log VALUES (3)")
    walcap.drain(*flags)
    assert "--recopy public.log" in walcap.drain(*flags, "--table", "log", expect=1).log
    walcap.drain(*flags, "--table", "log", "--recopy", "public.log")
    same(db, other, "log")


@pytest.mark.once
def test_fetch_destroys_rows_only_when_told(db, other, walcap):
    db.sql(*ITEMS)
    other.sql(ITEMS[0], "CREATE INDEX mine ON item(name)", "INSERT INTO item VALUES (1, 'mine')")
    fetch = ("fetch", "--target", other.dsn)
    assert "truncate-if-exists" in walcap.call(*fetch, expect=1).log
    assert other.rows("SELECT name FROM item") == [("mine",)]

    other.sql("UPDATE item SET id = -1")
    summary = json.loads(walcap.call(*fetch, "--table-handling", "none").text)
    assert (summary["message"], summary["tables"]) == ("fetch complete", ["public.item"])
    assert other.value("SELECT count(*) FROM item") == 501
    assert "has this copy already" in walcap.call(*fetch).log

    walcap.call(*fetch, "--table-handling", "truncate-if-exists")
    same(db, other, "item")
    assert other.value("SELECT to_regclass('mine')")
    walcap.call(*fetch, "--table-handling", "drop-on-target-and-recreate")
    same(db, other, "item")
    assert other.value("SELECT to_regclass('mine')") is None
    assert db.rows("SELECT * FROM pg_replication_slots") == []


@pytest.mark.once
def test_truncating_after_a_stop_redoes_tables_that_kept_rows(db, other, walcap):
    for side in (db, other):
        side.sql(*ITEMS, "CREATE TABLE log AS SELECT generate_series(1, 3000) AS n")
    fetch = ("fetch", "--target", other.dsn, "--table-concurrency=1")
    assert copied(walcap.call(*fetch, "--table-handling", "none", expect=1)) == ["log"]
    walcap.call(*fetch, "--table-handling", "truncate-if-exists")
    same(db, other, "item", "log")

    # As after a kill between the last table and the sequences.
    other.sql(
        "CREATE SEQUENCE ids OWNED BY item.id; ALTER TABLE item ALTER id SET DEFAULT nextval('ids')"
    )
    assert "has this copy already" in walcap.call(*fetch).log
    assert other.value("SELECT nextval('ids')") == 501


@pytest.mark.once
def test_table_whose_name_a_copy_took_is_copied_too(db, other, walcap):
    db.sql("CREATE TABLE a AS SELECT 1 AS n")
    walcap.drain("--snapshot", "--target", other.dsn)
    db.sql(
        "ALTER TABLE a RENAME TO t; CREATE TABLE a AS SELECT 2 AS n; ALTER TABLE t RENAME TO old"
    )
    assert copied(walcap.drain("--recopy", "a", "--target", other.dsn)) == ["a", "old"]
    same(db, other, "a", "old")


@pytest.mark.once
def test_target_that_the_node_left_is_not_taken_for_its_present_one(db, other, cluster, walcap):
    db.sql(*ITEMS)
    walcap.drain("--snapshot", "--target", other.dsn)
    db.sql("DELETE FROM item WHERE id = 1")
    walcap.drain("--snapshot", "--target", cluster.create_database().dsn, "--change-destination")
    back = ("--target", other.dsn, "--change-destination")
    assert "copy is older than the position" in walcap.drain(*back, expect=1).log
    walcap.drain(*back, "--snapshot", "--table-handling", "truncate-if-exists")
    same(db, other, "item")


def test_source_is_refused_as_its_own_target(db, walcap):
    db.sql(*ITEMS)
    flags = ("--target", db.dsn, "--table-handling", "truncate-if-exists")
    for refused in (
        walcap.call("fetch", *flags, expect=1),
        walcap.call("fetch", *flags, "--target-schema", "public", expect=1),
        walcap.drain("--snapshot", *flags, expect=1),
        walcap.call("verify", "--target", db.dsn, expect=2),
    ):
        assert "the source's own tables" in refused.log
    walcap.call("fetch", *flags, "--target-schema", "beside")
    assert db.value("SELECT count(*) FROM item JOIN beside.item USING (id)") == 500


@pytest.mark.once
@on("mariadb", "mysql")
def test_mysql_source_is_refused_as_its_own_target(walcap, target):
    target.sql("CREATE TABLE t(id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    flags = ("--source", target.uri, "--target", target.uri, "--table-handling=truncate-if-exists")
    assert "the source's own tables" in walcap.call("fetch", *flags, expect=1).log
    assert target.value("SELECT count(*) FROM t") == 1


def test_fetch_for_a_node_joins_its_stream(db, other, walcap):
    db.sql("CREATE TABLE log(n int)")
    walcap.init()
    db.sql("INSERT INTO log VALUES (1)")
    walcap.command("fetch", "--target", other.dsn)
    db.sql("INSERT INTO log VALUES (2)")
    assert copied(walcap.drain("--snapshot", "--target", other.dsn)) == []
    same(db, other, "log")


@pytest.mark.once
def test_copy_from_before_the_node_is_named_as_a_gap(db, other, walcap):
    db.sql(*ITEMS)
    walcap.command("fetch", "--target", other.dsn)
    db.sql("DELETE FROM item WHERE id = 1")
    assert "copy is older than the position" in walcap.drain("--target", other.dsn, expect=1).log
    for _ in range(2):
        assert (
            "earlier rows of it" in walcap.drain("--snapshot", "--target", other.dsn, expect=1).log
        )
    walcap.drain("--snapshot", "--target", other.dsn, "--table-handling", "truncate-if-exists")
    same(db, other, "item")


SHOP = """
CREATE TYPE mood AS ENUM ('ok', 'sad');
CREATE TABLE child(id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, parent int, m mood,
    twice int GENERATED ALWAYS AS (id * 2) STORED, boss int REFERENCES child);
CREATE TABLE parent(id serial PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE parent_low PARTITION OF parent FOR VALUES FROM (0) TO (5);
CREATE TABLE parent_high PARTITION OF parent DEFAULT;
ALTER TABLE child ADD FOREIGN KEY (parent) REFERENCES parent;
CREATE TABLE hen(id int PRIMARY KEY, egg int);
CREATE TABLE egg(id int PRIMARY KEY, hen int REFERENCES hen DEFERRABLE);
ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg DEFERRABLE;
INSERT INTO parent SELECT FROM generate_series(1, 9);
INSERT INTO child(parent, m, boss) SELECT g % 9 + 1, 'ok', 900 FROM generate_series(1, 900) g;
SET CONSTRAINTS ALL DEFERRED; INSERT INTO hen VALUES (1, 1); INSERT INTO egg VALUES (1, 1);
"""


@pytest.mark.since("12")
@pytest.mark.parametrize("role", ["postgres", "plain"])
@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_target_made_by_pg_dump_is_respected(db, other, cluster, walcap, role):
    db.sql(SHOP)
    cluster.admin.sql("CREATE ROLE plain LOGIN")
    dump = cluster.directory / "schema.sql"
    cluster.program("pg_dump", "--schema-only", "--no-owner", "-f", dump, db.dsn)
    other.sql("GRANT ALL ON SCHEMA public TO plain")
    dsn = f"{other.dsn} user={role}"
    cluster.program("psql", "-Xq", "-vON_ERROR_STOP=1", "-f", dump, dsn)
    constraints = "SELECT conname FROM pg_constraint WHERE conname !~ '^bus_push' ORDER BY 1"
    before = other.rows(constraints)
    walcap.drain("--snapshot", "--target", dsn)
    same(db, other, "child", "parent_low", "parent_high", "hen", "egg")
    assert other.rows(constraints) == before
    assert other.value("INSERT INTO parent DEFAULT VALUES RETURNING id") > 9


@pytest.mark.once
def test_unreadable_table_is_refused_before_the_slot_is_made(db, other, cluster, walcap):
    db.sql(*ITEMS, "CREATE ROLE reader LOGIN REPLICATION; GRANT ALL ON SCHEMA public TO reader")
    flags = ("--snapshot", "--target", other.dsn, "--source", f"{db.dsn} user=reader")
    assert "GRANT SELECT ON public.item TO reader" in walcap.drain(*flags, expect=1).log
    assert cluster.restart_lsn(walcap.slot) is None
    db.sql("GRANT SELECT ON item TO reader; ALTER TABLE item ENABLE ROW LEVEL SECURITY")
    assert "BYPASSRLS" in walcap.drain(*flags, expect=1).log
    db.sql("ALTER ROLE reader BYPASSRLS")
    walcap.drain(*flags)
    same(db, other, "item")


def test_copy_from_a_standby(new_cluster, new_walcap, other):
    primary = new_cluster()
    db = primary.create_database()
    db.sql(*ITEMS, *LARGE, "CREATE TABLE log(n int)")
    with primary.standby({"hot_standby_feedback": "on"}) as standby:
        walcap = new_walcap(standby.database(db.name), other)
        with Writer(db):
            walcap.drain("--snapshot", "--target", other.dsn)
        standby.wait_for_replay(primary)
        walcap.drain("--target", other.dsn)
    same(db, other, "item", "large", "log")


@pytest.mark.once
def test_tables_that_would_meet_are_refused(db, other, walcap):
    db.sql(*ITEMS, "CREATE SCHEMA s; CREATE TABLE s.item(id int)")
    fetch = ("fetch", "--target", other.dsn, "--target-schema", "one")
    assert "would be one table" in walcap.call(*fetch, expect=1).log
    assert "would be one table" in walcap.drain(*fetch[1:], expect=1).log
    walcap.call(*fetch, "--schema-filter", "^pub")
    assert other.value("SELECT count(*) FROM one.item") == 500
    assert "regular expression" in walcap.call(*fetch, "--table-filter", "(", expect=2).log


@pytest.mark.once
def test_node_keeps_to_its_target(db, other, cluster, walcap, new_walcap):
    db.sql(*ITEMS)
    walcap.drain("--snapshot", "--target", other.dsn)
    db.sql("DELETE FROM item WHERE id = 1")
    walcap.drain("--target", other.dsn)
    third = cluster.create_database()
    assert "--change-destination" in walcap.drain("--target", third.dsn, expect=1).log
    assert "--change-destination" in walcap.drain(expect=1).log
    stranger = new_walcap(third).drain("--target", other.dsn, "--slot", "other", expect=1)
    assert "that of another source" in stranger.log

    other.sql("UPDATE bus_push_position SET lsn = '0/1' WHERE part = ''")
    assert "has gone back to 0/1" in walcap.drain("--target", other.dsn, expect=1).log
    other.sql("DROP TABLE bus_push_position")
    refusal = walcap.drain("--target", other.dsn, expect=1).log
    assert "has vanished from the target" in refusal
    db.sql("DELETE FROM item WHERE id = 2")
    walcap.drain("--target", other.dsn, *refusal.split("again with ")[1].split())
    same(db, other, "item")


@pytest.mark.once
def test_copy_shows_its_progress_and_stops_when_asked(db, other, walcap):
    db.sql(*ITEMS, *LARGE)
    process, session = held_at(walcap, db, other, "large", "--progress-interval", "100ms")
    process.wait_for_log(r"copying: \d+%, 1 of 2 tables, 500 rows")
    assert "the same command goes on" in process.stop(expect=1).log
    session.sql("COMMIT")
    assert copied(walcap.drain("--snapshot", "--target", other.dsn)) == ["large"]
