"""A node with a target, and ways to compare the two databases that do not go through walcap."""

import contextlib
import re
import shlex
import sqlite3
import subprocess

import pytest

from lib.installs import bindir_of, clean_environment
from lib.targets import OWN_ROWS, in_order, new_target, quoted

USERS_TABLES = """SELECT c.oid, nspname, relname, relkind FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid >= 16384 AND relkind IN ('r', 'm', 'p')
    AND relpersistence <> 't' AND relname !~ '^bus_push_' ORDER BY 2, 3"""
COLUMNS = """SELECT attname, format_type(atttypid, atttypmod), attnotnull,
    (SELECT array_position(conkey, attnum) FROM pg_constraint
     WHERE conrelid = attrelid AND contype = 'p'),
    (SELECT string_agg(enumlabel,
    '|' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = atttypid)
    FROM pg_attribute a WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
    AND to_jsonb(a) ->> 'attgenerated' IS DISTINCT FROM 'v' ORDER BY attname"""
STATEMENTS = re.compile(r"run on the target: (.*;)$", re.MULTILINE)
STATEMENT = re.compile(r"""(?:'[^']*'|"[^"]*"|`[^`]*`|[^;])+""")
RECOPY = re.compile(r"start again with (--recopy .*)$", re.MULTILINE)


def postgresql_tables(db):
    """Each table's columns and rows. A partitioned table has those of its partitions."""
    tables = {}
    for oid, schema, name, kind in db.rows(USERS_TABLES):
        columns = db.rows(COLUMNS, oid)
        texts = ", ".join(f"{quoted(column[0])}::text" for column in columns)
        table = f"{'' if kind == 'p' else 'ONLY'} {quoted(schema)}.{quoted(name)}"
        tables[schema, name, kind == "p"] = (
            columns,
            in_order(db.rows(f"SELECT {texts} FROM {table}")),
        )
    return tables


def carried_tables(db, *, with_parents=True):
    """As postgresql_tables. A partitioned table is sent only with a partition that holds rows."""
    query = """WITH RECURSIVE up(oid) AS (SELECT oid FROM pg_class WHERE relkind = 'r'
        UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid)
        SELECT relname FROM up JOIN pg_class c ON c.oid = up.oid WHERE relkind = 'p'"""
    parents = [name for (name,) in db.rows(query)] * with_parents
    return {
        (schema, name, is_parent): table
        for (schema, name, is_parent), table in postgresql_tables(db).items()
        if not is_parent or name in parents
    }


def flattened(tables, keyless):
    """Without schemas, types and parents."""
    return {
        name: ([(c[0], c[2], None if name in keyless else c[3]) for c in columns], rows)
        for (_, name, is_parent), (columns, rows) in tables.items()
        if not is_parent
    }


def dump(source, target, *options):
    """Restore a pg_dump of the source."""
    pg_dump = bindir_of(source.cluster.version) / "pg_dump"
    command = [str(pg_dump), "--exclude-table=bus_push_*", *options, source.dsn]
    done = subprocess.run(command, env=clean_environment(), capture_output=True, check=True)
    target.db.script(re.sub(r"(?m)^\\(un)?restrict .*", "", done.stdout.decode()))


class Replica:
    """A node that is not yet initialised, and its target."""

    def __init__(self, walcap, target):
        self.walcap = walcap
        self.source = walcap.source
        self.target = target
        self.is_postgresql = target.engine == "postgresql"

    def drain(self, *flags, expect=0):
        return self.walcap.drain("--target", self.target.uri, *flags, expect=expect)

    def run(self, script):
        """Run statements on the target, in one session."""
        if self.target.engine == "sqlite":
            with contextlib.closing(sqlite3.connect(self.target.path)) as file:
                file.executescript(script)
        else:
            self.target.sql(*STATEMENT.findall(script))

    def obey(self, log):
        """Do as a stop says. Returns the flags to start again with."""
        if recopy := RECOPY.search(log):
            return shlex.split(recopy[1])
        statements = STATEMENTS.search(log)
        assert statements, f"it stopped without a remedy:\n{log}"
        self.run(statements[1])
        return []

    def drain_obeying(self, *flags, most=200):
        """Drain through all stops. Returns their logs."""
        logs, more = [], []
        while (run := self.drain(*flags, *more, expect=None)).status:
            assert run.status == 1, run.log
            assert len(logs) < most and logs[-1:] != [run.log], run.log
            logs.append(run.log)
            more += self.obey(run.log)
        return logs

    def flat_columns(self):
        """Of each table of SQLite or MySQL: the columns' names, NOT NULL and places in the key."""
        if self.target.engine == "sqlite":
            listing = """SELECT m.name, c.name, c."notnull", nullif(c.pk, 0)
                FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'"""
        else:
            listing = """SELECT c.table_name, c.column_name, is_nullable = 'NO', k.ordinal_position
                FROM information_schema.columns c LEFT JOIN information_schema.key_column_usage k
                ON k.table_schema = DATABASE() AND k.table_name = c.table_name
                AND k.column_name = c.column_name AND constraint_name = 'PRIMARY'
                WHERE c.table_schema = DATABASE() AND c.table_name NOT IN (
                SELECT table_name FROM information_schema.views WHERE table_schema = DATABASE())"""
        found = {}
        for table, name, not_null, place in sorted(self.target.rows(listing), key=lambda r: r[:2]):
            if not re.match("bus_push_|sqlite_", table):
                found.setdefault(table.removeprefix(OWN_ROWS), []).append(
                    (name, bool(not_null), place)
                )
        return found

    def as_text(self, table, column):
        """SQLite keeps a short decimal as a number, which has no trailing zeros."""
        name = quoted(column, "`")
        if self.target.engine == "sqlite":
            types = dict(self.target.rows("SELECT name, type FROM pragma_table_info(?)", table))
            if places := re.fullmatch(r"NUMERIC\(\d+,([1-9]\d*)\)", types.get(column, "")):
                padded = f"printf('%.{places[1]}f', {name})"
                return f"iif(typeof({name}) IN ('integer', 'real'), {padded}, {name})"
        return f"CAST({name} AS CHAR)"

    def flat_tables(self):
        """As postgresql_tables, of another engine."""
        if self.target.engine == "cockroachdb":
            tables = flattened(postgresql_tables(self.target.db), ())
            return {name.removeprefix(OWN_ROWS): table for name, table in tables.items()}
        tables = {}
        for table, columns in self.flat_columns().items():
            texts = ", ".join(self.as_text(table, column[0]) for column in columns)
            rows = self.target.rows(f"SELECT {texts} FROM {self.target.own_rows(table)}")
            tables[table] = columns, in_order(rows)
        return tables

    def require_tables(self, expected):
        """The target has these of the source's carried_tables(), and no others."""
        if self.is_postgresql:
            actual = carried_tables(self.target.db)
            assert sorted(actual) == sorted(expected)
            for key, table in expected.items():
                assert actual[key] == table, key
            return
        columns = {name: table[0] for name, table in flattened(expected, ()).items()}
        assert self.flat_columns() == columns
        for schema, name, is_parent in expected:
            if not is_parent:
                self.target.assert_matches(self.source, name, schema, only=True)

    def require_equal(self):
        """For tables whose values every engine prints alike."""
        expected = postgresql_tables(self.source)
        if self.is_postgresql:
            actual = postgresql_tables(self.target.db)
        else:
            deferred = """SELECT relname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
                WHERE condeferrable AND contype = 'p'"""
            keyless = {name for (name,) in self.source.rows(deferred)}
            actual = self.flat_tables()
            expected = flattened(expected, keyless)
        assert sorted(actual) == sorted(expected)
        for name, table in expected.items():
            assert actual[name] == table, name


@pytest.fixture
def target(request, cluster):
    """As that of engines.py, but a PostgreSQL target has the source's version."""
    own = cluster if request.param == "postgresql" else None
    with new_target(request.param, cluster=own) as made:
        yield made


@pytest.fixture
def replica(walcap, target):
    return Replica(walcap, target)
