"""A backlog of MariaDB's binlog to a file: walcap mylogical against mariadb-binlog --verbose."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from lib.installs import clean_environment
from lib.mysql import MyDatabase, MyServer
from lib.runner import program

from .plan import BenchError, Plan, say
from .processes import Cost, measure, median_cost, touch_memory
from .results import Section, Table, number

MYLOGICAL = "walcap mylogical"
PEER = "mariadb-binlog --verbose"
CHANGES = 1_000_000
TRANSACTION_ROWS = 1000
LEAST_SPEED_UP = 2
MOST_MIB = 256
OUTPUT_BYTES_A_CHANGE = 600


def write_backlog(db: MyDatabase, rows: int) -> dict[str, int]:
    """Inserts the rows, updates 80% and deletes 20%. Gives the count of each operation."""
    counts = {"insert": rows, "update": rows * 4 // 5, "delete": rows // 5}
    for first in range(1, rows + 1, TRANSACTION_ROWS):
        last = min(first + TRANSACTION_ROWS - 1, rows)
        db.sql(
            "INSERT INTO orders SELECT seq, seq % 9973, seq / 100, MD5(seq),"
            f" '2026-01-01' + INTERVAL seq SECOND FROM seq_{first}_to_{last}"
        )
    changes = {"update": "UPDATE orders SET amount = amount + 1", "delete": "DELETE FROM orders"}
    for op, change in changes.items():
        for first in range(1, counts[op] + 1, TRANSACTION_ROWS):
            last = min(first + TRANSACTION_ROWS - 1, counts[op])
            db.sql(f"{change} WHERE id BETWEEN {first} AND {last}")
    return counts


def count_changes(name: str, output: Path) -> Counter[str]:
    with output.open("rb") as lines:
        if name == MYLOGICAL:
            return Counter(json.loads(line)["op"] for line in lines)
        return Counter(x[4:10].decode().lower() for x in lines if x.startswith(b"### "))


def race(plan: Plan, db: MyDatabase) -> tuple[int, dict[str, list[Cost]]]:
    db.sql(
        "CREATE TABLE orders (id bigint PRIMARY KEY, customer int, amount decimal(12,2),"
        " note varchar(100), placed datetime(6))",
        "FLUSH BINARY LOGS",
    )
    start = db.server.gtid_set()
    counts = write_backlog(db, plan.scaled(CHANGES // 2, 5))
    total = sum(counts.values())
    end, file = db.server.gtid_set(), db.server.binlogs()[-1]
    db.sql("FLUSH BINARY LOGS")

    output = plan.scratch / "binlog-output"
    source = f"mysql://root@unix({db.server.directory / 'socket'})/{db.name}"
    walcap = [*plan.under, program(), "mylogical", "--source", source, "--no-loop"]
    walcap += ["--default-gtid-set", start, "--until", end, "--output", output]
    peer = ["mariadb-binlog", "--no-defaults", "--verbose", f"--result-file={output}", file]
    environment = clean_environment() | {"HOME": str(plan.scratch)}
    costs: dict[str, list[Cost]] = {MYLOGICAL: [], PEER: []}
    for run in range(plan.runs):
        for name, runs in costs.items():
            touch_memory(total * OUTPUT_BYTES_A_CHANGE // 4096 * 4096 + 4096)
            command = [*walcap, "--node", run] if name == MYLOGICAL else peer
            runs.append(measure(command, environment, None))
            found = count_changes(name, output)
            output.unlink()
            if any(found[op] != count for op, count in counts.items()):
                raise BenchError(f"{name} printed {dict(found)}, not {counts}")
            say(f"binlog: {name}: {runs[-1].seconds:.3f} s")
    return total, costs


def binlog(plan: Plan) -> Section:
    with MyServer("mariadb", {"innodb_buffer_pool_size": "256M"}) as server:
        total, costs = race(plan, server.create_database())
    medians = {name: median_cost(runs) for name, runs in costs.items()}
    rows = [
        [name, number(cost.seconds), f"{cost.cpu_seconds:.2f}", f"{cost.peak_mib:.0f}"]
        for name, cost in medians.items()
    ]
    title = f"MariaDB's binlog to a file: {total:,} row changes"
    section = Section([Table(title, ["Reader", "Seconds", "Own CPU, s", "Peak MiB"], rows)])
    section.samples["binlog"] = {name: list(map(asdict, runs)) for name, runs in costs.items()}
    speed_up = medians[PEER].seconds / medians[MYLOGICAL].seconds
    section.at_least(f"binlog: {MYLOGICAL}, against {PEER}", speed_up, LEAST_SPEED_UP, "×")
    section.at_most(
        f"binlog: {MYLOGICAL}, peak memory", medians[MYLOGICAL].peak_mib, MOST_MIB, " MiB"
    )
    return section
