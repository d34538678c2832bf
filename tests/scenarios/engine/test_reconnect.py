"""The source goes away or refuses, and walcap goes on or says why not."""

import re
import socket

import pytest

from sources import Proxy, capturing, ids, insert, last_line, numbered, wait_for_id, wait_for_slot

END_BACKENDS = """
    SELECT pg_terminate_backend(pid) FROM (
        SELECT pid, application_name FROM pg_stat_activity
        UNION SELECT pid, application_name FROM pg_stat_replication) backends
    WHERE application_name = 'walcap'
"""
END_SENDER = "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots"
PASSWORD = "hunter2-swordfish"


@pytest.mark.short
@pytest.mark.threads
def test_goes_on_after_each_kind_of_interruption(new_cluster, new_walcap):
    cluster = new_cluster()
    db, _, process = capturing(cluster, new_walcap)
    interruptions = [
        cluster.restart,
        lambda: (cluster.crash(), cluster.start()),
        lambda: cluster.admin.sql(END_BACKENDS),
        lambda: cluster.admin.sql(END_SENDER),
    ]
    for number, interrupt in enumerate(interruptions, 2):
        interrupt()
        insert(db, number)
        wait_for_id(process, number)
    assert ids(process.stop()) == [1, 2, 3, 4, 5]
    assert process.log.count(f"captures database {db.name}") >= 5


@pytest.mark.once
def test_no_loop_exits_instead(cluster, new_walcap):
    db, walcap, process = capturing(cluster, new_walcap, "--no-loop")
    cluster.admin.sql(END_SENDER)
    process.wait(expect=1)
    assert "the source" in last_line(process)
    insert(db, 2)
    assert ids(walcap.drain())[-1] == 2


@pytest.mark.once
def test_backs_off_and_stops_while_the_source_is_down(new_cluster, new_walcap):
    cluster = new_cluster()
    _, _, process = capturing(cluster, new_walcap)
    cluster.stop()
    process.wait_for_log("cannot connect to the source.*again in 0.8 s")
    assert re.findall(r"again in (\S+) s", process.stop().log)[:4] == ["0.1", "0.2", "0.4", "0.8"]


@pytest.mark.once
@pytest.mark.threads
def test_stalled_network_is_noticed(cluster, new_walcap):
    with Proxy(cluster) as proxy:
        through = ["--source", f"port={proxy.port}", "--timeout", "1s"]
        db, _, process = capturing(cluster, new_walcap, *through)
        proxy.stalled = True
        insert(db, 2)
        process.wait_for_log("did not answer within 1 s", timeout=10)
        proxy.stalled = False
        insert(db, 3)
        wait_for_id(process, 3)
        assert ids(process.stop()) == [1, 2, 3]


@pytest.mark.once
def test_silent_host_is_passed_over(cluster, new_walcap):
    db = numbered(cluster)
    walcap = new_walcap(db)
    walcap.init()
    insert(db, 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"host=127.0.0.1,127.0.0.1 port={silent.getsockname()[1]},{cluster.port}"
        assert ids(walcap.drain("--source", hosts, "--timeout", "1s")) == [1]


@pytest.mark.short
def test_transactions_lost_in_a_crash_release_the_slot(new_cluster, new_walcap):
    cluster = new_cluster()
    db, walcap, process = capturing(cluster, new_walcap)
    lost = db.connect()
    lost.sql("BEGIN", "INSERT INTO t VALUES (8)", "SAVEPOINT s", "INSERT INTO t VALUES (9)")
    insert(db, 2)
    wait_for_id(process, 2)
    cluster.crash()
    cluster.start()

    insert(db, 3)
    wait_for_slot(process, walcap, cluster.switch_wal(), timeout=10)
    assert ids(process.stop()) == [1, 2, 3]


@pytest.mark.once
def test_server_looks_out_for_a_host_that_vanished(db, walcap):
    walcap.init()
    db.sql("""
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE 'probes after % s', current_setting('tcp_keepalives_idle');
        END $$;
        CREATE TRIGGER tell AFTER UPDATE ON bus_push_capture EXECUTE PROCEDURE tell()
    """)
    assert "probes after 30 s" in last_line(walcap.drain(expect=1))


def set_rules(cluster, *rules):
    """Put rules before those of pg_hba.conf."""
    hba = cluster.data / "pg_hba.conf"
    hba.write_text("".join(f"{rule}\n" for rule in rules) + hba.read_text())
    cluster.restart()


@pytest.mark.short
def test_each_refusal_names_its_remedy(new_cluster, new_walcap):
    cluster = new_cluster({"max_replication_slots": 1, "max_wal_senders": 1})
    db = numbered(cluster)
    db.sql("CREATE ROLE plain LOGIN", "CREATE ROLE barred LOGIN SUPERUSER")
    set_rules(cluster, "host replication barred 127.0.0.1/32 reject")
    walcap = new_walcap(db)

    def refusal(*arguments):
        run = walcap.command("run", *arguments, expect=1, timeout=10)
        assert not db.rows("SELECT FROM pg_replication_slots WHERE slot_name = %s", walcap.slot)
        return last_line(run)

    assert "ALTER ROLE plain REPLICATION" in refusal("--source", "user=plain")
    assert '"host replication barred ADDRESS METHOD"' in refusal("--source", "user=barred")
    assert "PGDATABASE" in refusal("--source", "dbname=absent")

    other = new_walcap(db, node=2)
    other.init()
    assert "raise max_replication_slots" in refusal()
    other.wait_until_streaming(other.start())
    assert "raise max_wal_senders" in refusal()


@pytest.mark.once
@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_passwords_reach_no_log_or_table(new_cluster, new_walcap):
    cluster = new_cluster()
    db = numbered(cluster)
    db.sql(f"CREATE ROLE keyed LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
    set_rules(cluster, "host all,replication keyed 127.0.0.1/32 md5")
    walcap = new_walcap(db)
    uri = f"postgresql://keyed:{PASSWORD}@127.0.0.1:{cluster.port}/{db.name}"
    flags = ["--source", uri, "--state", f"user=keyed password={PASSWORD}"]

    walcap.init(*flags)
    process = walcap.start(*flags, "-vv")
    insert(db, 1)
    wait_for_id(process, 1)
    cluster.restart()
    insert(db, 2)
    wait_for_id(process, 2)
    assert "UPDATE public.bus_push_capture" in process.stop().log

    wrong = walcap.drain("--source", f"user=keyed password={PASSWORD}x", expect=1)
    assert "password authentication failed" in last_line(wrong)
    assert "PGPASSWORD" in last_line(walcap.drain("--source", "user=keyed", expect=1))
    for mangled in (f"password=x {PASSWORD}", uri.replace(PASSWORD, f"x@{PASSWORD}")):
        assert "not a valid connection" in last_line(walcap.drain("--source", mangled, expect=1))

    written = [path.read_bytes() for path in walcap.directory.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in content for content in written)
    dump = cluster.program("pg_dump", "-d", db.dsn, "-t", "bus_push_*")
    assert "bus_push_capture" in dump
    assert PASSWORD not in dump
    assert PASSWORD.encode().hex() not in dump
