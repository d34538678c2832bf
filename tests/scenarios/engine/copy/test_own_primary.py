"""A target that the source replicates is refused, and a clone that went its own way is not."""

import time
from contextlib import ExitStack

import pytest

from lib import Walcap, wait_until
from lib.mysql import MyServer
from publishing import drain, publish

REFUSAL = "the source's own tables"
REPLACE = ("--table-handling", "truncate-if-exists")
ROWS = "SELECT id FROM t ORDER BY id"


def as_plain(db):
    return f"{db.dsn} user=plain"


@pytest.fixture
def servers(new_cluster):
    """A database on a primary, and a function that gives it on a new standby of some server."""
    db = new_cluster().create_database()
    db.sql(
        "CREATE ROLE plain LOGIN; GRANT ALL ON SCHEMA public TO plain",
        "CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t OWNER TO plain",
        "INSERT INTO t VALUES (1), (2)",
    )
    with ExitStack() as stack:
        yield db, lambda of=db: stack.enter_context(of.cluster.standby()).database(db.name)


def wait_for_stream(standby):
    query = "SELECT count(*) FROM pg_stat_wal_receiver WHERE status = 'streaming'"
    wait_until(lambda: standby.value(query), "the standby to stream")


def fetch(walcap, source, target, *flags, expect=0):
    ends = ("--source", as_plain(source), "--target", as_plain(target))
    return walcap.call("fetch", *ends, *REPLACE, *flags, expect=expect).log


def test_the_primary_of_a_standby_is_refused_by_every_command(servers, new_walcap, tmp_path):
    primary, new_standby = servers
    standby = new_standby()
    walcap = new_walcap(standby, primary.cluster.create_database())
    files = ("--local-path", tmp_path / "export")
    walcap.call("fetch", "--mode", "export-only", *files)
    load = ("fetch", "--mode", "import-only", *files, "--target", as_plain(primary), *REPLACE)
    for log in (
        fetch(walcap, standby, primary, expect=1),
        fetch(walcap, standby, primary, "--mode", "import-only", *files, expect=1),
        Walcap(tmp_path).call(*load, expect=1).log,
        walcap.drain("--snapshot", "--target", as_plain(primary), *REPLACE, expect=1).log,
        walcap.call("verify", "--target", as_plain(primary), expect=2).log,
        walcap.call("preflight", "--source", standby.dsn, "--target", primary.dsn, expect=1).text,
    ):
        assert REFUSAL in log
    assert primary.rows(ROWS) == [(1,), (2,)]
    assert primary.value("SELECT count(*) FROM pg_class WHERE relname ~ '^bus_push_'") == 0

    beside = primary.cluster.create_database()
    walcap.call("fetch", "--target", beside.dsn)
    assert beside.rows(ROWS) == [(1,), (2,)]


@pytest.mark.once
@pytest.mark.since("10")
def test_a_standby_that_lags_behind_a_failover_is_still_known(servers, new_walcap):
    old, new_standby = servers
    promoted = new_standby()
    standby = new_standby(promoted)
    wait_for_stream(standby)
    standby.sql("SELECT pg_wal_replay_pause()")
    promoted.cluster.promote()
    promoted.sql("INSERT INTO t VALUES (3)")
    assert REFUSAL in fetch(new_walcap(old), standby, promoted, expect=1)
    assert promoted.rows(ROWS) == [(1,), (2,), (3,)]


@pytest.mark.since("9.6")
def test_a_promoted_clone_is_a_legal_target(servers, new_walcap, tmp_path):
    primary, new_standby = servers
    standby, clone = new_standby(), new_standby()
    clone.cluster.promote()
    clone.sql("INSERT INTO t SELECT generate_series(10, 999)")
    clone.cluster.switch_wal()
    wait_for_stream(standby)
    walcap = new_walcap(primary)
    files = ("--local-path", tmp_path / "export")
    fetch(walcap, standby, clone, *files)
    assert clone.rows(ROWS) == [(1,), (2,)]

    clone.sql("DELETE FROM t")
    load = ("fetch", "--mode", "import-only", *files, "--target", as_plain(clone), *REPLACE)
    assert "give the export's --source too" in Walcap(tmp_path).call(*load, expect=1).log
    Walcap(tmp_path).call(*load, "--source", primary.cluster.admin.dsn, expect=1)
    Walcap(tmp_path).call(*load, "--source", as_plain(standby))
    assert clone.rows(ROWS) == [(1,), (2,)]


@pytest.mark.once
@pytest.mark.since("9.6")
def test_a_clone_on_the_same_timeline_passes_once_it_has_shown_that(servers, new_walcap):
    primary, new_standby = servers
    standby, clone = new_standby(), new_standby()
    clone.cluster.stop()
    for name in ("standby.signal", "recovery.conf"):
        (clone.cluster.data / name).unlink(missing_ok=True)
    clone.cluster.start()
    for _ in range(2):
        clone.sql("UPDATE t SET id = id + 10")
        clone.cluster.switch_wal()
    walcap = new_walcap(primary)
    log = fetch(walcap, standby, clone, expect=1)
    assert "run CHECKPOINT on it, and a few seconds later SELECT txid_current()" in log

    clone.sql("CHECKPOINT")
    time.sleep(3)  # as the remedy says
    primary.sql("SELECT txid_current()")
    standby.cluster.wait_for_replay(primary.cluster)
    fetch(walcap, standby, clone)
    assert clone.rows(ROWS) == [(1,), (2,)]


@pytest.mark.since("10")
def test_pglogical_refuses_its_own_source(db, walcap):
    db.sql("CREATE TABLE t (id int)")
    publish(db)
    db.sql("INSERT INTO t VALUES (1)")
    assert REFUSAL in drain(walcap, "--target", db.dsn, expect=1).log
    assert db.rows(ROWS) == [(1,)]


def replicate(replica, primary):
    address = f"{{0}}_HOST = '127.0.0.1', {{0}}_PORT = {primary.port}, {{0}}_USER = 'root'"
    if primary.kind == "mysql":
        source = address.format("SOURCE")
        replica.admin.sql(f"CHANGE REPLICATION SOURCE TO {source}, SOURCE_AUTO_POSITION = 1")
    else:
        replica.admin.sql(
            f"CHANGE MASTER TO {address.format('MASTER')}, MASTER_USE_GTID = slave_pos"
        )
    replica.admin.sql("START REPLICA")


def test_the_primary_of_a_mysql_replica_is_refused(kind, tmp_path):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(MyServer(kind, {"server_id": n, "log_slave_updates": "ON"}))
            for n in (1, 2, 3)
        ]
        walcap = stack.enter_context(Walcap(tmp_path))
        for server in servers[1:]:
            replicate(server, servers[0])
        primary = servers[0].create_database()
        replica, clone = (type(primary)(server, primary.name) for server in servers[1:])
        primary.sql("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
        primary.sql("CREATE USER plain", f"GRANT ALL ON {primary.name}.* TO plain")
        granted = "SELECT count(*) FROM mysql.db WHERE user = 'plain'"
        wait_until(lambda: all(s.admin.value(granted) for s in servers), "the replicas")
        clone.sql("STOP REPLICA", "RESET REPLICA ALL", "INSERT INTO t VALUES (9)")

        files = ("--local-path", tmp_path / "export")
        walcap.call("fetch", "--source", replica.uri, "--mode", "export-only", *files)
        load = ("fetch", "--mode", "import-only", *files, *REPLACE)
        for command in (
            ("fetch", "--source", replica.uri, *REPLACE),
            ("fetch", "--source", replica.uri_of("plain"), *REPLACE),
            ("mylogical", "--source", replica.uri, "--until", "now"),
            load,
        ):
            refused = walcap.call(*command, "--target", primary.uri_of("plain"), expect=1)
            assert REFUSAL in refused.log, command
        assert primary.rows(ROWS) == [(1,), (2,)]

        for command in (("fetch", "--source", replica.uri, *REPLACE), load):
            clone.sql("INSERT INTO t VALUES (10)")
            walcap.call(*command, "--target", clone.uri)
            assert clone.rows(ROWS) == [(1,), (2,)]

        # Once promoted, a replica may feed its former primary.
        walcap.call("fetch", "--source", clone.uri, "--target", primary.uri, *REPLACE)
        assert primary.rows(ROWS) == [(1,), (2,)]
