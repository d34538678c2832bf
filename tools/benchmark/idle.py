"""The CPU that walcap uses while nothing is written."""

import time
from contextlib import ExitStack
from statistics import median

from lib import Cluster, Process, Walcap

from .backlog import SETTINGS
from .plan import BenchError, Plan, say
from .processes import cpu_seconds, over_socket
from .results import Section

WINDOW = 10  # seconds, so that each holds one heartbeat


def idle(plan: Plan) -> Section:
    """Both ways of reading are watched at once, each with a server of its own."""
    window = plan.scaled(WINDOW)
    with ExitStack() as stack:
        processes: dict[str, Process] = {}
        for way in ("stream", "--wal-dir"):
            cluster = stack.enter_context(Cluster(settings=SETTINGS))
            db = cluster.create_database()
            db.sql("CREATE TABLE item (id int PRIMARY KEY)")
            walcap = stack.enter_context(Walcap(plan.scratch / f"idle-{len(processes)}", db))
            walcap.init()
            flags = [way, cluster.wal_dir] if way == "--wal-dir" else []
            processes[way] = walcap.start(*flags, env=over_socket(db))
            db.sql("INSERT INTO item VALUES (1)")
            processes[way].wait_for_rows(1)

        percent: dict[str, list[float]] = {way: [] for way in processes}
        for _ in range(plan.runs):
            before = {way: cpu_seconds(process.pid) for way, process in processes.items()}
            time.sleep(window)
            for way, process in processes.items():
                percent[way].append(100 * (cpu_seconds(process.pid) - before[way]) / window)
                say(f"idle: walcap {way}: {percent[way][-1]:.3f}%")
        for way, process in processes.items():
            if process.stop().rows != [("insert", "item", {"id": 1})]:
                raise BenchError(f"the idle walcap {way} printed {process.rows}, not its one row")

    section = Section()
    section.samples["idle"] = {way: [{"percent": x} for x in runs] for way, runs in percent.items()}
    for way, runs in percent.items():
        section.at_most(f"idle walcap {way}, share of a core", median(runs), 0.5, "%")
    return section
