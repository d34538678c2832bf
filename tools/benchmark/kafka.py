"""oltp into a Kafka broker, and from there to a target against a built-in subscription."""

import itertools
from dataclasses import asdict

from confluent_kafka import Consumer, TopicPartition

from lib import Database
from lib.kafka import Broker
from lib.runner import program

from .backlog import Backlog, measure_run, open_backlog
from .plan import BenchError, Plan, say
from .processes import Cost, client_environment, measure, median_cost
from .results import Section, Table, number
from .subscription import SUBSCRIPTION, race, run_subscription, socket_dsn
from .workloads import OLTP

CONSUMER = "walcap kafka"
FORMATS = {
    "json": ["--format", "json"],
    "debezium, without schemas": ["--format", "debezium", "-o", "schemas.enable=false"],
}
PARTITIONS = 4
MOST_MIB = 256
NUMBERS = itertools.count(1)


def produce(backlog: Backlog, broker: Broker, prefix: str, flags: list[str]) -> Cost:
    backlog.rewind_node()
    backlog.warm_up(backlog.extent)
    place = ["--target", broker.uri, "--topic-prefix", prefix, "--topic-partitions", PARTITIONS]
    until = ["--until", backlog.extent.until]
    return measure_run(backlog.plan, backlog.walcap, *until, *place, *flags)


def require_messages(broker: Broker, prefix: str, expected: int) -> None:
    reader = Consumer({"bootstrap.servers": broker.address, "group.id": "counter"})
    found = sum(
        reader.get_watermark_offsets(TopicPartition(name, partition))[1]
        for name, topic in reader.list_topics().topics.items()
        if name.startswith(f"{prefix}.")
        for partition in topic.partitions
    )
    reader.close()
    if found != expected:
        raise BenchError(f"the topics {prefix}.* have {found} messages, not {expected}")


def measure_producers(backlog: Backlog, broker: Broker, section: Section) -> None:
    costs: dict[str, list[Cost]] = {name: [] for name in FORMATS}
    for _ in range(backlog.plan.runs):
        for name, flags in FORMATS.items():
            prefix = f"run{next(NUMBERS)}"
            costs[name].append(produce(backlog, broker, prefix, flags))
            require_messages(broker, prefix, backlog.extent.changes)
            say(f"into Kafka, {name}: {costs[name][-1].seconds:.3f} s")
    rows = [
        [
            name,
            number(cost.seconds),
            number(backlog.extent.changes / cost.seconds),
            f"{cost.cpu_seconds:.2f}",
            f"{cost.peak_mib:.0f}",
        ]
        for name, cost in zip(costs, map(median_cost, costs.values()), strict=True)
    ]
    header = ["Format", "Seconds", "Rows a second", "Own CPU, s", "Peak MiB"]
    section.tables.append(Table(f"Into Kafka, oltp: {backlog.description}", header, rows))
    section.samples["into"] = {name: list(map(asdict, runs)) for name, runs in costs.items()}


def kafka(plan: Plan) -> Section:
    section = Section()
    with open_backlog(plan, OLTP) as backlog, Broker(java_options=("-Xmx1g",)) as broker:
        # Not timed, so that the broker's code is compiled before it is.
        produce(backlog, broker, "applied", FORMATS["json"])
        measure_producers(backlog, broker, section)

        def consume(backlog: Backlog, target: Database) -> Cost:
            command = [*plan.under, program(), "kafka", "--broker", broker.address, "--no-loop"]
            command += ["--topic", "^applied[.]", "--group", f"run{next(NUMBERS)}", "--until=now"]
            command += ["--target", socket_dsn(target)]
            return measure(command, client_environment(target), backlog.cluster)

        result = race(backlog, {CONSUMER: consume, SUBSCRIPTION: run_subscription})
    result.record(section, "from", f"From Kafka, oltp: {backlog.description}")
    rate = number(backlog.extent.changes / result.median(CONSUMER).seconds)
    section.tables[-1].note = f"One consumer applied {rate} rows a second."
    figure = f"oltp: one {CONSUMER},"
    section.at_least(f"{figure} against a {SUBSCRIPTION}", result.speed_up(CONSUMER), 1, "×")
    section.at_most(f"{figure} peak memory", result.peak_mib(CONSUMER), MOST_MIB, " MiB")
    return section
