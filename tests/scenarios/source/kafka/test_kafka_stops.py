"""Where Kafka has lost messages or refuses a login, on a real broker."""

import re
import subprocess

import confluent_kafka
import pytest
from confluent_kafka.admin import ConfigResource
from test_kafka_source import apply, insert

from kafka_topics import MARKS, Topics, contents, topics
from lib import wait_until
from lib.installs import conda_program
from lib.kafka import PASSWORD, USER

__all__ = ["topics"]
pytestmark = MARKS


@pytest.fixture
def target(cluster):
    return cluster.create_database()


def expire(topics, table, offset):
    """Deletes the messages before offset, as retention does."""
    program = topics.broker.directory / "Expire.java"
    program.write_text(
        "import java.util.Map; import org.apache.kafka.clients.admin.*;"
        "class Expire { public static void main(String[] words) throws Exception {"
        ' try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", words[0]))) {'
        " admin.deleteRecords(Map.of(new org.apache.kafka.common.TopicPartition(words[1], 0),"
        " RecordsToDelete.beforeOffset(Long.parseLong(words[2])))).all().get(); } } }"
    )
    words = [program, topics.broker.address, topics.name(table), str(offset)]
    subprocess.run([*topics.broker.java, *words], check=True, capture_output=True)


def test_messages_that_expired_before_a_partitions_first_run_stop_it(target, walcap, topics):
    target.sql("CREATE TABLE item(id int)")
    topics.create("item", 1)
    topics.write("item", [insert(1, id=1), insert(2, id=2)])
    expire(topics, "item", 2)
    assert "has no messages from offset 0 to 1" in apply(walcap, topics, target, expect=1)
    topics.write("item", [insert(3, id=3)])
    assert "give --accept-gaps" in apply(walcap, topics, target, expect=1)
    assert target.rows("TABLE item") == []

    apply(walcap, topics, target, "--accept-gaps")
    topics.write("item", [insert(4, id=4)])
    apply(walcap, topics, target)
    assert target.rows("TABLE item ORDER BY id") == [(3,), (4,)]


def test_a_gap_between_messages_stops_the_run(target, walcap, topics):
    """An aborted transaction leaves offsets without messages, as compaction does."""
    target.sql("CREATE TABLE item(id int)")
    topics.create("item", 1)
    topics.write("item", [insert(1, id=1)])
    config = {"bootstrap.servers": topics.broker.address, "transactional.id": topics.prefix}
    producer = confluent_kafka.Producer(config | {"log_level": 0})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topics.name("item"), insert(2, id=2).value)
    producer.flush(60)
    producer.abort_transaction(60)
    topics.write("item", [insert(3, id=3)])
    wait_until(lambda: len(topics.read("item")) == 2, "the transaction's end")
    assert "has no messages from offset 1 to " in apply(walcap, topics, target, expect=1)
    apply(walcap, topics, target, "--accept-gaps")
    assert target.rows("TABLE item ORDER BY id") == [(1,), (3,)]


def test_a_topic_that_was_made_again_stops_the_run(db, cluster, target, walcap, new_walcap, topics):
    db.sql("CREATE TABLE item(id int PRIMARY KEY)", "INSERT INTO item VALUES (1)")
    walcap.drain(*topics.sink(partitions=1), "--snapshot")
    apply(walcap, topics, target)
    topics.admin.delete_topics([topics.name("item")])[topics.name("item")].result()
    wait_until(lambda: not topics.partitions("item"), "the topic to go")
    db.sql("INSERT INTO item SELECT generate_series(2, 9)")
    walcap.drain(*topics.sink(partitions=1))
    log = apply(walcap, topics, target, expect=1)
    assert "the topic was made again" in log and "run --snapshot --topic-prefix NAME" in log

    new_topics, empty = Topics(topics.broker), cluster.create_database()
    new_walcap(db, node=2).drain(*new_topics.sink(), "--snapshot")
    apply(walcap, new_topics, empty)
    assert contents(empty) == contents(db)


def test_a_position_without_a_sample_message_is_taken_up(target, walcap, topics):
    """As the first release stores it: seven numbers."""
    target.sql("CREATE TABLE item(id int)")
    topics.create("item", 1)
    topics.write("item", [insert(1, id=1)])
    apply(walcap, topics, target)
    target.sql(
        "UPDATE bus_push_position"
        " SET source_cursor = array_to_string((string_to_array(source_cursor, ' '))[1:7], ' ')"
    )
    topics.write("item", [insert(2, id=2)])
    apply(walcap, topics, target)
    assert target.rows("TABLE item ORDER BY id") == [(1,), (2,)]


@pytest.mark.conda
def test_scram_with_an_old_librdkafka_names_the_cause(target, walcap, topics):
    target.sql("CREATE TABLE item(id int)")
    topics.create("item", 1)
    broker = topics.broker
    command = [broker.secure_address if x == broker.address else x for x in topics.source(target)]
    command += ["--until", "now", "--tls-ca-certificate", broker.certificate]
    command += ["--sasl-user", USER, "--sasl-password", PASSWORD, "--sasl-mechanism"]

    def libraries(version):
        prefix = conda_program(f"librdkafka-{version}", f"librdkafka={version}").parent
        return {"LD_LIBRARY_PATH": str(prefix / "lib")}

    log = walcap.call(*command, "SCRAM-SHA-256", env=libraries("2.4.0"), expect=1).log
    assert "librdkafka before 2.6.1 has a fault in SCRAM, and this is 2.4.0" in log
    for number, (mechanism, version) in enumerate([("PLAIN", "2.4.0"), ("SCRAM-SHA-256", "2.6.1")]):
        topics.write("item", [insert(number + 1, id=number)])
        walcap.call(*command, mechanism, env=libraries(version))
        assert target.value("SELECT count(*) FROM item") == number + 1


def test_kafka_in_capitals_is_kafka_everywhere(db, target, walcap, topics):
    db.sql("CREATE TABLE item(id int PRIMARY KEY)", "INSERT INTO item VALUES (1)")
    capitals = topics.broker.uri.replace("kafka", "KAFKA")
    walcap.call("preflight", "--target", capitals)
    walcap.drain("--target", capitals, "--topic-prefix", topics.prefix, "--snapshot")
    db.sql("INSERT INTO item VALUES (2)")
    walcap.drain(*topics.sink())
    assert "applies to a database" in apply(walcap, topics, capitals, expect=2)
    apply(walcap, topics, target)
    assert contents(target) == contents(db)


def test_a_group_that_was_set_up_wrongly_is_corrected(db, target, walcap, topics):
    db.sql("CREATE TABLE item(id int PRIMARY KEY)", "INSERT INTO item VALUES (1)")
    walcap.drain(*topics.sink(partitions=1), "--snapshot")
    db.sql("ALTER TABLE item RENAME TO thing", "INSERT INTO thing VALUES (2)")
    walcap.drain(*topics.sink(partitions=1))
    assert "leave that out" in apply(walcap, topics, target, "--immediate", expect=2)
    log = apply(walcap, topics, target, topic="item", expect=1)
    apply(walcap, topics, target, *re.search(r"add (--topic) (\S+)", log).groups(), topic="item")
    assert contents(target) == contents(db)

    target.sql("UPDATE bus_push_position SET source_cursor = '0-1-57'", "DROP TABLE thing")
    assert "give this group a --node of its own" in apply(walcap, topics, target, expect=1)
    apply(walcap, topics, target, "--node", 2)
    assert contents(target) == contents(db)


def test_a_topic_that_cannot_be_created_is_made_by_hand_or_left_out(db, target, walcap, topics):
    """Kafka refuses a name that differs from another only by a dot for an underscore."""
    db.sql("CREATE TABLE a_b(id int PRIMARY KEY)", "INSERT INTO a_b VALUES (1)")
    db.sql("CREATE TABLE c_d AS TABLE a_b")
    for table in ("a.b", "c.d"):
        topics.create(f".public.{table}", 1)
    flags = [*topics.sink(partitions=1), "--snapshot"]
    assert "create it yourself, or leave its table out" in walcap.drain(*flags, expect=1).log
    other = topics.name(".public.a.b")
    topics.admin.delete_topics([other])[other].result()
    wait_until(lambda: not topics.partitions(".public.a.b"), "the topic to go")
    topics.create("a_b", 1)
    walcap.drain(*flags, "--exclude-table", "c_d")
    apply(walcap, topics, target, topic="a_b")
    assert target.rows("TABLE a_b") == [(1,)]


def test_a_topic_that_takes_no_message_without_a_key_is_corrected(db, target, walcap, topics):
    db.sql("CREATE TABLE note(n int)", "INSERT INTO note VALUES (1)")
    topics.create("note", 1, cleanup_policy="compact")
    flags = [*topics.sink(), "--snapshot"]
    assert "correct the topic's settings" in walcap.drain(*flags, expect=1).log
    plain = ConfigResource("topic", topics.name("note"), {"cleanup.policy": "delete"})
    topics.admin.alter_configs([plain])[plain].result()
    wait_until(lambda: walcap.drain(*flags, expect=None).status == 0, "the new setting")
    apply(walcap, topics, target)
    assert contents(target) == contents(db)
