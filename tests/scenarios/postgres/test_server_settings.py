"""No setting of a server, a database or a role changes a value or stops walcap."""

import re
from contextlib import ExitStack

import pytest

from engines import engines
from lib.mysql import MyServer
from lib.targets import MysqlTarget, new_target

UNUSUAL = {
    "array_nulls": "off",
    "xmloption": "document",
    "xmlbinary": "hex",
    "standard_conforming_strings": "off",
    "backslash_quote": "off",
    "transform_null_equals": "on",
    "quote_all_identifiers": "on",
    "search_path": "nowhere",
    "client_encoding": "LATIN1",
    "bytea_output": "escape",
    "extra_float_digits": "-10",
    "DateStyle": "SQL, DMY",
    "IntervalStyle": "sql_standard",
    "TimeZone": "XYZ-5:45",
    "timezone_abbreviations": "Australia",
    "row_security": "off",
    "exit_on_error": "on",
    "default_transaction_isolation": "serializable",
    "default_transaction_deferrable": "on",
    "default_with_oids": "on",
    "sql_inheritance": "off",
    "statement_timeout": "5ms",
    "lock_timeout": "1ms",
    "idle_in_transaction_session_timeout": "1ms",
    "idle_session_timeout": "3s",
    "transaction_timeout": "3s",
}
TABLE = """CREATE TABLE t(id int PRIMARY KEY, words text[], page xml, note text, data bytea,
    ratio float8, day date, at timestamptz, span interval)"""
ROW = r"""INSERT INTO t VALUES ({}, ARRAY['a', NULL, 'NULL'], 'two <b/> <c/>', E'it''s \\ \u20ac',
    '\x00ff5c', 0.1234567890123456, '2024-03-04', '2024-03-04 05:06:07+02', '-1 day +2 hours')"""


def configure(db, settings):
    """For later sessions; the test's own is open already."""
    known = {name for (name,) in db.rows("SELECT name FROM pg_settings")}
    if db.cluster.major >= 19:  # which allows it only to be on
        known.remove("standard_conforming_strings")
    for name in known & set(settings):
        db.rows(f"ALTER DATABASE {db.name} SET {name} = %s", settings[name])


def test_unusual_settings_on_source_state_and_target(new_walcap, db, cluster):
    state = cluster.create_database()
    with new_target("postgresql", cluster=cluster) as target, ExitStack() as stack:
        # The sessions that drop these databases would run into their limits.
        for each in (db, state, target.db):
            stack.callback(cluster.admin.sql, f"ALTER DATABASE {each.name} RESET ALL")
        # The oldest servers are built without XML.
        db.sql(TABLE if cluster.major >= 10 else TABLE.replace("xml", "text"), ROW.format(1))
        for each in (db, state):
            configure(each, UNUSUAL | {"default_transaction_read_only": "on"})
        configure(target.db, UNUSUAL)
        walcap, flags = new_walcap(db, state), ["--target", target.uri]
        walcap.command("preflight", *flags)
        walcap.drain("--snapshot", *flags, "--dlq-table-name", "refused")
        target.sql("ALTER TABLE t ADD CONSTRAINT small CHECK (id < 3)")
        db.sql(ROW.format(2), ROW.format(3), "ALTER TABLE t ADD more text[] DEFAULT '{NULL}'")
        walcap.drain(*flags, "--dlq-table-name", "refused")
        target.sql("ALTER TABLE t DROP CONSTRAINT small")
        walcap.call("dlq", "retry", *flags, "--dlq-table-name", "refused")
        target.assert_matches(db, "t")
        walcap.call("verify", *flags, "--table", "t")


def test_a_source_that_holds_the_state_may_become_read_only(walcap, db):
    db.sql("CREATE TABLE t(id int PRIMARY KEY)")
    walcap.init()
    db.sql("INSERT INTO t VALUES (1)")
    configure(db, {"default_transaction_read_only": "on"})
    assert walcap.drain().rows == [("insert", "t", {"id": 1})]
    assert walcap.drain().rows == []


@pytest.mark.once
def test_a_standby_whose_default_is_serializable_is_read(new_cluster, new_walcap, make_target):
    db = new_cluster().create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    configure(db, {"default_transaction_isolation": "serializable"})
    target = make_target("sqlite")
    with db.cluster.standby() as standby:
        new_walcap(standby.database(db.name)).call("fetch", "--target", target.uri)
    assert target.dump("t") == [(1,)]


@pytest.mark.once
@pytest.mark.since(12)  # before, the judge would print floats with 15 digits
def test_sql_statements_set_up_their_own_session(walcap, db, make_target):
    target = make_target("postgresql")
    db.sql(TABLE, ROW.format(1))
    configure(target.db, {"array_nulls": "off", "xmloption": "document"})
    target.db.script(walcap.drain("--snapshot", "--format", "sql").text)
    target.assert_matches(db, "t")


MYSQL_UNUSUAL = {
    "sql_mode": "'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'",
    "time_zone": "'+05:45'",
    "character_set_server": "latin1",
    "autocommit": 0,
    "completion_type": "'RELEASE'",
    "sql_safe_updates": 1,
    "sql_auto_is_null": 1,
    "sql_select_limit": 1,
    "max_join_size": 1,
    "sql_quote_show_create": 0,
    "explicit_defaults_for_timestamp": 0,
    "default_storage_engine": "MyISAM",
    "lc_messages": "'de_DE'",
}
MYSQL_OWN = {
    "mariadb": {"max_statement_time": 0.001, "system_versioning_asof": "'2020-01-01'"},
    "mysql": {"max_execution_time": 1},
}


@pytest.mark.parametrize("engine", engines("mariadb", "mysql"))
def test_unusual_settings_of_mysql_as_source_and_target(new_walcap, engine):
    with MyServer(engine) as server:
        source, target = server.create_database(), MysqlTarget(engine, server)
        versioned = "WITH SYSTEM VERSIONING" if engine == "mariadb" else ""
        source.sql(
            "CREATE TABLE t(id int PRIMARY KEY, note char(9), at timestamp NOT NULL DEFAULT now())",
            r"INSERT INTO t VALUES (0, 'a\\''€', '2024-03-04 05:06:07'), (1, '', '2024-03-04')",
            "CREATE TABLE kept(id int PRIMARY KEY)",
            "INSERT INTO kept VALUES (1), (2)",
        )
        target.sql(f"CREATE TABLE kept(id int PRIMARY KEY) {versioned}")
        for name, value in (MYSQL_UNUSUAL | MYSQL_OWN[engine]).items():
            source.sql(f"SET GLOBAL {name} = {value}")
        walcap, flags = new_walcap(), ["--source", source.uri, "--target", target.uri]
        walcap.call("fetch", *flags)
        source.sql("UPDATE t SET note = 'b', at = at WHERE id = 1", "DELETE FROM kept WHERE id = 1")
        walcap.call("mylogical", *flags, "--until", "now")
        for table in ("t", "kept"):
            assert target.dump(table) == source.rows(f"SELECT * FROM {table} ORDER BY id")
        walcap.call("verify", *flags)


@pytest.mark.once
@pytest.mark.parametrize("engine", ["postgresql", "mariadb"])
def test_a_read_only_target_is_not_written_to_until_the_remedy(walcap, db, make_target, engine):
    target = make_target(engine, private=engine == "mariadb")
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    if engine == "mariadb":
        target.sql("SET GLOBAL TRANSACTION READ ONLY")
    else:
        configure(target.db, {"default_transaction_read_only": "on"})
    walcap.call("preflight", "--target", target.uri, expect=1)
    fetch = walcap.spawn("fetch", "--target", target.uri)
    remedy = fetch.wait_until(lambda: re.search("run: (.*); trying again", fetch.log))[1]
    assert target.tables() == []
    (target.server.admin if engine == "mariadb" else target.db.connect()).sql(remedy)
    fetch.wait()
    assert target.dump("t") == [(1,)]
