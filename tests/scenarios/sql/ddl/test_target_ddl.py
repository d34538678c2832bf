"""A target follows the source's DDL, or stops with what to do about it."""

import pytest

from ddl_cases import CASES, scripts
from engines import engines, on
from format.test_sql_format import flags_for, pipe
from lib import Cluster
from lib.installs import conda_environment
from lib.targets import new_target
from replicas import Replica, dump, replica, target

__all__ = ["replica", "target"]
MAIN_ENGINES = ("postgresql", "mariadb", "sqlite")


def cases_for(replica, names=CASES):
    return scripts(replica.source.cluster.major, names)


def begin(replica, script, *flags):
    """Bring what script makes to the target."""
    replica.walcap.init()
    replica.source.script(script)
    return replica.drain(*flags)


@pytest.mark.parametrize(
    "target",
    [
        pytest.param("postgresql", marks=pytest.mark.short),
        *engines("cockroachdb", "mariadb", "mysql", "sqlite"),
    ],
    indirect=True,
)
def test_changes_are_followed(replica):
    first, later = cases_for(replica)
    replica.source.script(first)
    replica.drain("--snapshot")
    replica.require_equal()
    replica.source.script(later)
    replica.drain()
    replica.require_equal()


@on("postgresql")
@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_changes_are_followed_on_a_dumped_schema(replica):
    first, later = cases_for(replica)
    replica.source.script(first)
    dump(replica.source, replica.target, "--schema-only")
    replica.drain("--snapshot")
    replica.source.script(later)
    replica.drain()
    replica.require_equal()
    assert replica.target.rows("SELECT conname FROM pg_constraint WHERE contype = 'f'") == [
        ("pet_owner_fkey",)
    ]
    assert not replica.target.value("SELECT to_regtype('old_state')")
    assert not replica.target.rows("SELECT relname FROM pg_class WHERE relpersistence = 'u'")


@pytest.mark.once
@on(*MAIN_ENGINES, "mysql")
def test_the_sql_format_has_the_statements(replica):
    """Without a source to ask, it knows no parents and no order of labels."""
    alone = [name for name in CASES if "partitions" not in name and name != "labels"]
    replica.walcap.init()
    replica.source.script("\n".join(cases_for(replica, alone if replica.is_postgresql else CASES)))
    pipe(replica.walcap.drain(*flags_for(replica.target)).stdout, replica.target)
    replica.require_equal()


@pytest.mark.parametrize(
    "names",
    [
        pytest.param(["table swap", "columns", "labels"], id="some"),
        pytest.param(CASES, marks=pytest.mark.long, id="all"),
    ],
)
@pytest.mark.since("12")
@on(*MAIN_ENGINES, "mysql")
def test_stop_goes_on_once_its_statements_are_run(replica, names):
    first, later = cases_for(replica, names)
    begin(replica, first)
    replica.source.script(later)
    logs = replica.drain_obeying("--on-ddl", "stop")
    assert len(logs) >= 10
    assert all("--on-ddl is stop" in log for log in logs)
    replica.require_equal()


@pytest.mark.once
@on("postgresql")
def test_stop_changes_nothing_and_ignore_goes_past(replica):
    begin(replica, "CREATE TABLE t (id int PRIMARY KEY, a int)")
    replica.source.sql(
        "INSERT INTO t VALUES (1, 1); ALTER TABLE t DROP a; INSERT INTO t VALUES (2)"
    )
    for _ in range(2):
        log = replica.drain("--on-ddl", "stop", expect=1).log
        assert 'run on the target: ALTER TABLE ONLY "public"."t" DROP COLUMN "a";' in log
        assert replica.target.dump("t") == [(1, 1)]
    replica.drain("--on-ddl", "ignore")
    assert replica.target.dump("t") == [(1, 1), (2, None)]


@pytest.mark.once
@on(*MAIN_ENGINES)
def test_rows_of_the_target_are_never_wiped_or_merged(replica):
    target = replica.target
    target.sql("CREATE TABLE t (id int)", "INSERT INTO t VALUES (9)")
    target.sql("CREATE TABLE v (id int)", "INSERT INTO v VALUES (8)")
    replica.walcap.init()
    replica.source.sql("CREATE TABLE t AS SELECT 1 AS id", "ALTER TABLE t RENAME TO v")
    assert "the target has rows in a table of that name" in replica.drain(expect=1).log
    assert target.dump("t") == [(9,)]
    target.sql("DELETE FROM t")
    log = replica.drain(expect=1).log
    assert "renamed to public.v, and the target has a table of that name already" in log
    assert target.dump("v") == [(8,)]
    replica.obey(log)
    replica.drain()
    assert target.dump("v") == [(1,)]


@pytest.mark.once
@pytest.mark.since("12")
@on(*MAIN_ENGINES)
def test_a_column_added_by_hand_gets_the_value_of_older_rows(replica):
    begin(replica, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    replica.target.sql("ALTER TABLE t ADD a int")
    replica.source.sql("ALTER TABLE t ADD a int DEFAULT 5, ADD at timestamp DEFAULT now()")
    replica.drain()
    replica.target.assert_matches(replica.source, "t")
    replica.target.sql("INSERT INTO t (id) VALUES (2)")
    (_, _, earlier), (_, a, later) = replica.target.dump("t")
    assert a == 5 and later > earlier


@pytest.mark.once
@pytest.mark.since("12")
@on(*MAIN_ENGINES)
def test_a_new_type_without_a_rewrite_keeps_the_values(replica):
    begin(
        replica,
        """CREATE TABLE t (id int PRIMARY KEY, a timestamp, b timestamptz, c bit(2), d xml);
        INSERT INTO t VALUES (1, '2020-01-02 03:04:05.5', '2020-01-02 03:04:05+00', '10',
        '<a/>')""",
    )
    replica.source.sql(
        """SET timezone = UTC; ALTER TABLE t ALTER a TYPE timestamptz, ALTER b TYPE timestamp,
        ALTER c TYPE varbit, ALTER d TYPE text"""
    )
    replica.drain()
    replica.target.assert_matches(replica.source, "t")


@pytest.mark.once
@on("postgresql")
def test_what_is_left_out_is_listed(replica):
    log = begin(
        replica,
        """CREATE EXTENSION hstore; CREATE EXTENSION earthdistance CASCADE;
        CREATE TABLE t (id serial PRIMARY KEY, up int REFERENCES t CHECK (up > 0), h hstore[],
            e earth, name text COLLATE "C" UNIQUE); INSERT INTO t (h) VALUES ('{a=>1}')""",
        *("--copy-schema", "tables"),
    ).log
    assert (
        "created public.t on the target, leaving out indexes t_name_key; checks not_3d, not_point, "
        "on_surface, t_up_check; foreign keys t_up_fkey; the defaults of id; the collations of name"
    ) in log
    replica.require_equal()


@pytest.mark.once
@on("postgresql")
def test_a_view_in_the_way_is_named(replica):
    begin(replica, "CREATE TABLE t (id int PRIMARY KEY, a int); INSERT INTO t VALUES (1, 1)")
    replica.target.sql("CREATE VIEW seen AS SELECT a FROM t")
    replica.source.sql("ALTER TABLE t ALTER a TYPE bigint")
    log = replica.drain(expect=1).log
    assert """view "public"."seen" is in the way""" in log
    assert replica.target.dump("seen") == [(1,)]
    replica.obey(log)
    replica.drain()
    replica.require_equal()


@pytest.mark.once
@pytest.mark.since("12")
@on(*MAIN_ENGINES)
def test_a_parent_that_would_lack_rows_stops_the_run(replica):
    replica.target.sql("CREATE TABLE p (id int)")
    replica.walcap.init()
    replica.source.sql(
        "CREATE TABLE p (id int) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p DEFAULT",
        "INSERT INTO p VALUES (1)",
    )
    (log,) = replica.drain_obeying()
    assert "public.p1 is a partition" in log
    replica.require_equal()


@pytest.mark.once
@pytest.mark.since("12")
@on("postgresql")
def test_a_lock_on_the_source_holds_up_no_new_table(replica):
    replica.walcap.init()
    replica.source.sql(
        "CREATE TABLE p (id serial) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p DEFAULT",
        "INSERT INTO p VALUES (1)",
    )
    replica.target.sql("CREATE SEQUENCE p_id_seq")
    with replica.source.connect() as migration:
        migration.sql("BEGIN; LOCK p")
        run = replica.walcap.start("--target", replica.target.uri)
        run.wait_until(lambda: replica.target.value("SELECT to_regclass('p1')"), "the table")
    run.stop()
    replica.require_equal()


@pytest.mark.once
@pytest.mark.since("12")
@on("postgresql")
def test_attributes_of_a_composite_are_followed(replica):
    begin(
        replica,
        """CREATE TYPE e AS ENUM ('x'); CREATE TYPE c AS (a int, b e[]);
        CREATE TABLE t (v c); CREATE TABLE u (v c[]); INSERT INTO t VALUES (ROW(1, '{x}'))""",
    )
    replica.source.script(
        """BEGIN; ALTER TYPE c DROP ATTRIBUTE a; ALTER TYPE c ADD ATTRIBUTE a text; COMMIT;
        ALTER TYPE e RENAME VALUE 'x' TO 'y'; INSERT INTO u VALUES (ARRAY[ROW('{y}', 'z')::c]);"""
    )
    replica.drain()
    replica.require_equal()


@pytest.mark.once
@on("sqlite")
def test_sqlite_keeps_what_a_remade_table_had(replica):
    target = replica.target
    target.sql(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, own TEXT DEFAULT 'mine')",
        "CREATE INDEX by_a ON t (a)",
        "CREATE VIEW seen AS SELECT a, own FROM t",
        "CREATE TABLE u (id INTEGER PRIMARY KEY, a INTEGER CHECK (a > 0))",
    )
    begin(
        replica,
        """CREATE TABLE t (id int PRIMARY KEY, a int); CREATE TABLE u (id int PRIMARY KEY, a int);
        ALTER TABLE t ALTER a SET NOT NULL; INSERT INTO t VALUES (1, 2)""",
    )
    assert target.dump("seen") == [(2, "mine")]
    assert target.value("SELECT name FROM pragma_index_list('t')") == "by_a"
    replica.source.sql("ALTER TABLE u ALTER a SET NOT NULL")
    (log,) = replica.drain_obeying()
    assert "walcap cannot repeat all that it has (CHECK)" in log


@pytest.mark.once
@pytest.mark.since("12")
@on("mariadb", "mysql")
def test_mysql_keeps_what_a_changed_column_had(replica):
    target = replica.target
    target.sql(
        """CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, m ENUM('a', 'b'),
        s varchar(9) COLLATE utf8mb4_bin DEFAULT 'it''s' COMMENT 'mine')"""
    )
    begin(
        replica,
        """CREATE TYPE e AS ENUM ('a', 'b'); CREATE TABLE t (id int PRIMARY KEY, m e, s varchar(9));
        INSERT INTO t VALUES (1, 'a', 's'); ALTER TABLE t ALTER s SET NOT NULL;
        ALTER TYPE e ADD VALUE 'c'; ALTER TYPE e RENAME VALUE 'a' TO 'z';
        ALTER TABLE t ALTER id TYPE bigint; INSERT INTO t VALUES (2, 'c', 't')""",
    )
    target.sql("INSERT INTO t () VALUES ()")
    assert target.dump("t") == [(1, "z", "s"), (2, "c", "t"), (3, None, "it's")]
    assert not target.rows("SELECT 1 FROM t WHERE s = 'S'")
    assert "mine" in target.rows("SHOW CREATE TABLE t")[0][1]


@pytest.mark.once
@on("mariadb")
def test_a_kill_between_a_change_and_its_position_is_survived(replica):
    target = replica.target
    begin(replica, "CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 2)")
    replica.source.sql(
        """INSERT INTO t VALUES (3, 4); ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a;
        ALTER TABLE t RENAME c TO b; INSERT INTO t VALUES (5, 6)"""
    )
    altering = "SELECT 1 FROM information_schema.processlist WHERE db = %s AND info LIKE 'ALTER%%'"
    with target.db.connect() as reader, target.db.connect() as locker:
        reader.sql("BEGIN", "SELECT * FROM t")
        run = replica.walcap.start("--target", target.uri)
        run.wait_until(lambda: target.rows(altering, target.db.name), "a waiting ALTER TABLE")
        locker.sql("BEGIN", "SELECT * FROM bus_push_position FOR UPDATE")
        reader.sql("COMMIT")
        run.wait_until(lambda: target.rows("SHOW COLUMNS FROM t LIKE 'c'"), "the new name")
        run.kill()
    replica.drain()
    replica.require_equal()


@pytest.mark.conda
def test_the_modifiers_of_an_extension_are_kept(new_walcap):
    bindir = conda_environment("18-pgvector", "postgresql=18", "pgvector")
    with Cluster("18", bindir=bindir) as cluster, new_target("postgresql", cluster=cluster) as made:
        replica = Replica(new_walcap(cluster.create_database()), made)
        begin(
            replica,
            """CREATE EXTENSION vector; CREATE TABLE t (v vector(2), vs vector(1)[]);
            INSERT INTO t VALUES ('[1,2]', '{[3]}');
            ALTER TABLE t ALTER v TYPE vector(1) USING '[4]'""",
        )
        replica.require_equal()
