"""The copy into files and stdout."""

import json

import pytest

from lib import parse_events, rows_of

TABLES = (
    "CREATE TABLE a(id int PRIMARY KEY, gone int, v text); ALTER TABLE a DROP gone",
    r"INSERT INTO a VALUES (1, E'tab\t\\N\n'), (2, NULL), (3, '')",
    "CREATE TABLE b(f float8, ok bool); INSERT INTO b VALUES ('NaN', true)",
)
ROWS = [
    ("insert", "a", {"id": 1, "v": "tab\t\\N\n"}),
    ("insert", "a", {"id": 2, "v": None}),
    ("insert", "a", {"id": 3, "v": ""}),
    ("insert", "b", {"f": "NaN", "ok": True}),
]


@pytest.mark.short
def test_copied_rows_are_printed_as_streamed_ones(db, walcap):
    walcap.init()
    db.sql(*TABLES)
    assert walcap.drain("--peek").rows == ROWS
    copy = walcap.drain("--snapshot")
    assert copy.rows == ROWS
    assert all(event["snapshot"] for event in copy.events if event["op"] == "insert")
    db.sql("DELETE FROM a WHERE id = 1")
    assert walcap.drain("--snapshot").rows == [("delete", "a", {"id": 1})]
    assert walcap.drain("--recopy", "b").rows == [("truncate", "b", None), ROWS[3]]

    walcap.command("reset")
    assert len(walcap.drain("--snapshot").rows) == 3


@pytest.mark.once
def test_fetch_prints_rows_and_makes_nothing(db, walcap):
    db.sql(*TABLES)
    fetch = walcap.call("fetch")
    assert fetch.rows == ROWS
    assert json.loads(fetch.log.splitlines()[-1])["num_tables"] == 2
    assert db.rows("SELECT 1 FROM pg_tables WHERE tablename ~ '^bus_push'") == []
    plugin = walcap.call("fetch", "--format", "test_decoding", "--table", "b").text
    assert "table public.b: INSERT: f[double precision]:NaN ok[boolean]:true" in plugin


@pytest.mark.once
def test_text_of_another_encoding_is_converted(cluster, new_walcap):
    db = cluster.create_database(options="ENCODING 'LATIN1'")
    db.sql("""CREATE TABLE "größe"("é" text); INSERT INTO "größe" VALUES ('ü')""")
    walcap = new_walcap(db)
    assert walcap.call("fetch").rows == [("insert", "größe", {"é": "ü"})]
    other = cluster.create_database()
    walcap.call("fetch", "--target", other.dsn)
    assert other.rows('SELECT "é" FROM "größe"') == [("ü",)]


def test_killed_copy_repeats_its_table_as_a_reload(db, walcap, tmp_path):
    db.sql(*TABLES)
    output = tmp_path / "out.jsonl"
    walcap.drain("--snapshot", "--output", output)
    # As a kill leaves them within the last table.
    whole = output.read_bytes()
    cut = whole.rindex(b'{"op":"commit"')
    output.write_bytes(whole[:cut])
    db.sql("UPDATE bus_push_copy SET traits = 'pending begun' WHERE table_name = 'b'")
    db.sql("INSERT INTO b VALUES (1, false); INSERT INTO a VALUES (4)")

    walcap.drain("--output", output)
    assert output.read_bytes().startswith(whole[:cut])
    later = parse_events(output.read_bytes()[cut:])
    assert rows_of(later) == [
        ("truncate", "b", None),
        ROWS[3],
        ("insert", "b", {"f": 1, "ok": False}),
        ("insert", "a", {"id": 4, "v": None}),
    ]
    assert [event["reload"] for event in later if event["op"] == "truncate"] == [True]


def test_copy_comes_after_the_unsaved_tail_of_a_file(db, walcap, tmp_path):
    db.sql(*TABLES)
    output = tmp_path / "out.jsonl"
    walcap.drain("--output", output)
    db.sql("INSERT INTO a VALUES (4)")
    output.write_bytes(walcap.drain("--peek").stdout)
    walcap.drain("--output", output, "--recopy", "b")
    assert rows_of(parse_events(output.read_bytes())) == [
        ("insert", "a", {"id": 4, "v": None}),
        ("truncate", "b", None),
        ROWS[3],
    ]
