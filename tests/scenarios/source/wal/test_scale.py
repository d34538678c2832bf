"""Many tables, and many that come and go."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.once


def repeat(db, count, statement):
    """In transactions small enough for the server's lock table."""
    for first in range(0, count, 50):
        db.sql(f"""DO $$ BEGIN FOR i IN {first}..{first + 49} LOOP
            EXECUTE format('{statement}', i); END LOOP; END $$""")


def test_ten_thousand_tables(db, walcap):
    repeat(db, 10_000, "CREATE TABLE t%s(id int, v int)")
    walcap.init()
    db.sql(
        "INSERT INTO t0 VALUES (1, 2)", "ALTER TABLE t9999 DROP v", "INSERT INTO t9999 VALUES (3)"
    )
    run = walcap.drain()
    assert run.rows == [("insert", "t0", {"id": 1, "v": 2}), ("insert", "t9999", {"id": 3})]
    assert len(run.log.splitlines()) < 50, "the tables without a key flood the log"


@pytest.mark.short
def test_churn_of_temporary_tables_grows_neither_memory_nor_state(db, walcap):
    db.sql("CREATE TABLE t(id int)")
    walcap.init()
    stored = "SELECT sum(pg_column_size(c.*)) FROM bus_push_catalog c"
    # Freed memory that ASan holds back would look like growth.
    unheld = {"ASAN_OPTIONS": "quarantine_size_mb=0"}

    def churn(run, rounds):
        """Returns the memory in use, in kB, once walcap has read it all."""
        for _ in range(rounds):
            repeat(db, 500, "CREATE TEMP TABLE s%1$s(a int, b int); DROP TABLE s%1$s")
            db.sql("VACUUM pg_class", "VACUUM pg_attribute", "VACUUM pg_type")
            seen = len(run.rows)
            db.sql("INSERT INTO t VALUES (1)")
            run.wait_for_rows(seen + 1)
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())[1])

    first = walcap.start(env=unheld)
    churn(first, 3)
    first.stop()
    stored_early = db.value(stored)

    second = walcap.start(env=unheld)
    memory_early = churn(second, 4)
    memory_late = churn(second, 12)
    second.stop()
    # ASan's allocator starts at five times as much, and swings by 3 MB without any leak.
    assert memory_late - memory_early < max(2048, memory_early / 4)
    assert db.value(stored) < stored_early * 1.25
