"""kill -9 at random moments, under load with DDL and long transactions."""

import itertools
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from twins import Twins

TOASTED = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i)"


def holding(mode, *statements):
    """The server itself can lose a catalog's uncommitted rows in a VACUUM FULL of that catalog."""
    return [f"SELECT pg_advisory_lock{mode}(1)", *statements, "SELECT pg_advisory_unlock_all()"]


def short_transactions(chance):
    yield ["CREATE TABLE item(id int PRIMARY KEY, n int, body text)"]
    for number in itertools.count():
        body = TOASTED if chance.random() < 0.1 else "repeat('x', 300)"
        yield [
            f"INSERT INTO item VALUES ({number}, 0, {body})",
            f"UPDATE item SET n = n + 1 WHERE id % 9 = {chance.randrange(9)}",
            f"DELETE FROM item WHERE id < {number - 60}",
        ]


def long_transactions(chance):
    """Each outlives several runs, and changes its table's shape on the way."""
    for number in itertools.count():
        table = f"long_{chance.randrange(10**12)}"
        statements = ["BEGIN", f"CREATE TABLE {table}(id int, pad text)"]
        statements += [f"ALTER TABLE {table} REPLICA IDENTITY FULL"]
        for step in range(chance.randrange(2, 12)):
            rows = f"SELECT i, repeat('y', 200) FROM generate_series(1, {chance.randrange(400)}) i"
            statements += [
                "SAVEPOINT s",
                f"INSERT INTO {table} {rows}",
                f"ALTER TABLE {table} ADD c{step} int DEFAULT {number}",
                chance.choice(["RELEASE s", "RELEASE s", "ROLLBACK TO s"]),
                f"SELECT pg_sleep({chance.random() / 4})",
            ]
        prepare = [f"PREPARE TRANSACTION '{table}'", "SELECT pg_sleep(0.3)"]
        statements += chance.choice(
            [
                ["COMMIT"],
                ["COMMIT"],
                ["ROLLBACK"],
                [*prepare, f"COMMIT PREPARED '{table}'"],
                [*prepare, f"ROLLBACK PREPARED '{table}'"],
            ]
        )
        yield holding("_shared", *statements, f"DROP TABLE IF EXISTS {table}")


def schema_changes(chance):
    """Swaps go wrong silently if a restart applies them twice, or not at all."""
    yield [
        "CREATE TYPE mood AS ENUM ('up', 'down')",
        "CREATE TABLE a(id int PRIMARY KEY, x int, y int, m mood)",
        "CREATE TABLE b(LIKE a INCLUDING ALL)",
    ]
    changes = [
        "ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b",
        "ALTER TABLE a RENAME x TO z; ALTER TABLE a RENAME y TO x; ALTER TABLE a RENAME z TO y",
        "ALTER TABLE a ALTER x TYPE bigint USING x + 1",
        "ALTER TABLE a ALTER y TYPE numeric USING y + 1",
        "DROP TABLE a; CREATE TABLE a(id int PRIMARY KEY, m mood, y int, x int)",
        "ALTER TABLE a DROP y; ALTER TABLE a ADD y int DEFAULT 7",
        "ALTER TABLE a REPLICA IDENTITY FULL",
        "BEGIN; TRUNCATE a; ALTER TABLE b DROP x; ROLLBACK",
        "TRUNCATE b",
        "VACUUM FULL a",
    ]
    for number in itertools.count():
        yield holding(
            "_shared",
            *chance.choice(changes).split("; "),
            f"INSERT INTO a(id, x, y, m) VALUES ({number}, 1, 2, 'up')",
            "UPDATE b SET m = 'down' WHERE m = 'up'",
        )


def maintenance(chance):
    """Moves the catalogs' rows, and removes the WAL that the slots let go of."""
    yield ["SELECT pg_sleep(1)"]
    for number in itertools.count():
        catalog = chance.choice(["pg_class", "pg_attribute", "pg_type", "pg_index"])
        yield ["SELECT pg_sleep(0.7)", "CHECKPOINT", f"VACUUM {catalog}"]
        if number % 5 == 0:
            yield holding("", f"VACUUM FULL {catalog}")


@contextmanager
def in_background(*tasks):
    """Each task runs until the event that it is given is set. Its failure is the test's."""
    done = threading.Event()
    with ThreadPoolExecutor(len(tasks)) as pool:
        futures = [pool.submit(task, done) for task in tasks]
        try:
            yield
        finally:
            done.set()
            for future in futures:
                future.result()


def client(db, script, seed):
    def run(done):
        with db.connect() as session:
            for statements in script(random.Random(seed)):
                session.sql(*statements)
                if done.wait(0.02):
                    return

    return run


class Follower:
    """Reads a file as it grows, and remembers only its offset."""

    def __init__(self, path):
        self.path = path
        self.seen = bytearray()

    def read(self):
        with self.path.open("rb") as file:
            assert file.seek(0, 2) >= len(self.seen), "the file shrank"
            file.seek(len(self.seen))
            self.seen += file.read()

    def follow(self, done):
        while not done.wait(0.005):
            self.read()


def run_and_kill(twins, chance):
    """Returns how far the run had got."""
    flags = ["--output", twins.path, "--jobs", chance.choice([1, 2, 4])]
    flags += chance.choice([[], ["--wal-dir", twins.cluster.wal_dir]])
    flags += chance.choice([[], ["--memory-limit", "16kB"]])
    # A short heartbeat makes saves frequent, and so kills in the middle of one.
    flags += chance.choices([["--heartbeat", "10ms"], []], [9, 1])[0]
    size, generation = twins.path.stat().st_size, twins.saved("generation")
    milestones = {
        "started": lambda: True,
        "wrote": lambda: twins.path.stat().st_size > size,
        "saved": lambda: twins.saved("generation") > generation,
    }
    process = twins.walcap.start(*flags)
    process.wait_until(milestones[chance.choice(list(milestones))], "its milestone")
    time.sleep(chance.random() ** 2 / 8)
    process.stop(signal.SIGKILL, expect=-signal.SIGKILL)
    assert "warning" not in process.log
    twins.check_order_of_durability(twins.path.stat().st_size)
    return [name for name, reached in milestones.items() if reached()][-1]


@pytest.mark.short
@pytest.mark.threads
@pytest.mark.parametrize("kills", [30, pytest.param(1000, marks=pytest.mark.long)])
def test_file_is_that_of_an_undisturbed_run(version, new_cluster, new_walcap, tmp_path, kills):
    twins = Twins(version, new_cluster, new_walcap, tmp_path)
    follower = Follower(twins.path)
    scripts = [short_transactions, long_transactions, long_transactions, schema_changes]
    clients = [client(twins.db, each, seed) for seed, each in enumerate([*scripts, maintenance])]
    undisturbed = twins.undisturbed.start("--output", twins.expected)
    chance = random.Random(kills)
    with in_background(follower.follow):
        with in_background(*clients):
            stages = Counter(run_and_kill(twins, chance) for _ in range(kills))
        undisturbed.stop()
        twins.check_equal()
    follower.read()
    seen_once = follower.seen == twins.path.read_bytes()
    assert seen_once
    lines = follower.seen.count(b"\n")
    print(f"{dict(stages)}; {lines} lines, {len(follower.seen)} bytes")
