"""Random conditions and rows for the tests of --where, and what a publication makes of them."""

import re
import struct

from lib.runner import ROW_OPS

EQUAL = ("=", "<>", "!=")
ORDERED = (*EQUAL, "<", "<=", ">", ">=")
UUID = "'{}0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1{}'"
BIG = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 150) g)"


def quoted(*texts):
    return [f"'{text}'" for text in texts]


ODD = quoted("NaN", "Infinity", "-Infinity")
ENDS = quoted("infinity", "-infinity")
TEXTS = quoted("", "a", "a ", "A", "it''s", "é", "a\\b", "a # b; c")

# For each column: its type, its operators, the literals that rows have, and further ones.
COLUMNS = {
    "id": ("int NOT NULL", ORDERED, [], ["5", "20", "'33'", "40.5", "1000", "1020"]),
    "small": ("smallint", ORDERED, ["-32768", "0", "7", "'32767'"], ["-0", "6.5", "99999"]),
    "large": ("bigint", ORDERED, ["9007199254740993", "9007199254740992", "-10", "-9"], ["+9"]),
    "exact": ("numeric", ORDERED, ["1.10", "1.1", "-0.001", "0", "10", "9.99", *ODD], [".5", "1."]),
    "double": ("float8", ORDERED, ["0.1", "'-0'", "0", "'1e300'", "'5e-324'", "-2", *ODD], ["0.3"]),
    "flag": ("boolean", ORDERED, ["true", "FALSE"], []),
    "words": ("text", EQUAL, TEXTS, []),
    "short": ("varchar(9)", EQUAL, TEXTS, ["'longer than nine'"]),
    "padded": ("char(9)", EQUAL, TEXTS, ["'a            '", "' a'"]),
    "tag": ("uuid", ORDERED, [UUID.format(a, b) for a in "9a" for b in "0f"], []),
    "day": (
        "date",
        ORDERED,
        [*quoted("2024-02-29", "0001-01-01", "0001-12-31 BC", "4714-11-24 BC"), *ENDS],
        quoted("5874897-12-31", "0005-02-29 BC", "10000-01-01"),
    ),
    "clock": (
        "time",
        ORDERED,
        quoted("00:00", "12:30:00.5", "12:30:00.499999", "24:00:00"),
        quoted("12:30:00.500000"),
    ),
    "stamp": (
        "timestamp(3)",
        ORDERED,
        [*quoted("2024-01-01", "2023-12-31 23:59:59.999", "0044-03-15 12:00:00.5 BC"), *ENDS],
        quoted("2023-12-31T24:00", "2023-12-31 23:59:59.9994", "294276-12-31 23:59:59"),
    ),
    "moment": (
        "timestamptz",
        ORDERED,
        [*quoted("2024-01-01 00:00+00", "2024-01-01 05:00+05:30", "0044-03-15 12:00Z BC"), *ENDS],
        quoted("2023-12-31T19:00:00-05", "2023-12-31 23:30:01+00:00:01"),
    ),
    "amount": ("amount", ORDERED, ["1", "2.5", "-3"], ["2.50", "2.501"]),
    "mood": ("mood", EQUAL, quoted("sad", "glad"), []),
    "body": ("text", EQUAL, ["'a'", "''"], []),
    "document": ("jsonb", (), ["'null'", "'{}'"], []),
    "added": ("int", ORDERED, ["6", "7", "8"], []),
}

# A publication's filter takes no type of the user's, nor IN of a varchar, so the twin has others.
OWN_TYPES = "CREATE DOMAIN amount AS numeric(6, 2); CREATE TYPE mood AS ENUM ('sad', 'glad')"
PLAIN_TYPES = {"amount": "numeric(6, 2)", "mood": "text", "varchar(9)": "text"}


def columns_sql(types):
    listed = ((name, kind) for name, (kind, *_) in COLUMNS.items() if name != "added")
    return ", ".join(f"{name} {types.get(kind, kind)}" for name, kind in listed)


def random_value(random, name):
    if name == "body" and random.random() < 0.3:
        return BIG
    return random.choice([*COLUMNS[name][2], "NULL"])


def random_test(random, name):
    _, operators, stored, further = COLUMNS[name]
    literals = stored + further
    form = random.randrange(8) if operators else 0
    negation = random.choice(["", "NOT "])
    if form == 0:
        return f"{name} IS {negation}NULL"
    if form < 3:
        return f"{name} {negation}IN ({', '.join(random.choices(literals, k=3))})"
    if form == 3:
        return f"{random.choice(literals)} {random.choice(operators)} {name}"
    if form == 4 and name == "flag":
        return name
    return f"{name} {random.choice(operators)} {random.choice(literals)}"


def random_condition(random, first, depth=2):
    """It names that column, and most often others."""
    if depth == 0 or random.random() < 0.4:
        return random_test(random, first)
    left = random_condition(random, first, depth - 1)
    right = random_condition(random, random.choice(list(COLUMNS)), depth - 1)
    form = random.choice(["{} AND {}", "{} or {}", "NOT ({} AND {})", "({}) OR NOT {}"])
    return form.format(left, right)


def row_in(message, at):
    """The first value of pgoutput's row there, and where the row ends."""
    (count,), values = struct.unpack_from(">H", message, at + 1), []
    at += 3
    for _ in range(count):
        size = 4 + struct.unpack_from(">I", message, at + 1)[0] if message[at] == ord("t") else 0
        values.append(message[at + 5 : at + 1 + size])
        at += 1 + size
    return int(values[0]), at


def published(db, slot, publication):
    """The transactions that pgoutput sends, as lists of op, table, old id and new id."""
    transactions, names = [], {}
    query = (
        "SELECT data FROM pg_logical_slot_get_binary_changes(%s, NULL, NULL, 'proto_version', '1',"
        " 'publication_names', %s)"
    )
    for message in (bytes(data) for (data,) in db.rows(query, slot, publication)):
        kind, oid = chr(message[0]), message[1:5]
        if kind == "B":
            transactions.append([])
        elif kind == "R":
            names[oid] = message[5:].split(b"\0")[1].decode()
        elif kind == "T":
            oids = re.findall(b"....", message[6:], re.DOTALL)
            transactions[-1] += [("truncate", names[oid], None, None) for oid in oids]
        elif kind in "IUD":
            first, end = row_in(message, 5)
            second = row_in(message, end)[0] if kind == "U" else None
            op = {"I": "insert", "U": "update", "D": "delete"}[kind]
            ids = (None, first) if kind == "I" else (first, second)
            transactions[-1].append((op, names[oid], *ids))
    return transactions


def transactions_of(events):
    """The same of json's events, without the transactions that have DDL."""
    transactions, has_ddl = [], False
    for event in events:
        if event["op"] == "begin":
            transactions.append([])
            has_ddl = False
        has_ddl |= event["op"] == "schema" or "reload" in event
        if event["op"] in ROW_OPS:
            ids = (event.get(row, {}).get("id") for row in ("key", "new"))
            transactions[-1].append((event["op"], event["table"], *ids))
        if event["op"] == "commit" and has_ddl:
            transactions.pop()
    return transactions
