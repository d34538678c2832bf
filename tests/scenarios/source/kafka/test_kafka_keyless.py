"""Tables without a key, through Kafka, with nothing altered on the source."""

from dataclasses import replace

import pytest
from test_kafka_source import TOASTED, apply, insert

from engines import make_target
from kafka_topics import MARKS, contents, topics
from lib import Walcap
from remedies import printed_flag

__all__ = ["make_target", "topics"]
pytestmark = [*MARKS, pytest.mark.slow]


@pytest.mark.since(9.6)
@pytest.mark.parametrize(
    ("level", "engine"),
    [("replica", "sqlite"), pytest.param("logical", "mariadb", marks=pytest.mark.long)],
)
def test_no_row_is_changed_on_a_guess(new_cluster, tmp_path, topics, make_target, level, engine):
    cluster = new_cluster({"wal_level": level})
    db, target, other = cluster.create_database(), cluster.create_database(), make_target(engine)
    targets = [target, other.uri]
    db.script(f"""
        CREATE TABLE job(state text, body text);
        INSERT INTO job SELECT state, head || {TOASTED} FROM (VALUES ('new', 'A'), ('new', 'B'),
            ('twin', 'C'), ('twin', 'C'), ('all', 'D'), ('all', 'E'), ('one', 'F')) v(state, head);
        CREATE TABLE coded(code int NOT NULL UNIQUE, n int, body text);
        INSERT INTO coded SELECT i, 0, i || {TOASTED} FROM generate_series(1, 5) i;
        CREATE TABLE lone AS SELECT {TOASTED} AS body;
    """)

    def consume(*flags):
        for each in targets:
            apply(walcap, topics, each, *flags)

    def require_equal():
        assert contents(target) == contents(db)
        for table in ("job", "coded"):
            other.assert_matches(db, table)

    with Walcap(tmp_path, db) as walcap:
        assert "no key" not in walcap.drain(*topics.sink(), "--snapshot").log
        db.sql(
            "UPDATE coded SET n = 1; UPDATE coded SET code = -code WHERE code < 3",
            "DELETE FROM coded WHERE code = 4; UPDATE lone SET body = body",
            "UPDATE job SET state = state WHERE body LIKE 'B%'",
            "UPDATE job SET state = 'half' WHERE ctid = '(0,4)'",
            "UPDATE job SET state = 'both' WHERE state = 'all'",
            "UPDATE job SET state = 'two' WHERE state = 'one'",
            "UPDATE job SET state = 'three' WHERE state = 'two'",
        )
        walcap.drain(*topics.sink())
        consume()
        require_equal()

        # The row that has just got this state is not the one that then loses it.
        db.sql(
            "UPDATE job SET state = 'three' WHERE state = 'half';"
            "UPDATE job SET state = 'done' WHERE body LIKE 'F%'",
            "UPDATE job SET state = 'done' WHERE body LIKE 'B%'",
        )
        walcap.drain(*topics.sink())
        before = contents(target)
        for each in targets:
            log = apply(walcap, topics, each, "--dlq-table-name", "queue", expect=1)
            assert "several rows fit" in log
        assert contents(target)["job"] == before["job"]
        consume(*printed_flag("--exclude-table", log))
        walcap.drain(*topics.sink(), *printed_flag("--recopy", log))
        consume()
        target.sql("DROP TABLE IF EXISTS queue")
        require_equal()


def test_an_earlier_releases_update_without_a_key_has_a_remedy(db, cluster, walcap, topics):
    target = cluster.create_database()
    db.sql("CREATE TABLE item(id int NOT NULL UNIQUE)", "INSERT INTO item VALUES (1)")
    walcap.drain(*topics.sink(partitions=1), "--snapshot")
    message = insert(1, id=2)
    value = message.value.replace(b"insert", b"update")
    topics.write("item", [replace(message, key=None, value=value)])
    log = apply(walcap, topics, target, expect=1)
    assert "does not tell which row" in log
    db.sql("UPDATE item SET id = 2")
    apply(walcap, topics, target, *printed_flag("--exclude-table", log))
    walcap.drain(*topics.sink(partitions=1), *printed_flag("--recopy", log))
    db.sql("UPDATE item SET id = 3")
    walcap.drain(*topics.sink(partitions=1))
    apply(walcap, topics, target)
    assert target.rows("TABLE item") == [(3,)]
