"""Logical slots by hand: slot create --logical, slot changes, and how list and health show them."""

import json
from pathlib import Path

import pytest

from lib import format_lsn, parse_lsn


@pytest.fixture
def slot(walcap, db):
    db.sql("CREATE TABLE t(id int PRIMARY KEY)")
    walcap.call("slot", "create", "--logical", "--plugin", "test_decoding", "--slot", "s")


def changes(walcap, *flags, **options):
    return walcap.call("slot", "changes", "--slot", "s", *flags, **options)


def lines(process):
    return [tuple(line.split("\t", 2)) for line in process.text.split("\n")[:-1]]


def inserted(process):
    return [int(data.rsplit(":", 1)[1]) for _, _, data in lines(process) if "INSERT" in data]


def insert(db, *numbers):
    db.sql(*(f"INSERT INTO t VALUES ({number})" for number in numbers))


@pytest.mark.since(10)
@pytest.mark.usefixtures("slot")
def test_changes_are_the_plugins_and_are_taken_unless_peeked(walcap, db):
    insert(db, 1, 2, 3)
    third = format_lsn(db.cluster.lsn())
    insert(db, 4, 5)
    own = db.rows(
        "SELECT lsn::text, xid::text, data FROM pg_logical_slot_peek_changes('s', NULL, NULL,"
        " 'include-xids', '0', 'skip-empty-xacts', '1')"
    )
    assert lines(changes(walcap, "--peek", "-o", "include-xids=0", "-o", "skip-empty-xacts")) == own
    assert inserted(changes(walcap, "--peek", "--until", third)) == [1, 2, 3]
    first = changes(walcap, "--max-changes", 2, "-o", "skip-empty-xacts")
    assert [data.split()[0] for _, _, data in lines(first)] == ["BEGIN", "table", "COMMIT"]
    assert inserted(changes(walcap, "--until", third)) == [2, 3]
    with Path("/dev/full").open("wb") as full:
        assert "the slot has not moved" in changes(walcap, stdout=full, expect=1).log
    assert inserted(changes(walcap)) == [4, 5]
    assert inserted(changes(walcap)) == []


@pytest.mark.since(10)
@pytest.mark.usefixtures("slot")
def test_follow_goes_on_and_a_temporary_slot_ends_with_the_command(walcap, db):
    follower = walcap.spawn("slot", "changes", "--slot", "s", "--follow")
    insert(db, 1)
    watcher = walcap.spawn("slot", "changes", "--temporary")
    watcher.wait_for_log("following temporary slot")
    insert(db, 2)
    for process in (follower, watcher):
        process.wait_until(lambda process=process: 2 in inserted(process), "the second row")
    assert (inserted(follower.stop()), inserted(watcher.stop())) == ([1, 2], [2])
    assert db.rows("SELECT slot_name FROM pg_replication_slots") == [("s",)]
    assert inserted(changes(walcap)) == []


@pytest.mark.since(10)
def test_binary_plugin_is_printed_in_hex(walcap, db):
    db.sql("CREATE TABLE t(id int PRIMARY KEY)", "CREATE PUBLICATION p FOR TABLE t")
    walcap.call("slot", "create", "--logical", "--plugin", "pgoutput", "--slot", "s")
    insert(db, 7)
    options = ["-o", "proto_version=1", "-o", "publication_names=p"]
    assert "pass --binary" in changes(walcap, *options, expect=1).log
    messages = [bytes.fromhex(x[2:]) for _, _, x in lines(changes(walcap, "--binary", *options))]
    assert b"RIC" in bytes(message[0] for message in messages)
    assert any(message.endswith(b"N\0\1t\0\0\0\x017") for message in messages)


@pytest.mark.since(14)
def test_two_phase_slot_decodes_at_prepare(walcap, db):
    db.sql("CREATE TABLE t(id int PRIMARY KEY)")
    flags = ["--logical", "--plugin", "test_decoding", "--two-phase", "--slot", "s"]
    walcap.call("slot", "create", *flags)
    db.sql("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'g'")
    assert "PREPARE TRANSACTION 'g'" in changes(walcap).text
    assert json.loads(walcap.call("slot", "list", "--json").text)[0]["two_phase"]


@pytest.mark.since(10)
@pytest.mark.usefixtures("slot")
def test_list_and_health_show_what_is_confirmed(walcap, db):
    insert(db, 1)
    confirmed = db.value("SELECT confirmed_flush_lsn FROM pg_replication_slots")
    written = db.cluster.flush()
    (listed,) = json.loads(walcap.call("slot", "list", "--json").text)
    assert (listed["database"], listed["confirmed_flush_lsn"]) == (db.name, confirmed)
    assert listed["unconfirmed_bytes"] >= written - parse_lsn(confirmed) > 0
    assert listed["catalog_xmin_age"] > 0
    heading, row = walcap.call("slot", "list").text.splitlines()
    assert heading.split()[-3:] == ["PLUGIN", "DATABASE", "UNCONFIRMED"]
    assert row.split()[-4:-2] == ["test_decoding", db.name]
    health = walcap.call("slot", "health", "--slot", "s", "--sample", "0", expect=2)
    assert f"confirmed           {confirmed}, " in health.text


@pytest.mark.once
@pytest.mark.usefixtures("slot")
def test_mistakes_are_refused_with_the_remedy(walcap):
    for command, status, message in [
        ("create --slot n --logical", 2, "--logical needs --slot NAME and --plugin NAME"),
        ("create --slot n --two-phase", 2, "--plugin and --two-phase need --logical"),
        ("create --slot n --logical --plugin none", 1, "a plugin that the server has and allows"),
        ("create --slot s --logical --plugin pgoutput", 1, "walcap slot drop --slot s"),
        ("changes", 2, "name the slot with --slot NAME, or pass --temporary"),
        ("changes --slot n", 1, "walcap slot create --logical makes one"),
        ("changes --slot s --plugin pgoutput", 2, "--plugin and --two-phase need --temporary"),
        ("changes --slot s --peek --follow", 2, "--peek cannot follow"),
        ("changes --slot s --until soon", 2, "--until 'soon' is not a position"),
    ]:
        assert message in walcap.call("slot", *command.split(), expect=status).log
