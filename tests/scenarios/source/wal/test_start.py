"""What a run finds out about its source before it reads."""

import pytest

from sources import capturing, last_line, wait_for_id


def test_view_that_can_be_refreshed_concurrently_is_named(db, walcap):
    db.sql("""
        CREATE MATERIALIZED VIEW plain AS SELECT 1 AS id;
        CREATE MATERIALIZED VIEW indexed AS SELECT random() AS id;
        CREATE UNIQUE INDEX ON indexed(id)
    """)
    log = walcap.drain().log
    remedy = "ALTER TABLE public.indexed REPLICA IDENTITY FULL"
    assert remedy in log
    assert "plain" not in log

    db.sql(remedy, "REFRESH MATERIALIZED VIEW CONCURRENTLY indexed")
    run = walcap.drain()
    assert "warning" not in run.log
    assert [list(row) for op, _, row in run.rows if op == "delete"] == [["id"]]


@pytest.mark.once
@pytest.mark.before(19)  # which has no MULE_INTERNAL
def test_encoding_without_a_conversion_is_refused(cluster, new_walcap):
    # psycopg2 cannot connect to it, so the fixture could not drop it.
    cluster.admin.sql("CREATE DATABASE mule TEMPLATE template0 ENCODING MULE_INTERNAL")
    try:
        walcap = new_walcap(cluster.database("mule"))
        for command in (walcap.init, walcap.drain):
            assert "MULE_INTERNAL" in last_line(command(expect=1))
            assert not cluster.admin.rows("SELECT FROM pg_replication_slots")
    finally:
        cluster.admin.sql("DROP DATABASE mule")


def test_restart_without_full_page_writes(new_cluster, new_walcap):
    cluster = new_cluster()
    db, _, process = capturing(cluster, new_walcap)
    cluster.restart(full_page_writes="off")
    process.wait_until(lambda: process.log.count("captures database") == 2, "the reconnect")
    db.sql("ALTER TABLE t RENAME pad TO note", "INSERT INTO t VALUES (2, 'a')")
    wait_for_id(process, 2)
    assert process.rows[-1] == ("insert", "t", {"id": 2, "note": "a"})
