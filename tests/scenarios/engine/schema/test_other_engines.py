"""Other engines get the indexes, keys, defaults and counters that they can express."""

import pytest

from engines import on

pytestmark = [pytest.mark.since(12), pytest.mark.slow]
others = on("mariadb", "mysql", "sqlite", "cockroachdb")

SCHEMA = """
CREATE TABLE kind (id serial PRIMARY KEY, name varchar(20) NOT NULL UNIQUE, CHECK (name <> ''));
CREATE TABLE item (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind int NOT NULL REFERENCES kind ON DELETE CASCADE, note text DEFAULT 'it''s',
    code varchar(9) UNIQUE,
    price numeric(6, 2) DEFAULT -1.5, sold bool DEFAULT true, made timestamptz NOT NULL
    DEFAULT now(),
    day date DEFAULT CURRENT_DATE, luck float8 DEFAULT random());
CREATE INDEX item_price ON item (price DESC, day);
CREATE INDEX item_lower ON item (lower(note));
INSERT INTO kind (name) VALUES ('tool'), ('Tool');
INSERT INTO item (kind, code) VALUES (1, 'a'), (2, 'b');
"""
FAMILIES = """
CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE sale_low PARTITION OF sale FOR VALUES FROM (0) TO (10);
CREATE TABLE place (id int PRIMARY KEY, name text);
CREATE TABLE capital (country text, PRIMARY KEY (id)) INHERITS (place);
INSERT INTO sale VALUES (1); INSERT INTO place VALUES (1); INSERT INTO capital VALUES (2);
"""


def drain(walcap, target):
    return walcap.drain("--snapshot", "--target", target.uri)


def verify(walcap, target, expect=0):
    verified = walcap.call("verify", "--target", target.uri, expect=None)
    assert verified.status == expect, verified.text + verified.log
    return verified.text


def foreign_keys(target):
    if target.engine == "sqlite":
        return target.value("SELECT count(*) FROM pragma_foreign_key_list('item')")
    schema = "'public'" if target.has_schemas else "DATABASE()"
    query = "SELECT count(*) FROM information_schema.referential_constraints"
    return target.value(f"{query} WHERE constraint_schema = {schema}")


@others
@pytest.mark.parametrize("after_the_copy", [False, True])
def test_the_application_can_write(walcap, db, target, after_the_copy):
    if after_the_copy:
        db.sql("CREATE TABLE first (id int PRIMARY KEY)")
        drain(walcap, target)
    db.script(SCHEMA)
    log = drain(walcap, target).log
    listed = verify(walcap, target)
    for left_out in ("index item_lower", "luck", "check kind_name_check"):
        assert left_out in log and left_out in listed
    assert "left out" not in drain(walcap, target).log

    target.sql("INSERT INTO item (kind) VALUES (1)")
    query = "SELECT note, price, sold, made IS NULL OR day IS NULL FROM item WHERE id = 3"
    ((note, price, sold, lacks_time),) = target.rows(query)
    assert (note, float(price), bool(sold), bool(lacks_time)) == ("it's", -1.5, True, False)
    assert foreign_keys(target) == 1
    for duplicate in ("kind (name) VALUES ('tool')", "item (kind, code) VALUES (1, 'a')"):
        with pytest.raises(Exception, match=r"(?i)duplicate|unique"):
            target.sql(f"INSERT INTO {duplicate}")


@on("cockroachdb")
def test_indexes_of_one_locked_table_are_built_side_by_side(walcap, db, target):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int)")
    db.sql(*(f"CREATE INDEX of_n{number} ON t (n)" for number in range(30)))
    drain(walcap, target)
    assert target.value("SELECT count(*) FROM pg_indexes WHERE indexname ~ '^of_n'") == 30
    assert target.value("SELECT reloptions FROM pg_class WHERE relname = 't'") == [
        "autovacuum_enabled=true"  # the stand-in's schema_locked
    ]


@others
def test_later_ddl_arrives(walcap, db, target):
    db.script(SCHEMA)
    drain(walcap, target)
    db.script(
        """ALTER TABLE kind DROP CONSTRAINT kind_name_key; INSERT INTO kind (name) VALUES ('tool');
        ALTER TABLE item DROP CONSTRAINT item_kind_fkey; ALTER TABLE item ALTER kind
        TYPE varchar(9);
        ALTER TABLE item ALTER note SET DEFAULT 'new', ADD size int DEFAULT 5, DROP day;
        ALTER TABLE item ALTER size SET DEFAULT 6; CREATE UNIQUE INDEX ON item (kind);
        ALTER TABLE item RENAME price TO cost; SELECT setval('item_id_seq', 50)"""
    )
    drain(walcap, target)
    verify(walcap, target)
    target.assert_matches(db, "kind")
    assert foreign_keys(target) == 0
    target.sql("INSERT INTO item (kind) VALUES ('x')")
    assert target.rows("SELECT id, note, size FROM item WHERE kind = 'x'") == [(51, "new", 6)]
    with pytest.raises(Exception, match=r"(?i)duplicate|unique"):
        target.sql("INSERT INTO item (kind) VALUES ('x')")


@others
def test_verify_misses_a_dropped_index(walcap, db, target):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int)", "CREATE INDEX of_n ON t (n)")
    drain(walcap, target)
    target.sql("DROP INDEX of_n" + " ON t" * (target.engine in ("mariadb", "mysql")))
    assert "missing object: index of_n" in verify(walcap, target, expect=1)


@others
def test_a_parent_shows_all_its_rows(walcap, db, target):
    db.script(FAMILIES)
    for script in (
        "SELECT",
        """CREATE TABLE sale_high PARTITION OF sale FOR VALUES FROM (10) TO (20);
        INSERT INTO sale VALUES (2), (11); UPDATE place SET name = 'x'""",
        "ALTER TABLE place ADD size int DEFAULT 3; INSERT INTO place VALUES (4);"
        " DROP TABLE sale_low",
        "ALTER TABLE place RENAME TO spot; ALTER TABLE spot RENAME TO place; DROP TABLE capital",
    ):
        db.script(script)
        drain(walcap, target)
        target.assert_matches(db, "sale")
        target.assert_matches(db, "place")
        verify(walcap, target)


@others
def test_an_unlogged_table_is_levelled(walcap, db, target):
    db.sql("CREATE UNLOGGED TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    drain(walcap, target)
    db.sql("UPDATE t SET id = 2")
    drain(walcap, target)
    assert target.dump("t") == [(2,)]
