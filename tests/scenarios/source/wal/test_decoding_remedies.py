"""Stops of the catalog, the decoder and the formats: each printed remedy is run, and must work."""

import subprocess
from pathlib import Path

import pytest

from remedies import printed, printed_flag
from sources import MB, ids, insert, last_line, numbered

AS_ROLE = ("--source", "user=capture")


@pytest.fixture
def db(cluster):
    return numbered(cluster)


@pytest.mark.short
@pytest.mark.parametrize("remedy", ["privilege", "setting"])
def test_role_that_may_not_read_the_catalogs_files(new_cluster, new_walcap, remedy):
    cluster = new_cluster({"full_page_writes": "off"})
    db = numbered(cluster)
    db.sql("CREATE ROLE capture LOGIN REPLICATION", "GRANT CREATE ON SCHEMA public TO capture")
    walcap = new_walcap(db)
    refused = walcap.init(*AS_ROLE, expect=1)
    if remedy == "setting":
        printed("set full_page_writes=on and CHECKPOINT", refused)
        cluster.restart(full_page_writes="on")
        db.sql("CHECKPOINT")
    elif cluster.major >= 11:
        db.sql(printed(r"GRANT .* TO \w+", refused))
    else:
        printed("connect as a superuser", refused)
        db.sql("ALTER ROLE capture SUPERUSER")
    walcap.init(*AS_ROLE)
    db.sql("ALTER TABLE t RENAME pad TO v; INSERT INTO t VALUES (1, 'a')")
    assert walcap.drain(*AS_ROLE).rows == [("insert", "t", {"id": 1, "v": "a"})]


@pytest.mark.once
@pytest.mark.parametrize("remedy", ["restore bus_push_catalog", "walcap reset"])
@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_damaged_stored_catalog(cluster, db, new_walcap, remedy):
    state = cluster.admin
    walcap = new_walcap(db, state)
    walcap.init()
    tables = ("bus_push_capture", "bus_push_catalog")
    backup = cluster.program("pg_dump", "-d", state.dsn, "-a", "--inserts", "-t", "|".join(tables))
    state.sql("DELETE FROM bus_push_catalog")
    insert(db, 1)
    printed(remedy, walcap.drain(expect=1))
    if remedy == "walcap reset":
        walcap.command("reset")
    else:
        state.sql("DELETE FROM bus_push_capture")
        state.sql("".join(line for line in backup.splitlines(True) if line.startswith("INSERT")))
    insert(db, 2)
    assert ids(walcap.drain()) == ([2] if remedy == "walcap reset" else [1, 2])


@pytest.mark.once
def test_money_that_cannot_be_told_from_its_symbol(cluster, new_cluster, new_walcap, monkeypatch):
    directory = cluster.make_directory("odd-locale")
    lines = Path("/usr/share/i18n/locales/en_US").read_text().splitlines()
    odd = ['currency_symbol "12"' if line.startswith("currency_symbol") else line for line in lines]
    (directory / "source").write_text("\n".join(odd) + "\n")
    make = ["localedef", "-i", directory / "source", "-f", "UTF-8", directory / "odd.UTF-8"]
    subprocess.run(make, check=True)
    monkeypatch.setenv("LOCPATH", str(directory))
    db = new_cluster({"lc_monetary": "odd.UTF-8"}).create_database()
    monkeypatch.delenv("LOCPATH")
    walcap = new_walcap(db)
    flags = ("--source", printed("options='.*'", walcap.init(expect=1)))
    walcap.init(*flags)
    db.sql("CREATE TABLE t AS SELECT 3.45::money v")
    assert walcap.drain(*flags).rows == [("insert", "t", {"v": "$3.45"})]


@pytest.mark.once
@pytest.mark.parametrize("remedy", ["make room", "--memory-limit"])
def test_large_transaction_that_cannot_be_spilled(db, walcap, remedy):
    walcap.init()
    db.sql(
        "CREATE TABLE other AS SELECT repeat('x', 900) FROM generate_series(1, 3000);"
        "INSERT INTO t VALUES (1)"
    )
    flags = ["--table", "t", "--wal-dir", db.cluster.wal_dir, "--memory-limit"]
    full = ["prlimit", f"--fsize={MB}"]
    stopped = walcap.drain(*flags, "1MB", prefix=full, expect=1)
    assert stopped.text == ""
    printed(f"cannot write a large transaction's file.*{remedy}", stopped)
    if remedy == "make room":
        assert ids(walcap.drain(*flags, "1MB")) == [1]
    else:
        assert ids(walcap.drain(*flags, "64MB", prefix=full)) == [1]


@pytest.mark.short
@pytest.mark.before("10")
def test_key_out_of_line_on_a_server_that_does_not_repeat_it(db, walcap):
    key = db.value("SELECT string_agg(md5(g::text), '') FROM generate_series(1, 80) g")
    db.sql("CREATE TABLE k(id text PRIMARY KEY, v int)", f"INSERT INTO k VALUES ('{key}', 0)")
    walcap.init()
    db.sql("UPDATE k SET v = 1")
    stopped = walcap.drain(expect=1)
    db.sql("ALTER TABLE k " + printed("REPLICA IDENTITY FULL", stopped), "UPDATE k SET v = 2")
    run = walcap.drain(*printed_flag("--skip-lsn", stopped))
    assert run.rows == [("update", "k", {"id": key, "v": 2})]


@pytest.mark.once
def test_sql_for_a_table_without_an_identity(db, walcap):
    db.sql("CREATE TABLE k AS SELECT generate_series(1, 2) id")
    walcap.init()
    db.sql("DELETE FROM k WHERE id = 1")
    stopped = walcap.drain("--format", "sql", expect=1)
    db.sql(printed(r"ALTER TABLE \S+ REPLICA IDENTITY FULL", stopped), "DELETE FROM k")
    copy = db.cluster.create_database()
    copy.sql("CREATE TABLE k AS SELECT generate_series(1, 2) id")
    copy.script(walcap.drain("--format", "sql", *printed_flag("--skip-lsn", stopped)).text)
    assert copy.rows("TABLE k") == [(1,)]


@pytest.mark.once
@pytest.mark.since("11")
def test_value_for_older_rows_whose_type_has_changed(db, walcap):
    insert(db, 1, 2)
    db.sql(
        "CREATE TYPE p AS (a int); ALTER TABLE t ADD c p DEFAULT '(7)', REPLICA IDENTITY FULL",
    )
    walcap.init()
    db.sql("ALTER TYPE p ADD ATTRIBUTE b int", "DELETE FROM t WHERE id = 1")
    stopped = walcap.drain(expect=1)
    db.sql(printed("VACUUM FULL", stopped) + " t")
    [(value,)] = db.rows("DELETE FROM t RETURNING c::text")
    run = walcap.drain(*printed_flag("--skip-lsn", stopped))
    assert [event["old"]["c"] for event in run.events if "old" in event] == [value]


@pytest.mark.once
def test_money_that_debezium_would_round(db, walcap):
    walcap.init()
    db.sql("CREATE TABLE k AS SELECT 3.45::money v")
    flags = ["--format", "debezium", "-o", "schemas.enable=false", "-o", "money.fraction.digits=1"]
    stopped = walcap.drain(*flags, expect=1)
    [event] = walcap.drain(*flags, *printed_flag("-o", stopped)).events
    assert event["value"]["after"] == {"v": "3.45"}


@pytest.mark.once
def test_interval_that_debezium_has_no_form_for(db, walcap):
    walcap.init()
    db.sql("CREATE TABLE k AS SELECT interval '178000000 years' v")
    stopped = walcap.drain("--format", "debezium", expect=1)
    run = walcap.drain(*printed_flag("--format", stopped))
    assert run.rows == [("insert", "k", {"v": "178000000 years"})]


@pytest.mark.once
def test_encoding_flag_for_a_database_that_names_its_own(db, walcap):
    walcap.init()
    db.sql("INSERT INTO t VALUES (1, 'é')")
    assert "leave it out" in last_line(walcap.drain("--encoding", "LATIN1", expect=2))
    assert walcap.drain().rows == [("insert", "t", {"id": 1, "pad": "é"})]


@pytest.mark.once
@pytest.mark.before(19)  # which has no MULE_INTERNAL
def test_database_whose_encoding_has_no_conversion(new_cluster, new_walcap):
    cluster = new_cluster()
    cluster.admin.sql("CREATE DATABASE mule TEMPLATE template0 ENCODING MULE_INTERNAL")
    old, new = cluster.database("mule"), cluster.create_database()
    dsn = f"{old.dsn} client_encoding=SQL_ASCII"
    cluster.program("psql", "-Xd", dsn, "-c", "CREATE TABLE t AS SELECT E'caf\\x81\\xe9'::text v")
    printed("dump it into a database with another encoding", new_walcap(old).init(expect=1))
    walcap = new_walcap(new)
    walcap.init()
    dump = cluster.make_directory("dump") / "mule.sql"
    cluster.program("pg_dump", "-d", dsn, "-E", "LATIN1", "-f", dump)
    cluster.program("psql", "-Xd", new.dsn, "-f", dump)
    assert walcap.drain().rows == [("insert", "t", {"v": "café"})]
