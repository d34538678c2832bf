"""Random concurrent DML and DDL: the target ends equal, or stops with a remedy that works."""

import random

import pytest
from engines import on
from replicas import USERS_TABLES, dump, replica, target  # noqa: F401

from lib.generator import Generator
from lib.statements import Statements

STEPS = 200


def pytest_generate_tests(metafunc):
    first, _, last = (metafunc.config.getoption("--seeds") or "1-2").partition("-")
    metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


@pytest.fixture(autouse=True)
def rows_keep_their_identity(monkeypatch):
    """No target can follow the updates of a table under REPLICA IDENTITY NOTHING."""
    alter = Statements._alter_table
    monkeypatch.setattr(
        Statements, "_alter_table", lambda self: alter(self).replace("NOTHING", "FULL")
    )


@on("postgresql", "mariadb", "mysql", "sqlite")
def test_random_workload(replica, seed, tmp_path):
    source = random.Random(seed)
    generator = Generator(replica.source, seed)
    generator.create_objects()
    if replica.is_postgresql and seed % 2:
        dump(replica.source, replica.target, "--schema-only")
    replica.drain("--snapshot")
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

    tables = [row[1:3] for row in replica.source.rows(USERS_TABLES) if row[3] != "p"]
    assert set(replica.target.tables()) >= {name for _, name in tables}
    for schema, name in tables:
        replica.target.assert_matches(replica.source, name, schema)
