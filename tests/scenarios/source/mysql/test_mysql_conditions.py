"""Statements with IF EXISTS or IF NOT EXISTS, which the binlog has even where they did nothing."""

from binlogs import only
from engines import on

TABLE = (
    "CREATE TABLE t (id int PRIMARY KEY, v int, wide bigint, a int, b int)",
    "INSERT INTO t VALUES (1, NULL, 5000000000, 1, 1), (2, 2, NULL, 2, 2)",
)
CLAUSES = [
    "ADD COLUMN IF NOT EXISTS v int DEFAULT 7",
    "ADD IF NOT EXISTS V int NOT NULL",
    "ADD IF NOT EXISTS v double DEFAULT (id * 2)",
    "ADD COLUMN IF NOT EXISTS (v int DEFAULT 7, fresh int DEFAULT 8)",
    "CHANGE COLUMN IF EXISTS narrow wide smallint NOT NULL",
    "RENAME COLUMN IF EXISTS never TO v",
    "MODIFY IF EXISTS never text, DROP COLUMN IF EXISTS nor_this",
    "DROP a, ADD IF NOT EXISTS a int DEFAULT 9",
    "CHANGE b c int, ADD IF NOT EXISTS b int DEFAULT 9",
    "CHANGE IF EXISTS c d bigint, ADD IF NOT EXISTS d int DEFAULT 9",
    "DROP IF EXISTS fresh, ADD IF NOT EXISTS fresh int DEFAULT 3",
    "ADD INDEX IF NOT EXISTS i (v), DROP INDEX IF EXISTS j, DROP FOREIGN KEY IF EXISTS k",
    "DROP CONSTRAINT IF EXISTS k",
]


@only("mariadb")
@on("postgresql", "mariadb", "sqlite")
def test_a_clause_that_did_nothing_does_nothing_to_the_target(source, target):
    source.sql(*TABLE)
    source.fetch(target)
    source.sql(*(f"ALTER TABLE t {clause}" for clause in CLAUSES))
    source.sql(
        "ALTER TABLE IF EXISTS never ADD v int DEFAULT 1",
        "ALTER TABLE IF EXISTS never RENAME TO t",
        "RENAME TABLE IF EXISTS never TO t",
        "INSERT INTO t (id, wide) VALUES (3, 6000000000)",
    )
    assert "resynced" not in source.drain("--target", target.uri).log
    source.assert_equals(target, "t")
    assert len(target.dump("t", source.db.name)[0]) == 4


@on("postgresql")
def test_a_second_creation_does_not_describe_a_table_without_rows(source, target):
    source.sql(*TABLE)
    source.fetch(target)
    source.sql(
        "CREATE TABLE twin LIKE t",
        "CREATE TABLE IF NOT EXISTS twin (id text, other int)",
        "INSERT INTO twin SELECT * FROM t",
    )
    source.drain("--target", target.uri)
    source.assert_equals(target, "twin")


@only("mariadb")
def test_json_tells_that_a_clause_may_have_done_nothing(source):
    """Only where the table's shape at that time is not known."""
    source.sql(*TABLE)
    source.mark()
    source.sql("ALTER TABLE t ADD IF NOT EXISTS v int", "ALTER TABLE t ADD w int")
    changes = [event for event in source.drain().events if event.get("partial")]
    assert [event.get("loose") for event in changes] == [True, None]
