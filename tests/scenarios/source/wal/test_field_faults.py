"""Faults that users of other change-capture tools have reported, each with its right result."""

from decimal import Decimal

import pytest

from lib import rows_of

since = pytest.mark.since
KEYED = "CREATE TABLE t(id int PRIMARY KEY);"
TOASTED = """CREATE TABLE t(id int PRIMARY KEY, n int, b text);
    ALTER TABLE t ALTER b SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, 0, repeat('x', 9000));"""


def last_change(events):
    return events[-2]


def values(events):
    """Each change's new row, or else its key, as a tuple."""
    return [tuple(row.values()) for _, _, row in rows_of(events) if row]


def test_unchanged_large_value_is_marked_and_not_null(audit):
    update = last_change(audit.check(f"{TOASTED} UPDATE t SET n = 1;"))
    assert (update["new"], update["unchanged"]) == ({"id": 1, "n": 1}, ["b"])


def test_unchanged_large_value_is_filled_from_a_full_old_row(audit):
    events = audit.check(f"{TOASTED} ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET n = 1;")
    assert last_change(events)["new"] == {"id": 1, "n": 1, "b": "x" * 9000}
    assert "unchanged" not in last_change(events)


def test_key_update_is_one_update_that_keeps_the_large_value(audit):
    update = last_change(audit.check(f"{TOASTED} UPDATE t SET id = 2;"))
    assert (update["op"], update["key"], update["unchanged"]) == ("update", {"id": 1}, ["b"])


def test_deferrable_key_is_named_at_the_start_with_its_remedy(db, walcap):
    db.script("""CREATE TABLE t(id int PRIMARY KEY DEFERRABLE, v text);
        INSERT INTO t VALUES (1, 'a'), (2, 'b');""")
    walcap.init()
    db.script("UPDATE t SET id = 3 - id; DELETE FROM t WHERE id = 1;")
    run = walcap.drain()
    assert "ALTER TABLE public.t REPLICA IDENTITY FULL" in run.log
    changes = [event for event in run.events if "table" in event]
    assert [(event["op"], event.get("key")) for event in changes] == [
        ("update", None),
        ("update", None),
        ("delete", None),
    ]


def test_null_is_part_of_a_full_identity(audit):
    events = audit.check("""CREATE TABLE t(a int, b int); ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, NULL), (1, NULL); UPDATE t SET b = 7 WHERE ctid = '(0,1)';""")
    assert last_change(events)["key"] == {"a": 1, "b": None}


@pytest.mark.short
@pytest.mark.parametrize(
    ("depth", "rows", "flags"), [(1, 1, ()), (70, 1, ()), (70, 600, ("--memory-limit", "1MB"))]
)
def test_savepoint_rollback_drops_only_its_own_rows(audit, depth, rows, flags):
    def nest(name, first):
        insert = "INSERT INTO t SELECT generate_series({}, {});"
        starts = (first + level * rows for level in range(depth))
        return "".join(f"SAVEPOINT {name}{n}; {insert.format(n, n + rows - 1)}" for n in starts)

    script = f"""{KEYED} BEGIN; {nest("kept", 0)} SAVEPOINT a; {nest("undone", 10**6)}
        SAVEPOINT b; INSERT INTO t VALUES (-3); RELEASE b; ROLLBACK TO a;
        INSERT INTO t VALUES (-4); COMMIT;"""
    assert values(audit.check(script, *flags)) == [(n,) for n in (*range(depth * rows), -4)]


def test_rows_that_share_an_lsn_are_not_split_by_a_stop(db, walcap):
    db.sql(KEYED)
    walcap.init()
    db.script("COPY t FROM STDIN;\n1\n2\n3\n\\.\nINSERT INTO t VALUES (4);")
    first = walcap.drain("--max-changes", 1)
    assert values(first.events) == [(1,), (2,), (3,)]
    assert [event["seq"] for event in first.events[1:-1]] == [1, 2, 3]
    assert values(walcap.drain().events) == [(4,)]


@pytest.mark.short
def test_restart_with_a_transaction_still_open(cluster, db, walcap):
    db.sql(KEYED)
    walcap.init()
    session = db.connect()
    session.sql("BEGIN", "INSERT INTO t VALUES (1)")
    after_first_record = cluster.lsn()
    db.sql("INSERT INTO t VALUES (2)")
    cluster.switch_wal()
    db.sql("CHECKPOINT")
    assert values(walcap.drain().events) == [(2,)]
    assert cluster.restart_lsn(walcap.slot) < after_first_record
    session.sql("COMMIT")
    assert values(walcap.drain().events) == [(1,)]


def test_record_just_after_the_saved_commit_is_read(db, walcap):
    db.sql(KEYED)
    walcap.init()
    db.sql(*(f"INSERT INTO t VALUES ({n})" for n in range(3)))
    for n in range(3):
        assert values(walcap.drain("--max-changes", 1).events) == [(n,)]


@pytest.mark.parametrize("rows", [60_000, pytest.param(3_000_000, marks=pytest.mark.long)])
def test_transaction_far_over_the_memory_limit_comes_whole(db, walcap, rows):
    db.sql("CREATE TABLE t(id int, b text)")
    walcap.init()
    db.sql(f"INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(1, {rows}) g")
    with walcap.drain("--memory-limit", "4MB", timeout=600).stdout_path.open() as output:
        assert '"op":"begin"' in next(output)
        for n in range(1, rows + 1):
            assert next(output).endswith(f'"new":{{"id":{n},"b":"{"x" * 500}"}}}}\n')
        assert ['"op":"commit"' in line for line in output] == [True]


def test_values_that_a_rewrite_changed_are_seen_once(audit):
    events = audit.check("""CREATE TABLE t(id int PRIMARY KEY, c int); INSERT INTO t VALUES (1, 10);
        ALTER TABLE t ALTER c TYPE bigint USING c * 2; INSERT INTO t VALUES (2, 5);
        VACUUM FULL t; INSERT INTO t VALUES (3, 6);""")
    assert values(events) == [(1, 10), (1, 20), (2, 5), (3, 6)]


def test_old_row_has_the_default_that_its_column_was_added_with(audit):
    events = audit.check(f"""{KEYED} ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1);
        ALTER TABLE t ADD c int NOT NULL DEFAULT 7; ALTER TABLE t ALTER c SET DEFAULT 8;
        DELETE FROM t;""")
    assert last_change(events)["old"] == {"id": 1, "c": 7}


def test_each_row_has_the_columns_of_its_own_time(audit):
    events = audit.check("""CREATE TABLE t(id int PRIMARY KEY, a text, b int);
        INSERT INTO t VALUES (1, 'x', 5); ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a;
        INSERT INTO t VALUES (2, 6);""")
    assert [row for _, _, row in rows_of(events)] == [
        {"id": 1, "a": "x", "b": 5},
        {"id": 2, "a": 6},
    ]


@since("11")
def test_partition_with_another_column_order(audit):
    events = audit.check("""CREATE TABLE t(k int, s text, n int) PARTITION BY LIST (k);
        CREATE TABLE a PARTITION OF t FOR VALUES IN (1); CREATE TABLE b(n int, s text, k int);
        ALTER TABLE t ATTACH PARTITION b FOR VALUES IN (2); ALTER TABLE t ADD PRIMARY KEY (k, n);
        INSERT INTO t VALUES (1, 'x', 9); UPDATE t SET k = 2;""")
    assert rows_of(events)[1:] == [
        ("delete", "a", {"k": 1, "n": 9}),
        ("insert", "b", {"k": 2, "s": "x", "n": 9}),
    ]


@since("12")
def test_generated_column_has_its_value(audit):
    events = audit.check("""CREATE TABLE t(id int PRIMARY KEY,
        g int GENERATED ALWAYS AS (id * 2) STORED); INSERT INTO t VALUES (4);""")
    assert values(events) == [(4, 8)]


@since("10")
def test_enum_labels_added_and_renamed(compare):
    output = compare.check("""CREATE TYPE e AS ENUM ('a'); CREATE TABLE t(v e PRIMARY KEY);
        ALTER TYPE e ADD VALUE 'b' BEFORE 'a'; INSERT INTO t VALUES ('b');
        ALTER TYPE e RENAME VALUE 'b' TO 'c'; DELETE FROM t;""")
    assert [line[-3:] for line in output.splitlines() if line.startswith("table")] == ["'b'", "'c'"]


@pytest.mark.short
def test_rolled_back_truncate_is_forgotten(audit):
    events = audit.check(f"""{KEYED} INSERT INTO t VALUES (1);
        BEGIN; TRUNCATE t; INSERT INTO t VALUES (2); ROLLBACK; INSERT INTO t VALUES (3);
        BEGIN; TRUNCATE t; INSERT INTO t VALUES (4); COMMIT;""")
    assert [row for _, _, row in rows_of(events)] == [{"id": 1}, {"id": 3}, None, {"id": 4}]


@since("14")
def test_nan_and_infinities_are_kept(audit):
    events = audit.check("""CREATE TABLE t(n numeric, f float8);
        INSERT INTO t VALUES ('NaN', 'NaN'), ('Infinity', '-Infinity');""")
    assert values(events) == [("NaN", "NaN"), ("Infinity", "-Infinity")]


def test_numbers_are_not_rounded(db, walcap):
    walcap.init()
    db.script("""CREATE TABLE t(a bigint, b numeric, c float8, d jsonb);
        INSERT INTO t VALUES (9007199254740993, 1e-30, 0.1::float8 + 0.2::float8,
            '{"k":9007199254740993}');""")
    fractions = Decimal("1e-30"), Decimal("0.30000000000000004")
    row = (9007199254740993, *fractions, '{"k": 9007199254740993}')
    assert values(walcap.drain().events) == [row]


def test_infinite_bc_and_early_dates(audit):
    events = audit.check("""CREATE TABLE t(a timestamp, b date);
        INSERT INTO t VALUES ('-infinity', 'infinity'), ('0044-03-15 12:00 BC', '1582-10-10'),
            ('12000-01-01', '0001-01-01');""")
    assert values(events) == [
        ("-infinity", "infinity"),
        ("0044-03-15 12:00:00 BC", "1582-10-10"),
        ("12000-01-01 00:00:00", "0001-01-01"),
    ]


def test_array_bounds_and_dimensions(audit):
    arrays = [("[-1:0]={p,q}",), ('{{p,NULL},{"NULL",""}}',), ("{}",)]
    inserts = "".join(f"INSERT INTO t VALUES ('{array}');" for (array,) in arrays)
    assert values(audit.check(f"CREATE TABLE t(a text[]); {inserts}")) == arrays


def test_empty_bytea_is_not_null(audit):
    events = audit.check(
        r"CREATE TABLE t(b bytea); INSERT INTO t VALUES ('\x00ff5c'), (''), (NULL);"
    )
    assert values(events) == [(r"\x00ff5c",), (r"\x",), (None,)]


def test_latin1_names_and_values_come_as_utf8(cluster, new_walcap):
    db = cluster.create_database(options="ENCODING 'LATIN1'")
    walcap = new_walcap(db)
    walcap.init()
    db.sql('CREATE TABLE t("größe" text)', "INSERT INTO t VALUES ('é')")
    assert walcap.drain().rows == [("insert", "t", {"größe": "é"})]


def test_null_is_not_replaced_by_the_default(audit):
    events = audit.check("""CREATE TABLE t(id int PRIMARY KEY, v int DEFAULT 5);
        INSERT INTO t VALUES (1, NULL);""")
    assert values(events) == [(1, None)]
