"""Values of extensions' types come out as the server itself prints them."""

import re
from pathlib import Path

import psycopg2
import pytest

from lib import Cluster, default_version
from lib.installs import conda_environment
from value_literals import Literals
from value_tables import SEEDS, ValueTables, captured_text, quoted, server_text


def check_random_values(db, walcap, types, seed):
    tables = ValueTables(db, Literals(seed, db.cluster.major))
    walcap.init()
    for type_name, make in types(tables.rng).items():
        tables.add(type_name, make)
    tables.check(walcap.drain())


def contrib_types(r):
    def pair():
        return f"{quoted(r.text())}=>{r.one_of('NULL', *[quoted(r.text())] * 3)}"

    def label():
        return r.several(lambda: r.choice("abZ09_"), "", 1, 18)

    def word():
        return label() + "".join(r.sample("%@*", r.randint(0, 3)))

    def level():
        repeats = r.one_of("", "", "{0}", "{2}", "{,}", "{3,}", "{,4}", "{1,5}")
        words = r.maybe("!") + r.several(word, "|", 1, 3)
        return r.one_of("*" + repeats, words + (repeats if r.major >= 13 else ""))

    return {
        "hstore": lambda: r.several(pair),
        "citext": r.text,
        "ltree": lambda: r.several(label, "."),
        "lquery": lambda: r.several(level, ".", least=1),
        "ltxtquery": lambda: r.boolean_query(word, "&|"),
    }


@pytest.mark.since(10)
@pytest.mark.parametrize("seed", SEEDS)
def test_hstore_citext_and_ltree(db, walcap, seed):
    db.sql("CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree")
    check_random_values(db, walcap, contrib_types, seed)


def cube_seg_and_intarray_types(r):
    def cube():
        corner = [r.float8() for _ in range(r.randint(0, 4))]
        other = [r.one_of(number, r.float8) for number in corner]
        return f"({','.join(corner)})" + r.maybe(f",({','.join(other)})")

    def number():
        return r.maybe("-") + r.digits(4) + r.maybe("." + r.digits(4)) + r.maybe(exponent)

    def exponent():
        return f"e{r.randint(-8, 4)}"

    def seg():
        low, high = sorted([number(), number()], key=float)
        lower, upper = (r.maybe(r.choice("<>")) + bound for bound in (low, high))
        spread = f"{low}(+-){high.lstrip('-')}"
        ranges = [f"{lower} ..", f".. {upper}", f"{lower} .. {upper}", f"~{low} .. ~{high}"]
        return r.one_of(lower, "~" + low, spread, *ranges)

    return {
        "cube": cube,
        "seg": seg,
        "query_int": lambda: r.boolean_query(lambda: str(r.signed(32)), "&|"),
    }


@pytest.mark.since(10)
@pytest.mark.parametrize("seed", SEEDS)
def test_cube_seg_and_intarray(db, walcap, seed):
    db.sql("CREATE EXTENSION cube; CREATE EXTENSION seg; CREATE EXTENSION intarray")
    check_random_values(db, walcap, cube_seg_and_intarray_types, seed)


def check_queries(db, walcap, **queries):
    """Makes a table of each query's rows, and compares it with the server's text."""
    walcap.init()
    for table, query in queries.items():
        db.sql(f"CREATE TABLE {table} AS SELECT row_number() OVER () AS id, * FROM ({query}) q")
    captured = captured_text(walcap.drain())
    for table in queries:
        for row, expected in zip(captured[table], server_text(db, table), strict=True):
            assert row == expected


@pytest.mark.since(10)
def test_contrib_values_that_random_ones_miss(db, walcap):
    db.sql("CREATE EXTENSION cube; CREATE EXTENSION seg; CREATE EXTENSION intarray")
    deepest = 14 if db.cluster.major <= 13 else 13  # newer servers refuse the overflow
    check_queries(
        db,
        walcap,
        cubes="""VALUES (cube_inter('(0),(1)', '(1),(2)')), (cube_enlarge('(1),(3)', -5, 1)),
            ('(0),(-0)'), (cube(array_fill(1.5, '{100}'), array_fill(2, '{100}')))""",
        segs="""SELECT format('%se%s', digits, exponent)::seg FROM generate_series(-7, 7) exponent,
            unnest('{0,-0.00,1,-1.0,9.99,1.2345,9.999999,-1.23456789}'::text[]) digits""",
        # Only an array has room for this. At depth 14 the distance between operands overflows.
        queries=f"""WITH RECURSIVE tree(depth, query) AS (
                SELECT 0, '1' UNION ALL
                SELECT depth + 1, format('(%s)&!(%1$s|2)', query) FROM tree WHERE depth < 14
            ) SELECT ARRAY[query::query_int] FROM tree WHERE depth = {deepest}""",
    )


@pytest.mark.since(10)
def test_seg_with_one_approximate_bound_is_printed_whole(db, walcap):
    """Older minor releases print these as '~1 .. ' and '1 .. 2'."""
    db.sql("CREATE EXTENSION seg; CREATE TABLE t (a seg, b seg)")
    walcap.init()
    db.sql("INSERT INTO t VALUES ('~1 .. 2', '1 .. ~2')")
    assert walcap.drain().rows == [("insert", "t", {"a": "~1 .. 2", "b": "1 .. ~2"})]


@pytest.mark.since(10)
@pytest.mark.before(11)
def test_chkpass(db, walcap):
    db.sql("CREATE EXTENSION chkpass")
    check_random_values(db, walcap, lambda r: {"chkpass": lambda: ":" + r.text()}, seed=1)


ISN_PREFIXES = {
    "ean13": [""],
    "isbn": ["978", "9791"],
    "isbn13": ["978", "9791"],
    "ismn": ["9790"],
    "ismn13": ["9790"],
    "issn": ["977"],
    "issn13": ["977"],
    "upc": ["0"],
}


def isn_types(r):
    def number(prefixes):
        digits = r.choice(prefixes) + f"{r.randrange(10**12):012}"
        return digits[:12] + "?" + r.maybe("!")

    return {name: lambda p=prefixes: number(p) for name, prefixes in ISN_PREFIXES.items()}


@pytest.mark.since(10)
@pytest.mark.parametrize("seed", SEEDS)
def test_isn(db, walcap, seed):
    db.sql("CREATE EXTENSION isn")
    check_random_values(db, walcap, isn_types, seed)


def isn_range_edges(db):
    """Numbers on both sides of each edge of the ranges, as the server's own library has them."""
    [(directory,)] = db.rows("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'")
    library = Path(directory, "isn.so").read_text("latin-1")
    starts = {f"{prefix:03}" for prefix in range(1000)}
    for group, publisher in re.findall(r"([0-9]+)-([0-9]+)\0", library):
        # The linker stores 0-19 as the end of 80-19.
        for end in (group[i:] for i in range(len(group))):
            starts.add(f"978{end}{publisher}")
            if end in ("0", "10"):
                starts.add(f"979{end}{publisher}")
    assert len(starts) > 2800
    edges = {int(start.ljust(12, digit)[:12]) for start in starts for digit in "09"}
    return sorted({(edge + step) % 10**12 for edge in edges for step in (-1, 0, 1)})


@pytest.mark.since(10)
def test_isn_hyphens_at_the_edges_of_every_range(db, walcap):
    db.sql("CREATE EXTENSION isn")
    numbers = ",".join(f"{number:012}?" for number in isn_range_edges(db))
    short = "CASE WHEN n::text ~ '^(978|979-?[1-9])' THEN n::isbn END AS isbn"
    check_queries(db, walcap, t=f"SELECT n, {short} FROM unnest('{{{numbers}}}'::ean13[]) n")


def accepts_input(db, type_name):
    try:
        db.sql(f"SELECT ''::{type_name}")
    except psycopg2.Error as error:
        return not re.search("cannot accept a value|not implemented", str(error), re.IGNORECASE)
    return True


@pytest.mark.since(10)
def test_every_contrib_type_that_accepts_input_has_a_decoder(db, walcap):
    # These are not contrib's, or need a procedural language that may not be installed.
    others = "^(postgis|address_standardizer|pg_repack)|(^|_)pl(perl|python|tcl|pgsql)"
    extensions = db.rows("SELECT name FROM pg_available_extensions WHERE name !~ %s", others)
    db.sql(*(f'CREATE EXTENSION IF NOT EXISTS "{name}" CASCADE' for (name,) in extensions))
    types = db.rows(
        "SELECT typname FROM pg_type WHERE typtype = 'b' AND typname !~ '^_'"
        " AND typnamespace <> 'pg_catalog'::regnamespace"
    )
    db.sql(f"CREATE TABLE t ({', '.join(f'{name} {name}' for (name,) in types)})")

    report = walcap.call("preflight", "--json", expect=1).text
    named = set(re.findall(r"holds type (\w+), which has no decoder", report))
    assert "gtrgm" in named
    assert named == {name for (name,) in types if not accepts_input(db, name)}


def vector_types(r):
    def half():
        return f"{r.uniform(-2, 2) * 2 ** r.randint(-26, 14):.9g}"

    def sparse():
        indexes = r.sample(range(1, 1001), r.randint(0, 5))
        return "{" + ",".join(f"{i}:{r.floating('f', 6)}" for i in indexes) + "}/1000"

    return {
        "vector": lambda: f"[{r.several(lambda: r.floating('f', 6), ',', 1, 9)}]",
        "halfvec": lambda: f"[{r.several(half, ',', 1, 9)}]",
        "sparsevec": sparse,
    }


@pytest.mark.conda
@pytest.mark.parametrize("seed", SEEDS)
def test_pgvector(new_walcap, seed):
    bindir = conda_environment("18-pgvector", "postgresql=18", "pgvector")
    with Cluster("18", bindir=bindir) as server:
        db = server.create_database()
        db.sql("CREATE EXTENSION vector")
        check_random_values(db, new_walcap(db), vector_types, seed)


def well_known_text(r, dimensions, curves, depth=2):
    def point():
        return " ".join(f"{r.uniform(-80, 80):.{r.randrange(12)}f}" for _ in "XY" + dimensions)

    def line():
        return f"({r.several(point, ',', 2, 4)})"

    def ring(inner=3):
        return f"({(first := point())},{r.several(point, ',', inner, inner)},{first})"

    def many(make):
        return lambda: f"({r.several(make, ',', 1, 3)})"

    def arc():
        return f"CIRCULARSTRING {dimensions} {ring()}"

    bodies = {
        "POINT": lambda: f"({point()})",
        "LINESTRING": line,
        "POLYGON": many(ring),
        "MULTIPOINT": many(lambda: r.one_of("EMPTY", f"({point()})")),
        "MULTILINESTRING": many(line),
        "MULTIPOLYGON": many(many(ring)),
    }
    if curves:
        bodies |= {
            "CIRCULARSTRING": ring,
            "COMPOUNDCURVE": lambda: f"({arc()})",
            "CURVEPOLYGON": many(arc),
            "MULTICURVE": many(arc),
            "MULTISURFACE": many(many(ring)),
            "POLYHEDRALSURFACE": many(many(ring)),
            "TRIANGLE": lambda: f"({ring(2)})",
            "TIN": many(lambda: f"({ring(2)})"),
        }
    kind, body = r.choice(list(bodies.items()))
    if depth > 0 and r.random() < 0.3:
        kind = "GEOMETRYCOLLECTION"
        body = many(lambda: well_known_text(r, dimensions, curves, depth - 1))
    return f"{kind} {dimensions} {r.one_of('EMPTY', *[body] * 4)}"


def postgis_types(r):
    def shape(srids, curves):
        return r.choice(srids) + well_known_text(r, r.choice(["", "Z", "M", "ZM"]), curves)

    def coordinate():
        near_one = repr(r.uniform(-1, 1) * 10 ** r.randint(-9, 17))
        return r.one_of(r.float8, near_one, near_one, "1e23", "1e15", "1e-8", "0.9999999999999999")

    def filled(pattern):
        return re.sub("#", lambda _: coordinate(), pattern)

    return {
        "box2d": lambda: filled("BOX(# #,# #)"),
        "box3d": lambda: filled("BOX3D(# # #,# # #)"),
        "spheroid": lambda: filled(f'SPHEROID["{r.digits(12)} a,b",#,#]'),
        "geometry": lambda: shape(["", "SRID=3857;", "SRID=998999;"], curves=True),
        "geography": lambda: shape(["", "SRID=4269;"], curves=False),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_postgis(new_walcap, seed):
    with Cluster(default_version()) as server:
        db = server.create_database()
        db.sql("CREATE EXTENSION postgis")
        check_random_values(db, new_walcap(db), postgis_types, seed)


def test_type_without_a_decoder_stops_the_run_unless_hex_is_asked_for(db, walcap):
    db.script("""CREATE TYPE odd;
        CREATE FUNCTION odd_in(cstring) RETURNS odd STRICT LANGUAGE internal AS 'int8in';
        CREATE FUNCTION odd_out(odd) RETURNS cstring STRICT LANGUAGE internal AS 'cstring_out';
        CREATE TYPE odd(INPUT = odd_in, OUTPUT = odd_out, LIKE = int8);
        CREATE TABLE t (book odd, books odd[]);""")
    walcap.init()
    db.sql("INSERT INTO t VALUES ('9780393040029', '{9780393040029}')")

    log = walcap.drain(expect=1).log
    assert "odd has no decoder" in log
    assert "--unknown-types=hex" in log

    stored = "\\x" + (9780393040029).to_bytes(8, "little").hex()
    row = {"book": stored, "books": f"{{{quoted(stored)}}}"}
    assert walcap.drain("--unknown-types=hex").rows == [("insert", "t", row)]
