"""What InnoDB's foreign keys do without logging it."""

import re
import secrets

import pytest

import cascading
from binlogs import only
from cascading import BOTH, TABLES, Workload
from engines import on
from lib import wait_until

pytestmark = pytest.mark.slow

FAMILY = (
    "CREATE TABLE p (id int PRIMARY KEY)",
    f"CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) {BOTH})",
    f"CREATE TABLE g (id int PRIMARY KEY, c int, FOREIGN KEY (c) REFERENCES c (id) {BOTH})",
    "INSERT INTO p VALUES " + ", ".join(f"({n})" for n in range(1, 20)),
    "INSERT INTO c SELECT id, id FROM p",
    "INSERT INTO g SELECT id, id FROM p",
)
COPY_ANEW = ("--table-handling", "drop-on-target-and-recreate")


def run_workload(source, target, seed, rounds):
    cascading.create(source.db)
    workload = Workload(source.db, seed)
    workload.run(15)
    source.fetch(target)
    for _ in range(rounds):
        workload.run(12)
        source.drain("--target", target.uri, "--flush-size", 20)
        source.assert_equals(target, *TABLES)
    return workload


@only("mariadb")
def test_a_workload_ends_equal_across_kills(source, target):
    workload = run_workload(source, target, 1, 3)
    for _ in range(2):
        process = source.follow("--target", target.uri, "--flush-size", 5)
        process.wait_for_log("reading the binlog")
        workload.run(8)
        process.kill()
    source.drain("--target", target.uri)
    source.assert_equals(target, *TABLES)


@only("mysql")
@on("postgresql")
@pytest.mark.parametrize("native", ["ON", "OFF"], ids=["omitted", "logged"])
def test_a_workload_of_mysql_ends_equal(own_source, target, native):
    source = own_source(innodb_native_foreign_keys=native)
    run_workload(source, target, 1, 3)
    migrate(source, target, "behind")


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 8))
def test_more_workloads_end_equal(source, target, seed):
    run_workload(source, target, seed, 12)


def as_plain_role(target):
    """A URI whose role owns the database, and cannot turn foreign keys off."""
    role = f"plain_{secrets.token_hex(4)}"
    target.sql(f"CREATE ROLE {role} LOGIN", f"ALTER DATABASE {target.db.name} OWNER TO {role}")
    return target.uri.replace("postgres@", f"{role}@")


@only("mariadb")
@on("postgresql")
@pytest.mark.parametrize("keyed", [("team", "task", "member", "node", "keyless"), ("team",)])
def test_the_targets_own_keys_may_fire(source, target, keyed):
    cascading.create(source.db)
    workload = Workload(source.db, 9, unchecked=False)
    workload.run(15)
    uri = as_plain_role(target)
    source.walcap.call("fetch", "--source", source.db.uri, "--target", uri)
    schema = source.db.name
    for table, name in target.rows(
        "SELECT conrelid::regclass::text, quote_ident(conname) FROM pg_constraint"
        " WHERE contype = 'f'"
    ):
        target.sql(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    for table in keyed:
        for key in re.findall(r"FOREIGN KEY .*?\) ON [A-Z ]+", TABLES[table]):
            qualified = key.replace("REFERENCES ", f"REFERENCES {schema}.")
            target.sql(f"ALTER TABLE {schema}.{table} ADD {qualified}")
    for _ in range(3):
        workload.run(15)
        source.drain("--target", uri)
        source.assert_equals(target, *TABLES)


MIGRATION = (
    "DELETE FROM p WHERE id = 1",
    "ALTER TABLE c DROP FOREIGN KEY c_ibfk_1",
    "DELETE FROM p WHERE id = 2",
    "SET foreign_key_checks = 0",
    "ALTER TABLE c ADD FOREIGN KEY (P) REFERENCES p (ID) ON DELETE SET NULL",
    "SET foreign_key_checks = 1",
    "DELETE FROM p WHERE id = 3",
    "RENAME TABLE c TO child, p TO parent",
    "ALTER TABLE child CHANGE p up int",
    "DELETE FROM parent WHERE id = 4",
    "DELETE FROM child WHERE id = 5",
    "ALTER TABLE child DROP FOREIGN KEY child_ibfk_1",
    "DELETE FROM parent WHERE id = 6",
    # None of these makes a key, but on recent servers the last.
    f"CREATE TABLE isam (id int, FOREIGN KEY (id) REFERENCES parent (id) {BOTH}) ENGINE = MyISAM",
    "CREATE TABLE plain (id int)",
    f"CREATE TABLE IF NOT EXISTS plain (id int, FOREIGN KEY (id) REFERENCES parent (id) {BOTH})",
    f"CREATE TABLE inline (id int REFERENCES parent (id) {BOTH})",
    *(f"INSERT INTO {table} VALUES (7), (8)" for table in ("isam", "plain", "inline")),
    "DELETE FROM parent WHERE id = 7",
    "ALTER TABLE g DROP FOREIGN KEY g_ibfk_1,"
    " ADD CONSTRAINT soft FOREIGN KEY (c) REFERENCES child (id) ON DELETE SET NULL",
    "DELETE FROM child WHERE id = 9",
    "ALTER TABLE g DROP CONSTRAINT soft",
    "DELETE FROM child WHERE id = 10",
)


def migrate(source, target, way):
    source.sql(*FAMILY)
    words = ["--target", target.uri]
    if way != "without a copy":
        source.fetch(target, *COPY_ANEW)
    for statement in MIGRATION:
        source.sql(statement)
        if way == "in step" and statement.startswith(("ALTER", "CREATE TABLE IF")):
            source.drain(*words)
    source.drain(*words)
    source.assert_equals(target, "parent", "child", "g", "isam", "plain", "inline")


@only("mariadb")
@on("sqlite")
@pytest.mark.parametrize("way", ["behind", "in step", "without a copy"])
def test_keys_count_as_of_each_transaction(source, target, way):
    migrate(source, target, way)


@only("mariadb")
@on("sqlite")
def test_a_key_that_was_never_seen_stops_the_run(source, target):
    source.sql(*FAMILY)
    source.mark()
    source.sql("DELETE FROM p WHERE id = 1", "ALTER TABLE c DROP FOREIGN KEY c_ibfk_1")
    log = source.refusal("--target", target.uri)
    assert "constraint c_ibfk_1 of c was dropped before walcap could see" in log
    assert ("delete", "p", {"id": 1}) in source.drain("--ignore-cascades").rows
    source.fetch(target, *COPY_ANEW)
    source.sql("DELETE FROM c WHERE id = 2")
    source.drain("--target", target.uri)
    source.assert_equals(target, "p", "c", "g")


@only("mariadb")
@on("sqlite")
def test_tables_that_are_left_out(source, target):
    source.sql(*FAMILY)
    words = ["--target", target.uri, "--exclude-table"]
    assert "foreign key g_ibfk_1 changes rows of g by way of table c" in source.refusal(*words, "c")
    source.walcap.call("preflight", "--source", source.db.uri, *words, "c", expect=1)

    source.fetch(target, "--exclude-table", "p", *COPY_ANEW)
    source.sql("DELETE FROM p WHERE id < 3", "UPDATE p SET id = id + 100 WHERE id > 15")
    source.drain(*words, "p")
    assert target.tables() == ["c", "g"]
    source.assert_equals(target, "c", "g")

    source.sql("SET binlog_format = STATEMENT", "DELETE FROM p WHERE id = 3")
    source.drain(*words, "p")
    source.assert_equals(target, "c", "g")


@only("mariadb")
def test_json_tells_them_and_other_formats_refuse(source):
    source.sql(*FAMILY[:2], FAMILY[3])
    source.mark()
    source.sql("DELETE FROM p WHERE id < 3", "UPDATE p SET id = 30 WHERE id = 3")
    events = [event for event in source.drain().events if "table" in event]
    assert [event["op"] for event in events] == ["cascade", "delete", "delete", "cascade", "update"]
    key = {"name": "c_ibfk_1", "table": "c", "columns": ["p"], "parent": "p"}
    key |= {"parent_columns": ["id"], "collations": [""]}
    key |= {"on_delete": "cascade", "on_update": "cascade"}
    told = {"table": "p", "columns": ["id"], "types": ["integer"], "foreign_keys": [key]}
    assert events[0].items() >= (told | {"from": [["1"], ["2"]]}).items()
    assert events[3].items() >= (told | {"from": [["3"]], "to": [["30"]]}).items()

    words = ["--format", "sql", "--state", "sqlite:script"]
    refused = source.drain(*words, expect=1)
    assert "this format has no event for them" in refused.log
    assert refused.text == ""
    assert source.drain(*words, "--ignore-cascades").text.count("DELETE FROM") == 2
    source.drain(*words, "--exclude-table", "c")

    # A key that is gone by now is met on the way.
    source.sql("DROP TABLE c", FAMILY[1], "DELETE FROM p", "DROP TABLE c")
    assert "this format has no event for them" in source.refusal(*words)


@only("mariadb")
@on("postgresql")
def test_a_cascade_does_not_pass_a_queued_row(source, target):
    source.sql(*FAMILY)
    source.fetch(target)
    table = target.name("c", source.db.name)
    target.sql(f"ALTER TABLE {table} ADD CONSTRAINT small CHECK (id < 100 AND p <> id - 1)")
    queue = ["--target", target.uri, "--dlq-table-name", "queue"]
    source.sql("INSERT INTO c VALUES (100, 1)", "UPDATE c SET p = 4 WHERE id = 5")
    source.sql("DELETE FROM p WHERE id = 2")
    source.drain(*queue)
    for parent in (1, 5):
        source.sql(f"DELETE FROM p WHERE id = {parent}")
        log = source.refusal(*queue)
        target.sql(f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS small")
        entry = re.search(r"walcap dlq retry (--id \d+)", log)[1]
        source.walcap.call("dlq", "retry", *queue, *entry.split())
        source.drain(*queue)
    source.assert_equals(target, "p", "c", "g")


@only("mariadb")
@on("postgresql")
def test_children_are_found_by_an_index(source, target):
    source.sql(
        "CREATE TABLE p (id int PRIMARY KEY, code char(9) UNIQUE)",
        "CREATE TABLE c (id int PRIMARY KEY, p int, code char(9),"
        f" FOREIGN KEY (p) REFERENCES p (id) {BOTH},"
        f" FOREIGN KEY (code) REFERENCES p (code) {BOTH})",
        "INSERT INTO p SELECT seq, CONCAT('k', seq) FROM seq_1_to_5000",
        "INSERT INTO c SELECT seq, seq DIV 2 + 1, CONCAT('K', seq DIV 3 + 1) FROM seq_1_to_9000",
    )
    source.fetch(target)
    target.sql("ANALYZE")
    source.sql(*(f"DELETE FROM p WHERE id = {n}" for n in range(1, 101)))
    source.drain("--target", target.uri)
    others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    wait_until(lambda: target.value(f"{others} AND application_name LIKE 'walcap%%'") == 0, "exit")
    assert target.value("SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'c'") < 20
    source.sql("DELETE FROM p WHERE id < 3000")
    source.drain("--target", target.uri)
    source.assert_equals(target, "p", "c")
