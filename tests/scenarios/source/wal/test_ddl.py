"""The catalog follows DDL through the WAL: every row has the shape of its own time.

walcap is stopped while each script runs, so the server's present catalog cannot help it.
"""

import pytest

from lib import Audit, Comparison, rows_of

TABLE = """CREATE TABLE t(id int PRIMARY KEY, v text); ALTER TABLE t REPLICA IDENTITY FULL;
    INSERT INTO t VALUES (1, '10'), (2, NULL), (3, repeat('0', 9000));"""
WRITE = "INSERT INTO t(id) VALUES (4); UPDATE t SET id = id + 10; DELETE FROM t WHERE id = 12;"
CATALOGS = ["pg_class", "pg_attribute", "pg_type", "pg_namespace", "pg_enum", "pg_index"]


def case(name, script, since="9.5", short=False):
    marks = [pytest.mark.since(since), *[pytest.mark.short] * short]
    return pytest.param(script, id=name, marks=marks)


ALTERATIONS = [
    case("add", "ALTER TABLE t ADD a int, ADD b text", short=True),
    case(
        "add_default", "ALTER TABLE t ADD a text DEFAULT 'x', ADD b int[] DEFAULT '{1}'", short=True
    ),
    case("add_long_default", "ALTER TABLE t ADD a text DEFAULT repeat('long ', 2000)"),
    case("add_volatile_default", "ALTER TABLE t ADD a text DEFAULT md5(random()::text)"),
    case("add_serial", "ALTER TABLE t ADD a serial"),
    case("add_identity", "ALTER TABLE t ADD a int GENERATED ALWAYS AS IDENTITY", "10"),
    case("add_generated", "ALTER TABLE t ADD a int GENERATED ALWAYS AS (id * 2) STORED", "12"),
    case("add_then_cluster", "ALTER TABLE t ADD a int DEFAULT 7; CLUSTER t USING t_pkey"),
    case("drop", "ALTER TABLE t DROP v", short=True),
    case("drop_and_add_again", "ALTER TABLE t DROP v; ALTER TABLE t ADD v date"),
    case("rename_column", "ALTER TABLE t RENAME v TO w"),
    case("retype", "ALTER TABLE t ALTER v TYPE numeric USING v::numeric + id", short=True),
    case("retype_twice", "ALTER TABLE t ALTER id TYPE int8; ALTER TABLE t ALTER id TYPE int2"),
    case("retype_in_place", "ALTER TABLE t ALTER v TYPE varchar"),
    case(
        "not_null",
        "UPDATE t SET v = ''; ALTER TABLE t ALTER v SET NOT NULL, ALTER v SET DEFAULT ''",
    ),
    case(
        "rename_there_and_back",
        "ALTER TABLE t RENAME TO u; DELETE FROM u; ALTER TABLE u RENAME TO t",
    ),
    case("move", "CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s; SET search_path = s"),
    case("rename_schema", "ALTER SCHEMA public RENAME TO s; SET search_path = s", short=True),
    case("replace", "ALTER TABLE t RENAME TO old; CREATE TABLE t(v bool, id int8 PRIMARY KEY)"),
    case("drop_and_create", "DROP TABLE t; CREATE TABLE t(v bool, id int PRIMARY KEY)"),
    case("create_as", "CREATE TABLE u AS TABLE t; SELECT * INTO w FROM u"),
    case("cluster", "CLUSTER t USING t_pkey", short=True),
    case("reindex", "ALTER TABLE t REPLICA IDENTITY DEFAULT; REINDEX TABLE t"),
    case(
        "unlogged_and_back",
        "ALTER TABLE t SET UNLOGGED; DELETE FROM t WHERE id = 1; ALTER TABLE t SET LOGGED",
    ),
    case("truncate", "TRUNCATE t"),
    case(
        "new_key",
        "ALTER TABLE t REPLICA IDENTITY DEFAULT, DROP CONSTRAINT t_pkey, ADD k serial PRIMARY KEY",
    ),
    case("undone", "SAVEPOINT s; ALTER TABLE t DROP v, ALTER id TYPE text; ROLLBACK TO s"),
    case("grant", "GRANT SELECT (v), UPDATE ON t TO PUBLIC; ALTER TABLE t SET (fillfactor = 50)"),
]


@pytest.mark.parametrize("script", ALTERATIONS)
def test_alteration_between_writes(audit, script):
    audit.check(f"{TABLE} BEGIN; {script}; COMMIT; {WRITE}")


@pytest.mark.parametrize("script", ALTERATIONS)
def test_alteration_of_a_table_from_the_snapshot_amid_writes(db, tmp_path, script):
    db.script(TABLE)
    audit = Audit(tmp_path, db)
    audit.check(f"BEGIN; UPDATE t SET v = '11' WHERE id = 1; {script}; {WRITE} COMMIT;")


@pytest.mark.short
def test_each_step_in_a_run_of_its_own(audit):
    audit.check(TABLE)
    audit.check("ALTER TABLE t ADD a int DEFAULT 3; UPDATE t SET v = 'x';")
    audit.check("ALTER TABLE t RENAME TO u; CREATE TABLE t(id int); INSERT INTO t VALUES (1);")
    audit.check("VACUUM FULL u; VACUUM FULL pg_class; ALTER TABLE u DROP v; UPDATE u SET a = 4;")
    audit.check("DROP TABLE t; ALTER TABLE u RENAME TO t; DELETE FROM t WHERE id = 1;")


@pytest.mark.short
def test_restart_while_a_transaction_with_ddl_is_open(db, audit):
    """The restart position stays behind it, so the renames after it are read twice."""
    audit.check(f"{TABLE} CREATE TABLE a(x int); CREATE TABLE b(y text);")
    session = db.connect()
    session.sql("BEGIN", "CREATE TABLE late(id int)", "INSERT INTO late VALUES (1)")
    swap = "ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b;"
    for _ in range(3):
        audit.check(f"{swap} INSERT INTO a DEFAULT VALUES;")
    session.sql("ALTER TABLE late ADD more int", "INSERT INTO late VALUES (2, 2)", "COMMIT")
    assert [row for _, _, row in rows_of(audit.check())] == [{"id": 1}, {"id": 2, "more": 2}]


def test_rolled_back_ddl_leaves_no_trace(audit):
    events = audit.check(f"""{TABLE}
        BEGIN; ALTER TABLE t DROP v; ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (9); ROLLBACK;
        BEGIN; DROP TABLE t; PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p';
        INSERT INTO t VALUES (5, 'still here');""")
    assert rows_of(events)[-1] == ("insert", "t", {"id": 5, "v": "still here"})


@pytest.mark.parametrize(
    "catalog", [pytest.param(CATALOGS[0], marks=pytest.mark.short), *CATALOGS[1:], ""]
)
def test_rewrite_of_a_catalog(audit, catalog):
    audit.check(f"""{TABLE} CREATE TYPE e AS ENUM ('a'); VACUUM FULL {catalog};
        ALTER TYPE e ADD VALUE 'b'; CREATE SCHEMA s; ALTER TABLE t ADD mood e;
        UPDATE t SET mood = 'b'; VACUUM FULL {catalog};""")
    audit.check(f"ALTER TABLE t SET SCHEMA s; SET search_path = s; ALTER TABLE t DROP v; {WRITE}")


def test_rewrites_of_catalogs_amid_a_transactions_own_ddl(audit):
    cluster_class = "CLUSTER pg_class USING pg_class_oid_index"
    audit.check(f"""{TABLE} BEGIN; ALTER TABLE t ADD n int;
        CLUSTER pg_attribute USING pg_attribute_relid_attnum_index; ALTER TABLE t RENAME n TO m;
        SAVEPOINT s; CLUSTER pg_namespace USING pg_namespace_oid_index;
        ALTER TABLE t RENAME TO gone; ROLLBACK TO s; {WRITE} COMMIT;
        BEGIN; {cluster_class}; ALTER TABLE t RENAME TO u; {cluster_class}; DELETE FROM u; COMMIT;
        ALTER TABLE u RENAME TO t; INSERT INTO t VALUES (1);""")


def test_rewrite_of_a_catalog_that_is_rolled_back(audit):
    audit.check(f"""{TABLE}
        BEGIN; CLUSTER pg_class USING pg_class_oid_index; ROLLBACK;
        BEGIN; CLUSTER pg_namespace USING pg_namespace_oid_index; ROLLBACK;
        CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s; SET search_path = s; {WRITE}""")


def test_catalog_pages_are_pruned_and_reused(audit):
    churn = "CREATE TABLE c(a int, b text); ALTER TABLE c RENAME a TO z; DROP TABLE c;" * 30
    audit.check(f"""{TABLE} {churn} VACUUM pg_class; VACUUM FREEZE pg_attribute; CHECKPOINT;
        {churn} ALTER TABLE t RENAME v TO w; {WRITE}""")


@pytest.mark.short
def test_types_made_and_altered_on_the_way(compare):
    compare.check("""CREATE TYPE e AS ENUM ('a'); CREATE TYPE pair AS (n int, m e);
        CREATE DOMAIN d AS pair[]; CREATE TYPE span AS RANGE (subtype = e);
        CREATE TABLE t(p pair, d d, s span);
        INSERT INTO t VALUES ('(1,a)', '{"(2,a)"}', '[a,a]');
        ALTER TYPE e ADD VALUE 'b'; ALTER TYPE e RENAME TO f; ALTER DOMAIN d RENAME TO g;
        ALTER TYPE pair ADD ATTRIBUTE extra text; INSERT INTO t SELECT p, d, '[a,b)' FROM t;
        ALTER TYPE pair DROP ATTRIBUTE n; CREATE SCHEMA s; ALTER TYPE f SET SCHEMA s;
        INSERT INTO t SELECT * FROM t;""")


def test_column_whose_type_is_a_table(compare):
    compare.check("""CREATE TABLE inner_row(a int); CREATE VIEW v AS SELECT 1 n, 'x'::text s;
        CREATE TABLE t(r inner_row, w v, c pg_namespace); INSERT INTO t VALUES ('(1)', '(2,y)');
        ALTER TABLE inner_row ADD b text; INSERT INTO t SELECT * FROM t;
        INSERT INTO t(c) SELECT n FROM pg_namespace n WHERE nspname = 'pg_toast';""")


@pytest.mark.since("11")
def test_defaults_for_older_rows_from_the_snapshot_follow_renames(db, tmp_path):
    db.script(f"""{TABLE} CREATE TYPE e AS ENUM ('a', 'b "'); CREATE DOMAIN d AS e;
        CREATE TABLE other(); ALTER TABLE t ADD label e DEFAULT 'a', ADD empty e[] DEFAULT '{{}}',
        ADD labels d[] DEFAULT '[0:1][3:4]={{{{a,NULL}},{{"b \\"",a}}}}',
        ADD name regclass DEFAULT 'other', ADD names regclass[] DEFAULT '{{t,other}}';""")
    Comparison(tmp_path, db).check("""DELETE FROM t WHERE id = 1;
        ALTER TYPE e RENAME VALUE 'a' TO 'z'; ALTER TABLE other RENAME TO another;
        DELETE FROM t WHERE id = 2;""")


@pytest.mark.since("11")
def test_composite_default_from_the_snapshot_is_not_guessed_once_its_type_changes(db, walcap):
    db.script(f"""{TABLE} CREATE TYPE e AS ENUM ('superuser'); CREATE TYPE p AS (role e);
        ALTER TABLE t ADD c p DEFAULT '(superuser)';""")
    walcap.init()
    db.script("""ALTER TYPE e ADD VALUE 'user'; DELETE FROM t WHERE id = 1;
        ALTER TYPE p ADD ATTRIBUTE extra int; DELETE FROM t WHERE id = 2;""")
    stopped = walcap.drain(expect=1)
    assert [event["old"]["c"] for event in stopped.events if "old" in event] == ["(superuser)"]
    assert "column c" in stopped.log


def test_row_of_a_table_as_a_value_has_the_default_of_an_added_column(compare):
    output = compare.check("""CREATE TABLE t(id int); INSERT INTO t VALUES (1);
        ALTER TABLE t ADD c int DEFAULT 7; CREATE TABLE history(old t);
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO history VALUES (OLD); RETURN OLD; END $$;
        CREATE TRIGGER keep AFTER DELETE ON t FOR EACH ROW EXECUTE PROCEDURE keep();
        DELETE FROM t;""")
    assert "old[t]:'(1,7)'" in output


def test_names_swapped_in_one_transaction_are_never_taken_twice(audit):
    audit.check("""CREATE TABLE a(x int); CREATE TABLE b(y text); CREATE SCHEMA s;
        CREATE TABLE s.a(z date); CREATE TABLE doomed();
        BEGIN; ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b;
        ALTER TABLE b ADD n int; DROP TABLE doomed; ALTER TABLE b RENAME TO doomed;
        ALTER SCHEMA s RENAME TO u; ALTER SCHEMA public RENAME TO s;
        ALTER SCHEMA u RENAME TO public; INSERT INTO a VALUES ('2020-01-01'); COMMIT;""")


def test_materialized_view(audit):
    audit.check(f"""{TABLE} CREATE MATERIALIZED VIEW m AS SELECT id FROM t;
        INSERT INTO t VALUES (4); REFRESH MATERIALIZED VIEW m;""")
    audit.check("""CREATE UNIQUE INDEX ON m(id); INSERT INTO t VALUES (5);
        REFRESH MATERIALIZED VIEW CONCURRENTLY m;""")
    audit.check("REFRESH MATERIALIZED VIEW m WITH NO DATA;")


@pytest.mark.since("13")
def test_large_value_is_unchanged_just_after_a_rewrite(compare):
    """The plugins of 11.5 and 12.3 keep the rewrite's chunks, and show them in the next row."""
    output = compare.check("""CREATE TABLE t(n int, body text);
        ALTER TABLE t ALTER body SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, repeat('x', 9000));
        BEGIN; ALTER TABLE t ALTER n TYPE int8; UPDATE t SET n = 2; COMMIT;""")
    assert "unchanged-toast-datum" in output


def test_rewrite_of_an_empty_table(audit):
    audit.check(f"{TABLE} DELETE FROM t; ALTER TABLE t ALTER id TYPE int8; VACUUM FULL t; {WRITE}")


def test_identity_index_built_concurrently(audit):
    events = audit.check("""CREATE TABLE t(id int NOT NULL, v int); INSERT INTO t VALUES (1, 1);
        CREATE UNIQUE INDEX CONCURRENTLY i ON t(id); ALTER TABLE t ADD PRIMARY KEY USING INDEX i;
        UPDATE t SET v = 2;""")
    assert events[-2]["key"] == {"id": 1}


def test_identity_index_dropped(audit):
    events = audit.check("""CREATE TABLE t(id int NOT NULL, v int); CREATE UNIQUE INDEX i ON t(id);
        ALTER TABLE t REPLICA IDENTITY USING INDEX i; INSERT INTO t VALUES (1, 1);
        UPDATE t SET v = 2; DROP INDEX CONCURRENTLY i; UPDATE t SET id = 3;""")
    assert [event.get("key") for event in events if event["op"] == "update"] == [{"id": 1}, None]


@pytest.mark.since("11")
def test_partitions_attached_altered_and_detached(audit):
    audit.check("""CREATE TABLE t(id int PRIMARY KEY, v text) PARTITION BY LIST (id);
        CREATE TABLE a PARTITION OF t FOR VALUES IN (1); CREATE TABLE b(v text, id int NOT NULL);
        INSERT INTO b VALUES ('early', 2); ALTER TABLE t ATTACH PARTITION b FOR VALUES IN (2);
        INSERT INTO t VALUES (1, 'x'); ALTER TABLE t ADD n int DEFAULT 1;
        ALTER TABLE t ALTER v TYPE varchar(9); UPDATE t SET n = 2;
        ALTER TABLE t DETACH PARTITION a; UPDATE a SET n = 3; DROP TABLE t;""")


@pytest.mark.since("18")
def test_virtual_generated_column_is_null(compare):
    output = compare.check("""CREATE TABLE t(id int, g int GENERATED ALWAYS AS (id * 2) VIRTUAL);
        INSERT INTO t VALUES (4);""")
    assert "id[integer]:4" in output


def test_user_table_named_like_a_transient_one(walcap, db):
    db.sql("CREATE TABLE t(id int)")
    walcap.init()
    name = f"pg_temp_{db.value('SELECT %s::regclass::oid', 't')}"
    db.sql(f"CREATE TABLE {name}(id int)", f"INSERT INTO {name} VALUES (1)")
    assert walcap.drain().rows == [("insert", name, {"id": 1})]


def test_the_tables_of_a_renamed_schema_come_in_the_order_of_their_making(db, walcap):
    """A node that was restarted must give the order that it would have given without."""
    names = [f"t{number}" for number in range(100)]
    walcap.init()
    db.sql("CREATE SCHEMA s", ";".join(f"CREATE TABLE s.{name} (id int)" for name in names))
    walcap.drain()
    db.sql("ALTER TABLE s.t0 ADD v int")
    walcap.drain()
    db.sql("ALTER SCHEMA s RENAME TO r")
    assert [event["table"] for event in walcap.drain().events if event["op"] == "schema"] == names
