"""Large and busy catalogs: start-up with many tables, and a churn of temporary ones."""

from dataclasses import asdict
from statistics import median

from lib import Cluster, Database, Process, Walcap, format_lsn

from .backlog import SETTINGS, measure_run
from .outputs import count_json, require_count
from .plan import Plan, say
from .processes import Cost, median_cost, over_socket, resident_mib
from .results import SAME_MEMORY, Section, Table, number
from .workloads import transactions

TABLES = 10_000
COLUMNS = "id bigint PRIMARY KEY, name text, price numeric(12,2), created timestamptz, active bool"
CHURN_ROUNDS = 10
CHURN_TABLES = 1000  # in each round


def stored_kib(state: Database) -> float:
    size = "sum(length(catalog_key) + length(catalog_value))"
    return int(state.value(f"SELECT {size} FROM bus_push_catalog")) / 1024


def tables(plan: Plan) -> Section:
    count = plan.scaled(TABLES)
    costs: dict[str, list[Cost]] = {"first start": [], "restart": []}
    with Cluster(settings=SETTINGS) as cluster:
        say(f"tables: creating {count:,}")
        db = cluster.create_database()
        db.sql("CREATE SEQUENCE number")
        create = f"EXECUTE format('CREATE TABLE t%s ({COLUMNS})', nextval('number'))"
        transactions(db, count, create)
        db.sql("VACUUM ANALYZE pg_class, pg_attribute, pg_type, pg_index, pg_constraint")
        db.sql("CHECKPOINT")
        walcap = Walcap(plan.scratch / "tables", db)
        for run in range(plan.runs):
            output = walcap.directory / f"{run}.json"
            for name, runs in costs.items():
                runs.append(measure_run(plan, walcap, "--until", "now", "--output", output))
                say(f"tables: {name}: {runs[-1].seconds:.3f} s")
                db.sql(f"INSERT INTO t{count} SELECT nextval('number')")
            require_count("the restart with many tables", count_json(output), 1)
            stored = stored_kib(db)
            walcap.command("drop")

    medians = {name: median_cost(runs) for name, runs in costs.items()}
    table = Table(
        f"Start-up with {count:,} tables",
        ["Start", "Seconds", "Peak MiB"],
        [[name, number(cost.seconds), number(cost.peak_mib)] for name, cost in medians.items()],
        f"The whole of `walcap run --until now`. The stored catalog has {stored:,.0f} KiB.",
    )
    section = Section([table])
    section.samples["tables"] = {name: list(map(asdict, runs)) for name, runs in costs.items()}
    for name, cost in medians.items():
        section.at_most(f"{count:,} tables: {name}", cost.seconds, 5, " s")
    return section


def churn_round(db: Database, process: Process, count: int, rounds_so_far: int) -> dict[str, float]:
    """Half of the tables go at commit, and half when their session ends."""
    create = f"""
        EXECUTE format('CREATE TEMP TABLE t%1$s ({COLUMNS}) ON COMMIT %2$s;
            INSERT INTO t%1$s VALUES (1)', i, (ARRAY['DROP', 'PRESERVE ROWS'])[i % 2 + 1])"""
    transactions(db, count, create)
    temporary = "SELECT FROM pg_class WHERE relpersistence = 't'"
    process.wait_until(lambda: not db.rows(temporary), "the temporary tables to go")
    db.sql("VACUUM")  # as autovacuum would
    end = format_lsn(db.cluster.lsn())
    db.rows("INSERT INTO item VALUES (%s)", rounds_so_far)
    process.wait_for_rows(rounds_so_far + 1)
    saved = "SELECT restart_lsn >= %s FROM bus_push_capture"
    process.wait_until(lambda: db.value(saved, end), "the progress to be saved")
    return {"resident_mib": resident_mib(process.pid), "stored_kib": stored_kib(db)}


def churn(plan: Plan) -> Section:
    """One node lives through all rounds, so there are no runs to repeat."""
    count = plan.scaled(CHURN_TABLES, least=4)
    rounds: list[dict[str, float]] = []
    with Cluster(settings=SETTINGS) as cluster:
        db = cluster.create_database()
        db.sql("CREATE TABLE item (id int PRIMARY KEY)")
        with Walcap(plan.scratch / "churn", db) as walcap:
            walcap.init()
            process = walcap.start(env=over_socket(db))
            while len(rounds) < CHURN_ROUNDS:
                rounds.append(churn_round(db, process, count, len(rounds)))
                say(f"churn: {len(rounds) * count:,} tables: {rounds[-1]['resident_mib']:.1f} MiB")
            require_count("walcap under churn", len(process.stop().rows), CHURN_ROUNDS)

    shown = (1, 2, CHURN_ROUNDS // 2, CHURN_ROUNDS)
    table = Table(
        "A churn of temporary tables",
        ["Tables so far", "Resident MiB", "Stored catalog, KiB"],
        [[f"{n * count:,}", *map(number, rounds[n - 1].values())] for n in shown],
        "The targets compare the last three rounds' median with that of the first three.",
    )
    section = Section([table], samples={"churn": {"rounds": rounds}})
    for key, what in (("resident_mib", "memory"), ("stored_kib", "stored state")):
        early, late = (median(x[key] for x in part) for part in (rounds[:3], rounds[-3:]))
        figure = f"{CHURN_ROUNDS * count:,} temporary tables: {what}"
        section.at_most(figure, late / early, SAME_MEMORY, "×")
    return section
