"""An amount of money arrives as that amount, whatever lc_monetary either side has."""

import os
from decimal import Decimal
from unittest import mock

import pytest

from lib import Cluster
from lib.installs import compiled_locales

# es_AR has the dollar sign with the separators exchanged, ja_JP no decimal places and ar_KW three.
LOCALES = ("de_DE", "es_AR", "ja_JP", "ar_KW")


@pytest.fixture(scope="module")
def server():
    with mock.patch.dict(os.environ, LOCPATH=str(compiled_locales(*LOCALES))), Cluster() as made:
        # Only the server needs it, and glibc leaks a copy of it, which LeakSanitizer reports.
        del os.environ["LOCPATH"]
        yield made


@pytest.fixture
def database(server):
    def make(locale):
        db = server.create_database()
        set_locale(db, locale)
        return db

    yield make
    server.drop_slots()


def set_locale(db, locale):
    locale += ".UTF-8" * (locale != "C")
    db.sql(f"ALTER DATABASE {db.name} SET lc_monetary = '{locale}'")
    db.sql(f"SET lc_monetary = '{locale}'")


def amounts(db):
    return db.rows("SELECT id, m::numeric, d::money::numeric, a::numeric[] FROM t ORDER BY id")


def insert(db, first, numbers):
    for i, number in enumerate(numbers, first):
        amount = f"({number})::money"
        array = f"ARRAY[[{amount}, NULL], [0::money, {amount}]]::money[]"
        db.sql(f"INSERT INTO t VALUES ({i}, {amount}, {amount}, {array})")


@pytest.mark.parametrize(
    ("ours", "theirs", "numbers"),
    [
        ("C", "es_AR", ["1234.56", "-0.05", "92233720368547758.07"]),
        ("es_AR", "C", ["1234.56", "-1234567.8"]),
        ("de_DE", "ar_KW", ["1234.56", "-1"]),
        ("ja_JP", "de_DE", ["999", "-1234567"]),
        ("ja_JP", "ja_JP", ["1000", "-1"]),
    ],
)
def test_amounts_survive_the_copy_the_stream_and_ddl(new_walcap, database, ours, theirs, numbers):
    source, target = database(ours), database(theirs)
    source.sql(
        "CREATE DOMAIN price AS money; CREATE TABLE t(id int, m money, d price, a money[])",
        "ALTER TABLE t REPLICA IDENTITY FULL",
    )
    walcap, flags = new_walcap(source), ["--target", target.dsn]
    insert(source, 0, numbers)
    walcap.drain("--snapshot", *flags)
    insert(source, 10, numbers)
    source.sql(f"ALTER TABLE t ADD n money DEFAULT ({numbers[0]})::money")
    source.sql("UPDATE t SET id = id + 100", "DELETE FROM t WHERE id = 101")
    walcap.drain(*flags)
    assert amounts(target) == amounts(source)
    assert target.rows("SELECT DISTINCT n::numeric FROM t") == [(Decimal(numbers[0]),)]
    walcap.call("verify", *flags)
    target.sql("UPDATE t SET m = m / 10 WHERE id = 100")
    walcap.call("verify", *flags, expect=1)


def test_a_number_is_not_read_by_the_targets_separators(new_walcap, database):
    source, target = database("C"), database("de_DE")
    source.sql("CREATE TABLE t AS SELECT 1.5 AS m")
    target.sql("CREATE TABLE t(m money)")
    walcap = new_walcap(source)
    walcap.call("fetch", "--target", target.dsn)
    assert target.value("SELECT m::numeric FROM t") == Decimal("1.5")
    report = walcap.call("verify", "--target", target.dsn, expect=None).text
    assert "1 row, the same on both sides" in report


@pytest.mark.parametrize(
    ("ours", "theirs", "value", "cause"),
    [
        ("C", "ja_JP", "1.5::money", "would be rounded"),
        ("ja_JP", "C", "1000::money", "may or may not have decimal places"),
        ("es_AR", "C", "ROW(1234.56)::offer", "its type has money in it"),
    ],
)
def test_an_amount_that_would_change_waits_for_the_remedy(
    new_walcap, database, ours, theirs, value, cause
):
    source, target = database(ours), database(theirs)
    source.sql("CREATE TYPE offer AS (price money)", f"CREATE TABLE t AS SELECT {value} AS v")
    walcap = new_walcap(source)
    log = walcap.drain("--snapshot", "--target", target.dsn, expect=1).log
    assert "column v: " in log
    assert cause in log
    assert "give the target the source's lc_monetary" in log
    set_locale(target, ours)
    walcap.drain("--snapshot", "--target", target.dsn)
    assert target.rows("SELECT v::text FROM t") == source.rows("SELECT v::text FROM t")


def test_sql_statements_bring_the_amount_or_fail(new_walcap, database):
    source, other, coarse = database("C"), database("es_AR"), database("ja_JP")
    source.sql("CREATE TABLE t AS SELECT (-1234.56)::money AS m")
    script = new_walcap(source).drain("--snapshot", "--format", "sql").text
    other.script(script)
    assert other.value("SELECT m::numeric FROM t") == Decimal("-1234.56")
    with pytest.raises(Exception, match="lc_monetary"):
        coarse.sql(script)
    coarse.sql("ROLLBACK")
    set_locale(coarse, "C")
    coarse.sql("DROP TABLE IF EXISTS t", script)
    assert coarse.value("SELECT m::numeric FROM t") == Decimal("-1234.56")
