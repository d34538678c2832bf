"""Rows that a primary key takes for the same keep their order across a topic's partitions."""

import pytest

from kafka_topics import MARKS, by_partition, contents, topics
from publishing import FETCH_NAMES, drain

__all__ = ["topics"]
pytestmark = MARKS

ROWS = "FROM generate_series(1, 600) n"
# A table's key, its rows, and an update that only spells the key differently.
KEYS = {
    "cased": ("citext", "'Kind-É' || n", "lower(id)"),
    "scaled": ("numeric", "n", "id * 1.00"),
    "priced": ("price", "n / 4.0", "round(id, 2)"),
    "padded": ("bpchar", "n::text", "(id::text || '  ')::bpchar"),
    "spans": ("interval", "n * interval '24 hours'", "justify_hours(id)"),
    "lists": ("numeric[]", "ARRAY[n]", "ARRAY[id[1] * 1.0]"),
}


@pytest.mark.parametrize("command", ["run", "pglogical"])
def test_a_key_that_is_spelt_anew_or_is_not_the_primary_one(db, cluster, walcap, topics, command):
    target = cluster.create_database()
    for side in db, target:
        side.sql("CREATE EXTENSION citext", "CREATE DOMAIN price AS numeric")
    for name, (kind, value, _) in KEYS.items():
        db.sql(
            f"CREATE TABLE {name}(id {kind} PRIMARY KEY, n int)",
            f"INSERT INTO {name} SELECT {value}, n {ROWS}",
        )
    db.sql(
        "CREATE TABLE indexed(id int PRIMARY KEY, code int NOT NULL UNIQUE)",
        "ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_code_key",
        f"INSERT INTO indexed SELECT n, n {ROWS}",
    )
    if command == "run":
        walcap.drain(*topics.sink(), "--snapshot")
    else:
        walcap.call("fetch", *topics.sink(), *FETCH_NAMES)
    for name, (_, value, respelt) in KEYS.items():
        db.sql(
            f"UPDATE {name} SET id = {respelt}",
            f"DELETE FROM {name} WHERE n % 2 = 0",
            f"INSERT INTO {name} SELECT {value}, n {ROWS} WHERE n % 4 = 0",
        )
    db.sql("UPDATE indexed SET code = -code")
    if command == "run":
        walcap.drain(*topics.sink())
    else:
        drain(walcap, *topics.sink())
    walcap.call(*topics.source(target), "--until", "now")
    assert contents(target) == contents(db)

    for name in "cased", "scaled", "priced", "padded":
        spread = by_partition(topics.read(name)).values()
        assert [len(messages) > 200 for messages in spread] == [True] * 3, name
