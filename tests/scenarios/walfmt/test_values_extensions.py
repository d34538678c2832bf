"""Values of extensions' types come out as the server itself prints them."""

import pytest

from lib import Cluster, default_version
from lib.installs import conda_environment
from value_literals import Literals
from value_tables import SEEDS, ValueTables, quoted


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

    return {
        "geometry": lambda: shape(["", "SRID=3857;", "SRID=998999;"], curves=True),
        "geography": lambda: shape(["", "SRID=4269;"], curves=False),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_postgis(new_walcap, seed):
    with Cluster(default_version()) as server:
        db = server.create_database()
        db.sql("CREATE EXTENSION postgis")
        check_random_values(db, new_walcap(db), postgis_types, seed)


@pytest.mark.since(10)
def test_type_without_a_decoder_stops_the_run_unless_hex_is_asked_for(db, walcap):
    db.sql("CREATE EXTENSION isn; CREATE TABLE t (book isbn13, books isbn13[])")
    walcap.init()
    db.sql("INSERT INTO t VALUES ('978-0-393-04002-9', '{978-0-393-04002-9}')")

    log = walcap.drain(expect=1).log
    assert "isbn13 has no decoder" in log
    assert "--unknown-types=hex" in log

    stored = "\\x" + (9780393040029 * 2).to_bytes(8, "little").hex()
    row = {"book": stored, "books": f"{{{quoted(stored)}}}"}
    assert walcap.drain("--unknown-types=hex").rows == [("insert", "t", row)]
