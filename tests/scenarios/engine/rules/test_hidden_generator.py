"""Random DDL on hidden columns, and on all that rests on them, never stops the run."""

import pytest

from hiding import WITH_KEY, each
from lib.furnished import FurnishedStatements
from lib.generator import Generator

pytestmark = [pytest.mark.since(13), pytest.mark.long]

TABLES = r"SELECT tablename FROM pg_tables WHERE tablename ~ '^[tx]\d$' ORDER BY 1"


def pytest_generate_tests(metafunc):
    seeds = []
    for part in (metafunc.config.getoption("--seeds") or "3-6").split(","):
        first, _, last = part.partition("-")
        seeds += range(int(first), int(last or first) + 1)
    metafunc.parametrize("seed", seeds)


def test_random_ddl_under_rules(migration, seed):
    source, target = migration.source, migration.target
    source.sql("CREATE TABLE t0 (id int PRIMARY KEY, a int, b int, c int)")
    rules = ("--exclude-column=[tpx]?.a", *each("mask", "[tpx]?.b=hash [tpx]?.c=null"))
    migration.drain(*rules, *WITH_KEY)
    generator = Generator(source, seed, FurnishedStatements)
    generator.create_objects()
    try:
        for _ in range(3):
            for _ in range(50):
                generator.step()
            for _ in range(8):
                generator.commit_ddl()
            generator.finish()
            migration.drain(*WITH_KEY)
    finally:
        (migration.walcap.directory / "trace.sql").write_text("\n".join(generator.trace) + "\n")
    migration.verify(*WITH_KEY)
    assert target.rows(TABLES) == source.rows(TABLES)
    for (table,) in source.rows(TABLES):
        ids = f"SELECT id FROM ONLY {table} ORDER BY 1"
        assert target.rows(ids) == source.rows(ids)
        for (row,) in target.rows(f"SELECT to_json(t) FROM ONLY {table} t"):
            assert "a" not in row and row.get("c") is None
            assert row.get("b") is None or len(row["b"]) == 64
