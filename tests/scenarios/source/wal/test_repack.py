"""A table that is rebuilt online keeps its rows on the target, and the work tables stay away."""

import subprocess

import pytest

from engines import on
from lib import Cluster, default_version, wait_until
from lib.installs import bindir_of, clean_environment
from publishing import FETCH_NAMES, Load, contents, create_bank, drain
from replicas import replica, target

__all__ = ["replica", "target"]

FILES = "SELECT relfilenode FROM pg_class WHERE relname = 'account'"


@on("postgresql")
def test_an_exchange_of_files_is_no_truncate(replica):
    """pg_repack's steps, for the versions that the distribution does not build it for."""
    replica.source.sql("CREATE TABLE t AS SELECT generate_series(1, 5) AS id")
    replica.drain("--snapshot")
    replica.source.sql(
        "CREATE TABLE rebuilt AS TABLE t",
        """UPDATE pg_class c SET relfilenode = other.relfilenode FROM pg_class other
        WHERE (c.relname, other.relname) IN (('t', 'rebuilt'), ('rebuilt', 't'))""",
        "DROP TABLE rebuilt",
        "INSERT INTO t VALUES (6)",
    )
    replica.drain()
    assert replica.target.dump("t") == [(n,) for n in range(1, 7)]

    replica.source.sql("TRUNCATE t; INSERT INTO t VALUES (7); TRUNCATE t; INSERT INTO t VALUES (8)")
    replica.drain()
    replica.require_equal()


def repack(db):
    old_file = db.value(FILES)
    program = bindir_of(default_version()) / "pg_repack"
    command = [str(program), "--table", "account", "--dbname", db.name]
    subprocess.run(command, env=clean_environment() | db.environment, check=True, timeout=120)
    assert db.value(FILES) != old_file


def repack_under_load(db):
    with Load(db) as load:
        wait_until(lambda: load.commits > 5, "the load")
        repack(db)
        goal = load.commits + 5
        wait_until(lambda: load.commits > goal, "updates of the new file")


@pytest.fixture
def bank():
    """On the distribution's server, for which it has pg_repack."""
    with Cluster(default_version()) as server:
        db = server.create_database()
        db.sql("CREATE EXTENSION pg_repack")
        create_bank(db, accounts=20_000)
        yield db


def test_pg_repack_under_updates(bank, new_walcap):
    copy = bank.cluster.create_database()
    walcap, listener = new_walcap(bank), new_walcap(bank, node=2)
    walcap.drain("--snapshot", "--target", copy.dsn)
    listener.init()
    repack_under_load(bank)
    assert "repack" not in walcap.drain("--target", copy.dsn).log
    assert contents(copy) == contents(bank)
    changes = {(e["op"], e["table"]) for e in listener.drain().events if "table" in e}
    assert changes == {("update", "account"), ("insert", "journal")}


def test_pg_repack_through_a_logical_slot(bank, new_walcap):
    copy = bank.cluster.create_database()
    walcap = new_walcap(bank)
    walcap.call("fetch", "--target", copy.dsn, *FETCH_NAMES)
    repack(bank)
    bank.sql("UPDATE account SET balance = 1 WHERE id = 1")
    drain(walcap, "--target", copy.dsn)
    assert contents(copy) == contents(bank)


@pytest.mark.once
def test_a_users_schema_named_repack_is_captured(db, walcap):
    walcap.init()
    db.sql("CREATE SCHEMA repack; CREATE TABLE repack.log_20240101 AS SELECT 1 AS id")
    assert walcap.drain().rows == [("insert", "log_20240101", {"id": 1})]
