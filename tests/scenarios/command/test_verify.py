"""walcap verify, and the cut-over that leads to it."""

import json

import pytest

from engines import on

TABLES = """
CREATE TABLE item(id int PRIMARY KEY, name text, price numeric(9,2), at timestamptz, raw bytea);
INSERT INTO item SELECT g, 'n' || g, g / 2.0, '2020-01-02 03:04:05.5+00', '\\x00ff'
    FROM generate_series(1, 50) g;
CREATE TABLE log(n int, note text);
INSERT INTO log VALUES (1, NULL), (1, NULL), (1, NULL), (2, ''), (3, 'x');
"""


def verify(walcap, uri, *flags, expect=0):
    text = walcap.call("verify", "--target", uri, "--json", *flags, expect=expect).text
    return [json.loads(line) for line in text.splitlines()]


def named(findings, message):
    return [finding for finding in findings if finding["message"] == message]


@pytest.mark.once
@on()
def test_missing_extra_and_differing_rows_are_named(db, walcap, target):
    db.sql(TABLES)
    walcap.drain("--snapshot", "--target", target.uri, "--dlq-table-name", "rejects")
    assert verify(walcap, target.uri)[-1]["tables"] == 2

    target.sql(
        "DELETE FROM item WHERE id = 7",
        "UPDATE item SET name = 'N8' WHERE id = 8",
        "INSERT INTO item(id) VALUES (99)",
        "UPDATE log SET note = NULL WHERE n = 2",
    )
    db.sql("INSERT INTO log VALUES (1, NULL), (1, NULL)")
    findings = verify(walcap, target.uri, expect=1)
    found = [
        (f["message"], f.get("key", f.get("row")), f.get("count"))
        for f in findings
        if f["message"].endswith(" row")
    ]
    assert sorted(found, key=repr) == [
        ("differing row", {"id": "8"}, None),
        ("extra row", {"id": "99"}, 1),
        ("extra row", {"n": "2", "note": None}, 1),
        ("missing row", {"id": "7"}, 1),
        ("missing row", {"n": "1", "note": None}, 2),
        ("missing row", {"n": "2", "note": ""}, 1),
    ]
    (differing,) = named(findings, "differing row")
    assert (differing["source"], differing["target"]) == ({"name": "n8"}, {"name": "N8"})
    text = walcap.call("verify", "--target", target.uri, expect=1).text
    assert "public.item: differing row: key id='8'; source name='n8'; target name='N8'" in text


@pytest.mark.short
def test_tables_and_columns_are_compared(db, cluster, walcap):
    other = cluster.create_database()
    db.sql(TABLES, "CREATE TABLE lone(); CREATE MATERIALIZED VIEW m AS SELECT 1 AS n WITH NO DATA")
    walcap.call("fetch", "--target", other.dsn)
    assert verify(walcap, other.dsn)[-1]["tables"] == 3
    other.sql(
        "DROP TABLE lone; CREATE TABLE stray()",
        "ALTER TABLE item DROP raw, ADD more int, ALTER id TYPE bigint, ALTER name SET NOT NULL",
        "ALTER TABLE item DROP CONSTRAINT item_pkey; DELETE FROM log",
    )
    findings = verify(walcap, other.dsn, "--rows=false", expect=1)
    assert [f["table_name"] for f in named(findings, "missing table")] == ["lone"]
    assert [f["table_name"] for f in named(findings, "extra table")] == ["stray"]
    assert [f["detail"] for f in named(findings, "differing definition")] == [
        "column id is integer, and on the target bigint",
        "the primary keys differ",
        "column name is NOT NULL only on the target",
        "the target lacks column raw",
    ]
    assert [f["detail"] for f in named(findings, "extra column")] == ["more"]
    assert not named(findings, "missing row")
    only_log = "--table-filter", "^(log|item)$", "--table-exclusion-filter", "item"
    verify(walcap, other.dsn, *only_log, "--rows=false")


@pytest.mark.once
@pytest.mark.threads
def test_differences_beyond_memory_are_all_counted(db, cluster, walcap):
    other = cluster.create_database()
    rows = "CREATE TABLE {}(id int PRIMARY KEY, v int); INSERT INTO {} SELECT g, {} FROM {} g"
    for table in ("a", "b"):
        db.sql(rows.format(table, table, "0", "generate_series(1, 9000)"))
        other.sql(rows.format(table, table, "g % 2", "generate_series(1001, 9500)"))
    findings = verify(walcap, other.dsn, "--memory-limit=64kB", "--max-differences=3", expect=1)
    for summary in named(findings, "table compared"):
        assert (summary["missing"], summary["extra"], summary["differing"]) == (1000, 500, 4000)
    assert len(findings) == 2 * (3 + 1) + 1


@pytest.mark.once
def test_what_cannot_be_told_exits_2(db, cluster, walcap):
    other = cluster.create_database()
    db.sql(TABLES, "CREATE ROLE reader LOGIN; GRANT SELECT ON item, log TO reader")
    walcap.call("fetch", "--target", other.dsn)
    db.sql("ALTER TABLE log ENABLE ROW LEVEL SECURITY")
    other.sql("DELETE FROM log")
    flags = ("verify", "--target", other.dsn, "--source", f"{db.dsn} user=reader")
    assert "1 of 2 tables could not be compared" in walcap.call(*flags, expect=2).log
    assert "matches no table" in walcap.call(*flags, "--table", "none", expect=2).log
    assert "no table to compare" in walcap.call(*flags, "--exclude-table", "*", expect=2).log
    walcap.call("verify", "--target", f"{other.dsn} dbname=absent", expect=2)


@pytest.mark.short
def test_cut_over(db, cluster, walcap):
    other = cluster.create_database()
    db.sql(TABLES)
    walcap.init()
    db.sql("DELETE FROM item WHERE id = 1")
    late = walcap.command("position", "--wait", "--wait-timeout", "100ms", expect=1)
    assert "has not read the WAL up to the present" in late.log

    process = walcap.start("--snapshot", "--target", other.dsn, "--heartbeat", "0")
    walcap.command("position", "--wait")
    verify(walcap, other.dsn)
    for n in range(2):
        db.sql(f"SET synchronous_commit = off; INSERT INTO log VALUES ({n}, 'last')")
        (lag,) = json.loads(walcap.command("position", "--wait", "--json").text)
        assert lag["consistent"]
        verify(walcap, other.dsn)
    process.stop()
