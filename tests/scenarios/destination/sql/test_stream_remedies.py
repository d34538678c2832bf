"""Each test meets a stop of the apply engine or of pglogical, and does what its message says."""

import re
import shlex

import pytest

from applying import QUEUE
from engines import on
from lib import parse_events
from publishing import (
    FETCH_NAMES,
    NAMES,
    QUOTED,
    RECREATE,
    contents,
    drain,
    make_slot,
    publish,
    start,
)

pytestmark = [pytest.mark.once, pytest.mark.since(10), pytest.mark.slow]

TABLE = "CREATE TABLE t(id int PRIMARY KEY, v int)"


def told(pattern, stop):
    return re.search(pattern, stop.log.splitlines()[-1])[1]


def flags_told(pattern, stop):
    return shlex.split(told(pattern, stop))


def ids_in(path):
    return [event["new"]["id"] for event in parse_events(path.read_bytes()) if "new" in event]


class Replica:
    """A target that fetch has filled, and that pglogical feeds."""

    def __init__(self, walcap, db):
        self.walcap = walcap
        self.db = db
        self.flags = ["--target", db.dsn]

    def fetch(self, *flags, **options):
        return self.walcap.call("fetch", *self.flags, *FETCH_NAMES, *flags, **options)

    def drain(self, *flags, **options):
        return drain(self.walcap, *self.flags, *flags, **options)

    def stop(self, *flags):
        return self.drain(*flags, expect=1)

    def require_goes_on(self, *flags):
        self.walcap.source.sql("INSERT INTO t SELECT max(id) + 1, 0 FROM t")
        self.drain(*flags)
        assert contents(self.db) == contents(self.walcap.source)


@pytest.fixture
def empty(walcap, db, cluster):
    db.sql(TABLE, "INSERT INTO t VALUES (1, 1)")
    return Replica(walcap, cluster.create_database())


@pytest.fixture
def replica(empty):
    empty.fetch()
    return empty


@on("postgresql")
def test_a_refused_row_is_left_out_with_its_table_or_queued_or_copied(node):
    node.db.sql(TABLE, "CREATE TABLE other(id int PRIMARY KEY)")
    node.drain()
    node.target.sql("INSERT INTO t SELECT generate_series(1, 3), 0")
    node.db.sql("INSERT INTO t VALUES (1, 1); INSERT INTO other VALUES (1)")
    node.drain(*flags_told(r"queued with (\S+ \S+);", node.drain(expect=1)))
    assert node.target.rows('SELECT row_key FROM "NAME"') == [('{"id":"1"}',)]

    node.db.sql("INSERT INTO t VALUES (2, 2); INSERT INTO other VALUES (2)")
    node.drain(*flags_told(r"table again, add ([^;]*)", node.drain(expect=1)))
    node.require_same()

    node.target.sql("INSERT INTO t VALUES (3, 0)")
    node.db.sql("INSERT INTO t VALUES (3, 3); INSERT INTO other VALUES (3)")
    node.drain(*flags_told(r"without the table, (.*)", node.drain(expect=1)))
    node.require_same("other")


@on("postgresql")
def test_one_table_is_copied_again_by_a_node_without_a_first_copy(node):
    node.on_both(TABLE, "CREATE TABLE other(id int PRIMARY KEY)")
    node.db.sql("INSERT INTO t VALUES (1, 1); INSERT INTO other VALUES (1)")
    node.drain()
    node.target.sql("DELETE FROM t")
    node.db.sql("DELETE FROM t; INSERT INTO t VALUES (2, 2); INSERT INTO other VALUES (2)")
    node.drain(*flags_told(r"table again, add ([^;]*)", node.drain(expect=1)))
    node.require_same()


@on("postgresql")
def test_a_target_that_has_had_no_copy(node):
    node.db.sql(TABLE, "CREATE TABLE other AS SELECT 1 id")
    node.drain("--on-ddl", "ignore", "--exclude-table", "*")
    node.db.sql("INSERT INTO t VALUES (1, 1)")
    stopped = node.drain("--table-handling", "none", expect=1)
    node.drain(*flags_told("no copy yet, add ([^;]*)", stopped))
    node.require_same()


@on("postgresql")
def test_a_role_that_may_not_make_the_position_table(node):
    node.on_both(TABLE)
    role = f"writer_of_{node.target.db.name}"
    node.target.sql(
        f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC",
        f"GRANT ALL ON t TO {role}; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {role}",
    )
    node.uri = node.uri.replace("postgres@", f"{role}@")
    node.db.sql("INSERT INTO t VALUES (1, 1)")
    for table in ("bus_push_position", "bus_push_schema"):
        node.target.sql(told(f"or run: (.*{table}.*)", node.drain(expect=1)))
    node.drain()
    node.require_same()


@on("sqlite")
def test_a_queue_in_the_way_or_edited_into_nonsense(node):
    node.db.sql(TABLE)
    node.drain()
    node.target.sql("INSERT INTO t VALUES (1, 0)")
    node.db.sql("INSERT INTO t VALUES (1, 1)")
    assert "a name that is free" in node.stop_of("--dlq-table-name", "t")
    node.drain(*QUEUE)
    node.target.sql("DELETE FROM t")
    for column, wrong, right, remedy in (
        ("op", "nonsense", "insert", "make it insert"),
        ("row_values", "{", '{"id":"1","v":"1"}', "correct it in the queue's table"),
    ):
        node.target.rows(f"UPDATE refused SET {column} = %s", wrong)
        assert "walcap dlq list says why" in node.dlq("retry", expect=1).log
        assert remedy in node.queued()[0]["error"]
        node.target.rows(f"UPDATE refused SET {column} = %s", right)
    node.dlq("retry")
    node.require_same()


def test_a_position_or_a_layout_that_was_edited(replica):
    replica.require_goes_on()
    (lsn,) = replica.db.rows("SELECT lsn FROM bus_push_position WHERE part = ''")[0]
    replica.db.sql("UPDATE bus_push_position SET lsn = 'soon' WHERE part = ''")
    assert "put back what walcap wrote" in replica.stop().log
    replica.db.rows("UPDATE bus_push_position SET lsn = %s WHERE part = ''", lsn)
    replica.require_goes_on()

    replica.db.sql("UPDATE bus_push_layout SET layout = 'nonsense'")
    assert "delete the node's rows" in replica.stop().log
    replica.db.sql("DELETE FROM bus_push_layout")
    replica.require_goes_on()


def test_a_table_that_the_target_lacks(replica, db):
    replica.db.sql("DROP TABLE t")
    db.sql("INSERT INTO t VALUES (2, 2)")
    replica.require_goes_on(*flags_told("fill it, add ([^;]*)", replica.stop()))


def test_a_position_that_has_vanished(replica, walcap):
    state = ["--state", "sqlite:state.db"]
    replica.require_goes_on(*state)
    replica.db.sql("DELETE FROM bus_push_position")
    walcap.call(*flags_told("walcap (fetch.*)", replica.stop(*state)), *replica.flags)
    replica.require_goes_on(*state)


def test_an_unfinished_copy(empty):
    empty.db.sql(TABLE, "ALTER TABLE t ADD CONSTRAINT picky CHECK (v = 0)")
    empty.fetch(expect=1)
    assert "run the same walcap fetch again" in empty.stop().log
    empty.db.sql("ALTER TABLE t DROP CONSTRAINT picky")
    empty.fetch()
    empty.require_goes_on()


def test_a_publication_that_lacks_a_table(empty, db):
    db.sql(f"CREATE PUBLICATION {QUOTED}")
    db.sql(told("run on the source: (.*)", empty.fetch(expect=1)))
    empty.fetch()
    empty.require_goes_on()


def test_a_role_that_may_not_publish_or_keep_its_state(empty, db, walcap):
    role = f"reader_of_{db.name}"
    db.sql(f"CREATE ROLE {role} LOGIN REPLICATION; GRANT SELECT ON t TO {role}")
    db.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    source = ["--source", f"user={role}"]
    db.sql(told("may do so run: (.*)", empty.fetch(*source, expect=1)))
    empty.fetch(*source)
    empty.require_goes_on(*source)

    db.sql("INSERT INTO t VALUES (10, 10)")
    db.sql(told(": (GRANT .*)", drain(walcap, *source, "--output", "out", expect=1)))
    drain(walcap, *source, "--output", "out")
    assert ids_in(walcap.directory / "out") == [10]


@pytest.mark.before(18)
def test_a_slot_that_is_older_than_its_publication(empty, db):
    make_slot(db)
    db.sql("UPDATE t SET v = 2", f"CREATE PUBLICATION {QUOTED} FOR ALL TABLES")
    empty.walcap.call(*flags_told("walcap (fetch .*)", empty.stop()), *empty.flags)
    empty.require_goes_on()


def test_a_slot_that_is_there_or_in_use(empty, db, walcap):
    publish(db)
    assert RECREATE in empty.fetch(expect=1).log
    empty.fetch(RECREATE)
    empty.require_goes_on()
    reader = start(walcap, *empty.flags)
    reader.wait_until(lambda: db.rows("SELECT FROM pg_replication_slots WHERE active"), "its start")
    assert "stop what reads from it" in empty.stop("--timeout", "1s").log
    reader.stop()
    empty.require_goes_on()


def test_a_table_in_doubt_is_left_out(replica, db):
    db.sql(f"ALTER PUBLICATION {QUOTED} SET (publish = 'insert')")
    flags = flags_told("leave the table out with (.*)", replica.stop())
    db.sql("INSERT INTO t VALUES (2, 2)")
    replica.drain(*flags)
    assert replica.db.rows("TABLE t") == [(1, 1)]


def test_another_destination(walcap, db):
    db.sql(TABLE)
    publish(db, "TABLE t")
    drain(walcap, "--output", "first")
    db.sql("INSERT INTO t VALUES (1)")
    stop = drain(walcap, "--output", "second", expect=1)
    drain(walcap, "--output", told(r"json to (\S+),", stop))
    db.sql("INSERT INTO t VALUES (2)")
    drain(walcap, "--output", "second", told(r", or (\S+)$", stop))
    assert [ids_in(walcap.directory / name) for name in ("first", "second")] == [[1], [2]]


def test_slots_by_hand(walcap, db):
    role = f"watcher_of_{db.name}"
    db.sql(f"CREATE ROLE {role} LOGIN")
    create = ["slot", "create", "--logical", "--plugin", "test_decoding", "--slot", "s"]
    create += ["--source", f"user={role}"]
    db.sql(told("superuser, run: (.*)", walcap.call(*create, expect=1)))
    walcap.call(*create)
    walcap.call(*flags_told("run walcap (.*)", walcap.call(*create, expect=1)))
    walcap.call(*create)
    db.sql(TABLE, "INSERT INTO t VALUES (7)")
    assert "read this one with walcap slot changes" in stop_of_plugin(walcap, db)
    assert "id[integer]:7" in walcap.call("slot", "changes", "--slot", "s").text


def stop_of_plugin(walcap, db):
    db.sql(f"CREATE PUBLICATION {QUOTED}")
    return walcap.call("pglogical", *NAMES, expect=1).log
