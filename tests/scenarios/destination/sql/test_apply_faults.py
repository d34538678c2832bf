"""Each change arrives once, whatever is killed and whatever the target answers."""

import itertools
import random
import re
import threading
from contextlib import contextmanager, suppress

import psycopg2
import pytest

from applying import QUEUE, Node
from engines import engines, on
from lib import Session

pytestmark = [pytest.mark.once, pytest.mark.slow]

# A repeat shows in the journal, which has no key, and half a transaction in the accounts' sum.
BANK = """
    CREATE TABLE account(id int PRIMARY KEY, balance int);
    CREATE TABLE journal(giver int, taker int)"""
TRANSFER = """
    UPDATE account SET balance = balance - 1 WHERE id = {0};
    UPDATE account SET balance = balance + 1 WHERE id = {1};
    INSERT INTO journal VALUES ({0}, {1})"""
QUICKLY = ("--retry-initial-backoff", "1ms", "--retry-max-backoff", "50ms")


def open_bank(node):
    node.db.sql(BANK, "INSERT INTO account SELECT g, 0 FROM generate_series(1, 200) g")
    node.drain()


@contextmanager
def transfers(db):
    """Goes on through restarts of the server."""
    done = threading.Event()

    def write():
        source = random.Random(1)
        while not done.wait(0.01):
            with suppress(psycopg2.Error), Session(db.dsn) as session:
                while not done.wait(0.001):
                    session.sql(TRANSFER.format(source.randint(1, 200), source.randint(1, 200)))

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def await_progress(node, run):
    count = "SELECT count(*) FROM journal"
    before = node.target.value(count)
    run.wait_until(lambda: node.target.value(count) > before + 20, "more transfers", 120)
    assert node.target.value("SELECT sum(balance) FROM account") == 0


def survive_kills(new_cluster, new_walcap, make_target, engine, rounds):
    source = new_cluster()
    node = Node(new_walcap(source.create_database()), make_target(engine, private=True))
    open_bank(node)
    flags = ("--flush-size", 6, *QUICKLY)
    victims = ["walcap", "source", "walcap", "target" if node.target.server else "walcap"]
    run = node.start(*flags)
    with transfers(node.db):
        for victim in victims * rounds:
            await_progress(node, run)
            if victim == "walcap":
                run.kill()
                run = node.start(*flags)
            else:
                server = source if victim == "source" else node.target
                server.crash()
                server.start()
        await_progress(node, run)
    run.stop()
    node.drain()
    node.require_same()


@pytest.mark.parametrize("engine", engines("postgresql", "mariadb", "mysql", "sqlite"))
def test_kills_under_load(new_cluster, new_walcap, make_target, engine):
    survive_kills(new_cluster, new_walcap, make_target, engine, 1)


@pytest.mark.long
@pytest.mark.parametrize("engine", engines())
def test_many_kills_under_load(new_cluster, new_walcap, make_target, engine):
    survive_kills(new_cluster, new_walcap, make_target, engine, 25)


@pytest.mark.threads
@on("postgresql", "mariadb")
def test_batches_side_by_side_show_only_states_of_the_source(node):
    open_bank(node)
    source = random.Random(2)
    node.db.sql(*(TRANSFER.format(*source.sample(range(1, 201), 2)) for _ in range(600)))
    run = node.start("--flush-size", 9)
    query = "SELECT sum(balance), (SELECT count(*) FROM journal) FROM account"
    sums = set()

    def arrived():
        total, count = node.target.rows(query)[0]
        sums.add(total)
        return count == 600

    run.wait_until(arrived, "all transfers", 120)
    run.stop()
    assert sums == {0}
    node.require_same()


@on("postgresql")
def test_a_target_that_is_serializable_by_default(node):
    open_bank(node)
    isolation = "SET default_transaction_isolation = serializable"
    node.target.sql(f"ALTER DATABASE {node.target.db.name} {isolation}")
    node.db.sql(*(TRANSFER.format(1, taker) for taker in range(2, 100)))
    node.drain("--flush-size", 9)
    node.require_same()


@on("postgresql")
def test_a_target_that_goes_back_under_a_run_gets_nothing_more(node):
    """As after a failover to a standby that was behind."""
    open_bank(node)
    run = start_and_await(node)
    node.target.sql("CREATE TABLE earlier AS TABLE bus_push_position")
    node.db.sql(TRANSFER.format(3, 4))
    node.await_applied(run, 6)
    lsn = node.target.value("SELECT lsn FROM bus_push_position WHERE part = ''")
    saved = "SELECT position_lsn::pg_lsn >= %s FROM bus_push_capture"
    run.wait_until(lambda: node.db.value(saved, lsn), "the position to be saved")
    node.target.sql("DELETE FROM bus_push_position; INSERT INTO bus_push_position TABLE earlier")
    node.db.sql(TRANSFER.format(5, 6))
    log = run.wait(1).log
    assert "the target has lost commits that it had confirmed" in log
    assert "the target has gone back" in log
    assert node.target.dump("journal") == [(1, 2), (3, 4)]


@on("sqlite")
def test_a_position_of_another_format_is_refused(node):
    open_bank(node)
    node.target.sql("UPDATE bus_push_position SET format_version = 2")
    assert "has a position of format '2', and this walcap reads 1" in node.stop_of()


@on("postgresql", "mariadb", "mysql", "sqlite")
def test_a_second_process_voids_the_first(node, new_walcap):
    """With a slot and a state of its own, the second is kept out by nothing but the target."""
    open_bank(node)
    first = node.start()
    node.db.sql(TRANSFER.format(1, 2))
    node.await_applied(first, 3)

    rival = new_walcap(node.db, node.db.cluster.create_database())
    flags = ("--slot", "rival", "--work-dir", rival.directory / "rival", "--target", node.uri)
    rival.drain(*flags, "--table-handling", "none")
    node.db.sql(TRANSFER.format(3, 4))
    assert "another process has taken over node 13607" in first.wait(1).log
    assert node.target.dump("journal") == [(1, 2)]
    rival.drain(*flags)
    node.require_same()


def fail_next_commits(node, run, failures, change):
    """Each failure but the first also meets the commit that reads the position again."""
    applied = node.figure("replicator_mutations_applied_total")
    node.target.proxy.failures.extend(failures)
    node.db.sql(change)
    node.await_applied(run, applied + 3)
    assert not node.target.proxy.failures


@pytest.fixture
def flaky(walcap, make_target, cluster):
    """A running node whose target's commits can be made to fail."""
    node = Node(walcap, make_target("cockroachdb", cluster=cluster))
    open_bank(node)
    return node


def start_and_await(node, *flags):
    run = node.start(*flags)
    node.db.sql(TRANSFER.format(1, 2))
    node.await_applied(run, 3)
    return run


def test_restarts_and_unknown_outcomes(flaky):
    run = start_and_await(flaky, *QUICKLY)
    for failures in (["40001"], ["40003"], ["40003-lost"], ["40003", "40001", "40003"]):
        fail_next_commits(flaky, run, failures, TRANSFER.format(3, 4))
    assert flaky.figure("walcap_target_retries_total") == 6
    run.stop()
    flaky.require_same()


def test_backoff_grows_to_its_limit_and_retries_end(flaky):
    backoff = ("--retryInitialBackoff=2ms", "--retryMaxBackoff=40ms", "--retryMultiplier=3")
    run = start_and_await(flaky, "--maxRetries=5", *backoff)
    flaky.target.proxy.failures.extend(["40001"] * 6)
    flaky.db.sql(TRANSFER.format(3, 4))
    log = run.wait(1).log
    assert re.findall(r"retry \d of 5 in (\d+) ms", log) == ["2", "6", "18", "40", "40"]
    assert re.search("gave up after 5 retries: .*raise --max-retries", log)
    flaky.drain()
    flaky.require_same()


MIXED = """
    INSERT INTO journal VALUES (5, 5);
    ALTER TABLE journal RENAME TO spare; ALTER TABLE account RENAME TO journal;
    INSERT INTO spare VALUES (6, 6);
    ALTER TABLE spare RENAME TO account; ALTER TABLE account ADD note text;
    INSERT INTO account VALUES (7, 7, 'last')"""


def test_ddl_that_commits_on_its_own_goes_on_after_any_commit(flaky):
    """Runs end by turns before a statement, before its position is committed, and after that."""
    failures = flaky.target.proxy.failures
    failures.extend([None] * 100)
    run = flaky.start()
    run.wait_for_log("captures database")
    at_start = [None] * (100 - len(failures))
    run.stop()

    flaky.db.sql(MIXED)
    endings = itertools.cycle([["40003"], [None, "40003-lost"], [None, "40003"]])
    for stops, ending in enumerate(endings):
        failures.clear()
        failures.extend(at_start + ending)
        run = flaky.drain("--max-retries", 0, expect=None)
        if run.status == 0:
            break
        assert "gave up after 0 retries" in run.log
        assert stops < 20
    assert stops >= 4
    flaky.require_same()


@on("mariadb", "mysql")
def test_a_kill_within_a_transaction_with_ddl(node):
    open_bank(node)
    node.db.sql("CREATE TABLE last(id int PRIMARY KEY)", "INSERT INTO last VALUES (1)")
    node.drain()
    with node.target.db.connect() as holder:
        holder.sql("BEGIN")
        holder.sql("SELECT * FROM last FOR UPDATE")
        node.db.sql(f"{MIXED}; DELETE FROM last")
        run = node.start()
        waiting = """SELECT count(*) FROM information_schema.processlist
            WHERE db = database() AND info LIKE 'DELETE%last%'"""
        run.wait_until(lambda: node.target.value(waiting), "the last change", 120)
        run.kill()
        holder.sql("ROLLBACK")
    node.drain()
    node.require_same()


@on("mariadb")
def test_a_table_can_be_excluded_halfway_through_such_a_transaction(node):
    open_bank(node)
    node.target.sql("ALTER TABLE account ADD CHECK (balance >= 0)")
    node.db.sql("""
        UPDATE account SET balance = 1; INSERT INTO journal VALUES (1, 1);
        ALTER TABLE journal ADD note text;
        INSERT INTO journal VALUES (2, 2); UPDATE account SET balance = -1""")
    assert "--exclude-table public.account" in node.stop_of()
    node.drain("--exclude-table", "public.account")
    node.require_same("journal")


@on("postgresql")
def test_a_claim_waits_for_the_commit_of_a_killed_process(node):
    open_bank(node)
    run = start_and_await(node, *QUICKLY)
    node.target.sql("""
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER held AFTER INSERT ON journal INITIALLY DEFERRED
            FOR EACH ROW EXECUTE PROCEDURE hold();
        ALTER TABLE journal ENABLE ALWAYS TRIGGER held; SELECT pg_advisory_lock(1)""")
    node.db.sql(TRANSFER.format(3, 4))
    committing = """SELECT pid FROM pg_stat_activity
        WHERE wait_event = 'advisory' AND datname = current_database()"""
    backend = run.wait_until(lambda: node.target.value(committing), "the commit")
    run.kill()
    run = node.start(*QUICKLY)
    claiming = "SELECT count(*) FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
    run.wait_until(lambda: node.target.value(claiming, backend), "the claim to wait")
    node.target.sql("SELECT pg_advisory_unlock(1)")
    node.db.sql(TRANSFER.format(5, 6))
    node.await_applied(run, 3)
    run.stop()
    node.require_same()


@on("postgresql")
def test_a_batch_gives_way_to_an_earlier_one_that_wants_its_lock(node):
    """The second batch takes a unique value that the first needs for a while, and then waits."""
    node.on_both(
        "CREATE TABLE gate(id int PRIMARY KEY)", "CREATE TABLE t(id int PRIMARY KEY, u int UNIQUE)"
    )
    node.db.sql("INSERT INTO gate VALUES (1)")
    node.drain()
    node.db.sql(
        "DELETE FROM gate; INSERT INTO t VALUES (1, 7)",
        "UPDATE t SET u = 8 WHERE id = 1; INSERT INTO t VALUES (2, 7)",
    )
    with node.target.db.connect() as holder:
        holder.sql("BEGIN; SELECT FROM gate FOR UPDATE")
        run = node.start("--flush-size", 1)
        run.wait_until(
            lambda: node.target.value("SELECT pg_relation_size('t')"), "the second batch"
        )
        assert node.figure("replicator_mutations_unapplied") == 4
        assert node.figure("replicator_lag_seconds") > 0
    node.await_applied(run, 4)
    run.stop()
    node.require_same()


def test_a_queued_row_commits_with_the_position(flaky):
    flaky.target.sql("ALTER TABLE journal ADD CHECK (giver < 100)")
    run = start_and_await(flaky, *QUEUE, *QUICKLY)
    for failures in (["40003"], ["40003-lost"]):
        fail_next_commits(flaky, run, failures, TRANSFER.format(100 + len(failures[0]), 1))
    assert flaky.figure("walcap_dlq_changes") == flaky.figure("walcap_dlq_added_total") == 2
    assert [entry["row"]["giver"] for entry in flaky.queued()] == ["105", "110"]
