"""Compares what SELECT gives on a MySQL source with a target's rows, or with a file's events."""

import datetime
import json
import struct
from collections import Counter
from contextlib import suppress
from decimal import Decimal

COLUMNS_SQL = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass"


def as_span(value):
    if isinstance(value, datetime.timedelta):
        return value
    hours, minutes, seconds = value.lstrip("-").split(":")
    span = datetime.timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
    return -span if value[0] == "-" else span


def as_moment(value):
    moment = datetime.datetime.fromisoformat(str(value))
    return moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta())


def as_bytes(value):
    return bytes.fromhex(value[2:]) if isinstance(value, str) else bytes(value)


def plain(kind, value):
    """One Python value for whatever a driver or json gives for a value of that MySQL type."""
    if value is None:
        return None
    if kind.endswith("int") or kind in ("decimal", "year"):
        return Decimal(str(value))
    if kind in ("float", "double"):
        size = "f" if kind == "float" else "d"
        return struct.unpack(size, struct.pack(size, float(value)))[0]
    if kind == "bit":
        return int(value, 2) if isinstance(value, str) else int.from_bytes(value, "big")
    if kind in ("date", "datetime", "timestamp"):
        return as_moment(value)
    if kind == "time":
        return as_span(value)
    return as_bytes(value) if kind.endswith(("binary", "blob")) else value


def listed(columns, quote):
    """MySQL would print a FLOAT with six digits."""
    return ", ".join(
        f"{quote}{name}{quote}" + " * 1e0" * (quote == "`" and kind in ("float", "double"))
        for name, kind in columns.items()
    )


def replay(path):
    """The tables, as lists of rows, that a reader has after the file's whole transactions."""
    tables, waiting = {}, []
    for line in path.read_bytes().splitlines():
        event = {"op": "begin"}
        with suppress(ValueError):
            event = json.loads(line, parse_float=Decimal)
        if event["op"] == "commit":
            for each in waiting:
                (take_schema if each["op"] == "schema" else take_row)(tables, each)
        waiting = [] if event["op"] in ("begin", "commit") else [*waiting, event]
    return tables


def take_row(tables, event):
    rows = tables[event["table"]]
    if event["op"] == "truncate":
        rows.clear()
    if "old" in event:
        rows.remove(event["old"])
    if "new" in event:
        rows.append(event["new"])


def take_schema(tables, event):
    before, after = event["before"], event["after"]
    rows = tables.pop((before or after)["table"], None)
    if after and (rows is not None or not before):
        tables[after["table"]] = rows or []
    if not (rows and event.get("partial") and after):
        return
    old, new = ((side["columns"] or [None])[0] for side in (before, after))
    for row in rows:
        names = {name.lower(): name for name in row}
        if event.get("loose") and ((old or new)["name"].lower() in names) != bool(old):
            continue
        value = row.pop(names[old["name"].lower()]) if old else new and new.get("missing")
        if new:
            row[new["name"]] = value


def spelled(name, names):
    """The one of those names that stands for the source's, maybe shortened or in another case."""
    exact = [x for x in names if x in (name, shortened(name))]
    (found,) = exact or [x for x in names if stem(x) == stem(name)]
    return found


def shortened(name):
    """With its CRC-32C, which alone tells apart long names that differ only at their ends."""
    crc = 0xFFFFFFFF
    for byte in name.encode():
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return f"{name.encode()[:54].decode(errors='ignore')}_{crc ^ 0xFFFFFFFF:08x}"


def stem(name):
    return name.lower().encode()[:52]


def assert_same(db, destination, tables=None):
    """destination is a Target, or the path of a file. It must have no other tables or columns."""
    shapes = {}
    with db.connect() as session:
        for table, name, kind in session.rows(
            "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE"
            " table_schema = DATABASE() AND table_name NOT LIKE 'bus_push%'"
            " ORDER BY ordinal_position"
        ):
            if tables is None or table in tables:
                shapes.setdefault(table, {})[name] = kind
        wanted = {
            table: session.rows(f"SELECT {listed(columns, '`')} FROM `{table}`")
            for table, columns in shapes.items()
        }
    replayed = None if hasattr(destination, "uri") else replay(destination)
    present = destination.tables() if replayed is None else replayed
    assert sorted(map(stem, present)) == sorted(map(stem, shapes))
    for table, columns in shapes.items():
        if replayed is None:
            name, held = destination.name(spelled(table, present), db.name), columns
            if destination.has_schemas:
                names = [row[0] for row in destination.rows(COLUMNS_SQL, name)]
                held = {spelled(column, names): kind for column, kind in columns.items()}
            found = destination.rows(f"SELECT {listed(held, destination.quote)} FROM {name}")
            whole = destination.rows(f"SELECT * FROM {name} LIMIT 1")
        else:
            whole = [{k.lower(): v for k, v in row.items()} for row in replayed[table]]
            found = [[row[name.lower()] for name in columns] for row in whole]
        assert all(len(row) == len(columns) for row in whole), f"the columns of {table}"
        ours, theirs = (
            Counter(tuple(map(plain, columns.values(), row)) for row in rows)
            for rows in (wanted[table], found)
        )
        assert ours == theirs, f"{table} {columns}:\n{ours - theirs}\nagainst\n{theirs - ours}"
