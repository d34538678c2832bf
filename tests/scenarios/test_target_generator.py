"""Random concurrent DML and DDL: the target ends equal, or stops with a remedy that works."""

import random

import psycopg2
import pytest

from engines import on
from lib.generator import Generator
from lib.statements import IdentifiedStatements
from replicas import USERS_TABLES, dump, replica, target

__all__ = ["replica", "target"]
STEPS = 200


def pytest_generate_tests(metafunc):
    first, _, last = (metafunc.config.getoption("--seeds") or "1").partition("-")
    metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


def require_same_rows(replica):
    parents = {oid for (oid,) in replica.source.rows("SELECT inhparent FROM pg_inherits")}
    for oid, schema, name, kind in replica.source.rows(USERS_TABLES):
        if kind != "p" or (replica.is_postgresql and oid in parents):
            replica.target.assert_matches(replica.source, name, schema)


@on("postgresql", "mariadb", "mysql", "sqlite")
def test_random_workload(replica, seed, tmp_path):
    source = random.Random(seed)
    generator = Generator(replica.source, seed, IdentifiedStatements)
    if replica.is_postgresql and seed % 2:
        generator.create_objects()
        dump(replica.source, replica.target, "--schema-only")
        replica.walcap.init()
    else:
        replica.walcap.init()
        generator.create_objects()
    try:
        for _ in range(STEPS):
            generator.step()
            if source.random() < 0.01:
                generator.finish()
                replica.drain_obeying()
        generator.finish()
    finally:
        (tmp_path / "trace.sql").write_text("\n".join(generator.trace))
    replica.drain_obeying()
    require_same_rows(replica)


def crowded_statement(source, session):
    """With so few names that they are freed and taken again all the time. Most of these fail."""
    t, u = source.sample(["t1", "t2", "t3", "t4", "p1", "p2"], 2)
    p = source.choice(["p1", "p2"])
    a, b = source.sample("abcd", 2)
    x, y = source.sample(["'1'", "'2'", "'3'", "'4'"], 2)
    e, f = source.sample(["e1", "e2", "e3"], 2)
    kind = source.choice(["int", "bigint", "text", "varchar(9)", "numeric(5, 1)", e])
    part = source.randrange(4)
    bounds = f"FOR VALUES FROM ({part * 25}) TO ({part * 25 + 25})"
    query = """SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%s)
        AND attnum > 0 AND NOT attisdropped AND attname <> 'id' ORDER BY 1"""
    names = [name for (name,) in session.rows(query, t)]
    values = "".join(f", {source.choice([x, x, y, 'NULL'])}" for _ in names)
    columns = ", ".join(["id", *names])
    choices = {
        f"INSERT INTO {t} ({columns}) VALUES ({source.randrange(100)}{values})": 30,
        f"UPDATE {t} SET {a} = {x} WHERE id % 2 = {part % 2}": 4,
        f"DELETE FROM {t} WHERE id % 4 = {part}": 1,
        f"CREATE TABLE {t} (id int PRIMARY KEY, {a} {kind})": 1,
        f"CREATE TABLE {p} (id int PRIMARY KEY, {a} {kind}) PARTITION BY RANGE (id)": 3,
        f"CREATE TABLE {t} PARTITION OF {p} {bounds}": 6,
        f"CREATE TABLE {t} (LIKE {p} INCLUDING ALL)": 1,
        f"ALTER TABLE {p} ATTACH PARTITION {t} {bounds}": 6,
        f"ALTER TABLE {p} DETACH PARTITION {t}": 3,
        f"DROP TABLE {t}": 1.5,
        f"ALTER TABLE {t} RENAME TO {u}": 4,
        f"ALTER TABLE {t} ADD {a} {kind}": 2,
        f"ALTER TABLE {t} ADD {a} {kind} {source.choice(['', 'NOT NULL'])} DEFAULT {x}": 4,
        f"ALTER TABLE {t} DROP {a}": 4,
        f"ALTER TABLE {t} RENAME {a} TO {b}": 8,
        f"ALTER TABLE {t} ALTER {a} DROP DEFAULT, ALTER {a} TYPE {kind}": 3,
        f"ALTER TABLE {t} ALTER {a} DROP DEFAULT, ALTER {a} TYPE {kind} USING {x}": 4,
        f"ALTER TABLE {t} ALTER {a} {source.choice(['SET', 'DROP'])} NOT NULL": 3,
        f"CREATE TYPE {e} AS ENUM ({x}, {y})": 1,
        f"ALTER TYPE {e} ADD VALUE {x} BEFORE {y}": 1,
        f"ALTER TYPE {e} RENAME VALUE {x} TO {y}": 3,
        f"ALTER TYPE {e} RENAME TO {f}": 2,
        f"DROP TYPE {e} CASCADE": 0.5,
    }
    return source.choices(list(choices), list(choices.values()))[0]


@pytest.mark.since("12")
@on("postgresql", "mariadb", "mysql", "sqlite")
def test_few_names_used_over_and_over(replica, seed, tmp_path):
    source = random.Random(seed)
    session = replica.source.connect()
    replica.walcap.init()
    trace = []
    for _ in range(40):
        session.sql("BEGIN")
        for _ in range(source.choice([1, 4, 10, 30])):
            statement = crowded_statement(source, session)
            try:
                session.sql(f"SAVEPOINT tried; {statement}; RELEASE tried")
                trace.append(statement)
            except psycopg2.Error:
                session.sql("ROLLBACK TO tried; RELEASE tried")
        session.sql("COMMIT")
        trace.append("COMMIT")
        (tmp_path / "trace.sql").write_text(";\n".join(trace))
        if source.random() < 0.1:
            replica.drain_obeying()
    replica.drain_obeying()
    require_same_rows(replica)
