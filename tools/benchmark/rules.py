"""What --where and --mask cost: oltp to a file, against a node without rules."""

from collections.abc import Callable
from dataclasses import asdict

from . import pages
from .backlog import Backlog, open_backlog
from .drain import tabulate
from .plan import Plan, say
from .processes import Cost, median_cost
from .results import Section
from .workloads import OLTP

PLAIN = "no rules"
ON_KEY = "a filter on the key, and a hash"
ON_OTHER = "a filter on another column, and a hash"

# Each transaction has one value to hash.
MASK = ("--mask", "pgbench_accounts.filler=hash", "--mask-key", "the benchmark's own key")

# Each update of an account leaves a row in the history, which so tells how many the filter takes.
CONDITIONS = {ON_KEY: "aid > 10000", ON_OTHER: "bid >= 1"}
LEFT_OUT = "SELECT count(*) FROM pgbench_history JOIN pgbench_accounts a USING (aid) WHERE NOT a.{}"


def reader(backlog: Backlog, name: str) -> Callable[[], Cost]:
    condition = CONDITIONS.get(name)
    flags = (*MASK, "--where", f"pgbench_accounts: {condition}") if condition else ()
    left_out = backlog.db.value(LEFT_OUT.format(condition)) if condition else 0
    return pages.reader(backlog, name, *flags, left_out=left_out)


def rules(plan: Plan) -> Section:
    section = Section()
    with open_backlog(plan, OLTP) as backlog:
        readers = {name: reader(backlog, name) for name in (PLAIN, ON_KEY, ON_OTHER)}
        costs: dict[str, list[Cost]] = {name: [] for name in readers}
        for _ in range(plan.runs):
            for name, run in readers.items():
                costs[name].append(run())
                say(f"rules: {name}: {costs[name][-1].seconds:.3f} s")

    medians = {name: median_cost(runs) for name, runs in costs.items()}
    section.samples["oltp"] = {name: list(map(asdict, runs)) for name, runs in costs.items()}
    table = tabulate(backlog, costs, medians)
    for row, cost in zip(table.rows, medians.values(), strict=True):
        row[table.header.index("Speed-up")] = f"{medians[PLAIN].seconds / cost.seconds:.2f}×"
    table.note = (
        "The speed-up is over the node without rules. The rules are those of `pgbench_accounts`, "
        "and the filters pass nearly every row. That on another column reads rows from pages."
    )
    section.tables.append(table)
    share = 100 * medians[PLAIN].seconds / medians[ON_KEY].seconds
    section.at_least(f"oltp: speed with {ON_KEY}, of that with {PLAIN}", share, 67, "%")
    return section
