"""The generator's concurrent DML and DDL, through Kafka to PostgreSQL."""

import pytest

from destination.sql.test_apply_generator import contents
from kafka_topics import MARKS, topics
from lib.generator import Generator
from lib.statements import IdentifiedStatements

__all__ = ["topics"]
pytestmark = [*MARKS, pytest.mark.since(12)]


def pytest_generate_tests(metafunc):
    first, _, last = (metafunc.config.getoption("--seeds") or "1").partition("-")
    metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


def test_random_workload(db, cluster, new_walcap, topics, seed):
    walcap = new_walcap(db, cluster.admin)
    walcap.init()
    generator = Generator(db, seed, IdentifiedStatements)
    generator.create_objects()
    for _ in range(150):
        generator.step()
    generator.finish()
    walcap.drain(*topics.sink(partitions=2))

    target = cluster.create_database()
    walcap.call(*topics.source(target), "--until", "now", timeout=120)
    expected = contents(db)
    assert any(expected.values())
    assert contents(target) == expected
