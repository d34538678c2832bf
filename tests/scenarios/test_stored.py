"""This build goes on from all that each release stored, as tools/record-stored recorded it."""

import json
import tarfile

import pytest

from changefeeds import Webhook, count, objstore
from kafka_topics import MARKS, Message, topics
from lib import Cluster, Model, Walcap, parse_events, rows_of, stored
from lib.changefeed import encode, file_name
from lib.mysql import MyServer
from publishing import contents

__all__ = ["topics"]
FORMATS = sorted(path.name for path in stored.RECORDINGS.iterdir())
LATER = (
    "COMMIT PREPARED 'late'",
    "ALTER TABLE item RENAME name TO title",
    "UPDATE item SET title = 'later', mood = 'glad' WHERE id IN (1, 7)",
    "UPDATE sale SET id = id + 500 WHERE id < 95",
    "INSERT INTO note VALUES ('later')",
)


class Recording:
    def __init__(self, cluster, directory):
        self.database = cluster.database
        self.cluster = cluster
        self.files = directory / "files"
        self.shop = cluster.database("shop")
        self.walcap = Walcap(directory, self.shop)
        # The files and the server are at other addresses than when they were recorded.
        moved = "UPDATE bus_push_capture SET destination = regexp_replace(destination, %s, %s)"
        self.shop.rows(moved, str(stored.RECORDING_DIRECTORY), str(directory))
        self.shop.rows(moved, r"^(postgresql://[\d.]+):\d+", rf"\1:{cluster.port}")

    def drain(self, node, *flags):
        return self.walcap.call("run", "--node", node, "--until", "now", *flags)


@pytest.fixture(params=FORMATS, ids="format{}".format)
def recording(request, tmp_path):
    folder = stored.RECORDINGS / request.param
    with tarfile.open(folder / "files.tar.xz") as files:
        files.extractall(tmp_path)
    with Cluster(stored.SERVER_VERSION, archive=folder / "server.tar.xz") as cluster:
        made = Recording(cluster, tmp_path)
        with made.walcap:
            yield made


def items(db):
    return db.rows("SELECT * FROM item ORDER BY id")


def test_a_file_goes_on_with_each_change_once(recording):
    path = recording.files / "changes.json"
    before = path.read_bytes()
    recording.shop.sql(*LATER)
    recording.drain(stored.FILE_NODE, "--output", path)
    assert path.read_bytes().startswith(before)
    model = Model()
    model.replay(path.read_bytes())
    model.require_equal(Model(recording.shop))


def test_a_catalog_file_decodes_the_wal_after_it(recording):
    recording.shop.sql(*LATER)
    recording.cluster.switch_wal()
    flags = ["--catalog", recording.files / "catalog", "--wal-dir", recording.cluster.wal_dir]
    decoded = recording.walcap.call("decode", *flags).stdout
    notes = [row["line"] for _, table, row in rows_of(parse_events(decoded)) if table == "note"]
    assert notes == ["delivered", "in the backlog", "later"]
    assert decoded == recording.drain(stored.IDLE_NODE).stdout


def test_a_target_and_its_dead_letter_queue_go_on(recording):
    target = recording.database("applied")
    flags = ["--target", target.dsn, *stored.QUEUE]
    queued = recording.walcap.call("dlq", "list", *flags, "--json").events
    assert [entry["key"] for entry in queued] == [{"id": "7"}] * 2
    recording.shop.sql(*LATER)
    recording.drain(stored.APPLY_NODE, *flags)
    target.sql("ALTER TABLE item DROP CONSTRAINT no_debt")
    recording.walcap.call("dlq", "retry", *flags)
    assert contents(target) == contents(recording.shop) | {"public.refused": []}


def test_sqlite_goes_on(recording, make_target):
    target = make_target("sqlite")
    path = recording.files / "shop.db"
    target.path.symlink_to(path)
    recording.shop.sql(*LATER)
    recording.drain(stored.SQLITE_NODE, "--target", f"sqlite:{path}")
    for table in ("item", "note", "sale_low", "sale_high", "late"):
        target.assert_matches(recording.shop, table)


def test_a_killed_copy_goes_on(recording):
    target = recording.database("copying")
    recording.shop.sql(*LATER)
    recording.drain(stored.COPYING_NODE, "--target", target.dsn)
    assert contents(target) == contents(recording.shop)


def test_a_logical_slot_goes_on_with_the_layouts_that_it_had_met(recording):
    target = recording.database("logical")
    recording.shop.sql(*LATER)
    flags = [*stored.LOGICAL_NAMES, "--target", target.dsn, "--until", "now"]
    recording.walcap.call("pglogical", *flags)
    published = {k: rows for k, rows in contents(recording.shop).items() if k != "public.late"}
    assert contents(target) == published


def test_an_export_is_imported(recording):
    target = recording.cluster.create_database("imported")
    flags = ["--local-path", recording.files / "export", "--target", target.dsn]
    recording.walcap.call("fetch", "--mode", "import-only", *flags)
    assert items(target) == [(n, f"é{n}", n, "sad") for n in range(1, 501)]
    assert target.rows("SELECT * FROM note ORDER BY 1") == [("twin",), ("twin",), (None,)]
    assert target.rows("TABLE sale_low ORDER BY 1") == [(n, n) for n in range(90, 100)]


def test_a_killed_export_goes_on(recording):
    target = recording.cluster.create_database("imported")
    flags = ["--local-path", recording.files / "killed-export"]
    log = recording.walcap.call("fetch", "--mode", "export-only", *flags).log
    assert "public.item is already exported" in log
    recording.walcap.call("fetch", "--mode", "import-only", *flags, "--target", target.dsn)
    assert len(items(target)) == 500
    assert contents(target)["public.note"] == contents(recording.shop)["public.note"]


@pytest.mark.parametrize(("name", "flags"), [("staged", []), ("immediate", ["--immediate"])])
def test_a_webhook_keeps_its_keys_and_what_it_acknowledged(recording, name, flags):
    target = recording.database(name)
    hook = Webhook(recording.walcap, target.dsn, f"/{name}/public", "--disable-tls", *flags).start()
    older = {"topic": "item", "key": [2], "after": {"id": 2, "name": "older"}, "updated": "30.0"}
    assert hook.send(encode({"payload": [older]}))[0] == 401
    hook.token = (recording.files / f"{name}.token").read_text().strip()
    hook.deliver(encode({"payload": [older]}))
    hook.deliver(encode({"resolved": "50.0"}))
    hook.wait_until(lambda: len(items(target)) == 2 and not count(target))
    hook.process.stop()
    assert items(target) == [(1, "resolved"), (2, "unresolved")]


def test_changefeed_files_go_on_after_those_that_were_read(recording):
    target = recording.database("objstore")
    feed = recording.files / "feed"
    for path in feed.iterdir():
        path.unlink()
    (feed / file_name((50, 0), None, layout="flat")).write_bytes(encode({"resolved": "50.0"}))
    flags = ["--partition-format", "flat", "--node", "7", "--until", "now"]
    recording.walcap.call(*objstore(feed, target.dsn, *flags))
    assert items(target) == [(1, "resolved"), (2, "unresolved")]


def test_a_binlog_goes_on_from_its_gtid(recording):
    target = recording.database("mylogical")
    with MyServer("mariadb") as server:
        source = server.create_database()
        source.sql(*stored.MARIADB_HISTORY, "INSERT INTO tag VALUES (3, 'three')")
        flags = ["--source", source.uri, "--target", target.dsn, "--until", "now"]
        recording.walcap.call("mylogical", *flags)
        assert target.rows(f"TABLE {source.name}.tag ORDER BY 1") == source.rows(
            "SELECT * FROM tag"
        )


def restore_topics(recording, topics):
    topics.prefix = stored.TOPIC_PREFIX
    for name, partitions in json.loads((recording.files / "topics.json").read_text()).items():
        topic = name.removeprefix(topics.prefix)
        topics.create(topic, len(partitions))
        for number, messages in enumerate(partitions):
            topics.write(topic, [Message(number, 0, *message) for message in messages])


class TestKafka:
    pytestmark = [mark for mark in MARKS if mark.name != "once"]

    def test_topics_and_their_readers_go_on(self, recording, topics):
        restore_topics(recording, topics)
        recording.shop.sql(*LATER)
        recording.drain(stored.KAFKA_NODE, *topics.sink(2), "--change-destination")
        halfway, fresh = recording.database("consumed"), recording.cluster.create_database("fresh")
        for target, group in ((halfway, "shop"), (fresh, "fresh")):
            recording.walcap.call(*topics.source(target), "--group", group, "--until", "now")
            for table in ("item", "note", "sale_low", "sale_high", "late"):
                name = f"public.{table}"
                assert contents(target)[name] == contents(recording.shop)[name]
