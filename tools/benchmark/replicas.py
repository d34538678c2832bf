"""PostgreSQL to PostgreSQL: a backlog against a subscription, and the copy against pg_dump."""

import shlex
from functools import partial

from lib import Cluster, Database
from lib.runner import program

from .backlog import SETTINGS, Backlog, measure_run, open_backlog
from .plan import Plan
from .processes import Cost, client_environment, measure, over_socket
from .results import Section
from .subscription import (
    SUBSCRIPTION,
    Race,
    fingerprint,
    race,
    require_same_rows,
    run_subscription,
    socket_dsn,
)
from .workloads import BULK, MEMORY, OLTP

WALCAP = "walcap run --target"
FETCH = "walcap fetch"
DUMP = "pg_dump into psql"
LEAST_SPEED_UPS = {OLTP: 3, BULK: 1.5}
MOST_MIB = 256
HUGE = next(workload for workload in MEMORY if workload.name == "huge")


def run_walcap(backlog: Backlog, target: Database) -> Cost:
    backlog.rewind_node()
    backlog.warm_up(backlog.extent)
    flags = ["--until", backlog.extent.until, "--target", socket_dsn(target)]
    return measure_run(backlog.plan, backlog.walcap, *flags)


def apply(plan: Plan) -> Section:
    section = Section()
    for workload in (OLTP, BULK, HUGE):
        if not plan.wants_workload(workload.name):
            continue
        least = LEAST_SPEED_UPS.get(workload)
        with open_backlog(plan, workload) as backlog:
            if least:
                result = race(backlog, {WALCAP: run_walcap, SUBSCRIPTION: run_subscription})
            else:
                result = race(backlog, {WALCAP: run_walcap}, runs=1)
        result.record(section, workload.name, f"Applying {workload.name}: {backlog.description}")
        figure = f"{workload.name}: {WALCAP},"
        if least:
            speed_up = result.speed_up(WALCAP)
            section.at_least(f"{figure} against a {SUBSCRIPTION}", speed_up, least, "×")
        section.at_most(f"{figure} peak memory", result.peak_mib(WALCAP), MOST_MIB, " MiB")
    return section


def run_fetch(backlog: Backlog, target: Database) -> Cost:
    command = [*backlog.plan.under, program(), "fetch", "--target", socket_dsn(target)]
    environment = backlog.walcap.environment() | over_socket(backlog.db)
    return measure(command, environment, backlog.cluster)


def run_dump(backlog: Backlog, target: Database) -> Cost:
    bindir = backlog.cluster.bindir
    dump = [str(bindir / "pg_dump"), "--no-publications"]
    restore = [str(bindir / "psql"), "-Xq", "-vON_ERROR_STOP=1", socket_dsn(target)]
    command = ["bash", "-o", "pipefail", "-c", f"{shlex.join(dump)} | {shlex.join(restore)}"]
    return measure(command, client_environment(backlog.db), backlog.cluster)


def race_copies(backlog: Backlog) -> Race:
    expected = fingerprint(backlog.db)
    result = Race({}, {})
    for _ in range(backlog.plan.runs):
        for name, contender in {FETCH: run_fetch, DUMP: run_dump}.items():
            with Cluster(settings=SETTINGS) as cluster:
                target = cluster.create_database()
                result.add(name, target, partial(contender, backlog, target))
                require_same_rows(name, target, expected)
    return result


def copy(plan: Plan) -> Section:
    section = Section()
    for workload in (OLTP, BULK):
        if not plan.wants_workload(workload.name):
            continue
        with open_backlog(plan, workload) as backlog:
            result = race_copies(backlog)
        title = f"Copying the database that {workload.name} leaves"
        result.record(section, workload.name, title, DUMP)
        figure = f"{workload.name}: {FETCH},"
        section.at_least(f"{figure} against {DUMP}", result.speed_up(FETCH, DUMP), 1, "×")
        section.at_most(f"{figure} peak memory", result.peak_mib(FETCH), MOST_MIB, " MiB")
    return section
