"""Values of the built-in types come out as the server itself prints them."""

import re

import pytest

from lib.installs import compiled_locales
from value_literals import Literals
from value_tables import SEEDS, ValueTables, captured_text, range_literal, server_text


def numbers(r, _):
    return {
        "bool": lambda: r.choice("tf"),
        "int2": lambda: str(r.signed(16)),
        "int4": lambda: str(r.signed(32)),
        "int8": lambda: str(r.signed(64)),
        "oid": lambda: str(r.unsigned(32)),
        "float4": r.float4,
        "float8": r.float8,
        "numeric": r.numeric,
        "money": lambda: f"{r.signed(56)}.{r.digits(2)}",
        "numrange": lambda: range_literal(r, [r.numeric(), r.numeric()]),
        "int4range": lambda: range_literal(r, [str(r.signed(30)), str(r.signed(30))]),
        "int8multirange": lambda: "{" + r.several(lambda: short_range(r), most=12) + "}",
    }


def short_range(r):
    return f"[{(low := r.signed(40))},{low + 2}]"


def strings(r, _):
    return {
        "text": r.text,
        "varchar": r.text,
        "char(12)": lambda: r.text()[:12],
        "name": r.text,
        "refcursor": r.text,
        '"char"': r.char,
        "bytea": r.bytea,
        "varbit": r.bits,
        "bit(9)": lambda: f"{r.getrandbits(9):09b}",
        "mood": lambda: r.choice(["fine", "", "NULL", 'so, "so"', "雪"]),
    }


def times(r, _):
    return {
        "date": r.date,
        "time": r.time,
        "timetz": r.timetz,
        "timestamp": r.timestamp,
        "timestamptz": r.timestamp,
        "interval": r.interval,
        "abstime": r.abstime,
        "reltime": lambda: f"{r.signed(31)} seconds",
        "tinterval": lambda: f'["{r.abstime()}" "{r.abstime()}"]',
    }


def geometry(r, _):
    return {
        "point": lambda: r.shape("(#,#)"),
        "line": lambda: r.shape("{#,#,#}"),
        "lseg": lambda: r.shape("[(#,#),(#,#)]"),
        "box": lambda: r.shape("(#,#),(#,#)"),
        "circle": lambda: r.shape("<(#,#),#>"),
        "path": lambda: r.choice(["[%s]", "(%s)"]) % r.points(),
        "polygon": lambda: f"({r.points()})",
    }


def identifiers(r, _):
    return {
        "uuid": r.uuid,
        "inet": r.inet,
        "cidr": r.cidr,
        "macaddr": lambda: r.randbytes(6).hex(),
        "macaddr8": lambda: r.randbytes(8).hex(),
        "xid": lambda: str(r.unsigned(32)),
        "cid": lambda: str(r.unsigned(31)),
        "xid8": lambda: str(r.unsigned(64)),
        "oid8": lambda: str(r.unsigned(64)),
        "tid": lambda: f"({r.unsigned(32)},{r.unsigned(16)})",
        "pg_lsn": lambda: f"{r.unsigned(32):x}/{r.unsigned(32):x}",
        "txid_snapshot": r.snapshot,
        "pg_snapshot": r.snapshot,
        "int2vector": lambda: r.several(lambda: str(r.signed(16)), " "),
        "oidvector": lambda: r.several(lambda: str(r.unsigned(32)), " "),
    }


def documents(r, _):
    types = {
        "json": lambda: r.json(1),
        "jsonb": r.json,
        "jsonpath": r.jsonpath,
        "tsvector": r.tsvector,
        "tsquery": r.tsquery,
    }
    # conda-forge builds 9.5 and 9.6 without XML.
    return types | ({"xml": r.xml} if r.major >= 10 else {})


def references(r, db):
    db.sql(
        """CREATE ROLE "Capital"; CREATE ROLE "a ""b"" é"; CREATE ROLE "select";
        CREATE SCHEMA "Other"; CREATE TABLE "Other"."order" (); CREATE TABLE public.pg_am ();
        CREATE FUNCTION "Other".f("Other"."order", varchar[]) RETURNS int
            LANGUAGE sql AS 'SELECT 1';
        CREATE OPERATOR "Other".+ (procedure = int4pl, leftarg = int, rightarg = int);
        CREATE COLLATION "Other"."C" FROM "C";
        CREATE TEXT SEARCH CONFIGURATION "Other".simple (copy = simple);
        CREATE TEXT SEARCH DICTIONARY "Words" (template = simple)"""
    )

    def oid_in(catalog):
        oids = [str(oid) for (oid,) in db.rows(f"SELECT oid FROM {catalog} ORDER BY oid")]
        return lambda: r.one_of("0", "4000000000", *r.choices(oids, k=6), *oids[-4:])

    def aclitem():
        roles = ["postgres", "Capital", '"a ""b"" é"', "select"]
        letters = "arwdDxtXUCTc" + "sA" * (r.major >= 15) + "m" * (r.major >= 17)
        rights = r.several(lambda: r.choice(letters) + r.maybe("*"), "", most=9)
        return f"{r.choice(['', *roles])}={rights}/{r.choice(roles)}"

    return {
        "regproc": oid_in("pg_proc"),
        "regprocedure": oid_in("pg_proc"),
        "regoper": oid_in("pg_operator"),
        "regoperator": oid_in("pg_operator"),
        "regclass": oid_in("pg_class"),
        "regtype": oid_in("pg_type"),
        "regcollation": oid_in("pg_collation"),
        "regconfig": oid_in("pg_ts_config"),
        "regdictionary": oid_in("pg_ts_dict"),
        "regnamespace": oid_in("pg_namespace"),
        "regrole": oid_in("pg_roles"),
        "regdatabase": oid_in("pg_database"),
        "aclitem": aclitem,
    }


FAMILIES = [numbers, strings, times, geometry, identifiers, documents, references]

# The first version with the type, and the first without it.
LIFETIMES = {
    "abstime": (0, 12),
    "reltime": (0, 12),
    "tinterval": (0, 12),
    "macaddr8": (10, 99),
    "jsonpath": (12, 99),
    "xid8": (13, 99),
    "pg_snapshot": (13, 99),
    "regcollation": (13, 99),
    "int8multirange": (14, 99),
    "oid8": (19, 99),
    "regdatabase": (19, 99),
}


@pytest.mark.short
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_random_values(db, walcap, family, seed):
    db.sql("""CREATE TYPE mood AS ENUM ('fine', '', 'NULL', 'so, "so"', '雪')""")
    tables = ValueTables(db, Literals(seed, db.cluster.major))
    walcap.init()
    for type_name, make in family(tables.rng, db).items():
        since, before = LIFETIMES.get(type_name, (0, 99))
        if since <= db.cluster.major < before:
            tables.add(type_name, make)
    tables.check(walcap.drain())


@pytest.mark.short
def test_only_types_that_no_column_can_be_given_lack_a_decoder(db, walcap):
    types = db.rows(
        "SELECT typname FROM pg_type WHERE typtype IN ('b', 'r', 'm') AND typname !~ '^_'"
        " AND typnamespace = 'pg_catalog'::regnamespace"
    )
    db.sql(*(f'CREATE TABLE t{i} (value "{name}")' for i, (name,) in enumerate(types)))
    log = walcap.drain().log
    named = {name for (name,) in types if re.search(rf"\btype {name}\b", log)}
    index_entries = {"gtsvector", "pg_brin_bloom_summary", "pg_brin_minmax_multi_summary"}
    assert named == index_entries & {name for (name,) in types}


def assert_captures_table(db, walcap, table="t"):
    assert captured_text(walcap.drain())[table] == server_text(db, table)


def test_composites_with_old_shapes_and_compressed_fields(db, walcap):
    walcap.init()
    db.sql(
        """CREATE TYPE pair AS (a int2, gone text, wide float8, b text);
        CREATE UNLOGGED TABLE long_text AS SELECT repeat('ab "c', 1000) AS b;
        CREATE UNLOGGED TABLE old (id int, value pair);
        INSERT INTO old SELECT 1, (1, 'x', 2, b)::pair FROM long_text;
        INSERT INTO old VALUES (2, (NULL, NULL, 3, '')), (3, ROW(NULL, NULL, NULL, NULL));
        ALTER TYPE pair DROP ATTRIBUTE gone, DROP ATTRIBUTE wide, ADD ATTRIBUTE later int""",
        "CREATE TABLE t AS SELECT id, value, ARRAY[value, value] AS items FROM old",
    )
    assert_captures_table(db, walcap)


@pytest.mark.short
def test_char_above_ascii_is_escaped_on_every_version(db, walcap):
    walcap.init()
    db.sql('CREATE TABLE t AS SELECT (-61)::"char" AS c')
    assert walcap.drain().rows == [("insert", "t", {"c": r"\303"})]


def test_types_that_only_the_catalogs_make(db, walcap):
    walcap.init()
    db.sql("CREATE TABLE sample AS SELECT i % 7 a, i % 14 b, i % 5 c FROM generate_series(1, 99) i")
    columns = "(SELECT ev_action FROM pg_rewrite ORDER BY oid LIMIT 1)"
    if db.cluster.major < 10:
        columns += ", 'a literal' AS unknown"
    else:
        db.sql("CREATE STATISTICS s ON a, b, c FROM sample", "ANALYZE sample")
    if db.cluster.major >= 12:
        columns += ", stxdndistinct, stxddependencies, stxdmcv FROM pg_statistic_ext_data"
    elif db.cluster.major >= 10:
        columns += ", 'magnetic disk'::smgr, stxndistinct, stxdependencies FROM pg_statistic_ext"
    db.sql(f"CREATE TABLE t AS SELECT 1 AS id, {columns}")
    assert_captures_table(db, walcap)


def test_deep_values_up_to_the_limit(db, walcap):
    walcap.init()
    db.sql(
        """CREATE TABLE t AS SELECT 1 AS id,
            (repeat('[', 2000) || repeat(']', 2000))::jsonb AS document,
            (repeat('a & ', 300) || 'z')::tsquery AS query"""
    )
    assert_captures_table(db, walcap)

    db.sql("INSERT INTO t VALUES (2, (repeat('[', 2001) || repeat(']', 2001))::jsonb)")
    assert "jsonb value is nested more than 2000 levels deep" in walcap.drain(expect=1).log


def test_column_types_are_spelt_as_the_server_spells_them(db, walcap):
    types = """bool,int2,int4,int8,float4,float8,json,"char",char,char(3),bpchar,varchar,
        varchar(7)[],bit,bit(4),"bit",varbit,varbit(2),numeric,numeric(5),time,time(0),timetz,
        timetz(2),timestamp,timestamp(1),timestamptz,timestamptz(6),interval,interval(2),
        interval year,interval year to month,interval day to minute,interval hour to second(3),
        interval second(0)"""
    scale = -2 if db.cluster.major >= 15 else 999
    types = [*types.split(","), "numeric(8, 2)", f"numeric(999, {scale})"]
    walcap.init()
    db.sql(f"CREATE TABLE t ({', '.join(f'c{i} {name}' for i, name in enumerate(types))})")

    [created] = (event for event in walcap.drain().events if event["op"] == "schema")
    assert [(column["type"],) for column in created["after"]["columns"]] == db.rows(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
        " WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum"
    )


@pytest.mark.once
def test_money_follows_the_database_locale(new_cluster, new_walcap, monkeypatch):
    # A suffix, a separator of several bytes, no fraction, three digits of it, and parentheses.
    locales = ["de_DE", "fr_FR", "is_IS", "ar_KW", "en_HK"]
    monkeypatch.setenv("LOCPATH", str(compiled_locales(*locales)))
    server = new_cluster()
    # Only the server needs it, and glibc leaks a copy of it, which LeakSanitizer reports.
    monkeypatch.delenv("LOCPATH")
    rng = Literals(1, server.major)

    for node, name in enumerate(locales, 1):
        db = server.create_database()
        server.admin.sql(f"ALTER DATABASE {db.name} SET lc_monetary = '{name}.UTF-8'")
        walcap = new_walcap(db, node=node)
        walcap.init()
        db.rows(
            "CREATE TABLE t AS SELECT id, (n / 1000.0)::money AS amount"
            " FROM unnest(%s) WITH ORDINALITY AS amounts (n, id)",
            [rng.signed(60) for _ in range(100)],
        )
        assert "$" not in db.value("SELECT 1::money").replace("HK$", "")
        assert_captures_table(db, walcap)
