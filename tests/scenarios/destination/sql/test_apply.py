"""Rows come out right on every engine, however they fall into batches."""

import re
from pathlib import Path

import pytest

from apply_cases import statements
from applying import Node
from engines import on


def apply_cases(node, *flags, filled_first):
    create, fill, changes = statements(node.db.cluster.major, node.target.engine)
    node.db.sql(*create, *fill)
    if filled_first:
        node.drain(*flags)
    node.db.sql(*changes)
    node.drain(*flags)
    node.require_same()


@pytest.mark.once
def test_changes_of_rows_that_the_target_has(node):
    apply_cases(node, filled_first=True)


@pytest.mark.short
@on("postgresql", "sqlite")
def test_changes_in_one_batch_with_their_inserts(node):
    apply_cases(node, filled_first=False)


@pytest.mark.threads
@on("postgresql")
def test_each_transaction_in_a_batch_of_its_own(node):
    apply_cases(node, "--flush-size", 1, filled_first=False)


@pytest.mark.once
@on("postgresql", "mariadb", "sqlite")
def test_names_and_values_of_a_latin1_database(cluster, new_walcap, target):
    db = cluster.create_database(options="ENCODING 'LATIN1'")
    node = Node(new_walcap(db), target)
    table = 'é"; DROP --`'
    name = '"é""; DROP --`"'
    db.sql(
        f'CREATE TABLE {name}("größe" varchar(9) PRIMARY KEY, "a\'b" text)',
        f"INSERT INTO {name} VALUES ('é', 'ÿ'), ('É', ''');--')",
        f"""UPDATE {name} SET "größe" = 'ß' WHERE "größe" = 'é'""",
    )
    node.drain()
    assert target.dump(table) == [("É", "');--"), ("ß", "ÿ")]


@pytest.mark.once
def test_unique_values_change_places(node):
    """The target checks each row, while the source may check a statement or a transaction."""
    columns = "(id int PRIMARY KEY, u int UNIQUE {}, v int)"
    tables = ["by_way_of_null", "at_once", "at_commit", "shifted"]
    for table in tables:
        node.target.sql(f"CREATE TABLE {table} {columns.format('')}")
        node.db.sql(
            f"CREATE TABLE {table} {columns.format('DEFERRABLE')}",
            f"INSERT INTO {table} SELECT g, g, 0 FROM generate_series(1, 40) g",
        )
    node.drain()
    node.db.sql(
        "UPDATE by_way_of_null SET u = NULL WHERE id = 1",
        "UPDATE by_way_of_null SET u = 1 WHERE id = 2",
        "UPDATE by_way_of_null SET u = 2 WHERE id = 1",
        "UPDATE at_once SET u = 41 - u",
        "BEGIN; SET CONSTRAINTS ALL DEFERRED; UPDATE at_commit SET u = 2 WHERE id = 1;"
        "UPDATE at_once SET v = 1; UPDATE at_commit SET v = 9 WHERE id = 1;"
        "UPDATE at_commit SET u = 1 WHERE id = 2; COMMIT",
        "UPDATE shifted SET u = u + 1",
    )
    assert "replaying a batch" in node.drain("-v").log
    node.require_same()


FAMILY = """
    CREATE TABLE parent(id int PRIMARY KEY, u int UNIQUE, favourite int);
    CREATE TABLE child(id int PRIMARY KEY, parent int REFERENCES parent {0});
    CREATE TABLE tag(parent int REFERENCES parent {0}, n int, PRIMARY KEY (parent, n));
    CREATE TABLE by_u(id int PRIMARY KEY, u int REFERENCES parent(u) {1});
    CREATE TABLE tree(id int PRIMARY KEY, up int REFERENCES tree {0});
    ALTER TABLE parent ADD FOREIGN KEY (favourite) REFERENCES child DEFERRABLE INITIALLY DEFERRED"""
FAMILY_ROWS = [
    "INSERT INTO parent SELECT g, g FROM generate_series(1, 6) g",
    "INSERT INTO child SELECT g, g FROM generate_series(1, 5) g",
    "INSERT INTO tag SELECT g, n FROM generate_series(1, 3) g, generate_series(1, 2) n",
    "INSERT INTO by_u VALUES (1, 4), (2, 3)",
    "INSERT INTO tree SELECT g, nullif(g + 1, 51) FROM generate_series(1, 50) g",
]
CYCLES = [
    "INSERT INTO parent VALUES (7, 7, 70); INSERT INTO child VALUES (70, 7)",
    "INSERT INTO parent VALUES (8, 8); UPDATE child SET parent = 8 WHERE id = 5",
    "DELETE FROM parent WHERE id = 5",
    "DELETE FROM child WHERE id = 70; DELETE FROM parent WHERE id = 7",
    "DELETE FROM tree WHERE id < 10",
]
CASCADES = [
    "DELETE FROM parent WHERE id IN (1, 3)",
    "UPDATE parent SET id = 20 WHERE id = 2",
    "UPDATE parent SET u = 40 WHERE u = 4",
    "UPDATE parent SET u = 4 WHERE u = 6",
    "UPDATE by_u SET u = 4 WHERE id = 1",
    "DELETE FROM tree WHERE id = 30",
]


@pytest.mark.once
@on("postgresql")
@pytest.mark.parametrize("replica", [True, False], ids=["replica", "owner"])
@pytest.mark.parametrize("cascades", [True, False], ids=["cascades", "plain"])
def test_foreign_keys_and_cycles(node, replica, cascades):
    if not replica:
        node.as_plain_role()
    actions = ("ON DELETE CASCADE ON UPDATE CASCADE", "ON DELETE SET NULL ON UPDATE CASCADE")
    node.on_both(FAMILY.format(*(actions if cascades else ("", ""))))
    node.db.sql(*FAMILY_ROWS)
    assert "acted on already" not in node.drain().log
    node.require_same()
    node.db.sql(*CYCLES, *CASCADES * cascades)
    node.drain()
    node.require_same()
    node.db.sql("TRUNCATE parent CASCADE", *FAMILY_ROWS[:2])
    node.drain()
    node.db.sql("ALTER TABLE parent ALTER favourite TYPE bigint")
    node.drain()
    node.require_same()


@pytest.mark.once
@on("cockroachdb", "mariadb", "mysql", "sqlite")
def test_foreign_keys_of_other_engines(node):
    node.on_both(
        "CREATE TABLE parent(id int PRIMARY KEY)",
        "CREATE TABLE child(id int PRIMARY KEY, parent int,"
        " FOREIGN KEY (parent) REFERENCES parent(id) ON DELETE CASCADE)",
    )
    node.db.sql("INSERT INTO parent VALUES (1), (2)", "INSERT INTO child VALUES (1, 1), (2, 2)")
    node.drain()
    node.db.sql(
        "INSERT INTO parent VALUES (3); UPDATE child SET parent = 3 WHERE id = 1",
        "DELETE FROM parent WHERE id < 3",
    )
    node.drain()
    node.require_same()


@pytest.mark.once
@on("postgresql")
def test_triggers_do_not_fire_again(node):
    node.on_both(
        "CREATE TABLE t(id int PRIMARY KEY); CREATE TABLE audit(id int)",
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN INSERT INTO public.audit VALUES (NEW.id); RETURN NEW; END $$",
        "CREATE TRIGGER noted AFTER INSERT ON t FOR EACH ROW EXECUTE PROCEDURE note()",
    )
    node.db.sql("INSERT INTO t VALUES (1)")
    node.drain()
    assert node.target.dump("audit") == [(1,)]


def apply_large_transaction(node, rows):
    """Gives walcap's peak memory in MiB. The swap at its end has it replayed."""
    node.on_both("CREATE TABLE t(id int PRIMARY KEY, u int UNIQUE, body text)")
    node.db.sql("INSERT INTO t VALUES (-1, 1), (-2, 2)")
    node.drain()
    node.db.sql(f"""
        INSERT INTO t SELECT g, NULL, repeat('x', 500) FROM generate_series(1, {rows}) g;
        UPDATE t SET body = 'y' WHERE id % 10 = 0;
        DELETE FROM t WHERE id % 100 = 1;
        UPDATE t SET u = 0 WHERE id = -1; UPDATE t SET u = 1 WHERE id = -2;
        UPDATE t SET u = 2 WHERE id = -1""")
    summary = "SELECT count(*), sum(length(body)), sum(id * u) FROM t"
    expected = node.db.rows(summary)
    run = node.start()
    run.wait_until(lambda: node.target.value("SELECT count(*) FROM t") > 2, "its commit", 1800)
    assert node.target.rows(summary) == expected
    status = Path(f"/proc/{run.pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
    run.stop()
    return peak


@pytest.mark.once
@on("postgresql", "sqlite")
def test_a_transaction_of_several_chunks_appears_at_once(node):
    apply_large_transaction(node, 20_000)


@pytest.mark.long
@pytest.mark.once
@on("postgresql", "mariadb", "sqlite")
def test_a_transaction_larger_than_memory(node):
    assert apply_large_transaction(node, 3_000_000) < 256
