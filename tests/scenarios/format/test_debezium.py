"""--format debezium: what the comparison with the real Debezium cannot show."""

import base64
import datetime
import json
import random
import struct
from decimal import Decimal

import pytest

from binlogs import only
from lib import Walcap

PLAIN = ("--format", "debezium", "-o", "schemas.enable=false")


def events_of(output):
    return [json.loads(line, parse_float=Decimal) for line in output.splitlines()]


def drain(walcap, *options, **how):
    return walcap.drain(*PLAIN, *(word for x in options for word in ("-o", x)), **how)


def rows_after(run):
    return [event["value"]["after"] for event in events_of(run.stdout)]


def unscaled(text):
    raw = base64.b64decode(text)
    number = int.from_bytes(raw, "big", signed=True)
    assert len(raw) == (number + (number < 0)).bit_length() // 8 + 1, "the fewest bytes"
    return number


@pytest.mark.short
def test_random_numbers_and_times_read_back(walcap, db):
    r = random.Random(1)
    walcap.init()
    db.sql("CREATE TABLE t (n numeric, p numeric(40,7), f float8, d date, ts timestamp, z timetz)")
    edges = [sign * (2**bits + by) for bits in range(100) for by in (-1, 0) for sign in (1, -1)]
    rows = []
    for edge in edges:
        digits = f"{r.choice('+-')}{r.getrandbits(r.randrange(1, 900))}"
        number = Decimal(f"{digits}e{r.randrange(-60, 9)}")
        (bits,) = struct.unpack("d", r.randbytes(7) + bytes([r.randrange(0x7F)]))
        moment = datetime.datetime.min + datetime.timedelta(microseconds=r.randrange(3 * 10**17))
        zone = datetime.timezone(datetime.timedelta(minutes=r.randrange(-900, 900)))
        floating = r.choice([bits, round(r.uniform(-1, 1) * 10 ** r.randrange(-5, 9), 6)])
        rows.append((number, Decimal(f"{edge}e-7"), floating, moment, moment.replace(tzinfo=zone)))
    with db.session.connection.cursor() as cursor:
        values = [(*map(str, (n, p, f, ts, ts, z.timetz())),) for n, p, f, ts, z in rows]
        cursor.executemany("INSERT INTO t VALUES (%s, %s, %s, %s, %s, %s)", values)

    epoch = datetime.datetime(1970, 1, 1)
    for (n, p, f, moment, zoned), after in zip(rows, rows_after(drain(walcap)), strict=True):
        assert Decimal(f"{unscaled(after['n']['value'])}e-{after['n']['scale']}") == n
        assert Decimal(f"{unscaled(after['p'])}e-7") == p
        assert float(after["f"]) == f
        assert after["d"] == (moment - epoch).days
        assert after["ts"] == (moment - epoch) // datetime.timedelta(microseconds=1)
        assert datetime.time.fromisoformat(after["z"]) == zoned.astimezone(datetime.UTC).timetz()


@pytest.mark.once
def test_where_debezium_loses_a_value_walcap_keeps_it(walcap, db):
    walcap.init()
    db.sql("""CREATE TABLE t (k pg_lsn PRIMARY KEY, v int DEFAULT 5, n name, a int[],
        q text NOT NULL DEFAULT 'it''s');
        INSERT INTO t VALUES ('1/20000000', NULL, 'n', '{{1,2},{3,4}}'); DELETE FROM t""")
    inserted, deleted, _ = events_of(drain(walcap).stdout)
    assert inserted["key"] == {"k": "1/20000000"}
    after = inserted["value"]["after"]
    assert after == {"k": "1/20000000", "v": None, "n": "n", "a": [1, 2, 3, 4], "q": "it's"}
    assert deleted["value"]["before"]["q"] == "it's"


@pytest.mark.once
def test_each_loss_is_named_once(walcap, db):
    walcap.init()
    db.script("""CREATE TABLE t (id int PRIMARY KEY, b box, n numeric, f float8[]);
        ALTER TABLE t ALTER f SET STORAGE EXTERNAL;
        INSERT INTO t SELECT i, NULL, 'NaN', array_fill(1, '{300}') FROM generate_series(1, 2) i;
        CREATE TABLE keyless (a int); INSERT INTO keyless VALUES (1); DELETE FROM keyless;
        UPDATE t SET n = 'NaN'; TRUNCATE t; TRUNCATE t;""")
    log = drain(walcap).log
    for warning in (
        "public.t: column b is left out",
        "public.t: NaN or an infinity became null",
        "public.t: a large value that an update left alone became null",
        "public.t: a TRUNCATE is left out",
        "public.keyless: its replica identity lacks its key",
    ):
        assert log.count(warning) == 1, log


@pytest.mark.once
def test_a_value_without_a_form_stops_the_run_and_names_the_way_on(walcap, db):
    walcap.init()
    db.sql("CREATE TABLE t (n numeric NOT NULL); INSERT INTO t VALUES ('NaN')")
    stopped = drain(walcap, expect=1)
    assert (
        "table public.t: column n: Debezium's format has no form for the value NaN" in stopped.log
    )
    assert stopped.text == ""
    assert rows_after(drain(walcap, "decimal.handling.mode=string")) == [{"n": "NAN"}]


@pytest.mark.once
def test_a_placeholder_and_money_of_ones_own(walcap, db):
    db.script("""CREATE TABLE t (id int PRIMARY KEY, m money, body text);
        ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 1, repeat('x', 3000));""")
    walcap.init()
    db.sql("UPDATE t SET m = -1234.5")
    (after,) = rows_after(
        drain(walcap, "unavailable.value.placeholder=?", "money.fraction.digits=3")
    )
    assert (unscaled(after["m"]), after["body"]) == (-1234500, "?")


@pytest.mark.once
def test_another_encoding_gives_utf8(cluster, tmp_path):
    db = cluster.create_database(options="ENCODING 'LATIN1'")
    with Walcap(tmp_path, db) as walcap:
        walcap.init()
        db.sql("""CREATE TABLE "ü" ("ö" text PRIMARY KEY); INSERT INTO "ü" VALUES ('ñÿ')""")
        (event,) = events_of(drain(walcap).stdout)
    assert (event["topic"], event["key"]) == ("walcap.public._", {"ö": "ñÿ"})
    assert [event["value"]["source"][x] for x in ("db", "table")] == [db.name, "ü"]


@pytest.mark.once
@pytest.mark.threads
@pytest.mark.parametrize("output_format", ["debezium", "wal2json"])
def test_a_file_is_the_same_after_stops_and_a_lost_save(db, new_walcap, tmp_path, output_format):
    """A run that is peeked at stands for one that was killed before it saved its progress."""
    db.sql("CREATE TABLE t (id serial PRIMARY KEY)")
    steady, disturbed = (new_walcap(db, db.cluster.admin, node) for node in (1, 2))
    steady.init()
    disturbed.init()
    path = tmp_path / "events"
    flags = ("--format", output_format, "--jobs", 3)
    for _ in range(2):
        db.sql(*["INSERT INTO t SELECT FROM generate_series(1, 900)"] * 3)
        disturbed.drain(*flags, "--output", path)
    db.sql(*["INSERT INTO t DEFAULT VALUES"] * 3)
    with path.open("ab") as file:
        file.write(disturbed.drain(*flags, "--peek").stdout[:-10])
    disturbed.drain(*flags, "--output", path)
    assert path.read_bytes() == steady.drain(*flags).stdout


@pytest.mark.once
def test_a_snapshot_comes_as_reads_and_as_inserts(db, new_walcap):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, b bytea); INSERT INTO t VALUES (1, 'a'), (2, '')")
    first, second = (new_walcap(db, db.cluster.admin, node) for node in (1, 2))
    reads = [event["value"] for event in events_of(first.drain(*PLAIN, "--snapshot").stdout)]
    assert [(x["op"], x["source"]["snapshot"], x["after"]["b"]) for x in reads] == [
        ("r", "first", "YQ=="),
        ("r", "last", ""),
    ]
    lines = events_of(second.drain("--format", "wal2json", "--snapshot").stdout)
    assert [line["action"] for line in lines] == ["B", "I", "I", "C"]
    assert lines[1]["columns"][1] == {"name": "b", "type": "bytea", "value": "61"}


@only("mariadb")
def test_a_source_without_a_catalog(source):
    source.sql("CREATE TABLE t (id int PRIMARY KEY, p decimal(6,2), at datetime(3), b blob)")
    source.mark()
    source.sql("INSERT INTO t VALUES (1, 12.34, '1970-01-01 00:00:01.5', 'a')", "DELETE FROM t")
    inserted, deleted, tombstone = events_of(source.drain(*PLAIN).stdout)
    assert inserted["value"]["after"] == {"id": 1, "p": "BNI=", "at": 1500, "b": "YQ=="}
    assert (deleted["value"]["op"], tombstone["key"], tombstone["value"]) == ("d", {"id": 1}, None)
    lines = events_of(source.drain("--format", "wal2json", "--node", 2).stdout)
    assert [(x["type"], x["value"]) for x in lines[1]["columns"]] == [
        ("integer", 1),
        ("numeric(6,2)", Decimal("12.34")),
        ("timestamp(3) without time zone", "1970-01-01 00:00:01.5"),
        ("bytea", "61"),
    ]

    format_1 = ("--format", "wal2json", "-o", "format-version=1", "--node", 3)
    refused = source.drain(*format_1, "-o", "include-typmod=0", expect=1)
    assert "-o include-typmod=0 cannot be served" in refused.log
    _, deletion = events_of(source.drain(*format_1).stdout)
    assert deletion["change"][0]["oldkeys"]["keyvalues"][0] == 1
    hidden = source.drain(*PLAIN, "-o", "column.exclude.list=.*.t.(p|at|b),t.id", "--node", 4)
    assert events_of(hidden.stdout)[0]["value"]["after"] == {"id": 1}
    assert hidden.log.count("matches no") == 1


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("provide.transaction.metadata=true", "has no option 'provide.transaction.metadata'"),
        ("decimal.handling.mode=exact", "must be precise or double or string"),
        ("time.precision.mode=isostring", "time.precision.mode=isostring is not supported"),
        ("skipped.operations=c,r", "skipped.operations=c,r is not supported"),
        ("topic.prefix=a b", "must be letters, digits"),
        ("key.converter.schemas.enable=maybe", "must be true or false"),
        ("unavailable.value.placeholder=hex:00", "does not start with hex:"),
    ],
)
def test_an_option_that_is_not_supported_is_refused_by_name(new_walcap, option, message):
    assert message in drain(new_walcap(), option, expect=2).log
