"""What mylogical makes of each thing that a binlog can hold."""

import re

import pytest

from binlogs import only, skip_flag
from lib import wait_until
from mysql_selects import assert_same

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"


def inserted(process):
    return [row["id"] for op, _, row in process.rows if op == "insert"]


def test_transactions_come_whole_and_once(source):
    other = source.server.create_database()
    source.sql(TABLE, "CREATE TABLE keyless (a int, b text)", "CREATE TABLE left_out (a int)")
    source.mark()
    source.sql(
        "BEGIN",
        "INSERT INTO t VALUES (1, 'a'), (2, NULL)",
        "UPDATE t SET id = 3 WHERE id = 2",
        "INSERT INTO left_out VALUES (1)",
        "COMMIT",
        "BEGIN",
        "INSERT INTO t VALUES (9, 'rolled back')",
        "ROLLBACK",
        "FLUSH BINARY LOGS",
        "INSERT INTO keyless VALUES (1, NULL)",
        "DELETE FROM keyless",
        "TRUNCATE /* t */ TABLE `keyless`",
    )
    other.sql(TABLE, "INSERT INTO t VALUES (7, 'of another database')", "TRUNCATE t")
    other.drop()
    process = source.drain("--exclude-table", "left_out")
    events = process.events
    assert [event["op"] for event in events] == [
        *("begin", "insert", "insert", "update", "commit"),
        *("begin", "insert", "commit", "begin", "delete", "commit", "begin", "truncate", "commit"),
    ]
    assert {event.get("schema") for event in events} == {None, source.db.name}
    update, delete = events[3], events[9]
    assert (update["key"], update["old"]) == ({"id": 2}, {"id": 2, "v": None})
    assert delete["key"] == {"a": 1, "b": None}
    lsns = [int(x["lsn"].partition("/")[2], 16) for x in events if x["op"] == "commit"]
    assert lsns == sorted(set(lsns))

    source.sql("INSERT INTO t VALUES (4, 'later')")
    assert source.drain().rows == [("insert", "t", {"id": 4, "v": "later"})]
    assert source.drain().events == []


def test_where_a_run_starts_and_ends(source):
    source.sql(TABLE, "INSERT INTO t VALUES (0, 'before the first run')")
    words = ["mylogical", "--source", source.db.uri]
    first = source.walcap.call(*words, "--until", "now")
    assert first.events == [] and "from the present on" in first.log

    sets = []
    for number in range(1, 5):
        source.sql(f"INSERT INTO t VALUES ({number}, '')")
        sets.append(source.server.gtid_set())
    assert inserted(source.walcap.call(*words, "--until", sets[1])) == [1, 2]
    assert inserted(source.walcap.call(*words, "--max-changes", 1)) == [3]
    assert inserted(source.drain("--replicationProcessID", 10)) == [4]
    again = source.walcap.call(*words, "--node", 2, "--defaultGTIDSet", sets[0], "--until", "now")
    assert inserted(again) == [2, 3, 4]


def test_its_own_progress_is_not_followed_for_ever(source):
    source.sql(TABLE)
    processes = [source.follow("--node", node) for node in (1, 2)]
    source.sql("INSERT INTO t VALUES (1, '')")
    for process in processes:
        process.wait_for_rows(1)

    # Progress is stored each second, so a loop would leave no such pause.
    def rests():
        before = source.server.gtid_set()
        source.sql("DO SLEEP(1.6)")
        return source.server.gtid_set() == before

    wait_until(rests, "the binlog to rest")
    for process in processes:
        assert process.stop().rows == [("insert", "t", {"id": 1, "v": ""})]


def test_tables_that_cannot_roll_back(source):
    """They make the server log rows that it then takes back."""
    source.sql(TABLE, "CREATE TABLE plain (id int PRIMARY KEY) ENGINE = MyISAM")
    source.sql(
        "BEGIN",
        "INSERT INTO plain VALUES (2)",
        "INSERT INTO t VALUES (1, '')",
        "SAVEPOINT `a b`",
        "INSERT INTO t VALUES (-1, '')",
        "SAVEPOINT later",
        "INSERT INTO t VALUES (-2, REPEAT('x', 60000))",
        "ROLLBACK TO `A B`",
        "INSERT INTO t VALUES (3, '')",
        "COMMIT",
        "BEGIN",
        "INSERT INTO plain VALUES (4)",
        "INSERT INTO t VALUES (-3, '')",
        "CREATE TEMPORARY TABLE scratch (a int)",
        "ROLLBACK",
    )
    with pytest.raises(Exception, match="Duplicate"):
        source.sql("INSERT INTO plain VALUES (5), (5)")
    assert source.kind == "mysql" or any("ROLLBACK TO" in row[5] for row in source.logged())
    assert inserted(source.drain()) == [2, 1, 3, 4, 5]


def test_a_transaction_larger_than_memory(source):
    source.sql("CREATE TABLE t (id int, v longtext)", "CREATE TABLE m (a int) ENGINE = MyISAM")
    source.sql("BEGIN", "INSERT INTO m VALUES (1)")
    for number in range(1, 7):
        size = (17 if number == 1 else 6) << 20
        source.sql(f"INSERT INTO t VALUES ({number}, REPEAT('{number}', {size}))")
        if number == 2:
            source.sql("SAVEPOINT s")
        if number == 5:
            source.sql("ROLLBACK TO s")
    source.sql("COMMIT")
    rows = [row for _, _, row in source.drain("--table", "t").rows]
    assert [(x["id"], x["v"].count(str(x["id"])) >> 20) for x in rows] == [(1, 17), (2, 6), (6, 6)]


def prepare(source, name, *ids):
    with source.db.connect() as session:
        number = session.value("SELECT CONNECTION_ID()")
        inserts = (f"INSERT INTO t VALUES ({x}, '')" for x in ids)
        session.sql(f"XA START {name}", *inserts, f"XA END {name}", f"XA PREPARE {name}")
    present = "SELECT 1 FROM information_schema.processlist WHERE id = %s"
    wait_until(lambda: not source.db.rows(present, number), "the session to let go of it")


def test_xa_is_delivered_at_its_commit(own_source):
    source = own_source()
    source.sql(TABLE)
    prepare(source, "'early'", 1)
    source.sql("FLUSH BINARY LOGS")
    source.mark()
    prepare(source, "'a', 'b', 7", 2, 3)
    prepare(source, "'undone'", -1)
    prepare(source, "'quick'", 4)
    source.sql("XA COMMIT 'quick'", "INSERT INTO t VALUES (5, '')")
    source.sql("XA START 'one'", "INSERT INTO t VALUES (6, '')", "XA END 'one'")
    source.sql("XA COMMIT 'one' ONE PHASE")
    assert inserted(source.drain()) == [4, 5, 6]

    source.sql("XA ROLLBACK 'undone'", "ALTER TABLE bus_push_position COMMENT = 'in between'")
    assert source.drain().events == []
    source.sql("XA COMMIT 'a', 'b', 7", "XA COMMIT 'early'", "INSERT INTO t VALUES (7, '')")
    assert inserted(source.drain()) == [2, 3, 1, 7]
    assert source.drain().events == []

    prepare(source, "'lost'", 8)
    purge(source)
    source.sql("XA COMMIT 'lost'", "INSERT INTO t VALUES (9, '')")
    log = source.refusal("--node", 2)
    assert "the file in which it was prepared is purged" in log
    assert inserted(source.drain("--node", 2, *skip_flag(log))) == [9]


def purge(source):
    """Leaves one file, and marks its start."""
    source.sql("FLUSH BINARY LOGS")
    source.mark()

    def purged():
        source.sql(f"PURGE BINARY LOGS TO '{source.server.binlogs()[-1].name}'")
        return len(source.server.binlogs()) == 1

    wait_until(purged, "the older files to go")


def test_compression_checksums_and_several_origins(own_source, kind):
    mariadb = {"log_bin_compress": "ON", "log_bin_compress_min_len": 10}
    source = own_source(**(mariadb if kind == "mariadb" else {"binlog_transaction_compression": 1}))
    stranger = "00000000-1111-2222-3333-4444444444ff"
    origins = {
        "mariadb": ["SET gtid_domain_id = 7", "SET gtid_domain_id = 0, server_id = 9"],
        "mysql": [f"SET gtid_next = '{stranger}:5'", "SET gtid_next = 'AUTOMATIC:tag_1'"],
    }[kind]
    source.sql(TABLE)
    long = "long " * 9000
    for number, origin in enumerate(origins * 2):
        source.sql(f"SET GLOBAL binlog_checksum = {'CRC32' if number % 2 else 'NONE'}")
        with source.db.connect() as session:
            session.sql(origin.replace(":5", f":{300 * number + 5}"), "BEGIN")
            session.sql(f"INSERT INTO t VALUES ({number}, '{long}')")
            session.sql(f"UPDATE t SET v = CONCAT(v, '!') WHERE id = {number}", "COMMIT")
        source.sql("DELETE FROM t", "TRUNCATE TABLE t /* long enough to be compressed */")
        assert source.drain().rows == [
            ("insert", "t", {"id": number, "v": long}),
            ("update", "t", {"id": number, "v": long + "!"}),
            ("delete", "t", {"id": number}),
            ("truncate", "t", None),
        ]
    assert {"Write_rows_compressed_v1", "Transaction_payload"} & {row[2] for row in source.logged()}


def test_columns_that_select_does_not_show(source):
    source.sql(
        "CREATE TABLE t (id int, name varchar(20), hidden int INVISIBLE DEFAULT 7,"
        " twice int AS (id * 2) VIRTUAL, PRIMARY KEY (name(3), id))"
    )
    if source.kind == "mariadb":
        source.sql("CREATE SEQUENCE s", "DO NEXTVAL(s)", "CREATE TABLE u (a blob, UNIQUE (a))")
    else:
        source.sql("CREATE TABLE u (a blob, UNIQUE ((LENGTH(a))))")
    source.sql("INSERT INTO t (id, name) VALUES (1, 'abcdef')", "INSERT INTO u VALUES ('a')")
    source.sql("DELETE FROM t")
    assert source.drain().rows == [
        ("insert", "t", {"id": 1, "name": "abcdef", "hidden": 7, "twice": 2}),
        ("insert", "u", {"a": "\\x61"}),
        ("delete", "t", {"name": "abcdef", "id": 1}),
    ]


def test_a_statement_that_may_write_a_captured_table_reloads_it(source, tmp_path):
    other = source.server.create_database()
    name = source.db.name
    source.sql(TABLE, "CREATE TABLE left_out (id int)")
    other.sql(
        "CREATE TABLE o (id int)",
        "CREATE TABLE fires (id int)",
        "CREATE TRIGGER copies AFTER INSERT ON fires FOR EACH ROW"
        f" INSERT INTO {name}.t VALUES (90, '')",
        f"CREATE VIEW seen AS SELECT * FROM {name}.t",
        f"CREATE FUNCTION adds(n int) RETURNS int DETERMINISTIC BEGIN INSERT INTO {name}.t"
        " VALUES (n, ''); RETURN n; END",
    )
    file = source.server.directory / "rows"
    file.write_text("80\tloaded\n")
    writes = [
        f"/* note */ insert ignore {name}.t VALUES (70, 'secretless')",
        f"UPDATE o JOIN `{name}`.`t` x USING (id) SET x.v = 'b'",
        f"DELETE FROM {name}.t WHERE id = 70",
        f"LOAD DATA LOCAL INFILE '{file}' INTO TABLE {name}.t",
        "INSERT INTO fires VALUES (1)",
        "UPDATE seen SET v = 'c'",
        "INSERT INTO o VALUES (adds(91))",
        "DO adds(92)",
    ]
    other.sql("SET binlog_format = STATEMENT", "INSERT INTO o VALUES (70)")
    other.sql(f"INSERT INTO {name}.left_out SELECT id FROM {name}.t")
    output = tmp_path / "changes"
    words = ["--exclude-table", "left_out", "--output", output]
    source.sql("INSERT INTO t VALUES (0, '')")
    log = source.drain(*words).log
    assert "passing over statements" in log and "resynced" not in log
    for write in writes:
        other.sql(write)
        assert "was logged without its rows" in source.drain(*words).log
        assert_same(source.db, output, ["t"])
    other.drop()


@only("mariadb")
def test_what_only_mariadb_logs(source):
    source.sql("CREATE TABLE t (id int PRIMARY KEY)", "SET binlog_alter_two_phase = ON")
    source.mark()
    source.sql("INSERT INTO t VALUES (1), (2)", "ALTER TABLE t ADD a int DEFAULT 1")
    with pytest.raises(Exception, match="Duplicate"):
        source.sql("ALTER TABLE t ADD b int DEFAULT 1 UNIQUE")
    source.sql("SET STATEMENT lock_wait_timeout = 9 FOR TRUNCATE t")
    ops = [x["op"] for x in source.drain().events if x["op"] not in ("begin", "commit")]
    assert ops == ["insert", "insert", "schema", "truncate"]

    source.sql("CREATE TABLE v (a int) WITH SYSTEM VERSIONING", "INSERT INTO v VALUES (1)")
    assert "it is system-versioned" in source.refusal()


def test_wrong_settings_and_positions_are_refused_with_the_fix(own_source, kind):
    source = own_source()
    source.sql(TABLE)
    wrong = {
        "binlog_format": "MIXED",
        "binlog_row_image": "NOBLOB",
    }
    source.sql(*(f"SET GLOBAL {name} = {value}" for name, value in wrong.items()))
    source.sql("INSERT INTO t VALUES (1, '')")
    checked = source.walcap.call("preflight", "--source", source.db.uri, expect=1).text
    log = source.refusal()
    for name in wrong:
        fix = f"SET GLOBAL {name} = '{'ROW' if name == 'binlog_format' else 'FULL'}'"
        assert fix in log and fix in checked
        source.sql(fix)
    source.walcap.call("preflight", "--source", source.db.uri)
    source.drain("--node", 1, "--until", source.start)

    start = source.start
    purge(source)
    present, source.start = source.start, start
    for node in (1, 2):
        log = source.refusal("--node", node)
        assert "purged" in log and "walcap fetch" in log
    source.start = "9-1-1" if kind == "mariadb" else "00000000-1111-2222-3333-444444444444:1"
    assert "has transactions that the source" in source.refusal("--node", 2)
    source.start = "0-1-1" if kind == "mysql" else "00000000-1111-2222-3333-444444444444:1"
    assert "is not a GTID position" in source.drain("--node", 2, expect=2).log
    source.start = present
    source.drain("--node", 2)

    source.sql(
        "CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'p@ss'",
        f"GRANT ALL ON {source.db.name}.* TO reader@'127.0.0.1'",
    )
    words = ["mylogical", "--source", source.db.uri_of("reader:p%40ss"), "--until", "now"]
    for privilege in ("REPLICATION CLIENT", "REPLICATION SLAVE"):
        log = source.walcap.call(*words, expect=1).log
        assert "GRANT REPLICATION SLAVE, REPLICATION CLIENT" in log and "p@ss" not in log
        source.sql(f"GRANT {privilege} ON *.* TO reader@'127.0.0.1'")
    source.walcap.call(*words)

    source.server.crash()
    gtids_off = {"gtid_mode": "OFF"} if kind == "mysql" else {}
    source.server.start(binlog_ignore_db=source.db.name, **gtids_off)
    log = source.refusal()
    assert "binlog_ignore_db" in log and (kind == "mariadb" or "gtid_mode=ON" in log)
    if kind == "mariadb":
        source.server.crash()
        source.server.start(log_bin=None)
        assert "--log-bin" in source.refusal()


@pytest.mark.parametrize("checksum", ["CRC32", "NONE"])
def test_a_damaged_event_is_refused_with_its_place(own_source, checksum):
    source = own_source(binlog_checksum=checksum)
    source.sql(TABLE, "INSERT INTO t VALUES (1, 'sound')", "INSERT INTO t VALUES (2, 'damaged')")
    file = source.server.binlogs()[-1]
    position = [row[1] for row in source.logged() if row[2].startswith("Write_rows")][-1]
    with file.open("r+b") as opened:
        opened.seek(file.read_bytes().rindex(b"damaged") - 1)
        opened.write(b"\x7f")

    process = source.drain(expect=1)
    assert inserted(process) == [1]
    cause = "bad checksum" if checksum == "CRC32" else "table .*: column v: malformed value"
    assert re.search(f"{file.name} at position {position}: {cause}", process.log)
