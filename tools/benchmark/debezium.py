"""The oltp backlog to a file in Debezium's format: walcap against Debezium. Needs Java."""

import itertools
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from lib.debezium import VERSION, Debezium, without_clock

from . import outputs
from .backlog import PEER_SLOT, PUBLICATION, Backlog, measure_run, open_backlog
from .plan import BenchError, Plan, say
from .processes import MIB, Cost, client_environment, measure, median_cost, touch_memory
from .results import Section, Table, number
from .workloads import OLTP

FORMS = {"without schemas": "false", "with schemas": "true"}
EVENT_BYTES = {"false": 700, "true": 3200}
PEER = f"Debezium {VERSION}"
STREAMED, FROM_DIR = "walcap stream", "walcap --wal-dir"
LEAST_SPEED_UP = 15
COMPARED_LINES = 100_000

# Debezium's defaults would have it sleep between batches.
TUNING = {"poll.interval.ms": 5, "max.batch.size": 8192, "max.queue.size": 32768}
JAVA_OPTIONS = ("-XX:+UseParallelGC", "-Xmx1g")


def warm_up(backlog: Backlog, schemas: str) -> None:
    """These outputs are many times as large as the WAL."""
    backlog.warm_up(backlog.extent)
    touch_memory((backlog.extent.changes * EVENT_BYTES[schemas] // MIB + 1) * MIB)


def run_peer(backlog: Backlog, peer: Debezium, schemas: str) -> Cost:
    """Its seconds are those from its first event to its last, so without its start."""
    properties = {
        "slot.name": PEER_SLOT,
        "publication.name": PUBLICATION,
        "snapshot.mode": "no_data",
        "key.converter.schemas.enable": schemas,
        "value.converter.schemas.enable": schemas,
        **TUNING,
    }
    backlog.rewind_peer("pgoutput")
    warm_up(backlog, schemas)
    changes = backlog.extent.changes
    command = peer.command(backlog.db, backlog.output, changes, properties, *JAVA_OPTIONS)
    cost = measure(command, client_environment(backlog.db), backlog.cluster)
    return replace(cost, seconds=float(Path(f"{backlog.output}.seconds").read_text()))


def run_walcap(backlog: Backlog, arguments: list[object], schemas: str) -> Cost:
    backlog.rewind_node()
    warm_up(backlog, schemas)
    flags = ["--until", backlog.extent.until, "--output", backlog.output, "--format", "debezium"]
    flags += ["-o", f"schemas.enable={schemas}", *arguments]
    return measure_run(backlog.plan, backlog.walcap, *flags)


def first_lines(path: Path) -> bytes:
    with path.open("rb") as file:
        return without_clock(b"".join(itertools.islice(file, COMPARED_LINES)))


def alternate(backlog: Backlog, peer: Debezium, form: str) -> dict[str, list[Cost]]:
    """Every output must have all the changes, and start as Debezium's does."""
    runners = {
        PEER: partial(run_peer, backlog, peer),
        STREAMED: partial(run_walcap, backlog, []),
        FROM_DIR: partial(run_walcap, backlog, ["--wal-dir", backlog.cluster.wal_dir]),
    }
    costs: dict[str, list[Cost]] = {name: [] for name in runners}
    expected = b""
    for _, (name, run) in itertools.product(range(backlog.plan.runs), runners.items()):
        costs[name].append(run(FORMS[form]))
        say(f"{OLTP.name}: {name}, {form}: {costs[name][-1].seconds:.3f} s")
        found = outputs.count_lines(backlog.output, '^\\{"topic"')
        outputs.require_count(name, found, backlog.extent.changes)
        lines = first_lines(backlog.output)
        expected = expected or lines
        if lines != expected:
            raise BenchError(f"the output of {name}, {form}, is not that of {PEER}")
    return costs


def debezium(plan: Plan) -> Section:
    section = Section()
    rows = []
    with open_backlog(plan, OLTP) as backlog:
        peer = Debezium(backlog.scratch)
        changes = backlog.extent.changes
        for form in FORMS:
            costs = alternate(backlog, peer, form)
            section.samples[form] = {x: list(map(asdict, runs)) for x, runs in costs.items()}
            medians = {name: median_cost(runs) for name, runs in costs.items()}
            for name, cost in medians.items():
                speed_up = medians[PEER].seconds / cost.seconds
                figures = (cost.seconds, changes / cost.seconds)
                cpu = (f"{cost.cpu_seconds:.2f}", f"{cost.source_cpu_seconds:.2f}")
                row = [*map(number, figures), f"{number(speed_up)}×", *cpu, f"{cost.peak_mib:.0f}"]
                rows.append([f"{name}, {form}", *row])
                if name != PEER:
                    figure = f"{OLTP.name}: {name}, debezium {form}, against Debezium"
                    section.at_least(figure, speed_up, LEAST_SPEED_UP, "×")
    header = ["Reader", "Seconds", "Events/s", "Speed-up", "Own CPU, s", "Source's CPU, s"]
    title = f"Debezium's format to a file: {backlog.description} ({changes:,} events)"
    note = (
        "Debezium's seconds are from its first event to its last, and it never syncs its file. "
        "walcap's are those of the whole command."
    )
    section.tables.append(Table(title, [*header, "Peak MiB"], rows, note))
    return section
