"""PgBouncer before a target, a state or a source, judged by what the pool's next client sees."""

import json
import threading
from contextlib import ExitStack

import pytest

from lib import Session
from lib.pgbouncer import PgBouncer

pytestmark = pytest.mark.once

LEFT_BEHIND = """
    SELECT name FROM pg_settings WHERE source = 'session'
        AND name !~ '^(application_name|client_encoding|transaction_(isolation|read_only))$'
    UNION ALL SELECT name FROM pg_prepared_statements
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
    UNION ALL SELECT relname FROM pg_class WHERE relpersistence = 't'"""


@pytest.fixture
def target(db, make_target):
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    return make_target("postgresql", cluster=db.cluster)


def assert_clean(pooler, db):
    """Takes every backend of the pool at once."""
    count = db.value("SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = %s", db.name)
    with ExitStack() as stack:
        for _ in range(max(count, 1)):
            client = stack.enter_context(Session(pooler.uri(db)))
            client.sql("BEGIN")
            assert client.rows(LEFT_BEHIND) == []


@pytest.mark.parametrize("settings", [{}, {"server_reset_query": "", "server_round_robin": 1}])
def test_session_mode_works_and_leaves_nothing(walcap, db, target, settings):
    state = db.cluster.create_database()
    with PgBouncer(db.cluster, settings) as pooler:
        to = ["--target", pooler.uri(target.db)]
        flags = [*to, "--state", pooler.uri(state)]
        walcap.command("preflight", *flags)
        walcap.drain("--snapshot", *flags)
        db.sql("INSERT INTO t VALUES (2)", "ALTER TABLE t ADD v int", "UPDATE t SET v = id")
        walcap.drain(*flags)
        target.assert_matches(db, "t")
        walcap.call("verify", "--source", pooler.uri(db), *to)
        for each in (db, state, target.db):
            assert_clean(pooler, each)


def test_a_source_behind_it_is_fetched_but_not_replicated(walcap, db, target):
    with PgBouncer(db.cluster) as pooler:
        walcap.call("fetch", "--source", pooler.uri(db), "--target", target.uri)
        target.assert_matches(db, "t")
        assert_clean(pooler, db)
        refusal = walcap.drain("--source", pooler.uri(db), expect=1).log
    assert "give the server's own address as --source" in refusal
    assert walcap.drain("--source", db.dsn, "--snapshot").rows == [("insert", "t", {"id": 1})]


def test_a_session_pool_with_no_backend_to_spare_is_accepted(new_walcap, target):
    with PgBouncer(target.server, {"default_pool_size": 1}) as pooler:
        new_walcap().call("preflight", "--target", pooler.uri(target.db))


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_other_modes_are_refused_before_anything_is_set(walcap, db, target, mode):
    settings = {"pool_mode": mode, "ignore_startup_parameters": "replication"}
    with PgBouncer(db.cluster, settings) as pooler:
        pooled = pooler.uri(target.db)
        for label, command in (
            ("target", ["run", "--node", 1, "--until", "now", "--snapshot", "--target", pooled]),
            ("state", ["run", "--node", 2, "--until", "now", "--state", pooled]),
            ("target", ["fetch", "--target", pooled]),
            ("source", ["fetch", "--source", pooler.uri(db), "--target", target.uri]),
            ("source", ["verify", "--source", pooler.uri(db), "--target", target.uri]),
            ("target", ["dlq", "list", "--dlq-table-name", "q", "--target", pooled]),
        ):
            result = walcap.call(*command, expect=None)
            assert result.status != 0
            assert f"--{label} leads to a pooler in {mode} mode" in result.log
        report = walcap.call("preflight", "--json", "--target", pooled, "--state", pooled, expect=1)
        messages = [check["message"] for check in json.loads(report.stdout)["checks"]]
        assert ["pool_mode=session" in message for message in messages] == [True, True]
        for each in (db, target.db):
            if mode == "transaction":
                assert_clean(pooler, each)
            with Session(pooler.uri(each)) as client:
                assert client.rows(LEFT_BEHIND) == []

        remedied = pooler.add_database("for_walcap", target.db, "pool_mode=session")
        walcap.drain("--snapshot", "--target", remedied)
        target.assert_matches(db, "t")


@pytest.mark.parametrize(("size", "round_robin"), [(1, 0), (2, 1), (4, 0), (4, 1)])
def test_the_verdict_does_not_depend_on_the_pools_luck(new_walcap, target, size, round_robin):
    settings = {"pool_mode": "transaction", "default_pool_size": size, "min_pool_size": size}
    walcap, done = new_walcap(), threading.Event()
    with PgBouncer(target.server, settings | {"server_round_robin": round_robin}) as pooler:
        uri = pooler.uri(target.db)

        def use_the_pool():
            with Session(uri) as client:
                while not done.wait(0.001):
                    client.sql("SELECT 1")

        def assert_refused():
            for _ in range(5):
                report = walcap.call("preflight", "--target", uri, expect=1)
                assert "transaction mode" in report.text

        with ExitStack() as stack:
            for _ in range(size):
                client = stack.enter_context(Session(uri))
                client.sql("BEGIN")
                stack.callback(client.sql, "COMMIT")
        assert_refused()
        neighbour = threading.Thread(target=use_the_pool)
        neighbour.start()
        try:
            assert_refused()
        finally:
            done.set()
            neighbour.join()
