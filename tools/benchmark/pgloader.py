"""A copy from MariaDB to PostgreSQL with its indexes: walcap fetch against pgloader."""

from dataclasses import asdict

from lib import Cluster, Database
from lib.installs import clean_environment
from lib.mysql import MyDatabase, MyServer
from lib.runner import program

from .backlog import SETTINGS
from .plan import BenchError, Plan, say
from .processes import Cost, measure, median_cost
from .results import Section, Table, number

FETCH = "walcap fetch"
PEER = "pgloader"
ORDERS = 1_000_000
LEAST_SPEED_UP = 2
MOST_MIB = 256

SHOP = [
    "CREATE TABLE customers (id int AUTO_INCREMENT PRIMARY KEY, email varchar(60) NOT NULL,"
    " name varchar(40), joined date, UNIQUE KEY (email))",
    "CREATE TABLE orders (id bigint AUTO_INCREMENT PRIMARY KEY, customer int NOT NULL,"
    " amount decimal(12,2) DEFAULT 0, note text, placed datetime(6), KEY (placed),"
    " FOREIGN KEY (customer) REFERENCES customers (id))",
    "CREATE TABLE items (id bigint AUTO_INCREMENT PRIMARY KEY, order_id bigint NOT NULL,"
    " sku varchar(20), quantity int, KEY (sku), FOREIGN KEY (order_id) REFERENCES orders (id))",
    "INSERT INTO customers SELECT seq, CONCAT(MD5(seq), '@example.org'), CONCAT('Name ', seq),"
    " '2020-01-01' + INTERVAL seq MOD 2000 DAY FROM seq_1_to_{customers}",
    "INSERT INTO orders SELECT seq, 1 + seq * 7919 MOD {customers}, seq / 100, REPEAT(MD5(seq), 2),"
    " '2026-01-01' + INTERVAL seq SECOND FROM seq_1_to_{orders}",
    "INSERT INTO items SELECT seq, (seq + 1) DIV 2, CONCAT('sku-', seq * 31 MOD 9973), seq MOD 9"
    " FROM seq_1_to_{items}",
    "ANALYZE TABLE customers, orders, items",
]
INDEXES, FOREIGN_KEYS = 8, 2

# Each engine understands these.
SUMS = [
    "SELECT count(*), sum(id), sum(length(email) + length(name)), max(joined) FROM {}.customers",
    "SELECT count(*), sum(customer), sum(amount), sum(length(note)) FROM {}.orders",
    "SELECT count(*), sum(order_id), sum(quantity), max(sku) FROM {}.items",
]


def command_of(name: str, plan: Plan, source: MyDatabase, target: Database) -> list[object]:
    """Both over TCP, and with their defaults."""
    origin = f"mysql://root@127.0.0.1:{source.server.port}/{source.name}"
    uri = f"postgresql://postgres@127.0.0.1:{target.cluster.port}/{target.name}"
    if name == FETCH:
        return [*plan.under, program(), "fetch", "--source", origin, "--target", uri]
    return ["pgloader", "--root-dir", plan.scratch / "pgloader", origin, uri]


def check(name: str, source: MyDatabase, target: Database) -> None:
    for sums in SUMS:
        query = sums.format(source.name)
        if target.rows(query) != source.rows(query):
            raise BenchError(f"after {name}, the target differs in: {query}")
    found = target.rows(
        "SELECT (SELECT count(*) FROM pg_indexes WHERE schemaname = %s),"
        " (SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated)",
        source.name,
    )
    if found != [(INDEXES, FOREIGN_KEYS)]:
        raise BenchError(f"after {name}, the target's indexes and foreign keys number {found}")


def race(plan: Plan, source: MyDatabase) -> dict[str, list[Cost]]:
    environment = clean_environment() | {"HOME": str(plan.scratch)}
    costs: dict[str, list[Cost]] = {FETCH: [], PEER: []}
    for _ in range(plan.runs):
        for name, runs in costs.items():
            with Cluster(settings=SETTINGS) as cluster:
                target = cluster.create_database()
                runs.append(measure(command_of(name, plan, source, target), environment, None))
                check(name, source, target)
            say(f"pgloader: {name}: {runs[-1].seconds:.3f} s")
    return costs


def pgloader(plan: Plan) -> Section:
    orders = plan.scaled(ORDERS, 10)
    sizes = {"customers": orders // 10, "orders": orders, "items": 2 * orders}
    with MyServer("mariadb", {"innodb_buffer_pool_size": "1G"}) as server:
        source = server.create_database()
        source.sql(*(statement.format(**sizes) for statement in SHOP))
        costs = race(plan, source)
    medians = {name: median_cost(runs) for name, runs in costs.items()}
    rows = [
        [name, number(cost.seconds), f"{cost.cpu_seconds:.2f}", f"{cost.peak_mib:.0f}"]
        for name, cost in medians.items()
    ]
    title = (
        f"From MariaDB to PostgreSQL: {sum(sizes.values()):,} rows,"
        f" {INDEXES} indexes and {FOREIGN_KEYS} foreign keys"
    )
    section = Section([Table(title, ["Copier", "Seconds", "Own CPU, s", "Peak MiB"], rows)])
    section.samples["pgloader"] = {name: list(map(asdict, runs)) for name, runs in costs.items()}
    speed_up = medians[PEER].seconds / medians[FETCH].seconds
    section.at_least(f"pgloader: {FETCH}, against {PEER}", speed_up, LEAST_SPEED_UP, "×")
    section.at_most(f"pgloader: {FETCH}, peak memory", medians[FETCH].peak_mib, MOST_MIB, " MiB")
    return section
