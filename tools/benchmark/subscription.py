"""A target for a backlog, and the built-in subscription that others are compared with."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial

from lib import Database, wait_until

from .backlog import DATABASE, PEER_SLOT, PUBLICATION, Backlog, KeptCluster
from .plan import BenchError, say
from .processes import PATIENCE, Cost, median_cost, server_cpu_seconds, write_out
from .results import Section, Table, number

SUBSCRIPTION = "built-in subscription"
TABLES = """
    SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relname !~ '^bus_push_'"""

Contender = Callable[[Backlog, Database], Cost]
Fingerprint = dict[str, tuple[int, int]]


def socket_dsn(db: Database) -> str:
    return f"host={db.cluster.directory} port={db.cluster.port} user=postgres dbname={db.name}"


def fingerprint(db: Database) -> Fingerprint:
    """For each table, the number of rows and the sum of their hashes."""
    query = "SELECT count(*), coalesce(sum(hashtextextended(t::text, 0)), 0) FROM {} t"
    return {name: db.rows(query.format(name))[0] for (name,) in db.rows(TABLES)}


def require_same_rows(contender: str, target: Database, expected: Fingerprint) -> None:
    actual = fingerprint(target)
    if differing := sorted(x for x in expected | actual if actual.get(x) != expected.get(x)):
        raise BenchError(f"after {contender}, the target differs in {', '.join(differing)}")


@contextmanager
def fresh_target(backlog: Backlog) -> Iterator[Database]:
    """Another server, with the source's data as it was before the workload."""
    data = backlog.plan.scratch / "target"
    subprocess.run(["cp", "-a", backlog.directory / "origin", data], check=True)
    try:
        write_out(data)
        with KeptCluster(data) as cluster:
            target = cluster.database(DATABASE)
            target.sql(f"DROP PUBLICATION {PUBLICATION}")
            yield target
    finally:
        shutil.rmtree(data)


def run_subscription(backlog: Backlog, target: Database) -> Cost:
    """The clock starts once its worker is there, since the launcher may sleep first."""
    backlog.rewind_peer("pgoutput")
    backlog.warm_up(backlog.extent)
    source_before = server_cpu_seconds(backlog.cluster)
    target.rows(
        f"CREATE SUBSCRIPTION peer CONNECTION %s PUBLICATION {PUBLICATION}"
        f" WITH (copy_data = false, create_slot = false, slot_name = {PEER_SLOT})",
        socket_dsn(backlog.db),
    )
    wait_until(lambda: target.value("SELECT pid FROM pg_stat_subscription"), "the apply worker")
    start = time.perf_counter()
    # The worker notes a position after it has applied all before it.
    arrived = "SELECT received_lsn >= %s FROM pg_stat_subscription"
    while not target.value(arrived, backlog.extent.until):
        if time.perf_counter() - start > PATIENCE:
            raise BenchError(f"the subscription hangs:\n{target.cluster.log.read_text()[-2000:]}")
        time.sleep(0.02)
    seconds = time.perf_counter() - start
    target.sql("DROP SUBSCRIPTION peer")
    return Cost(seconds, 0, server_cpu_seconds(backlog.cluster) - source_before, 0)


@dataclass
class Race:
    """The runs of each contender, and the CPU seconds that each cost the target."""

    costs: dict[str, list[Cost]]
    target_cpu: dict[str, list[float]]

    def median(self, name: str) -> Cost:
        return median_cost(self.costs[name])

    def speed_up(self, name: str, peer: str = SUBSCRIPTION) -> float:
        return self.median(peer).seconds / self.median(name).seconds

    def peak_mib(self, name: str) -> float:
        return max(cost.peak_mib for cost in self.costs[name])

    def add(self, name: str, target: Database, run: Callable[[], Cost]) -> None:
        before = server_cpu_seconds(target.cluster)
        cost = run()
        self.costs.setdefault(name, []).append(cost)
        self.target_cpu.setdefault(name, []).append(server_cpu_seconds(target.cluster) - before)
        say(f"{name}: {cost.seconds:.3f} s")

    def record(self, section: Section, key: str, title: str, peer: str = SUBSCRIPTION) -> None:
        header = ["Contender", "Seconds", "Range", "Speed-up", "Own CPU, s", "Source's CPU, s"]
        header += ["Target's CPU, s", "Peak MiB"]
        rows = []
        for name, runs in self.costs.items():
            cost, seconds = self.median(name), [run.seconds for run in runs]
            target_cpu = sorted(self.target_cpu[name])[len(runs) // 2]
            rows.append(
                [
                    name,
                    number(cost.seconds),
                    f"{number(min(seconds))} to {number(max(seconds))}",
                    f"{number(self.speed_up(name, peer))}×" if peer in self.costs else "",
                    f"{cost.cpu_seconds:.2f}" if cost.peak_mib else "",
                    f"{cost.source_cpu_seconds:.2f}",
                    f"{target_cpu:.2f}",
                    f"{self.peak_mib(name):.0f}" if cost.peak_mib else "",
                ]
            )
        section.tables.append(Table(title, header, rows))
        section.samples[key] = {x: list(map(asdict, runs)) for x, runs in self.costs.items()}


def race(backlog: Backlog, contenders: Mapping[str, Contender], runs: int | None = None) -> Race:
    """They take turns to bring a fresh target up to date, which must then equal the source."""
    expected = fingerprint(backlog.db)
    result = Race({}, {})
    for _ in range(runs or backlog.plan.runs):
        for name, contender in contenders.items():
            with fresh_target(backlog) as target:
                result.add(name, target, partial(contender, backlog, target))
                require_same_rows(name, target, expected)
    return result
