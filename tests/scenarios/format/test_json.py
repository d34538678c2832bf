"""The default format, as docs/reference/formats.md describes it."""

import re

import pytest

from lib import format_lsn, parse_lsn, rows_of

pytestmark = pytest.mark.short
ITEM = "CREATE TABLE item(id int PRIMARY KEY, price numeric(8,2), body text);"
LARGE = """ALTER TABLE item ALTER body SET STORAGE EXTERNAL;
    INSERT INTO item VALUES (1, 1, repeat('x', 9000));"""


@pytest.fixture
def capture(db, walcap):
    """capture(setup, script) returns the run that saw only the script."""

    def run(setup, script):
        db.script(setup)
        walcap.init()
        db.script(script)
        return walcap.drain()

    return run


def bodies(run):
    """Each event's line, without what differs from run to run."""
    lines = (re.sub(r'"xid":\d+,|"lsn":"[^"]*",', "", line) for line in run.text.split("\n")[:-1])
    return [line for line in lines if not re.match(r'{"op":"(begin|commit)"', line)]


def schema_events(run):
    return [event for event in run.events if event["op"] == "schema"]


def column_names(shape):
    return [column["name"] for column in shape["columns"]]


def test_a_transaction_byte_for_byte(cluster, db, walcap):
    db.script(ITEM + LARGE)
    walcap.init()
    db.sql("BEGIN", "UPDATE item SET id = 2, price = 9.5", "DELETE FROM item")
    xid, before = db.value("SELECT txid_current()"), cluster.lsn()
    db.sql("COMMIT")
    after = cluster.lsn()
    run = walcap.drain()
    begin = run.events[0]
    assert before < parse_lsn(begin["lsn"]) <= after
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", begin["time"])
    assert db.value("SELECT now() - %s BETWEEN '0 s' AND '60 s'", begin["time"])
    where = f'"xid":{xid},"lsn":"{format_lsn(parse_lsn(begin["lsn"]))}"'
    table = '"schema":"public","table":"item"'
    assert run.text == (
        f'{{"op":"begin",{where},"timeline":1,"time":"{begin["time"]}"}}\n'
        f'{{"op":"update",{where},"seq":1,{table},"key":{{"id":1}},'
        '"new":{"id":2,"price":9.50},"unchanged":["body"]}\n'
        f'{{"op":"delete",{where},"seq":2,{table},"key":{{"id":2}}}}\n'
        f'{{"op":"commit",{where}}}\n'
    )


def test_kinds_of_values(capture):
    run = capture(
        "CREATE TABLE t(n numeric, f float8, b bool, j jsonb, a int[], s text, m money, o oid)",
        r"""INSERT INTO t VALUES (1.50, 1e100, true, 'null', '{1}', E'"\\\n\001é', 1, 7),
            ('NaN', '-Infinity', false, NULL, NULL, '12', NULL, NULL)""",
    )
    assert [line.partition('"new":')[2] for line in bodies(run)] == [
        r'{"n":1.50,"f":1e+100,"b":true,"j":"null","a":"{1}","s":"\"\\\n\u0001é","m":"$1.00","o":7}}',
        '{"n":"NaN","f":"-Infinity","b":false,"j":null,"a":null,"s":"12","m":null,"o":null}}',
    ]


@pytest.mark.parametrize(
    ("table", "identity", "fields"),
    [
        ("a int PRIMARY KEY, b int", "DEFAULT", '"key":{"a":1},'),
        ("a int PRIMARY KEY, b int", "FULL", '"key":{"a":1},"old":{"a":1,"b":null},'),
        ("a int, b int", "FULL", '"key":{"a":1,"b":null},"old":{"a":1,"b":null},'),
        ("a int NOT NULL UNIQUE, b int", "USING INDEX t_a_key", '"key":{"a":1},'),
        ("a int PRIMARY KEY, b int", "NOTHING", ""),
        ("a int, b int", "DEFAULT", ""),
    ],
)
def test_key_and_old_row(capture, table, identity, fields):
    run = capture(
        f"""CREATE TABLE t({table}); ALTER TABLE t REPLICA IDENTITY {identity};
        INSERT INTO t VALUES (1)""",
        "UPDATE t SET b = 2",
    )
    start = '{"op":"update","seq":1,"schema":"public","table":"t",'
    assert bodies(run) == [start + fields + '"new":{"a":1,"b":2}}']


@pytest.mark.since("11")
def test_truncate_has_a_line_for_each_table(capture):
    run = capture(
        ITEM + "CREATE TABLE part(id int REFERENCES item)",
        "TRUNCATE part; TRUNCATE item RESTART IDENTITY CASCADE",
    )
    start = '{"op":"truncate","seq":%d,"schema":"public","table":'
    assert bodies(run) == [
        start % 1 + '"part"}',
        start % 1 + '"item","cascade":true,"restart_identity":true}',
        start % 2 + '"part","cascade":true,"restart_identity":true}',
    ]


@pytest.mark.since("9.6")
def test_messages(capture):
    run = capture(
        "",
        r"""SELECT pg_logical_emit_message(true, 'a', 'é');
        SELECT pg_logical_emit_message(false, 'b', '\xff00'::bytea);""",
    )
    assert bodies(run) == [
        '{"op":"message","seq":1,"transactional":true,"prefix":"a","content":"é"}',
        '{"op":"message","transactional":false,"prefix":"b","content_hex":"ff00"}',
    ]
    assert [event["op"] for event in run.events] == ["begin", "message", "commit", "message"]
    assert "xid" not in run.events[-1]


def test_new_table_byte_for_byte(capture):
    run = capture("", "CREATE TABLE item(id int PRIMARY KEY, price numeric(8,2))")
    assert bodies(run) == [
        '{"op":"schema","seq":1,"schema":"public","table":"item","before":null,'
        '"after":{"schema":"public","table":"item","columns":['
        '{"number":1,"name":"id","type":"integer","not_null":true},'
        '{"number":2,"name":"price","type":"numeric(8,2)","not_null":false}],'
        '"identity":"default","key":["id"]}}'
    ]


def test_column_types_are_named_as_the_server_names_them(db, capture):
    run = capture(
        "CREATE SCHEMA s; CREATE TYPE s.e AS ENUM ()",
        """CREATE TABLE t(a varchar(5)[], b char(3), c bpchar, d numeric(4), e timestamptz(2),
            f time(0), g interval day to second(1), h bit(3), i varbit(4), j "char", k float4,
            l s.e[], m interval year, n timetz, o int2[])""",
    )
    types = db.rows("""SELECT format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum""")
    assert [(c["type"],) for c in schema_events(run)[0]["after"]["columns"]] == types


def test_schema_events_have_the_shape_before_and_after(capture):
    run = capture(
        ITEM,
        """ALTER TABLE item RENAME price TO cost; ALTER TABLE item RENAME TO thing;
        ALTER TABLE thing REPLICA IDENTITY FULL; DROP TABLE thing;""",
    )
    column, table, identity, drop = schema_events(run)
    assert column["before"]["columns"][1] | {"name": "cost"} == column["after"]["columns"][1]
    assert (table["before"]["table"], table["after"]["table"]) == ("item", "thing")
    assert (identity["before"]["identity"], identity["after"]["identity"]) == ("default", "full")
    assert (drop["table"], drop["before"], drop["after"]) == ("thing", identity["after"], None)


def test_consecutive_statements_make_one_event_before_the_next_row(capture):
    run = capture(
        ITEM,
        """BEGIN; INSERT INTO item VALUES (1); ALTER TABLE item DROP body;
        ALTER TABLE item ADD a int; INSERT INTO item VALUES (2); ALTER TABLE item ADD b int;
        COMMIT""",
    )
    steps = [(event["op"], event["seq"]) for event in run.events[1:-1]]
    assert steps == [("insert", 1), ("schema", 2), ("insert", 3), ("schema", 4)]
    first = schema_events(run)[0]
    assert column_names(first["before"]) == ["id", "price", "body"]
    assert column_names(first["after"]) == ["id", "price", "a"]


def test_ddl_that_changes_no_shape_gives_nothing(capture):
    run = capture(
        ITEM + LARGE + "ALTER TABLE item ADD n int DEFAULT 1",
        """CREATE INDEX ON item(price); GRANT ALL ON item TO PUBLIC; CREATE VIEW v AS TABLE item;
        VACUUM FULL item; CLUSTER item USING item_pkey; ANALYZE item;
        CREATE TEMP TABLE s(a int);""",
    )
    assert run.text == ""


@pytest.mark.since("12")
def test_missing_and_generated_are_marked(capture):
    run = capture(
        "CREATE TABLE t(id int, g int GENERATED ALWAYS AS (id) STORED)",
        "ALTER TABLE t ADD price numeric(8,2) DEFAULT 9.5",
    )
    assert '"name":"g","type":"integer","not_null":false,"generated":true}' in run.text
    assert '"type":"numeric(8,2)","not_null":false,"missing":9.50}' in run.text


@pytest.mark.parametrize(
    ("setup", "script", "row"),
    [
        ("", "ALTER TABLE t ALTER n TYPE text USING n * 2", {"n": "10"}),
        ("", "ALTER TABLE t ADD s serial", {"n": 5, "s": 1}),
        ("ALTER TABLE t SET UNLOGGED", "ALTER TABLE t SET LOGGED", {"n": 5}),
        (
            "ALTER TABLE t RENAME TO u; CREATE MATERIALIZED VIEW t AS TABLE u",
            "REFRESH MATERIALIZED VIEW t",
            {"n": 5},
        ),
    ],
)
def test_a_rewrite_is_a_reload(capture, setup, script, row):
    run = capture(f"CREATE TABLE t(n int); INSERT INTO t VALUES (5); {setup}", script)
    assert run.rows == [("truncate", "t", None), ("insert", "t", row)]
    assert [event["reload"] for event in run.events if event["op"] == "truncate"] == [True]


@pytest.mark.since("10")
def test_names_are_those_at_the_commit(db, walcap):
    db.script("CREATE SCHEMA s; CREATE TYPE e AS ENUM ('old'); CREATE TABLE s.t(v e, a e[])")
    walcap.init()
    writer = db.connect()
    writer.sql("BEGIN", "INSERT INTO s.t VALUES ('old', '{old}')")
    db.sql("ALTER SCHEMA s RENAME TO z", "ALTER TYPE e RENAME VALUE 'old' TO 'new'")
    writer.sql("COMMIT")
    db.sql("ALTER SCHEMA z RENAME TO later", "ALTER TYPE e RENAME VALUE 'new' TO 'later'")
    (insert,) = (event for event in walcap.drain().events if event["op"] == "insert")
    assert (insert["schema"], insert["new"]) == ("z", {"v": "new", "a": "{new}"})


def test_a_transactions_own_later_ddl_does_not_rename_its_rows(capture):
    run = capture(
        "CREATE TABLE t(a int)",
        """BEGIN; INSERT INTO t VALUES (1); ALTER TABLE t RENAME a TO b; ALTER TABLE t RENAME TO u;
        INSERT INTO u VALUES (2); COMMIT""",
    )
    assert rows_of(run.events) == [("insert", "t", {"a": 1}), ("insert", "u", {"b": 2})]
