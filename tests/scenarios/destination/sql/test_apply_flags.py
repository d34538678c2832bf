"""Each flag of the apply engine has its effect. Those of retries are in test_apply_faults.py."""

import re

import pytest

from engine.test_metrics import promtool
from engines import on
from lib import ROOT

pytestmark = [pytest.mark.once, on("postgresql")]
BACKENDS = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
        AND pid <> pg_backend_pid()"""
UNAPPLIED = "replicator_mutations_unapplied"
WAITING = BACKENDS + " AND wait_event_type = 'Lock'"
WRITERS = BACKENDS + " AND query = 'COMMIT'"


@pytest.fixture
def ready(node):
    node.db.sql("CREATE TABLE t(id int PRIMARY KEY)")
    node.drain()
    return node


def insert_each(node, ids):
    node.db.sql(*(f"INSERT INTO t VALUES ({n})" for n in ids))


def batch_sizes(node):
    return [
        n
        for (n,) in node.target.rows("SELECT count(*) FROM t GROUP BY xmin::text ORDER BY min(id)")
    ]


def test_flush_size_closes_a_batch_between_transactions(ready):
    insert_each(ready, range(5))
    ready.db.sql("INSERT INTO t SELECT generate_series(10, 19)")
    insert_each(ready, range(20, 22))
    ready.drain("--flush-size", 3, "--flush-period", "1h")
    assert batch_sizes(ready) == [3, 12, 2]


@pytest.mark.parametrize(
    ("flags", "writers"),
    [(["--parallelism", 3], 3), (["--parallelism", 8, "--target-max-pool-size", 2], 2)],
)
def test_batches_side_by_side_are_as_many_as_allowed(ready, flags, writers):
    insert_each(ready, range(12))
    with ready.target.db.connect() as holder:
        holder.sql("BEGIN; LOCK t IN SHARE MODE")
        run = ready.start("--flush-size", 1, *flags)
        run.wait_until(lambda: len(ready.target.rows(WAITING)) >= writers, "all to write")
    ready.await_applied(run, 12)
    assert ready.figure("walcap_target_connections") == writers
    assert ready.figure("walcap_batches_total") == 12


def test_flush_period_closes_a_batch_behind_one_that_is_held(ready):
    """Without its age, the second batch would gather until the first has committed."""
    with ready.target.db.connect() as holder:
        holder.sql("BEGIN; LOCK t IN SHARE MODE")
        run = ready.start("--flush-period", "1h")
        insert_each(ready, [1])
        run.wait_until(lambda: ready.target.rows(WAITING), "the first batch")
        for count in (2, 3):
            insert_each(ready, [count])
            run.wait_until(lambda n=count: ready.figure(UNAPPLIED) == n, "it to be read")
    ready.await_applied(run, 3)
    run.stop()
    assert batch_sizes(ready) == [1, 2]

    with ready.target.db.connect() as holder:
        holder.sql("BEGIN; LOCK t IN SHARE MODE")
        run = ready.start("--flush-period", "10ms")
        for count in (1, 2, 3):
            insert_each(ready, [10 + count])
            run.wait_until(lambda n=count: len(ready.target.rows(WAITING)) == n, "its own batch")


@pytest.mark.parametrize("flag", ["--target-idle-time", "--target-max-lifetime"])
def test_connections_are_closed_and_opened_again(ready, flag):
    run = ready.start("--target-idle-time", 0, "--target-max-lifetime", 0, flag, "50ms")
    for count in (1, 2):
        insert_each(ready, [count])
        ready.await_applied(run, count)
        run.wait_until(lambda: ready.figure("walcap_target_connections") == 0, "no connection")
        run.wait_until(lambda: not ready.target.rows(WRITERS), "the server to see that")
    assert ready.figure("walcap_target_retries_total") == 0


@pytest.mark.parametrize(("refresh", "again"), [("0", False), ("1ms", True)])
def test_schema_refresh_describes_the_target_again(ready, refresh, again):
    run = ready.start("--schema-refresh", refresh, "--parallelism", 1, "-v")
    for count in range(1, 6):
        insert_each(ready, [count])
        ready.await_applied(run, count)
    assert (run.stop().log.count("describing the target's table for public.t") > 1) == again


def test_a_refresh_notices_a_column_that_would_now_round(ready):
    ready.db.sql("ALTER TABLE t ADD price numeric(6, 2)", "INSERT INTO t VALUES (1, 1.5)")
    run = ready.start("--schema-refresh", "1ms")
    ready.await_applied(run, 2)
    ready.target.sql("ALTER TABLE t ALTER price TYPE numeric(6, 1)")
    ready.db.sql("INSERT INTO t VALUES (2, 1.25)")
    assert "insert of (id)=(2)" in run.wait(1).log


def test_a_stop_outlasts_a_connection_that_was_lost_while_idle(ready):
    run = ready.start()
    insert_each(ready, [1])
    ready.await_applied(run, 1)
    ready.target.sql(f"SELECT pg_terminate_backend(pid) FROM ({BACKENDS}) backends")
    run.wait_until(lambda: not ready.target.rows(BACKENDS), "no connection")
    run.stop()


def test_no_loop_ends_the_run_with_its_connection(ready):
    run = ready.start("--no-loop")
    insert_each(ready, [1])
    ready.await_applied(run, 1)
    ready.target.sql(f"SELECT pg_terminate_backend(pid) FROM ({BACKENDS}) backends")
    run.wait_until(lambda: not ready.target.rows(BACKENDS), "no connection")
    insert_each(ready, [2])
    run.wait(1)
    assert ready.target.dump("t") == [(1,)]


def test_metrics_are_well_formed_and_documented(ready):
    run = ready.start()
    insert_each(ready, [1])
    ready.await_applied(run, 1)
    run.wait_until(lambda: ready.figure("replicator_lag_seconds") == 0, "no lag")
    text = ready.metrics()
    promtool("check", "metrics", text=text)
    names = set(re.findall(r"^(walcap_\w+)", text, re.M))
    manual = (ROOT / "docs/guide/operations.md").read_text()
    assert [name for name in names if f"`{name}`" not in manual] == []
    assert set(re.findall(r"walcap_\w+", (ROOT / "tools/alerts.yml").read_text())) <= names
