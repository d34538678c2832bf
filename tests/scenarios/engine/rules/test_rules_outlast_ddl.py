"""DDL that takes away the reason why a rule held for a table or a column gives nothing away."""

import pytest

from engines import on
from hiding import SECRET, require_hidden

pytestmark = [pytest.mark.since(13), pytest.mark.memory]


@on("postgresql")
def test_a_table_that_leaves_its_parent_keeps_the_rules(walcap, db, target):
    db.script(f"""CREATE TABLE p (id int PRIMARY KEY, tenant int, note text) PARTITION BY LIST (id);
        CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1, 2, 3);
        CREATE TABLE parent (tenant int, note text); CREATE TABLE child () INHERITS (parent);
        INSERT INTO p VALUES (1, 7, 'ours'), (2, 8, '{SECRET}');
        INSERT INTO child VALUES (7, 'ours'), (8, '{SECRET}')""")
    to = ("--target", target.uri)
    walcap.drain(*to, "--snapshot", "--where=p: tenant = 7", "--where=parent: tenant = 7")
    db.sql(
        "CREATE TABLE p2 PARTITION OF p FOR VALUES IN (4, 5)",
        f"INSERT INTO p VALUES (4, 7, 'ours'), (5, 8, '{SECRET}')",
        "ALTER TABLE p DETACH PARTITION p1",
        "ALTER TABLE p DETACH PARTITION p2",
        "ALTER TABLE child NO INHERIT parent",
        f"INSERT INTO p1 VALUES (3, 8, '{SECRET}')",
    )
    walcap.drain(*to)
    for table in ("p1", "p2", "child"):
        assert target.rows(f"SELECT tenant, note FROM {table}") == [(7, "ours")]
    walcap.call("verify", *to)


def test_a_column_that_was_generated_from_a_hidden_one_stays_hidden(walcap, db):
    db.script(f"""CREATE TABLE t (id int PRIMARY KEY, card text,
            shown text GENERATED ALWAYS AS (card || 'x') STORED,
            twice int GENERATED ALWAYS AS (id * 2) STORED);
        INSERT INTO t VALUES (1, '{SECRET}')""")
    walcap.drain("--snapshot", "--exclude-column=t.card")
    db.sql(
        "ALTER TABLE t ADD later text GENERATED ALWAYS AS (card || 'y') STORED",
        "ALTER TABLE t ALTER shown DROP EXPRESSION, ALTER later DROP EXPRESSION",
        "ALTER TABLE t ALTER twice DROP EXPRESSION",
        "UPDATE t SET id = 2",
    )
    stream = walcap.drain()
    copy = walcap.drain("--recopy=t")
    require_hidden(stream.text, copy.text)
    assert '{"id":2,"twice":2}' in copy.text


@pytest.mark.parametrize("rule", ["--exclude-column=t.card", "--where=t: id = 1"])
def test_a_wildcard_that_takes_part_of_a_materialized_view_does_not_clear_it(walcap, db, rule):
    db.script(f"""CREATE TABLE t (id int PRIMARY KEY, email text, card text);
        INSERT INTO t VALUES (1, '{SECRET}', 'c'), (2, '{SECRET}', '{SECRET}');
        CREATE MATERIALIZED VIEW early AS SELECT email, card AS other FROM t""")
    rules = ("--mask=*.email=null", rule)
    assert "--exclude-table public.early" in walcap.drain("--snapshot", *rules, expect=1).log
    db.sql("DROP MATERIALIZED VIEW early")
    walcap.drain("--snapshot", *rules)
    db.sql("CREATE MATERIALIZED VIEW late AS SELECT * FROM t")
    stopped = walcap.drain(expect=1)
    assert "--exclude-table public.late" in stopped.log
    require_hidden(stopped.text, walcap.drain("--exclude-table=public.late").text)
