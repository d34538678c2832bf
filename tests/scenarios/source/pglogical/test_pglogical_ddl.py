"""What pglogical makes of DDL, which pgoutput shows late or never."""

import re
import shlex

import psycopg2
import pytest

from lib import parse_events
from publishing import FETCH_NAMES, NAMES, QUOTED, contents, drain, publish, start
from remedies import printed
from replicas import Replica, carried_tables, postgresql_tables
from schemas import require_same_schema

pytestmark = pytest.mark.since(10)


@pytest.fixture
def target(walcap, db, cluster):
    """A copy of a table t, which is published."""
    made = cluster.create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY, a text, b varchar(5))")
    db.sql("INSERT INTO t VALUES (1, 'a1', 'b1')")
    walcap.call("fetch", "--target", made.dsn, *FETCH_NAMES)
    return made


STEPS = [
    "ALTER TABLE t ADD c int; INSERT INTO t VALUES (2, 'a2', 'b2', 2)",
    "ALTER TABLE t RENAME a TO renamed; UPDATE t SET c = 3 WHERE id = 2",
    "ALTER TABLE t DROP c, ADD d int; INSERT INTO t(id, d) VALUES (3, 3)",
    "ALTER TABLE t ALTER b TYPE varchar(20); INSERT INTO t(id, b) VALUES (4, 'more than five')",
    "INSERT INTO t VALUES (5); ALTER TABLE t RENAME d TO e; UPDATE t SET e = 5 WHERE id = 5",
    "CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE fresh(id int PRIMARY KEY, m mood);"
    " INSERT INTO fresh VALUES (1, 'glad')",
    "ALTER TABLE t RENAME TO u; DELETE FROM u WHERE id = 3",
]


@pytest.mark.short
@pytest.mark.parametrize("when", ["live", "between_runs"])
def test_target_follows_what_is_unambiguous(walcap, db, target, when, version):
    default = ["ALTER TABLE u ADD f text NOT NULL DEFAULT 'old'; INSERT INTO u VALUES (6)"]
    process = start(walcap, "--target", target.dsn) if when == "live" else None
    for step in STEPS + default * (float(version) >= 11):
        db.sql(step)
        if process:
            process.wait_until(lambda: same(target, db), f"the target to follow {step}")
        else:
            drain(walcap, "--target", target.dsn)
            assert contents(target) == contents(db), step


def same(target, db):
    """The target may be altered while it is read."""
    try:
        return contents(target) == contents(db)
    except psycopg2.Error:
        return False


def test_backlog_has_each_row_in_the_shape_of_its_time(walcap, db, target):
    db.sql("UPDATE t SET b = 'b'", *STEPS[:2], *STEPS[3:4])
    db.sql("ALTER TABLE t RENAME renamed TO again; INSERT INTO t VALUES (9, 'a9')")
    drain(walcap, "--target", target.dsn)
    assert contents(target) == contents(db)


PARTITIONS = """CREATE TABLE p(id int PRIMARY KEY, a text, b text) PARTITION BY RANGE (id);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
    CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
    INSERT INTO p VALUES (1, 'a1', 'b1'), (11, 'a11', 'b11')"""
HEIRS = """CREATE TABLE up(id int PRIMARY KEY, a text, b text);
    CREATE TABLE down(own int, PRIMARY KEY (id)) INHERITS (up);
    INSERT INTO up VALUES (1, 'a1', 'b1'); INSERT INTO down VALUES (11, 'a11', 'b11')"""

# Each has tables of its own, so that one run can follow them all.
UNSENT = {
    "replaced column": [
        "ALTER TABLE t RENAME b TO x",
        "INSERT INTO t VALUES (2)",
        "ALTER TABLE t DROP x, ADD y int",
        "ALTER TABLE t DROP y",
    ],
    "volatile default": ["ALTER TABLE t ADD x float8 DEFAULT random()", "INSERT INTO t VALUES (2)"],
    "same type": ["ALTER TABLE t ALTER id TYPE int USING id * 100", "UPDATE t SET a = 'new'"],
    "idle rewrite": ["ALTER TABLE t ALTER b TYPE varchar(5) USING 'other'"],
    "wider key": ["ALTER TABLE t ALTER id TYPE bigint", "INSERT INTO t VALUES (1e10)"],
    "swap": [
        "CREATE TABLE u(LIKE t INCLUDING ALL); INSERT INTO u VALUES (7);"
        " DROP TABLE t; ALTER TABLE u RENAME TO t",
        "INSERT INTO t VALUES (2)",
    ],
    "dropped": ["INSERT INTO t VALUES (2)", "DROP TABLE t"],
    "idle changes": ["ALTER TABLE t RENAME a TO z", "ALTER TABLE t ADD c int DEFAULT 5, DROP b"],
    "exchanged names": [
        "ALTER TABLE t RENAME TO x; ALTER TABLE p2 RENAME TO t; ALTER TABLE x RENAME TO p2"
    ],
    "empty table": ["CREATE TABLE later(id serial PRIMARY KEY, t int REFERENCES t)"],
    "keyless table": [
        "CREATE TABLE later AS SELECT 1 n UNION SELECT 2",
        "UPDATE later SET n = 3 WHERE n = 1",
    ],
    "new label": ["ALTER TYPE mood ADD VALUE 'sad'", "INSERT INTO moods VALUES (2, 'sad')"],
    "renamed label": ["ALTER TYPE mood RENAME VALUE 'glad' TO 'gay'", "UPDATE moods SET id = 2"],
    "new partition": [
        "CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30)",
        "UPDATE p SET id = 21 WHERE id = 1",
    ],
    "partitions' columns": [
        "ALTER TABLE p RENAME a TO x; ALTER TABLE p RENAME b TO a; ALTER TABLE p RENAME x TO b",
        "UPDATE p SET id = id + 1",
    ],
    "partitions' new column": ["ALTER TABLE p ADD c int", "UPDATE p SET c = 1 WHERE id = 1"],
    "detached": ["ALTER TABLE p DETACH PARTITION p1", "ALTER TABLE p DROP a", "DELETE FROM p"],
    "detached key": [
        "ALTER TABLE p DETACH PARTITION p1",
        "ALTER TABLE p1 RENAME CONSTRAINT p_t_fkey TO other",
    ],
    "partitions' fill": [
        "ALTER TABLE p ADD c int DEFAULT 5; ALTER TABLE p ALTER c SET DEFAULT 6",
        "UPDATE p SET c = 1 WHERE id = 1",
    ],
    "exchanged parents": [
        "ALTER TABLE p RENAME TO x; ALTER TABLE q RENAME TO p; ALTER TABLE x RENAME TO q",
        "UPDATE q SET id = id + 1",
    ],
    "exchanged keys": [
        "ALTER INDEX t_pkey RENAME TO x; ALTER INDEX p1_pkey RENAME TO t_pkey;"
        " ALTER INDEX x RENAME TO p1_pkey; SELECT FROM p"
    ],
    "trigger": ["ALTER TABLE t ALTER id TYPE bigint"],
    "heirs' columns": [
        "ALTER TABLE up RENAME a TO x; ALTER TABLE up RENAME b TO a; ALTER TABLE up RENAME x TO b",
        "UPDATE up SET id = id + 1",
    ],
    "heirs' renames": [
        "ALTER TABLE up RENAME a TO x; UPDATE ONLY up SET id = 2",
        "ALTER TABLE up RENAME x TO y; UPDATE down SET id = 12",
    ],
    "heirs' replaced column": [
        "ALTER TABLE up DROP a; UPDATE ONLY up SET id = 2",
        "ALTER TABLE up ADD a int; UPDATE ONLY up SET a = 2",
        "UPDATE down SET a = 12",
    ],
    "idle heir": [
        "ALTER TABLE up ADD c int; ALTER TABLE up RENAME a TO x",
        "INSERT INTO up VALUES (2)",
    ],
    "attached": [
        "CREATE TABLE p3(LIKE p INCLUDING ALL); INSERT INTO p3 VALUES (25)",
        "ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30)",
    ],
    "retention": [
        "DROP TABLE p1; CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (-5) TO (10)",
        "INSERT INTO p VALUES (2)",
    ],
    "out and back": [
        f"ALTER PUBLICATION {QUOTED} DROP TABLE t",
        "INSERT INTO t VALUES (2)",
    ],
}

FURNISHINGS = {
    "detached key": "; ALTER TABLE p ADD t int REFERENCES t",
    "exchanged parents": """; CREATE TABLE q(id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE q1 PARTITION OF q DEFAULT""",
    "trigger": """CREATE TABLE log(id int PRIMARY KEY);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT
            AS 'BEGIN INSERT INTO log VALUES (1); RETURN NULL; END';
        CREATE TRIGGER note AFTER DELETE OR TRUNCATE ON t EXECUTE FUNCTION note();
        ALTER TABLE t ENABLE ALWAYS TRIGGER note""",
}


def in_schema(case, statement):
    schema = re.sub(r"\W", "_", case)
    return f"CREATE SCHEMA IF NOT EXISTS {schema}; SET LOCAL search_path = {schema}; {statement}"


@pytest.mark.since(12)
@pytest.mark.parametrize(
    "when", ["stopped", pytest.param("live", marks=[pytest.mark.slow, pytest.mark.threads])]
)
def test_what_pgoutput_does_not_send_arrives(walcap, db, cluster, when):
    db.sql("CREATE ROLE app LOGIN REPLICATION", f"ALTER DATABASE {db.name} OWNER TO app")
    db.sql("SET ROLE app")
    for case, steps in UNSENT.items():
        tables = "CREATE TABLE t(id int PRIMARY KEY, a text, b varchar(5));"
        tables += "INSERT INTO t VALUES (1, 'a1', 'b1');"
        tables += PARTITIONS * bool(re.search(r"\bp\d?\b", " ".join(steps)))
        tables += HEIRS * ("heir" in case)
        tables += FURNISHINGS.get(case, "")
        tables += (
            "CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE moods(id int PRIMARY KEY, m mood);"
            " INSERT INTO moods VALUES (1, 'glad')"
        ) * ("label" in case)
        db.sql(in_schema(case, tables))
    target = cluster.create_database()
    flags = ["--source", "user=app", "--target", target.dsn]
    walcap.call("fetch", *flags, *FETCH_NAMES)
    node = start(walcap, *flags) if when == "live" else None
    for case, steps in UNSENT.items():
        db.sql(*(in_schema(case, step) for step in steps))
    if node:
        node.wait_until(lambda: same(target, db), "the target to follow", timeout=120)
        node.stop()
    log = drain(walcap, *flags, timeout=120).log
    assert postgresql_tables(target) == postgresql_tables(db)
    require_same_schema(db, target, "--no-publications")
    assert not re.search("resyncing idle_(changes|heir)", log)


@pytest.mark.since(12)
@pytest.mark.parametrize(
    ("engine", "schema"), [("sqlite", "all"), ("postgresql", "tables"), ("postgresql", "all")]
)
def test_materialized_views_are_followed(walcap, db, cluster, make_target, engine, schema):
    db.sql(
        "CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1)",
        "CREATE MATERIALIZED VIEW kept AS TABLE t; CREATE UNIQUE INDEX ON kept (id)",
        "CREATE MATERIALIZED VIEW gone AS TABLE t",
    )
    target = make_target(engine, cluster=cluster)
    walcap.call("fetch", "--target", target.uri, *FETCH_NAMES, "--copy-schema", schema)
    assert "resync" not in drain(walcap, "--target", target.uri).log
    for step in (
        "INSERT INTO t VALUES (2); REFRESH MATERIALIZED VIEW CONCURRENTLY kept",
        "DROP MATERIALIZED VIEW gone; CREATE MATERIALIZED VIEW later AS TABLE t",
        "DELETE FROM t WHERE id = 1; REFRESH MATERIALIZED VIEW later",
    ):
        db.sql(step)
        drain(walcap, "--target", target.uri)
        Replica(walcap, target).require_tables(carried_tables(db))


@pytest.mark.since(12)
def test_sqlite_lets_go_of_a_key_to_a_parent(walcap, db, make_target):
    db.sql(HEIRS, "CREATE TABLE t(id int PRIMARY KEY, up int REFERENCES up)")
    target = make_target("sqlite")
    walcap.call("fetch", "--target", target.uri, *FETCH_NAMES)
    db.sql("ALTER TABLE up RENAME TO top", "ALTER TABLE top ADD n serial")
    db.sql("ALTER TABLE t ADD n serial, ALTER up SET NOT NULL")
    drain(walcap, "--target", target.uri)
    Replica(walcap, target).require_tables(carried_tables(db))


@pytest.mark.since(11)
def test_rows_keep_their_shape_across_other_tables_resyncs(walcap, db, target, monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "165")  # so that a shape which is freed early shows
    db.sql(in_schema("one", PARTITIONS), in_schema("two", PARTITIONS))
    drain(walcap, "--target", target.dsn)
    resynced = ";".join(UNSENT["partitions' columns"])
    described = "ALTER TABLE public.t SET (fillfactor = 50); UPDATE public.t SET b = 'again'"
    db.sql(
        in_schema("one", f"{resynced}; UPDATE public.t SET a = 'one'"),
        in_schema("two", f"{resynced}; UPDATE public.t SET a = 'two'; {described}"),
    )
    assert "resyncing two.p1" in drain(walcap, "--target", target.dsn).log
    assert contents(target) == contents(db)


def test_own_publication_lets_go_of_a_table_that_loses_its_key(walcap, db, target):
    db.sql("ALTER TABLE t DROP CONSTRAINT t_pkey")
    log = drain(walcap, "--target", target.dsn).log
    db.sql("UPDATE t SET a = 'taken'")
    drain(walcap, "--target", target.dsn)
    assert contents(target) == contents(db)
    db.sql(printed("ALTER TABLE .*", log), "UPDATE t SET a = 'before'")
    drain(walcap, "--target", target.dsn)
    db.sql("UPDATE t SET a = 'after'")
    assert "resync" not in drain(walcap, "--target", target.dsn).log
    assert contents(target) == contents(db)


def test_own_publication_keeps_to_the_selection_of_its_fetch(walcap, db, cluster):
    db.sql("CREATE TABLE a1(id int PRIMARY KEY)")
    target = cluster.create_database()
    walcap.call("fetch", "--target", target.dsn, *FETCH_NAMES, "--table-filter", "^a|'\\$")
    db.sql("CREATE TABLE a2 AS SELECT 1 id", "CREATE TABLE b(id int PRIMARY KEY)")
    drain(walcap, "--target", target.dsn, "--set-replica-identity")
    assert db.rows("SELECT tablename FROM pg_publication_tables ORDER BY 1") == [("a1",), ("a2",)]
    assert contents(target) == {"public.a1": [], "public.a2": [('{"id": 1}',)]}


def test_rows_written_before_their_table_was_published_are_waited_for(walcap, db, target):
    db.sql("CREATE TABLE late(id int PRIMARY KEY)")
    with db.connect() as writer:
        writer.sql("BEGIN; INSERT INTO late VALUES (1)")
        node = start(walcap, "--target", target.dsn, "--until", "now")
        node.wait_for_log("the resync waits for backend")
        writer.sql("COMMIT")
    node.wait()
    assert contents(target) == contents(db)


def test_recopy_puts_a_table_right(walcap, db, target):
    target.sql("UPDATE t SET a = 'other'")
    assert "0 inserted, 1 updated" in drain(walcap, "--target", target.dsn, "--recopy", "t").log
    assert contents(target) == contents(db)


def test_tables_join_and_leave_a_publication_of_the_users(walcap, db, cluster):
    db.sql("CREATE TABLE t(id int)", "CREATE TABLE late AS SELECT 1 id")
    publish(db, "TABLE t")
    target = cluster.create_database()
    target.sql("CREATE TABLE t(id int)")
    drain(walcap, "--target", target.dsn)
    db.sql(f"ALTER PUBLICATION {QUOTED} ADD TABLE late", "INSERT INTO late VALUES (2)")
    drain(walcap, "--target", target.dsn)
    assert contents(target) == contents(db)
    db.sql(f"ALTER PUBLICATION {QUOTED} DROP TABLE late")
    assert "late has left the publication" in drain(walcap, "--target", target.dsn).log
    db.sql("DROP TABLE late")
    drain(walcap, "--target", target.dsn)
    assert target.rows("TABLE late ORDER BY 1") == [(1,), (2,)]


def test_rows_of_an_unlogged_spell_arrive_and_a_truncate_is_no_doubt(walcap, db, cluster, version):
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", f"CREATE PUBLICATION {QUOTED} FOR ALL TABLES")
    target = cluster.create_database()
    walcap.call("fetch", "--target", target.dsn, *FETCH_NAMES)
    db.sql("ALTER TABLE t SET UNLOGGED", "INSERT INTO t VALUES (1)", "ALTER TABLE t SET LOGGED")
    drain(walcap, "--target", target.dsn)
    assert contents(target) == contents(db)
    db.sql("TRUNCATE t", "INSERT INTO t VALUES (2)")
    assert ("resync" in drain(walcap, "--target", target.dsn).log) == (version == "10")
    assert contents(target) == contents(db)


def test_an_archive_is_never_resynced_and_the_printed_flags_pass_its_stop(walcap, db, cluster):
    table = "CREATE TABLE t(id int PRIMARY KEY, n int)"
    target = cluster.create_database()
    db.sql(table)
    target.sql(table)
    publish(db, "TABLE t WITH (publish = 'insert')")
    db.sql("INSERT INTO t VALUES (1, 1), (2, 2)", "DELETE FROM t WHERE id = 1")
    drain(walcap, "--target", target.dsn)
    rewrite = "ALTER TABLE t ALTER n TYPE int USING n * 10"
    db.sql(rewrite)
    refusal = drain(walcap, "--target", target.dsn, expect=1).log
    target.sql(rewrite)
    flags = shlex.split(printed("(?<=pass it with ).*(?=, or)", refusal))
    walcap.call("pglogical", *NAMES, "--target", target.dsn, *flags)
    db.sql("DROP TABLE t")
    drain(walcap, "--target", target.dsn)
    assert target.rows("TABLE t ORDER BY 1") == [(1, 10), (2, 20)]


def test_file_has_the_changes_and_then_a_reload(walcap, db):
    db.sql("CREATE TABLE t(id int PRIMARY KEY, n int)", "CREATE TABLE gone(id int)")
    publish(db, "TABLE t, gone")
    drain(walcap, "--output", "out")
    db.sql("INSERT INTO t VALUES (1, 1)", "ALTER TABLE t ALTER n TYPE int USING n * 10")
    db.sql("DROP TABLE gone")
    drain(walcap, "--output", "out")
    drain(walcap, "--output", "out")
    events = parse_events((walcap.directory / "out").read_bytes())
    rows = [(e["op"], e.get("new")) for e in events if e["op"] in ("insert", "truncate")]
    assert rows == [
        ("insert", {"id": 1, "n": 1}),
        ("truncate", None),
        ("insert", {"id": 1, "n": 10}),
    ]
    assert [e["before"]["table"] for e in events if e["op"] == "schema" and not e["after"]] == [
        "gone"
    ]


@pytest.mark.since(15)
def test_row_filter_holds_for_the_copy_and_brings_toasted_values(walcap, db, cluster):
    db.sql("CREATE TABLE t(id int PRIMARY KEY, body text, secret text)")
    db.sql("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    db.sql("INSERT INTO t SELECT g, repeat('x', 9000), 's' FROM unnest('{1, 2, 200}'::int[]) g")
    db.sql(f"CREATE PUBLICATION {QUOTED} FOR TABLE t(id, body) WHERE (id > 100)")
    target = cluster.create_database()
    walcap.call("fetch", "--target", target.dsn, *FETCH_NAMES)
    db.sql("UPDATE t SET id = 101, secret = 'later' WHERE id = 1")
    drain(walcap, "--target", target.dsn)
    rows = "SELECT id, length(body), secret FROM t ORDER BY 1"
    assert target.rows(rows) == [(101, 9000, None), (200, 9000, "s")]


@pytest.mark.since(13)
def test_changes_under_the_name_of_the_root(walcap, db, cluster, make_target):
    db.sql(PARTITIONS)
    db.sql(f"CREATE PUBLICATION {QUOTED} FOR TABLE p WITH (publish_via_partition_root)")
    target, flat = cluster.create_database(), make_target("sqlite")
    walcap.call("fetch", "--target", target.dsn, *FETCH_NAMES)
    for steps in ("new partition", "partitions' new column", "partitions' columns", "retention"):
        db.sql(*UNSENT[steps])
        assert ("resync" in drain(walcap, "--target", target.dsn).log) <= ("new" not in steps)
        assert contents(target) == contents(db), steps
    db.cluster.drop_slots()
    refusal = walcap.call("fetch", "--target", flat.uri, *FETCH_NAMES, expect=1).log
    db.sql(printed("ALTER PUBLICATION .*", refusal))
    walcap.call("fetch", "--target", flat.uri, *FETCH_NAMES)
    db.sql("INSERT INTO p VALUES (3)")
    drain(walcap, "--target", flat.uri)
    assert flat.rows("SELECT id FROM p ORDER BY 1") == db.rows("SELECT id FROM p ORDER BY 1")


def test_file_has_a_rename_as_one_column_and_types_that_are_gone(walcap, db):
    db.sql("CREATE TYPE mood AS ENUM ('glad')", "CREATE TABLE t(id int PRIMARY KEY, a int, m mood)")
    publish(db, "TABLE t")
    drain(walcap, "--output", "out")
    db.sql("ALTER TABLE t RENAME a TO b; INSERT INTO t VALUES (1, 2, 'glad')")
    db.sql("DROP TYPE mood CASCADE")
    drain(walcap, "--output", "out")
    _, schema, row, *_ = parse_events((walcap.directory / "out").read_bytes())
    columns = [
        [(column["number"], column["name"], column["type"]) for column in schema[side]["columns"]]
        for side in ("before", "after")
    ]
    assert columns == [[(1, "id", "integer"), (2, x, "integer"), (3, "m", "mood")] for x in "ab"]
    assert row["new"] == {"id": 1, "b": 2, "m": "glad"}


@pytest.mark.since(15)
def test_unpublished_columns_are_named_and_never_dropped(walcap, db, cluster):
    table = "CREATE TABLE t(id int PRIMARY KEY, secret text, a int, b int)"
    target = cluster.create_database()
    db.sql(table)
    target.sql(table)
    publish(db, "TABLE t(id, a, b)")
    db.sql("INSERT INTO t VALUES (1, 's', 2, 3)")
    log = drain(walcap, "--target", target.dsn).log
    assert "column secret of table public.t is not published" in log
    db.sql(f"ALTER PUBLICATION {QUOTED} SET TABLE t(id, b)", "INSERT INTO t VALUES (2)")
    drain(walcap, "--target", target.dsn)
    assert target.rows("TABLE t ORDER BY 1") == [(1, None, 2, 3), (2, None, None, None)]
    db.sql(f"ALTER PUBLICATION {QUOTED} SET TABLE t")
    drain(walcap, "--target", target.dsn)
    assert contents(target) == contents(db)


UNLOGGED = "CREATE UNLOGGED TABLE {0}(id int PRIMARY KEY); INSERT INTO {0} VALUES (1), (2)"


def test_the_ddl_of_unlogged_tables_is_followed(walcap, db, cluster):
    target = cluster.create_database()
    db.sql(*map(UNLOGGED.format, ["altered", "renamed", "dropped", "logged"]))
    db.sql(UNLOGGED.format("parent"), "ALTER TABLE altered ADD up int REFERENCES parent")
    walcap.call("fetch", "--target", target.dsn, *FETCH_NAMES)
    db.sql(
        UNLOGGED.format("late"),
        "TRUNCATE altered; ALTER TABLE altered ADD n int NOT NULL",
        "INSERT INTO altered VALUES (3, 1, 3)",
        "ALTER TABLE renamed RENAME TO other; DELETE FROM other WHERE id = 1",
        "DROP TABLE dropped",
        "ALTER TABLE logged ADD n int DEFAULT 7, SET LOGGED; UPDATE logged SET id = 3 WHERE id = 1",
    )
    drain(walcap, "--target", target.dsn)
    assert contents(target) == contents(db)
    unlogged = "SELECT relname FROM pg_class WHERE relpersistence = 'u' ORDER BY 1"
    assert target.rows(unlogged) == db.rows(unlogged)


def test_a_copied_unlogged_table_joins_the_users_publication(walcap, db, cluster):
    target = cluster.create_database()
    db.sql(UNLOGGED.format("t"), f"CREATE PUBLICATION {QUOTED} FOR ALL TABLES")
    walcap.call("fetch", "--target", target.dsn, *FETCH_NAMES)
    db.sql("ALTER TABLE t SET LOGGED", "UPDATE t SET id = 3 WHERE id = 1")
    drain(walcap, "--target", target.dsn)
    assert contents(target) == contents(db)


def test_primary_keys_swap_their_names(walcap, db, target):
    db.sql("CREATE TABLE u(id int PRIMARY KEY)")
    drain(walcap, "--target", target.dsn)
    db.sql(
        "ALTER INDEX t_pkey RENAME TO passing; ALTER INDEX u_pkey RENAME TO t_pkey;"
        " ALTER INDEX passing RENAME TO u_pkey"
    )
    drain(walcap, "--target", target.dsn)
    names = "SELECT conname FROM pg_constraint WHERE conrelid = 'u'::regclass AND contype = 'p'"
    assert target.value(names) == "t_pkey"
    assert target.value(names.replace("'u'", "'t'")) == "u_pkey"
