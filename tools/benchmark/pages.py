"""Rows from pages: oltp at wal_level=replica and with --whole-rows, against logical decoding."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from . import peers
from .backlog import Backlog, open_backlog
from .drain import RECVLOGICAL, fastest_recvlogical, tabulate
from .outputs import SameJson
from .plan import Plan, say
from .processes import MIB, Cost, median_cost
from .results import Section
from .workloads import OLTP

AT_REPLICA = replace(OLTP, name="oltp-replica", wal_level="replica")


def reader(backlog: Backlog, name: str, *flags: str, left_out: int = 0) -> Callable[[], Cost]:
    same_json = SameJson(backlog.scratch / f"{name}.json", backlog.extent.changes - left_out)

    def run() -> Cost:
        cost = backlog.run_walcap("--wal-dir", backlog.cluster.wal_dir, *flags)
        same_json.check(name, backlog.output)
        return cost

    return run


def spilled_bytes(work_dir: Path) -> int:
    """The files have no names, so they are found among those that a process has open."""
    total = 0
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if link.readlink().is_relative_to(work_dir) and "spill-" in link.readlink().name:
                total += link.stat().st_size
    return total


def peak_disk_mib(backlog: Backlog, run: Callable[[], Cost]) -> float:
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        while wait([running], 0.005).not_done:
            peak = max(peak, spilled_bytes(backlog.walcap.work_dir))
        running.result()
    return peak / MIB


def pages(plan: Plan) -> Section:
    section = Section()
    with open_backlog(plan, OLTP) as logical, open_backlog(plan, AT_REPLICA) as replica:
        ours = {
            name: reader(backlog, name, *flags)
            for name, backlog, *flags in (
                ("walcap at replica", replica),
                ("walcap at replica, --whole-rows", replica, "--whole-rows"),
                ("walcap at logical, --whole-rows", logical, "--whole-rows"),
            )
        }
        theirs = {x: partial(peers.run_recvlogical, logical, y) for x, y in RECVLOGICAL.items()}
        costs: dict[str, list[Cost]] = {name: [] for name in ours | theirs}
        for _ in range(plan.runs):
            for name, run in (ours | theirs).items():
                costs[name].append(run())
                say(f"pages: {name}: {costs[name][-1].seconds:.3f} s")
        disk_mib = peak_disk_mib(replica, ours["walcap at replica, --whole-rows"])

    medians = {name: median_cost(runs) for name, runs in costs.items()}
    section.samples["oltp"] = {name: list(map(asdict, runs)) for name, runs in costs.items()}
    table = tabulate(replica, costs, medians)
    table.note += " The peers read the same workload from a server at `logical`."
    section.tables.append(table)
    peer = fastest_recvlogical(medians)
    assert peer
    for name in ours:
        ratio = peer / medians[name].seconds
        section.at_least(f"oltp: {name}, against the fastest pg_recvlogical", ratio, 8, "×")
    peak_mib = max(medians[name].peak_mib for name in ours)
    section.at_most("oltp from pages: peak memory", peak_mib, 256, " MiB")
    bound = round(replica.extent.wal_mib)
    section.at_most("oltp from pages: disk, bounded by the WAL's size", disk_mib, bound, " MiB")
    return section
