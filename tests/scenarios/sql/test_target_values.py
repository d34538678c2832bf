"""The type mapping: a value reaches a target exactly, or is refused by name."""

import random
import struct
from decimal import Decimal

import pytest

from engines import on

pytestmark = [pytest.mark.once, pytest.mark.slow]

ALPHABET = "aA zZ'\"`\\\n\r\t\x1a%_$1?;-/*é€ß😀\u0301"


def text(rng, most=12):
    return "".join(rng.choices(ALPHABET, k=rng.randrange(most + 1)))


def any_float(rng, code):
    size = struct.calcsize(code)
    value = struct.unpack(code, rng.randbytes(size))[0]
    short = round(rng.uniform(-1000, 1000), rng.randrange(7))
    return repr(value if abs(value) < float("inf") and rng.random() < 0.6 else short)


def digits(rng, most, scale):
    return format(Decimal(f"{rng.randrange(-(10**most) + 1, 10**most)}e-{scale}"), "f")


def date(rng):
    return f"{rng.randint(1, 9999):04}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def clock(rng):
    fraction = str(rng.randrange(10**6))[: rng.randint(1, 6)]
    return f"{rng.randrange(24)}:{rng.randrange(60)}:{rng.randrange(60)}.{fraction}"


def integer(bits):
    edges = [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1]
    return lambda rng: str(rng.choice([*edges, 0, rng.randint(*edges), rng.randint(*edges)]))


MAKERS = {
    "bool": lambda rng: rng.choice("tf"),
    "int2": integer(16),
    "int4": integer(32),
    "int8": integer(64),
    "float4": lambda rng: any_float(rng, "f"),
    "float8": lambda rng: any_float(rng, "d"),
    "numeric": lambda rng: rng.choice(["NaN", digits(rng, 90, rng.randrange(120))]),
    "numeric(30,10)": lambda rng: digits(rng, rng.randint(1, 30), 10),
    "numeric(80,40)": lambda rng: digits(rng, 80, 40),
    "text": text,
    "varchar(12)": text,
    "char(12)": text,
    "bytea": lambda rng: "\\x" + rng.randbytes(rng.randrange(9)).hex(),
    "date": date,
    "time": clock,
    "timetz": lambda rng: clock(rng) + "+05:30",
    "timestamp": lambda rng: f"{date(rng)} {rng.choice([clock(rng), '00:00'])}",
    "timestamptz": lambda rng: f"{date(rng)} {clock(rng)}+00",
    "interval": lambda rng: f"{rng.randint(-99, 99)} mons {rng.randint(-9, 9)} days {clock(rng)}",
    "uuid": lambda rng: rng.randbytes(16).hex(),
    "json": lambda rng: f'{{"b": 1.{rng.randrange(10**20)}0,  "a": "\\u00e9\\n", "b": null}}',
    "jsonb": lambda rng: f'[{rng.randrange(10**30)}, "\\\\", {{"k": 1e-30}}]',
    "varbit": lambda rng: format(rng.randrange(1000), "b"),
    "text[]": lambda rng: rng.choice(["[-1:0]={p,q}", '{{p,NULL},{"NULL",""}}', "{}"]),
    "point": lambda rng: f"({any_float(rng, 'f')},1)",
    "xml": lambda rng: f"<a>{rng.random()}</a> tail",
}


def fill(db, table, rng, ids):
    marks = ", ".join(["%s"] * (len(MAKERS) + 1))
    for number in ids:
        values = [None if rng.random() < 0.1 else make(rng) for make in MAKERS.values()]
        db.rows(f"INSERT INTO {table} VALUES ({marks})", number, *values)


@pytest.mark.since(12)  # before, the judge would print floats with 15 digits
def test_random_values_survive_the_copy_and_the_stream_and_find_their_rows(walcap, db, target):
    """Rows of the table without a key are found by every one of their values."""
    rng = random.Random(7)
    columns = ", ".join(f'"{kind}" {kind}' for kind in MAKERS)
    db.sql(
        f"CREATE TABLE keyed(id int PRIMARY KEY, {columns})",
        f"CREATE TABLE loose(id int, {columns}); ALTER TABLE loose REPLICA IDENTITY FULL",
    )
    for table in ("keyed", "loose"):
        fill(db, table, rng, range(60))
    walcap.drain("--snapshot", "--target", target.uri)
    for table in ("keyed", "loose"):
        fill(db, table, rng, range(60, 120))
    walcap.drain("--target", target.uri)
    for table in ("keyed", "loose"):
        db.sql(f"UPDATE {table} SET id = id + 1000, text = text || 'x' WHERE id % 4 > 0")
        db.sql(f"DELETE FROM {table} WHERE id % 4 = 0")
    walcap.drain("--target", target.uri)
    for table in ("keyed", "loose"):
        target.assert_matches(db, table)
    walcap.call("verify", "--target", target.uri)


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

# The source's type, the target's, values that it keeps, and values that it must refuse.
IN_POSTGRESQL = [
    ("numeric", "numeric(6,2)", ["1.5", "1.2300", "NaN"], ["1.234", "12345", "1e-30"]),
    ("numeric", "int", ["7.00", "-0"], ["7.5", "NaN", "3000000000"]),
    ("numeric", "float8", ["0.1", "1e300"], ["9007199254740993", "0.1000000000000000001"]),
    ("float8", "float4", ["0.5", "0.1", "Infinity"], ["0.30000000000000004", "1e300"]),
    ("float8", "numeric(30,2)", ["1e20", "0.25"], ["1e-5"]),
    ("float4", "float8", ["0.1", "3.4028235e38"], []),
    ("int8", "float4", ["16777216"], ["16777217"]),
    ("bool", "int2", ["t", "f"], []),
    ("int", "bool", ["1", "0"], ["2"]),
    ("text", "varchar(3)", ["éé€", "a  "], ["abcd", "abc "]),
    ("text", "char(3)", ["a"], ["a ", "abcd"]),
    ("char(5)", "varchar(3)", ["ab"], ["abcd"]),
    ("text", "short", ["abc"], ["abcd", "abc "]),
    ("text", "name", ["n" * 63], ["n" * 64]),
    ("text", "bytea", ["\\x41", "a\\\\b"], []),
    ("timestamp", "date", ["2020-01-01", "infinity", "0044-03-15 BC"], ["2020-01-01 00:00:01"]),
    ("timestamp", "time", [], ["2020-01-01 10:00"]),
    ("date", "timestamptz", ["2020-01-01"], []),
    ("timestamptz", "timestamp(3)", ["2020-01-01 1:2:3.12+02"], ["2020-01-01 1:2:3.1234"]),
    ("timetz", "time", ["01:00+00"], ["01:00+02"]),
    ("time", "time(0)", ["24:00"], ["23:59:59.9"]),
    ("interval", "interval(1)", ["1 day 10.5 s"], ["0.25 s"]),
    ("interval", "interval day", ["1 mon 2 days", "0"], ["1 day 1 s"]),
    ("json", "jsonb", ['{"b": 1e2,  "a": ["\\u00e9"]}'], ['[{"a": 1, "a": 2}]', '"\\u0000"']),
    ("numeric[]", "numeric(4,1)[]", ["[0:1]={1,NULL}"], ["{{1.5},{1.55}}"]),
    ("text[]", "varchar(2)[]", ['{"a,",NULL}'], ['{a,"ab "}']),
    ("varbit", "bit(3)", ["101"], ["10", "1010"]),
    ("text", "int", ["1234", "-1"], ["01234", "+1", "1.0", "1e3", "-0", "true", " 1"]),
    ("text", "numeric(5,1)", ["1.1", "12.0", "NaN"], ["1.10", "12", ".5"]),
    ("text", "numeric", ["1.10", "0"], ["01.1", "1e2", "1."]),
    ("text", "float8", ["1.1", "1e+20"], ["1.10", "1e20"]),
    ("text", "bool", ["t", "f"], ["yes", "1", "TRUE"]),
    ("text", "date", ["2020-01-02"], ["2020-01-02 00:00:00", "02020-01-02"]),
    ("text", "timestamptz", ["2020-01-02 03:04:05.6+00"], ["2020-01-02T03:04:05Z"]),
    ("text", "uuid", [UUID], [UUID.upper(), UUID.replace("-", "")]),
    ("text", "interval", ["1 day"], ["1 d", "60 minutes"]),
    ("text", "inet", ["10.0.0.1"], ["10.0.0.1/32"]),
    ("text", "int[]", ["{1,2}"], ["{01}", '{"1"}']),
    ("text", "money", ["$1.50"], ["1.5"]),
    ("text[]", "int[]", ["{1,NULL}"], ["{1,01}"]),
    ("tsrange", "daterange", ["empty"], ['["2020-01-01 10:00","2020-01-02 10:00")']),
    ("varbit", "int", ["10"], ["010"]),
    ("numeric", "money", ["1.5", "-1234"], ["1.505", "NaN"]),
]
IN_MYSQL = [
    ("numeric", "decimal(6,2)", ["1.5", "1.2300"], ["1.234", "12345", "NaN"]),
    ("numeric", "bigint unsigned", ["18446744073709551615", "7.0"], ["-1", "7.5"]),
    ("numeric", "double", ["0.1"], ["9007199254740993"]),
    ("float8", "double", ["5e-324", "1.7976931348623157e308"], ["NaN", "-Infinity"]),
    ("float8", "float", ["0.1"], ["0.30000000000000004"]),
    ("float8", "double(6,2)", ["0.25"], ["0.125"]),
    ("float4", "float", ["1.2345678", "16777216"], []),
    ("int", "tinyint", ["127"], ["128"]),
    ("int", "year", ["1970"], ["70", "3000"]),
    ("bool", "bit(1)", ["t", "f"], []),
    ("varbit", "bit(3)", ["010"], ["10"]),
    ("text", "int", ["1234"], ["12abc", "1; DROP TABLE t", "", "01234", "true", "+1", "1.0"]),
    ("text", "decimal(5,1)", ["1.1", "12.0"], ["01234", "1.10", "true", "12"]),
    ("text", "int(5) zerofill", ["01234"], ["1234"]),
    ("text", "double", ["1.1"], ["1.10"]),
    ("text", "double(6,2)", ["1.10"], ["1.1"]),
    ("text", "datetime(2)", ["2020-01-02 00:00:00.50"], ["2020-01-02", "2020-01-02T03:04:05.50"]),
    ("text", "time", ["01:02:03"], ["01:02:03.0", "001:02:03"]),
    ("text", "varchar(3)", ["é€😀", "a  "], ["abcd", "abc "]),
    ("text", "char(3)", ["a"], ["a "]),
    ("char(3)", "char(3)", ["a"], []),
    ("text", "tinytext", ["a" * 255], ["a" * 255 + " ", "a" * 256]),
    ("text", "varchar(9) CHARACTER SET latin1", ["é"], ["😀"]),
    ("text", "enum('a','it''s','b\\\\c')", ["a", "it's", "b\\c"], ["A", "1", "a ", ""]),
    ("text", "set('a','b')", ["a,b", "b", ""], ["b,a", "a,a", "3"]),
    ("bytea", "binary(2)", ["\\x0000"], ["\\x01", "\\x010203"]),
    ("uuid", "binary(16)", ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"], []),
    ("text", "blob", ["é"], []),
    ("date", "date", ["0001-01-01", "1582-10-10"], ["infinity", "0044-03-15 BC", "12000-01-01"]),
    ("timestamp", "date", ["2020-01-01"], ["2020-01-01 00:00:01"]),
    ("timestamp", "datetime", ["2020-01-01 1:2:3"], ["2020-01-01 1:2:3.5"]),
    ("timestamptz", "timestamp(3) NULL", ["2020-01-01 1:2:3.12+02"], ["1960-01-01"]),
    ("time", "time(1)", ["24:00", "01:02:03.4"], ["01:02:03.45"]),
    ("interval", "time", ["-100:00:00"], ["1 day", "900:00:00"]),
]
IN_MARIADB_ALONE = [
    ("text", "uuid", [UUID], [UUID.upper()]),
    (
        "text",
        "inet6",
        ["2001:db8::1", "1:2::4:5:6:7:8", "::2:3:4:5:6:0:8", "1:2:3:4:5:6:7::"],
        ["2001:0db8::1", "1:2:0:4:5:6:7:8"],
    ),
]
IN_MYSQL_ALONE = [
    ("jsonb", "json", ['{"bb": 9007199254740993, "a": 1.50}'], ["0.1000000000000000001"]),
    ("json", "json", ['{"b": 1,  "a": 2}'], ['{"a": 1, "a": 2}']),
]
IN_SQLITE = [
    ("numeric", "DECIMAL(6,2)", ["1.234", "9007199254740993", "NaN"], ["0.1000000000000000001"]),
    ("numeric", "", ["0.1000000000000000001", "1.5"], []),
    ("int8", "REAL", ["9007199254740992"], ["9007199254740993"]),
    ("float8", "REAL", ["NaN", "Infinity", "-Infinity", "5e-324", "0.30000000000000004"], []),
    ("float8", "INTEGER", ["1.2345678901234568e18", "0.5"], []),
    ("text", "INTEGER", ["7", "seven", ""], ["007", " 7", "7.0", "1e3", "1e999999"]),
    ("text", "BOOLEAN", ["true", "t"], ["1", "01"]),
    ("text", "DECIMAL(5,1)", ["12", "true"], ["01234", "1.10"]),
    ("text", "STRING", ["abc"], ["1.10"]),
    ("varbit", "BIT", ["1"], ["01"]),
    ("bytea", "TEXT", ["\\x00ff"], []),
    ("bool", "TEXT", ["t"], []),
    ("timestamp", "DATETIME", ["infinity", "0044-03-15 12:00 BC", "12000-01-01"], []),
]
CASES = {
    "postgresql": IN_POSTGRESQL,
    "mariadb": IN_MYSQL + IN_MARIADB_ALONE,
    "mysql": IN_MYSQL + IN_MYSQL_ALONE,
    "sqlite": IN_SQLITE,
}


@on(*CASES)
def test_a_column_of_another_type_keeps_a_value_whole_or_refuses_it(walcap, db, target):
    cases = CASES[target.engine]
    if target.engine == "postgresql":
        target.sql("CREATE DOMAIN short AS varchar(3)")
    for number, (source_type, target_type, _, _) in enumerate(cases):
        db.sql(f"CREATE TABLE t{number}(id int, v {source_type})")
        db.sql(f"ALTER TABLE t{number} REPLICA IDENTITY FULL")
        target.sql(f"CREATE TABLE t{number}(id int, v {target_type})")
    walcap.init()
    for number, (_, _, kept, refused) in enumerate(cases):
        for row in [*enumerate(kept), *enumerate(refused, 100)]:
            db.rows(f"INSERT INTO t{number} VALUES (%s, %s)", *row)
    flags = ["--target", target.uri, "--dlq-table-name", "rejects"]
    walcap.drain(*flags)

    def ids(number):
        return [row[0] for row in target.rows(f"SELECT id FROM t{number} ORDER BY id")]

    found = {case[:2]: ids(number) for number, case in enumerate(cases)}
    assert found == {case[:2]: list(range(len(case[2]))) for case in cases}
    assert target.value("SELECT count(*) FROM rejects") == sum(len(case[3]) for case in cases)

    # What was kept is found again by its value, and verify calls it equal.
    for number in range(len(cases)):
        db.sql(f"UPDATE t{number} SET id = id + 10 WHERE id < 100")
        db.sql(f"DELETE FROM t{number} WHERE id >= 100")
    walcap.drain(*flags)
    found = {case[:2]: ids(number) for number, case in enumerate(cases)}
    assert found == {case[:2]: list(range(10, 10 + len(case[2]))) for case in cases}
    report = walcap.call("verify", *flags, expect=None).text
    assert report.count("the same on both sides") == len(cases), report


@on("postgresql", "mariadb", "sqlite")
def test_the_copy_stops_at_a_value_that_would_be_rounded(walcap, db, target):
    db.sql("CREATE TABLE t(id int PRIMARY KEY, v numeric)")
    db.sql("INSERT INTO t VALUES (1, 0.1000000000000000001)")
    target.sql("CREATE TABLE t(id int PRIMARY KEY, v decimal(6,2))")
    log = walcap.call("fetch", "--target", target.uri, expect=1).log
    assert 'column v: the value "0.1000000000000000001" would be rounded' in log
    assert target.dump("t") == []


@on("postgresql", "mariadb", "sqlite")
def test_text_is_not_the_number_that_it_looks_like(walcap, db, target):
    cases = {
        "a": ("01234", "int", 1234),
        "b": ("1.10", "decimal(5,1)", 1.1),
        "c": ("true", "int", 1),
    }
    for table, (text, kind, number) in cases.items():
        db.sql(f"CREATE TABLE {table} AS SELECT 1 AS id, text '{text}' AS v")
        target.sql(f"CREATE TABLE {table}(id int, v {kind})")
        flags = ["--target", target.uri, "--table", table]
        target.sql(f"INSERT INTO {table} VALUES (1, {number})")
        walcap.call("verify", *flags, expect=1)
        target.sql(f"DELETE FROM {table}")
        # SQLite keeps a word in any column.
        if (target.engine, text) != ("sqlite", "true"):
            log = walcap.call("fetch", *flags, expect=1).log
            assert f'column v: the value "{text}" would' in log
            assert "give the column a type that holds it, such as text" in log
            assert target.dump(table) == []
            target.sql(f"ALTER TABLE {table} DROP COLUMN v", f"ALTER TABLE {table} ADD v text")
        walcap.call("fetch", *flags)
        assert target.dump(table) == [(1, text)]
        walcap.call("verify", *flags)


@on("postgresql")
def test_a_composite_of_another_definition_does_not_round(walcap, db, target):
    db.sql("CREATE TYPE box3 AS (side numeric)", "CREATE TABLE t AS SELECT ROW(1.25)::box3 AS v")
    target.sql("CREATE TYPE box3 AS (side numeric(5,1))", "CREATE TABLE t(v box3)")
    log = walcap.call("fetch", "--target", target.uri, expect=1).log
    assert 'column v: the value "(1.25)" would read back as other text' in log
    target.sql("ALTER TABLE t ALTER v TYPE text")
    walcap.call("fetch", "--target", target.uri)
    assert target.dump("t") == [("(1.25)",)]


def test_keys_that_differ_only_in_case_or_spaces_stay_apart(walcap, db, target):
    db.sql("CREATE TABLE t(a text, b bytea, c numeric, v int, PRIMARY KEY (a, b, c))")
    db.sql("INSERT INTO t SELECT k, '', 1, 0 FROM unnest('{a,A,á,\"a \",\"\"}'::text[]) k")
    walcap.drain("--snapshot", "--target", target.uri)
    db.sql("UPDATE t SET v = 1 WHERE a = 'A'", "DELETE FROM t WHERE a = 'a '")
    walcap.drain("--target", target.uri)
    target.assert_matches(db, "t")


@on("mariadb", "mysql", "sqlite")
def test_a_loose_collation_never_lets_a_change_hit_another_row(walcap, db, target):
    collation = "NOCASE" if target.engine == "sqlite" else "utf8mb4_general_ci"
    db.sql("CREATE TABLE t(k text PRIMARY KEY, v int)")
    target.sql(f"CREATE TABLE t(k varchar(9) COLLATE {collation} PRIMARY KEY, v int)")
    walcap.init()
    flags = ["--target", target.uri, "--dlq-table-name", "rejects"]
    db.sql("INSERT INTO t VALUES ('a', 1)", "INSERT INTO t VALUES ('A', 2)")
    walcap.drain(*flags)
    target.sql("DELETE FROM rejects")
    db.sql("UPDATE t SET v = 3 WHERE k = 'A'", "DELETE FROM t WHERE k = 'A'")
    walcap.drain(*flags)
    assert target.dump("t") == [("a", 1)]
    assert target.value("SELECT count(*) FROM rejects") == 2


@on("mysql")
def test_mysql_keeps_its_own_types_and_the_numbers_in_its_json(new_walcap, make_target, target):
    source = make_target("mysql")
    columns = "u int unsigned NOT NULL, e enum('a','B'), b bit(3), y year, d datetime, j json"
    source.sql(
        f"CREATE TABLE t({columns}, UNIQUE (u))",
        "INSERT INTO t VALUES (4294967295, 'B', 5, 2001, '2020-01-01',"
        " JSON_ARRAY(0.1e0 + 0.2e0, 18446744073709551615))",
    )
    flags = ["--source", source.uri, "--target", target.uri]
    walcap = new_walcap()
    walcap.call("fetch", *flags)
    assert target.dump("t") == source.dump("t")
    assert target.rows("SHOW COLUMNS FROM t") == source.rows("SHOW COLUMNS FROM t")

    source.sql("UPDATE t SET j = JSON_ARRAY(110000010010000000100.1)")
    log = walcap.call("fetch", *flags, "--table-handling", "truncate-if-exists", expect=1).log
    assert "has a number that may be rounded" in log


@on("mariadb")
def test_a_unique_key_that_mariadb_takes_for_primary_is_one(new_walcap, make_target, target):
    target.sql("CREATE TABLE t(a int NOT NULL, b int NOT NULL, c int UNIQUE, UNIQUE (b, a))")
    copy = make_target("sqlite")
    new_walcap().call("fetch", "--source", target.uri, "--target", copy.uri)
    assert copy.rows("SELECT name, pk FROM pragma_table_info('t')") == [
        ("a", 2),
        ("b", 1),
        ("c", 0),
    ]
