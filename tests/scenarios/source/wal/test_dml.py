"""Every way of changing rows, judged by the plugin and by the rows that the server ends up with."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lib import rows_of, wait_until

since = pytest.mark.since
short = pytest.mark.short

TABLE = "CREATE TABLE t(id int PRIMARY KEY, n int, body text);"
# Too random to compress, and so stored out of line as it is; and one that is compressed first.
NOISE = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 400) i)"
REPETITIVE = "(SELECT string_agg(repeat(md5(i::text), 5), '') FROM generate_series(1, 400) i)"


def ids(events):
    return [row["id"] for _, _, row in rows_of(events)]


@short
def test_insert_update_delete(audit):
    events = audit.check(f"""{TABLE}
        INSERT INTO t VALUES (1, 10, 'it''s'), (2, NULL, '');
        UPDATE t SET n = 11 WHERE id = 1;
        UPDATE t SET id = 3 WHERE id = 2;
        DELETE FROM t WHERE id = 1;""")
    assert rows_of(events) == [
        ("insert", "t", {"id": 1, "n": 10, "body": "it's"}),
        ("insert", "t", {"id": 2, "n": None, "body": ""}),
        ("update", "t", {"id": 1, "n": 11, "body": "it's"}),
        ("update", "t", {"id": 3, "n": None, "body": ""}),
        ("delete", "t", {"id": 1}),
    ]


@short
@pytest.mark.parametrize("option", ["", "FREEZE"])
def test_copy_over_many_pages_with_large_values(audit, option):
    lines = "".join(
        f"{i}\t{i}\t{' '.join(str(i * k**3) for k in range(2000 if i % 400 == 0 else i % 9))}\n"
        for i in range(2500)
    )
    events = audit.check(f"BEGIN; {TABLE} COPY t FROM STDIN {option};\n{lines}\\.\nCOMMIT;")
    assert ids(events) == list(range(2500))


def test_updates_after_a_checkpoint_and_across_pages(audit):
    audit.check(f"""{TABLE}
        INSERT INTO t SELECT g, 0, repeat('x', 300) FROM generate_series(1, 200) g;
        CHECKPOINT; UPDATE t SET n = 1;
        CHECKPOINT; DELETE FROM t WHERE id % 3 = 0; VACUUM t;
        CHECKPOINT; INSERT INTO t VALUES (0); UPDATE t SET n = 2;""")


@short
def test_on_conflict(audit):
    events = audit.check(f"""{TABLE}
        INSERT INTO t VALUES (1, 0, {NOISE}) ON CONFLICT DO NOTHING;
        INSERT INTO t VALUES (1, 1, {NOISE}), (2, 1, '') ON CONFLICT DO NOTHING;
        INSERT INTO t VALUES (2, 2), (3, 2) ON CONFLICT (id) DO UPDATE SET n = excluded.n;""")
    changes = [(op, row["id"]) for op, _, row in rows_of(events)]
    assert changes == [("insert", 1), ("insert", 2), ("update", 2), ("insert", 3)]


def test_speculative_insert_that_loses_its_race(db, audit):
    """The index expression stops the loser between its check for a conflict and its insert."""
    db.script("""
        CREATE TABLE t(id int, n int, body text);
        CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
            IF current_setting('application_name') = 'loser' THEN
                PERFORM pg_advisory_xact_lock_shared(1);
            END IF;
            RETURN $1; END $$;
        CREATE INDEX ON t(gate(n));
        ALTER TABLE t ADD PRIMARY KEY (id);""")
    db.sql("SELECT pg_advisory_lock(1)")
    loser = db.connect()
    loser.sql("SET application_name = loser")
    # 9.5.4 itself fails when it has to take back a TOASTed value.
    body = NOISE if db.cluster.major >= 9.6 else "''"
    with ThreadPoolExecutor() as pool:
        insert = f"INSERT INTO t VALUES (1, 1, {body}), (2, 1, {body}) ON CONFLICT DO NOTHING"
        lost = pool.submit(loser.sql, insert)
        wait_until(lambda: db.rows("SELECT FROM pg_locks WHERE NOT granted"), "the loser")
        db.sql("INSERT INTO t VALUES (1, 2, 'winner')", "SELECT pg_advisory_unlock(1)")
        lost.result()
    assert [(row["id"], row["n"]) for _, _, row in rows_of(audit.check())] == [(1, 2), (2, 1)]


@since("15")
def test_merge(audit):
    events = audit.check(f"""{TABLE} INSERT INTO t VALUES (1), (2);
        MERGE INTO t USING generate_series(1, 3) g ON id = g
        WHEN MATCHED AND id = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET n = 1
        WHEN NOT MATCHED THEN INSERT VALUES (g);""")
    assert sorted(op for op, _, _ in rows_of(events)[2:]) == ["delete", "insert", "update"]


@short
def test_transactions_come_in_commit_order(db, audit):
    db.sql(TABLE)
    first, second, undone = db.connect(), db.connect(), db.connect()
    first.sql("BEGIN", "INSERT INTO t VALUES (1)")
    undone.sql("BEGIN", "INSERT INTO t VALUES (9)")
    second.sql("BEGIN", "INSERT INTO t VALUES (2)")
    first.sql("INSERT INTO t VALUES (3)")
    second.sql("COMMIT")
    undone.sql("ROLLBACK")
    first.sql("COMMIT")
    assert ids(audit.check()) == [2, 1, 3]


def test_exception_blocks_are_subtransactions(audit):
    events = audit.check(f"""{TABLE}
        DO $$ BEGIN FOR i IN 1..200 LOOP
            BEGIN INSERT INTO t VALUES (i); PERFORM 1 / (i % 2);
            EXCEPTION WHEN division_by_zero THEN END;
        END LOOP; END $$;""")
    assert ids(events) == list(range(1, 200, 2))


@short
def test_prepared_transactions_come_when_they_commit(db, audit):
    events = audit.check(f"""{TABLE}
        BEGIN; INSERT INTO t VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (2);
        CREATE TABLE made(id int); INSERT INTO made VALUES (3); PREPARE TRANSACTION 'kept';
        BEGIN; INSERT INTO t VALUES (4); PREPARE TRANSACTION 'undone';
        INSERT INTO t VALUES (5);""")
    assert ids(events) == [5]
    assert ids(audit.check("ROLLBACK PREPARED 'undone'; COMMIT PREPARED 'kept';")) == [1, 2, 3]


@short
def test_truncate(audit):
    events = audit.check("""
        CREATE TABLE parent(id serial PRIMARY KEY); CREATE TABLE child(id int REFERENCES parent);
        INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1);
        TRUNCATE child; TRUNCATE parent RESTART IDENTITY CASCADE; INSERT INTO parent VALUES (2);""")
    truncated = [table for op, table, _ in rows_of(events) if op == "truncate"]
    assert truncated == ["child", "parent", "child"]


@short
def test_truncate_of_a_file_made_in_the_same_transaction(audit):
    events = audit.check(f"""BEGIN; {TABLE}
        INSERT INTO t VALUES (1); TRUNCATE t; INSERT INTO t VALUES (2); COMMIT;
        BEGIN; TRUNCATE t; INSERT INTO t VALUES (3); TRUNCATE t; INSERT INTO t VALUES (4);
        COMMIT;""")
    assert [op for op, _, _ in rows_of(events)] == ["insert", "truncate"] * 3 + ["insert"]


def test_vacuum_that_empties_a_file_is_no_truncate(audit):
    events = audit.check(f"{TABLE} INSERT INTO t VALUES (1); DELETE FROM t; VACUUM ANALYZE t;")
    assert [op for op, _, _ in rows_of(events)] == ["insert", "delete"]


@since("9.6")
def test_messages(audit):
    events = audit.check(f"""{TABLE}
        BEGIN; INSERT INTO t VALUES (1); SELECT pg_logical_emit_message(true, 'p', 'inside');
        SELECT pg_logical_emit_message(false, 'p', 'at once'); COMMIT;
        BEGIN; SELECT pg_logical_emit_message(true, 'p', 'undone');
        SELECT pg_logical_emit_message(false, 'p', 'stays'); ROLLBACK;
        SELECT pg_logical_emit_message(true, '', '');""")
    contents = [event["content"] for event in events if event["op"] == "message"]
    assert contents == ["at once", "inside", "stays", ""]


@short
@pytest.mark.parametrize("identity", ["DEFAULT", "FULL", "NOTHING", "USING INDEX by_n"])
def test_replica_identity(audit, identity):
    audit.check(f"""{TABLE} ALTER TABLE t ALTER n SET NOT NULL; CREATE UNIQUE INDEX by_n ON t(n);
        ALTER TABLE t REPLICA IDENTITY {identity};
        INSERT INTO t VALUES (1, 1, NULL), (2, 2, {NOISE}), (3, 3, {REPETITIVE});
        UPDATE t SET id = id + 10; UPDATE t SET n = n + 10; UPDATE t SET body = 'x' WHERE n = 11;
        DELETE FROM t WHERE id > 11;""")


def test_key_of_several_columns_in_another_order(audit):
    events = audit.check("""CREATE TABLE t(a int, b text, c int, PRIMARY KEY (c, a));
        INSERT INTO t VALUES (1, 'x', 3); UPDATE t SET b = 'y'; DELETE FROM t;""")
    assert [event["key"] for event in events if "key" in event] == [{"a": 1, "c": 3}] * 2


@since("11")
def test_included_columns_are_not_part_of_the_key(audit):
    events = audit.check("""CREATE TABLE t(a int, b int, PRIMARY KEY (a) INCLUDE (b));
        INSERT INTO t VALUES (1, 2); UPDATE t SET b = 3; DELETE FROM t;""")
    assert [event["key"] for event in events if "key" in event] == [{"a": 1}] * 2


@short
@pytest.mark.parametrize("storage", ["EXTENDED", "EXTERNAL", "MAIN"])
def test_large_values(audit, storage):
    audit.check(f"""{TABLE} ALTER TABLE t ALTER body SET STORAGE {storage}, ADD more text;
        INSERT INTO t VALUES (1, 0, {NOISE}, {REPETITIVE}), (2, 0, repeat('ab', 5000), {NOISE});
        UPDATE t SET n = 1; UPDATE t SET body = body || '!'; UPDATE t SET more = body;
        INSERT INTO t SELECT id + 2, n, more, body FROM t; DELETE FROM t WHERE id = 1;""")


@since("15")
@pytest.mark.once
@pytest.mark.before(19)  # whose build lacks LZ4
def test_lz4_values(audit):
    audit.check(f"""{TABLE} ALTER TABLE t ALTER body SET COMPRESSION lz4, REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, 0, {REPETITIVE}), (2, 0, repeat('ab', 5000));
        UPDATE t SET n = 1; DELETE FROM t WHERE id = 1;""")


def test_large_values_of_interleaved_transactions(db, audit):
    db.sql(TABLE)
    sessions = [db.connect() for _ in range(3)]
    for round_number in range(2):
        for number, session in enumerate(sessions):
            key = round_number * 10 + number
            session.sql("BEGIN", f"INSERT INTO t VALUES ({key}, 0, {NOISE} || {key})")
    for session in reversed(sessions):
        session.sql("COMMIT")
    assert ids(audit.check()) == [2, 12, 1, 11, 0, 10]


@since("11")
def test_partitions(audit):
    events = audit.check("""CREATE TABLE t(id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
        CREATE TABLE rest PARTITION OF t DEFAULT;
        INSERT INTO t VALUES (1, 'a'), (20, 'b'); UPDATE t SET id = 11 WHERE id = 1; TRUNCATE t;""")
    changes = [(op, table) for op, table, _ in rows_of(events)]
    assert changes[:4] == [
        ("insert", "low"),
        ("insert", "rest"),
        ("delete", "low"),
        ("insert", "rest"),
    ]


def test_inheritance(audit):
    events = audit.check(f"""{TABLE} CREATE TABLE heir(extra int, PRIMARY KEY (id)) INHERITS (t);
        INSERT INTO t VALUES (1); INSERT INTO heir VALUES (2, 0, '', 5); UPDATE t SET n = 1;""")
    assert [table for _, table, _ in rows_of(events)] == ["t", "heir", "t", "heir"]


def test_tables_of_no_and_of_most_columns(audit):
    columns = ", ".join(f"c{i} smallint" for i in range(1600))
    audit.check(f"""CREATE TABLE bare(); INSERT INTO bare DEFAULT VALUES;
        CREATE TABLE wide({columns}); ALTER TABLE wide REPLICA IDENTITY FULL;
        INSERT INTO wide(c0, c800, c1599) VALUES (1, 2, 3); UPDATE wide SET c7 = 4;""")


def test_names_that_need_quotes(audit):
    audit.check("""CREATE SCHEMA "My Schema"; CREATE TYPE "My Schema"."a.b" AS ENUM ('x"y');
        CREATE TABLE "My Schema"."select"("Id" int PRIMARY KEY, "a""b\\" "My Schema"."a.b",
            "user" "char", "between" bit(2), "é\t" time, name name);
        INSERT INTO "My Schema"."select" VALUES (1, 'x"y', 'c', '10', '10:00', 'n');""")


WITH_OIDS = """CREATE TABLE t(v int) WITH OIDS; ALTER TABLE t ADD PRIMARY KEY (oid);
    INSERT INTO t VALUES (1); UPDATE t SET v = 2; DELETE FROM t;"""


@pytest.mark.before("12")
def test_oid_of_a_row_is_shown_as_a_column(db, walcap):
    walcap.init()
    db.script(WITH_OIDS)
    rows = [row for _, _, row in walcap.drain().rows]
    oid = {"oid": rows[0]["oid"]}
    assert rows == [oid | {"v": 1}, oid | {"v": 2}, oid]


@pytest.mark.before("12")
def test_oid_of_a_row_is_shown_as_the_plugin_shows_it(compare):
    compare.check(f"""{WITH_OIDS} ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (NULL); UPDATE t SET v = 3; DELETE FROM t;""")


def test_what_is_not_a_row_of_this_database_gives_nothing(cluster, db, audit):
    other = cluster.create_database()
    other.sql(TABLE, "INSERT INTO t VALUES (7)")
    events = audit.check(f"""{TABLE}
        CREATE UNLOGGED TABLE u(id int); CREATE TEMP TABLE s(id int); CREATE SEQUENCE q;
        INSERT INTO u VALUES (nextval('q')); INSERT INTO s VALUES (1); TRUNCATE u, s;
        SELECT lo_from_bytea(0, 'large object'); INSERT INTO t VALUES (1);
        SELECT * FROM t FOR UPDATE; ANALYZE;""")
    assert ids(events) == [1]


def test_changes_with_a_replication_origin(db, audit):
    events = audit.check(f"""{TABLE} SELECT pg_replication_origin_create('{db.name}');
        SELECT pg_replication_origin_session_setup('{db.name}');
        BEGIN; SELECT pg_replication_origin_xact_setup('0/1', now());
        INSERT INTO t VALUES (1); COMMIT;""")
    assert ids(events) == [1]
