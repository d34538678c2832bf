"""Throw-away target databases of every engine, behind one interface.

with new_target("mariadb") as target:
    walcap.run("--target", target.uri, "--until", "now")
    assert target.dump("item") == [(1, "a")]
    target.assert_matches(source_db, "item")

Targets share one server for each engine and process. One that is to be stopped needs `private`.
With WALCAP_TEST_COCKROACHDB=postgresql://root@HOST:26257/defaultdb, "cockroachdb" is that cluster.
"""

from __future__ import annotations

import contextlib
import datetime
import os
import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .cluster import Cluster
from .cockroach import FUNCTIONS, CockroachProxy
from .database import Database, Session
from .mysql import MyServer

ENGINES = ("postgresql", "cockroachdb", "mariadb", "mysql", "sqlite")
REAL_COCKROACHDB = os.environ.get("WALCAP_TEST_COCKROACHDB")
OWN_ROWS = "walcap_only_"
SHARED: dict[str, Any] = {}
Row = tuple[Any, ...]


def quoted(name: str, quote: str = '"') -> str:
    return quote + name.replace(quote, quote * 2) + quote


def in_order(rows: list[Row]) -> list[Row]:
    """Sorted whatever the types, with NULL last."""

    def rank(value: object) -> tuple[int, Any]:
        if isinstance(value, int | float | Decimal) and str(value).lower() != "nan":
            return 0, value
        return (2, "") if value is None else (1, str(value))

    return sorted(rows, key=lambda row: [rank(value) for value in row])


def printed(value: object, source_type: str) -> str | None:
    """PostgreSQL's text for what a driver gave for a copy of a value of that type."""
    if isinstance(value, bytes | memoryview):
        return "\\x" + bytes(value).hex()
    if isinstance(value, datetime.timedelta):
        seconds = value.days * 86400 + value.seconds
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return clock + f".{value.microseconds:06}".rstrip("0").rstrip(".")
    if isinstance(value, datetime.datetime):
        text = value.isoformat(" ", "microseconds").rstrip("0").rstrip(".")
        return text + "+00" * (source_type == "timestamptz")
    if value is None:
        return None
    if source_type == "bool":
        return "t" if value in (1, "t") else "f" if value in (0, "f") else str(value)
    if source_type in ("float4", "float8"):
        return repr(float(str(value)) + 0.0)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def without_zeros(value: object, source_type: str) -> object:
    if source_type != "numeric" or value is None:
        return value
    text = format(Decimal(str(value)), "f")
    return text.rstrip("0").rstrip(".") if "." in text else text


class Target:
    """An empty database. A table's name may have a schema where the engine has them."""

    uri: str
    server: Any = None  # has crash(), start() and restart()
    quote = '"'
    has_schemas = False

    def __init__(self, engine: str) -> None:
        self.engine = engine

    def rows(self, query: str, *parameters: object) -> list[Row]:
        """Run one statement with %s placeholders and return its rows, if any."""
        raise NotImplementedError

    def tables(self) -> list[str]:
        """The bare names, without walcap's own."""
        return sorted(name for name in self._tables() if not name.startswith("bus_push_"))

    def _tables(self) -> list[str]:
        raise NotImplementedError

    def remove(self) -> None:
        raise NotImplementedError

    def sql(self, *statements: str) -> None:
        for statement in statements:
            self.rows(statement)

    def value(self, query: str, *parameters: object) -> Any:
        rows = self.rows(query, *parameters)
        return rows[0][0] if rows else None

    def name(self, table: str, schema: str = "public") -> str:
        prefix = quoted(schema) + "." if self.has_schemas else ""
        return prefix + quoted(table, self.quote)

    def own_rows(self, table: str, schema: str = "public") -> str:
        """Where a parent is a view of its whole family, the table that has its own rows."""
        return self.name(OWN_ROWS * (OWN_ROWS + table in self._tables()) + table, schema)

    def dump(self, table: str, schema: str = "public") -> list[Row]:
        """All rows as the engine's driver gives them, sorted."""
        rows = self.rows(f"SELECT * FROM {self.name(table, schema)}")
        plain = [tuple(bytes(v) if isinstance(v, memoryview) else v for v in row) for row in rows]
        return in_order(plain)

    def _selected(self, column: str) -> str:
        return quoted(column, self.quote)

    def assert_matches(
        self, source: Database, table: str, schema: str = "public", *, only: bool = False
    ) -> None:
        """The table holds exactly the source's rows, judged without walcap's help.

        With `only`, the rows of the source's children are left out.
        """
        name = f"{quoted(schema)}.{quoted(table)}"
        columns = source.rows(
            "SELECT attname, coalesce(b.typname, t.typname) FROM pg_attribute"
            " JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_type b ON b.oid = t.typbasetype"
            " WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum",
            name,
        )

        def comparable(rows: list[Row]) -> list[Row]:
            types = [kind for _, kind in columns]
            if self.engine == "sqlite":  # where a short decimal is a number, without its zeros
                rows = [tuple(map(without_zeros, row, types)) for row in rows]
            return in_order([tuple(map(printed, row, types)) for row in rows])

        of_source = ", ".join(as_text(column) for column, _ in columns)
        of_target = ", ".join(self._selected(column) for column, _ in columns)
        wanted = comparable(source.rows(f"SELECT {of_source} FROM {'ONLY ' * only}{name}"))
        held = (self.own_rows if only else self.name)(table, schema)
        found = comparable(self.rows(f"SELECT {of_target} FROM {held}"))
        if wanted != found:
            first = next(
                (pair for pair in zip(wanted, found, strict=False) if pair[0] != pair[1]), ""
            )
            raise AssertionError(f"{name}: {len(wanted)} rows against {len(found)} {first}")

    def crash(self) -> None:
        self.server.crash()

    def start(self) -> None:
        self.server.start()

    def restart(self) -> None:
        self.server.restart()


def as_text(column: str) -> str:
    """Through the type's output function, which a cast to text is not for bool or char(n)."""
    name = quoted(column)
    return f"CASE WHEN {name}::text IS NULL THEN NULL ELSE concat({name}) END"


class PostgresTarget(Target):
    """`db` is the Database. As "cockroachdb", walcap reaches it through `proxy`."""

    has_schemas = True

    def __init__(self, engine: str, server: Cluster) -> None:
        super().__init__(engine)
        self.server = server
        self.db = server.create_database(f"target_{secrets.token_hex(4)}")
        self.proxy = CockroachProxy(server.port) if engine == "cockroachdb" else None
        if self.proxy:
            self.db.sql(FUNCTIONS)
        self.uri = f"postgresql://postgres@127.0.0.1:{(self.proxy or server).port}/{self.db.name}"

    def rows(self, query: str, *parameters: object) -> list[Row]:
        return self.db.rows(query, *parameters)

    def _tables(self) -> list[str]:
        own = "'pg_catalog', 'information_schema', 'crdb_internal', 'pg_extension'"
        query = f"SELECT tablename FROM pg_tables WHERE schemaname NOT IN ({own})"
        return [name for (name,) in self.rows(query)]

    def _selected(self, column: str) -> str:
        return as_text(column)

    def remove(self) -> None:
        if self.proxy:
            self.proxy.close()
        if self.server.running:
            self.db.drop()


class RealCockroachTarget(PostgresTarget):
    """A database of its own in the user's cluster, which the tests never stop."""

    def __init__(self, cluster_uri: str) -> None:
        Target.__init__(self, "cockroachdb")
        self.proxy = None
        self._database = f"walcap_test_{secrets.token_hex(4)}"
        self._admin = Session(cluster_uri)
        self._admin.sql(f"CREATE DATABASE {self._database}")
        self.uri = urlsplit(cluster_uri)._replace(path=f"/{self._database}").geturl()
        self._session = Session(self.uri)

    def rows(self, query: str, *parameters: object) -> list[Row]:
        return self._session.rows(query, *parameters)

    def remove(self) -> None:
        self._session.close()
        self._admin.sql(f"DROP DATABASE {self._database}")
        self._admin.close()


class MysqlTarget(Target):
    """`db` is the MyDatabase."""

    quote = "`"

    def __init__(self, engine: str, server: MyServer) -> None:
        super().__init__(engine)
        self.server = server
        self.db = server.create_database()
        self.uri = self.db.uri

    def rows(self, query: str, *parameters: object) -> list[Row]:
        return self.db.rows(query, *parameters)

    def _tables(self) -> list[str]:
        return [name for (name,) in self.rows("SHOW TABLES")]

    def remove(self) -> None:
        if self.server.running:
            self.db.drop()


class SqliteTarget(Target):
    """`path` is its file, which does not exist at first. It has no server."""

    def __init__(self) -> None:
        super().__init__("sqlite")
        self.path = Path(tempfile.mkdtemp(prefix="walcap-sqlite-")) / "target.db"
        self.uri = f"sqlite:{self.path}"

    def rows(self, query: str, *parameters: object) -> list[Row]:
        query = query.replace("%s", "?") if parameters else query
        with contextlib.closing(sqlite3.connect(self.path, 60, isolation_level=None)) as file:
            return file.execute(query, parameters).fetchall()

    def _tables(self) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        return [name for (name,) in self.rows(query)]

    def remove(self) -> None:
        shutil.rmtree(self.path.parent)


def server_for(key: str, start: Callable[[], Any], owner: contextlib.ExitStack | None) -> Any:
    if owner is not None:
        return owner.enter_context(start())
    if key not in SHARED or not SHARED[key].running:
        SHARED[key] = start()
    return SHARED[key]


@contextlib.contextmanager
def new_target(
    engine: str, *, private: bool = False, cluster: Cluster | None = None
) -> Iterator[Any]:
    """cluster is the server for "postgresql" and "cockroachdb", if not the default version."""
    with contextlib.ExitStack() as stack:
        owner = stack if private else None
        target: Target
        if engine == "sqlite":
            target = SqliteTarget()
        elif engine in ("mariadb", "mysql"):
            target = MysqlTarget(engine, server_for(engine, lambda: MyServer(engine), owner))
        elif engine == "cockroachdb" and REAL_COCKROACHDB and not (private or cluster):
            target = RealCockroachTarget(REAL_COCKROACHDB)
        else:
            target = PostgresTarget(engine, cluster or server_for("postgresql", Cluster, owner))
        stack.callback(target.remove)
        yield target
