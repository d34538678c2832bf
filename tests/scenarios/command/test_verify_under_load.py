"""verify and verify --repair beside a running node, while the source is written."""

import json
import threading

import pytest

from engines import on
from lib import Session
from lib.application import SCHEMA, Application
from moving import Move

PLANTED = (
    "UPDATE account SET note = 'drifted' WHERE id = 200",
    "DELETE FROM account WHERE id = 201",
    "INSERT INTO account VALUES (999, 0, 'extra')",
    "INSERT INTO journal VALUES (-1, 0), (-1, 0)",
)


def findings(verified):
    found = [json.loads(line) for line in verified.text.splitlines()]
    return sorted((f["message"], f["table_name"]) for f in found if f["message"].endswith(" row"))


def verify_and_repair(walcap, uri, plant, runs):
    def verify(*flags, expect=0):
        verified = walcap.call("verify", "--target", uri, *flags, expect=None)
        assert verified.status == expect, verified.text + verified.log
        return verified

    for _ in range(runs):
        verify()
    plant(*PLANTED)
    assert findings(verify("--json", expect=1)) == [
        ("differing row", "account"),
        ("extra row", "account"),
        ("extra row", "journal"),
        ("missing row", "account"),
    ]
    text = verify("--repair").text
    assert "repaired: public.account: 1 inserted, 1 updated, 1 deleted" in text
    assert "repaired: public.journal: 0 inserted, 0 updated, 2 deleted" in text
    assert "repaired: public.payment" not in text


@pytest.mark.threads
def test_no_false_alarm_and_every_difference(move):
    node = move.start()
    with move.application() as application:
        verify_and_repair(move.walcap, move.migration.uri, move.target.sql, runs=2)
        application.await_writes()
    move.migration.wait()
    application.require_all_in(move.target)
    node.stop()


@pytest.mark.long
@pytest.mark.since(10)
@pytest.mark.parametrize("reader", ["run", "pglogical"])
def test_by_each_reader_and_role(any_migration, reader):
    move = Move(any_migration, reader)
    node = move.start()
    with move.application() as application:
        verify_and_repair(move.walcap, any_migration.uri, move.target.sql, runs=1)
        node.kill()
        # The node would stop at this row's next change.
        move.target.sql("DELETE FROM account WHERE id = 1")
        application.await_writes(count=50)
        assert "repaired: public.account" in any_migration.verify("--repair").text
    move.cut_over()
    application.require_all_in(move.target)


@pytest.mark.slow
@pytest.mark.once
@on("sqlite", "mariadb", "cockroachdb")
def test_on_other_engines(db, walcap, target):
    db.script(SCHEMA.format(accounts=300))
    walcap.start("--snapshot", "--target", target.uri).wait_for_log("captures database")
    walcap.command("position", "--wait")
    with Application([db.dsn]):
        verify_and_repair(walcap, target.uri, target.sql, runs=1)
    walcap.command("position", "--wait")
    for table in ("account", "payment", "journal"):
        target.assert_matches(db, table)


@pytest.mark.long
@pytest.mark.once
def test_ddl_and_commits_out_of_order_raise_no_alarm(move):
    move.migration.change("CREATE UNLOGGED TABLE cache(n int); CREATE TABLE busy(n int, m int)")
    move.start()
    ending = threading.Event()

    def churn():
        with Session(move.source.dsn) as session:
            session.sql("SET synchronous_commit = off")
            while not ending.wait(0.3):
                session.sql(
                    "TRUNCATE busy; INSERT INTO busy VALUES (1, 2); INSERT INTO cache VALUES (1)",
                    "ALTER TABLE busy RENAME n TO x; ALTER TABLE busy RENAME m TO n;"
                    "ALTER TABLE busy RENAME x TO m",
                )

    thread = threading.Thread(target=churn)
    # Such a commit becomes visible before an earlier one that waits for the disk.
    hasty = move.application(begin="BEGIN; SET LOCAL synchronous_commit = off")
    with move.application(), hasty:
        thread.start()
        try:
            for _ in range(2):
                verified = move.walcap.call("verify", *move.migration.flags(), expect=None)
                # On a slow machine each round may meet new DDL, and then it says so.
                assert verified.status == 0 or "DDL keeps changing it" in verified.log
                assert verified.status != 1, verified.text
        finally:
            ending.set()
            thread.join()
        move.migration.verify()


@pytest.mark.once
def test_repair_without_a_node_follows_keys_that_fire(any_migration):
    any_migration.change("""
        CREATE TABLE parent(id int PRIMARY KEY, name text UNIQUE);
        CREATE TABLE child(id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE);
        CREATE TABLE leaf(child int REFERENCES child ON DELETE CASCADE);
        INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c');
        INSERT INTO child VALUES (1, 1), (2, 2); INSERT INTO leaf VALUES (1), (2)""")
    any_migration.fetch()
    any_migration.target.sql(
        "INSERT INTO parent VALUES (9, 'z'); UPDATE child SET parent = 9 WHERE id = 1",
        "DELETE FROM parent WHERE id = 3",
    )
    any_migration.verify("--repair")
    any_migration.require_equal()
    any_migration.target.sql(
        "UPDATE parent SET name = NULL WHERE id < 3",
        "UPDATE parent SET name = CASE id WHEN 1 THEN 'b' ELSE 'a' END WHERE id < 3",
    )
    assert "parent: 0 inserted, 2 updated" in any_migration.verify("--repair").text
    any_migration.require_equal()


def test_sign_of_a_zero_counts_between_postgresql_servers(migration):
    migration.change("CREATE TABLE f(id int PRIMARY KEY, x float8); INSERT INTO f VALUES (1, '-0')")
    migration.fetch()
    migration.walcap.call("verify", *migration.flags())
    migration.target.sql("UPDATE f SET x = 0")
    assert "differing row" in migration.walcap.call("verify", *migration.flags(), expect=1).text


@pytest.mark.slow
@pytest.mark.since(10)
def test_standby_that_prunes_raises_no_false_alarm(new_cluster, new_walcap):
    primary = new_cluster()
    db, target = primary.create_database(), primary.create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    with primary.standby() as standby:
        walcap = new_walcap(standby.database(db.name), primary.admin)
        running = walcap.start("--snapshot", "--target", target.dsn)
        running.wait_for_log("captures database")
        walcap.command("position", "--wait")
        target.sql("DELETE FROM t")
        unsure = walcap.command("verify", "--target", target.dsn, expect=2)
        assert "ALTER SYSTEM SET hot_standby_feedback = on" in unsure.log
        standby.reload(hot_standby_feedback="on")
        assert "missing row" in walcap.command("verify", "--target", target.dsn, expect=1).text
