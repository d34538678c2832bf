"""Every column type comes out of the binlog and the copy as the server's own SELECT gives it."""

import json

import pytest

from binlogs import only
from engines import on
from mysql_values import Columns, text_literal

ROWS = 25
TABLES = 4


def fill(source, seed, insertable=False):
    """Gives each table's columns."""
    charsets = [row[0] for row in source.db.rows("SHOW CHARACTER SET") if row[0] != "binary"]
    maker = Columns(seed, source.kind, sorted(charsets), insertable)
    every = maker.every()
    tables = {f"t{seed}_{number}": every[number::TABLES] for number in range(TABLES)}
    source.sql("SET sql_mode = ''")
    for name, columns in tables.items():
        listed = ", ".join(f"c{number} {column.type}" for number, column in enumerate(columns))
        source.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, {listed})")
        rows = (
            [str(row), *("NULL" if maker.random.random() < 0.1 else x.literal() for x in columns)]
            for row in range(ROWS)
        )
        source.sql(f"INSERT INTO {name} VALUES " + ", ".join(f"({', '.join(x)})" for x in rows))
    return tables


def selected(source, name, columns):
    listed = ", ".join(x.selected.format(f"c{number}") for number, x in enumerate(columns))
    with source.db.connect(raw=True) as session:
        return session.rows(f"SELECT {listed} FROM {name} ORDER BY id")


def check_seed(source, seed):
    tables = fill(source, seed)
    wanted = {name: selected(source, name, columns) for name, columns in tables.items()}
    for name in tables:
        source.sql(f"UPDATE {name} SET id = id - {ROWS}", f"DELETE FROM {name}")

    images = [
        (event["table"], event[part])
        for event in source.drain().events
        for part in ("old", "new")
        if part in event
    ]
    assert len(images) == 4 * ROWS * TABLES
    for name, image in images:
        row = wanted[name][image["id"] % ROWS]
        for number, (column, value) in enumerate(zip(tables[name], row, strict=True)):
            found = image[f"c{number}"]
            assert (None if found is None else column.seen(found)) == (
                None if value is None else column.expect(value)
            ), f"seed {seed}, {column.type[:60]}"


@pytest.mark.parametrize("seed", [1, 2])
def test_every_type_is_as_select_gives_it(source, seed):
    check_seed(source, seed)


@pytest.mark.long
def test_every_type_over_many_seeds(source):
    for seed in range(3, 103):
        check_seed(source, seed)


def test_the_copy_and_the_binlog_give_the_same_values(source, make_target):
    """A server of the same kind can hold them all, zero dates and NULs too."""
    copied, followed = make_target(source.kind), make_target(source.kind)
    tables = fill(source, 0, insertable=True)
    source.fetch(copied)
    source.drain("--target", followed.uri)
    for made in (copied, followed):
        source.verify(made)
        with made.db.connect(raw=True) as session:
            for name, columns in tables.items():
                listed = ", ".join(x.selected.format(f"c{n}") for n, x in enumerate(columns))
                found = session.rows(f"SELECT {listed} FROM {name} ORDER BY id")
                for theirs, ours in zip(selected(source, name, columns), found, strict=True):
                    for column, a, b in zip(columns, theirs, ours, strict=True):
                        assert (a and column.expect(a)) == (b and column.expect(b)), column.type


@only("mysql")
def test_partial_updates_of_json_give_the_whole_document(source):
    document = {"a": [1, "some text", {"b": None}, 4], 'odd "key"\n': "long enough", "é": {"x": 1}}
    odd = text_literal('$."odd \\"key\\"\\n"')
    edits = [
        "JSON_SET(doc, '$.a[1]', 'short')",
        f"JSON_REPLACE(doc, {odd}, 'less', '$.a[last]', 7, '$.a[last-3]', TRUE)",
        "JSON_REMOVE(doc, '$.a[2].b', '$.a[0]')",
        "JSON_SET(JSON_REMOVE(doc, '$.\"é\".x'), '$.\"é\".y', 2)",
        "JSON_SET(JSON_REMOVE(doc, '$.a[0]'), '$.a[9]', 5)",
        f"JSON_REMOVE(doc, {odd})",
        "doc",
    ]
    source.sql("CREATE TABLE t (id int PRIMARY KEY, absent json, doc json, other json)")
    source.db.rows(
        "INSERT INTO t VALUES (0, NULL, %s, '[]')", json.dumps(document | {"z": "z" * 999})
    )
    source.mark()
    source.sql("SET binlog_row_value_options = PARTIAL_JSON")
    wanted = []
    for edit in edits:
        source.sql(f"UPDATE t SET id = id + 1, doc = {edit}, other = JSON_ARRAY(id)")
        wanted += source.db.rows("SELECT absent, doc, other FROM t")
    assert [row[2] for row in source.logged()].count("Update_rows_partial") >= len(edits)

    rows = source.drain().rows
    assert [(new["absent"], new["doc"], new["other"]) for _, _, new in rows] == wanted


@on("postgresql", "cockroachdb", "sqlite")
def test_usual_values_reach_another_engine(source, target):
    source.sql(
        "CREATE TABLE t (id bigint unsigned PRIMARY KEY, a mediumint unsigned, b decimal(30,10),"
        " c bit(5), d enum('x','y'), e set('p','q'), f time(3), g datetime(6), h timestamp(2) NULL,"
        " i year, j varchar(5) CHARSET latin1, k binary(3), l json, m point, n float, o date)",
        "INSERT INTO t VALUES (18446744073709551615, 16777215, -1.5, 5, 'y', 'p,q', '-838:59:58.5',"
        " '9999-12-31 23:59:59.000001', '2038-01-19 03:14:07.5', 2155, '€', 'a', '{\"a\": 1e20}',"
        " POINT(1, 2), 16777216, '1000-01-01')",
    )
    source.fetch(target)
    source.sql("INSERT INTO t SELECT 1, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o FROM t")
    source.drain("--target", target.uri)
    source.verify(target)
    followed, copied = target.dump("t", source.db.name)
    assert followed[1:] == copied[1:]
    assert int(copied[0]) == 2**64 - 1


@only("mariadb")
@on("sqlite")
def test_a_year_of_two_digits_keeps_its_century(source, target):
    insert = "INSERT INTO t VALUES (1970), (2155), ('0000')"
    source.sql("CREATE TABLE t (y year(2))", insert)
    source.fetch(target)
    source.sql(insert)
    source.drain("--target", target.uri)
    assert target.dump("t") == [(0,), (0,), (1970,), (1970,), (2155,), (2155,)]
