"""How long a cut-over pauses the writes, and whether verify is exact under load."""

import re
import time
from statistics import median

from lib import Cluster, Database, Walcap
from lib.application import SCHEMA, Application

from .backlog import SETTINGS
from .plan import BenchError, Plan, say
from .results import Section, Table, number

RATE = 1000
CLIENTS = 8
ACCOUNTS = 200_000
VERIFY_RUNS = 20
PLANTED = "UPDATE account SET note = 'planted' WHERE id = 101"


def count_false_alarms(walcap: Walcap, target: Database, runs: int) -> int:
    """Then it plants one difference, which verify must find and repair."""
    words = ("verify", "--target", target.dsn)
    alarms = sum(walcap.call(*words, expect=None, timeout=600).status != 0 for _ in range(runs))
    target.sql(PLANTED)
    if "0 inserted, 1 updated, 0 deleted" not in walcap.call(*words, "--repair", timeout=600).text:
        raise BenchError("verify has missed the planted difference")
    return alarms


def move(plan: Plan, accounts: int, verify_runs: int) -> dict[str, float]:
    with Cluster(settings=SETTINGS) as old, Cluster(settings=SETTINGS) as new:
        source, target = old.create_database(), new.create_database()
        source.script(SCHEMA.format(accounts=accounts))
        source.sql("VACUUM (FREEZE, ANALYZE)", "CHECKPOINT")
        with Walcap(plan.scratch / "cutover", source) as walcap:
            node = walcap.start("--snapshot", "--target", target.dsn)
            node.wait_for_log("captures database")
            walcap.command("position", "--wait", timeout=600)
            with Application([source.dsn, target.dsn], RATE, CLIENTS) as application:
                started = time.monotonic()
                application.await_writes(count=RATE)
                alarms = count_false_alarms(walcap, target, verify_runs) if verify_runs else 0
                done = walcap.command("cutover", "--fallback-node", 2, timeout=600)
                application.await_writes(1)
            node.wait()
        application.require_all_in(target)
    before = [write[1] for write in application.acknowledged if write[2] == 0]
    after = [write[1] for write in application.acknowledged if write[2] == 1]
    reported = re.search(r"paused for ([\d.]+) s", done.text)
    assert reported
    return {
        "pause_s": min(after) - max(before),
        "reported_s": float(reported[1]),
        "rate": len(before) / (max(before) - started),
        "false_alarms": alarms,
    }


def cutover(plan: Plan) -> Section:
    small = plan.scaled(ACCOUNTS, least=200)
    verify_runs = plan.scaled(VERIFY_RUNS)
    samples: dict[str, list[dict[str, float]]] = {f"{small:,}": [], f"{10 * small:,}": []}
    for run in range(plan.runs):
        for accounts, runs in zip((small, 10 * small), samples.values(), strict=True):
            runs.append(move(plan, accounts, verify_runs if (run, accounts) == (0, small) else 0))
            say(f"cutover: {accounts:,} accounts: paused for {runs[-1]['pause_s']:.2f} s")
    keys = ("pause_s", "reported_s", "rate")
    medians = [[median(run[key] for run in runs) for key in keys] for runs in samples.values()]
    table = Table(
        f"Cutting over with a way back, at {RATE:,} transactions a second",
        ["Accounts", "Pause, s", "As walcap reports it, s", "Transactions/s"],
        [[name, *map(number, figures)] for name, figures in zip(samples, medians, strict=True)],
        f"{CLIENTS} clients write, half of the time to one of five rows, and try their other "
        "database 20 ms after a refusal. The pause is from the source's last acknowledgement to "
        "the target's first.",
    )
    section = Section([table], samples={"cutover": samples})
    (pause, _, rate), (larger_pause, _, larger_rate) = medians
    alarms = samples[f"{small:,}"][0]["false_alarms"]
    section.at_most("pause of writes in a cut-over", pause, 2, " s")
    # Each is a few turns of polling, so they differ by that much from run to run.
    section.at_most("the same at ten times the data, above that", larger_pause - pause, 0.1, " s")
    section.at_most(f"false alarms in {verify_runs} runs of verify under that load", alarms, 0, "")
    section.at_least("transactions a second meanwhile", min(rate, larger_rate), 0.95 * RATE, "")
    return section
