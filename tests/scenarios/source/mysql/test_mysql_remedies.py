"""Each stop of a MySQL or MariaDB source, followed by what it tells the user to do."""

import re

import pytest
from test_mysql_binlog import TABLE, inserted, prepare, purge

from binlogs import Source, only
from engines import on
from lib import wait_until
from lib.mysql import MyDatabase, MyServer
from lib.runner import parse_events

ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'b')"


def copy_anew(source, target, log=None):
    """Runs the command that a stop prints, and sees that changes flow again after it."""
    log = log or source.refusal("--target", target.uri)
    flags = re.search(r"copy the data anew with walcap fetch (--\S+ [a-z-]+)", log)[1].split()
    source.fetch(target, *flags)
    source.sql("INSERT INTO t (id) SELECT max(id) + 1 FROM t")
    source.drain("--target", target.uri)
    source.assert_equals(target, "t")
    return log


@on("postgresql")
def test_a_new_copy_passes_a_gap_in_the_binlog(own_source, target):
    source = own_source()
    source.sql(TABLE, ROWS)
    source.fetch(target)
    source.sql("ALTER TABLE t ADD n int DEFAULT 7", "DELETE FROM t WHERE id = 1")
    purge(source)
    assert "If they were purged" in copy_anew(source, target)


@on("postgresql")
def test_a_new_copy_passes_a_purged_xa_transaction(own_source, target):
    source = own_source()
    source.sql(TABLE, ROWS)
    prepare(source, "'lost'", 8)
    purge(source)
    source.fetch(target)
    source.sql("XA COMMIT 'lost'")
    assert "in which it was prepared is purged" in copy_anew(source, target)


UNREADABLE = {
    "versioned": ("int) WITH SYSTEM VERSIONING", "1", "drop its SYSTEM", "DROP SYSTEM VERSIONING"),
    "label": (r"enum('a\0b', 'c'))", "'c'", "a NUL; rename that", "MODIFY v enum('ab', 'c')"),
    "surrogate": ("text CHARSET ucs2)", "x'D800'", "a binary type", "MODIFY v blob"),
}


@pytest.mark.parametrize("case", UNREADABLE)
@only("mariadb")
@on("postgresql")
def test_a_table_that_cannot_be_read_is_altered_and_copied(source, target, case):
    definition, value, remedy, alteration = UNREADABLE[case]
    source.sql(TABLE, ROWS)
    source.fetch(target)
    source.sql(f"CREATE TABLE odd (v {definition}", f"INSERT INTO odd VALUES ({value})")
    log = source.refusal("--target", target.uri)
    assert remedy in log
    source.sql("SET system_versioning_alter_history = KEEP", f"ALTER TABLE odd {alteration}")
    copy_anew(source, target, log)
    source.sql("INSERT INTO odd SELECT * FROM odd")
    source.drain("--target", target.uri)
    assert len(target.dump("odd", source.db.name)) == 2
    source.verify(target)


@only("mariadb")
@on("postgresql")
def test_a_time_of_the_old_format_is_rebuilt(own_source, target):
    source = own_source(mysql56_temporal_format="OFF")
    source.sql(TABLE, ROWS, "CREATE TABLE old (at datetime(3))")
    source.fetch(target)
    source.sql("INSERT INTO old VALUES ('2026-01-02 03:04:05.678')")
    assert "ALTER TABLE ... FORCE" in source.refusal("--target", target.uri)
    source.sql("SET GLOBAL mysql56_temporal_format = ON", "ALTER TABLE old FORCE")
    copy_anew(source, target)
    source.sql("UPDATE old SET at = at + INTERVAL 1 DAY")
    source.drain("--target", target.uri)
    source.assert_equals(target, "old")


@pytest.mark.parametrize("remedy", ["log_updates", "reset"])
@on("postgresql")
def test_a_replica_that_does_not_log_its_updates_is_refused(own_source, target, kind, remedy):
    primary = own_source()
    with MyServer(kind, {"server_id": 2, "log_slave_updates": "OFF"}) as server:
        server.admin.sql(
            f"CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {primary.server.port},"
            " MASTER_USER = 'root', MASTER_USE_GTID = slave_pos"
            if kind == "mariadb"
            else f"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT ="
            f" {primary.server.port}, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1",
            "START REPLICA",
        )

        def replicate(*statements):
            primary.sql(*statements, "INSERT INTO t SELECT max(id) + 1, '' FROM t")
            tables = "SELECT 1 FROM information_schema.tables WHERE table_schema = %s"
            wait_until(lambda: server.admin.rows(tables, primary.db.name), "the table")
            rows = f"SELECT * FROM {primary.db.name}.t"
            wait_until(lambda: server.admin.rows(rows) == primary.db.rows(rows), "the replica")

        replicate(TABLE, ROWS)
        replica = Source(MyDatabase(server, primary.db.name), primary.walcap)
        words = ["fetch", "--source", replica.db.uri, "--target", target.uri]
        for log in (
            replica.refusal("--target", target.uri),
            replica.walcap.call(*words, expect=1).log,
        ):
            assert re.search(r"restart it with log_(slave|replica)_updates=ON", log)
        if remedy == "reset":
            server.admin.sql("STOP REPLICA", re.search(r"run (RESET \w+ ALL)", log)[1])
        else:
            server.restart(log_slave_updates="ON")
            replica = Source(MyDatabase(server, primary.db.name), primary.walcap)
        replica.fetch(target)
        (replica.sql if remedy == "reset" else replicate)("UPDATE t SET v = 'later'")
        replica.drain("--target", target.uri)
        replica.assert_equals(target, "t")


@only("mariadb")
def test_a_large_transaction_needs_a_usable_work_dir(source):
    source.sql("CREATE TABLE t (id int, v longtext)")
    source.sql("BEGIN", *(f"INSERT INTO t VALUES ({n}, REPEAT('x', 6 << 20))" for n in range(4)))
    source.sql("COMMIT")
    (source.walcap.directory / "taken").touch()
    assert "or change --work-dir" in source.refusal("--work-dir", "taken")
    assert inserted(source.drain("--work-dir", "another")) == [0, 1, 2, 3]


@only("mariadb")
@on("postgresql")
def test_another_sources_position_needs_another_node(source, target):
    source.sql(TABLE, ROWS)
    words = ["--target", target.uri, "--node", 1, "--exclude-table", "t"]
    source.drain(*words)
    target.sql("UPDATE bus_push_position SET source_cursor = 'of a changefeed' WHERE part = ''")
    assert "give this source another --node" in source.refusal(*words)
    source.drain("--target", target.uri, "--node", 2)
    source.assert_equals(target, "t")


@only("mariadb")
@on("postgresql")
def test_a_copy_without_this_nodes_position_is_followed_from_its_cursor(source, target):
    source.sql(TABLE, ROWS)
    cursor = source.fetch(target)["cdc_cursor"]
    source.sql("DELETE FROM t WHERE id = 1")
    words = ["mylogical", "--source", source.db.uri, "--target", target.uri, "--node", 5]
    words += ["--until", "now"]
    assert "cdc_cursor as --default-gtid-set" in source.walcap.call(*words, expect=1).log
    source.walcap.call(*words, "--default-gtid-set", cursor)
    source.assert_equals(target, "t")


def test_a_file_goes_on_from_its_copy(source):
    source.sql("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    words = ["--source", source.db.uri, "--output", "out"]
    state = ["--state", "sqlite:state"]
    follow = ["mylogical", *words, "--until", "now"]

    def ids():
        events = parse_events((source.walcap.directory / "out").read_bytes())
        return [event["new"]["id"] for event in events if event["op"] == "insert"]

    source.walcap.call("fetch", *words, *state)
    source.sql("INSERT INTO t VALUES (2)")
    # A copy that goes elsewhere must not move this node.
    source.walcap.call("fetch", *words[:2], *state, "--table-handling", "truncate-if-exists")
    source.walcap.call(*follow, *state)
    assert ids() == [1, 2]
    some = ["--table", "t", "--table-handling", "truncate-if-exists"]
    assert "would miss changes" in source.walcap.call("fetch", *words, *state, *some, expect=1).log

    follow += ["--state", "sqlite:other"]
    log = source.walcap.call(*follow, expect=1).log
    source.sql("INSERT INTO t VALUES (3)")
    source.walcap.call(*follow, *re.search(r"(--default-gtid-set) '(.+)'", log).groups())
    assert ids() == [1, 2, 3]


@on("sqlite")
@pytest.mark.parametrize("some", ["--table=t", "--exclude-table=late", "--table-filter=^t$"])
def test_a_new_copy_of_some_tables_does_not_pass_the_changes_of_others(source, target, some):
    source.sql(TABLE, ROWS)
    source.fetch(target)
    source.sql("CREATE TABLE late (id int)")
    source.drain("--target", target.uri)
    source.sql("INSERT INTO late VALUES (1)")
    anew = [some, "--table-handling", "truncate-if-exists"]
    words = ["fetch", "--source", source.db.uri, "--target", target.uri]
    assert "would miss changes" in source.walcap.call(*words, *anew, expect=1).log
    source.drain("--target", target.uri)
    source.assert_equals(target, "t", "late")

    source.fetch(target, *anew, "--node", 7)
    source.sql("INSERT INTO t VALUES (3, 'c')")
    source.drain("--target", target.uri, "--table", "t", "--node", 7)
    source.assert_equals(target, "t")


@on("postgresql", "mariadb", "sqlite")
def test_a_table_that_was_left_out_does_not_come_back_with_a_gap(source, target):
    source.sql(TABLE, ROWS)
    source.fetch(target)
    words = ["--target", target.uri]
    source.sql("INSERT INTO t VALUES (3, 'c')")
    source.drain(*words, "--exclude-table", "t")
    log = source.refusal(*words)
    source.fetch(target, *re.search(r"walcap fetch ([^;]*)", log)[1].split())
    source.drain(*words)
    source.assert_equals(target, "t")

    source.drain(*words, "--table", "other")
    target.sql(re.search(r"on the target: (.*);", source.refusal(*words))[1])
    source.sql("INSERT INTO t VALUES (4, 'd')")
    source.drain(*words)
    source.assert_equals(target, "t")


@on("sqlite")
@pytest.mark.parametrize("some", ["--table=t", "--table-filter=^t$"])
def test_a_first_run_takes_no_table_that_the_copy_left_out(source, target, some):
    source.sql(TABLE, ROWS, "CREATE TABLE u (id int)", "INSERT INTO u VALUES (1)")
    source.fetch(target, some)
    source.sql("INSERT INTO u VALUES (2)")
    words = ["--target", target.uri]
    log = source.refusal(*words)
    assert "the copy left out" in log
    source.drain(*words, "--table", "t")
    source.fetch(target, *re.search(r"walcap fetch ([^;]*)", log)[1].split())
    source.drain(*words)
    source.assert_equals(target, "t", "u")


def test_a_files_selection_does_not_widen_without_a_copy(source):
    source.sql(TABLE, "CREATE TABLE u (id int)", "INSERT INTO u VALUES (1)")
    words = ["--source", source.db.uri, "--output", "out", "--state", "sqlite:state", "--table=t"]
    follow = ["mylogical", "--until", "now"]
    source.walcap.call("fetch", *words)
    source.sql("INSERT INTO u VALUES (2)")
    source.walcap.call(*follow, *words)
    words.append("--table=u")
    log = source.walcap.call(*follow, *words, expect=1).log
    source.walcap.call("fetch", *words, *re.search(r"walcap fetch ([^;]*)", log)[1].split())
    source.sql("INSERT INTO u VALUES (3)")
    source.walcap.call(*follow, *words)
    events = parse_events((source.walcap.directory / "out").read_bytes())
    assert [event["new"]["id"] for event in events if event["op"] == "insert"] == [1, 2, 3]
