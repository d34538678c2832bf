"""Staging with several partitions, which only Kafka has."""

from changefeeds import contents, create_tables, expected
from kafka_topics import MARKS, Message, topics
from lib.changefeed import COLUMNS, Changefeed, stamp_text

__all__ = ["topics"]
pytestmark = MARKS


def test_a_topic_that_joins_late_is_refused_and_not_dropped(db, new_walcap, topics):
    feed = Changefeed(seed=1, transactions=20)
    for table in COLUMNS:
        topics.create(table, 1)
        records = (record for record in feed.records(1) if record[0] == table)
        topics.write(table, [Message(0, 0, key, value, {}) for _, _, key, value in records])
    walcap = new_walcap()
    walcap.call(*topics.source(create_tables(db), "account"), "--until", "now")
    both = [*topics.source(db), "--until", "now"]
    assert "was applied before this partition was read" in walcap.call(*both, expect=1).log
    walcap.call(*both, "--min-timestamp", stamp_text(feed.messages[-1].stamp))
    assert contents(db) == expected(feed) | {"note": set()}
