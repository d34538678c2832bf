"""A rule that would break a constraint is refused at the start, with a remedy that works."""

import pytest

from engines import on
from hiding import SECRET, WITH_KEY, each, require_hidden

pytestmark = [pytest.mark.since(13), pytest.mark.slow]

SCHEMA = f"""
CREATE DOMAIN needed AS text NOT NULL;
CREATE TABLE a (id int PRIMARY KEY, mail text UNIQUE, age int CHECK (age > 0), word needed,
    span int4range, EXCLUDE USING gist (span WITH &&), must text NOT NULL, spare text UNIQUE);
CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a);
CREATE TABLE p (k int PRIMARY KEY, v int) PARTITION BY LIST (k);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
INSERT INTO a SELECT n, '{SECRET}' || n, n, 'w', int4range(n, n + 1), 'm', n
    FROM generate_series(1, 2) n;
INSERT INTO b VALUES (1, 1), (2, 2); INSERT INTO p VALUES (1, 1);
"""
REFUSALS = {
    "--mask=a.mail=text:x": "break unique index a_mail_key; mask it with =hash",
    "--mask=a.must=null": "is NOT NULL",
    "--mask=a.word=null": "break domain needed; mask it with =hash",
    "--mask=a.age=hash": "break check a_age_check; leave it out with --exclude-column",
    "--mask=a.span=hash": "break exclusion constraint a_span_excl; leave it out",
    "--mask=a.id=hash": "b_a_fkey, which ties it to public.b; mask the columns of both sides",
    "--mask=b.a=hash": "b_a_fkey, which ties it to public.a",
    "--mask=p.k=hash": "partition key, whose bounds",
    "--exclude-column=p1.v": "name the parent, public.p, in the rule",
    "--where=a: id = 1": "give that table a --where too, or add --exclude-table public.b",
}


def test_each_is_refused_and_its_remedy_works(migration):
    migration.change(SCHEMA)
    for flag, message in REFUSALS.items():
        assert message in migration.drain(flag, *WITH_KEY, expect=1).log
    assert not migration.source.rows("SELECT FROM pg_replication_slots")
    assert not migration.target.rows("SELECT FROM pg_tables WHERE schemaname = 'public'")
    assert "break check" in migration.fetch("--mask=a.age=null", expect=1).log
    checked = migration.walcap.call("preflight", *migration.flags(), "--mask=a.age=null", expect=1)
    assert "FAILED   rules" in checked.text

    migration.drain(
        *each("mask", "a.mail=hash a.must=hash a.word=hash a.id=hash b.a=hash a.spare=null"),
        *each("exclude-column", "a.age a.span p.v"),
        *WITH_KEY,
        *("--where", "a: id = 1", "--where", "b: a = 1"),
    )
    migration.verify(*WITH_KEY)
    kept = "SELECT conname FROM pg_constraint WHERE conname ~ '^(a|b)_.*key' AND convalidated"
    assert len(migration.target.rows(kept)) == 5
    assert migration.target.value("SELECT count(*) FROM a JOIN b ON b.a = a.id") == 1

    # Only one side of a key loses its mask.
    assert "b_a_fkey" in migration.drain("--mask", "a.id=hash", *WITH_KEY, expect=1).log


@pytest.mark.parametrize(
    "remedy",
    [
        ("--copy-schema=tables", *each("mask", "a.mail=text:x a.age=hash a.span=hash a.word=null")),
        ("--exclude-table=public.b",),
    ],
)
def test_what_the_target_does_not_get_is_not_refused(migration, remedy):
    migration.change(SCHEMA)
    flags = ("--exclude-table=public.p", *remedy, *WITH_KEY)
    migration.drain(*each("mask", "a.id=hash p.k=hash"), "--where=a: id = 1", *flags)
    migration.verify("--node", str(migration.walcap.node), *WITH_KEY)


@on("sqlite")
def test_another_engine_has_keys_but_no_checks(walcap, db, target):
    db.script(SCHEMA)
    flags = ("--snapshot", "--target", target.uri, *WITH_KEY)
    assert "a_mail_key" in walcap.drain(*flags, "--mask=a.mail=text:x", expect=1).log
    assert "b_a_fkey" in walcap.drain(*flags, "--mask=b.a=hash", expect=1).log
    walcap.drain(*flags, *each("mask", "a.age=hash a.span=hash p.k=hash"))
    walcap.call("verify", "--target", target.uri, *WITH_KEY)


def test_two_filters_that_disagree(migration):
    migration.change(SCHEMA)
    run = migration.drain("--where", "a: id = 1", "--where", "b: a = 2", expect=1)
    assert "change the two tables' conditions so that they agree" in run.log
    migration.drain("--where", "a: id = 1", "--where", "b: a = 1")
    migration.change(
        "CREATE TABLE c (id int PRIMARY KEY, a int REFERENCES a); INSERT INTO c VALUES (1, 2)"
    )
    migration.drain()
    assert "c_a_fkey ON public.c (--where leaves out rows of public.a)" in migration.verify().text


@on("postgresql", "mariadb", "sqlite")
def test_a_prepared_table_must_suit_the_rules(walcap, db, target):
    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, a int, b text, c text, d text, e text)",
        "INSERT INTO t VALUES (1, 1, 'b', 'c', 'd', 'e'), (2, 2, 'b', 'c', 'd', 'e')",
    )
    target.sql(
        "CREATE TABLE t (id int PRIMARY KEY, a int, b varchar(70) NOT NULL,"
        " c varchar(9) NOT NULL DEFAULT 'own', d varchar(70), e varchar(70))",
        "CREATE UNIQUE INDEX one ON t (d)",
    )
    flags = ("--snapshot", "--target", target.uri, *WITH_KEY)
    for flag, message in {
        "--mask=t.a=hash": "cannot take the mask; make it varchar(64) there",
        "--mask=t.b=null": "let it take NULL there",
        "--exclude-column=t.b": "is NOT NULL without a default",
        "--mask=t.d=text:x": "unique index one",
    }.items():
        assert message in walcap.drain(*flags, flag, expect=1).log
    target.sql("ALTER TABLE t DROP COLUMN b")
    suited = (*each("exclude-column", "t.b t.c"), *each("mask", "t.d=null t.e=hash"))
    walcap.call("preflight", *flags, *suited)
    anew = ("--table-handling", "drop-on-target-and-recreate")
    walcap.drain(*flags, *suited, "--mask=t.a=hash", *anew)
    walcap.call("verify", "--target", target.uri, *WITH_KEY)


@pytest.mark.parametrize("rule", ["--exclude-column=a.mail", "--where=a: id = 0"])
def test_a_materialized_view_gives_nothing_away(walcap, db, rule):
    db.script(
        SCHEMA + "CREATE VIEW v AS SELECT to_json(a) AS whole FROM a;"
        " CREATE MATERIALIZED VIEW m AS SELECT 1 AS one, whole FROM v;"
        " CREATE MATERIALIZED VIEW harmless AS SELECT id FROM b"
    )
    run = walcap.drain("--snapshot", rule, expect=1)
    assert "give it rules of its own, or add --exclude-table public.m" in run.log
    run = walcap.drain("--snapshot", rule, "--exclude-column=m.whole")
    require_hidden(run.text)
    assert '"harmless"' in run.text and '"one"' in run.text


def test_nor_does_one_that_comes_later(walcap, db):
    db.script(SCHEMA)
    run = walcap.start("--exclude-column=a.mail")
    run.wait_for_log("captures database")
    db.sql("CREATE MATERIALIZED VIEW harmless AS SELECT 'fine' || id AS one FROM b")
    run.wait_until(lambda: "fine2" in run.text, "the harmless view's rows")
    db.sql("CREATE MATERIALIZED VIEW m AS SELECT mail AS other FROM a")
    assert "add --exclude-table public.m" in run.wait(1).log
    db.sql(
        "CREATE MATERIALIZED VIEW gone AS SELECT mail AS other FROM a",
        "DROP MATERIALIZED VIEW gone",
        "INSERT INTO b VALUES (777)",
    )
    rest = walcap.drain("--exclude-table", "public.m")
    assert "777" in rest.text
    require_hidden(run.text, rest.text)


def test_an_excluded_column_needs_no_decoder(walcap, db):
    db.script("""CREATE TYPE odd;
        CREATE FUNCTION odd_in(cstring) RETURNS odd STRICT LANGUAGE internal AS 'int8in';
        CREATE FUNCTION odd_out(odd) RETURNS cstring STRICT LANGUAGE internal AS 'cstring_out';
        CREATE TYPE odd(INPUT = odd_in, OUTPUT = odd_out, LIKE = int8);
        CREATE TABLE t (id int PRIMARY KEY, book odd);""")
    assert "no decoder" in walcap.call("preflight", expect=1).text
    walcap.call("preflight", "--exclude-column=t.book")
    assert "no decoder" not in walcap.drain("--exclude-column=t.book").log
    db.sql("INSERT INTO t VALUES (1, '7')")
    assert [row for _, _, row in walcap.drain().rows] == [{"id": 1}]


def test_verify_and_cutover_find_a_child_without_its_parent(migration):
    migration.change(
        'CREATE TABLE a (id int, k text COLLATE "C", PRIMARY KEY (id, k)) PARTITION BY LIST (id);'
        "CREATE TABLE a1 PARTITION OF a FOR VALUES IN (1); CREATE TABLE a2 PARTITION OF a DEFAULT;"
        'CREATE TABLE b (id int PRIMARY KEY, a int, k text COLLATE "POSIX",'
        " CONSTRAINT up FOREIGN KEY (a, k) REFERENCES a);"
        "INSERT INTO a VALUES (1, 'k'), (2, 'k'); INSERT INTO b VALUES (1, 1, 'k'), (2, 2, NULL)"
    )
    migration.drain("--where", "a: id = 1", "--where", "b: id < 5")
    migration.verify()
    migration.change("INSERT INTO b VALUES (3, 2, 'k')")
    migration.drain()
    assert migration.target.rows("SELECT id FROM b WHERE k = 'k' AND a NOT IN (SELECT id FROM a)")
    assert "broken foreign key: up of public.b" in migration.verify(expect=1).text
    running = migration.start()
    assert "broken foreign keys" in migration.walcap.command("cutover", expect=1).log
    running.stop()
    migration.drain("--where", "a: id = 1", "--where", "b: a = 1")
    migration.verify()
