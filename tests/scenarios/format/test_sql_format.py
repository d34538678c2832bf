"""--format sql, piped into each engine's own client."""

import random
import subprocess

import pytest

from engines import on
from lib import default_version
from lib.installs import bindir_of, clean_environment
from sql.test_target_rows import ODD_NAMES, quoted
from sql.test_target_values import MAKERS, fill

pytestmark = pytest.mark.once
every_dialect = on("postgresql", "mariadb", "mysql", "sqlite")


def flags_for(target):
    dialect = "mysql" if target.engine == "mariadb" else target.engine
    return ["--format", "sql", "-o", f"dialect={dialect}"]


def pipe(script, target):
    if target.engine == "postgresql":
        command = [bindir_of(default_version()) / "psql", "-Xq", "-vON_ERROR_STOP=1", target.uri]
    elif target.engine == "sqlite":
        command = ["sqlite3", "-bail", target.path]
    else:
        address = ["-h127.0.0.1", f"-P{target.server.port}", "-uroot", target.db.name]
        command = ["mariadb", "--no-defaults", *address]
    environment = clean_environment() | {"LC_ALL": "C"}
    result = subprocess.run(
        command, input=script, env=environment, capture_output=True, check=False
    )
    assert result.returncode == 0, result.stderr[-2000:]


@every_dialect
@pytest.mark.since(12)  # before, the judge would print floats with 15 digits
def test_the_statements_reproduce_tables_of_any_names_and_values(walcap, db, target):
    rng = random.Random(8)
    names = [*ODD_NAMES, "x\nCOMMIT; -- xid 1\n.quit\ngo\n\\q", ":v \\! \\g"]
    columns = ", ".join(f'"{kind}" {kind}' for kind in MAKERS)
    db.sql(f"CREATE TABLE keyed(id int PRIMARY KEY, {columns})")
    fill(db, "keyed", rng, range(30))
    script = walcap.drain("--snapshot", *flags_for(target)).stdout

    db.sql(f"CREATE TABLE loose(id int, {columns}); ALTER TABLE loose REPLICA IDENTITY FULL")
    fill(db, "loose", rng, range(40))
    db.sql("INSERT INTO loose SELECT * FROM loose")
    db.sql("DELETE FROM loose WHERE ctid IN (SELECT min(ctid) FROM loose GROUP BY id)")
    for table in ("keyed", "loose"):
        db.sql(f"UPDATE {table} SET id = id + 100, text = E'\\r\\n;\\n.quit\\n' WHERE id % 2 = 0")
    for name in map(quoted, names):
        db.sql(f"CREATE TABLE {name}({name} text PRIMARY KEY, v int)")
        db.sql(f"INSERT INTO {name} VALUES ('a', 1), ('A', 2), ('a ', 3)")
        db.sql(f"UPDATE {name} SET v = 4 WHERE v = 1; DELETE FROM {name} WHERE v = 2")
    pipe(script + walcap.drain(*flags_for(target)).stdout, target)
    for table in ("keyed", "loose"):
        target.assert_matches(db, table)
    for name in names:
        assert target.dump(name) == [("a", 4), ("a ", 3)]


@every_dialect
def test_ddl_truncates_and_unchanged_values_follow(walcap, db, target):
    walcap.init()
    db.sql(
        "CREATE TYPE mood AS ENUM ('a'); CREATE SCHEMA s",
        "CREATE TABLE s.t(id int PRIMARY KEY, n int, b text, m mood)",
        "ALTER TABLE s.t ALTER b SET STORAGE EXTERNAL",
        "INSERT INTO s.t VALUES (9, 9); TRUNCATE s.t",
        "INSERT INTO s.t VALUES (1, 10, repeat('x', 9000), 'a')",
        "UPDATE s.t SET id = 2",
        "ALTER TYPE mood ADD VALUE 'b'",
        "INSERT INTO s.t VALUES (3, 1, '', 'b')",
        "ALTER TABLE s.t ADD d float8 NOT NULL DEFAULT 0.1; UPDATE s.t SET d = 2 WHERE id = 3",
        "ALTER TABLE s.t ALTER n TYPE bigint USING n * 2",
        "ALTER TABLE s.t RENAME n TO twice; ALTER TABLE s.t RENAME TO u",
        "ALTER TABLE s.u ADD e text DEFAULT E'a\\n\\\\', ADD f float8 DEFAULT 0.3e-7",
        "CREATE TABLE gone(id int); DROP TABLE gone",
        "SELECT pg_logical_emit_message(false, 'p', 'no statement')",
    )
    pipe(walcap.drain(*flags_for(target)).stdout, target)
    assert target.tables() == ["u"]
    target.assert_matches(db, "u", "s")


@on("postgresql")
@pytest.mark.since(12)
def test_options_fit_the_statements_to_a_dumped_schema(walcap, db, target):
    for side in (db, target):
        side.sql(
            "CREATE TABLE t(id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int,"
            " g int GENERATED ALWAYS AS (v * 2) STORED); CREATE TABLE log(v int)",
            "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS"
            " 'BEGIN INSERT INTO log VALUES (NEW.v); RETURN NEW; END'",
            "CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()",
        )
    walcap.init()
    db.sql("INSERT INTO t(v) VALUES (1)", "UPDATE t SET v = 2")
    pipe(
        walcap.drain("--format", "sql", "-o", "skip-generated", "-o", "replica-role").stdout, target
    )
    assert (target.dump("t"), target.dump("log")) == ([(1, 2, 4)], [(1,)])


def test_a_file_is_completed_after_a_crash_and_bad_input_is_refused(walcap, db, tmp_path):
    db.sql("CREATE TABLE t(id int PRIMARY KEY, f float8)")
    walcap.init()
    file = tmp_path / "changes.sql"
    flags = ["--format", "sql", "-o", "dialect=mysql"]
    walcap.drain(*flags, "--output", file)
    db.sql("INSERT INTO t VALUES (1, 0.5), (2, 1)", "DELETE FROM t WHERE id = 1")
    whole = walcap.drain(*flags, "--peek").stdout
    assert b"INSERT INTO `t` (`id`, `f`) VALUES (1, 0.5e0);\n" in whole
    file.write_bytes(whole[: whole.index(b"DELETE") + 3] + bytes(50))
    walcap.drain(*flags, "--output", file)
    assert file.read_bytes() == whole

    db.sql("INSERT INTO t VALUES (3, 'NaN')")
    log = walcap.drain(*flags, "--output", file, expect=1).log
    assert 'column f: the value "NaN" does not exist in MySQL\'s double' in log
    log = walcap.drain("--format", "sql", "-o", "dialect=oracle", expect=2).log
    assert "must be postgresql, mysql or sqlite" in log
