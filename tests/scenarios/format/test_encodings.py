"""Every server encoding gives UTF-8, in names as in values."""

import pytest

from lib import Audit

SAMPLES = {
    "UTF8": "größe€𝄞",
    "SQL_ASCII": "größe",
    "LATIN1": "größe",
    "WIN1252": "€größe",
    "WIN1258": "ăđơa",
    "EUC_CN": "大小",
    "EUC_JP": "大きさｶ①",
}
CONVERTED = [
    *(f"LATIN{number}" for number in range(1, 11)),
    *(f"ISO_8859_{number}" for number in range(5, 9)),
    *(f"WIN{number}" for number in (866, 874, *range(1250, 1259))),
    *(f"EUC_{name}" for name in ("CN", "JP", "JIS_2004", "KR", "TW")),
    "KOI8R",
    "KOI8U",
]


def define(word, number):
    return f"""CREATE SCHEMA "{word}{number}"; SET search_path = "{word}{number}";
        CREATE TYPE "e{word}" AS ENUM ('{word}');
        CREATE TABLE "{word}"("{word}" text PRIMARY KEY, label "e{word}", list text[], doc json);"""


def insert(word, number):
    return f"""INSERT INTO "{word}{number}"."{word}"
        VALUES ('{word}', '{word}', ARRAY['{word} "', repeat('{word}', 3000)], '"{word}"');"""


@pytest.mark.short
@pytest.mark.parametrize("encoding", SAMPLES)
def test_names_and_values(cluster, tmp_path, encoding):
    word = SAMPLES[encoding]
    db = cluster.create_database(options=f"ENCODING '{encoding}'")
    db.script(define(word, 1))
    events = Audit(tmp_path, db).check(define(word, 2) + insert(word, 1) + insert(word, 2))
    inserts = [event for event in events if event["op"] == "insert"]
    assert [(e["schema"], e["table"], e["new"][word], e["new"]["label"]) for e in inserts] == [
        (f"{word}{number}", word, word, word) for number in (1, 2)
    ]


@pytest.mark.once
@pytest.mark.parametrize("encoding", CONVERTED)
def test_every_character_converts_as_the_server_converts_it(cluster, tmp_path, encoding):
    db = cluster.create_database(options=f"ENCODING '{encoding}'")
    db.sql("CREATE TABLE t(code int, c text)")
    audit = Audit(tmp_path, db)
    codes = "41377..65278" if encoding.startswith("EUC") else "128..255"
    audit.check(f"""DO $$ DECLARE bytes bytea; BEGIN
        FOR code IN {codes} LOOP BEGIN
            bytes := decode(to_hex(code), 'hex');
            PERFORM convert(bytes, '{encoding}', 'UTF8');
            INSERT INTO t VALUES (code, 'a' || convert_from(bytes, '{encoding}'));
        EXCEPTION WHEN OTHERS THEN END; END LOOP; END $$""")


def test_table_patterns_are_utf8(cluster, new_walcap):
    db = cluster.create_database(options="ENCODING 'LATIN1'")
    db.sql('CREATE TABLE "größe"(id int)', "CREATE TABLE other(id int)")
    walcap = new_walcap(db)
    walcap.init()
    db.sql('INSERT INTO "größe" VALUES (1)', "INSERT INTO other VALUES (2)")
    assert walcap.drain("--table", "größe").rows == [("insert", "größe", {"id": 1})]


@pytest.mark.short
def test_sql_ascii_bytes_that_are_not_utf8_need_the_real_encoding(cluster, new_walcap):
    db = cluster.create_database(options="ENCODING 'SQL_ASCII'")
    db.sql("CREATE TABLE t(v text)")
    walcap = new_walcap(db)
    walcap.init()
    db.sql("INSERT INTO t VALUES ('plain')", r"INSERT INTO t VALUES (E'caf\xe9')")
    stopped = walcap.drain(expect=1)
    assert "--encoding" in stopped.log
    assert "public.t" in stopped.log
    rows = stopped.rows + walcap.drain("--encoding", "LATIN1").rows
    assert rows == [("insert", "t", {"v": "plain"}), ("insert", "t", {"v": "café"})]


@pytest.mark.once
def test_unknown_encoding_is_refused(cluster, new_walcap):
    walcap = new_walcap(cluster.create_database(options="ENCODING 'SQL_ASCII'"))
    refused = walcap.drain("--encoding", "KLINGON", expect=None)
    assert refused.status in (1, 2)
    assert "KLINGON" in refused.log
