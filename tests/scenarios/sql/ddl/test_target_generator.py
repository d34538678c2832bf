"""Random concurrent DML and DDL: the target ends equal, or stops with a remedy that works."""

import itertools
import random

import psycopg2
import pytest

from engines import on
from lib.crowded import CrowdedStatements
from lib.generator import Generator
from lib.statements import IdentifiedStatements
from replicas import carried_tables, dump, replica, target

pytestmark = pytest.mark.slow

__all__ = ["replica", "target"]
STEPS = 200


def pytest_generate_tests(metafunc):
    first, _, last = (metafunc.config.getoption("--seeds") or "1").partition("-")
    metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


@on("postgresql", "mariadb", "mysql", "sqlite")
def test_random_workload(replica, seed, tmp_path):
    source = random.Random(seed)
    generator = Generator(replica.source, seed, IdentifiedStatements)
    if replica.is_postgresql and seed % 2 and replica.source.cluster.major < 19:  # for pg_dump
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
    replica.require_tables(carried_tables(replica.source))


@pytest.mark.since("12")
@on("postgresql", "mariadb", "mysql", "sqlite")
def test_few_names_used_over_and_over(replica, seed, tmp_path):
    source = random.Random(seed)
    session = replica.source.connect()
    replica.walcap.init()
    statements = CrowdedStatements(session, replica.source.cluster.major, source, itertools.count())
    trace = []
    for statement in statements.first_objects():
        session.sql(statement)
        trace.append(statement)
    for _ in range(20):
        session.sql("BEGIN")
        for _ in range(source.choice([1, 4, 10, 30])):
            statement = source.choice([statements.ddl, statements.dml])()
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
    replica.require_tables(carried_tables(replica.source))
