"""Statements with so few names that they are freed, exchanged and taken again all the time.

Tables are t1 to t7, partitioned ones p1 to p3, and enums e1 to e3. The tables x1 to x3 never take
another letter or join a family, so a pattern can leave them out.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .statements import Statements

NAMES = {"t": "1234567", "p": "123", "x": "123", "e": "123"}
COLUMNS = "abcd"
LABELS = "12345"
TYPES = ("int", "bigint", "text", "varchar(9)", "numeric(5, 1)")
IDS = 100
TABLES = """
    SELECT relname, pg_get_expr(relpartbound, 0),
        (SELECT min(inhparent::regclass::text) FROM pg_inherits WHERE inhrelid = c.oid),
        EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary),
        (SELECT min(confrelid::regclass::text) FROM pg_constraint
         WHERE conrelid = c.oid AND contype = 'f'),
        (SELECT json_object_agg(attname, atttypid::regtype ORDER BY attname) FROM pg_attribute
         WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attname <> 'id')
    FROM pg_class c WHERE oid >= 16384 AND relkind IN ('r', 'p') AND relname ~ '^.\\d$'
    ORDER BY 1"""
ENUMS = """
    SELECT enumtypid::regtype::text, array_agg(enumlabel::text ORDER BY enumsortorder)
    FROM pg_enum GROUP BY 1 ORDER BY 1"""


@dataclass
class Relation:
    """Its key is id, if it has one. Its column ref may be a foreign key. Neither is altered."""

    name: str
    bound: str | None
    parent: str | None
    has_key: bool
    referenced: str | None
    columns: dict[str, str] | None

    @property
    def types(self) -> dict[str, str]:
        return {name: kind for name, kind in (self.columns or {}).items() if name != "ref"}

    @property
    def ids(self) -> range:
        edges = [int(edge) for edge in re.findall(r"\((\d+)\)", self.bound or "")]
        return range(*edges) if edges else range(IDS)


class NothingFitsError(Exception):
    pass


def exchange(template: str, one: str, other: str, spare: str) -> str:
    """Three renames by template, which has a {} for the old name and one for the new."""
    return "; ".join(
        template.format(*pair) for pair in ((one, spare), (other, one), (spare, other))
    )


class CrowdedStatements(Statements):
    versions_names = False
    tables: list[Relation]
    enums: dict[str, list[str]]

    # What there is

    def _make(self, *options: tuple[int, Callable[[], str]]) -> str:
        """Options are a weight and what makes the statement."""
        self.tables = [Relation(*row) for row in self.session.rows(TABLES)]
        self.enums = dict(self.session.rows(ENUMS))
        try:
            return self._choose(*((0, weight, make) for weight, make in options))
        except NothingFitsError:
            return ""

    def _any(self, names: list[str]) -> str:
        if not names:
            raise NothingFitsError
        return self.random.choice(names)

    def _relation(self, fits: Callable[[Relation], object] = bool, of: str = "tpx") -> Relation:
        found = {t.name: t for t in self.tables if t.name[0] in of and fits(t)}
        return found[self._any(list(found))]

    def _root(self, of: str = "tpx") -> Relation:
        return self._relation(lambda table: not table.parent, of)

    def _free(self, letter: str) -> str:
        taken = [*(table.name for table in self.tables), *self.enums]
        return self._any([letter + n for n in NAMES[letter] if letter + n not in taken])

    def _free_column(self, table: Relation) -> str:
        return self._any([name for name in COLUMNS if name not in table.types])

    def _type(self) -> str:
        return self._any([*TYPES, *self.enums, *self.enums])

    def _expression(self, kind: str, integer: str) -> str:
        """It differs from row to row, and from one call to the next."""
        mixed = f"({integer} + {self.random.randrange(500)})"
        if labels := self.enums.get(kind):
            return f"(ARRAY{labels})[1 + {mixed} % {len(labels)}]::{kind}"
        return f"{mixed}::{kind}"

    def _reference(self, table: Relation, integer: str) -> str:
        if not table.referenced:
            return integer
        only = "ONLY" * (table.referenced[0] != "p")
        near = f"abs(r.id - {integer}), r.id"
        return f"(SELECT r.id FROM {only} {table.referenced} r ORDER BY {near} LIMIT 1)"

    def _bounds(self) -> tuple[int, int]:
        width = self.random.choice([25, 25, 25, 50])
        low = self.random.randrange(0, IDS, width)
        return low, low + width

    # Rows

    def dml(self) -> str:
        some = f"id % {self.random.randint(2, 7)} = {self.random.randint(0, 1)}"
        shift = self.random.randrange(1, IDS)

        def name() -> str:
            return self._relation().name

        return self._make(
            (10, lambda: self._fill(self._relation(of="tx"))),
            (3, lambda: self._fill(self._relation(lambda t: t.referenced, "tx"), referenced=True)),
            (6, lambda: self._change(self._relation(), some)),
            (2, lambda: f"UPDATE {name()} SET id = (id + {shift}) % {IDS} WHERE {some}"),
            (3, lambda: f"DELETE FROM {name()} WHERE {some}"),
        )

    def _fill(self, table: Relation, *, referenced: bool = False) -> str:
        """With `referenced`, the table that it refers to gets rows first."""
        values = {name: self._expression(kind, "g") for name, kind in table.types.items()}
        values = {name: value for name, value in values.items() if self.random.random() < 0.95}
        if "ref" in (table.columns or {}):
            values["ref"] = self._reference(table, "g")
        ids = self.random.sample(table.ids, self.random.randint(1, 6))
        insert = (
            f"INSERT INTO {table.name} ({', '.join(['id', *values])})"
            f" SELECT {', '.join(['g', *values.values()])} FROM unnest(ARRAY{ids}) g"
            " ON CONFLICT DO NOTHING"
        )
        if not referenced:
            return insert
        return f"{self._fill(self._relation(lambda t: t.name == table.referenced))}; {insert}"

    def _change(self, table: Relation, condition: str) -> str:
        column = self._any(list(table.columns or {}))
        if column == "ref":
            value = self._reference(table, str(self.random.randrange(IDS)))
        else:
            value = self._expression(table.types[column], "id")
        return f"UPDATE {table.name} SET {column} = {value} WHERE {condition}"

    # The schema

    def first_objects(self) -> Iterator[str]:
        """t2 refers to t1, and t3 to t2 or to itself. p1 has the partitions t4 and t5."""

        def reference(table: str) -> str:
            action = self.random.choice(["CASCADE", "CASCADE", "SET NULL", "NO ACTION"])
            return f"ref int REFERENCES {table} ON DELETE {action} ON UPDATE {action}"

        def create(name: str, *more: str) -> str:
            return self._make((1, lambda: self._create(name, *more)))

        yield "CREATE TYPE e1 AS ENUM ('1', '2', '3')"
        yield create("t1", "d e1")
        yield create("t2", reference("t1"))
        yield create("t3", reference(self.random.choice(["t2", "t2", "t3"])))
        yield create("p1", self.random.choice(["d e1", reference("t1")]))
        yield "CREATE TABLE t4 PARTITION OF p1 FOR VALUES FROM (0) TO (25)"
        yield "CREATE TABLE t5 PARTITION OF p1 FOR VALUES FROM (25) TO (50)"
        yield create("x1", "d e1")
        yield self._make((1, self._create_child), (1, lambda: self._create_keyless("t6")))

    def ddl(self) -> str:
        return self._make(
            (24, self._alter_columns),
            (2, lambda: self._create(self._free(self.random.choice("ttpx")))),
            (1, lambda: self._create_keyless(self._free("t"))),
            (3, self._drop),
            (2, self._make_again),
            (2, self._rebuild),
            (4, self._rename_table),
            (4, self._exchange_tables),
            (1, lambda: f"TRUNCATE {self._relation().name} CASCADE"),
            (3, self._create_partition),
            (3, self._attach_copy),
            (3, self._attach),
            (2, self._attach_to_new_parent),
            (3, self._detach),
            (2, self._create_child),
            (2, self._change_inheritance),
            (9, self._alter_enum),
        )

    def _create(self, name: str, *more: str) -> str:
        names = self.random.sample(COLUMNS[:3], 2)
        columns = ", ".join(["id int PRIMARY KEY", *(f"{n} {self._type()}" for n in names), *more])
        return f"CREATE TABLE {name} ({columns})" + " PARTITION BY RANGE (id)" * (name[0] == "p")

    def _create_keyless(self, name: str) -> str:
        create = self._create(name).replace(" PRIMARY KEY", "")
        return f"{create}; ALTER TABLE {name} REPLICA IDENTITY FULL"

    def _create_like(self, name: str, model: Relation) -> str:
        create = f"CREATE TABLE {name} (LIKE {model.name} INCLUDING ALL)"
        if name[0] == "p":
            return f"{create} PARTITION BY RANGE (id)"
        return create + f"; ALTER TABLE {name} REPLICA IDENTITY FULL" * (not model.has_key)

    def _drop(self) -> str:
        return f"DROP TABLE {self._relation().name} CASCADE"

    def _make_again(self) -> str:
        name = self._relation(of="tx").name
        rows = f"INSERT INTO {name} (id) VALUES ({self.random.randrange(IDS)})"
        return f"DROP TABLE {name} CASCADE; {self._create(name)}; {rows}"

    def _rebuild(self) -> str:
        """As an online schema change does."""
        table = self._root("tx")
        spare = f"{table.name[0]}0"
        return (
            f"{self._create_like(spare, table)};"
            f" INSERT INTO {spare} SELECT * FROM ONLY {table.name} WHERE id % 5 > 0;"
            f" DROP TABLE {table.name} CASCADE; ALTER TABLE {spare} RENAME TO {table.name}"
        )

    def _rename_table(self) -> str:
        name = self._relation().name
        return f"ALTER TABLE {name} RENAME TO {self._free(name[0])}"

    def _exchange_tables(self) -> str:
        one = self._relation().name
        other = self._relation(lambda table: table.name != one, one[0]).name
        return exchange("ALTER TABLE {} RENAME TO {}", one, other, f"{one[0]}0")

    def _create_partition(self) -> str:
        parent, name = self._relation(of="p"), self._free(self.random.choice("tttp"))
        low, high = self._bounds()
        create = f"CREATE TABLE {name} PARTITION OF {parent.name}"
        create += f" FOR VALUES FROM ({low}) TO ({high})"
        if name[0] == "p":
            return f"{create} PARTITION BY RANGE (id)"
        return create + f"; ALTER TABLE {name} REPLICA IDENTITY FULL" * (not parent.has_key)

    def _attachment(self, parent: str, child: str) -> str:
        low, high = self._bounds()
        return (
            f"DELETE FROM {child} WHERE id < {low} OR id >= {high};"
            f" ALTER TABLE {parent} ATTACH PARTITION {child} FOR VALUES FROM ({low}) TO ({high})"
        )

    def _attach(self) -> str:
        parent = self._relation(of="p")
        child = self._relation(
            lambda t: not t.parent and t is not parent and t.columns == parent.columns, "tp"
        )
        return self._attachment(parent.name, child.name)

    def _attach_copy(self) -> str:
        parent, name = self._relation(of="p"), self._free("t")
        rows = self._fill(Relation(name, None, None, True, parent.referenced, parent.columns))
        return f"{self._create_like(name, parent)}; {rows}; {self._attachment(parent.name, name)}"

    def _attach_to_new_parent(self) -> str:
        child, name = self._root("tp"), self._free("p")
        return f"{self._create_like(name, child)}; {self._attachment(name, child.name)}"

    def _detach(self) -> str:
        child = self._relation(lambda table: table.bound)
        return f"ALTER TABLE {child.parent} DETACH PARTITION {child.name}"

    def _create_child(self) -> str:
        parent = self._relation(lambda table: not table.bound, "t")
        return f"CREATE TABLE {self._free('t')} (PRIMARY KEY (id)) INHERITS ({parent.name})"

    def _change_inheritance(self) -> str:
        child = self._relation(lambda table: not table.bound, "t")
        if child.parent:
            return f"ALTER TABLE {child.name} NO INHERIT {child.parent}"
        has = (child.columns or {}).items()
        parent = self._relation(lambda t: t is not child and (t.columns or {}).items() <= has, "t")
        return f"ALTER TABLE {child.name} INHERIT {parent.name}"

    def _alter_columns(self) -> str:
        table = self._root() if self.random.random() < 0.8 else self._relation()
        alter, kind = f"ALTER TABLE {table.name}", self._type()
        value = self._expression(kind, "id")
        constant = f"'{self._any(self.enums.get(kind) or list(LABELS))}'"
        not_null = self.random.choice(["", "", " NOT NULL"])

        def old(other_than: str = "") -> str:
            return self._any([name for name in table.types if name != other_than])

        def new() -> str:
            return self._free_column(table)

        def retype(using: str) -> str:
            column = old()
            return f"{alter} ALTER {column} DROP DEFAULT, ALTER {column} TYPE {kind}{using}"

        def replace() -> str:
            was, now = old(), new()
            fill = f"UPDATE {table.name} SET {now} = {value}"
            swap = f"{alter} DROP {was}; {alter} RENAME {now} TO {was}"
            return f"{alter} ADD {now} {kind}; {fill}; {swap}"

        return self._choose(
            (0, 2, lambda: f"{alter} ADD {new()} {kind}"),
            (0, 4, lambda: f"{alter} ADD {new()} {kind}{not_null} DEFAULT {constant}"),
            (0, 3, lambda: f"{alter} DROP {old()}"),
            (0, 3, lambda: f"{alter} RENAME {old()} TO {new()}"),
            (0, 3, lambda: exchange(alter + " RENAME {} TO {}", (one := old()), old(one), "z")),
            (0, 2, lambda: retype("")),
            (0, 4, lambda: retype(f" USING {value}")),
            (0, 3, replace),
            (0, 2, lambda: f"{alter} ALTER {old()} {self._any(['SET', 'DROP'])} NOT NULL"),
        )

    def _alter_enum(self) -> str:
        if not self.enums or self.random.random() < 0.12:
            return f"CREATE TYPE {self._free('e')} AS ENUM ('1', '2')"
        name = self._any(list(self.enums))
        alter = f"ALTER TYPE {name}"
        one, other = self.random.sample(self.enums[name], 2)
        relabel = alter + " RENAME VALUE '{}' TO '{}'"

        def new() -> str:
            return self._any([label for label in LABELS if label not in self.enums[name]])

        def second() -> str:
            return self._any([enum for enum in self.enums if enum != name])

        return self._choose(
            (0, 3, lambda: f"{alter} ADD VALUE '{new()}' BEFORE '{one}'"),
            (0, 3, lambda: relabel.format(one, new())),
            (0, 5, lambda: exchange(relabel, one, other, "0")),
            (0, 2, lambda: f"{alter} RENAME TO {self._free('e')}"),
            (0, 2, lambda: exchange("ALTER TYPE {} RENAME TO {}", name, second(), "e0")),
            (0, 1, lambda: f"DROP TYPE {name} CASCADE"),
        )

    def maintenance(self) -> str:
        return self._make(
            (3, lambda: f"VACUUM FULL {self._relation().name}"),
            (1, lambda: f"VACUUM ANALYZE {self._relation().name}"),
        )
