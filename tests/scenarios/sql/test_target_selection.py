"""Rows that enter or leave a target without row changes, and what a target does by itself."""

import re

import pytest

from engines import on
from replicas import dump, replica, target

__all__ = ["replica", "target"]
pytestmark = [pytest.mark.once, pytest.mark.since("11")]


@on("postgresql", "mariadb", "sqlite")
@pytest.mark.parametrize("remedy", ["recopy", "by hand"])
def test_a_wider_selection_without_a_first_copy_asks_for_one(replica, remedy):
    replica.drain()
    replica.source.sql(*(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in "abc"))
    replica.drain()
    replica.source.sql(*(f"INSERT INTO {name} VALUES (1)" for name in "abc"))
    replica.drain("--table", "a")
    replica.source.sql(*(f"INSERT INTO {name} VALUES (2)" for name in "abc"))
    log = replica.drain(expect=1).log
    recopy, by_hand = re.search(r"until now; add (.*); or .*, add (.*)", log).groups()
    if remedy == "by hand":
        replica.target.sql("INSERT INTO b VALUES (1)", "INSERT INTO c VALUES (1)")
    replica.drain(*(recopy if remedy == "recopy" else by_hand).split())
    replica.source.sql(*(f"INSERT INTO {name} VALUES (3)" for name in "abc"))
    replica.drain()
    assert [replica.target.dump(name) for name in "abc"] == [[(1,), (2,), (3,)]] * 3


@on("postgresql", "sqlite")
def test_a_table_that_joins_the_selection_asks_for_its_copy(replica):
    flags = ("--snapshot", "--table", "p", "--table", "it's*")
    replica.source.sql(
        "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id)",
        "CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); INSERT INTO p VALUES (1)",
        "CREATE TABLE p2 (id int PRIMARY KEY); INSERT INTO p2 VALUES (2)",
        "CREATE TABLE other AS SELECT 3 AS id",
    )
    replica.drain(*flags)
    replica.source.sql("ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2)")
    assert "start again with --recopy public.p2\n" in replica.drain(*flags, expect=1).log
    replica.drain(*flags, "--recopy", "public.p2")
    replica.source.sql('''ALTER TABLE other RENAME TO "it's [x]"''')
    (log,) = replica.drain_obeying(*flags)
    assert r"--recopy 'public.it'\''s \[x]'" in log
    replica.require_equal()

    replica.source.sql("ALTER TABLE p DETACH PARTITION p1", "DELETE FROM p1")
    assert "public.p1 leaves the selected tables" in replica.drain(*flags).log
    assert replica.target.dump("p1") == [(1,)]
    replica.source.sql("ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1, 5)")
    replica.source.sql("INSERT INTO p VALUES (5)")
    assert len(replica.drain_obeying(*flags)) == 1
    replica.require_equal()


@on("sqlite", "mariadb")
def test_text_that_a_change_of_its_type_makes_stale_asks_for_a_copy(replica):
    replica.source.sql(
        "CREATE TYPE e AS ENUM ('x', 'unused'); CREATE TYPE c AS (a int)",
        "CREATE TABLE t AS SELECT '{x}'::e[] AS v; CREATE TABLE u AS SELECT ROW(1)::c AS v",
    )
    replica.drain("--snapshot")
    replica.source.sql("ALTER TYPE e RENAME VALUE 'unused' TO 'still unused'")
    replica.drain()
    replica.source.sql("ALTER TYPE e RENAME VALUE 'x' TO 'y'", "ALTER TYPE c ADD ATTRIBUTE b int")
    labels, attributes = replica.drain_obeying()
    assert "the label 'x' was renamed" in labels and "--recopy public.t\n" in labels
    assert "type c has other attributes now" in attributes
    replica.require_equal()


@on("sqlite")
def test_two_new_tables_of_one_name_are_not_merged(replica):
    replica.walcap.init()
    replica.source.sql("CREATE TABLE t (a int)")
    replica.drain()
    replica.source.sql("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS a")
    assert "leave one out with --exclude-table" in replica.drain(expect=1).log
    assert replica.target.dump("t") == []


@on("postgresql")
def test_a_role_that_is_no_replica_is_told_what_fires_twice(replica):
    replica.target.sql(
        "CREATE ROLE plain LOGIN; GRANT ALL ON SCHEMA public TO plain",
        "CREATE TABLE a (id int PRIMARY KEY)",
        "CREATE TABLE b (id int REFERENCES a ON DELETE CASCADE)",
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
        "CREATE TRIGGER audit BEFORE INSERT ON a FOR EACH ROW EXECUTE PROCEDURE f()",
        "CREATE TRIGGER asleep BEFORE INSERT ON b FOR EACH ROW EXECUTE PROCEDURE f()",
        "ALTER TABLE b DISABLE TRIGGER asleep; ALTER TABLE a ENABLE ALWAYS TRIGGER audit",
    )
    try:
        log = replica.walcap.drain(
            "--target", replica.target.uri.replace("postgres@", "plain@")
        ).log
        assert "trigger audit on the target's public.a will fire" in log
        assert "cascade b_id_fkey on the target's public.b will fire" in log
        assert "asleep" not in log
        assert "cascade" not in replica.drain().log
    finally:
        replica.target.sql("DROP OWNED BY plain; DROP ROLE plain")


ACTS_TWICE = {
    "trigger": "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS"
    " 'BEGIN INSERT INTO public.audit VALUES (NEW.id); RETURN NEW; END';"
    ' CREATE TRIGGER "Note" AFTER INSERT ON t FOR EACH ROW EXECUTE PROCEDURE f()',
    "rule": "CREATE RULE note AS ON INSERT TO t DO ALSO INSERT INTO audit VALUES (NEW.id)",
}


@on("postgresql")
@pytest.mark.since("15")
@pytest.mark.parametrize(
    ("kind", "flags", "remedy"),
    [
        ("trigger", ["--snapshot"], "GRANT [^;]*"),
        ("trigger", [], r"ALTER TABLE \S+ DISABLE [^;\n]*"),
        ("rule", ["--snapshot"], r"ALTER TABLE \S+ DISABLE [^;\n]*"),
    ],
)
def test_a_role_that_is_no_replica_sets_off_no_trigger(replica, kind, flags, remedy):
    schema = ["CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE audit (id int)", ACTS_TWICE[kind]]
    replica.source.sql(*schema)
    replica.target.sql("CREATE ROLE plain LOGIN; GRANT ALL ON SCHEMA public TO plain")
    try:
        replica.target.sql("SET ROLE plain", *schema, "RESET ROLE")
        uri = replica.target.uri.replace("postgres@", "plain@")
        flags = [*flags, "--target", uri, "--copy-schema", "tables"]
        replica.walcap.init()
        replica.source.sql("INSERT INTO t VALUES (1)")
        log = replica.walcap.drain(*flags, expect=1).log
        assert re.search("table public.t: .*the target's triggers or rules would act", log)
        replica.target.sql(re.search(remedy, log)[0])
        replica.walcap.drain(*flags)
        assert replica.target.dump("t") == replica.target.dump("audit") == [(1,)]
    finally:
        replica.target.sql("DROP OWNED BY plain CASCADE; DROP ROLE plain")


@on("mariadb", "mysql")
def test_triggers_of_mysql_are_named(replica):
    replica.target.sql(
        "CREATE TABLE a (id int)",
        "CREATE TRIGGER audit BEFORE INSERT ON a FOR EACH ROW SET NEW.id = NEW.id",
    )
    assert "trigger audit on the target's a will fire" in replica.drain().log


@on("postgresql")
@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_a_clean_stop_sets_the_sequences(replica):
    replica.source.sql(
        "CREATE TABLE t (id serial PRIMARY KEY, n bigint GENERATED ALWAYS AS IDENTITY)",
        "CREATE SEQUENCE free; CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE unused",
        "CREATE SEQUENCE restarted INCREMENT 10; CREATE SEQUENCE ahead",
        "CREATE TABLE forced (id serial)",
    )
    dump(replica.source, replica.target, "--schema-only")
    replica.target.sql("SELECT setval('ahead', 500)")
    replica.walcap.init()
    replica.source.sql(
        "INSERT INTO t SELECT FROM generate_series(1, 5); DELETE FROM t WHERE id > 2",
        "ALTER TABLE t RENAME TO u; ALTER SEQUENCE t_id_seq RENAME TO u_id_seq",
        "SELECT setval('free', 70), setval('down', -9), nextval('ahead')",
        "ALTER SEQUENCE restarted RESTART 40; INSERT INTO forced VALUES (30)",
    )
    replica.target.sql("INSERT INTO forced VALUES (35)")
    replica.drain()
    names = ("t_id_seq", "t_n_seq", "free", "down", "unused", "restarted", "ahead", "forced_id_seq")
    values = [replica.target.value("SELECT nextval(%s)", name) for name in names]
    assert values == [6, 6, 71, -10, 1, 40, 501, 36]


@on("mariadb", "mysql", "sqlite")
def test_a_clean_stop_sets_the_counters(replica):
    counted = "AUTOINCREMENT" if replica.target.engine == "sqlite" else "AUTO_INCREMENT"
    replica.target.sql(f"CREATE TABLE t (id INTEGER PRIMARY KEY {counted}, a int)")
    replica.walcap.init()
    replica.source.sql(
        "CREATE TABLE t (id serial PRIMARY KEY, a int)",
        "INSERT INTO t (a) VALUES (1); SELECT setval('t_id_seq', 40)",
    )
    replica.drain()
    replica.target.sql("INSERT INTO t (a) VALUES (2)")
    assert replica.target.dump("t") == [(1, 1), (41, 2)]


@on("postgresql")
@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_a_materialized_view_of_a_dumped_schema_stops_the_copy(replica):
    replica.source.sql("CREATE MATERIALIZED VIEW m AS SELECT 1 AS a")
    dump(replica.source, replica.target, "--schema-only")
    (log,) = replica.drain_obeying("--snapshot", "--copy-schema", "tables")
    assert "the target has public.m as a materialized view" in log
    replica.source.sql("REFRESH MATERIALIZED VIEW m")
    replica.drain()
    replica.require_equal()


@on("postgresql")
def test_changes_go_to_the_target_schema(replica):
    replica.walcap.init()
    replica.source.script(
        """CREATE SCHEMA a; CREATE SCHEMA b; CREATE TYPE a.e AS ENUM ('x');
        CREATE TABLE a.p (id int, e a.e) PARTITION BY LIST (id);
        CREATE TABLE b.t PARTITION OF a.p DEFAULT; INSERT INTO a.p VALUES (1, 'x');
        ALTER TABLE b.t SET SCHEMA a; ALTER TABLE a.p RENAME TO q;
        ALTER TABLE a.q ADD n int DEFAULT 2;
        ALTER SCHEMA a RENAME TO c;"""
    )
    replica.drain("--target-schema", "all")
    assert sorted(replica.target.tables()) == ["q", "t"]
    assert replica.target.dump("q", "all") == [(1, "x", 2)]
