"""walcap kafka on generated changefeed topics, on a real broker."""

import pytest

from changefeeds import contents, expected
from kafka_topics import MARKS, Message, topics
from lib.changefeed import COLUMNS, SCHEMA, Changefeed

__all__ = ["topics"]
pytestmark = MARKS

PARTITIONS = 2


@pytest.fixture
def target(db, topics):
    db.sql(*SCHEMA)
    for table in COLUMNS:
        topics.create(table, PARTITIONS)
    return db


def publish(topics, records):
    for table in COLUMNS:
        mine = [record[1:] for record in records if record[0] == table]
        topics.write(table, [Message(number, 0, key, value, {}) for number, key, value in mine])


def test_two_consumers_keep_transactions_whole_through_a_kill(target, new_walcap, topics):
    feed = Changefeed(seed=1, transactions=600)
    records = list(feed.records(PARTITIONS))
    walcap = new_walcap()
    consumers = [walcap.spawn(*topics.source(target)) for _ in range(2)]
    for consumer in consumers:
        consumer.wait_for_log("gives this consumer 2 partitions", 120)

    def total():
        found = target.value("SELECT sum(balance) FROM account")
        assert found in (None, feed.total)
        return found

    half = len(records) // 2
    publish(topics, records[:half])
    consumers[0].wait_until(total, "the first rows", 120)
    publish(topics, records[half:])
    consumers[0].kill()
    consumers[1].wait_until(lambda: total() and contents(target) == expected(feed), "all rows", 120)
    consumers[1].stop()


def test_immediate_and_a_malformed_message(target, new_walcap, topics):
    feed = Changefeed(seed=2, transactions=200)
    topics.write("note", [Message(1, 0, b'["a", 1]', b'{"after": ', {})])
    publish(topics, list(feed.records(PARTITIONS)))
    command = [*topics.source(target), "--until", "now", "--immediate"]
    walcap = new_walcap()
    assert f"{topics.name('note')}, partition 1, offset 0: " in walcap.call(*command, expect=1).log
    walcap.call(*command, "--skip-offset", f"{topics.name('note')}/1/0")
    assert contents(target) == expected(feed)


def test_until_now_applies_all_that_is_resolved(target, new_walcap, topics):
    feed = Changefeed(seed=3, transactions=200)
    publish(topics, list(feed.records(PARTITIONS)))
    new_walcap().call(*topics.source(target), "--until", "now", "--scan-size", 50)
    assert contents(target) == expected(feed)
