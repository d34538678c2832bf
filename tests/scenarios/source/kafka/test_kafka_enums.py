"""An enum behind Kafka, where the consumer cannot ask the source about it."""

import pytest

from kafka_topics import MARKS, topics

__all__ = ["topics"]
pytestmark = [*MARKS, pytest.mark.since(12)]


def test_labels_keep_their_order_through_kafka(db, cluster, walcap, topics):
    db.sql("CREATE TYPE size AS ENUM ('s', 'l')", "ALTER TYPE size ADD VALUE 'm' BEFORE 'l'")
    db.sql("CREATE TABLE shirt(id int PRIMARY KEY, size size)")
    walcap.drain("--snapshot", *topics.sink())
    db.sql("ALTER TYPE size RENAME VALUE 's' TO 'xs'; ALTER TYPE size ADD VALUE 's' BEFORE 'm'")
    db.sql("ALTER TYPE size RENAME VALUE 'l' TO 'xl'; ALTER TYPE size ADD VALUE 'l' BEFORE 'xl'")
    walcap.drain(*topics.sink())
    copy = cluster.create_database()
    walcap.call(*topics.source(copy), "--until", "now", timeout=120)
    assert copy.value("SELECT enum_range(NULL::size)::text") == "{xs,s,m,l,xl}"
