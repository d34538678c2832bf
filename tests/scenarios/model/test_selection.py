"""--table and --exclude-table, and the tables that are named at start-up."""

import re
from pathlib import Path

import pytest

from lib import ROOT

TABLES = ["public.item", "public.item_log", "public.Mixed", "shop.item", "shop.cart"]


def touched(run):
    return [f"{e['schema']}.{e['table']}" for e in run.events if e["op"] == "insert"]


@pytest.mark.short
def test_patterns(db, walcap):
    names = ['{}."{}"'.format(*table.split(".")) for table in TABLES]
    db.sql("CREATE SCHEMA shop", *(f"CREATE TABLE {name}(id int PRIMARY KEY)" for name in names))
    walcap.init()
    db.sql(*(f"INSERT INTO {name} VALUES (1)" for name in names))
    for flags, expected in {
        "--table public.item": ["public.item"],
        "--table item": ["public.item", "shop.item"],
        "--table shop.*": ["shop.item", "shop.cart"],
        "--table p*.item?[kl]og --table cart": ["public.item_log", "shop.cart"],
        "--table Mixed": ["public.Mixed"],
        "--exclude-table item*": ["public.Mixed", "shop.cart"],
        "--table item* --exclude-table shop.* --exclude-table *_log": ["public.item"],
    }.items():
        run = walcap.drain("--peek", *flags.split())
        assert touched(run) == expected, flags
        assert len(run.events) == 3 * len(expected), "a transaction without changes came out"


@pytest.mark.since("10")
def test_parent_selects_its_partitions_as_they_come_and_go(db, walcap):
    db.script("""CREATE TABLE whole(k int) PARTITION BY LIST (k); CREATE TABLE loose(k int);
        CREATE TABLE middle PARTITION OF whole FOR VALUES IN (1, 2) PARTITION BY LIST (k);
        CREATE TABLE old PARTITION OF middle FOR VALUES IN (1);""")
    walcap.init()
    db.script("""CREATE TABLE new PARTITION OF middle FOR VALUES IN (2);
        INSERT INTO whole VALUES (1), (2); INSERT INTO loose VALUES (3);
        ALTER TABLE whole ATTACH PARTITION loose FOR VALUES IN (3); INSERT INTO loose VALUES (3);
        ALTER TABLE whole DETACH PARTITION middle; INSERT INTO old VALUES (1);""")
    selected = walcap.drain("--peek", "--table", "whole")
    assert touched(selected) == ["public.old", "public.new", "public.loose"]
    assert "public.loose joins" in selected.log
    assert "public.old leaves" in selected.log
    assert touched(walcap.drain("--exclude-table", "whole")) == ["public.loose", "public.old"]


def test_a_table_is_selected_by_its_name_of_the_time(db, walcap):
    db.sql("CREATE TABLE a(id int)")
    walcap.init()
    db.script("""INSERT INTO a VALUES (1); ALTER TABLE a RENAME TO b; INSERT INTO b VALUES (2);
        ALTER TABLE b RENAME TO c; INSERT INTO c VALUES (3);""")
    assert walcap.drain("--table", "b").rows == [("insert", "b", {"id": 2})]


def test_excluded_table_has_no_event_of_any_kind(db, walcap):
    db.sql("CREATE TABLE kept(id int)")
    walcap.init()
    db.script("""CREATE TABLE noise(id int); INSERT INTO noise VALUES (1); TRUNCATE noise, kept;
        ALTER TABLE noise ALTER id TYPE text; DROP TABLE noise;""")
    run = walcap.drain("--exclude-table", "noise")
    assert [event["table"] for event in run.events if "table" in event] == ["kept"]


def test_pattern_that_matches_nothing_is_named_and_still_applies(db, walcap):
    walcap.init()
    run = walcap.start("--table", "later", "--exclude-table", "mistyped")
    run.wait_for_log("later")
    run.wait_for_log("mistyped")
    db.sql("CREATE TABLE later(id int)", "INSERT INTO later VALUES (1)")
    run.wait_for_rows(1)


@pytest.mark.short
def test_tables_without_a_key_are_named_with_a_remedy_that_works(db, walcap):
    db.script("""CREATE TABLE keyed(id int PRIMARY KEY); CREATE TABLE "No Key"(id int);
        CREATE TABLE late(id int PRIMARY KEY DEFERRABLE); CREATE TABLE skipped(id int);
        CREATE TABLE blind(id int PRIMARY KEY); ALTER TABLE blind REPLICA IDENTITY NOTHING;""")
    log = walcap.drain("--exclude-table", "skipped").log
    remedies = re.findall(r"ALTER TABLE (.*?) (REPLICA IDENTITY [A-Z]+)", log)
    assert {table for table, _ in remedies} == {'public."No Key"', "public.late", "public.blind"}
    db.sql(*(f"ALTER TABLE {table} {clause}" for table, clause in remedies))
    assert "REPLICA IDENTITY" not in walcap.drain("--exclude-table", "skipped").log


def test_unlogged_tables_are_named(db, walcap):
    db.sql("CREATE UNLOGGED TABLE fleeting(id int PRIMARY KEY)")
    assert "ALTER TABLE public.fleeting SET LOGGED" in walcap.drain().log
    assert "fleeting" not in walcap.drain("--table", "other").log


@pytest.mark.since("12")
def test_tables_of_another_access_method_are_named(db, walcap):
    db.script("""CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
        CREATE TABLE early(id int PRIMARY KEY) USING other;
        CREATE TABLE plain(id int PRIMARY KEY);""")
    assert re.findall(r"(\S+) has another access", walcap.init().log) == ["public.early"]
    db.sql("DROP TABLE early", "CREATE TABLE brief(id int) USING other", "DROP TABLE brief")
    assert re.findall(r"(\S+) has another access", walcap.drain().log) == ["brief"]


def test_only_the_exact_names_of_the_state_are_left_out(db, walcap):
    sources = (Path(__file__).parents[3] / "src").rglob("*.[ch]")
    own = {name for path in sources for name in re.findall(r"bus_push_\w+", path.read_text())}
    own.remove("bus_push_probe")  # preflight prepares its creation, and never runs that
    assert "bus_push_position" in own
    names = [*(f"app.{name}" for name in own), "app.bus_push_orders", "public.bus_push_mine"]
    db.sql("CREATE SCHEMA app", *(f"CREATE TABLE {name}(id int PRIMARY KEY)" for name in names))
    walcap.init()
    db.sql(*(f"INSERT INTO {name} VALUES (1)" for name in names))
    assert touched(walcap.drain()) == names[-2:]


@pytest.mark.short
def test_type_without_a_decoder_stops_the_run_until_a_way_out_is_taken(db, walcap):
    db.script("""CREATE TYPE odd;
        CREATE FUNCTION odd_in(cstring) RETURNS odd STRICT LANGUAGE internal AS 'int2in';
        CREATE FUNCTION odd_out(odd) RETURNS cstring STRICT LANGUAGE internal AS 'cstring_out';
        CREATE TYPE odd(INPUT = odd_in, OUTPUT = odd_out, LIKE = int2);
        CREATE TABLE t(id int PRIMARY KEY, v odd); CREATE TABLE other(id int PRIMARY KEY);""")
    walcap.init()
    db.sql("INSERT INTO t VALUES (1, NULL)")
    run = walcap.drain()
    assert re.search(r"public\.t\b.*odd|odd.*public\.t\b", run.log)
    assert run.rows == [("insert", "t", {"id": 1, "v": None})]

    db.sql("INSERT INTO other VALUES (2); INSERT INTO t VALUES (2, '258')")
    db.sql("INSERT INTO other VALUES (3)")
    stopped = walcap.drain(expect=1)
    message = stopped.log.splitlines()[-1]
    assert stopped.text == ""
    assert "public.t" in message

    def way_out(pattern):
        return walcap.drain("--peek", *re.search(pattern, message)[0].split()).rows

    others = [("insert", "other", {"id": n}) for n in (2, 3)]
    assert way_out(r"--exclude-table [\w.]+") == others
    assert way_out(r"--skip-lsn \w+/\w+") == others[1:]
    assert way_out(r"--unknown-types.hex")[1] == ("insert", "t", {"id": 2, "v": r"\x0201"})


@pytest.mark.once
def test_every_state_table_is_in_the_list_that_the_selection_leaves_out():
    header = (ROOT / "src/model/own_tables.h").read_text()
    listed = dict(re.findall(r'#define (\w+) +"(bus_push_\w+)"', header))
    state = "".join(path.read_text() for path in (ROOT / "src/state").glob("*.[ch]"))
    assert set(re.findall(r"bus_push_\w+", state)) <= set(listed.values())
    array = (ROOT / "src/model/own_tables.c").read_text()
    assert set(re.findall(r"\w+_TABLE\b", array)) == set(listed)
