"""Each stop of a changefeed, followed by what it tells the user to do."""

import pytest
from test_webhook import ITEM, OK, hook_for, item, items

from changefeeds import OPEN, at, body, closed_file, objstore, resolved, row, write_files
from lib.changefeed import file_name, stamp_text

pytestmark = pytest.mark.once


@pytest.fixture
def bucket(tmp_path):
    (tmp_path / "bucket").mkdir()
    return tmp_path / "bucket"


@pytest.fixture
def drain(walcap, bucket, db):
    def run(*flags, target=db, files=bucket, expect=0):
        command = objstore(files, target.dsn, "--until", "now", *flags)
        return walcap.call(*command, expect=expect).log

    return run


def test_a_target_that_does_not_fit_is_altered_until_it_does(drain, bucket, db):
    write_files(bucket, closed_file(1, row(1, ["x", 1], {"id": 1, "zone": "x", "data": "a\0b"})))
    rekey = "ALTER TABLE item DROP CONSTRAINT item_pkey, ADD PRIMARY KEY (zone, id)"
    for remedy, statement in [
        ("no table public.item; create it", "CREATE TABLE item (id int, zone text)"),
        ("no primary key; give it the source's", "ALTER TABLE item ADD PRIMARY KEY (id)"),
        ("so add it there", "ALTER TABLE item ADD data text"),
        (
            "make the target's column a binary one",
            "ALTER TABLE item ALTER data TYPE bytea USING ''",
        ),
        ("the source's columns, in the same order", rekey),
    ]:
        assert remedy in drain(expect=1)
        db.sql(statement)
    drain()
    assert db.rows("SELECT id, zone, encode(data, 'hex') FROM item") == [(1, "x", "610062")]


@pytest.mark.parametrize("first, second", [((), ("--immediate",)), (("--immediate",), ())])
def test_the_mode_changes_once_all_is_resolved(drain, bucket, db, first, second):
    db.sql(ITEM)
    write_files(bucket, closed_file(1, item(1, 1, "a"), item(4, 2, "unresolved")))
    drain(*first)
    assert "run it that way until" in drain(*second, expect=1)
    write_files(bucket, [(file_name(at(5), None), resolved(5))])
    drain(*first)
    write_files(bucket, closed_file(6, item(6, 3, "c")))
    drain(*second)
    assert items(db) == [(1, "a"), (2, "unresolved"), (3, "c")]


def test_staging_and_targets_that_do_not_belong_together(drain, bucket, cluster, db):
    staging = ("--staging-conn", cluster.create_database().dsn)
    db.sql(ITEM)
    write_files(bucket, closed_file(1, item(1, 1, "a"), item(3, 2, "staged")))
    drain(*staging)
    write_files(bucket, closed_file(3, item(3, 3, "c")))
    assert "give the --staging-conn and --staging-schema that it ran with" in drain(expect=1)
    drain(*staging)
    whole = [(1, "a"), (2, "staged"), (3, "c")]
    assert items(db) == whole

    for own in (("--node", 2), ("--staging-schema", "own")):
        other = cluster.create_database()
        other.sql(ITEM)
        assert "a --node or a --staging-schema of its own" in drain(
            *staging, target=other, expect=1
        )
        drain(*staging, *own, target=other)
        assert items(other) == whole

    db.sql("CREATE TABLE backup AS TABLE bus_push_position", "DELETE FROM bus_push_position")
    assert "restore it, or send the changefeed again" in drain(*staging, expect=1)
    db.sql("TRUNCATE bus_push_position", "INSERT INTO bus_push_position TABLE backup")
    drain(*staging)
    db.sql("TRUNCATE item, bus_push_position")
    assert "again to another --node" in drain(*staging, expect=1)
    drain(*staging, "--node", 3)
    assert items(db) == whole

    db.sql("UPDATE bus_push_position SET source_cursor = '0-1-57'")
    assert "give this source a --node of its own" in drain(*staging, "--node", 3, expect=1)
    db.sql("TRUNCATE item")
    drain(*staging, "--node", 4)
    assert items(db) == whole


def test_a_second_changefeed_gets_a_node_or_loses_its_early_rows(walcap, db):
    db.sql(ITEM, "CREATE TABLE other (id int PRIMARY KEY)")
    hook = hook_for(walcap, db, *OPEN).start()
    assert hook.send(body(item(5, 1, "first"))) == hook.send(resolved(5)) == OK
    second = body(row(1, [1], {"id": 1}), row(7, [7], {"id": 7}), topic="other")
    assert "leave out such rows with --min-timestamp" in hook.send(second)[1]
    assert "give a second changefeed a --node of its own" in hook.send(resolved(2))[1]
    for flags, rows in [(("--min-timestamp", stamp_text(at(6))), [7]), (("--node", 2), [1, 7])]:
        hook.process.stop()
        hook.start(*flags)
        assert hook.send(second) == hook.send(resolved(2)) == hook.send(resolved(8)) == OK
        hook.wait_until(
            lambda rows=rows: db.value("SELECT array_agg(id ORDER BY id) FROM other") == rows
        )
    hook.process.stop()


def test_a_changefeed_is_made_again_with_the_options_that_are_named(walcap, db):
    db.sql(ITEM, "CREATE SCHEMA shop", "CREATE TABLE shop.item (id int PRIMARY KEY, name text)")
    hook = hook_for(walcap, db, *OPEN).start()
    query = f"/{db.name}/shop/item"
    gone = {"id": 1, "name": "a"}
    assert hook.send(body(item(1, 1, "a"), item(1, 2, "b")), query) == OK
    for path, refused, remedy, mended in [
        (hook.path, {"id": 1, "__crdb__": {}}, "WITH envelope = 'wrapped'", item(1, 1, "a")),
        (hook.path, {"after": {"id": 2}}, "WITH updated, resolved", item(1, 2, "b")),
        (hook.path, row(2, None, None), "WITH key_in_value", row(2, [1], None)),
        (query, row(2, [1], None), "WITH diff", row(2, [1], None, before=gone)),
    ]:
        code, text = hook.send(body(refused), path)
        assert (code, remedy in text) == (400, True), text
        assert hook.send(body(mended), path) == OK
    assert hook.send(resolved(2)) == hook.send(resolved(2), query) == OK
    hook.wait_until(lambda: items(db) == db.rows("TABLE shop.item") == [(2, "b")])
    hook.process.stop()


def test_tables_of_one_name_go_by_a_changefeed_each(walcap, db):
    db.sql(ITEM, "CREATE SCHEMA shop", "CREATE TABLE shop.item (id int PRIMARY KEY, name text)")
    hook = hook_for(walcap, db, *OPEN).start()
    rows = {name: item(1, 1, name) | {"topic": f"db.{name}.item"} for name in ("public", "shop")}
    assert "give each schema a changefeed of its own" in hook.send(body(*rows.values()))[1]
    for name, each in rows.items():
        path = f"/{db.name}/{name}"
        assert hook.send(body(each), path) == hook.send(resolved(1), path) == OK
    hook.wait_until(lambda: items(db) + db.rows("TABLE shop.item") == [(1, "public"), (1, "shop")])
    hook.process.stop()


def test_files_of_another_format_or_place(drain, bucket, db):
    db.sql(ITEM)
    (name, content), marker = closed_file(1, item(1, 1, "a"))
    write_files(bucket, [(name.replace(".ndjson", ".csv"), b"1,a\n"), marker])
    assert "WITH format = 'json'" in drain(expect=1)
    files = bucket.with_name("json")
    assert "check --storage-url" in drain(files=files, expect=1)
    write_files(files, [(name, content), marker])
    drain(files=files)
    assert items(db) == [(1, "a")]
