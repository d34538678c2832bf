"""Rules of kafka, objstore and start, which know their tables only by the target's."""

import pytest

from changefeeds import OPEN, Webhook, at, body, closed_file, objstore, resolved, row, write_files
from engines import on
from hiding import (
    RULES,
    SCHEMA,
    SECRET,
    WITH_KEY,
    WORK,
    everything_in,
    hashed,
    require_hidden,
    require_masked,
)
from kafka_topics import MARKS, topics
from lib.changefeed import file_name
from publishing import FETCH_NAMES, drain

pytestmark = [pytest.mark.slow, pytest.mark.memory]

__all__ = ["topics"]

NOW = ("--until", "now")
ITEM = "CREATE TABLE item (email varchar(64) PRIMARY KEY, tenant int, phone text)"
ITEM_RULES = (
    *("--mask", "item.email=hash", "--mask", "item.phone=text:hidden"),
    *("--exclude-column", "item.ssn", "--where", "item: tenant = 1"),
)


def on_kafka(test):
    for mark in MARKS:
        test = mark(test)
    return test


def item(second, number, tenant=1):
    email = f"{SECRET}{number}"
    return row(second, [email], {"email": email, "tenant": tenant, "phone": SECRET, "ssn": SECRET})


@on("postgresql", "sqlite")
def test_a_changefeed_is_staged_under_the_rules(walcap, target, tmp_path):
    target.sql(ITEM)
    bucket = tmp_path / "bucket"
    bucket.mkdir()
    command = objstore(bucket, target.uri, *NOW, *WITH_KEY)
    write_files(bucket, closed_file(1, item(1, 1), item(1, 2), item(1, 3), item(1, 4, tenant=2)))
    for slip in ("item.emial", "itme.email", "pubic.item.email", "*.emial"):
        log = walcap.call(*command, "--mask", f"{slip}=hash", *ITEM_RULES[4:], expect=1).log
        assert "correct its spelling" in log
        require_hidden(everything_in(target), log)

    walcap.call(*command, *ITEM_RULES)
    later = (item(3, 1, tenant=2), row(3, [f"{SECRET}2"], None), item(3, 4), item(9, 5))
    write_files(bucket, closed_file(3, *later))
    log = walcap.call(*command).log
    assert set(target.dump("item")) == {(hashed(f"{SECRET}{n}"), 1, "hidden") for n in (3, 4)}
    assert hashed(f"{SECRET}5") in everything_in(target)
    require_hidden(everything_in(target), log)

    other = ("--mask", "item.email=hash", "--mask", "item.phone=null", *ITEM_RULES[4:])
    assert "as a new --node" in walcap.call(*command, *other, expect=1).log
    target.sql("DELETE FROM item")
    write_files(bucket, [(file_name(at(10), None), resolved(10))])
    walcap.call(*command, *other, "--node", 2)
    assert set(target.dump("item")) == {(hashed(f"{SECRET}{n}"), 1, None) for n in (3, 4, 5)}


@on("postgresql")
def test_the_queue_of_a_webhook_gets_no_hidden_value(walcap, target):
    target.sql(ITEM, f"ALTER TABLE item ADD CHECK (email <> '{hashed(SECRET + '2')}')")
    flags = (*OPEN, *WITH_KEY, *ITEM_RULES, "--dlq-table-name", "rejected")
    hook = Webhook(
        walcap, target.uri, f"/{target.value('SELECT current_database()')}/public", *flags
    ).start()
    hook.send(body(item(1, 1), item(1, 2)))
    hook.send(resolved(2))
    hook.wait_until(lambda: target.dump("item"))
    log = hook.process.stop().log
    assert len(target.dump("rejected")) == 1
    require_hidden(everything_in(target), log)


@on_kafka
@on("postgresql")
def test_kafka_puts_a_plain_topic_under_rules(walcap, db, target, topics):
    db.sql(
        SCHEMA, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)"
    )
    walcap.drain(*topics.sink(2), "--snapshot")
    db.sql(*WORK, "UPDATE t SET n = 3 - n; INSERT INTO t VALUES (3, 1), (4, 4)")
    db.sql("DELETE FROM t WHERE id > 2")
    walcap.drain(*topics.sink(2))
    apply = (*topics.source(target.uri), *NOW, *WITH_KEY)
    assert "for each table by its name" in walcap.call(*apply, *RULES, expect=1).log

    rules = (*RULES[:2], *RULES[4:], "--mask", "person.email=hash", "--mask", "visit.email=hash")
    logs = [walcap.call(*apply, *rules, "--where", "t: n = 1").log]
    require_masked(db, target)
    assert target.dump("t") == [(2, 1)]

    db.sql(
        "ALTER TABLE person RENAME ssn TO tax; ALTER TABLE person RENAME TO people",
        "UPDATE people SET note = 'renamed'",
    )
    walcap.drain(*topics.sink(2))
    logs.append(walcap.call(*apply).log)
    db.sql("UPDATE people SET note = 'again'; ALTER TABLE people RENAME TO person")
    walcap.drain(*topics.sink(2))
    logs.append(walcap.call(*apply).log)
    require_masked(db, target)
    require_hidden(everything_in(target), *logs)
    assert "in a new --group" in walcap.call(*apply, "--where", "none", expect=1).log


@on_kafka
@pytest.mark.slow
@on("sqlite")
def test_no_message_of_pglogical_has_what_its_fetch_hid(walcap, db, target, topics):
    db.sql(SCHEMA)
    walcap.call("fetch", *FETCH_NAMES, *topics.sink(1), *RULES, *WITH_KEY)
    db.sql(*WORK)
    drain(walcap, *topics.sink(1), *WITH_KEY)
    require_hidden(repr(topics.read("person") + topics.read("visit")))
    walcap.call(*topics.source(target.uri), *NOW)
    require_masked(db, target)


@on_kafka
@pytest.mark.slow
@on("sqlite")
def test_kafka_stops_where_a_rename_brings_earlier_rows_under_a_rule(walcap, db, target, topics):
    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, a1 text, b text); INSERT INTO t VALUES (1, 'x', 'y')"
    )
    walcap.drain(*topics.sink(1), "--snapshot")
    db.sql("ALTER TABLE t RENAME b TO a2")
    walcap.drain(*topics.sink(1))
    apply = (*topics.source(target.uri), *NOW, *WITH_KEY, "--mask", "t.a?=hash")
    assert "under the earlier names too" in walcap.call(*apply, expect=1).log
    target.sql("DROP TABLE t")
    walcap.call(*apply, "--mask", "t.b=hash", "--group", f"{topics.prefix}-again")
    assert target.dump("t") == [(1, hashed("x"), hashed("y"))]
