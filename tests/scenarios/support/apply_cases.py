"""Changes that apply engines get wrong. Each case has tables of its own: its name stands for @."""

from dataclasses import dataclass

EXTERNAL = (
    "CREATE TABLE @(id int PRIMARY KEY, n int, b text); ALTER TABLE @ ALTER b SET STORAGE EXTERNAL"
)
LARGE_ROWS = "INSERT INTO @ SELECT g, 0, repeat(g::text, 9000) FROM generate_series(1, 3) g"
FULL = "; ALTER TABLE @ REPLICA IDENTITY FULL"
KEYED = "CREATE TABLE @(id int PRIMARY KEY, v int)"
THREE = "INSERT INTO @ VALUES (1, 10), (2, 20), (3, 30)"
FIRST = "ctid = (SELECT min(ctid::text)::tid FROM @ WHERE {})".format
POSTGRESQL = ("postgresql",)


@dataclass
class Case:
    create: str
    fill: str
    changes: list[str]
    since: float = 0
    engines: tuple[str, ...] = ()  # all, if empty


CASES = {
    "unchanged_toast": Case(EXTERNAL, LARGE_ROWS, ["UPDATE @ SET n = 1", "UPDATE @ SET n = 2"]),
    "toast_of_some": Case(
        EXTERNAL,
        LARGE_ROWS,
        [
            "UPDATE @ SET b = repeat('y', 9000) WHERE id = 2",
            "UPDATE @ SET n = 5",
            "UPDATE @ SET b = NULL WHERE id = 3",
        ],
    ),
    "toast_under_full": Case(EXTERNAL + FULL, LARGE_ROWS, ["UPDATE @ SET n = 1"]),
    "toast_without_key": Case(
        EXTERNAL.replace(" PRIMARY KEY", "") + FULL,
        LARGE_ROWS,
        ["UPDATE @ SET n = 1", "DELETE FROM @ WHERE id = 2"],
    ),
    "moved_toast": Case(
        EXTERNAL,
        LARGE_ROWS,
        [
            "UPDATE @ SET id = id + 10",
            "UPDATE @ SET id = id - 11",
            "INSERT INTO @ VALUES (11, 1, 'new')",
        ],
    ),
    "swapped_keys": Case(
        EXTERNAL,
        LARGE_ROWS,
        [
            "UPDATE @ SET id = 0 WHERE id = 1; UPDATE @ SET id = 1 WHERE id = 2;"
            "UPDATE @ SET id = 2 WHERE id = 0"
        ],
    ),
    "shifted_keys": Case(KEYED, THREE, ["UPDATE @ SET id = id - 1", "UPDATE @ SET id = id - 1"]),
    "reused_keys": Case(
        KEYED,
        THREE,
        [
            "DELETE FROM @ WHERE id < 3; INSERT INTO @ VALUES (1, 11);"
            "UPDATE @ SET id = 2 WHERE id = 3",
            "INSERT INTO @ VALUES (3, 33), (4, 44); DELETE FROM @ WHERE id = 4",
        ],
    ),
    "deferrable_key": Case(
        "CREATE TABLE @(id int PRIMARY KEY DEFERRABLE, v varchar(9))" + FULL,
        "INSERT INTO @ VALUES (1, 'a'), (2, 'b'), (5, 'c'), (6, 'd')",
        [
            "UPDATE @ SET id = 3 - id WHERE id < 3",
            "UPDATE @ SET id = 11 - id WHERE id > 3",
            "DELETE FROM @ WHERE id = 1",
        ],
    ),
    "twins": Case(
        "CREATE TABLE @(a int, b int)" + FULL,
        "INSERT INTO @ VALUES (1, NULL), (1, NULL), (1, NULL), (NULL, NULL), (NULL, NULL), (2, 2)",
        [
            f"UPDATE @ SET b = 7 WHERE {FIRST('a = 1')}",
            f"DELETE FROM @ WHERE {FIRST('a IS NULL')}",
            "UPDATE @ SET a = a + 1, b = NULL WHERE b IS NOT NULL",
            "UPDATE @ SET a = a",
        ],
    ),
    "no_equality": Case(
        "CREATE TABLE @(j json, p point, n int)" + FULL,
        """INSERT INTO @ SELECT j::json, '(1,2)', 0
            FROM unnest(ARRAY['{"a": 1}', '{"a":1}', 'null', NULL]) j""",
        ["""UPDATE @ SET n = 1 WHERE j::text = '{"a":1}'""", "DELETE FROM @ WHERE j IS NULL"],
        engines=("postgresql", "sqlite", "mariadb"),
    ),
    "xml": Case(
        "CREATE TABLE @(x xml, n int)" + FULL,
        "INSERT INTO @ VALUES ('<a/>', 0), ('<a/>', 0), ('b', 0)",
        [f"UPDATE @ SET n = 1 WHERE {FIRST('true')}", "DELETE FROM @ WHERE x::text = 'b'"],
        since=15,  # some builds of earlier versions lack libxml
    ),
    "only_inserts": Case(
        "CREATE TABLE @(a int)", "INSERT INTO @ VALUES (1)", ["INSERT INTO @ VALUES (1), (NULL)"]
    ),
    "index_identity": Case(
        "CREATE TABLE @(id int PRIMARY KEY, u int NOT NULL UNIQUE);"
        "ALTER TABLE @ REPLICA IDENTITY USING INDEX @_u_key",
        THREE,
        ["UPDATE @ SET id = -id", "UPDATE @ SET u = 0 WHERE u = 10", "DELETE FROM @ WHERE u = 20"],
    ),
    "savepoints": Case(
        KEYED,
        THREE,
        [
            "BEGIN; INSERT INTO @ VALUES (4); SAVEPOINT a; INSERT INTO @ VALUES (5); SAVEPOINT b;"
            "DELETE FROM @; RELEASE b; ROLLBACK TO a; INSERT INTO @ VALUES (6); COMMIT"
        ],
    ),
    "null_for_default": Case(
        "CREATE TABLE @(id int PRIMARY KEY, v int DEFAULT 5)",
        "INSERT INTO @ VALUES (1, NULL)",
        ["INSERT INTO @ VALUES (2, NULL)"],
    ),
    "bytes": Case(
        "CREATE TABLE @(id int PRIMARY KEY, b bytea, t text)",
        r"INSERT INTO @ VALUES (1, '\x00ff5c', E'a\tb\n\\N'), (2, '', ''),"
        r" (3, NULL, 'é''\. $1 ? 😀')",
        [
            "UPDATE @ SET id = id + 3",
            "INSERT INTO @ SELECT g * 10 + id, b, t FROM @, generate_series(1, 20) g",
        ],
    ),
    "numbers": Case(
        "CREATE TABLE @(id bigint PRIMARY KEY, n numeric(40, 30), f float8)",
        "INSERT INTO @ VALUES (9007199254740993, 1e-30, 0.1::float8 + 0.2::float8),"
        " (9007199254740992, 1, 1)",
        ["UPDATE @ SET n = n * 2 WHERE id = 9007199254740993"],
        since=12,
    ),
    "edges": Case(
        "CREATE TABLE @(n numeric, f float8, t timestamp, d date, a text[], j jsonb)" + FULL,
        """INSERT INTO @ VALUES
            ('NaN', '-Infinity', '-infinity', 'infinity', '[-1:0]={p,q}', '[9007199254740993]'),
            (1.10, 'NaN', '0044-03-15 12:00 BC', '1582-10-10', '{{p,NULL},{"NULL",""}}', 'null'),
            (1.1, '-0', '12000-01-01', '0001-01-01', '{}', NULL)""",
        [
            "INSERT INTO @ SELECT * FROM @",
            f"DELETE FROM @ WHERE {FIRST('j IS NULL')}",
            "UPDATE @ SET j = '1' WHERE n = 'NaN'",
        ],
        engines=POSTGRESQL,
    ),
    "moved_between_partitions": Case(
        "CREATE TABLE @(k int, s text, n int, PRIMARY KEY (k, n)) PARTITION BY LIST (k);"
        "CREATE TABLE @_a PARTITION OF @ FOR VALUES IN (1);"
        "CREATE TABLE @_b(n int NOT NULL, s text, k int NOT NULL);"
        "ALTER TABLE @ ATTACH PARTITION @_b FOR VALUES IN (2)",
        "INSERT INTO @ VALUES (1, 'x', 9), (1, 'y', 8)",
        ["UPDATE @ SET k = 2 WHERE n = 9"],
        since=11,
    ),
    "computed": Case(
        "CREATE TABLE @(id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int,"
        " g int GENERATED ALWAYS AS (v * 2) STORED)",
        "INSERT INTO @(v) VALUES (4), (5)",
        ["UPDATE @ SET v = v + 1", "UPDATE @ SET id = DEFAULT WHERE v = 5"],
        since=12,
    ),
    "truncated": Case(
        KEYED,
        THREE,
        [
            "BEGIN; TRUNCATE @; INSERT INTO @ VALUES (7); ROLLBACK",
            "UPDATE @ SET v = 0",
            "INSERT INTO @ VALUES (8); TRUNCATE @; INSERT INTO @ VALUES (1), (8)",
        ],
    ),
    "rewritten": Case(
        KEYED,
        THREE,
        [
            "ALTER TABLE @ ALTER v TYPE bigint USING v * 2",
            "INSERT INTO @ VALUES (4, 5)",
            "VACUUM FULL @",
            "UPDATE @ SET v = v + 1",
        ],
    ),
    "fast_default": Case(
        "CREATE TABLE @(id int)" + FULL,
        "INSERT INTO @ VALUES (1), (2)",
        [
            "ALTER TABLE @ ADD c int NOT NULL DEFAULT 7",
            "ALTER TABLE @ ALTER c SET DEFAULT 8",
            "DELETE FROM @ WHERE id = 1",
        ],
    ),
    "columns_out_of_step": Case(
        "CREATE TABLE @(id int PRIMARY KEY, a text, b int)",
        "INSERT INTO @ VALUES (1, 'x', 5)",
        ["ALTER TABLE @ DROP a", "ALTER TABLE @ RENAME b TO a", "INSERT INTO @ VALUES (2, 6)"],
    ),
    "stale_enum": Case(
        "CREATE TYPE @_e AS ENUM ('a'); CREATE TABLE @(v @_e PRIMARY KEY)",
        "INSERT INTO @ VALUES ('a')",
        [
            "ALTER TYPE @_e ADD VALUE 'b' BEFORE 'a'",
            "INSERT INTO @ VALUES ('b')",
            "ALTER TYPE @_e RENAME VALUE 'b' TO 'c'",
            "DELETE FROM @ WHERE v = 'c'",
        ],
        since=10,
    ),
}


def statements(major, engine):
    """Those that create, those that fill and those that change, of the cases that can run."""
    cases = {
        name: case
        for name, case in CASES.items()
        if major >= case.since and engine in (case.engines or [engine])
    }
    return (
        [case.create.replace("@", name) for name, case in cases.items()],
        [case.fill.replace("@", name) for name, case in cases.items()],
        [change.replace("@", name) for name, case in cases.items() for change in case.changes],
    )
