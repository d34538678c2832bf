"""Peak memory under the largest transactions, and time and memory under ten times the work."""

from dataclasses import asdict

from .backlog import Backlog, open_backlog
from .outputs import SameJson
from .plan import Plan, say
from .processes import Cost, median_cost
from .results import SAME_MEMORY, Section, Table, number
from .workloads import GROWTH, MEMORY

HEADER = ["Backlog", "Changes", "MiB of WAL", "Seconds", "Peak MiB"]


def drain_extents(
    section: Section, backlog: Backlog, repeats: int, *arguments: object
) -> list[Cost]:
    """Drain each extent in turn, add its row to the section's table, and return its medians."""
    name = backlog.workload.name
    checks = {
        x: SameJson(backlog.scratch / f"{x.changes}.json", x.changes) for x in backlog.extents
    }
    costs: dict[int, list[Cost]] = {extent.changes: [] for extent in checks}
    for run in range(1, repeats + 1):
        for extent, same_json in checks.items():
            cost = backlog.run_walcap(*arguments, extent=extent)
            same_json.check(f"walcap's run {run} on {name}", backlog.output)
            costs[extent.changes].append(cost)
            say(
                f"{name}: {extent.changes:,} changes: {cost.seconds:.3f} s, {cost.peak_mib:.0f} MiB"
            )

    section.samples[name] = {f"{n} changes": list(map(asdict, runs)) for n, runs in costs.items()}
    medians = list(map(median_cost, costs.values()))
    for extent, cost in zip(checks, medians, strict=True):
        label = backlog.description if extent is backlog.extents[0] else "ten times that"
        sizes = [f"{extent.changes:,}", f"{extent.wal_mib:,.0f}"]
        section.tables[0].rows.append([label, *sizes, number(cost.seconds), number(cost.peak_mib)])
    return medians


def memory(plan: Plan) -> Section:
    title = "The largest transactions, through the stream to json"
    section = Section([Table(title, HEADER, [], "One run of each.")])
    for workload in MEMORY:
        if plan.wants_workload(workload.name):
            with open_backlog(plan, workload) as backlog:
                (cost,) = drain_extents(section, backlog, 1)
            section.at_most(f"peak memory, {backlog.description}", cost.peak_mib, 256, " MiB")
    return section


def growth(plan: Plan) -> Section:
    note = "Here a loop in the server makes the writes of pgbench's transaction."
    section = Section([Table("Ten times the workload, from --wal-dir to json", HEADER, [], note)])
    for workload in GROWTH:
        if plan.wants_workload(workload.name):
            with open_backlog(plan, workload) as backlog:
                wal_dir = ["--wal-dir", backlog.cluster.wal_dir]
                once, tenfold = drain_extents(section, backlog, plan.runs, *wal_dir)
            figure = f"ten times {workload.name.removesuffix('-x10')}"
            section.at_most(f"{figure}: time", tenfold.seconds / once.seconds, 11, "×")
            section.at_most(f"{figure}: memory", tenfold.peak_mib / once.peak_mib, SAME_MEMORY, "×")
    return section
