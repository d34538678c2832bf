"""--recopy and a wider selection beside the stream, resumed ranges, and rejected rows of a copy."""

import json

import pytest

from engines import on
from holds import holds  # noqa: F401
from lib import wait_until
from moving import Move

LARGE = (
    "CREATE TABLE large(id int PRIMARY KEY, pad text) WITH (fillfactor = 10)",
    "INSERT INTO large SELECT g, repeat('x', 300) FROM generate_series(1, 5000) g",
)
VERSIONS = "SELECT id, xmin::text FROM {} ORDER BY id"
COUNT = "SELECT count(*) FROM {}"


@pytest.mark.threads
def test_other_tables_flow_while_one_is_resynced(move):
    source, target = move.source, move.target
    source.sql(*LARGE, "CREATE TABLE later(n int)", "INSERT INTO later VALUES (1)")
    move.migration.drain("--exclude-table", "later")
    target.sql("DELETE FROM large WHERE id = 1", "UPDATE large SET pad = '' WHERE id = 2")
    source.sql("UPDATE large SET pad = 'y' WHERE id = 1")
    versions = target.rows(VERSIONS.format("large"))
    with move.application() as application, target.connect() as reader:
        reader.sql("BEGIN; SELECT FROM large WHERE id = 2 FOR UPDATE")
        node = move.walcap.start(*move.migration.flags(), "--recopy", "large")
        node.wait_for_log("resyncing 2 tables")
        source.sql("UPDATE large SET pad = 'z' WHERE id < 3", "INSERT INTO later VALUES (2)")
        flowed = source.value(COUNT.format("payment"))
        wait_until(lambda: target.value(COUNT.format("payment")) > flowed + 10, "payments")
        assert target.value(COUNT.format("large")) == 4999
        reader.sql("COMMIT")
        node.wait_for_log("resynced public.large: 1 inserted, 1 updated, 0 deleted")
    move.migration.wait()
    application.require_all_in(target)
    assert target.rows(VERSIONS.format("large"))[2:] == versions[1:]
    node.stop()
    move.migration.require_equal()


@pytest.mark.slow
@pytest.mark.once
@pytest.mark.parametrize("event", ["kill", "kill and --until", "ddl"])
def test_a_resync_that_is_cut_short_loses_nothing(any_migration, event):
    move = Move(any_migration)
    source, target = move.source, move.target
    any_migration.drain()
    target.sql("UPDATE account SET note = '' WHERE id = 300")
    with move.application() as application, target.connect() as reader:
        reader.sql("BEGIN; SELECT FROM account WHERE id = 300 FOR NO KEY UPDATE")
        node = move.walcap.start(*any_migration.flags(), "--recopy", "account")
        node.wait_for_log("resyncing")
        application.await_writes(count=100)
        if event == "ddl":
            any_migration.change("ALTER TABLE account ADD more int DEFAULT 7")
            application.await_writes()
        else:
            node.kill()
        reader.sql("COMMIT")
        if event == "kill":
            node = any_migration.start()
    if event == "kill and --until":
        any_migration.drain()
    else:
        any_migration.wait()
        node.stop()
    assert not target.rows("SELECT FROM bus_push_position WHERE part ~ 'resync'")
    application.require_all_in(target)
    assert target.value("SELECT note FROM account WHERE id = 300")
    assert target.rows("TABLE account ORDER BY 1") == source.rows("TABLE account ORDER BY 1")


@pytest.mark.short
def test_a_killed_copy_keeps_its_finished_ranges(migration, holds):  # noqa: F811
    source, target = migration.source, migration.target
    source.sql(*LARGE)
    migration.walcap.init()
    words = ["--snapshot", *migration.flags(), "--export-concurrency=1"]
    copy = migration.walcap.start(*words, env=holds.environment())
    for hold in holds.of(copy):
        if target.value(COUNT.format("large")) > 2000:
            copy.kill()
        hold.release()
    kept = target.rows(VERSIONS.format("large"))
    assert 2000 < len(kept) < 5000
    source.sql("UPDATE large SET pad = 'y' WHERE id IN (1, 5000); DELETE FROM large WHERE id = 2")
    assert f"{5000 - len(kept)} inserted, 1 updated, 1 deleted" in migration.drain().log
    assert target.rows(VERSIONS.format("large"))[1 : len(kept) - 1] == kept[2:]
    migration.require_equal()


@pytest.mark.once
@on("postgresql", "sqlite", "mariadb")
def test_rejected_rows_of_a_copy_go_to_the_queue(db, walcap, target):
    db.sql(*LARGE, "UPDATE large SET pad = NULL WHERE id IN (7, 4000)")
    target.sql("CREATE TABLE large(id int PRIMARY KEY, pad text NOT NULL)")
    flags = ("--target", target.uri, "--dlq-table-name", "refused")
    refused = walcap.drain("--snapshot", *flags[:2], "--copy-schema=tables", expect=1)
    assert "--dlq-table-name" in refused.log
    walcap.drain(*flags)
    queued = walcap.call("dlq", "list", "--json", *flags).text.splitlines()
    assert sorted(json.loads(line)["key"]["id"] for line in queued) == ["4000", "7"]
    assert target.value(COUNT.format("large")) == 4998
    db.sql("UPDATE large SET pad = 'now' WHERE pad IS NULL")
    walcap.drain(*flags)
    target.assert_matches(db, "large")
    assert not target.rows("SELECT id FROM refused")
