"""Every command reads a pattern the same way, and names one that matches nothing."""

import pytest

from publishing import FETCH_NAMES, contents, drain, publish

pytestmark = pytest.mark.once

FAMILY = """CREATE TABLE parent (id int); CREATE TABLE child () INHERITS (parent);
    CREATE TABLE grandchild () INHERITS (child); CREATE TABLE other (id int);
    INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2); INSERT INTO grandchild VALUES (3);
    INSERT INTO other VALUES (4)"""
ROWS = {"parent": [1], "child": [2], "grandchild": [3]}
ITEMS = "CREATE TABLE item (id int PRIMARY KEY)", "CREATE TABLE tag (id int PRIMARY KEY)"
MISTYPED = ("--table", "ITEM", "--table", "tag")
NAMED = "--table 'ITEM' matches no table"


@pytest.fixture
def copy(cluster):
    return cluster.create_database()


def own_rows(db):
    names = [name.removeprefix("public.") for name in contents(db)]
    return {
        name: [n for (n,) in db.rows(f"SELECT id FROM ONLY {name} ORDER BY 1")] for name in names
    }


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--table", "parent"), ROWS),
        (("--table-filter", "^parent$"), ROWS),
        (("--exclude-table", "child"), {"parent": [1], "other": [4]}),
    ],
)
def test_an_import_goes_by_the_ancestors(db, copy, walcap, tmp_path, flags, expected):
    db.sql(FAMILY)
    files = ("--local-path", tmp_path / "export")
    walcap.call("fetch", "--mode", "export-only", *files)
    walcap.call("fetch", "--mode", "import-only", *files, "--target", copy.dsn, *flags)
    assert own_rows(copy) == expected
    walcap.call("verify", "--target", copy.dsn, *flags)


def test_a_recopy_of_the_parent_takes_its_children(db, copy, walcap):
    db.sql(FAMILY)
    flags = ("--snapshot", "--target", copy.dsn, "--table", "parent")
    walcap.drain(*flags)
    copy.sql("DELETE FROM grandchild; INSERT INTO child VALUES (9)")
    walcap.drain(*flags, "--recopy", "parent")
    assert own_rows(copy) == ROWS


def test_a_wider_selection_copies_no_child_again(db, copy, walcap, new_walcap):
    db.sql(FAMILY)
    narrow, wider = ("--snapshot", "--table", "parent"), ("--table", "other")
    walcap.drain("--target", copy.dsn, *narrow)
    walcap.drain("--target", copy.dsn, *narrow, *wider)
    assert own_rows(copy) == ROWS | {"other": [4]}

    listener = new_walcap(db, node=2)
    assert len(listener.drain(*narrow).rows) == 3
    assert {row[1] for row in listener.drain(*narrow, *wider).rows} == {"other"}


def test_a_child_that_is_no_longer_excluded_is_copied(db, copy, walcap):
    db.sql(FAMILY)
    walcap.drain("--snapshot", "--target", copy.dsn, "--exclude-table", "parent")
    walcap.drain("--snapshot", "--target", copy.dsn)
    assert own_rows(copy) == ROWS | {"other": [4]}


def test_fetch_and_verify_fail_at_a_pattern_that_matches_nothing(db, copy, walcap, tmp_path):
    db.sql(*ITEMS, "INSERT INTO item VALUES (1)")
    ends = ("--target", copy.dsn)
    files = ("--local-path", tmp_path / "export")
    log = walcap.call("fetch", *ends, *MISTYPED, expect=1).log
    assert f"{NAMED}, though there is public.item" in log
    walcap.call("fetch", *ends, *MISTYPED, *FETCH_NAMES, expect=1)
    assert not db.rows("SELECT slot_name FROM pg_replication_slots")
    walcap.call("fetch", "--mode", "export-only", *files, *MISTYPED, expect=1)
    walcap.call("fetch", "--mode", "export-only", *files)
    load = ("fetch", "--mode", "import-only", *files, *ends)
    assert NAMED in walcap.call(*load, *MISTYPED, expect=1).log
    assert contents(copy) == {}

    walcap.call(*load, "--table", "item", "--table", "tag")
    assert contents(copy) == contents(db)
    assert NAMED in walcap.call("verify", *ends, *MISTYPED, expect=2).log


def test_an_exclusion_fails_only_where_it_misses_by_its_case(db, copy, walcap):
    db.sql(*ITEMS)
    for flags in ("--exclude-table", "Item"), ("--table-exclusion-filter", "^Item$"):
        log = walcap.call("fetch", "--target", copy.dsn, *flags, expect=1).log
        assert "though there is public.item" in log
    assert contents(copy) == {}
    flags = ("--target", copy.dsn, "--exclude-table", "scratch")
    assert "'scratch' matches no table" in walcap.call("fetch", *flags).log
    copy.sql("CREATE TABLE scratch (id int)")
    assert "matches no table" not in walcap.call("verify", *flags).log


@pytest.mark.since("10")
def test_commands_that_follow_a_log_name_it_and_go_on(db, copy, walcap, tmp_path):
    db.sql(*ITEMS)
    copy.sql(*ITEMS)
    publish(db, "TABLE item, tag")
    assert NAMED in drain(walcap, *MISTYPED).log
    assert NAMED in walcap.drain(*MISTYPED).log
    assert NAMED in walcap.command("preflight", *MISTYPED).text
    (tmp_path / "feed").mkdir()
    flags = ("--storageURL", f"file://{tmp_path}/feed", "--target", copy.dsn, "--until", "now")
    assert NAMED in walcap.call("objstore", *flags, *MISTYPED).log


def test_a_mysql_source_names_it_too(source, make_target):
    source.sql(*ITEMS, "INSERT INTO item VALUES (1)")
    copy = make_target("sqlite")
    ends = ("--source", source.db.uri, "--target", copy.uri)
    assert NAMED in source.walcap.call("fetch", *ends, *MISTYPED, expect=1).log
    source.fetch(copy, "--table", "item", "--table", "tag")
    source.assert_equals(copy, "item")
    assert NAMED in source.verify(copy, *MISTYPED, expect=2).log
    assert NAMED in source.drain("--target", copy.uri, *MISTYPED).log
    assert NAMED in source.walcap.call("preflight", *ends, *MISTYPED).text
