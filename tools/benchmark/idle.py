"""The CPU that walcap uses while nothing is written."""

import time
from contextlib import ExitStack

from lib import Cluster, Process, Walcap

from .backlog import SETTINGS
from .plan import BenchError, Plan
from .processes import cpu_seconds, over_socket
from .results import Section

WINDOW = 10  # seconds, so that it holds one heartbeat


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

        before = {way: cpu_seconds(process.pid) for way, process in processes.items()}
        time.sleep(window)
        used = {way: cpu_seconds(process.pid) - before[way] for way, process in processes.items()}
        for way, process in processes.items():
            if process.stop().rows != [("insert", "item", {"id": 1})]:
                raise BenchError(f"the idle walcap {way} printed {process.rows}, not its one row")

    section = Section()
    section.samples["idle"] = {way: [{"cpu_seconds": x}] for way, x in used.items()}
    for way, seconds in used.items():
        figure = f"idle walcap {way}, share of a core over {window} s"
        section.at_most(figure, 100 * seconds / window, 0.5, "%")
    return section
