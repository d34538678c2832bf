"""Reaching a target: URIs, TLS, time limits, and what preflight says of each engine."""

import json
import os
import signal
import subprocess

import pytest

from engines import on
from lib.installs import conda_program
from lib.mysql import MyServer

pytestmark = pytest.mark.once


def preflight(walcap, *flags, expect=0):
    """The message of each check."""
    report = json.loads(walcap.call("preflight", "--json", *flags, expect=expect).stdout)
    return {check["check"]: check["message"] for check in report["checks"]}


def test_preflight_takes_the_runbook_command_line_and_changes_nothing(new_walcap, target):
    found = preflight(new_walcap(), "--stagingConn", target.uri, "--targetConn", target.uri)
    assert list(found) == ["state", "target"]
    word = {"postgresql": "writable", "cockroachdb": "CockroachDB"}.get(
        target.engine, target.engine
    )
    assert word.lower() in found["target"].lower()
    assert not target.path.exists() if target.engine == "sqlite" else target.tables() == []


@on("mariadb", "mysql")
def test_every_spelling_of_a_mysql_uri_and_the_grant_that_preflight_prints(new_walcap, target):
    walcap, port, name = new_walcap(), target.server.port, target.db.name
    user = f"'u@{name}'@'%'"
    target.sql(
        f"CREATE USER {user} IDENTIFIED BY 's3@c/r:e?t'", f"GRANT SELECT ON {name}.* TO {user}"
    )
    escaped = f"mysql://u%40{name}:s3%40c%2Fr%3Ae%3Ft@127.0.0.1:{port}/{name}"
    target.sql(preflight(walcap, "--target", escaped, expect=1)["target"].split("run: ")[1])
    for uri in (
        escaped,
        f"mysql://u@{name}:s3@c/r:e?t@tcp(127.0.0.1:{port})/{name}?tls=false",
        f"mariadb://u%40{name}:s3%40c%2Fr%3Ae%3Ft@unix({target.server.directory}/socket)/{name}",
    ):
        assert "may create tables" in preflight(walcap, "--target", uri)["target"]
    for uri, cause in {
        escaped.replace("%3Ft", "wrong"): "Access denied",
        escaped + "?password=s3cret": "not a valid URI",
        escaped + "?sslmode=s3": "not a valid URI",
        escaped.replace(f":{port}", ":99999"): "not a valid URI",
        escaped.removesuffix(name): "names no database",
    }.items():
        message = preflight(walcap, "--target", uri, expect=1)["target"]
        assert cause in message
        assert "s3" not in message
    target.sql(f"DROP USER {user}")


def certificate(directory, name):
    key, cert = directory / f"{name}.key", directory / f"{name}.crt"
    options = ["-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=DNS:localhost"]
    command = ["openssl", "req", *options, *names, "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    return key, cert


@pytest.fixture(params=["system", pytest.param("3.4", marks=pytest.mark.conda)])
def connector(request):
    """The environment in which walcap runs with that MariaDB Connector/C."""
    if request.param == "system":
        return {}
    lib = conda_program("mariadb-connector-c", "mariadb-connector-c=3.4").parent / "lib"
    names = ["libcrypto.so.3", "libssl.so.3", "mariadb/libmariadb.so.3"]
    return {
        "LD_PRELOAD": ":".join(str(lib / name) for name in names),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def logins(server):
    """Also those that the server refused."""
    sql = "SELECT count(*) FROM mysql.general_log WHERE command_type = 'Connect'"
    return server.admin.value(sql + " AND argument LIKE '%safe%'")


LOGGED = {"general_log": "ON", "log_output": "TABLE"}


def test_mysql_tls_is_as_strict_as_asked_before_the_login(new_walcap, tmp_path, connector):
    walcap = new_walcap()
    (key, cert), (_, stranger) = certificate(tmp_path, "own"), certificate(tmp_path, "stranger")
    settings = {"ssl_key": key, "ssl_cert": cert, "require_secure_transport": "OFF"}
    with MyServer("mariadb", settings | LOGGED) as server:
        database = server.create_database()
        database.sql("CREATE USER safe IDENTIFIED BY 'pw' REQUIRE SSL", "GRANT ALL ON *.* TO safe")
        expected = {
            ("127.0.0.1", ""): "works",
            ("127.0.0.1", "sslmode=disable"): "denied",
            ("127.0.0.1", "ssl-mode=REQUIRED"): "works",
            ("127.0.0.1", f"sslmode=verify-ca&sslrootcert={cert}"): "works",
            ("127.0.0.1", f"sslmode=verify-ca&sslrootcert={stranger}"): "distrusted",
            ("127.0.0.1", f"sslrootcert={stranger}"): "distrusted",
            ("127.0.0.1", f"sslmode=require&sslrootcert={stranger}"): "distrusted",
            ("127.0.0.1", f"sslmode=prefer&sslrootcert={stranger}"): "distrusted",
            ("127.0.0.1", f"sslmode=verify-full&sslrootcert={cert}"): "distrusted",
            ("localhost", f"sslmode=verify-full&sslrootcert={cert}"): "works",
            ("localhost", "tls=true"): "distrusted",
        }

        def outcome(host, options):
            before = logins(server)
            uri = f"mysql://safe:pw@{host}:{server.port}/{database.name}?{options}"
            result = walcap.call("preflight", "--target", uri, expect=None, env=connector)
            if result.status == 0:
                return "works"
            if logins(server) > before:
                return "denied"
            return "distrusted" if "check sslmode and sslrootcert" in result.text else result.text

        assert {case: outcome(*case) for case in expected} == expected


def test_no_login_goes_to_a_mysql_server_that_lacks_required_tls(new_walcap, tmp_path, connector):
    walcap, (_, cert) = new_walcap(), certificate(tmp_path, "own")
    with MyServer("mariadb", LOGGED) as server:
        database = server.create_database()
        database.sql("CREATE USER safe IDENTIFIED BY 'pw'", "GRANT ALL ON *.* TO safe")
        uri = f"mysql://safe:pw@127.0.0.1:{server.port}/{database.name}?"
        for options in ("sslmode=require", f"sslrootcert={cert}", "sslmode=verify-full"):
            result = walcap.call("preflight", "--target", uri + options, expect=1, env=connector)
            assert logins(server) == 0
            assert "does not offer TLS; turn it on there, or change sslmode" in result.text
        walcap.call("preflight", "--target", uri + "sslmode=prefer", env=connector)
        assert logins(server) > 0


@on("mariadb")
def test_an_at_sign_after_the_host_does_not_end_the_login(new_walcap, target):
    """What follows the @ is this server's address, so that a misreading goes nowhere else."""
    walcap, name, address = new_walcap(), target.db.name, f"127.0.0.1:{target.server.port}"
    socket = target.server.directory / f"{name}@{address}" / "x.sock"
    socket.parent.mkdir()
    socket.symlink_to(target.server.directory / "socket")
    for uri in (
        f"mysql://root:@{address}/{name}?socket={socket}",
        f"mysql://root@unix({socket})/{name}",
    ):
        assert "may create tables" in preflight(walcap, "--target", uri)["target"]
    for uri in (
        f"mysql://root:@{address}/{name}?sokcet={socket}",
        f"mysql://root:@{address}/{name}@{address}",
    ):
        assert "not a valid URI" in preflight(walcap, "--target", uri, expect=1)["target"]
    target.sql(f"CREATE DATABASE `{name}@2`")
    preflight(walcap, "--target", f"mysql://root:@{address}/{name}%402")
    target.sql(f"DROP DATABASE `{name}@2`")


def test_sqlite_needs_a_file_that_is_a_database(new_walcap, tmp_path):
    (tmp_path / "notes").write_text("not a database, and long enough to have a header")
    for uri, cause in {
        "sqlite::memory:": "names no file",
        "sqlite:notes": "not a database",
        "sqlite:no/such.db": "cannot write to no/such.db",
    }.items():
        assert cause in preflight(new_walcap(), "--target", uri, expect=1)["target"]


@on("postgresql", "mariadb")
def test_a_wait_for_a_lock_is_not_taken_for_a_dead_connection(walcap, db, target):
    db.sql("CREATE TABLE t(id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0)")
    walcap.drain("--snapshot", "--target", target.uri)
    db.sql("UPDATE t SET v = 1")
    with target.db.connect() as other:
        other.sql("BEGIN", "SELECT * FROM t FOR UPDATE")
        run = walcap.start("--target", target.uri, "--timeout", "1s", "--until", "now")
        run.wait_for_log("the target is still .*waiting for a lock")
    run.wait()
    assert target.dump("t") == [(1, 1)]


def test_a_frozen_mysql_server_is_given_up_and_then_reached_again(walcap, db, make_target):
    target = make_target("mariadb", private=True)
    db.sql("CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    run = walcap.start("--snapshot", "--target", target.uri, "--timeout", "1s", "-v")
    db.sql("INSERT INTO t VALUES (2)")
    run.wait_until(lambda: target.tables() and len(target.dump("t")) == 2)
    db.sql("INSERT INTO t VALUES (3)")
    run.wait_until(lambda: len(target.dump("t")) == 3)
    pid = int(next(target.server.data.glob("*.pid")).read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        db.sql("INSERT INTO t VALUES (4)")
        run.wait_for_log("(lost the connection|cannot connect) to the target")
    finally:
        os.kill(pid, signal.SIGCONT)
    run.wait_until(lambda: len(target.dump("t")) == 4, timeout=60)
    run.stop()


def test_a_row_beyond_max_allowed_packet_is_named_and_not_retried(walcap, db):
    db.sql(
        "CREATE TABLE t(id int PRIMARY KEY, v text)",
        "INSERT INTO t VALUES (1, repeat('x', 3e6::int))",
    )
    with MyServer("mariadb", {"max_allowed_packet": "2M"}) as server:
        log = walcap.call("fetch", "--target", server.create_database().uri, expect=1).log
    assert "raise its max_allowed_packet" in log


@on("mariadb")
def test_preflight_checks_a_mysql_source_as_one(new_walcap, target):
    found = preflight(new_walcap(), "--source", target.uri, "--target", "sqlite:copy.db")
    assert "target" in found
    assert "wal_level" not in found
    assert any("binlog" in name + message for name, message in found.items())
