"""Seeded DDL and DML, which walcap meets live, from behind and between kills.

--seeds 1-200 runs more. A seed chooses the destination, the metadata and the statements.
"""

import pytest

from holds import holds
from mysql_generator import Generator
from mysql_selects import assert_same

__all__ = ["holds"]
pytestmark = pytest.mark.slow

DESTINATIONS = ["sqlite", "postgresql", "file", "mariadb", "postgresql"]
ROUNDS, STEPS = 4, 7


def pytest_generate_tests(metafunc):
    seeds = []
    for part in (metafunc.config.getoption("--seeds") or "1-2").split(","):
        first, _, last = part.partition("-")
        seeds += range(int(first), int(last or first) + 1)
    metafunc.parametrize("seed", seeds)


def test_random_statements(source, make_target, holds, seed):
    engine = DESTINATIONS[seed % len(DESTINATIONS)]
    generator = Generator(source.db, seed, is_lax=engine != "mariadb")
    source.log_metadata("FULL" if seed % 3 == 0 else "DEFAULT")
    if engine == "file":
        destination = source.walcap.directory / "changes"
        words = ["--output", destination, "--state", "sqlite:state"]
    else:
        destination = make_target(engine)
        words = ["--target", destination.uri]
    try:
        generator.begin()
        if generator.chance(0.8):
            source.walcap.call("fetch", "--source", source.db.uri, *words)
        for number in range(1, ROUNDS + 1):
            fuse = generator.pick([0, generator.random.randrange(60, 500)])
            environment = holds.environment(fuse) if fuse else {}
            live = generator.chance(0.25) and source.walcap.spawn(
                *source.words(*words), env=environment
            )
            for _ in range(STEPS):
                generator.step()
            generator.done.append(f"-- round {number}, fuse {fuse}, live {bool(live)}")
            run = live.kill() if live else source.drain(*words, env=environment, expect=None)
            assert run.status in (0, -9), run.log
            if run.status != 0 and number == ROUNDS:
                run = source.drain(*words)
            if run.status == 0:
                assert_same(source.db, destination)
    except Exception:
        print(";\n".join(generator.done))
        raise
