"""run --target kafka://, on a real broker."""

import json
import re
import signal
from pathlib import Path

from confluent_kafka.admin import ConfigResource

from kafka_topics import MARKS, by_partition, topics
from lib import Walcap, wait_until
from lib.cluster import free_port
from lib.kafka import PASSWORD, USER

__all__ = ["topics"]
pytestmark = MARKS

INCOMPRESSIBLE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, {} / 32) n)"


def test_json_messages_are_the_lines_of_a_file_by_table_and_key(db, walcap, topics, tmp_path):
    db.sql(
        "CREATE TABLE item(id int PRIMARY KEY, body text)",
        "CREATE TABLE note(line text); ALTER TABLE note REPLICA IDENTITY FULL",
        'CREATE TABLE "odd é"(id int PRIMARY KEY)',
    )
    twin = Walcap(tmp_path / "twin", db, node=2)
    walcap.init()
    twin.init()
    db.sql(
        "INSERT INTO item SELECT n, 'new' FROM generate_series(1, 30) n",
        "UPDATE item SET body = 'changed'",
        "DELETE FROM item WHERE id > 20",
        "INSERT INTO note VALUES ('a'), ('b'), ('a'); UPDATE note SET line = 'c' WHERE line = 'b'",
        'INSERT INTO "odd é" VALUES (1)',
        "SELECT pg_logical_emit_message(true, 'app', 'hello')",
        "TRUNCATE item",
    )
    walcap.drain(*topics.sink())

    def line(message):
        event = message.event
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", event.pop("time"))
        return event

    lines = twin.drain().events
    groups = by_partition(topics.read("item"))
    assert len(groups) == 3
    for messages in groups.values():
        *rows, truncate = messages
        keys = [json.loads(m.key) for m in rows]
        mine = [e for e in lines if e.get("table") == "item" and e["op"] != "truncate"]
        assert [line(m) for m in rows] == [e for e in mine if e.get("key", key_of(e)) in keys]
        assert [line(truncate)] == [e for e in lines if e["op"] == "truncate"]
        assert truncate.headers["walcap.barrier"].endswith(f" {topics.name('item')}:3".encode())
    assert sum(map(len, groups.values())) == 70 + 3

    notes = topics.read("note")
    assert [line(m) for m in notes] == [e for e in lines if e.get("table") == "note"]
    assert {(m.partition, m.key) for m in notes} == {(0, None)}
    assert [m.event["table"] for m in topics.read("odd__")] == ["odd é"]
    [logical] = topics.read(".message")
    assert (logical.key, logical.event["content"]) == (b'{"prefix":"app"}', "hello")

    walcap.drain(*topics.sink())
    assert len(topics.read("note")) == 4


def key_of(event):
    return {"id": event["new"]["id"]} if "new" in event else None


def test_a_key_change_is_a_delete_and_an_insert(db, walcap, topics):
    db.sql(
        "CREATE TABLE item(id int PRIMARY KEY, body text)",
        f"INSERT INTO item VALUES (1, 'short'), (2, {INCOMPRESSIBLE.format(6400)})",
    )
    walcap.init()
    db.sql("UPDATE item SET id = 11 WHERE id = 1", "UPDATE item SET id = 12 WHERE id = 2")
    walcap.drain(*topics.sink(partitions=1))
    shown = ("op", "key", "new", "unchanged")
    assert [(m.key, *map(m.event.get, shown)) for m in topics.read("item")] == [
        (b'{"id":1}', "delete", {"id": 1}, None, None),
        (b'{"id":11}', "insert", None, {"id": 11, "body": "short"}, None),
        (b'{"id":2}', "rekey", {"id": 2}, {"id": 12}, ["body"]),
        (b'{"id":2}', "delete", {"id": 2}, None, None),
        (b'{"id":12}', "insert", None, {"id": 12}, ["body"]),
    ]


def test_debezium_has_its_tombstones_and_headers(db, walcap, topics):
    db.sql("CREATE TABLE item(id int PRIMARY KEY)")
    walcap.init()
    db.sql("INSERT INTO item VALUES (1)", "UPDATE item SET id = 2")
    walcap.drain(*topics.sink(partitions=1), "--format", "debezium")

    def payload(text):
        value = text and json.loads(text)
        return value and value.get("payload", value)

    found = [
        (payload(m.key), m.value and payload(m.value)["op"], list(m.headers))
        for m in topics.read("item")
    ]
    assert found == [
        ({"id": 1}, "c", []),
        ({"id": 1}, "d", ["__debezium.newkey"]),
        ({"id": 1}, None, ["__debezium.newkey"]),
        ({"id": 2}, "c", ["__debezium.oldkey"]),
    ]


def test_debezium_partitions_by_the_chosen_key(db, walcap, topics):
    db.sql("CREATE TABLE item(id int PRIMARY KEY, tenant int, secret text)")
    walcap.init()
    db.sql("INSERT INTO item SELECT n, n % 8, 'hush' FROM generate_series(1, 80) n")
    options = ["-o", "message.key.columns=.*:tenant", "-o", "column.exclude.list=.*secret"]
    walcap.drain(*topics.sink(partitions=3), "--format", "debezium", *options)
    messages = topics.read("item")
    places = {(json.loads(m.key)["payload"]["tenant"], m.partition) for m in messages}
    assert sorted(tenant for tenant, _ in places) == list(range(8))
    assert len({partition for _, partition in places}) > 1
    assert not any(b"hush" in m.value or b"secret" in m.value for m in messages)


def test_text_of_another_encoding_becomes_utf8(cluster, new_walcap, topics):
    db = cluster.create_database(options="ENCODING 'LATIN1' LC_COLLATE 'C' LC_CTYPE 'C'")
    walcap = new_walcap(db)
    walcap.init()
    db.sql('CREATE TABLE item("clé" text PRIMARY KEY)', "INSERT INTO item VALUES ('été')")
    walcap.drain(*topics.sink(partitions=1))
    created, row = topics.read("item")
    assert created.event["definitions"][1]["columns"][0]["name"] == "clé"
    assert (row.key.decode(), row.event["new"]) == ('{"clé":"été"}', {"clé": "été"})


def test_tls_and_sasl(db, cluster, walcap, topics):
    broker = topics.broker
    walcap.init()
    db.sql("CREATE TABLE item(id int PRIMARY KEY)", "INSERT INTO item VALUES (1)")

    def drain(password, authority, expect):
        properties = ["security.protocol=sasl_ssl", "sasl.mechanism=PLAIN", f"sasl.username={USER}"]
        properties += [f"sasl.password={password}", *authority]
        flags = ["--target", f"kafka://{broker.secure_address}", "--topic-prefix", topics.prefix]
        flags += [word for text in properties for word in ("-X", text)]
        log = walcap.drain(*flags, "-vv", expect=expect).log
        assert password not in log
        return log

    authority = [f"ssl.ca.location={broker.certificate}"]
    assert "Invalid username or password" in drain("not-the-word", authority, 1)
    assert "certificate verify failed" in drain(PASSWORD, [], 1)
    drain(PASSWORD, authority, 0)

    target = cluster.create_database()
    flags = ["--broker", broker.secure_address, "--topic", topics.name("item"), "--until", "now"]
    flags += ["--group", topics.prefix, "--saslMechanism", "PLAIN", "--saslUser", USER]
    flags += ["--tlsCACertificate", broker.certificate, "--targetConn", target.dsn, "-vv"]
    log = walcap.call("kafka", *flags, env={"WALCAP_SASL_PASSWORD": PASSWORD}).log
    assert target.rows("TABLE item") == [(1,)]
    assert PASSWORD not in log


def test_wrong_settings_are_refused(walcap, topics):
    walcap.init()
    for text, problem in [
        ("no.such=1", 'Kafka property no.such: No such configuration property: "no.such"'),
        ("acks=1", "walcap sets the Kafka property acks itself"),
        ("topic.message.timeout.ms=1", "walcap sets the Kafka property topic.message.timeout.ms"),
        ("hunter2", "--kafka-property takes NAME=VALUE, and one has no =\n"),
    ]:
        assert problem in walcap.drain(*topics.sink(), "-X", text, expect=2).log
    log = walcap.drain("--target", f"kafka://me:hunter2@{topics.broker.address}", expect=2).log
    assert "hunter2" not in log
    nobody = f"127.0.0.1:{free_port()}"
    log = walcap.drain(
        "--target", f"kafka://{nobody}", "--timeout=100ms", "--no-loop", expect=1
    ).log
    assert f"no Kafka broker answers at {nobody}" in log


def test_an_oversized_message_stops_the_run_and_leaves_no_gap(db, walcap, topics):
    db.sql("CREATE TABLE item(id int PRIMARY KEY, body text)")
    topics.create("item", 1, max_message_bytes=1500000)
    walcap.init()
    db.sql(
        f"INSERT INTO item VALUES (7, {INCOMPRESSIBLE.format(2000000)})",
        "INSERT INTO item SELECT n FROM generate_series(8, 20) n",
    )
    larger = ["-X", "message.max.bytes=3000000"]
    for flags in ([], larger):  # refused by the client, and then by the broker
        log = walcap.drain(*topics.sink(), *flags, expect=1).log
        assert re.search(r'table public.item, key {"id":7}: .* takes no message of 2000\d+ b', log)
        assert "max.message.bytes" in log
        assert topics.read("item") == []

    wider = ConfigResource("topic", topics.name("item"), {"max.message.bytes": "3000000"})
    topics.admin.alter_configs([wider])[wider].result()
    wait_until(lambda: walcap.drain(*topics.sink(), *larger, expect=None).status == 0, "the limit")
    assert [m.event["new"]["id"] for m in topics.read("item")] == list(range(7, 21))


def resident_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) >> 10


def test_a_silent_broker_holds_progress_back_and_loses_nothing(db, walcap, topics):
    db.sql("CREATE TABLE item(id int PRIMARY KEY, body text)")
    walcap.init()
    flags = [*topics.sink(), "-X", "queue.buffering.max.kbytes=1024", "--jobs", 1]
    run = walcap.start(*flags, env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    db.sql("INSERT INTO item SELECT -n FROM generate_series(1, 30) n")
    run.wait_until(lambda: len(topics.read("item")) == 30, "the first rows")
    before = resident_megabytes(run)

    topics.broker.send(signal.SIGSTOP)
    try:
        # Compressed in the WAL, and 100 MB as messages.
        insert = "INSERT INTO item SELECT n, repeat('x', 100000) FROM generate_series({}, {}) n"
        db.sql(*(insert.format(n * 10 + 1, n * 10 + 10) for n in range(100)))
        run.wait_until(lambda: db.value("SELECT delay > 0 FROM bus_push_capture"), "a delay")
        assert resident_megabytes(run) - before < 80
        assert "no change is lost" in run.stop(expect=1).log
    finally:
        topics.broker.send(signal.SIGCONT)
    walcap.drain(*flags, "-X", "compression.type=lz4")
    assert len({m.key for m in topics.read("item")}) == 1030
