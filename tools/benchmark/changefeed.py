"""A generated changefeed into PostgreSQL, from files and through the webhook."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from lib import Cluster, Database, Walcap
from lib.changefeed import COLUMNS, SCHEMA, Changefeed, Row, WebhookClient, stamp_text
from lib.cluster import free_port
from lib.runner import program

from .plan import BenchError, Plan, say
from .processes import PATIENCE, Cost, client_environment, cpu_seconds, measure, median_cost
from .results import Section, Table, number

MOST_MIB = 256
SERVER = {"fsync": "on", "shared_buffers": "512MB", "max_wal_size": "4GB"}


def run_objstore(plan: Plan, bucket: Path, flags: list[str], target: Database) -> Cost:
    command = [*plan.under, program(), "objstore", "--storage-url", bucket, "--until", "now"]
    command += ["--target", f"dbname={target.name}", *flags]
    return measure(command, client_environment(target), target.cluster)


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def run_webhook(
    plan: Plan, bodies: list[bytes], last: str, flags: list[str], target: Database
) -> Cost:
    port = free_port()
    command = ["start", "--bind-addr", f"127.0.0.1:{port}", "--tls-self-signed"]
    command += ["--disable-authentication", "--target", f"dbname={target.name}", *flags]
    position = "SELECT source_cursor FROM bus_push_position"
    with Walcap(plan.scratch / target.name) as walcap:
        process = walcap.spawn(*command, env=client_environment(target))
        process.wait_for_log("taking changefeeds at")
        client = WebhookClient(port, f"/{target.name}/public")
        start = time.perf_counter()
        for body in bodies:
            client.deliver(body)
        process.wait_until(lambda: target.value(position) == last, "the last row", PATIENCE)
        seconds = time.perf_counter() - start
        cost = Cost(seconds, cpu_seconds(process.pid), 0, peak_mib(process.pid))
        process.stop()
    return cost


def run_checked(cluster: Cluster, feed: Changefeed, run: Callable[[Database], Cost]) -> Cost:
    target = cluster.create_database()
    target.sql(*SCHEMA, "CHECKPOINT")
    cost = run(target)
    for table in COLUMNS:
        if set(target.rows(f"SELECT * FROM {table}")) != feed.rows_at(table):
            raise BenchError(f"the target's {table} differs from the changefeed's history")
    target.drop()
    return cost


def changefeed(plan: Plan) -> Section:
    size = plan.scaled(100_000, 10)
    feed = Changefeed(1, transactions=size, accounts=size, resolve_every=plan.scaled(20_000, 10))
    bucket = plan.scratch / "bucket"
    for name, content in feed.files(batch=5000):
        (bucket / name).parent.mkdir(parents=True, exist_ok=True)
        (bucket / name).write_bytes(content)
    webhook = partial(
        run_webhook, plan, list(feed.bodies(batch=1000)), stamp_text(feed.messages[-1].stamp)
    )
    contenders = {
        " ".join([name, *flags]): partial(run, flags)
        for name, run in {"objstore": partial(run_objstore, plan, bucket), "start": webhook}.items()
        for flags in ([], ["--immediate"])
    }

    costs: dict[str, list[Cost]] = {name: [] for name in plan.chosen(contenders)}
    with Cluster(settings=SERVER) as cluster:
        for _ in range(plan.runs):
            for name, runs in costs.items():
                runs.append(run_checked(cluster, feed, contenders[name]))
                say(f"changefeed, {name}: {runs[-1].seconds:.3f} s")

    section = Section()
    section.samples["changefeed"] = {name: list(map(asdict, runs)) for name, runs in costs.items()}
    count = sum(isinstance(message, Row) for message in feed.messages)
    rows = []
    for name, cost in zip(costs, map(median_cost, costs.values()), strict=True):
        figures = [number(cost.seconds), number(count / cost.seconds), f"{cost.cpu_seconds:.2f}"]
        rows.append([f"walcap {name}", *figures, f"{cost.peak_mib:.0f}"])
        section.at_most(f"changefeed: {name}, peak memory", cost.peak_mib, MOST_MIB, " MiB")
    header = ["Source", "Seconds", "Rows a second", "Own CPU, s", "Peak MiB"]
    section.tables.append(Table(f"A changefeed: {count:,} rows, repeats included", header, rows))
    return section
