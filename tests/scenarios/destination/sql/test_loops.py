"""Nodes that write to each other's sources: two directions, chains and rings."""

import re
import time

import pytest

from lib import wait_until
from publishing import contents

pytestmark = pytest.mark.slow

TABLES = """
    CREATE TABLE counter(id int PRIMARY KEY, n int NOT NULL);
    CREATE TABLE journal(line text);
    ALTER TABLE journal REPLICA IDENTITY FULL"""
COMMANDS = ["run", pytest.param("pglogical", marks=pytest.mark.since("10"))]
both_commands = pytest.mark.parametrize("command", COMMANDS)


class Link:
    """A node from one database to another. It starts at the present."""

    def __init__(self, walcap, command, target, *flags, tables="ALL TABLES"):
        self.walcap = walcap
        self.source = source = walcap.source
        self.arguments = [command, "--node", walcap.node, "--target", target.dsn, *flags]
        if command == "run":
            walcap.init()
            return
        slot = f"s{walcap.node}"
        source.sql(
            f"CREATE PUBLICATION {slot} FOR {tables}",
            f"SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')",
        )
        self.arguments += ["--publication-name", slot, "--slot", slot]

    def drain(self, *flags, expect=0):
        return self.walcap.call(*self.arguments, "--until", "now", *flags, expect=expect)

    def start(self, *flags):
        return self.walcap.spawn(*self.arguments, *flags)


@pytest.fixture
def databases(cluster):
    def make(count, script=TABLES):
        made = [cluster.create_database() for _ in range(count)]
        for database in made:
            database.sql(script)
        return made

    return make


@pytest.fixture
def link(new_walcap):
    numbers = iter(range(1, 10))

    def make(command, source, target, *flags, node=None, **options):
        return Link(
            new_walcap(source, None, node or next(numbers)), command, target, *flags, **options
        )

    return make


def settle(*links):
    """Twice round, so that an echo would have come back."""
    for each in links * 2:
        each.drain()


def lines(database, table="journal"):
    return sorted(line for (line,) in database.rows(f"SELECT line FROM {table}"))


def increment(database, row, times):
    database.sql(*[f"UPDATE counter SET n = n + 1 WHERE id = {row}"] * times)


@both_commands
def test_each_change_arrives_once_through_kills(databases, link, command):
    a, b = databases(2, TABLES + "; INSERT INTO counter VALUES (1, 0), (2, 0)")
    links = link(command, a, b), link(command, b, a)
    for turn in range(3):
        runs = [each.start() for each in links]
        a.sql(f"INSERT INTO journal VALUES ('a{turn}')")
        b.sql(f"INSERT INTO journal VALUES ('b{turn}')")
        runs[0].wait_until(lambda turn=turn: f"a{turn}" in lines(b), "A's line", 90)
        runs[1].wait_until(lambda turn=turn: f"b{turn}" in lines(a), "B's line", 90)
        increment(a, 1, 100)
        increment(b, 2, 100)
        for run in runs:
            run.kill()
    settle(*links)
    for side in a, b:
        assert side.rows("SELECT * FROM counter ORDER BY 1") == [(1, 300), (2, 300)]
        assert lines(side) == ["a0", "a1", "a2", "b0", "b1", "b2"]


@pytest.mark.since("11")
@both_commands
def test_large_transactions_truncate_and_ddl_do_not_come_back(databases, link, command):
    a, b = databases(2)
    there, back = link(command, a, b), link(command, b, a)
    settle(there, back)
    a.sql("INSERT INTO journal SELECT repeat('x', 900) FROM generate_series(1, 10000)")
    there.drain()
    back.drain()
    assert len(lines(a)) == len(lines(b)) == 10000

    a.sql(
        "TRUNCATE journal",
        "ALTER TABLE counter ADD note text; INSERT INTO counter VALUES (1, 1, 'a')",
        "CREATE TABLE fresh(id int PRIMARY KEY); INSERT INTO fresh VALUES (1)",
    )
    there.drain()
    # An echo of the above would now remove a row, and bring back a column.
    a.sql(
        "INSERT INTO journal VALUES ('kept')",
        "ALTER TABLE counter RENAME note TO remark; UPDATE counter SET n = 2",
    )
    b.sql("ALTER TABLE fresh ADD v int; INSERT INTO fresh VALUES (2, 2)")
    settle(back, there)
    assert lines(a) == ["kept"]
    assert a.rows("SELECT * FROM counter") == [(1, 2, "a")]
    assert a.rows("SELECT * FROM fresh ORDER BY 1") == [(1, None), (2, 2)]
    assert contents(a) == contents(b)


@pytest.mark.since("12")
def test_a_rewrite_and_a_new_label_do_not_come_back(databases, link):
    a, b = databases(
        2, TABLES + "; CREATE TYPE mood AS ENUM ('sad'); ALTER TABLE counter ADD m mood"
    )
    there, back = link("run", a, b), link("run", b, a)
    a.sql(
        "INSERT INTO counter VALUES (1, 1)",
        "ALTER TABLE counter ALTER n TYPE bigint USING n * 100",
        "ALTER TYPE mood ADD VALUE 'glad'; ALTER TYPE mood ADD VALUE 'calm'",
    )
    there.drain()
    a.sql(
        "UPDATE counter SET n = n + 1, m = 'glad'", "ALTER TYPE mood RENAME VALUE 'glad' TO 'gay'"
    )
    settle(back, there)
    for side in a, b:
        assert side.rows("SELECT n, m FROM counter") == [(101, "gay")]
        assert side.value("SELECT enum_range(NULL::mood)::text") == "{sad,gay,calm}"


@pytest.mark.since("10")
def test_own_ddl_that_first_shows_with_an_echo_is_followed(databases, link):
    a, b = databases(2)
    there, back = link("pglogical", a, b), link("pglogical", b, a)
    settle(there, back)
    b.sql("ALTER TABLE counter ADD note text")
    a.sql("INSERT INTO counter VALUES (1, 1)")
    there.drain()
    b.sql("INSERT INTO counter VALUES (2, 2, 'b')")
    settle(back, there)
    assert a.rows("SELECT * FROM counter ORDER BY 1") == [(1, 1, None), (2, 2, "b")]
    assert contents(a) == contents(b)


@both_commands
@pytest.mark.parametrize(
    "pairs", [[(0, 1), (1, 2), (2, 1), (1, 0)], [(0, 1), (1, 2), (2, 0)]], ids=["chain", "ring"]
)
def test_three_databases_pass_everything_on_once(databases, link, command, pairs):
    sides = databases(3)
    links = [link(command, sides[source], sides[target]) for source, target in pairs]
    for turn in range(2):
        for name, side in zip("abc", sides, strict=True):
            side.sql(f"INSERT INTO journal VALUES ('{name}{turn}')")
        for each in links:
            each.drain()
    for each in links:
        each.drain()
    assert [lines(side) for side in sides] == [["a0", "a1", "b0", "b1", "c0", "c1"]] * 3


@pytest.mark.since("10")
def test_a_publication_without_the_position_table_and_plain_roles(databases, link, version):
    a, b = databases(2)
    a.cluster.admin.sql("CREATE ROLE carrier LOGIN REPLICATION")
    links = []
    for source, target in (a, b), (b, a):
        source.sql("GRANT CREATE ON SCHEMA public TO carrier; GRANT ALL ON journal TO carrier")
        links.append(link("pglogical", source, target, tables="TABLE journal"))
        links[-1].arguments[4] += " user=carrier"
        links[-1].arguments += ["--source", f"{source.dsn} user=carrier"]
    a.sql("INSERT INTO journal VALUES ('a')")
    if float(version) < 14:
        links[0].drain()
        for side, database in ("target", a), ("source", b):
            stop = links[1].drain(expect=1).log
            database.sql(re.search(f"run on the {side}: (.*;)", stop)[1])
        assert "drop that slot and make it again" in stop
        b.sql(
            "SELECT pg_drop_replication_slot('s2')",
            "SELECT pg_create_logical_replication_slot('s2', 'pgoutput')",
        )
    b.sql("INSERT INTO journal VALUES ('b')")
    settle(*links)
    assert lines(a) == lines(b) == ["a", "b"]


@pytest.mark.since("10")
def test_the_marks_are_in_no_output(databases, link, new_walcap):
    a, b = databases(2)
    reader = new_walcap(b, None, 7)
    reader.init()
    b.sql("CREATE PUBLICATION p FOR TABLE journal")
    b.sql("SELECT pg_create_logical_replication_slot('replicator', 'pgoutput')")
    there = link("run", a, b)
    a.sql("INSERT INTO journal VALUES ('a')")
    there.drain()
    logical = reader.call("pglogical", "--publication-name", "p", "--until", "now")
    for output in reader.drain(), logical:
        assert [event["op"] for event in output.events] == ["begin", "insert", "commit"]


@pytest.mark.since("10")
def test_idle_nodes_come_to_rest(databases, link):
    a, b = databases(2)
    runs = [
        link("pglogical", *pair).start("--standby-timeout", "100ms") for pair in [(a, b), (b, a)]
    ]
    a.sql("INSERT INTO journal VALUES ('a')")
    b.sql("INSERT INTO journal VALUES ('b')")
    wait_until(lambda: lines(a) == lines(b) == ["a", "b"], "both lines", 90)

    def writes():
        return [side.value("SELECT sum(writes) FROM bus_push_position") for side in (a, b)]

    def rests():
        before = writes()
        time.sleep(3)  # three times as long as a node takes to answer a write
        return writes() == before

    wait_until(rests, "no more writes", 30)
    for run in runs:
        run.stop()


@both_commands
def test_a_copy_does_not_come_back(databases, link, command):
    a, b = databases(2, "SELECT")
    a.sql(
        TABLES,
        "INSERT INTO journal VALUES ('a')",
        "INSERT INTO counter SELECT i, 0 FROM generate_series(1, 9) i",
    )
    back = link(command, b, a)
    running = back.start()
    running.wait_until(lambda: a.value("SELECT to_regclass('bus_push_position')"), "its start", 90)
    there = link("run", a, b)
    there.drain("--snapshot")
    a.sql("INSERT INTO journal VALUES ('a2')")
    there.drain("--snapshot", "--recopy", "journal")
    b.sql("INSERT INTO journal VALUES ('b')")
    running.wait_until(lambda: "b" in lines(a), "B's line", 90)
    running.stop()
    settle(there, back)
    assert lines(a) == ["a", "a2", "b"]
    assert contents(a) == contents(b)


@both_commands
def test_a_retry_from_the_queue_does_not_go_round(databases, link, command):
    a, b, c = sides = databases(3)
    c.sql("ALTER TABLE journal ADD CONSTRAINT picky CHECK (line <> 'a')")
    queue = ("--dlq-table-name", "refused")
    flags = (*queue, *["--copy-schema", "tables"] * (command == "run"))
    links = link(command, a, b, *flags), link(command, b, c, *flags), link(command, c, a, *flags)
    a.sql("INSERT INTO journal VALUES ('a')")
    for each in links:
        each.drain()
    c.sql("ALTER TABLE journal DROP CONSTRAINT picky")
    links[1].walcap.call("dlq", "retry", "--target", c.dsn, *queue)
    links[2].drain()
    links[0].drain()
    assert [lines(side) for side in sides] == [["a"]] * 3
    assert [side.value("SELECT count(*) FROM refused") for side in sides] == [0] * 3


@both_commands
def test_a_queue_is_not_carried_into_another(databases, link, command):
    a, b = sides = databases(2, TABLES + "; INSERT INTO counter VALUES (1, 0)")
    queue = ("--dlq-table-name", "refused")
    links = link(command, a, b, *queue), link(command, b, a, *queue)
    for side in sides:
        side.sql("INSERT INTO counter VALUES (2, 0)")
    for each in links:
        each.drain()
    links[0].walcap.call("dlq", "purge", "--target", b.dsn, *queue)
    links[1].drain()
    assert [side.value("SELECT count(*) FROM refused") for side in sides] == [1, 0]


def test_a_node_into_another_schema_is_no_loop(databases, link):
    a, b = databases(2)
    a.sql("CREATE SCHEMA mirror; CREATE TABLE mirror.journal(line text)")
    there = link("run", a, b, "--table", "public.journal")
    back = link("run", b, a, "--table", "journal", "--target-schema", "mirror")
    a.sql("INSERT INTO journal VALUES ('a')")
    settle(there, back)
    assert lines(a) == lines(b) == lines(a, "mirror.journal") == ["a"]


def test_two_schemas_can_feed_each_other(databases, link):
    a, b = databases(2)
    b.sql("CREATE SCHEMA app; ALTER TABLE journal SET SCHEMA app")
    there = link("run", a, b, "--table", "journal", "--target-schema", "app")
    back = link("run", b, a, "--table", "journal", "--target-schema", "public")
    a.sql("INSERT INTO journal VALUES ('a')")
    b.sql("INSERT INTO app.journal VALUES ('b')")
    settle(there, back)
    assert lines(a) == lines(b, "app.journal") == ["a", "b"]


@pytest.fixture
def clones(new_cluster):
    """A database, and a physical copy of it on a server of its own."""
    first = new_cluster()
    a = first.create_database()
    a.sql(TABLES)
    with first.standby() as second:
        second.wait_for_replay(first)
        second.promote()
        yield a, second.database(a.name)


@both_commands
def test_two_servers_of_one_identity_with_one_node_number(clones, link, command):
    a, b = clones
    links = link(command, a, b, node=5), link(command, b, a, node=5)
    a.sql("INSERT INTO journal VALUES ('a')")
    b.sql("INSERT INTO journal VALUES ('b')")
    settle(*links)
    assert lines(a) == lines(b) == ["a", "b"]


def test_a_target_without_the_slot_may_be_a_clone_or_the_origin(clones, databases, link):
    a, clone = clones
    (b,) = databases(1)
    there, onward, back = link("run", a, b), link("run", b, clone), link("run", b, a)
    a.sql("INSERT INTO journal VALUES ('a')")
    there.drain()
    stop = onward.drain("--timeout", "2s", expect=1).log
    onward.drain(re.search(r"needs them, add (\S+);", stop)[1])
    assert lines(clone) == ["a"]

    a.cluster.drop_slots()
    stop = back.drain("--timeout", "2s", expect=1).log
    a.sql(re.search(r"run on the target: (.*;)", stop)[1])
    back.drain()
    assert lines(a) == ["a"]


@pytest.mark.since("11")
@both_commands
@pytest.mark.parametrize("has_arrived", [False, True])
def test_a_rename_that_crosses_an_update(databases, link, command, has_arrived):
    a, b = databases(2, TABLES + "; INSERT INTO counter VALUES (1, 0), (2, 0)")
    there, back = link(command, a, b), link(command, b, a)
    settle(there, back)
    rename = "ALTER TABLE counter RENAME n TO w"
    a.sql(rename, "UPDATE counter SET w = 1 WHERE id = 1")
    b.sql("UPDATE counter SET n = 2 WHERE id = 2")
    if has_arrived:
        there.drain()
    a.sql(re.search(r"ALTER TABLE [^;\n]*", back.drain(expect=1).log)[0])
    back.drain()
    # pgoutput shows a new name only with a row.
    a.sql(rename, "UPDATE counter SET w = w WHERE id = 1")
    settle(there, back)
    for side in a, b:
        assert side.rows("SELECT * FROM counter ORDER BY 1") == [(1, 1), (2, 2)]
    assert contents(a) == contents(b)
