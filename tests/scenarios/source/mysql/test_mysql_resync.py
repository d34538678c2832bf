"""Statements whose effect is not certain, online schema changes, and rows without metadata."""

import itertools
import re
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_mysql_apply import Load
from test_mysql_binlog import TABLE, inserted, prepare

from binlogs import only
from engines import on
from holds import holds
from lib import wait_until
from mysql_selects import assert_same

__all__ = ["holds"]
pytestmark = pytest.mark.slow

AT = "'2026-01-31 10:00:00'"
PARTS = (
    "PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (2), PARTITION b VALUES LESS THAN (9))"
)

# A table's name, its column v, the value in that, and what is done to it.
DOUBTFUL = {
    "to_datetime": ("timestamp NULL", AT, "ALTER TABLE {} MODIFY v datetime"),
    "to_timestamp": ("datetime", AT, "ALTER TABLE {} MODIFY v timestamp NULL"),
    "label": ("enum('a','b')", "'a'", "ALTER TABLE {} MODIFY v enum('A','b')"),
    "zeros": ("int(5) zerofill", 7, "ALTER TABLE {} MODIFY v varchar(9)"),
    "to_double": ("float", 0.1, "ALTER TABLE {} MODIFY v double"),
    "to_number": ("text", "'1x'", "ALTER TABLE {} CHANGE v w int"),
    "nulls": ("int", "NULL", "ALTER TABLE {} MODIFY v int NOT NULL"),
    "narrower": ("varchar(5)", "'я'", "ALTER TABLE {} CONVERT TO CHARACTER SET latin1"),
    "computed": ("int", 1, "ALTER TABLE {} ADD w int NOT NULL DEFAULT (id + 1)"),
    "local": ("int", 1, f"ALTER TABLE {{}} ADD w timestamp NOT NULL DEFAULT {AT}"),
    "swapped": ("int", 5, "ALTER TABLE {} RENAME COLUMN v TO id, RENAME COLUMN id TO v"),
    "keyless": ("int", 1, "DROP INDEX `PRIMARY` ON {0}; INSERT {0} VALUES (1, 1)"),
    "dropped": ("int", 1, f"ALTER TABLE {{0}} {PARTS}; ALTER TABLE {{0}} DROP PARTITION a"),
    "partner": ("int", 3, "DELETE FROM {} WHERE id = 2"),
    "exchanged": (
        "int",
        1,
        f"ALTER TABLE {{0}} {PARTS}; ALTER TABLE {{0}} EXCHANGE PARTITION a WITH TABLE partner",
    ),
    "stated": (
        "int",
        1,
        "SET binlog_format = STATEMENT; UPDATE {} SET v = 9; SET binlog_format = ROW",
    ),
    "partial": ("int", 1, "SET binlog_row_image = MINIMAL; UPDATE {} SET v = 9"),
}


def resynced(log):
    return set(re.findall(r"\.(\w+) will be resynced", log))


def copied(source, destination, *flags):
    """The flags of a node that goes on from a copy to that target or file."""
    words = ["--output", destination, "--state", "sqlite:state"]
    if hasattr(destination, "uri"):
        words = ["--target", destination.uri]
    source.walcap.call("fetch", "--source", source.db.uri, *words, *flags)
    return [*words, *flags]


@pytest.fixture
def destination(request, make_target, tmp_path):
    return tmp_path / "changes" if request.param == "file" else make_target(request.param)


def to(*names):
    return pytest.mark.parametrize("destination", names, indirect=True)


def check_doubtful_statements(source, destination):
    cases = dict(DOUBTFUL)
    if source.kind == "mariadb":
        cases = {"twins": ("int", 1, "ALTER IGNORE TABLE {} ADD UNIQUE (v)"), **cases}
    source.log_metadata()
    source.sql("SET time_zone = '+05:30', sql_mode = ''")
    for name, (column, value, _) in cases.items():
        source.sql(
            f"CREATE TABLE `{name}` (id int PRIMARY KEY, v {column})",
            f"INSERT `{name}` VALUES (1, {value}), (2, {value})",
        )
    words = copied(source, destination)
    for name, (_, _, statements) in cases.items():
        source.sql(*statements.format(f"`{name}`").split("; "))
    assert resynced(source.drain(*words).log) == set(cases)
    assert_same(source.db, destination)
    source.sql("SET binlog_row_image = FULL", *(f"DELETE FROM `{x}` LIMIT 1" for x in cases))
    assert not resynced(source.drain(*words).log)
    assert_same(source.db, destination)


@to("postgresql")
def test_a_statement_that_is_not_certain_is_a_resync(source, destination):
    check_doubtful_statements(source, destination)


@to("mariadb", "sqlite", "file")
@pytest.mark.long
def test_such_statements_reach_each_destination(source, destination):
    check_doubtful_statements(source, destination)


@to("postgresql", "file")
def test_rows_without_metadata_are_read_by_the_shape_of_their_time(source, destination):
    source.log_metadata()
    source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, a tinyint unsigned, b tinyint, c varchar(4) CHARSET"
        " latin1, d varchar(4) CHARSET cp1251, e enum('x', 'it''s'))",
        "INSERT t VALUES (1, 200, -56, 'é', 'я', 'x')",
    )
    source.walcap.call("preflight", "--source", source.db.uri)
    words = copied(source, destination)
    statements = [
        "ALTER TABLE t MODIFY b tinyint AFTER id, CHANGE d f varchar(9) CHARSET cp1251 FIRST",
        "ALTER TABLE t DEFAULT CHARSET latin1, ADD g char(2) AFTER c, ADD UNIQUE (id, c)",
        "ALTER TABLE t MODIFY e enum('x', 'it''s', 'y') CHARSET utf8mb4, MODIFY a int unsigned",
        "ALTER TABLE t MODIFY id bigint, DROP g, ADD g varchar(3)",
    ]
    for number, statement in enumerate(statements, 2):
        source.sql(
            statement, f"INSERT t (id, a, b, c, f, e) VALUES ({number}, 250, -6, 'ü', 'ж', 2)"
        )
        if number == 3:
            assert not resynced(source.drain(*words).log)
    source.sql(
        "UPDATE t SET g = 'ñ'",
        "CREATE TABLE twin LIKE t",
        "INSERT twin SELECT * FROM t",
        "ALTER DATABASE CHARACTER SET cp1251",
        "CREATE TABLE fresh (n int NOT NULL UNIQUE, v text)",
        "INSERT fresh VALUES (1, 'щ')",
        "RENAME TABLE t TO moved",
        "UPDATE moved SET a = 3000000000",
    )
    assert not resynced(source.drain(*words).log)
    assert_same(source.db, destination)


@on("sqlite")
def test_a_shape_that_is_not_known_is_not_guessed(source, target):
    source.log_metadata()
    source.sql(*(f"CREATE TABLE {x} (id int PRIMARY KEY, a int, b int)" for x in "tuv"))
    words = copied(source, target)
    target.sql("DELETE FROM bus_push_layout")
    source.sql(*(f"INSERT {x} VALUES (1, 2, 3)" for x in "tuv"), "ALTER TABLE t MODIFY b int FIRST")
    assert resynced(source.drain(*words).log) == {"t"}
    source.sql("SET sql_log_bin = 0", "ALTER TABLE u ADD c bigint", "SET sql_log_bin = 1")
    source.sql("UPDATE u SET c = 4")
    assert resynced(source.drain(*words).log) == {"u"}
    assert_same(source.db, target)


@on("postgresql")
def test_labels_that_the_catalog_hides_need_the_metadata(source, target):
    source.log_metadata()
    source.sql("CREATE TABLE t (id int PRIMARY KEY, e enum('a'))")
    words = copied(source, target)
    source.sql("ALTER TABLE t MODIFY e enum('😀', 'why?', 'a')", "INSERT t VALUES (1, 1)")
    source.drain(*words)
    source.sql("INSERT t VALUES (2, 1)")
    source.drain(*words)
    assert_same(source.db, target)
    source.sql("INSERT t VALUES (3, 1)")
    log = source.refusal(*words)
    fix = re.search(r"run (SET GLOBAL [^,]*)", log)[1]
    assert fix in source.walcap.call("preflight", "--source", source.db.uri, expect=1).text
    source.sql(fix)
    source.fetch(target, *re.search(r"walcap fetch (--\S+ [a-z-]+)", log)[1].split())
    source.sql("INSERT t VALUES (4, 1)")
    source.drain(*words)
    assert_same(source.db, target)


def check_kills(source, destination, holds, stride):
    source.log_metadata()
    source.sql(TABLE, "INSERT t VALUES (1, '10'), (2, '20')")
    words = copied(source, destination)
    for number in itertools.count(3):
        source.sql(
            f"ALTER TABLE t MODIFY v {'int' if number % 2 else 'text'}, ADD c{number} int NOT NULL"
            f" DEFAULT (id + 1){f', DROP c{number - 1}' * (number > 3)}",
            f"INSERT t (id, v) VALUES ({number}, 5)",
        )
        run = source.drain(*words, env=holds.environment(number * stride), expect=None)
        if run.status == 0:
            break
        assert run.status == -9, run.log
    assert_same(source.db, destination)


@only("mariadb")
@to("mariadb", "file")
def test_a_resync_is_killed_and_the_table_changes_again(source, destination, holds):
    check_kills(source, destination, holds, 23)


@to("postgresql", "mariadb", "sqlite", "file")
@pytest.mark.long
def test_a_resync_is_killed_at_each_write(source, destination, holds):
    check_kills(source, destination, holds, 1)


@on("postgresql")
def test_a_resync_joins_a_busy_stream(source, target):
    source.log_metadata()
    load = Load(source)
    words = copied(source, target)
    node = source.follow(*words)
    with load.running():
        source.sql("ALTER TABLE moves MODIFY amount double")
        node.wait_for_log(r"resynced \w+\.moves", 120)
        load.goes_on()
    node.stop()
    source.drain(*words)
    assert_same(source.db, target)


@only("mariadb")
@on("postgresql")
def test_tables_under_foreign_keys_go_together(source, target):
    source.sql(
        "CREATE TABLE parent (id int PRIMARY KEY, v float)",
        "CREATE TABLE tied (id int PRIMARY KEY)",
        "CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)",
        "INSERT parent VALUES (1, 0.1)",
        "INSERT child VALUES (1)",
    )
    role, schema = f"plain_{secrets.token_hex(4)}", source.db.name
    target.sql(f"CREATE ROLE {role} LOGIN", f"ALTER DATABASE {target.db.name} OWNER TO {role}")
    target.sql(f"GRANT ALL ON SCHEMA public TO {role}")
    words = ["--target", target.uri.replace("postgres@", f"{role}@")]
    source.walcap.call("fetch", "--source", source.db.uri, *words)
    target.sql(f"ALTER TABLE {schema}.tied ADD FOREIGN KEY (id) REFERENCES {schema}.parent")
    source.sql(
        "ALTER TABLE parent MODIFY v double",
        "DELETE FROM parent",
        "INSERT parent VALUES (2, 2)",
        "INSERT tied VALUES (2)",
    )
    source.drain(*words)
    assert_same(source.db, target)

    source.sql(
        "INSERT parent VALUES (3, 3), (4, 4)",
        "INSERT child VALUES (3), (4)",
        "ALTER TABLE child ADD n int DEFAULT (id + 1)",
        "ALTER TABLE child RENAME COLUMN id TO up",
        "DELETE FROM parent WHERE id = 3",
    )
    source.drain(*words)
    source.sql("DELETE FROM parent WHERE id = 4")
    source.drain(*words)
    assert_same(source.db, target)


@only("mariadb")
@on("mariadb")
def test_a_default_on_the_target_stays_where_it_fits(source, target):
    source.sql(TABLE, "INSERT t VALUES (1, '')")
    words = copied(source, target)
    source.sql(
        "ALTER TABLE t ADD e enum('a') DEFAULT 'a', ADD s varchar(5) DEFAULT 'abcde',"
        " ADD n smallint DEFAULT 300, ADD stays varchar(5) DEFAULT 'a'",
        "SET sql_mode = ''",
        "ALTER TABLE t MODIFY e enum('A'), MODIFY s char(2), MODIFY n tinyint,"
        " MODIFY stays char(2)",
    )
    source.drain(*words)
    assert_same(source.db, target)
    assert [row[0] for row in target.rows("SHOW COLUMNS FROM t") if row[4]] == ["stays"]


@only("mariadb")
@on("sqlite")
def test_a_transaction_that_is_prepared_during_a_resync_arrives(source, target):
    source.sql(TABLE)
    words = copied(source, target)
    source.sql("ALTER TABLE t MODIFY v char(3)")
    prepare(source, "'slow'", 1)
    try:
        source.drain(*words)
    finally:
        source.sql("XA COMMIT 'slow'")
    source.drain(*words)
    assert target.dump("t") == [(1, "")]


@only("mariadb")
def test_a_resync_does_not_go_past_until(source):
    source.sql(TABLE, "INSERT t VALUES (1, '1')", "ALTER TABLE t MODIFY v int")
    until = source.server.gtid_set()
    source.sql("INSERT t VALUES (2, 2)")
    run = source.walcap.call(*source.words("--until", until), expect=1)
    assert inserted(run) == [1] and "go on with --until now" in run.log
    events = source.drain().events
    assert all(x["snapshot"] for x in events) and any(x.get("reload") for x in events)
    assert [x["new"] for x in events if "new" in x] == [{"id": 1, "v": 1}, {"id": 2, "v": 2}]


@only("mariadb")
@on("postgresql")
def test_a_resync_needs_to_read_its_table(source, target):
    user = f"u{secrets.token_hex(4)}"
    source.sql(TABLE, "CREATE TABLE seen (id int)", "INSERT t VALUES (1, '1')")
    words = copied(source, target)
    source.sql(
        f"CREATE USER {user}@'127.0.0.1'",
        f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}@'127.0.0.1'",
        f"GRANT SELECT ON seen TO {user}@'127.0.0.1'",
        "ALTER TABLE t MODIFY v int",
    )
    words = ["mylogical", "--source", source.db.uri_of(user), "--until", "now", *words]
    log = source.walcap.call(*words, expect=1).log
    source.sql(re.search(r"run (GRANT .* TO) the user", log)[1] + f" {user}@'127.0.0.1'")
    source.walcap.call(*words)
    assert_same(source.db, target)


CHANGE = "CHANGE v w bigint, ADD n int NOT NULL DEFAULT 7, DROP gone"


def run_pt_osc(source, table, *flags):
    place = f"h=127.0.0.1,P={source.server.port},u=root,D={source.db.name},t={table}"
    quiet = ["--no-version-check", "--recursion-method", "none", "--no-check-alter"]
    command = ["pt-online-schema-change", *quiet, "--execute", "--alter", CHANGE, *flags, place]
    subprocess.run(command, check=True)


def run_drop_swap(source, table):
    """Imitates that method of pt-online-schema-change, which refuses it on these servers."""
    new = f"_{table}_new"
    source.sql(
        f"CREATE TABLE {new} LIKE {table}",
        f"ALTER TABLE {new} {CHANGE}",
        f"CREATE TRIGGER pt_osc_del AFTER DELETE ON {table} FOR EACH ROW DELETE FROM `{new}`",
        f"INSERT {new} (id, w) SELECT id, v FROM {table}",
        f"DROP TABLE IF EXISTS {table}",
        f"RENAME TABLE {new} TO {table}",
    )


def run_gh_ost(source, table, *, is_atomic):
    """The statements of gh-ost's applier.go."""
    real, ghost, log, old = (
        f"`{source.db.name}`.`{x.format(table)}`" for x in ("{}", "_{}_gho", "_{}_ghc", "_{}_del")
    )
    source.sql(
        f"create /* gh-ost */ table {log} (id bigint auto_increment, last_update timestamp not null"
        " DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, hint varchar(64) charset ascii not"
        " null, primary key(id), unique key hint_uidx(hint)) auto_increment=256",
        f"create /* gh-ost */ table {ghost} like {real}",
        f"alter /* gh-ost */ table {ghost} {CHANGE}",
        f"insert /* gh-ost */ into {log} (hint) values ('heartbeat')",
        f"insert /* gh-ost */ ignore into {ghost} (id, w) (select id, v from {real})",
        f"create /* gh-ost */ table {old} (id int auto_increment primary key)",
        f"drop /* gh-ost */ table if exists {old}",
    )
    if is_atomic:
        source.sql(f"rename /* gh-ost */ table {real} to {old}, {ghost} to {real}")
    else:
        source.sql(f"alter /* gh-ost */ table {real} rename {old}")
        source.sql(f"alter /* gh-ost */ table {ghost} rename {real}")
    source.sql(*(f"drop /* gh-ost */ table if exists {x}" for x in (log, old)))


@pytest.mark.parametrize("flags", [[], ["--table", "t?"]], ids=["all", "some"])
@on("postgresql")
def test_an_online_schema_change_keeps_the_targets_table(source, target, flags):
    tools = {
        "t1": lambda: run_gh_ost(source, "t1", is_atomic=True),
        "t2": lambda: run_gh_ost(source, "t2", is_atomic=False),
        "t6": lambda: run_drop_swap(source, "t6"),
    }
    if source.kind == "mariadb":
        method = "rebuild_constraints"
        tools["t3"] = lambda: run_pt_osc(source, "t3")
        tools["t4"] = lambda: run_pt_osc(source, "t4", "--alter-foreign-keys-method", method)
    source.log_metadata()
    for table in tools:
        source.sql(f"CREATE TABLE {table} (id int PRIMARY KEY, v varchar(9), gone int)")
        source.sql(f"INSERT {table} VALUES (1, '01', 1), (2, '2', 2)")
    if "t4" in tools:
        source.sql("CREATE TABLE t5 (id int, FOREIGN KEY (id) REFERENCES t4 (id))")
    words = copied(source, target, *flags)
    for table in tools:
        name = target.name(table, source.db.name)
        target.sql(f"CREATE INDEX own_{table} ON {name} (v)", f"GRANT SELECT ON {name} TO PUBLIC")
    own = (
        "SELECT c.oid, relacl::text FROM pg_class c JOIN pg_index ON indrelid = c.oid"
        " WHERE indexrelid::regclass::text LIKE '%own_t%' ORDER BY 1"
    )
    before = target.rows(own)
    node = source.follow(*words)
    for table, tool in tools.items():
        tool()
        source.sql(f"INSERT {table} (id, w) VALUES (3, 5000000000)")
    log = node.stop().log + source.drain(*words).log
    assert_same(source.db, target)
    assert target.rows(own) == before and len(before) == len(tools)
    assert "created " not in log


@only("mariadb")
@on("sqlite")
def test_a_table_that_is_only_named_like_a_work_table_arrives(source, target):
    source.sql(TABLE, "INSERT t VALUES (1, '')")
    words = copied(source, target)
    source.sql("CREATE TABLE _t_new LIKE t", "INSERT _t_new VALUES (2, '')")
    source.drain(*words)
    assert_same(source.db, target)
    source.sql("RENAME TABLE t TO _t_old, _t_new TO t")
    source.drain(*words)
    assert_same(source.db, target)


@pytest.mark.parametrize("has_shapes", [False, True])
@only("mariadb")
@to("postgresql", "mariadb")
def test_a_statement_may_spell_a_column_in_any_case(source, destination, has_shapes):
    long = "ж" * 40
    source.log_metadata()
    source.sql(f"CREATE TABLE t (id int PRIMARY KEY, a int, é int, {long} int, v float)")
    source.sql("INSERT t VALUES (1, 2, 3, 4, 0.5)")
    words = copied(source, destination)
    if not has_shapes:
        destination.sql("DELETE FROM bus_push_layout")
    source.sql(
        "UPDATE t SET a = 5",
        "ALTER TABLE t MODIFY v double",
        "ALTER TABLE t RENAME COLUMN A TO b, RENAME COLUMN É TO c",
        f"ALTER TABLE t RENAME COLUMN {long.upper()} TO d",
    )
    source.drain(*words)
    assert_same(source.db, destination)


@only("mysql")
def test_an_alter_database_that_waits_stops_no_run(source):
    """It keeps new sessions out of the database, and may itself be waiting for a resync."""
    source.sql(TABLE)
    node = source.follow("--timeout", "2s")
    node.wait_for_log("reading the binlog")
    sessions = "SELECT id, db FROM information_schema.processlist WHERE {} ORDER BY id DESC"
    dump, database = source.db.rows(sessions.format("command LIKE 'Binlog Dump%'"))[0]
    assert database is None

    with source.db.connect() as reader, source.db.connect() as owner, ThreadPoolExecutor() as pool:
        reader.sql("BEGIN", "SELECT * FROM t")
        try:
            altered = pool.submit(owner.sql, "ALTER DATABASE CHARACTER SET latin1")
            wait_until(lambda: source.db.rows(sessions.format("state LIKE '%lock'")), "the ALTER")
            source.sql(f"KILL {dump}")
            node.wait_for_log("cannot connect to the source")
        finally:
            reader.sql("COMMIT")
        altered.result()
    node.wait_until(lambda: node.log.count("reading the binlog") > 1)
    assert node.stop().log.count("still running a statement") < 5


@only("mariadb")
@on("postgresql")
def test_a_swap_follows_renames_in_a_table_of_unknown_shape(source, target):
    source.log_metadata()
    source.sql("CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL, b int)")
    words = copied(source, target)
    target.sql("DELETE FROM bus_push_layout")
    source.sql("INSERT t VALUES (1, 2, 3)", "ALTER TABLE t CHANGE a v int, CHANGE b gone int")
    run_gh_ost(source, "t", is_atomic=True)
    source.drain(*words)
    assert_same(source.db, target)
