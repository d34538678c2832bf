"""Tables that share DDL or constraints are copied as of one moment, whatever comes in between."""

import re
import shlex

import pytest

from holds import holds
from kafka_topics import MARKS, topics
from lib import parse_events
from replicas import RECOPY, Replica, dump, postgresql_tables

__all__ = ["holds", "topics"]
pytestmark = [pytest.mark.since(12), pytest.mark.once, pytest.mark.slow]

# Tables are copied one at a time: the largest first, and into a stream the oldest first.
APART = "CREATE TABLE apart(id int PRIMARY KEY); INSERT INTO apart SELECT generate_series(1, 2000)"
PARTITIONS = """CREATE TABLE p(id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
    CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
    INSERT INTO p SELECT g, 'v' || g FROM generate_series(1, 19) g"""
CHILDREN = """CREATE TABLE p(id int PRIMARY KEY, v text); CREATE TABLE p1(PRIMARY KEY (id))
    INHERITS (p); CREATE TABLE p2(PRIMARY KEY (id)) INHERITS (p); INSERT INTO p VALUES (0, 'v0');
    INSERT INTO p1 VALUES (1, 'v1'); INSERT INTO p2 VALUES (2, 'v2')"""
ENUM = """CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad');
    CREATE TABLE p1(id int PRIMARY KEY, m mood); CREATE TABLE p2(id int PRIMARY KEY, m mood);
    INSERT INTO p1 VALUES (1, 'sad'), (2, 'glad'); INSERT INTO p2 VALUES (1, 'glad'), (2, 'ok')"""
PLAIN = """CREATE TABLE p1(id int PRIMARY KEY, a text); INSERT INTO p1 VALUES (1, 'one');
    CREATE TABLE p2(id int PRIMARY KEY, b int); INSERT INTO p2 VALUES (2, 2)"""

RETYPE = "ALTER TABLE p ALTER v TYPE int USING substr(v, 2)::int"
REPLACE_COLUMN = """ALTER TABLE p ADD v2 text; UPDATE p SET v2 = upper(v); ALTER TABLE p DROP v;
    ALTER TABLE p RENAME v2 TO v"""
SWAP_LABELS = """ALTER TYPE mood RENAME VALUE 'sad' TO 't';
    ALTER TYPE mood RENAME VALUE 'glad' TO 'sad'; ALTER TYPE mood RENAME VALUE 't' TO 'glad'"""
SWAP_TABLES = "ALTER TABLE p1 RENAME TO t; ALTER TABLE p2 RENAME TO p1; ALTER TABLE t RENAME TO p2"

# What p1 and p2 are, and what happens after p1's snapshot and before p2's.
CASES = {
    "retype": (PARTITIONS, RETYPE),
    "replace_column": (PARTITIONS, REPLACE_COLUMN),
    "inherited_column": (CHILDREN, REPLACE_COLUMN),
    "labels": (ENUM, SWAP_LABELS),
    "new_enum": (
        ENUM,
        """ALTER TYPE mood RENAME TO old; CREATE TYPE mood AS ENUM ('glad', 'ok', 'sad');
        ALTER TABLE p1 ALTER m TYPE mood USING m::text::mood;
        ALTER TABLE p2 ALTER m TYPE mood USING m::text::mood; DROP TYPE old""",
    ),
    "new_family": (
        PARTITIONS,
        f"""ALTER TABLE p DETACH PARTITION p1; {RETYPE}; ALTER TABLE p1 RENAME v TO w;
        CREATE TABLE p3(id int PRIMARY KEY, v int); INSERT INTO p3 VALUES (25, 25);
        ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30);
        ALTER TABLE p RENAME TO q""",
    ),
    "new_bounds": (
        PARTITIONS,
        """ALTER TABLE p DETACH PARTITION p1; ALTER TABLE p DETACH PARTITION p2;
        DELETE FROM p1 WHERE id >= 5; ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (0) TO (5);
        ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (5) TO (30);
        INSERT INTO p VALUES (7, 'v7'), (25, 'v25')""",
    ),
    "swap_tables": (PLAIN, SWAP_TABLES),
    "made_again": (
        PLAIN,
        """DROP TABLE p2; ALTER TABLE p1 RENAME TO p2;
        CREATE TABLE p1 AS SELECT 'new'::text AS c""",
    ),
    "dropped": (PLAIN, "DROP TABLE p2"),
    "renamed": (PLAIN, "ALTER TABLE p2 RENAME TO p3; ALTER TABLE p3 ADD c int DEFAULT 3"),
    # These leave no trace in the catalog of either snapshot.
    "borrowed_name": (PLAIN, f"{SWAP_TABLES}; UPDATE p2 SET a = 'uno'; {SWAP_TABLES}"),
    "passing_table": (
        PLAIN,
        """ALTER TABLE p2 RENAME TO t; CREATE TABLE p2 AS SELECT 1 AS n; DROP TABLE p2;
        ALTER TABLE t RENAME TO p2""",
    ),
    "passing_column": (
        PARTITIONS,
        """ALTER TABLE p RENAME v TO w; ALTER TABLE p ADD v int DEFAULT 1; ALTER TABLE p DROP v;
        ALTER TABLE p RENAME w TO v""",
    ),
}
SOME = ("retype", "labels", "swap_tables", "made_again", "borrowed_name")


def copied(*runs):
    return [name for run in runs for name in re.findall(r"copied public\.(\w+):", run.log)]


def run_each(db, script):
    db.sql(*script.split(";"))


class Copy:
    """A source, and one way to copy it."""

    def __init__(self, walcap, holds, target, command=("run", "--snapshot")):
        self.walcap = walcap
        self.holds = holds
        self.target = target
        self.command = command
        self.destination = ["--target", target.uri]

    def start(self, *flags, fuse=0):
        name, *own = self.command
        if name == "run":
            own += [*self.walcap.node_flags, "--until", "now"]
        arguments = [name, *own, *self.destination, "--table-concurrency=1", *flags]
        return self.walcap.spawn(*arguments, env=self.holds.environment(fuse))

    def finish(self, *flags, at=None, then=None, expect=0, fuse=0):
        """Calls then(run) once, when the copy is about to lock the table `at`."""
        run = self.start(*flags, fuse=fuse)
        for hold in self.holds.of(run):
            if then and hold.table == f"public.{at}":
                then(run)
                then = None
            hold.release()
        assert not then, run.log
        return run.wait(expect=expect)

    def kill_at(self, table):
        return self.finish(at=table, then=lambda run: run.kill(), expect=None)

    def require_equal(self):
        Replica(self.walcap, self.target).require_equal()


@pytest.fixture
def new_copy(db, cluster, walcap, holds, make_target):
    def make(schema, engine="postgresql", prepared=False, **options):
        db.sql(APART, schema)
        target = make_target(engine, cluster=cluster)
        if prepared:
            dump(db, target, "--schema-only")
        return Copy(walcap, holds, target, **options)

    return make


@pytest.mark.parametrize(
    "prepared", [False, pytest.param(True, marks=pytest.mark.before(19))], ids=["made", "prepared"]
)
@pytest.mark.parametrize("case", CASES)
def test_ddl_after_a_kill(db, new_copy, case, prepared):
    schema, ddl = CASES[case]
    copy = new_copy(schema, prepared=prepared)
    assert "p1" in copied(copy.kill_at("p2"))
    run_each(db, f"{ddl}; INSERT INTO apart VALUES (0)")
    assert "apart" not in copied(copy.finish())
    copy.require_equal()


@pytest.mark.parametrize("engine", ["mariadb", "sqlite"])
@pytest.mark.parametrize("case", SOME)
def test_ddl_after_a_kill_on_other_engines(db, new_copy, case, engine):
    schema, ddl = CASES[case]
    copy = new_copy(schema, engine)
    copy.kill_at("p2")
    run_each(db, ddl)
    copy.finish()
    copy.require_equal()


@pytest.mark.parametrize("case", [*SOME, "replace_column", "new_family", "new_bounds"])
def test_ddl_before_one_table_is_recopied(db, new_copy, case):
    schema, ddl = CASES[case]
    copy = new_copy(schema)
    copy.finish()
    # The record's own definitions are then out of date.
    db.sql("ALTER TABLE p1 RENAME TO p0; ALTER TABLE apart ADD x int")
    copy.finish()
    run_each(db, f"ALTER TABLE p0 RENAME TO p1; {ddl}; ALTER TABLE apart ADD y int DEFAULT 1")
    assert "apart" not in copied(copy.finish("--recopy", "p2"))
    copy.require_equal()


@pytest.mark.parametrize("case", ["retype", "labels"])
def test_ddl_before_the_selection_widens(db, new_copy, case):
    schema, ddl = CASES[case]
    copy = new_copy(schema)
    copy.finish("--exclude-table", "p2")
    run_each(db, ddl)
    assert sorted(copied(copy.finish())) == ["p1", "p2"]
    copy.require_equal()


@pytest.mark.parametrize("command", [("run", "--snapshot"), ("fetch",)], ids=["run", "fetch"])
@pytest.mark.parametrize("case", ["retype", "labels", "swap_tables"])
def test_ddl_while_the_copy_runs(db, new_copy, case, command):
    schema, ddl = CASES[case]
    copy = new_copy(schema, command=command)
    copy.finish(at="p2", then=lambda _: run_each(db, ddl))
    copy.finish()
    copy.require_equal()


def test_twelve_partitions_are_rewritten_during_the_copy(db, new_copy):
    parts = (
        f"CREATE TABLE p{n} PARTITION OF p FOR VALUES FROM ({n * 20}) TO ({n * 20 + 20});"
        for n in range(12)
    )
    copy = new_copy(
        f"""CREATE TABLE p(id int PRIMARY KEY, v text) PARTITION BY RANGE (id); {"".join(parts)}
        INSERT INTO p SELECT g, 'v' || g FROM generate_series(0, 239) g"""
    )
    copy.finish(at="p7", then=lambda _: db.sql(RETYPE))
    copy.require_equal()


@pytest.mark.parametrize("node", [False, True], ids=["alone", "node"])
@pytest.mark.parametrize("case", [*SOME, "dropped"])
def test_fetch_goes_on_after_a_kill(db, walcap, new_copy, case, node):
    schema, ddl = CASES[case]
    copy = new_copy(schema, command=("fetch", *walcap.node_flags * node))
    if node:
        walcap.init()
    elif case == "borrowed_name":
        ddl = f"{SWAP_TABLES}; {SWAP_TABLES}"
    copy.kill_at("p2")
    run_each(db, ddl)
    assert "apart" not in copied(copy.finish())
    if node:
        walcap.drain(*copy.destination)
    copy.require_equal()


def test_fetch_recopies_for_a_node_that_has_streamed(db, walcap, new_copy):
    copy = new_copy(PARTITIONS)
    copy.finish()
    db.sql("ALTER TABLE p1 RENAME TO p0")
    copy.finish()
    db.sql(RETYPE)
    walcap.command("fetch", *copy.destination, "--recopy", "p2")
    copy.finish()
    copy.require_equal()


def test_killed_fetch_does_not_lose_a_row_that_moves_between_partitions(db, new_copy):
    copy = new_copy(PARTITIONS, command=("fetch",))
    copy.kill_at("p2")
    db.sql("UPDATE p SET id = 0 WHERE id = 15")
    copy.finish()
    copy.require_equal()


PAIR = """CREATE TABLE p1(id int PRIMARY KEY); INSERT INTO p1 VALUES (1);
    CREATE TABLE p2(id int PRIMARY KEY, p1 int REFERENCES p1 {}); INSERT INTO p2 VALUES (1, 1)"""
NEW_PAIR = "INSERT INTO p1 VALUES (2); INSERT INTO p2 VALUES (2, 2)"


@pytest.mark.parametrize("engine", ["postgresql", "sqlite"])
def test_killed_fetch_leaves_no_row_without_its_parent(db, new_copy, engine):
    copy = new_copy(PAIR.format(""), engine, command=("fetch",))
    copy.kill_at("p2")
    db.sql(NEW_PAIR)
    assert copied(copy.finish()) == ["p1", "p2"]
    copy.require_equal()


def test_killed_fetch_of_an_idle_source_repeats_nothing(
    new_cluster, new_walcap, holds, make_target
):
    db = new_cluster({"autovacuum": "off"}).create_database()
    db.sql(PAIR.format(""))
    copy = Copy(new_walcap(db), holds, make_target("sqlite"), ("fetch",))
    copy.kill_at("p2")
    assert copied(copy.finish()) == ["p2"]
    copy.require_equal()


@pytest.mark.parametrize("case", ["retype", "labels", "swap_tables"])
def test_one_table_is_imported_from_a_later_export(db, new_copy, tmp_path, case):
    schema, ddl = CASES[case]
    copy = new_copy(schema, command=("fetch",))
    copy.finish("--local-path", tmp_path / "first")
    run_each(db, ddl)
    later = copy.finish("--local-path", tmp_path / "second", "--recopy", "p2")
    assert sorted(copied(later)) == ["p1", "p2"]
    copy.require_equal()


@pytest.mark.parametrize(
    ("schema", "work"),
    [
        (PARTITIONS, "UPDATE p SET id = 0 WHERE id = 15"),
        (PAIR.format(""), NEW_PAIR),
        CASES["labels"],
        (f"{PLAIN}; ALTER TABLE p2 ALTER b TYPE text; ALTER TABLE p2 RENAME b TO a", SWAP_TABLES),
    ],
    ids=["moved_row", "new_pair", "labels", "swap_tables"],
)
def test_killed_export_keeps_only_tables_that_stand_alone(db, new_copy, tmp_path, schema, work):
    command = ("fetch", "--local-path", tmp_path / "files", "--export-concurrency=1")
    copy = new_copy(schema, command=command)
    assert "exported public.p1" in copy.kill_at("p2").log
    run_each(db, work)
    assert re.findall(r"public\.(\w+) is already exported", copy.finish().log) == ["apart"]
    copy.require_equal()


def test_unchanged_relatives_are_not_copied_again(db, new_copy):
    copy = new_copy(PARTITIONS)
    copy.kill_at("p2")
    db.sql("UPDATE p SET id = 0 WHERE id = 15", "ALTER TABLE apart ADD x int")
    assert copied(copy.finish()) == ["p2"]
    copy.require_equal()


def as_plain_role(copy):
    name = copy.target.db.name
    copy.target.sql(f"CREATE ROLE {name} LOGIN", f"ALTER DATABASE {name} OWNER TO {name}")
    copy.target.sql(*(f"ALTER TABLE {table} OWNER TO {name}" for table in ("apart", "p1", "p2")))
    copy.destination = ["--target", copy.target.uri.replace("postgres@", f"{name}@")]


@pytest.mark.parametrize(
    ("action", "work"),
    [
        ("", NEW_PAIR),
        (
            "ON DELETE CASCADE",
            "DELETE FROM p1; INSERT INTO p1 VALUES (1); INSERT INTO p2 VALUES (2, 1)",
        ),
    ],
    ids=["new_pair", "cascade"],
)
@pytest.mark.parametrize("later", ["kill", "recopy"])
@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_foreign_keys_that_fire(db, new_copy, action, work, later):
    copy = new_copy(PAIR.format(action), prepared=True)
    as_plain_role(copy)
    copy.kill_at("p2") if later == "kill" else copy.finish()
    run_each(db, work)
    assert copied(copy.finish(*["--recopy", "p2"] * (later == "recopy"))) == ["p1", "p2"]
    copy.require_equal()


@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_rows_of_the_user_in_a_relative_go_only_when_told(db, new_copy):
    copy = new_copy(PARTITIONS, prepared=True)
    copy.target.sql("INSERT INTO p VALUES (0, 'mine')")
    copy.command += ("--table-handling", "none")
    copy.kill_at("p2")
    db.sql(RETYPE)
    stop = copy.finish(expect=1).log
    assert copy.target.value("SELECT v FROM p WHERE id = 0") == "mine"
    copy.finish(*shlex.split(RECOPY.search(stop)[1]))
    copy.require_equal()


@pytest.mark.before(19)  # 19 is installed without pg_dump
def test_on_ddl_stop_holds_for_the_copy_too(db, walcap, new_copy):
    copy = new_copy(PARTITIONS, prepared=True)
    copy.kill_at("p2")
    db.sql(RETYPE)
    stops = Replica(walcap, copy.target).drain_obeying("--on-ddl", "stop")
    assert "--on-ddl is stop" in stops[0]
    copy.require_equal()


@pytest.mark.parametrize("engine", ["postgresql", "mariadb"])
def test_kills_while_tables_exchange_names(request, db, new_copy, engine):
    """The names change again after each kill, so each run has to finish the last one's step."""
    copy = new_copy(PLAIN, engine)
    copy.kill_at("p2")
    for fuse in range(30, 2000, 17 if request.config.getoption("--long") else 61):
        run_each(db, SWAP_TABLES)
        if copy.finish("--recopy", "p2", fuse=fuse, expect=None).status >= 0:
            break
    copy.finish()
    copy.require_equal()


@pytest.mark.parametrize("swap", [False, True], ids=["renamed", "swapped"])
def test_schema_is_renamed_under_the_lock_of_its_table(db, new_copy, swap):
    copy = new_copy(
        "CREATE SCHEMA a; CREATE TABLE a.t(id int PRIMARY KEY); INSERT INTO a.t VALUES (1);"
        " CREATE SCHEMA b; CREATE TABLE b.t(id int PRIMARY KEY); INSERT INTO b.t VALUES (2)"
    )
    ddl = ["ALTER SCHEMA a RENAME TO c" + "; ALTER SCHEMA b RENAME TO a" * swap]
    run = copy.start()
    for hold in copy.holds.of(run):
        if ddl and hold.has_lock and hold.table == "a.t":
            db.sql(ddl.pop())
        hold.release()
    run.wait()
    assert not ddl
    copy.require_equal()


@pytest.mark.parametrize("case", ["replace_column", "labels", "swap_tables", "borrowed_name"])
def test_file_of_statements(db, new_copy, tmp_path, case):
    schema, ddl = CASES[case]
    copy = new_copy(schema)
    copy.destination = ["--format", "sql", "--output", tmp_path / "out.sql"]
    copy.kill_at("p2")
    run_each(db, ddl)
    assert "apart" not in copied(copy.finish())
    copy.target.db.script(tmp_path / "out.sql")
    leaves = {key: table for key, table in postgresql_tables(db).items() if not key[2]}
    assert postgresql_tables(copy.target.db) == leaves


def test_json_tells_what_became_of_a_copied_table(db, new_copy, tmp_path):
    copy = new_copy(PLAIN)
    copy.destination = ["--output", tmp_path / "out.jsonl"]
    copy.finish()
    start = (tmp_path / "out.jsonl").stat().st_size
    db.sql("ALTER TABLE p1 RENAME TO p3; CREATE TABLE p1 AS SELECT 1 AS n")
    assert sorted(copied(copy.finish("--recopy", "p1"))) == ["p1", "p3"]
    events = parse_events((tmp_path / "out.jsonl").read_bytes()[start:])
    altered = [e for e in events if e["op"] == "schema" and e.get("before")]
    assert [(e["before"]["table"], e["after"]["table"]) for e in altered][-1][1] == "p3"
    assert {e["table"] for e in events if e["op"] == "insert"} == {"p1", "p3"}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=[*MARKS, *[pytest.mark.before(19)] * (case == "retype")])
        for case in SOME
    ],
)
def test_kafka(db, walcap, new_copy, topics, case):
    schema, ddl = CASES[case]
    copy = new_copy(schema, prepared=case == "retype")  # by pg_dump
    copy.destination = topics.sink(partitions=2)
    copy.kill_at("p2")
    run_each(db, ddl)
    copy.finish()
    walcap.call(*topics.source(copy.target.uri), "--until", "now")
    copy.require_equal()
