"""--standby keeps the node's slot on standbys, for a failover."""

import subprocess

import pytest

from lib import wait_until
from lib.cluster import parse_lsn
from sources import SMALL_SEGMENTS, Proxy, ids, insert, last_line, numbered, recycle, wait_for_id


def address(port, user="postgres"):
    return f"host=127.0.0.1 port={port} user={user} dbname=postgres password=hunter2"


def slots(cluster):
    return cluster.admin.rows("SELECT slot_name FROM pg_replication_slots")


def restartpoint(primary, standby):
    """Have both remove the WAL so far, unless a slot keeps it."""
    for _ in range(2):
        recycle(primary)
        standby.wait_for_replay(primary)
        standby.admin.sql("CHECKPOINT")


def redo(cluster):
    if cluster.major >= 9.6:
        return int(
            cluster.admin.value(
                "SELECT (to_json(c) ->> %s)::pg_lsn - '0/0' FROM pg_control_checkpoint() c",
                "redo_lsn" if cluster.major >= 10 else "redo_location",
            )
        )
    lines = cluster.program("pg_controldata", cluster.data).splitlines()
    return next(parse_lsn(line.split()[-1]) for line in lines if "REDO location" in line)


def stored_restart(walcap):
    """The source's slot is there after a run that has ended."""
    return walcap.source.cluster.restart_lsn(walcap.slot)


def test_the_slot_saves_the_wal_in_a_failover(version, new_cluster, new_walcap):
    initdb = SMALL_SEGMENTS if float(version) >= 11 else []
    primary = new_cluster({"max_wal_size": "64MB", "min_wal_size": "32MB"}, initdb=initdb)
    db = numbered(primary)
    primary.admin.sql("CREATE ROLE mover LOGIN REPLICATION")
    walcap = new_walcap(db)
    with primary.standby({"max_wal_size": "48MB"}) as standby:
        walcap.init()
        flags = [f"--standby={address(each.port, 'mover')}" for each in (primary, standby)]
        may_read_the_row = f"--standby={address(standby.port)}"
        assert "warning" not in walcap.drain(*flags).log
        first = standby.restart_lsn(walcap.slot)
        assert 0 < first <= min(stored_restart(walcap), redo(standby))

        # The standby's copy of the node's row, which a failover would go on from, holds it back.
        restartpoint(primary, standby)
        standby.admin.sql(f"SELECT {standby.function('pg_wal_replay_pause')}()")
        replicated = stored_restart(walcap)
        insert(db, 1)
        assert ids(walcap.drain(*flags)) == [1]
        walcap.drain(may_read_the_row)
        assert standby.restart_lsn(walcap.slot) <= replicated < redo(standby)
        standby.admin.sql(f"SELECT {standby.function('pg_wal_replay_resume')}()")
        standby.wait_for_replay(primary)
        walcap.drain(*flags)
        assert first < standby.restart_lsn(walcap.slot) <= redo(standby) < stored_restart(walcap)

        insert(db, 2)
        needed = primary.segment_name(primary.flush())
        restartpoint(primary, standby)
        primary.crash()
        standby.promote()
        walcap.source = standby.database(db.name)
        insert(walcap.source, 3)
        recycle(standby)
        process = walcap.drain(*flags)
        assert ids(process) == [2, 3]
        assert "repairing" not in process.log
        assert "standby 2" not in process.log

        refused = walcap.command("drop", *flags, expect=1)
        assert "no slot was dropped on standby 1" in refused.log
        assert f"walcap slot drop --slot {walcap.slot}" in last_line(refused)
        # Only the slot had kept it.
        standby.admin.sql("CHECKPOINT")
        assert not (standby.wal_dir / needed).exists()
    assert not any("hunter2" in each.log for each in walcap.processes)


@pytest.mark.once
@pytest.mark.since(12)
@pytest.mark.threads
def test_a_switchover_under_a_running_node(new_cluster, new_walcap):
    first = new_cluster({"wal_retrieve_retry_interval": "50ms"})
    db = numbered(first)
    walcap = new_walcap(db)
    with first.standby() as second:
        walcap.init()
        flags = [f"--standby={address(each.port)}" for each in (first, second)]
        hosts = f"host=127.0.0.1,127.0.0.1 port={first.port},{second.port}"
        process = walcap.start("--source", f"{hosts} target_session_attrs=read-write", *flags)
        process.wait_until(lambda: slots(second), "the standby's slot")
        first.stop()
        second.promote()
        db = second.database(db.name)
        insert(db, 1)
        wait_for_id(process, 1)
        process.wait_for_log("warning: .* on standby 1")

        left_at = second.flush()
        (first.data / "standby.signal").touch()
        first.start(primary_conninfo=second.admin.dsn)
        second.admin.sql("CHECKPOINT")
        first.wait_for_replay(second)
        first.admin.sql("CHECKPOINT")
        process.wait_for_log("standby 1 .* is back")
        process.wait_until(lambda: first.restart_lsn(walcap.slot) >= left_at, "the slot to move")
        assert process.stop().log.count("in step on standby 1") == 1

        walcap.source = db
        walcap.command("drop", *flags)
        assert slots(first) == slots(second) == []


@pytest.mark.once
@pytest.mark.since(10)
@pytest.mark.before(19)  # that build has no pg_receivewal
def test_standbys_of_no_use_are_named_and_left_alone(new_cluster, new_walcap, tmp_path):
    primary = new_cluster()
    foreign = new_cluster(initdb=["-k"])
    db = numbered(primary)
    walcap = new_walcap(db)
    walcap.init()
    with primary.standby() as standby, Proxy(standby) as hanging:
        hanging.stalled = True
        standby.admin.rows("SELECT pg_create_physical_replication_slot(%s, true)", walcap.slot)
        receive = [standby.bindir / "pg_receivewal", "-d", standby.admin.dsn, "-S", walcap.slot]
        (tmp_path / "received").mkdir()
        with subprocess.Popen([*receive, "-D", tmp_path / "received"]) as receiver:
            try:
                active = "SELECT active FROM pg_replication_slots"
                wait_until(lambda: standby.admin.value(active), "pg_receivewal")
                flags = [f"--standby={address(each.port)}" for each in (hanging, foreign, standby)]
                insert(db, 1)
                process = walcap.drain(*flags, "--standby=user= password=hunter2", timeout=15)
            finally:
                receiver.kill()
        assert ids(process) == [1]
        for words in (
            "standby 1 did not answer",
            "of another cluster",
            'used by "pg_receivewal"',
            "not a valid connection string",
        ):
            assert process.log.count(words) == 1
        assert "hunter2" not in process.log
        assert not slots(foreign)
        assert "of another cluster" in walcap.command("preflight", flags[1]).text

        remedy = f"slot drop --slot {walcap.slot} --source"
        assert f"walcap {remedy} STANDBY" in walcap.command("drop").log
        standby.wait_for_replay(primary)
        walcap.call(*remedy.split(), address(standby.port))
        assert not slots(standby)
