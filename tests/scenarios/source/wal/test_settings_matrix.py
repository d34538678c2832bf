"""Server settings that change what the WAL looks like."""

import pytest

from lib import ROOT, Audit

since = pytest.mark.since
# Each checkpoint makes the next change of every page, the catalogs' too, come as an image.
IMAGES = """CREATE TABLE t(id int PRIMARY KEY, v text); ALTER TABLE t REPLICA IDENTITY FULL;
    INSERT INTO t SELECT g, repeat(g::text, 50) FROM generate_series(1, 300) g;
    CHECKPOINT; ALTER TABLE t RENAME v TO w; UPDATE t SET w = 'x' WHERE id % 7 = 0;
    CHECKPOINT; SELECT count(*) FROM pg_attribute; ALTER TABLE t ADD n int DEFAULT 1;
    VACUUM FULL pg_class; CHECKPOINT; ALTER TABLE t RENAME TO u; DELETE FROM u WHERE id < 9;"""


def exercise(cluster, tmp_path):
    audit = Audit(tmp_path, cluster.create_database())
    audit.check((ROOT / "fixtures/workload.sql").read_text())
    audit.check(IMAGES)
    return audit


@since("11")
@pytest.mark.parametrize("megabytes", [1, 64])
def test_segment_size(new_cluster, tmp_path, megabytes):
    cluster = new_cluster({"min_wal_size": "128MB"}, initdb=[f"--wal-segsize={megabytes}"])
    audit = exercise(cluster, tmp_path)
    cluster.switch_wal()
    script = "INSERT INTO u SELECT g, repeat('y', 900) FROM generate_series(1000, 4000) g"
    audit.check(script, "--wal-dir", cluster.wal_dir)


@pytest.mark.short
def test_data_checksums(new_cluster, tmp_path):
    exercise(new_cluster(initdb=["--data-checksums"]), tmp_path)


@since("18")
def test_no_data_checksums(new_cluster, tmp_path):
    exercise(new_cluster(initdb=["--no-data-checksums"]), tmp_path)


@pytest.mark.short
def test_each_wal_compression(new_cluster, tmp_path):
    """Builds differ in which they have, so the server is asked."""
    cluster = new_cluster({"wal_compression": "on"})
    audit = exercise(cluster, tmp_path)
    methods = cluster.admin.value("SELECT enumvals FROM pg_settings WHERE name = 'wal_compression'")
    for method in methods or []:
        audit.check(f"SET wal_compression = {method}; DROP TABLE u; {IMAGES}")


@pytest.mark.short
def test_full_page_writes_off(new_cluster, tmp_path):
    exercise(new_cluster({"full_page_writes": "off"}), tmp_path)


def test_full_page_writes_turned_off_later(version, new_cluster, new_walcap):
    """A node that has passed the switch reads the catalogs' files. One behind reads older WAL."""
    # With checksums, setting a hint bit would log the page all the same.
    cluster = new_cluster(initdb=["--no-data-checksums"] * (float(version) >= 18))
    db = cluster.create_database()
    db.sql("CREATE TABLE early(id int PRIMARY KEY, v int)", "CHECKPOINT")
    prompt, behind = new_walcap(db, cluster.admin), new_walcap(db, cluster.admin, 2)
    prompt.init()
    behind.init()
    cluster.restart(full_page_writes="off")
    db.sql("CHECKPOINT")
    prompt.drain()
    db.script("ALTER TABLE early RENAME v TO w; INSERT INTO early VALUES (1, 2); CHECKPOINT;")
    assert prompt.drain().rows == [("insert", "early", {"id": 1, "w": 2})]
    assert behind.drain().rows == [("insert", "early", {"id": 1, "w": 2})]


def test_tablespaces(new_cluster, tmp_path):
    cluster = new_cluster()
    for name in ("home", "away"):
        cluster.admin.sql(f"CREATE TABLESPACE {name} LOCATION '{cluster.make_directory(name)}'")
    audit = Audit(tmp_path, cluster.create_database(options="TABLESPACE home"))
    audit.check(IMAGES)
    large = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 400) i)"
    for key, name in enumerate(("away", "pg_default", "home"), 1000):
        moved = f"ALTER TABLE u SET TABLESPACE {name}; INSERT INTO u VALUES ({key}, {large});"
        assert all(event["op"] != "truncate" for event in audit.check(moved))
    audit.check("CREATE TABLE v(id int) TABLESPACE away; TRUNCATE v; INSERT INTO v VALUES (1);")


def test_database_moved_to_another_tablespace(new_cluster, tmp_path):
    cluster = new_cluster()
    cluster.admin.sql(f"CREATE TABLESPACE away LOCATION '{cluster.make_directory('away')}'")
    db = cluster.create_database()
    audit = Audit(tmp_path, db)
    db.script("CREATE TABLE early(id int); INSERT INTO early VALUES (1);")
    db.session.close()
    cluster.admin.sql(f"ALTER DATABASE {db.name} SET TABLESPACE away")
    # The plugin cannot map the rows from before the move, so only the model judges.
    audit.comparison = None
    audit.check("ALTER TABLE early RENAME id TO n; INSERT INTO early VALUES (2);")


def test_session_defaults_do_not_change_values(db, tmp_path):
    for setting in (
        "DateStyle = German",
        "IntervalStyle = iso_8601",
        "TimeZone = 'XYZ-3'",
        "bytea_output = escape",
        "extra_float_digits = -3",
        "search_path = ''",
        f"standard_conforming_strings = {db.cluster.major >= 19}",  # which refuses off
        "default_transaction_isolation = serializable",
    ):
        db.sql(f"ALTER DATABASE {db.name} SET {setting}")
    db.script("""CREATE TABLE public.t(id int PRIMARY KEY); INSERT INTO public.t VALUES (1);
        ALTER TABLE public.t REPLICA IDENTITY FULL, ADD a timestamptz DEFAULT '2020-02-03 04:05+00',
        ADD b interval DEFAULT '1 day', ADD c bytea DEFAULT 'a',
        ADD d float8 DEFAULT 1048576.03125""")
    Audit(tmp_path, db).check("UPDATE public.t SET id = 2;")
