"""Random DML, DDL and kills through a logical slot, by a role that is no superuser."""

import random

import pytest

from lib.crowded import CrowdedStatements
from lib.furnished import FurnishedStatements
from lib.generator import Generator
from lib.statements import IdentifiedStatements
from publishing import FETCH_NAMES, drain, start
from replicas import Replica, carried_tables
from schemas import require_same_schema, sequence_values

pytestmark = [pytest.mark.since(12), pytest.mark.slow, pytest.mark.memory]

# Only PostgreSQL can make up for the generated columns that are not sent.
CASES = (
    ("sqlite", CrowdedStatements),
    ("postgresql", FurnishedStatements),
    ("postgresql", IdentifiedStatements),
    ("postgresql", CrowdedStatements),
)


def pytest_generate_tests(metafunc):
    seeds = []
    for part in (metafunc.config.getoption("--seeds") or "1-2").split(","):
        first, _, last = part.partition("-")
        seeds += range(int(first), int(last or first) + 1)
    metafunc.parametrize("seed", seeds)


def test_random_ddl_ends_equal_without_a_stop(cluster, db, walcap, make_target, seed):
    chance = random.Random(seed)
    engine, kind = CASES[seed % len(CASES)]
    target = make_target(engine, cluster=cluster)
    generator = Generator(db, seed, kind)
    generator.create_objects()
    for _ in range(30):
        generator.commit_rows()
    # A member has the owner's rights on the tables, and none of a superuser's.
    db.sql("CREATE ROLE reader LOGIN REPLICATION IN ROLE postgres")
    flags = ["--source", "user=reader", "--target", target.uri, "--set-replica-identity"]
    walcap.call("fetch", *FETCH_NAMES, *flags)
    try:
        for _ in range(3):
            node = start(walcap, *flags) if chance.random() < 0.6 else None
            for _ in range(chance.randint(10, 80)):
                chance.choice([generator.step] * 8 + [generator.commit_ddl])()
            generator.finish()
            if node:
                node.wait_for_log("delivers")
                assert node.status is None, node.log
                node.kill()
            if not node or chance.random() < 0.5:
                drain(walcap, *flags)
        drain(walcap, *flags)
    finally:
        (walcap.directory / "trace.sql").write_text("\n".join(generator.trace) + "\n")
    Replica(walcap, target).require_tables(carried_tables(db))
    if target.engine == "postgresql":
        require_same_schema(db, target.db, "--no-publications")
        assert sequence_values(target.db) == sequence_values(db)
