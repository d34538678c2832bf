"""What preflight and verify say of a schema, and what is refused by name."""

import re

import pytest

from schemas import SHOP

pytestmark = [pytest.mark.since(13), pytest.mark.slow]

# The catalogs by which the two extensions are known, as their sources define them.
HYPERTABLE = """CREATE SCHEMA _timescaledb_catalog;
    CREATE TABLE _timescaledb_catalog.hypertable (id int PRIMARY KEY, schema_name name,
    table_name name);
    INSERT INTO _timescaledb_catalog.hypertable VALUES (1, 'public', 'reading')"""
SHARDED = """SET allow_system_table_mods = on;
    CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass);
    INSERT INTO pg_dist_partition VALUES ('reading')"""


def preflight(walcap, uri, *flags, expect):
    checked = walcap.command("preflight", "--snapshot", "--target", uri, *flags, expect=None)
    assert checked.status == expect, checked.text + checked.log
    return checked.text


def obey(db, side, text):
    db.script(" ".join(re.findall(rf"run on the {side}: (.*;)", text)))


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        ("DROP INDEX item_name", "missing object: index public.item_name"),
        ("ALTER TABLE item ALTER how DROP DEFAULT", "missing object: default of public.item.how"),
        ("ALTER TABLE item DISABLE TRIGGER noted", "differing object: firing"),
        ("ALTER TABLE place DISABLE ROW LEVEL SECURITY", "missing object: row security"),
        ("REVOKE INSERT ON item FROM PUBLIC", "missing object: grant of INSERT"),
        ("ALTER FUNCTION shout STRICT", "differing object: function public.shout"),
        ("ALTER TABLE sale DETACH PARTITION sale_old", "missing object: attachment"),
        ("SELECT setval('kind_id_seq', 1)", 'kind_id_seq" has not reached 2'),
        ("SELECT lo_put(4242, 0, 'J')", "large object 4242"),
        ("SELECT lo_unlink(4242)", "large object 4242"),
    ],
)
def test_verify_fails_on_what_the_target_lacks(migration, damage, finding):
    migration.change(SHOP)
    migration.fetch()
    migration.target.sql(damage)
    assert finding in migration.verify(expect=1).text


def test_a_plain_table_fits_a_partitioned_one(migration):
    migration.change("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1), (11)")
    migration.target.script(
        """CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
        CREATE TABLE high PARTITION OF t DEFAULT"""
    )
    migration.drain()
    migration.change("CREATE INDEX ON t (n); UPDATE t SET n = 1")
    migration.drain()
    assert "extra" not in migration.verify().text


def test_preflight_rehearses_the_schema_and_leaves_nothing(any_migration):
    any_migration.change(SHOP)
    assert "the target took" in preflight(any_migration.walcap, any_migration.uri, expect=0)
    assert any_migration.target.value("SELECT count(*) FROM pg_class WHERE oid >= 16384") == 0


def test_roles_that_the_target_lacks_are_named(new_cluster, walcap, db):
    target = new_cluster().create_database()
    db.script(
        """CREATE ROLE "Shop Owner"; CREATE ROLE reader LOGIN; CREATE TABLE t (id int PRIMARY KEY);
        ALTER TABLE t OWNER TO "Shop Owner"; GRANT SELECT ON t TO reader"""
    )
    text = preflight(walcap, target.dsn, expect=1)
    assert "CREATE ROLE reader" in walcap.drain("--snapshot", "--target", target.dsn, expect=1).log
    obey(target, "target", text)
    preflight(walcap, target.dsn, expect=0)
    walcap.drain("--snapshot", "--target", target.dsn)
    assert target.value("SELECT tableowner FROM pg_tables WHERE tablename = 't'") == "Shop Owner"


def test_preflight_finds_missing_privileges(migration):
    source, target = migration.source, migration.target
    source.sql("CREATE TABLE t (id int PRIMARY KEY)", "CREATE ROLE weak LOGIN REPLICATION")
    target.sql("CREATE TABLE t (id int PRIMARY KEY)", "GRANT CREATE ON SCHEMA public TO weak")
    uri = migration.uri.replace("postgres@", "weak@")
    text = preflight(migration.walcap, uri, expect=1)
    assert "role weak may not write it" in text
    obey(target, "target", text)
    preflight(migration.walcap, uri, expect=0)
    as_weak = "--source", f"{source.dsn} user=weak"
    assert "GRANT SELECT" in preflight(migration.walcap, uri, *as_weak, expect=1)
    source.sql("GRANT SELECT ON t TO weak", "ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    assert "ALTER ROLE weak BYPASSRLS" in preflight(migration.walcap, uri, *as_weak, expect=1)


def test_a_stop_without_the_source_is_no_success(new_cluster, new_walcap, db):
    source = new_cluster().create_database()
    source.sql("CREATE TABLE t (id serial PRIMARY KEY)")
    run = new_walcap(source).start("--snapshot", "--target", db.dsn)
    run.wait_for_log("copied public.t")
    source.sql("INSERT INTO t VALUES (7)")
    run.wait_until(lambda: db.value("SELECT id FROM t"), "the row")
    run.wait_until(lambda: db.value("SELECT to_regclass('t_id_seq')"), "the sequence")
    source.cluster.crash()
    assert "could not be asked for its sequences" in run.stop(expect=1).log
    assert db.value("INSERT INTO t DEFAULT VALUES RETURNING id") == 8


@pytest.mark.parametrize(
    ("script", "name"),
    [(HYPERTABLE, "TimescaleDB"), (SHARDED, "Citus")],
    ids=["timescale", "citus"],
)
def test_tables_that_cannot_be_carried_are_refused(migration, script, name):
    migration.change(f"CREATE TABLE reading (id int PRIMARY KEY); CREATE TABLE t (); {script}")
    assert name in preflight(migration.walcap, migration.uri, expect=1)
    for refused in (migration.fetch(expect=1), migration.drain(expect=1)):
        assert f"public.reading is a {name}" in refused.log
    migration.drain("--exclude-table", "public.reading", "--exclude-table", "pg_dist_partition")
    assert migration.target.value("SELECT to_regclass('reading')") is None
