"""Switchovers and failovers by a real Patroni, during restartpoints and under load."""

import itertools
import random
import re
import shlex
import subprocess
import threading
import time
from collections import Counter
from contextlib import nullcontext, suppress
from functools import partial

import psycopg2
import pytest
from test_kills import TOASTED, in_background

from lib import Model, Session, parse_events, wait_until
from patroni_cluster import PATIENCE, PatroniCluster
from replicas import postgresql_tables
from sources import last_line

SETTINGS = {
    "loop_wait": 1,
    "maximum_lag_on_failover": 2**40,
    "ignore_slots": [{"name": "walcap_1"}],
    "postgresql": {
        "use_pg_rewind": True,
        "remove_data_directory_on_rewind_failure": True,
        "parameters": {
            "wal_level": "logical",
            "wal_keep_size": "1GB",
            "fsync": "off",
            "shared_buffers": "32MB",
            "log_checkpoints": "on",
            # A restartpoint begins after half of this, and is spread over the other half.
            "max_wal_size": "24MB",
            "min_wal_size": "2MB",
            "checkpoint_timeout": "1h",
        },
    },
}
TABLES = """CREATE TABLE item(id int PRIMARY KEY, n int, body text);
    CREATE TABLE a(id serial PRIMARY KEY, x int, y int);
    CREATE TABLE b(id serial PRIMARY KEY, x int, y int)"""


def rows(chance):
    body = TOASTED if chance.random() < 0.1 else "repeat('x', 300)"
    return f"""INSERT INTO item VALUES ({chance.randrange(3000)}, 0, {body})
            ON CONFLICT (id) DO UPDATE SET n = item.n + 1;
        UPDATE item SET n = n + 1 WHERE id % 500 = {chance.randrange(500)};
        DELETE FROM item WHERE id = {chance.randrange(3000)}"""


def schema_changes(chance):
    """Some fail, for what is or is not there. The old tables' catalog rows change now and then."""
    made, column = f"made_{chance.randrange(40)}", f"c{chance.randrange(4)}"
    change = chance.choice(
        [
            "ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b",
            "ALTER TABLE a RENAME x TO z; ALTER TABLE a RENAME y TO x; ALTER TABLE a RENAME z TO y",
            "ALTER TABLE a ALTER x TYPE bigint USING x + 1",
            "TRUNCATE b",
            *[f"CREATE TABLE {made}(id int PRIMARY KEY); INSERT INTO {made} VALUES (1)"] * 2,
            *[f"ALTER TABLE {made} ADD {column} int DEFAULT 7; UPDATE {made} SET id = id + 1"] * 2,
            f"ALTER TABLE {made} DROP {column}",
            f"DROP TABLE {made}",
        ]
    )
    return f"{change}; INSERT INTO a(x, y) VALUES (1, 2); SELECT pg_sleep(0.1)"


def temporary_tables(chance):
    """Those that a lost server leaves behind are dropped by later sessions on the new one."""
    name = f"scratch_{chance.randrange(10)}"
    return f"""DROP TABLE IF EXISTS {name}; CREATE TEMP TABLE {name}(id serial PRIMARY KEY, v text);
        INSERT INTO {name}(v) VALUES ('x'); SELECT pg_sleep(0.2)"""


def application(dsn, transaction, seed, turn):
    """Runs one transaction after another, on whichever server is the primary."""

    def run(done):
        chance = random.Random(seed)
        while not done.wait(0.05):
            with suppress(psycopg2.OperationalError), Session(dsn) as session:
                while not done.wait(0.02) and not session.connection.closed:
                    with turn, suppress(psycopg2.DatabaseError):
                        session.sql(transaction(chance))

    return run


def enter_restartpoint(patroni, chance):
    """Writes WAL until the standby begins a restartpoint, and then for a random part of it."""
    leader, standby = patroni.leader.database(), patroni.standby

    def one_more_segment():
        leader.sql("SELECT txid_current()", "SELECT pg_switch_wal()")
        return standby.restartpoint_events[seen:][-1:] == ["restartpoint starting"]

    seen = len(standby.restartpoint_events)
    wait_until(one_more_segment, "a restartpoint", PATIENCE)
    for _ in range(chance.randrange(6)):
        one_more_segment()
        time.sleep(chance.random() / 4)
    # The new primary will log no image of the pages that change between these checkpoints.
    for _ in range(2):
        leader.sql("CHECKPOINT")
        time.sleep(chance.random())
    leader.session.close()


class Node:
    """Runs all along. Its only allowed stop is for commits that the failover has lost."""

    def __init__(self, walcap, dsn, *destination):
        self.walcap = walcap
        self.source = ["--source", dsn]
        self.flags = [*self.source, *destination]
        self.stops = 0
        walcap.init(*self.source)
        self.start()

    def start(self, *more):
        self.process = self.walcap.start(*self.flags, *more)

    def catch_up(self, remedy=None):
        waiting = self.walcap.spawn("position", "--wait", *self.walcap.node_flags, *self.source)
        ended = (waiting, self.process)
        wait_until(lambda: any(p.status is not None for p in ended), "the node", PATIENCE)
        if self.process.status is None:
            waiting.wait()
            return
        waiting.kill()
        assert self.process.status == 1 and remedy, self.process.log
        self.stops += 1
        remedy(self)
        self.catch_up()


def cut_the_file(node):
    stop = last_line(node.process)
    if "truncate" not in stop:
        assert "start walcap again" in stop
        stop = last_line(node.walcap.drain(*node.flags, expect=1))
    subprocess.run(shlex.split(re.search("truncate -s [^,]*", stop)[0]), check=True)
    node.start()


def copy_anew(target, node):
    assert re.search("lacks what the node delivered.*walcap reset", last_line(node.process))
    node.walcap.command("reset", *node.source)
    assert "--snapshot" in last_line(node.walcap.drain(*node.flags, expect=1))
    target.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    node.start("--snapshot")


@pytest.mark.once
@pytest.mark.since(13)
@pytest.mark.parametrize(
    "changes",
    [
        pytest.param(["switchover", "failover"], id="2"),
        pytest.param(["switchover", "failover"] * 10, id="20", marks=pytest.mark.long),
        pytest.param(["lossy failover"] * 4, id="lossy", marks=pytest.mark.long),
    ],
)
@pytest.mark.slow
@pytest.mark.before(19)  # 19 is installed without pg_basebackup and pg_rewind
def test_patroni_changes_the_primary(version, db, new_walcap, tmp_path, changes):
    chance = random.Random(len(changes))
    output = tmp_path / "changes"
    uri = f"postgresql://postgres@127.0.0.1:{db.cluster.port}/{db.name}"
    with PatroniCluster(version, SETTINGS) as patroni:
        # Patroni is told of the first node's slot, and drops the second one's when it can.
        nodes = [
            Node(new_walcap(node=1), patroni.dsn, "--output", output),
            Node(new_walcap(node=2), patroni.dsn, "--target", uri),
        ]
        remedies = [cut_the_file, partial(copy_anew, db)]
        patroni.leader.database().sql(TABLES)
        ddl = threading.Lock()
        load = {rows: nullcontext(), schema_changes: ddl, temporary_tables: nullcontext()}
        with in_background(
            *(application(patroni.dsn, each, len(changes), load[each]) for each in load)
        ):
            for change in changes:
                enter_restartpoint(patroni, chance)
                if change == "lossy failover":
                    patroni.stall_replication()
                    time.sleep(1)
                patroni.switch_over() if change == "switchover" else patroni.fail_over()
                # A copy gives up on a table that is altered several times a second.
                with ddl:
                    for node, remedy in zip(nodes, remedies, strict=True):
                        node.catch_up(remedy if change != "switchover" else None)
        for node in nodes:
            node.catch_up()
            node.process.stop()

        source = patroni.leader.database()
        model = Model()
        model.replay(output.read_bytes())
        model.require_equal(Model(source))
        assert postgresql_tables(db) == postgresql_tables(source)
        events = parse_events(output.read_bytes())
        assert len({e["timeline"] for e in events if e["op"] == "begin"}) == len(changes) + 1
        before_promotions = Counter(
            before
            for member in patroni.members
            for before, event in itertools.pairwise(member.restartpoint_events)
            if event == "redo done"
        )
        assert before_promotions["restartpoint starting"]
        assert all(node.stops >= changes.count("lossy failover") for node in nodes)
        print(f"{len(events)} events; stops: {[node.stops for node in nodes]}; {before_promotions}")
