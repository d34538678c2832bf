"""--rename on SQL targets."""

import pytest

from engines import engines, on
from moving import PUBLICATION, SLOT, Move, printed_command

pytestmark = pytest.mark.slow

SHOP = """
    CREATE SCHEMA app;
    CREATE TYPE app.mood AS ENUM ('sad', 'glad');
    CREATE TABLE app.person (id serial PRIMARY KEY, name varchar(20) UNIQUE, mood app.mood);
    CREATE TABLE app.visit (id int PRIMARY KEY, person int REFERENCES app.person, n int);
    CREATE INDEX by_person ON app.visit (person);
    CREATE TABLE app.log (day int PRIMARY KEY) PARTITION BY RANGE (day);
    CREATE TABLE app.log1 PARTITION OF app.log FOR VALUES FROM (0) TO (10);
    INSERT INTO app.person (name) VALUES (current_database());
    INSERT INTO app.visit VALUES (1, 1, 1); INSERT INTO app.log VALUES (1)"""
READERS = """
    CREATE VIEW app.seen AS SELECT person.name, v.n,
            (SELECT max(log.day) FROM app.log) AS last_day
        FROM app.person JOIN app.visit v ON v.person = person.id;
    CREATE MATERIALIZED VIEW app.kept AS SELECT seen.name FROM app.seen;
    CREATE TABLE app.ticket (id int GENERATED ALWAYS AS IDENTITY, code int NOT NULL, other int,
        CONSTRAINT one_code UNIQUE (code));
    COMMENT ON CONSTRAINT one_code ON app.ticket IS 'app.ticket';
    ALTER TABLE app.ticket REPLICA IDENTITY USING INDEX one_code, CLUSTER ON one_code;
    CREATE STATISTICS app.pairs ON code, other FROM app.ticket;
    CREATE SEQUENCE app.free; SELECT setval('app.free', 7);
    CREATE POLICY own ON app.person
        USING (EXISTS (SELECT FROM app.visit WHERE visit.person = person.id));
    CREATE RULE note AS ON UPDATE TO app.ticket
        DO ALSO UPDATE app.visit SET n = visit.n + 1 WHERE visit.id = new.code;
    INSERT INTO app.ticket (code) VALUES (1), (2)"""
RELATIONS = (
    "SELECT relname FROM pg_class WHERE relnamespace = %s::regnamespace"
    " AND relname !~ '^bus_push' ORDER BY 1"
)


# Two engines are enough for each change; the others are for the long runs.
EVERY_ENGINE = pytest.mark.parametrize(
    "target",
    [
        pytest.param(*each.values, marks=[*each.marks, pytest.mark.long])
        for each in engines("mariadb", "mysql", "cockroachdb")
    ]
    + engines("postgresql", "sqlite"),
    indirect=True,
)


def drain(walcap, target, *flags, **options):
    return walcap.drain("--target", target.uri, *flags, **options)


def verify(walcap, target, *flags, expect=0):
    done = walcap.call("verify", "--target", target.uri, *flags, expect=None)
    assert done.status == expect, done.text + done.log
    return done


def two_sources(cluster, new_walcap, *scripts):
    for node, prefix in enumerate("ab", 1):
        db = cluster.create_database()
        db.sql(*scripts)
        yield prefix, db, new_walcap(db, None, node)


@pytest.mark.since(11)
@EVERY_ENGINE
def test_two_databases_are_gathered_in_one(cluster, new_walcap, target):
    sources = list(two_sources(cluster, new_walcap, SHOP))
    for prefix, db, walcap in sources:
        drain(walcap, target, "--snapshot", "--rename", f"app.*=shop.{prefix}_*")
        db.sql(
            "INSERT INTO app.person (name) VALUES ('two'); UPDATE app.visit SET n = 2",
            "ALTER TABLE app.visit ADD note int; ALTER TABLE app.visit RENAME TO call",
            "CREATE TABLE app.log2 PARTITION OF app.log FOR VALUES FROM (10) TO (20)",
            "INSERT INTO app.log VALUES (11); ALTER TABLE app.log RENAME TO diary",
            f"CREATE TABLE {prefix}1 (id serial PRIMARY KEY); INSERT INTO {prefix}1 VALUES (5)",
            f"ALTER TABLE {prefix}1 RENAME TO t; ALTER TABLE t SET SCHEMA app",
        )
        drain(walcap, target)
    for prefix, db, walcap in sources:
        assert target.dump(f"{prefix}_person", "shop") == [(1, db.name, None), (2, "two", None)]
        assert target.dump(f"{prefix}_call", "shop") == [(1, 1, 2, None)]
        assert target.dump(f"{prefix}_diary", "shop") == [(1,), (11,)]
        assert target.dump(f"{prefix}_t", "shop") == [(5,)]
        assert "extra" not in verify(walcap, target).text
        person = target.name(f"{prefix}_person", "shop")
        target.sql(f"INSERT INTO {person} (name) VALUES ('three')")
        assert target.value(f"SELECT max(id) FROM {person}") == 3
        with pytest.raises(Exception, match="(?i)duplicate|unique"):
            target.sql(f"INSERT INTO {person} (name) VALUES ('three')")
        verify(walcap, target, expect=1)
        verify(walcap, target, "--repair")
        assert len(target.dump(f"{prefix}_person", "shop")) == 2
    names = ("person", "call", "log1", "log2", "t")
    assert set(target.tables()) - {"a_diary", "b_diary"} == {
        f"{p}_{n}" for p in "ab" for n in names
    }


@on("postgresql")
@pytest.mark.since(11)
def test_the_whole_schema_moves_along(cluster, new_walcap, target):
    sources = list(two_sources(cluster, new_walcap, SHOP, READERS))
    for prefix, _, walcap in sources:
        drain(walcap, target, "--snapshot", "--rename", f"app.*=shop.{prefix}_*")

    def require_usable(walcap, db, start):
        assert target.rows(f"SELECT * FROM {start}seen") == [(db.name, 1, 1)]
        assert target.rows(f"SELECT * FROM {start}kept") == [(db.name,)]
        assert target.value(f"SELECT last_value FROM {start}free") == 7
        assert target.value(f"SELECT last_value FROM {start}ticket_id_seq") == 2
        verify(walcap, target)
        assert "to the target's schema" not in drain(walcap, target).log

    for prefix, db, walcap in sources:
        require_usable(walcap, db, f"shop.{prefix}_")
    names = [name for (name,) in target.rows(RELATIONS, "shop")]
    assert {"a_person_pkey", "b_person_id_seq", "by_person_a_visit", "one_code_b_ticket"} < {*names}
    assert target.value("SELECT qual FROM pg_policies WHERE tablename = 'a_person'").endswith(
        "WHERE (visit.person = a_person.id)))"
    )

    _, db, walcap = sources[0]
    drain(walcap, target, "--rename", "app.*=alone.*")
    require_usable(walcap, db, "alone.")
    assert target.rows(RELATIONS, "alone") == db.rows(RELATIONS, "app")
    assert [name for (name,) in target.rows(RELATIONS, "shop")] == [n for n in names if "b_" in n]


@EVERY_ENGINE
def test_a_change_of_names_keeps_the_rows(walcap, db, target):
    db.sql(
        "CREATE TABLE a (id int PRIMARY KEY)",
        "CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a)",
        "CREATE TABLE c (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (c)",
        "CREATE INDEX ON b (a, id); INSERT INTO a VALUES (1); INSERT INTO b VALUES (2, 1)",
        "INSERT INTO c VALUES (3); INSERT INTO heir VALUES (4)",
    )
    drain(walcap, target, "--snapshot")
    db.sql("CREATE TABLE old (n int PRIMARY KEY); INSERT INTO old VALUES (1)")
    drain(walcap, target)
    db.sql("INSERT INTO a VALUES (5); ALTER TABLE old RENAME TO new")
    run = drain(
        walcap, target, "--rename=a=b", "--rename=b=a", "--rename=heir=heir", "--rename=*=x_*"
    )
    assert "copied" not in run.log
    assert (target.dump("b"), target.dump("a")) == ([(1,), (5,)], [(2, 1)])
    assert (target.dump("x_c"), target.dump("x_new")) == ([(3,), (4,)], [(1,)])
    assert {name.removeprefix("walcap_only_") for name in target.tables()} == {
        *("a", "b", "x_c", "heir", "x_new")
    }
    verify(walcap, target)

    target.sql("CREATE TABLE taken (n int)")
    assert "another has that name" in drain(walcap, target, "--rename", "new=taken", expect=1).log
    target.sql("DROP TABLE taken")
    drain(walcap, target, "--rename", "none")
    for table in ("a", "b", "c", "new"):
        target.assert_matches(db, table)
    verify(walcap, target)


@on("mariadb")
def test_a_kill_amid_an_exchange_of_names(walcap, db, target):
    db.sql(*(f"CREATE TABLE {t} AS SELECT '{t}'::text AS {t}" for t in "ab"))
    drain(walcap, target, "--snapshot")
    waiting = "SELECT id FROM information_schema.processlist WHERE state LIKE '%metadata lock%'"
    target.sql("LOCK TABLES b READ")
    run = walcap.start("--target", target.uri, "--rename=a=b", "--rename=b=a")
    run.wait_until(lambda: target.server.admin.rows(waiting))
    run.kill()
    target.sql("UNLOCK TABLES")
    drain(walcap, target)
    assert (target.dump("a"), target.dump("b"), target.tables()) == ([("b",)], [("a",)], ["a", "b"])


@on("postgresql")
def test_another_nodes_table_stays_where_it_is(cluster, new_walcap, target):
    script = "CREATE TABLE t AS SELECT current_database()::text AS name"
    (_, one, first), (_, two, second) = two_sources(cluster, new_walcap, script)
    drain(first, target, "--snapshot")
    assert "has rows in it already" in drain(second, target, "--snapshot", expect=1).log
    drain(second, target, "--snapshot", "--rename", "t=u")
    assert (target.dump("t"), target.dump("u")) == ([(one.name,)], [(two.name,)])


@on("postgresql", "sqlite")
def test_a_shared_queue_finds_each_nodes_table(cluster, new_walcap, target):
    queue = ("--dlq-table-name", "q")
    for prefix, db, walcap in two_sources(
        cluster, new_walcap, "CREATE TABLE t (id int PRIMARY KEY)"
    ):
        drain(walcap, target, "--snapshot", *queue, "--rename", f"t={prefix}")
        target.sql(f"INSERT INTO {prefix} VALUES (1), (2)")
        db.sql(f"INSERT INTO t VALUES ({walcap.node})")
        drain(walcap, target, *queue)
        target.sql(f"DELETE FROM {prefix}")
    assert "2 applied" in walcap.call("dlq", "retry", "--target", target.uri, *queue).text
    assert (target.dump("a"), target.dump("b")) == ([(1,)], [(2,)])


@on("postgresql")
def test_names_that_cannot_be_are_refused(walcap, db, target):
    db.sql("CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (id int); CREATE TABLE a.u (id int)")
    for flags, message in [
        (("a.*=x.one",), "would be one table, x.one"),
        (("t=u",), "would be one table, a.u"),
        ((f"a.*=x.{'n' * 63}*",), "too long for PostgreSQL"),
        (("t=bus_push_copy",), "one of walcap's own tables"),
        (("t*=*",), "without a name"),
        (("a=shop",), "write --rename 'a.*=shop.*'"),
        (("a.*=x.*", "--target-schema", "y"), "give only the table's name"),
    ]:
        assert message in drain(walcap, target, "--snapshot", "--rename", *flags, expect=1).log
    assert "once for each" in drain(walcap, target, "--rename", "t=v,u=w", expect=2).log
    assert not target.tables() and not db.rows("SELECT FROM pg_replication_slots")

    flags = ("--target-schema", "y", "--rename")
    drain(walcap, target, "--snapshot", *flags, "*.*=*_*")
    db.sql("CREATE TABLE b.t (id int); INSERT INTO b.t VALUES (1); INSERT INTO a.t VALUES (2)")
    db.sql(f"CREATE TABLE b.{'n' * 63} AS SELECT 3 AS id")
    assert "too long for PostgreSQL" in drain(walcap, target, *flags[:2], expect=1).log
    drain(walcap, target, *flags[:2], "--rename=b.nn*=short", "--rename=*.*=*_*")
    assert [target.dump(t, "y") for t in ("b_t", "a_t", "short")] == [[(1,)], [(2,)], [(3,)]]
    target.sql("CREATE TABLE y.a_gone (id int)")
    assert "a_gone" in walcap.call("verify", "--target", target.uri, *flags[:2], expect=None).text


@on("postgresql", "sqlite")
def test_a_table_that_comes_later_is_refused_too(walcap, db, target):
    db.sql("CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (id int)")
    drain(walcap, target, "--snapshot", "--rename", "*.t=x.u")
    db.sql("INSERT INTO a.t VALUES (1); CREATE TABLE b.t AS SELECT 2 AS id")
    assert "would be one table" in drain(walcap, target, expect=1).log
    drain(walcap, target, "--rename=b.t=x.v", "--rename=*.t=x.u")
    assert (target.dump("u", "x"), target.dump("v", "x")) == ([(1,)], [(2,)])


def test_mysql_tables_and_their_cascades(source, make_target):
    target = make_target("postgresql")
    source.sql(
        "CREATE TABLE p (id int AUTO_INCREMENT PRIMARY KEY, n int, KEY (n))",
        "CREATE TABLE c (id int PRIMARY KEY, p int,"
        " FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)",
        "INSERT INTO p VALUES (1, 1), (2, 2)",
        "INSERT INTO c VALUES (1, 1), (2, 2)",
    )
    rename = ("--rename", "*.*=shop.my_*")
    source.fetch(target, *rename)
    source.sql("DELETE FROM p WHERE id = 1", "RENAME TABLE p TO q", "ALTER TABLE q ADD m int")
    source.drain("--target", target.uri, *rename)
    assert (target.dump("my_q", "shop"), target.dump("my_c", "shop")) == ([(2, 2, None)], [(2, 2)])
    assert target.value("INSERT INTO shop.my_q (n) VALUES (0) RETURNING id") == 3
    target.sql("DELETE FROM shop.my_q WHERE id = 3")
    source.verify(target, *rename)


def test_a_loop_through_other_names_has_no_echo(cluster, new_walcap):
    here, there = cluster.create_database(), cluster.create_database()
    here.sql("CREATE SCHEMA a; CREATE TABLE a.t (n int); ALTER TABLE a.t REPLICA IDENTITY FULL")
    there.sql("CREATE SCHEMA b; CREATE TABLE b.u (n int); ALTER TABLE b.u REPLICA IDENTITY FULL")
    nodes = [
        (new_walcap(here, None, 1), ("--target", there.dsn, "--rename", "a.t=b.u")),
        (new_walcap(there, None, 2), ("--target", here.dsn, "--rename", "b.u=a.t")),
    ]
    for walcap, flags in nodes:
        walcap.drain(*flags)
    here.sql("INSERT INTO a.t VALUES (1)")
    there.sql("INSERT INTO b.u VALUES (2)")
    for walcap, flags in nodes * 2:
        walcap.drain(*flags)
    assert here.rows("TABLE a.t ORDER BY 1") == there.rows("TABLE b.u ORDER BY 1") == [(1,), (2,)]


@pytest.mark.since(9.6)
def test_the_way_back_has_the_sources_names(migration):
    move, walcap = Move(migration), migration.walcap
    migration.drain("--rename", "*=shop.a_*")
    refused = move.cut_over("--fallback-node", 2, expect=1)
    assert "cannot map the target's names back" in refused.log and not move.has_fence()
    assert not move.target.rows("SELECT FROM pg_replication_slots WHERE slot_name = 'walcap_2'")

    migration.drain("--rename", "public.*=shop.a_*")
    relations = move.source.rows(RELATIONS, "public")
    there = move.cut_over("--fallback-node", 2)
    move.target.sql(
        "SET session_replication_role = replica",  # the trigger's body has the source's names
        "INSERT INTO shop.a_payment(token, account, amount) VALUES (7, 1, 0)",
    )
    assert "--rename=shop.a_*=public.*" in printed_command("run", there)
    walcap.call(*printed_command("run", there), "--until", "now")
    walcap.call(*printed_command("cutover", there))
    assert move.source.rows("SELECT token FROM payment") == [(7,)]
    assert move.source.rows(RELATIONS, "public") == relations


@pytest.mark.since(11)
def test_fetch_and_pglogical(any_migration):
    migration, walcap = any_migration, any_migration.walcap
    migration.change(SHOP + ";" + READERS)
    flags = (*walcap.node_flags, "--rename", "app.*=shop.a_*")
    migration.fetch(*SLOT, *flags)
    migration.change("ALTER TABLE app.visit RENAME TO call; UPDATE app.call SET n = 2")
    walcap.call("pglogical", *PUBLICATION, *migration.flags(), *flags, "--until", "now")
    assert migration.target.rows("SELECT n FROM shop.a_seen") == [(2,)]
    assert migration.target.rows("TABLE shop.a_call") == [(1, 1, 2)]
    migration.verify()


@on("sqlite")
def test_an_import_renames_and_a_later_fetch_leaves_no_table_behind(walcap, db, target, tmp_path):
    db.sql("CREATE TABLE t AS SELECT 1 AS n")
    walcap.call("fetch", "--mode", "export-only", "--local-path", tmp_path / "export")
    fetch = ("fetch", "--target", target.uri)
    walcap.call(*fetch, "--mode=import-only", "--local-path", tmp_path / "export", "--rename=t=u")
    assert (target.tables(), target.dump("u")) == (["u"], [(1,)])
    walcap.call(*fetch, "--table-handling", "truncate-if-exists", "--rename", "t=v")
    assert (target.tables(), target.dump("v")) == (["v"], [(1,)])


@on("sqlite")
def test_names_that_meet_only_for_want_of_schemas(walcap, db, target):
    db.sql("CREATE SCHEMA a; CREATE TABLE a.t (id int); CREATE TABLE other (id int)")
    run = walcap.start("--target", target.uri, "--snapshot", "--rename", "a.t=x.u")
    run.wait_for_log("copied public.other")
    walcap.command("position", "--wait")
    db.sql("ALTER TABLE other RENAME TO u")
    assert "the table `t` in schema `a` goes to the target" in run.wait(expect=1).log
