"""Reloads of tables that others refer to, by a role that cannot turn foreign keys off."""

import pytest

from applying import node
from engines import on
from replicas import STATEMENTS, postgresql_tables, target

__all__ = ["node", "target"]
pytestmark = pytest.mark.since(12)

KEYS = """SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid),
    obj_description(oid, 'pg_constraint') FROM pg_constraint
    WHERE contype = 'f' AND conparentid = 0 ORDER BY 1, 2"""


def prepare(node):
    node.as_plain_role()
    node.on_both(
        "CREATE TABLE parent(id int PRIMARY KEY, v text) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (3)",
        "CREATE TABLE high PARTITION OF parent DEFAULT",
        "CREATE TABLE child(id int PRIMARY KEY, up int REFERENCES parent ON DELETE CASCADE)",
        'CREATE TABLE pet(id int REFERENCES child, "Up" int REFERENCES parent INITIALLY DEFERRED)',
        "ALTER TABLE pet ADD PRIMARY KEY (id)",
        "COMMENT ON CONSTRAINT child_up_fkey ON child IS 'it''s kept'",
    )
    node.db.sql(
        "INSERT INTO parent SELECT g, repeat('v', g) FROM generate_series(1, 4) g",
        "INSERT INTO child SELECT g, g FROM generate_series(1, 4) g; INSERT INTO pet VALUES (1, 4)",
    )


def require_equal(node):
    assert postgresql_tables(node.target.db) == postgresql_tables(node.db)
    assert node.target.rows(KEYS) == node.db.rows(KEYS)


@on("postgresql")
@pytest.mark.parametrize(
    "ddl",
    [
        "ALTER TABLE child ALTER id TYPE bigint",
        "ALTER TABLE parent RENAME id TO no; ALTER TABLE parent ALTER v TYPE int USING length(v);"
        "DELETE FROM parent WHERE no = 3; ALTER TABLE child RENAME TO kid",
        "ALTER TABLE parent ALTER v TYPE text USING v || 'w'",
        "ALTER TABLE parent ALTER v TYPE int USING 1;"
        "ALTER TABLE parent DROP CONSTRAINT parent_pkey CASCADE",
    ],
    ids=["wider key", "no cast", "same type", "key dropped"],
)
def test_plain_role_reloads_a_table_that_others_refer_to(node, ddl):
    prepare(node)
    node.db.sql(ddl)
    node.drain()
    require_equal(node)


@on("postgresql")
def test_foreign_keys_come_back_after_a_stop_inside_the_reload(node):
    prepare(node)
    node.db.sql("ALTER TABLE parent ALTER v TYPE int USING length(v)")
    log = node.drain("--on-ddl", "stop", expect=1).log
    node.target.sql(STATEMENTS.search(log)[1])
    node.drain("--on-ddl", "stop")
    require_equal(node)


@on("postgresql")
def test_truncate_of_a_table_and_the_partitions_that_refer_to_it(node):
    node.as_plain_role()
    node.on_both(
        "CREATE TABLE parent(id int PRIMARY KEY)",
        "CREATE TABLE child(id int PRIMARY KEY REFERENCES parent ON DELETE CASCADE)"
        " PARTITION BY RANGE (id)",
        "CREATE TABLE part PARTITION OF child DEFAULT",
    )
    node.db.sql("INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)")
    node.db.sql("TRUNCATE parent CASCADE")
    node.drain()
    require_equal(node)
