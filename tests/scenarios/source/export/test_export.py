"""fetch by way of files."""

import gzip
import json

import pytest

from publishing import FETCH_NAMES, contents, drain

FILES = ["--local-path", "files"]


@pytest.fixture
def target(cluster):
    return cluster.create_database()


@pytest.fixture
def files(walcap, db):
    db.sql(
        "CREATE TYPE mood AS ENUM ('glad')",
        "CREATE TABLE item(id int PRIMARY KEY, body text, mood mood)",
        r"INSERT INTO item SELECT g, nullif(E'é\t\n\\' || g % 9, E'é\t\n\\0'), 'glad'"
        " FROM generate_series(1, 3000) g",
        "INSERT INTO item VALUES (0, repeat('long', 200000))",
        'CREATE SCHEMA ".."; CREATE TABLE ".."."a/b c"(n int); INSERT INTO ".."."a/b c" VALUES (1)',
        "CREATE TABLE empty(id int PRIMARY KEY)",
    )
    return walcap.directory / "files"


def export(walcap, *flags, **options):
    return walcap.call("fetch", *FILES, "--mode", "export-only", *flags, **options)


def load(walcap, target, *flags, **options):
    nowhere = {"PGHOST": str(walcap.directory)}
    flags = ["--mode", "import-only", "--target", target.dsn, *flags]
    return walcap.call("fetch", *FILES, *flags, env=nowhere, **options)


@pytest.mark.short
@pytest.mark.threads
def test_export_needs_no_target_and_import_no_source(walcap, db, target, files):
    export(walcap, "--part-size", "8kB")
    tables = json.loads((files / "export.json").read_text())["tables"]
    (item,) = (table for table in tables if table["table"] == "item")
    texts = [gzip.decompress((files / part["file"]).read_bytes()) for part in item["parts"]]
    assert [text.count(b"\n") for text in texts] == [part["rows"] for part in item["parts"]]
    assert len(texts) > 5
    assert "1\té\\t\\n\\\\1\tglad\n".encode() in b"".join(texts)

    load(walcap, target, "--schema-filter", "^public$", "--table-filter", "^(item|a/b c)$")
    assert list(contents(target)) == ["public.item"]
    load(walcap, target)
    assert contents(target) == contents(db)


def test_a_fetch_that_ended_well_is_not_resumed(walcap, db, cluster, files):
    walcap.call("fetch", *FILES, "--target", cluster.create_database().dsn, "--part-size", "8kB")
    db.sql("DELETE FROM item WHERE id <> 7")
    target = cluster.create_database()
    walcap.call("fetch", *FILES, "--target", target.dsn)
    assert contents(target) == contents(db)
    assert len(list(files.glob("public.item/*.gz"))) == 1


@pytest.mark.once
def test_killed_export_keeps_its_finished_tables(walcap, db, target, files):
    with db.connect() as blocker:
        blocker.sql("BEGIN", "LOCK empty")
        process = walcap.spawn("fetch", *FILES, "--mode", "export-only")
        process.wait_for_log("exported public.item")
        process.kill()
    assert "has no finished export" in load(walcap, target, expect=1).log
    kept = {path: path.stat().st_ino for path in files.glob("public.item/*")}
    assert files / "public.item/table.json" in kept

    assert "public.item is already exported" in export(walcap).log
    assert {path: path.stat().st_ino for path in files.glob("public.item/*")} == kept
    load(walcap, target)
    assert contents(target) == contents(db)


@pytest.mark.since(10)
def test_the_slots_position_travels_with_the_files(walcap, db, target, files):
    export(walcap)
    assert "was not made with slot s" in load(walcap, target, *FETCH_NAMES, expect=1).log
    export(walcap, *FETCH_NAMES, "--set-replica-identity")
    db.sql("DELETE FROM item WHERE id < 100")
    summary = json.loads(load(walcap, target).text.splitlines()[-1])
    assert summary["cdc_cursor"] == json.loads((files / "export.json").read_text())["cdc_cursor"]
    drain(walcap, "--target", target.dsn)
    assert contents(target) == contents(db)


@pytest.mark.once
def test_damaged_files_stop_the_load_until_they_are_restored(walcap, db, target, files):
    export(walcap, "--part-size", "8kB")
    first, second = sorted(files.glob("public.item/*.gz"))[:2]
    for path, content, message in [
        (second, first.read_bytes(), "is not the file that was exported"),
        (second, None, f"has lost public.item/{second.name}"),
        (files / "export.json", b'{"tables": [1]}', "it is damaged"),
        (files / "export.json", b'{"walcap": "0.0"}', "walcap 0.0 wrote it"),
    ]:
        sound = path.read_bytes()
        path.unlink()
        if content:
            path.write_bytes(content)
        assert message in load(walcap, target, expect=1).log
        path.write_bytes(sound)
    load(walcap, target)
    assert contents(target) == contents(db)


def test_flags_that_contradict_each_other_are_refused(new_walcap):
    walcap = new_walcap()
    for flags, message in {
        "--direct-copy --local-path d": "give only one of",
        "--bucket-path gs://b": "--bucket-path takes s3://",
        "--mode export-only": "needs --local-path or --bucket-path",
        "--part-size 1MB": "needs --local-path or --bucket-path",
        "--pglogical-publication-name p": "a publication is made only with a slot",
        "--use-copy": "walcap lacks MOLT's --use-copy",
    }.items():
        assert message in walcap.call("fetch", "--target", "sqlite:t", *flags.split(), expect=2).log
