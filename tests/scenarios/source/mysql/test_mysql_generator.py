"""Seeded DDL and DML, which walcap meets live, from behind and between kills.

--seeds 1-200 runs more. A seed chooses the destination, the metadata and the statements.
"""

import pytest

from holds import holds
from mysql_generator import Generator
from mysql_selects import assert_same, stem

__all__ = ["holds"]
pytestmark = [pytest.mark.slow, pytest.mark.memory]

DESTINATIONS = ["sqlite", "postgresql", "file", "mariadb", "postgresql"]
ROUNDS, STEPS = 4, 7


def pytest_generate_tests(metafunc):
    seeds = []
    for part in (metafunc.config.getoption("--seeds") or "1-2").split(","):
        first, _, last = part.partition("-")
        seeds += range(int(first), int(last or first) + 1)
    metafunc.parametrize("seed", seeds)


def prepare_in_lower_case(source, target):
    """Makes the tables as a user would, whose names the server folds and cuts."""
    source.fetch(target, "--target-schema", "model", "--node", 9, "--copy-schema", "tables")
    target.sql(f"CREATE SCHEMA {source.db.name}")
    for table, columns, key in target.rows(
        "SELECT relname, string_agg(format('%s %s %s', attname, format_type(atttypid, atttypmod),"
        "  CASE WHEN attnotnull THEN 'NOT NULL' END), ', '),"
        " (SELECT lower(pg_get_constraintdef(oid)) FROM pg_constraint WHERE conrelid = c.oid"
        "  AND contype = 'p') FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0"
        " WHERE relnamespace = 'model'::regnamespace AND relkind = 'r' GROUP BY c.oid, relname"
    ):
        target.sql(f"CREATE TABLE {source.db.name}.{table} ({columns}{f', {key}' * bool(key)})")
    target.sql("DROP SCHEMA model CASCADE")


def objects_of(target, schema):
    """Columns, defaults, counters, indexes and foreign keys, however their names are spelled."""
    names = "ARRAY(SELECT attname::text FROM unnest({}) n LEFT JOIN pg_attribute ON attnum = n"
    names += " AND attrelid = {})"
    rows = target.rows(
        "SELECT relname, parts, what FROM (SELECT attrelid, ARRAY[attname::text], concat_ws(' ',"
        "  format_type(atttypid, atttypmod), attnotnull, CASE WHEN attidentity <> '' OR"
        "  pg_get_expr(adbin, adrelid) ~ 'nextval' THEN 'counter' ELSE pg_get_expr(adbin, adrelid)"
        "  END) FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum"
        "  WHERE attnum > 0 AND NOT attisdropped"
        f" UNION SELECT indrelid, {names.format('indkey', 'indrelid')}, concat('index ',"
        "  indisunique) FROM pg_index WHERE indexrelid::regclass::text !~ 'walcap_'"
        f" UNION SELECT conrelid, {names.format('conkey', 'conrelid')} || (SELECT relname::text"
        "  FROM pg_class WHERE oid = confrelid), concat('key ', confdeltype, confupdtype)"
        "  FROM pg_constraint WHERE contype = 'f') AS o(oid, parts, what)"
        " JOIN pg_class USING (oid) WHERE relkind = 'r' AND relnamespace = %s::regnamespace",
        schema,
    )
    return {(stem(table), *(stem(x or "") for x in parts), what) for table, parts, what in rows}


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
        is_prepared = engine == "postgresql" and generator.chance(0.4)
        if is_prepared:
            prepare_in_lower_case(source, destination)
        # A first run that came later would not match the tables that have lost their names.
        if generator.chance(0.8) or is_prepared:
            source.walcap.call("fetch", "--source", source.db.uri, *words)
            generator.makes_foreign_keys = engine != "file"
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
        if engine == "postgresql":
            source.fetch(destination, "--target-schema", "anew", "--node", 8)
            assert objects_of(destination, source.db.name) == objects_of(destination, "anew")
    except Exception:
        print(";\n".join(generator.done))
        raise
