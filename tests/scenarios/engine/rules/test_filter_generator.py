"""--where with random conditions and work, against a publication and against SELECT."""

import itertools
import re
from random import Random

import pytest

from engines import on
from filtering import (
    BIG,
    COLUMNS,
    OWN_TYPES,
    PLAIN_TYPES,
    columns_sql,
    published,
    random_condition,
    random_value,
    transactions_of,
)
from lib import Walcap
from lib.runner import parse_events

pytestmark = [pytest.mark.since(15), pytest.mark.memory]

VALUED = [name for name in COLUMNS if name != "id"]
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 13))]


class Work:
    """Gives the same statements to each database. A table is named for its condition's column."""

    def __init__(self, seed, databases, *, toasts):
        self.random = Random(seed)
        self.databases = databases
        self.toasts = toasts
        self.ids = itertools.count(1)
        self.conditions = {f"by_{name}": name for name in COLUMNS}
        self.conditions |= {x: self.random.choice(VALUED) for x in ("whole", "parent", "keyless")}
        self.names = {table: {name: name for name in COLUMNS} for table in self.conditions}
        self.choose_conditions(self.conditions)

        for db, types in zip(databases, ({}, PLAIN_TYPES), strict=False):
            columns = columns_sql(types)
            keyed = (x for x in self.conditions if x not in ("whole", "keyless"))
            db.sql(
                OWN_TYPES,
                ";".join(f"CREATE TABLE {x} ({columns}, PRIMARY KEY (id))" for x in keyed),
                f"CREATE TABLE whole ({columns}, PRIMARY KEY (id)) PARTITION BY RANGE (id);"
                "CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (1000);"
                "CREATE TABLE high PARTITION OF whole DEFAULT;"
                "CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent);"
                f"CREATE TABLE keyless ({columns})",
            )
        self.sql(";".join(self.insert(x, VALUED[:-1]) for x in self.conditions for _ in range(2)))
        self.sql(";".join(f"ALTER TABLE {x} ADD added int DEFAULT 7" for x in self.conditions))

    def choose_conditions(self, firsts):
        self.conditions = {
            table: self.spelled(table, random_condition(self.random, first))
            for table, first in firsts.items()
        }

    def spelled(self, table, condition):
        return re.sub(r"\w+", lambda word: self.names[table].get(word[0], word[0]), condition)

    @property
    def flags(self):
        return [f"--where={table}: {condition}" for table, condition in self.conditions.items()]

    def sql(self, *statements):
        for db in self.databases:
            db.sql(*statements)

    def value(self, name):
        value = random_value(self.random, name)
        return value if self.toasts or value != BIG else "'b'"

    def insert(self, table, columns=VALUED):
        rows = (f"({next(self.ids)}, {', '.join(map(self.value, columns))})" for _ in range(3))
        into = "child" if table == "parent" and self.random.random() < 0.5 else table
        return f"INSERT INTO {into} VALUES {', '.join(rows)}"

    def statement(self, table):
        random, names = self.random, self.names[table]
        rows = f"id % 3 = {random.randrange(3)}"
        read = [x for x in VALUED if re.search(rf"\b{names[x]}\b", self.conditions[table])]
        changed = sorted({random.choice(VALUED), random.choice(read or VALUED)})
        settings = ", ".join(f"{names[x]} = {self.value(x)}" for x in changed)
        return random.choices(
            [
                self.insert(table),
                f"UPDATE {table} SET {settings} WHERE {rows}",
                f"UPDATE {table} SET id = id + 100000, {settings} WHERE {rows} AND id < 100000",
                f"DELETE FROM {table} WHERE id % 5 = {random.randrange(5)}",
                f"TRUNCATE {table}",
            ],
            [20, 50, 15, 15, 1],
        )[0]

    def change_rows(self, count):
        for _ in range(count):
            tables = self.random.choices(list(self.conditions), k=self.random.choice([1, 1, 4]))
            self.sql(";".join(map(self.statement, tables)))

    def change_schema(self):
        table, rewritten = self.random.sample([x for x in self.conditions if "by_" in x][1:], 2)
        old, new = table[3:].rstrip("_"), f"{table}_"
        names = self.names[new] = self.names.pop(table)
        self.sql(f"ALTER TABLE {table} RENAME {names[old]} TO {names[old]}_")
        self.sql(f"ALTER TABLE {table} RENAME TO {new}")
        self.conditions[new] = re.sub(
            rf"\b{names[old]}\b", f"{names[old]}_", self.conditions.pop(table)
        )
        names[old] += "_"
        self.sql(f"ALTER TABLE {rewritten} ADD x{next(self.ids)} float DEFAULT random()")
        self.sql("VACUUM FULL whole, parent", "CHECKPOINT")


def wanted_ids(db, work):
    queries = (f"SELECT id FROM {table} WHERE {x}" for table, x in work.conditions.items())
    return sorted(db.rows(" UNION ALL ".join(queries).replace("%", "%%")))


def comparable(transactions):
    """Each row's changes keep their order, but a statement meets the twin's rows in another."""

    def row_of(change):
        _, table, old, new = change
        return table, (old or new or 0) % 100000

    # To a file, a table without a key has no old row.
    return [
        sorted(
            ((op, x, None if x == "keyless" else old, new) for op, x, old, new in each), key=row_of
        )
        for each in transactions
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_file_has_the_changes_of_a_publication(walcap, db, cluster, seed):
    twin = cluster.create_database()
    work = Work(seed, [db, twin], toasts=False)
    filters = work.conditions | dict.fromkeys(("low", "high"), work.conditions["whole"])
    del filters["whole"]
    twin.sql(
        ";".join(f"ALTER TABLE {table} REPLICA IDENTITY FULL" for table in [*filters, "child"]),
        "CREATE PUBLICATION p FOR TABLE "
        + ", ".join(f"{table} WHERE ({condition})" for table, condition in filters.items()),
        "SELECT pg_create_logical_replication_slot('twin', 'pgoutput')",
    )
    first_flags, path = work.flags, walcap.directory / "out"
    copy = walcap.call("fetch", *first_flags)
    assert sorted((row["id"],) for _, _, row in copy.rows) == wanted_ids(db, work)
    Walcap(walcap.directory, db, node=2).init("--catalog", "catalog")
    walcap.drain("--output", path, *first_flags)

    for _ in range(3):
        running = walcap.start("--output", path)
        work.change_rows(60)
        work.change_schema()
        work.change_rows(20)
        running.kill()
    walcap.drain("--output", path)
    events = parse_events(path.read_bytes())
    assert comparable(transactions_of(events)) == comparable(published(twin, "twin", "p"))
    assert not any("old" in event for event in events)
    assert all(list(event["key"]) == ["id"] for event in events if "key" in event)

    offline = ("decode", "--catalog", "catalog", "--wal-dir", cluster.wal_dir, *first_flags)
    assert walcap.call(*offline).events == events


@on("postgresql")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_target_has_the_rows_of_a_select(walcap, db, target, seed):
    work = Work(-seed, [db], toasts=True)
    to_target = ("--target", target.uri)

    def require_equal():
        # Under --copy-schema tables, a child is a table apart.
        for table, condition in (work.conditions | {"child": work.conditions["parent"]}).items():
            query = f"SELECT t::text FROM {'ONLY ' * (table == 'parent')}{table} t"
            assert sorted(target.rows(query)) == sorted(db.rows(f"{query} WHERE {condition}")), (
                condition
            )

    walcap.drain(*to_target, "--snapshot", "--copy-schema", "tables", *work.flags)
    require_equal()
    for _ in range(2):
        running = walcap.start(*to_target)
        work.change_rows(60)
        work.change_schema()
        running.kill()
    walcap.drain(*to_target)
    require_equal()
    walcap.call("verify", *to_target)

    work.change_rows(10)
    work.choose_conditions({table: work.random.choice(VALUED) for table in work.conditions})
    walcap.drain(*to_target, *work.flags)
    work.change_rows(30)
    walcap.drain(*to_target)
    require_equal()
