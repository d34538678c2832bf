"""walcap kafka on walcap's own topics, on a real broker."""

import json
import re
from dataclasses import replace

import pytest
from confluent_kafka.admin import NewPartitions

from kafka_topics import MARKS, Message, Topics, by_partition, contents, load, topics
from lib import Walcap, wait_until

__all__ = ["topics"]
pytestmark = MARKS

TOASTED = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"
TABLES = f"""
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE item(id int PRIMARY KEY, n numeric, body text, flag bool, m mood, bytes bytea);
    INSERT INTO item SELECT i, 1.10, {TOASTED}, true, 'sad', '\\x00ff'
        FROM generate_series(1, 20) i;
    CREATE TABLE note(line text, n int);
    ALTER TABLE note REPLICA IDENTITY FULL;
    INSERT INTO note VALUES ('twin', NULL), ('twin', NULL), (E'"\\\\\\n', 1);
    CREATE TABLE scratch(id int PRIMARY KEY, v int)
"""


@pytest.fixture
def target(cluster):
    return cluster.create_database()


def apply(walcap, topics, target, *flags, topic=None, expect=0):
    return walcap.call(*topics.source(target, topic), "--until", "now", *flags, expect=expect).log


def test_what_crosses_partitions_comes_out_right(db, target, walcap, topics):
    db.sql(TABLES)
    walcap.drain(*topics.sink(), "--snapshot")
    db.sql(
        "UPDATE item SET id = id + 100 WHERE id <= 5",  # leaves body unchanged
        "UPDATE item SET n = 'NaN', flag = false WHERE id IN (6, 101)",
        "UPDATE item SET id = id - 100, body = 'back' WHERE id = 102",
        "DELETE FROM note WHERE ctid = (SELECT min(ctid) FROM note); UPDATE note SET n = 2",
        "INSERT INTO scratch SELECT i, 1 FROM generate_series(1, 30) i",
        "TRUNCATE scratch; INSERT INTO scratch SELECT i, 2 FROM generate_series(20, 50) i",
        "ALTER TABLE scratch ADD extra text DEFAULT 'old'",
        "UPDATE scratch SET extra = 'new' WHERE id % 2 = 0",
        "ALTER TABLE scratch ALTER v TYPE bigint USING v * id",
        "ALTER TABLE scratch RENAME v TO w; UPDATE scratch SET w = -w WHERE id % 3 = 0",
        "CREATE TABLE fresh(id text PRIMARY KEY)",
        "INSERT INTO fresh SELECT i FROM generate_series(1, 9) i",
        "ALTER TABLE fresh ADD m mood; UPDATE fresh SET m = 'sad'; UPDATE item SET m = 'glad'",
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'was'; ALTER TYPE mood RENAME VALUE 'glad' TO 'sad'",
        "ALTER TABLE scratch RENAME TO aside",
        "ALTER TABLE fresh RENAME TO scratch",
        "INSERT INTO scratch VALUES ('after'); DELETE FROM aside WHERE id > 40",
        "SELECT pg_logical_emit_message(false, 'app', 'for no table')",
    )
    walcap.drain(*topics.sink())
    apply(walcap, topics, target)
    assert contents(target) == contents(db)

    db.sql("UPDATE item SET n = 7", "INSERT INTO note VALUES ('twin', 2)")
    walcap.drain(*topics.sink(), "--recopy", "note")
    apply(walcap, topics, target, "--strategy", "range", "--max-changes", 1)
    assert contents(target) != contents(db)
    apply(walcap, topics, target, "--strategy", "sticky")
    assert contents(target) == contents(db)

    db.sql("DELETE FROM note WHERE line = 'twin'", "DELETE FROM item WHERE id > 10")
    Walcap(walcap.directory, db, node=2).drain(*topics.sink(), "--snapshot")
    apply(walcap, topics, target)
    assert contents(target) == contents(db)


def test_repeats_and_a_barrier_in_some_partitions_only(db, target, walcap, topics):
    """The topics that a producer leaves when it is killed between two partitions' messages."""
    schema = "CREATE TABLE item(id int PRIMARY KEY, n int); CREATE TABLE note(n int)"
    db.sql(schema)
    target.sql(schema)
    nodes = [walcap, Walcap(walcap.directory, db, node=2)]
    runs = [Topics(topics.broker), Topics(topics.broker)]
    for node in nodes:
        node.init()
    db.sql(
        "INSERT INTO item SELECT i, 0 FROM generate_series(1, 30) i; INSERT INTO note VALUES (1)",
        "TRUNCATE item",
        "INSERT INTO item SELECT i, 1 FROM generate_series(10, 40) i; INSERT INTO note VALUES (1)",
        "UPDATE item SET n = n + 1",
    )
    for node, run in zip(nodes, runs, strict=True):
        node.drain(*run.sink())

    def moved(run, table):
        old, new = f" {run.prefix}.".encode(), f" {topics.prefix}.".encode()
        return [
            replace(m, headers={k: v.replace(old, new) for k, v in m.headers.items()})
            for m in run.read(table)
        ]

    killed = []
    for number, messages in by_partition(moved(runs[0], "item")).items():
        end = next(i for i, m in enumerate(messages) if m.headers)
        killed += messages[: end + (number != 1)]
    for table, first in (("item", killed), ("note", moved(runs[0], "note")[:1])):
        topics.create(table, 3)
        topics.write(table, first + moved(runs[1], table) + moved(runs[1], table))
    assert "which the producer sent again" in apply(walcap, topics, target)
    assert contents(target) == contents(db)


def churn(n):
    key = f"(SELECT id FROM item ORDER BY md5(id || '{n}') LIMIT 1)"
    yield f"INSERT INTO scratch SELECT {n} * 10 + i, 0 FROM generate_series(0, 9) i"
    yield f"UPDATE item SET n = n + 1 WHERE id = {key}; INSERT INTO note VALUES ('twin', {n % 3})"
    yield f"UPDATE scratch SET v = v + 1, id = -id WHERE id % 10 = {n % 10} AND id > {n * 10 - 30}"
    if n % 11 == 0:
        yield f"UPDATE item SET id = {100 + n} WHERE id = {key}"
    if n % 17 == 0:
        yield "TRUNCATE scratch"
    if n % 23 == 0:
        yield f"ALTER TABLE scratch ADD c{n} int DEFAULT {n}"


@pytest.mark.parametrize("rounds", [1, pytest.param(8, marks=pytest.mark.long)])
def test_two_consumers_end_equal_through_kills(db, target, walcap, topics, rounds):
    db.sql(TABLES)
    walcap.drain(*topics.sink(), "--snapshot")
    producer = walcap.start(*topics.sink())
    consumers = [walcap.spawn(*topics.source(target)) for _ in range(2)]

    def catch_up():
        query = "SELECT count(*) FROM note"
        goal = db.value(query)
        consumers[1].wait_until(
            lambda: target.value("SELECT to_regclass('note')") and target.value(query) >= goal,
            "the target to catch up",
            120,
        )

    with load(db, churn) as go_on:
        for _ in range(rounds):
            consumers[0].wait_for_log("gives this consumer [45] partitions", 120)
            go_on(15)
            catch_up()
            go_on(15)
            producer.kill()
            producer = walcap.start(*topics.sink())
            go_on(15)
            consumers.pop(0).kill()
            consumers.append(walcap.spawn(*topics.source(target)))
            go_on(15)
            catch_up()
        go_on(15)
        topics.broker.crash()
        go_on(15)
        consumers.pop(0).stop()
    topics.broker.start()
    expected = contents(db)
    producer.wait_until(lambda: contents(target) == expected, "equal tables", 180)
    for process in (producer, *consumers):
        process.stop()
    assert contents(target) == expected


def test_a_long_wait_at_a_barrier_pauses_the_partition(db, target, walcap, topics):
    walcap.init()
    db.sql(
        "CREATE TABLE item(id int PRIMARY KEY, body text)",
        "INSERT INTO item SELECT i, repeat('x', 100000) FROM generate_series(1, 500) i",
    )
    whole = Topics(topics.broker)
    walcap.drain(*whole.sink(partitions=2))
    header = {"walcap.barrier": f"1 {topics.name('item')}:2".encode()}
    messages = [replace(m, headers=m.headers and header) for m in whole.read("item")]
    topics.create("item", 2)
    topics.write("item", by_partition(messages)[1])
    consumer = walcap.spawn(*topics.source(target), "-v")
    consumer.wait_for_log("pausing", 120)
    topics.write("item", by_partition(messages)[0])
    consumer.wait_for_log("resuming", 120)
    consumer.wait_until(lambda: target.value("SELECT count(*) FROM item") == 500, "all rows", 120)
    consumer.stop()


def insert(lsn, second=0, table="item", **new):
    event = {"op": "insert", "xid": 9, "lsn": f"0/{lsn}", "time": f"2026-01-01T10:00:0{second}Z"}
    event |= {"seq": 1, "schema": "public", "table": table, "new": new}
    return Message(0, 0, b"{}", json.dumps(event, separators=(",", ":")).encode(), {})


def test_each_stop_says_where_and_has_a_way_out(target, walcap, topics):
    target.sql("CREATE TABLE item(id int PRIMARY KEY)")
    name = topics.name("item")
    assert "check --topic" in apply(walcap, topics, target, topic="item", expect=1)
    topics.create("item", 1)
    broken = replace(insert(2, id=2), value=insert(2, id=2).value[:-1])
    older = insert(1, second=1, id=6)
    messages = [insert(1, id=1), broken, insert(3, id=3, v=3), insert(4, table="lost", id=4)]
    topics.write("item", [*messages, insert(5, id="five"), older, insert(7, id=7)])

    flags = []
    for problem, way_out in [
        ("offset 1: it is not one JSON object", f"--skip-offset {name}/0/1"),
        ('offset 2: the target\'s table for public.item has no column "v"', "ALTER TABLE"),
        ("offset 3: the target has no table for public.lost", "--exclude-table public.lost"),
        ('"five"', "--skip-lsn 0/5"),
        ("offset 5: its commit at 0/1 is newer than the one at 0/5", "--snapshot"),
    ]:
        log = apply(walcap, topics, target, *flags, expect=1)
        assert problem in log
        assert way_out in log
        if way_out == "ALTER TABLE":
            assert f"topic {name}, partition 0, offset 2" in log
            assert target.rows("TABLE item") == [(1,)]
            target.sql("ALTER TABLE item ADD v int")
        flags += way_out.split() if " " in way_out and way_out.startswith("--") else []
    apply(walcap, topics, target, *flags, "--skip-offset", f"{name}/0/5")
    assert target.rows("TABLE item ORDER BY id") == [(1, None), (3, 3), (7, None)]

    target.sql("UPDATE bus_push_position SET source_cursor = '9' || source_cursor")
    assert f"{name}/0 no longer has offset 97" in apply(walcap, topics, target, expect=1)

    topics.admin.create_partitions([NewPartitions(name, 2)])[name].result()
    wait_until(lambda: topics.partitions("item") == 2, "the new partition")
    assert "did not always have its 2 partitions" in apply(walcap, topics, target, expect=1)


def test_a_rename_needs_both_topics(db, target, walcap, topics):
    walcap.init()
    db.sql("CREATE TABLE item(id int PRIMARY KEY)", "ALTER TABLE item RENAME TO thing")
    walcap.drain(*topics.sink(partitions=1))
    log = apply(walcap, topics, target, topic="item", expect=1)
    assert f"add --topic {topics.name('thing')}" in log


def test_a_consumer_that_lost_its_claim_joins_again(target, walcap, topics):
    target.sql("CREATE TABLE item(id int)")
    topics.create("item", 1)
    topics.write("item", [insert(1, id=1)])
    consumer = walcap.spawn(*topics.source(target))
    consumer.wait_until(lambda: target.rows("TABLE item"), "the first row", 120)
    target.sql("UPDATE bus_push_position SET token = token + 1")
    topics.write("item", [insert(2, id=2)])
    consumer.wait_until(lambda: len(target.rows("TABLE item")) > 1, "the second row", 120)
    assert "another process has taken over" in consumer.stop().log
    assert target.rows("TABLE item ORDER BY id") == [(1,), (2,)]


@pytest.mark.parametrize("engine", ["sqlite", "mariadb"])
def test_other_engines(db, walcap, topics, make_target, engine):
    db.sql(
        "CREATE TABLE item(id int PRIMARY KEY, flag bool, at timestamptz, bytes bytea, n numeric,"
        " f float8, day date, local timestamp, t time, j jsonb, u uuid, a int[], b bit(3),"
        " i interval, c char(3))",
        "INSERT INTO item VALUES (1, true, '2026-01-02 03:04:05.6+02', '\\x00ff', 1.50, 0.1,"
        " '2026-01-02', '2026-01-02 03:04', '03:04', '{\"a\": 1}', md5('')::uuid, '{1}', '101',"
        " '1 day', 'a')",
        "INSERT INTO item(id) VALUES (2), (3)",
    )
    walcap.drain(*topics.sink(), "--snapshot")
    db.sql("UPDATE item SET id = -id, flag = NOT flag WHERE id < 3", "ALTER TABLE item ADD v int")
    db.sql("UPDATE item SET v = id")
    walcap.drain(*topics.sink())
    other = make_target(engine)
    apply(walcap, topics, other.uri)
    other.assert_matches(db, "item")


def test_a_users_table_with_the_prefix_of_the_state_arrives(db, target, walcap, topics):
    db.sql("CREATE SCHEMA app; CREATE TABLE app.bus_push_orders AS SELECT 1 AS id")
    walcap.drain(*topics.sink(), "--snapshot")
    db.sql("INSERT INTO app.bus_push_orders VALUES (2)")
    walcap.drain(*topics.sink())
    log = apply(walcap, topics, target, "--exclude-table", "mistyped")
    assert target.rows("TABLE app.bus_push_orders ORDER BY id") == [(1,), (2,)]
    assert "--exclude-table 'mistyped' matches no table on the target" in log


def test_a_partition_is_attached_by_hand_where_only_the_source_knows_its_bounds(
    db, target, walcap, topics
):
    parent = "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id)"
    target.sql(parent)
    walcap.drain(*topics.sink())
    db.sql(parent, "CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); INSERT INTO p VALUES (1)")
    walcap.drain(*topics.sink())
    attach = re.search(r"run there: (.*) \.\.\.;", apply(walcap, topics, target, expect=1))[1]
    target.sql("CREATE TABLE p1 (LIKE p)", f"{attach} IN (1)")
    apply(walcap, topics, target)
    assert target.rows("TABLE p") == [(1,)]


@pytest.mark.parametrize(
    ("change", "table", "value"),
    [
        ("ALTER TABLE z RENAME TO tz", "tz", "{x}"),
        ("ALTER TYPE e RENAME VALUE 'x' TO 'y'", "t", "{y}"),
    ],
    ids=["joins", "stale text"],
)
def test_a_change_that_needs_a_new_copy_is_passed_as_the_stop_says(
    db, walcap, topics, make_target, change, table, value
):
    other = make_target("sqlite")
    db.sql("CREATE TYPE e AS ENUM ('x'); CREATE TABLE t AS SELECT '{x}'::e[] AS v")
    db.sql("CREATE TABLE z AS TABLE t; CREATE TABLE too (id int)")
    writer = [*topics.sink(1), "--table", "t*", "--snapshot"]
    walcap.drain(*writer)
    db.sql(f"{change}; INSERT INTO too VALUES (1)")
    walcap.drain(*writer)
    log = apply(walcap, topics, other.uri, expect=1)
    found = re.search(r"--until now (--exclude-table \S+), drop .* with (--recopy \S+)", log)
    apply(walcap, topics, other.uri, *found[1].split())
    other.sql(f"DROP TABLE IF EXISTS {table}")
    db.sql(f"INSERT INTO {table} TABLE {table}")
    walcap.drain(*writer, *found[2].split())
    apply(walcap, topics, other.uri)
    assert (other.dump(table), other.dump("too")) == ([(value,)] * 2, [(1,)])
