"""Random statements for the generator, about the objects that one session sees at present."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .database import Session

# Expressions of an integer g. Floats are exact in binary, so every version prints them alike.
VALUES = {
    "integer": "g * 7",
    "smallint": "g % 100",
    "bigint": "g * 10000000019",
    "boolean": "g % 2 = 0",
    "numeric": "g / 7.0",
    "double precision": "g * 0.25",
    "text": "'it''s é ' || g",
    "character varying(40)": "md5(g::text)",
    "bytea": "decode(md5(g::text), 'hex')",
    "timestamp with time zone": "timestamptz '2020-01-01 00:00+00' + g * interval '61.5 s'",
    "uuid": "md5(g::text)",
    "jsonb": """'{"k": [' || g || ', null]}'""",
    "integer[]": "ARRAY[g, NULL, 3]",
}
LARGE_TEXTS = (
    "repeat('compressed ' || g, 400)",
    "SELECT string_agg(md5((g * i)::text), '') FROM generate_series(1, 100) i",
    "SELECT string_agg(repeat(md5((g * i)::text), 4), '') FROM generate_series(1, 150) i",
)
CATALOGS = {
    "pg_class": "pg_class_relname_nsp_index",
    "pg_attribute": "pg_attribute_relid_attnam_index",
    "pg_type": "pg_type_typname_nsp_index",
    "pg_namespace": "pg_namespace_nspname_index",
    "pg_enum": "pg_enum_typid_label_index",
    "pg_index": "pg_index_indexrelid_index",
    "pg_inherits": "pg_inherits_parent_index",
    "pg_range": "pg_range_rngtypid_index",
}


@dataclass
class Column:
    name: str
    type: str
    computed: bool


@dataclass
class Table:
    oid: int
    name: str
    columns: list[Column]  # other than id, which is the key and is never altered


class Statements:
    """Each method returns one statement, which may well fail, or "" if nothing fits."""

    versions_names = True  # so that rename() works
    identities: tuple[str, ...] = ("FULL", "DEFAULT", "NOTHING")

    def __init__(
        self, session: Session, major: float, source: random.Random, numbers: Iterator[int]
    ) -> None:
        self.session = session
        self.major = major
        self.random = source
        self.numbers = numbers

    # What there is

    def _new(self, prefix: str) -> str:
        return f"{prefix}{next(self.numbers)}"

    def _pick(self, query: str, *parameters: object) -> str:
        rows = self.session.rows(f"{query} ORDER BY 1", *parameters)
        return str(self.random.choice(rows)[0]) if rows else ""

    def _schema(self) -> str:
        return self._pick("SELECT nspname FROM pg_namespace WHERE nspname ~ '^s\\d'")

    def _user_type(self, kinds: str) -> str:
        query = "SELECT oid::regtype::text FROM pg_type WHERE oid >= 16384 AND typname ~ %s"
        return self._pick(query, f"^[{kinds}]\\d+_v")

    def _label(self, enum: str) -> str:
        return self._pick("SELECT enumlabel FROM pg_enum WHERE enumtypid = %s::regtype", enum)

    def _table(self, condition: str = "relkind IN ('r', 'p')") -> Table:
        tables = self.session.rows(
            f"""SELECT oid::regclass::text, oid FROM pg_class
            WHERE oid >= 16384 AND relname ~ '^t\\d' AND {condition} ORDER BY 1"""
        )
        name, oid = self.random.choice(tables or [("absent", 0)])
        generated = "attgenerated <> ''" if self.major >= 12 else "false"
        rows = self.session.rows(
            f"""SELECT attname, format_type(atttypid, atttypmod), {generated} FROM pg_attribute
            WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
            oid,
        )
        return Table(oid, name, [Column(*row) for row in rows if row[0] != "id"])

    def _type(self) -> str:
        if self.random.random() < 0.25:
            return self._user_type("ecd")
        if self.random.random() < 0.1:
            return self._user_type("ecd" if self.major >= 11 else "ec") + "[]"
        return self.random.choice([*VALUES, "text", "text"])

    def _value(self, type_name: str, *, large: bool = False) -> str:
        base = type_name.rsplit(".", 1)[-1]
        if self.random.random() < 0.1:
            value = "NULL"
        elif type_name == "text" and large and self.random.random() < 0.4:
            value = self.random.choice(LARGE_TEXTS)
        elif type_name in VALUES:
            value = VALUES[type_name]
        elif type_name.endswith("[]"):
            value = f"ARRAY[{self._value(type_name[:-2])}]"
        elif base.startswith("e"):
            value = f"'{self._label(type_name)}'"
        else:
            value = "ROW(g, 'a b')" if base.startswith("c") else "g"
        return f"({value})::{type_name}"

    def _value_at(self, type_name: str, integer: str) -> str:
        """For DEFAULT and USING, which may hold no subquery."""
        return re.sub(r"\bg\b", integer, self._value(type_name))

    def _choose(self, *options: tuple[float, int, Callable[[], str]]) -> str:
        """Options are the first version that has it, a weight, and what makes the statement."""
        weights = [weight * (self.major >= since) for since, weight, _ in options]
        return self.random.choices(options, weights)[0][2]()

    # Rows

    def dml(self) -> str:
        table = self._table()
        some = f"id % {self.random.randint(2, 5)} = {self.random.randint(0, 1)}"
        shift = self.random.randrange(1, 10**6)
        return self._choose(
            (0, 10, lambda: self._insert(table)),
            (0, 2, lambda: self._insert(table, " ON CONFLICT DO NOTHING")),
            (0, 2, lambda: self._insert(table, " ON CONFLICT (id) DO UPDATE SET id = t.id")),
            (0, 8, lambda: self._update(table, some)),
            (0, 2, lambda: f"UPDATE {table.name} SET id = (id + {shift}) % 1000000 WHERE {some}"),
            (0, 3, lambda: f"DELETE FROM {table.name} WHERE {some}"),
            (9.6, 1, lambda: f"SELECT pg_logical_emit_message({shift % 2 == 0}, 'p', '{shift}')"),
        )

    def _insert(self, table: Table, conflict: str = "") -> str:
        columns = [c for c in table.columns if not c.computed and self.random.random() < 0.9]
        names = ", ".join(["id", *(c.name for c in columns)])
        values = ", ".join(["g", *(self._value(c.type, large=True) for c in columns)])
        first = self.random.randrange(1, 8 if conflict else 10**6)
        rows = f"generate_series({first}, {first + self.random.choice([0, 0, 1, 2, 6])}) g"
        return f"INSERT INTO {table.name} AS t ({names}) SELECT {values} FROM {rows}{conflict}"

    def _update(self, table: Table, condition: str) -> str:
        columns = [c for c in table.columns if not c.computed]
        if not columns:
            return ""
        column = self.random.choice(columns)
        value = self._value(column.type, large=True)
        source = f"(SELECT {self.random.randrange(1000)} g) s"
        return f"UPDATE {table.name} SET {column.name} = {value} FROM {source} WHERE {condition}"

    # The schema

    def first_objects(self) -> Iterator[str]:
        for _ in range(2):
            yield self._create_schema()
        yield self._create_enum()
        yield self._create_composite()
        yield f"CREATE DOMAIN {self._schema()}.{self._new('d')}_v0 AS int"
        for _ in range(5):
            yield self._create_table()
        if self.major >= 10:
            yield self._create_partitioned()

    def ddl(self) -> str:
        return self._choose(
            (0, 30, self._alter_table),
            (0, 3, self._create_table),
            (0, 1, lambda: f"DROP TABLE {self._table().name} CASCADE"),
            (0, 3, lambda: f"TRUNCATE {self._table().name}"),
            (0, 1, self._create_table_as),
            (0, 1, self._create_schema),
            (0, 1, self._create_enum),
            (12, 2, self._add_label),
            (0, 2, self._cluster_table),
            (0, 1, self._use_temporary_table),
            (10, 1, self._create_partitioned),
            (10, 2, self._move_partition),
        )

    def _create_schema(self) -> str:
        return f"CREATE SCHEMA {self._new('s')}_v0"

    def _create_enum(self) -> str:
        labels = ", ".join(f"'{self._new('l')}_v0'" for _ in range(2))
        return f"CREATE TYPE {self._schema()}.{self._new('e')}_v0 AS ENUM ({labels})"

    def _create_composite(self) -> str:
        return f"CREATE TYPE {self._schema()}.{self._new('c')}_v0 AS (n int, s text)"

    def _add_label(self) -> str:
        return f"ALTER TYPE {self._user_type('e')} ADD VALUE '{self._new('l')}_v0'"

    def _new_table(self) -> str:
        return f"{self._schema()}.{self._new('t')}"

    def _columns(self) -> str:
        columns = (f"{self._new('a')} {self._type()}" for _ in range(self.random.randint(1, 4)))
        return ", ".join(columns)

    def _create_table(self) -> str:
        return f"CREATE TABLE {self._new_table()} (id int PRIMARY KEY, {self._columns()})"

    def _create_table_as(self) -> str:
        name = self._new_table()
        create = f"CREATE TABLE {name} AS SELECT * FROM {self._table().name}"
        return f"{create}; ALTER TABLE {name} ADD PRIMARY KEY (id)"

    def _create_partitioned(self) -> str:
        name = self._new_table()
        parent = f"CREATE TABLE {name} (id int, {self._columns()}) PARTITION BY RANGE (id)"
        leaves = (
            f"CREATE TABLE {self._new_table()} PARTITION OF {name} (PRIMARY KEY (id))"
            f" FOR VALUES FROM ({low}) TO ({low + 500000})"
            for low in (0, 500000)
        )
        return "; ".join([parent, *leaves])

    def _move_partition(self) -> str:
        leaf = self._table("relkind = 'r' AND relispartition")
        query = "SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = %s"
        parent = self._pick(query, leaf.oid)
        detach = f"ALTER TABLE {parent} DETACH PARTITION {leaf.name}"
        low = self.random.choice([0, 500000])
        bounds = f"FOR VALUES FROM ({low}) TO ({low + 500000})"
        attach = f"ALTER TABLE {parent} ATTACH PARTITION {leaf.name} {bounds}"
        return parent and self.random.choice([detach, f"{detach}; {attach}"])

    def _cluster_table(self) -> str:
        table = self._table("relkind = 'r'")
        query = "SELECT relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid"
        index = self._pick(f"{query} WHERE indrelid = %s", table.oid)
        return index and f"CLUSTER {table.name} USING {index}"

    def _use_temporary_table(self) -> str:
        name = self._new("scratch")
        return f"CREATE TEMP TABLE {name} AS SELECT 'x'::text; DROP TABLE {name}"

    def _alter_table(self) -> str:
        table = self._table()
        column = self.random.choice([*table.columns] or [Column("absent", "text", False)]).name
        new, new_type = self._new("a"), self._type()
        identity = self.random.choices(self.identities, [6, 4, 1])[0]
        converted = self._value_at(new_type, "id")
        action = self._choose(
            (0, 4, lambda: f"ADD {new} {new_type}"),
            (0, 4, lambda: f"ADD {new} {new_type} DEFAULT {self._value_at(new_type, '5')}"),
            (0, 1, lambda: f"ADD {new} serial"),
            (10, 1, lambda: f"ADD {new} int GENERATED BY DEFAULT AS IDENTITY"),
            (12, 1, lambda: f"ADD {new} int GENERATED ALWAYS AS (id * 2) STORED"),
            (0, 6, lambda: f"DROP {column}"),
            (0, 3, lambda: f"RENAME {column} TO {new}"),
            (0, 2, lambda: f"ALTER {column} TYPE text"),
            (0, 3, lambda: f"ALTER {column} TYPE {new_type} USING {converted}"),
            (0, 1, lambda: f"ALTER {column} SET STORAGE EXTERNAL"),
            (0, 2, lambda: f"RENAME TO {self._new('t')}"),
            (0, 2, lambda: f"SET SCHEMA {self._schema()}"),
            (0, 4, lambda: f"REPLICA IDENTITY {identity}"),
            (0, 1, lambda: self._identity_by_index(table)),
            (0, 1, lambda: f"SET UNLOGGED; ALTER TABLE {table.name} SET LOGGED"),
        )
        return f"ALTER TABLE {table.name} {action}"

    def _identity_by_index(self, table: Table) -> str:
        index = self._new("i")
        unique = f"ADD CONSTRAINT {index} UNIQUE (id)"
        return f"{unique}; ALTER TABLE {table.name} REPLICA IDENTITY USING INDEX {index}"

    def maintenance(self) -> str:
        """What cannot run inside a transaction."""
        catalog, index = self.random.choice(list(CATALOGS.items()))
        return self._choose(
            (0, 3, lambda: f"VACUUM FULL {self._table().name}"),
            (0, 2, lambda: f"VACUUM FULL {catalog}"),
            (0, 1, lambda: f"CLUSTER {catalog} USING {index}"),
            (0, 2, lambda: f"VACUUM {catalog}"),
            (0, 1, lambda: f"VACUUM ANALYZE {self._table().name}"),
            (0, 2, self._add_label),
            (0, 2, lambda: "CHECKPOINT"),
            (12, 1, lambda: f"REINDEX TABLE CONCURRENTLY {self._table().name}"),
        )

    def rename(self) -> tuple[str, str]:
        """The name of a schema, type or label, and a statement that renames it to {new}."""
        kind = self.random.choice(["schema", "type", "label"][: 3 if self.major >= 10 else 2])
        if kind == "schema":
            schema = self._schema()
            return schema, f"ALTER SCHEMA {schema} RENAME TO {{new}}"
        name = self._user_type("ecd" if kind == "type" else "e")
        if kind == "type":
            return name.split(".")[1], f"ALTER TYPE {name} RENAME TO {{new}}"
        label = self._label(name)
        return label, f"ALTER TYPE {name} RENAME VALUE '{label}' TO '{{new}}'"


class IdentifiedStatements(Statements):
    """No target can follow the updates of a table under REPLICA IDENTITY NOTHING."""

    identities = ("FULL", "DEFAULT", "FULL")
