"""What a changefeed sends of added, sharded and oddly named tables, and its largest files."""

import gzip

import pytest
from test_webhook import ITEM, MODES, OK, hook_for, item, items

from changefeeds import OPEN, body, closed_file, count, resolved, row

pytestmark = [pytest.mark.once, pytest.mark.slow]


def send(hook, *bodies):
    for each in bodies:
        assert hook.send(each) == OK


@MODES
def test_an_added_table_is_scanned_at_the_resolved_time(walcap, db, mode):
    db.sql(ITEM, 'CREATE TABLE "Or.""der" (id int PRIMARY KEY, name text)')
    hook = hook_for(walcap, db, *OPEN, *mode).start()
    send(hook, body(item(1, 1, "a")), resolved(5))
    hook.wait_until(lambda: items(db) and count(db) == count(db, "bus_push_versions") == 0)

    def added(*rows):
        return body(*rows, topic='"sh.op".public."Or.""der"')

    next_tick = item(5, 2, "changed")
    next_tick["updated"] = next_tick["updated"][:-1] + "1"
    scan = [added(item(5, key, "scanned")) for key in (1, 2, 3)]
    send(hook, *scan[:2])
    hook.process.kill()
    hook.start()
    send(hook, added(next_tick, row(6, [1], None)), *scan, resolved(6), *scan, resolved(7))
    send(hook, body(item(8, 2, "last")), resolved(8))
    hook.wait_until(lambda: len(items(db)) == 2)
    assert db.rows('SELECT * FROM "Or.""der" ORDER BY id') == [(2, "changed"), (3, "scanned")]
    hook.process.stop()


@MODES
def test_keys_that_start_with_a_shard_or_a_region(walcap, db, mode):
    tables = ("hashed", "regional", "unclear")
    db.sql(*(f"CREATE TABLE {table} (id int PRIMARY KEY, n int)" for table in tables))
    hook = hook_for(walcap, db, *OPEN, *mode).start()

    def regional(second, region, key):
        return row(second, [region, 9, key], {"id": key, "n": 0, "crdb_region": region})

    hashed = [row(1, [shard, key], {"id": key, "n": 7}) for shard, key in ((3, 3), (7, 4), (0, 5))]
    unclear = body(row(2, [7, 1], {"id": 1, "n": 7}), topic="unclear")
    left = body(row(2, ["east", 9, 1], None), topic="regional")
    send(hook, body(*hashed, row(2, [0, 5], None), topic="hashed"))
    send(hook, body(regional(1, "east", 1), regional(2, "west", 1), topic="regional"), left)
    code, text = hook.send(unclear)
    assert code == 400 and "name the table with --sharded-table" in text
    hook.process.stop()
    hook.start("--sharded-table", "unclear")
    send(hook, unclear, resolved(2), left, body(regional(3, "west", 2), topic="regional"))
    send(hook, resolved(3))
    hook.wait_until(lambda: db.value("SELECT max(id) FROM regional") == 2)
    found = [db.rows(f"SELECT * FROM {table} ORDER BY id") for table in tables]
    assert found == [[(3, 7), (4, 7)], [(1, 0), (2, 0)], [(1, 7)]]
    hook.process.stop()


def test_an_uploaded_file_ends_past_the_longest_message(walcap, db):
    db.sql(ITEM)
    hook = hook_for(walcap, db, *OPEN, "--max-message-size", "256kB").start()

    def upload(second, rows, pack=False):
        (name, content), marker = closed_file(second, *rows)
        content = gzip.compress(content, 1) if pack else content
        reply = hook.send(content, f"{hook.path}/{name}{'.gz' * pack}", "PUT")
        assert reply != OK or hook.send(marker[1], f"{hook.path}/{marker[0]}", "PUT") == OK
        return reply[0]

    name = "x" * 100_000
    assert upload(1, [item(1, key, name) for key in range(3)]) == 200
    assert upload(3, [item(3, key, name) for key in range(3, 100)], pack=True) == 200
    hook.wait_until(lambda: count(db, "item") == 100)
    assert upload(5, [item(5, 0, name * 3)]) == 400
    assert upload(5, [b" " * 100_000] * 200, pack=True) == 413
    hook.process.stop()
