"""The generator's concurrent DML and DDL, applied to PostgreSQL with kills on the way."""

import random

import pytest

from applying import Node
from lib import Model
from lib.generator import Generator
from lib.statements import IdentifiedStatements

STEPS = 250


def pytest_generate_tests(metafunc):
    first, _, last = (metafunc.config.getoption("--seeds") or "1").partition("-")
    metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


def contents(db):
    tables = Model(db).tables
    return {
        name: sorted(
            str(sorted((c, row[n]) for c, n in table.columns.items())) for row in table.rows
        )
        for name, table in tables.items()
    }


@pytest.mark.since(12)
def test_random_workload(db, new_walcap, make_target, seed, tmp_path):
    source = random.Random(seed)
    node = Node(new_walcap(db, db.cluster.admin), make_target("postgresql", cluster=db.cluster))
    generator = Generator(db, seed, IdentifiedStatements)

    def flags():
        return "--flush-size", source.choice([1, 10, 1000])

    try:
        generator.create_objects()
        run = node.start(*flags())
        for _ in range(STEPS):
            generator.step()
            if source.random() < 0.02:
                assert run.status is None, run.log
                run.kill()
                run = node.start(*flags())
        generator.finish()
    finally:
        (tmp_path / "trace.sql").write_text("\n".join(generator.trace))
    run.kill()
    node.drain(*flags())

    expected = contents(db)
    assert any(expected.values())
    assert contents(node.target.db) == expected
