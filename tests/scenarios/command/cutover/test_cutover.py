"""walcap cutover from PostgreSQL, under an application that moves when it is refused."""

import re
import signal

import psycopg2
import pytest

from engines import on
from lib import Session, wait_until
from moving import Move, printed_command
from remedies import printed

OWN_TABLES = "SELECT relname FROM pg_class WHERE relname ~ '^bus_push_' AND relkind = 'r'"
BACK = ("--fallback-node", 2)


def there_and_back(move, running):
    walcap = move.walcap
    with move.application() as application:
        application.await_writes()
        forward = move.start()
        if not running:
            forward.stop()
        assert "is ready" in move.cut_over("--dry-run", *BACK).text
        assert not move.has_fence()
        there = move.cut_over(*BACK)
        assert re.search(r"Writes were paused for \d+\.\d\d s", there.text)
        forward.wait()
        application.await_writes(1)
        walcap.call(*printed_command("drop", there), *move.migration.flags())
        backward = walcap.spawn(*printed_command("run", there)) if running else None
        application.await_writes(1)
        back = walcap.call(*printed_command("cutover", there))
        application.await_writes(0)
    if backward:
        backward.wait()
    application.require_all_in(move.source)
    walcap.call(*printed_command("drop", back), *printed_command("cutover", there)[3:])
    assert not move.source.rows("SELECT FROM pg_replication_slots")
    assert move.source.rows(OWN_TABLES) == move.target.rows(OWN_TABLES) == []


@pytest.mark.threads
@pytest.mark.since(9.6)
def test_there_and_back(move):
    there_and_back(move, running=True)


@pytest.mark.slow
@pytest.mark.since(10)
def test_there_and_back_by_pglogical(migration):
    there_and_back(Move(migration, "pglogical"), running=True)


@pytest.mark.long
@pytest.mark.since(10)
@pytest.mark.parametrize(("reader", "running"), [("run", False), ("pglogical", True)])
def test_there_and_back_by_other_readers_and_roles(any_migration, reader, running):
    move = Move(any_migration, reader)
    if any_migration.prefix:
        move.source.sql("GRANT pg_signal_backend TO mover")
    there_and_back(move, running)


def test_only_the_node_is_needed_and_it_stays_ended(move):
    move.migration.change("CREATE TABLE left_out(n int); CREATE UNLOGGED TABLE cache(n int)")
    move.start("--exclude-table", "left_out").kill()
    move.source.sql("INSERT INTO cache VALUES (1)")
    move.source.sql("INSERT INTO payment(token, account, amount) VALUES (1, 1, 0)")
    move.walcap.command("cutover")
    with Session(move.source.dsn) as session, pytest.raises(psycopg2.Error, match="read-only"):
        session.sql("DELETE FROM journal")
    with Session(move.target.dsn) as session:
        insert = "INSERT INTO payment(token, account, amount) VALUES (2, 1, 0) RETURNING id"
        assert session.value(insert) == 2
        assert session.rows("SELECT token FROM journal ORDER BY 1") == [(1,), (2,)]
        assert session.rows("SELECT * FROM cache") == [(1,)]
    assert "has been cut over" in move.migration.drain(expect=1).log
    assert "would undo" in move.migration.verify("--repair", "--node", 13607, expect=2).log
    assert "earlier cutover" in move.walcap.command("cutover").text
    move.walcap.command("drop")
    move.walcap.command("cutover", "--cancel")
    assert not move.has_fence()


@pytest.mark.once
@pytest.mark.slow
def test_checks_stop_it_before_any_fence(move):
    source, target = move.source, move.target
    move.start("--dlq-table-name", "refused")

    def refusal(*flags):
        log = move.cut_over(*flags, expect=1).log
        assert "fencing the source" not in log
        return log

    with source.connect() as session:
        session.sql("BEGIN; UPDATE account SET note = '' WHERE id = 1")
        assert f"backend {session.pid} of user" in refusal("--wait-timeout", "1s")
        session.sql("PREPARE TRANSACTION 'it''s'")
        assert "'it''s' is prepared" in refusal("--wait-timeout", "1s")
        session.sql("COMMIT PREPARED 'it''s'")

    source.sql("CREATE ROLE eager", "ALTER ROLE eager SET default_transaction_read_only = off")
    source.sql(printed("ALTER ROLE .*", refusal()))

    target.sql("ALTER TABLE account ADD CONSTRAINT own CHECK (balance < 9)")
    source.sql("UPDATE account SET balance = 9 WHERE id = 2")
    assert "dlq retry --dlq-table-name refused" in refusal()
    target.sql("ALTER TABLE account DROP CONSTRAINT own", "DELETE FROM account WHERE id = 3")
    move.walcap.call("dlq", "retry", *move.migration.flags(), "--dlq-table-name", "refused")
    repair = printed(r"verify --repair --node \d+", refusal()).split()
    move.walcap.call(*repair, *move.migration.flags())
    move.cut_over()


@pytest.mark.once
@pytest.mark.slow
def test_a_writer_that_passes_the_fence_is_found_and_loses_nothing(move):
    move.start()
    with move.application(begin="BEGIN READ WRITE", rate=400) as application:
        application.dsns = application.dsns[:1] * 2
        application.await_writes()
        assert "written to the source" in move.cut_over(expect=1).log
    application.require_all_in(move.source)


@pytest.mark.once
@pytest.mark.slow
@pytest.mark.parametrize("cause", ["signal", "timeout"])
def test_a_failure_lifts_the_fence(move, cause):
    move.source.sql(f"ALTER DATABASE {move.source.name} SET default_transaction_read_only = off")
    settings = "SELECT setconfig FROM pg_db_role_setting"
    before = move.source.rows(settings)
    node = move.start()
    with move.application() as application:
        cutover = move.walcap.spawn(*move.words("--wait-timeout", "3s", *BACK))
        cutover.wait_for_log("created slot")
        with move.source.cluster.admin.connect() as admin:
            # The fence waits behind this, so the node is frozen just before it must drain.
            admin.sql(
                f"BEGIN; ALTER DATABASE {move.source.name} SET default_transaction_read_only = off"
            )
            cutover.wait_for_log("fencing the source")
            node.send(signal.SIGSTOP)
            admin.sql("ROLLBACK")
        cutover.wait_for_log("draining")
        if cause == "signal":
            cutover.send(signal.SIGINT)
        assert "lifted the fence" in cutover.wait(1).log
        node.send(signal.SIGCONT)
        application.await_writes(0)
        admin = move.source.cluster.admin
        assert admin.rows(settings) == before
        assert admin.rows("SELECT slot_name FROM pg_replication_slots") == [(move.walcap.slot,)]
        move.cut_over()
        application.await_writes(1)
    application.require_all_in(move.target)


READ_WRITE = {"PGTARGETSESSIONATTRS": "read-write"}
STEPS = ["created slot", "fencing the source", "draining", "the application's now"]


@pytest.mark.once
@pytest.mark.slow
@pytest.mark.parametrize(
    "cancels", [False, pytest.param(True, marks=pytest.mark.long)], ids=["again", "cancel"]
)
def test_a_kill_at_each_step_is_put_right(move, cancels):
    node = move.start()
    # As for a failover. libpq alone would then refuse a database that has a fence.
    move.walcap.environment = lambda plain=move.walcap.environment: plain() | READ_WRITE
    with move.application() as application:
        for step in STEPS[:-1] if cancels else STEPS:
            cutover = move.walcap.spawn(*move.words(*BACK))
            while step not in cutover.log and cutover.status is None:
                continue
            cutover.kill()
            node.kill()
            if cancels:
                move.cut_over("--cancel")
                assert not move.has_fence()
                application.await_writes(0)
        there = move.cut_over(*BACK)
        application.await_writes(1)
        move.walcap.call(*printed_command("cutover", there))
        application.await_writes(0)
    application.require_all_in(move.source)


@pytest.mark.once
@pytest.mark.slow
@on("sqlite", "mariadb", "cockroachdb")
def test_to_another_engine(db, walcap, target):
    db.sql("CREATE TABLE item(id serial PRIMARY KEY, n int)", "INSERT INTO item(n) VALUES (1)")
    run = walcap.start("--snapshot", "--target", target.uri)
    run.wait_for_log("copied public.item")
    db.sql("INSERT INTO item(n) VALUES (2)")
    assert "the target gets no fence" in walcap.command("cutover", "--target", target.uri).log
    run.wait()
    target.sql("INSERT INTO item(n) VALUES (3)")
    assert target.rows("SELECT id, n FROM item ORDER BY 1") == [(1, 1), (2, 2), (3, 3)]
    walcap.command("drop", "--target", target.uri)
    with pytest.raises(Exception, match="bus_push_position"):
        target.rows("SELECT * FROM bus_push_position")


@pytest.mark.once
def test_drop_leaves_other_nodes_and_turns_triggers_on(any_migration, new_walcap):
    move = Move(any_migration)
    node = move.start()
    other = new_walcap(move.source, node=5)
    other.drain("--snapshot", *any_migration.flags(), "--target-schema=copy", "--table=account")
    move.source.sql("INSERT INTO payment(token, account, amount) VALUES (1, 1, 0)")
    wait_until(lambda: move.target.value("SELECT count(*) FROM journal"))
    node.kill()
    move.walcap.command("drop")
    assert move.target.value("SELECT tgenabled FROM pg_trigger WHERE NOT tgisinternal") == "O"
    for table in ("position", "copy", "schema"):
        assert move.target.rows(f"SELECT DISTINCT nodeid FROM bus_push_{table}") == [(5,)]
    other.command("drop")
    assert move.source.rows(OWN_TABLES) == move.target.rows(OWN_TABLES) == []


@pytest.mark.slow
def test_session_that_is_still_starting_keeps_the_source_open(move):
    """It has read its settings, and so would write past the fence."""
    move.start()
    dsn = move.source.dsn + " options='-c post_auth_delay=9'"
    stalled = psycopg2.connect(dsn, async_=True)
    locks = "SELECT min(pid) FROM pg_locks WHERE classid = 'pg_database'::regclass"
    pid = wait_until(lambda: stalled.poll() and move.source.value(locks), "its lock")
    assert f"backend {pid} is still starting" in move.cut_over(expect=1).log
    assert not move.has_fence()
    stalled.close()


def test_repair_is_refused_after_the_node_is_dropped_too(move):
    move.start()
    done = move.cut_over()
    move.walcap.call(*printed_command("drop", done), *move.migration.flags())
    move.target.sql("INSERT INTO account VALUES (999, 0, 'new')")
    refused = move.walcap.call("verify", "--repair", *move.migration.flags(), expect=2)
    assert "has been cut over" in refused.log
    assert move.target.value("SELECT count(*) FROM account WHERE id = 999") == 1


@pytest.mark.once
def test_a_node_that_is_starting_is_waited_for(move):
    """A node takes its lock before it reads its slot."""
    move.start().stop()
    move.source.sql(f"SELECT pg_advisory_lock({0x77616C63 << 32} + {move.walcap.node})")
    cutover = move.walcap.spawn(*move.words())
    cutover.wait_until(lambda: "which is starting" in cutover.log)
    assert "is not running" not in cutover.log
    move.source.sql("SELECT pg_advisory_unlock_all()")
    cutover.wait()
    assert "already running" not in cutover.log
