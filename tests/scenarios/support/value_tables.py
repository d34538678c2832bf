"""Tables of random values of a type and of its containers, and the text the server gives them."""

import json
import math

import psycopg2.extensions
import pytest

ROWS = 40
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 11))]
SETUP = """
CREATE FUNCTION accepted(literals text[], type text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE literal text;
BEGIN
    FOREACH literal IN ARRAY literals LOOP
        BEGIN
            EXECUTE format('SELECT %L::%s', literal, type);
            RETURN NEXT literal;
        EXCEPTION WHEN OTHERS THEN
        END;
    END LOOP;
END $$;
SET client_min_messages = error
"""


def quoted(literal):
    return '"' + literal.replace("\\", "\\\\").replace('"', '\\"') + '"'


def array_literal(rng, elements, delimiter):
    sizes = [rng.randint(1, 3) for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))]
    if not sizes:
        return "{}"
    if rng.random() < 0.1:
        sizes = [rng.randint(8, 17)]
    null_rate = rng.choice([0, 0.3])
    items = [
        "NULL" if rng.random() < null_rate else quoted(rng.choice(elements))
        for _ in range(math.prod(sizes))
    ]
    for size in reversed(sizes):
        groups = (items[i : i + size] for i in range(0, len(items), size))
        items = ["{" + delimiter.join(group) + "}" for group in groups]
    lows = [rng.choice([1, 0, -7, 2**30]) for _ in sizes]
    bounds = "".join(f"[{low}:{low + size - 1}]" for low, size in zip(lows, sizes, strict=True))
    return rng.choice(["", "", bounds + "="]) + items[0]


def composite_literal(rng, *fields):
    return "(" + ",".join(quoted(rng.choice(f)) if rng.random() < 0.8 else "" for f in fields) + ")"


def range_literal(rng, bounds):
    inner = composite_literal(rng, bounds, bounds)[1:-1]
    return rng.one_of("empty", *[rng.choice("[(") + inner + rng.choice("])")] * 9)


class ValueTables:
    """Fills a table for each type, and compares walcap's rows with the server's own text."""

    def __init__(self, db, rng):
        self.db = db
        self.rng = rng
        self.types = {}
        db.sql(SETUP)

    def literals(self, type_name, make):
        candidates = [make() for _ in range(ROWS)]
        rows = self.db.rows("SELECT accepted(%s, %s)", candidates, type_name)
        assert len(rows) >= ROWS / 5, f"{type_name} refuses most of {candidates}"
        return [literal for (literal,) in rows]

    def add(self, type_name, make):
        """Makes a table with the type, and arrays, a domain, a composite and ranges of it."""
        table = f"t{len(self.types)}"
        self.types[table] = type_name
        columns = {"value": (type_name, self.literals(type_name, make))}
        self.add_containers(table, columns)

        # The short text moves each value to every alignment.
        definitions = (f"before_{name} text, {name} {sql}" for name, (sql, _) in columns.items())
        self.db.sql(f"CREATE TABLE {table} (id int, {', '.join(definitions)})")
        rows = []
        for number in range(ROWS):
            row = [number]
            for _, literals in columns.values():
                row += [
                    "x" * self.rng.randrange(8),
                    [*literals, None][number % (len(literals) + 1)],
                ]
            rows.append(tuple(row))
        self.db.rows(f"INSERT INTO {table} VALUES {', '.join(['%s'] * ROWS)}", *rows)

    def add_containers(self, table, columns):
        db, rng = self.db, self.rng
        base, values = columns["value"]

        def column(name, type_name, make):
            columns[name] = (type_name, self.literals(type_name, make))
            return columns[name][1]

        [(delimiter, has_array)] = db.rows(
            "SELECT typdelim, typarray <> 0 FROM pg_type WHERE oid = %s::regtype", base
        )
        db.sql(f"CREATE DOMAIN {table}_domain AS {base}")
        columns["domain"] = (f"{table}_domain", values)
        if has_array:
            column("items", f"{base}[]", lambda: array_literal(rng, values, delimiter))

        inner, inner_values = columns.get("items", columns["domain"])
        db.sql(f"CREATE TYPE {table}_row AS (pad text, value {base}, other {inner})")
        short = sorted(inner_values, key=len)[: len(inner_values) // 2]
        rows = column(
            "composite", f"{table}_row", lambda: composite_literal(rng, ["", "ab"], values, short)
        )
        column("composites", f"{table}_row[]", lambda: array_literal(rng, rows, ","))

        try:
            db.sql(f"CREATE TYPE {table}_range AS RANGE (subtype = {base})")
        except psycopg2.errors.UndefinedObject:  # the type has no order
            return
        ranges = column("range", f"{table}_range", lambda: range_literal(rng, values))
        column("ranges", f"{table}_range[]", lambda: array_literal(rng, ranges, ","))
        if rng.major >= 14:
            column(
                "multirange",
                f"{table}_multirange",
                lambda: "{" + rng.several(lambda: rng.choice(ranges), most=3) + "}",
            )

    def check(self, output):
        captured = captured_text(output)
        assert set(captured) == set(self.types)
        for table, type_name in self.types.items():
            expected = server_text(self.db, table)
            for row, expected_row in zip(captured[table], expected, strict=True):
                assert row == expected_row, type_name


def server_text(db, table):
    """The table's rows by id, with each value as the server sent it."""
    with db.connect() as session:
        oids = tuple(oid for (oid,) in session.rows("SELECT oid FROM pg_type"))
        as_sent = psycopg2.extensions.new_type(oids, "as_sent", lambda text, _: text)
        with session.connection.cursor() as cursor:
            psycopg2.extensions.register_type(as_sent, cursor)
            cursor.execute(f"SELECT * FROM {table} ORDER BY id")
            names = [column.name for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]


def captured_text(output):
    """Each table's inserted rows, with numbers and booleans as PostgreSQL writes them."""
    tables = {}
    for line in output.stdout.split(b"\n")[:-1]:
        event = json.loads(line, parse_int=str, parse_float=str)
        if event["op"] == "insert":
            row = {k: "ft"[v] if isinstance(v, bool) else v for k, v in event["new"].items()}
            tables.setdefault(event["table"], []).append(row)
    return tables
