"""walcap slot health: each unhealthy state is caused, and then must be named."""

import json
import re
import signal
import subprocess

import pytest

from lib import ROOT, parse_lsn, wait_until

LEVELS = ["ok", "warning", "critical", "unknown"]
TABLE = "CREATE TABLE t(id int PRIMARY KEY, body text)"


def report(walcap, *flags, expect=None, **options):
    """The JSON on one slot. Flags without --slot mean the runner's node."""
    node = [] if "--slot" in flags else walcap.node_flags
    command = ["slot", "health", "--json", "--sample", "0", *node, *flags]
    result = walcap.call(*command, expect=expect, **options)
    whole = json.loads(result.text)
    assert (whole["exit_code"], whole["verdict"]) == (result.status, LEVELS[result.status])
    assert whole["errors"] == []
    (slot,) = whole["slots"]
    return slot


def alarms(slot):
    return {alarm["name"]: alarm["level"] for alarm in slot["alarms"]}


def remedy(slot, name):
    return next(alarm["remedy"] for alarm in slot["alarms"] if alarm["name"] == name)


def await_alarm(walcap, name, *flags):
    wait_until(lambda: name in alarms(report(walcap, *flags)), f"the alarm {name}")
    return report(walcap, *flags)


def running(walcap, *flags, **options):
    walcap.source.sql(TABLE)
    walcap.init()
    run = walcap.start(*flags, **options)
    walcap.wait_until_streaming(run)
    return run


def pass_segments(cluster, count):
    for _ in range(count):
        cluster.flush()
        cluster.switch_wal()


def await_position(walcap):
    """Make the node save its progress past all that is written so far."""
    cluster = walcap.source.cluster
    cluster.flush()
    switched = cluster.switch_wal()
    wait_until(lambda: parse_lsn(report(walcap)["node"]["lsn"]) >= switched, "the position")


@pytest.mark.short
def test_healthy_node_shows_its_evidence_and_follows_a_probe(walcap, db):
    running(walcap)
    slot = report(walcap, "--probe", expect=0)
    pid, since = db.rows(
        "SELECT pid, backend_start::timestamptz(0)::text FROM pg_stat_replication"
    )[0]
    assert slot["connection"] == {
        "pid": pid,
        "application": "walcap",
        "user": "postgres",
        "address": "127.0.0.1",
        "state": "streaming",
        "since": since,
    }
    assert (slot["type"], slot["active"], slot["passed_restart"]) == ("physical", True, False)
    assert (slot["probe"]["slot_moved"], slot["probe"]["position_moved"]) == (True, True)
    assert db.cluster.restart_lsn(walcap.slot) >= parse_lsn(slot["probe"]["switched_at"])

    text = walcap.command("slot health", "--sample", "0").text
    assert text.startswith("OK: slot walcap_13607 of node 13607 is active and keeps ")
    for label in ("restart_lsn", "retained WAL", "room left", "position", "delay", "last write"):
        assert re.search(rf"^  {label} +\S", text, re.M)
    assert "oldest transaction" in text


@pytest.mark.short
def test_stopped_node_is_critical_and_a_dropped_slot_is_missing(walcap, db):
    running(walcap).stop()
    slot = await_alarm(walcap, "inactive")
    assert alarms(slot) == {"inactive": "critical"}
    assert "walcap run --node 13607" in remedy(slot, "inactive")
    text = walcap.call("slot", "health", "--sample", "0", expect=2).text
    assert text.startswith("CRITICAL: slot walcap_13607 of node 13607: the slot is inactive")

    db.cluster.drop_slots()
    slot = report(walcap, expect=2)
    assert alarms(slot) == {"missing": "critical"}
    assert "walcap reset --node 13607" in remedy(slot, "missing")
    walcap.wait_until_streaming(walcap.start())
    report(walcap, "--probe", expect=0)


@pytest.mark.since(10)
def test_logical_slot_is_judged_by_name_and_is_wrong_for_a_node(walcap, db):
    walcap.init()
    db.cluster.drop_slots()
    for name in ("theirs", walcap.slot):
        db.rows("SELECT pg_create_logical_replication_slot(%s, 'test_decoding')", name)
    slot = report(walcap, "--slot", "theirs", expect=2)
    assert (slot["type"], slot["plugin"], slot["node"]) == ("logical", "test_decoding", None)
    assert alarms(slot) == {"inactive": "critical"}
    assert alarms(report(walcap, expect=2)) == {"wrong_type": "critical"}


@pytest.mark.since(11)
def test_slot_advanced_by_hand_has_passed_the_node_until_it_runs(walcap, db):
    walcap.init()
    db.cluster.flush()
    db.rows("SELECT pg_replication_slot_advance(%s, pg_current_wal_flush_lsn())", walcap.slot)
    assert alarms(report(walcap, expect=2))["passed_restart"] == "critical"
    walcap.drain()
    assert not report(walcap)["passed_restart"]


def test_open_transaction_pins_the_slot_until_the_remedy_is_run(walcap, db):
    running(walcap)
    holder = db.connect()
    holder.sql("BEGIN", "INSERT INTO t VALUES (1, '\x1b[2J')")
    await_position(walcap)

    oldest = report(walcap, expect=0)["oldest_transaction"]
    assert (oldest["pid"], oldest["pins_slot"]) == (holder.pid, True)
    assert oldest["query"] == "INSERT INTO t VALUES (1, '\x1b[2J')"
    assert oldest["xid"] == holder.value("SELECT txid_current() % 4294967296")
    assert oldest["xid_age"] > 1
    holder.sql("SELECT '\x1b[2J'")
    text = walcap.command("slot health", "--sample", "0").text
    assert "PINS THE SLOT" in text
    assert "\x1b" not in text

    slot = report(walcap, "--warn-transaction", "1ms", "--warn-retained", "1kB", expect=1)
    assert alarms(slot) == {"pinned": "warning", "retained": "warning"}
    assert alarms(report(walcap, "--critical-retained", "1kB", expect=2))["retained"] == "critical"
    probed = report(walcap, "--probe", "--probe-timeout", "3s", expect=1)
    assert (probed["probe"]["slot_moved"], probed["probe"]["position_moved"]) == (False, True)

    db.sql(re.search(r"SELECT .*", remedy(slot, "pinned"))[0])
    report(walcap, "--probe", "--warn-transaction", "1ms", expect=0)


def test_prepared_transaction_pins_the_slot_and_another_database_does_not(walcap, db):
    running(walcap)
    elsewhere = db.cluster.create_database().connect()
    elsewhere.sql("BEGIN", TABLE)
    await_position(walcap)
    slot = report(walcap, "--warn-transaction", "1ms", expect=0)
    assert slot["oldest_transaction"]["pid"] == elsewhere.pid
    assert slot["pinning_transaction"] is None

    db.sql("BEGIN", "INSERT INTO t VALUES (1)", "PREPARE TRANSACTION 'it''s'")
    await_position(walcap)
    slot = report(walcap, "--warn-transaction", "1ms", expect=1)
    assert slot["oldest_transaction"]["pins_slot"] is False
    assert slot["pinning_transaction"]["kind"] == "prepared"
    db.sql(re.search(r"ROLLBACK PREPARED .*", remedy(slot, "pinned"))[0])
    report(walcap, "--probe", "--warn-transaction", "1ms", expect=0)


def test_frozen_node_is_stale_and_fails_the_probe(walcap, db):
    run = running(walcap)
    run.send(signal.SIGSTOP)
    assert alarms(await_alarm(walcap, "stale", "--stale-after", "200ms")) == {"stale": "warning"}
    slot = report(walcap, "--probe", "--probe-timeout", "300ms", expect=2)
    assert alarms(slot) == {"probe": "critical"}
    assert (slot["probe"]["slot_moved"], slot["probe"]["position_moved"]) == (False, False)


def test_slow_reader_of_the_output_shows_as_delay(walcap, db):
    db.sql(TABLE)
    walcap.init()
    db.script("INSERT INTO t SELECT coalesce(max(id), 0) + 1, repeat('x', 99999) FROM t;" * 600)
    run = walcap.start(stdout=subprocess.PIPE)

    def delayed():
        run.popen.stdout.read(200_000)
        return "delay" in alarms(report(walcap, "--warn-delay", "100ms"))

    run.wait_until(delayed, "a delay")
    assert alarms(report(walcap, "--warn-delay", "100ms", expect=1)) == {"delay": "warning"}
    assert alarms(report(walcap, "--critical-delay", "100ms", expect=2)) == {"delay": "critical"}
    run.popen.stdout.close()


@pytest.mark.since(13)
def test_capped_slot_runs_out_of_room_is_lost_and_recovers_from_the_archive(
    new_cluster, new_walcap
):
    limits = {"max_slot_wal_keep_size": "8MB", "max_wal_size": "1GB"}
    archiving = {"archive_mode": "on", "archive_command": "cp %p ../archive/%f"}
    cluster = new_cluster(limits | archiving, initdb=["--wal-segsize=1"])
    archive = cluster.make_directory("archive")
    walcap = new_walcap(cluster.create_database())
    walcap.init()
    walcap.source.sql(TABLE, "INSERT INTO t VALUES (1)")
    slot = report(walcap)
    assert (slot["wal_status"], slot["max_slot_wal_keep_bytes"]) == ("reserved", 8 << 20)
    assert "room" not in alarms(slot)

    while "room" not in alarms(slot) and slot["wal_status"] == "reserved":
        pass_segments(cluster, 1)
        slot = report(walcap)
    assert alarms(slot)["room"] == "warning"
    assert slot["room_bytes"] == cluster.admin.value(
        "SELECT safe_wal_size FROM pg_replication_slots"
    )
    pass_segments(cluster, 4)
    assert alarms(report(walcap))["unreserved"] == "critical"
    waiting = cluster.wal_dir / "archive_status"
    wait_until(lambda: not any(waiting.glob("*.ready")), "the archive")
    cluster.admin.sql("CHECKPOINT")
    assert alarms(report(walcap, expect=2)) == {"lost": "critical"}
    assert "slot walcap_13607 is invalidated" in walcap.command("preflight", expect=1).text

    assert "--wal-dir" in walcap.drain(expect=1).log
    walcap.command("preflight", "--wal-dir", archive)
    assert walcap.drain("--wal-dir", archive).rows == [("insert", "t", {"id": 1, "body": None})]


@pytest.mark.since(9.6)
def test_growth_of_retained_wal_is_measured(walcap, db):
    walcap.call("slot", "create", "--slot", "idle")
    check = walcap.spawn("slot", "health", "--slot", "idle", "--json", "--sample", "500ms")
    while check.status is None:
        db.cluster.flush()
    (slot,) = json.loads(check.wait(2).text)["slots"]
    assert 0 < slot["growth_bytes_per_second"] <= slot["retained_bytes"] / 0.5


def test_replica_without_page_images_is_critical(new_cluster, new_walcap):
    cluster = new_cluster()
    walcap = new_walcap(cluster.create_database())
    walcap.init()
    cluster.restart(wal_level="hot_standby", full_page_writes="off")
    assert alarms(report(walcap, expect=2))["wal_level"] == "critical"


@pytest.mark.since(9.6)
def test_standby_names_the_transaction_of_its_primary(new_cluster, new_walcap):
    primary = new_cluster()
    db = primary.create_database()
    db.sql(TABLE)
    with primary.standby() as standby:
        walcap = new_walcap(standby.database(db.name), db)
        walcap.init()
        walcap.wait_until_streaming(walcap.start())
        holder = db.connect()
        holder.sql("BEGIN", "INSERT INTO t VALUES (1)")
        primary.flush()
        primary.switch_wal()
        pinning = wait_until(lambda: report(walcap)["pinning_transaction"], "the pin")
        assert pinning["kind"] == "on_primary"
        assert pinning["xid"] == holder.value("SELECT txid_current()")
        assert "a standby cannot" in walcap.command("slot health", "--probe", expect=3).text


@pytest.mark.since(9.6)
def test_monitoring_role_needs_only_the_grants_that_are_printed(walcap, db):
    running(walcap)
    db.sql("CREATE ROLE watcher LOGIN")

    def grant_for(*flags, expect):
        options = {"env": {"PGUSER": "watcher"}, "expect": expect}
        grant = re.search(
            r"GRANT .*", walcap.command("slot health", "--sample=0", *flags, **options).text
        )[0]
        db.sql(grant)
        return grant

    assert grant_for(expect=3) == 'GRANT SELECT ON public.bus_push_capture TO "watcher"'
    if db.cluster.major >= 10:
        assert grant_for(expect=0) == "GRANT pg_monitor TO watcher"
    switch = db.cluster.function("pg_switch_wal")
    assert grant_for("--probe", expect=3) == f"GRANT EXECUTE ON FUNCTION {switch}() TO watcher"
    slot = report(walcap, "--probe", env={"PGUSER": "watcher"}, expect=0)
    assert slot["connection"]["state"] == ("streaming" if db.cluster.major >= 10 else None)


@pytest.mark.once
def test_what_cannot_be_told_is_unknown(walcap, new_walcap):
    assert walcap.command("slot health", expect=3).text.startswith("UNKNOWN: database ")
    assert "the nearest is --probe" in walcap.command("slot health", "--prob", expect=3).log
    whole = json.loads(new_walcap().command("slot health", "--json", expect=3).text)
    assert whole["verdict"] == "unknown"
    assert whole["errors"][0].startswith("cannot connect to the source")


def test_runbook_has_every_alarm_and_alert():
    runbook = (ROOT / "docs/guide/operations.md").read_text()
    judge = (ROOT / "src/command/health/judge.c").read_text()
    raised = re.findall(r'raise_alarm\(health, "(\w+)"', judge)
    alerts = re.findall(r"alert: (\w+)", (ROOT / "tools/alerts.yml").read_text())
    assert raised
    assert alerts
    assert [name for name in raised + alerts if f"| `{name}` |" not in runbook] == []
