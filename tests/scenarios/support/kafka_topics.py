"""Fixtures of the Kafka tests: one broker, and each test's topics under a prefix of their own."""

import itertools
import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import confluent_kafka as kafka
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from lib import wait_until
from lib.kafka import Broker

# None is marked `threads`: ThreadSanitizer does not see the C11 threads that librdkafka starts.
MARKS = [pytest.mark.java, pytest.mark.once, pytest.mark.xdist_group("kafka")]
NUMBERS = itertools.count(1)
BROKERS = []

# So that a killed consumer is missed soon.
QUICK_GROUP = ["-X", "session.timeout.ms=1500", "-X", "heartbeat.interval.ms=100"]


@dataclass
class Message:
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: dict

    @property
    def event(self):
        return json.loads(self.value)


@cache
def clients(address):
    """Kept for all tests, as each takes up to a second to connect or to close."""
    config = {"bootstrap.servers": address, "log_level": 0, "reconnect.backoff.max.ms": 200}
    reading = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
    return (
        AdminClient(config),
        kafka.Consumer(config | reading | {"fetch.wait.max.ms": 5, "fetch.error.backoff.ms": 20}),
        kafka.Producer(config | {"enable.idempotence": True}),
    )


class Topics:
    def __init__(self, broker):
        self.broker = broker
        self.prefix = f"t{next(NUMBERS)}"
        self.admin, self.reader, self.producer = clients(broker.address)

    def sink(self, partitions=3):
        """The flags of a run that writes these topics."""
        flags = ["--target", self.broker.uri, "--topic-prefix", self.prefix]
        return [*flags, "--topic-partitions", partitions]

    def source(self, target, topic=None):
        """The command that applies them all, or one."""
        wanted = self.name(topic) if topic else f"^{self.prefix}[.]"
        flags = ["--broker", self.broker.address, "--group", self.prefix, "--topic", wanted]
        return ["kafka", *flags, "--target", getattr(target, "dsn", target), *QUICK_GROUP]

    def name(self, table):
        return f"{self.prefix}.public.{table}" if "." not in table else f"{self.prefix}{table}"

    def partitions(self, table):
        topic = self.admin.list_topics(timeout=30).topics.get(self.name(table))
        return len(topic.partitions) if topic else 0

    def create(self, table, partitions, **config):
        config = {name.replace("_", "."): str(value) for name, value in config.items()}
        topic = NewTopic(self.name(table), partitions, 1, config=config)
        for future in self.admin.create_topics([topic]).values():
            future.result()
        wait_until(lambda: self.partitions(table), "the topic")

    def read(self, table):
        """All that the topic has, partition after partition."""
        reader = self.reader
        left = self.partitions(table)
        reader.list_topics(self.name(table), 30)  # or it would look for a new topic a second later
        start = kafka.OFFSET_BEGINNING
        reader.assign([kafka.TopicPartition(self.name(table), n, start) for n in range(left)])
        messages = []
        while left:
            m = reader.poll(60)
            if m.error():
                assert m.error().code() == kafka.KafkaError._PARTITION_EOF
                left -= 1
            else:
                headers = dict(m.headers() or [])
                messages.append(Message(m.partition(), m.offset(), m.key(), m.value(), headers))
        reader.unassign()
        return sorted(messages, key=lambda m: (m.partition, m.offset))

    def write(self, table, messages):
        failures = []
        self.producer.list_topics(self.name(table), 30)
        for m in messages:
            self.producer.produce(
                self.name(table),
                m.value,
                m.key,
                m.partition,
                lambda error, _: error and failures.append(error),
                headers=m.headers,
            )
        assert (self.producer.flush(60), failures) == (0, [])


@pytest.fixture
def topics():
    """Not of session scope, which would give each module that imports it a broker of its own."""
    if not BROKERS:
        BROKERS.append(Broker())
    if not BROKERS[0].running:
        BROKERS[0].start()
    return Topics(BROKERS[0])


def by_partition(messages):
    groups = defaultdict(list)
    for message in messages:
        groups[message.partition].append(message)
    return dict(groups)


def contents(database):
    """Each table's columns and rows, as text."""
    tables = database.rows(
        "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relname !~ '^bus_push_' "
        "AND relnamespace = 'public'::regnamespace"
    )
    query = (
        "SELECT md5(t::text), left(t::text, 60) FROM (SELECT to_jsonb(r) FROM {} r) t ORDER BY 1"
    )
    return {name: database.rows(query.format(name)) for (name,) in tables}


@contextmanager
def load(database, statements):
    """Runs statements(n) for n = 1, 2, ... meanwhile.

    Gives a function that waits for so many more. As many again follow, however slow the test is.
    """
    stop = threading.Event()
    rounds, limit, failures = [0], [0], []

    def work(session):
        try:
            while not stop.wait(0.005):
                if rounds[0] < limit[0]:
                    session.sql(*statements(rounds[0] + 1))
                    rounds[0] += 1
        except Exception as failure:
            failures.append(failure)

    def go_on(count):
        goal = rounds[0] + count
        limit[0] = goal + count
        wait_until(lambda: rounds[0] >= goal or failures, "the load", 120)

    thread = threading.Thread(target=work, args=[database.connect()])
    thread.start()
    try:
        yield go_on
    finally:
        stop.set()
        thread.join()
    assert not failures
