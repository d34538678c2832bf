"""The slot lets go only of what the target would keep through a crash or a failover."""

import pytest

from changefeeds import OPEN, Webhook, body, row

pytestmark = pytest.mark.once

WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.mark.since("10")
def test_a_commit_waits_for_the_targets_synchronous_standby(walcap, db, new_cluster):
    primary = new_cluster()
    target = primary.create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY)")
    walcap.drain("--snapshot", "--target", target.dsn)
    primary.restart(synchronous_standby_names="*")
    db.sql("INSERT INTO t VALUES (1)")
    end = db.cluster.switch_wal()
    run = walcap.start("--target", target.dsn, "--until", "now")
    run.wait_until(lambda: primary.admin.value(WAITING), "a wait for the standby")
    assert db.cluster.restart_lsn(walcap.slot) < end
    with primary.standby({"synchronous_standby_names": ""}) as standby:
        run.wait()
        primary.crash()
        standby.promote()
        assert standby.database(target.name).rows("SELECT id FROM t") == [(1,)]


@pytest.mark.parametrize(("default", "used"), [("off", "local"), ("remote_write", "remote_write")])
def test_a_commit_is_flushed_and_never_weaker_than_the_default(walcap, db, default, used):
    target = db.cluster.create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    target.sql(
        "CREATE TABLE t(id int PRIMARY KEY,"
        " how text DEFAULT current_setting('synchronous_commit'))",
        f"ALTER DATABASE {target.name} SET synchronous_commit = {default}",
    )
    walcap.drain("--snapshot", "--target", target.dsn)
    db.sql("INSERT INTO t VALUES (2)")
    walcap.drain("--target", target.dsn)
    assert target.rows("SELECT how FROM t") == [(used,), (used,)]


def test_a_target_on_the_sources_server_does_not_wait_for_walcap_itself(new_cluster, new_walcap):
    server = new_cluster()
    db, target = server.create_database(), server.create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    server.restart(synchronous_standby_names="*")
    new_walcap(db).drain("--snapshot", "--target", target.dsn)
    assert target.rows("SELECT id FROM t") == [(1,)]


def test_staging_commits_as_its_server_asks(walcap, db):
    staging = db.cluster.create_database()
    db.sql("CREATE TABLE item (id int PRIMARY KEY)")
    staging.sql(f"ALTER DATABASE {staging.name} SET synchronous_commit = remote_write")
    hook = Webhook(walcap, db.dsn, f"/{db.name}/public", *OPEN, "--state", staging.dsn).start()
    assert hook.send(body(row(1, [1], {"id": 1})))[0] == 200
    staging.sql("ALTER TABLE bus_push_staged ADD how text")
    staging.sql(
        "ALTER TABLE bus_push_staged ALTER how SET DEFAULT current_setting('synchronous_commit')"
    )
    assert hook.send(body(row(2, [2], {"id": 2})))[0] == 200
    assert staging.rows("SELECT how FROM bus_push_staged WHERE how > ''") == [("remote_write",)]
    hook.process.stop()
