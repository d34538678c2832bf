"""Staging with several partitions, which only Kafka has."""

from changefeeds import contents, create_tables, expected, resolved, row
from kafka_topics import MARKS, Message, topics
from lib.changefeed import COLUMNS, Changefeed, encode, stamp_text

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


def test_an_added_tables_topic_has_escapes_and_starts_at_the_resolved_time(db, new_walcap, topics):
    db.sql("CREATE TABLE item (id int PRIMARY KEY)", 'CREATE TABLE "Wow! é" (id int PRIMARY KEY)')
    added = "_u0022_Wow_u0021__u0020__u00e9__u0022_"

    def write(table, *values):
        topics.write(table, [Message(0, 0, None, value, {}) for value in values])

    walcap = new_walcap()
    topics.create("item", 1)
    write("item", encode(row(1, [1], {"id": 1})), resolved(5))
    walcap.call(*topics.source(db), "--until", "now")
    topics.create(added, 1)
    write(added, encode(row(5, [2], {"id": 2})), resolved(6))
    write("item", resolved(6))
    walcap.call(*topics.source(db), "--until", "now")
    assert db.rows('SELECT * FROM item, "Wow! é"') == [(1, 2)]
