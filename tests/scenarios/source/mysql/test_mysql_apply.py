"""fetch and mylogical into SQL targets: schema changes, load and kills."""

import random
import threading
from contextlib import contextmanager, suppress
from urllib.request import urlopen

import pymysql
import pytest

from binlogs import Source, skip_flag
from engines import on
from lib import wait_until
from lib.cluster import free_port
from lib.mysql import MyDatabase, MyServer, MySession
from lib.runner import parse_events

MIGRATION = [
    "CREATE TABLE fresh (id INTEGER NOT NULL, `a``b` CHARACTER VARYING(5),"
    " CONSTRAINT k PRIMARY KEY (ID))",
    "CREATE TABLE empty_one (id bigint unsigned AUTO_INCREMENT KEY, at datetime(3), KEY (at))",
    "INSERT INTO fresh VALUES (1, 'x')",
    "ALTER TABLE t ADD n int NOT NULL, ADD COLUMN s varchar(9) DEFAULT 'it''s, \\\\' AFTER id,"
    " ADD (d decimal(6,2) DEFAULT -1.5, e enum('p', 'q') NOT NULL), ADD INDEX (n), COMMENT 'x'",
    "ALTER TABLE t ADD f bool DEFAULT TRUE, ADD b bit(3) DEFAULT b'101',"
    " ADD o date DEFAULT '2020-02-03',"
    " ADD c timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP",
    "INSERT INTO t (id, v, n) VALUES (3, 'c', 4)",
    "ALTER TABLE t RENAME COLUMN V TO w",
    "ALTER TABLE t CHANGE w `long one` varchar(300), MODIFY n bigint, DROP COLUMN F",
    "INSERT INTO t (id, `long one`, n) VALUES (4, REPEAT('d', 300), 1e12)",
    "CREATE TABLE twin LIKE fresh",
    "TRUNCATE twin",
    "RENAME TABLE fresh TO aside, twin TO fresh, aside TO twin",
    "INSERT INTO fresh VALUES (2, 'y')",
    "CREATE TABLE IF NOT EXISTS t LIKE fresh",
    "CREATE TABLE IF NOT EXISTS fresh (other int)",
    "CREATE TABLE IF NOT EXISTS late (a int NOT NULL UNIQUE)",
    "INSERT INTO late VALUES (1), (2)",
    "DELETE FROM late WHERE a = 1",
    "DELETE FROM t WHERE id = 1",
    "CREATE TABLE derived AS SELECT id, n FROM t",
    "TRUNCATE twin",
    "ALTER TABLE gone RENAME TO going",
    "/*!50000 DROP TABLE IF EXISTS going, never_was */",
]


def copied(source, target):
    source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v varchar(10))",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b')",
        "CREATE TABLE gone (id int)",
    )
    source.fetch(target)
    return ["--target", target.uri]


@on("postgresql", "mariadb", "sqlite")
def test_schema_changes_are_followed(source, target):
    words = copied(source, target)
    for number, statement in enumerate(MIGRATION):
        source.sql(statement)
        if number in (3, 6, 10):  # a new process knows no table's earlier shape
            source.drain(*words)
    source.drain(*words)
    assert target.tables() == ["derived", "empty_one", "fresh", "late", "t", "twin"]
    source.verify(target)
    source.assert_equals(target, "derived", "fresh", "twin")


@on("postgresql", "mariadb", "sqlite")
def test_older_rows_get_a_default_as_an_orm_spells_it(source, target):
    words = copied(source, target)
    columns = [
        "datetime(6) DEFAULT '2026-01-31 10:00:00.223360'",
        "datetime DEFAULT '2026-01-31 10:00:00.000000'",
        "datetime DEFAULT '2026-01-31'",
        "time(3) DEFAULT '10:00:00.5'",
        "double DEFAULT 0.1e0",
        "float DEFAULT -1e-05",
        "longtext DEFAULT ('a)')",
        "json DEFAULT (_utf8mb4'{}')",
        "int DEFAULT (-3)",
        "varbinary(9) DEFAULT X'00Ff'",
        "varbinary(9) DEFAULT 0xabc",
        "longblob DEFAULT (_binary'ab')",
    ]
    if source.kind == "mariadb":
        columns.append("uuid DEFAULT 'C47B2C71d73d4acbbba57f470f57ab27'")
    source.sql(*(f"ALTER TABLE t ADD c{n} {each} NOT NULL" for n, each in enumerate(columns)))
    assert "resynced" not in source.drain(*words).log
    source.verify(target)


def test_a_stream_has_each_rows_own_columns(source):
    source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v int)",
        "INSERT INTO t VALUES (1, 1)",
        "ALTER TABLE t CHANGE v w bigint, ADD z int DEFAULT 5 FIRST",
        "INSERT INTO t (id, w) VALUES (2, 3)",
    )
    process = source.drain()
    assert [row for _, _, row in process.rows] == [{"id": 1, "v": 1}, {"z": 5, "id": 2, "w": 3}]
    created, changed, added = (event for event in process.events if event["op"] == "schema")
    assert (created["before"], created["after"]["key"]) == (None, ["id"])
    assert [changed[side]["columns"][0]["name"] for side in ("before", "after")] == ["v", "w"]
    assert added["partial"] and added["after"]["columns"][0]["missing"] == 5


@on("postgresql")
def test_a_schema_change_that_stops_the_run_is_quoted(source, target):
    words = copied(source, target)
    table = target.name("t", source.db.name)

    def stops(statement, cause, *arguments):
        source.sql(statement)
        log = source.refusal(*words, *arguments)
        assert f'the statement "{statement}"' in log and cause in log
        return log

    source.sql("INSERT INTO t VALUES (3, 'before')")
    stops("ALTER TABLE t ADD n int", "ADD COLUMN", "--on-ddl", "stop")
    assert len(target.dump("t", source.db.name)) == 3
    target.sql(f"ALTER TABLE {table} ADD n int")
    source.drain(*words, "--on-ddl", "stop")

    source.sql("UPDATE t SET v = '1.5'", "ALTER TABLE t MODIFY v decimal(3,0)")
    log = source.refusal(*words, "--on-ddl", "stop")
    target.sql(log.rpartition("on the target:")[2])
    source.drain(*words, "--on-ddl", "stop")
    source.assert_equals(target, "t")

    source.sql("ALTER TABLE t ADD r double DEFAULT (id * 2)", "ALTER TABLE t DROP r")
    assert "leaves" in source.drain(*words, "--on-ddl", "ignore").log

    target.sql(f"CREATE VIEW own AS SELECT n FROM {table}")
    source.drain(*words, *skip_flag(stops("ALTER TABLE t DROP n", "walcap drops no view")))


class Load:
    """Writers that move money, and log each move in a table that has no key."""

    def __init__(self, source, accounts=50):
        self.source = source
        self.accounts = accounts
        self.commits = 0
        source.sql(
            "CREATE TABLE account (id int PRIMARY KEY, balance int, filler varchar(2000))",
            "CREATE TABLE moves (amount int)",
            "INSERT INTO account VALUES "
            + ", ".join(f"({n}, 0, REPEAT('x', 2000))" for n in range(accounts)),
            "ANALYZE TABLE account",
        )

    def write(self, seed, done, extra):
        db = self.source.db
        chance = random.Random(seed)
        while not done.is_set():
            # The server may be down.
            with suppress(pymysql.MySQLError), MySession(db.server.port, db.name) as session:
                while not done.wait(0.001):
                    low, high = sorted(chance.sample(range(self.accounts), 2))
                    session.sql(
                        "BEGIN",
                        f"UPDATE account SET balance = balance - 1 WHERE id = {low}",
                        f"UPDATE account SET balance = balance + 1 WHERE id = {high}",
                        "INSERT INTO moves VALUES (1)",
                        "COMMIT",
                        *extra,
                    )
                    self.commits += 1
            done.wait(0.05)

    @contextmanager
    def running(self, *extra):
        done = threading.Event()
        writers = [threading.Thread(target=self.write, args=(n, done, extra)) for n in range(2)]
        for writer in writers:
            writer.start()
        try:
            self.goes_on()
            yield
        finally:
            done.set()
            for writer in writers:
                writer.join()

    def goes_on(self, commits=20):
        goal = self.commits + commits
        wait_until(lambda: self.commits >= goal, "further commits", 120)


@on("postgresql")
def test_the_runbook_moves_a_busy_database(source, target, request):
    staging = target.server.create_database("_replicator")
    request.addfinalizer(staging.drop)
    address = f"127.0.0.1:{free_port()}"
    load = Load(source, accounts=6000)
    with load.running():
        summary = source.fetch(target, "--target-schema", "public")
        load.goes_on()
        assert target.value("SELECT sum(balance) FROM account") == 0
        process = source.walcap.spawn(
            *("mylogical", "--sourceConn", source.db.uri, "--stagingConn", staging.dsn),
            *("--stagingSchema", "_replicator.public"),
            *("--targetConn", target.uri, "--targetSchema", "public"),
            *("--metricsAddr", address),
        )
        process.wait_for_log(f"reading the binlog after {summary['cdc_cursor']}")
        load.goes_on()
    moves = source.db.value("SELECT count(*) FROM moves")
    process.wait_until(lambda: target.value("SELECT count(*) FROM moves") >= moves)
    with urlopen(f"http://{address}/metrics") as reply:
        page = reply.read().decode()
    assert 'table="moves"' in page and f'walcap_info{{node="{summary["node"]}"' in page
    process.stop()
    assert target.value("SELECT count(*) FROM moves") == moves
    source.verify(target, "--target-schema", "public")
    target.sql("UPDATE account SET balance = balance + 1 WHERE id = 7")
    assert "7" in source.verify(target, "--target-schema", "public", expect=1).text


@on("sqlite")
def test_a_copy_of_tables_without_snapshots_has_no_gap(source, target):
    load = Load(source)
    source.sql("CREATE TABLE plain (amount int) ENGINE = MyISAM")
    with load.running("INSERT INTO plain VALUES (1)"):
        source.fetch(target)
        load.goes_on()
    source.drain("--target", target.uri)
    source.assert_equals(target, "account", "moves", "plain")


@on("sqlite")
def test_a_copy_by_a_user_who_may_only_lock_tables(own_source, target):
    source = own_source()
    load = Load(source)
    source.sql(
        "CREATE USER reader@'127.0.0.1'",
        "GRANT SELECT, LOCK TABLES, REPLICATION CLIENT ON *.* TO reader@'127.0.0.1'",
    )
    with load.running():
        words = ["--source", source.db.uri_of("reader"), "--target", target.uri]
        source.walcap.call("fetch", *words, "--table-concurrency", 4)
    source.drain("--target", target.uri)
    source.assert_equals(target, "account", "moves")


@on("postgresql")
def test_an_unfinished_copy_starts_over_in_one_snapshot(source, target):
    source.sql(
        "SET sql_mode = ''",
        "CREATE TABLE large (id int, filler text)",
        "INSERT INTO large VALUES (1, REPEAT('x', 60000)), (2, REPEAT('y', 60000))",
        "CREATE TABLE small (day date)",
        "INSERT INTO small VALUES ('2020-00-00')",
        "ANALYZE TABLE large, small",
    )
    words = ["--source", source.db.uri, "--target", target.uri]
    source.walcap.call("fetch", *words, "--table-concurrency", 1, expect=1)
    assert "fetch" in source.walcap.call("mylogical", *words, "--until", "now", expect=1).log
    source.sql("UPDATE small SET day = '2020-02-02'", "INSERT INTO large VALUES (3, 'between')")
    source.fetch(target)
    source.sql("INSERT INTO large VALUES (4, 'after')")
    source.drain("--target", target.uri)
    source.assert_equals(target, "large", "small")


@on("sqlite")
def test_a_position_holds_on_a_replica(own_source, target, kind):
    source = own_source()
    with MyServer(kind, {"server_id": 2, "log_slave_updates": "ON"}) as replica:
        replica.admin.sql(
            f"CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {source.server.port},"
            " MASTER_USER = 'root', MASTER_USE_GTID = slave_pos"
            if kind == "mariadb"
            else f"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT ="
            f" {source.server.port}, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1",
            "START REPLICA",
        )
        source.sql("CREATE TABLE t (n int)", "INSERT INTO t VALUES (1)")
        source.drain("--target", target.uri)
        source.sql("INSERT INTO t VALUES (2)")
        wait_until(lambda: replica.gtid_set() == source.server.gtid_set(), "the replica")
        replica.admin.sql("STOP REPLICA")
        source.server.crash()

        promoted = Source(MyDatabase(replica, source.db.name), source.walcap)
        promoted.sql("INSERT INTO t VALUES (3)")
        promoted.drain("--target", target.uri)
        assert target.dump("t") == [(1,), (2,), (3,)]


def survive_kills(source, target, file, rounds):
    load = Load(source)
    source.fetch(target)
    source.mark()
    ways = [["--target", target.uri], ["--output", file, "--node", 1]]
    chance = random.Random(rounds)
    with load.running():
        for number in range(rounds):
            processes = [source.follow(*words) for words in ways]
            for process in processes:
                process.wait_for_log("reading the binlog")
            load.goes_on(chance.randint(20, 400))
            if number % 3 == 1:
                source.server.crash()
                source.server.start()
                for process in processes:
                    process.wait_for_log(r"(?s)reading the binlog.*reading the binlog", 120)
                load.goes_on()
            for process in processes:
                assert process.status is None, process.log
                process.kill()
            assert (
                target.value(f"SELECT sum(balance) FROM {target.name('account', source.db.name)}")
                == 0
            )

    for words in ways:
        source.drain(*words)
    source.assert_equals(target, "account", "moves")
    ops = [event["op"] for event in parse_events(file.read_bytes())]
    moves = source.db.value("SELECT count(*) FROM moves")
    assert ops == ["begin", "update", "update", "insert", "commit"] * moves


@on("postgresql")
@pytest.mark.threads
def test_kills_of_walcap_and_the_source_lose_and_repeat_nothing(own_source, target, tmp_path):
    survive_kills(own_source(), target, tmp_path / "changes", 3)


@on("postgresql", "mariadb", "sqlite")
@pytest.mark.long
def test_many_kills(own_source, target, tmp_path):
    survive_kills(own_source(max_binlog_size=500000), target, tmp_path / "changes", 30)
