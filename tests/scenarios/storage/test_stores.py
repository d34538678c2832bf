"""Exports and changefeed files where S3 fails, and where names or files are odd."""

import gzip
import json
import os
from collections import Counter

import pytest

from changefeeds import closed_file, objstore, row, write_files
from lib.installs import conda_program
from publishing import contents
from strict_s3 import StrictS3

pytestmark = pytest.mark.once
NOW = ("--until", "now")
ITEM = "CREATE TABLE item (id int PRIMARY KEY, name text)"
ROWS = "INSERT INTO item SELECT n, repeat(md5(n::text), 40) FROM generate_series(1, {}) n"
ODD_PREFIX = "a b/=é&%2B*~"
FAULTS = {
    "slow down": (503, "SlowDown"),
    "bad gateway": (502, ""),
    "too many": (429, "TooManyRequests"),
    "request timeout": (400, "RequestTimeout"),
    "error in a 200": (200, "InternalError"),
    "hang up": "hang up",
    "cut": "cut",
}


@pytest.fixture
def s3():
    with StrictS3() as server:
        yield server


@pytest.fixture
def target(cluster):
    return cluster.create_database()


@pytest.mark.parametrize("fault", FAULTS)
def test_every_request_to_s3_outlasts_a_passing_failure(walcap, db, target, s3, fault):
    db.sql(ITEM, ROWS.format(3000))
    seen = Counter()

    def at_first(verb, name):
        """Twice, since libcurl itself repeats a request that finds a kept connection closed."""
        seen[verb, name] += 1
        return FAULTS[fault] if seen[verb, name] <= 1 + (fault == "hang up") else None

    s3.fault = at_first
    walcap.call("fetch", "--bucket-path", s3.url("export"), "--target", target.dsn)
    assert contents(target) == contents(db)
    assert {verb for verb, _ in seen} == {"GET", "PUT", "DELETE", "LIST"}


def test_a_lasting_failure_of_s3_ends_the_fetch_and_its_remedies_work(walcap, db, target, s3):
    db.sql(ITEM, ROWS.format(9))

    def fetch(url, expect):
        flags = ["--bucket-path", url, "--target", target.dsn, "--timeout", "2s"]
        return walcap.call("fetch", *flags, expect=expect).log

    for url, remedy in [
        (s3.url("x", AWS_SECRET_ACCESS_KEY="wrong"), "check the keys"),
        (s3.url("x", bucket="other"), "check the bucket's name"),
        (s3.url("x", AWS_ENDPOINT="http://127.0.0.1:port"), "check AWS_ENDPOINT"),
    ]:
        log = fetch(url, 1)
        assert remedy in log and "trying again" not in log
    s3.fault = lambda _, name: (503, "SlowDown") if name.endswith(".gz") else None
    assert "times; run the same command again later" in fetch(s3.url("x"), 1)
    s3.fault = lambda *_: None
    fetch(s3.url("x"), 0)
    assert contents(target) == contents(db)


def test_an_object_that_is_replaced_between_two_attempts_is_not_spliced(walcap, db, s3):
    db.sql(ITEM)

    def files(name):
        return closed_file(1, *(row(1, [n], {"id": n, "name": name}) for n in range(9)))

    s3.objects = dict(files("old"))
    attempts = []

    def replace(verb, name):
        attempts.extend([name] * (verb == "GET"))
        if len(attempts) == 2:
            s3.objects.update(files("new"))
        return "cut" if len(attempts) == 1 else None

    s3.fault = replace
    command = objstore(s3.url(""), db.dsn, *NOW)
    assert "was replaced while it was read; run the same" in walcap.call(*command, expect=1).log
    walcap.call(*command)
    assert db.rows("SELECT name, count(*) FROM item GROUP BY 1") == [("new", 9)]


def faulty_libcurl():
    """The environment for one that signs a plus sign in a query wrongly, as Debian 13's does."""
    return {"LD_LIBRARY_PATH": str(conda_program("libcurl-8.14", "libcurl=8.14").parent / "lib")}


@pytest.mark.parametrize("libcurl", ["system", pytest.param("8.14", marks=pytest.mark.conda)])
def test_an_export_of_over_a_thousand_parts(walcap, db, target, s3, libcurl):
    env = {} if libcurl == "system" else faulty_libcurl()
    db.sql(ITEM, ROWS.format(1010))
    stray = f"{ODD_PREFIX}/public.item/shard_99_part_00000001.tsv.gz"
    s3.objects[stray] = b"of an earlier export"
    flags = ["--bucket-path", s3.url(ODD_PREFIX), "--part-size", "1kB", "--target", target.dsn]
    walcap.call("fetch", *flags, env=env, timeout=180)
    assert contents(target) == contents(db)
    assert (len(s3.objects), stray in s3.objects, s3.tokens) == (1012, False, 0)


@pytest.mark.conda
def test_a_plus_sign_that_libcurl_signs_wrongly_is_named(walcap, db, cluster, s3):
    db.sql(ITEM, ROWS.format(9))
    log = walcap.call(
        *["fetch", "--bucket-path", s3.url("a+b"), "--mode", "export-only"],
        env=faulty_libcurl(),
        expect=1,
    ).log
    assert "and this is 8.14" in log and "a new prefix without one, or run walcap with" in log
    for prefix, env in [("ab", faulty_libcurl()), ("a+b", {})]:
        target = cluster.create_database()
        walcap.call("fetch", "--bucket-path", s3.url(prefix), "--target", target.dsn, env=env)
        assert contents(target) == contents(db)


def test_a_listing_goes_on_after_an_empty_page(walcap, db, s3):
    db.sql(ITEM)
    files = closed_file(1, row(1, [1], {"id": 1}))
    s3.objects = {f"{ODD_PREFIX}/{name}": content for name, content in files}
    faults = ["empty page"] * 2
    s3.fault = lambda *_: faults.pop() if faults else None
    walcap.call(*objstore(s3.url(ODD_PREFIX), db.dsn, *NOW))
    assert (db.rows("TABLE item"), s3.tokens) == ([(1, None)], 2)


@pytest.mark.parametrize("damage", ["", ".gz", ".zst", "fifo"], ids=["plain", "gz", "zst", "fifo"])
def test_an_empty_file_or_a_fifo_stops_the_run_until_it_is_replaced(walcap, db, tmp_path, damage):
    db.sql(ITEM)
    (name, content), marker = closed_file(1, row(1, [1], {"id": 1}))
    bucket = tmp_path / "bucket"
    write_files(bucket, [marker])
    path = bucket / (name + damage.removeprefix("fifo"))
    if damage == "fifo":
        os.mkfifo(path)
    else:
        path.touch()
    command = objstore(bucket, db.dsn, *NOW)
    log = walcap.call(*command, expect=1, timeout=20).log
    assert str(path) in log and "file in its place" in log
    path.unlink()
    write_files(bucket, [(f"{name}.gz", gzip.compress(content))])
    walcap.call(*command)
    assert db.rows("TABLE item") == [(1, None)]


def test_no_tables_name_collides_with_an_exports_files(walcap, db, target):
    long = "é" * 30
    names = [("export", "json"), ("EXPORT", "JSON"), ("public", "export.json"), ("table", "json")]
    names += [("a.b", "c"), ("a", "b.c"), ("a", "b=2Ec"), (".", "."), ("..", "../unfinished")]
    names += [(long, f"{long}1"), (long, f"{long}2")]
    for number, (schema, table) in enumerate(names):
        db.sql(f'CREATE SCHEMA IF NOT EXISTS "{schema}"')
        db.sql(f'CREATE TABLE "{schema}"."{table}" AS SELECT {number} AS n')
    walcap.call("fetch", "--local-path", "in/files", "--target", target.dsn)
    for number, (schema, table) in enumerate(names):
        assert target.rows(f'TABLE "{schema}"."{table}"') == [(number,)]
    assert len(list(walcap.directory.glob("in/files/*/*.gz"))) == len(names)


def test_an_export_is_loaded_by_its_format_and_else_made_again(walcap, db, target):
    db.sql(ITEM, ROWS.format(9))
    export = ["fetch", "--local-path", "files", "--mode", "export-only"]
    load = [*export[:-1], "import-only", "--target", target.dsn]
    load += ["--table-handling", "truncate-if-exists"]
    manifest = walcap.directory / "files/export.json"

    def change(**members):
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | members))

    walcap.call(*export)
    change(walcap="9.9.9")
    walcap.call(*load)
    part = next(manifest.parent.glob("*/*.gz"))
    spoilers = [lambda: change(format=2), lambda: change(tables=1)]
    for number, spoil in enumerate([*spoilers, part.unlink, lambda: part.write_bytes(b"other")]):
        spoil()
        assert "export again" in walcap.call(*load, expect=1).log
        db.sql(f"DELETE FROM item WHERE id = {number + 1}")
        walcap.call(*export)
        walcap.call(*load)
        assert contents(target) == contents(db)


def test_verify_names_what_is_wrong_with_its_work_dir(walcap, db, target):
    db.sql(ITEM, ROWS.format(2000))
    target.sql(ITEM)
    command = ["verify", "--target", target.dsn, "--memory-limit", "64kB"]
    # As on a full disk, the path is there but no file can be made in it.
    (walcap.directory / "taken").touch()
    stopped = walcap.call(*command, "--work-dir", "taken", expect=2)
    assert "Not a directory; make room, or choose another --work-dir" in stopped.log + stopped.text
    assert "2000" in walcap.call(*command, "--work-dir", "another", expect=1).text
