"""--metrics-addr, and the alert rules."""

import re
import socket
import subprocess

import pytest

from lib import ROOT, wait_until
from served import Served

pytestmark = pytest.mark.once
ALERTS = ROOT / "tools/alerts.yml"


def promtool(*arguments, text=None):
    command = [ROOT / "tools/promtool", *arguments]
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.threads
def test_changes_are_counted_in_a_form_that_promtool_accepts(walcap, db):
    odd = '"a""b\\c\nd"'
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", f"CREATE TABLE {odd}(id int PRIMARY KEY)")
    node = Served(walcap)
    db.sql(
        "INSERT INTO t SELECT generate_series(1, 5)",
        "UPDATE t SET id = -id WHERE id < 4",
        "BEGIN; DELETE FROM t; ROLLBACK",
        "DELETE FROM t WHERE id > 0",
        "TRUNCATE t",
        f"INSERT INTO {odd} VALUES (1)",
    )
    node.await_figure("replicator_mutations_applied_total", 12)
    node.await_figure("replicator_lag_seconds", 0)
    figures = node.figures()
    counted = 'walcap_changes_total{{schema="public",table="{}",op="{}"}}'.format
    ops = ("insert", "update", "delete", "truncate")
    assert [figures[counted("t", op)] for op in ops] == [5, 3, 2, 1]
    assert figures[counted(r"a\"b\\c\nd", "insert")] == 1
    assert figures["replicator_mutations_unapplied"] == figures["walcap_errors_total"] == 0
    of_sql_targets = {"walcap_dlq_changes"}
    assert set(re.findall(r"walcap_\w+", ALERTS.read_text())) - set(figures) == of_sql_targets

    runbook = (ROOT / "docs/guide/operations.md").read_text()
    assert [name for name in figures if f"`{name.split('{')[0]}`" not in runbook] == []
    for path in ("/metrics", "/_/varz"):
        status, text = node.get(path)
        assert (status, "walcap_lag_bytes" in text) == (200, True)
        promtool("check", "metrics", text=text)
    assert node.get("/_/healthz") == (200, "OK\n")
    assert node.get("/healthz", "HEAD") == (200, "")
    assert node.get("/")[0] == 404
    node.run.stop()


def test_open_transaction_shows_with_the_wal_that_it_retains(walcap, db):
    db.sql("CREATE TABLE t(id int PRIMARY KEY)")
    node = Served(walcap, "--stuck-after", "2s")
    holder = db.connect()
    holder.sql("BEGIN", "INSERT INTO t SELECT generate_series(1, 20000)")
    db.cluster.flush()
    node.await_figure("walcap_open_transactions", 1)
    wait_until(lambda: node.figures()["walcap_retained_wal_bytes"] > 1 << 20, "retained WAL")
    holder.sql("COMMIT")
    node.await_figure("walcap_open_transactions", 0)
    wait_until(lambda: node.figures()["walcap_retained_wal_bytes"] < 1 << 20, "freed WAL")


@pytest.mark.threads
def test_blocked_output_fails_the_health_check_until_it_is_read(walcap, db):
    db.sql("CREATE TABLE t(id int PRIMARY KEY)")
    node = Served(walcap, "--stuck-after", "300ms", stdout=subprocess.PIPE)
    db.sql("INSERT INTO t SELECT generate_series(1, 20000)")
    node.await_health(503)
    assert node.get("/_/healthz")[1].startswith("stuck")
    figures = node.figures()
    assert figures["replicator_mutations_unapplied"] > 0
    assert figures["walcap_lag_seconds"] >= 0.2
    assert (figures["walcap_healthy"], figures["walcap_connected"]) == (0, 1)

    with node.run.popen.stdout as output:
        next(line for line in output if b'"op":"commit"' in line)
        node.await_health(200)
        node.await_figure("walcap_changes_delivered_total", 20000)
        node.run.stop()


def test_lost_source_fails_the_health_check_and_counts_retries(new_cluster, new_walcap):
    cluster = new_cluster()
    node = Served(new_walcap(cluster.admin))
    cluster.stop()
    node.await_health(503)
    assert node.get("/healthz")[1] == "not connected to the source\n"
    cluster.start()
    node.await_health(200)
    figures = node.figures()
    assert min(figures["walcap_retries_total"], figures["walcap_errors_total"]) >= 1


def test_silent_or_garbled_client_holds_up_no_other(walcap):
    node = Served(walcap)
    with (
        socket.create_connection(("127.0.0.1", node.port)) as silent,
        socket.create_connection(("127.0.0.1", node.port)) as garbled,
    ):
        silent.sendall(b"GET /met")
        garbled.sendall(b"\x16\x03\x01 no HTTP\r\n\r\n")
        assert garbled.recv(100).startswith(b"HTTP/1.1 400")
        assert node.get("/healthz")[0] == 200
        node.run.stop()


def test_bad_or_taken_address_stops_the_run_before_a_slot_is_made(walcap, db):
    assert "must be HOST:PORT" in walcap.drain("--metrics-addr", "8080", expect=2).log
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "already in use" in walcap.drain("--metrics-addr", address, expect=1).log
    assert db.rows("SELECT slot_name FROM pg_replication_slots") == []


def test_alert_rules_fire_for_the_right_nodes():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", ROOT / "tests/scenarios/engine/alert_cases.yml")
