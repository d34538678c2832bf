"""walcap preflight: each problem is caused, and the statement that it prints must fix it."""

import json
import re
import socket

import pytest

from lib.cluster import HBA, free_port

AS_ROLE = {"env": {"PGUSER": "capture"}}


def checks(walcap, *flags, **options):
    result = walcap.call("preflight", "--json", *flags, expect=None, **options)
    whole = json.loads(result.text)
    failed = any(check["outcome"] == "failed" for check in whole["checks"])
    assert (whole["ready"], result.status) == (not failed, int(failed))
    return whole["checks"]


def found(outcome, walcap, *flags, **options):
    """The messages with that outcome, by check."""
    listed = checks(walcap, *flags, **options)
    return {check["check"]: check["message"] for check in listed if check["outcome"] == outcome}


def statement_in(message):
    return re.search(r"\b(ALTER|GRANT|CREATE) .*?(?= and restart|, or |;|$)", message)[0]


@pytest.mark.short
def test_ready_source_passes_and_is_left_unchanged(walcap, db):
    db.sql("CREATE TABLE t(id int PRIMARY KEY)")
    objects = "SELECT (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_replication_slots)"
    before = db.rows(objects)
    files = ["--output", "out.jsonl", "--log-destination", "log"]
    text = walcap.command("preflight", "--wal-dir", db.cluster.wal_dir, *files).text

    assert re.findall(r"^ok +(\w+)", text, re.M) == [
        *("source", "state", "wal_level", "role", "senders", "replication", "slots"),
        *("full_page_writes", "tables", "wal_dir", "work_dir", "output", "log"),
    ]
    assert re.search(r"^warning +wal_cap +nothing caps the WAL", text, re.M)
    assert db.rows(objects) == before
    assert [
        path for path in walcap.directory.iterdir() if not path.name.startswith("walcap-")
    ] == []


@pytest.mark.short
def test_printed_grants_are_the_least_privileges_and_suffice(walcap, db):
    db.sql("CREATE ROLE capture LOGIN", "REVOKE ALL ON SCHEMA public FROM PUBLIC")
    db.sql("CREATE SCHEMA private", "CREATE TABLE private.t(id int PRIMARY KEY)")
    grants = [statement_in(message) for message in found("failed", walcap, **AS_ROLE).values()]
    assert grants == [
        "GRANT USAGE, CREATE ON SCHEMA public TO capture",
        "ALTER ROLE capture REPLICATION",
    ]
    db.sql(*grants)
    assert found("failed", walcap, **AS_ROLE) == {}

    walcap.init(**AS_ROLE)
    db.sql("REVOKE CREATE ON SCHEMA public FROM capture", "INSERT INTO private.t VALUES (1)")
    assert walcap.drain(**AS_ROLE).rows == [("insert", "t", {"id": 1})]
    for command in ("preflight", "position", "slot list", "reset", "drop"):
        walcap.command(command, **AS_ROLE)


def test_printed_settings_make_a_bare_server_ready(new_cluster, new_walcap):
    cluster = new_cluster(
        {"wal_level": "minimal", "max_wal_senders": 0, "max_replication_slots": 0}
    )
    walcap = new_walcap(cluster.admin)
    failures = found("failed", walcap)
    assert list(failures) == ["wal_level", "senders", "slots"]
    cluster.admin.sql(*map(statement_in, failures.values()))
    if cluster.major >= 13:
        cluster.admin.sql(statement_in(found("warning", walcap)["wal_cap"]))
    cluster.restart()

    assert found("failed", walcap) == {}
    assert ("wal_cap" in found("ok", walcap)) == (cluster.major >= 13)
    walcap.drain()


@pytest.mark.since(11)
def test_printed_grant_suffices_without_full_page_writes(new_cluster, new_walcap):
    db = new_cluster({"full_page_writes": "off"}).admin
    db.sql("CREATE ROLE capture LOGIN REPLICATION", "GRANT CREATE ON SCHEMA public TO capture")
    walcap = new_walcap(db)
    db.sql(statement_in(found("failed", walcap, **AS_ROLE)["full_page_writes"]))
    assert found("failed", walcap, **AS_ROLE) == {}
    walcap.init(**AS_ROLE)
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    assert walcap.drain(**AS_ROLE).rows == [("insert", "t", {"id": 1})]


def test_missing_pg_hba_line_and_a_full_slot_table_are_found(new_cluster, new_walcap):
    cluster = new_cluster({"max_replication_slots": 1})
    walcap = new_walcap(cluster.admin)
    walcap.init()
    (cluster.data / "pg_hba.conf").write_text(re.sub(r"host replication.*\n", "", HBA))
    cluster.restart()

    failures = found("failed", walcap, "--node", 8)
    assert list(failures) == ["replication", "slots"]
    assert 'add "host replication postgres' in failures["replication"]
    assert list(found("failed", walcap, *walcap.node_flags)) == ["replication"]


def test_tables_that_need_care_are_named(walcap, db):
    db.sql(
        "CREATE TABLE keyless(n int)",
        "CREATE UNLOGGED TABLE scratch(id int PRIMARY KEY)",
        "CREATE TYPE odd",
        "CREATE FUNCTION odd_in(cstring) RETURNS odd LANGUAGE internal AS 'int4in'",
        "CREATE FUNCTION odd_out(odd) RETURNS cstring LANGUAGE internal AS 'hashint4'",
        "CREATE TYPE odd(INPUT = odd_in, OUTPUT = odd_out, LIKE = int4)",
        "CREATE TABLE strange(id int PRIMARY KEY, value odd)",
    )
    warnings = found("warning", walcap, "--table", "*", "--table", "absent")
    assert "absent" in warnings["patterns"]
    assert "strange" in found("failed", walcap)["types"]
    assert found("failed", walcap, "--unknown-types", "hex") == {}
    assert found("failed", walcap, "--exclude-table", "strange") == {}

    db.sql(statement_in(warnings["keys"]), statement_in(warnings["unlogged"]))
    assert "tables" in found("ok", walcap, "--exclude-table", "strange")


@pytest.mark.once
def test_directories_files_and_the_port_are_checked(walcap, new_cluster):
    (walcap.directory / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failures = found(
            "failed",
            walcap,
            *("--wal-dir", "absent", "--work-dir", "file/below"),
            *("--output", "absent/out", "--log-destination", "."),
            *("--metrics-addr", f"127.0.0.1:{taken.getsockname()[1]}"),
        )
    assert list(failures) == ["wal_dir", "work_dir", "output", "log", "metrics_addr"]
    assert "--spool-size" in found("warning", walcap, "--spool-size", "9000TB")["work_dir"]
    other = new_cluster(initdb=["-k"])
    assert "cluster" in found("failed", walcap, "--wal-dir", other.wal_dir)["wal_dir"]


@pytest.mark.once
def test_node_is_checked_against_what_it_has_stored(walcap, new_walcap, db):
    address = ["--metrics-addr", f"127.0.0.1:{free_port()}"]
    walcap.init()
    run = walcap.start(*address)
    walcap.wait_until_streaming(run)
    assert "already runs" in found("warning", walcap, *walcap.node_flags)["slots"]
    assert found("failed", walcap, *walcap.node_flags, *address) == {}
    run.stop()

    assert "node 13607" in found("failed", walcap, "--node", 8, "--slot", walcap.slot)["slots"]
    astray = new_walcap(db.cluster.create_database(), db)
    assert "another database" in found("failed", astray, *astray.node_flags)["slots"]
    bound = ["--output", "bound", "--format", "test_decoding"]
    walcap.drain(*bound)
    assert found("failed", walcap, *walcap.node_flags, *bound) == {}
    for half in (bound[:2], bound[2:]):
        assert list(found("failed", walcap, *walcap.node_flags, *half)) == ["destination"]
        walcap.drain(*half, expect=1)
    db.cluster.drop_slots()
    assert "walcap reset" in found("warning", walcap, *walcap.node_flags)["slots"]


def test_a_node_passes_with_the_target_that_it_has(walcap, db):
    own = ["--target", db.cluster.create_database().dsn, "--target-schema", "public"]
    walcap.drain(*own)
    assert found("failed", walcap, *walcap.node_flags, *own) == {}
    for other in (own[:2], ["--target", db.cluster.create_database().dsn], []):
        assert (
            "give that --target"
            in found("failed", walcap, *walcap.node_flags, *other)["destination"]
        )
        walcap.drain(*other, expect=1)


def test_target_or_state_alone_is_all_that_is_checked(new_walcap, db):
    walcap = new_walcap()
    for flag in ("state", "target"):
        assert [check["check"] for check in checks(walcap, f"--{flag}", db.dsn)] == [flag]
    both = ["--stagingConn", db.dsn, "--targetConn", db.dsn]
    assert list(found("ok", walcap, *both)) == ["state", "target"]
    assert list(found("failed", walcap, *both, "--node", 1)) == ["source"]

    db.sql("CREATE ROLE capture LOGIN", "ALTER ROLE capture SET default_transaction_read_only = on")
    target = ["--target", f"{db.dsn} user=capture", "--target-schema", "My Copy"]
    for problem in ("is read-only", "has no schema"):
        message = found("failed", walcap, *target)["target"]
        assert problem in message
        db.sql(statement_in(message))
    db.sql('ALTER SCHEMA "My Copy" OWNER TO postgres')
    db.sql(statement_in(found("failed", walcap, *target)["target"]))
    assert list(found("ok", walcap, *target)) == ["target"]


@pytest.mark.once
def test_password_is_never_shown(new_walcap, cluster):
    uri = f"postgresql://nobody:s3cret@127.0.0.1:{cluster.port}/postgres"
    flags = ["--source", uri, "--state", uri, "--target", uri]
    result = new_walcap().call("preflight", "-vv", *flags, expect=1)
    assert re.findall(r"^FAILED +(\w+)", result.text, re.M) == ["source", "state", "target"]
    assert "s3cret" not in result.text + result.log
